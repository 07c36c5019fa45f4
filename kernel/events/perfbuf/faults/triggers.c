// SPDX-License-Identifier: GPL-2.0
/*
 * perfbuf.freeze=: which faults freeze the logs, beside those that always do.
 *
 * A frozen log misses whatever comes next. A warning, a stall or a lockup can be harmless,
 * as when a hypervisor holds a CPU back, so none of them is a trigger unless it is asked for.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/ctype.h>
#include <linux/moduleparam.h>
#include <linux/sysfs.h>

#include "faults.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "perfbuf."

#define ALWAYS	(BIT(PERF_FAULT_OOPS) | BIT(PERF_FAULT_PANIC) | BIT(PERF_FAULT_HARDWARE))
#define LOCKUPS	(BIT(PERF_FAULT_SOFT_LOCKUP) | BIT(PERF_FAULT_HARD_LOCKUP))

/* The first name of each is the one that is shown. */
static const struct trigger {
	const char	*name;
	unsigned int	kinds;
} names[] = {
	{ "warning",	BIT(PERF_FAULT_WARNING) },
	{ "softlockup",	BIT(PERF_FAULT_SOFT_LOCKUP) },
	{ "hardlockup",	BIT(PERF_FAULT_HARD_LOCKUP) },
	{ "hungtask",	BIT(PERF_FAULT_HUNG_TASK) },
	{ "rcustall",	BIT(PERF_FAULT_RCU_STALL) },
	{ "oom",	BIT(PERF_FAULT_OOM_KILL) },
	{ "user",	BIT(PERF_FAULT_USER) },
	{ "warn",	BIT(PERF_FAULT_WARNING) },
	{ "oomkill",	BIT(PERF_FAULT_OOM_KILL) },
	{ "lockup",	LOCKUPS },
	{ "all",	GENMASK(PERF_FAULT_USER, PERF_FAULT_WARNING) },
	{ "none" }, { "off" }, { "oops" }, { "panic" }, { "mce" },
};

static unsigned int triggers __read_mostly = BIT(PERF_FAULT_USER);

bool perf_fault_freezes(enum perf_fault_kind kind)
{
	return (ALWAYS | READ_ONCE(triggers)) & BIT(kind);
}

/* In either case, and whether its words are joined or not */
static bool spells(const char *text, size_t length, const char *name)
{
	if (*text == '-')
		return false;

	for (; length; length--, text++) {
		if (*text != '-' && *text != '_' && tolower(*text) != *name++)
			return false;
	}
	return !*name;
}

static const struct trigger *find_trigger(const char *text, size_t length)
{
	for (const struct trigger *each = names; each < names + ARRAY_SIZE(names); each++) {
		if (spells(text, length, each->name))
			return each;
	}
	return NULL;
}

#define SEPARATORS ", \t\r\n"

static int set_triggers(const char *text, const struct kernel_param *kp)
{
	unsigned int kinds = 0;
	size_t length;

	for (text = text ?: ""; *(text += strspn(text, SEPARATORS)); text += length) {
		const struct trigger *trigger;

		length = strcspn(text, SEPARATORS);
		trigger = find_trigger(text, length);
		if (trigger) {
			kinds |= trigger->kinds;
			continue;
		}

		pr_warn("perfbuf.freeze=: there is no trigger '%.*s'\n",
			min_t(int, length, 40), text);

		/* At boot, an error would keep the rest of the command line from init. */
		if (system_state != SYSTEM_BOOTING)
			return -EINVAL;
	}
	WRITE_ONCE(triggers, kinds);
	return 0;
}

static int get_triggers(char *page, const struct kernel_param *kp)
{
	unsigned int left = READ_ONCE(triggers);
	int at = 0;

	for (const struct trigger *each = names; left; left &= ~each++->kinds) {
		if (left & each->kinds)
			at += sysfs_emit_at(page, at, "%s%s", at ? "," : "", each->name);
	}
	return at + sysfs_emit_at(page, at, "%s\n", at ? "" : "none");
}

static const struct kernel_param_ops triggers_ops = {
	.flags	= KERNEL_PARAM_OPS_FL_NOARG,
	.set	= set_triggers,
	.get	= get_triggers,
};
module_param_cb(freeze, &triggers_ops, NULL, 0644);

static int write_fault(const char *text, const struct kernel_param *kp)
{
	perf_fault(PERF_FAULT_USER, NULL, "%s", text ?: "");
	return 0;
}

static const struct kernel_param_ops fault_ops = {
	.flags	= KERNEL_PARAM_OPS_FL_NOARG,
	.set	= write_fault,
};
module_param_cb(fault, &fault_ops, NULL, 0200);
