// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping the control page of an ordinary event on its own.
 */
#include "buffer.h"

FIXTURE(control_page) {
	struct scratch scratch;
};

FIXTURE_SETUP(control_page)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(control_page)
{
	scratch_leave(_metadata, &self->scratch);
}

static int open_plain(struct __test_metadata *_metadata)
{
	struct perf_event_attr attr = numbered_attr(0);

	attr.write_backward = 0;
	return open_event(_metadata, attr, 0, -1);
}

static struct perf_event_mmap_page *map_plain(int event, size_t data_pages)
{
	return mmap(NULL, (1 + data_pages) * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
}

static void expect_forward(struct __test_metadata *_metadata, struct perf_event_mmap_page *page,
			   long first, long end)
{
	struct sample *sample = (void *)page + PAGE;

	ASSERT_EQ((end - first) * sizeof(*sample), page->data_head);
	for (; first < end; first++)
		ASSERT_EQ(first, number_of(_metadata, sample++));
}

TEST_F(control_page, before_the_data)
{
	struct perf_event_mmap_page *alone, *full;
	int event = open_plain(_metadata);

	alone = map_plain(event, 0);
	ASSERT_ERRNO(0, alone);
	EXPECT_EQ(0, alone->data_size);
	emit(0, 3);

	full = map_plain(event, 4);
	ASSERT_ERRNO(0, full);
	emit(3, 8);
	expect_forward(_metadata, full, 3, 8);
	EXPECT_EQ(4 * PAGE, alone->data_size);
	EXPECT_EQ(full->data_head, alone->data_head);

	ASSERT_EQ(0, munmap(alone, PAGE));
	emit(8, 9);
	expect_forward(_metadata, full, 3, 9);
}

TEST_F(control_page, after_the_data)
{
	struct perf_event_mmap_page *alone, *full;
	int event = open_plain(_metadata);

	full = map_plain(event, 4);
	alone = map_plain(event, 0);
	ASSERT_ERRNO(0, full);
	ASSERT_ERRNO(0, alone);
	EXPECT_ERRNO(EINVAL, map_plain(event, 2));

	ASSERT_EQ(0, munmap(full, 5 * PAGE));
	emit(0, 5);
	EXPECT_EQ(5 * sizeof(struct sample), alone->data_head);

	full = map_plain(event, 4);
	ASSERT_ERRNO(0, full);
	expect_forward(_metadata, full, 0, 5);
}

static long pinned_kb(void)
{
	char status[4096], *line;

	line = read_text("/proc/self/status", status, sizeof(status)) ? NULL :
	       strstr(status, "VmPin:");
	return line ? atol(line + strlen("VmPin:")) : -1;
}

TEST_F(control_page, growing_leaves_nothing_pinned)
{
	int round, event = open_plain(_metadata);
	void *maps[2];

	set_knob(_metadata, &self->scratch, "/proc/sys/kernel/perf_event_mlock_kb", 0);

	for (round = 0; round < 2; round++) {
		maps[0] = map_plain(event, 0);
		maps[1] = map_plain(event, 4);
		ASSERT_ERRNO(0, maps[0]);
		ASSERT_ERRNO(0, maps[1]);
		EXPECT_EQ(5 * PAGE / 1024, pinned_kb());

		ASSERT_EQ(0, munmap(maps[round], (1 + 4 * round) * PAGE));
		ASSERT_EQ(0, munmap(maps[!round], (1 + 4 * !round) * PAGE));
		EXPECT_EQ(0, pinned_kb());
	}
}

TEST_HARNESS_MAIN
