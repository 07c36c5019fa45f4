// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of held perf buffers: the events that write them.
 */
#include <linux/kthread.h>

#include "perf_buffer_kunit.h"

/* Sources */

static void describe_errors(struct kunit *test)
{
	struct perf_buffer *of_task = keep(test, put_buffer, perf_buffer_alloc(1, 0, -1, 0));
	struct perf_buffer_source source = { .attr = dummy_attr() };
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	u64 id;

	KUNIT_EXPECT_EQ(test, describe(of_task, NULL), -EINVAL);
	KUNIT_EXPECT_EQ(test, perf_buffer_describe(rb, &source, &id), -EINVAL);
	source.pmu = LOG;
	source.attr.use_clockid = 1;
	KUNIT_EXPECT_EQ(test, perf_buffer_describe(rb, &source, &id), -EINVAL);
	KUNIT_EXPECT_EQ(test, describe(rb, long_string(test, SZ_64K)), -E2BIG);

	KUNIT_EXPECT_EQ(test, fill_descriptor(rb, long_string(test, 60000)), -ENOSPC);
	KUNIT_EXPECT_EQ(test, fill_descriptor(rb, NULL), -ENOSPC);
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(new_dummy(test), rb), -ENOSPC);
}

static void attach_errors(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	struct perf_event *event = new_dummy(test);
	struct perf_event_attr attr = dummy_attr();

	KUNIT_EXPECT_EQ(test, attach_new(test, rb, attr, -1, current), -EINVAL);
	attr.write_backward = 0;
	KUNIT_EXPECT_EQ(test, attach_new(test, rb, attr, test_cpu, NULL), -EINVAL);
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(new_aux_event(test, PMU_UNCORE), rb),
			-EOPNOTSUPP);

	KUNIT_ASSERT_EQ(test, perf_event_attach_buffer(event, rb), 0);
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(event, rb), -EBUSY);
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(event, new_buffer(test, 1, 0)), -EBUSY);

	attr = dummy_attr();
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	KUNIT_EXPECT_EQ(test, attach_new(test, rb, attr, test_cpu, NULL), -EINVAL);

	attr = dummy_attr();
	attr.sample_type = PERF_SAMPLE_TIME;
	KUNIT_EXPECT_EQ(test, attach_new(test, rb, attr, test_cpu, NULL), -EINVAL);

	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(new_aux_event(test, PMU_AUX), rb), 0);
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(new_aux_event(test, PMU_OTHER), rb),
			-EINVAL);
}

static int do_nothing(void *data)
{
	return 0;
}

static void task_buffer_has_one_live_task(struct kunit *test)
{
	struct perf_buffer *rb = keep(test, put_buffer, perf_buffer_alloc(1, 0, -1, 0));
	struct perf_event_attr attr = dummy_attr();
	struct perf_event *first, *second;
	struct task_struct *task;

	attr.inherit = 1;
	KUNIT_EXPECT_EQ(test, attach_new(test, rb, attr, -1, current), -EINVAL);

	task = kthread_create(do_nothing, NULL, LOG);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, task);
	first = new_event(test, dummy_attr(), -1, task);
	second = new_event(test, dummy_attr(), -1, task);

	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(first, rb), 0);
	KUNIT_EXPECT_EQ(test, attach_new(test, rb, dummy_attr(), -1, current), -EINVAL);

	kthread_stop(task);
	while (!(perf_buffer_state(rb) & PERF_BUFFER_STATE_ENDED) ||
	       READ_ONCE(second->state) != PERF_EVENT_STATE_EXIT)
		schedule_timeout_uninterruptible(1);

	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(second, rb), -ESRCH);
}

/* AUX */

/* Its setup_aux() may rely on being called from mmap(), for an event with an owner. */
static void pmu_has_to_opt_in(struct kunit *test)
{
	struct perf_event *event = new_aux_event(test, PMU_NOT_HELD);
	struct perf_buffer *rb = new_buffer(test, 1, 0);

	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 1, 0, 0), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, used(test).pages, 1 + EXTRA_PAGES);
	KUNIT_EXPECT_EQ(test, used(test).aux_privs, 0);
}

