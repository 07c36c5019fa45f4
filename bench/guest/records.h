/* SPDX-License-Identifier: GPL-2.0 */
/* The module's tracepoint, and readers that check each of its records. */
#ifndef RECORDS_H
#define RECORDS_H

#include "bench.h"

#include <perfbuf.h>
#include <stdalign.h>

#define RING_SIZE	(256 * PAGE)
#define RECORDS		16384
#define TRACEPOINT	TRACING "events/bench/bench_value/"

/* The tracepoint's fields, which the rings align to 4 bytes. */
#pragma pack(push, 4)
struct payload {
	__u64 common, value;
};

#pragma pack(pop)

/* A sample with PERF_SAMPLE_TIME and PERF_SAMPLE_RAW */
struct sample {
	struct perf_event_header header;
	__u64 time;
	__u32 size;
	struct payload payload;
	__u32 pad;
};

/* Every reader does this for every record, so all pay the same for it. */
struct tally {
	__u64 records, time;
};

static inline void take(struct tally *tally, __u64 time, const struct payload *payload)
{
	expect("a record's number", payload->value, tally->records++);
	if (time < tally->time)
		errx(1, "a record's time is before the last one's");
	tally->time = time;
}

static inline void expect_all(const struct tally *tally, __u64 count)
{
	expect("records delivered", tally->records, count);
	if (!tally->time)
		errx(1, "the records have no time");
}

static inline int open_tracepoint(__u64 more_fields, bool backward)
{
	struct perf_event_attr attr = {
		.type		= PERF_TYPE_TRACEPOINT,
		.config		= atoi(get(TRACEPOINT "id")),
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_TIME | PERF_SAMPLE_RAW | more_fields,
		.write_backward	= backward,
	};

	return open_event(&attr, -1, 0);
}

static inline struct perfbuf_reader *open_log(const char *path)
{
	struct perfbuf_buffer *buffer = perfbuf_buffer_open(path);
	struct perfbuf_reader *reader = buffer ? perfbuf_reader_new(buffer, NULL) : NULL;

	if (!reader)
		errx(1, "%s", perfbuf_error());
	return reader;
}

static inline void refresh(struct perfbuf_reader *reader)
{
	if (perfbuf_reader_refresh(reader, NULL))
		errx(1, "%s", perfbuf_error());
}

static inline void read_items(struct perfbuf_reader *reader, __u64 count)
{
	struct tally tally = {};
	struct perfbuf_item item;

	refresh(reader);
	while (perfbuf_reader_next(reader, &item) > 0) {
		expect("an item's type", item.type, PERFBUF_RECORD);
		take(&tally, item.time, item.raw);
	}
	expect_all(&tally, count);
}

static inline void start_ftrace(void)
{
	put(TRACING "buffer_size_kb", "1024");
	put(TRACEPOINT "enable", "1");
}

static inline int open_ftrace(void)
{
	return open_file(TRACING "per_cpu/cpu0/trace_pipe_raw", O_RDONLY | O_NONBLOCK);
}

/* As events/header_page and events/header_event in tracefs describe them. */
#define FTRACE_WORDS_MASK	0x1f
#define FTRACE_DELTA_SHIFT	5
#define FTRACE_DELTA_BITS	27
#define FTRACE_TIME_EXTEND	30

static inline void read_ftrace(int fd, __u64 count)
{
	static alignas(PAGE) struct {
		__u64 time, size;
		__u32 words[(PAGE - 16) / 4];
	} page;
	struct tally tally = {};

	while (read(fd, &page, sizeof(page)) > 0) {
		const __u32 *word = page.words, *end = word + (page.size & (PAGE - 1)) / 4;
		__u64 time = page.time;

		while (word < end) {
			unsigned int words = *word & FTRACE_WORDS_MASK;

			time += *word >> FTRACE_DELTA_SHIFT;
			if (words == FTRACE_TIME_EXTEND) {
				time += (__u64)word[1] << FTRACE_DELTA_BITS;
				word += 2;
			} else {
				take(&tally, time, (const void *)(word + 1));
				word += 1 + words;
			}
		}
	}
	expect_all(&tally, count);
}

#endif /* RECORDS_H */
