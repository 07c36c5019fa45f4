/* SPDX-License-Identifier: GPL-2.0 */
/* The GNU build id, which tells one build of a kernel or a program from another. */
#ifndef PERFBUF_SOURCE_BUILD_ID_H
#define PERFBUF_SOURCE_BUILD_ID_H

#include "util/util.h"

#define BUILD_ID_MAX	64

struct build_id {
	size_t size;			/* 0 if there is none */
	__u8 bytes[BUILD_ID_MAX];
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

/* @alignment is that of the notes' segment. */
struct build_id build_id_in_notes(const void *notes, size_t size, size_t alignment);
/* In hex, or "none" */
struct build_id_text build_id_text(const struct build_id *id);

#endif /* PERFBUF_SOURCE_BUILD_ID_H */
