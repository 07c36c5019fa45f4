// SPDX-License-Identifier: GPL-2.0
/*
 * Plant a fault that the machine survives, in a function with a known name. Write one of
 * these to /sys/kernel/debug/test_faults:
 *
 *   warn, warn-text	a warning, without and with a message
 *   spin, spin-irqoff	spin on the writer's CPU, with preemption or interrupts off
 *   spin-rcu		the same, in an RCU read-side section
 *   sleep		sleep, and take no signal
 *
 * The last four end when the kernel has complained of them; with stubborn=1, after two minutes.
 * The tracepoint test_faults_step tells of each of these, and of the module's start and end.
 */
#include <linux/debugfs.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/sched/clock.h>
#include <linux/string.h>
#include <linux/wait.h>

#include <trace/events/printk.h>

#define CREATE_TRACE_POINTS
#include "test_faults.h"

#define LONGEST_SECONDS	120

static DECLARE_WAIT_QUEUE_HEAD(sleepers);
static struct dentry *file;
static bool released, stubborn;
module_param(stubborn, bool, 0600);

static noinline void test_faults_warn(void)
{
	WARN_ON(1);
	barrier();
}

static noinline void test_faults_warn_text(void)
{
	WARN(1, "test_faults has %d warning\n", 1);
	barrier();
}

static __always_inline void spin(void)
{
	u64 end = local_clock() + LONGEST_SECONDS * NSEC_PER_SEC;

	while (local_clock() < end) {
		for (int i = 0; i < 100000; i++) {
			if (READ_ONCE(released))
				return;
		}
	}
}

/* The barriers prevent tail calls. */
static noinline void test_faults_spin(void)
{
	scoped_guard(preempt)
		spin();
	barrier();
}

static noinline void test_faults_spin_irqoff(void)
{
	scoped_guard(irqsave)
		spin();
	barrier();
}

static noinline void test_faults_spin_rcu(void)
{
	guard(preempt)();
	scoped_guard(rcu)
		spin();
	barrier();
}

static noinline void test_faults_sleep(void)
{
	wait_event_timeout(sleepers, READ_ONCE(released), LONGEST_SECONDS * HZ);
	barrier();
}

static void wake_sleepers(struct irq_work *work)
{
	wake_up_all(&sleepers);
}

static DEFINE_IRQ_WORK(wake_work, wake_sleepers);

static void hear_message(void *unused, const char *text, size_t length)
{
	static const char *const complaints[] = { "soft lockup", "LOCKUP", "stall", "blocked for" };

	for (int i = 0; i < ARRAY_SIZE(complaints) && !stubborn; i++) {
		if (strnstr(text, complaints[i], length)) {
			WRITE_ONCE(released, true);
			irq_work_queue(&wake_work);
		}
	}
}

static const char *const step_names[] = {
	"warn", "warn-text", "spin", "spin-irqoff", "spin-rcu", "sleep",
};

static void (*const steps[])(void) = {
	test_faults_warn, test_faults_warn_text, test_faults_spin, test_faults_spin_irqoff,
	test_faults_spin_rcu, test_faults_sleep,
};

static_assert(ARRAY_SIZE(steps) == ARRAY_SIZE(step_names));

static ssize_t test_faults_write(struct file *file, const char __user *text, size_t size,
				 loff_t *pos)
{
	char name[16] = {};
	int step;

	if (copy_from_user(name, text, min(size, sizeof(name) - 1)))
		return -EFAULT;

	step = sysfs_match_string(step_names, name);
	if (step < 0)
		return step;

	WRITE_ONCE(released, false);
	trace_test_faults_step(step_names[step]);
	steps[step]();
	return size;
}

static const struct file_operations fops = {
	.owner	= THIS_MODULE,
	.write	= test_faults_write,
};

static int __init test_faults_init(void)
{
	int err = register_trace_console(hear_message, NULL);

	if (err)
		return err;

	trace_test_faults_step("init");
	file = debugfs_create_file("test_faults", 0200, NULL, NULL, &fops);
	return 0;
}
module_init(test_faults_init);

static void __exit test_faults_exit(void)
{
	debugfs_remove(file);
	unregister_trace_console(hear_message, NULL);
	tracepoint_synchronize_unregister();
	irq_work_sync(&wake_work);
	trace_test_faults_step("exit");
}
module_exit(test_faults_exit);

MODULE_DESCRIPTION("Test module that plants warnings, lockups and hung tasks");
MODULE_LICENSE("GPL");
