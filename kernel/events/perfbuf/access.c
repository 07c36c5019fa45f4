// SPDX-License-Identifier: GPL-2.0
/*
 * Who may read a held buffer.
 *
 * perf checks privileges once, at perf_event_open(), and then trusts whoever
 * has the descriptor. A file can be opened by someone else, so each event keeps
 * a record of the checks that its opener passed, a buffer adds up those of its
 * events, and every reader is put to them again.
 *
 * The checks record themselves, in current->perf_access, so one that a driver
 * makes is not missed. The capability that lifts perf_event_paranoid is left
 * out: the policy is recorded instead, and a reader meets it as it is then.
 */
#include <linux/cred.h>
#include <linux/security.h>
#include <linux/trace_events.h>

#include "access.h"
#include "object.h"

static_assert(LOCKDOWN_CONFIDENTIALITY_MAX <= 64);

/* Record in @access from now on, or nowhere. Returns the record that was in use. */
struct perf_access *perf_access_switch(struct perf_access *access)
{
	struct perf_access *outer = current->perf_access;

	current->perf_access = access;
	return outer;
}

bool perf_policy_exempt(void)
{
	CLASS(perf_checks, outer)(NULL);

	return perfmon_capable();
}

/* perf_event_paranoid allows @type, one of PERF_SECURITY_*. Ask the LSM too. */
int perf_policy_pass(int type)
{
	struct perf_access *access = current->perf_access;
	int err = security_perf_event_open(type);

	if (err || !access)
		return err;

	access->needs |= BIT(type);

	/* Any capability so far has lifted a distribution's level 3, which is this policy. */
	if (type == PERF_SECURITY_OPEN)
		access->caps = CAP_EMPTY_SET;
	return 0;
}

/* ptrace lets a process at itself, also where it would keep the rest of its user out. */
static bool is_closed_to_its_user(const struct cred *cred)
{
	return !perf_current_is_dumpable() ||
	       !uid_eq(cred->uid, cred->euid) || !uid_eq(cred->uid, cred->suid) ||
	       !gid_eq(cred->gid, cred->egid) || !gid_eq(cred->gid, cred->sgid);
}

/*
 * The task may be gone when a reader comes, so there is nothing to ask ptrace
 * about. Record what the opener had that made ptrace agree.
 */
static void record_task(struct perf_access *access, struct task_struct *task)
{
	const struct cred *opener = access->opener, *cred;

	if (ns_capable_noaudit(&init_user_ns, CAP_PERFMON) ||
	    ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN)) {
		access->needs |= PERF_NEEDS_ANY_TASK;
		return;
	}

	cred = get_task_cred(task);
	access->needs |= PERF_NEEDS_OWNER;
	if (cred->user_ns == opener->user_ns)
		access->task_caps = cred->cap_permitted;

	if (same_thread_group(task, current))
		access->process = get_pid(task_tgid(current));

	/* The effective uid has all capabilities in the user namespaces that it owns. */
	if (cap_raised(opener->cap_effective, CAP_SYS_PTRACE) ||
	    !uid_eq(opener->uid, opener->euid) ||
	    (access->process && is_closed_to_its_user(cred)))
		access->needs |= PERF_NEEDS_PTRACE;
	put_cred(cred);
}

static bool reads_its_group(struct perf_event *event)
{
	return event->attr.read_format & PERF_FORMAT_GROUP &&
	       (event->attr.sample_type & PERF_SAMPLE_READ || event->attr.inherit_stat);
}

/* @access is to cover the data of an event that took @more. Both are for one task or CPU. */
static int take_on(struct perf_access *access, const struct perf_access *more)
{
	struct perf_access both = *access;

	both.needs |= more->needs & PERF_NEEDS_POLICIES;
	both.caps = cap_combine(both.caps, more->caps);
	both.lockdown |= more->lockdown;
	if (!perf_access_exceeds(&both, access))
		return 0;

	if (access->needs & PERF_ACCESS_FINAL)
		return -EPERM;

	*access = both;
	return 0;
}

static int share_with(struct perf_event *event, struct perf_event *member)
{
	bool leads = member == event->group_leader;

	if (reads_its_group(event) || (leads && event->attr.aux_sample_size))
		take_on(current->perf_access, &member->access);

	if (reads_its_group(member) || (leads && event->attr.aux_output))
		return take_on(&member->access, current->perf_access);
	return 0;
}

