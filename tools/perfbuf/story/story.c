// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "errors/health.h"
#include "errors/place.h"
#include "source/boot.h"
#include "story/story.h"

/* A machine that lived on for longer after a fault did not die of it. */
#define SIDEBAND_TAIL	8192	/* bytes; more than any such record has */
#define AFTERMATH	(600 * NSEC_PER_SEC)

static bool is_of_other_boot(const char *name)
{
	return starts_with(name, LAST_BOOT "/") || is_archived(name);
}

bool has_story(const struct logs *logs)
{
	if (logs->request.log || !logs->holds_logs)
		return false;
	if (!strcmp(logs->request.argument, "incident"))
		return true;

	for (size_t i = 0; i < logs->nr; i++) {
		const struct perfbuf_log *log = logs->list[i].log;

		if (is_of_other_boot(logs->list[i].name))
			continue;
		if (log->nr_buffers && (log->dump || !strcmp(basename(logs->path), LAST_BOOT)))
			return true;
		for (size_t j = 0; j < log->nr_buffers; j++)
			if (log->buffers[j]->state & PERF_BUFFER_STATE_FROZEN ||
			    (!log->live && !strcmp(logs->list[i].name, "faults")))
				return true;
	}
	return false;
}

static bool holds_faults(const struct perfbuf_buffer *buffer)
{
	return buffer->nr_events && !strcmp(buffer->events[0]->pmu, "faults");
}

static void add_log(struct story *story, struct perfbuf_log *log)
{
	*append(story->logs, story->nr_logs) = log;
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];

		*append(story->all.buffers, story->all.nr_buffers) = log->buffers[i];
		if (!story->boot || holds_faults(buffer) ||
		    (buffer->age < story->boot->age && !holds_faults(story->boot)))
			story->boot = buffer;
	}
}

static struct perfbuf_log *open_if_there(const char *directory, const char *name)
{
	char *path __free(free) = xasprintf("%s/%s", directory, name);

	return log_open(path);
}

static const char * const error_logs[] = { "mce", "ras" };

void story_gather(struct story *story, const struct logs *logs)
{
	char *real __free(free) = realpath(logs->path, NULL);

	*story = (struct story){ .all.path = logs->path };
	for (size_t i = 0; i < logs->nr; i++)
		if (logs->nr == 1 || !is_of_other_boot(logs->list[i].name))
			add_log(story, logs->list[i].log);

	/* An archive has the errors once for the whole boot. */
	for (size_t i = 0; real && is_incident(basename(real)) && i < ARRAY_SIZE(error_logs); i++) {
		struct perfbuf_log *log = open_if_there(real, intern("../%s", error_logs[i]));

		if (log)
			add_log(story, log);
	}
}

static bool is_of_the_boot(const struct story *story, const struct perfbuf_buffer *buffer)
{
	return boot_number(buffer) == boot_number(story->boot);
}

static void see_life(struct story *story, const struct perfbuf_buffer *buffer, __u64 time,
		     __u64 realtime)
{
	if (!is_of_the_boot(story, buffer) || buffer->flags & PERF_BUFFER_PART ||
	    buffer->clock.clockid != PERF_DESC_CLOCK_PERF || time <= story->last_time)
		return;
	story->last_time = time;
	story->last_realtime = realtime;
}

/* Hundreds of CPUs have millions of switches, and only the newest of each matter here. */
static void see_last_sideband(struct story *story, struct perfbuf_buffer *buffer)
{
	struct perfbuf_reader *reader;
	struct perfbuf_cursor from;
	struct perfbuf_item item;

	if (perfbuf_buffer_end(buffer, &from))
		return;
	from.bytes -= MIN(from.bytes, SIDEBAND_TAIL);
	reader = must(perfbuf_reader_new(buffer, &from));
	for (int ret = perfbuf_reader_refresh(reader, NULL);
	     ret >= 0 && (ret = perfbuf_reader_next(reader, &item)) > 0;)
		if (item.type == PERFBUF_RECORD)
			see_life(story, buffer, item.time, item.realtime);
	perfbuf_reader_free(reader);
}

/* Returns whether it has all that tells how the boot ended; or -1 after a failure. */
static int read_notes(struct story *story)
{
	struct perfbuf_stream *stream = must(perfbuf_stream_new(&story->all, is_no_sideband));
	int ret = perfbuf_stream_refresh(stream);
	const struct perfbuf_item *item;
	bool whole = false;
	struct note note;

	for (size_t i = 0; i < story->all.nr_buffers; i++) {
		struct perfbuf_buffer *buffer = story->all.buffers[i];

		whole |= holds_faults(buffer) && strstr(buffer->name, ".grave");
		see_life(story, buffer, buffer->clock.ref_time, buffer->clock.ref_realtime);
		if (buffer->kind == PERFBUF_SIDEBAND)
			see_last_sideband(story, buffer);
	}
	while (ret >= 0 && (ret = perfbuf_stream_next(stream, &item)) > 0) {
		if (item->type == PERFBUF_RECORD)
			see_life(story, item->buffer, item->time, item->realtime);
		if (note_read(&note, item))
			*append(story->notes, story->nr_notes) = note;
		else if (holds_faults(item->buffer) && strstr(item->buffer->name, ".grave"))
			whole &= item->type != PERFBUF_DAMAGED && item->type != PERFBUF_DROPPED;
	}
	perfbuf_stream_free(stream);
	return ret < 0 ? -!log_fail(&story->all) : whole;
}

