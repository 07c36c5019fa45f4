// SPDX-License-Identifier: GPL-2.0
/*
 * The Intel PT flight recorder, /sys/fs/perf/pt.
 *
 * It is an ordinary user of the PT driver, with three buffers for each CPU.
 * One that is not traced has the last two.
 *
 *   cpuN	the trace, and the context switches that say whose it is
 *   cpuN.tasks	names and mappings, which the switches would evict
 *   cpuN.text	changes to the kernel's text, also while the trace is stopped:
 *		a reader has to undo them in the text that it copies later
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
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include <asm/intel_pt.h>

#include "pt_recorder.h"

/* Long enough for a tool to open its next event. */
#define RESUME_DELAY	(HZ / 2)

enum pt_ring { RING_TRACE, RING_TASKS, RING_TEXT, NR_RINGS };

static const char *const ring_suffix[NR_RINGS] = { "", ".tasks", ".text" };

struct pt_cpu {
	struct perf_buffer	*rb[NR_RINGS];
	struct perf_event	*sideband[NR_RINGS];
	struct perf_event	*trace;		/* NULL unless it owns PT */
	u64			trace_id;
	bool			stopped;
	int			err;		/* of the last try to start */
};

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

static struct perf_event_attr base_attr(u32 type, u64 config)
{
	return (struct perf_event_attr){
		.type		= type,
		.size		= sizeof(struct perf_event_attr),
		.config		= config,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
				  PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		.sample_id_all	= 1,
		.write_backward	= 1,
		.exclude_hv	= 1,
	};
}

static struct perf_event_attr sideband_attr(enum pt_ring ring)
{
	struct perf_event_attr attr = base_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.context_switch = ring == RING_TRACE;
	if (ring == RING_TASKS) {
		attr.comm = 1;
		attr.comm_exec = 1;
		attr.task = 1;
		attr.mmap = options.user;
		attr.mmap2 = options.user;
	} else if (ring == RING_TEXT) {
		attr.ksymbol = 1;
		attr.text_poke = 1;
	}
	return attr;
}

/* A switch takes 96 bytes here, and more than twice that in a kernel trace. */
static int data_pages(enum pt_ring ring)
{
	return max(options.size / (ring == RING_TRACE ? 2 : 8), SZ_32K) >> PAGE_SHIFT;
}

static void release_trace(struct pt_cpu *pc)
{
	if (pc->trace)
		perf_event_release_kernel(pc->trace);
	pc->trace = NULL;
}

/* A new buffer goes to RAM that survives a reset, if there is room. */
static struct perf_event *create_event(struct perf_event_attr *attr, int cpu,
				       struct perf_buffer_params *params)
{
	struct perf_event *event;

	params->flags = params->buffer ? 0 : PERF_BUFFER_SURVIVE;
	event = perf_event_create_kernel_counter_with_buffer(attr, cpu, NULL, params);
	if (event == ERR_PTR(-ENOSPC) && params->flags)
		pr_warn_once("perfbuf.mem= is full: the pt log of CPU %d will not survive\n", cpu);
	else if (event != ERR_PTR(-ENXIO))
		return event;

	params->flags = 0;
	return perf_event_create_kernel_counter_with_buffer(attr, cpu, NULL, params);
}

/* The event starts disabled. The first one brings the buffer. */
static int create_trace(struct pt_cpu *pc, int cpu)
{
	struct perf_event_attr attr = base_attr(pt_pmu->type, options.config);
	struct perf_buffer_params params = { .buffer = pc->rb[RING_TRACE], .id = pc->trace_id };
	struct perf_event *event;
	int err;

	attr.disabled = 1;
	attr.pinned = 1;
	attr.exclude_kernel = !options.kernel;
	attr.exclude_user = !options.user;

	if (!params.buffer) {
		params.nr_pages = data_pages(RING_TRACE);
		params.nr_aux_pages = options.size >> PAGE_SHIFT;
	}

	event = create_event(&attr, cpu, &params);
	if (IS_ERR(event))
		return PTR_ERR(event);

	pc->trace = event;
	pc->trace_id = event->id;
	if (!params.buffer)
		pc->rb[RING_TRACE] = perf_event_get_buffer(event);

	err = options.nr_filters ? perf_event_set_kernel_filter(event, options.filters) : 0;
	if (err)
		release_trace(pc);
	return err;
}

