// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>

#include "util/parse.h"

#define ZONE_DIRECTORY	"/usr/share/zoneinfo"
#define DAY		(86400 * NSEC_PER_SEC)

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Returns what follows @word, in either case, and the spaces around it; or NULL. */
static const char *skip_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	text = skip_spaces(text);
	if (strncasecmp(text, word, length) || isalpha((unsigned char)text[length]))
		return NULL;
	return skip_spaces(text + length);
}

static bool is_word(const char *text, const char *word)
{
	text = skip_word(text, word);
	return text && !*text;
}

bool is_off(const char *text)
{
	return is_word(text, "off") || is_word(text, "none") || is_word(text, "no");
}

/* Returns what follows the digits, or NULL. */
static const char *digits(const char *text, unsigned long long *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return errno ? NULL : end;
}

bool parse_number(const char *text, unsigned long long max, unsigned long long *value)
{
	text = digits(text, value);
	return text && !*text && *value <= max;
}

/* Returns what follows the decimal places, if there are any. */
static const char *fraction(const char *text, __u64 *billionths)
{
	__u64 scale = NSEC_PER_SEC;

	*billionths = 0;
	if (*text != '.')
		return text;
	for (text++; isdigit((unsigned char)*text); text++) {
		scale /= 10;
		*billionths += (*text - '0') * scale;
	}
	return text;
}

/* A number such as 1.5, which a unit follows */
struct amount {
	unsigned long long whole;
	__u64 billionths;
};

static const char *scan_amount(const char *text, struct amount *amount)
{
	text = digits(skip_spaces(text), &amount->whole);
	return text ? skip_spaces(fraction(text, &amount->billionths)) : NULL;
}

/* Add @amount times @unit, rounded up, to @total. False if that overflows. */
static bool add_amount(unsigned long long *total, const struct amount *amount, __u64 unit)
{
	__u64 whole, part = unit / NSEC_PER_SEC * amount->billionths +
			    howmany(unit % NSEC_PER_SEC * amount->billionths, NSEC_PER_SEC);

	return !__builtin_mul_overflow(amount->whole, unit, &whole) &&
	       !__builtin_add_overflow(*total, whole, total) &&
	       !__builtin_add_overflow(*total, part, total);
}

/* K, KB and KiB are all 1024, as they are to the kernel. */
bool parse_size(const char *text, unsigned long long *size)
{
	static const char prefixes[] = "kmgt";
	struct amount amount;
	const char *prefix;
	__u64 unit = 1;

	*size = 0;
	if (is_off(text))
		return true;
	text = scan_amount(text, &amount);
	if (!text)
		return false;
	prefix = *text ? strchr(prefixes, tolower((unsigned char)*text)) : NULL;
	if (prefix) {
		unit <<= 10 * (prefix - prefixes + 1);
		text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
	} else if (amount.billionths) {
		return false;
	}
	return (!*skip_spaces(text) || is_word(text, "b") || is_word(text, "bytes")) &&
	       add_amount(size, &amount, unit);
}

/* The units of systemd.time(7). Returns what follows the one at @text, or NULL. */
static const char *scan_time_unit(const char *text, __u64 *nsec)
{
	static const struct {
		__u64 nsec;
		const char *names[6];
	} units[] = {
		{ 1000,			{ "us", "usec" } },
		{ 1000000,		{ "ms", "msec" } },
		{ NSEC_PER_SEC,		{ "s", "sec", "secs", "second", "seconds" } },
		{ 60 * NSEC_PER_SEC,	{ "m", "min", "mins", "minute", "minutes" } },
		{ 3600 * NSEC_PER_SEC,	{ "h", "hr", "hrs", "hour", "hours" } },
		{ DAY,			{ "d", "day", "days" } },
		{ 7 * DAY,		{ "w", "week", "weeks" } },
		{ DAY / 48 * 1461,	{ "month", "months" } },
		{ DAY / 4 * 1461,	{ "y", "year", "years" } },
	};

	/* Only here does the case matter. */
	if (*text == 'M' && skip_word(text, "m")) {
		scan_time_unit("month", nsec);
		return skip_word(text, "m");
	}
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		*nsec = units[i].nsec;
		for (const char *const *name = units[i].names; *name; name++)
			if (skip_word(text, *name))
				return skip_word(text, *name);
	}
	return NULL;
}

