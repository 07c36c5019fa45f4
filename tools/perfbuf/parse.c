// SPDX-License-Identifier: GPL-2.0
/* The values of options. */
#include <ctype.h>
#include <limits.h>
#include <time.h>

#include "main.h"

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

bool parse_size(const char *text, unsigned long long *size)
{
	static const char units[] = "kmg";
	const char *unit;

	text = digits(text, size);
	if (!text || !*text)
		return text;
	unit = strchr(units, tolower((unsigned char)*text));
	return unit && !text[1] &&
	       !__builtin_mul_overflow(*size, 1ULL << 10 * (unit - units + 1), size);
}

static const char *fraction(const char *text, __u64 *nsec)
{
	__u64 scale = NSEC_PER_SEC;

	*nsec = 0;
	if (*text != '.')
		return text;
	for (text++; isdigit((unsigned char)*text); text++) {
		scale /= 10;
		*nsec += (*text - '0') * scale;
	}
	return text;
}

static bool parse_age(const char *text, __u64 *realtime)
{
	static const unsigned int seconds[] = { 1, 60, 3600, 86400 };
	static const char units[] = "smhd";
	unsigned long long age;
	struct timespec now;
	const char *unit;

	text = digits(text + (*text == '-'), &age);
	unit = text && *text && !text[1] ? strchr(units, *text) : NULL;
	if (!unit || __builtin_mul_overflow(age, seconds[unit - units] * NSEC_PER_SEC, &age))
		return false;
	clock_gettime(CLOCK_REALTIME, &now);
	*realtime = now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
	*realtime -= MIN(age, *realtime);
	return true;
}

static bool parse_date(const char *text, long long *seconds, __u64 *nsec)
{
	struct tm tm = { .tm_isdst = -1 }, check;
	long offset;

	text = strptime(text, "%Y-%m-%d", &tm);
	if (text && (*text == 'T' || *text == ' '))
		text = strptime(text + 1, "%H:%M", &tm);
	if (text && *text == ':')
		text = strptime(text, ":%S", &tm);
	if (!text)
		return false;

	/* There is no 30 February. */
	check = tm;
	timegm(&check);
	if (check.tm_mon != tm.tm_mon)
		return false;

	text = fraction(text, nsec);
	if (!*text) {
		*seconds = mktime(&tm);
		return true;
	}
	text = strptime(text, " %z", &tm);
	offset = tm.tm_gmtoff;
	*seconds = timegm(&tm) - offset;
	return text && !*text;
}

bool parse_time(const char *text, __u64 *realtime)
{
	unsigned long long stamp = 0;
	long long seconds;
	__u64 nsec;

	if (*text == '@') {
		text = digits(text + 1, &stamp);
		if (!text || *fraction(text, &nsec))
			return false;
	} else if (parse_date(text, &seconds, &nsec)) {
		stamp = MAX(seconds, 0);
	} else {
		return parse_age(text, realtime);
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
