// SPDX-License-Identifier: GPL-2.0
/*
 * Faults that ordinary events have had. It needs root, and no hardware counters.
 */
#define _GNU_SOURCE

#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "../kselftest_harness.h"

#define PAGE		((size_t)getpagesize())
#define RING_SIZE	(1024 * 1024)
#define NR_FAULTS	8

static const struct perf_event_attr page_faults = {
	.type		= PERF_TYPE_SOFTWARE,
	.config		= PERF_COUNT_SW_PAGE_FAULTS,
	.sample_period	= 1,
	.exclude_kernel	= 1,
};

static int open_event(struct __test_metadata *_metadata, struct perf_event_attr attr)
{
	int event;

	attr.size = sizeof(attr);
	event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	ASSERT_LE(0, event);
	return event;
}

static struct perf_event_mmap_page *map_ring(struct __test_metadata *_metadata, int event,
					     size_t size)
{
	void *page = mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

	ASSERT_NE(MAP_FAILED, page);
	return page;
}

/* @offset is not yet wrapped. */
static const __u64 *word_at(const struct perf_event_mmap_page *page, __u64 offset)
{
	return (const void *)page + page->data_offset + offset % page->data_size;
}

static void cause_faults(void)
{
	char *pages = mmap(NULL, NR_FAULTS * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < NR_FAULTS; i++)
		pages[i * PAGE] = 1;
	munmap(pages, NR_FAULTS * PAGE);
}

static void sample_faults(void)
{
	prctl(PR_TASK_PERF_EVENTS_ENABLE);
	cause_faults();
	prctl(PR_TASK_PERF_EVENTS_DISABLE);
}

static long number_in(const char *path, const char *label)
{
	char text[4096] = "", *found;
	int fd = open(path, O_RDONLY);

	found = read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, label) : NULL;
	close(fd);
	return found ? atol(found + strlen(label)) : -1;
}

TEST(the_user_stack_leaves_room_for_registers)
{
	struct perf_event_attr attr = page_faults;
	struct perf_event_mmap_page *page;
	const struct perf_event_header *header;

	attr.disabled = 1;
	attr.sample_type = PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR;
	attr.sample_stack_user = 65528;
	attr.sample_regs_intr = 3;
	page = map_ring(_metadata, open_event(_metadata, attr), RING_SIZE);
	sample_faults();

	/* The header, the stack between its two sizes, the ABI and two registers */
	header = (const void *)word_at(page, 0);
	ASSERT_EQ(PERF_RECORD_SAMPLE, header->type);
	EXPECT_EQ(*word_at(page, 8) + 6 * sizeof(__u64), header->size);
}

TEST(an_empty_user_stack_stays_in_its_sample)
{
	struct perf_event_attr attr = page_faults;
	struct perf_event_mmap_page *page;

	attr.disabled = 1;
	attr.write_backward = 1;
	attr.sample_type = PERF_SAMPLE_STACK_USER;
	page = map_ring(_metadata, open_event(_metadata, attr), PAGE);
	sample_faults();

	for (int i = 0; i < NR_FAULTS; i++) {
		const struct perf_event_header *header =
			(const void *)word_at(page, page->data_head + i * 2 * sizeof(__u64));

		ASSERT_EQ(PERF_RECORD_SAMPLE, header->type);
	}
}

TEST(each_software_event_has_its_own_id)
{
	struct perf_event_attr attr = page_faults;
	struct perf_event_mmap_page *pages[2];
	__u64 ids[2];

	attr.disabled = 1;
	attr.sample_type = PERF_SAMPLE_ID;
	for (int i = 0; i < 2; i++) {
		int event = open_event(_metadata, attr);

		pages[i] = map_ring(_metadata, event, PAGE);
		ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ID, &ids[i]));
	}
	sample_faults();

	for (int i = 0; i < 2; i++)
		EXPECT_EQ(ids[i], *word_at(pages[i], pages[i]->data_head - sizeof(__u64)));
}

