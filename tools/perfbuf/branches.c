// SPDX-License-Identifier: GPL-2.0
/*
 * How each trace of a log ends: why, inside which calls, and by which branches.
 * The last branches of a crash are those of its handler; the calls show the way there.
 */
#include <ftw.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "child.h"
#include "decode.h"
#include "intel_pt.h"
#include "out.h"

#define CALLS_MAX	64
#define CALL_SIZE_MAX	15
/* Enough to get back through the handler of a fault or of a machine check. */
#define TAIL_PACKETS	2048

struct entry {
	struct branch branch;
	__u64 count;			/* times in a row */
};

struct ending {
	struct perfbuf_aux aux;
	__u64 confirmed;		/* of aux.doubtful */
	struct entry *entries;		/* a ring of @wanted */
	__u64 nr_entries, errors;
	struct entry calls[CALLS_MAX];	/* that have not returned, outermost first */
	size_t nr_calls;
};

static struct ending *endings;
static size_t nr_endings, wanted;

bool has_pt(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->aux_size &&
		    log->buffers[i]->pmu_kind == PERF_DESC_PMU_INTEL_PT)
			return true;
	return false;
}

static bool is_kind(const struct branch *branch, const char *kind)
{
	size_t length = strlen(kind);

	return !strncmp(branch->kind, kind, length) &&
	       (!branch->kind[length] || branch->kind[length] == ' ');
}

static bool is_interrupt(const struct branch *branch)
{
	return is_kind(branch, "hw int") || is_kind(branch, "int");
}

/* A retpoline returns to where no call was made, and so undoes just its own. */
static void leave_call(struct ending *ending, const struct branch *branch)
{
	for (size_t i = ending->nr_calls; i--;) {
		const struct branch *call = &ending->calls[i].branch;

		if (is_kind(branch, "iret") ? is_interrupt(call) :
		    branch->to.address - call->from.address - 1 < CALL_SIZE_MAX) {
			ending->nr_calls = i;
			return;
		}
	}
	if (ending->nr_calls)
		ending->nr_calls--;
}

static void follow_calls(struct ending *ending, const struct branch *branch)
{
	/* Nothing is known of what happens during an error, or outside the trace. */
	if (branch->error || is_kind(branch, "tr strt") ||
	    (ending->nr_calls && ending->calls[ending->nr_calls - 1].branch.tid != branch->tid))
		ending->nr_calls = 0;

	if (is_kind(branch, "return") || is_kind(branch, "iret") || is_kind(branch, "sysret")) {
		leave_call(ending, branch);
	} else if (is_kind(branch, "call") || is_kind(branch, "syscall") || is_interrupt(branch)) {
		if (ending->nr_calls == CALLS_MAX)
			memmove(ending->calls, ending->calls + 1,
				--ending->nr_calls * sizeof(*ending->calls));
		ending->calls[ending->nr_calls++] = (struct entry){ *branch, 1 };
	}
}

static void take_branch(const struct branch *branch)
{
	for (struct ending *ending = endings; ending < endings + nr_endings; ending++) {
		const struct perf_desc_buffer *desc = &ending->aux.buffer->desc;
		struct entry *last = &ending->entries[(ending->nr_entries - 1) % wanted];

		if (desc->cpu >= 0 ? desc->cpu != branch->cpu : desc->tid != branch->tid)
			continue;
		follow_calls(ending, branch);
		ending->errors += branch->error;
		if (ending->nr_entries && last->branch.from.address == branch->from.address &&
		    last->branch.to.address == branch->to.address &&
		    last->branch.error == branch->error) {
			last->branch.time = branch->time;
			last->count++;
		} else {
			ending->entries[ending->nr_entries++ % wanted] =
				(struct entry){ *branch, 1 };
		}
		return;
	}
}

struct cause {
	const char *name, *words;
};

static struct cause cause_of(const struct perfbuf_aux *aux)
{
	const struct perfbuf_buffer *buffer = aux->buffer;

	if (aux->missing_end)
		return (struct cause){ "missing", "the rest is missing from the dump" };
	if (buffer->state & PERF_BUFFER_STATE_CRASHED)
		return (struct cause){ "crashed", "crashed: an oops or a panic stopped it" };
	if (aux->cut_off)
		return (struct cause){ "cut-off", "no clean stop: the machine was reset or hung" };
	if (buffer->state)
		return (struct cause){ "stopped", "it was stopped" };
	if (buffer->source->dumped)
		return (struct cause){ "stopped", "it was not running at the dump" };
	return (struct cause){ "recording", "it was copied while recording" };
}

static void print_place(const struct place *place)
{
	if (*place->symbol)
		out_name(place->symbol);
	else
		out_hex(place->address);
}

static void json_place(const char *key, const char *symbol_key, const struct place *place)
{
	json_hex(key, place->address);
	if (*place->symbol)
		json_string(symbol_key, place->symbol);
}

