// SPDX-License-Identifier: GPL-2.0
#include <search.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <perfbuf_dump.h>
#include <perfbuf_process.h>

#include "source/boot.h"
#include "source/pid_ns.h"
#include "source/scan.h"
#include "trace/tasks.h"

#define PID_LIMIT	(4 << 20)
#define COMM_LENGTH	16
#define CODE_FIELDS	(PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN)

struct exec {
	__s32 pid;
	__u64 time;			/* of its last one */
	__u64 stale;			/* of its last name or map before complete_from */
};

struct dumped_task {
	__s32 pid, tid;
	char name[COMM_LENGTH];
};

struct tasks {
	struct task_sink sink;
	__u8 *known;			/* a bit for each tid; NULL if nothing can be added */
	struct pid_view view;
	bool want_maps;
	__u64 complete_from;		/* no record of a task is lost after this */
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

static void note_exec(const struct perfbuf_item *item, void *context)
{
	const struct task_pair *task = record_body(item, PERF_RECORD_COMM, sizeof(*task));
	struct tasks *tasks = context;
	struct exec *exec;

	if (!task || !(item->record->misc & PERF_RECORD_MISC_COMM_EXEC))
		return;
	exec = last_exec(tasks, task->pid);
	if (!exec) {
		exec = xcalloc(1, sizeof(*exec));
		exec->pid = task->pid;
		must(tsearch(exec, &tasks->execs, compare_execs));
	}
	exec->time = MAX(exec->time, item->time);
}

/* The process's last exec, if @item gives it a name or a map that a lost record may override. */
static struct exec *may_be_stale(const struct tasks *tasks, const struct perfbuf_item *item)
{
	const struct task_pair *task = record_body(item, PERF_RECORD_COMM, sizeof(*task)) ?:
				       record_body(item, PERF_RECORD_MMAP, sizeof(*task)) ?:
				       record_body(item, PERF_RECORD_MMAP2, sizeof(*task));

	return task && item->time < tasks->complete_from ? last_exec(tasks, task->pid) : NULL;
}

static void note_stale(const struct perfbuf_item *item, void *tasks)
{
	struct exec *exec = may_be_stale(tasks, item);

	if (exec)
		exec->stale = MAX(exec->stale, item->time);
}

static bool has_tasks(const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++) {
		const struct perf_event_attr *attr = &buffer->events[i]->attr;

		if (attr->comm || attr->mmap || attr->task)
			return true;
	}
	return false;
}

static bool has_user_code(const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++) {
		const struct perf_event_attr *attr = &buffer->events[i]->attr;
		bool has_code = buffer->events[i]->aux || (attr->sample_type & CODE_FIELDS);

		if (attr->mmap || (has_code && !attr->exclude_user))
			return true;
	}
	return false;
}

static bool scan_log(struct tasks *tasks, const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];

		tasks->want_maps |= has_user_code(buffer);
		if (!has_tasks(buffer))
			continue;
		if (!scan_buffer(log, buffer, note_exec, tasks, &tasks->complete_from))
			return false;
		for (size_t j = 0; j < MIN(buffer->gaps.count, PERF_DESC_NR_GAPS); j++)
			tasks->complete_from = MAX(tasks->complete_from, buffer->gaps.gap[j].end);
	}
	for (size_t i = 0; i < log->nr_buffers && tasks->complete_from && tasks->execs; i++)
		if (has_tasks(log->buffers[i]) &&
		    !scan_buffer(log, log->buffers[i], note_stale, tasks, NULL))
			return false;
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
	else if (log->dump || !is_this_boot(log->buffers[0]) ||
		 !pid_view_open(&tasks->view, log->process ? &ours : ns))
		return tasks;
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
	free(tasks->dumped);
	free(tasks->known);
	free(tasks);
}

