/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The logs in a dump of a kernel's memory. Link with -lperfbuf -lkdumpfile -lz.
 * Only the pages that are asked for are read, and none of them is trusted.
 * SIGBUS is caught during a read, so only one thread may read dumps at a time.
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

/* errno is ENOEXEC for a file that is no dump, and ENODATA if its kernel had no perfbuf. */
struct perfbuf_dump *perfbuf_dump_open(const char *path);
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
