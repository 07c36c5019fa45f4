/* SPDX-License-Identifier: GPL-2.0 */
/* What the tasks of a log were called, and what they had mapped, at any time. */
#ifndef PERFBUF_TRACE_HISTORY_H
#define PERFBUF_TRACE_HISTORY_H

#include "trace/recording.h"

struct history;

/* Code from @start to @end, which is at @offset in @program if that is not NULL */
struct mapping {
	__u64 start, end, offset;
	struct program *program;
	const char *file;		/* NULL if it maps none */
};

/* This uses up the recording's records. Returns NULL after a failure, which is reported. */
struct history *history_read(struct recording *recording);
/* Read on in a live log, if it takes that to know about @time. If this fails, start afresh. */
bool history_reach(struct history *history, __u64 time);
void history_free(struct history *history);

/* An empty string if it is not known */
const char *history_name(const struct history *history, __s32 tid, __u64 time);
/* NULL if nothing is known to be mapped there */
const struct mapping *history_mapping(struct history *history, __s32 pid, __u64 time,
				      __u64 address);
/* Name @place, which has its address. @mapping may be NULL. */
void mapping_name(const struct mapping *mapping, struct place *place);

#endif /* PERFBUF_TRACE_HISTORY_H */
