/* SPDX-License-Identifier: GPL-2.0 */
/* Opening one log, and telling what is wrong with it. */
#ifndef PERFBUF_SOURCE_LOG_H
#define PERFBUF_SOURCE_LOG_H

#include "source/input.h"

/* Beside a log in an archive: what "perfbuf save" made of it, with the kernel's text */
#define SAVED_SUFFIX	".data"

/* perfbuf_log_open(), for any number of files, compressed or not */
struct perfbuf_log *log_open(const char *path);
/* The same for the one image in an @input that was unpacked */
struct perfbuf_log *log_open_unpacked(const struct input *input);

/* The caller frees it. @name is that of a buffer or of a problem of @log. */
char *log_path_of(const struct perfbuf_log *log, const char *name);
/* The name that @buffer had while it was live, without what last-boot or an archive adds */
const char *ring_name(const struct perfbuf_buffer *buffer);
/* A message that starts with the path of @buffer. It returns false, as pr_fail() does. */
bool __printf(3, 4) log_warn(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer,
			     const char *format, ...);
/* Report the library's last failure, and return false. */
bool log_fail(const struct perfbuf_log *log);

/* For a stream that has no use for records of tasks, maps and switches */
static inline bool is_no_sideband(const struct perfbuf_buffer *buffer)
{
	return buffer->kind != PERFBUF_SIDEBAND;
}

/* Whether a buffer of it is of this @kind, or was before a reset */
bool log_has_kind(const struct perfbuf_log *log, enum perfbuf_kind kind);
/* A buffer of it that froze last, or NULL */
const struct perfbuf_buffer *log_frozen_by(const struct perfbuf_log *log);
/* The number of the last oops in a log of faults, or 0 */
__u32 log_last_oops(struct perfbuf_log *log);
bool log_is_whole(const struct perfbuf_log *log);
/* Returns whether there were any. */
bool log_report_problems(const struct perfbuf_log *log);
/* Report its problems. Returns whether there is anything to read. */
bool log_check(const struct perfbuf_log *log);
/* The records that went with the buffer of @stand_in. The count is 0 if it is not known. */
struct perfbuf_item stand_in_loss(struct perfbuf_buffer *stand_in);

struct loss {
	__u64 count, uncorrected_least, uncorrected_most;
	__u64 realtime;			/* they are no later than this; 0 if not known */
};

/* The loss that @item tells of */
struct loss loss_of(const struct perfbuf_item *item);

#endif /* PERFBUF_SOURCE_LOG_H */
