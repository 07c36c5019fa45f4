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
#include <linux/cpuhotplug.h>
#include <linux/irq_work.h>
#include <linux/perf_crash.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include <asm/intel_pt.h>

#include "pt_recorder.h"

/* Long enough for a tool to open its next event. */
#define RESUME_DELAY	(HZ / 2)

static const char *const ring_suffix[NR_RINGS] = { "", ".tasks", ".text" };

static DEFINE_PER_CPU(struct pt_cpu, pt_cpus);

/* For everything here. Taken before any perf lock, and the hotplug lock. */
static DEFINE_MUTEX(recorder_mutex);
static struct pt_options options;
static struct pmu *pt_pmu;
static unsigned int nr_borrowers;	/* inside perf_event_open() */
static bool waiting;			/* for the hardware; read without the lock */
static bool follows_modules;

/* There was an oops, and the other CPUs are yet to be stopped. Set with no lock. */
static int oopsed;

static void recorder_work_fn(struct work_struct *work);
static DECLARE_DELAYED_WORK(recorder_work, recorder_work_fn);

static void recorder_kick(unsigned long delay)
{
	/* Frozen, so that it does not meet CPUs that suspend is unplugging. */
	mod_delayed_work(system_freezable_wq, &recorder_work, delay);
}

static const struct perf_buffer_ops recorder_ops;

/* Create it and its file, unless they exist. */
static int publish_ring(struct pt_cpu *pc, int cpu, enum pt_ring ring)
{
	char name[32];
	int err;

	if (pc->published[ring])
		return 0;

	err = pt_create_ring(pc, cpu, ring, &options);
	if (err)
		return err;

	snprintf(name, sizeof(name), "cpu%d%s", cpu, ring_suffix[ring]);
	perf_buffer_set_ops(pc->rb[ring], &recorder_ops);
	err = perf_buffer_publish(pc->rb[ring], "pt", name, 0600);
	if (err) {
		pt_destroy_ring(pc, ring);
		return err;
	}
	pc->published[ring] = true;

	if (ring == RING_TEXT && !follows_modules) {
		perf_buffer_follow_modules(pc->rb[ring]);
		follows_modules = true;
	}
	return 0;
}

/* The sideband rests while the trace does, so that it goes on covering it. */
static void set_state(struct pt_cpu *pc, u32 state)
{
	u32 others = (PERF_BUFFER_STATE_STOPPED | PERF_BUFFER_STATE_LENT) & ~state;

	if (!(state & PERF_BUFFER_STATE_STOPPED))
		others |= PERF_BUFFER_STATE_CRASHED;

	perf_buffer_set_state(pc->rb[RING_TRACE], state, others);
	perf_buffer_set_state(pc->rb[RING_TASKS], state, others);
}

static void stop_cpu(struct pt_cpu *pc)
{
	pc->stopped = true;
	pc->err = 0;
	pt_release_trace(pc);
	set_state(pc, PERF_BUFFER_STATE_STOPPED);
}

/* The kernel has survived an oops. Keep what every CPU was doing. */
static void stop_after_oops(void)
{
	int cpu;

	lockdep_assert_held(&recorder_mutex);

	if (!xchg(&oopsed, 0))
		return;

	for_each_possible_cpu(cpu) {
		struct pt_cpu *pc = per_cpu_ptr(&pt_cpus, cpu);

		if (pc->rb[RING_TRACE] && !pc->stopped) {
			stop_cpu(pc);
			perf_buffer_mark_crashed(pc->rb[RING_TRACE]);
		}
	}
}

static void oops_irq_work_fn(struct irq_work *work)
{
	recorder_kick(0);
}

static DEFINE_IRQ_WORK(oops_irq_work, oops_irq_work_fn);

void arch_perf_crash_stop(bool fatal)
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

	/* Only a dying kernel takes a trace away from anyone else. */
	if (event && (event == this_cpu_read(pt_cpus.trace) ||
		      (fatal && (event->parent ?: event)->has_held_buffer))) {
		/* Even if perf starts the event again, it writes nothing. */
		WRITE_ONCE(event->hw.aux_paused, 1);
		perf_buffer_mark_crashed(handle->rb);
		cpu_emergency_stop_pt();
	}

	if (!fatal && READ_ONCE(options.size) && !xchg(&oopsed, 1))
		irq_work_queue(&oops_irq_work);

	this_cpu_write(stopping, false);
}

static bool wants_trace(struct pt_cpu *pc, int cpu)
{
	return options.size && cpumask_test_cpu(cpu, &options.cpus) && !pc->stopped;
}

