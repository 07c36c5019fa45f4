// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of held perf buffers: their files, and allocations that fail.
 */
#include <linux/debugfs.h>
#include <linux/security.h>

#include "perf_buffer_kunit.h"

/* Files */

KUNIT_DEFINE_ACTION_WRAPPER(close_file, __fput_sync, struct file *);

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
static void sweep(struct kunit *test, int (*attempt)(struct kunit *test), int fewest)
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
	KUNIT_EXPECT_GE(test, failures, fewest);
}

#else
static void sweep(struct kunit *test, int (*attempt)(struct kunit *test), int fewest)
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

static struct kunit_case files_cases[] = {
	KUNIT_CASE(log_lasts_as_long_as_its_files),
	KUNIT_CASE(publish_errors),
	KUNIT_CASE(reader_keeps_privileged_events_out),
	KUNIT_CASE(lockdown_closes_kernel_registers),
	KUNIT_CASE(no_memory_for_a_direct_log),
	KUNIT_CASE(no_memory_for_counters),
	{}
};

static struct kunit_suite files_suite = {
	.name		= "perf_buffer_files",
	.suite_init	= suite_init,
	.suite_exit	= suite_exit,
	.init		= case_init,
	.test_cases	= files_cases,
};

kunit_test_suite(files_suite);