static int open_tracepoint(struct __test_metadata *_metadata, const char *name)
{
	struct perf_event_attr attr = {
		.type		= PERF_TYPE_TRACEPOINT,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_RAW,
	};
	char path[128];

	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/%s/id", name);
	attr.config = number_in(path, "");
	return open_event(_metadata, attr);
}

TEST(a_system_call_has_nothing_of_an_earlier_record)
{
	static const char *const calls[] = {
		"syscalls/sys_enter_getpgid", "syscalls/sys_exit_getpgid"
	};

	if (access("/sys/kernel/tracing/events/syscalls", F_OK))
		SKIP(return, "there are no tracepoints of system calls");

	/* Its record has the old name where theirs have padding. */
	open_tracepoint(_metadata, "task/task_rename");
	for (int i = 0; i < 2; i++) {
		int event = open_tracepoint(_metadata, calls[i]);
		struct perf_event_mmap_page *page = map_ring(_metadata, event, PAGE);

		for (int round = 0; round < 10; round++) {
			prctl(PR_SET_NAME, "SSSSSSSSSSSSSSS");
			getpgid(0);
		}
		ASSERT_NE(0, page->data_head);
		EXPECT_EQ(NULL, memmem(word_at(page, 0), page->data_head, "SSSS", 4));
		ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	}
}

static atomic_int nr_asked, nr_enabled, nr_ended;

static void wait_for(atomic_int *count, int value)
{
	while (*count < value)
		sched_yield();
}

static int move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set);
}

static void *grandchild(void *unused)
{
	wait_for(&nr_enabled, nr_asked);
	cause_faults();
	return NULL;
}

/* Its event is a child, so that an ioctl does not take the lock of its context first. */
static void *child(void *unused)
{
	for (pthread_t thread;; nr_ended++) {
		wait_for(&nr_asked, nr_ended + 1);
		pthread_create(&thread, NULL, grandchild, NULL);
		pthread_join(thread, NULL);
	}
	return NULL;
}

static void *sleeper(void *unused)
{
	pause();
	return NULL;
}

TEST(a_thread_that_starts_as_an_event_is_enabled_counts)
{
	struct perf_event_attr attr = page_faults;
	time_t end = time(NULL) + 15;
	pthread_t thread;
	int event;

	if (move_to(0) || move_to(1))
		SKIP(return, "it takes the CPUs 0 and 1");

	attr.disabled = 1;
	attr.inherit = 1;
	attr.sample_period = 0;
	event = open_event(_metadata, attr);

	/* The ioctl comes to the child's event last, and so takes a while to. */
	for (int i = 0; i < 64; i++)
		ASSERT_EQ(0, pthread_create(&thread, NULL, sleeper, NULL));
	ASSERT_EQ(0, pthread_create(&thread, NULL, child, NULL));
	ASSERT_EQ(0, move_to(0));

	for (int round = 1; round <= 300 && time(NULL) < end; round++) {
		__u64 before, after;

		ASSERT_EQ(sizeof(before), read(event, &before, sizeof(before)));
		nr_asked = round;
		ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
		nr_enabled = round;
		wait_for(&nr_ended, round);
		ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
		ASSERT_EQ(sizeof(after), read(event, &after, sizeof(after)));
		ASSERT_LE(NR_FAULTS, after - before);
	}
}

TEST(mapping_again_is_not_charged)
{
	long allowed = number_in("/proc/sys/kernel/perf_event_mlock_kb", "") * 1024 *
		       sysconf(_SC_NPROCESSORS_ONLN);
	int event = open_event(_metadata, page_faults);
	size_t size = 4 * PAGE;
	void *first = map_ring(_metadata, event, size);

	for (long mapped = 0; mapped < allowed; mapped += size)
		ASSERT_EQ(0, munmap(map_ring(_metadata, event, size), PAGE + size));
	ASSERT_EQ(0, munmap(first, PAGE + size));

	/* With the user's allowance spent, it would be charged to the process. */
	map_ring(_metadata, event, size);
	EXPECT_EQ(0, number_in("/proc/self/status", "VmPin:"));
}

TEST_HARNESS_MAIN
