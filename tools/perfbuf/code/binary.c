// SPDX-License-Identifier: GPL-2.0
#include <elf.h>
#include <search.h>

#include "code/binary.h"

#define HEAD_MAX	(16 << 10)
#define MAPS_BACK_MAX	64

/* How the file starts in the process's memory */
struct mapped_head {
	char bytes[HEAD_MAX] __attribute((__aligned__(8)));
	struct elf_head elf;
};

struct known {
	const struct perfbuf_map *first;
	struct binary binary;
};

/* The map of the file's start, which lies just below its others. */
static const struct perfbuf_map *first_map(const struct perfbuf_process *process,
					   const struct perfbuf_map *map)
{
	size_t index = map - process->maps;

	for (size_t back = 0; back <= MIN(index, MAPS_BACK_MAX); back++) {
		const struct perfbuf_map *each = map - back;

		if (!each->offset && each->path && !strcmp(each->path, map->path))
			return each;
	}
	return map;
}

static enum verdict judge(const struct mapped_head *mapped, const struct program *program)
{
	size_t size = mapped->elf.headers - MIN(mapped->elf.headers, sizeof(Elf64_Ehdr)), room;
	const char *segments;

	if (!program)
		return BINARY_MISSING;
	if (mapped->elf.id.size)
		return memcmp(&mapped->elf.id, program_build_id(program), sizeof(mapped->elf.id)) ?
		       BINARY_DIFFERS : BINARY_MATCHES;

	/* Where the segments are, which stripping leaves alone */
	segments = program_bytes(program, sizeof(Elf64_Ehdr), &room);
	if (size && (room < size || memcmp(mapped->bytes + sizeof(Elf64_Ehdr), segments, size)))
		return BINARY_DIFFERS;
	return BINARY_UNCHECKED;
}

/* Keep the best of the files so far. One after the first has to be as good as @worst. */
static void consider(const struct binaries *binaries, struct binary *binary,
		     const struct mapped_head *mapped, const char *root, const char *path,
		     enum verdict worst)
{
	char *file = xasprintf("%s%s", root, path);
	struct program *program = program_open(binaries->programs, file);
	int error = errno;
	enum verdict verdict = judge(mapped, program);

	if (binary->file && (verdict >= binary->verdict || verdict > worst)) {
		free(file);
		return;
	}
	free(binary->file);
	binary->file = file;
	binary->program = program;
	binary->verdict = verdict;
	binary->error = error;
}

static void search(const struct binaries *binaries, struct binary *binary,
		   const struct perfbuf_map *first)
{
	char *path __free(free) = xasprintf("%s%s", first->path[0] == '/' ? "" : "/", first->path);
	const struct perfbuf_process *process = binaries->process;

	char *root __free(free) = xasprintf("/proc/%d/root", process->pid);
	size_t length = strlen(path), size = first->offset ? 0 : MIN(first->held, HEAD_MAX);
	struct mapped_head mapped = {};

	if (perfbuf_process_read(process, mapped.bytes, first->start, size))
		size = 0;
	mapped.elf = elf_head_parse(mapped.bytes, size);
	binary->is_elf = mapped.elf.headers || !size;
	binary->id = mapped.elf.id;

	/* An upgrade may have put the same file there again. */
	if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
		path[length - strlen(DELETED)] = '\0';
	if (binaries->symfs) {
		consider(binaries, binary, &mapped, binaries->symfs, path, BINARY_MISSING);
		consider(binaries, binary, &mapped, binaries->symfs, strrchr(path, '/'),
			 BINARY_MISSING);
	}
	consider(binaries, binary, &mapped, "", path, BINARY_MATCHES);
	if (process->kind == PERFBUF_PROCESS_LIVE)
		consider(binaries, binary, &mapped, root, path, BINARY_UNCHECKED);
}

static int compare_known(const void *a, const void *b)
{
	const struct known *x = a, *y = b;

	return compare(x->first->start, y->first->start);
}

struct binary *binary_of(struct binaries *binaries, const struct perfbuf_map *map)
{
	struct known key = { .first = first_map(binaries->process, map) }, **found, *new;

	found = tfind(&key, &binaries->tree, compare_known);
	if (found)
		return &(*found)->binary;
	new = must(malloc(sizeof(*new)));
	*new = key;
	new->binary.mapped = map->path;
	new->binary.start = key.first->start;
	must(tsearch(new, &binaries->tree, compare_known));
	search(binaries, &new->binary, key.first);
	return &new->binary;
}

static void free_known(void *node)
{
	free(((struct known *)node)->binary.file);
	free(node);
}

void binaries_free(struct binaries *binaries)
{
	tdestroy(binaries->tree, free_known);
}