static int start_cpu(struct pt_cpu *pc, int cpu)
{
	int err;

	/* What happens on a CPU that is not traced matters to those that are. */
	err = publish_ring(pc, cpu, RING_TEXT) ?: publish_ring(pc, cpu, RING_TASKS);
	if (err || !wants_trace(pc, cpu))
		return err;

	if (nr_borrowers)
		return -EBUSY;

	if (pc->rb[RING_TRACE])
		err = pt_create_trace(pc, cpu, &options);
	err = err ?: publish_ring(pc, cpu, RING_TRACE);
	if (err)
		return err;

	set_state(pc, 0);
	perf_event_enable(pc->trace);
	return 0;
}

static void recorder_work_fn(struct work_struct *work)
{
	bool busy = false;
	int cpu;

	guard(mutex)(&recorder_mutex);

	stop_after_oops();

	/* First, so that we hear of an owner who leaves while we try. */
	WRITE_ONCE(waiting, true);
	smp_mb(); /* matches pt_recorder_hardware_free() */

	for_each_possible_cpu(cpu) {
		struct pt_cpu *pc = per_cpu_ptr(&pt_cpus, cpu);
		int err;

		if (!options.size || pc->trace || pc->stopped)
			continue;

		err = cpu_online(cpu) ? start_cpu(pc, cpu) : -ENODEV;
		if (err == -EBUSY) {
			busy = true;
			if (pc->rb[RING_TRACE])
				set_state(pc, PERF_BUFFER_STATE_LENT);
		} else if (err == -ENODEV) {
			/* Offline. It starts when it is back. */
			err = 0;
			if (pc->rb[RING_TRACE])
				set_state(pc, 0);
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
		if (rb != pc->rb[RING_TRACE])
			return 0;

		stop_after_oops();
		if (stop) {
			stop_cpu(pc);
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
			pt_release_trace(pc);
			set_state(pc, PERF_BUFFER_STATE_LENT);
		}
	}
}

/* pmu::borrow(): someone is about to open a PT event. */
static int recorder_borrow(void)
{
	bool wanted = false;
	int cpu;

	guard(mutex)(&recorder_mutex);

	for_each_possible_cpu(cpu)
		wanted |= wants_trace(per_cpu_ptr(&pt_cpus, cpu), cpu);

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

static int recorder_cpu_online(unsigned int cpu)
{
	if (READ_ONCE(options.size))
		recorder_kick(0);
	return 0;
}

static void remove_log(void)
{
	int cpu;

	perf_buffer_follow_modules(NULL);
	follows_modules = false;
	WRITE_ONCE(oopsed, 0);

	for_each_possible_cpu(cpu)
		pt_destroy_cpu(per_cpu_ptr(&pt_cpus, cpu));
	WRITE_ONCE(options.size, 0);
}

static bool has_log(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		if (per_cpu(pt_cpus, cpu).rb[RING_TRACE])
			return true;
	}
	return false;
}

/* Make all that a log of @new needs, in ordinary memory, with no file. */
static int try_log(struct pt_cpu *cpus, const struct pt_options *new)
{
	int cpu, err;

	if (nr_borrowers)
		return -EBUSY;

	stop_after_oops();
	release_hardware();

	for_each_online_cpu(cpu) {
		struct pt_cpu *pc = &cpus[cpu];

		err = pt_create_ring(pc, cpu, RING_TEXT, new) ?:
		      pt_create_ring(pc, cpu, RING_TASKS, new);
		if (!err && cpumask_test_cpu(cpu, &new->cpus))
			err = pt_create_ring(pc, cpu, RING_TRACE, new);

		/* A CPU that has just gone offline gets the rest when it is back. */
		if (err && err != -ENODEV)
			return err;
		pt_release_trace(pc);
	}
	return 0;
}

/* The old log may hold what the operator is after, so it goes only for one that works. */
static int replace_log(struct pt_options *new)
{
	struct pt_cpu *tried __free(kvfree) = kvcalloc(nr_cpu_ids, sizeof(*tried), GFP_KERNEL);
	unsigned long size = 0;
	int cpu, err;

	if (!tried)
		return -ENOMEM;

	guard(mutex)(&recorder_mutex);

	err = new->size && has_log() ? try_log(tried, new) : 0;
	if (!err) {
		remove_log();
		size = new->size && new->buffer_flags ? pt_log_surviving_size(new) : 0;
	}

	/* In surviving RAM, the new log needs the room that the old one had. */
	for_each_possible_cpu(cpu) {
		if (err || size)
			pt_destroy_cpu(&tried[cpu]);
		else
			per_cpu(pt_cpus, cpu) = tried[cpu];
	}
	if (err)
		return err;

	if (size)
		new->buffer_flags = PERF_BUFFER_SURVIVE;
	if (size && size < new->size)
		pt_options_shrink(new, size);
	options = *new;
	return 0;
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

	cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "perf/x86/pt/recorder:online",
				  recorder_cpu_online, NULL);
}
