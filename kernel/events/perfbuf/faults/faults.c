// SPDX-License-Identifier: GPL-2.0
/*
 * What happens at a fault, the most urgent first:
 *
 *   1. The buffers freeze.
 *   2. This CPU's trace stops.
 *   3. An NMI has each other CPU stop its trace, and note where it was.
 *   4. The fault is put into words, for the frozen buffers and for the log of faults.
 *   5. What is to survive a reset is flushed. A panic notifier would not run before kdump.
 *
 * Nothing here takes a lock that it could wait for without end.
 */
#include <linux/cpuhotplug.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/perf_crash.h>
#include <linux/sched.h>
#include <linux/smp.h>
#include <linux/sprintf.h>

#include "../flush.h"
#include "../freeze.h"
#include "faults.h"

/* In perf_asked: what an NMI is to do. BIT(kind) has the CPU report a fault of its own. */
#define ASK_STOP	BIT(16)		/* its trace. Every NMI has this; only the NMI clears it. */
#define ASK_PLACE	BIT(17)

/* A panic that follows a fault this soon finds the other CPUs where that did. */
#define SAME_INCIDENT	(10 * HZ)
#define NMI_PATIENCE_US	USEC_PER_SEC

static DEFINE_PER_CPU(atomic_t, perf_asked);
static DEFINE_PER_CPU(bool, reporting);

static bool ready __ro_after_init;
static atomic_t nr_faults;
static bool dying;
/* From then on no stack is unwound: it could be in the memory that has failed. */
static bool hardware_failed;

/* The last time that the other CPUs were asked for their places */
static u32 asked_number;
static unsigned long asked_at;

/* What takes locks */
static void announce_work_fn(struct irq_work *work)
{
	perf_freeze_announce();
	perf_fault_start_heartbeat();
}

/* A CPU that is stuck never runs its own, so the one that has noticed it calls this too. */
static void announce(void)
{
	static DEFINE_PER_CPU(struct irq_work, work) = IRQ_WORK_INIT(announce_work_fn);

	irq_work_queue(this_cpu_ptr(&work));
}

static void ask(int cpu, unsigned int what)
{
	if (!(atomic_fetch_or(what | ASK_STOP, per_cpu_ptr(&perf_asked, cpu)) & ASK_STOP))
		arch_perf_fault_send_nmi(cpu);
}

static void ask_others(unsigned int what)
{
	int cpu;

	for_each_online_cpu(cpu) {
		if (cpu != smp_processor_id())
			ask(cpu, what);
	}
}

static bool is_fatal(enum perf_fault_kind kind)
{
	if (kind == PERF_FAULT_OOPS)
		return panic_on_oops || in_interrupt() || !current->pid || is_global_init(current);
	return kind == PERF_FAULT_PANIC || kind == PERF_FAULT_HARDWARE;
}

/* An oops passes several hooks, of which the first knows most. Its task does not outlive it. */
static bool is_repeat(enum perf_fault_kind kind)
{
	static struct task_struct *task;
	static pid_t tid;

	if (kind != PERF_FAULT_OOPS)
		return false;
	if (READ_ONCE(task) == current && READ_ONCE(tid) == current->pid)
		return true;

	WRITE_ONCE(task, current);
	WRITE_ONCE(tid, current->pid);
	return false;
}

static bool wants_places(unsigned int frozen, bool fatal)
{
	if (READ_ONCE(hardware_failed) || !perf_fault_log_is_on())
		return false;
	if (!(frozen & PERF_FROZE_PRIVILEGED) && READ_ONCE(asked_number) &&
	    time_before(jiffies, READ_ONCE(asked_at) + SAME_INCIDENT))
		return false;
	return frozen & PERF_FROZE_PRIVILEGED || fatal;
}

