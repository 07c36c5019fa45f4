/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The logs in a dump of a kernel's memory. Link with -lperfbuf -lz -ldl.
 * Only the pages that are asked for are read, and none of them is trusted.
 */
#ifndef PERFBUF_DUMP_H
#define PERFBUF_DUMP_H

#include <perfbuf.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfbuf_dump {
	char *path;
	__u64 text_start, text_end;
	/* The path of each is the dump's, a colon and its name. They close with the dump. */
	struct perfbuf_log **logs;
	size_t nr_logs;
	char *problem;			/* why there may have been more; or NULL */
};

/*
 * The dump is ELF or in makedumpfile's format, and may be flattened. errno is ENOEXEC
 * for a file that is no dump, and ENODATA if its kernel had no perfbuf.
 */
struct perfbuf_dump *perfbuf_dump_open(const char *path);

struct perfbuf_dump_file {
	const char *path;		/* for messages */
	int fd;				/* of a regular file; it stays the caller's */
};

/* The same for a file that is open, or for the parts of a split dump in any order. */
struct perfbuf_dump *perfbuf_dump_open_files(const struct perfbuf_dump_file *files, size_t nr);

/* One file of "makedumpfile --split", with the pages from @first up to @end. */
struct perfbuf_dump_part {
	__u32 id;			/* the same in all parts of a dump */
	__u64 first, end, total;
};

#define PERFBUF_DUMP_PART_HEAD	(512 << 10)

/* Whether the file is one. Its first PERFBUF_DUMP_PART_HEAD bytes are enough to tell. */
bool perfbuf_dump_part(int fd, struct perfbuf_dump_part *part);

/*
 * For a dump or a core of which only the first @size bytes have arrived: how large its
 * headers allow it to be, notes and tables at its end aside. 0 if they do not tell yet.
 */
__u64 perfbuf_dump_declared_size(int fd, __u64 size);

void perfbuf_dump_close(struct perfbuf_dump *dump);
/* From a virtual address of the kernel. */
int perfbuf_dump_read(struct perfbuf_dump *dump, void *to, __u64 address, size_t size);

/* Any of the functions may be NULL. Strings are good until it returns. */
struct perfbuf_dump_visitor {
	/* Of code only. @type is as in /proc/kallsyms; @module may be NULL. */
	void (*symbol)(void *context, __u64 address, char type, const char *name,
		       const char *module);
	void (*module)(void *context, const char *name, __u64 start, __u64 size);
	void (*task)(void *context, __s32 pid, __s32 tid, const char *name);
	void *context;
};

/* These visit what they can, and fail if that was not all. */
int perfbuf_dump_kallsyms(struct perfbuf_dump *dump, const struct perfbuf_dump_visitor *visitor);
int perfbuf_dump_modules(struct perfbuf_dump *dump, const struct perfbuf_dump_visitor *visitor);
int perfbuf_dump_tasks(struct perfbuf_dump *dump, const struct perfbuf_dump_visitor *visitor);

#ifdef __cplusplus
}
#endif

#endif /* PERFBUF_DUMP_H */
