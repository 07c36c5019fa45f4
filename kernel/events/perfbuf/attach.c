// SPDX-License-Identifier: GPL-2.0
/*
 * The writers of a held buffer: events, and callers of perf_buffer_write().
 *
 * Each is checked against those before it and added to the descriptor before
 * it can write. An event then stays until it is released.
 */
#include <linux/pid_namespace.h>
#include <linux/sched/clock.h>
#include <linux/sched/task.h>
#include <linux/seq_buf.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/trace_events.h>

#include "access.h"
#include "attach.h"
#include "aux_ring.h"
#include "desc.h"
#include "object.h"
#include "roster.h"
#include "state.h"

static int attr_clockid(const struct perf_event_attr *attr)
{
	return attr->use_clockid ? attr->clockid : PERF_DESC_CLOCK_PERF;
}

static bool attr_identifies(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_IDENTIFIER && attr->sample_id_all;
}

static int check_source(struct perf_held *held, const struct perf_event_attr *attr,
			const struct perf_access *access, bool continues)
{
	struct perf_access shown = perf_held_access(held);

	if (held->closed)
		return -ESHUTDOWN;

	if (held->sources.nr) {
		if (attr_clockid(attr) != held->desc.head->clock.clockid)
			return -EINVAL;

		/* Readers could not tell whose layout a record has. */
		if (!continues && (held->sources.anonymous || !attr_identifies(attr)))
			return -EINVAL;
	} else if (continues) {
		return -EINVAL;
	}

	/* A mapping cannot be taken back from a reader who would not qualify. */
	if (held->nr_readers && perf_access_exceeds(access, &shown))
		return -EPERM;

	return 0;
}

static int add_source(struct perf_held *held, const struct perf_buffer_source *source, u64 id,
		      const struct perf_access *access, bool direct)
{
	int err;

	/* First, as even a failure can leave kernel addresses in the descriptor. */
	perf_held_raise_access(held, access);

	err = perf_desc_add_source(held, source, id, access->needs & PERF_NEEDS_KERNEL);
	if (err)
		return err;

	perf_roster_describe(held, source, direct);
	held->sources.has_direct |= direct;
	held->sources.anonymous = !attr_identifies(&source->attr);
	held->sources.nr++;
	return 0;
}

static bool can_seal(const struct perf_buffer_source *source)
{
	unsigned int size = source->sealed_size;

	if (source->shared)
		return !size && source->attr.sample_type == PERF_SEALED_SAMPLE_TYPE;
	if (!size)
		return true;

	return size >= sizeof(struct perf_sealed_header) && size <= PERF_SEALED_SIZE_MAX &&
	       IS_ALIGNED(size, sizeof(u64)) && source->attr.sample_type == PERF_SEALED_SAMPLE_TYPE;
}

/**
 * perf_buffer_describe - announce the records of a perf_buffer_write() caller
 * @rb: The buffer.
 * @source: What the records are. Their times are from local_clock().
 * @id: Returns the value for their PERF_SAMPLE_IDENTIFIER.
 *
 * Context: Process context. May sleep.
 * Return: 0, or as perf_event_attach_buffer().
 */
int perf_buffer_describe(struct perf_buffer *rb, const struct perf_buffer_source *source, u64 *id)
{
	struct perf_held *held = rb->held;
	struct perf_access access;
	int err;

	if ((held->cpu == -1) != source->shared || source->attr.use_clockid || !source->pmu ||
	    !can_seal(source))
		return -EINVAL;

	guard(mutex)(&held->lock);

	access = held->access;
	if (!source->unrestricted)
		access.needs |= PERF_NEEDS_PRIVILEGE;

	err = check_source(held, &source->attr, &access, false);
	if (err)
		return err;

	*id = perf_event_new_id();
	return add_source(held, source, *id, &access, true);
}
EXPORT_SYMBOL_GPL(perf_buffer_describe);

/* For times when timekeeping is suspended. */
static u64 (*fast_clock(struct perf_event *event))(void)
{
	switch (attr_clockid(&event->attr)) {
	case CLOCK_REALTIME:
		return ktime_get_real_fast_ns;
	case CLOCK_BOOTTIME:
		return ktime_get_boot_fast_ns;
	case CLOCK_TAI:
		return ktime_get_tai_fast_ns;
	default:
		return event->clock;
	}
}

