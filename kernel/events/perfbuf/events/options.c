// SPDX-License-Identifier: GPL-2.0
/*
 * The text of perfbuf.events=. All of this works before there is memory.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/ctype.h>
#include <linux/glob.h>
#include <linux/seq_buf.h>

#include "events.h"

#define SEPARATORS	", \t\r\n"
#define WORD_MAX	128
#define SAMPLE_HZ	10
#define SAMPLE_HZ_MAX	10000

/*
 * Who ran, what it was asked to do, and what the kernel said. None of these comes with
 * the timer's tick, which would let a CPU that spins erase how it got there.
 */
static const char *const defaults[] = {
	"printk:console", "sched:sched_switch", "sched:sched_process_exec",
	"workqueue:workqueue_execute_start", "irq:irq_handler_entry", "module:module_load",
	"initcall:initcall_start",
};

static void add_defaults(struct seq_buf *patterns)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(defaults); i++)
		seq_buf_putmem(patterns, defaults[i], strlen(defaults[i]) + 1);
}

static int parse_sample(struct events_options *options, const char *rest)
{
	options->sample_hz = SAMPLE_HZ;
	if (*rest && (*rest != '=' || kstrtouint(rest + 1, 10, &options->sample_hz)))
		return -EINVAL;
	return options->sample_hz && options->sample_hz <= SAMPLE_HZ_MAX ? 0 : -EINVAL;
}

static int parse_event(struct events_options *options, struct seq_buf *patterns, char *word)
{
	char *colon;

	for (char *c = word; *c; c++)
		*c = *c == '/' ? ':' : tolower(*c);

	if (str_has_prefix(word, "cpu-clock"))
		return parse_sample(options, word + strlen("cpu-clock"));

	if (!strcmp(word, "default")) {
		add_defaults(patterns);
		return 0;
	}

	colon = strchr(word, ':');
	if (word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_-:*?[]!")] ||
	    (colon && (colon == word || !colon[1] || strchr(colon + 1, ':'))))
		return -EINVAL;

	seq_buf_putmem(patterns, word, strlen(word) + 1);
	return 0;
}

/* Returns 0; -EINVAL, with the reason in the kernel's log; or -E2BIG. */
int events_options_parse(struct events_options *options, const char *text)
{
	struct seq_buf shown, patterns;
	char word[WORD_MAX];
	unsigned int nr = 0;
	size_t length;
	int err;

	memset(options, 0, sizeof(*options));
	seq_buf_init(&shown, options->text, sizeof(options->text));
	seq_buf_init(&patterns, options->patterns, sizeof(options->patterns) - 1);

	for (; *(text += strspn(text, SEPARATORS)); text += length, nr++) {
		length = strcspn(text, SEPARATORS);
		strscpy(word, text, min(length + 1, sizeof(word)));
		if (length >= sizeof(word))
			err = -EINVAL;
		else if (nr)
			err = parse_event(options, &patterns, word);
		else
			err = perf_buffer_parse_size(word, &options->size);
		if (err) {
			pr_warn("perfbuf.events=: '%s' is not %s\n", word,
				nr ? "SYSTEM:NAME, cpu-clock[=1..10000] or default" :
				     "a size up to 1G");
			return err;
		}
		seq_buf_printf(&shown, "%s%s", nr ? "," : "", word);
	}

	if (nr == 1)
		add_defaults(&patterns);
	if (!nr)
		pr_warn("perfbuf.events= needs a size\n");
	if (seq_buf_has_overflowed(&shown) || seq_buf_has_overflowed(&patterns))
		return -E2BIG;
	return nr ? 0 : -EINVAL;
}

/* As in ftrace, a pattern with no colon may be a system's name or an event's. */
bool events_pattern_matches(const char *pattern, const char *system, const char *name)
{
	char both[2 * WORD_MAX], *colon;

	snprintf(both, sizeof(both), "%.*s:%s", WORD_MAX, system, name);
	for (char *c = both; *c; c++)
		*c = tolower(*c);

	if (strchr(pattern, ':'))
		return glob_match(pattern, both);

	colon = strchr(both, ':');
	*colon = '\0';
	return glob_match(pattern, both) || glob_match(pattern, colon + 1);
}

bool events_options_match(const struct events_options *options, const char *system,
			  const char *name)
{
	for_each_pattern(pattern, options) {
		if (events_pattern_matches(pattern, system, name))
			return true;
	}
	return false;
}
