// SPDX-License-Identifier: GPL-2.0
/*
 * The Intel PT flight recorder, /sys/fs/perf/pt.
 *
 * It is an ordinary user of the PT driver, with the buffers of pt_log.c.
 *
 * PT has one owner at a time, and a disabled event still owns it. So to stop,
 * or to make way for a privileged user, the recorder releases its PT events
 * and keeps the buffers.
 *
 * Requests only change what is wanted. A worker makes it so, since an event
 * takes its privileges and pid namespace from its creator, and cannot be
 * created in a hotplug callback.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/capability.h>
#include <linux/perf_crash.h>
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include <asm/intel_pt.h>

#include "pt.h"
#include "pt_recorder.h"

/* Long enough for a tool to open its next event. */
#define RESUME_DELAY	(HZ / 2)

struct pt_cpu {
	struct perf_event	*trace;		/* NULL unless it owns PT */
	bool			stopped;
	int			err;		/* of the last try to start */
};

static DEFINE_PER_CPU(struct pt_cpu, pt_cpus);

/* For everything here. Taken before any perf lock, and the hotplug lock. */
static DEFINE_MUTEX(recorder_mutex);
static struct pt_options options;
static struct perf_log *pt_log;		/* while options.size is not 0 */
static struct pmu *pt_pmu;
static unsigned int nr_borrowers;	/* inside perf_event_open() */
static bool waiting;			/* for the hardware; read without the lock */

static void recorder_work_fn(struct work_struct *work);
static DECLARE_DELAYED_WORK(recorder_work, recorder_work_fn);

static void recorder_kick(unsigned long delay)
{
	/* Frozen, so that it does not meet CPUs that suspend is unplugging. */
	mod_delayed_work(system_freezable_wq, &recorder_work, delay);
}

static struct perf_buffer *trace_buffer(int cpu)
{
	return pt_log ? perf_log_buffer(pt_log, cpu, RING_TRACE) : NULL;
}

static void release_trace(struct pt_cpu *pc)
{
	if (pc->trace)
		perf_event_release_kernel(pc->trace);
	pc->trace = NULL;
}

/* The sideband rests while the trace does, so that it goes on covering it. */
static void set_state(int cpu, u32 state)
{
	u32 others = (PERF_BUFFER_STATE_STOPPED | PERF_BUFFER_STATE_LENT) & ~state;

	perf_buffer_set_state(trace_buffer(cpu), state, others);
	perf_buffer_set_state(perf_log_buffer(pt_log, cpu, RING_TASKS), state, others);
}

static void stop_cpu(struct pt_cpu *pc, int cpu)
{
	pc->stopped = true;
	pc->err = 0;
	release_trace(pc);
	set_state(cpu, PERF_BUFFER_STATE_STOPPED);
}

void arch_perf_stop_trace(bool dying)
{
	static DEFINE_PER_CPU(bool, stopping);
	struct perf_output_handle *handle;
	struct perf_event *event;

	guard(irqsave)();

	/* What caused the crash may have hit these structures too. Fault only once. */
	if (this_cpu_xchg(stopping, true))
		return;

	handle = intel_pt_handle();
	event = handle->event;

	if (event && dying && (event->parent ?: event)->has_held_buffer)
		perf_buffer_mark_crashed(handle->rb);

	/* A kernel that goes on must not have the driver's own start or stop cut in two. */
	if (perf_aux_output_frozen(handle) &&
	    (dying || READ_ONCE(container_of(handle, struct pt, handle)->pause_allowed)))
		cpu_emergency_stop_pt();

	this_cpu_write(stopping, false);
}

static bool has_log(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		if (trace_buffer(cpu))
			return true;
	}
	return false;
}

static bool is_log_stopped(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		if (trace_buffer(cpu) && !per_cpu(pt_cpus, cpu).stopped)
			return false;
	}
	return has_log();
}

/* A CPU with no buffer yet has no file by which to stop it, so it follows the others. */
static bool wants_trace(struct pt_cpu *pc, int cpu, bool log_stopped)
{
	return options.size && cpumask_test_cpu(cpu, &options.cpus) &&
	       !(trace_buffer(cpu) ? pc->stopped : log_stopped);
}

static int start_cpu(struct pt_cpu *pc, int cpu)
{
	struct perf_event *event;

	if (nr_borrowers)
		return -EBUSY;

	event = pt_log_open_trace(pt_log, cpu, &options);
	if (IS_ERR(event))
		return PTR_ERR(event);

	pc->trace = event;
	set_state(cpu, 0);
	perf_event_enable(pc->trace);
	return 0;
}