/* Such as "2h", "-90 min", "1h 30min ago" or "+5s" */
static bool parse_age(const char *text, __u64 now, __u64 *realtime)
{
	bool ahead = *text == '+';
	unsigned long long span = 0;
	struct amount amount;
	__u64 unit;

	text += ahead || *text == '-';
	do {
		text = scan_amount(text, &amount);
		text = text ? scan_time_unit(text, &unit) : NULL;
		if (!text || !add_amount(&span, &amount, unit))
			return false;
	} while (isdigit((unsigned char)*text));
	*realtime = ahead ? now + MIN(span, ULLONG_MAX - now) : now - MIN(span, now);
	return !*text || (!ahead && is_word(text, "ago"));
}

/* A time as a calendar and a clock give it */
struct date {
	struct tm tm;
	__u64 nsec;
	bool has_day, has_year;
	int days_ahead;			/* of today, unless it @has_day */
	int weekday;			/* or -1 */
	const char *zone;		/* empty for the local one */
};

/* These two return what follows their part, which may be absent. */
static const char *scan_day(const char *text, struct date *date)
{
	static const char * const words[] = { "yesterday", "today", "tomorrow" };
	static const char * const layouts[] = {
		"%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d %b", "%b %d"
	};
	struct tm tm = date->tm;
	const char *rest;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		date->days_ahead = (int)i - 1;
		if (skip_word(text, words[i]))
			return skip_word(text, words[i]);
	}
	date->days_ahead = 0;

	rest = strptime(text, "%a", &tm);
	date->weekday = rest ? tm.tm_wday : -1;
	rest = rest ? skip_spaces(rest + (*rest == ',')) : text;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		const char *end = strptime(rest, layouts[i], &tm);

		/* In "May 1 13:00", 13 is no year. */
		date->has_year = strchr(layouts[i], 'Y');
		if (!end || (date->has_year && tm.tm_year + 1900 < 1000))
			continue;
		date->tm = tm;
		date->has_day = true;
		return skip_word(end, "t") ?: skip_spaces(end);
	}
	return text;
}

static const char *scan_clock(const char *text, struct date *date)
{
	static const char * const layouts[] = {
		"%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M"
	};

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		struct tm tm = date->tm;
		const char *end = strptime(text, layouts[i], &tm);

		/* "America/Lima" does not start with "am". */
		if (!end || (strchr(layouts[i], 'p') && isalpha((unsigned char)*end)))
			continue;
		date->tm = tm;
		return skip_spaces(strchr(layouts[i], 'S') ? fraction(end, &date->nsec) : end);
	}
	return text;
}

/* The value of TZ for "UTC", "+02:00", "Europe/Berlin" and so on; or NULL. */
static char *zone_setting(const char *zone)
{
	char *path = xasprintf("%s/%s", ZONE_DIRECTORY, zone);
	struct tm tm = {};
	const char *end = strptime(zone, "%z", &tm);
	long minutes = labs(tm.tm_gmtoff) / 60;
	struct stat st;
	bool named = !stat(path, &st) && S_ISREG(st.st_mode);

	free(path);
	if (is_word(zone, "utc") || is_word(zone, "gmt") || is_word(zone, "z"))
		return xasprintf("UTC0");
	/* TZ counts westward. */
	if (end && !*end)
		return xasprintf("UTC%c%ld:%ld", tm.tm_gmtoff < 0 ? '+' : '-',
			      minutes / 60, minutes % 60);
	return named ? xasprintf(":%s", zone) : NULL;
}

