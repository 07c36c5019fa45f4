/* SPDX-License-Identifier: GPL-2.0 */
/* A kernel's code and its symbols, and the places that they can be had from. */
#ifndef PERFBUF_TEXT_H
#define PERFBUF_TEXT_H

#include "main.h"

#define TEXT_PAGE	4096ULL

struct segment {
	__u64 start, end;
	char *bytes;
};

struct text {
	__u64 start, end;		/* _text and _etext */
	struct segment *segments;
	size_t nr_segments;
	__u64 *sites;			/* that may have been patched, in a way not known */
	size_t nr_sites;

	/* In the formats of /proc/kallsyms and /proc/modules; current after text_flush() */
	char *symbols, *modules;
	size_t symbols_size, modules_size;
	FILE *symbols_file, *modules_file;
};

/* text.c */
void text_init(struct text *text);
void text_discard(struct text *text);
void text_flush(struct text *text);
void text_add_symbol(struct text *text, __u64 address, char type, const char *name,
		     const char *module);
void text_add_module(struct text *text, const char *name, __u64 start, __u64 size);
bool text_add_range(struct text *text, __u64 start, __u64 size);
void text_allocate(struct text *text);
char *text_at(const struct text *text, __u64 address, __u64 size);
bool text_is_site(const struct text *text, __u64 address);
void text_remove_call(struct text *text, __u64 address);
bool notes_have_build_id(const void *notes, size_t size, const struct perfbuf_buffer *of);
void text_move(struct text *text, __u64 start);

/* These return what went wrong, or NULL. */
char *text_from_kcore(struct text *text, bool modules);
char *text_from_dump(struct text *text, struct perfbuf_dump *dump);
char *text_from_vmlinux(struct text *text, const char *path, const struct perfbuf_buffer *of);

/* text_kcore.c */
bool is_this_build(const struct perfbuf_buffer *buffer);
void for_running_modules(void (*visit)(const char *name, __u64 start, __u64 size));

/* text_module.c */
void text_load_modules(struct text *text, const struct perfbuf_log *log, const char *directory);

#endif /* PERFBUF_TEXT_H */
