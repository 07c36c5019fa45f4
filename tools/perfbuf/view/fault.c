// SPDX-License-Identifier: GPL-2.0
#include "view/fault.h"

/* Of a stack that is printed a frame a line */
#define FRAMES_SHOWN	12

static const struct {
	const char *name, *words;
} kinds[] = {
	{ "unknown", "a fault of an unknown kind" },
	[PERF_FAULT_OOPS]	 = { "oops", "an oops" },
	[PERF_FAULT_PANIC]	 = { "panic", "a panic" },
	[PERF_FAULT_HARDWARE]	 = { "hardware-error", "a fatal machine check" },
	[PERF_FAULT_WARNING]	 = { "warning", "a warning" },
	[PERF_FAULT_SOFT_LOCKUP] = { "soft-lockup", "a soft lockup" },
	[PERF_FAULT_HARD_LOCKUP] = { "hard-lockup", "a hard lockup" },
	[PERF_FAULT_HUNG_TASK]	 = { "hung-task", "a hung task" },
	[PERF_FAULT_RCU_STALL]	 = { "rcu-stall", "an RCU stall" },
	[PERF_FAULT_OOM_KILL]	 = { "oom-kill", "an OOM kill" },
	[PERF_FAULT_USER]	 = { "user", "a report from user space" },
	[PERF_FAULT_BYSTANDER]	 = { "bystander", "a bystander" },
	[PERF_FAULT_GOING_DOWN]	 = { "going-down", "the start of a shutdown" },
	[PERF_FAULT_SHUTDOWN]	 = { "shutdown", "the end of a shutdown" },
	[PERF_FAULT_RESTART]	 = { "restart", "a restart with no shutdown" },
};

static __u32 known(__u32 kind)
{
	return kind < ARRAY_SIZE(kinds) && kinds[kind].name ? kind : 0;
}

const char *fault_name(__u32 kind)
{
	return kinds[known(kind)].name;
}

const char *fault_words(__u32 kind)
{
	return kinds[known(kind)].words;
}

static const char *function_of(const struct frame *frame)
{
	return frame->function ?: intern("%#llx", frame->address);
}

static void out_frame(const struct frame *frame, bool with_offset)
{
	out_name(function_of(frame));
	if (frame->function && with_offset)
		out_printf("+%#llx", frame->offset);
	if (frame->module) {
		out_str(" [");
		out_name(frame->module);
		out_str("]");
	}
}

/* The kernel's functions say nothing of these: it is the task that is meant. */
static const struct frame *blamed_frame(const struct note *note)
{
	if (note->fault.kind == PERF_FAULT_USER || note->fault.kind == PERF_FAULT_OOM_KILL)
		return NULL;
	return note_culprit(note);
}

void out_note(const struct note *note)
{
	const struct frame *culprit = blamed_frame(note);
	const struct perf_fault *fault = &note->fault;

	out_str(fault_words(fault->kind));
	if (fault->cpu >= 0)
		out_printf(" on cpu %d", fault->cpu);
	if (culprit) {
		out_str(" in ");
		out_frame(culprit, false);
	}
	if (fault->tid >= 0) {
		out_str(", task ");
		out_name(fault->comm);
		out_printf("/%d", fault->tid);
	}
	out_str(*fault->text ? ": " : "");
	out_name(fault->text);
}

void out_line_of_code(const char *line)
{
	if (!line)
		return;
	out_colour(DIM);
	out_str("  ");
	out_name(line);
	out_colour(PLAIN);
}

/* A return address is past its call. */
static const char *line_of(struct kernel_lines *lines, const struct note *note, size_t index)
{
	const struct frame *frame = &note->frames[index];
	bool returns = frame->offset && (index || note->fault.kind == PERF_FAULT_HUNG_TASK);

	if (!lines || !frame->function)
		return NULL;
	return kernel_line_at(lines, frame->address - returns, frame->module, frame->function,
			      frame->offset - returns);
}

