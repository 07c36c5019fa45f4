// SPDX-License-Identifier: GPL-2.0
/*
 * wall_clock STEP...: change the wall clock, and leave marks that tell what it showed.
 *
 *   step=SECONDS	set it forward or back
 *   pace=PERCENT	have it run fast or slow, as an NTP daemon does
 *   sleep=MS
 *   mark		lseek(MARK, time), and print that time and the time after the call
 */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/timex.h>
#include <time.h>
#include <unistd.h>

#define MARK	12345

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void adjust(struct timex change)
{
	if (adjtimex(&change) < 0)
		err(1, "adjtimex");
}

int main(int argc, char **argv)
{
	long value;

	while (*++argv) {
		if (sscanf(*argv, "step=%ld", &value) == 1) {
			adjust((struct timex){ .modes = ADJ_SETOFFSET, .time.tv_sec = value });
		} else if (sscanf(*argv, "pace=%ld", &value) == 1) {
			adjust((struct timex){ .modes = ADJ_TICK, .tick = 10000 + 100 * value });
		} else if (sscanf(*argv, "sleep=%ld", &value) == 1) {
			usleep(1000 * value);
		} else if (!strcmp(*argv, "mark")) {
			value = now();
			lseek(MARK, value, SEEK_SET);
			printf("%ld %ld\n", value, now());
		} else {
			errx(2, "%s: no such step", *argv);
		}
	}
	return 0;
}
