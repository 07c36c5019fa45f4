/* SPDX-License-Identifier: GPL-2.0 */
/* Working out from its trace how a kernel had patched its text. */
#ifndef PERFBUF_TRACE_PT_INFER_H
#define PERFBUF_TRACE_PT_INFER_H

#include "code/text.h"
#include "trace/trace.h"

/* Make the choices of @text by the ends of the @traces. Returns whether those then fit it. */
bool pt_infer_patches(struct trace *traces, size_t nr_traces, struct text *text);

#endif /* PERFBUF_TRACE_PT_INFER_H */
