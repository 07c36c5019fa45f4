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
};

/* Find the code, and warn of what is missing or in doubt. */
void process_code_find(struct process_code *code);
void process_code_free(struct process_code *code);
/* NULL if there is no code at @address */
const struct region *process_code_at(const struct process_code *code, __u64 address);
/* The function at @address, if a binary that is known to be the right one has one there */
const struct symbol *process_code_symbol(struct process_code *code, __u64 address, __u64 *into);

#endif /* PERFBUF_CODE_PROCESS_H */
