// SPDX-License-Identifier: GPL-2.0
/* The bytes of an AUX ring, oldest first. */
#include "lib/internal.h"

#define HOLE_SIZE	4096	/* no page is smaller */

/* Hardware does not split a record of a fixed size, so it wraps before the end. */
static __u64 whole_records(const struct perfbuf_buffer *buffer, __u64 size)
{
	return size - (buffer->pmu_kind == PERF_DESC_PMU_INTEL_BTS ?
		       size % PERFBUF_BTS_RECORD_SIZE : 0);
}

static __u64 lap_size(const struct perfbuf_buffer *buffer)
{
	return whole_records(buffer, buffer->aux_size);
}

/* Returns 1 if hardware may have written meanwhile. With @force, copies even then. */
static int copy_ring(struct perfbuf_aux *aux, struct perfbuf_source *source, __u64 *head,
		     bool force)
{
	struct perfbuf_buffer *buffer = aux->buffer;
	__u64 before, after;
	int err;

	err = perfbuf__load(source, CONTROL_FIELD(aux_seq), &before) ?:
	      perfbuf__load(source, PAGE_FIELD(aux_head), head);
	if (err)
		return err;
	if (aux->copy && (force || !(before % 2)))
		err = source->read(source, aux->copy, buffer->aux_offset, buffer->aux_size);
	read_barrier();
	return err ?: perfbuf__load(source, CONTROL_FIELD(aux_seq), &after) ?:
	       before % 2 || before != after;
}

static int take_ring(struct perfbuf_aux *aux, __u64 *head)
{
	struct perfbuf_source *snapshot, *source = aux->buffer->source;
	bool can_pause = source->snapshot && !perfbuf__is_dead(aux->buffer);
	int ret;

	if (source->control) {
		aux->copy = perfbuf__zalloc(aux->buffer->aux_size);
		if (!aux->copy)
			return -ENOMEM;
	}
	ret = copy_ring(aux, source, head, !can_pause);
	if (ret <= 0 || !can_pause)
		return ret;

	snapshot = source->snapshot(source);
	if (!snapshot)
		return -errno;
	ret = copy_ring(aux, snapshot, head, true);
	snapshot->close(snapshot);
	return ret;
}

static int read_ring(struct perfbuf_aux *aux, void *to, __u64 offset, size_t size)
{
	struct perfbuf_buffer *buffer = aux->buffer;

	if (!aux->copy)
		return buffer->source->read(buffer->source, to, buffer->aux_offset + offset, size);
	memcpy(to, aux->copy + offset, size);
	return 0;
}

int perfbuf__aux_ring(struct perfbuf_aux *aux, void *to, __u64 offset, size_t size)
{
	__u64 ring_size = lap_size(aux->buffer);
	int err = 0;

	for (size_t part; size && !err; to += part, offset += part, size -= part) {
		part = MIN(size, ring_size - offset % ring_size);
		err = read_ring(aux, to, offset % ring_size, part);
	}
	return err;
}

/* Some PMUs count no laps in aux_head. The ring starts out zeroed. */
static int written_beyond(struct perfbuf_aux *aux, __u64 offset)
{
	char block[16384];

	while (offset < aux->buffer->aux_size) {
		size_t size = MIN(sizeof(block), aux->buffer->aux_size - offset);
		int err = read_ring(aux, block, offset, size);

		if (err)
			return err;
		if (block[0] || memcmp(block, block + 1, size - 1))
			return 1;
		offset += size;
	}
	return 0;
}

static int locate(struct perfbuf_aux *aux)
{
	__u64 head, size = lap_size(aux->buffer);
	int ret = take_ring(aux, &head);

	if (ret < 0)
		return ret;
	aux->cut_off = ret && perfbuf__is_dead(aux->buffer);
	if (aux->cut_off && aux->buffer->pmu_kind == PERF_DESC_PMU_INTEL_PT)
		return perfbuf__pt_find_seam(aux);

	aux->unstable = ret;
	head = whole_records(aux->buffer, head);
	aux->size = MIN(head, size);
	if (aux->buffer->flags & PERF_BUFFER_KEEP_OLDEST)
		return 0;

	ret = head >= size ? 1 : written_beyond(aux, head);
	if (ret > 0) {
		aux->wrapped = true;
		aux->start = head % size;
		aux->size = size;
	}
	return MIN(ret, 0);
}

/* Zeros in the place of a lost page would decode, wrongly. Keep the newest run that is whole. */
static void avoid_holes(struct perfbuf_aux *aux)
{
	struct perfbuf_buffer *buffer = aux->buffer;
	__u64 from = 0, to = 0, run = 0, size = aux->size;
	bool holes = false;

	for (__u64 at = 0, step; at < size + aux->doubtful; at += step) {
		__u64 offset = (aux->start + at) % lap_size(buffer);

		step = MIN(HOLE_SIZE - offset % HOLE_SIZE, lap_size(buffer) - offset);
		if (perfbuf__lacks(buffer->source, buffer->aux_offset + offset, 1)) {
			holes = true;
			run = at + step;
		} else if (run < size) {
			from = run;
			to = MIN(at + step, size);
		}
	}
	if (holes) {
		to = whole_records(buffer, to);
		from = to - whole_records(buffer, to - MIN(from, to));
		aux->start += from;
		aux->size = to - from;
		aux->missing = size - aux->size;
		aux->missing_end = to < size;
		aux->doubtful = 0;
	}

	/* The real end may be in any page that is not there. */
	if (aux->cut_off && perfbuf__lacks(buffer->source, buffer->aux_offset, buffer->aux_size))
		aux->missing_end = true;
}

struct perfbuf_aux *perfbuf_aux_open(struct perfbuf_buffer *buffer)
{
	struct perfbuf_aux *aux;
	int err;

	if (!buffer->aux_size) {
		perfbuf__fail(ENODATA, "the buffer has no AUX ring");
		return NULL;
	}
	aux = perfbuf__zalloc(sizeof(*aux));
	if (!aux)
		return NULL;
	aux->buffer = buffer;
	err = locate(aux) ?: perfbuf_buffer_update(buffer);
	if (!err && buffer->source->lacks)
		avoid_holes(aux);
	if (!err)
		return aux;
	perfbuf_aux_close(aux);
	errno = -err;
	return NULL;
}

int perfbuf_aux_read(struct perfbuf_aux *aux, void *to, __u64 offset, size_t size)
{
	__u64 end = aux->size + aux->doubtful;

	if (offset > end || size > end - offset)
		return perfbuf__fail(ERANGE, "reading beyond the AUX trace");
	return perfbuf__aux_ring(aux, to, aux->start + offset, size);
}

void perfbuf_aux_close(struct perfbuf_aux *aux)
{
	if (aux)
		free(aux->copy);
	free(aux);
}
