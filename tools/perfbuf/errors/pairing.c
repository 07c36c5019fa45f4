// SPDX-License-Identifier: GPL-2.0
/*
 * A corrected error of DRAM can be a machine check, a CPER and an event of EDAC. A fatal
 * one can be seen by every CPU that shares its bank, and be found again by the next boot.
 * Nothing links these but what they say and when, so each rule compares that.
 */
#include "errors/mce.h"
#include "errors/pairing.h"

/* EDAC and AER hear of an error in a worker, and the CPUs wait for each other at a panic. */
#define WINDOW		(10 * NSEC_PER_SEC)
/* How far the wall clock of the next boot may be behind, before it has been set */
#define CLOCK_SLACK	(300 * NSEC_PER_SEC)
/* How long a machine may have stood after its panic. Any later, and it is another error. */
#define DOWNTIME_MAX	(7 * 24 * 3600 * NSEC_PER_SEC)
/* Of reports with one key, so that a storm of them does not take quadratic time */
#define TRIES_MAX	256
/* Likewise, of the reports at a panic and of those at a boot */
#define DEATHS_MAX	4096

struct rule {
	/* Whether the rule is about @error. Only those with the same key are compared. */
	bool (*key)(const struct hw_error *error, __u64 *key);
	bool (*match)(const struct hw_error *first, const struct hw_error *later);
	bool same_way;			/* it pairs reports that came by one way */
};

static void merge(struct report *first, struct report *later)
{
	struct hw_error *error = &first->error;

	later->first = first;
	first->ways |= later->ways;
	error->dimm = error->dimm ?: later->error.dimm;
	error->device = error->device ?: later->error.device;
	error->page = error->page ?: later->error.page;
	if (later->error.severity == FATAL && !later->error.at_boot)
		error->severity = FATAL;
}

/* EDAC goes by the UC bit, and so calls Skylake's uncorrected scrubbing error corrected. */
static bool equally_grave(const struct hw_error *a, const struct hw_error *b)
{
	if (a->way == BY_MCE && a->severity == UNCORRECTED && !(a->status & STATUS_UC))
		return true;
	return (a->severity <= CORRECTED) == (b->severity <= CORRECTED);
}

static bool is_of_dram(const struct hw_error *error)
{
	return error->component == MEMORY && !error->consumed && !error->device &&
	       error->way <= BY_EDAC && !error->at_boot;
}

/* The address that AMD's memory controllers give is not a physical one. */
static bool has_own_address(const struct hw_error *error)
{
	return error->chip_select != NOT_KNOWN;
}

static bool key_page(const struct hw_error *error, __u64 *key)
{
	*key = PAGE_OF(error->address);
	return is_of_dram(error);
}

static bool key_channel(const struct hw_error *error, __u64 *key)
{
	*key = error->way == BY_EDAC ? error->digest :
				       (__u64)(__u8)error->chip_select << 8 | (__u8)error->channel;
	return is_of_dram(error) && (error->way == BY_EDAC || has_own_address(error));
}

/* amd64_edac's layers are the chip select and the channel. */
static bool pair_by_channel(const struct hw_error *first, const struct hw_error *later)
{
	return later->way == BY_EDAC && equally_grave(first, later) &&
	       (!later->syndrome || later->syndrome == first->syndrome);
}

static bool key_device(const struct hw_error *error, __u64 *key)
{
	*key = (size_t)error->device;
	return error->device;
}

static bool pair_by_device(const struct hw_error *first, const struct hw_error *later)
{
	return first->way == BY_CPER && (later->way == BY_AER ? first->status == later->status :
								 first->digest == later->digest);
}

static bool key_registers(const struct hw_error *error, __u64 *key)
{
	*key = error->status ^ error->address;
	return error->bank != NOT_KNOWN && (error->way == BY_CPER || error->at_panic ||
					    error->severity != CORRECTED);
}

static bool same_registers(const struct hw_error *a, const struct hw_error *b)
{
	return a->bank == b->bank && a->status == b->status && a->address == b->address;
}

static bool key_shared_bank(const struct hw_error *error, __u64 *key)
{
	*key = error->status ^ error->address;
	return error->way == BY_MCE && error->at_panic &&
	       (error->address || error->severity == FATAL);
}

static bool pair_shared_bank(const struct hw_error *first, const struct hw_error *later)
{
	return same_registers(first, later) && first->socket == later->socket &&
	       first->cpu != later->cpu;
}

/* The kernel was told to panic over what EDAC has just reported, or over a bad page. */
static bool key_policy(const struct hw_error *error, __u64 *key)
{
	*key = 0;
	return error->component == MEMORY && error->severity >= DEFERRED;
}

static bool pair_policy(const struct hw_error *first, const struct hw_error *later)
{
	return later->severity == FATAL &&
	       ((later->way == BY_MESSAGE && first->dimm == later->dimm) ||
		(later->way == BY_PAGE && first->page == later->page));
}

static const struct rule rules[] = {
	{ key_page, equally_grave },
	{ key_channel, pair_by_channel },
	{ key_device, pair_by_device },
	{ key_registers, same_registers },
	{ key_shared_bank, pair_shared_bank, true },
	{ key_policy, pair_policy },
};

struct candidate {
	__u64 boot, key, time;
	struct report *report;
};

