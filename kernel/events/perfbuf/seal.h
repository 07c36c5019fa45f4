/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _PERFBUF_SEAL_H
#define _PERFBUF_SEAL_H

void perf_seal_init(void);

#endif /* _PERFBUF_SEAL_H */
