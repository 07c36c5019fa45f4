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
#include "process.h"

#define CALLS_MAX	64
#define CALL_SIZE_MAX	15
#define SIGNAL		"signal"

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
	struct place left;		/* where the last branch left the trace, if it did */
	struct branch held;		/* until the next one tells whether it matters */
	bool holding;
};

static struct ending *endings;
static size_t nr_endings, wanted;
static const struct perfbuf_process *process;

static const struct perfbuf_thread *thread_of(const struct ending *ending)
{
	return process ? perfbuf_process_thread(process, ending->aux.buffer->desc.tid) : NULL;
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
	/* A signal's handler returns to code that asks the kernel to go back. */
	if (ending->nr_calls && !is_kind(&ending->calls[ending->nr_calls - 1].branch, SIGNAL))
		ending->nr_calls--;
}

static void enter_call(struct ending *ending, const struct branch *branch)
{
	if (ending->nr_calls == CALLS_MAX)
		memmove(ending->calls, ending->calls + 1,
			--ending->nr_calls * sizeof(*ending->calls));
	ending->calls[ending->nr_calls++] = (struct entry){ *branch, 1 };
}

static bool is_bts(const struct ending *ending)
{
	return ending->aux.buffer->pmu_kind == PERF_DESC_PMU_INTEL_BTS;
}

/* Whether a thread's trace has all that it did in user mode. */
static bool is_unbroken(const struct ending *ending)
{
	const struct perfbuf_buffer *buffer = ending->aux.buffer;

	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->filter)
			return false;
	for (size_t i = 0; i < MIN(buffer->gaps.count, PERF_DESC_NR_GAPS); i++)
		if (buffer->gaps.gap[i].end &&
		    (buffer->gaps.gap[i].state & ~PERF_BUFFER_STATE_SNAPSHOT))
			return false;
	return true;
}

/*
 * A thread is back from the kernel: where it left, or where a signal had
 * interrupted it, or else in a handler, which is listed among the calls.
 */
static void resume_calls(struct ending *ending, const struct branch *branch)
{
	struct branch handler = *branch;

	if (!ending->left.address ||
	    branch->to.address - ending->left.address <= CALL_SIZE_MAX)
		return;
	for (size_t i = ending->nr_calls; i--;) {
		const struct branch *call = &ending->calls[i].branch;

		if (is_kind(call, SIGNAL) &&
		    branch->to.address - call->from.address <= CALL_SIZE_MAX) {
			ending->nr_calls = i;
			return;
		}
	}
	if (!is_unbroken(ending)) {
		ending->nr_calls = 0;
		return;
	}
	handler.from = ending->left;
	snprintf(handler.kind, sizeof(handler.kind), SIGNAL);
	enter_call(ending, &handler);
}

static void follow_calls(struct ending *ending, const struct branch *branch)
{
	bool start = is_kind(branch, "tr strt");

	/* Nothing is known of what happens during an error, or outside the trace of a CPU. */
	if (branch->error || (start && !process) ||
	    (ending->nr_calls && ending->calls[ending->nr_calls - 1].branch.tid != branch->tid))
		ending->nr_calls = 0;
	else if (start)
		resume_calls(ending, branch);
	ending->left = is_kind(branch, "tr end") ? branch->from : (struct place){};

	if (is_kind(branch, "return") || is_kind(branch, "iret") || is_kind(branch, "sysret"))
		leave_call(ending, branch);
	else if (is_kind(branch, "call") || is_kind(branch, "syscall") || is_interrupt(branch))
		enter_call(ending, branch);
}

static void add_branch(struct ending *ending, const struct branch *branch)
{
	struct entry *last = &ending->entries[(ending->nr_entries - 1) % wanted];

	follow_calls(ending, branch);
	ending->errors += branch->error;
	if (ending->nr_entries && last->branch.from.address == branch->from.address &&
	    last->branch.to.address == branch->to.address && last->branch.error == branch->error) {
		last->branch.time = branch->time;
		last->count++;
	} else {
		ending->entries[ending->nr_entries++ % wanted] = (struct entry){ *branch, 1 };
	}
}

/* An interrupt or a fault that a thread comes straight back from says nothing about it. */
static void add_to_thread(struct ending *ending, const struct branch *branch)
{
	bool start = is_kind(branch, "tr strt"), held = ending->holding;

	ending->holding = false;
	if (held && start && branch->to.address == ending->held.from.address)
		return;
	if (held)
		add_branch(ending, &ending->held);
	if (branch->error || is_kind(branch, "tr end")) {
		ending->held = *branch;
		ending->holding = true;
	} else {
		add_branch(ending, branch);
	}
}

/* A thread that jumped to where there is no code has not made the decoder lose its way. */
static void finish(struct ending *ending)
{
	const struct perfbuf_thread *thread = thread_of(ending);
	const struct perfbuf_map *map;

	if (!ending->holding)
		return;
	/* perf takes any BTS record with a target of 0 for the end of tracing. */
	if (is_bts(ending) && !ending->held.error && thread->has_ip && !thread->ip)
		snprintf(ending->held.kind, sizeof(ending->held.kind), "branch");
	map = perfbuf_process_map(process, ending->held.from.address);
	if (!ending->held.error || !thread->has_ip || thread->ip != ending->held.from.address ||
	    (map && map->executable))
		add_branch(ending, &ending->held);
}

