// SPDX-License-Identifier: GPL-2.0
/*
 * Where modules are, for a trace that is decoded after a reset. There is no
 * /proc/modules to ask then, and no dump.
 */
#include <linux/module.h>
#include <linux/perf_crash.h>
#include <linux/sched/clock.h>

#include "../../../module/internal.h"
#include "../desc.h"
#include "../object.h"

/* Under module_mutex. */
static struct perf_buffer *modules_rb;

static void describe_module(struct module *mod)
{
	struct perf_desc_module record = {
		.header	= { .type = PERF_DESC_MODULE, .size = sizeof(record) },
		.time	= local_clock(),
		.start	= (unsigned long)mod->mem[MOD_TEXT].base,
		.size	= mod->mem[MOD_TEXT].size,
	};
	struct perf_held *held = modules_rb->held;

	strscpy(record.name, mod->name);

	/* If it does not fit, the decoder says which addresses it has no code for. */
	guard(mutex)(&held->lock);
	perf_desc_append(held, &record, sizeof(record));
}

/* Describe every module in @rb, whose readers may see kernel addresses; or stop. */
void perf_buffer_follow_modules(struct perf_buffer *rb)
{
	struct module *mod;

	guard(mutex)(&module_mutex);

	perf_buffer_put(modules_rb);
	modules_rb = rb && rb->held->source ? perf_buffer_get(rb) : NULL;
	if (!modules_rb)
		return;

	list_for_each_entry(mod, &modules, list) {
		if (mod->state != MODULE_STATE_UNFORMED)
			describe_module(mod);
	}
}

static int perf_module_notify(struct notifier_block *block, unsigned long state, void *mod)
{
	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;

	guard(mutex)(&module_mutex);
	if (modules_rb)
		describe_module(mod);
	return NOTIFY_OK;
}

static struct notifier_block perf_module_block = {
	.notifier_call	= perf_module_notify,
};

static int __init perf_buffer_modules_init(void)
{
	return register_module_notifier(&perf_module_block);
}
core_initcall(perf_buffer_modules_init);
