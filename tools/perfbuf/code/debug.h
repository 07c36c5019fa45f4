/* SPDX-License-Identifier: GPL-2.0 */
/* The debug information of programs, through libdw, which is loaded when it is first needed. */
#ifndef PERFBUF_CODE_DEBUG_H
#define PERFBUF_CODE_DEBUG_H

#include <elfutils/libdwfl.h>

#include "util/util.h"

/* An ELF file, or if @path is NULL an image in memory. It outlives the session. */
struct debug_image {
	const char *path;
	char *bytes;
	size_t size;
};

/* One function at a place: that which was inlined there, or one around it. All is interned. */
struct source_line {
	const char *inlined;		/* NULL for the function that has the symbol */
	const char *line;		/* as "src/main.c:12", or NULL */
};

/* A failure has been reported. */
bool debug_load(void);
/*
 * A session that finds debug files beside the programs, under @symfs, in /usr/lib/debug, and
 * through the servers of DEBUGINFOD_URLS. Returns NULL if there is no libdw.
 */
Dwfl *debug_begin(const char *symfs);
void debug_end(Dwfl *session);
/* @image lies from @start to @end. Returns NULL if that is refused. */
Dwfl_Module *debug_add(Dwfl *session, const struct debug_image *image, __u64 start, __u64 end);
/* Innermost first, into an array that the caller frees. Returns how many: 1 at least. */
size_t debug_lines(Dwfl_Module *module, __u64 address, struct source_line **lines);

#endif /* PERFBUF_CODE_DEBUG_H */