static void take_branch(const struct branch *branch)
{
	for (struct ending *ending = endings; ending < endings + nr_endings; ending++) {
		const struct perf_desc_buffer *desc = &ending->aux.buffer->desc;

		if (desc->cpu >= 0 ? desc->cpu != branch->cpu : desc->tid != branch->tid)
			continue;
		(process ? add_to_thread : add_branch)(ending, branch);
		return;
	}
}

struct cause {
	const char *name, *words;
};

static struct cause cause_of(const struct ending *ending)
{
	const struct perfbuf_thread *thread = thread_of(ending);
	const struct perfbuf_aux *aux = &ending->aux;
	const struct perfbuf_buffer *buffer = aux->buffer;

	if (aux->missing_end)
		return (struct cause){ "missing", "the rest is missing from the dump" };
	if (buffer->state & PERF_BUFFER_STATE_UNPINNED)
		return (struct cause){ "unpinned", "the thread ran on while memory was short" };
	if (thread && thread->dumping)
		return (struct cause){ "crashed", "crashed: the thread got the signal" };
	if (thread && buffer->source->dumped)
		return (struct cause){ "stopped", "the thread was stopped for the dump" };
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
	if (branch->time || !process) {
		out_time(realtime, branch->time);
		out_str(" ");
	}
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

/* A branch to address 0 either left the trace, or went through a null pointer. */
static const struct place *end_of(const struct branch *last)
{
	return last->to.address || (process && !is_kind(last, "tr end")) ? &last->to : &last->from;
}

static void print_end(const struct ending *ending, const struct branch *last)
{
	const struct perfbuf_aux *aux = &ending->aux;
	__u64 realtime = perfbuf_buffer_realtime(aux->buffer, last ? last->time : 0);
	struct cause cause = cause_of(ending);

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
		if (last && !last->error)
			json_place("ip", "symbol", end_of(last));
		json_end();
		return;
	}
	out_str(process ? "" : "\n");
	out_buffer(aux->buffer);
	out_str(": the trace ends");
	if (last && !last->error) {
		out_str(" in ");
		print_place(end_of(last));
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

bool decode_endings(struct perfbuf_log *log, const char *cpus, size_t last, __u64 packets,
		    const char *directory)
{
	struct tail tail = { packets + 2 * last, cpus, add_ending };
	char *file = format("%s/trace", directory);
	bool good = true, per_cpu = true, timed = true;

	wanted = last;
	process = log->process;
	if (save_log(log, file, &tail)) {
		for (size_t i = 0; i < nr_endings; i++) {
			const struct perfbuf_buffer *buffer = endings[i].aux.buffer;

			per_cpu &= buffer->desc.cpu >= 0;
			timed &= !is_bts(&endings[i]) && pt_is_timed(log, buffer);
		}
		good = decode(log, file, per_cpu, timed, take_branch);
	}
	for (size_t i = 0; i < nr_endings; i++)
		finish(&endings[i]);
	free(file);
	return good;
}

/* Those of one thread, or with -1 all. */
void print_endings(__s32 tid)
{
	for (size_t i = 0; i < nr_endings; i++)
		if (tid == -1 || tid == endings[i].aux.buffer->desc.tid)
			print_ending(&endings[i]);
}

/* Returns the status of the child, which runs with the signal mask @mask if that is given. */
static int run_child(const char *directory, work_fn *work, void *context, const sigset_t *mask)
{
	pid_t pid = fork();
	bool good;

	if (pid < 0) {
		pr_warn("cannot start decoding: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	if (pid)
		return child_wait(pid);
	sigprocmask(SIG_SETMASK, mask, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	good = work(directory, context);
	out_flush();
	exit(good ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool pass_on(int status)
{
	/* It may have been a crash, or a reader of the output that has gone. */
	if (status < 0)
		raise(-status);
	if (status > EXIT_FAILURE)
		exit(status);
	return !status;
}

bool run_apart(const char *directory, work_fn *work, void *context)
{
	out_flush();
	return pass_on(run_child(directory, work, context, NULL));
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
bool in_scratch_directory(const struct perfbuf_log *log, work_fn *work, void *context)
{
	char *directory = format("%s/perfbuf-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	int status = EXIT_FAILURE;
	sigset_t all, old;

	out_flush();
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old);
	if (mkdtemp(directory)) {
		status = run_child(directory, work, context, &old);
		nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	} else {
		pr_warn("%s: cannot decode it in %s: %s", log->path, directory, strerror(errno));
	}
	free(directory);
	sigprocmask(SIG_SETMASK, &old, NULL);
	return pass_on(status);
}

struct request {
	struct perfbuf_log *log;
	const char *cpus;
	size_t last;
};

static bool show_endings(const char *directory, void *context)
{
	const struct request *request = context;
	bool good = decode_endings(request->log, request->cpus, request->last, TAIL_PACKETS,
				   directory);

	print_endings(-1);
	return good;
}

bool show_branches(struct perfbuf_log *log, const char *cpus, size_t last)
{
	return in_scratch_directory(log, show_endings, &(struct request){ log, cpus, last });
}
