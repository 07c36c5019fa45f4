// SPDX-License-Identifier: GPL-2.0
/*
 * Who may read a held buffer.
 *
 * perf checks privileges once, at perf_event_open(), and then trusts whoever
 * has the descriptor. A file can be opened by someone else, so a buffer notes
 * what it took to open each of its events and asks the same of every reader.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/security.h>
#include <linux/trace_events.h>

#include "buffer.h"

static unsigned int tracing_needs(struct perf_event *event)
{
#ifdef CONFIG_EVENT_TRACING
	struct trace_event_call *call = event->tp_event;

	if (!call)
		return 0;

	/* A kprobe or uprobe of the event's own. */
	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return PERF_NEEDS_PERFMON | PERF_NEEDS_TRACEPOINT;

	if (!strcmp(call->class->system, "ftrace"))
		return PERF_NEEDS_TRACEPOINT;

	if (event->attach_state & PERF_ATTACH_TASK && call->flags & TRACE_EVENT_FL_CAP_ANY)
		return 0;

	/* Anyone can count a tracepoint, but not everyone gets to see its format. */
	if (event->attr.sample_type & PERF_SAMPLE_RAW || !perf_allow_tracepoint())
		return PERF_NEEDS_TRACEPOINT;
#endif
	return 0;
}

/* The checks of perf_event_open(). */
static unsigned int attr_needs(const struct perf_event_attr *attr)
{
	unsigned int needs = PERF_NEEDS_OPEN;

	if (!attr->exclude_kernel || attr->text_poke ||
	    (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel) ||
	    attr->sample_type & PERF_SAMPLE_PHYS_ADDR ||
	    attr->branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV))
		needs |= PERF_NEEDS_KERNEL;

	if (attr->namespaces)
		needs |= PERF_NEEDS_PERFMON;

	if (attr->sample_type & PERF_SAMPLE_REGS_INTR)
		needs |= PERF_NEEDS_UNLOCKED;

	return needs;
}

static unsigned int event_needs(struct perf_event *event)
{
	unsigned int needs = attr_needs(&event->attr) | tracing_needs(event);

	/* For a privileged user, a driver may leave physical addresses in its raw data. */
	if (event->attr.type >= PERF_TYPE_MAX && !is_software_event(event) &&
	    event->attr.sample_type & PERF_SAMPLE_RAW && !perf_allow_kernel())
		needs |= PERF_NEEDS_KERNEL;

	return needs;
}

static bool is_owner(const struct perf_access *access)
{
	return uid_eq(access->uid, current_uid()) && gid_eq(access->gid, current_gid());
}

/* Raise @access for @event, which the current task attaches. */
void perf_access_add_event(struct perf_access *access, struct perf_event *event)
{
	access->needs |= event_needs(event);

	/* A mapping shows the AUX ring as the hardware wrote it. */
	if (event->pmu->aux_scrub)
		access->needs |= PERF_NEEDS_KERNEL;

	if (!(event->attach_state & PERF_ATTACH_TASK)) {
		access->needs |= PERF_NEEDS_CPU;
		return;
	}

	/*
	 * The task may be gone when a reader comes, so there is nothing to ask
	 * ptrace about. Without a capability, only its own user got this far.
	 */
	if (ns_capable_noaudit(&init_user_ns, CAP_PERFMON) ||
	    ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN) ||
	    is_kernel_event(event) ||
	    (access->needs & PERF_NEEDS_OWNER && !is_owner(access))) {
		access->needs |= PERF_NEEDS_PERFMON;
		return;
	}

	access->needs |= PERF_NEEDS_OWNER;
	access->uid = current_uid();
	access->gid = current_gid();
}

/* Such a tracepoint is in the kernel, but tells only what the task asked of it. */
static bool only_system_calls(struct perf_event *event)
{
#ifdef CONFIG_EVENT_TRACING
	const u64 plain = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			  PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;

	return event->tp_event && event->tp_event->flags & TRACE_EVENT_FL_CAP_ANY &&
	       !(event->attr.sample_type & ~plain) && !event->attr.text_poke;
#else
	return false;
#endif
}

/* What a copy of a task's own buffer asks of a reader who may ptrace the task. */
unsigned int perf_access_thread_needs(struct perf_event *event)
{
	unsigned int needs = event_needs(event) & ~PERF_NEEDS_OPEN;

	if (only_system_calls(event))
		needs &= ~PERF_NEEDS_KERNEL;

	/* Those records have the addresses of the task's BPF programs. */
	return event->attr.ksymbol ? needs | PERF_NEEDS_KERNEL : needs;
}

/* @access is used only with PERF_NEEDS_OWNER. */
int perf_access_check(const struct perf_access *access, unsigned int needs)
{
	int err;

	/* Several distributions close perf_event_open() at this level. */
	if (needs & PERF_NEEDS_OPEN && sysctl_perf_event_paranoid > 2 && !capable(CAP_SYS_ADMIN))
		return -EACCES;

	err = security_perf_event_open(PERF_SECURITY_OPEN);
	if (!err && needs & PERF_NEEDS_KERNEL)
		err = perf_allow_kernel();
	if (!err && needs & PERF_NEEDS_CPU)
		err = perf_allow_cpu();
	if (!err && needs & PERF_NEEDS_TRACEPOINT)
		err = perf_allow_tracepoint();
	if (!err && needs & PERF_NEEDS_UNLOCKED)
		err = security_locked_down(LOCKDOWN_PERF);
	if (err)
		return err;

	if (needs & PERF_NEEDS_PERFMON || (needs & PERF_NEEDS_OWNER && !is_owner(access)))
		return perfmon_capable() ? 0 : -EACCES;

	return 0;
}

/* While a buffer has a reader, it takes no event that needs more. */
int perf_buffer_add_reader(struct perf_buffer *rb)
{
	struct perf_held *held = rb->held;
	struct perf_event *event;
	int err;

	guard(mutex)(&held->lock);

	err = perf_access_check(&held->access, perf_held_needs(held));
	if (err)
		return err;

	/* Events come and go under the lock. */
	list_for_each_entry(event, &rb->event_list, rb_entry) {
		err = security_perf_event_read(event);
		if (err)
			return err;
	}

	held->nr_readers++;
	return 0;
}

void perf_buffer_del_reader(struct perf_buffer *rb)
{
	guard(mutex)(&rb->held->lock);
	rb->held->nr_readers--;
}
