/* SPDX-License-Identifier: GPL-2.0 */
/* Which boot, and which build of the kernel, a log is from. */
#ifndef PERFBUF_SOURCE_BOOT_H
#define PERFBUF_SOURCE_BOOT_H

#include "util/util.h"

#define LAST_BOOT	"last-boot"
/* In the directory of a boot in an archive, before the number of the fault */
#define INCIDENT_PREFIX	"incident-"

struct boot_id {
	char text[37];
};

struct boot_id boot_id_of(const struct perfbuf_buffer *buffer);
/* In an archive. It is named for when the boot began, in UTC, and for its id. */
char *boot_directory_name(const struct perfbuf_buffer *buffer);
/* Whether @name is such a name, up to its end or to a slash */
bool is_boot_directory(const char *name);
/* Likewise for the name of an incident */
bool is_incident(const char *name);
/* Either of those two */
bool is_archived(const char *name);
/* The id, folded to tell boots apart */
__u64 boot_number(const struct perfbuf_buffer *buffer);
bool is_this_boot(const struct perfbuf_buffer *buffer);
/* Whether the running kernel is the same build as the one that recorded @buffer */
bool is_this_build(const struct perfbuf_buffer *buffer);
/* A dump also has the logs that its kernel had rescued from the boot before. */
bool is_of_dumped_boot(const struct perfbuf_log *log);
/* Whether these ELF notes have the build id of the kernel that recorded @buffer */
bool notes_name_kernel(const void *notes, size_t size, const struct perfbuf_buffer *buffer);

#endif /* PERFBUF_SOURCE_BOOT_H */
