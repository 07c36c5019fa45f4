// SPDX-License-Identifier: GPL-2.0
/* perfbuf journal: each hardware error into systemd's journal, once. */
#include <syslog.h>

#include "cmd/cmd.h"
#include "errors/witness.h"
#include "export/journal.h"
#include "source/boot.h"
#include "source/machine.h"
#include "view/buffer.h"
#include "view/mce.h"
#include "view/ras.h"

struct sender {
	struct machine machine;
	struct journal journal;
	struct witnesses witnesses;
	struct {
		struct perfbuf_stream *stream;
		size_t nr_placed;	/* buffers that it knows where to start in */
	} of[ARRAY_SIZE(((struct machine *)NULL)->list)];
	__u64 *boots;			/* whose places are loaded */
	size_t nr_boots;
};

static int priority_of(const struct hw_error *error)
{
	static const int priorities[] = {
		[INFO] = LOG_NOTICE, [CORRECTED] = LOG_WARNING, [DEFERRED] = LOG_ERR,
		[UNCORRECTED] = LOG_ERR, [FATAL] = LOG_CRIT,
	};

	return error->way == BY_KILL ? LOG_ERR : priorities[error->severity];
}

static struct journal_place *place_of(struct sender *sender, const struct perfbuf_buffer *buffer)
{
	size_t i = 0;

	while (i < sender->nr_boots && sender->boots[i] != boot_number(buffer))
		i++;
	if (i == sender->nr_boots) {
		if (!journal_load(&sender->journal, boot_id_of(buffer).text))
			finish(false);
		*append(sender->boots, sender->nr_boots) = boot_number(buffer);
	}
	return journal_place(&sender->journal, buffer);
}

/* @cursor is where its buffer stands after it. */
static void send_item(struct sender *sender, const struct perfbuf_item *item,
		      struct perfbuf_cursor cursor)
{
	struct journal_place *place = place_of(sender, item->buffer);
	int priority = item->uncorrected_most ? LOG_ERR : LOG_WARNING;

	char *line __free(free) = NULL;
	struct hw_error error;
	bool is_record = error_read(&error, item);
	unsigned int ways = is_record ? witnesses_ask(&sender->witnesses, item, &error) : 0;

	place->cursor = cursor;
	place->untold = true;

	/* By the next boot, the report that stood for this one may have left the kernel. */
	if (is_record && !ways && error.at_boot &&
	    !journal_send(&sender->journal, "an error of an earlier boot was found again at boot",
			  LOG_DEBUG, boot_id_of(item->buffer).text, NULL))
		finish(false);
	if (is_record && !ways)
		return;

	if (is_record)
		(item->buffer->kind == PERFBUF_MCE ? print_mce : print_ras)(item, &error, ways);
	else
		print_loss(item);
	line = out_take_line();
	if (!journal_send(&sender->journal, line, is_record ? priority_of(&error) : priority,
			  boot_id_of(item->buffer).text, is_record ? &error : NULL))
		finish(false);
}

static void send_stand_ins(struct sender *sender, const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_stand_ins; i++) {
		struct perfbuf_item item = stand_in_loss(log->stand_ins[i]);

		if (holds_errors(item.buffer) &&
		    item.count > place_of(sender, item.buffer)->cursor.dropped)
			send_item(sender, &item, (struct perfbuf_cursor){ .dropped = item.count });
	}
}

static size_t index_of(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer)
{
	size_t i = 0;

	while (log->buffers[i] != buffer)
		i++;
	return i;
}

static void send_news(struct sender *sender, const struct error_log *each)
{
	typeof(*sender->of) *own = &sender->of[each - sender->machine.list];
	struct perfbuf_log *log = each->log;
	const struct perfbuf_item *item;
	int ret;

	own->stream = own->stream ?: must(perfbuf_stream_new(log, holds_errors));
	for (; own->nr_placed < log->nr_buffers; own->nr_placed++)
		if (holds_errors(log->buffers[own->nr_placed]) &&
		    perfbuf_stream_seek(own->stream, own->nr_placed,
					&place_of(sender, log->buffers[own->nr_placed])->cursor))
			finish(log_fail(log));

	ret = perfbuf_stream_refresh(own->stream);
	witnesses_refresh(&sender->witnesses);
	while (ret >= 0 && (ret = perfbuf_stream_next(own->stream, &item)) > 0)
		if (item->type != PERFBUF_GAP && item->type != PERFBUF_STATE)
			send_item(sender, item,
				  perfbuf_stream_tell(own->stream, index_of(log, item->buffer)));
	if (ret)
		finish(log_fail(log));
}

static void journal(int argc, char **argv)
{
	static const struct option options[] = {
		{ "follow",	no_argument,	NULL, 'f' },
		{ "help",	no_argument,	NULL, 'h' },
		{}
	};
	struct follower *follower = NULL;
	struct sender sender = {};
	struct machine *machine = &sender.machine;
	bool follow = false, ended;
	void *next;

	while (next_option(argc, argv, "f", options) != -1)
		follow = true;
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);

	machine_open(machine);
	if (!machine->nr && !machine->failed)
		die("this kernel has no mce log and no ras log");
	if (follow && !machine_follow(machine, &follower))
		finish(false);

	sender.witnesses.following = true;
	for (size_t i = 0; i < machine->nr; i++)
		witnesses_add(&sender.witnesses, machine->list[i].log);
	for (size_t i = 0; i < machine->nr; i++) {
		send_stand_ins(&sender, machine->list[i].log);
		send_news(&sender, &machine->list[i]);
	}
	if (!follow || !machine->recording)
		finish(!machine->failed);

	while (follow_wait(follower, &next, &ended) && next)
		send_news(&sender, next);
	finish(false);
}

const struct command journal_command = {
	.name = "journal",
	.synopsis = "[--follow]",
	.help = "Send systemd's journal each hardware error that it does not have yet, the last\n"
		"boot's too, at the level of its severity.\n"
		"  -f, --follow        go on as errors come\n",
	.run = journal,
};
