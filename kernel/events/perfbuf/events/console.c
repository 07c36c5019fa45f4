// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's messages, in a ring of their own that all CPUs share. Among the context
 * switches of a busy CPU they would last for less than a second.
 */
#include <linux/perf_log.h>
#include <linux/uio.h>

#include <trace/events/printk.h>
#include <uapi/linux/perf_buffer_fault.h>

#include "events.h"

struct console_record {
	struct perf_sealed_header	head;
	u32				msg;
	u32				reserved;
};

struct perf_buffer_source events_console_source __ro_after_init = {
	PERF_LOG_SOURCE("console", "printk:console", PERF_CONSOLE_TYPE),
	.shared	= true,
};

static void log_message(void *data, const char *text, size_t length)
{
	static const u64 zeros;
	struct events_console *console = data;
	struct perf_buffer *rb = perf_log_buffer(console->log, 0, console->ring);
	size_t size = length - (length && text[length - 1] == '\n');
	struct console_record record = { .msg = perf_log_locate(sizeof(record), size + 1) };
	struct kvec parts[] = {
		{ &record, sizeof(record) },
		{ (void *)text, size },
		{ (void *)&zeros, sizeof(zeros) - size % sizeof(zeros) },
	};

	/* The report of a crash is not to wait for a CPU that died with the ring locked. */
	if (rb && !(perf_buffer_state(rb) & (PERF_BUFFER_STATE_FROZEN | PERF_BUFFER_STATE_STOPPED)))
		perf_log_write_shared(console->log, console->ring, parts, ARRAY_SIZE(parts));
}

int events_console_start(struct events_console *console, struct perf_log *log, unsigned int ring)
{
	int err;

	*console = (struct events_console){ log, ring };
	err = register_trace_console(log_message, console);
	if (err)
		console->log = NULL;
	return err;
}

void events_console_stop(struct events_console *console)
{
	if (!console->log)
		return;

	unregister_trace_console(log_message, console);
	tracepoint_synchronize_unregister();
}

int __init events_console_init(void)
{
	static const struct perf_log_field fields[] __initconst = {
		PERF_LOG_FIELD("msg", struct console_record, msg, "__data_loc char[]"),
		{}
	};

	return perf_log_set_format(&events_console_source, fields, "\"%s\", __get_str(msg)");
}
