// SPDX-License-Identifier: GPL-2.0
/*
 * The names and maps that a log lacks, because they are older than it or were
 * overwritten. They come from /proc or a dump, for just the tasks that the log mentions,
 * and are dated before everything, so that the log's own records override them.
 * /proc says nothing about a task before its last exec. A core or a live process
 * brings its own names and maps, which are the only ones used.
 */
#include <limits.h>
#include <search.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <perfbuf_dump.h>

#include "code.h"
#include "out.h"
#include "pid_ns.h"
#include "save.h"

#define PID_LIMIT	(4 << 20)
#define COMM_LENGTH	16
#define MAP_ID_MAX	20
#define CODE_FIELDS	(PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN)

static __u8 *known;			/* a bit for each tid; NULL if /proc is of no use */
static struct pid_view view;
static bool want_maps, own_maps;
static __u64 complete_from;		/* no record of a task is lost after this */
static void *execs;			/* a tree of struct exec */

struct exec {
	__s32 pid;
	__u64 time;			/* of its last one */
	__u64 stale;			/* of its last name or map before complete_from */
};

struct dumped_task {
	__s32 pid, tid;
	char name[COMM_LENGTH];
};

static struct dumped_task *dumped;	/* by tid; if not NULL, in the place of /proc */
static size_t nr_dumped;

struct task_pair {
	__s32 pid, tid;
};

struct fork_body {
	__s32 pid, ppid, tid, ptid;
};

static bool read_line(const char *path, char *line, size_t size)
{
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(line, 1, size - 1, file) : 0;

	if (file)
		fclose(file);
	line[length] = '\0';
	return length;
}

bool is_this_boot(const struct perfbuf_buffer *buffer)
{
	const char *id = boot_id_text(buffer);
	char line[64];

	if (!read_line("/proc/sys/kernel/random/boot_id", line, sizeof(line)))
		return buffer->source->control;
	return !strncmp(line, id, strlen(id));
}

static int compare_execs(const void *a, const void *b)
{
	return compare(((const struct exec *)a)->pid, ((const struct exec *)b)->pid);
}

static struct exec *last_exec(__s32 pid)
{
	struct exec key = { .pid = pid }, **found = tfind(&key, &execs, compare_execs);

	return found ? *found : NULL;
}

static const struct task_pair *exec_of(const struct perfbuf_item *item)
{
	if (!item->record || item->record->type != PERF_RECORD_COMM ||
	    !(item->record->misc & PERF_RECORD_MISC_COMM_EXEC))
		return NULL;
	return record_body(item, sizeof(struct task_pair));
}

static void note_exec(const struct perfbuf_item *item, void *context)
{
	const struct task_pair *task = exec_of(item);
	struct exec *exec;

	if (!task)
		return;
	exec = last_exec(task->pid);
	if (!exec) {
		exec = must(calloc(1, sizeof(*exec)));
		exec->pid = task->pid;
		must(tsearch(exec, &execs, compare_execs));
	}
	exec->time = MAX(exec->time, item->time);
}

/* The process's last exec, if @item gives it a name or a map that a lost record may override. */
static struct exec *may_be_stale(const struct perfbuf_item *item)
{
	__u32 type = item->record ? item->record->type : 0;
	const struct task_pair *task;

	if (item->time >= complete_from ||
	    (type != PERF_RECORD_COMM && type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2))
		return NULL;
	task = record_body(item, sizeof(*task));
	return task ? last_exec(task->pid) : NULL;
}

