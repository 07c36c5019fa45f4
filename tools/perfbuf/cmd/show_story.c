// SPDX-License-Identifier: GPL-2.0
/* perfbuf show: what became of a boot. */
#include "cmd/show.h"
#include "view/story.h"
#include "view/verdict.h"

static void show_in_story(void *show, const struct perfbuf_item *item)
{
	show_item(show, item);
}

static bool tell_story(struct show *show, const struct story *story, struct kernel_lines *lines)
{
	const struct story_view view = {
		story, &show->code, show->samples, show->cpus, show->last, show->since,
		show_in_story, show
	};
	bool good = true;

	for (size_t i = 0; i < story->nr_logs; i++) {
		log_report_problems(story->logs[i]);
		good &= log_is_whole(story->logs[i]);
		sample_printer_add_log(show->samples, story->logs[i]);
		witnesses_add(&show->witnesses, story->logs[i]);
	}
	good &= print_cpus(&view, lines);
	show->cpus = NULL;
	return print_last_events(&view) && good;
}

void show_story(struct show *show, struct logs *logs)
{
	struct kernel_lines lines = { .options = &show->code };
	struct story story;

	story_gather(&story, logs);
	logs->failed |= !story_read(&story);
	lines.of = kernel_placed_by(&story.all);
	print_verdict(&story, &lines);
	if (json_output || show->all)
		return out_str(json_output ? "" : "\n");

	logs->failed |= !tell_story(show, &story, &lines);
	if (logs->nr > story.nr_logs)
		out_str("--all also shows the logs of other boots and incidents that are there\n");
	finish(!logs->failed);
}
