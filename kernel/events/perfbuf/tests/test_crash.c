// SPDX-License-Identifier: GPL-2.0
/*
 * Crash at the end of a known chain of calls, to see what a flight recorder
 * has kept. In /sys/module/test_crash/parameters/:
 *
 *   crash	"null", "bug", "panic" or "triple" (fault), on the writer's CPU;
 *		or "hang", on every CPU
 *   stall	a physical address. The next CPU to store to the word there halts
 *		for good, so that a machine check can catch it in mid-write.
 */
#include <linux/hw_breakpoint.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/smp.h>
#include <linux/string.h>

#include <asm/desc.h>

static int *nowhere;
static struct perf_event * __percpu *watchpoint;

static void test_crash_null(void)
{
	WRITE_ONCE(*READ_ONCE(nowhere), 1);
}

static void test_crash_bug(void)
{
	BUG();
}

static void test_crash_panic(void)
{
	panic("test_crash");
}

static void test_crash_triple(void)
{
	native_idt_invalidate();
	asm volatile("int3");
}

/* A loop with a condition would fill the trace with itself. */
static void test_crash_hang(void)
{
	for (;;)
		halt();
}

static const char *const way_names[] = { "null", "bug", "panic", "triple", "hang" };

static void (*const ways[])(void) = {
	test_crash_null, test_crash_bug, test_crash_panic, test_crash_triple, test_crash_hang,
};

static_assert(ARRAY_SIZE(ways) == ARRAY_SIZE(way_names));

/*
 * The barriers prevent tail calls. The last call is indirect, so it puts a
 * packet in the trace even if nothing ever follows it.
 */
static noinline void test_crash_third(long way)
{
	ways[way]();
	barrier();
}

static noinline void test_crash_second(long way)
{
	test_crash_third(way);
	barrier();
}

static noinline void test_crash_first(void *way)
{
	test_crash_second((long)way);
	barrier();
}

static noinline void test_crash_indirectly(smp_call_func_t function, void *way)
{
	OPTIMIZER_HIDE_VAR(function);
	function(way);
	barrier();
}

/*
 * A decoder that has lost its way notices at one indirect call, and goes on
 * from the next. So the chain starts with the second of two.
 */
static void test_crash_enter(void *way)
{
	test_crash_indirectly(test_crash_first, way);
}

static int test_crash_set(const char *value, const struct kernel_param *kp)
{
	long way = sysfs_match_string(way_names, value);

	if (way < 0)
		return way;

	if (ways[way] == test_crash_hang) {
		on_each_cpu(test_crash_enter, (void *)way, false);
	} else {
		/* Keep interrupts out of the chain. An oops turns them on again. */
		guard(irqsave)();
		test_crash_indirectly(test_crash_enter, (void *)way);
	}
	return 0;
}

static void test_crash_stall(struct perf_event *event, struct perf_sample_data *data,
			     struct pt_regs *regs)
{
	test_crash_hang();
}

static int test_crash_set_stall(const char *value, const struct kernel_param *kp)
{
	struct perf_event * __percpu *events;
	struct perf_event_attr attr;
	u64 address;

	if (kstrtou64(value, 0, &address) || !pfn_valid(PHYS_PFN(address)))
		return -EINVAL;
	if (watchpoint)
		return -EBUSY;

	hw_breakpoint_init(&attr);
	attr.bp_addr = (unsigned long)phys_to_virt(address);
	attr.bp_len = sizeof(long);
	attr.bp_type = HW_BREAKPOINT_W;

	events = register_wide_hw_breakpoint(&attr, test_crash_stall, NULL);
	if (IS_ERR_PCPU(events))
		return PTR_ERR_PCPU(events);

	watchpoint = events;
	return 0;
}

module_param_call(crash, test_crash_set, NULL, NULL, 0200);
module_param_call(stall, test_crash_set_stall, NULL, NULL, 0200);

static void __exit test_crash_exit(void)
{
	if (watchpoint)
		unregister_wide_hw_breakpoint(watchpoint);
}
module_exit(test_crash_exit);

MODULE_DESCRIPTION("Test module that crashes after a known chain of calls");
MODULE_LICENSE("GPL");