/* In a group, counts and AUX data get from one event into the buffer of another. */
int perf_access_join_group(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *sibling;
	int err;

	if (leader == event)
		return 0;

	err = share_with(event, leader);
	for_each_sibling_event(sibling, leader)
		err = err ?: share_with(event, sibling);
	return err;
}

/* @event has passed all checks. */
void perf_access_keep(struct perf_event *event)
{
	struct perf_access *access = &event->access;
	struct task_struct *task = event->hw.target;

	*access = *current->perf_access;

	if (!is_kernel_event(event)) {
		access->opener = get_current_cred();
		if (task)
			record_task(access, task);
		return;
	}

	/* Only the driver has checked a kernel counter, so assume the most of the rest. */
	access->needs |= PERF_NEEDS_OPEN | PERF_NEEDS_KERNEL | (task ? PERF_NEEDS_ANY_TASK : 0);
	if (event->attr.namespaces)
		cap_raise(access->caps, CAP_PERFMON);
	if (event->attr.sample_type & PERF_SAMPLE_REGS_INTR)
		access->lockdown |= BIT_ULL(LOCKDOWN_PERF);
}

void perf_event_free_access(struct perf_event *event)
{
	perf_access_free(&event->access);
}

/*
 * A change of attributes is checked too: a breakpoint can move into the kernel.
 * Once a buffer has relied on the record, only the capabilities in it may be used.
 */
int perf_access_modify(struct perf_event *event, struct perf_event_attr *attr,
		       int (*modify)(struct perf_event *event, struct perf_event_attr *attr))
{
	const struct cred *old;
	struct cred *cred;
	int err;

	lockdep_assert_held(&event->ctx->mutex);

	if (!(event->access.needs & PERF_ACCESS_FINAL)) {
		CLASS(perf_checks, outer)(&event->access);

		return modify(event, attr);
	}

	cred = prepare_creds();
	if (!cred)
		return -ENOMEM;

	cred->cap_effective = cap_intersect(cred->cap_effective, event->access.caps);
	old = override_creds(cred);
	err = modify(event, attr);
	revert_creds(old);
	put_cred(cred);
	return err;
}

static bool is_system_call(struct perf_event *event)
{
#ifdef CONFIG_EVENT_TRACING
	return event->tp_event && event->tp_event->flags & TRACE_EVENT_FL_CAP_ANY &&
	       event->attach_state & PERF_ATTACH_TASK;
#else
	return false;
#endif
}

/* Anyone can count a tracepoint, but the descriptor would also show its format. */
static unsigned int format_needs(struct perf_event *event)
{
#ifdef CONFIG_EVENT_TRACING
	if (event->tp_event && !is_system_call(event) && !perf_allow_tracepoint())
		return PERF_NEEDS_TRACEPOINT;
#endif
	return 0;
}

static bool same_user(const struct cred *a, const struct cred *b)
{
	return uid_eq(a->uid, b->uid) && gid_eq(a->gid, b->gid) && a->user_ns == b->user_ns;
}

/* Raise @access for @event, which the current task attaches. Takes no reference. */
void perf_access_add_event(struct perf_access *access, struct perf_event *event)
{
	const struct perf_access *more = &event->access;

	access->needs |= (more->needs & ~PERF_ACCESS_FINAL) | format_needs(event);
	access->caps = cap_combine(access->caps, more->caps);
	access->lockdown |= more->lockdown;
	access->task_caps = cap_combine(access->task_caps, more->task_caps);

	if (!(more->needs & PERF_NEEDS_OWNER))
		return;

	if (!access->opener) {
		access->opener = more->opener;
		access->process = more->process;
	}
	if (!same_user(access->opener, more->opener))
		access->needs |= PERF_NEEDS_ANY_TASK;
	if (access->process != more->process)
		access->process = NULL;
}

/* Whether a reader who has met @old could fail @new. */
bool perf_access_exceeds(const struct perf_access *new, const struct perf_access *old)
{
	/* It may have been let in as that process. */
	if (old->process && !new->process &&
	    (new->needs & PERF_NEEDS_PTRACE || !cap_isclear(new->task_caps)))
		return true;

	return new->needs & ~old->needs || new->lockdown & ~old->lockdown ||
	       !cap_issubset(new->caps, old->caps) || !cap_issubset(new->task_caps, old->task_caps);
}

