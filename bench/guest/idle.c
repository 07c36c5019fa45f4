// SPDX-License-Identifier: GPL-2.0
// build: -lperfbuf -lz
/*
 * idle [FILE...]: count, by function, the timers and work items that run in ten
 * idle minutes. Readers wait on the files and on a detached log meanwhile.
 */
#include "records.h"

#include <poll.h>

#define SECONDS 600

static const char *const events[] = {
	TRACING "events/timer/timer_expire_entry/enable",
	TRACING "events/timer/hrtimer_expire_entry/enable",
	TRACING "events/workqueue/workqueue_execute_start/enable",
	NULL
};

static void wait_for_records(char **paths)
{
	struct pollfd files[16];
	int count = 0;

	for (; *paths && count < 16; paths++, count++) {
		files[count] = (struct pollfd){ open_file(*paths, O_RDONLY), POLLIN };
		must(ioctl(files[count].fd, PERF_BUFFER_IOC_SET_CURSOR, &(__u64){ 0 }));
	}
	poll(files, count, -1);
	_exit(1);
}

static __u64 switches(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return get_number(path, "voluntary_ctxt_switches:");
}

/* A line of the trace has "function=NAME" or "function NAME". */
static void report_functions(void)
{
	static struct {
		char name[128];
		int count;
	} seen[256];
	FILE *trace = fdopen(open_file(TRACING "trace", O_RDONLY), "r");
	char line[512], name[128] = "";
	size_t i;

	while (fgets(line, sizeof(line), trace)) {
		const char *at = strstr(line, " function");

		if (!at || sscanf(at, " function%*c%127[^ +.\n]", name) != 1)
			continue;
		for (i = 0; seen[i].count && strcmp(seen[i].name, name); i++) {
			if (i == 254)
				errx(1, "too many functions");
		}
		memcpy(seen[i].name, name, sizeof(name));
		seen[i].count++;
	}
	for (i = 0; seen[i].count; i++)
		printf("bench: ran:%s %d\n", seen[i].name, seen[i].count);
}

int main(int argc, char **argv)
{
	__u64 before = 0;
	pid_t waiter = 0;

	start();
	load_module();
	if (argc > 1) {
		/* The recorder is on, but it writes whenever anything runs. */
		close(open_file(PERFFS "pt/cpu0", O_RDONLY));
		detach(open_tracepoint(0, true), "log", RING_SIZE);
		waiter = must(fork());
		if (!waiter)
			wait_for_records(argv + 1);
	}

	put(TRACING "tracing_on", "0");
	put(TRACING "buffer_size_kb", "8192");
	for (int i = 0; events[i]; i++)
		put(events[i], "1");
	sleep(10);

	if (waiter)
		before = switches(waiter);
	put(TRACING "tracing_on", "1");
	sleep(SECONDS);
	put(TRACING "tracing_on", "0");
	if (waiter) {
		report("wakeups", switches(waiter) - before);
		expect("readers that have left", waitpid(waiter, NULL, WNOHANG), 0);
	}

	expect("trace records lost", get_number(TRACING "per_cpu/cpu0/stats", "overrun:"), 0);
	report_functions();
	return 0;
}
