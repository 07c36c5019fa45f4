// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of the kernel API of held perf buffers.
 *
 * Each case runs on one CPU, and fails if it leaves a page or a charge behind.
 */
#include <kunit/test.h>
#include <linux/cred.h>
#include <linux/debugfs.h>
#include <linux/file.h>
#include <linux/hw_breakpoint.h>
#include <linux/irq_work.h>
#include <linux/kthread.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/security.h>
#include <linux/sizes.h>
#include <linux/statfs.h>

#define LOG		"perf_buffer_kunit"
#define MAX_PAGES	(SZ_1G / PAGE_SIZE)
#define EXTRA_PAGES	2	/* the control page and the descriptor */

#define EXPECT_ERR(test, err, ptr)	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(ptr), err)

static struct vfsmount *perffs;
static int test_cpu;

/* PMUs with an AUX area. One event at a time runs, and has the ring meanwhile. */

enum { PMU_AUX, PMU_OTHER, PMU_UNCORE, NR_PMUS };

static struct pmu pmus[NR_PMUS];
static struct perf_output_handle aux_handle;
static atomic_t nr_aux_privs;

static int pmu_event_init(struct perf_event *event)
{
	return event->attr.type == event->pmu->type ? 0 : -ENOENT;
}

static void *pmu_setup_aux(struct perf_event *event, void **pages, int nr_pages, bool overwrite)
{
	void *priv = kmemdup_array(pages, nr_pages, sizeof(*pages), GFP_KERNEL);

	if (priv)
		atomic_inc(&nr_aux_privs);
	return priv;
}

static void pmu_free_aux(void *priv)
{
	atomic_dec(&nr_aux_privs);
	kfree(priv);
}

static void pmu_start(struct perf_event *event, int flags)
{
	perf_aux_output_begin(&aux_handle, event);
}

static void pmu_stop(struct perf_event *event, int flags)
{
	if (aux_handle.event == event)
		perf_aux_output_end(&aux_handle, 0);
}

static int pmu_add(struct perf_event *event, int flags)
{
	pmu_start(event, flags);
	return 0;
}

static void pmu_read(struct perf_event *event)
{
}

static u8 aux_byte(unsigned long position)
{
	return position % 251 + 1;
}

/* Returns false if no event runs. */
static bool pmu_trace(unsigned long size, int nr_pages)
{
	u8 **pages;

	guard(irqsave)();

	pages = perf_get_aux(&aux_handle);
	for (; pages && size; size--) {
		unsigned long head = aux_handle.head++;

		pages[(head >> PAGE_SHIFT) % nr_pages][offset_in_page(head)] = aux_byte(head);
	}
	return pages;
}

/* What is in use */

struct usage {
	long	pages;
	long	locked;
	int	buffers;
	int	aux_privs;
};

static struct usage usage_now(void)
{
	struct path root = { .mnt = perffs, .dentry = perffs->mnt_root };
	struct kstatfs stat = {};

	vfs_statfs(&root, &stat);
	return (struct usage){
		.pages		= stat.f_blocks - stat.f_bfree,
		.locked		= atomic_long_read(&current_user()->locked_vm),
		.buffers	= atomic_read(&current_user()->perf_buffers),
		.aux_privs	= atomic_read(&nr_aux_privs),
	};
}

/* Since the case began. */
static struct usage used(struct kunit *test)
{
	struct usage now = usage_now(), *start = test->priv;

	now.pages -= start->pages;
	now.locked -= start->locked;
	now.buffers -= start->buffers;
	now.aux_privs -= start->aux_privs;
	return now;
}

static void expect_nothing_used(void *data)
{
	struct kunit *test = data;
	struct usage left = used(test);

	KUNIT_EXPECT_EQ(test, left.pages, 0);
	KUNIT_EXPECT_EQ(test, left.locked, 0);
	KUNIT_EXPECT_EQ(test, left.buffers, 0);
	KUNIT_EXPECT_EQ(test, left.aux_privs, 0);
}