/* @access is that of @held, with events added. */
void perf_held_raise_access(struct perf_held *held, const struct perf_access *access)
{
	lockdep_assert_held(&held->lock);

	get_cred(access->opener);
	get_pid(access->process);
	perf_access_free(&held->access);
	held->access = *access;

	if (held->source && held->source->set_caps)
		held->source->set_caps(held, access->caps);
}

/* Such records are made in the kernel, but tell only what the task did. */
static bool hides_the_kernel(struct perf_event *event)
{
	const u64 plain = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			  PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	const struct perf_event_attr *attr = &event->attr;

	if (attr->text_poke)
		return false;

	if (is_system_call(event))
		return !(attr->sample_type & ~(plain | PERF_SAMPLE_RAW));

	return event->pmu->aux_scrub && attr->exclude_kernel &&
	       !(attr->sample_type & ~(plain | PERF_SAMPLE_IP));
}

/* What a copy of a task's own buffer asks of a reader who may ptrace the task. */
void perf_access_of_thread(struct perf_access *access, struct perf_event *event)
{
	*access = (struct perf_access){
		.needs		= (event->access.needs & PERF_NEEDS_POLICIES & ~PERF_NEEDS_OPEN) |
				  format_needs(event),
		.caps		= event->access.caps,
		.lockdown	= event->access.lockdown,
	};

	if (hides_the_kernel(event))
		access->needs &= ~PERF_NEEDS_KERNEL;

	/* Those records have the addresses of the task's BPF programs. */
	if (event->attr.ksymbol)
		access->needs |= PERF_NEEDS_KERNEL;
}

static int check_policies(unsigned int needs)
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
	return err;
}

static int check_lockdown(u64 reasons)
{
	int err = 0;

	for (; reasons && !err; reasons &= reasons - 1)
		err = security_locked_down(__ffs64(reasons));
	return err;
}

static bool has_caps(kernel_cap_t caps)
{
	int cap;

	for (cap = 0; cap <= CAP_LAST_CAP; cap++) {
		if (cap_raised(caps, cap) &&
		    !(cap == CAP_PERFMON ? perfmon_capable() : capable(cap)))
			return false;
	}
	return true;
}

/*
 * After an exec the same pid is another program, with new credentials. Those will do
 * only if they could ptrace anyway, as when root has merely changed its effective uid.
 */
static bool is_the_recorded_process(const struct perf_access *access)
{
	const struct cred *cred = current_cred();

	return access->process == task_tgid(current) &&
	       (cred == access->opener || cap_raised(cred->cap_permitted, CAP_SYS_PTRACE));
}

static bool may_see_tasks(const struct perf_access *access)
{
	const struct cred *cred = current_cred(), *opener = access->opener;

	if (access->needs & PERF_NEEDS_ANY_TASK)
		return perfmon_capable();

	if (!(access->needs & PERF_NEEDS_OWNER))
		return true;

	if (same_user(cred, opener) &&
	    (is_the_recorded_process(access) ||
	     (!(access->needs & PERF_NEEDS_PTRACE) &&
	      cap_issubset(access->task_caps, cred->cap_permitted))))
		return true;

	return perfmon_capable() || ns_capable(opener->user_ns, CAP_SYS_PTRACE);
}

int perf_access_check(const struct perf_access *access)
{
	int err = check_policies(access->needs) ?: check_lockdown(access->lockdown);

	if (err)
		return err;

	return has_caps(access->caps) && may_see_tasks(access) ? 0 : -EACCES;
}

/* While a buffer has a reader, it takes no event that needs more. */
int perf_buffer_add_reader(struct perf_buffer *rb)
{
	struct perf_held *held = rb->held;
	struct perf_access access;
	struct perf_event *event;
	unsigned long index;
	int err;

	guard(mutex)(&held->lock);

	access = perf_held_access(held);
	err = perf_access_check(&access);
	if (err)
		return err;

	/* Events come and go under the lock. */
	xa_for_each_marked(&held->events, index, event, PERF_EVENT_DISTINCT) {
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
