// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of held perf buffers: a PMU that goes away while its events exist.
 */
#include "perf_buffer_kunit.h"

static void revoke(int pmu)
{
	perf_pmu_unregister(&pmus[pmu]);
	pmus[pmu].name = NULL;
}

static void buffer_outlives_the_pmu(struct kunit *test)
{
	struct perf_event *event = new_aux_event(test, PMU_AUX);
	struct perf_buffer *rb = new_buffer(test, 1, 0);
	u8 newest;

	KUNIT_ASSERT_EQ(test, rb_alloc_aux(rb, event, 0, 1, 0, 0), 0);
	KUNIT_ASSERT_EQ(test, perf_event_attach_buffer(event, rb), 0);
	perf_event_enable(event);
	KUNIT_ASSERT_TRUE(test, pmu_trace(100, 1));
	KUNIT_EXPECT_EQ(test, used(test).aux_privs, 1);

	revoke(PMU_AUX);
	KUNIT_EXPECT_EQ(test, used(test).aux_privs, 0);
	KUNIT_EXPECT_TRUE(test, perf_buffer_state(rb) & PERF_BUFFER_STATE_ENDED);

	/* Starting must not put the event back into its context. */
	perf_buffer_set_state(rb, PERF_BUFFER_STATE_STOPPED, 0);
	perf_buffer_set_state(rb, 0, PERF_BUFFER_STATE_STOPPED);
	KUNIT_EXPECT_FALSE(test, pmu_trace(1, 1));

	KUNIT_ASSERT_EQ(test, perf_buffer_read_aux(rb, &newest, 1), 1);
	KUNIT_EXPECT_EQ(test, newest, aux_byte(99));
}

static void revoked_event_cannot_attach(struct kunit *test)
{
	struct perf_event *event = new_aux_event(test, PMU_OTHER);
	struct perf_buffer *rb = new_buffer(test, 1, 0);

	revoke(PMU_OTHER);
	KUNIT_EXPECT_EQ(test, rb_alloc_aux(rb, event, 0, 1, 0, 0), -ENODEV);
	KUNIT_EXPECT_EQ(test, perf_event_attach_buffer(event, rb), -ESRCH);
}

static struct kunit_case revoke_cases[] = {
	KUNIT_CASE(buffer_outlives_the_pmu),
	KUNIT_CASE(revoked_event_cannot_attach),
	{}
};

static struct kunit_suite revoke_suite = {
	.name		= "perf_buffer_revoke",
	.suite_init	= suite_init,
	.suite_exit	= suite_exit,
	.init		= case_init,
	.test_cases	= revoke_cases,
};

kunit_test_suite(revoke_suite);
