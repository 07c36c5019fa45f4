// SPDX-License-Identifier: GPL-2.0
/*
 * pt_later: trace user mode on CPU 0, print a line, and wait for one. Then take a branch
 * many times there. The status tells whether the trace has that.
 */
#define _GNU_SOURCE
#include <err.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE		4096
#define RING		(64 * PAGE)
#define SIX_TAKEN	0xfe

int main(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .exclude_kernel = 1 };
	FILE *type = fopen("/sys/bus/event_source/devices/intel_pt/type", "r");
	struct perf_event_mmap_page *page;
	const unsigned char *trace;
	cpu_set_t first = {{ 1 }};
	int event, found = 0;

	if (!type || fscanf(type, "%u", &attr.type) != 1)
		errx(2, "no Intel PT");
	event = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
	page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
	if (page == MAP_FAILED)
		err(2, "the event");
	page->aux_offset = 2 * PAGE;
	page->aux_size = RING;
	trace = mmap(NULL, RING, PROT_READ, MAP_SHARED, event, page->aux_offset);
	if (trace == MAP_FAILED || sched_setaffinity(0, sizeof(first), &first) ||
	    ioctl(event, PERF_EVENT_IOC_DISABLE, 0) || ioctl(event, PERF_EVENT_IOC_ENABLE, 0))
		err(2, "the trace");

	puts("tracing");
	fflush(stdout);
	getchar();
	for (int i = 0; i < 12 * RING; i++)
		asm volatile("");
	ioctl(event, PERF_EVENT_IOC_DISABLE, 0);

	for (int i = 0; i < RING; i++)
		found += trace[i] == SIX_TAKEN;
	return found < RING / 4;
}
