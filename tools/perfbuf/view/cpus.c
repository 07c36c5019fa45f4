// SPDX-License-Identifier: GPL-2.0
/* Where each CPU was at the end of a story. */
#include "util/parse.h"
#include "view/fault.h"
#include "view/story.h"
#include "view/traces.h"

/* If no CPU is at fault, up to so many have their traces printed in full. */
#define FEW_CPUS	2

struct cpu {
	bool present, in_full;
	char *words;			/* where it was, or NULL */
	const char *last_task;		/* that it switched to; interned */
	__s32 last_tid;
};

struct cpus {
	const struct story_view *view;
	struct cpu *list;		/* by number */
	size_t nr;
	struct traces_view *traces;
	size_t nr_traces;
};

static void add_cpu(struct cpus *cpus, int cpu)
{
	if (cpu < 0 || cpu > 0xffff ||
	    (cpus->view->cpus && !cpu_list_has(cpus->view->cpus, cpu)))
		return;
	while (cpus->nr <= (size_t)cpu)
		append(cpus->list, cpus->nr);
	cpus->list[cpu].present = true;
}

static void list_cpus(struct cpus *cpus)
{
	const struct story *story = cpus->view->story;
	int at_fault = story_cpu(story);
	size_t nr = 0;

	add_cpu(cpus, at_fault);
	for (size_t i = 0; i < story->all.nr_buffers; i++)
		if (story->all.buffers[i]->kind < PERFBUF_MCE &&
		    !(story->all.buffers[i]->state & PERF_BUFFER_STATE_OFFLINE))
			add_cpu(cpus, story->all.buffers[i]->desc.cpu);
	for (size_t i = 0; i < story->nr_notes; i++)
		if (story->notes[i].fault.kind == PERF_FAULT_BYSTANDER)
			add_cpu(cpus, story->notes[i].fault.cpu);

	for (size_t cpu = 0; cpu < cpus->nr; cpu++)
		nr += cpus->list[cpu].present;
	for (int cpu = 0; (size_t)cpu < cpus->nr; cpu++)
		cpus->list[cpu].in_full = cpus->list[cpu].present &&
					  (cpus->view->cpus || cpu == at_fault ||
					   (at_fault < 0 && nr <= FEW_CPUS));
}

/* A log that was not rearmed with the others has nothing to tell of this fault. */
static bool is_of_earlier_fault(const struct story *story, size_t log)
{
	const struct perfbuf_buffer *frozen = log_frozen_by(story->logs[log]);

	if (!frozen || !story->freeze || frozen->freeze.fault.number >= story->freeze->fault.number)
		return false;
	out_printf("\nthe trace had frozen earlier, at %s; --all shows it\n",
		   fault_words(frozen->freeze.fault.kind));
	return true;
}

/* A CPU that has said where it was need not have its trace decoded for a line. */
static bool open_traces(struct cpus *cpus)
{
	const struct story_view *view = cpus->view;

	char *list __free(free) = xcalloc(cpus->nr + 1, sizeof(",65535"));
	char *end = list;
	bool good = true;

	for (size_t cpu = 0; cpu < cpus->nr; cpu++)
		if (cpus->list[cpu].in_full ||
		    (cpus->list[cpu].present && !story_bystander(view->story, cpu)))
			end += sprintf(end, "%s%zu", *list ? "," : "", cpu);

	cpus->traces = xcalloc(view->story->nr_logs, sizeof(*cpus->traces));
	for (size_t i = 0; view->last && *list && i < view->story->nr_logs; i++) {
		struct traces_view *traces = &cpus->traces[cpus->nr_traces];
		struct perfbuf_log *log = view->story->logs[i];

		if (!has_branches(log) || is_of_earlier_fault(view->story, i))
			continue;
		if (traces_view_open(traces, log, list, view->code, view->last))
			cpus->nr_traces++;
		else
			good = traces_view_close(traces) && false;
	}
	return good;
}

static bool has_samples(const struct perfbuf_buffer *buffer)
{
	return buffer->kind == PERFBUF_SAMPLES && buffer->desc.cpu >= 0;
}

/* All that is known of a CPU with no trace, after a reset with no warning */
static void find_last_tasks(struct cpus *cpus)
{
	struct perfbuf_log all = cpus->view->story->all;
	struct perfbuf_stream *stream = must(perfbuf_stream_new(&all, has_samples));
	const struct perfbuf_item *item;
	const char *task;
	__s32 tid;

	for (int ret = perfbuf_stream_refresh(stream);
	     ret >= 0 && (ret = perfbuf_stream_next(stream, &item)) > 0;) {
		task = item->type == PERFBUF_RECORD && (size_t)item->cpu < cpus->nr ?
		       sample_switches_to(cpus->view->samples, item, &tid) : NULL;
		if (task) {
			cpus->list[item->cpu].last_task = task;
			cpus->list[item->cpu].last_tid = tid;
		}
	}
	perfbuf_stream_free(stream);
}

