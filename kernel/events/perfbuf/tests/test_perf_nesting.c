// SPDX-License-Identifier: GPL-2.0
/*
 * Writers that interrupt each other on one page of held perf buffer, which is
 * test_perf_nesting/log in perffs and belongs to CPU 1. In debugfs:
 *
 * test_perf_nesting/records
 *	Writes that many records from the task, which has to be on CPU 1.
 *	Meanwhile a timer, NMIs from CPU 0, and any machine check that is logged
 *	on CPU 1 write theirs.
 *
 * test_perf_nesting/counts
 *	A line for each of those four: the records written, those refused, and
 *	how many it wrote inside 0, 1, 2 and 3 unfinished ones.
 */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/hash.h>
#include <linux/hrtimer_api.h>
#include <linux/module.h>
#include <linux/nmi.h>
#include <linux/prandom.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>

#include <asm/apic.h>
#include <asm/mce.h>

#include <trace/events/ipi.h>

#include "../object.h"

#define SENDER_CPU	0
#define WRITER_CPU	1
#define NR_LENGTHS	13
#define MAX_BURST	64	/* can be more than the ring holds */
#define MAX_PAUSE_US	32

static unsigned int seed = 1;
module_param(seed, uint, 0400);
MODULE_PARM_DESC(seed, "For the lengths of bursts and pauses");

static unsigned int period_us = 500;
module_param(period_us, uint, 0400);
MODULE_PARM_DESC(period_us, "The least time between two interrupts, and between two NMIs");

enum context { IN_TASK, IN_IRQ, IN_NMI, IN_MCE, NR_CONTEXTS };

/* Its length and every word follow from the rest, so a reader can check it. */
struct nested_record {
	struct perf_event_header	header;
	u64				id;
	u32				raw_size;
	u16				context;
	u16				depth;
	u64				number;		/* in its context */
	u64				words[NR_LENGTHS];
};

static struct writer {
	struct rnd_state	random;
	u64			written;
	u64			refused;
	u64			at_depth[NR_CONTEXTS];
} writers[NR_CONTEXTS];

static struct perf_buffer *rb;
static u64 source_id;
static struct dentry *debugfs_dir;

static DEFINE_MUTEX(run_mutex);
static struct hrtimer irq_timer, nmi_timer;
static bool running, nmi_sent;

static u32 random_below(enum context context, u32 limit)
{
	return prandom_u32_state(&writers[context].random) % limit;
}

static void write_record(enum context context)
{
	struct writer *writer = &writers[context];
	u32 i, nr_words = (u32)writer->written % NR_LENGTHS + 1;
	struct nested_record record;

	record.header = (struct perf_event_header){
		.type = PERF_RECORD_SAMPLE,
		.size = offsetof(struct nested_record, words) + nr_words * sizeof(u64),
	};
	record.id = source_id;
	record.raw_size = record.header.size - offsetofend(struct nested_record, raw_size);
	record.context = context;
	record.depth = min_t(unsigned int, READ_ONCE(rb->nest), NR_CONTEXTS - 1);
	record.number = writer->written;
	for (i = 0; i < nr_words; i++)
		record.words[i] = (record.number * NR_CONTEXTS + context + 1) * GOLDEN_RATIO_64 + i;

	if (perf_buffer_write(rb, &record.header)) {
		writer->refused++;
	} else {
		writer->written++;
		writer->at_depth[record.depth]++;
	}
}

static u32 write_burst(enum context context, u64 most)
{
	u32 i, nr = min_t(u64, 1 + random_below(context, MAX_BURST), most);

	for (i = 0; i < nr; i++)
		write_record(context);
	return nr;
}

/* Counted from now, so that a slow machine still gets to its task. */
static enum hrtimer_restart again(struct hrtimer *timer)
{
	hrtimer_set_expires(timer, ktime_add_us(ktime_get(), period_us));
	return HRTIMER_RESTART;
}

static enum hrtimer_restart irq_timer_fn(struct hrtimer *timer)
{
	write_burst(IN_IRQ, MAX_BURST);
	return again(timer);
}

static enum hrtimer_restart nmi_timer_fn(struct hrtimer *timer)
{
	if (!READ_ONCE(nmi_sent)) {
		smp_store_mb(nmi_sent, true); /* before the NMI can look */
		__apic_send_IPI_mask(cpumask_of(WRITER_CPU), NMI_VECTOR);
	}
	return again(timer);
}

