/* SPDX-License-Identifier: GPL-2.0 */
/* The code that a process ran: in files that are checked against it, or in its own memory. */
#ifndef PERFBUF_CODE_PROCESS_H
#define PERFBUF_CODE_PROCESS_H

#include "code/binary.h"

/* An executable map. Its code is in the process's memory, in @program, or not to be had. */
struct region {
	const struct perfbuf_map *map;
	struct binary *binary;		/* NULL if it maps no file */
	bool in_memory;
	struct program *program;	/* for the vdso, only its symbols are of use */
};

struct process_code {
	struct binaries binaries;
	struct region *regions;		/* by address */
	size_t nr_regions;
	struct binary **doubts;		/* the binaries that have been reported */
	size_t nr_doubts;
	bool lacking;			/* the code of some file is not to be had */
	struct symbols generated;	/* once it has been needed */
	bool has_generated;
};

/* Find the code, and warn of what is missing or in doubt. */
void process_code_find(struct process_code *code);
void process_code_free(struct process_code *code);
/* NULL if there is no code at @address */
const struct region *process_code_at(const struct process_code *code, __u64 address);
/* Name @place, which has its address. */
void process_code_name(struct process_code *code, struct place *place);
/* As debug_lines() */
size_t process_code_lines(const struct process_code *code, __u64 address,
			  struct source_line **lines);
/* Whether all @size bytes of code at @address are to be had */
bool process_code_read(const struct process_code *code, void *to, __u64 address, size_t size);
/* Whether @address may have had other code at @time, which is 0 if it is not known */
bool process_code_was_other(const struct process_code *code, __u64 address, __u64 time);
/* The last time at which other code was in the place of @map, or 0 */
__u64 process_code_since(const struct process_code *code, const struct perfbuf_map *map);

static inline __u64 region_offset(const struct region *region, __u64 address)
{
	return address - region->map->start + (region->map->vdso ? 0 : region->map->offset);
}

#endif /* PERFBUF_CODE_PROCESS_H */
