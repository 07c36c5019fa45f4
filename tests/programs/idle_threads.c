// SPDX-License-Identifier: GPL-2.0
// build: -pthread -no-pie -fno-pie -mno-red-zone -Wl,--section-start=.markers=0x5a5aa5a50000
/*
 * idle_threads COUNT CALLS: thread N, named "mN", jumps to marker N CALLS times, and sleeps.
 *
 * The markers are so far from other code that a trace has their whole addresses.
 * When it has done what it was told, the program writes its pid to the FIFO "out"
 * and reads a letter from the FIFO "in":
 *
 *   w	each thread jumps to its marker once more
 *   c	and goes on doing so, with short sleeps, until the next w
 *   f	fork; the child jumps to marker COUNT and aborts
 *   e	exec, with one thread
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARKERS		2048
#define MARKER_SIZE	16

asm(".pushsection .markers, \"ax\"\n"
"markers:\n"
"	.rept 2048\n"
"	jmp *%rdx\n"
"	.balign 16\n"
"	.endr\n"
"	.popsection\n");

static long count, calls;
static sem_t go[MARKERS], done;
static atomic_int churning;

static void mark(long number)
{
	asm volatile("	movabs $markers, %%rax\n"
		     "	add %0, %%rax\n"
		     "	mov $1f, %%edx\n"
		     "	jmp *%%rax\n"
		     "1:"
		     : : "r" (number * MARKER_SIZE) : "rax", "rdx", "cc");
}

static void name_and_mark(long number)
{
	char name[16] = "m0000";

	for (long i = 4, rest = number; i; i--, rest /= 10)
		name[i] += rest % 10;
	prctl(PR_SET_NAME, name);
	for (long i = 0; i < calls; i++)
		mark(number);
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static void *thread(void *argument)
{
	long number = (long)argument;

	name_and_mark(number);
	for (;;) {
		sem_post(&done);
		take(&go[number]);
		mark(number);
		if (!churning)
			continue;
		sem_post(&done);
		while (sem_trywait(&go[number])) {
			usleep(1000);
			mark(number);
		}
	}
	return NULL;
}

static void start_threads(void)
{
	pthread_attr_t attr;
	pthread_t id;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN);
	pthread_attr_setguardsize(&attr, 0);
	sem_init(&done, 0, 0);
	for (long i = 0; i < count; i++) {
		sem_init(&go[i], 0, 0);
		if (pthread_create(&id, &attr, thread, (void *)i))
			errx(1, "cannot create thread %ld", i);
		take(&done);
	}
}

static void wake_threads(int churn)
{
	churning = churn;
	for (long i = 0; i < count; i++)
		sem_post(&go[i]);
	for (long i = 0; i < count; i++)
		take(&done);
}

static void fork_and_abort(void)
{
	pid_t pid = fork();

	if (!pid) {
		name_and_mark(count);
		abort();
	}
	if (pid < 0 || waitpid(pid, NULL, 0) != pid)
		err(1, "fork");
}

static char next_order(void)
{
	int fd = open("out", O_WRONLY);
	char letter;

	if (fd < 0 || dprintf(fd, "%d\n", getpid()) < 0 || close(fd))
		err(1, "out");
	fd = open("in", O_RDONLY);
	if (fd < 0 || read(fd, &letter, 1) != 1 || close(fd))
		err(1, "in");
	return letter;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: idle_threads COUNT CALLS");
	count = atol(argv[1]);
	calls = atol(argv[2]);
	if (count < 0 || count >= MARKERS)
		errx(2, "there are %d markers", MARKERS);

	start_threads();
	for (;;) {
		char letter = next_order();

		if (letter == 'w' || letter == 'c')
			wake_threads(letter == 'c');
		else if (letter == 'f')
			fork_and_abort();
		else if (letter != 'e' || execlp(argv[0], argv[0], "1", "1", NULL))
			err(1, "order %c", letter);
	}
}