/* Steps 1 to 3. Returns PERF_FROZE_* bits. */
static unsigned int freeze_all(struct perf_fault *fault, bool fatal)
{
	unsigned int frozen = 0;

	fault->number = atomic_inc_return(&nr_faults);
	if (fatal)
		WRITE_ONCE(dying, true);

	/* If the list of buffers is what is broken, the oops over that must not come back here. */
	if (perf_fault_freezes(fault->kind) && !this_cpu_xchg(reporting, true)) {
		frozen = perf_freeze(fault, fatal);
		this_cpu_write(reporting, false);
	}
	if (frozen || fatal)
		arch_perf_stop_trace(fatal);

	if (wants_places(frozen, fatal)) {
		WRITE_ONCE(asked_number, fault->number);
		WRITE_ONCE(asked_at, jiffies);
		ask_others(ASK_PLACE);
	} else if (frozen & PERF_FROZE_AUX) {
		ask_others(0);
	}
	return frozen;
}

__printf(2, 0)
static void set_text(struct perf_fault *fault, const char *fmt, va_list args)
{
	va_list copy;
	int length;

	va_copy(copy, args);
	length = vscnprintf(fault->text, sizeof(fault->text), fmt, copy);
	va_end(copy);

	while (length && strchr("\r\n", fault->text[length - 1]))
		fault->text[--length] = '\0';
}

/* With the same care as in freeze_all(). A fatal fault may interrupt the flush for another. */
static noinline void flush_logs(bool fatal)
{
	static DEFINE_PER_CPU(bool, flushing[2]);

	if (this_cpu_xchg(flushing[fatal], true))
		return;

	perf_flush_all(fatal);
	this_cpu_write(flushing[fatal], false);
}

/* Any user can rearm a buffer, so that its freezing is no reason to evict a grave note. */
static void explain(struct perf_fault *fault, unsigned int frozen, bool fatal,
		    const struct perf_fault_place *place)
{
	if (frozen)
		perf_freeze_explain(fault);
	perf_fault_note(fault, (frozen & PERF_FROZE_PRIVILEGED ? PERF_FAULT_FROZE : 0) |
			       (fatal ? PERF_FAULT_FATAL : 0),
			READ_ONCE(hardware_failed) ? &(struct perf_fault_place){} : place);
	flush_logs(fatal);
	if (!fatal)
		announce();
}

__printf(4, 0)
static void report(enum perf_fault_kind kind, struct task_struct *task,
		   const struct perf_fault_place *place, const char *fmt, va_list args)
{
	struct perf_fault fault = { .kind = kind };
	bool fatal = is_fatal(kind);
	unsigned int frozen;

	if (!ready || is_repeat(kind))
		return;

	guard(irqsave)();

	frozen = freeze_all(&fault, fatal);
	fault.cpu = place->task ? task_cpu(place->task) : smp_processor_id();
	perf_fault_set_task(&fault, task);
	set_text(&fault, fmt, args);
	explain(&fault, frozen, fatal, place);
}

/**
 * perf_fault - report a fault of the current task
 * @kind: What has happened. This decides whether the logs freeze.
 * @regs: Where, or NULL for the caller's own place.
 * @fmt: The words for it, as for printf().
 * @...: Its arguments.
 */
noinline void perf_fault(enum perf_fault_kind kind, struct pt_regs *regs, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	report(kind, current, &(struct perf_fault_place){ regs, .caller = regs ? 0 : _RET_IP_ },
	       fmt, args);
	va_end(args);
}

/* The same, at the caller's own place. @args is left as it was. */
noinline void perf_fault_va(enum perf_fault_kind kind, const char *fmt, va_list args)
{
	report(kind, current, &(struct perf_fault_place){ .caller = _RET_IP_ }, fmt, args);
}

/* For a fault of @task, which may be another than the current one, and may be running. */
noinline void perf_fault_of_task(enum perf_fault_kind kind, struct task_struct *task,
				 const char *fmt, ...)
{
	struct perf_fault_place place = {};
	va_list args;

	if (task == current)
		place.caller = _RET_IP_;
	else
		place.task = task;

	va_start(args, fmt);
	report(kind, task, &place, fmt, args);
	va_end(args);
}

