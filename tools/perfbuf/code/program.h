/* SPDX-License-Identifier: GPL-2.0 */
/* The file of a program or of a library: its bytes, its build id and its symbols. */
#ifndef PERFBUF_CODE_PROGRAM_H
#define PERFBUF_CODE_PROGRAM_H

#include "code/debug.h"
#include "code/symbols.h"
#include "source/build_id.h"

/* After the path of a mapping whose file has been removed or replaced */
#define DELETED		" (deleted)"

/* All are read once, however many processes map them. @tree starts as NULL. */
struct programs {
	const char *symfs;		/* one more place for debug files, or NULL */
	void *tree;
};

struct program;

/* The path is untrusted, so only a regular file is opened. NULL, with errno set, on failure. */
struct program *program_open(struct programs *programs, const char *path);
/* Of an ELF image such as the vdso. The program owns @bytes. */
struct program *program_from_memory(struct programs *programs, char *bytes, size_t size);
void programs_free(struct programs *programs);

const struct build_id *program_build_id(const struct program *program);
/* The bytes from @offset in the file to its end; NULL if that is beyond it. */
const char *program_bytes(const struct program *program, __u64 offset, size_t *room);
const struct debug_image *program_image(const struct program *program);
/* Give @place the symbol and the offset of that @offset in the file. @program may be NULL. */
void program_name_place(struct program *program, __u64 offset, struct place *place);
/* Likewise, as debug_lines() */
size_t program_lines(struct program *program, __u64 offset, struct source_line **lines);

/* The first bytes of a file, which may be no ELF file */
struct elf_head {
	struct build_id id;
	size_t headers;			/* bytes up to the end of the program headers; 0: no ELF */
};

struct elf_head elf_head_parse(char *bytes, size_t size);

#endif /* PERFBUF_CODE_PROGRAM_H */
