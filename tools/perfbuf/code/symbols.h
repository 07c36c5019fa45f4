/* SPDX-License-Identifier: GPL-2.0 */
/* The names of functions, of a kernel or of a program. */
#ifndef PERFBUF_CODE_SYMBOLS_H
#define PERFBUF_CODE_SYMBOLS_H

#include "util/util.h"

/* Code that a compiler puts in the place of an indirect branch, or of a return */
enum thunk { THUNK_NONE, THUNK_INDIRECT, THUNK_RETURN };

static inline bool is_kernel_address(__u64 address)
{
	return (__s64)address < 0;
}

struct symbol {
	__u64 start;
	__u64 size;			/* 0 while it is not known */
	char *name, *module;		/* @module may be NULL */
	char type;			/* as in /proc/kallsyms: upper case is global */
	enum thunk thunk;
	bool readable;			/* @name has been demangled, if it needed to be */
};

struct place {
	__u64 address;
	const struct symbol *symbol;	/* or NULL */
	__u64 offset;			/* in that, or else in @file */
	const char *file;		/* of a program's code; or NULL */
};

struct symbols {
	struct symbol *list;
	size_t nr;
};

/* Returns NULL for a label that is no function's own name, which is left out. */
struct symbol *symbols_add(struct symbols *symbols, __u64 start, char type, const char *name,
			   const char *module);
void symbols_free(struct symbols *symbols);
/* By address, and with only the best name of each. */
void symbols_sort(struct symbols *symbols);
/* In sorted symbols whose sizes are known. Returns NULL if none covers @address. */
const struct symbol *symbols_at(const struct symbols *symbols, __u64 address);
/* The same, but quick if that is the @guess, which may be NULL */
const struct symbol *symbols_near(const struct symbols *symbols, const struct symbol *guess,
				  __u64 address);
/* The address of the first symbol of that name, or 0. */
__u64 symbols_address_of(const struct symbols *symbols, const char *name);

#endif /* PERFBUF_CODE_SYMBOLS_H */