static void alloc_aux_errors(struct kunit *test)
{
	struct perf_event *event = new_aux_event(test, PMU_AUX);
	struct perf_buffer *rb = new_buffer(test, 2, 0);

	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, new_dummy(test), 0, 1, 0, 0), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 0, 0, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 3, 0, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 2 * MAX_PAGES, 0, 0), -E2BIG);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 2, 1, 0, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 1, -1, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 1, 0, PERF_BUFFER_KEEP_OLDEST), -EINVAL);
	KUNIT_EXPECT_EQ(test, perf_buffer_read_aux(rb, NULL, 0), -ENODATA);

	KUNIT_ASSERT_EQ(test, perf_event_attach_buffer(event, rb), 0);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, new_aux_event(test, PMU_OTHER), 0, 1, 0, 0),
			-EINVAL);
	KUNIT_EXPECT_EQ(test, used(test).pages, 2 + EXTRA_PAGES);

	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 3, 1, 0, 0), 0);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 1, 0, 0), -EBUSY);

	rb = keep(test, put_buffer, perf_buffer_alloc(1, 0, -1, 0));
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 1, 0, 0), -EINVAL);

	rb = new_buffer(test, 1, 0);
	publish(test, rb, "buffer", 0400);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 1, 0, 0), -EBUSY);
}

/* Asking for @size bytes gives those from @first to @end. */
static void expect_aux(struct kunit *test, struct perf_buffer *rb, size_t size,
		       unsigned long first, unsigned long end)
{
	u8 *bytes = kunit_kzalloc(test, size, GFP_KERNEL);
	unsigned long i;

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	KUNIT_ASSERT_EQ(test, perf_buffer_read_aux(rb, bytes, size), end - first);
	for (i = first; i < end; i++)
		KUNIT_ASSERT_EQ(test, bytes[i - first], aux_byte(i));
}

static void read_aux_gives_the_newest(struct kunit *test)
{
	const unsigned long size = 2 * PAGE_SIZE, total = 3 * size + 100;
	struct perf_event *event = new_aux_event(test, PMU_AUX);
	struct perf_buffer *rb = new_buffer(test, 1, 0);

	KUNIT_ASSERT_EQ(test, rb_alloc_aux(rb, event, 0, 2, 0, 0), 0);
	KUNIT_ASSERT_EQ(test, perf_event_attach_buffer(event, rb), 0);
	expect_aux(test, rb, size, 0, 0);

	/* Each read pauses the event, which then goes on. */
	perf_event_enable(event);
	KUNIT_ASSERT_TRUE(test, pmu_trace(100, 2));
	expect_aux(test, rb, size, 0, 100);
	expect_aux(test, rb, 30, 70, 100);

	KUNIT_ASSERT_TRUE(test, pmu_trace(total - 100, 2));
	expect_aux(test, rb, 2 * size, total - size, total);
	expect_aux(test, rb, 200, total - 200, total);
	KUNIT_EXPECT_EQ(test, perf_buffer_state(rb), 0);

	/* The data outlives the driver's part in it, and the next event adds to it. */
	kunit_release_action(test, release_event, event);
	KUNIT_EXPECT_EQ(test, used(test).aux_privs, 0);
	expect_aux(test, rb, size, total - size, total);

	event = new_aux_event(test, PMU_AUX);
	KUNIT_ASSERT_EQ(test, perf_event_attach_buffer(event, rb), 0);
	perf_event_enable(event);
	KUNIT_ASSERT_TRUE(test, pmu_trace(50, 2));
	expect_aux(test, rb, size, total + 50 - size, total + 50);
}

