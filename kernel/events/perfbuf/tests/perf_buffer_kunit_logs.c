// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of logs, and of sealed records.
 */
#include <linux/crc32.h>
#include <linux/perf_log.h>
#include <linux/uio.h>

#include "perf_buffer_kunit.h"

KUNIT_DEFINE_ACTION_WRAPPER(destroy_log, perf_log_destroy, struct perf_log *);

struct sealed {
	struct perf_sealed_header	head;
	u64				value;
};

static const struct perf_buffer_source sealed_source = {
	.attr = {
		.type		= PERF_TYPE_SOFTWARE,
		.config		= 77,
		.sample_type	= PERF_SEALED_SAMPLE_TYPE,
		.write_backward	= 1,
	},
	.pmu		= LOG,
	.sealed_size	= sizeof(struct sealed),
};

enum { DIRECT, EVENT, AUX, NR_RINGS };

static const struct perf_log_ring *rings(struct kunit *test)
{
	struct perf_log_ring *all = kunit_kcalloc(test, NR_RINGS, sizeof(*all), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, all);
	all[DIRECT] = (struct perf_log_ring){ .size = PAGE_SIZE, .source = &sealed_source };
	all[EVENT] = (struct perf_log_ring){ ".event", PAGE_SIZE, .attr = dummy_attr() };
	all[AUX] = (struct perf_log_ring){ ".aux", PAGE_SIZE, PAGE_SIZE, .attr = dummy_attr() };
	return all;
}

static struct perf_log *new_log(struct kunit *test)
{
	return keep(test, destroy_log, perf_log_create(LOG, rings(test), NR_RINGS, 0, NULL));
}

static bool has_file(int cpu, const char *suffix)
{
	char path[64];

	snprintf(path, sizeof(path), LOG "/cpu%d%s", cpu, suffix);
	return exists(path);
}

static void files_come_with_publishing_and_go_with_the_log(struct kunit *test)
{
	struct perf_log *log = new_log(test);
	int cpu;

	KUNIT_EXPECT_FALSE(test, exists(LOG));
	KUNIT_EXPECT_EQ(test, perf_log_publish(log), 0);
	for_each_online_cpu(cpu) {
		KUNIT_EXPECT_NOT_NULL(test, perf_log_buffer(log, cpu, EVENT));
		KUNIT_EXPECT_TRUE(test, has_file(cpu, "") && has_file(cpu, ".event"));
		KUNIT_EXPECT_FALSE(test, has_file(cpu, ".aux"));
	}

	/* A second log of that name records, but takes nothing from the first. */
	KUNIT_EXPECT_EQ(test, perf_log_publish(new_log(test)), -EEXIST);
	kunit_release_action(test, destroy_log, log);
	KUNIT_EXPECT_FALSE(test, exists(LOG));
}

static void bad_rings_are_refused(struct kunit *test)
{
	const struct perf_log_ring bad[] = {
		{ .size = 3 * PAGE_SIZE, .attr = dummy_attr() },
		{ .size = PAGE_SIZE, .min_size = 1, .attr = dummy_attr() },
		{ .size = PAGE_SIZE, .aux_size = PAGE_SIZE, .source = &sealed_source },
		{ .size = PAGE_SIZE, .attr.sample_type = PERF_SAMPLE_MAX },
	};

	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_ERR(test, -EINVAL, perf_log_create(LOG, &bad[i], 1, 0, NULL));
	EXPECT_ERR(test, -EINVAL, perf_log_create(LOG, rings(test), 0, 0, NULL));
	EXPECT_ERR(test, -EINVAL, perf_log_create(LOG, rings(test), 1, ~0, NULL));
}

static void an_odd_sealed_size_is_refused(struct kunit *test)
{
	struct perf_buffer_source odd = sealed_source;
	u64 id;

	odd.sealed_size = sizeof(struct sealed) + 4;
	KUNIT_EXPECT_EQ(test, perf_buffer_describe(new_buffer(test, 1, 0), &odd, &id), -EINVAL);
}

static void aux_buffer_outlasts_its_events(struct kunit *test)
{
	struct perf_event_attr attr = event_attr(pmus[PMU_AUX].type, 0);
	struct perf_log *log = new_log(test);
	struct perf_event *event;
	struct perf_buffer *rb;
	u64 id;

	KUNIT_EXPECT_EQ(test, perf_log_publish(log), 0);
	EXPECT_ERR(test, -EINVAL, perf_log_open_aux(log, test_cpu, EVENT, &attr, NULL));
	EXPECT_ERR(test, -EINVAL, perf_log_open_aux(log, test_cpu, AUX, &attr, "nonsense"));
	KUNIT_EXPECT_NULL(test, perf_log_buffer(log, test_cpu, AUX));

	event = keep(test, release_event, perf_log_open_aux(log, test_cpu, AUX, &attr, NULL));
	rb = perf_log_buffer(log, test_cpu, AUX);
	id = event->id;
	kunit_release_action(test, release_event, event);
	KUNIT_EXPECT_TRUE(test, has_file(test_cpu, ".aux"));

	event = keep(test, release_event, perf_log_open_aux(log, test_cpu, AUX, &attr, NULL));
	KUNIT_EXPECT_PTR_EQ(test, buffer_of(test, event), rb);
	KUNIT_EXPECT_EQ(test, event->id, id);
}