static void find_words(struct cpus *cpus)
{
	bool lacking = false;

	for (size_t number = 0; number < cpus->nr; number++) {
		const struct note *note = story_bystander(cpus->view->story, number);
		struct cpu *cpu = &cpus->list[number];

		cpu->words = cpu->present && note ? note_in_short(note) : NULL;
		if (!cpu->present)
			continue;
		for (size_t i = 0; !cpu->words && !cpu->in_full && i < cpus->nr_traces; i++)
			cpu->words = traces_view_cpu_in_short(&cpus->traces[i], number);
		lacking |= !cpu->words && (int)number != story_cpu(cpus->view->story);
	}
	if (lacking)
		find_last_tasks(cpus);
	for (struct cpu *cpu = cpus->list; cpu < cpus->list + cpus->nr; cpu++)
		if (cpu->present && !cpu->words && cpu->last_task)
			cpu->words = cpu->last_tid ? xasprintf("last switched to %s/%d",
							       cpu->last_task, cpu->last_tid) :
						     xstrdup("last switched to idle");
}

static void print_in_full(struct cpus *cpus, int cpu, struct kernel_lines *lines)
{
	const struct story *story = cpus->view->story;
	const struct note *note = story->cause;
	bool at_fault = note && note->fault.cpu == cpu;

	note = at_fault ? note : story_bystander(story, cpu);
	if (note && note->nr_frames) {
		out_str("\n");
		out_colour(BOLD);
		out_printf("cpu %d", cpu);
		out_colour(PLAIN);
		out_str(at_fault && !story->harmless ? ", at fault" : "");
		out_str(": the stack of ");
		out_name(note->fault.comm);
		out_printf("/%d\n", note->fault.tid);
		print_stack(note, lines);
	} else if (!at_fault && cpus->list[cpu].words) {
		out_printf("\ncpu %d: ", cpu);
		out_name(cpus->list[cpu].words);
		out_str("\n");
	}
	if (at_fault && note_is_of_task(note) && !cpus->view->cpus)
		return;
	for (size_t i = 0; i < cpus->nr_traces; i++)
		traces_view_print_cpu(&cpus->traces[i], cpu);
}

static bool is_alike(const struct cpus *cpus, size_t number, const char *words)
{
	const struct cpu *cpu = &cpus->list[number];

	return number < cpus->nr && !cpu->in_full && cpu->words && !strcmp(cpu->words, words);
}

/* One line for all CPUs from @first on that were where it was. This uses up their words. */
static void print_alike(struct cpus *cpus, size_t first)
{
	char *words __free(free) = xstrdup(cpus->list[first].words);

	out_str("  cpu ");
	for (size_t from = first, to; from < cpus->nr; from = to + 1) {
		for (to = from; is_alike(cpus, to, words); to++) {
			free(cpus->list[to].words);
			cpus->list[to].words = NULL;
		}
		if (to > from)
			out_printf(to > from + 1 ? "%s%zu-%zu" : "%s%zu", from == first ? "" : ",",
				   from, to - 1);
	}
	out_str(": ");
	out_name(words);
	out_str("\n");
}

bool print_cpus(const struct story_view *view, struct kernel_lines *lines)
{
	struct cpus cpus = { view };
	bool good, headed = false;

	list_cpus(&cpus);
	good = open_traces(&cpus);
	find_words(&cpus);

	for (size_t cpu = 0; cpu < cpus.nr; cpu++)
		if (cpus.list[cpu].in_full)
			print_in_full(&cpus, cpu, lines);
	for (size_t cpu = 0; cpu < cpus.nr; cpu++) {
		if (cpus.list[cpu].in_full || !cpus.list[cpu].words)
			continue;
		out_str(headed ? "" : story_cpu(view->story) < 0 ? "\nthe CPUs:\n" :
								   "\nthe other CPUs:\n");
		headed = true;
		print_alike(&cpus, cpu);
	}

	for (size_t i = 0; i < cpus.nr_traces; i++)
		good &= traces_view_close(&cpus.traces[i]);
	for (size_t cpu = 0; cpu < cpus.nr; cpu++)
		free(cpus.list[cpu].words);
	free(cpus.traces);
	free(cpus.list);
	return good;
}
