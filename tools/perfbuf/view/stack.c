// SPDX-License-Identifier: GPL-2.0
#include "util/json.h"
#include "view/fault.h"
#include "view/place.h"
#include "view/stack.h"

/* Of a deeper stack, so many frames are given from the cause on, and so many of the last. */
#define INNER_TEXT	40
#define INNER_JSON	1000
#define OUTER		12
#define ALIKE_MIN	4

struct row {
	const struct stack_frame *frame;
	struct source_line source;
	size_t number;
	bool is_culprit;
};

static void json_row(const struct row *row)
{
	const struct stack_frame *frame = row->frame;
	const struct symbol *symbol = frame->place.symbol;

	json_open(NULL, '{');
	json_uint("frame", row->number);
	json_place("ip", "", &frame->place);
	if (row->source.inlined || symbol)
		json_string("function", row->source.inlined ?: symbol->name);
	if (frame->place.file)
		json_string("file", frame->place.file);
	if (row->source.line)
		json_string("line", row->source.line);
	if (row->source.inlined)
		json_bool("inlined", true);
	if (frame->is_signal)
		json_bool("signal", true);
	if (frame->from_trace)
		json_bool("from_trace", true);
	if (frame->is_tail_call)
		json_bool("tail_call", true);
	if (row->is_culprit)
		json_bool("culprit", true);
	json_close('}');
}

static void text_row(const struct row *row)
{
	const struct stack_frame *frame = row->frame;
	const char *where = row->source.line ?: frame->place.symbol ? frame->place.file : NULL;

	out_colour(row->is_culprit ? RED : PLAIN);
	out_printf("  %c %3zu  ", row->is_culprit ? '>' : ' ', row->number);
	if (frame->is_signal) {
		out_str("<a signal handler is called>\n");
		return;
	}
	if (row->source.inlined) {
		out_function(row->source.inlined);
		out_str(" (inlined)");
	} else {
		out_place(&frame->place);
	}
	out_colour(PLAIN);
	out_line_of_code(where ? basename(where) : NULL);
	if (frame->from_trace)
		out_str(frame->is_tail_call ? "  (a tail call)" : "  (from the trace)");
	out_str("\n");
}

static void print_frame(const struct process_code *code, const struct thread_story *story,
			size_t number)
{
	const struct stack_frame *frame = &story->stack.frames[number];
	struct source_line *lines __free(free) = NULL;
	size_t nr = process_code_lines(code, frame_instruction(frame), &lines);

	for (size_t i = 0; i < nr; i++) {
		struct row row = {
			frame, lines[i], number, i + 1 == nr && frame == thread_story_culprit(story)
		};

		(json_output ? json_row : text_row)(&row);
	}
}

/* How many frames in a row, from @first on, are in one place */
static size_t count_alike(const struct stack *stack, size_t first)
{
	size_t end = first;

	while (end < stack->nr &&
	       stack->frames[end].place.address == stack->frames[first].place.address)
		end++;
	return end - first;
}

/* Returns the number of the last frame that the lines stand for. */
static size_t print_frames(const struct process_code *code, const struct thread_story *story,
			   size_t number)
{
	size_t alike = json_output || number <= story->origin + 1 ? 1 :
		       count_alike(&story->stack, number);

	print_frame(code, story, number);
	if (alike < ALIKE_MIN)
		return number;
	out_printf("         and %zu more frames in the same place\n", alike - 1);
	return number + alike - 1;
}

void print_thread_stack(const struct process_code *code, const struct thread_story *story)
{
	size_t inner = MIN(story->origin, INNER_JSON) + (json_output ? INNER_JSON : INNER_TEXT);
	const struct stack *stack = &story->stack;

	if (!stack->nr)
		return;
	if (json_output) {
		json_bool("stack_complete", stack->complete);
		json_open("stack", '[');
	} else {
		out_str("  stack:\n");
	}
	for (size_t i = 0, shown = 0; i < stack->nr; i++, shown++) {
		if (shown == inner && i + 1 + OUTER < stack->nr) {
			if (!json_output)
				out_printf("         and %zu more frames\n", stack->nr - OUTER - i);
			i = stack->nr - OUTER;
		}
		i = print_frames(code, story, i);
	}
	if (json_output)
		json_close(']');
	else if (!stack->complete)
		out_str("         no further caller is known\n");
}