/* Returns whether it has done so. Only that CPU can tell its task and its stack. */
static bool have_cpu_report(enum perf_fault_kind kind, int cpu)
{
	atomic_t *asked = per_cpu_ptr(&perf_asked, cpu);

	ask(cpu, BIT(kind));
	for (unsigned int us = 0; us < NMI_PATIENCE_US && atomic_read(asked) & BIT(kind); us++)
		udelay(1);
	return !(atomic_fetch_andnot(BIT(kind), asked) & BIT(kind));
}

/* For a @cpu that is stuck, or -1 if none is known to be. @regs are this CPU's, or NULL. */
void perf_fault_of_cpu(enum perf_fault_kind kind, int cpu, struct pt_regs *regs)
{
	bool can_ask = IS_ENABLED(CONFIG_PERF_FAULTS_NMI) && cpu >= 0 && cpu_online(cpu);
	struct perf_fault fault = { .kind = kind, .cpu = cpu };

	if (!ready || !(perf_fault_log_is_on() || perf_fault_freezes(kind)))
		return;

	guard(irqsave)();

	if (cpu == smp_processor_id())
		return perf_fault(kind, regs, "%s", "");
	if (can_ask && have_cpu_report(kind, cpu))
		return announce();

	perf_fault_set_task(&fault, NULL);
	if (can_ask)
		strscpy(fault.text, "the CPU does not answer");
	else if (cpu < 0)
		strscpy(fault.text, "no CPU is to blame");
	explain(&fault, freeze_all(&fault, false), false, &(struct perf_fault_place){});
}

/* For each CPU that learns of a machine check that is fatal. The panic makes the note. */
noinline void perf_fault_hardware(void)
{
	struct perf_fault fault = { .kind = PERF_FAULT_HARDWARE, .cpu = smp_processor_id() };

	WRITE_ONCE(hardware_failed, true);
	if (!ready || READ_ONCE(dying))
		return arch_perf_stop_trace(true);

	if (freeze_all(&fault, true)) {
		perf_fault_set_task(&fault, current);
		perf_freeze_explain(&fault);
	}
	flush_logs(false);
}

static void note_place(struct pt_regs *regs)
{
	struct perf_fault fault = {
		.kind	= PERF_FAULT_BYSTANDER,
		.number	= READ_ONCE(asked_number),
		.cpu	= smp_processor_id(),
	};

	perf_fault_set_task(&fault, current);
	strscpy(fault.text, user_mode(regs) ? "in user mode" : "");
	perf_fault_note(&fault, 0, &(struct perf_fault_place){ regs });
	if (!READ_ONCE(dying))
		announce();
}

noinline bool perf_fault_nmi(struct pt_regs *regs)
{
	static const u8 kinds[] = { PERF_FAULT_HARD_LOCKUP, PERF_FAULT_RCU_STALL };
	atomic_t *asked = this_cpu_ptr(&perf_asked);
	unsigned int what;

	if (likely(!atomic_read(asked)))
		return false;

	what = atomic_fetch_andnot(ASK_STOP | ASK_PLACE, asked);
	arch_perf_stop_trace(READ_ONCE(dying));

	for (unsigned int i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (what & BIT(kinds[i])) {
			perf_fault(kinds[i], regs, "%s", "");
			atomic_andnot(BIT(kinds[i]), asked);
		}
	}
	if (what & ASK_PLACE)
		note_place(regs);
	return true;
}

/* A CPU that was on its way down has ignored the NMI, and would never be sent another. */
static int forget_asking(unsigned int cpu)
{
	atomic_set(per_cpu_ptr(&perf_asked, cpu), 0);
	return 0;
}

static int __init perf_faults_init(void)
{
	int err = perf_fault_log_init();

	cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "perf/faults:prepare", forget_asking, NULL);
	ready = true;
	return err;
}
early_initcall(perf_faults_init);
