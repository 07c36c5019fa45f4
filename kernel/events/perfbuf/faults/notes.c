// SPDX-License-Identifier: GPL-2.0
/*
 * The log of faults, /sys/fs/perf/faults: what went wrong, where, and how the boot ended.
 *
 * A note names the functions on its stack, so it can be read on any machine, with no file
 * of the kernel that wrote it. The log is never destroyed, and never freezes.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/kmsg_dump.h>
#include <linux/moduleparam.h>
#include <linux/perf_log.h>
#include <linux/reboot.h>
#include <linux/seq_buf.h>
#include <linux/stacktrace.h>
#include <linux/uio.h>

#include "../desc.h"
#include "../object.h"
#include "faults.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "perfbuf."

enum fault_ring {
	RING_LESSER,
	RING_GRAVE,	/* apart, so that no storm of warnings or of OOM kills evicts them */
	RING_CPUS,
	NR_RINGS,
};

#define FRAMES_MAX		24
#define BYSTANDER_FRAMES_MAX	12
#define OWN_FRAMES_MAX		8
#define HEARTBEAT		(10 * HZ)

static struct perf_log *fault_log __ro_after_init;
static unsigned long log_size __ro_after_init = MAX(SZ_32K, PAGE_SIZE);
module_param_cb(faults, &perf_log_size_ops, &log_size, 0444);

/* Too large for the stack of an NMI */
struct stack {
	unsigned long	saved[OWN_FRAMES_MAX + FRAMES_MAX];
	u64		frames[FRAMES_MAX];
	char		names[1024] __aligned(8);
};

static struct stack __percpu *stacks __ro_after_init;
static DEFINE_PER_CPU(unsigned int, depth);

/* Returns how many addresses there are, from *@first on. */
static unsigned int unwind(struct stack *stack, const struct perf_fault_place *place,
			   unsigned int *first)
{
	unsigned int nr = 0;

#ifdef CONFIG_STACKTRACE
	/* Without ARCH_STACKWALK, the call that takes registers may be a stub that warns. */
	if (place->regs && !user_mode(place->regs))
		nr = !IS_ENABLED(CONFIG_ARCH_STACKWALK) ?
		     stack_trace_save(stack->saved, FRAMES_MAX, 0) :
		     stack_trace_save_regs(place->regs, stack->saved, FRAMES_MAX, 0);
	else if (place->task)
		nr = stack_trace_save_tsk(place->task, stack->saved, FRAMES_MAX, 0);
	else if (place->caller && !place->regs)
		nr = stack_trace_save(stack->saved, ARRAY_SIZE(stack->saved), 0);
#endif
	*first = 0;
	for (unsigned int i = 0; i < min(nr, OWN_FRAMES_MAX) && !*first; i++)
		*first = stack->saved[i] == place->caller ? i : 0;
	return nr - *first;
}

/* Fills in @parts[0] and @parts[1], each to a multiple of 8 bytes. */
static void describe_stack(struct perf_fault_record *record, const struct perf_fault_place *place,
			   struct kvec *parts)
{
	unsigned int most = record->fault.kind == PERF_FAULT_BYSTANDER ? BYSTANDER_FRAMES_MAX :
									 FRAMES_MAX;
	struct stack *stack = this_cpu_ptr(stacks);
	unsigned int first, nr = unwind(stack, place, &first), i;
	size_t length = 0;
	struct seq_buf s;

	seq_buf_init(&s, stack->names, sizeof(stack->names) - 1);
	for (i = 0; i < min(nr, most); i++) {
		void *address = (void *)stack->saved[first + i];

		if (!i && place->regs)
			seq_buf_printf(&s, "%pS", address);
		else
			seq_buf_printf(&s, "%s%pB", i ? PERF_FAULT_NAME_SEPARATOR : "", address);
		if (seq_buf_has_overflowed(&s))
			break;
		length = s.len;
		stack->frames[i] = (unsigned long)address;
	}
	memset(stack->names + length, 0, ALIGN(length + 1, 8) - length);

