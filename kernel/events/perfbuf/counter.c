// SPDX-License-Identifier: GPL-2.0
/*
 * Kernel counters that write records.
 */
#include <linux/perf_regs.h>

#include "counter.h"
#include "object.h"

static int check_params(const struct perf_buffer_params *params)
{
	if (!!params->nr_pages + !!params->buffer + !!params->output != 1)
		return -EINVAL;

	if (!params->nr_pages && (params->nr_aux_pages || params->watermark || params->flags))
		return -EINVAL;

	return params->id && !params->buffer ? -EINVAL : 0;
}

/* What perf_copy_attr() checks, and a counter with no records can ignore. */
static int check_layout(const struct perf_event_attr *attr)
{
	u64 type = attr->sample_type;

	if (type & ~(PERF_SAMPLE_MAX - 1) || attr->read_format & ~(PERF_FORMAT_MAX - 1))
		return -EINVAL;

	/* Fields that are newer than these checks could size a sample too. */
	if (memchr_inv((void *)attr + PERF_ATTR_SIZE_VER8, 0, sizeof(*attr) - PERF_ATTR_SIZE_VER8))
		return -EINVAL;

	if (type & PERF_SAMPLE_WEIGHT && type & PERF_SAMPLE_WEIGHT_STRUCT)
		return -EINVAL;

	if (type & PERF_SAMPLE_STACK_USER &&
	    (attr->sample_stack_user >= USHRT_MAX ||
	     !IS_ALIGNED(attr->sample_stack_user, sizeof(u64))))
		return -EINVAL;

	if (type & PERF_SAMPLE_REGS_USER && perf_reg_validate(attr->sample_regs_user))
		return -EINVAL;

	if (type & PERF_SAMPLE_REGS_INTR && perf_reg_validate(attr->sample_regs_intr))
		return -EINVAL;

	return 0;
}

/* Both rings, with the sizes in @params. */
struct perf_buffer *perf_buffer_alloc_for(struct perf_event *event,
					  const struct perf_buffer_params *params)
{
	struct perf_buffer *rb;
	int err;

	rb = perf_buffer_alloc(params->nr_pages, params->watermark, event->cpu, params->flags);
	if (IS_ERR(rb) || !params->nr_aux_pages)
		return rb;

	err = rb_alloc_aux(rb, event, 0, params->nr_aux_pages, event->attr.aux_watermark,
			   params->flags & PERF_BUFFER_KEEP_OLDEST);
	if (err) {
		perf_buffer_put(rb);
		return ERR_PTR(err);
	}
	return rb;
}

static int connect_counter(struct perf_event *event, const struct perf_buffer_params *params,
			   bool disabled)
{
	struct perf_event_context *ctx;
	struct perf_buffer *rb = NULL;
	int err;

	if (params->nr_pages) {
		rb = perf_buffer_alloc_for(event, params);
		if (IS_ERR(rb))
			return PTR_ERR(rb);
	}

	ctx = perf_event_ctx_lock(event);

	event->attr.disabled = disabled;
	if (params->id)
		event->id = params->id;

	if (params->output)
		err = perf_event_set_output(event, params->output);
	else
		err = __perf_event_attach_buffer(event, rb ?: params->buffer, params->id);

	if (!err && !disabled)
		perf_event_switch_all(event, true);

	perf_event_ctx_unlock(event, ctx);
	perf_buffer_put(rb);
	return err;
}

/**
 * perf_event_create_kernel_counter_with_buffer - create an event that records
 * @attr: The event. For a held buffer, it has write_backward.
 * @cpu: The CPU to record on, or -1 for any.
 * @task: The task to record, or NULL for all.
 * @params: The sizes of a new buffer, or an existing buffer or event.
 *
 * The buffer is attached before the event can fire. Get at a new one with
 * perf_event_get_buffer(), and end the event with perf_event_release_kernel().
 *
 * Privileges are checked against the current task, and ids are recorded in its
 * pid namespace. Use an initcall or a worker for an event of the kernel's own.
 *
 * Context: Process context, but not a CPU hotplug callback. May sleep.
 * Return: The event, or an ERR_PTR() as from perf_event_create_kernel_counter(),
 * perf_buffer_alloc(), rb_alloc_aux() or perf_event_attach_buffer().
 */
struct perf_event *
perf_event_create_kernel_counter_with_buffer(struct perf_event_attr *attr, int cpu,
					     struct task_struct *task,
					     const struct perf_buffer_params *params)
{
	struct perf_event_attr disabled = *attr;
	struct perf_event *event;
	int err;

	err = check_params(params) ?: check_layout(attr);
	if (err)
		return ERR_PTR(err);

	disabled.disabled = 1;
	if (!disabled.sample_max_stack)
		disabled.sample_max_stack = sysctl_perf_event_max_stack;

	event = perf_event_create_kernel_counter(&disabled, cpu, task, NULL, NULL);
	if (IS_ERR(event))
		return event;

	err = connect_counter(event, params, attr->disabled);
	if (err) {
		perf_event_release_kernel(event);
		return ERR_PTR(err);
	}
	return event;
}
EXPORT_SYMBOL_GPL(perf_event_create_kernel_counter_with_buffer);
