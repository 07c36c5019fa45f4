// SPDX-License-Identifier: GPL-2.0
/* Be a caller that believes the library: touch all that it gives, and check what it promises. */
#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <unistd.h>

#include <lib/internal.h>

#include "fuzz.h"

/* No mutation would get past a checksum. The seeds have 0 for theirs. */
unsigned long crc32(unsigned long crc, const void *bytes, unsigned int size)
{
	use_bytes(bytes, size);
	return 0;
}

/* There is no writer to wait for. */
int usleep(useconds_t time)
{
	return 0;
}

void use_bytes(const void *bytes, size_t size)
{
	assert(!__asan_region_is_poisoned((void *)bytes, size));
}

void use_string(const char *string)
{
	if (string)
		use_bytes(string, strlen(string) + 1);
}

/* No input is large enough to be a reason for ENOMEM. */
void use_failure(void)
{
	assert(errno > 0 && errno != ENOMEM && *perfbuf_error());
}

#define is_terminated(array)	memchr(array, '\0', sizeof(array))

static void use_descriptor(const struct perfbuf_buffer *buffer)
{
	assert(is_terminated(buffer->desc.release) && is_terminated(buffer->desc.machine));
	assert(is_terminated(buffer->thread.comm));
	assert(buffer->desc.build_id_size <= sizeof(buffer->desc.build_id));
	for (size_t i = 0; i < buffer->nr_modules; i++)
		assert(is_terminated(buffer->modules[i].name));
	for (size_t i = 0; i < buffer->nr_events; i++) {
		const struct perfbuf_event *event = buffer->events[i];

		assert(event->name && event->pmu);
		use_string(event->name);
		use_string(event->pmu);
		use_string(event->format);
		use_string(event->filter);
	}
}

static bool is_within(const struct perf_event_header *record, const void *part, __u64 size)
{
	size_t offset = part - (const void *)record;

	return offset <= record->size && size <= record->size - offset;
}

/* The reader has a shorter way for a run of samples, which must come to the same. */
static void check_parse(const struct perfbuf_item *item)
{
	const struct perf_desc_buffer *desc = &item->buffer->desc;
	struct perfbuf_item again = {
		.buffer = item->buffer, .cpu = desc->cpu, .pid = desc->pid, .tid = desc->tid,
	};

	assert(perfbuf__parse(&again, item->record) && again.event == item->event);
	assert(again.time == item->time && again.realtime == item->realtime);
	assert(again.cpu == item->cpu && again.pid == item->pid && again.tid == item->tid);
	assert(again.ip == item->ip && again.addr == item->addr && again.period == item->period);
	assert(again.raw == item->raw && again.raw_size == item->raw_size);
}

static void use_item(const struct perfbuf_item *item)
{
	const struct perf_event_header *record = item->record;
	struct perfbuf_mce mce;

	assert((item->type == PERFBUF_RECORD) == !!record);
	if (item->type == PERFBUF_GAP)
		use_bytes(item->gap, sizeof(*item->gap));
	if (!record)
		return;
	use_bytes(record, record->size);
	check_parse(item);
	assert(item->event && item->body_size >= sizeof(*record));
	assert(item->body_size <= record->size);
	assert(!item->raw || is_within(record, item->raw, item->raw_size));
	assert(!item->callchain || is_within(record, item->callchain, item->callchain_nr * 8));
	if (perfbuf_item_mce(item, &mce))
		assert(sizeof(struct perf_mce_record) + mce.known <= record->size);
}

/* A hash of the records that were delivered, in their order */
static void tally(__u64 *sum, const struct perf_event_header *record)
{
	use_bytes(record, record->size);
	*sum = *sum * 31 + ((const __u64 *)record)[record->size / 8 - 1] + record->size;
}

/* With @batches, the quick way wherever it is open. Returns 0 if nothing came. */
static __u64 use_stream(struct perfbuf_stream *stream, bool batches)
{
	const struct perf_event_header *const *records;
	ssize_t nr, ret = perfbuf_stream_refresh(stream);
	const struct perfbuf_item *item;
	__u64 sum = 0, type;

	while (ret >= 0 && (ret = perfbuf_stream_next(stream, &item)) > 0) {
		use_item(item);
		if (!item->record)
			continue;
		tally(&sum, item->record);
		type = item->event->attr.sample_type;
		while (batches && (nr = perfbuf_stream_next_batch(stream, type, &records)) > 0)
			for (ssize_t i = 0; i < nr; i++)
				tally(&sum, records[i]);
	}
	if (ret)
		use_failure();
	return ret ? 0 : sum;
}

static void use_batches(struct perfbuf_buffer *buffer)
{
	struct perfbuf_reader *reader = perfbuf_reader_new(buffer, NULL);
	const struct perf_event_header *const *records;
	ssize_t ret = perfbuf_reader_refresh(reader, NULL) ?: 1;
	struct perfbuf_item item;

	while (ret > 0) {
		ret = perfbuf_reader_next_batch(reader, &records);
		for (ssize_t i = 0; i < ret; i++)
			use_bytes(records[i], records[i]->size);
		ret = ret ?: perfbuf_reader_next(reader, &item);
	}
	perfbuf_reader_free(reader);
}

void use_aux(struct perfbuf_buffer *buffer)
{
	struct perfbuf_aux *aux = perfbuf_aux_open(buffer);
	static char block[64 << 10];
	__u64 size;

	if (!aux) {
		use_failure();
		return;
	}
	size = aux->size + aux->doubtful;
	assert(aux->size <= size && size <= buffer->aux_size);
	for (__u64 at = 0; at < size; at += sizeof(block))
		assert(!perfbuf_aux_read(aux, block, at, MIN(size - at, sizeof(block))));
	perfbuf_aux_close(aux);
}

void use_log(struct perfbuf_log *log)
{
	struct perfbuf_stream *stream = perfbuf_stream_new(log, NULL);
	__u64 sum = use_stream(stream, false);

	/* No record comes twice, and the same come in batches. */
	if (sum) {
		assert(!use_stream(stream, false));
		perfbuf_stream_free(stream);
		stream = perfbuf_stream_new(log, NULL);
		assert(use_stream(stream, true) == sum);
	}
	perfbuf_stream_free(stream);

	for (size_t i = 0; i < log->nr_buffers; i++) {
		use_descriptor(log->buffers[i]);
		if (sum)
			use_batches(log->buffers[i]);
		if (log->buffers[i]->aux_size)
			use_aux(log->buffers[i]);
	}
	for (size_t i = 0; i < log->nr_problems; i++)
		assert(log->problems[i].error > 0 && log->problems[i].error != ENOMEM);
}

static void on_symbol(void *context, __u64 address, char type, const char *name, const char *module)
{
	use_string(name);
	use_string(module);
}

static void on_module(void *context, const char *name, __u64 start, __u64 size)
{
	use_string(name);
}

static void on_task(void *context, __s32 pid, __s32 tid, const char *name)
{
	use_string(name);
}

void use_dump(const char *path)
{
	const struct perfbuf_dump_visitor visitor = { on_symbol, on_module, on_task, NULL };
	struct perfbuf_dump *dump = perfbuf_dump_open(path);

	if (!dump) {
		use_failure();
		return;
	}
	for (size_t i = 0; i < dump->nr_logs; i++)
		use_log(dump->logs[i]);
	if (perfbuf_dump_kallsyms(dump, &visitor))
		use_failure();
	if (perfbuf_dump_modules(dump, &visitor))
		use_failure();
	if (perfbuf_dump_tasks(dump, &visitor))
		use_failure();
	perfbuf_dump_close(dump);
}
