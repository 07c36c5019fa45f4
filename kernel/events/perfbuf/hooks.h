/* SPDX-License-Identifier: GPL-2.0 */
/* All that core.c and ring_buffer.c see of held buffers. */
#ifndef _PERFBUF_HOOKS_H
#define _PERFBUF_HOOKS_H

#include <linux/perf_event.h>
#include <linux/security.h>

/* access.c */
#ifdef CONFIG_PERF_BUFFER
struct perf_access *perf_access_switch(struct perf_access *access);
bool perf_policy_exempt(void);
int perf_policy_pass(int type);
int perf_access_join_group(struct perf_event *event);
void perf_access_keep(struct perf_event *event);
void perf_event_free_access(struct perf_event *event);
int perf_access_modify(struct perf_event *event, struct perf_event_attr *attr,
		       int (*modify)(struct perf_event *event, struct perf_event_attr *attr));
#else
static inline struct perf_access *perf_access_switch(struct perf_access *access) { return NULL; }
static inline bool perf_policy_exempt(void) { return perfmon_capable(); }
static inline int perf_policy_pass(int type) { return security_perf_event_open(type); }
static inline int perf_access_join_group(struct perf_event *event) { return 0; }
static inline void perf_access_keep(struct perf_event *event) { }
static inline void perf_event_free_access(struct perf_event *event) { }

static inline int
perf_access_modify(struct perf_event *event, struct perf_event_attr *attr,
		   int (*modify)(struct perf_event *event, struct perf_event_attr *attr))
{
	return modify(event, attr);
}
#endif

/* Until the end of the scope, the checks that pass are recorded in @access, or nowhere. */
DEFINE_CLASS(perf_checks, struct perf_access *, perf_access_switch(_T),
	     perf_access_switch(access), struct perf_access *access)

/* Held buffers: see object.h. Call these only if rb_is_held(). */
void perf_buffer_release(struct perf_buffer *rb);
int perf_buffer_output_begin(struct perf_output_handle *handle, struct perf_buffer *rb,
			     struct perf_event *event, unsigned int size);
void perf_buffer_output_end(struct perf_buffer *rb);
void perf_buffer_aux_begin(struct perf_buffer *rb);
void perf_buffer_aux_end(struct perf_buffer *rb, bool full);
void perf_buffer_lose_pmu(struct perf_event *event);
void perf_buffer_check_writers(struct perf_buffer *rb);

int perf_event_detach(struct file *file, struct perf_event_detach __user *uargs);

#ifdef CONFIG_PERF_BUFFER
int __perf_event_attach_buffer(struct perf_event *event, struct perf_buffer *rb, bool continues);
int perf_event_set_held_output(struct perf_event *event, struct perf_event *output);
int perf_event_describe_filters(struct perf_event *event, struct list_head *filters);
bool perf_group_has_held_buffer(struct perf_event *leader);
void perf_event_leave_buffer(struct perf_event *event);
#else
static inline int perf_event_set_held_output(struct perf_event *event, struct perf_event *output)
{
	return 1;
}

static inline int perf_event_describe_filters(struct perf_event *event, struct list_head *filters)
{
	return 0;
}

static inline bool perf_group_has_held_buffer(struct perf_event *leader) { return false; }
static inline void perf_event_leave_buffer(struct perf_event *event) { }
#endif

static inline bool perf_event_refuses_fasync(struct perf_event *event)
{
#ifdef CONFIG_PERF_BUFFER
	return event->no_fasync;
#else
	return false;
#endif
}

/* In place of installing a new event: perf_event_follow_buffer() does that later. */
static inline void perf_event_await_cpu(struct perf_event *event, struct perf_event_context *ctx)
{
#ifdef CONFIG_PERF_BUFFER
	event->on_hold = true;
	event->resume = !event->attr.disabled;
	event->state = PERF_EVENT_STATE_OFF;
	smp_store_release(&event->ctx, ctx); /* as in perf_install_in_context() */
#endif
}

/* While its buffer holds an event back, only note what is to happen later. */
static inline bool perf_event_defer_switch(struct perf_event *event, bool enable)
{
#ifdef CONFIG_PERF_BUFFER
	event = event->parent ?: event;
	if (event->on_hold) {
		event->resume = enable;
		return true;
	}
#endif
	return false;
}

static inline bool has_own_buffer(struct perf_event *event)
{
#ifdef CONFIG_PERF_BUFFER
	return READ_ONCE(event->thread);
#else
	return false;
#endif
}

static inline bool is_suspended(struct perf_event *event)
{
#ifdef CONFIG_PERF_BUFFER
	return READ_ONCE(event->suspended);
#else
	return false;
#endif
}

/* The event whose buffer takes the output of @event. */
static __always_inline struct perf_event *perf_output_event(struct perf_event *event)
{
	return event->parent && !has_own_buffer(event) ? event->parent : event;
}

/* exit.c */
#ifdef CONFIG_PERF_BUFFER
void perf_event_describe_exit(struct perf_event *event, struct task_struct *task, u32 pid, u32 tid);
#else
static inline void
perf_event_describe_exit(struct perf_event *event, struct task_struct *task, u32 pid, u32 tid) { }
#endif

/* thread/thread.c. Call those that take an event only if has_own_buffer(). */
#ifdef CONFIG_PERF_THREADS
int perf_thread_inherit(struct perf_event *event);
void perf_thread_not_inherited(struct perf_event *event);
void perf_thread_exit(struct perf_event *event);
void perf_thread_free(struct perf_event *event);
void perf_thread_fork(struct task_struct *task);
void perf_thread_exec(void);
#else
static inline int perf_thread_inherit(struct perf_event *event) { return 0; }
static inline void perf_thread_not_inherited(struct perf_event *event) { }
static inline void perf_thread_exit(struct perf_event *event) { }
static inline void perf_thread_free(struct perf_event *event) { }
static inline void perf_thread_fork(struct task_struct *task) { }
static inline void perf_thread_exec(void) { }
#endif

/* thread/control.c */
#ifdef CONFIG_PERF_THREADS
void perf_thread_stop_own(bool stop);
#else
static inline void perf_thread_stop_own(bool stop) { }
#endif

#endif /* _PERFBUF_HOOKS_H */
