// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of held perf buffers: their life, and writing and reading them.
 */
#include <linux/hrtimer_api.h>
#include <linux/hw_breakpoint.h>
#include <linux/irq_work.h>

#include "perf_buffer_kunit.h"

/* Lifetime and accounting */

static void last_reference_frees(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 4, 0);

	KUNIT_EXPECT_EQ(test, used(test).pages, 4 + EXTRA_PAGES);
	KUNIT_EXPECT_EQ(test, perf_buffer_state(rb), 0);
	KUNIT_EXPECT_PTR_EQ(test, perf_buffer_get(rb), rb);

	kunit_release_action(test, put_buffer, rb);
	KUNIT_EXPECT_EQ(test, used(test).pages, 4 + EXTRA_PAGES);

	scoped_guard(irqsave)
		perf_buffer_put(rb);
	KUNIT_EXPECT_EQ(test, used(test).pages, 0);

	perf_buffer_put(NULL);
	perf_buffer_put(ERR_PTR(-ENOMEM));
}

static void events_and_readers_hold_references(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	struct perf_event *event = new_dummy(test);
	struct perf_buffer_reader *reader;

	KUNIT_EXPECT_NULL(test, perf_event_get_buffer(event));
	KUNIT_ASSERT_EQ(test, perf_event_attach_buffer(event, rb), 0);
	kunit_release_action(test, put_buffer, rb);
	KUNIT_ASSERT_EQ(test, used(test).pages, 1 + EXTRA_PAGES);

	write_records(test, rb, 0, 3);
	reader = new_reader(test, rb);
	kunit_release_action(test, release_event, event);
	KUNIT_ASSERT_EQ(test, used(test).pages, 1 + EXTRA_PAGES);
	expect_records(test, reader, 0, 0, 3);
}

static void alloc_errors(struct kunit *test)
{
	EXPECT_ERR(test, -EINVAL, perf_buffer_alloc(0, 0, test_cpu, 0));
	EXPECT_ERR(test, -EINVAL, perf_buffer_alloc(3, 0, test_cpu, 0));
	EXPECT_ERR(test, -EINVAL, perf_buffer_alloc(INT_MIN, 0, test_cpu, 0));
	EXPECT_ERR(test, -E2BIG, perf_buffer_alloc(2 * MAX_PAGES, 0, test_cpu, 0));
	EXPECT_ERR(test, -EINVAL, perf_buffer_alloc(1, -1, test_cpu, 0));
	EXPECT_ERR(test, -EINVAL, perf_buffer_alloc(1, 0, -2, 0));
	EXPECT_ERR(test, -EINVAL, perf_buffer_alloc(1, 0, nr_cpu_ids, 0));
	EXPECT_ERR(test, -EINVAL, perf_buffer_alloc(1, 0, test_cpu, BIT(30)));
}

static void user_pays_for_every_page(struct kunit *test)
{
	struct perf_event *event = new_aux_event(test, PMU_AUX);
	struct perf_buffer *rb;

	limit_memlock(test, 2 + 4 + EXTRA_PAGES);

	new_buffer(test, 16, 0);
	KUNIT_EXPECT_EQ(test, used(test).locked, 0);
	EXPECT_ERR(test, -EPERM, perf_buffer_alloc(8, 0, test_cpu, PERF_BUFFER_CHARGE_USER));

	rb = new_buffer(test, 2, PERF_BUFFER_CHARGE_USER);
	KUNIT_EXPECT_EQ(test, used(test).locked, 2 + EXTRA_PAGES);
	KUNIT_EXPECT_EQ(test, used(test).buffers, 1);

	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 8, 0, 0), -EPERM);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 4, 0, 0), 0);
	KUNIT_EXPECT_EQ(test, used(test).locked, 2 + 4 + EXTRA_PAGES);

	/* The descriptor cannot have another page. */
	KUNIT_EXPECT_EQ(test, fill_descriptor(rb, NULL), -EPERM);
}

static void user_has_a_number_of_buffers(struct kunit *test)
{
	struct perf_buffer *rb;

	limit_memlock(test, 16);

	atomic_add(INT_MAX / 2, &current_user()->perf_buffers);
	rb = perf_buffer_alloc(1, 0, test_cpu, PERF_BUFFER_CHARGE_USER);
	atomic_sub(INT_MAX / 2, &current_user()->perf_buffers);

	EXPECT_ERR(test, -EDQUOT, rb);
	perf_buffer_put(rb);
}

/* Writing and reading */

static void readers_are_independent(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	struct perf_buffer_reader *eager = new_reader(test, rb), *late = new_reader(test, rb);
	u64 n;

	expect_end(test, eager);
	for (n = 0; n < 1000; n += 10) {
		write_records(test, rb, n, n + 10);
		expect_records(test, eager, 0, n, n + 10);
		expect_end(test, eager);
	}

	write_records(test, rb, n, n + PER_PAGE);
	expect_lost(test, late, n);
	expect_records(test, late, 0, n, n + PER_PAGE);
	expect_end(test, late);
	expect_records(test, eager, 0, n, n + PER_PAGE);
}

