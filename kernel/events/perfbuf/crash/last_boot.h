/* SPDX-License-Identifier: GPL-2.0 */
/* The buffers that the boot before has left. */
#ifndef _PERFBUF_CRASH_LAST_BOOT_H
#define _PERFBUF_CRASH_LAST_BOOT_H

#include <linux/types.h>

struct perf_held;

struct perf_last_boot_buffer {
	struct list_head	entry;
	struct perf_buffer	*rb;
	char			path[];		/* in perffs, with a leading slash */
};

/* From the rescue until they get their files */
extern struct list_head perf_last_boot_buffers;

void perf_last_boot_rescue(void *base, phys_addr_t start, size_t size);
void perf_last_boot_close(struct perf_held *held, u64 caps);

#endif /* _PERFBUF_CRASH_LAST_BOOT_H */
