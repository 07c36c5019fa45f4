// SPDX-License-Identifier: GPL-2.0
/*
 * Things for an Intel PT trace to cope with, on request through
 * /sys/module/test_intel_pt/parameters/:
 *
 *   key	flips a static key
 *   call	calls test_pt_key_is_on() or test_pt_key_is_off(), by that key
 *   vmx	does to the writer's CPU what VMXON and VMXOFF do to a CPU that
 *		cannot trace in VMX operation
 *   guest	enters a guest so many times, as KVM does. Only an emulator can, since
 *		there is no VMCS; on a CPU this fails.
 */
#include <linux/jump_label.h>
#include <linux/module.h>
#include <linux/perf_event.h>

#include <asm/intel_pt.h>
#include <asm/msr.h>

static DEFINE_STATIC_KEY_FALSE(test_pt_key);
static DEFINE_PER_CPU(bool, in_vmx);
static unsigned long calls_on, calls_off;

static noinline void test_pt_key_is_on(void)
{
	WRITE_ONCE(calls_on, calls_on + 1);
}

static noinline void test_pt_key_is_off(void)
{
	WRITE_ONCE(calls_off, calls_off + 1);
}

static int test_pt_call(const char *value, const struct kernel_param *kp)
{
	if (static_branch_unlikely(&test_pt_key))
		test_pt_key_is_on();
	else
		test_pt_key_is_off();
	return 0;
}

static int test_pt_set_key(const char *value, const struct kernel_param *kp)
{
	bool on;

	if (kstrtobool(value, &on))
		return -EINVAL;

	if (on)
		static_branch_enable(&test_pt_key);
	else
		static_branch_disable(&test_pt_key);
	return 0;
}

static void switch_vmx(bool on)
{
	if (__this_cpu_read(in_vmx) == on)
		return;

	__this_cpu_write(in_vmx, on);
	intel_pt_handle_vmx(on);
	if (on) {
		u32 low, high;

		rdmsr(MSR_IA32_RTIT_CTL, low, high);
		wrmsr(MSR_IA32_RTIT_CTL, low & ~RTIT_CTL_TRACEEN, high);
	}
}

static int test_pt_set_vmx(const char *value, const struct kernel_param *kp)
{
	bool on;

	if (kstrtobool(value, &on))
		return -EINVAL;
	if (!boot_cpu_has(X86_FEATURE_INTEL_PT))
		return -ENODEV;

	guard(irqsave)();
	switch_vmx(on);
	return 0;
}

static noinline bool test_pt_enter_guest(void)
{
	asm goto("1: vmresume; jbe %l[failed]\n" _ASM_EXTABLE(1b, %l[failed]) : : : "cc" : failed);
	return true;
failed:
	return false;
}

static int test_pt_set_guest(const char *value, const struct kernel_param *kp)
{
	bool entered = true;
	u16 count;

	if (kstrtou16(value, 0, &count))
		return -EINVAL;

	while (entered && count--) {
		guard(irqsave)();

		intel_pt_guest_enter();
		entered = test_pt_enter_guest();
		intel_pt_guest_exit();
	}
	return entered ? 0 : -ENODEV;
}

module_param_call(call, test_pt_call, NULL, NULL, 0200);
module_param_call(guest, test_pt_set_guest, NULL, NULL, 0200);
module_param_call(key, test_pt_set_key, NULL, NULL, 0200);
module_param_call(vmx, test_pt_set_vmx, NULL, NULL, 0200);

static void leave_vmx(void *unused)
{
	switch_vmx(false);
}

static void __exit test_pt_exit(void)
{
	on_each_cpu(leave_vmx, NULL, true);
}
module_exit(test_pt_exit);

MODULE_DESCRIPTION("Test module for Intel PT recorders");
MODULE_LICENSE("GPL");
