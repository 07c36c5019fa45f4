// SPDX-License-Identifier: GPL-2.0
#include "source/boot.h"
#include "view/buffer.h"
#include "view/error.h"
#include "view/fault.h"
#include "view/verdict.h"

static const struct {
	const char *name, *words;
} ends[] = {
	[END_UNKNOWN]	  = { "unknown", "how the boot ended is not known" },
	[END_RUNNING]	  = { "running", "the machine was still running" },
	[END_DUMP]	  = { "dump", "the machine was dumped while it ran" },
	[END_PANIC]	  = { "panic", "a panic" },
	[END_SHUTDOWN]	  = { "shutdown", "a clean shutdown" },
	[END_IN_SHUTDOWN] = { "unfinished-shutdown", "a shutdown that began and did not finish" },
	[END_RESTART]	  = { "restart", "a restart with no shutdown" },
	[END_RESET]	  = { "reset", "a reset with no warning" },
};

/* An older kernel has no log of faults, but marks the buffers that a crash has stopped. */
static bool has_crashed(const struct story *story)
{
	for (size_t i = 0; story->end == END_UNKNOWN && i < story->all.nr_buffers; i++)
		if (story->all.buffers[i]->state & PERF_BUFFER_STATE_CRASHED &&
		    story->all.buffers[i]->age <= 1)
			return true;
	return false;
}

static const char *verdict_name(const struct story *story)
{
	if (story->part)
		return fault_name(PERF_FAULT_HARDWARE);
	if (story->cause && !story->harmless)
		return fault_name(story->cause->fault.kind);
	return has_crashed(story) ? "crash" : ends[story->end].name;
}

static void json_note_as(const char *key, const struct note *note, struct kernel_lines *lines)
{
	if (!note)
		return;
	json_open(key, '{');
	json_note(note, lines);
	json_close('}');
}

static void json_verdict(const struct story *story, struct kernel_lines *lines)
{
	json_begin("verdict");
	json_string("verdict", verdict_name(story));
	json_string("end", ends[story->end].name);
	json_boot_id(story->boot);
	json_string("release", story->boot->desc.release);
	json_int("cpu", story->harmless && !story->part ? -1 : story_cpu(story));
	json_time("last_sign_of_life", story->last_realtime);
	if (story->part) {
		json_string("part", story->part);
		json_open("error", '{');
		json_time("time", story->error_realtime);
		json_error(&story->error, story->ways);
		json_close('}');
	}
	json_note_as("cause", story->harmless ? NULL : story->cause, lines);
	json_note_as("ending", story->ending, NULL);
	json_note_as("freeze", story->freeze, NULL);
	json_end();
}

static void out_headline(const struct story *story)
{
	if (story->part) {
		out_str("a hardware error in ");
		out_name(story->part);
	} else if (story->cause) {
		if (story->harmless)
			out_printf("%s, some time after ", ends[story->end].words);
		out_note(story->cause);
	} else {
		out_str(has_crashed(story) ? "an oops or a panic, of which no note was kept" :
					     ends[story->end].words);
	}
}

/* A line that starts with a time. The caller ends it. */
static void out_at(__u64 realtime, __u64 time)
{
	out_str("  ");
	out_time(realtime, time);
	out_str(": ");
}

static void print_step(const struct note *note, const char *lead)
{
	out_at(note->realtime, note->time);
	out_str(lead);
	out_note(note);
	out_str("\n");
}

static void print_error(const struct story *story)
{
	if (story->error_realtime)
		out_at(story->error_realtime, 0);
	else
		out_str("  the next boot found: ");
	out_error(&story->error);
	out_str("\n");
}

static void print_course(const struct story *story)
{
	const struct note *cause = story->cause, *freeze = story->freeze;

	if (freeze && freeze != cause && freeze != story->ending &&
	    !(story->part && freeze->fault.kind == PERF_FAULT_HARDWARE))
		print_step(freeze, "the logs froze at ");
	if (story->part)
		print_error(story);
	if (cause && story->part) {
		print_step(cause, "");
	} else if (cause) {
		out_at(cause->realtime, cause->time);
		out_str(fault_words(cause->fault.kind));
		out_str(cause == freeze ? ", at which the logs froze\n" : "\n");
	}

	if (story->ending && story->ending != cause) {
		out_at(story->ending->realtime, story->ending->time);
		out_str(fault_words(story->ending->fault.kind));
		out_str(*story->ending->fault.text ? ": " : "");
		out_name(story->ending->fault.text);
		out_str(story->ending == freeze ? "; the logs froze\n" : "\n");
	}
	if (!story->ending || story->end == END_IN_SHUTDOWN) {
		out_at(story->last_realtime, story->last_time);
		out_str(story->end == END_RUNNING ? "" : "the last sign of life");
		out_str(story->end == END_RUNNING || !cause ? "" : "; ");
		if (story->end == END_RUNNING || cause)
			out_str(story->end == END_RESET ? "then a reset" : ends[story->end].words);
		out_str("\n");
	}
}

void print_verdict(const struct story *story, struct kernel_lines *lines)
{
	bool is_good = story->end == END_SHUTDOWN;

	if (json_output)
		return json_verdict(story, lines);

	out_colour(is_good ? BOLD : RED);
	out_str("verdict: ");
	out_headline(story);
	out_colour(PLAIN);
	out_str("\n");
	print_course(story);
}

static bool print_in_a_line(const char *archive, const char *directory)
{
	struct logs logs = { .request.argument = intern("%s/%s", archive, directory) };
	bool good = logs_open(&logs);
	struct story story;

	if (!good)
		return false;
	story_gather(&story, &logs);
	good = story.boot && story_read(&story);
	if (good) {
		out_name(directory);
		out_str(": ");
		out_headline(&story);
		out_str("\n");
	}
	logs_close(&logs);
	return good;
}

bool print_verdicts(const struct logs *archive)
{
	bool good = true, headed = false;

	for (size_t i = 0; i < archive->nr; i++) {
		const char *name = archive->list[i].name, *last = strrchr(name, '/');

		if (!is_archived(name) || !last || strcmp(last, "/faults"))
			continue;
		if (!headed)
			out_str("\nhow the boots ended, and their incidents; show one for more:\n");
		headed = true;
		good &= print_in_a_line(archive->path, intern("%.*s", (int)(last - name), name));
	}
	return good;
}
