// SPDX-License-Identifier: GPL-2.0
/*
 * A trace tells the time only now and then, and a slice needs a length. So the steps between
 * two times are held back, and are then spread evenly. Their order is exact; their length is not.
 */
#include "export/slices.h"
#include "trace/decode.h"
#include "trace/stop_path.h"

#define DEPTH_LIMIT	256
#define STEPS_MAX	16384
/* In nanoseconds. Time beyond that has gone by in a halt, or outside the trace. */
#define STEP_LONGEST	1000
#define STEP_UNTIMED	10

/* One slice stands for all that reports a fault. */
static const char fault[] = "FAULT";

struct slice {
	const char *name;
	__u64 called_from;		/* 0 if its call is not in the trace */
	bool interrupted;		/* it is the handler of an interrupt */
};

struct slices {
	struct scene *scene;
	const struct trace *trace;
	const struct perfbuf_buffer *first;
	struct track track;
	__u64 since;
	bool writing;			/* that time has come */

	struct slice stack[DEPTH_LIMIT];	/* the task, and then its calls */
	size_t depth, too_deep;
	__s32 tid;
	const char *task;		/* its name */

	struct step {
		const char *name;
		bool begins;
	} steps[STEPS_MAX];
	size_t nr_steps;
	__u64 time;			/* in the trace, of the first of those */
	__u64 written_to;		/* on the timeline */
};

static void write_steps(struct slices *s, __u64 until)
{
	__u64 at = s->time ? track_time(s->first, s->trace->buffer, s->time) : 0;
	__u64 pace = !s->time ? STEP_UNTIMED : until > s->time && s->nr_steps ?
		     MIN((until - s->time) / s->nr_steps, STEP_LONGEST) : 1;

	for (const struct step *step = s->steps; step < s->steps + s->nr_steps; step++) {
		s->written_to = MAX(at, s->written_to + (s->time ? 1 : pace));
		(step->begins ? track_slice_begin : track_slice_end)(s->track, s->written_to,
								     step->name);
		at += pace;
	}
	s->nr_steps = 0;
}

static void add_step(struct slices *s, const char *name, bool begins)
{
	if (s->nr_steps == STEPS_MAX)
		write_steps(s, 0);
	if (s->writing)
		s->steps[s->nr_steps++] = (struct step){ name, begins };
}

static bool is_in_fault(const struct slices *s)
{
	return s->depth && s->stack[s->depth - 1].name == fault;
}

static void push(struct slices *s, struct slice slice)
{
	if (s->depth == DEPTH_LIMIT || is_in_fault(s)) {
		s->too_deep++;
		return;
	}
	s->stack[s->depth++] = slice;
	add_step(s, slice.name, true);
}

static void pop_to(struct slices *s, size_t depth)
{
	s->too_deep = 0;
	while (s->depth > depth)
		add_step(s, s->stack[--s->depth].name, false);
}

static const char *name_of(const struct place *place)
{
	if (!place->symbol)
		return "[unknown]";
	return starts_with(place->symbol->name, "perf_fault") && reports_fault(place) ? fault :
	       place->symbol->name;
}

static void go_back(struct slices *s, const struct branch *branch)
{
	for (size_t i = s->depth; i-- > 1;)
		if (branch->kind == BRANCH_IRET ? s->stack[i].interrupted :
		    branch->to.address - s->stack[i].called_from - 1 < INSN_SIZE_MAX)
			return pop_to(s, i);
	pop_to(s, MAX(s->depth - 1, 1));
}

/* A jump, or a return past the start of the trace, leads to a function with no slice yet. */
static void arrive(struct slices *s, const struct place *place)
{
	struct slice slice = {};

	if (s->too_deep || is_in_fault(s) ||
	    (s->depth > 1 && !strcmp(s->stack[s->depth - 1].name, name_of(place))))
		return;
	if (s->depth > 1) {
		slice = s->stack[s->depth - 1];
		pop_to(s, s->depth - 1);
	}
	slice.name = name_of(place);
	push(s, slice);
}

static void keep_time(struct slices *s, __u64 time)
{
	if (time != s->time)
		write_steps(s, time);
	s->time = time;
	if (s->writing || (time && perfbuf_buffer_realtime(s->trace->buffer, time) < s->since))
		return;
	s->writing = true;
	for (size_t i = 0; i < s->depth; i++)
		add_step(s, s->stack[i].name, true);
}

/* A task that gets another name, as by an exec, keeps its calls. */
static void keep_task(struct slices *s, const struct branch *branch)
{
	const char *task = scene_task_name(s->scene, s->trace, branch);
	size_t depth = branch->tid == s->tid ? s->depth : 0, too_deep = depth ? s->too_deep : 0;

	if (depth && task == s->task)
		return;
	pop_to(s, 0);
	s->tid = branch->tid;
	s->task = task;
	push(s, (struct slice){ s->tid == -1 ? "[unknown task]" : intern("%s/%d", task, s->tid) });
	while (s->depth < depth)
		push(s, s->stack[s->depth]);
	s->too_deep = too_deep;
}

static void take_branch(void *context, const struct branch *branch)
{
	struct slices *s = context;
	bool of_thread = s->trace->buffer->desc.cpu < 0, is_later = branch->time != s->time;

	keep_time(s, branch->time);
	if (!s->depth || branch->tid != s->tid || is_later)
		keep_task(s, branch);

	/* A thread comes back from the kernel to the calls that it left. */
	if (branch->error || (branch->ends && !of_thread))
		pop_to(s, 1);
	if (branch->is_gap)
		push(s, (struct slice){ "[the CPU dropped packets]" });
	if (branch->error)
		return;
	if (branch->ends)
		return;

	if (is_entry(branch) && !branch->starts) {
		arrive(s, &branch->from);
		return push(s, (struct slice){
			name_of(&branch->to), branch->from.address, is_interrupt(branch)
		});
	}
	if (is_return(branch) && s->too_deep)
		s->too_deep--;
	else if (is_return(branch))
		go_back(s, branch);
	arrive(s, &branch->to);
}

void write_slices(struct scene *scene, struct trace *trace, const struct perfbuf_buffer *first,
		  __u64 since)
{
	const struct perf_desc_buffer *desc = &trace->buffer->desc;

	struct slices *s __free(free) = xcalloc(1, sizeof(*s));
	struct flow flow;

	s->scene = scene;
	s->trace = trace;
	s->first = first;
	s->since = since;
	s->track = (struct track){ TRACKS_OF_CALLS, desc->cpu < 0 ? desc->tid : desc->cpu };
	track_name(s->track, intern(desc->cpu < 0 ? "thread %u" : "cpu %u", s->track.number));

	flow_start(&flow, scene, trace, &(struct branch_sink){ take_branch, s });
	(is_pt(trace->buffer) ? pt_decode : bts_decode)(&flow);
	flow_end(&flow);
	pop_to(s, 0);
	write_steps(s, 0);
}
