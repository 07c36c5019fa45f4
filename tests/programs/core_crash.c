// SPDX-License-Identifier: GPL-2.0
// build: -pthread
/* core_crash HOW [PROGRAM ARG...]: do one thing that a core should tell of, and abort(). */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CALLED __attribute__((__noipa__))

#define PAGE	4096
#define AREA	((void *)0x10000000)
#define STEPS	300

static char *map(size_t size, int protection)
{
	if (mmap(AREA, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != AREA)
		err(1, "mmap");
	return AREA;
}

/* Step i touches page i of AREA, and closes descriptor 1000 + i. */
static CALLED void take_steps(void)
{
	char *area = map(STEPS * PAGE, PROT_READ | PROT_WRITE);

	for (int i = 0; i < STEPS; i++) {
		area[i * PAGE] = 1;
		syscall(SYS_close, 1000 + i);
	}
}

/* The vdso, and at AREA a jump over one byte to a return. */
static CALLED void run_code_without_file(void)
{
	char *code = map(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	memcpy(code, "\xeb\x01\xcc\xc3", 4);
	((void (*)(void))code)();
}

static void *do_nothing(void *argument)
{
	return argument;
}

static CALLED void spawn_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < STEPS; i++)
		if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
			errx(1, "no thread");
}

static CALLED void returning_handler(int number)
{
}

static CALLED void aborting_handler(int number)
{
	abort();
}

static CALLED void take_signals(void)
{
	signal(SIGUSR1, returning_handler);
	signal(SIGUSR2, aborting_handler);
	raise(SIGUSR1);
	raise(SIGUSR2);
	errx(1, "the handler has returned");
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";

	if (!strcmp(how, "exec") && argc > 2 && execvp(argv[2], argv + 2))
		err(1, "%s", argv[2]);
	else if (!strcmp(how, "steps"))
		take_steps();
	else if (!strcmp(how, "fileless"))
		run_code_without_file();
	else if (!strcmp(how, "spawn"))
		spawn_threads();
	else if (!strcmp(how, "signals"))
		take_signals();
	else if (strcmp(how, "abort"))
		errx(2, "usage: core_crash abort|steps|fileless|spawn|signals|exec PROGRAM...");
	abort();
}
