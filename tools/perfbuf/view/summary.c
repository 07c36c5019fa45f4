// SPDX-License-Identifier: GPL-2.0
#include <search.h>

#include "util/json.h"
#include "view/mce.h"
#include "view/summary.h"

enum by { BY_TOTAL, BY_CPU, BY_BANK, BY_SEVERITY, BY_PAGE };

static const char * const by_names[] = { "total", "cpu", "bank", "severity", "page" };

struct tally {
	enum by by;
	__u64 key;
	__u64 count, uncorrected, first, last;
};

static int compare_keys(const void *a, const void *b)
{
	const struct tally *x = a, *y = b;

	return compare(x->by, y->by) ?: compare(x->key, y->key);
}

static int compare_counts(const void *a, const void *b)
{
	const struct tally *x = *(struct tally *const *)a, *y = *(struct tally *const *)b;

	return compare(x->by, y->by) ?: compare(y->count, x->count) ?: compare(x->key, y->key);
}

static struct tally *tally_for(struct summary *summary, enum by by, __u64 value)
{
	struct tally key = { .by = by, .key = value }, *new;
	struct tally **found = tfind(&key, &summary->tree, compare_keys);

	if (found)
		return *found;
	new = must(malloc(sizeof(*new)));
	*new = key;
	must(tsearch(new, &summary->tree, compare_keys));
	*append(summary->tallies, summary->nr_tallies) = new;
	return new;
}

static void count(struct tally *tally, __u64 realtime, enum severity severity)
{
	tally->count++;
	tally->uncorrected += severity != CORRECTED;
	if (realtime && (!tally->first || realtime < tally->first))
		tally->first = realtime;
	tally->last = MAX(tally->last, realtime);
}

void summary_add(struct summary *summary, const struct perfbuf_item *item,
		 const struct perfbuf_mce *mce)
{
	enum severity severity;
	__u64 page;

	if (!mce) {
		if (item->buffer->kind == PERFBUF_MCE && item->type == PERFBUF_DAMAGED)
			summary->damaged += item->count;
		else if (item->buffer->kind == PERFBUF_MCE)
			summary->lost += item->count;
		return;
	}
	severity = mce_severity(mce);
	count(tally_for(summary, BY_TOTAL, 0), item->realtime, severity);
	count(tally_for(summary, BY_CPU, mce->regs.extcpu), item->realtime, severity);
	count(tally_for(summary, BY_BANK, mce->regs.bank), item->realtime, severity);
	count(tally_for(summary, BY_SEVERITY, severity), item->realtime, severity);
	if (mce_page(mce, &page))
		count(tally_for(summary, BY_PAGE, page), item->realtime, severity);
}

static void json_tally(const struct summary *summary, const struct tally *tally)
{
	const char *name = by_names[tally->by];

	json_begin("summary");
	json_string("by", name);
	if (tally->by == BY_SEVERITY)
		json_string(name, severity_name(tally->key));
	else if (tally->by == BY_PAGE)
		json_hex(name, tally->key);
	else if (tally->by != BY_TOTAL)
		json_uint(name, tally->key);
	json_uint("count", tally->count);
	json_uint("uncorrected", tally->uncorrected);
	if (tally->by == BY_TOTAL) {
		json_uint("lost", summary->lost);
		json_uint("damaged", summary->damaged);
	}
	json_time("first", tally->first);
	json_time("last", tally->last);
	json_end();
}

static void text_tally(const struct tally *tally, bool heading)
{
	static const char * const headings[] = { "", "CPU", "BANK", "SEVERITY", "PAGE" };

	if (heading)
		out_printf("\n%-18s %10s %12s  %-32s  %s\n", headings[tally->by],
			   "ERRORS", "UNCORRECTED", "FIRST", "LAST");
	if (tally->by == BY_SEVERITY)
		out_printf("%-18s", severity_name(tally->key));
	else if (tally->by == BY_PAGE)
		out_printf("0x%-16llx", tally->key);
	else
		out_printf("%-18llu", tally->key);
	out_printf(" %10llu %12llu  ", tally->count, tally->uncorrected);
	out_time(tally->first, 0);
	out_str("  ");
	out_time(tally->last, 0);
	out_str("\n");
}

static void text_total(const struct summary *summary, const struct tally *total)
{
	out_printf("%llu error%s, %llu not corrected; %llu more lost, %llu damaged\n", total->count,
		   total->count == 1 ? "" : "s", total->uncorrected, summary->lost,
		   summary->damaged);
}

void summary_print(struct summary *summary)
{
	const struct tally *total = tally_for(summary, BY_TOTAL, 0);
	struct tally **tallies = summary->tallies;

	sort(tallies, summary->nr_tallies, sizeof(*tallies), compare_counts);
	for (size_t i = 0; i < summary->nr_tallies; i++) {
		if (json_output)
			json_tally(summary, tallies[i]);
		else if (tallies[i] != total)
			text_tally(tallies[i], tallies[i]->by != tallies[i - 1]->by);
		else
			text_total(summary, total);
	}
	tdestroy(summary->tree, free);
	free(tallies);
	*summary = (struct summary){};
}
