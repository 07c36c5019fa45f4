// SPDX-License-Identifier: GPL-2.0
/* A process: its threads, maps and memory, wherever they were found. */
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <linux/magic.h>

#include "lib/process/process.h"

static struct process *to_process(const struct perfbuf_process *process)
{
	return container_of(process, struct process, public);
}

static int compare_threads(const void *a, const void *b)
{
	const struct perfbuf_thread *x = a, *y = b;

	return compare(x->tid, y->tid);
}

const struct perfbuf_thread *perfbuf_process_thread(const struct perfbuf_process *process,
						    __s32 tid)
{
	struct perfbuf_thread key = { .tid = tid }, **found;

	found = tfind(&key, &to_process(process)->by_tid, compare_threads);
	return found ? *found : NULL;
}

/* Find or add it. *@thread is NULL if it is not wanted. */
int perfbuf__thread(struct process *process, __s32 tid, struct perfbuf_thread **thread)
{
	struct perfbuf_process *public = &process->public;
	struct perfbuf_thread *new;

	*thread = (struct perfbuf_thread *)perfbuf_process_thread(public, tid);
	if (*thread || (process->wanted && tid != process->wanted))
		return 0;

	new = grow(public->threads, public->nr_threads) ? NULL : perfbuf__zalloc(sizeof(*new));
	if (!new)
		return -ENOMEM;
	new->tid = tid;
	if (!tsearch(new, &process->by_tid, compare_threads)) {
		free(new);
		return perfbuf__fail(ENOMEM, "%s", strerror(ENOMEM));
	}
	public->threads[public->nr_threads++] = new;
	*thread = new;
	return 0;
}

/* The first one is kept, since the others tend to follow from it. */
int perfbuf__process_problem(struct process *process, const char *format, ...)
{
	va_list args;
	char *text;
	int ret;

	if (process->public.problem)
		return 0;
	va_start(args, format);
	ret = vasprintf(&text, format, args);
	va_end(args);
	if (ret < 0)
		return perfbuf__fail_errno();
	process->public.problem = text;
	return 0;
}

/* In the order of their addresses. One that is not has been damaged, or mapped meanwhile. */
int perfbuf__add_map(struct process *process, const struct perfbuf_map *map)
{
	struct perfbuf_process *public = &process->public;
	struct perfbuf_map *new;

	if (map->end <= map->start ||
	    (public->nr_maps && map->start < public->maps[public->nr_maps - 1].end))
		return public->kind == PERFBUF_PROCESS_LIVE ? 0 :
		       perfbuf__process_problem(process, "the core is damaged: segments overlap");
	if (grow(public->maps, public->nr_maps))
		return -ENOMEM;
	new = &public->maps[public->nr_maps++];
	*new = *map;
	new->path = map->path ? strdup(map->path) : NULL;
	return map->path && !new->path ? perfbuf__fail_errno() : 0;
}

static int compare_address(const void *key, const void *element)
{
	const struct perfbuf_map *map = element;
	const __u64 *address = key;

	return *address < map->start ? -1 : *address >= map->end;
}

const struct perfbuf_map *perfbuf_process_map(const struct perfbuf_process *process,
					      __u64 address)
{
	if (!process->nr_maps)
		return NULL;
	return bsearch(&address, process->maps, process->nr_maps, sizeof(*process->maps),
		       compare_address);
}

int perfbuf_process_read(const struct perfbuf_process *process, void *to, __u64 address,
			 size_t size)
{
	const struct perfbuf_map *map = perfbuf_process_map(process, address);
	__u64 offset = map ? address - map->start : 0;

	if (!map || offset > map->held || size > map->held - offset)
		return perfbuf__fail(ENXIO, "the memory at %#llx is not there", address);
	return perfbuf__pread(to_process(process)->memory_fd, to, map->position + offset, size);
}

/* The process owns @fd from here on. It is -1, with errno set, if the file did not open. */
static int read_file(struct process *process, int fd)
{
	struct perfbuf_process *public = &process->public;
	struct stat st;

	process->fd = fd;
	if (fd < 0 || fstat(fd, &st))
		return perfbuf__fail_errno();
	public->size = st.st_size;
	public->full_size = st.st_size;
	if (!perfbuf__starts_with_note(fd))
		return perfbuf__read_core(process);
	public->kind = PERFBUF_PROCESS_COPY;
	return perfbuf__read_notes(process, 0, public->size, NULL, NULL);
}

static int read_path(struct process *process, const char *path)
{
	struct statfs fs;
	struct stat st;

	if (stat(path, &st) || statfs(path, &fs) || fs.f_type == PERFFS_MAGIC)
		return perfbuf__fail(ENOEXEC, "not a process");
	if (fs.f_type == PROC_SUPER_MAGIC)
		return perfbuf__read_live(process, path);
	if (!S_ISREG(st.st_mode))
		return perfbuf__fail(ENOEXEC, "not a process");
	return read_file(process, open(path, OPEN_FLAGS));
}

struct perfbuf_process *perfbuf_process_open_fd(int fd, const char *path, __s32 tid)
{
	struct process *process = perfbuf__zalloc(sizeof(*process));
	struct perfbuf_log *log = process ? perfbuf__zalloc(sizeof(*log)) : NULL;
	int err;

	if (!log) {
		free(process);
		return NULL;
	}
	*process = (struct process){ .public.log = log, .wanted = tid, .fd = -1, .memory_fd = -1 };
	log->process = &process->public;
	log->directory = true;
	log->path = strdup(path);
	if (!log->path)
		err = perfbuf__fail_errno();
	else if (fd < 0)
		err = read_path(process, path);
	else
		err = read_file(process, fcntl(fd, F_DUPFD_CLOEXEC, 0));
	if (!err)
		return &process->public;
	perfbuf_process_close(&process->public);
	errno = -err;
	return NULL;
}

struct perfbuf_process *perfbuf_process_open(const char *path, __s32 tid)
{
	return perfbuf_process_open_fd(-1, path, tid);
}

static void free_thread(void *node)
{
	struct perfbuf_thread *thread = node;

	for (size_t i = 0; i < thread->nr_handled; i++)
		perfbuf_buffer_close(thread->handled[i].buffer);
	free(thread->handled);
	free(thread->buffers);
	free(thread->missing);
	free(thread);
}

void perfbuf_process_close(struct perfbuf_process *public)
{
	struct process *process;

	if (!public)
		return;
	process = to_process(public);
	perfbuf_log_close(public->log);
	tdestroy(process->by_tid, free_thread);
	for (size_t i = 0; i < public->nr_maps; i++)
		free(public->maps[i].path);
	if (process->memory_fd >= 0 && process->memory_fd != process->fd)
		close(process->memory_fd);
	if (process->fd >= 0)
		close(process->fd);
	free(public->threads);
	free(public->maps);
	free(public->unmapped);
	free(public->problem);
	free(process);
}
