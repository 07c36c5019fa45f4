// SPDX-License-Identifier: GPL-2.0
#include "util/json.h"
#include "view/missing.h"

#define OVER_LIMIT	"raise RLIMIT_MEMLOCK (ulimit -l), or use a smaller --size or no --pinned"

static const struct reason {
	const char *name, *words;
} reasons[] = {
	{ "unknown", "the kernel gives a reason that is not known here" },
	[PERF_MISSING_LIMIT] = {
		"limit", "it was over the user's limit, or memory ran out; " OVER_LIMIT },
	[PERF_MISSING_NOT_RUN] = {
		"not-run", "the thread had not reached user mode yet" },
	[PERF_MISSING_CORE_SIZE] = {
		"core-size", "it did not fit the core; raise RLIMIT_CORE (ulimit -c)" },
	[PERF_MISSING_PRIVILEGED] = {
		"privileged",
		"its event tells about the kernel; use :u, or read the live process as root" },
	[PERF_MISSING_UNREADABLE] = {
		"unreadable", "the kernel ran out of memory, or could not read it from swap" },
	[PERF_MISSING_OWNER] = {
		"owner",
		"another user opened its event, and only a trace of branches is passed on; change the user before 'perfbuf run'"
	},
};

static size_t reason_of(const struct perf_note_missing *missing)
{
	return missing->reason < ARRAY_SIZE(reasons) ? missing->reason : 0;
}

void print_missing(const struct perf_note_missing *missing)
{
	const struct reason *reason = &reasons[reason_of(missing)];

	if (json_output) {
		json_begin("missing");
		json_int("tid", missing->tid);
		json_uint("event_id", missing->id);
		json_string("reason", reason->name);
		json_string("text", reason->words);
		json_end();
		return;
	}
	out_printf("tid %d: a buffer is missing: ", missing->tid);
	out_str(reason->words);
	out_str("\n");
}

static char *untraced_words(__u64 count)
{
	return xasprintf("%llu thread%s ran untraced, in all processes of this 'perfbuf run'; %s",
		      count, count == 1 ? "" : "s", OVER_LIMIT);
}

void print_untraced(const struct perfbuf_process *process)
{
	char *words;

	if (!process->untraced)
		return;
	if (json_output) {
		json_begin("untraced");
		json_uint("count", process->untraced);
		json_end();
		return;
	}
	words = untraced_words(process->untraced);
	out_str(words);
	out_str("\n");
	free(words);
}

void warn_of_missing(const struct perfbuf_process *process)
{
	size_t counts[ARRAY_SIZE(reasons)] = {};
	char *words;

	for (size_t i = 0; i < process->nr_threads; i++)
		for (size_t j = 0; j < process->threads[i]->nr_missing; j++)
			counts[reason_of(&process->threads[i]->missing[j])]++;
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (counts[i])
			pr_warn("%s: %zu buffer%s missing: %s", process->log->path, counts[i],
				counts[i] == 1 ? " is" : "s are", reasons[i].words);
	if (process->untraced) {
		words = untraced_words(process->untraced);
		pr_warn("%s: %s", process->log->path, words);
		free(words);
	}
}
