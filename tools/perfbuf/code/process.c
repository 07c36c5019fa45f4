// SPDX-License-Identifier: GPL-2.0
#include "code/jit.h"
#include "code/process.h"

#define MEMORY_MAX	(256ULL << 20)	/* of code that no file has */
#define VDSO_MAX	BIT_ULL(20)

/* False if the memory is not all there, or is more than what is @left. */
static bool take_memory(const struct perfbuf_process *process, const struct perfbuf_map *map,
			__u64 *left)
{
	__u64 size = map->end - map->start;
	char byte;

	if (!size || map->held < size || size % 4096 || size > *left ||
	    perfbuf_process_read(process, &byte, map->end - 1, 1))
		return false;
	*left -= size;
	return true;
}

static struct program *read_vdso(const struct binaries *binaries, const struct perfbuf_map *map)
{
	size_t size = MIN(map->end - map->start, VDSO_MAX);
	char *bytes = must(malloc(size));

	if (!perfbuf_process_read(binaries->process, bytes, map->start, size))
		return program_from_memory(binaries->programs, bytes, size);
	free(bytes);
	return NULL;
}

static void report(struct process_code *code, struct binary *binary, bool in_memory)
{
	const char *outcome = in_memory ? "its code is taken from memory, without symbols" :
					  "its code is not decoded";
	const char *source = code->binaries.process->log->path;
	struct build_id_text id = build_id_text(&binary->id);

	if (binary->reported || binary->verdict == BINARY_MATCHES)
		return;
	binary->reported = true;
	*append(code->doubts, code->nr_doubts) = binary;

	if (binary->verdict == BINARY_UNCHECKED)
		pr_warn("%s: %s cannot be checked, since the process's memory shows no build id for it; it is trusted",
			source, binary->file);
	else if (binary->verdict == BINARY_DIFFERS)
		pr_warn("%s: %s is not the file that ran: its build id is %s, not %s; %s; give the right one with --symfs",
			source, binary->file, build_id_text(program_build_id(binary->program)).text,
			id.text, outcome);
	else
		pr_warn("%s: %s (build id %s): %s; %s; give it with --symfs", source, binary->file,
			id.text, strerror(binary->error), outcome);
}

static void find_file(struct process_code *code, struct region *region, __u64 *left)
{
	struct binary *binary = binary_of(&code->binaries, region->map);
	bool trusted = binary->verdict == BINARY_MATCHES ||
		       (binary->verdict == BINARY_UNCHECKED && binary->is_elf);

	region->binary = binary;
	region->in_memory = !trusted && take_memory(code->binaries.process, region->map, left);

	/* Shared memory with generated code has the name of a file. */
	if (binary->is_elf || !region->in_memory)
		report(code, binary, region->in_memory);
	if (region->in_memory)
		return;
	if (binary->verdict < BINARY_DIFFERS)
		region->program = binary->program;
	else
		code->lacking = true;
}

static void list_regions(struct process_code *code, __u64 *left)
{
	const struct perfbuf_process *process = code->binaries.process;

	for (size_t i = 0; i < process->nr_maps; i++) {
		const struct perfbuf_map *map = &process->maps[i];
		struct region *region;

		/* The vsyscall page is emulated by the kernel. */
		if (!(map->executable || map->vdso) || (__s64)map->start < 0)
			continue;
		region = append(code->regions, code->nr_regions);
		region->map = map;
		if (!map->vdso)
			continue;
		region->in_memory = take_memory(process, map, left);
		if (region->in_memory)
			region->program = read_vdso(&code->binaries, map);
		else
			pr_warn("%s: the vdso is not there, so its code is not decoded",
				process->log->path);
	}
}

void process_code_find(struct process_code *code)
{
	const struct perfbuf_process *process = code->binaries.process;
	const char *source = process->log->path;
	__u64 left = MEMORY_MAX;
	size_t left_out = 0;

	if (process->kind == PERFBUF_PROCESS_COPY)
		pr_warn("%s: a copy has no maps, so its code is known only while the process still runs here",
			source);
	list_regions(code, &left);
	for (struct region *each = code->regions; each < code->regions + code->nr_regions; each++) {
		if (each->map->vdso)
			continue;
		if (each->map->path) {
			find_file(code, each, &left);
			continue;
		}
		each->in_memory = take_memory(process, each->map, &left);
		left_out += !each->in_memory;
	}
	if (left_out)
		pr_warn("%s: %zu map%s of code without a file cannot be decoded: not there, or over %llu MiB in all",
			source, left_out, left_out == 1 ? "" : "s", MEMORY_MAX >> 20);
}

void process_code_free(struct process_code *code)
{
	binaries_free(&code->binaries);
	free(code->regions);
	free(code->doubts);
	symbols_free(&code->generated);
}

static int compare_to_region(const void *key, const void *element)
{
	const struct perfbuf_map *map = ((const struct region *)element)->map;
	const __u64 *address = key;

	return *address < map->start ? -1 : *address >= map->end;
}

const struct region *process_code_at(const struct process_code *code, __u64 address)
{
	if (!code->nr_regions)
		return NULL;
	return bsearch(&address, code->regions, code->nr_regions, sizeof(*code->regions),
		       compare_to_region);
}

static void name_generated(struct process_code *code, struct place *place)
{
	if (!code->has_generated)
		jit_read(&code->generated, code->binaries.process, code->binaries.symfs);
	code->has_generated = true;
	place->symbol = symbols_at(&code->generated, place->address);
	if (place->symbol)
		place->offset = place->address - place->symbol->start;
}

void process_code_name(struct process_code *code, struct place *place)
{
	const struct region *region = process_code_at(code, place->address);

	if (!region)
		return;
	place->file = region->map->vdso ? "[vdso]" : region->map->path;
	program_name_place(region->program, region_offset(region, place->address), place);
	if (!region->program && (!region->binary || !region->binary->is_elf))
		name_generated(code, place);
}

size_t process_code_lines(const struct process_code *code, __u64 address,
			  struct source_line **lines)
{
	const struct region *region = process_code_at(code, address);

	return program_lines(region ? region->program : NULL,
			     region ? region_offset(region, address) : 0, lines);
}

bool process_code_read(const struct process_code *code, void *to, __u64 address, size_t size)
{
	const struct region *region = process_code_at(code, address);
	const char *bytes;
	size_t room;

	if (!region || !region->program)
		return region && !perfbuf_process_read(code->binaries.process, to, address, size);
	bytes = program_bytes(region->program, region_offset(region, address), &room);
	return room >= size && memcpy(to, bytes, size);
}

bool process_code_was_other(const struct process_code *code, __u64 address, __u64 time)
{
	const struct perfbuf_process *process = code->binaries.process;

	for (size_t i = 0; process && i < process->nr_unmapped; i++) {
		const struct perf_note_unmapped *gone = &process->unmapped[i];

		if (address >= gone->start && address < gone->end && time <= gone->time)
			return true;
	}
	return false;
}

__u64 process_code_since(const struct process_code *code, const struct perfbuf_map *map)
{
	const struct perfbuf_process *process = code->binaries.process;
	__u64 last = 0;

	for (size_t i = 0; i < process->nr_unmapped; i++) {
		const struct perf_note_unmapped *gone = &process->unmapped[i];

		if (map->start < gone->end && gone->start < map->end)
			last = MAX(last, gone->time);
	}
	return last;
}
