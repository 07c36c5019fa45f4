/* SPDX-License-Identifier: GPL-2.0 */
/* Trying whether the kernel's code fits a piece of an Intel PT trace. */
#ifndef PERFBUF_TRACE_PT_WALK_H
#define PERFBUF_TRACE_PT_WALK_H

#include "code/text.h"
#include "trace/pt.h"

enum walk_end {
	WALK_FITS,			/* the code can have made all of the packets */
	WALK_UNKNOWN,			/* code is missing, or the call that a return is from */
	WALK_MISFITS,
	WALK_LOOPS,			/* for ever, with no need of the packets that are left */
};

/* @offset: the packets before it have been read, if not used yet. */
typedef void walk_visitor(void *context, __u64 ip, size_t offset);

/* A trace from a PSB on, and the text to follow it through */
struct pt_span {
	const struct perfbuf_buffer *buffer;
	struct text *text;
	__u8 *bytes;
	size_t size;
	struct tip *tips;
	size_t nr_tips;
};

struct pt_span pt_span_read(struct trace *trace, struct text *text, __u64 from, size_t size);
void pt_span_free(struct pt_span *span);
/* Visit each instruction up to the offset @to, from the PSB or, if given, the TIP @from. */
enum walk_end pt_walk(const struct pt_span *span, const struct tip *from, size_t to,
		      walk_visitor *visit, void *context);

#endif /* PERFBUF_TRACE_PT_WALK_H */
