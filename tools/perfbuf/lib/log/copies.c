// SPDX-License-Identifier: GPL-2.0
/* Images that are of one buffer: copies of it, or the parts of it in an archive. */
#include "lib/internal.h"

#define SAMPLE_SIZE	64

struct progress {
	__u64 head, reserve, dropped, aux_seq, aux_head;
};

/* No two events of a boot have the same id, and an event never changes its buffer. */
static bool same_origin(const struct perfbuf_buffer *a, const struct perfbuf_buffer *b)
{
	return a->desc.cpu == b->desc.cpu && a->desc.tid == b->desc.tid &&
	       a->nr_events && b->nr_events && a->events[0]->id == b->events[0]->id &&
	       perfbuf__same_boot(a, b) && a->oldest == b->oldest &&
	       (a->data_size == b->data_size || a->flags & b->flags & PERF_BUFFER_PART) &&
	       a->aux_size == b->aux_size;
}

static int load_progress(struct perfbuf_source *source, struct progress *progress)
{
	int err = perfbuf__load(source, PAGE_FIELD(data_head), &progress->head) ?:
		  perfbuf__load(source, CONTROL_FIELD(data_reserve), &progress->reserve) ?:
		  perfbuf__load(source, CONTROL_FIELD(data_dropped), &progress->dropped) ?:
		  perfbuf__load(source, CONTROL_FIELD(aux_seq), &progress->aux_seq) ?:
		  perfbuf__load(source, PAGE_FIELD(aux_head), &progress->aux_head);

	progress->head = -progress->head;
	return err;
}

static bool is_empty(const struct progress *progress)
{
	return !(progress->reserve | progress->dropped | progress->aux_seq | progress->aux_head);
}

static __u64 word_at(struct perfbuf_buffer *buffer, __u64 position)
{
	__u64 word = 0;

	buffer->source->read(buffer->source, &word,
			     buffer->data_offset + (-position & (buffer->data_size - 1)),
			     sizeof(word));
	return word;
}

/*
 * Images from early in a boot have no boot id, so the origin is no proof. If both still
 * have the newest record of the older, at @head, it has to be the same.
 */
static bool records_agree(struct perfbuf_buffer *a, struct perfbuf_buffer *b, __u64 head,
			  __u64 reserve)
{
	__u64 size = MIN(head, SAMPLE_SIZE);

	if (a->source->control || b->source->control || reserve - head + size > a->data_size)
		return true;
	for (__u64 at = head; at > head - size; at -= sizeof(at))
		if (word_at(a, at) != word_at(b, at))
			return false;
	return true;
}

/* An empty image has nothing to compare, and nothing that could be counted twice. */
bool perfbuf__is_copy(struct perfbuf_buffer *a, struct perfbuf_buffer *b, bool *b_is_newer)
{
	struct progress x = {}, y = {};

	if (!same_origin(a, b) || load_progress(a->source, &x) || load_progress(b->source, &y) ||
	    is_empty(&x) || is_empty(&y))
		return false;
	*b_is_newer = (compare(x.head, y.head) ?: compare(x.dropped, y.dropped) ?:
		       compare(x.aux_seq, y.aux_seq) ?: compare(a->desc_seq, b->desc_seq) ?:
		       compare(x.aux_head, y.aux_head) ?:
		       compare(perfbuf__is_dead(a), perfbuf__is_dead(b)) ?:
		       compare(strlen(b->name), strlen(a->name))) < 0;
	return records_agree(a, b, MIN(x.head, y.head) & -8ULL, MAX(x.reserve, y.reserve));
}

static int compare_parts(const void *a, const void *b)
{
	const struct perfbuf_buffer *x = *(struct perfbuf_buffer *const *)a;
	const struct perfbuf_buffer *y = *(struct perfbuf_buffer *const *)b;

	return memcmp(x->desc.boot_id, y->desc.boot_id, sizeof(x->desc.boot_id)) ?:
	       compare(x->events[0]->id, y->events[0]->id) ?: compare(x->oldest, y->oldest);
}

/* A part is read from where the one before it ends. So one that is gone shows as a loss. */
int perfbuf__chain_parts(struct perfbuf_log *log)
{
	struct perfbuf_buffer **parts = perfbuf__zalloc((log->nr_buffers + 1) * sizeof(*parts));
	size_t nr = 0;
	int err = 0;

	if (!parts)
		return -ENOMEM;
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->flags & PERF_BUFFER_PART && log->buffers[i]->nr_events)
			parts[nr++] = log->buffers[i];
	qsort(parts, nr, sizeof(*parts), compare_parts);
	for (size_t i = 1; i < nr && !err; i++)
		if (perfbuf__same_boot(parts[i - 1], parts[i]) &&
		    parts[i - 1]->events[0]->id == parts[i]->events[0]->id)
			err = perfbuf_buffer_end(parts[i - 1], &parts[i]->after);
	free(parts);
	return err;
}
