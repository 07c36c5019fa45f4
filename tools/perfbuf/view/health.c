// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "view/buffer.h"
#include "view/error.h"
#include "view/health.h"

static const char * const verdicts[] = { "healthy", "warning", "failing", "unknown" };

static void out_date(__u64 realtime)
{
	time_t seconds = realtime / NSEC_PER_SEC;
	char text[40];
	struct tm tm;

	strftime(text, sizeof(text), "%F %R", localtime_r(&seconds, &tm));
	out_str(text);
}

static void out_period(const struct health *health)
{
	if (!health->since)
		return out_printf("in the last %llu days", (health->now - health->from) / DAY);
	out_str("since ");
	out_date(health->since);
}

/* A monitoring system shows only this line. */
static void text_verdict(const struct health *health)
{
	out_printf("%s: ", verdicts[health->verdict]);
	for (size_t i = 0; i < MIN(health->nr_named, 3); i++) {
		out_str(i ? "; " : "");
		out_name(health->parts[i].name);
		out_str(health->parts[i].verdict < health->verdict ? " (warning)" : "");
	}
	if (health->nr_named > 3)
		out_printf("; and %zu more", health->nr_named - 3);

	if (health->verdict == CANNOT_TELL) {
		out_str("no part is known to fail, but the logs could not all be read");
	} else if (!health->nr_named) {
		if (health->recent)
			out_printf("%llu corrected error%s ", health->recent,
				   health->recent == 1 ? "" : "s");
		else
			out_str(health->lost.count ? "no error on record " : "no hardware errors ");
		out_period(health);
		out_str(health->recent ? ", too few to name a part" : "");
		if (health->total > health->recent)
			out_printf("; %llu before that", health->total - health->recent);
		if (health->old_uncorrected)
			out_uncorrected(health->old_uncorrected, health->old_uncorrected);
	}
	if (health->lost.count) {
		out_printf("; %llu record%s lost", health->lost.count,
			   health->lost.count == 1 ? "" : "s");
		out_uncorrected(health->lost.uncorrected_least, health->lost.uncorrected_most);
	}
	out_str("\n");
}

static void text_part(const struct part *part)
{
	const char *separator = "";

	out_str("\n");
	out_name(part->name);
	out_printf(": %s, because ", verdicts[part->verdict]);
	out_name(part->reason);
	out_str("\n  errors  ");
	for (enum severity severity = FATAL; severity > INFO; severity--) {
		if (!part->total[severity])
			continue;
		out_printf("%s%llu %s", separator, part->total[severity], severity_name(severity));
		separator = ", ";
	}
	if (part->nr_pages)
		out_printf(", in %zu page%s", part->nr_pages, part->nr_pages == 1 ? "" : "s");
	out_str(", since ");
	out_date(part->first);
	out_printf("\n  trend   %s: %llu in the last day, ", part->trend, part->last_day);
	out_printf("%llu in the last week, %llu in the week before", part->last_week,
		   part->week_before);
	if (part->gravest && part->gravest != part->latest) {
		out_str("\n  gravest ");
		out_date(part->gravest->realtime ?: part->last);
		out_str(" ");
		out_error(&part->gravest->error);
	}
	out_str("\n  latest  ");
	out_date(part->last);
	out_str(" ");
	out_error(&part->latest->error);
	out_str("\n");
}

static void json_counts(const char *key, const __u64 *counts)
{
	json_open(key, '{');
	for (enum severity severity = CORRECTED; severity < NR_SEVERITIES; severity++)
		json_uint(severity_name(severity), counts[severity]);
	json_close('}');
}

static void json_part(const struct part *part)
{
	json_begin("part");
	json_string("name", part->name);
	json_string("status", verdicts[part->verdict]);
	if (part->reason)
		json_string("reason", part->reason);
	json_string("component", component_name(part->component));
	if (part->dimm)
		json_string("dimm", part->dimm);
	if (part->device)
		json_string("device", part->device);
	json_counts("total", part->total);
	json_counts("recent", part->recent);
	json_uint("pages", part->nr_pages);
	json_string("trend", part->trend);
	json_uint("last_day", part->last_day);
	json_uint("last_week", part->last_week);
	json_uint("week_before", part->week_before);
	json_time("first", part->first);
	json_time("last", part->last);
	json_string("error", part->latest->error.what);
	json_end();
}

static void json_verdict(const struct health *health)
{
	json_begin("health");
	json_string("status", verdicts[health->verdict]);
	json_time("since", health->from);
	json_uint("named", health->nr_named);
	json_uint("recent", health->recent);
	json_uint("total", health->total);
	json_uint("lost", health->lost.count);
	json_uncorrected("lost_uncorrected", health->lost.uncorrected_least,
			 health->lost.uncorrected_most);
	json_end();
}

void print_health(const struct health *health)
{
	(json_output ? json_verdict : text_verdict)(health);
	for (size_t i = 0; i < (json_output ? health->nr_parts : health->nr_named); i++)
		(json_output ? json_part : text_part)(&health->parts[i]);
}

/* All are gauges, since an archive forgets its oldest errors. */
static void begin_metric(const char *name, const char *help)
{
	out_printf("# HELP perfbuf_%s %s\n# TYPE perfbuf_%s gauge\n", name, help, name);
}

static void out_metric(const char *name, const char *help, __u64 value)
{
	begin_metric(name, help);
	out_printf("perfbuf_%s %llu\n", name, value);
}

/* What is safe inside a JSON string is so in a label. @severity may be NULL. */
static void out_sample(const char *name, const struct part *part, const char *severity, __u64 value)
{
	out_printf("perfbuf_%s{part=\"", name);
	out_json_escaped(part->name, strlen(part->name));
	out_printf("\",component=\"%s\"", component_name(part->component));
	if (severity)
		out_printf(",severity=\"%s\"", severity);
	out_printf("} %llu\n", value);
}

void print_metrics(const struct health *health)
{
	const struct part *parts = health->parts;

	out_metric("health_status", "0 is healthy, 1 a warning, 2 failing and 3 unknown.",
		   health->verdict);
	out_metric("lost_errors", "Recent errors whose records were lost.", health->lost.count);
	out_metric("lost_uncorrected_errors", "At most so many of those were uncorrected.",
		   health->lost.uncorrected_most);
	if (!health->nr_parts)
		return;

	begin_metric("part_status", "0 is healthy, 1 a warning and 2 failing.");
	for (size_t i = 0; i < health->nr_parts; i++)
		out_sample("part_status", &parts[i], NULL, parts[i].verdict);
	begin_metric("part_errors", "All of a part's errors that are on record.");
	for (size_t i = 0; i < health->nr_parts; i++)
		for (enum severity severity = CORRECTED; severity < NR_SEVERITIES; severity++)
			out_sample("part_errors", &parts[i], severity_name(severity),
				   parts[i].total[severity]);
	begin_metric("part_last_error_timestamp_seconds", "When a part had its latest error.");
	for (size_t i = 0; i < health->nr_parts; i++)
		out_sample("part_last_error_timestamp_seconds", &parts[i], NULL,
			   parts[i].last / NSEC_PER_SEC);
}