static int add_filters(struct perf_held *held, struct perf_event *event, struct list_head *filters)
{
	static const char *const actions[] = {
		[PERF_ADDR_FILTER_ACTION_STOP]		= "stop",
		[PERF_ADDR_FILTER_ACTION_START]		= "start",
		[PERF_ADDR_FILTER_ACTION_FILTER]	= "filter",
	};
	char *text __free(kfree) = kmalloc(4 * PATH_MAX, GFP_KERNEL);
	struct perf_addr_filter *filter;
	struct seq_buf s;

	if (!text)
		return -ENOMEM;

	seq_buf_init(&s, text, 4 * PATH_MAX);
	list_for_each_entry(filter, filters, entry) {
		seq_buf_printf(&s, "%s%s 0x%lx/0x%lx", s.len ? "," : "", actions[filter->action],
			       filter->offset, filter->size);
		if (filter->path.dentry) {
			seq_buf_putc(&s, '@');
			seq_buf_path(&s, &filter->path, "");
		}
	}
	if (seq_buf_has_overflowed(&s))
		return -E2BIG;

	return perf_desc_add_filter(held, event->id, seq_buf_str(&s));
}

/* A decoder cannot follow a filtered trace without the filters. */
int perf_event_describe_filters(struct perf_event *event, struct list_head *filters)
{
	lockdep_assert_held(&event->ctx->mutex);

	if (!event->has_held_buffer)
		return 0;

	guard(mutex)(&event->rb->held->lock);
	return add_filters(event->rb->held, event, filters);
}

static int add_event_source(struct perf_held *held, struct perf_event *event,
			    const struct perf_access *access)
{
	char *format __free(kvfree) = NULL;
	char *name __free(kfree) = NULL;
	struct perf_buffer_source source = {
		.attr	= event->attr,
		.pmu	= event->pmu->name,
	};
	int err;

	/* The clock events hand themselves over to a PMU of another type. */
	source.attr.type = event->orig_type;

#ifdef CONFIG_EVENT_TRACING
	if (event->tp_event && (event->tp_event->flags & TRACE_EVENT_FL_CAP_ANY ||
				access->needs & PERF_NEEDS_TRACEPOINT)) {
		struct trace_event_call *call = event->tp_event;

		name = kasprintf(GFP_KERNEL, "%s:%s", call->class->system, trace_event_name(call));
		if (!name)
			return -ENOMEM;

		format = trace_event_format_text(call, U16_MAX);
		if (IS_ERR(format))
			return PTR_ERR(no_free_ptr(format));
	}
#endif
	source.name = name;
	source.format = format;

	err = held->sources.pid_ns ? 0 : perf_desc_add_pid_ns(held, event->ns);
	if (err)
		return err;

	if (!list_empty(&event->addr_filters.list)) {
		/* They can be kernel addresses. */
		perf_held_raise_access(held, access);
		err = add_filters(held, event, &event->addr_filters.list);
		if (err)
			return err;
	}

	return add_source(held, &source, event->id, access, false);
}

/* For a buffer from perf_buffer_alloc_private(). */
int perf_buffer_describe_event(struct perf_held *held, struct perf_event *event,
			       const struct perf_access *access)
{
	perf_desc_set_clock(held, attr_clockid(&event->attr), fast_clock(event));
	return add_event_source(held, event, access);
}

static int check_event(struct perf_held *held, struct perf_event *event,
		       const struct perf_access *access)
{
	/* A munmap() in progress would detach whatever buffer it finds. */
	if (event->rb || perf_event_is_mapped(event))
		return -EBUSY;

	/* Such an event moves to another CPU when its own goes offline. */
	if (event->pmu_ctx->pmu->scope != PERF_PMU_SCOPE_NONE ||
	    event->pmu_ctx->pmu->task_ctx_nr == perf_invalid_context)
		return -EOPNOTSUPP;

	if (event->parent || event->cpu != held->cpu || !is_write_backward(event))
		return -EINVAL;

	/* The same number would be two tasks. */
	if (held->sources.pid_ns && held->sources.pid_ns != event->ns->ns.inum)
		return -EINVAL;

	/* Two tasks could write from two CPUs at once. */
	if (held->cpu == -1 &&
	    (event->attr.inherit || (held->task && held->task != event->hw.target)))
		return -EINVAL;

	if (has_aux(event) && held->sources.aux_type && held->sources.aux_type != event->pmu->type)
		return -EINVAL;

	/* Through AUX sampling, each writer of the AUX ring can also read it. */
	if (has_aux(event) && perf_buffer_has_aux_writer(held->rb) &&
	    perf_access_exceeds(access, &held->access))
		return -EPERM;

	return 0;
}