/* The thread ends with the case, so there is nothing to restore. */
static void limit_memlock(struct kunit *test, long pages)
{
	struct cred *cred = prepare_creds();

	KUNIT_ASSERT_NOT_NULL(test, cred);
	cap_lower(cred->cap_effective, CAP_IPC_LOCK);
	commit_creds(cred);
	current->signal->rlim[RLIMIT_MEMLOCK].rlim_cur = (usage_now().locked + pages) << PAGE_SHIFT;
}

/* Objects that last until the case ends, or until kunit_release_action() */

KUNIT_DEFINE_ACTION_WRAPPER(put_buffer, perf_buffer_put, struct perf_buffer *);
KUNIT_DEFINE_ACTION_WRAPPER(unpublish, perf_buffer_unpublish, struct perf_buffer *);
KUNIT_DEFINE_ACTION_WRAPPER(release_event, perf_event_release_kernel, struct perf_event *);
KUNIT_DEFINE_ACTION_WRAPPER(close_reader, perf_buffer_reader_close, struct perf_buffer_reader *);
KUNIT_DEFINE_ACTION_WRAPPER(close_file, __fput_sync, struct file *);

static void *keep(struct kunit *test, kunit_action_t *release, void *object)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, object);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release, object), 0);
	return object;
}

static struct perf_buffer *new_buffer(struct kunit *test, int nr_pages, int flags)
{
	return keep(test, put_buffer, perf_buffer_alloc(nr_pages, 0, test_cpu, flags));
}

static struct perf_buffer_reader *new_reader(struct kunit *test, struct perf_buffer *rb)
{
	return keep(test, close_reader, perf_buffer_reader_open(rb));
}

static struct perf_event_attr event_attr(u32 type, u64 config)
{
	return (struct perf_event_attr){
		.type		= type,
		.size		= sizeof(struct perf_event_attr),
		.config		= config,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IDENTIFIER,
		.sample_id_all	= 1,
		.write_backward	= 1,
		.disabled	= 1,
	};
}

static struct perf_event_attr dummy_attr(void)
{
	return event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
}

static struct perf_event *new_event(struct kunit *test, struct perf_event_attr attr, int cpu,
				    struct task_struct *task)
{
	return keep(test, release_event,
		    perf_event_create_kernel_counter(&attr, cpu, task, NULL, NULL));
}

static struct perf_event *new_dummy(struct kunit *test)
{
	return new_event(test, dummy_attr(), test_cpu, NULL);
}

static struct perf_event *new_aux_event(struct kunit *test, int pmu)
{
	return new_event(test, event_attr(pmus[pmu].type, 0), test_cpu, NULL);
}

static struct perf_event *create(struct perf_event_attr attr, struct perf_buffer_params params)
{
	return perf_event_create_kernel_counter_with_buffer(&attr, test_cpu, current, &params);
}

static struct perf_buffer *buffer_of(struct kunit *test, struct perf_event *event)
{
	return keep(test, put_buffer, perf_event_get_buffer(event));
}

static void publish(struct kunit *test, struct perf_buffer *rb, const char *name, umode_t mode)
{
	KUNIT_ASSERT_EQ(test, perf_buffer_publish(rb, LOG, name, mode), 0);
	keep(test, unpublish, rb);
}

static struct file *open_file(const char *path)
{
	return file_open_root_mnt(perffs, path, O_RDONLY, 0);
}

static bool exists(const char *path)
{
	struct file *file = open_file(path);

	if (!IS_ERR(file))
		__fput_sync(file);
	return !IS_ERR(file);
}

static const char *long_string(struct kunit *test, size_t length)
{
	char *string = kunit_kzalloc(test, length + 1, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, string);
	return memset(string, 'x', length);
}

static int describe(struct perf_buffer *rb, const char *format)
{
	struct perf_buffer_source source = {
		.attr		= dummy_attr(),
		.pmu		= LOG,
		.format		= format,
		.unrestricted	= true,
	};
	u64 id;

	return perf_buffer_describe(rb, &source, &id);
}

static int fill_descriptor(struct perf_buffer *rb, const char *format)
{
	int i, err = 0;

	for (i = 0; i < 1000 && !err; i++)
		err = describe(rb, format);
	return err;
}

/* Numbered records. Their size does not divide a page, so some wrap around. */

struct record {
	struct perf_event_header	header;
	u64				writer;
	u64				number;
	u64				check[2];
};