/* The logs that froze last are those that tell most. */
static void find_freeze(struct story *story)
{
	const struct perfbuf_buffer *frozen = NULL;

	for (size_t i = 0; i < story->all.nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = story->all.buffers[i];

		if (buffer->freeze.fault.kind && is_of_the_boot(story, buffer) &&
		    (!frozen || (buffer->flags & PERF_BUFFER_FREEZES &&
				 (!(frozen->flags & PERF_BUFFER_FREEZES) ||
				  buffer->freeze.fault.number > frozen->freeze.fault.number))))
			frozen = buffer;
	}
	if (!frozen)
		return;

	for (size_t i = 0; i < story->nr_notes && !story->freeze; i++)
		if (is_fault(story->notes[i].fault.kind) &&
		    story->notes[i].fault.number == frozen->freeze.fault.number)
			story->freeze = &story->notes[i];
	if (!story->freeze) {
		struct note *note = must(malloc(sizeof(*note)));

		*note = note_of_freeze(frozen);
		story->freeze = note;
	}
}

static const struct note *first_of_kind(const struct story *story, __u32 kind)
{
	for (size_t i = 0; i < story->nr_notes; i++)
		if (story->notes[i].fault.kind == kind)
			return &story->notes[i];
	return story->freeze && story->freeze->fault.kind == kind ? story->freeze : NULL;
}

/* A crash kernel is started at a fatal oops, and no panic follows that. */
static const struct note *first_fatal(const struct story *story)
{
	for (size_t i = 0; i < story->nr_notes; i++)
		if (story->notes[i].flags & PERF_FAULT_FATAL)
			return &story->notes[i];
	return first_of_kind(story, PERF_FAULT_HARDWARE);
}

static enum story_end find_end(struct story *story, bool whole)
{
	static const struct {
		__u32 kind;
		enum story_end end;
	} endings[] = {
		{ PERF_FAULT_SHUTDOWN, END_SHUTDOWN }, { PERF_FAULT_RESTART, END_RESTART },
		{ PERF_FAULT_GOING_DOWN, END_IN_SHUTDOWN },
	};

	story->ending = first_of_kind(story, PERF_FAULT_PANIC) ?: first_fatal(story);
	if (story->ending)
		return END_PANIC;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		story->ending = first_of_kind(story, endings[i].kind);
		if (story->ending)
			return endings[i].end;
	}
	if (!story->boot->source->dumped && !(story->boot->state & PERF_BUFFER_STATE_ENDED))
		return END_RUNNING;
	if (!whole)
		return END_UNKNOWN;
	return story->boot->source->dumped ? END_DUMP : END_RESET;
}

/* The kind of fault that the kernel was told to panic over, by the words of the panic */
static __u32 kind_behind(const struct note *panic)
{
	static const struct {
		const char *words;
		__u32 kind;
	} reasons[] = {
		{ "Fatal exception", PERF_FAULT_OOPS }, { "Attempted to kill", PERF_FAULT_OOPS },
		{ "Aiee, killing", PERF_FAULT_OOPS }, { "softlockup", PERF_FAULT_SOFT_LOCKUP },
		{ "Hard LOCKUP", PERF_FAULT_HARD_LOCKUP }, { "hung_task", PERF_FAULT_HUNG_TASK },
		{ "RCU Stall", PERF_FAULT_RCU_STALL },
		{ "kernel: panic_on_warn", PERF_FAULT_WARNING },
	};

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (starts_with(panic->fault.text, reasons[i].words))
			return reasons[i].kind;
	return 0;
}

static const struct note *cause_of_panic(const struct story *story)
{
	const struct note *panic = story->ending, *fatal = first_fatal(story), *cause = panic;

	if (fatal && fatal->fault.kind == PERF_FAULT_OOPS)
		return fatal;
	for (const struct note *note = story->notes; note < story->notes + story->nr_notes; note++)
		if (note->fault.kind == kind_behind(panic) && note->time <= panic->time &&
		    panic->time - note->time < AFTERMATH &&
		    (note->fault.kind != PERF_FAULT_OOPS || note->fault.tid == panic->fault.tid))
			cause = note;
	return cause;
}

/* Of a machine that hung, or was reset: the first of the troubles that it ended in */
static const struct note *last_trouble(const struct story *story)
{
	const struct note *first = NULL;
	__u64 until = story->last_time;

	for (size_t i = story->nr_notes; i--;) {
		const struct note *note = &story->notes[i];

		if (note->time + AFTERMATH < until)
			break;
		if (can_stop_a_machine(note->fault.kind)) {
			first = note;
			until = note->time;
		}
	}
	return first;
}

