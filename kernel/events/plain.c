// SPDX-License-Identifier: GPL-2.0
/*
 * A short cut for the usual tracepoint event, which samples every hit.
 *
 * A plain sample has raw data, and otherwise only some words that are at hand. An event is
 * plain if each hit writes one, and causes nothing else. That is decided when it is created,
 * and holds until it is given a limit, a signal or another period. A throttled event is either
 * stopped or no longer plain.
 *
 * The probe still builds the raw data in its scratch record. Its assignments are anyone's code,
 * and may oops or be interrupted by a crash. With space claimed in a ring at that moment, no
 * later record would ever be published.
 */
#include <linux/perf_event.h>
#include <linux/pid_namespace.h>
#include <linux/sched/clock.h>
#include <linux/trace_events.h>

#include "../trace/trace.h"
#include "internal.h"
#ifdef CONFIG_PERF_BUFFER
#include "perfbuf/write.h"
#endif

/* The fields before and after PERF_SAMPLE_TIME. Each is one word. */
#define EARLY_FIELDS	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define LATE_FIELDS	(PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
			 PERF_SAMPLE_PERIOD)
#define FIELDS		(EARLY_FIELDS | PERF_SAMPLE_TIME | LATE_FIELDS)
#define NR_FIELDS	HWEIGHT32(FIELDS)

struct sample {
	struct perf_event	*event;
	struct pt_regs		*regs;
	u64			period;
	void			*raw;
	unsigned int		raw_size;
	unsigned int		size;		/* of the whole record */
	u64			time;
};

void perf_event_init_plain(struct perf_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	u64 type = attr->sample_type;

	if ((type & ~FIELDS) != PERF_SAMPLE_RAW || !is_default_overflow_handler(event) ||
	    attr->freq || attr->sigtrap || attr->aux_pause || attr->aux_resume ||
	    attr->exclude_kernel)
		return;

	if (type & PERF_SAMPLE_PERIOD ? is_sampling_event(event) : attr->sample_period == 1)
		event->plain_size = sizeof(struct perf_event_header) +
				    hweight64(type & FIELDS) * sizeof(u64) + sizeof(u32);
}

static __always_inline struct perf_event *primary(struct perf_event *event)
{
	return unlikely(event->parent) ? event->parent : event;
}

/* With interrupts off. An indirect call would be the dearest part of a sample. */
static __always_inline u64 read_clock(struct perf_event *event)
{
	if (unlikely(!(event->attr.sample_type & PERF_SAMPLE_TIME)))
		return 0;

	return event->attr.use_clockid ? event->clock() : local_clock_noinstr();
}

static __always_inline void store_pair(u64 *word, u32 first, u32 second)
{
	((u32 *)word)[0] = first;
	((u32 *)word)[1] = second;
}

static __always_inline void store_task(u64 *word, struct perf_event *event)
{
	if (primary(event)->ns == &init_pid_ns && pid_alive(current))
		store_pair(word, task_tgid_nr(current), task_pid_nr(current));
	else
		store_pair(word, perf_event_pid(event, current), perf_event_tid(event, current));
}

/* All that comes before the raw data, as perf_output_sample() lays it out. Returns its end. */
static __always_inline void *store_fields(u64 *word, struct sample sample)
{
	struct perf_event_header *header = (void *)word++;
	struct perf_event *event = sample.event;
	u64 type = event->attr.sample_type;

	*header = (struct perf_event_header){
		PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, sample.size
	};
	if (unlikely(user_mode(sample.regs) || perf_guest_state()))
		header->misc = perf_sample_misc(event, sample.regs);

	if (type & EARLY_FIELDS) {
		if (type & PERF_SAMPLE_IDENTIFIER)
			*word++ = primary(event)->id;
		if (type & PERF_SAMPLE_IP)
			*word++ = perf_sample_ip(event, sample.regs);
		if (type & PERF_SAMPLE_TID)
			store_task(word++, event);
	}
	if (type & PERF_SAMPLE_TIME)
		*word++ = sample.time;
	if (type & LATE_FIELDS) {
		if (type & PERF_SAMPLE_ID)
			*word++ = primary(event)->id;
		if (type & PERF_SAMPLE_STREAM_ID)
			*word++ = event->id;
		if (type & PERF_SAMPLE_CPU)
			store_pair(word++, raw_smp_processor_id(), 0);
		if (type & PERF_SAMPLE_PERIOD)
			*word++ = sample.period;
	}

	*(u32 *)word = sample.raw_size;
	return (u32 *)word + 1;
}

static __always_inline void store(void *to, struct sample sample)
{
	memcpy_short(store_fields(to, sample), sample.raw, sample.raw_size);
}

/*
 * The sample comes apart here, so that the callers can keep it in registers. The clock is read
 * again, since there may be a PERF_RECORD_LOST in front.
 */
static noinline void store_in_parts(struct perf_output_handle *handle, struct perf_event *event,
				    struct pt_regs *regs, u64 period, void *raw,
				    unsigned int raw_size, unsigned int size)
{
	struct sample sample = { event, regs, period, raw, raw_size, size, read_clock(event) };
	u64 words[NR_FIELDS + 2];

	store_fields(words, sample);
	perf_output_copy(handle, words, size - raw_size);
	perf_output_copy(handle, raw, raw_size);
}

