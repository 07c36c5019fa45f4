// SPDX-License-Identifier: GPL-2.0
/*
 * perfbuf.events=, on the command line and in /sys/module/perfbuf/parameters.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/crash_dump.h>
#include <linux/moduleparam.h>
#include <linux/trace_events.h>

#include "events.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "perfbuf."

/* Under the lock of the parameters. The command line is parsed before there is memory. */
static struct events_options options;
static bool ready __ro_after_init;

static int events_param_set(const char *value, const struct kernel_param *kp)
{
	int err = events_options_parse(&options, value ?: "");

	if (ready)
		return err ?: events_configure(&options) ?: events_publish();

	/* An error would keep the rest of the command line from init. */
	if (err)
		pr_warn("perfbuf.events= ignored: error %d\n", err);

	/* A crash kernel gets the same command line, and needs its little memory for the dump. */
	if (err || is_kdump_kernel())
		options.size = 0;
	events_expect(&options);
	return 0;
}

static int events_param_get(char *page, const struct kernel_param *kp)
{
	return events_show(page);
}

static const struct kernel_param_ops events_param_ops = {
	.flags	= KERNEL_PARAM_OPS_FL_NOARG,
	.set	= events_param_set,
	.get	= events_param_get,
};
module_param_cb(events, &events_param_ops, NULL, 0600);

/* As soon as there are workers, and before there are other CPUs */
static int __init perf_events_log_init(void)
{
	int err = events_console_init();

	if (err)
		return err;

	ready = true;
	if (!options.size)
		return 0;

	trace_event_formats_complete();
	err = events_configure(&options);
	if (err)
		pr_warn("perfbuf.events=%s failed: error %d\n", options.text, err);
	perf_log_expect("events", NULL, 0);
	return 0;
}
early_initcall(perf_events_log_init);

static int __init perf_events_log_publish(void)
{
	int err = events_publish();

	if (err)
		pr_err("cannot create the files of the events log: error %d\n", err);
	return err;
}
postcore_initcall(perf_events_log_publish);
