// SPDX-License-Identifier: GPL-2.0
#include "trace/tasks.h"
#include "view/sample_names.h"

static void read_history(struct sample_names *names)
{
	struct perfbuf_log *log = (struct perfbuf_log *)names->kernel.log;
	struct recording *recording = &names->recording;
	bool wanted = false;

	names->tried = true;
	for (size_t i = 0; i < log->nr_buffers; i++)
		wanted |= has_tasks(log->buffers[i]);
	if (!wanted || log->process)
		return;

	recording_init(recording, log, names->kernel.options);
	recording->records = must(perfbuf_stream_new(log, NULL));
	if (!perfbuf_stream_refresh(recording->records))
		names->history = history_read(recording);
}

static struct history *history_for(struct sample_names *names, const struct perfbuf_item *item)
{
	if (names->history && !history_reach(names->history, item->time)) {
		history_free(names->history);
		recording_close(&names->recording);
		names->history = NULL;
		names->tried = false;
	}
	if (!names->tried)
		read_history(names);
	return names->history;
}

const char *sample_task(struct sample_names *names, const struct perfbuf_item *item)
{
	if (item->tid != -1 && history_for(names, item))
		return history_name(names->history, item->tid, item->time);
	return "";
}

struct place sample_place(struct sample_names *names, const struct perfbuf_item *item,
			  __u64 address, bool returned_to)
{
	struct place place = { address - returned_to };

	if (is_kernel_address(address)) {
		place.symbol = kernel_names_find(&names->kernel, place.address);
		place.offset = place.symbol ? place.address - place.symbol->start : 0;
	} else if (names->process) {
		if (!process_code_was_other(names->process, place.address, item->time))
			process_code_name(names->process, &place);
	} else if (history_for(names, item)) {
		mapping_name(history_mapping(names->history, item->pid, item->time, place.address),
			     &place);
	}
	place.address = address;
	place.offset += returned_to;
	return place;
}