static int create_sideband(struct pt_cpu *pc, int cpu, enum pt_ring ring)
{
	struct perf_buffer_params params = { .buffer = pc->rb[ring] };
	struct perf_event_attr attr = sideband_attr(ring);
	struct perf_event *event;

	if (!params.buffer)
		params.nr_pages = data_pages(ring);

	event = create_event(&attr, cpu, &params);
	if (IS_ERR(event))
		return PTR_ERR(event);

	pc->sideband[ring] = event;
	if (!params.buffer)
		pc->rb[ring] = perf_event_get_buffer(event);
	return 0;
}

static void destroy_ring(struct pt_cpu *pc, enum pt_ring ring)
{
	if (ring == RING_TRACE) {
		release_trace(pc);
		pc->trace_id = 0;
	}
	if (pc->sideband[ring])
		perf_event_release_kernel(pc->sideband[ring]);
	if (pc->rb[ring])
		perf_buffer_unpublish(pc->rb[ring]);
	perf_buffer_put(pc->rb[ring]);

	pc->sideband[ring] = NULL;
	pc->rb[ring] = NULL;
}

static const struct perf_buffer_ops recorder_ops;

static int create_ring(struct pt_cpu *pc, int cpu, enum pt_ring ring)
{
	char name[32];
	int err = 0;

	if (pc->rb[ring])
		return 0;

	if (ring == RING_TRACE)
		err = create_trace(pc, cpu);
	if (!err)
		err = create_sideband(pc, cpu, ring);
	if (!err) {
		snprintf(name, sizeof(name), "cpu%d%s", cpu, ring_suffix[ring]);
		perf_buffer_set_ops(pc->rb[ring], &recorder_ops);
		err = perf_buffer_publish(pc->rb[ring], "pt", name, 0600);
	}
	if (err) {
		destroy_ring(pc, ring);
		return err;
	}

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
	release_trace(pc);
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
	err = create_ring(pc, cpu, RING_TEXT) ?: create_ring(pc, cpu, RING_TASKS);
	if (err || !wants_trace(pc, cpu))
		return err;

	if (nr_borrowers)
		return -EBUSY;

	err = pc->rb[RING_TRACE] ? create_trace(pc, cpu) : create_ring(pc, cpu, RING_TRACE);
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
	for_each_possible_cpu(cpu) {
		struct pt_cpu *pc = per_cpu_ptr(&pt_cpus, cpu);

		if (pc->trace) {
			release_trace(pc);
			set_state(pc, PERF_BUFFER_STATE_LENT);
		}
	}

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

static void recorder_replace(const struct pt_options *new)
{
	int cpu, ring;

	guard(mutex)(&recorder_mutex);

	perf_buffer_follow_modules(NULL);
	follows_modules = false;
	WRITE_ONCE(oopsed, 0);

	for_each_possible_cpu(cpu) {
		struct pt_cpu *pc = per_cpu_ptr(&pt_cpus, cpu);

		for (ring = 0; ring < NR_RINGS; ring++)
			destroy_ring(pc, ring);
		memset(pc, 0, sizeof(*pc));
	}
	options = *new;
}

/* Replace the log. */
int pt_recorder_configure(const char *text)
{
	struct pt_options *new __free(kfree) = kmalloc(sizeof(*new), GFP_KERNEL);
	int err;

	if (!new)
		return -ENOMEM;

	err = pt_options_parse(new, text);
	if (err)
		return err;

	if (!pt_pmu)
		return new->size ? -ENODEV : 0;

	recorder_replace(new);
	err = recorder_sync(-1);

	/* Hardware that is busy will come free. Otherwise, all CPUs or none. */
	if (err && err != -EBUSY) {
		memset(new, 0, sizeof(*new));
		recorder_replace(new);
	}
	return err;
}

/* What is in force, in the form that pt_recorder_configure() takes. */
int pt_recorder_show(char *page)
{
	guard(mutex)(&recorder_mutex);

	return sysfs_emit(page, "%s\n", options.size ? options.accepted : "0");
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