	parts[0] = (struct kvec){ stack->frames, i * sizeof(u64) };
	parts[1] = (struct kvec){ stack->names, ALIGN(length + 1, 8) };
	record->frames = perf_log_locate(sizeof(*record), parts[0].iov_len);
	record->names = perf_log_locate(sizeof(*record) + parts[0].iov_len, length + 1);
}

static enum fault_ring ring_for(const struct perf_fault *fault, u32 flags)
{
	if (fault->kind == PERF_FAULT_BYSTANDER)
		return RING_CPUS;
	if (!flags && (fault->kind == PERF_FAULT_WARNING || fault->kind == PERF_FAULT_OOM_KILL ||
		       fault->kind == PERF_FAULT_HUNG_TASK || fault->kind == PERF_FAULT_USER))
		return RING_LESSER;
	return RING_GRAVE;
}

/* A write that this fault has interrupted will never publish those inside it. */
static void mark_crashed(void)
{
	for (int ring = 0; ring < NR_RINGS; ring++) {
		struct perf_buffer *rb = perf_log_buffer(fault_log, 0, ring);

		if (rb)
			perf_buffer_mark_crashed(rb);
	}
}

static void heartbeat_fn(struct work_struct *work);
static DECLARE_DEFERRABLE_WORK(heartbeat, heartbeat_fn);

/*
 * The descriptor's clock tells how long the machine has lived. That matters after a reset with
 * no warning, and in a dump if there has been a fault. Until either can be, nothing runs.
 */
static void heartbeat_fn(struct work_struct *work)
{
	perf_desc_refresh(perf_log_buffer(fault_log, 0, RING_GRAVE)->held);
	queue_delayed_work(system_dfl_wq, &heartbeat, HEARTBEAT);
}

void perf_fault_start_heartbeat(void)
{
	if (fault_log && perf_log_buffer(fault_log, 0, RING_GRAVE))
		queue_delayed_work(system_dfl_wq, &heartbeat, HEARTBEAT);
}

bool perf_fault_log_is_on(void)
{
	return fault_log;
}

/* Any context. A fault in the midst of this is noted without a stack, and a third is not. */
void perf_fault_note(const struct perf_fault *fault, u32 flags,
		     const struct perf_fault_place *place)
{
	static const u64 no_names;
	struct perf_fault_record record = {
		.fault	= *fault,
		.flags	= flags,
		.frames	= perf_log_locate(sizeof(record), 0),
		.names	= perf_log_locate(sizeof(record), 1),
	};
	struct kvec parts[] = {
		{ &record, sizeof(record) }, { (void *)&no_names, 0 },
		{ (void *)&no_names, sizeof(no_names) },
	};
	unsigned int nested;

	if (!fault_log)
		return;

	guard(irqsave)();

	nested = this_cpu_inc_return(depth) - 1;
	if (flags & PERF_FAULT_FATAL)
		mark_crashed();
	if (!nested)
		describe_stack(&record, place, parts + 1);
	if (nested < 2)
		perf_log_write_shared(fault_log, ring_for(fault, flags), parts, ARRAY_SIZE(parts));
	this_cpu_dec(depth);
}

void perf_fault_set_task(struct perf_fault *fault, struct task_struct *task)
{
	fault->pid = task ? task->tgid : -1;
	fault->tid = task ? task->pid : -1;
	strscpy_pad(fault->comm, task ? task->comm : "");
}

static void note_ending(enum perf_fault_kind kind, const char *text)
{
	struct perf_fault fault = { .kind = kind, .cpu = raw_smp_processor_id() };

	perf_fault_set_task(&fault, current);
	strscpy(fault.text, text);
	perf_fault_note(&fault, 0, &(struct perf_fault_place){});
}

static const char *way_down(enum system_states state)
{
	return state == SYSTEM_HALT ? "halt" : state == SYSTEM_POWER_OFF ? "power off" : "restart";
}

static int note_going_down(struct notifier_block *block, unsigned long action, void *command)
{
	note_ending(PERF_FAULT_GOING_DOWN, way_down(action == SYS_HALT ? SYSTEM_HALT :
						    action == SYS_POWER_OFF ? SYSTEM_POWER_OFF :
									      SYSTEM_RESTART));
	return NOTIFY_DONE;
}

