/* SPDX-License-Identifier: GPL-2.0 */
/* The syntax of Trace Event JSON. It goes to the output of util/out.h. */
#ifndef PERFBUF_EXPORT_TRACK_H
#define PERFBUF_EXPORT_TRACK_H

#include "util/json.h"

/* A viewer shows each of these as a process, and the tracks in it as its threads. */
enum track_group { TRACKS_OF_FAULTS = 1, TRACKS_OF_CALLS, TRACKS_OF_TASKS, TRACKS_OF_EVENTS };

struct track {
	enum track_group group;
	__u32 number;
};

/* Once for the file. Each event is a line. */
void tracks_begin(void);
void tracks_end(void);
void track_name(struct track track, const char *name);

/* The caller may add keys, and then calls json_close('}'). @time is in nanoseconds. */
void track_event(struct track track, char phase, __u64 time, const char *name);
void track_slice_begin(struct track track, __u64 time, const char *name);
void track_slice_end(struct track track, __u64 time, const char *name);
/* The key for the length of an event of the phase 'X' */
void track_duration(__u64 length);

/* The time of a record of @buffer, on the perf clock of the boot of @first */
__u64 track_time(const struct perfbuf_buffer *first, const struct perfbuf_buffer *buffer,
		 __u64 time);

#endif /* PERFBUF_EXPORT_TRACK_H */
