/* SPDX-License-Identifier: GPL-2.0 */
/* The code that a process ran: in files that are checked against it, or in its own memory. */
#ifndef PERFBUF_CODE_H
#define PERFBUF_CODE_H

#include "process.h"

#define SYMFS_HELP	"  --symfs DIR         a process's binaries, under their paths or their names\n"

#define CODE_ID_MAX	64

struct build_id {
	size_t size;			/* 0 if there is none */
	__u8 bytes[CODE_ID_MAX];
};

enum verdict { BINARY_MATCHES, BINARY_UNCHECKED, BINARY_DIFFERS, BINARY_MISSING };

struct binary {
	const char *mapped;		/* its path in the process */
	char *file;			/* here; or where it was looked for first */
	enum verdict verdict;
	bool is_elf;			/* as far as the process's memory tells */
	struct build_id id, file_id;
	int error;			/* why it is missing */
	bool told;
	struct Elf *elf;
};

/* binary.c */
void choose_symfs(const char *directory);
/* @map is of a file. */
struct binary *binary_of(const struct perfbuf_process *process, const struct perfbuf_map *map);
/* "name+0x1f", or NULL if no binary that can be trusted has a function there. */
char *symbol_at(const struct perfbuf_process *process, __u64 address);

/* What perf is to map. The file does not exist if the code is not to be had. */
struct code {
	__u64 start, end, offset;
	const char *file;
	const struct build_id *id;	/* or NULL */
};

/*
 * code.c: report the binaries that are in doubt, and copy the code that no file
 * has to @output".code", which @create opens. Returns whether all of it was found.
 */
bool code_find(const struct perfbuf_process *process, const char *output,
	       int (*create)(const char *path));
size_t code_list(const struct code **list);

#endif /* PERFBUF_CODE_H */
