// SPDX-License-Identifier: GPL-2.0
/*
 * The buffers and events of the Intel PT recorder, three for each CPU. One that
 * is not traced has the last two.
 *
 *   cpuN	the trace, and the context switches that say whose it is
 *   cpuN.tasks	names and mappings, which the switches would evict
 *   cpuN.text	changes to the kernel's text, also while the trace is stopped:
 *		a reader has to undo them in the text that it copies later
 */
#include <linux/perf_event.h>
#include <linux/sizes.h>

#include <asm/intel_pt.h>

#include "pt_recorder.h"

/* For the places of modules, which one descriptor gets as they are loaded. */
#define SPARE_PAGES	8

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

static struct perf_event_attr sideband_attr(enum pt_ring ring, const struct pt_options *options)
{
	struct perf_event_attr attr = base_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.context_switch = ring == RING_TRACE;
	if (ring == RING_TASKS) {
		attr.comm = 1;
		attr.comm_exec = 1;
		attr.task = 1;
		attr.mmap = options->user;
		attr.mmap2 = options->user;
	} else if (ring == RING_TEXT) {
		attr.ksymbol = 1;
		attr.text_poke = 1;
	}
	return attr;
}

/* A switch takes 96 bytes here, and more than twice that in a kernel trace. */
static int data_pages(enum pt_ring ring, unsigned long size)
{
	return max(size / (ring == RING_TRACE ? 2 : 8), SZ_32K) >> PAGE_SHIFT;
}

/*
 * How many CPUs the request is for. Nothing reads it without CONFIG_PERF_BUFFER_MEM, and GCC 12
 * crashes if it may drop a store of what hweight_long() gave.
 */
static unsigned int nr_traced __used;

static unsigned long surviving_pages(unsigned long size)
{
	unsigned long sideband = 2 * PERF_MEM_BUFFER_PAGES + data_pages(RING_TASKS, size) +
				 data_pages(RING_TEXT, size);
	unsigned long trace = PERF_MEM_BUFFER_PAGES + data_pages(RING_TRACE, size) +
			      (size >> PAGE_SHIFT);
	/* With one ToPA entry, the rings are aligned to their size. */
	bool aligned = pt_recorder_available() &&
		       !intel_pt_validate_hw_cap(PT_CAP_topa_multiple_entries);

	return num_present_cpus() * sideband + nr_traced * trace + SPARE_PAGES +
	       aligned * (size >> PAGE_SHIFT);
}

static struct perf_mem_request request = {
	.name		= "the traces of Intel PT",
	.rank		= PERF_MEM_TRACE,
	.min_size	= SZ_32K,
	.nr_pages	= surviving_pages,
};

/* At boot: the machine-check log comes first, and is to leave room for traces of @size. */
void pt_log_expect(unsigned long size)
{
	nr_traced = num_present_cpus();
	request.size = size;
	perf_mem_request(&request);
}

/* The size of trace that surviving RAM has room for, up to that of @options; or 0. */
unsigned long pt_log_surviving_size(const struct pt_options *options)
{
	nr_traced = cpumask_weight_and(&options->cpus, cpu_present_mask);
	request.size = options->size;
	return perf_mem_grant(&request);
}

struct perf_log *pt_log_create(const struct pt_options *options, const struct perf_log_ops *ops)
{
	struct perf_log_ring rings[NR_RINGS] = {
		[RING_TEXT].suffix	= ".text",
		[RING_TASKS].suffix	= ".tasks",
		[RING_TRACE].aux_size	= options->size,
	};

	for (int ring = 0; ring < NR_RINGS; ring++) {
		rings[ring].size = (unsigned long)data_pages(ring, options->size) << PAGE_SHIFT;
		rings[ring].attr = sideband_attr(ring, options);
		rings[ring].freezes = ring != RING_TEXT;
	}
	return perf_log_create("pt", rings, NR_RINGS, options->buffer_flags, ops);
}

/* The event starts disabled. */
struct perf_event *pt_log_open_trace(struct perf_log *log, int cpu,
				     const struct pt_options *options)
{
	struct perf_event_attr attr = base_attr(options->pmu_type, options->config);

	attr.disabled = 1;
	attr.pinned = 1;
	attr.exclude_kernel = !options->kernel;
	attr.exclude_user = !options->user;
	attr.exclude_guest = 1;

	return perf_log_open_aux(log, cpu, RING_TRACE, &attr,
				 options->nr_filters ? options->filters : NULL);
}
