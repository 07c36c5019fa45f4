// SPDX-License-Identifier: GPL-2.0
/*
 * perfbuf.pt=, on the command line and in /sys/module/perfbuf/parameters.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/cpufeature.h>
#include <linux/crash_dump.h>
#include <linux/moduleparam.h>

#include "pt_recorder.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "perfbuf."

/* The command line is parsed before there is memory, or a driver. */
static const char *boot_value;
static bool recorder_ready;

static int recorder_param_set(const char *value, const struct kernel_param *kp)
{
	unsigned long size;

	if (recorder_ready)
		return pt_recorder_configure(value ?: "");

	boot_value = value ?: "";
	if (boot_cpu_has(X86_FEATURE_INTEL_PT) && pt_options_survive(boot_value) &&
	    !pt_options_parse_size(boot_value, &size))
		pt_log_expect(size);
	return 0;
}

static int recorder_param_get(char *buffer, const struct kernel_param *kp)
{
	return pt_recorder_show(buffer);
}

static const struct kernel_param_ops recorder_param_ops = {
	.flags	= KERNEL_PARAM_OPS_FL_NOARG,
	.set	= recorder_param_set,
	.get	= recorder_param_get,
};
module_param_cb(pt, &recorder_param_ops, NULL, 0600);

static int __init pt_recorder_init(void)
{
	unsigned long size;
	int err;

	recorder_ready = true;

	/* A crash kernel gets the same command line, and needs its little memory for the dump. */
	if (!boot_value || is_kdump_kernel())
		return 0;

	/* Options cannot be judged with no PT, and one line is enough. */
	if (!pt_recorder_available()) {
		if (pt_options_parse_size(boot_value, &size) || size)
			pr_info("perfbuf.pt= ignored: Intel PT is not available\n");
		return 0;
	}

	err = pt_recorder_configure(boot_value);
	if (err == -EINVAL && strlen(boot_value) >= sizeof_field(struct pt_options, accepted))
		pr_warn("perfbuf.pt= is too long, ignored\n");
	else if (err == -EINVAL)
		pr_warn("perfbuf.pt=%s does not start with a size up to 1G, ignored\n", boot_value);
	else if (err)
		pr_warn("perfbuf.pt=%s failed: error %d\n", boot_value, err);
	return 0;
}
arch_initcall_sync(pt_recorder_init);