static int nmi_fn(unsigned int type, struct pt_regs *regs)
{
	if (smp_processor_id() != WRITER_CPU || !READ_ONCE(nmi_sent))
		return NMI_DONE;

	write_burst(IN_NMI, MAX_BURST);
	WRITE_ONCE(nmi_sent, false);
	return NMI_HANDLED;
}

/* The #MC handler has no hook, but it raises an irq_work for what it logs. */
static void ipi_probe(void *data, unsigned int cpu, unsigned long callsite, void *callback)
{
	if (in_nmi() && smp_processor_id() == WRITER_CPU && READ_ONCE(running) &&
	    __rdmsr(MSR_IA32_MCG_STATUS) & MCG_STATUS_MCIP)
		write_burst(IN_MCE, MAX_BURST);
}

static void start_timer(void *timer)
{
	hrtimer_start(timer, (u64)period_us * NSEC_PER_USEC, HRTIMER_MODE_REL_PINNED_HARD);
}

static int write_records(u64 count)
{
	int err = smp_call_function_single(SENDER_CPU, start_timer, &nmi_timer, true);

	if (err)
		return err;

	start_timer(&irq_timer);
	WRITE_ONCE(running, true);

	/* Without the pauses, no reader would finish a copy in time. */
	while (count && !fatal_signal_pending(current)) {
		count -= write_burst(IN_TASK, count);
		udelay(random_below(IN_TASK, MAX_PAUSE_US));
		cond_resched();
	}

	WRITE_ONCE(running, false);
	hrtimer_cancel(&irq_timer);
	hrtimer_cancel(&nmi_timer);
	while (READ_ONCE(nmi_sent))
		cpu_relax();

	return count ? -EINTR : 0;
}

static int records_set(void *data, u64 count)
{
	int err;

	guard(mutex)(&run_mutex);

	migrate_disable();
	err = smp_processor_id() == WRITER_CPU ? write_records(count) : -EXDEV;
	migrate_enable();
	return err;
}
DEFINE_DEBUGFS_ATTRIBUTE(records_fops, NULL, records_set, "%llu\n");

static int counts_show(struct seq_file *m, void *data)
{
	struct writer *w;

	guard(mutex)(&run_mutex);

	for (w = writers; w < writers + NR_CONTEXTS; w++) {
		seq_printf(m, "%llu %llu %llu %llu %llu %llu\n", w->written, w->refused,
			   w->at_depth[0], w->at_depth[1], w->at_depth[2], w->at_depth[3]);
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(counts);

static int __init test_perf_nesting_init(void)
{
	static const struct perf_buffer_source source = {
		.attr = {
			.type		= PERF_TYPE_SOFTWARE,
			.config		= PERF_COUNT_SW_BPF_OUTPUT,
			.sample_period	= 1,
			.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_RAW,
			.write_backward	= 1,
		},
		.pmu = KBUILD_MODNAME,
	};
	int i, err;

	for (i = 0; i < NR_CONTEXTS; i++)
		prandom_seed_state(&writers[i].random, (u64)seed * NR_CONTEXTS + i);

	hrtimer_setup(&irq_timer, irq_timer_fn, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	hrtimer_setup(&nmi_timer, nmi_timer_fn, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);

	rb = perf_buffer_alloc(1, 0, WRITER_CPU, 0);
	if (IS_ERR(rb))
		return PTR_ERR(rb);

	err = perf_buffer_describe(rb, &source, &source_id) ?:
	      perf_buffer_publish(rb, KBUILD_MODNAME, "log", 0400) ?:
	      register_nmi_handler(NMI_LOCAL, nmi_fn, 0, KBUILD_MODNAME);
	if (err)
		goto put;

	err = register_trace_ipi_send_cpu(ipi_probe, NULL);
	if (err)
		goto unregister;

	debugfs_dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file_unsafe("records", 0200, debugfs_dir, NULL, &records_fops);
	debugfs_create_file("counts", 0400, debugfs_dir, NULL, &counts_fops);
	return 0;

unregister:
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
put:
	perf_buffer_unpublish(rb);
	perf_buffer_put(rb);
	return err;
}
module_init(test_perf_nesting_init);

static void __exit test_perf_nesting_exit(void)
{
	debugfs_remove(debugfs_dir);
	unregister_trace_ipi_send_cpu(ipi_probe, NULL);
	tracepoint_synchronize_unregister();
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
	perf_buffer_unpublish(rb);
	perf_buffer_put(rb);
}
module_exit(test_perf_nesting_exit);

MODULE_DESCRIPTION("Nested writers to test held perf buffers");
MODULE_LICENSE("GPL");
