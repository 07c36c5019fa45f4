/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_LIB_DUMP_H
#define PERFBUF_LIB_DUMP_H

#include <libkdumpfile/kdumpfile.h>
#include <linux/perf_buffer_table.h>
#include <perfbuf_dump.h>

#include "internal.h"

struct dump {
	struct perfbuf_dump public;
	struct perf_buffer_table table;
	kdump_ctx_t *kdump;
	int fd;

	__u64 room;			/* the machine's memory, less the buffers found */
	size_t page_size;
	char *page;			/* the one read last */
	__u64 page_address;
	bool page_valid;

	char *tail;			/* the end of a file that may stop in mid-page */
	size_t tail_size;
};

static inline struct dump *to_dump(struct perfbuf_dump *dump)
{
	return container_of(dump, struct dump, public);
}

static inline bool is_page_size(__u64 size)
{
	return size >= 4096 && size <= 256 << 10 && !(size & (size - 1));
}

/* dump_header.c */
int perfbuf__dump_check(int fd, __u64 size, const char *path);

/* dump_memory.c */
int perfbuf__dump_attach(struct dump *dump);
void perfbuf__dump_detach(struct dump *dump);
int perfbuf__dump_symbol(struct dump *dump, const char *name, __u64 *address);
int perfbuf__peek(struct dump *dump, void *to, __u64 address, size_t size);
int perfbuf__peek_pointer(struct dump *dump, __u64 *pointer, __u64 address);
int perfbuf__peek_string(struct dump *dump, char *to, __u64 address, size_t room);
int perfbuf__walk(struct dump *dump, __u64 head, size_t *budget,
		  int (*visit)(struct dump *dump, __u64 link, void *context), void *context);

/* dump_source.c */
struct perfbuf_source *perfbuf__dump_source(struct dump *dump, __u64 held);

#endif /* PERFBUF_LIB_DUMP_H */