static void read_aux_refuses_a_ring_in_use(struct kunit *test)
{
	struct perf_event *event = new_aux_event(test, PMU_AUX);
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	u8 byte;

	KUNIT_ASSERT_EQ(test, perf_event_attach_buffer(event, rb), 0);
	KUNIT_ASSERT_EQ(test, rb_alloc_aux(rb, event, 0, 1, 0, 0), 0);

	/* Behind the core's back, so that no pause stops it. */
	scoped_guard(irqsave)
		pmu_start(event, 0);
	KUNIT_EXPECT_EQ(test, perf_buffer_read_aux(rb, &byte, 1), -EAGAIN);
	scoped_guard(irqsave)
		pmu_stop(event, 0);
	KUNIT_EXPECT_EQ(test, perf_buffer_read_aux(rb, &byte, 1), 0);
}

/* Kernel counters */

struct switch_sample {
	struct perf_event_header	header;
	u64				id;
	u32				pid, tid;
	u64				time;
	u32				cpu, reserved;
	u64				count;
};

static void switch_tasks(void)
{
	int i;

	for (i = 0; i < 3; i++)
		schedule_timeout_uninterruptible(2);
}

/* @rb has one sample for each switch that @event has counted since it exists. */
static void expect_switches(struct kunit *test, struct perf_buffer *rb, struct perf_event *event,
			    u64 since)
{
	struct perf_buffer_reader *reader = new_reader(test, rb);
	const struct switch_sample *sample;
	u64 count = 0, total = perf_event_pause(event, false);

	while ((sample = (const void *)perf_buffer_reader_next(reader))) {
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, sample);
		KUNIT_ASSERT_EQ(test, sample->header.type, PERF_RECORD_SAMPLE);
		KUNIT_ASSERT_EQ(test, sample->header.size, sizeof(*sample));
		if (sample->id != event->id)
			continue;

		count++;
		KUNIT_EXPECT_EQ(test, sample->count, count);
		KUNIT_EXPECT_EQ(test, sample->tid, current->pid);
		KUNIT_EXPECT_EQ(test, sample->cpu, test_cpu);
		KUNIT_EXPECT_GE(test, sample->time, since);
		KUNIT_EXPECT_LE(test, sample->time, ktime_get_real_ns());
	}
	KUNIT_EXPECT_GT(test, count, 0);
	KUNIT_EXPECT_EQ(test, count, total);
}

static void counter_by_sizes_buffer_and_event(struct kunit *test)
{
	struct perf_event *first, *by_buffer, *by_event;
	struct perf_buffer_params params = { .nr_pages = 16 };
	u64 since = ktime_get_real_ns();
	struct perf_buffer *rb;

	first = keep(test, release_event, create(switch_attr(), params));
	rb = buffer_of(test, first);

	params = (struct perf_buffer_params){ .buffer = rb };
	by_buffer = keep(test, release_event, create(switch_attr(), params));
	params = (struct perf_buffer_params){ .output = first };
	by_event = keep(test, release_event, create(switch_attr(), params));
	KUNIT_EXPECT_EQ(test, used(test).pages, 16 + EXTRA_PAGES);

	switch_tasks();
	expect_switches(test, rb, first, since);
	expect_switches(test, rb, by_buffer, since);
	expect_switches(test, rb, by_event, since);
}

static void plain_counter_has_record_sizes_and_clock(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 16, 0);
	struct perf_event_attr attr = switch_attr();
	u64 since = ktime_get_real_ns();
	struct perf_event *event;

	attr.disabled = 1;
	event = new_event(test, attr, test_cpu, current);
	KUNIT_ASSERT_EQ(test, perf_event_attach_buffer(event, rb), 0);
	perf_event_enable(event);
	switch_tasks();
	expect_switches(test, rb, event, since);

	attr.clockid = CLOCK_THREAD_CPUTIME_ID;
	EXPECT_ERR(test, -EINVAL,
		   perf_event_create_kernel_counter(&attr, test_cpu, NULL, NULL, NULL));
}

static void counter_stays_disabled_and_can_be_continued(struct kunit *test)
{
	struct perf_buffer_params params = { .buffer = new_buffer(test, 16, 0) };
	struct perf_event_attr attr = switch_attr();
	u64 since = ktime_get_real_ns();
	struct perf_event *event;

	attr.disabled = 1;
	event = keep(test, release_event, create(attr, params));
	switch_tasks();
	expect_end(test, new_reader(test, params.buffer));

	params.id = event->id;
	kunit_release_action(test, release_event, event);
	event = keep(test, release_event, create(switch_attr(), params));
	KUNIT_EXPECT_EQ(test, event->id, params.id);
	switch_tasks();
	expect_switches(test, params.buffer, event, since);
}