/* The event of @held whose id @event may take. A detached one stays as long as @event. */
static struct perf_event *find_twin(struct perf_held *held, struct perf_event *event, u64 id)
{
	struct perf_event *twin;
	unsigned long index;

	xa_for_each_marked(&held->events, index, twin, PERF_EVENT_DISTINCT) {
		if (!twin->detached_file)
			continue;
		if (twin->id == id && twin->pmu == event->pmu &&
		    !memcmp(&twin->attr, &event->attr, sizeof(event->attr)))
			return twin;
	}
	return NULL;
}

/* All that can fail. With @continues, the descriptor has the event's id already. */
static int admit_event(struct perf_event *event, struct perf_buffer *rb, bool continues)
{
	struct perf_held *held = rb->held;
	struct perf_access access = held->access;
	int err;

	perf_access_add_event(&access, event);

	err = check_event(held, event, &access) ?:
	      check_source(held, &event->attr, &access, continues) ?:
	      xa_alloc(&held->events, &event->held_index, NULL, xa_limit_31b, held->account.gfp);
	if (err)
		return err;

	err = perf_buffer_aux_connect(rb, event);
	if (!err && continues)
		perf_held_raise_access(held, &access);
	else if (!err)
		err = add_event_source(held, event, &access);

	if (err) {
		perf_buffer_aux_disconnect(rb);
		xa_erase(&held->events, event->held_index);
	}
	return err;
}

static int attach_event(struct perf_event *event, struct perf_buffer *rb, bool continues,
			u64 twin_id)
{
	struct perf_held *held = rb->held;
	struct perf_event *twin = NULL;
	bool first;
	int err;

	if (event->state <= PERF_EVENT_STATE_EXIT)
		return -ESRCH;

	guard(mutex)(&event->mmap_mutex);
	guard(mutex)(&held->lock);

	if (twin_id) {
		twin = find_twin(held, event, twin_id);
		if (!twin)
			return held->closed ? -ESHUTDOWN : -EINVAL;
	}

	first = !held->sources.nr;
	err = admit_event(event, rb, continues || twin);
	if (err)
		return err;

	if (first)
		perf_desc_set_clock(held, attr_clockid(&event->attr), fast_clock(event));
	if (first && held->cpu == -1) {
		held->task = get_task_struct(event->hw.target);
		perf_desc_set_task(held, event->ns);
	}
	if (has_aux(event))
		held->sources.aux_type = event->pmu->type;

	/* Its place is reserved, so this does not allocate. */
	xa_store(&held->events, event->held_index, event, GFP_KERNEL);
	if (!twin || twin->access.opener != event->access.opener)
		xa_set_mark(&held->events, event->held_index, PERF_EVENT_DISTINCT);
	if (twin)
		event->id = twin->id;

	event->access.needs |= PERF_ACCESS_FINAL;
	event->has_held_buffer = true;
	ring_buffer_attach(event, perf_buffer_get(rb));

	/* In case the tasks of the other events have exited. */
	atomic_andnot(PERF_BUFFER_STATE_ENDED, perf_held_state(held));
	perf_desc_refresh(held);
	return 0;
}

static int attach_and_follow(struct perf_event *event, struct perf_buffer *rb, bool continues,
			     u64 twin_id)
{
	int err;

	lockdep_assert_held(&event->ctx->mutex);

	err = attach_event(event, rb, continues, twin_id);
	if (err)
		return err;

	perf_event_track(event);
	perf_event_follow_buffer(event);
	return 0;
}

/* With @continues, the descriptor has an event with this id already. */
int __perf_event_attach_buffer(struct perf_event *event, struct perf_buffer *rb, bool continues)
{
	return attach_and_follow(event, rb, continues, 0);
}

