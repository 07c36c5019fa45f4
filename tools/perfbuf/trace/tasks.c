// SPDX-License-Identifier: GPL-2.0
#include <search.h>
#include <time.h>
#include <unistd.h>

#include <perfbuf_dump.h>
#include <perfbuf_process.h>

#include "code/program.h"
#include "source/boot.h"
#include "source/pid_ns.h"
#include "source/scan.h"
#include "trace/exits.h"
#include "trace/tasks.h"

#define PID_LIMIT	(4 << 20)
#define COMM_LENGTH	16
#define CODE_FIELDS	(PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN)

struct exec {
	__s32 pid;
	__u64 time, realtime;		/* of its last one */
	const char *name;
	enum { UNASKED, LAST, NOT_LAST } standing;	/* if it is before kept_from */
};

struct dumped_task {
	__s32 pid, tid;
	char name[COMM_LENGTH];
};

struct tasks {
	struct task_sink sink;
	__u8 *known;			/* a bit for each tid; NULL if nothing is to be added */
	bool in_proc;			/* its tasks are those of the running kernel */
	struct pid_view view;
	bool want_maps, want_data;
	struct programs programs;
	struct exits exits;
	__u64 complete_from;		/* no record of a task is lost after this */
	__u64 kept_from;		/* or overwritten; this is no later */
	void *execs;			/* a tree of struct exec */
	struct dumped_task *dumped;	/* by tid; if not NULL, in the place of /proc */
	size_t nr_dumped;
};

bool has_own_maps(const struct perfbuf_log *log)
{
	return log->process && log->process->kind != PERFBUF_PROCESS_COPY;
}

static int compare_execs(const void *a, const void *b)
{
	return compare(((const struct exec *)a)->pid, ((const struct exec *)b)->pid);
}

static struct exec *last_exec(const struct tasks *tasks, __s32 pid)
{
	struct exec key = { .pid = pid }, **found = tfind(&key, &tasks->execs, compare_execs);

	return found ? *found : NULL;
}

static void note_record(const struct perfbuf_item *item, void *context)
{
	const struct task_pair *task = record_body(item, PERF_RECORD_COMM, sizeof(*task));
	struct tasks *tasks = context;
	struct exec *exec;

	char *name __free(free) = NULL;

	exits_add(&tasks->exits, item);
	if (!task || !(item->record->misc & PERF_RECORD_MISC_COMM_EXEC))
		return;
	exec = last_exec(tasks, task->pid);
	if (!exec) {
		exec = xcalloc(1, sizeof(*exec));
		exec->pid = task->pid;
		must(tsearch(exec, &tasks->execs, compare_execs));
	}
	if (item->time < exec->time)
		return;
	name = record_string(item, sizeof(*task));
	*exec = (struct exec){ task->pid, item->time, item->realtime, intern("%s", name) };
}

bool has_tasks(const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++) {
		const struct perf_event_attr *attr = &buffer->events[i]->attr;

		if (attr->comm || attr->mmap || attr->task)
			return true;
	}
	return false;
}

static void choose_maps(struct tasks *tasks, const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++) {
		const struct perf_event_attr *attr = &buffer->events[i]->attr;
		bool has_code = buffer->events[i]->aux || (attr->sample_type & CODE_FIELDS);

		tasks->want_maps |= attr->mmap || (has_code && !attr->exclude_user);
		tasks->want_data |= attr->mmap_data;
	}
}

/* No task runs on a CPU that is offline. */
static __u64 end_of_gaps(const struct perfbuf_buffer *buffer)
{
	__u64 end = 0;

	for (size_t i = 0; i < MIN(buffer->gaps.count, PERF_DESC_NR_GAPS); i++)
		if (buffer->gaps.gap[i].state != PERF_BUFFER_STATE_OFFLINE)
			end = MAX(end, buffer->gaps.gap[i].end);
	return end;
}

static bool scan_log(struct tasks *tasks, const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];

		choose_maps(tasks, buffer);
		if (!has_tasks(buffer))
			continue;
		if (!scan_buffer(log, buffer, note_record, tasks, &tasks->kept_from))
			return false;
		tasks->complete_from = MAX(tasks->complete_from, end_of_gaps(buffer));
	}
	tasks->complete_from = MAX(tasks->complete_from, tasks->kept_from);
	exits_sort(&tasks->exits);
	return true;
}

static int compare_tasks(const void *a, const void *b)
{
	return compare(((const struct dumped_task *)a)->tid, ((const struct dumped_task *)b)->tid);
}

static void keep_task(void *context, __s32 pid, __s32 tid, const char *name)
{
	struct tasks *tasks = context;
	struct dumped_task *task = append(tasks->dumped, tasks->nr_dumped);

	task->pid = pid;
	task->tid = tid;
	snprintf(task->name, sizeof(task->name), "%s", name);
}