static void print_entry(const struct perfbuf_buffer *buffer, const struct entry *entry,
			const char *type)
{
	const struct branch *branch = &entry->branch;
	__u64 realtime = perfbuf_buffer_realtime(buffer, branch->time);
	int width;

	if (json_output) {
		json_begin(branch->error ? "decode-error" : type);
		json_string("buffer", buffer->name);
		json_int("cpu", buffer->desc.cpu);
		json_int("tid", branch->tid);
		json_time("time", realtime);
		json_uint("count", entry->count);
		json_place("from", "from_symbol", &branch->from);
		if (branch->error) {
			json_string("error", branch->to.symbol);
		} else {
			json_place("to", "to_symbol", &branch->to);
			json_string("kind", branch->kind);
			json_string("task", branch->task);
		}
		json_end();
		return;
	}
	out_str("    ");
	out_time(realtime, branch->time);
	out_str(" ");
	out_name(branch->error ? "" : branch->task);
	out_printf("/%d ", branch->tid);
	width = out_name(branch->error ? "error" : branch->kind);
	out_printf("%*s", MAX(8 - width, 1), "");
	print_place(&branch->from);
	out_str(branch->error ? ": " : " => ");
	print_place(&branch->to);
	if (entry->count > 1)
		out_printf(" (%llu times)", entry->count);
	out_str("\n");
}

static void print_end(const struct ending *ending, const struct branch *last)
{
	const struct perfbuf_aux *aux = &ending->aux;
	__u64 realtime = perfbuf_buffer_realtime(aux->buffer, last ? last->time : 0);
	struct cause cause = cause_of(aux);

	if (json_output) {
		json_begin("trace");
		json_buffer(aux->buffer);
		json_string("end", cause.name);
		json_state("state", aux->buffer->state);
		json_time("time", realtime);
		json_uint("size", aux->size + ending->confirmed);
		json_uint("confirmed", ending->confirmed);
		json_uint("doubtful", aux->doubtful - ending->confirmed);
		json_uint("errors", ending->errors);
		json_end();
		return;
	}
	out_str("\n");
	out_buffer(aux->buffer);
	out_str(": the trace ends");
	if (last && !last->error) {
		out_str(" in ");
		print_place(last->to.address ? &last->to : &last->from);
	}
	if (realtime) {
		out_str(" at ");
		out_time(realtime, 0);
	}
	out_printf(" (%s)\n", cause.words);
	if (ending->confirmed)
		out_printf("  only the code tells its last %llu bytes from the older lap\n",
			   ending->confirmed);
	else if (aux->doubtful)
		out_printf("  up to %llu more bytes cannot be told from the older lap\n",
			   aux->doubtful);
	if (ending->errors)
		out_printf("  the decoder lost its way %llu time%s\n", ending->errors,
			   ending->errors == 1 ? "" : "s");
}

static void print_ending(const struct ending *ending)
{
	const struct perfbuf_buffer *buffer = ending->aux.buffer;
	__u64 nr = ending->nr_entries;

	print_end(ending, nr ? &ending->entries[(nr - 1) % wanted].branch : NULL);
	if (!json_output && ending->nr_calls)
		out_str("  calls that had not returned:\n");
	for (size_t i = 0; i < ending->nr_calls; i++)
		print_entry(buffer, &ending->calls[i], "call");
	if (!json_output)
		out_str(nr ? "  last branches:\n" : "  no branches\n");
	for (__u64 i = nr - MIN(nr, wanted); i < nr; i++)
		print_entry(buffer, &ending->entries[i % wanted], "branch");
}

static void add_ending(const struct perfbuf_aux *aux, __u64 end)
{
	struct ending *ending = append(endings, nr_endings);

	ending->aux = *aux;
	ending->confirmed = end > aux->size ? end - aux->size : 0;
	ending->entries = must(calloc(wanted, sizeof(*ending->entries)));
}

static bool decode_tails(struct perfbuf_log *log, const char *cpus, const char *directory)
{
	struct tail tail = { TAIL_PACKETS + 2 * wanted, cpus, add_ending };
	char *file = format("%s/trace", directory);
	bool good = true, per_cpu = true, timed = true;

	if (save_log(log, file, &tail)) {
		for (size_t i = 0; i < nr_endings; i++) {
			per_cpu &= endings[i].aux.buffer->desc.cpu >= 0;
			timed &= pt_is_timed(log, endings[i].aux.buffer);
		}
		good = decode(log, file, per_cpu, timed, take_branch);
	}
	for (size_t i = 0; i < nr_endings; i++)
		print_ending(&endings[i]);
	out_flush();
	free(file);
	return good;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	remove(path);
	return 0;
}

/*
 * The work is done by a child, so that whatever ends it, the kernel's text does
 * not stay behind in a file, and the other logs are still shown.
 */
bool show_branches(struct perfbuf_log *log, const char *cpus, size_t last)
{
	char *directory = format("%s/perfbuf-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	sigset_t all, old;
	int status = 1;
	pid_t pid;

	out_flush();
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old);
	pid = mkdtemp(directory) ? fork() : -1;
	if (!pid) {
		sigprocmask(SIG_SETMASK, &old, NULL);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		wanted = last;
		exit(decode_tails(log, cpus, directory) ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	if (pid < 0)
		pr_warn("%s: cannot decode it in %s: %s", log->path, directory, strerror(errno));
	else
		status = child_wait(pid);
	nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	free(directory);
	sigprocmask(SIG_SETMASK, &old, NULL);

	/* It may have been a crash, or a reader of the output that has gone. */
	if (status < 0)
		raise(-status);
	if (status > EXIT_FAILURE)
		exit(status);
	return !status;
}