__s32 tasks_find_in_proc(const struct tasks *tasks, __s32 id)
{
	return tasks->known && !tasks->dumped ? pid_view_find(&tasks->view, id) : -1;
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

static bool tell_name(const struct tasks *tasks, __s32 pid, __s32 tid, __u64 time, __u64 realtime)
{
	char *path __free(free) = xasprintf("/proc/%d/task/%d/stat", tasks_find_in_proc(tasks, pid),
					  tasks_find_in_proc(tasks, tid));
	char *line __free(free) = read_text(path);
	char *name = line ? strchr(line, '(') : NULL, *end = name ? strrchr(name, ')') : NULL;

	if (!end)
		return false;
	*end++ = '\0';
	if (strlen(name) > COMM_LENGTH)
		name[COMM_LENGTH] = '\0';

	/* The start time is field 22, and the name was field 2. */
	for (int field = 3; field < 22 && end; field++)
		end = strchr(end + 1, ' ');
	if (!end || started_after(strtoull(end, NULL, 10), realtime))
		return false;
	tasks->sink.name(tasks->sink.context, pid, tid, time, name + 1);
	return true;
}

/* A line of /proc/PID/maps. Returns whether it is of code. */
static bool parse_map(char *line, struct task_map *map)
{
	char mode[5] = {};
	int name;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &map->start, &map->size, mode,
		   &map->offset, &map->major, &map->minor, &map->inode, &name) != 7)
		return false;
	map->size -= map->start;
	map->prot = PROT_EXEC | (mode[0] == 'r' ? PROT_READ : 0) |
		    (mode[1] == 'w' ? PROT_WRITE : 0);
	map->flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	map->path = line[name] ? line + name : "//anon";
	return mode[2] == 'x';
}

static void tell_maps(const struct tasks *tasks, __s32 pid, __u64 time)
{
	char *line __free(free) = NULL;
	char *path __free(free) = xasprintf("/proc/%d/maps", tasks_find_in_proc(tasks, pid));
	FILE *maps = fopen(path, "re");
	struct task_map map;
	size_t size = 0;

	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0)
		if (parse_map(line, &map))
			tasks->sink.map(tasks->sink.context, pid, time, &map);
	fclose(maps);
}

static void tell_task(const struct tasks *tasks, __s32 pid, __s32 tid, __u64 time, __u64 realtime)
{
	const struct dumped_task *task, key = { .tid = tid };

	if (!tasks->dumped) {
		if (tell_name(tasks, pid, tid, time, realtime) && pid == tid && tasks->want_maps)
			tell_maps(tasks, pid, time);
		return;
	}
	task = bsearch(&key, tasks->dumped, tasks->nr_dumped, sizeof(*task), compare_tasks);
	if (task && task->pid == pid)
		tasks->sink.name(tasks->sink.context, pid, tid, time, task->name);
}

/* Returns whether it was new. */
static bool mark(struct tasks *tasks, __s32 tid)
{
	if (tid <= 0 || tid >= PID_LIMIT || (tasks->known[tid / 8] & 1 << tid % 8))
		return false;
	tasks->known[tid / 8] |= 1 << tid % 8;
	return true;
}

static void introduce(struct tasks *tasks, __s32 pid, __s32 tid, __u64 realtime)
{
	if (pid <= 0)
		return;
	if (mark(tasks, pid) && !last_exec(tasks, pid))
		tell_task(tasks, pid, pid, 0, realtime);
	if (mark(tasks, tid))
		tell_task(tasks, pid, tid, 0, realtime);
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
		introduce(tasks, fork->ppid, fork->ptid, item->realtime);
		mark(tasks, fork->tid);
		return;
	}
	introduce(tasks, item->pid, item->tid, item->realtime);
	other = record_body(item, PERF_RECORD_SWITCH_CPU_WIDE, sizeof(*other)) ?:
		record_body(item, PERF_RECORD_ITRACE_START, sizeof(*other));
	if (other)
		introduce(tasks, other->pid, other->tid, item->realtime);
}

/* What a task did since its fork or its last exec may be lost. */
void tasks_complete(struct tasks *tasks, const struct perfbuf_item *item)
{
	const struct fork_body *fork;
	const struct exec *exec;

	if (item->time >= tasks->complete_from)
		return;
	exec = may_be_stale(tasks, item);
	if (exec && item->time >= exec->time &&
	    (item->time == exec->time || item->time == exec->stale))
		tell_task(tasks, exec->pid, exec->pid, item->time + 1, item->realtime);

	fork = record_body(item, PERF_RECORD_FORK, sizeof(*fork));
	if (fork && (fork->pid != fork->tid || !last_exec(tasks, fork->pid)))
		tell_task(tasks, fork->pid, fork->tid, item->time + 1, item->realtime);
}