static int compare_candidates(const void *a, const void *b)
{
	const struct candidate *x = a, *y = b;

	return compare(x->boot, y->boot) ?: compare(x->key, y->key) ?: compare(x->time, y->time) ?:
	       compare(x->report->error.way, y->report->error.way);
}

static bool try_pair(const struct rule *rule, struct report *first, struct report *later)
{
	if (first->first || (!rule->same_way && first->ways & later->ways) ||
	    !rule->match(&first->error, &later->error))
		return false;
	merge(first, later);
	return true;
}

/* Each way keeps its order, so a report pairs with the oldest that still lacks its way. */
static void pair_sorted(const struct rule *rule, const struct candidate *list, size_t nr)
{
	size_t start = 0, next[NR_WAYS] = {};

	for (size_t i = 0; i < nr; i++) {
		struct report *later = list[i].report;
		size_t *from = &next[later->error.way];

		while (list[start].boot != list[i].boot || list[start].key != list[i].key ||
		       list[i].time - list[start].time > WINDOW)
			start++;
		*from = MAX(*from, start);
		while (!rule->same_way && *from < i &&
		       (list[*from].report->first || list[*from].report->ways & later->ways))
			++*from;
		for (size_t j = *from; j < MIN(i, *from + TRIES_MAX); j++)
			if (try_pair(rule, list[j].report, later))
				break;
	}
}

static void apply(const struct rule *rule, struct report *reports, size_t nr)
{
	struct candidate *list __free(free) = xcalloc(nr, sizeof(*list));
	unsigned int ways = 0;
	size_t count = 0;
	__u64 key;

	for (struct report *report = reports; report < reports + nr; report++) {
		if (report->first || !rule->key(&report->error, &key))
			continue;
		list[count++] = (struct candidate){ report->boot, key, report->time, report };
		ways |= report->ways;
	}
	if (!rule->same_way && !(ways & (ways - 1)))
		return;
	sort(list, count, sizeof(*list), compare_candidates);
	pair_sorted(rule, list, count);
}

/* A panic leaves the banks as they are, and the firmware puts what it has in the BERT. */
static bool is_found_again(const struct report *death, const struct report *found)
{
	const struct hw_error *a = &death->error, *b = &found->error;

	if (!b->at_boot || death->boot == found->boot ||
	    death->realtime > found->realtime + CLOCK_SLACK ||
	    death->realtime + DOWNTIME_MAX < found->realtime)
		return false;

	if (a->at_boot && (b->way != BY_CPER || a->digest != b->digest ||
			   death->realtime > found->realtime))
		return false;

	/* The first boot to find it has cleared the bank. Some firmware keeps its record. */
	if (death->found_by && death->found_by != found->boot && b->way != BY_CPER)
		return false;
	if (a->bank != NOT_KNOWN)
		return same_registers(a, b) && (b->socket == NOT_KNOWN || a->socket == b->socket);
	return a->way == BY_CPER && b->way == BY_CPER && a->digest == b->digest;
}

/* The CPU that panics may not be the one whose bank has the error. */
static bool explains(const struct report *death, const struct report *other)
{
	return other->error.unexplained && !death->error.unexplained &&
	       death->boot == other->boot && death->error.severity == FATAL &&
	       MAX(death->time, other->time) - MIN(death->time, other->time) <= WINDOW;
}

/* A record in the BERT may be the only word of a death, and be there again at the next boot. */
static bool is_death(const struct hw_error *error)
{
	return error->at_panic || (error->at_boot && error->way == BY_CPER);
}

static int compare_realtimes(const void *a, const void *b)
{
	return compare((*(struct report *const *)a)->realtime,
		       (*(struct report *const *)b)->realtime);
}

static void pair_with_deaths(struct report *reports, size_t nr)
{
	struct report **deaths __free(free) = NULL;
	struct report **others __free(free) = NULL;
	size_t nr_deaths = 0, nr_others = 0;

	for (size_t i = nr; i--;) {
		struct report *report = &reports[i];

		if (!report->first && is_death(&report->error) && nr_deaths < DEATHS_MAX)
			*append(deaths, nr_deaths) = report;
		if (!report->first && (report->error.at_boot || report->error.unexplained) &&
		    nr_others < DEATHS_MAX)
			*append(others, nr_others) = report;
	}
	sort(others, nr_others, sizeof(*others), compare_realtimes);

	for (size_t n = 0; n < nr_others; n++) {
		struct report *other = others[n], *latest = NULL;

		for (size_t i = 0; i < nr_deaths; i++)
			if (!deaths[i]->first &&
			    (is_found_again(deaths[i], other) || explains(deaths[i], other)) &&
			    (!latest || deaths[i]->realtime > latest->realtime))
				latest = deaths[i];
		if (latest && other->error.at_boot)
			latest->found_by = other->boot;
		if (latest)
			merge(latest, other);
	}
}

void pair_reports(struct report *reports, size_t nr)
{
	if (!nr)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		apply(&rules[i], reports, nr);
	pair_with_deaths(reports, nr);

	/* A later rule may have paired a report that was the first of others. */
	for (struct report *report = reports; report < reports + nr; report++)
		while (report->first && report->first->first)
			report->first = report->first->first;
}
