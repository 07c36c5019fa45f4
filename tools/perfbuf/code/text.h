/* SPDX-License-Identifier: GPL-2.0 */
/* A kernel's code and its symbols, wherever they came from. */
#ifndef PERFBUF_CODE_TEXT_H
#define PERFBUF_CODE_TEXT_H

#include "code/symbols.h"

#define TEXT_PAGE	4096ULL
#define TURNED_KEYS	4
#define PARAVIRT_OPS	"pv_ops"
/* Of generated code, whose size is not told */
#define GENERATED_MAX	(64 << 10)

struct segment {
	__u64 start, end;
	char *bytes;
};

struct text_module {
	char *name;
	__u64 start, size;
};

struct text {
	__u64 start, end;		/* _text and _etext */
	struct segment *segments;	/* by address */
	size_t nr_segments;
	bool too_long;			/* the ranges were refused; that has been reported */
	struct symbols symbols;
	struct text_module *modules;
	size_t nr_modules;
	char **module_files;		/* that were read for it */
	size_t nr_module_files;
	__u64 exact_after;		/* the time from which it is just what ran */

	/* If it is made from another boot's kernel: see x86/patch.h */
	__u64 *sites;			/* that may have been patched, in a way not known */
	size_t nr_sites;
	struct patch *patches;		/* how they may have been */
	size_t nr_patches;
	struct choice *choices;
	size_t nr_choices;
	__u64 paravirt_ops[128];	/* the functions in that table; all 0 if not known */
	__u64 turned_keys[TURNED_KEYS];	/* static keys that nearly every boot turns */
};

/* Free all, and start afresh. */
void text_discard(struct text *text);
void text_add_module(struct text *text, const char *name, __u64 start, __u64 size);
/* Ask text_allocate() for room. False if the range cannot be code. */
bool text_add_range(struct text *text, __u64 start, __u64 size);
/* Merge the ranges and give them memory. What was there stays, and the rest is zero. */
void text_allocate(struct text *text);

/* The code at @address, and how many bytes follow in one piece; or NULL. */
char *text_from(const struct text *text, __u64 address, size_t *room);
/* NULL unless all @size bytes are there. */
char *text_at(const struct text *text, __u64 address, __u64 size);
/* Sort the symbols and find their sizes, once the text is complete. */
void text_index_symbols(struct text *text);

#endif /* PERFBUF_CODE_TEXT_H */