struct lost_record {
	struct perf_event_header	header;
	u64				id;
	u64				count;
};

#define PER_PAGE	(PAGE_SIZE / sizeof(struct record))

static struct record make_record(u64 writer, u64 number)
{
	return (struct record){
		.header	= { .type = PERF_RECORD_SAMPLE, .size = sizeof(struct record) },
		.writer	= writer,
		.number	= number,
		.check	= { ~writer, ~number },
	};
}

static int write_record(struct perf_buffer *rb, u64 writer, u64 number)
{
	struct record record = make_record(writer, number);

	return perf_buffer_write(rb, &record.header);
}

static void write_records(struct kunit *test, struct perf_buffer *rb, u64 first, u64 end)
{
	for (; first < end; first++)
		KUNIT_ASSERT_EQ(test, write_record(rb, 0, first), 0);
}

static void assert_record(struct kunit *test, const void *got, u64 writer, u64 number)
{
	struct record want = make_record(writer, number);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, got);
	KUNIT_ASSERT_EQ(test, ((const struct perf_event_header *)got)->size, sizeof(want));
	KUNIT_ASSERT_MEMEQ(test, got, &want, sizeof(want));
}

static void expect_records(struct kunit *test, struct perf_buffer_reader *reader, u64 writer,
			   u64 first, u64 end)
{
	for (; first < end; first++)
		assert_record(test, perf_buffer_reader_next(reader), writer, first);
}

static void expect_lost(struct kunit *test, struct perf_buffer_reader *reader, u64 count)
{
	const struct lost_record *lost = (const void *)perf_buffer_reader_next(reader);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, lost);
	KUNIT_ASSERT_EQ(test, lost->header.type, PERF_RECORD_LOST);
	KUNIT_EXPECT_EQ(test, lost->count, count);
}

static void expect_end(struct kunit *test, struct perf_buffer_reader *reader)
{
	KUNIT_EXPECT_NULL(test, perf_buffer_reader_next(reader));
}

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

static void interrupt_from_breakpoint(struct perf_event *event, struct perf_sample_data *data,
				      struct pt_regs *regs)
{
	struct interrupter *in = event->overflow_handler_context;

	/* A copy by bytes hits it several times. */
	if (!in->done)
		interrupt_with_records(in);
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

