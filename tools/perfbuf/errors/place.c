// SPDX-License-Identifier: GPL-2.0
#include "errors/place.h"

#define CACHE_LINE	64

static const struct report *report_at(const void *element)
{
	return *(const struct report *const *)element;
}

/* Poison that a core consumed is the fault of the memory that it came from. */
static bool is_poisoner(const struct hw_error *error)
{
	return error->severity >= DEFERRED && (error->dimm || error->channel != NOT_KNOWN);
}

static bool is_consumer(const struct hw_error *error)
{
	return error->consumed;
}

static int compare_pages(const void *a, const void *b)
{
	const struct report *x = report_at(a), *y = report_at(b);

	return compare(x->boot, y->boot) ?: compare(x->error.page, y->error.page);
}

static bool has_line(const struct hw_error *error)
{
	return PAGE_OF(error->address) == error->page;
}

static bool tells_line(const struct hw_error *error)
{
	return error->dimm && has_line(error);
}

static int compare_lines(const void *a, const void *b)
{
	return compare(report_at(a)->error.address / CACHE_LINE,
		       report_at(b)->error.address / CACHE_LINE);
}

static bool has_channel(const struct hw_error *error)
{
	return error->channel != NOT_KNOWN;
}

static bool tells_channel(const struct hw_error *error)
{
	return error->dimm && has_channel(error);
}

static int compare_channels(const void *a, const void *b)
{
	const struct hw_error *x = &report_at(a)->error, *y = &report_at(b)->error;

	return compare(x->page, y->page) ?: compare(x->socket, y->socket) ?:
	       compare(x->controller, y->controller) ?: compare(x->channel, y->channel) ?:
	       compare(x->controller == NOT_KNOWN ? x->bank : 0,
		       y->controller == NOT_KNOWN ? y->bank : 0);
}

/* A page alone is not enough: it is spread over channels, and a channel has several DIMMs. */
static const struct clue {
	bool (*tells)(const struct hw_error *error);
	bool (*asks)(const struct hw_error *error);
	int (*compare)(const void *a, const void *b);
} clues[] = {
	{ is_poisoner, is_consumer, compare_pages },
	{ tells_line, has_line, compare_lines },
	{ tells_channel, has_channel, compare_channels },
};

struct places {
	const struct report **tellers[ARRAY_SIZE(clues)];
	size_t nr[ARRAY_SIZE(clues)];
};

static bool is_in_page(const struct hw_error *error)
{
	return error->component == MEMORY && error->page;
}

struct places *places_new(const struct reports *reports)
{
	struct places *places = xcalloc(1, sizeof(*places));

	for (size_t clue = 0; clue < ARRAY_SIZE(clues); clue++) {
		for (size_t i = 0; i < reports->nr; i++) {
			const struct report *each = &reports->list[i];

			if (!each->first && is_in_page(&each->error) &&
			    clues[clue].tells(&each->error))
				*append(places->tellers[clue], places->nr[clue]) = each;
		}
		sort(places->tellers[clue], places->nr[clue], sizeof(struct report *),
		     clues[clue].compare);
	}
	return places;
}

const struct hw_error *place_of_error(const struct places *places, const struct report *report)
{
	if (!is_in_page(&report->error))
		return &report->error;

	for (size_t clue = 0; clue < ARRAY_SIZE(clues) && !report->error.dimm; clue++) {
		const void *found = NULL;

		if (places->nr[clue] && clues[clue].asks(&report->error))
			found = bsearch(&report, places->tellers[clue], places->nr[clue],
					sizeof(report), clues[clue].compare);
		if (found)
			report = report_at(found);
	}
	return &report->error;
}

void places_free(struct places *places)
{
	for (size_t clue = 0; clue < ARRAY_SIZE(clues); clue++)
		free(places->tellers[clue]);
	free(places);
}