/* With an @id, @event takes it from an event of @rb that has the same attributes. */
int perf_event_attach_twin(struct perf_event *event, struct perf_buffer *rb, u64 id)
{
	struct perf_event_context *ctx = perf_event_ctx_lock(event);
	int err = attach_and_follow(event, rb, false, id);

	perf_event_ctx_unlock(event, ctx);
	return err;
}

/**
 * perf_event_attach_buffer - send an event's records to a held buffer
 * @event: An event with no buffer, and with perf_event_attr::write_backward.
 * @rb: A buffer from perf_buffer_alloc(), for the event's CPU.
 *
 * The event takes a reference, and keeps it until it is released. If it is
 * CPU-wide, it from now on comes back after its CPU was offline.
 *
 * Events that share a buffer have the same clock and pid namespace,
 * PERF_SAMPLE_IDENTIFIER and sample_id_all; the same task if the CPU is -1; and,
 * if they write AUX data, the same PMU.
 *
 * Context: Process context, with no perf lock held. May sleep.
 * Return: 0; -EINVAL if the event does not fit the buffer; -EBUSY if it has one;
 * -ESRCH if its task has exited; -EOPNOTSUPP for an uncore event; -EPERM if it
 * would take more privilege to read than the current readers had to show;
 * -ESHUTDOWN if the buffer's file was removed; -ENOSPC or -E2BIG if it does not
 * fit the descriptor; or as perf_buffer_alloc().
 */
int perf_event_attach_buffer(struct perf_event *event, struct perf_buffer *rb)
{
	return perf_event_attach_twin(event, rb, 0);
}
EXPORT_SYMBOL_GPL(perf_event_attach_buffer);

/* PERF_EVENT_IOC_SET_OUTPUT. Returns 1 if no held buffer is involved. */
int perf_event_set_held_output(struct perf_event *event, struct perf_event *output)
{
	struct perf_buffer *rb;
	int err;

	if (event->has_held_buffer)
		return -EBUSY;

	rb = output ? perf_event_get_buffer(output) : NULL;
	if (!rb)
		return 1;

	/* With PERF_FLAG_FD_OUTPUT, opening the event could still fail. */
	err = event->ctx ? __perf_event_attach_buffer(event, rb, false) : -EINVAL;
	perf_buffer_put(rb);
	return err;
}

/* Such a group cannot be moved to another PMU, which could be an uncore one. */
bool perf_group_has_held_buffer(struct perf_event *leader)
{
	struct perf_event *sibling;

	for_each_sibling_event(sibling, leader) {
		if (sibling->has_held_buffer)
			return true;
	}
	return leader->has_held_buffer;
}

/* The event and its children are dead. */
void perf_event_leave_buffer(struct perf_event *event)
{
	struct perf_event_context *ctx;
	struct perf_buffer *rb;

	if (!READ_ONCE(event->has_held_buffer))
		return;

	ctx = perf_event_ctx_lock(event);
	if (event->has_held_buffer) {
		rb = perf_buffer_get(event->rb);
		perf_event_untrack(event);
		perf_desc_refresh(rb->held);

		scoped_guard(mutex, &event->mmap_mutex) {
			guard(mutex)(&rb->held->lock);

			xa_erase(&rb->held->events, event->held_index);
			ring_buffer_attach(event, NULL);
			WRITE_ONCE(event->has_held_buffer, false);
			perf_buffer_aux_disconnect(rb);
		}

		perf_buffer_check_writers(rb);
		perf_buffer_put(rb);
	}
	perf_event_ctx_unlock(event, ctx);
}

/**
 * perf_event_get_buffer - get the held buffer that an event writes
 * @event: The event.
 *
 * Context: Any context but NMI.
 * Return: The buffer, with a new reference; or NULL if the event has none, or
 * only one that user space mapped.
 */
struct perf_buffer *perf_event_get_buffer(struct perf_event *event)
{
	struct perf_buffer *rb = ring_buffer_get(event);

	if (rb && !rb->held) {
		ring_buffer_put(rb);
		return NULL;
	}
	return rb;
}
EXPORT_SYMBOL_GPL(perf_event_get_buffer);