static void counter_with_aux(struct kunit *test)
{
	struct perf_buffer_params params = { .nr_pages = 1, .nr_aux_pages = 4 };
	struct perf_event_attr attr = event_attr(pmus[PMU_AUX].type, 0);
	struct perf_event *event;

	attr.disabled = 0;
	event = keep(test, release_event, create(attr, params));
	KUNIT_EXPECT_EQ(test, used(test).pages, 1 + 4 + EXTRA_PAGES);
	KUNIT_ASSERT_TRUE(test, pmu_trace(PAGE_SIZE + 1, 4));
	expect_aux(test, buffer_of(test, event), 4 * PAGE_SIZE, 0, PAGE_SIZE + 1);
}

static void counter_errors(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	const struct {
		int				err;
		struct perf_buffer_params	params;
	} cases[] = {
		{ -EINVAL, {} },
		{ -EINVAL, { .nr_pages = 1, .buffer = rb } },
		{ -EINVAL, { .buffer = rb, .output = new_dummy(test) } },
		{ -EINVAL, { .buffer = rb, .nr_aux_pages = 1 } },
		{ -EINVAL, { .buffer = rb, .flags = PERF_BUFFER_KEEP_OLDEST } },
		{ -EINVAL, { .buffer = rb, .id = 1 } },
		{ -EINVAL, { .nr_pages = 1, .id = 1 } },
		{ -EINVAL, { .nr_pages = 3 } },
		{ -E2BIG, { .nr_pages = 2 * MAX_PAGES } },
		{ -EOPNOTSUPP, { .nr_pages = 1, .nr_aux_pages = 1 } },
		{ -EINVAL, { .output = new_dummy(test) } },
	};
	const struct perf_buffer_params good = { .nr_pages = 1 };
	struct perf_event_attr attr = dummy_attr();
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++)
		KUNIT_EXPECT_EQ_MSG(test, PTR_ERR_OR_ZERO(create(attr, cases[i].params)),
				    cases[i].err, "case %d", i);

	EXPECT_ERR(test, -EINVAL,
		   perf_event_create_kernel_counter_with_buffer(&attr, nr_cpu_ids, NULL, &good));
	attr.write_backward = 0;
	EXPECT_ERR(test, -EINVAL, create(attr, good));

	attr = dummy_attr();
	attr.sample_type = PERF_SAMPLE_MAX;
	EXPECT_ERR(test, -EINVAL, create(attr, good));
	attr.sample_type = PERF_SAMPLE_STACK_USER;
	attr.sample_stack_user = 12;
	EXPECT_ERR(test, -EINVAL, create(attr, good));
}

static struct kunit_case events_cases[] = {
	KUNIT_CASE(describe_errors),
	KUNIT_CASE(attach_errors),
	KUNIT_CASE(task_buffer_has_one_live_task),
	KUNIT_CASE(pmu_has_to_opt_in),
	KUNIT_CASE(alloc_aux_errors),
	KUNIT_CASE(read_aux_gives_the_newest),
	KUNIT_CASE(read_aux_refuses_a_ring_in_use),
	KUNIT_CASE(counter_by_sizes_buffer_and_event),
	KUNIT_CASE(plain_counter_has_record_sizes_and_clock),
	KUNIT_CASE(counter_stays_disabled_and_can_be_continued),
	KUNIT_CASE(counter_with_aux),
	KUNIT_CASE(counter_errors),
	{}
};

static struct kunit_suite events_suite = {
	.name		= "perf_buffer_events",
	.suite_init	= suite_init,
	.suite_exit	= suite_exit,
	.init		= case_init,
	.test_cases	= events_cases,
};

kunit_test_suite(events_suite);
