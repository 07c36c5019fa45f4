// SPDX-License-Identifier: GPL-2.0
/*
 * A process in /proc. The kernel holds a copy for each perf_buffers file that is
 * open, so they are read one by one, into a file of ours with holes for the zeros.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/process/process.h"

#define NOTES_FILE	"perf_buffers"
#define HOLE_SIZE	4096

static int open_of_task(int tasks, __s32 tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "%d/%s", tid, name);
	return openat(tasks, path, O_RDONLY | O_CLOEXEC);
}

static bool read_text(int tasks, __s32 tid, const char *name, char *text, size_t size)
{
	int fd = open_of_task(tasks, tid, name);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(length, 0)] = '\0';
	return length > 0;
}

/* False if the thread has gone. */
static bool read_name(int tasks, __s32 tid, char name[16])
{
	char text[17];

	if (!read_text(tasks, tid, "comm", text, sizeof(text)))
		return false;
	memcpy(name, text, MAX(strlen(text), 1) - 1);
	return true;
}

/* A main thread stays listed until the others have exited too. */
static bool has_exited(int tasks, __s32 tid)
{
	char text[64], *name_end;

	if (!read_text(tasks, tid, "stat", text, sizeof(text)))
		return true;
	name_end = strrchr(text, ')');
	return name_end && (!strncmp(name_end, ") Z", 3) || !strncmp(name_end, ") X", 3));
}

static int spool(struct process *process, int fd)
{
	__u64 *end = &process->public.size;
	char block[16 * HOLE_SIZE];
	ssize_t size;

	while ((size = read(fd, block, sizeof(block))) > 0) {
		for (ssize_t at = 0, part; at < size; at += part) {
			part = MIN(size - at, HOLE_SIZE);
			if ((block[at] || memcmp(block + at, block + at + 1, part - 1)) &&
			    pwrite(process->fd, block + at, part, *end + at) != part)
				return perfbuf__fail_errno();
		}
		*end += size;
	}
	return size || ftruncate(process->fd, *end) ? perfbuf__fail_errno() : 0;
}

static int read_thread(struct process *process, int tasks, __s32 tid)
{
	struct perfbuf_process *public = &process->public;
	int fd = open_of_task(tasks, tid, NOTES_FILE), err = fd < 0 ? -errno : 0;
	struct perfbuf_thread *thread;
	__u64 start = public->size;
	char name[16] = {};

	if (!read_name(tasks, tid, name) || err == -ESRCH || has_exited(tasks, tid)) {
		if (fd >= 0)
			close(fd);
		return 0;
	}
	if (err == -ENOENT)
		return perfbuf__fail(ENODATA, "this kernel gives threads no buffers (no %s file)",
				     NOTES_FILE);
	/* The files of a thread that is exiting, and has left its memory, belong to root. */
	if (err == -EACCES && !read_text(tasks, tid, "cmdline", name, 2))
		return 0;
	if (err == -EACCES || err == -EPERM)
		return perfbuf__fail(-err, "%s: it takes the right to ptrace the process",
				     strerror(-err));
	if (err)
		return perfbuf__process_problem(process, "thread %d: %s", tid, strerror(-err));

	err = spool(process, fd);
	close(fd);
	err = err ?: perfbuf__thread(process, tid, &thread);
	if (err)
		return err;
	memcpy(thread->name, name, sizeof(name));
	return perfbuf__read_notes(process, start, public->size - start, NULL, NULL);
}

static int take_map(struct process *process, char *line)
{
	struct perfbuf_map map = {};
	char mode[5] = {};
	int name = 0;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%llx-%llx %4s %llx %*s %*s %n", &map.start, &map.end, mode, &map.offset,
		   &name) != 4 || !name)
		return 0;
	map.path = line[name] == '/' ? line + name : NULL;
	map.vdso = !strcmp(line + name, "[vdso]");
	map.executable = mode[2] == 'x';
	map.position = map.start;
	map.held = process->memory_fd < 0 ? 0 : map.end - map.start;
	return perfbuf__add_map(process, &map);
}

static int read_maps(struct process *process, int tasks, __s32 tid)
{
	int fd = open_of_task(tasks, tid, "maps"), err = 0;
	FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	char *line = NULL;
	size_t size = 0;

	if (!maps) {
		if (fd >= 0)
			close(fd);
		return 0;
	}
	if (process->memory_fd >= 0)
		close(process->memory_fd);
	process->memory_fd = open_of_task(tasks, tid, "mem");
	while (!err && getline(&line, &size, maps) > 0)
		err = take_map(process, line);
	free(line);
	fclose(maps);
	return err;
}

static int read_tasks(struct process *process, int tasks)
{
	struct perfbuf_process *public = &process->public;
	struct dirent **entries;
	int nr = scandirat(tasks, ".", &entries, NULL, versionsort), err = 0;
	char status[512], *tgid;

	if (nr < 0)
		return perfbuf__fail_errno();
	for (int i = 0; i < nr; i++) {
		__s32 tid = atoi(entries[i]->d_name);

		if (!err && tid > 0 && (!process->wanted || tid == process->wanted))
			err = read_thread(process, tasks, tid);
		free(entries[i]);
	}
	free(entries);
	public->full_size = public->size;

	/* After the traces, so that they have all the code. Any thread may exit meanwhile. */
	for (size_t i = 0; i < public->nr_threads && !public->nr_maps && !err; i++) {
		read_text(tasks, public->threads[i]->tid, "status", status, sizeof(status));
		tgid = strstr(status, "\nTgid:");
		if (tgid)
			public->pid = atoi(tgid + strlen("\nTgid:"));
		err = read_maps(process, tasks, public->threads[i]->tid);
	}
	read_name(tasks, public->pid, public->name);
	return err;
}

/* Take the last part off @path if it is @name. */
static bool strip(char *path, const char *name)
{
	char *slash = strrchr(path, '/');

	if (!slash || strcmp(slash + 1, name))
		return false;
	*slash = '\0';
	return true;
}

/* Make @path, which has room, the directory of the tasks. Returns the tid that it named, or 0. */
static __s32 find_tasks(char *path)
{
	char *slash;

	strip(path, NOTES_FILE);
	slash = strrchr(path, '/');
	if (slash && slash - path > 5 && !strncmp(slash - 5, "/task", 5)) {
		*slash = '\0';
		return atoi(slash + 1);
	}
	strip(path, "task");
	strcat(path, "/task");
	return 0;
}

int perfbuf__read_live(struct process *process, const char *path)
{
	char directory[PATH_MAX + sizeof("/task")];
	int tasks, err;
	__s32 tid;

	process->public.kind = PERFBUF_PROCESS_LIVE;
	if (!realpath(path, directory))
		return perfbuf__fail_errno();
	tid = find_tasks(directory);
	tasks = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (tasks < 0)
		return errno == ENOENT || errno == ENOTDIR ?
		       perfbuf__fail(ENOEXEC, "not a process") : perfbuf__fail_errno();

	process->fd = memfd_create(NOTES_FILE, MFD_CLOEXEC);
	if (process->fd < 0) {
		err = perfbuf__fail_errno();
	} else if (tid && process->wanted && tid != process->wanted) {
		err = 0;
	} else {
		process->wanted = tid ?: process->wanted;
		err = read_tasks(process, tasks);
	}
	close(tasks);
	return err;
}