	hrtimer_init(&in->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	in->timer.function = interrupt_from_timer;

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

/* A breakpoint on the source of a record hits between reserve and commit. */
static void write_with_nested(struct kunit *test, struct interrupter *in)
{
	struct record *record = kunit_kmalloc(test, sizeof(*record), GFP_KERNEL);
	struct perf_event *breakpoint;
	struct perf_event_attr attr;

	if (!IS_ENABLED(CONFIG_X86))
		kunit_skip(test, "needs breakpoints that trap after the access");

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

static int attach_new(struct kunit *test, struct perf_buffer *rb, struct perf_event_attr attr,
		      int cpu, struct task_struct *task)
{
	return perf_event_attach_buffer(new_event(test, attr, cpu, task), rb);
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

static struct perf_event_attr switch_attr(void)
{
	struct perf_event_attr attr;

	attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_READ;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_REALTIME;
	attr.disabled = 0;
	return attr;
}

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

/* Files */

static void log_lasts_as_long_as_its_files(struct kunit *test)
{
	struct perf_buffer *a = new_buffer(test, 1, 0), *b = new_buffer(test, 1, 0);
	struct file *file;
	u64 magic = 0;
	loff_t pos = PERF_BUFFER_CONTROL_OFFSET;

	publish(test, a, "a", 0400);
	publish(test, b, "b", 0600);
	file = keep(test, close_file, open_file(LOG "/a"));
	KUNIT_EXPECT_EQ(test, file_inode(file)->i_mode, S_IFREG | 0400);
	KUNIT_EXPECT_TRUE(test, uid_eq(file_inode(file)->i_uid, GLOBAL_ROOT_UID));

	kunit_release_action(test, unpublish, a);
	KUNIT_EXPECT_EQ(test, perf_buffer_state(a), PERF_BUFFER_STATE_ENDED);
	KUNIT_EXPECT_EQ(test, write_record(a, 0, 0), -ENOSPC);
	KUNIT_EXPECT_FALSE(test, exists(LOG "/a"));
	KUNIT_EXPECT_TRUE(test, exists(LOG "/b"));

	perf_buffer_unpublish(b);
	KUNIT_EXPECT_FALSE(test, exists(LOG));

	kunit_release_action(test, put_buffer, a);
	KUNIT_EXPECT_EQ(test, used(test).pages, 2 * (1 + EXTRA_PAGES));
	KUNIT_EXPECT_EQ(test, kernel_read(file, &magic, sizeof(magic), &pos), sizeof(magic));
	KUNIT_EXPECT_EQ(test, magic, PERF_BUFFER_MAGIC);
}

static void publish_errors(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 1, 0), *other = new_buffer(test, 1, 0);
	static const char *const bad[] = { "", ".", "..", "a/b" };
	const char *too_long = long_string(test, NAME_MAX + 1);
	int i;

	KUNIT_EXPECT_EQ(test, perf_buffer_publish(rb, LOG, "a", 0644), -EINVAL);
	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		KUNIT_EXPECT_EQ(test, perf_buffer_publish(rb, LOG, bad[i], 0400), -EINVAL);
		KUNIT_EXPECT_EQ(test, perf_buffer_publish(rb, bad[i], "a", 0400), -EINVAL);
	}
	KUNIT_EXPECT_EQ(test, perf_buffer_publish(rb, LOG, too_long, 0400), -ENAMETOOLONG);
	KUNIT_EXPECT_FALSE(test, exists(LOG));

	publish(test, rb, "a", 0400);
	KUNIT_EXPECT_EQ(test, perf_buffer_publish(rb, LOG, "b", 0400), -EBUSY);
	KUNIT_EXPECT_EQ(test, perf_buffer_publish(other, LOG, "a", 0400), -EEXIST);

	perf_buffer_unpublish(rb);
	KUNIT_EXPECT_EQ(test, perf_buffer_publish(rb, LOG, "a", 0400), -EBUSY);
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(new_dummy(test), rb), -ESHUTDOWN);
	KUNIT_EXPECT_EQ(test, describe(rb, NULL), -ESHUTDOWN);
}

static void reader_keeps_privileged_events_out(struct kunit *test)
{
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	struct perf_event *event = new_dummy(test);
	struct file *file;

	KUNIT_ASSERT_EQ(test, describe(rb, NULL), 0);
	publish(test, rb, "a", 0400);

	file = keep(test, close_file, open_file(LOG "/a"));
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(event, rb), -EPERM);
	kunit_release_action(test, close_file, file);
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(event, rb), 0);
}

/* Boot with lockdown=confidentiality to see the refusal. */
static void lockdown_closes_kernel_registers(struct kunit *test)
{
	struct perf_buffer *plain = new_buffer(test, 1, 0), *registers = new_buffer(test, 1, 0);
	struct perf_event_attr attr = dummy_attr();
	int expected = security_locked_down(LOCKDOWN_PERF);
	struct file *file;

	KUNIT_ASSERT_EQ(test, attach_new(test, plain, attr, test_cpu, NULL), 0);
	attr.sample_type |= PERF_SAMPLE_REGS_INTR;
	attr.sample_regs_intr = 1;
	KUNIT_ASSERT_EQ(test, attach_new(test, registers, attr, test_cpu, NULL), 0);
	publish(test, plain, "plain", 0400);
	publish(test, registers, "registers", 0400);

	kunit_info(test, "the kernel is%s locked down\n", expected ? "" : " not");
	keep(test, close_file, open_file(LOG "/plain"));
	file = open_file(LOG "/registers");
	EXPECT_ERR(test, expected, file);
	if (!IS_ERR(file))
		__fput_sync(file);
}

/* Out of memory */

#if defined(CONFIG_FAILSLAB) && defined(CONFIG_FAIL_PAGE_ALLOC) && \
	defined(CONFIG_FAULT_INJECTION_DEBUG_FS)

struct knob {
	void	*value;
	size_t	size;
	u64	saved;
};

static void restore_knob(void *data)
{
	struct knob *knob = data;

	memcpy(knob->value, &knob->saved, knob->size);
}

