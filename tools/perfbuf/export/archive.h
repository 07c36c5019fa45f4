/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The archive: a directory for each boot, and in that a directory for each log.
 * Whenever its writer is killed, the next one finishes the work.
 */
#ifndef PERFBUF_EXPORT_ARCHIVE_H
#define PERFBUF_EXPORT_ARCHIVE_H

#include "source/boot.h"
#include "source/logs.h"

struct archive {
	const char *path;
	__u64 limit;			/* of its size, in bytes */
	int lock;

	struct boot_id *boots;		/* those that still have buffers in the kernel */
	size_t nr_boots;
};

/* Wait until no other writer is at work. The first two fields are filled in. */
bool archive_lock(struct archive *archive);
/* Add what is new in a log of errors, under the boot of each buffer. */
bool archive_errors(struct archive *archive, const char *name, struct perfbuf_log *log);
/* Copy the last boot's other logs, unless that has been done; a trace, with the kernel's text. */
bool archive_others(struct archive *archive, const struct logs *last_boot);
/* Prune it, and let the next writer in. Each of these reports its failures. */
bool archive_unlock(struct archive *archive);

/* The directory of the boot of @buffer, which may not exist yet. The caller frees the path. */
char *archive_boot_directory(struct archive *archive, const struct perfbuf_buffer *buffer);

enum copied { COPIED, COPIED_IN_PART, NOT_COPIED };

/* Copy @log into @directory, with what it takes to read it under another kernel. */
enum copied archive_copy(const struct archive *archive, const char *directory, const char *name,
			 struct perfbuf_log *log);

bool is_error_log(const char *name, const struct perfbuf_log *log);

#endif /* PERFBUF_EXPORT_ARCHIVE_H */