/* In the zone that TZ names. A part that @date lacks is today's; a year, the last that fits. */
static bool resolve_date(const struct date *date, time_t now, time_t *seconds)
{
	struct tm tm = date->tm, today, check;

	tzset();
	localtime_r(&now, &today);
	if (!date->has_day) {
		tm.tm_year = today.tm_year;
		tm.tm_mon = today.tm_mon;
		tm.tm_mday = today.tm_mday + date->days_ahead;
	} else if (!date->has_year) {
		int order = compare(tm.tm_mon, today.tm_mon) ?: compare(tm.tm_mday, today.tm_mday);

		tm.tm_year = today.tm_year - (order > 0);
	}

	/* There is no 30 February. */
	check = (struct tm){ .tm_year = tm.tm_year, .tm_mon = tm.tm_mon, .tm_mday = tm.tm_mday };
	timegm(&check);
	if (date->has_day && (check.tm_mon != tm.tm_mon ||
			      (date->weekday >= 0 && date->weekday != check.tm_wday)))
		return false;
	*seconds = mktime(&tm);
	return true;
}

static bool resolve_in_zone(struct date *date, time_t now, time_t *seconds)
{
	char *setting, *local;
	bool good;

	tzset();
	if (!*date->zone)
		return resolve_date(date, now, seconds);
	/* The local zone's own abbreviations, such as CET and CEST */
	for (int summer = 0; summer < 2; summer++) {
		if (!is_word(date->zone, tzname[summer]))
			continue;
		date->tm.tm_isdst = summer;
		return resolve_date(date, now, seconds);
	}

	setting = zone_setting(date->zone);
	if (!setting)
		return false;
	local = getenv("TZ") ? xasprintf("%s", getenv("TZ")) : NULL;
	setenv("TZ", setting, 1);
	good = resolve_date(date, now, seconds);
	if (local)
		setenv("TZ", local, 1);
	else
		unsetenv("TZ");
	tzset();
	free(local);
	free(setting);
	return good;
}

/* A day, a time of day or both, and perhaps a zone */
static bool parse_date(const char *text, time_t now, time_t *seconds, __u64 *nsec)
{
	struct date date = { .tm.tm_isdst = -1 };

	date.zone = scan_clock(scan_day(text, &date), &date);
	*nsec = date.nsec;
	return date.zone != text && resolve_in_zone(&date, now, seconds);
}

/* Such as 01/02/2024, 1.2.24 or 24-02-01 */
bool is_ambiguous_date(const char *text)
{
	unsigned int last;

	return sscanf(text, "%*2u%*1[-/.]%*2u%*1[-/.]%u", &last) == 1;
}

/* What journalctl takes for --since, and an age with no sign. */
bool parse_time(const char *text, __u64 *realtime)
{
	unsigned long long stamp = 0;
	struct timespec now;
	time_t seconds;
	__u64 nsec;

	text = skip_spaces(text);
	if (is_ambiguous_date(text))
		return false;
	clock_gettime(CLOCK_REALTIME, &now);
	*realtime = now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
	if (*text == '@') {
		text = digits(text + 1, &stamp);
		if (!text || *skip_spaces(fraction(text, &nsec)))
			return false;
	} else if (parse_date(text, now.tv_sec, &seconds, &nsec)) {
		stamp = MAX(seconds, 0);
	} else {
		return is_word(text, "now") || parse_age(text, *realtime, realtime);
	}
	*realtime = stamp < ULLONG_MAX / NSEC_PER_SEC ? stamp * NSEC_PER_SEC + nsec : ULLONG_MAX;
	return true;
}

/* 1 if @cpu is in a list such as "0,2-3", 0 if not, -1 if that is no list. */
static int scan_cpu_list(const char *list, long long cpu)
{
	unsigned long long first, last;
	bool found = false;

	do {
		list = digits(list, &first);
		if (!list)
			return -1;
		last = first;
		if (*list == '-')
			list = digits(list + 1, &last);
		if (!list || last < first || last > INT_MAX)
			return -1;
		found |= cpu >= (long long)first && cpu <= (long long)last;
	} while (*list++ == ',');
	return list[-1] ? -1 : found;
}

bool cpu_list_valid(const char *list)
{
	return scan_cpu_list(list, 0) >= 0;
}

bool cpu_list_has(const char *list, long long cpu)
{
	return scan_cpu_list(list, cpu) > 0;
}