static void note_stale(const struct perfbuf_item *item, void *context)
{
	struct exec *exec = may_be_stale(item);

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

static void scan_tasks(const struct perfbuf_log *log, struct perfbuf_buffer *buffer)
{
	__u64 oldest = scan_buffer(log, buffer, note_exec, NULL);

	complete_from = MAX(complete_from, oldest);
	for (size_t i = 0; i < MIN(buffer->gaps.count, PERF_DESC_NR_GAPS); i++)
		complete_from = MAX(complete_from, buffer->gaps.gap[i].end);
}

/* A dump also has the logs that its kernel had rescued from the boot before. */
bool is_of_dumped_boot(const struct perfbuf_log *log)
{
	return log->dump && strncmp(log->name, LAST_BOOT "/", strlen(LAST_BOOT "/"));
}

static int compare_tasks(const void *a, const void *b)
{
	return compare(((const struct dumped_task *)a)->tid, ((const struct dumped_task *)b)->tid);
}

static void keep_task(void *context, __s32 pid, __s32 tid, const char *name)
{
	struct dumped_task *task = append(dumped, nr_dumped);

	task->pid = pid;
	task->tid = tid;
	snprintf(task->name, sizeof(task->name), "%s", name);
}

static void read_dumped_tasks(struct perfbuf_dump *dump)
{
	const struct perfbuf_dump_visitor visitor = { .task = keep_task };

	/* The idle task, so that the array is never NULL */
	keep_task(NULL, 0, 0, "");
	if (perfbuf_dump_tasks(dump, &visitor))
		pr_warn("%s: %s", dump->path, perfbuf_error());
	qsort(dumped, nr_dumped, sizeof(*dumped), compare_tasks);
}

static void write_dumped_name(const struct origin *origin)
{
	struct dumped_task *task, key = { .tid = origin->tid };
	struct task_pair body = { origin->pid, origin->tid };

	task = bsearch(&key, dumped, nr_dumped, sizeof(*dumped), compare_tasks);
	if (task && task->pid == origin->pid)
		perf_data_make(PERF_RECORD_COMM, 0, origin, &body, sizeof(body), task->name);
}

void tasks_begin(const struct perfbuf_log *log)
{
	const struct perf_desc_pid_ns *ns = &log->buffers[0]->pid_ns, ours = {};
	const struct perfbuf_process *process = log->process;

	own_maps = process && process->kind != PERFBUF_PROCESS_COPY;
	if (own_maps)
		return;

	/* A dump has the ids of the initial namespace, and a thread's image those of its reader. */
	if (is_of_dumped_boot(log) && !ns->level)
		read_dumped_tasks(log->dump);
	else if (log->dump || !is_this_boot(log->buffers[0]) ||
		 !pid_view_open(&view, process ? &ours : ns))
		return;
	known = must(calloc(PID_LIMIT / 8, 1));

	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];

		for (size_t j = 0; j < buffer->nr_events; j++) {
			const struct perfbuf_event *event = buffer->events[j];
			const struct perf_event_attr *attr = &event->attr;
			bool has_code = event->aux || (attr->sample_type & CODE_FIELDS);

			want_maps |= attr->mmap || (has_code && !attr->exclude_user);
		}
		if (has_tasks(buffer))
			scan_tasks(log, buffer);
	}
	for (size_t i = 0; i < log->nr_buffers && complete_from && execs; i++)
		if (has_tasks(log->buffers[i]))
			scan_buffer(log, log->buffers[i], note_stale, NULL);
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

static bool write_name(const struct origin *origin, __u64 realtime)
{
	struct task_pair body = { origin->pid, origin->tid };
	char path[64], line[1024], *name, *end;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid_view_find(&view, origin->pid),
		 pid_view_find(&view, origin->tid));
	if (!read_line(path, line, sizeof(line)))
		return false;
	name = strchr(line, '(');
	end = strrchr(line, ')');
	if (!name || end < name)
		return false;
	*end++ = '\0';
	if (strlen(name) > COMM_LENGTH)
		name[COMM_LENGTH] = '\0';

	/* The start time is field 22, and the name was field 2. */
	for (int field = 3; field < 22 && end; field++)
		end = strchr(end + 1, ' ');
	if (!end || started_after(strtoull(end, NULL, 10), realtime))
		return false;
	perf_data_make(PERF_RECORD_COMM, 0, origin, &body, sizeof(body), name + 1);
	return true;
}

static void write_map(const struct origin *origin, char *line)
{
	struct {
		__s32 pid, tid;
		__u64 start, length, offset;
		__u32 major, minor;
		__u64 inode, generation;
		__u32 prot, flags;
	} map = { .pid = origin->pid, .tid = origin->pid };
	char mode[5] = {};
	int name;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &map.start, &map.length, mode,
		   &map.offset, &map.major, &map.minor, &map.inode, &name) != 7 || mode[2] != 'x')
		return;
	map.length -= map.start;
	map.prot = PROT_EXEC | (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0);
	map.flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	perf_data_make(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, origin, &map, sizeof(map),
		       line[name] ? line + name : "//anon");
}

static void write_maps(const struct origin *origin)
{
	char path[64], *line = NULL;
	size_t size = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid_view_find(&view, origin->pid));
	maps = fopen(path, "re");
	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0)
		write_map(origin, line);
	free(line);
	fclose(maps);
}

static void write_task(__s32 pid, __s32 tid, __u64 time, __u64 realtime)
{
	struct origin origin = { .time = time, .pid = pid, .tid = tid };

	if (dumped)
		write_dumped_name(&origin);
	else if (write_name(&origin, realtime) && pid == tid && want_maps)
		write_maps(&origin);
}

static void write_code(const struct origin *origin, const struct code *code)
{
	struct {
		__s32 pid, tid;
		__u64 start, length, offset;
		__u8 id_size, reserved[3], id[MAP_ID_MAX];
		__u32 prot, flags;
	} map = {
		origin->pid, origin->pid, code->start, code->end - code->start, code->offset,
		.prot = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE,
	};

	if (code->id && code->id->size <= MAP_ID_MAX) {
		map.id_size = code->id->size;
		memcpy(map.id, code->id->bytes, map.id_size);
	}
	perf_data_make(PERF_RECORD_MMAP2,
		       PERF_RECORD_MISC_USER | (map.id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0),
		       origin, &map, sizeof(map), code->file);
}

