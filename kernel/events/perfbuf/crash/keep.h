/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping the cause of a crash through further resets. */
#ifndef _PERFBUF_CRASH_KEEP_H
#define _PERFBUF_CRASH_KEEP_H

void perf_last_boot_keep(unsigned long budget);

#endif /* _PERFBUF_CRASH_KEEP_H */
