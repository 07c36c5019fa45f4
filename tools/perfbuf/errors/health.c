// SPDX-License-Identifier: GPL-2.0
#include "errors/health.h"
#include "errors/place.h"

/* Corrected errors within a day. The first is mcelog's default for a DIMM. */
#define TOO_MANY		10
#define TOO_MANY_ON_LINK	100
/* Within RECENT, it takes so many times as many. */
#define SLOW_FACTOR		10

struct entry {
	const char *part;
	__u64 when;
	const struct report *report;
	const struct hw_error *place;	/* the error that tells where it is */
};

static const char *with_socket(const char *what, const struct hw_error *error)
{
	return error->socket == NOT_KNOWN ? what : intern("%s of socket %d", what, error->socket);
}

/* The bank tells controllers apart where the model is not known. AMD numbers all channels. */
static const char *name_memory(const struct hw_error *error)
{
	const char *place = error_place(error), *memory = with_socket("memory", error);

	if (error->consumed || (!place && !error->unit))
		return "memory, place unknown";
	if (error->bank == NOT_KNOWN)
		return intern("memory at %s", error->unit);
	if (!place || (error->controller == NOT_KNOWN && error->chip_select == NOT_KNOWN))
		return intern("%s, bank %d%s%s", memory, error->bank, place ? ", " : "",
			      place ?: "");
	return intern("%s, %s", memory, place);
}

const char *part_name(const struct hw_error *error)
{
	if (error->dimm)
		return dimm_words(error->dimm);
	if (error->device)
		return intern("PCI device %s", error->device);
	if (error->component == MEMORY)
		return name_memory(error);
	if (error->component == UNKNOWN)
		return "unknown part";
	if (error->bank == NOT_KNOWN)
		return error->component == IO ? "I/O, device unknown" : "unknown part";
	return intern("%s (%s)", with_socket(error->component == CACHE || error->component == CORE ?
					     "processor" : "link", error),
		      error->unit ?: component_name(error->component));
}

static size_t list_entries(const struct health *health, const struct reports *reports,
			   struct entry *entries)
{
	struct places *places = places_new(reports);
	size_t nr = 0;

	for (size_t i = 0; i < reports->nr; i++) {
		const struct report *report = &reports->list[i];
		/* A time that cannot be is no reason to overlook an error. */
		__u64 when = MIN(report->realtime ?: health->now, health->now);
		const struct hw_error *place;

		if (report->first || !is_error(&report->error) || when < health->since)
			continue;
		place = place_of_error(places, report);
		entries[nr++] = (struct entry){ part_name(place), when, report, place };
	}
	places_free(places);
	return nr;
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;

	return (x->part == y->part ? 0 : strcmp(x->part, y->part)) ?: compare(x->when, y->when);
}

static __u64 weight(const struct entry *entry)
{
	return entry->report->error.count ?: 1;
}

/* The most errors that came within @span of each other */
static __u64 find_worst(const struct entry *entries, size_t nr, __u64 from, __u64 span)
{
	__u64 sum = 0, worst = 0;
	size_t oldest = 0;

	for (size_t i = 0; i < nr; i++) {
		sum += weight(&entries[i]);
		while (oldest <= i && (entries[oldest].when < from ||
				       entries[i].when - entries[oldest].when >= span))
			sum -= weight(&entries[oldest++]);
		worst = MAX(worst, sum);
	}
	return worst;
}

static size_t count_pages(const struct entry *entries, size_t nr)
{
	__u64 *pages __free(free) = xcalloc(nr, sizeof(*pages));
	size_t count = 0;

	for (size_t i = 0; i < nr; i++)
		pages[i] = entries[i].report->error.page;
	sort(pages, nr, sizeof(*pages), compare_u64);
	for (size_t i = 0; i < nr; i++)
		count += pages[i] && (!i || pages[i] != pages[i - 1]);
	return count;
}

static const char *trend_of(const struct part *part, __u64 now)
{
	if (!part->last_week)
		return "quiet";
	if (now - part->first < 7 * DAY)
		return "new";
	if (part->last_week > 2 * part->week_before)
		return "rising";
	return 2 * part->last_week < part->week_before ? "falling" : "steady";
}

/* The gravest reason counts, and of those the first that is given. */
static void accuse(struct part *part, enum verdict verdict, const char *reason)
{
	if (verdict <= part->verdict)
		return;
	part->verdict = verdict;
	part->reason = reason;
}

