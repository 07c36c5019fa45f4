/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixture of the KUnit suites of held perf buffers. Each has its own copy.
 *
 * A case runs on one CPU, and fails if it leaves a page or a charge behind.
 */
#ifndef _LIB_PERF_BUFFER_KUNIT_H
#define _LIB_PERF_BUFFER_KUNIT_H

#include <kunit/test.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/sizes.h>
#include <linux/statfs.h>

#define LOG		"perf_buffer_kunit"
#define MAX_PAGES	(SZ_1G / PAGE_SIZE)
#define EXTRA_PAGES	2	/* the control page and the descriptor */

#define EXPECT_ERR(test, err, ptr)	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(ptr), err)

static struct vfsmount *perffs;
static int test_cpu;

/* PMUs with an AUX area. One event at a time runs, and has the ring meanwhile. */

enum { PMU_AUX, PMU_OTHER, PMU_UNCORE, PMU_NOT_HELD, NR_PMUS };

static struct pmu pmus[NR_PMUS];
static struct perf_output_handle aux_handle;
static atomic_t nr_aux_privs;

static __maybe_unused int pmu_event_init(struct perf_event *event)
{
	return event->attr.type == event->pmu->type ? 0 : -ENOENT;
}

static __maybe_unused void *pmu_setup_aux(struct perf_event *event, void **pages, int nr_pages,
					  bool overwrite)
{
	void *priv = kmemdup_array(pages, nr_pages, sizeof(*pages), GFP_KERNEL);

	if (priv)
		atomic_inc(&nr_aux_privs);
	return priv;
}

static __maybe_unused void pmu_free_aux(void *priv)
{
	atomic_dec(&nr_aux_privs);
	kfree(priv);
}

static __maybe_unused void pmu_start(struct perf_event *event, int flags)
{
	perf_aux_output_begin(&aux_handle, event);
}

static __maybe_unused void pmu_stop(struct perf_event *event, int flags)
{
	if (aux_handle.event == event)
		perf_aux_output_end(&aux_handle, 0);
}

static __maybe_unused int pmu_add(struct perf_event *event, int flags)
{
	pmu_start(event, flags);
	return 0;
}

static __maybe_unused void pmu_read(struct perf_event *event)
{
}

static __maybe_unused u8 aux_byte(unsigned long position)
{
	return position % 251 + 1;
}

/* Returns false if no event runs. */
static __maybe_unused bool pmu_trace(unsigned long size, int nr_pages)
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

static __maybe_unused struct usage usage_now(void)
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
static __maybe_unused struct usage used(struct kunit *test)
{
	struct usage now = usage_now(), *start = test->priv;

	now.pages -= start->pages;
	now.locked -= start->locked;
	now.buffers -= start->buffers;
	now.aux_privs -= start->aux_privs;
	return now;
}

static __maybe_unused void expect_nothing_used(void *data)
{
	struct kunit *test = data;
	struct usage left = used(test);

	KUNIT_EXPECT_EQ(test, left.pages, 0);
	KUNIT_EXPECT_EQ(test, left.locked, 0);
	KUNIT_EXPECT_EQ(test, left.buffers, 0);
	KUNIT_EXPECT_EQ(test, left.aux_privs, 0);
}

/* The thread ends with the case, so there is nothing to restore. */
static __maybe_unused void limit_memlock(struct kunit *test, long pages)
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

static __maybe_unused void *keep(struct kunit *test, kunit_action_t *release, void *object)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, object);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release, object), 0);
	return object;
}

static __maybe_unused struct perf_buffer *new_buffer(struct kunit *test, int nr_pages, int flags)
{
	return keep(test, put_buffer, perf_buffer_alloc(nr_pages, 0, test_cpu, flags));
}

static __maybe_unused struct perf_buffer_reader *new_reader(struct kunit *test,
							    struct perf_buffer *rb)
{
	return keep(test, close_reader, perf_buffer_reader_open(rb));
}

static __maybe_unused struct perf_event_attr event_attr(u32 type, u64 config)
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

static __maybe_unused struct perf_event_attr dummy_attr(void)
{
	return event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
}

static __maybe_unused struct perf_event *new_event(struct kunit *test, struct perf_event_attr attr,
						   int cpu, struct task_struct *task)
{
	return keep(test, release_event,
		    perf_event_create_kernel_counter(&attr, cpu, task, NULL, NULL));
}

static __maybe_unused struct perf_event *new_dummy(struct kunit *test)
{
	return new_event(test, dummy_attr(), test_cpu, NULL);
}

static __maybe_unused struct perf_event *new_aux_event(struct kunit *test, int pmu)
{
	return new_event(test, event_attr(pmus[pmu].type, 0), test_cpu, NULL);
}

static __maybe_unused struct perf_event *create(struct perf_event_attr attr,
						struct perf_buffer_params params)
{
	return perf_event_create_kernel_counter_with_buffer(&attr, test_cpu, current, &params);
}

