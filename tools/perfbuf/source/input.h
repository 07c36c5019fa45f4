/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_SOURCE_INPUT_H
#define PERFBUF_SOURCE_INPUT_H

#include "util/util.h"

#define STANDARD_INPUT	"/dev/stdin"

/* The contents of a file or of a pipe, as a regular file that is not compressed */
struct input {
	const char *path;
	int fd;
	bool unpacked;			/* @fd is a temporary file, and not @path itself */
	char *damage;			/* why that stops early; or NULL */
};

/* Of contents that are not wanted, only the start is unpacked. */
enum input_wanted {
	INPUT_ANY,			/* an image, a core, a thread's notes or a dump */
	INPUT_IMAGE,
	INPUT_MODULE,
	INPUT_PART_HEAD,		/* enough for perfbuf_dump_part() */
};

/* Fails as the library does. @path has to outlive @input. */
int input_open(struct input *input, const char *path, enum input_wanted wanted);
void input_close(struct input *input);
/* Whatever else is wrong with it */
bool input_is_image(const struct input *input);

static inline bool is_image_magic(__u64 magic)
{
	return magic == PERF_BUFFER_MAGIC || magic == __builtin_bswap64(PERF_BUFFER_MAGIC);
}

#endif /* PERFBUF_SOURCE_INPUT_H */