static void lapped_reader_counts_exactly(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 2, 0);
	struct perf_buffer_reader *reader = new_reader(test, rb);
	const u64 fit = 2 * PAGE_SIZE / sizeof(struct record);
	u64 n = 0, lost;

	for (lost = 1; lost < 3 * fit; lost = 2 * lost + 1) {
		write_records(test, rb, n, n + lost + fit);
		expect_lost(test, reader, lost);
		expect_records(test, reader, 0, n + lost, n + lost + fit);
		expect_end(test, reader);
		n += lost + fit;
	}
}

static void keep_oldest_stops_when_full(struct kunit *test)
{
	struct perf_event_header small = { .type = PERF_RECORD_SAMPLE, .size = sizeof(small) };
	struct perf_buffer *rb = new_buffer(test, 1, PERF_BUFFER_KEEP_OLDEST);
	struct perf_buffer_reader *reader = new_reader(test, rb);

	write_records(test, rb, 0, PER_PAGE);
	KUNIT_EXPECT_EQ(test, perf_buffer_state(rb), 0);
	KUNIT_EXPECT_EQ(test, write_record(rb, 0, PER_PAGE), -ENOSPC);
	KUNIT_EXPECT_EQ(test, perf_buffer_state(rb), PERF_BUFFER_STATE_FULL);

	/* It would fit, but behind a hole. */
	KUNIT_EXPECT_EQ(test, perf_buffer_write(rb, &small), -ENOSPC);

	expect_records(test, reader, 0, 0, PER_PAGE);
	expect_lost(test, reader, 2);
	expect_end(test, reader);
}

static void stopped_buffer_counts_what_it_refuses(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	struct perf_buffer_reader *reader = new_reader(test, rb);

	perf_buffer_set_state(rb, PERF_BUFFER_STATE_STOPPED, 0);
	KUNIT_EXPECT_EQ(test, perf_buffer_state(rb), PERF_BUFFER_STATE_STOPPED);
	KUNIT_EXPECT_EQ(test, write_record(rb, 0, 0), -ENOSPC);
	expect_lost(test, reader, 1);

	perf_buffer_set_state(rb, 0, PERF_BUFFER_STATE_STOPPED);
	write_records(test, rb, 1, 2);
	expect_records(test, reader, 0, 1, 2);
	expect_end(test, reader);
}

static void write_errors(struct kunit *test)
{
	struct perf_event_header *record = kunit_kzalloc(test, SZ_64K, GFP_KERNEL);
	struct perf_buffer *rb = new_buffer(test, 1, 0), *elsewhere;
	struct perf_buffer_reader *reader = new_reader(test, rb);

	KUNIT_ASSERT_NOT_NULL(test, record);
	KUNIT_EXPECT_EQ(test, perf_buffer_write(rb, record), -EINVAL);
	record->size = 12;
	KUNIT_EXPECT_EQ(test, perf_buffer_write(rb, record), -EINVAL);

	if (PAGE_SIZE < SZ_64K) {
		record->size = (u16)(PAGE_SIZE + 8);
		KUNIT_EXPECT_EQ(test, perf_buffer_write(rb, record), -ENOSPC);
		expect_lost(test, reader, 1);
	}
	expect_end(test, reader);

	elsewhere = keep(test, put_buffer, perf_buffer_alloc(1, 0, test_cpu ? 0 : -1, 0));
	KUNIT_EXPECT_EQ(test, write_record(elsewhere, 0, 0), -EXDEV);
}

/* Writer 1, which interrupts writer 0 */
struct interrupter {
	struct perf_buffer	*rb;
	unsigned int		burst;
	u64			written;
	u64			refused;
	bool			in_nmi;
	bool			done;
	struct irq_work		work;
	struct hrtimer		timer;
};

static void interrupt_with_records(struct interrupter *in)
{
	unsigned int i;

	for (i = 0; i < in->burst; i++) {
		if (write_record(in->rb, 1, in->written))
			in->refused++;
		else
			in->written++;
	}
	in->in_nmi = in_nmi();
	WRITE_ONCE(in->done, true);
}

static void interrupt_from_irq_work(struct irq_work *work)
{
	interrupt_with_records(container_of(work, struct interrupter, work));
}

static enum hrtimer_restart interrupt_from_timer(struct hrtimer *timer)
{
	interrupt_with_records(container_of(timer, struct interrupter, timer));
	return HRTIMER_NORESTART;
}

static struct interrupter *new_interrupter(struct kunit *test, int nr_pages, unsigned int burst)
{
	struct interrupter *in = kunit_kzalloc(test, sizeof(*in), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, in);
	in->rb = new_buffer(test, nr_pages, 0);
	in->burst = burst;
	return in;
}

static void write_from_irq_work(struct kunit *test)
{
	struct interrupter *in = new_interrupter(test, 1, 3);
	struct perf_buffer_reader *reader = new_reader(test, in->rb);

	in->work = IRQ_WORK_INIT_HARD(interrupt_from_irq_work);
	write_records(test, in->rb, 0, 1);
	irq_work_queue(&in->work);
	irq_work_sync(&in->work);
	write_records(test, in->rb, 1, 2);

	expect_records(test, reader, 0, 0, 1);
	expect_records(test, reader, 1, 0, 3);
	expect_records(test, reader, 0, 1, 2);
	expect_end(test, reader);
}

