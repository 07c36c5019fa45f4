// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "source/traced.h"

static struct ids numbers_in(const char *directory)
{
	struct dirent **entries = NULL;
	int nr = scandir(directory, &entries, NULL, versionsort);
	struct ids ids = {};

	for (int i = 0; i < nr; i++) {
		if (atoi(entries[i]->d_name) > 0)
			*append(ids.list, ids.nr) = atoi(entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return ids;
}

struct ids all_processes(void)
{
	return numbers_in("/proc");
}

struct ids threads_of(__s32 pid)
{
	char *path __free(free) = xasprintf("/proc/%d/task", pid);

	return numbers_in(path);
}

int open_thread_buffers(__s32 pid, __s32 tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/perf_buffers", pid, tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

int count_thread_buffers(__s32 pid, __s32 tid)
{
	int fd = open_thread_buffers(pid, tid), nr = 0;
	Elf32_Nhdr note;

	if (fd < 0)
		return -errno;
	for (off_t at = 0; pread(fd, &note, sizeof(note), at) == sizeof(note);
	     at += sizeof(note) + roundup(note.n_namesz, 4) + roundup(note.n_descsz, 4))
		nr += note.n_type == PERF_NOTE_BUFFER || note.n_type == PERF_NOTE_MISSING;
	close(fd);
	return nr;
}
