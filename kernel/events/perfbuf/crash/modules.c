// SPDX-License-Identifier: GPL-2.0
/*
 * Where modules are, for addresses that are read after a reset. There is no
 * /proc/modules to ask then, and no dump.
 */
#include <linux/module.h>
#include <linux/perf_crash.h>
#include <linux/sched/clock.h>

#include "../../../module/internal.h"
#include "../desc.h"
#include "../object.h"

/* Under module_mutex. */
static struct perf_buffer *followers[PERF_MODULE_FOLLOWERS];

static void describe_module(struct perf_held *held, struct module *mod)
{
	struct perf_desc_module record = {
		.header	= { .type = PERF_DESC_MODULE, .size = sizeof(record) },
		.time	= local_clock(),
		.start	= (unsigned long)mod->mem[MOD_TEXT].base,
		.size	= mod->mem[MOD_TEXT].size,
	};

	strscpy(record.name, mod->name);

	/* If it does not fit, the decoder says which addresses it has no code for. */
	guard(mutex)(&held->lock);
	perf_desc_append(held, &record, sizeof(record));
}

/* Describe every module in @rb, whose readers may see kernel addresses; or stop. */
void perf_buffer_follow_modules(enum perf_module_follower who, struct perf_buffer *rb)
{
	struct module *mod;

	guard(mutex)(&module_mutex);

	perf_buffer_put(followers[who]);
	followers[who] = rb && rb->held->source ? perf_buffer_get(rb) : NULL;
	if (!followers[who])
		return;

	list_for_each_entry(mod, &modules, list) {
		if (mod->state != MODULE_STATE_UNFORMED)
			describe_module(rb->held, mod);
	}
}

static int perf_module_notify(struct notifier_block *block, unsigned long state, void *mod)
{
	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;

	guard(mutex)(&module_mutex);
	for (int who = 0; who < PERF_MODULE_FOLLOWERS; who++) {
		if (followers[who])
			describe_module(followers[who]->held, mod);
	}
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
