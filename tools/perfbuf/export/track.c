// SPDX-License-Identifier: GPL-2.0
#include "export/track.h"
#include "source/boot.h"

/* Perfetto wants a thread's number to be its own in the whole file. */
#define TRACKS_IN_GROUP	10000000

static void json_microseconds(const char *key, __u64 time)
{
	json_key(key);
	out_dec(time / 1000);
	out_str(".");
	out_digits(time % 1000, 3);
}

static void begin_event(struct track track, char phase, const char *name)
{
	json_open(NULL, '{');
	out_str("\n");
	json_text("ph", &phase, 1);
	json_uint("pid", track.group);
	json_uint("tid", (__u64)track.group * TRACKS_IN_GROUP + track.number);
	json_string("name", name);
}

static void name_as(struct track track, const char *what, const char *name)
{
	begin_event(track, 'M', what);
	json_open("args", '{');
	json_string("name", name);
	json_close('}');
	json_close('}');
}

void tracks_begin(void)
{
	static const char * const groups[] = { NULL, "faults", "calls", "tasks", "events" };

	json_begin("timeline");
	json_string("displayTimeUnit", "ns");
	json_open("traceEvents", '[');
	for (enum track_group group = TRACKS_OF_FAULTS; group <= TRACKS_OF_EVENTS; group++)
		name_as((struct track){ group }, "process_name", groups[group]);
}

void tracks_end(void)
{
	json_close(']');
	json_end();
}

void track_name(struct track track, const char *name)
{
	name_as(track, "thread_name", name);
}

void track_event(struct track track, char phase, __u64 time, const char *name)
{
	begin_event(track, phase, name);
	json_microseconds("ts", time);
}

void track_slice_begin(struct track track, __u64 time, const char *name)
{
	track_event(track, 'B', time, name);
	json_close('}');
}

void track_slice_end(struct track track, __u64 time, const char *name)
{
	track_event(track, 'E', time, name);
	json_close('}');
}

void track_duration(__u64 length)
{
	json_microseconds("dur", length);
}

/* What was before that boot, as an error that is kept from an older one, is at its start. */
__u64 track_time(const struct perfbuf_buffer *first, const struct perfbuf_buffer *buffer,
		 __u64 time)
{
	__u64 realtime, began = first->clock.ref_realtime - first->clock.ref_time;

	if (buffer->clock.clockid == first->clock.clockid &&
	    boot_number(buffer) == boot_number(first))
		return time;
	realtime = perfbuf_buffer_realtime(buffer, time);
	return realtime > began ? realtime - began : 0;
}