static struct notifier_block reboot_block = {
	.notifier_call	= note_going_down,
	.priority	= INT_MAX,
};

/* This is the last call on each way down, kexec's and an emergency's included. */
static void note_shutdown(struct kmsg_dumper *dumper, struct kmsg_dump_detail *detail)
{
	if (detail->reason == KMSG_DUMP_SHUTDOWN)
		note_ending(PERF_FAULT_SHUTDOWN, way_down(system_state));
	else if (detail->reason == KMSG_DUMP_EMERG)
		note_ending(PERF_FAULT_RESTART, "");
}

static struct kmsg_dumper shutdown_dumper = {
	.dump		= note_shutdown,
	.max_reason	= KMSG_DUMP_SHUTDOWN,
};

#define FIELD(name, member, type...)	PERF_LOG_FIELD(name, struct perf_fault_record, member, type)

static const struct perf_log_field fields[] __initconst = {
	FIELD("seq", head.seq), FIELD("kind", fault.kind), FIELD("number", fault.number),
	FIELD("cpu", fault.cpu, "int"), FIELD("pid", fault.pid, "int"),
	FIELD("tid", fault.tid, "int"), FIELD("comm[16]", fault.comm, "char"),
	FIELD("text[160]", fault.text, "char"), FIELD("flags", flags),
	FIELD("frames", frames, "__data_loc u64[]"), FIELD("names", names, "__data_loc char[]"),
	{}
};

#define PRINT "\"kind=%u cpu=%d comm=%s tid=%d text=%s stack=%s\", REC->kind, REC->cpu, " \
	      "REC->comm, REC->tid, REC->text, __get_str(names)"

static struct perf_buffer_source source __ro_after_init = {
	PERF_LOG_SOURCE("faults", "perfbuf:fault", PERF_FAULT_TYPE),
	.shared	= true,
};

static struct perf_log_ring rings[NR_RINGS] __initdata = {
	[RING_LESSER]	= { "notes", .rank = PERF_MEM_OTHER, .contents = "lesser faults" },
	[RING_GRAVE]	= { "notes.grave", .rank = PERF_MEM_ADDRESSES, .contents = "grave faults" },
	[RING_CPUS]	= { "cpus", .rank = PERF_MEM_TRACE, .contents = "the stacks of all CPUs" },
};

/* Before the machine-check log is made, which would take all the room. */
void __init perf_faults_request_room(void)
{
	if (!log_size)
		return;

	for (int ring = 0; ring < NR_RINGS; ring++) {
		rings[ring].source = &source;
		rings[ring].size = log_size;
		rings[ring].min_size = PAGE_SIZE;
	}
	rings[RING_CPUS].size = max(log_size, roundup_pow_of_two(num_present_cpus() * SZ_2K));
	perf_log_expect("faults", rings, NR_RINGS);
}

int __init perf_fault_log_init(void)
{
	struct perf_log *log;

	if (!log_size)
		return 0;

	stacks = alloc_percpu(struct stack);
	log = ERR_PTR(stacks ? perf_log_set_format(&source, fields, PRINT) : -ENOMEM) ?:
	      perf_log_create("faults", rings, NR_RINGS, PERF_BUFFER_SURVIVE, NULL);
	if (IS_ERR(log)) {
		pr_err("no log of faults: error %ld\n", PTR_ERR(log));
		return PTR_ERR(log);
	}

	fault_log = log;
	kmsg_dump_register(&shutdown_dumper);
	return register_reboot_notifier(&reboot_block);
}

static int __init perf_fault_log_publish(void)
{
	struct perf_buffer *rb = fault_log ? perf_log_buffer(fault_log, 0, RING_GRAVE) : NULL;
	int err = fault_log ? perf_log_publish(fault_log) : 0;

	if (err)
		pr_err("cannot create the files of the log of faults: error %d\n", err);
	if (rb && rb->held->control->flags & PERF_BUFFER_SURVIVE)
		perf_fault_start_heartbeat();
	return err;
}
postcore_initcall(perf_fault_log_publish);
