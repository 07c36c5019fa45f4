/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_LIB_DUMP_H
#define PERFBUF_LIB_DUMP_H

#include <libkdumpfile/kdumpfile.h>
#include <linux/perf_buffer_table.h>
#include <perfbuf_dump.h>

#include "lib/internal.h"

/* What the headers of one file say */
struct dump_header {
	bool elf;
	struct segment {
		__u64 address, size;
		__u64 offset, held;	/* in the file; the rest was left out */
	} *segments;			/* those that hold memory, if it is ELF */
	size_t nr_segments;

	/* The rest is of makedumpfile's format. */
	char machine[65];
	__u64 block_size;
	__u64 bitmap, descriptors;	/* offsets; the bitmap of dumped pages ends at the second */
	bool split;
	struct perfbuf_dump_part part;
};

/* In makedumpfile's format, of each page that was dumped */
struct page_descriptor {
	__u64 offset;
	__u32 size, flags;
	__u64 page_flags;
};

/* It leads from a page's number to its descriptor. */
struct page_index {
	int fd;
	const struct dump_header *header;
	__u64 *dumped_before;		/* how many pages, for each group of the bitmap */
	size_t nr_groups;
	__u64 count;			/* of all that were dumped */
};

struct dump_file {
	int fd;
	__u64 size;			/* 0 if it is flattened, or in /proc */
	struct dump_header header;
	struct page_index index;	/* made when it is first needed */
};

struct dump {
	struct perfbuf_dump public;
	struct perf_buffer_table table;
	kdump_ctx_t *kdump;
	struct dump_file *files;
	size_t nr_files;
	struct proxy *proxy;		/* if the dump is flattened */
	bool may_be_cut;		/* a file may end before a page that it lists */
	bool whole;			/* no part or record is known to be missing */

	__u64 room;			/* the machine's memory, less the buffers found */
	size_t page_size;
	char *page;			/* the one read last */
	__u64 page_address;
	bool page_valid;
};

static inline struct dump *to_dump(struct perfbuf_dump *dump)
{
	return container_of(dump, struct dump, public);
}

static inline bool is_page_size(__u64 size)
{
	return size >= 4096 && size <= 256 << 10 && !(size & (size - 1));
}

/* flat.c. Offsets and sizes are those of the dump that the records spell. */
struct flat;
bool perfbuf__is_flat(int fd);
struct flat *perfbuf__flat_open(int fd, __u64 size, bool *whole);
void perfbuf__flat_close(struct flat *flat);
__u64 perfbuf__flat_size(const struct flat *flat);
__u64 perfbuf__flat_end(int fd, __u64 size);
int perfbuf__flat_read(const struct flat *flat, void *to, __u64 offset, size_t size);

/* pages.c */
kdump_status perfbuf__to_physical(struct dump *dump, __u64 *address);
int perfbuf__index_pages(struct page_index *index, int fd, const struct dump_header *header);
/* @offset becomes 0 for a page that was left out. */
int perfbuf__find_descriptor(const struct page_index *index, __u64 page, __u64 *offset);
/* Whether a file ends before the end of the page at the virtual @address */
bool perfbuf__is_cut_off(struct dump *dump, __u64 address);

/* proxy.c */
struct proxy *perfbuf__proxy_new(struct dump *dump, int fd, __u64 size, bool *whole);
void perfbuf__proxy_free(struct proxy *proxy);
int perfbuf__proxy_fd(const struct proxy *proxy);
__u64 perfbuf__proxy_size(const struct proxy *proxy);
int perfbuf__proxy_error(const struct proxy *proxy);
int perfbuf__proxy_copy(struct proxy *proxy, __u64 offset, __u64 size);
int perfbuf__proxy_prepare(struct proxy *proxy, const struct dump_header *header);
kdump_status perfbuf__proxy_read(struct proxy *proxy, __u64 address, void *page);

/* header.c */
int perfbuf__dump_check(int fd, __u64 size, struct proxy *proxy, struct dump_header *header);

/* files.c */
int perfbuf__dump_attach(struct dump *dump, const struct perfbuf_dump_file *files, size_t nr);
void perfbuf__dump_detach(struct dump *dump);
int perfbuf__dump_problem(struct dump *dump);

/* memory.c */
int perfbuf__dump_symbol(struct dump *dump, const char *name, __u64 *address);
int perfbuf__peek(struct dump *dump, void *to, __u64 address, size_t size);
int perfbuf__peek_pointer(struct dump *dump, __u64 *pointer, __u64 address);
int perfbuf__peek_string(struct dump *dump, char *to, __u64 address, size_t room);
int perfbuf__walk(struct dump *dump, __u64 head, size_t *budget,
		  int (*visit)(struct dump *dump, __u64 link, void *context), void *context);

/* source.c */
struct perfbuf_source *perfbuf__dump_source(struct dump *dump, __u64 held);

#endif /* PERFBUF_LIB_DUMP_H */
