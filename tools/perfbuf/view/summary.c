// SPDX-License-Identifier: GPL-2.0
#include <search.h>

#include "view/buffer.h"
#include "view/summary.h"

#define NAME_WIDTH_MIN	18
#define NAME_WIDTH_MAX	64

enum by { BY_TOTAL, BY_DIMM, BY_DEVICE, BY_SOCKET, BY_CPU, BY_BANK, BY_SEVERITY, BY_ADDRESS };

static const char * const by_names[] = {
	"total", "dimm", "device", "socket", "cpu", "bank", "severity", "page",
};

struct tally {
	enum by by;
	int socket;			/* of a bank */
	__u64 key;
	const char *name;		/* in place of @key */
	__u64 count, uncorrected, counted, first, last;
};

static int compare_keys(const void *a, const void *b)
{
	const struct tally *x = a, *y = b;

	return compare(x->by, y->by) ?: compare(x->socket, y->socket) ?: compare(x->key, y->key) ?:
	       (x->name == y->name ? 0 : strcmp(x->name, y->name));
}

static int compare_counts(const void *a, const void *b)
{
	const struct tally *x = *(struct tally *const *)a, *y = *(struct tally *const *)b;

	return compare(x->by, y->by) ?: compare(y->count, x->count) ?: compare_keys(x, y);
}

static struct tally *tally_for(struct summary *summary, struct tally key)
{
	struct tally *new, **found = tfind(&key, &summary->tree, compare_keys);

	if (found)
		return *found;
	new = must(malloc(sizeof(*new)));
	*new = key;
	must(tsearch(new, &summary->tree, compare_keys));
	*append(summary->tallies, summary->nr_tallies) = new;
	return new;
}

static void count(struct tally *tally, __u64 realtime, const struct hw_error *error)
{
	tally->count++;
	tally->counted += error->count ?: 1;
	tally->uncorrected += error->severity != CORRECTED;
	if (realtime && (!tally->first || realtime < tally->first))
		tally->first = realtime;
	tally->last = MAX(tally->last, realtime);
}

void summary_add(struct summary *summary, __u64 realtime, const struct hw_error *error)
{
	/* The CPU that logs the firmware's report has nothing to do with the error. */
	bool in_bank = error->way == BY_MCE;
	const struct {
		bool known;
		struct tally key;
	} groups[] = {
		{ true,			{ BY_TOTAL } },
		{ error->dimm,		{ BY_DIMM, .name = error->dimm } },
		{ error->device,	{ BY_DEVICE, .name = error->device } },
		{ error->socket != NOT_KNOWN, { BY_SOCKET, .key = error->socket } },
		{ in_bank,		{ BY_CPU, .key = error->cpu } },
		{ error->bank != NOT_KNOWN, { BY_BANK, error->socket, error->bank } },
		{ true,			{ BY_SEVERITY, .key = error->severity } },
		{ error->page,		{ BY_ADDRESS, .key = error->page } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(groups) && is_error(error); i++)
		if (groups[i].known)
			count(tally_for(summary, groups[i].key), realtime, error);
}

void summary_add_loss(struct summary *summary, const struct perfbuf_item *item)
{
	*(item->type == PERFBUF_DAMAGED ? &summary->damaged : &summary->lost) += item->count;
	summary->uncorrected_least += item->uncorrected_least;
	summary->uncorrected_most += item->uncorrected_most;
}

static void json_tally(const struct summary *summary, const struct tally *tally)
{
	const char *name = by_names[tally->by];

	json_begin("summary");
	json_string("by", name);
	if (tally->by == BY_BANK && tally->socket != NOT_KNOWN)
		json_uint("socket", tally->socket);
	if (tally->by == BY_SEVERITY || tally->name)
		json_string(name, tally->name ?: severity_name(tally->key));
	else if (tally->by == BY_ADDRESS)
		json_hex(name, tally->key);
	else if (tally->by != BY_TOTAL)
		json_uint(name, tally->key);
	json_uint("count", tally->count);
	json_uint("uncorrected", tally->uncorrected);
	json_uint("hardware_count", tally->counted);
	if (tally->by == BY_TOTAL) {
		json_uint("lost", summary->lost);
		json_uint("damaged", summary->damaged);
		json_uncorrected("lost_uncorrected", summary->uncorrected_least,
				 summary->uncorrected_most);
	}
	json_time("first", tally->first);
	json_time("last", tally->last);
	json_end();
}

static const char *words_of(const struct tally *tally, char *text)
{
	if (tally->by == BY_SEVERITY || tally->name)
		return tally->name ?: severity_name(tally->key);
	if (tally->by == BY_BANK && tally->socket != NOT_KNOWN)
		sprintf(text, "%llu of socket %d", tally->key, tally->socket);
	else
		sprintf(text, tally->by == BY_ADDRESS ? "0x%llx" : "%llu", tally->key);
	return text;
}

static void text_tally(const struct tally *tally, bool heading, size_t width)
{
	static const char * const headings[] = {
		"", "DIMM", "DEVICE", "SOCKET", "CPU", "BANK", "SEVERITY", "PAGE",
	};
	char text[48];

	if (heading)
		out_printf("\n%-*s %10s %12s  %-32s  %s\n", (int)width, headings[tally->by],
			   "ERRORS", "UNCORRECTED", "FIRST", "LAST");
	for (size_t n = out_name(words_of(tally, text)); n < width; n++)
		out_str(" ");
	out_printf(" %10llu %12llu  ", tally->count, tally->uncorrected);
	out_time(tally->first, 0);
	out_str("  ");
	out_time(tally->last, 0);
	out_str("\n");
}

static void text_total(const struct summary *summary, const struct tally *total)
{
	out_printf("%llu error%s, %llu not corrected; %llu more lost, %llu damaged", total->count,
		   total->count == 1 ? "" : "s", total->uncorrected, summary->lost,
		   summary->damaged);
	if (summary->lost || summary->damaged) {
		out_printf("; %llu missing in all", summary->lost + summary->damaged);
		out_uncorrected(summary->uncorrected_least, summary->uncorrected_most);
	}
	out_str("\n");
}

void summary_print(struct summary *summary)
{
	const struct tally *total = tally_for(summary, (struct tally){ BY_TOTAL });
	struct tally **tallies = summary->tallies;
	size_t width = NAME_WIDTH_MIN;

	for (size_t i = 0; i < summary->nr_tallies; i++)
		width = MAX(width, MIN(strlen(tallies[i]->name ?: ""), NAME_WIDTH_MAX));
	sort(tallies, summary->nr_tallies, sizeof(*tallies), compare_counts);
	for (size_t i = 0; i < summary->nr_tallies; i++) {
		if (json_output)
			json_tally(summary, tallies[i]);
		else if (tallies[i] != total)
			text_tally(tallies[i], tallies[i]->by != tallies[i - 1]->by, width);
		else
			text_total(summary, total);
	}
	tdestroy(summary->tree, free);
	free(tallies);
	*summary = (struct summary){};
}
