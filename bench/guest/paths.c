// SPDX-License-Identifier: GPL-2.0
/* paths: what the series must not make dearer. The same runs on both kernels. */
#include "bench.h"

#include <signal.h>

#define ROUNDS		512
#define SAMPLES		2048
#define SWITCHES	8192

static struct perf_event_attr page_faults(void)
{
	return (struct perf_event_attr){
		.type	= PERF_TYPE_SOFTWARE,
		.config	= PERF_COUNT_SW_PAGE_FAULTS,
	};
}

static __u64 count_of(int fd)
{
	__u64 count;

	must(read(fd, &count, sizeof(count)));
	return count;
}

static double open_map_close(void)
{
	struct perf_event_attr attr = page_faults();
	/* The first and the last event of a kind patch the kernel, and wait. */
	int other = open_event(&attr, 0, -1);
	struct meter meter;
	double cost;

	meter_start(&meter);
	for (int i = 0; i < ROUNDS; i++) {
		int fd = open_event(&attr, 0, -1);

		must(munmap(map_ring(fd, 8 * PAGE), 9 * PAGE));
		close(fd);
	}
	cost = meter_stop(&meter, ROUNDS);
	close(other);
	return cost;
}

/* A whole page fault, as nothing smaller makes a software sample. */
static double faults(void)
{
	char *pages = (void *)must(mmap(NULL, SAMPLES * PAGE, PROT_READ,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	struct meter meter;

	meter_start(&meter);
	for (int i = 0; i < SAMPLES; i++)
		__atomic_load_n(&pages[i * PAGE], __ATOMIC_RELAXED);
	return meter_stop(&meter, SAMPLES);
}

static double call_chain(void)
{
	struct perf_event_attr attr = page_faults();
	struct perf_event_mmap_page *page;
	double cost = -faults();
	__u64 samples = 0;
	int fd;

	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			   PERF_SAMPLE_CALLCHAIN;
	attr.disabled = 1;
	fd = open_event(&attr, 0, -1);
	page = map_ring(fd, 1 << 20);

	must(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));
	cost += faults();
	must(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0));

	for (__u64 at = 0; at < page->data_head; samples++) {
		const struct {
			struct perf_event_header header;
			__u64 ip, tid, time, depth;
		} *sample = (void *)page + PAGE + at;

		if (sample->header.type != PERF_RECORD_SAMPLE || sample->depth < 2)
			errx(1, "a sample has no call chain");
		at += sample->header.size;
	}
	expect("samples", samples, count_of(fd));
	if (samples < SAMPLES)
		errx(1, "only %llu samples", samples);
	munmap(page, PAGE + (1 << 20));
	close(fd);
	return cost;
}

static double fork_exit(void)
{
	struct meter meter;

	meter_start(&meter);
	for (int i = 0; i < ROUNDS; i++) {
		if (!must(fork()))
			_exit(0);
		must(wait(NULL));
	}
	return meter_stop(&meter, ROUNDS);
}

static __u64 switches_so_far(void)
{
	return get_number("/proc/stat", "ctxt ");
}

/* Between two processes that yield to each other. */
static double context_switch(void)
{
	pid_t other = must(fork());
	struct meter meter;
	__u64 before;
	double cost;

	while (!other)
		sched_yield();

	sched_yield();
	before = switches_so_far();
	meter_start(&meter);
	for (int i = 0; i < SWITCHES / 2; i++)
		sched_yield();
	cost = meter_stop(&meter, SWITCHES);
	if (switches_so_far() - before < SWITCHES)
		errx(1, "a yield did not switch");

	kill(other, SIGKILL);
	must(wait(NULL));
	return cost;
}

static void step(const char *name, double cost)
{
	report(name, cost);
	sleep(2);	/* for what is freed after a grace period */
}

int main(void)
{
	struct perf_event_attr attr = page_faults();
	int fd;

	start();
	set_fifo();
	step("open", open_map_close());
	step("call-chain", call_chain());
	step("fork", fork_exit());
	step("switch", context_switch());

	attr.inherit = 1;
	fd = open_event(&attr, 0, -1);
	step("fork-inherited", fork_exit());
	step("switch-inherited", context_switch());
	if (count_of(fd) < ROUNDS)
		errx(1, "the children did not count");
	return 0;
}