static __maybe_unused struct perf_buffer *buffer_of(struct kunit *test, struct perf_event *event)
{
	return keep(test, put_buffer, perf_event_get_buffer(event));
}

static __maybe_unused void publish(struct kunit *test, struct perf_buffer *rb, const char *name,
				   umode_t mode)
{
	KUNIT_ASSERT_EQ(test, perf_buffer_publish(rb, LOG, name, mode), 0);
	keep(test, unpublish, rb);
}

static __maybe_unused struct file *open_file(const char *path)
{
	return file_open_root_mnt(perffs, path, O_RDONLY, 0);
}

static __maybe_unused bool exists(const char *path)
{
	struct file *file = open_file(path);

	if (!IS_ERR(file))
		__fput_sync(file);
	return !IS_ERR(file);
}

static __maybe_unused const char *long_string(struct kunit *test, size_t length)
{
	char *string = kunit_kzalloc(test, length + 1, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, string);
	return memset(string, 'x', length);
}

static __maybe_unused int describe(struct perf_buffer *rb, const char *format)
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

static __maybe_unused int fill_descriptor(struct perf_buffer *rb, const char *format)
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

static __maybe_unused struct record make_record(u64 writer, u64 number)
{
	return (struct record){
		.header	= { .type = PERF_RECORD_SAMPLE, .size = sizeof(struct record) },
		.writer	= writer,
		.number	= number,
		.check	= { ~writer, ~number },
	};
}

static __maybe_unused int write_record(struct perf_buffer *rb, u64 writer, u64 number)
{
	struct record record = make_record(writer, number);

	return perf_buffer_write(rb, &record.header);
}

static __maybe_unused void write_records(struct kunit *test, struct perf_buffer *rb, u64 first,
					 u64 end)
{
	for (; first < end; first++)
		KUNIT_ASSERT_EQ(test, write_record(rb, 0, first), 0);
}

static __maybe_unused void assert_record(struct kunit *test, const void *got, u64 writer,
					 u64 number)
{
	struct record want = make_record(writer, number);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, got);
	KUNIT_ASSERT_EQ(test, ((const struct perf_event_header *)got)->size, sizeof(want));
	KUNIT_ASSERT_MEMEQ(test, got, &want, sizeof(want));
}

static __maybe_unused void expect_records(struct kunit *test, struct perf_buffer_reader *reader,
					  u64 writer, u64 first, u64 end)
{
	for (; first < end; first++)
		assert_record(test, perf_buffer_reader_next(reader), writer, first);
}

static __maybe_unused void expect_lost(struct kunit *test, struct perf_buffer_reader *reader,
				       u64 count)
{
	const struct lost_record *lost = (const void *)perf_buffer_reader_next(reader);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, lost);
	KUNIT_ASSERT_EQ(test, lost->header.type, PERF_RECORD_LOST);
	KUNIT_EXPECT_EQ(test, lost->count, count);
}

static __maybe_unused void expect_end(struct kunit *test, struct perf_buffer_reader *reader)
{
	KUNIT_EXPECT_NULL(test, perf_buffer_reader_next(reader));
}

static __maybe_unused struct perf_event_attr switch_attr(void)
{
	struct perf_event_attr attr;

	attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_READ;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_REALTIME;
	attr.disabled = 0;
	return attr;
}

static __maybe_unused int attach_new(struct kunit *test, struct perf_buffer *rb,
				     struct perf_event_attr attr, int cpu, struct task_struct *task)
{
	return perf_event_attach_buffer(new_event(test, attr, cpu, task), rb);
}

static __maybe_unused int case_init(struct kunit *test)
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

static __maybe_unused void suite_exit(struct kunit_suite *suite)
{
	int i;

	for (i = 0; i < NR_PMUS; i++) {
		if (pmus[i].name)
			perf_pmu_unregister(&pmus[i]);
		pmus[i].name = NULL;
	}
	kern_unmount(perffs);
}

static __maybe_unused int suite_init(struct kunit_suite *suite)
{
	static const char *const names[] = {
		"kunit_aux", "kunit_other", "kunit_uncore", "kunit_not_held",
	};
	struct file_system_type *type = get_fs_type("perffs");
	int i, err;

	perffs = type ? kern_mount(type) : ERR_PTR(-ENODEV);
	if (IS_ERR(perffs))
		return PTR_ERR(perffs);

	for (i = 0; i < NR_PMUS; i++) {
		pmus[i] = (struct pmu){
			.module		= THIS_MODULE,
			.task_ctx_nr	= i == PMU_UNCORE ? perf_invalid_context : perf_sw_context,
			.capabilities	= i == PMU_NOT_HELD ? 0 : PERF_PMU_CAP_AUX_HELD,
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

#endif /* _LIB_PERF_BUFFER_KUNIT_H */