static void recorder_work_fn(struct work_struct *work)
{
	bool busy = false, log_stopped;
	int cpu;

	guard(mutex)(&recorder_mutex);

	log_stopped = is_log_stopped();

	/* First, so that we hear of an owner who leaves while we try. */
	WRITE_ONCE(waiting, true);
	smp_mb(); /* matches pt_recorder_hardware_free() */

	for_each_possible_cpu(cpu) {
		struct pt_cpu *pc = per_cpu_ptr(&pt_cpus, cpu);
		int err;

		if (pc->trace || !wants_trace(pc, cpu, log_stopped))
			continue;

		err = cpu_online(cpu) ? start_cpu(pc, cpu) : -ENODEV;
		if (err == -EBUSY) {
			busy = true;
			if (trace_buffer(cpu))
				set_state(cpu, PERF_BUFFER_STATE_LENT);
		} else if (err == -ENODEV) {
			/* Offline. It starts when it is back. */
			err = 0;
			if (trace_buffer(cpu))
				set_state(cpu, 0);
		} else if (err && err != pc->err) {
			pr_err("cannot start Intel PT on CPU %d: error %d\n", cpu, err);
		}
		pc->err = err;
	}

	WRITE_ONCE(waiting, busy);
}

/* Returns the first error, on @only or, with -1, on any CPU. */
static int recorder_sync(int only)
{
	int cpu;

	recorder_kick(0);
	flush_delayed_work(&recorder_work);

	guard(mutex)(&recorder_mutex);
	for_each_possible_cpu(cpu) {
		if ((only == -1 || only == cpu) && per_cpu(pt_cpus, cpu).err)
			return per_cpu(pt_cpus, cpu).err;
	}
	return 0;
}

static int recorder_set_stopped(struct perf_buffer *rb, bool stop)
{
	int cpu = perf_buffer_cpu(rb);
	struct pt_cpu *pc = per_cpu_ptr(&pt_cpus, cpu);

	scoped_guard(mutex, &recorder_mutex) {
		/* The other two follow this one, and a replaced log has ended. */
		if (rb != trace_buffer(cpu))
			return 0;

		if (stop) {
			stop_cpu(pc, cpu);
			return 0;
		}
		pc->stopped = false;
	}

	return recorder_sync(cpu);
}

static const struct perf_buffer_ops recorder_ops = {
	.set_stopped	= recorder_set_stopped,
};

static void release_hardware(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct pt_cpu *pc = per_cpu_ptr(&pt_cpus, cpu);

		if (pc->trace) {
			release_trace(pc);
			set_state(cpu, PERF_BUFFER_STATE_LENT);
		}
	}
}

/* pmu::borrow(): someone is about to open a PT event. */
static int recorder_borrow(void)
{
	bool wanted = false, log_stopped;
	int cpu;

	guard(mutex)(&recorder_mutex);

	log_stopped = is_log_stopped();
	for_each_possible_cpu(cpu)
		wanted |= wants_trace(per_cpu_ptr(&pt_cpus, cpu), cpu, log_stopped);

	/* Also while it is lent, or anyone could keep it from coming back. */
	if (wanted && !perfmon_capable())
		return -EBUSY;

	/* All CPUs, because a per-task event excludes every CPU-wide one. */
	release_hardware();
	nr_borrowers++;
	return 0;
}

/* pmu::borrowed(): that event now exists, or never will. */
static void recorder_borrowed(void)
{
	guard(mutex)(&recorder_mutex);

	if (!--nr_borrowers && options.size)
		recorder_kick(RESUME_DELAY);
}

/* An event that kept PT from us, for itself or for LBR or BTS, is gone. */
void pt_recorder_hardware_free(void)
{
	smp_mb(); /* matches recorder_work_fn() */

	/* Our own failed attempts end here too. And anyone can, so never postpone. */
	if (READ_ONCE(waiting) && current_work() != &recorder_work.work)
		queue_delayed_work(system_freezable_wq, &recorder_work, RESUME_DELAY);
}

static void recorder_cpu_online(unsigned int cpu)
{
	recorder_kick(0);
}

static const struct perf_log_ops log_ops = {
	.cpu_online	= recorder_cpu_online,
	.buffer		= &recorder_ops,
};

