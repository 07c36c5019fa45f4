// SPDX-License-Identifier: GPL-2.0
// build: -O0 -fno-omit-frame-pointer
/*
 * numbered COUNT [stop|calls]: for each number from 0, lseek(MARK, number), and a page
 * fault at BASE + number pages. With "stop", it stops itself before and after.
 * With "calls", there are no faults.
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define MARK	12345
#define BASE	((char *)0x500000000000)
#define PAGE	4096

static bool calls_only;

/* Not through libc, which has no frame pointers. */
static void inner(long number)
{
	long result = SYS_lseek;

	asm volatile("syscall" : "+a"(result) : "D"(MARK), "S"(number), "d"(0) : "rcx", "r11");
	if (!calls_only)
		BASE[number * PAGE] = 1;
}

static void outer(long count)
{
	for (long number = 0; number < count; number++)
		inner(number);
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) : 0;
	bool stops = argc > 2 && !strcmp(argv[2], "stop");

	calls_only = argc > 2 && !strcmp(argv[2], "calls");
	if (count <= 0)
		errx(2, "usage: numbered COUNT [stop|calls]");
	if (mmap(BASE, count * PAGE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != BASE)
		err(1, "mmap");

	if (stops)
		raise(SIGSTOP);
	outer(count);
	if (stops)
		raise(SIGSTOP);
	return 0;
}
