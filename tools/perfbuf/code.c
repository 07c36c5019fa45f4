// SPDX-License-Identifier: GPL-2.0
/*
 * Telling perf where a process's code is. perf decodes against whatever file it
 * finds, and takes its own vdso for "[vdso]". So it gets only the names of files
 * that have been checked, and of one that is made here from the process's memory.
 * That starts with the vdso, for its symbols, and goes on with generated code.
 */
#include <libgen.h>
#include <unistd.h>

#include "code.h"
#include "out.h"

#define COPY_MAX	(256ULL << 20)
#define BLOCK		4096

/* The file of code from memory */
struct copy {
	char *path;
	int (*create)(const char *path);
	int fd;
	__u64 size;
};

static struct code *codes;
static size_t nr_codes;

static void add_code(const struct perfbuf_map *map, const char *file, __u64 offset,
		     const struct build_id *id)
{
	*append(codes, nr_codes) = (struct code){ map->start, map->end, offset, file, id };
}

static void __noreturn fail(struct copy *copy)
{
	die("%s: %s", copy->path, strerror(errno));
}

static void name_copy(struct copy *copy, const char *output)
{
	char *parent = must(strdup(output)), *name = must(strdup(output));
	char *directory = realpath(dirname(parent), NULL);

	if (!directory)
		die("%s: %s", output, strerror(errno));
	copy->path = format("%s/%s.code", strcmp(directory, "/") ? directory : "", basename(name));
	copy->fd = -1;
	free(directory);
	free(name);
	free(parent);
}

/* False if the memory is not all there. */
static bool copy_map(struct copy *copy, const struct perfbuf_process *process,
		     const struct perfbuf_map *map)
{
	__u64 size = map->end - map->start, start = copy->size;
	char block[BLOCK];

	if (map->held < size || size % BLOCK || size > COPY_MAX - start)
		return false;
	if (copy->fd < 0)
		copy->fd = copy->create(copy->path);
	if (copy->fd < 0)
		fail(copy);
	copy->size += size;
	for (__u64 at = 0; at < size; at += BLOCK) {
		if (perfbuf_process_read(process, block, map->start + at, BLOCK))
			return false;
		errno = ENOSPC;
		if ((block[0] || memcmp(block, block + 1, BLOCK - 1)) &&
		    pwrite(copy->fd, block, BLOCK, start + at) != BLOCK)
			fail(copy);
	}
	add_code(map, copy->path, start, NULL);
	return true;
}

static char *id_text(const struct build_id *id, char text[2 * CODE_ID_MAX + 1])
{
	sprintf(text, "none");
	for (size_t i = 0; i < id->size; i++)
		sprintf(text + 2 * i, "%02x", id->bytes[i]);
	return text;
}

static void tell(const char *source, struct binary *binary, bool copied)
{
	static const char * const names[] = {
		[BINARY_UNCHECKED] = "unchecked",
		[BINARY_DIFFERS] = "differs",
		[BINARY_MISSING] = "missing",
	};
	const char *outcome = copied ? "its code is taken from memory, without symbols" :
				       "its code is not decoded";
	char id[2 * CODE_ID_MAX + 1], file_id[sizeof(id)];

	if (binary->told || binary->verdict == BINARY_MATCHES)
		return;
	binary->told = true;
	id_text(&binary->id, id);
	id_text(&binary->file_id, file_id);

	if (binary->verdict == BINARY_UNCHECKED)
		pr_warn("%s: %s cannot be checked, since the process's memory shows no build id for it; it is trusted",
			source, binary->file);
	else if (binary->verdict == BINARY_DIFFERS)
		pr_warn("%s: %s is not the file that ran: its build id is %s, not %s; %s; give the right one with --symfs",
			source, binary->file, file_id, id, outcome);
	else
		pr_warn("%s: %s (build id %s): %s; %s; give it with --symfs", source, binary->file,
			id, strerror(binary->error), outcome);
	if (!json_output)
		return;
	json_begin("binary");
	json_string("path", binary->mapped);
	json_string("file", binary->file);
	json_string("problem", names[binary->verdict]);
	if (binary->id.size)
		json_string("build_id", id);
	if (binary->file_id.size)
		json_string("file_build_id", file_id);
	json_end();
}

static bool add_file(struct copy *copy, const struct perfbuf_process *process,
		     const struct perfbuf_map *map)
{
	struct binary *binary = binary_of(process, map);
	bool copied = binary->verdict != BINARY_MATCHES && !(binary->is_elf &&
		      binary->verdict == BINARY_UNCHECKED) && copy_map(copy, process, map);

	/* Shared memory with generated code has the name of a file. */
	if (binary->is_elf || !copied)
		tell(process->log->path, binary, copied);
	if (copied)
		return true;
	add_code(map, binary->verdict == BINARY_DIFFERS ?
		      format("%s (wrong build id)", binary->file) : binary->file,
		 map->offset, &binary->id);
	return binary->verdict < BINARY_DIFFERS;
}

bool code_find(const struct perfbuf_process *process, const char *output,
	       int (*create)(const char *path))
{
	const struct perfbuf_map *map, *maps = process->maps;
	const char *source = process->log->path;
	struct copy copy = { .create = create };
	size_t left_out = 0;
	bool whole = true;

	if (process->kind == PERFBUF_PROCESS_COPY)
		pr_warn("%s: a copy has no maps, so its code is known only while the process still runs here",
			source);
	if (!process->nr_maps)
		return true;
	name_copy(&copy, output);
	for (map = maps; map < maps + process->nr_maps; map++)
		if (map->vdso && !copy_map(&copy, process, map))
			pr_warn("%s: the vdso is not there, so its code is not decoded", source);

	for (map = maps; map < maps + process->nr_maps; map++) {
		/* The vsyscall page is emulated by the kernel. */
		if (!map->executable || map->vdso || (__s64)map->start < 0)
			continue;
		if (map->path)
			whole &= add_file(&copy, process, map);
		else
			left_out += !copy_map(&copy, process, map);
	}
	if (left_out)
		pr_warn("%s: %zu map%s of code without a file cannot be decoded: not there, or over %llu MiB in all",
			source, left_out, left_out == 1 ? "" : "s", COPY_MAX >> 20);

	if (copy.fd >= 0 && (ftruncate(copy.fd, copy.size) || close(copy.fd)))
		fail(&copy);
	return whole;
}

size_t code_list(const struct code **list)
{
	*list = codes;
	return nr_codes;
}