static void write_thread_name(__s32 pid, __s32 tid, const char *name)
{
	struct origin origin = { .pid = pid, .tid = tid };
	struct task_pair body = { pid, tid };

	perf_data_make(PERF_RECORD_COMM, 0, &origin, &body, sizeof(body), name);
}

/* If the log is of a process: its threads, and what code_find() has found. */
void tasks_write_process(const struct perfbuf_log *log)
{
	const struct perfbuf_process *process = log->process;
	struct origin origin = {};
	const struct code *codes;
	size_t nr;

	if (!process)
		return;
	origin.pid = log->buffers[0]->desc.pid;
	origin.tid = origin.pid;
	if (*process->name)
		write_thread_name(origin.pid, origin.pid, process->name);
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];

		write_thread_name(buffer->desc.pid, buffer->desc.tid, buffer->thread.comm);
	}
	nr = code_list(&codes);
	for (size_t i = 0; i < nr; i++)
		write_code(&origin, &codes[i]);
}

/* Whether the record would make perf drop the maps that were checked. */
bool tasks_overrides(const struct perfbuf_item *item)
{
	__u32 type = item->record->type;

	return own_maps &&
	       (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_FORK);
}

/* The image of a thread has the ids of its reader, and the records those of its container. */
bool tasks_need_translation(const struct perfbuf_buffer *buffer)
{
	return buffer->thread.header.size && buffer->pid_ns.level;
}

/* @item with the ids under which its thread is saved. A copy lasts until the next call. */
const struct perfbuf_item *tasks_translate(const struct perfbuf_item *item)
{
	static __u64 words[USHRT_MAX / sizeof(__u64) + 1];
	static struct perfbuf_item copy;
	const struct task_pair ids = { item->buffer->desc.pid, item->buffer->desc.tid };
	__u64 type = item->event->attr.sample_type;
	size_t at = 1 + !!(type & PERF_SAMPLE_IDENTIFIER) + !!(type & PERF_SAMPLE_IP);

	if (!tasks_need_translation(item->buffer) || item->record->type != PERF_RECORD_SAMPLE ||
	    !(type & PERF_SAMPLE_TID))
		return item;

	copy = *item;
	copy.record = memcpy(words, item->record, item->record->size);
	copy.pid = ids.pid;
	copy.tid = ids.tid;
	memcpy(&words[at], &ids, sizeof(ids));
	return &copy;
}

/* Returns whether it was new. */
static bool mark(__s32 tid)
{
	if (tid <= 0 || tid >= PID_LIMIT || (known[tid / 8] & 1 << tid % 8))
		return false;
	known[tid / 8] |= 1 << tid % 8;
	return true;
}

static void introduce(__s32 pid, __s32 tid, __u64 realtime)
{
	if (pid <= 0)
		return;
	if (mark(pid) && !last_exec(pid))
		write_task(pid, pid, 0, realtime);
	if (mark(tid))
		write_task(pid, tid, 0, realtime);
}

/* Before a record is written: the tasks that it mentions. */
void tasks_introduce(const struct perfbuf_item *item)
{
	__u32 type = item->record ? item->record->type : 0;
	const struct task_pair *other;
	const struct fork_body *fork;

	if (!known)
		return;
	fork = type == PERF_RECORD_FORK ? record_body(item, sizeof(*fork)) : NULL;
	if (fork) {
		introduce(fork->ppid, fork->ptid, item->realtime);
		mark(fork->tid);
		return;
	}
	introduce(item->pid, item->tid, item->realtime);
	other = type == PERF_RECORD_SWITCH_CPU_WIDE || type == PERF_RECORD_ITRACE_START ?
		record_body(item, sizeof(*other)) : NULL;
	if (other)
		introduce(other->pid, other->tid, item->realtime);
}

/* After it: what a task did since its fork or its last exec may be lost. */
void tasks_complete(const struct perfbuf_item *item)
{
	const struct fork_body *fork;
	const struct exec *exec;

	if (item->time >= complete_from)
		return;
	exec = may_be_stale(item);
	if (exec && item->time >= exec->time &&
	    (item->time == exec->time || item->time == exec->stale))
		write_task(exec->pid, exec->pid, item->time + 1, item->realtime);

	fork = item->record->type == PERF_RECORD_FORK ? record_body(item, sizeof(*fork)) : NULL;
	if (fork && (fork->pid != fork->tid || !last_exec(fork->pid)))
		write_task(fork->pid, fork->tid, item->time + 1, item->realtime);
}