/* debugfs is the only way to these settings. */
static void clear_knob(struct kunit *test, const char *dir_name, const char *name, size_t size)
{
	struct knob *knob = kunit_kzalloc(test, sizeof(*knob), GFP_KERNEL);
	struct dentry *dir, *file;

	KUNIT_ASSERT_NOT_NULL(test, knob);
	dir = debugfs_lookup(dir_name, NULL);
	file = dir ? debugfs_lookup(name, dir) : NULL;
	dput(dir);
	if (!file)
		kunit_skip(test, "debugfs has no %s/%s", dir_name, name);

	knob->value = d_inode(file)->i_private;
	knob->size = size;
	dput(file);

	memcpy(&knob->saved, knob->value, size);
	keep(test, restore_knob, knob);
	memset(knob->value, 0, size);
}

/* Fail each allocation of @attempt in turn. It undoes whatever it achieves. */
static void sweep(struct kunit *test, int (*attempt)(struct kunit *test), int at_least)
{
	int nth, err, failures = 0;
	bool reached = true;

	clear_knob(test, "failslab", "ignore-gfp-wait", sizeof(bool));
	clear_knob(test, "failslab", "verbose", sizeof(long));
	clear_knob(test, "fail_page_alloc", "ignore-gfp-wait", sizeof(bool));
	clear_knob(test, "fail_page_alloc", "min-order", sizeof(u32));
	clear_knob(test, "fail_page_alloc", "verbose", sizeof(long));
	limit_memlock(test, 64);

	for (nth = 1; reached; nth++) {
		WRITE_ONCE(current->fail_nth, nth);
		err = attempt(test);
		reached = !READ_ONCE(current->fail_nth);
		WRITE_ONCE(current->fail_nth, 0);

		if (err) {
			KUNIT_ASSERT_TRUE_MSG(test, reached, "error %d with no fault", err);
			KUNIT_EXPECT_EQ_MSG(test, err, -ENOMEM, "allocation %d", nth);
			failures++;
		}
		expect_nothing_used(test);
		KUNIT_ASSERT_FALSE(test, exists(LOG));
	}
	KUNIT_EXPECT_GE(test, failures, at_least);
}

#else
static void sweep(struct kunit *test, int (*attempt)(struct kunit *test), int at_least)
{
	kunit_skip(test, "needs FAILSLAB, FAIL_PAGE_ALLOC and FAULT_INJECTION_DEBUG_FS");
}
#endif

static int read_one(struct perf_buffer *rb)
{
	struct perf_buffer_reader *reader = perf_buffer_reader_open(rb);
	int err;

	if (IS_ERR(reader))
		return PTR_ERR(reader);

	err = PTR_ERR_OR_ZERO(perf_buffer_reader_next(reader));
	perf_buffer_reader_close(reader);
	return err;
}

static int attempt_direct_log(struct kunit *test)
{
	static char format[SZ_8K];
	struct perf_buffer *rb = perf_buffer_alloc(4, 0, test_cpu, PERF_BUFFER_CHARGE_USER);
	int err;

	if (IS_ERR(rb))
		return PTR_ERR(rb);

	memset(format, 'x', sizeof(format) - 1);
	err = describe(rb, format) ?: perf_buffer_publish(rb, LOG, "a", 0400) ?:
	      write_record(rb, 0, 0) ?: read_one(rb);

	perf_buffer_unpublish(rb);
	perf_buffer_put(rb);
	return err;
}

static void no_memory_for_a_direct_log(struct kunit *test)
{
	sweep(test, attempt_direct_log, 12);
}

static int attempt_counters(struct kunit *test)
{
	struct perf_buffer_params params = {
		.nr_pages	= 2,
		.nr_aux_pages	= 4,
		.flags		= PERF_BUFFER_CHARGE_USER,
	};
	struct perf_event_attr attr = event_attr(pmus[PMU_AUX].type, 0);
	struct perf_event *first, *second, *third;
	struct perf_buffer *rb;

	first = create(attr, params);
	if (IS_ERR(first))
		return PTR_ERR(first);

	rb = perf_event_get_buffer(first);
	second = create(dummy_attr(), (struct perf_buffer_params){ .output = first });
	perf_event_release_kernel(first);
	if (!IS_ERR(second))
		perf_event_release_kernel(second);

	/* The driver has to set the ring up again. */
	third = create(attr, (struct perf_buffer_params){ .buffer = rb });
	if (!IS_ERR(third))
		perf_event_release_kernel(third);

	perf_buffer_put(rb);
	return PTR_ERR_OR_ZERO(second) ?: PTR_ERR_OR_ZERO(third);
}

