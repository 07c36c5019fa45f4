// SPDX-License-Identifier: GPL-2.0
/*
 * The buffers and events of the Intel PT recorder, three for each CPU. One that
 * is not traced has the last two.
 *
 *   cpuN	the trace, and the context switches that say whose it is
 *   cpuN.tasks	names and mappings, which the switches would evict
 *   cpuN.text	changes to the kernel's text, also while the trace is stopped:
 *		a reader has to undo them in the text that it copies later
 *
 * An event takes its privileges and pid namespace from its creator, so they are
 * created by a worker.
 */
#include <linux/perf_crash.h>
#include <linux/sizes.h>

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

/* How many CPUs the request is for. */
static unsigned int nr_traced;

static unsigned long surviving_pages(unsigned long size)
{
	unsigned long sideband = 2 * PERF_MEM_BUFFER_PAGES + data_pages(RING_TASKS, size) +
				 data_pages(RING_TEXT, size);
	unsigned long trace = PERF_MEM_BUFFER_PAGES + data_pages(RING_TRACE, size) +
			      (size >> PAGE_SHIFT);

	return num_present_cpus() * sideband + nr_traced * trace + SPARE_PAGES;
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

static struct perf_event *create_event(struct perf_event_attr *attr, int cpu,
				       struct perf_buffer_params *params,
				       const struct pt_options *options)
{
	struct perf_event *event;

	if (params->buffer)
		return perf_event_create_kernel_counter_with_buffer(attr, cpu, NULL, params);

	params->flags = options->buffer_flags;
	event = perf_event_create_kernel_counter_with_buffer(attr, cpu, NULL, params);

	/* A CPU that was plugged in later, or one that needs contiguous pages. */
	if (event == ERR_PTR(-ENOSPC) || event == ERR_PTR(-ENXIO)) {
		params->flags = PERF_BUFFER_LEFT_OUT;
		event = perf_event_create_kernel_counter_with_buffer(attr, cpu, NULL, params);
	}
	return event;
}

void pt_release_trace(struct pt_cpu *pc)
{
	if (pc->trace)
		perf_event_release_kernel(pc->trace);
	pc->trace = NULL;
}

/* The event starts disabled. The first one brings the buffer. */
int pt_create_trace(struct pt_cpu *pc, int cpu, const struct pt_options *options)
{
	struct perf_event_attr attr = base_attr(options->pmu_type, options->config);
	struct perf_buffer_params params = { .buffer = pc->rb[RING_TRACE], .id = pc->trace_id };
	struct perf_event *event;
	int err;

	attr.disabled = 1;
	attr.pinned = 1;
	attr.exclude_kernel = !options->kernel;
	attr.exclude_user = !options->user;

	if (!params.buffer) {
		params.nr_pages = data_pages(RING_TRACE, options->size);
		params.nr_aux_pages = options->size >> PAGE_SHIFT;
	}

	event = create_event(&attr, cpu, &params, options);
	if (IS_ERR(event))
		return PTR_ERR(event);

	pc->trace = event;
	pc->trace_id = event->id;
	if (!params.buffer)
		pc->rb[RING_TRACE] = perf_event_get_buffer(event);

	err = options->nr_filters ? perf_event_set_kernel_filter(event, options->filters) : 0;
	if (err)
		pt_release_trace(pc);
	return err;
}

static int create_sideband(struct pt_cpu *pc, int cpu, enum pt_ring ring,
			   const struct pt_options *options)
{
	struct perf_buffer_params params = { .buffer = pc->rb[ring] };
	struct perf_event_attr attr = sideband_attr(ring, options);
	struct perf_event *event;

	if (!params.buffer)
		params.nr_pages = data_pages(ring, options->size);

	event = create_event(&attr, cpu, &params, options);
	if (IS_ERR(event))
		return PTR_ERR(event);

	pc->sideband[ring] = event;
	if (!params.buffer)
		pc->rb[ring] = perf_event_get_buffer(event);
	return 0;
}

void pt_destroy_ring(struct pt_cpu *pc, enum pt_ring ring)
{
	if (ring == RING_TRACE) {
		pt_release_trace(pc);
		pc->trace_id = 0;
	}
	if (pc->sideband[ring])
		perf_event_release_kernel(pc->sideband[ring]);
	if (pc->rb[ring])
		perf_buffer_unpublish(pc->rb[ring]);
	perf_buffer_put(pc->rb[ring]);

	pc->sideband[ring] = NULL;
	pc->rb[ring] = NULL;
	pc->published[ring] = false;
}

/* The buffer and its events, unless they exist. It has no file yet. */
int pt_create_ring(struct pt_cpu *pc, int cpu, enum pt_ring ring, const struct pt_options *options)
{
	int err = 0;

	if (pc->rb[ring])
		return 0;

	if (ring == RING_TRACE)
		err = pt_create_trace(pc, cpu, options);
	if (!err)
		err = create_sideband(pc, cpu, ring, options);
	if (err)
		pt_destroy_ring(pc, ring);
	return err;
}

void pt_destroy_cpu(struct pt_cpu *pc)
{
	int ring;

	for (ring = 0; ring < NR_RINGS; ring++)
		pt_destroy_ring(pc, ring);
	memset(pc, 0, sizeof(*pc));
}
