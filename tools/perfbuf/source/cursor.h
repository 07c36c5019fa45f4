/* SPDX-License-Identifier: GPL-2.0 */
/* A file that remembers how far a stream has been read. */
#ifndef PERFBUF_SOURCE_CURSOR_H
#define PERFBUF_SOURCE_CURSOR_H

#include "util/util.h"

struct cursor_file;

/* These report a failure, and return NULL or false. */
struct cursor_file *cursor_load(const char *path, struct perfbuf_log *log,
				struct perfbuf_stream *stream);
/* Position the stream in the buffers that are new to it. */
bool cursor_seek(struct cursor_file *file);
bool cursor_save(struct cursor_file *file);

#endif /* PERFBUF_SOURCE_CURSOR_H */