static void read_dumped_tasks(struct tasks *tasks, struct perfbuf_dump *dump)
{
	const struct perfbuf_dump_visitor visitor = { .task = keep_task, .context = tasks };

	/* The idle task, so that the array is never NULL */
	keep_task(tasks, 0, 0, "");
	if (perfbuf_dump_tasks(dump, &visitor))
		pr_warn("%s: %s", dump->path, perfbuf_error());
	sort(tasks->dumped, tasks->nr_dumped, sizeof(*tasks->dumped), compare_tasks);
}

struct tasks *tasks_new(const struct perfbuf_log *log, const struct task_sink *sink)
{
	const struct perf_desc_pid_ns *ns = &log->buffers[0]->pid_ns, ours = {};
	struct tasks *tasks = xcalloc(1, sizeof(*tasks));

	tasks->sink = *sink;
	tasks->view.fd = -1;
	if (has_own_maps(log))
		return tasks;

	/* A dump has the ids of the initial namespace, and a thread's image those of its reader. */
	if (is_of_dumped_boot(log) && !ns->level)
		read_dumped_tasks(tasks, log->dump);
	else if (!log->dump && is_this_boot(log->buffers[0]))
		tasks->in_proc = pid_view_open(&tasks->view, log->process ? &ours : ns);
	tasks->known = xcalloc(PID_LIMIT / 8, 1);
	if (scan_log(tasks, log))
		return tasks;
	tasks_free(tasks);
	return NULL;
}

void tasks_free(struct tasks *tasks)
{
	if (!tasks)
		return;
	if (tasks->view.fd >= 0)
		close(tasks->view.fd);
	tdestroy(tasks->execs, free);
	programs_free(&tasks->programs);
	free(tasks->exits.list);
	free(tasks->dumped);
	free(tasks->known);
	free(tasks);
}

__s32 tasks_find_in_proc(const struct tasks *tasks, __s32 id)
{
	return tasks->in_proc ? pid_view_find(&tasks->view, id) : -1;
}

static __u64 clock_now(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* A task that is younger than a record has only been given the same number. */
static bool started_after(__u64 start_ticks, __u64 realtime)
{
	__u64 start = start_ticks * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK));
	__s64 task_age = clock_now(CLOCK_BOOTTIME) - start;
	__s64 record_age = clock_now(CLOCK_REALTIME) - realtime;

	/* The clocks drift apart. */
	return realtime && task_age < record_age - record_age / 1000 - (__s64)NSEC_PER_SEC;
}

static const char *name_in_proc(const struct tasks *tasks, __s32 pid, __s32 tid, __u64 realtime)
{
	char *path __free(free) = xasprintf("/proc/%d/task/%d/stat", tasks_find_in_proc(tasks, pid),
					  tasks_find_in_proc(tasks, tid));
	char *line __free(free) = read_text(path);
	char *name = line ? strchr(line, '(') : NULL, *end = name ? strrchr(name, ')') : NULL;

	if (!end)
		return NULL;
	*end++ = '\0';
	if (strlen(name) > COMM_LENGTH)
		name[COMM_LENGTH] = '\0';

	/* The start time is field 22, and the name was field 2. */
	for (int field = 3; field < 22 && end; field++)
		end = strchr(end + 1, ' ');
	if (!end || started_after(strtoull(end, NULL, 10), realtime))
		return NULL;
	return intern("%s", name + 1);
}

static const char *name_in_dump(const struct tasks *tasks, __s32 pid, __s32 tid)
{
	const struct dumped_task *task, key = { .tid = tid };

	task = bsearch(&key, tasks->dumped, tasks->nr_dumped, sizeof(*task), compare_tasks);
	return task && task->pid == pid ? task->name : NULL;
}

/* When a task is known to have had its number */
struct sighting {
	__s32 pid, tid;
	__u64 time, realtime;
};

/* The name that the task had in the end, or NULL. If it has exited, that is *@exit. */
static const char *last_name(const struct tasks *tasks, struct sighting seen,
			     const struct exit **exit)
{
	*exit = exits_find(&tasks->exits, seen.tid, seen.time);
	if (*exit)
		return (*exit)->name;
	if (tasks->dumped)
		return name_in_dump(tasks, seen.pid, seen.tid);
	return tasks->in_proc ? name_in_proc(tasks, seen.pid, seen.tid, seen.realtime) : NULL;
}

/* So that a later upgrade does not give the samples the names of another build */
static void add_build_id(struct tasks *tasks, __s32 in_proc, struct task_map *map)
{
	char *path __free(free) = xasprintf("/proc/%d/root%s", in_proc, map->path);
	struct program *program = map->body.inode ? program_open(&tasks->programs, path) : NULL;
	const struct build_id *id = program ? program_build_id(program) : NULL;

	if (!id || !id->size || id->size > MAP_ID_MAX)
		return;
	memset(&map->body.id_size, 0, offsetof(struct map_body, prot) -
				      offsetof(struct map_body, id_size));
	memcpy(map->body.id, id->bytes, id->size);
	map->body.id_size = id->size;
	map->has_id = true;
}