/* By these, a person or a watchdog gets a dump of a machine that hangs. */
static bool was_asked_for(const struct note *panic)
{
	static const char * const words[] = {
		"sysrq triggered", "NMI: ", "NMI IOCK", "An NMI occurred", "pre-timeout",
		"watchdog pretimeout",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strstr(panic->fault.text, words[i]))
			return true;
	return false;
}

/* Of a machine that runs on: the gravest fault since the freeze, or with none the last oops */
static const struct note *gravest_fault(const struct story *story)
{
	const struct note *freeze = story->freeze, *worst = freeze;

	for (const struct note *note = story->notes; note < story->notes + story->nr_notes; note++)
		if (freeze ? note->time > freeze->time &&
		    gravity(note->fault.kind) > gravity(worst->fault.kind) :
		    note->fault.kind == PERF_FAULT_OOPS)
			worst = note;
	return worst;
}

static const struct note *find_cause(const struct story *story)
{
	const struct note *freeze = story->freeze, *trouble = last_trouble(story);

	if (story->end == END_PANIC)
		return trouble && was_asked_for(story->ending) ? trouble : cause_of_panic(story);
	if (story->end == END_SHUTDOWN)
		return NULL;
	if (story->end == END_RUNNING)
		return gravest_fault(story);

	/* A CPU that is locked up for good is reported once, however long the others live on. */
	if (freeze && (freeze->time + AFTERMATH >= story->last_time ||
		       freeze->fault.kind == PERF_FAULT_HARD_LOCKUP) &&
	    (!trouble || can_stop_a_machine(freeze->fault.kind)))
		return freeze;
	return trouble;
}

/* A CPU that only read the bad data, or has no bank to show, says less of what to replace. */
static int worth(const struct hw_error *error)
{
	return 1 + !error->consumed + 2 * !error->unexplained;
}

/* An error that resets a machine at once is found by the boot after it. */
static bool has_killed(const struct story *story, const struct report *report)
{
	if (report->first || !is_error(&report->error))
		return false;
	if (report->shown)
		return report->boot == boot_number(story->boot) && !report->error.at_boot &&
		       report->error.severity == FATAL;
	return report->error.at_boot && report->error.severity >= UNCORRECTED;
}

static void choose_error(struct story *story, const struct reports *reports)
{
	const struct report *best = NULL;
	struct places *places;

	for (const struct report *each = reports->list; each < reports->list + reports->nr; each++)
		if (has_killed(story, each) && (!best || worth(&each->error) > worth(&best->error)))
			best = each;
	if (!best)
		return;

	places = places_new(reports);
	story->part = part_name(place_of_error(places, best));
	places_free(places);
	story->error = best->error;
	story->ways = best->ways;
	story->error_realtime = best->shown ? best->realtime : 0;
}

static bool find_error(struct story *story)
{
	bool is_last_boot = story->logs[0]->live && !is_this_boot(story->boot);
	struct reports reports = {};
	bool good = true;

	for (size_t i = 0; i < story->nr_logs; i++)
		good &= reports_add(&reports, story->logs[i], true, holds_errors);
	for (size_t i = 0; is_last_boot && story->end == END_RESET && i < ARRAY_SIZE(error_logs);
	     i++) {
		struct perfbuf_log *log = open_if_there(PERFBUF_MOUNT_POINT, error_logs[i]);

		good &= !log || reports_add(&reports, log, false, holds_errors);
		perfbuf_log_close(log);
	}
	reports_join(&reports);
	choose_error(story, &reports);
	reports_free(&reports);
	return good;
}

bool story_read(struct story *story)
{
	int whole = read_notes(story);

	find_freeze(story);
	story->end = find_end(story, whole > 0);
	story->cause = find_cause(story);
	story->harmless = story->cause && !can_stop_a_machine(story->cause->fault.kind) &&
			  story->end >= END_IN_SHUTDOWN;
	return (story->end == END_RUNNING || story->end == END_SHUTDOWN || find_error(story)) &&
	       whole >= 0;
}

const struct note *story_bystander(const struct story *story, int cpu)
{
	const struct note *faults[] = { story->cause, story->ending, story->freeze };

	/* A panic that follows a fault at once does not ask the CPUs again. */
	for (size_t i = 0; i < ARRAY_SIZE(faults) && story->cause; i++) {
		for (size_t j = 0; faults[i] && j < story->nr_notes; j++) {
			const struct note *note = &story->notes[j];

			if (note->fault.kind == PERF_FAULT_BYSTANDER && note->fault.cpu == cpu &&
			    note->fault.number == faults[i]->fault.number &&
			    note->time + AFTERMATH / 10 >= story->cause->time)
				return note;
		}
	}
	return NULL;
}

int story_cpu(const struct story *story)
{
	if (story->part && story->freeze && story->freeze->fault.kind == PERF_FAULT_HARDWARE)
		return story->freeze->fault.cpu;
	if (story->cause)
		return story->cause->fault.cpu;
	return story->part ? story->error.cpu : -1;
}
