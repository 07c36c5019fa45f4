// SPDX-License-Identifier: GPL-2.0
// build: -pthread
/*
 * many_threads COUNT: start that many threads, the first included, and stop. Then
 * thread N does lseek(MARK, N), and the program stops again.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define MARK		12345
#define STACK_SIZE	(64 << 10)

static pthread_barrier_t barrier;

static void *run(void *number)
{
	pthread_barrier_wait(&barrier);
	lseek(MARK, (long)number, SEEK_SET);
	pthread_barrier_wait(&barrier);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) : 0;
	pthread_attr_t attr;
	pthread_t thread;

	if (count <= 0)
		errx(2, "usage: many_threads COUNT");

	pthread_barrier_init(&barrier, NULL, count);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	for (long number = 1; number < count; number++) {
		if (pthread_create(&thread, &attr, run, (void *)number))
			errx(1, "cannot start thread %ld", number);
	}

	raise(SIGSTOP);
	run(NULL);
	raise(SIGSTOP);
	return 0;
}
