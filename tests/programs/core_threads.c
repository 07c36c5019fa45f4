// SPDX-License-Identifier: GPL-2.0
// build: -pthread
/*
 * core_threads N [wait]: thread i, named m<i>, runs marker_<i> on two CPUs and then
 * sleeps. The last quarter start late, each from the one before. Then the main thread
 * calls through a null pointer; or it prints "ready", and waits for a signal.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MARKERS		2048
#define MARKER_SIZE	16
#define ROUNDS		4
#define STACK_SIZE	(24 << 10)

#define TEXT(x)		#x
#define NUMBER(x)	TEXT(x)

asm(".macro marker\n"
	"	.balign " NUMBER(MARKER_SIZE) "\n"
	"	.type marker_\\@, @function\n"
	"marker_\\@:\n"
	"	mov $3, %eax\n"
	"1:	dec %eax\n"
	"	jnz 1b\n"
	"	ret\n"
	"	.size marker_\\@, . - marker_\\@\n"
	".endm\n"
	".pushsection .text\n"
	".rept " NUMBER(MARKERS) "\n"
	"	marker\n"
	".endr\n"
	".popsection\n");

/* Not static, so that the compiler does not know where it points. */
void (*nowhere)(void);

static long total, first_late;
static sem_t done;

static void start(long number);

static __attribute((__noreturn__)) void *run(void *argument)
{
	long number = (long)argument;
	char name[24], *markers;
	cpu_set_t cpus;

	asm("lea marker_0(%%rip), %0" : "=r" (markers));
	snprintf(name, sizeof(name), "m%ld", number);
	prctl(PR_SET_NAME, name);
	if (number >= first_late && number + 1 < total)
		start(number + 1);
	for (int i = 0; i < ROUNDS; i++) {
		/* With one CPU this fails half of the time, and no harm is done. */
		CPU_ZERO(&cpus);
		CPU_SET((number + i / 2) % 2, &cpus);
		sched_setaffinity(0, sizeof(cpus), &cpus);
		sched_yield();
		((void (*)(void))(markers + number * MARKER_SIZE))();
	}
	sem_post(&done);
	for (;;)
		pause();
}

static void start(long number)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	errno = pthread_create(&thread, &attr, run, (void *)number);
	if (errno)
		err(1, "thread %ld", number);
}

static void wait_for(long count)
{
	while (count)
		count -= !sem_wait(&done);
}

int main(int argc, char **argv)
{
	total = argc > 1 ? atol(argv[1]) : 0;
	if (total < 1 || total > MARKERS)
		errx(2, "usage: core_threads 1..%d [wait]", MARKERS);
	first_late = total - total / 4;
	sem_init(&done, 0, 0);

	for (long i = 0; i < first_late; i++)
		start(i);
	wait_for(first_late);
	if (first_late < total)
		start(first_late);
	wait_for(total - first_late);

	if (argc > 2) {
		puts("ready");
		fflush(stdout);
		for (;;)
			pause();
	}
	nowhere();
	return 1;
}