static void judge(struct part *part, const struct entry *entries, size_t nr, __u64 from)
{
	__u64 too_many = part->component == IO ? TOO_MANY_ON_LINK : TOO_MANY;
	__u64 worst_month = find_worst(entries, nr, from, RECENT);

	if (part->recent[FATAL])
		accuse(part, FAILING, "the machine died of an error in it");
	for (size_t i = 0; i < nr; i++) {
		const struct hw_error *error = &entries[i].report->error;

		if (entries[i].when >= from && error->severity > CORRECTED)
			accuse(part, error->contained ? WARNING : FAILING,
			       error->severity == DEFERRED ? "it had a deferred error" :
							     "it had an uncorrected error");
	}
	for (size_t i = 0; i < nr; i++)
		if (entries[i].when >= from && entries[i].report->error.yellow)
			accuse(part, WARNING,
			       "the hardware says that it has too many corrected errors");
	if (part->worst_day >= too_many)
		accuse(part, WARNING,
		       intern("it had %llu corrected errors within a day", part->worst_day));
	if (worst_month >= SLOW_FACTOR * too_many)
		accuse(part, WARNING,
		       intern("it had %llu corrected errors within 30 days", worst_month));
}

static void add_part(struct health *health, const struct entry *entries, size_t nr)
{
	struct part *part = append(health->parts, health->nr_parts);
	const struct hw_error *place = entries[nr - 1].place;

	*part = (struct part){
		.name = entries->part, .dimm = place->dimm, .device = place->device,
		.component = place->component, .latest = entries[nr - 1].report,
		.first = entries->when,
		.last = entries[nr - 1].report->realtime ?: health->now,
		.worst_day = find_worst(entries, nr, health->from, DAY),
		.nr_pages = count_pages(entries, nr),
	};
	for (const struct entry *entry = entries; entry < entries + nr; entry++) {
		enum severity severity = entry->report->error.severity;
		__u64 count = weight(entry), age = health->now - entry->when;

		part->total[severity] += count;
		part->recent[severity] += entry->when >= health->from ? count : 0;
		part->last_day += age < DAY ? count : 0;
		part->last_week += age < 7 * DAY ? count : 0;
		part->week_before += age >= 7 * DAY && age < 14 * DAY ? count : 0;
		if (entry->when >= health->from && severity > CORRECTED &&
		    (!part->gravest || severity >= part->gravest->error.severity))
			part->gravest = entry->report;
		health->old_uncorrected += entry->when < health->from && severity > CORRECTED;
		health->total += count;
		health->recent += entry->when >= health->from ? count : 0;
	}
	part->trend = trend_of(part, health->now);
	judge(part, entries, nr, health->from);
	health->nr_named += part->verdict != HEALTHY;
	health->verdict = MAX(health->verdict, part->verdict);
}

static int compare_parts(const void *a, const void *b)
{
	const struct part *x = a, *y = b;

	return compare(y->verdict, x->verdict) ?: compare(y->recent[FATAL], x->recent[FATAL]) ?:
	       compare(y->worst_day, x->worst_day) ?: strcmp(x->name, y->name);
}

static void add_losses(struct health *health, const struct reports *reports)
{
	for (size_t i = 0; i < reports->nr_losses; i++) {
		const struct loss *loss = &reports->losses[i];

		if (loss->realtime && loss->realtime < health->from)
			continue;
		health->lost.count += loss->count;
		health->lost.uncorrected_least += loss->uncorrected_least;
		health->lost.uncorrected_most += loss->uncorrected_most;
	}
	/* Nothing can be said of the parts that they were in. */
	if (health->lost.uncorrected_most || health->lost.count >= TOO_MANY)
		health->verdict = MAX(health->verdict, WARNING);
}

void health_assess(struct health *health, const struct reports *reports)
{
	struct entry *entries __free(free) = xcalloc(reports->nr, sizeof(*entries));
	size_t nr = list_entries(health, reports, entries);

	sort(entries, nr, sizeof(*entries), compare_entries);
	for (size_t start = 0, end = 0; start < nr; start = end) {
		while (end < nr && !strcmp(entries[end].part, entries[start].part))
			end++;
		add_part(health, entries + start, end - start);
	}
	sort(health->parts, health->nr_parts, sizeof(*health->parts), compare_parts);
	add_losses(health, reports);
}
