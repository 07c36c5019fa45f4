/* SPDX-License-Identifier: GPL-2.0 */
/* The RAM that survives a reset. */
#ifndef _PERFBUF_CRASH_MEM_H
#define _PERFBUF_CRASH_MEM_H

#include <linux/types.h>

unsigned long perf_mem_room(void);

#endif /* _PERFBUF_CRASH_MEM_H */
