/* SPDX-License-Identifier: GPL-2.0 */
/* The buffers that the boot before has left. */
#ifndef _PERFBUF_CRASH_LAST_BOOT_H
#define _PERFBUF_CRASH_LAST_BOOT_H

#include <linux/types.h>

void perf_last_boot_rescue(void *base, phys_addr_t start, size_t size);

#endif /* _PERFBUF_CRASH_LAST_BOOT_H */
