/* SPDX-License-Identifier: GPL-2.0 */
/* The decoders of Intel PT and of Intel BTS. */
#ifndef PERFBUF_TRACE_DECODE_H
#define PERFBUF_TRACE_DECODE_H

#include "trace/flow.h"

/* Give @flow the branches of its trace, from trace->from to trace->to. */
void pt_decode(struct flow *flow);
void bts_decode(struct flow *flow);

#endif /* PERFBUF_TRACE_DECODE_H */
