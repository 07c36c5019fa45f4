/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _PERFBUF_SEAL_H
#define _PERFBUF_SEAL_H

#include <linux/perf_log.h>

void perf_seal_init(void);
u32 perf_seal_crc(u32 crc, const void *data, size_t size);
void perf_seal_header(struct perf_log *log, unsigned int ring, struct perf_sealed_header *record,
		      unsigned int size, u64 seq);

#endif /* _PERFBUF_SEAL_H */
