// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "view/buffer.h"
#include "view/ending.h"
#include "view/fault.h"
#include "view/place.h"

#define INDENT_MAX	16
/* The time is given again once it has moved on so far. */
#define TIME_STEP	(NSEC_PER_SEC / 1000)

/* What the lines of one trace share */
struct printing {
	const struct scene *scene;
	const struct ending *ending;
	struct kernel_lines *lines;
	const struct branch *headed;	/* the last heading was of this one */
};

struct cause {
	const char *name, *words;
};

static struct cause cause_of(const struct ending *ending)
{
	const struct perfbuf_thread *thread = ending->thread;
	const struct perfbuf_aux *aux = ending->trace->aux;
	const struct perfbuf_buffer *buffer = aux->buffer;

	if (aux->missing_end)
		return (struct cause){ "missing", "the rest is missing from the dump" };
	if (buffer->state & PERF_BUFFER_STATE_UNPINNED)
		return (struct cause){ "unpinned", "the thread ran on while memory was short" };
	if (ending->at_throw)
		return (struct cause){ "crashed", "crashed: the exception was thrown here" };
	if (thread && ending->found)
		return (struct cause){ "crashed", "crashed: this call led to the signal" };
	if (ending->at_handler)
		return (struct cause){ "crashed", "crashed: then the signal's handler ran" };
	if (thread && buffer->state & PERF_BUFFER_STATE_STOPPED)
		return (struct cause){ "stopped", "the thread stopped it" };
	if (ending->sought.returns_to)
		return (struct cause){
			"crashed", "crashed: the call that led to the signal is not in the trace"
		};
	if (thread && thread->dumping)
		return (struct cause){ "crashed", "crashed: the thread got the signal" };
	if (thread && buffer->source->dumped)
		return (struct cause){ "stopped", "the thread was stopped for the dump" };
	if (buffer->state & PERF_BUFFER_STATE_CRASHED)
		return (struct cause){ "crashed", "crashed: an oops or a panic stopped it" };
	if (buffer->state & PERF_BUFFER_STATE_FROZEN)
		return (struct cause){
			"frozen", intern("frozen by %s", fault_words(buffer->freeze.fault.kind))
		};
	if (aux->cut_off && buffer->source->dumped)
		return (struct cause){ "cut-off", "no clean stop: it was recording at the dump" };
	if (aux->cut_off)
		return (struct cause){ "cut-off", "no clean stop: the machine was reset or hung" };
	if (buffer->state)
		return (struct cause){ "stopped", "it was stopped" };
	if (buffer->source->dumped)
		return (struct cause){ "stopped", "it was not running at the dump" };
	return (struct cause){ "recording", "it was copied while recording" };
}

/* The words are those of "perf script". */
static char *kind_name(const struct branch *branch)
{
	static const char * const names[] = {
		[BRANCH_NONE] = "", [BRANCH_CALL] = "call", [BRANCH_RETURN] = "return",
		[BRANCH_JCC] = "jcc", [BRANCH_JMP] = "jmp", [BRANCH_INT] = "int",
		[BRANCH_IRET] = "iret", [BRANCH_SYSCALL] = "syscall", [BRANCH_SYSRET] = "sysret",
		[BRANCH_VMENTRY] = "vmentry", [BRANCH_INTERRUPT] = "hw int",
		[BRANCH_TX_ABORT] = "tx abrt", [BRANCH_SIGNAL] = "signal", [BRANCH_ERROR] = "error",
	};

	if (branch->is_gap)
		return xstrdup("gap");
	if (branch->starts)
		return xstrdup("tr strt");
	if (!branch->ends)
		return xstrdup(names[branch->kind]);
	if (branch->kind == BRANCH_NONE)
		return xstrdup("tr end");
	return xasprintf("tr end %s", branch->kind == BRANCH_INTERRUPT ? "async" :
					 names[branch->kind]);
}

