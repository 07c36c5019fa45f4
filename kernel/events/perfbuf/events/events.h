/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder share. */
#ifndef _PERFBUF_EVENTS_H
#define _PERFBUF_EVENTS_H

#include <linux/perf_log.h>

#define EVENTS_TEXT_MAX		1024
#define EVENTS_SOURCES_MAX	512

/* What perfbuf.events= asks for */
struct events_options {
	unsigned long	size;		/* of each CPU's main ring; 0: no log */
	unsigned int	sample_hz;	/* or 0 */
	char		text[EVENTS_TEXT_MAX];	/* as it is shown */

	/* "system:name" with wildcards, in lower case, each with a NUL; then one more NUL */
	char		patterns[2 * EVENTS_TEXT_MAX];
};

/* options.c */
int events_options_parse(struct events_options *options, const char *text);
bool events_pattern_matches(const char *pattern, const char *system, const char *name);
bool events_options_match(const struct events_options *options, const char *system,
			  const char *name);

#define for_each_pattern(pattern, options) \
	for (const char *pattern = (options)->patterns; *pattern; pattern += strlen(pattern) + 1)

/* console.c */
struct events_console {
	struct perf_log	*log;		/* while it records */
	unsigned int	ring;
};

extern struct perf_buffer_source events_console_source;

int events_console_init(void);
int events_console_start(struct events_console *console, struct perf_log *log, unsigned int ring);
void events_console_stop(struct events_console *console);

/* recorder.c */
void events_expect(const struct events_options *options);
int events_configure(const struct events_options *options);
int events_publish(void);
int events_show(char *page);

#endif /* _PERFBUF_EVENTS_H */
