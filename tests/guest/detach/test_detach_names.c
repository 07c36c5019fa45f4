// SPDX-License-Identifier: GPL-2.0
/* Make one page fault and one system call in INNER. Unless told "once", stop before and after. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void INNER(char *page)
{
	*page = 1;
	lseek(12345, 0, SEEK_SET);
}

static void outer(void)
{
	INNER(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

int main(int argc, char **argv)
{
	int stop = strcmp(argv[1], "once") ? SIGSTOP : 0;

	raise(stop);
	outer();
	raise(stop);
	return 0;
}