static void no_memory_for_counters(struct kunit *test)
{
	sweep(test, attempt_counters, 15);
}

static int case_init(struct kunit *test)
{
	struct usage *start = kunit_kmalloc(test, sizeof(*start), GFP_KERNEL);

	if (!start)
		return -ENOMEM;

	*start = usage_now();
	test->priv = start;
	test_cpu = cpumask_last(cpu_online_mask);

	/* The first action is the last to run. */
	return set_cpus_allowed_ptr(current, cpumask_of(test_cpu)) ?:
	       kunit_add_action(test, expect_nothing_used, test);
}

static void suite_exit(struct kunit_suite *suite)
{
	int i;

	for (i = 0; i < NR_PMUS; i++) {
		if (pmus[i].name)
			perf_pmu_unregister(&pmus[i]);
		pmus[i].name = NULL;
	}
	kern_unmount(perffs);
}

static int suite_init(struct kunit_suite *suite)
{
	static const char *const names[] = { "kunit_aux", "kunit_other", "kunit_uncore" };
	struct file_system_type *type = get_fs_type("perffs");
	int i, err;

	perffs = type ? kern_mount(type) : ERR_PTR(-ENODEV);
	if (IS_ERR(perffs))
		return PTR_ERR(perffs);

	for (i = 0; i < NR_PMUS; i++) {
		pmus[i] = (struct pmu){
			.module		= THIS_MODULE,
			.task_ctx_nr	= i == PMU_UNCORE ? perf_invalid_context : perf_sw_context,
			.event_init	= pmu_event_init,
			.setup_aux	= pmu_setup_aux,
			.free_aux	= pmu_free_aux,
			.add		= pmu_add,
			.del		= pmu_stop,
			.start		= pmu_start,
			.stop		= pmu_stop,
			.read		= pmu_read,
		};
		err = perf_pmu_register(&pmus[i], names[i], -1);
		if (err) {
			pmus[i].name = NULL;
			suite_exit(suite);
			return err;
		}
	}
	return 0;
}

static struct kunit_case perf_buffer_cases[] = {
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
	KUNIT_CASE(write_nests_in_nmi),
	KUNIT_CASE(nested_writer_cannot_lap),
	KUNIT_CASE(describe_errors),
	KUNIT_CASE(attach_errors),
	KUNIT_CASE(task_buffer_has_one_live_task),
	KUNIT_CASE(alloc_aux_errors),
	KUNIT_CASE(read_aux_gives_the_newest),
	KUNIT_CASE(read_aux_refuses_a_ring_in_use),
	KUNIT_CASE(counter_by_sizes_buffer_and_event),
	KUNIT_CASE(plain_counter_has_record_sizes_and_clock),
	KUNIT_CASE(counter_stays_disabled_and_can_be_continued),
	KUNIT_CASE(counter_with_aux),
	KUNIT_CASE(counter_errors),
	KUNIT_CASE(log_lasts_as_long_as_its_files),
	KUNIT_CASE(publish_errors),
	KUNIT_CASE(reader_keeps_privileged_events_out),
	KUNIT_CASE(lockdown_closes_kernel_registers),
	KUNIT_CASE(no_memory_for_a_direct_log),
	KUNIT_CASE(no_memory_for_counters),
	{}
};

static struct kunit_suite perf_buffer_suite = {
	.name		= "perf_buffer",
	.suite_init	= suite_init,
	.suite_exit	= suite_exit,
	.init		= case_init,
	.test_cases	= perf_buffer_cases,
};

kunit_test_suite(perf_buffer_suite);

MODULE_DESCRIPTION("KUnit tests of held perf buffers");
MODULE_LICENSE("GPL");
