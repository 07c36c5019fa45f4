// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "trace/flow.h"
#include "trace/pt_insn.h"
#include "trace/tasks.h"

/* Timing packets can overshoot the next TSC packet. A longer step back is a real one. */
#define JITTER_MAX	(100 * 1000 * 1000)

bool scene_open(struct scene *scene, struct recording *recording)
{
	struct kernel_code *kernel = &recording->kernel;

	*scene = (struct scene){ .recording = recording, .blocks = block_cache_new() };
	if (kernel->found) {
		if (!kernel_code_add_logged(kernel, recording->log))
			return false;
		recording_add_generated(recording);
		scene->switching_out =
			symbols_address_of(&kernel->text.symbols, "__perf_event_task_sched_out");
		scene->switch_to = symbols_address_of(&kernel->text.symbols, "__switch_to");
		scene->switched_in =
			symbols_address_of(&kernel->text.symbols, "__perf_event_task_sched_in");
		text_index_symbols(&kernel->text);
		pokes_undo(&kernel->pokes, &kernel->text);
	}
	scene->history = history_read(recording);
	return scene->history;
}

void scene_close(struct scene *scene)
{
	history_free(scene->history);
	free(scene->blocks);
}

/* A trace with no time is decoded against the state of things at its end. */
static __u64 moment(__u64 time)
{
	return time ?: ULLONG_MAX;
}

const char *scene_task_name(const struct scene *scene, const struct trace *trace,
			    const struct branch *branch)
{
	if (scene->recording->log->process)
		return trace->buffer->thread.comm;
	return history_name(scene->history, branch->tid, moment(branch->time));
}

void flow_start(struct flow *flow, struct scene *scene, struct trace *trace,
		const struct branch_sink *sink)
{
	const struct perfbuf_event *event = aux_event(trace->buffer);

	*flow = (struct flow){ .scene = scene, .trace = trace, .fold.sink = *sink };
	flow->sees_switches = scene->switch_to && event && !event->attr.exclude_kernel;
	flow_set_time(flow, 0);
}

void flow_end(struct flow *flow)
{
	fold_flush(&flow->fold);
}

static struct task_pair running(const struct flow *flow)
{
	const struct trace *trace = flow->trace;

	if (flow->in_doubt)
		return (struct task_pair){ -1, -1 };
	if (!flow->nr_changes)
		return (struct task_pair){ trace->buffer->desc.pid, trace->buffer->desc.tid };
	return (struct task_pair) {
		trace->changes[flow->nr_changes - 1].pid, trace->changes[flow->nr_changes - 1].tid
	};
}

static const struct task_change *next_change(const struct flow *flow)
{
	const struct trace *trace = flow->trace;

	return flow->time && flow->nr_changes < trace->nr_changes ?
	       &trace->changes[flow->nr_changes] : NULL;
}

/* A switch that has begun is taken as @done, or else waits for the trace to show it. */
static void catch_up(struct flow *flow, bool done)
{
	const struct task_change *next;

	while ((next = next_change(flow)) && (done ? next->time : next->settled) <= flow->time)
		flow->nr_changes++;
	flow->mapping = NULL;
}

void flow_skip(struct flow *flow, __u64 latest)
{
	const struct task_change *next = next_change(flow);

	flow->in_doubt = next && next->time <= latest;
	flow->doubt_until = latest;
	flow->mapping = NULL;
}

void flow_set_time(struct flow *flow, __u64 time)
{
	struct kernel_code *kernel = &flow->scene->recording->kernel;

	if (time && flow->time - time < JITTER_MAX)
		return;
	flow->time = time;
	pokes_seek(&kernel->pokes, &kernel->text, moment(time));

	/* If a switch had no record, the trace has run ahead of the records. */
	while (flow->nr_changes && flow->trace->changes[flow->nr_changes - 1].time > time)
		flow->nr_changes--;
	catch_up(flow, !flow->sees_switches);

	/* In the middle of a switch, the time does not tell which side of it this is. */
	if (flow->in_doubt && time >= flow->doubt_until)
		flow_skip(flow, time);
}

/* The timing packets may be far apart, but the trace shows just where the task changes. */
static void watch_for_switch(struct flow *flow, __u64 address)
{
	const struct task_change *next = next_change(flow);

	/* Until the time is known, nothing tells which switch this is. */
	if (flow->in_doubt && flow->time < flow->doubt_until)
		return;
	if (address == flow->scene->switch_to && next && next->is_switch)
		flow->nr_changes++;
	else if (address == flow->scene->switched_in ||
		 (address == flow->scene->switching_out && flow->in_doubt))
		catch_up(flow, true);
	else
		return;
	flow->in_doubt = false;
	flow->mapping = NULL;
}