/* Into any ring or none, in any state */
static noinline void output_slowly(struct perf_event *event, struct pt_regs *regs, u64 period,
				   void *raw, unsigned int raw_size, unsigned int size)
{
	struct perf_output_handle handle;

	if (perf_output_begin(&handle, NULL, event, size))
		return;

	store_in_parts(&handle, event, regs, period, raw, raw_size, size);
	perf_output_count_sample(&handle, event);
	perf_output_end(&handle);
}

static __always_inline bool output_to_mapped(struct sample sample, struct perf_buffer *rb,
					     struct perf_output_handle *handle)
{
	if (unlikely(rb->paused || local_read(&rb->lost)))
		return false;

	handle->rb = rb;
	if (unlikely(!perf_output_reserve(handle, sample.size)))
		return true;

	if (likely(sample.size <= handle->size))
		store(handle->addr, sample);
	else
		store_in_parts(handle, sample.event, sample.regs, sample.period, sample.raw,
			       sample.raw_size, sample.size);
	perf_output_count_sample(handle, sample.event);
	perf_output_put_handle(handle);
	return true;
}

static __always_inline bool output_to_held(struct sample sample, struct perf_buffer *rb)
{
#ifdef CONFIG_PERF_BUFFER
	void *to = perf_buffer_try_output(rb, sample.size);

	if (likely(to)) {
		store(to, sample);
		__perf_buffer_output_end(rb);
		return true;
	}
#endif
	return false;
}

/* In place of perf_swevent_event(), with interrupts off. Returns false if it will not do. */
static __always_inline bool output(struct sample sample, struct perf_output_handle *handle)
{
	struct perf_event *event = sample.event;
	unsigned int size = READ_ONCE(primary(event)->plain_size);
	struct perf_buffer *rb;

	if (unlikely(!size))
		return false;

	/* It takes several samples, which may get the event throttled. */
	if (unlikely(sample.period != 1 && !(event->attr.sample_type & PERF_SAMPLE_PERIOD)))
		return false;

	local64_add(sample.period, &event->count);
	sample.size = size + sample.raw_size;
	sample.time = read_clock(event);

	handle->event = perf_output_event(event);
	rb = READ_ONCE(handle->event->rb); /* it is freed by RCU */
	if (unlikely(!rb || !(rb_is_held(rb) ? output_to_held(sample, rb) :
					       output_to_mapped(sample, rb, handle))))
		output_slowly(event, sample.regs, sample.period, sample.raw, sample.raw_size,
			      sample.size);
	return true;
}

/* For a hit that matches @event. Returns false if it is left to perf_swevent_event(). */
bool perf_output_plain(struct perf_event *event, u64 count, void *record, int size,
		       struct pt_regs *regs)
{
	struct perf_output_handle handle __uninitialized;

	/* It would need padding. */
	if (!IS_ALIGNED(size + sizeof(u32), sizeof(u64)))
		return false;

	/* See perf_swevent_event(). */
	guard(irqsave)();
	return event->state == PERF_EVENT_STATE_ACTIVE &&
	       output((struct sample){ event, regs, count, record, size }, &handle);
}

/* Whether the list has one event, for which perf_tp_event_match() would take any hit */
static __always_inline bool has_sole_event(struct hlist_head *head, struct perf_event **sole)
{
	struct hlist_node *first = head->first;
	struct perf_event *event;

	if (!first || first->next)
		return false;

	event = hlist_entry(first, struct perf_event, hlist_entry);
	*sole = event;
	return !this_cpc(event->pmu)->pmu_disable_count &&
	       !(event->hw.state & PERF_HES_STOPPED) && !primary(event)->filter;
}

static noinline void submit_to_all(struct perf_trace_hit *hit, int size,
				   struct trace_event_call *call, u64 count,
				   struct task_struct *task)
{
	perf_trace_run_bpf_submit(hit->record, size, hit->rctx, call, count, &hit->regs,
				  this_cpu_ptr(call->perf_events), task);
}

/* Ends what perf_trace_hit_begin() began. */
void perf_trace_hit_submit(struct perf_trace_hit *hit, int size, struct trace_event_call *call,
			   u64 count, struct task_struct *task)
{
	struct perf_event *event;
	unsigned long flags;
	unsigned int irqs;

	if (task || bpf_prog_array_valid(call))
		return submit_to_all(hit, size, call, count, task);

	/* Only this CPU changes its list, so the events in it now stay active. */
	local_irq_save(flags);
	irqs = irqs_disabled_flags(flags) ? TRACE_FLAG_IRQS_OFF : 0;
	tracing_generic_entry_update((void *)hit->record, call->event.type,
				     __tracing_gen_ctx(irqs));

	if (likely(has_sole_event(this_cpu_ptr(call->perf_events), &event) &&
		   output((struct sample){ event, &hit->regs, count, hit->record, size },
			  &hit->handle))) {
		local_irq_restore(flags);
		put_recursion_context(current->perf_recursion, hit->rctx);
	} else {
		local_irq_restore(flags);
		submit_to_all(hit, size, call, count, NULL);
	}
}
EXPORT_SYMBOL_GPL(perf_trace_hit_submit);
