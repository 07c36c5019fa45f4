/* SPDX-License-Identifier: GPL-2.0 */
/* The calls of a trace, as slices of a timeline. */
#ifndef PERFBUF_EXPORT_SLICES_H
#define PERFBUF_EXPORT_SLICES_H

#include "export/track.h"
#include "trace/flow.h"

/* Write those of @trace from the wall-clock time @since on. @first is as for track_time(). */
void write_slices(struct scene *scene, struct trace *trace, const struct perfbuf_buffer *first,
		  __u64 since);

#endif /* PERFBUF_EXPORT_SLICES_H */