static const struct region *region_at(const struct flow *flow, __u64 address)
{
	return process_code_at(&flow->scene->recording->process, address);
}

static bool was_other(const struct flow *flow, __u64 address)
{
	return process_code_was_other(&flow->scene->recording->process, address, flow->time);
}

/* Of a task in a log; or NULL */
static const struct mapping *mapping_at(struct flow *flow, __u64 address)
{
	const struct mapping *mapping = flow->mapping;

	if (!mapping || address < mapping->start || address >= mapping->end)
		flow->mapping = history_mapping(flow->scene->history, running(flow).pid,
						moment(flow->time), address);
	return flow->mapping;
}

static const char *read_memory(struct flow *flow, __u64 address, size_t *room)
{
	__u64 page = address - address % sizeof(flow->page);

	if (page != flow->page_address || !page) {
		flow->page_address = 0;
		if (perfbuf_process_read(flow->trace->log->process, flow->page, page,
					 sizeof(flow->page)))
			return NULL;
		flow->page_address = page;
	}
	*room = page + sizeof(flow->page) - address;
	return flow->page + (address - page);
}

static const char *find_code(struct flow *flow, __u64 address, size_t *room)
{
	const struct mapping *mapping;
	const struct region *region;

	if (is_kernel_address(address))
		return text_from(&flow->scene->recording->kernel.text, address, room);
	if (was_other(flow, address))
		return NULL;
	region = region_at(flow, address);
	if (region && region->in_memory)
		return read_memory(flow, address, room);
	if (region && region->program)
		return program_bytes(region->program, region_offset(region, address), room);
	mapping = mapping_at(flow, address);
	if (!mapping || !mapping->program)
		return NULL;
	return program_bytes(mapping->program, address - mapping->start + mapping->offset, room);
}

size_t flow_read_code(struct flow *flow, void *to, __u64 address, size_t size)
{
	size_t done = 0, room;
	const char *code;

	for (; done < size && (code = find_code(flow, address + done, &room)); done += room) {
		room = MIN(room, size - done);
		memcpy(to + done, code, room);
	}
	return done;
}

static void name_place(struct flow *flow, struct place *place)
{
	const struct symbols *kernel = &flow->scene->recording->kernel.text.symbols;

	if (is_kernel_address(place->address)) {
		flow->symbol = symbols_near(kernel, flow->symbol, place->address);
		place->symbol = flow->symbol;
		place->offset = place->symbol ? place->address - place->symbol->start : 0;
		return;
	}
	if (!place->address || was_other(flow, place->address))
		return;
	if (region_at(flow, place->address))
		process_code_name(&flow->scene->recording->process, place);
	else
		mapping_name(mapping_at(flow, place->address), place);
}

/* The last timing packet may be older than the switch to this task, or than the task itself. */
static __u64 best_time(const struct flow *flow)
{
	if (!flow->time || !flow->nr_changes)
		return flow->time;
	return MAX(flow->time, flow->trace->changes[flow->nr_changes - 1].time);
}

void flow_branch(struct flow *flow, struct branch branch)
{
	if (branch.error && !branch.is_gap && was_other(flow, branch.from.address))
		branch.error = "the code that was there has been unloaded";
	if (branch.error && flow->in_doubt && !is_kernel_address(branch.from.address) &&
	    !strcmp(branch.error, ERROR_NO_CODE))
		branch.error = "the task is not known, and so neither is its code";
	branch.time = best_time(flow);
	branch.tid = running(flow).tid;
	branch.switched = branch.tid == -1 || flow->nr_changes != flow->nr_changes_told;
	flow->nr_changes_told = flow->nr_changes;
	name_place(flow, &branch.from);
	name_place(flow, &branch.to);
	fold_branch(&flow->fold, &branch);

	/* The return from an interrupt at the first instruction is no second call. */
	if (flow->sees_switches && branch.kind != BRANCH_IRET && branch.to.address)
		watch_for_switch(flow, branch.to.address);
}

void flow_error(struct flow *flow, __u64 address, const char *error)
{
	flow_branch(flow, (struct branch) {
		.kind = BRANCH_ERROR, .from.address = address, .error = error
	});
}

void flow_gap(struct flow *flow, __u64 address)
{
	flow_branch(flow, (struct branch) {
		.kind = BRANCH_ERROR, .is_gap = true, .from.address = address,
		.error = "the CPU dropped packets",
	});
}