static void remove_log(void)
{
	int cpu;

	perf_buffer_follow_modules(PERF_MODULES_OF_TRACE, NULL);

	for_each_possible_cpu(cpu) {
		release_trace(per_cpu_ptr(&pt_cpus, cpu));
		per_cpu(pt_cpus, cpu) = (struct pt_cpu){};
	}
	perf_log_destroy(pt_log);
	pt_log = NULL;
	WRITE_ONCE(options.size, 0);
}

/* Make all that a log of @new needs, in ordinary memory, with no file. */
static struct perf_log *try_log(const struct pt_options *new)
{
	struct perf_event *event;
	struct perf_log *log;
	int cpu;

	if (nr_borrowers)
		return ERR_PTR(-EBUSY);

	release_hardware();

	log = pt_log_create(new, &log_ops);
	if (IS_ERR(log))
		return log;

	for_each_cpu_and(cpu, &new->cpus, cpu_online_mask) {
		event = pt_log_open_trace(log, cpu, new);

		/* A CPU that has just gone offline gets the rest when it is back. */
		if (!IS_ERR(event)) {
			perf_event_release_kernel(event);
		} else if (event != ERR_PTR(-ENODEV)) {
			perf_log_destroy(log);
			return ERR_CAST(event);
		}
	}
	return log;
}

static int install_log(struct perf_log *log, const struct pt_options *new)
{
	struct perf_buffer *text = NULL;
	int cpu, err;

	err = perf_log_publish(log);
	if (err) {
		perf_log_destroy(log);
		return err;
	}

	pt_log = log;
	options = *new;
	for_each_possible_cpu(cpu)
		text = text ?: perf_log_buffer(log, cpu, RING_TEXT);
	perf_buffer_follow_modules(PERF_MODULES_OF_TRACE, text);
	return 0;
}

/* The old log may hold what the operator is after, so it goes only for one that works. */
static int replace_log(struct pt_options *new)
{
	struct perf_log *log;
	unsigned long size;

	guard(mutex)(&recorder_mutex);

	log = new->size && has_log() ? try_log(new) : NULL;
	if (IS_ERR(log))
		return PTR_ERR(log);

	remove_log();
	if (!new->size)
		return 0;

	/* In surviving RAM, the new log needs the room that the old one had. */
	size = new->buffer_flags ? pt_log_surviving_size(new) : 0;
	if (size) {
		perf_log_destroy(log);
		log = NULL;
		new->buffer_flags = PERF_BUFFER_SURVIVE;
		if (size < new->size)
			pt_options_shrink(new, size);
	}

	log = log ?: pt_log_create(new, &log_ops);
	return IS_ERR(log) ? PTR_ERR(log) : install_log(log, new);
}

struct replacement {
	struct work_struct	work;
	struct pt_options	*new;
	int			err;
};

static void replace_work_fn(struct work_struct *work)
{
	struct replacement *replacement = container_of(work, struct replacement, work);

	replacement->err = replace_log(replacement->new);
}

static int replace_in_worker(struct pt_options *new)
{
	struct replacement replacement = { .new = new };

	INIT_WORK_ONSTACK(&replacement.work, replace_work_fn);
	queue_work(system_freezable_wq, &replacement.work);
	flush_work(&replacement.work);
	destroy_work_on_stack(&replacement.work);
	return replacement.err;
}

/* Replace the log. If there is one, a failure leaves it as it was. */
int pt_recorder_configure(const char *text)
{
	struct pt_options *new __free(kfree) = kmalloc(sizeof(*new), GFP_KERNEL);
	int err, start_err;

	if (!new)
		return -ENOMEM;

	err = pt_options_parse(new, text);
	if (err)
		return err;

	if (!pt_pmu)
		return new->size ? -ENODEV : 0;

	new->pmu_type = pt_pmu->type;
	err = replace_in_worker(new);
	start_err = recorder_sync(-1);
	if (err)
		return err;

	/* Hardware that is busy will come free. Otherwise, all CPUs or none. */
	if (start_err && start_err != -EBUSY) {
		guard(mutex)(&recorder_mutex);
		remove_log();
	}
	return start_err;
}

/* What is in force, in the form that pt_recorder_configure() takes. */
int pt_recorder_show(char *page)
{
	guard(mutex)(&recorder_mutex);

	if (!options.size)
		return sysfs_emit(page, "0\n");

	return sysfs_emit(page, "%s%s\n", options.size_text, options.accepted);
}

bool pt_recorder_available(void)
{
	return pt_pmu;
}

void __init pt_recorder_register(struct pmu *pmu)
{
	pt_pmu = pmu;
	pmu->borrowed = recorder_borrowed;
	pmu->borrow = recorder_borrow;
}