static void tell_maps_in_proc(struct tasks *tasks, __s32 pid, __u64 time)
{
	__s32 in_proc = tasks_find_in_proc(tasks, pid);

	char *line __free(free) = NULL;
	char *path __free(free) = xasprintf("/proc/%d/maps", in_proc);
	FILE *maps = fopen(path, "re");
	struct task_map map;
	size_t size = 0;

	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0) {
		if (!task_map_of_line(&map, line) || !(map.is_code || tasks->want_data))
			continue;
		if (map.is_code)
			add_build_id(tasks, in_proc, &map);
		tasks->sink.map(tasks->sink.context, pid, time, &map);
	}
	fclose(maps);
}

static void tell_task(struct tasks *tasks, struct sighting seen, __u64 time)
{
	const struct exit *exit;
	const char *name = last_name(tasks, seen, &exit);

	if (name)
		tasks->sink.name(tasks->sink.context, seen.pid, seen.tid, time, name);
	if (!name || seen.pid != seen.tid || !tasks->want_maps)
		return;
	if (!exit && tasks->in_proc)
		tell_maps_in_proc(tasks, seen.pid, time);
	while (exit && (exit = exits_next_map(&tasks->exits, exit)))
		tasks->sink.map(tasks->sink.context, seen.pid, time, &exit->map);
}

/* Returns whether it was new. */
static bool mark(struct tasks *tasks, __s32 tid)
{
	if (tid <= 0 || tid >= PID_LIMIT || (tasks->known[tid / 8] & 1 << tid % 8))
		return false;
	tasks->known[tid / 8] |= 1 << tid % 8;
	return true;
}

static void introduce(struct tasks *tasks, __s32 pid, __s32 tid, const struct perfbuf_item *item)
{
	if (pid <= 0)
		return;
	if (mark(tasks, pid) && !last_exec(tasks, pid))
		tell_task(tasks, (struct sighting){ pid, pid, item->time, item->realtime }, 0);
	if (mark(tasks, tid))
		tell_task(tasks, (struct sighting){ pid, tid, item->time, item->realtime }, 0);
}

/* The tasks that the record mentions */
void tasks_introduce(struct tasks *tasks, const struct perfbuf_item *item)
{
	const struct task_pair *other;
	const struct fork_body *fork;

	if (!tasks->known)
		return;
	fork = record_body(item, PERF_RECORD_FORK, sizeof(*fork));
	if (fork) {
		introduce(tasks, fork->ppid, fork->ptid, item);
		mark(tasks, fork->tid);
		return;
	}
	introduce(tasks, item->pid, item->tid, item);
	other = record_body(item, PERF_RECORD_SWITCH_CPU_WIDE, sizeof(*other)) ?:
		record_body(item, PERF_RECORD_ITRACE_START, sizeof(*other));
	if (other)
		introduce(tasks, other->pid, other->tid, item);
}

/* Whether the process has ended under the name that @exec gave it, or still has that */
static bool is_last(const struct tasks *tasks, struct exec *exec)
{
	struct sighting seen = { exec->pid, exec->pid, exec->time, exec->realtime };
	const struct exit *exit;
	const char *name;

	if (exec->standing == UNASKED) {
		name = last_name(tasks, seen, &exit);
		exec->standing = name && !strcmp(name, exec->name) ? LAST : NOT_LAST;
	}
	return exec->standing == LAST;
}

bool tasks_withhold(const struct tasks *tasks, const struct perfbuf_item *item)
{
	const struct task_pair *task;
	const struct fork_body *fork;
	struct exec *exec;

	if (item->time >= tasks->kept_from || is_at_exit(item))
		return is_at_exit(item);

	fork = record_body(item, PERF_RECORD_FORK, sizeof(*fork));
	if (fork)
		return fork->pid == fork->tid;
	task = record_body(item, PERF_RECORD_COMM, sizeof(*task)) ?:
	       record_body(item, PERF_RECORD_MMAP, sizeof(*task)) ?:
	       record_body(item, PERF_RECORD_MMAP2, sizeof(*task));
	if (!task)
		return false;
	exec = last_exec(tasks, task->pid);
	return !exec || item->time < exec->time || !is_last(tasks, exec);
}

/* What a task did since its fork or its last exec may be lost. */
void tasks_complete(struct tasks *tasks, const struct perfbuf_item *item)
{
	const struct task_pair *named;
	const struct fork_body *fork;
	const struct exec *exec;

	if (item->time >= tasks->complete_from)
		return;

	fork = record_body(item, PERF_RECORD_FORK, sizeof(*fork));
	if (fork && (fork->pid != fork->tid || !last_exec(tasks, fork->pid)))
		tell_task(tasks,
			  (struct sighting){ fork->pid, fork->tid, item->time, item->realtime },
			  item->time + 1);

	named = record_body(item, PERF_RECORD_COMM, sizeof(*named));
	exec = named ? last_exec(tasks, named->pid) : NULL;
	if (exec && exec->time == item->time)
		tell_task(tasks,
			  (struct sighting){ exec->pid, exec->pid, item->time, item->realtime },
			  item->time + 1);

	/* The fork of the next task with this number may be lost as well. */
	if (named && is_at_exit(item))
		tasks->sink.name(tasks->sink.context, named->pid, named->tid,
				 item->time + NSEC_PER_SEC, "");
}