static void sealed_records_have_a_number_and_a_checksum(struct kunit *test)
{
	struct perf_log *log = new_log(test);
	struct perf_buffer *rb = perf_log_buffer(log, test_cpu, DIRECT);
	struct perf_buffer_reader *reader = new_reader(test, rb);
	struct sealed record;
	int err;

	for (u64 seq = 0; seq < 3; seq++) {
		const void *got;
		u32 crc;

		record.value = ~seq;
		scoped_guard(preempt)
			err = perf_log_write_sealed(log, DIRECT, &record.head,
						    perf_log_next_seq(log));
		got = perf_buffer_reader_next(reader);
		KUNIT_ASSERT_EQ(test, err, 0);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, got);

		memcpy(&record, got, sizeof(record));
		crc = record.head.crc;
		record.head.crc = 0;
		KUNIT_EXPECT_EQ(test, crc, ~crc32_le(~0, (void *)&record, sizeof(record)));
		KUNIT_EXPECT_EQ(test, record.head.seq, seq);
		KUNIT_EXPECT_EQ(test, record.head.type, sealed_source.attr.config);
		KUNIT_EXPECT_EQ(test, record.value, ~seq);
	}

	scoped_guard(preempt)
		err = perf_log_write_sealed(log, EVENT, &record.head, 0);
	KUNIT_EXPECT_EQ(test, err, -EINVAL);
}

static const struct perf_buffer_source shared_source = {
	.attr	= { .type = PERF_TYPE_SOFTWARE, .sample_type = PERF_SEALED_SAMPLE_TYPE,
		    .write_backward = 1 },
	.pmu	= LOG,
	.shared	= true,
};

#define SHARED_WRITES	200

/* The parts have odd sizes, and each CPU's records have a size of their own. */
static void write_shared(void *log)
{
	static const char text[64] = "some text";
	struct perf_sealed_header head;
	const struct kvec parts[] = {
		{ &head, sizeof(head) },
		{ (void *)text, 3 },
		{ (void *)text, 5 + 8 * (smp_processor_id() % 4) },
	};

	for (int i = 0; i < SHARED_WRITES; i++)
		perf_log_write_shared(log, 0, parts, ARRAY_SIZE(parts));
}

static void all_cpus_write_a_shared_ring_at_once(struct kunit *test)
{
	struct perf_log_ring ring = { .source = &shared_source };
	struct perf_buffer_reader *reader;
	struct perf_log *log;
	union {
		struct perf_sealed_header	head;
		char				bytes[96];
	} record;
	u64 seq = 0;

	ring.size = roundup_pow_of_two(nr_cpu_ids * SHARED_WRITES * sizeof(record));
	EXPECT_ERR(test, -EINVAL, perf_log_create(LOG, &ring, 1, 0, NULL));
	ring.suffix = "all";
	log = keep(test, destroy_log, perf_log_create(LOG, &ring, 1, 0, NULL));
	KUNIT_EXPECT_EQ(test, perf_log_publish(log), 0);
	KUNIT_EXPECT_TRUE(test, exists(LOG "/all"));
	KUNIT_EXPECT_EQ(test, perf_log_write_shared(log, 0, &(struct kvec){ &record, 60 }, 1),
			-EINVAL);

	on_each_cpu(write_shared, log, true);
	reader = new_reader(test, perf_log_buffer(log, test_cpu, 0));
	for (const struct perf_event_header *got; (got = perf_buffer_reader_next(reader)); seq++) {
		u32 crc;

		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, got);
		KUNIT_ASSERT_LE(test, got->size, sizeof(record));
		memcpy(&record, got, got->size);
		crc = record.head.crc;
		record.head.crc = 0;
		KUNIT_ASSERT_EQ(test, crc, ~crc32_le(~0, (void *)&record, got->size));
		KUNIT_ASSERT_EQ(test, record.head.seq, seq);
	}
	KUNIT_EXPECT_EQ(test, seq, num_online_cpus() * SHARED_WRITES);
}

static struct kunit_case logs_cases[] = {
	KUNIT_CASE(files_come_with_publishing_and_go_with_the_log),
	KUNIT_CASE(bad_rings_are_refused),
	KUNIT_CASE(an_odd_sealed_size_is_refused),
	KUNIT_CASE(aux_buffer_outlasts_its_events),
	KUNIT_CASE(sealed_records_have_a_number_and_a_checksum),
	KUNIT_CASE(all_cpus_write_a_shared_ring_at_once),
	{}
};

static struct kunit_suite logs_suite = {
	.name		= "perf_buffer_logs",
	.suite_init	= suite_init,
	.suite_exit	= suite_exit,
	.init		= case_init,
	.test_cases	= logs_cases,
};

kunit_test_suite(logs_suite);
