/* SPDX-License-Identifier: GPL-2.0 */
/* Opening one log, and telling what is wrong with it. */
#ifndef PERFBUF_SOURCE_LOG_H
#define PERFBUF_SOURCE_LOG_H

#include "source/input.h"

/* perfbuf_log_open(), for any number of files, compressed or not */
struct perfbuf_log *log_open(const char *path);
/* The same for the one image in an @input that was unpacked */
struct perfbuf_log *log_open_unpacked(const struct input *input);

/* The caller frees it. @name is that of a buffer or of a problem of @log. */
char *log_path_of(const struct perfbuf_log *log, const char *name);
/* A message that starts with the path of @buffer. It returns false, as pr_fail() does. */
bool __printf(3, 4) log_warn(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer,
			     const char *format, ...);
/* Report the library's last failure, and return false. */
bool log_fail(const struct perfbuf_log *log);

bool log_is_whole(const struct perfbuf_log *log);
/* Returns whether there were any. */
bool log_report_problems(const struct perfbuf_log *log);
/* Report its problems. Returns whether there is anything to read. */
bool log_check(const struct perfbuf_log *log);
/* The records that went with the buffer of @stand_in, or 0 if they were not counted. */
__u64 records_lost_with(struct perfbuf_buffer *stand_in);

#endif /* PERFBUF_SOURCE_LOG_H */