/* In text, a program's file goes without its directory. */
static const char *line_of(const struct printing *p, const struct place *place)
{
	const struct symbol *symbol = place->symbol;
	const char *line;

	struct source_line *lines __free(free) = NULL;

	if (symbol && is_kernel_address(place->address))
		return kernel_line_at(p->lines, place->address, symbol->module, symbol->name,
				      place->offset);
	if (!place->file)
		return NULL;
	process_code_lines(&p->scene->recording->process, place->address, &lines);
	line = lines[0].line;
	return line && !json_output ? basename(line) : line;
}

static void json_branch(const struct perfbuf_buffer *buffer, const struct repeated *entry,
			const char *task, const char *line, const char *type)
{
	const struct branch *branch = &entry->branch;

	char *kind __free(free) = kind_name(branch);

	json_begin(branch->error ? "decode-error" : type);
	json_string("buffer", buffer->name);
	json_int("cpu", buffer->desc.cpu);
	json_int("tid", branch->tid);
	json_time("time", perfbuf_buffer_realtime(buffer, branch->time));
	json_uint("count", entry->count);
	json_place("from", "from_", &branch->from);
	if (line)
		json_string("from_line", line);
	if (branch->error) {
		json_string("error", branch->error);
		json_bool("gap", branch->is_gap);
	} else {
		json_place("to", "to_", &branch->to);
		json_string("kind", kind);
		json_string("task", task);
	}
	json_end();
}

/* A thread has a heading of its own, and its trace may have no time. */
static void print_heading(struct printing *p, const struct branch *branch, const char *task,
			  bool timed)
{
	const struct branch *last = p->headed;

	timed &= !!branch->time;
	if ((p->ending->thread && !timed) ||
	    (last && last->tid == branch->tid && (!timed || branch->time < last->time + TIME_STEP)))
		return;
	p->headed = branch;
	out_colour(DIM);
	out_str("    ");
	out_name(branch->tid == -1 ? "an unknown task" : intern("%s/%d", task, branch->tid));
	if (timed) {
		out_str(" at ");
		out_time(perfbuf_buffer_realtime(p->ending->trace->buffer, branch->time),
			 branch->time);
	}
	out_str(":");
	out_colour(PLAIN);
	out_str("\n");
}

static void text_branch(const struct repeated *entry, int indent, const char *line, bool is_fault)
{
	const struct branch *branch = &entry->branch;

	char *kind __free(free) = kind_name(branch);

	out_printf("    %*s", 2 * MIN(indent, INDENT_MAX), "");
	out_colour(is_fault || branch->error ? RED : is_entry(branch) ? CYAN : PLAIN);
	out_printf("%-7s ", kind);
	out_place(&branch->from);
	out_str(branch->error ? ": " : " => ");
	if (branch->error)
		out_str(branch->error);
	else
		out_place(&branch->to);
	out_colour(PLAIN);
	if (entry->count > 1)
		out_printf(" (%llu times)", entry->count);
	out_line_of_code(line);
	out_str("\n");
}

static void print_branch(struct printing *p, const struct repeated *entry, int indent, bool is_call)
{
	const struct ending *ending = p->ending;
	const char *task = scene_task_name(p->scene, ending->trace, &entry->branch);
	const char *line = line_of(p, &entry->branch.from);

	if (json_output)
		return json_branch(ending->trace->buffer, entry, task, line,
				   is_call ? "call" : "branch");
	print_heading(p, &entry->branch, task, !is_call);
	text_branch(entry, indent, line, ending->at_fault && entry->number == ending->limit);
}

/* The last place that is known to have been reached, or NULL */
static const struct place *end_of(const struct ending *ending, const struct branch *last)
{
	if (!last || last->error)
		return NULL;
	return ending->at_fault || (last->ends && !last->to.address) ? &last->from : &last->to;
}

