// SPDX-License-Identifier: GPL-2.0
#include "source/scan.h"
#include "trace/exits.h"

void exits_add(struct exits *exits, const struct perfbuf_item *item)
{
	const struct perf_record_exit_name *named = (const void *)item->record;
	struct exit exit = { .time = item->time };

	if (!is_at_exit(item))
		return;
	if (record_body(item, PERF_RECORD_COMM, sizeof(*named) - sizeof(named->header))) {
		exit.name = intern("%.*s", (int)sizeof(named->comm), named->comm);
		exit.pid = named->pid;
		exit.tid = named->tid;
		exit.age = named->age;
	} else if (task_map_of_record(&exit.map, &exit.pid, item)) {
		exit.tid = exit.pid;
	} else {
		return;
	}
	*append(exits->list, exits->nr) = exit;
}

static int compare_exits(const void *a, const void *b)
{
	const struct exit *x = a, *y = b;

	return compare(x->tid, y->tid) ?: compare(x->time, y->time) ?: compare(!x->name, !y->name);
}

void exits_sort(struct exits *exits)
{
	sort(exits->list, exits->nr, sizeof(*exits->list), compare_exits);
}

const struct exit *exits_find(const struct exits *exits, __s32 tid, __u64 time)
{
	const struct exit key = { .tid = tid, .time = time, .name = "" }, *found;
	size_t at = lower_bound(&key, exits->list, exits->nr, sizeof(key), compare_exits);

	found = at < exits->nr ? &exits->list[at] : NULL;
	if (!found || found->tid != tid || !found->name)
		return NULL;

	/* A younger task has only been given the same number. The two clocks drift apart. */
	return !time || found->time - time <= found->age + found->age / 1000 ? found : NULL;
}

const struct exit *exits_next_map(const struct exits *exits, const struct exit *exit)
{
	const struct exit *next = exit + 1;

	if (next == exits->list + exits->nr || next->tid != exit->tid || next->name)
		return NULL;
	return next;
}
