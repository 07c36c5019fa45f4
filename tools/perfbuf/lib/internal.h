/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_INTERNAL_H
#define PERFBUF_INTERNAL_H

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include <perfbuf.h>

#include "lib/util.h"

/* A FIFO or a terminal must not block the open() that finds out what it is. */
#define OPEN_FLAGS		(O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
#define NOT_A_BUFFER		"not a perf buffer"

#define read_barrier()		__atomic_thread_fence(__ATOMIC_ACQUIRE)

/* error.c: set the message and errno, and return -@error. */
int __printf(2, 3) perfbuf__fail(int error, const char *format, ...);
int perfbuf__fail_errno(void);
int perfbuf__fail_in(const char *name);
void *perfbuf__zalloc(size_t size);
int perfbuf__grow(void *array, size_t nr, size_t size);

/* Make room for @array[@nr], in an array that has only ever grown by this. */
#define grow(array, nr)		perfbuf__grow(&(array), nr, sizeof((array)[0]))

/* image/source.c */
bool perfbuf__in_perffs(const char *path);
int perfbuf__pread(int fd, void *to, __u64 offset, size_t size);

/* image/image.c: one load from the control page, with acquire semantics if live. */
int perfbuf__load(struct perfbuf_source *source, size_t offset, __u64 *value);

#define PAGE_FIELD(field)	offsetof(struct perf_event_mmap_page, field)
#define CONTROL_FIELD(field) \
	(PERF_BUFFER_CONTROL_OFFSET + offsetof(struct perf_buffer_control, field))

/* Nothing will be written any more, not even the rest of what was begun. */
static inline bool perfbuf__is_dead(const struct perfbuf_buffer *buffer)
{
	return buffer->source->dumped || (buffer->state & PERF_BUFFER_STATE_ENDED);
}

static inline bool perfbuf__same_boot(const struct perfbuf_buffer *a,
				      const struct perfbuf_buffer *b)
{
	return !memcmp(a->desc.boot_id, b->desc.boot_id, sizeof(a->desc.boot_id));
}

static inline void perfbuf__end_strings(struct perf_fault *fault)
{
	fault->comm[sizeof(fault->comm) - 1] = '\0';
	fault->text[sizeof(fault->text) - 1] = '\0';
}

static inline bool perfbuf__lacks(struct perfbuf_source *source, __u64 offset, __u64 size)
{
	return source->lacks && source->lacks(source, offset, size);
}

/* ring/reader.c */
bool perfbuf__reader_behind(const struct perfbuf_reader *reader);
int perfbuf__check_counters(struct perfbuf_buffer *buffer);

/* ring/aux_ring.c: from any @offset of the ring, and around its end. */
int perfbuf__aux_ring(struct perfbuf_aux *aux, void *to, __u64 offset, size_t size);

/* ring/pt_seam.c */
int perfbuf__pt_find_seam(struct perfbuf_aux *aux);

/* log/log.c */
int perfbuf__log_add(struct perfbuf_log *log, struct perfbuf_source *source, const char *name);
int perfbuf__set_stand_ins_apart(struct perfbuf_log *log);
int perfbuf__log_problem(struct perfbuf_log *log, const char *name, int error);

/* log/copies.c */
int perfbuf__chain_parts(struct perfbuf_log *log);
bool perfbuf__is_copy(struct perfbuf_buffer *a, struct perfbuf_buffer *b, bool *b_is_newer);

/* image/event.c */
int perfbuf__add_event(struct perfbuf_buffer *buffer, const struct perf_event_header *record);
const struct perfbuf_event *perfbuf__find_event(const struct perfbuf_buffer *buffer, __u64 id);
bool perfbuf__is_sealed(const struct perfbuf_buffer *buffer);
bool perfbuf__is_shared(const struct perfbuf_buffer *buffer);
void perfbuf__classify(struct perfbuf_buffer *buffer);

/* ring/record.c */
bool perfbuf__parse(struct perfbuf_item *item, const struct perf_event_header *record);

/* ring/seal.c */
bool perfbuf__seal_is_good(const struct perfbuf_buffer *buffer, const void *record, size_t room);
void perfbuf__seal(struct perf_sealed_header *head);

/* mce/mce.c: @next is the record that follows the loss, or NULL. */
void perfbuf__count_uncorrected(struct perfbuf_item *loss, __u64 before,
				const struct perf_event_header *next);

/* mce/ras.c */
bool perfbuf__ras_is_sound(const struct perf_ras_record *record);

/* mce/join.c */
struct mce_join;
struct mce_join *perfbuf__join_new(struct perfbuf_log *log);
void perfbuf__join_free(struct mce_join *join);
int perfbuf__join_prepare(struct mce_join *join, struct perfbuf_reader **readers, size_t nr);
int perfbuf__join_apply(struct mce_join *join, struct perfbuf_item *item);

/* A time that may be further off is not given. In microseconds. */
#define SPAN_ERROR_MAX	10000000

static inline __u64 perfbuf__realtime(const struct perfbuf_buffer *buffer, __u64 time)
{
	const struct perf_desc_clock *clock = &buffer->clock;
	const struct perf_desc_span *span = buffer->wall.span + buffer->wall.count;
	__s64 since;

	if (!time || !clock->ref_realtime)
		return 0;
	if (!buffer->wall.count)
		return clock->ref_realtime + (time - clock->ref_time);

	do {
		span--;
	} while (time < span->begin && span > buffer->wall.span);
	if (span->error > SPAN_ERROR_MAX)
		return 0;

	/* The product has 96 bits. */
	since = time - span->begin;
	return span->realtime + since + (since >> 32) * span->rate +
	       ((__s64)(__u32)since * span->rate >> 32);
}

#endif /* PERFBUF_INTERNAL_H */
