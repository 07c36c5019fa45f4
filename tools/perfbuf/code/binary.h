/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finding the file of a map. A core has the first page of each ELF file that was
 * mapped, and with it the build id, which tells the file from another of its name.
 */
#ifndef PERFBUF_CODE_BINARY_H
#define PERFBUF_CODE_BINARY_H

#include <perfbuf_process.h>

#include "code/program.h"

enum verdict { BINARY_MATCHES, BINARY_UNCHECKED, BINARY_DIFFERS, BINARY_MISSING };

struct binary {
	const char *mapped;		/* its path in the process */
	__u64 start;			/* of its first map */
	char *file;			/* here; or where it was looked for first */
	struct program *program;	/* that file, unless it is missing */
	enum verdict verdict;
	int error;			/* why it is missing */
	bool is_elf;			/* as far as the process's memory tells */
	struct build_id id;		/* likewise */
	bool reported;
};

/* @tree starts as NULL. */
struct binaries {
	const struct perfbuf_process *process;
	const char *symfs;
	struct programs *programs;
	void *tree;
};

/* @map is of a file. All maps of one file give the same binary. */
struct binary *binary_of(struct binaries *binaries, const struct perfbuf_map *map);
void binaries_free(struct binaries *binaries);

#endif /* PERFBUF_CODE_BINARY_H */