static void print_end(const struct ending *ending, const struct branch *last)
{
	const struct perfbuf_aux *aux = ending->trace->aux;
	const struct place *end = end_of(ending, last);
	__u64 confirmed = ending->trace->confirmed, oldest = ending->trace->oldest;
	__u64 realtime = perfbuf_buffer_realtime(aux->buffer, last ? last->time : 0);
	struct cause cause = cause_of(ending);

	if (json_output) {
		json_begin("trace");
		json_buffer(aux->buffer);
		json_string("end", cause.name);
		json_state("state", aux->buffer->state);
		json_time("time", realtime);
		json_uint("size", aux->size + confirmed);
		json_uint("confirmed", confirmed);
		json_uint("doubtful", aux->doubtful - confirmed);
		json_uint("errors", ending->errors);
		json_uint("gaps", ending->gaps);
		json_uint("guests", ending->trace->nr_guests);
		if (oldest && last && last->time > oldest)
			json_uint("held_ns", last->time - oldest);
		json_bool("all_callers", ending_has_all_callers(ending));
		if (end)
			json_place("ip", "", end);
		json_end();
		return;
	}
	out_str(ending->thread ? "" : "\n");
	out_colour(BOLD);
	out_buffer(aux->buffer);
	out_colour(PLAIN);
	out_str(": the trace ends");
	if (end) {
		out_str(" in ");
		out_place(end);
	}
	if (realtime) {
		out_str(" at ");
		out_time(realtime, 0);
	}
	out_printf(" (%s)\n", cause.words);
	if (confirmed)
		out_printf("  its last %llu bytes are taken for new because they fit the code\n",
			   confirmed);
	if (aux->doubtful > confirmed)
		out_printf("  it may go on for up to %llu bytes, %s\n", aux->doubtful - confirmed,
			   "which cannot be told from old ones");
	if (ending->errors)
		out_printf("  the decoder lost its way %llu time%s\n", ending->errors,
			   ending->errors == 1 ? "" : "s");
	if (ending->gaps)
		out_printf("  the decoded part has %llu gap%s, where the CPU dropped packets\n",
			   ending->gaps, ending->gaps == 1 ? "" : "s");
}

static void print_calls(struct printing *p)
{
	const struct ending *ending = p->ending;

	if (!json_output && ending->in_stack)
		return;
	if (!json_output && ending->nr_calls)
		out_str(ending_has_all_callers(ending) ? "  calls that had not returned:\n" :
			"  calls that had not returned, as far back as the trace was followed:\n");
	for (size_t i = 0; i < ending->nr_calls; i++)
		print_branch(p, &ending->calls[i], i, true);
}

static void print_last_branches(struct printing *p)
{
	const struct ending *ending = p->ending;
	__u64 nr = MIN(ending->nr_last, ending->wanted);
	int least = INT_MAX;

	if (!json_output)
		out_str(nr ? "  last branches:\n" : "  no branches\n");
	for (__u64 back = 0; back < nr; back++)
		least = MIN(least, ending_branch(ending, back)->depth);
	p->headed = NULL;
	while (nr--) {
		const struct repeated *entry = ending_branch(ending, nr);

		print_branch(p, entry, entry->depth - least, false);
	}
}

void print_ending(const struct scene *scene, const struct ending *ending,
		  struct kernel_lines *lines)
{
	const struct repeated *last = ending_branch(ending, 0);
	struct printing printing = { scene, ending, lines };

	print_end(ending, last ? &last->branch : NULL);
	print_calls(&printing);
	print_last_branches(&printing);
}

char *ending_in_short(const struct scene *scene, const struct ending *ending)
{
	const struct repeated *last = ending_branch(ending, 0);
	const struct place *end = end_of(ending, last ? &last->branch : NULL);
	char *words;

	if (!end)
		return NULL;
	words = end->symbol ? xstrdup(end->symbol->name) : xasprintf("%#llx", end->address);
	for (size_t i = ending->nr_calls; i-- && i + PLACES_IN_SHORT > ending->nr_calls;) {
		const struct symbol *caller = ending->calls[i].branch.from.symbol;

		if (caller) {
			char *shorter __free(free) = words;

			words = xasprintf("%s" CALLED_BY "%s", shorter,
					  caller->name);
		}
	}
	return task_in_place(scene_task_name(scene, ending->trace, &last->branch), last->branch.tid,
			     words);
}