/* Wherever the interrupt hits, both sequences arrive whole and at once. */
static void write_from_interrupts(struct kunit *test)
{
	struct interrupter *in = new_interrupter(test, 4, 2);
	struct perf_buffer_reader *reader = new_reader(test, in->rb);
	u64 written = 0, next[2] = {};
	const struct record *record;
	int round, i, err = 0;

	hrtimer_setup(&in->timer, interrupt_from_timer, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);

	for (round = 0; round < 200; round++) {
		WRITE_ONCE(in->done, false);
		hrtimer_start(&in->timer, round * 500, HRTIMER_MODE_REL_PINNED_HARD);
		for (i = 0; i < 3 * PER_PAGE && !READ_ONCE(in->done); i++)
			err |= write_record(in->rb, 0, written++);
		while (!READ_ONCE(in->done))
			cpu_relax();
		hrtimer_cancel(&in->timer);
		KUNIT_ASSERT_EQ(test, err, 0);

		while ((record = (const void *)perf_buffer_reader_next(reader))) {
			KUNIT_ASSERT_NOT_ERR_OR_NULL(test, record);
			assert_record(test, record, !!record->writer, next[!!record->writer]++);
		}
		KUNIT_ASSERT_EQ(test, next[0], written);
		KUNIT_ASSERT_EQ(test, next[1], (round + 1) * in->burst);
	}
}

#ifdef CONFIG_X86
static void interrupt_from_breakpoint(struct perf_event *event, struct perf_sample_data *data,
				      struct pt_regs *regs)
{
	struct interrupter *in = event->overflow_handler_context;

	/* A copy by bytes hits it several times. */
	if (!in->done)
		interrupt_with_records(in);
}

/* A breakpoint on the source of a record hits between reserve and commit, after the access. */
static void write_with_nested(struct kunit *test, struct interrupter *in)
{
	struct record *record = kunit_kmalloc(test, sizeof(*record), GFP_KERNEL);
	struct perf_event *breakpoint;
	struct perf_event_attr attr;

	KUNIT_ASSERT_NOT_NULL(test, record);
	*record = make_record(0, 0);

	hw_breakpoint_init(&attr);
	attr.bp_addr = (unsigned long)&record->number;
	attr.bp_len = HW_BREAKPOINT_LEN_4;
	attr.bp_type = HW_BREAKPOINT_RW;
	breakpoint = keep(test, release_event,
			  perf_event_create_kernel_counter(&attr, test_cpu, NULL,
							   interrupt_from_breakpoint, in));

	KUNIT_EXPECT_EQ(test, perf_buffer_write(in->rb, &record->header), 0);
	kunit_release_action(test, release_event, breakpoint);
	KUNIT_ASSERT_TRUE(test, in->in_nmi);
}

static void write_nests_in_nmi(struct kunit *test)
{
	struct interrupter *in = new_interrupter(test, 1, 3);
	struct perf_buffer_reader *reader = new_reader(test, in->rb);

	write_with_nested(test, in);
	expect_records(test, reader, 0, 0, 1);
	expect_records(test, reader, 1, 0, 3);
	expect_end(test, reader);
}

static void nested_writer_cannot_lap(struct kunit *test)
{
	struct interrupter *in = new_interrupter(test, 1, 2 * PER_PAGE);
	struct perf_buffer_reader *reader = new_reader(test, in->rb);

	write_with_nested(test, in);
	KUNIT_EXPECT_EQ(test, in->refused, PER_PAGE + 1);
	expect_records(test, reader, 0, 0, 1);
	expect_records(test, reader, 1, 0, PER_PAGE - 1);
	expect_lost(test, reader, PER_PAGE + 1);
	expect_end(test, reader);
}
#endif

static struct kunit_case rings_cases[] = {
	KUNIT_CASE(last_reference_frees),
	KUNIT_CASE(events_and_readers_hold_references),
	KUNIT_CASE(alloc_errors),
	KUNIT_CASE(user_pays_for_every_page),
	KUNIT_CASE(user_has_a_number_of_buffers),
	KUNIT_CASE(readers_are_independent),
	KUNIT_CASE(lapped_reader_counts_exactly),
	KUNIT_CASE(keep_oldest_stops_when_full),
	KUNIT_CASE(stopped_buffer_counts_what_it_refuses),
	KUNIT_CASE(write_errors),
	KUNIT_CASE(write_from_irq_work),
	KUNIT_CASE(write_from_interrupts),
#ifdef CONFIG_X86
	KUNIT_CASE(write_nests_in_nmi),
	KUNIT_CASE(nested_writer_cannot_lap),
#endif
	{}
};

static struct kunit_suite rings_suite = {
	.name		= "perf_buffer_rings",
	.suite_init	= suite_init,
	.suite_exit	= suite_exit,
	.init		= case_init,
	.test_cases	= rings_cases,
};

kunit_test_suite(rings_suite);

MODULE_DESCRIPTION("KUnit tests of held perf buffers");
MODULE_LICENSE("GPL");
