// SPDX-License-Identifier: GPL-2.0
#include "code/pokes.h"
#include "source/scan.h"

struct poke_body {
	__u64 address;
	__u16 old_size, new_size;
	char bytes[];
};

static const struct poke_body *body_of(const struct perfbuf_item *item)
{
	size_t size = offsetof(struct poke_body, bytes);
	const struct poke_body *body = record_body(item, PERF_RECORD_TEXT_POKE, size);

	if (!body)
		return NULL;
	return record_body(item, PERF_RECORD_TEXT_POKE, size + body->old_size + body->new_size);
}

static void keep_poke(const struct perfbuf_item *item, void *context)
{
	const struct poke_body *body = body_of(item);
	struct pokes *pokes = context;
	struct poke *poke;
	size_t size;

	if (!body)
		return;
	size = body->old_size + body->new_size;
	poke = append(pokes->list, pokes->nr);
	poke->time = item->time;
	poke->address = body->address;
	poke->tid = item->tid;
	poke->order = pokes->nr;
	poke->old_size = body->old_size;
	poke->new_size = body->new_size;
	poke->old = memcpy(must(malloc(size + 1)), body->bytes, size);
	poke->new = poke->old + poke->old_size;
}

static int compare_pokes(const void *a, const void *b)
{
	const struct poke *x = a, *y = b;

	return compare(x->time, y->time) ?: compare(x->address, y->address);
}

static int compare_pokes_stably(const void *a, const void *b)
{
	return compare_pokes(a, b) ?:
	       compare(((const struct poke *)a)->order, ((const struct poke *)b)->order);
}

static bool has_pokes(const struct perfbuf_buffer *buffer)
{
	for (size_t i = 0; i < buffer->nr_events; i++)
		if (buffer->events[i]->attr.text_poke)
			return true;
	return false;
}

bool pokes_read(struct pokes *pokes, const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (has_pokes(log->buffers[i]) &&
		    !scan_buffer(log, log->buffers[i], keep_poke, pokes, &pokes->known_from))
			return false;
	sort(pokes->list, pokes->nr, sizeof(*pokes->list), compare_pokes_stably);
	return true;
}

void pokes_free(struct pokes *pokes)
{
	for (size_t i = 0; i < pokes->nr; i++)
		free(pokes->list[i].old);
	free(pokes->list);
	*pokes = (struct pokes){};
}

static void put(struct text *text, __u64 address, const char *bytes, size_t size)
{
	char *at = text_at(text, address, size);

	if (at)
		memcpy(at, bytes, size);
}

void pokes_redo(const struct pokes *pokes, struct text *text)
{
	for (const struct poke *poke = pokes->list; poke < pokes->list + pokes->nr; poke++)
		put(text, poke->address, poke->new, poke->new_size);
}

void pokes_add_ranges(const struct pokes *pokes, struct text *text)
{
	for (const struct poke *poke = pokes->list; poke < pokes->list + pokes->nr; poke++) {
		size_t size = MAX(poke->old_size, poke->new_size);

		if ((!poke->old_size || !poke->new_size) && !text_at(text, poke->address, size))
			text_add_range(text, poke->address, size);
	}
	text_allocate(text);
}

static bool undo(const struct poke *poke, struct text *text)
{
	char *at = text_at(text, poke->address, MAX(poke->old_size, poke->new_size));

	if (!at)
		return !text_at(text, poke->address, 1);
	/* Code that was generated or freed has nothing to compare. */
	if (poke->old_size && memcmp(at, poke->new, poke->new_size))
		return false;
	memcpy(at, poke->old, poke->old_size);
	return true;
}

void pokes_undo(struct pokes *pokes, struct text *text)
{
	for (size_t i = pokes->nr; i--;)
		pokes->list[i].fits = undo(&pokes->list[i], text);
	pokes->nr_applied = 0;
}

void pokes_seek(struct pokes *pokes, struct text *text, __u64 time)
{
	const struct poke *poke;

	while (pokes->nr_applied && pokes->list[pokes->nr_applied - 1].time > time) {
		poke = &pokes->list[--pokes->nr_applied];
		if (poke->fits)
			put(text, poke->address, poke->old, poke->old_size);
	}
	while (pokes->nr_applied < pokes->nr && pokes->list[pokes->nr_applied].time <= time) {
		poke = &pokes->list[pokes->nr_applied++];
		if (poke->fits)
			put(text, poke->address, poke->new, poke->new_size);
	}
}

bool pokes_allow(const struct pokes *pokes, const struct perfbuf_item *item)
{
	const struct poke_body *body = body_of(item);
	struct poke key = { .time = item->time };
	const struct poke *poke;

	if (!body || !pokes->nr)
		return true;
	key.address = body->address;
	poke = bsearch(&key, pokes->list, pokes->nr, sizeof(*poke), compare_pokes);
	return poke && poke->fits;
}