static void json_frame(const struct frame *frame, const char *line)
{
	json_open(NULL, '{');
	json_hex("address", frame->address);
	if (frame->function)
		json_string("symbol", intern("%s+%#llx", frame->function, frame->offset));
	if (frame->module)
		json_string("module", frame->module);
	if (line)
		json_string("line", line);
	json_close('}');
}

void json_note(const struct note *note, struct kernel_lines *lines)
{
	const struct frame *culprit = blamed_frame(note);

	json_string("kind", fault_name(note->fault.kind));
	json_time("time", note->realtime);
	json_uint("number", note->fault.number);
	json_int("cpu", note->fault.cpu);
	json_int("pid", note->fault.pid);
	json_int("tid", note->fault.tid);
	json_string("task", note->fault.comm);
	json_string("text", note->fault.text);
	json_bool("froze", note->flags & PERF_FAULT_FROZE);
	if (culprit)
		json_string("function", function_of(culprit));
	json_open("stack", '[');
	for (size_t i = 0; i < note->nr_frames; i++)
		json_frame(&note->frames[i], line_of(lines, note, i));
	json_close(']');
}

static bool is_idle(const char *place)
{
	static const char * const halts[] = {
		"pv_native_safe_halt", "native_safe_halt", "default_idle", "intel_idle",
		"acpi_idle", "acpi_safe_halt", "acpi_processor_ffh_cstate", "mwait_idle", "io_idle",
		"poll_idle", "cpu_idle_poll", "cpuidle_enter", "do_idle",
	};

	for (size_t i = 0; i < ARRAY_SIZE(halts); i++)
		if (starts_with(place, halts[i]))
			return true;
	return false;
}

char *task_in_place(const char *comm, __s32 tid, char *place)
{
	char *own __free(free) = place;

	if (!tid && is_idle(own))
		return xstrdup("idle");
	return tid < 0 ? xasprintf("in %s", own) : xasprintf("%s/%d in %s", comm, tid, own);
}

char *note_in_short(const struct note *note)
{
	char *place;

	for (size_t i = 0; i < note->nr_frames; i++)
		if (!strcmp(function_of(&note->frames[i]), "perf_fault_of_cpu"))
			return xstrdup("it noticed the fault");

	place = xstrdup(note->nr_frames ? function_of(note->frames) :
			*note->fault.text ? "user mode" : "the kernel");
	for (size_t i = 1; i < MIN(note->nr_frames, PLACES_IN_SHORT); i++) {
		char *shorter __free(free) = place;

		place = xasprintf("%s" CALLED_BY "%s", shorter,
				  function_of(&note->frames[i]));
	}
	return task_in_place(note->fault.comm, note->fault.tid, place);
}

void print_note(const struct note *note)
{
	const struct frame *culprit = blamed_frame(note);

	if (json_output) {
		json_begin("fault");
		json_note(note, NULL);
		json_end();
		return;
	}
	out_time(note->realtime, note->time);
	out_str(" ");
	out_note(note);
	for (int i = 1;
	     culprit && i <= PLACES_IN_SHORT && culprit + i < note->frames + note->nr_frames; i++) {
		out_str(i == 1 ? "; called from " : CALLED_BY);
		out_name(function_of(culprit + i));
	}
	out_str(note->flags & PERF_FAULT_FROZE ? "; the logs froze\n" : "\n");
}

void print_freeze(const struct perfbuf_buffer *buffer)
{
	struct note note = note_of_freeze(buffer);

	if (json_output) {
		json_begin("freeze");
		json_note(&note, NULL);
		json_end();
		return;
	}
	out_time(note.realtime, note.time);
	out_str(" frozen by ");
	out_note(&note);
	out_str("\n");
}

void print_stack(const struct note *note, struct kernel_lines *lines)
{
	const struct frame *culprit = note_culprit(note);
	size_t first = culprit ? culprit - note->frames : 0;

	for (size_t i = first; i < MIN(note->nr_frames, first + FRAMES_SHOWN); i++) {
		out_str("    ");
		out_frame(&note->frames[i], true);
		out_line_of_code(line_of(lines, note, i));
		out_str("\n");
	}
	if (note->nr_frames > first + FRAMES_SHOWN)
		out_str("    and further callers; --json has more of them\n");
}
