/* SPDX-License-Identifier: GPL-2.0 */
/* Following the kernel's code along pieces of an Intel PT trace. */
#ifndef PERFBUF_PT_WALK_H
#define PERFBUF_PT_WALK_H

#include "intel_pt.h"

#define SPAN_MAX	BIT_ULL(20)	/* from one PSB to the next */

__u8 *pt_read_span(struct perfbuf_aux *aux, __u64 from, size_t size);
size_t pt_list_psbs(struct perfbuf_aux *aux, __u64 from, __u64 to, __u64 **psbs);

/* The offset after a TIP, and where the CPU went on: 0 if out of the trace. */
struct tip {
	size_t end;
	__u64 ip;
	bool relative;			/* to the last one, which may be of the other lap */
};

enum walk_end {
	WALK_FITS,			/* the code can have made all of the packets */
	WALK_UNKNOWN,			/* code is missing, or the call that a return is from */
	WALK_MISFITS,
	WALK_LOOPS,			/* for ever, with no need of the packets that are left */
};

/* @offset: the packets before it have been read, if not used yet. */
typedef void walk_visitor(void *context, __u64 ip, size_t offset);

/* These need libipt. @bytes start with a PSB. */
size_t pt_list_tips(__u8 *bytes, size_t size, struct tip **tips);
enum walk_end pt_walk(struct text *text, const __u8 *bytes, const struct tip *from, size_t to,
		      walk_visitor *visit, void *context);

#endif /* PERFBUF_PT_WALK_H */
