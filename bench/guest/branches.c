// SPDX-License-Identifier: GPL-2.0
/* branches: work in user mode and in the kernel, to run with and without the recorder. */
#include "bench.h"

#define COUNT 65536

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

int main(void)
{
	static int numbers[COUNT];
	struct meter meter;

	start();
	report("has-pt", !access("/sys/bus/event_source/devices/intel_pt", F_OK));
	report("recording", !access(PERFFS "pt/cpu0", F_OK));

	for (int i = 0; i < COUNT; i++)
		numbers[i] = rand() >> 1;
	meter_start(&meter);
	qsort(numbers, COUNT, sizeof(*numbers), compare);
	report("sort", meter_stop(&meter, COUNT));

	meter_start(&meter);
	for (int i = 0; i < COUNT; i++)
		close(open_file("/dev/null", O_RDONLY));
	report("open", meter_stop(&meter, COUNT));
	return 0;
}
