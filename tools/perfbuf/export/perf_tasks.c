// SPDX-License-Identifier: GPL-2.0
/*
 * perf decodes against whatever file it finds, and takes its own vdso for "[vdso]". So for
 * a process it gets only the names of files that have been checked, and of one that is made
 * here from the process's memory. That starts with the vdso, for its symbols, and goes on
 * with generated code.
 */
#include <libgen.h>
#include <sys/mman.h>
#include <unistd.h>

#include "export/perf_tasks.h"
#include "trace/pt.h"

#define BLOCK		4096

/* The file of code from memory */
struct copy {
	struct output *output;
	char *path;
	int fd;
	__u64 size;
};

static void write_name(void *data, __s32 pid, __s32 tid, __u64 time, const char *name)
{
	struct origin origin = { .time = time, .pid = pid, .tid = tid };
	struct task_pair body = { pid, tid };

	perf_data_make(data, PERF_RECORD_COMM, 0, &origin, &body, sizeof(body),
		       *name ? name : intern(":%d", tid));
}

static void write_map(void *data, __s32 pid, __u64 time, const struct task_map *map)
{
	struct origin origin = { .time = time, .pid = pid, .tid = pid };
	__u16 misc = PERF_RECORD_MISC_USER | (map->has_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0) |
		     (map->is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA);
	struct map_body body = map->body;

	body.pid = pid;
	body.tid = pid;
	perf_data_make(data, PERF_RECORD_MMAP2, misc, &origin, &body, sizeof(body), map->path);
}

struct task_sink perf_task_sink(struct perf_data *data)
{
	return (struct task_sink){ write_name, write_map, data };
}

static bool has_times(const struct recording *recording)
{
	for (size_t i = 0; i < recording->nr_traces; i++) {
		struct trace *trace = &recording->traces[i];
		__u64 offset = trace->from, time = 0;

		if (trace->from < trace->to && !(pt_find_psb(trace, &offset, &time) && time))
			return false;
	}
	return true;
}

/* Code that has taken the place of other code is mapped from then on, or else not at all. */
static void write_code(struct perf_data *data, const struct recording *recording,
		       const struct perfbuf_map *map, const char *file, __u64 offset,
		       const struct build_id *id)
{
	__s32 pid = recording->log->buffers[0]->desc.pid;
	struct origin origin = {
		.time = process_code_since(&recording->process, map), .pid = pid, .tid = pid
	};
	struct map_body body = {
		pid, pid, map->start, map->end - map->start, offset,
		.prot = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE,
	};

	if (origin.time && !has_times(recording)) {
		pr_warn("%s: %s is left out: other code was there before, and the trace has no times",
			recording->log->path, file);
		return;
	}
	if (id && id->size <= MAP_ID_MAX) {
		body.id_size = id->size;
		memcpy(body.id, id->bytes, id->size);
	}
	perf_data_make(data, PERF_RECORD_MMAP2,
		       PERF_RECORD_MISC_USER | (body.id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0),
		       &origin, &body, sizeof(body), file);
}

static bool open_copy(struct copy *copy, const char *path)
{
	char *parent __free(free) = xstrdup(path), *name __free(free) = xstrdup(path);
	char *directory __free(free) = realpath(dirname(parent), NULL);

	if (!directory)
		return pr_fail("%s: %s", path, strerror(errno));
	copy->path = xasprintf("%s/%s.code", strcmp(directory, "/") ? directory : "",
			       basename(name));
	copy->fd = output_beside(copy->output, copy->path);
	return copy->fd >= 0;
}

/* A page that has been unmapped since stays zero. */
static bool copy_map(struct copy *copy, const struct perfbuf_process *process,
		     const struct perfbuf_map *map)
{
	char block[BLOCK];

	for (__u64 at = map->start; at < map->end; at += BLOCK, copy->size += BLOCK) {
		if (perfbuf_process_read(process, block, at, BLOCK) ||
		    (!block[0] && !memcmp(block, block + 1, BLOCK - 1)))
			continue;
		errno = ENOSPC;
		if (pwrite(copy->fd, block, BLOCK, copy->size) != BLOCK)
			return pr_fail("%s: %s", copy->path, strerror(errno));
	}
	return !ftruncate(copy->fd, copy->size) || pr_fail("%s: %s", copy->path, strerror(errno));
}

static bool write_copied(struct perf_data *data, struct copy *copy, const char *path,
			 const struct recording *recording, bool vdso)
{
	const struct process_code *code = &recording->process;

	for (size_t i = 0; i < code->nr_regions; i++) {
		const struct perfbuf_map *map = code->regions[i].map;

		if (!code->regions[i].in_memory || map->vdso != vdso)
			continue;
		if (!copy->path && !open_copy(copy, path))
			return false;
		write_code(data, recording, map, copy->path, copy->size, NULL);
		if (!copy_map(copy, recording->log->process, map))
			return false;
	}
	return true;
}

/* perf must not find a file that is the wrong one. */
static void write_files(struct perf_data *data, struct output *output,
			const struct recording *recording)
{
	const struct process_code *code = &recording->process;

	for (size_t i = 0; i < code->nr_regions; i++) {
		char *file __free(free) = NULL;
		const struct region *region = &code->regions[i];
		const struct binary *binary = region->binary;

		if (!binary || region->in_memory)
			continue;
		file = xasprintf("%s%s", binary->file,
				 binary->verdict == BINARY_DIFFERS ? " (wrong build id)" : "");
		output_spare(output, file);
		write_code(data, recording, region->map, file, region->map->offset, &binary->id);
	}
}

bool perf_write_process(struct perf_data *data, struct output *output, const char *path,
			const struct recording *recording)
{
	const struct perfbuf_log *log = recording->log;
	__s32 pid = log->buffers[0]->desc.pid;
	struct copy copy = { .output = output };
	bool good;

	if (*log->process->name)
		write_name(data, pid, pid, 0, log->process->name);
	for (size_t i = 0; i < log->nr_buffers; i++) {
		const struct perfbuf_buffer *buffer = log->buffers[i];

		write_name(data, buffer->desc.pid, buffer->desc.tid, 0, buffer->thread.comm);
	}
	write_files(data, output, recording);
	good = write_copied(data, &copy, path, recording, true) &&
	       write_copied(data, &copy, path, recording, false);
	free(copy.path);
	return good;
}
