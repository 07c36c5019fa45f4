// SPDX-License-Identifier: GPL-2.0
/* The parser of images: the control page and the descriptor. */
#include <byteswap.h>
#include <unistd.h>

#include "lib/internal.h"

#define CONTROL_SIZE	4096
#define DESC_TRIES	1000

#define bad(...)	perfbuf__fail(EBADMSG, __VA_ARGS__)

int perfbuf__load(struct perfbuf_source *source, size_t offset, __u64 *value)
{
	const __u64 *word;

	if (!source->control)
		return source->read(source, value, offset, sizeof(*value));

	/* A 32-bit machine may load the halves apart. */
	word = source->control + offset;
	do {
		*value = __atomic_load_n(word, __ATOMIC_ACQUIRE);
	} while (sizeof(long) < sizeof(*word) && *value != __atomic_load_n(word, __ATOMIC_ACQUIRE));
	return 0;
}

static int read_control(struct perfbuf_source *source, struct perf_buffer_control *control)
{
	const struct perf_buffer_control *live;

	if (!source->control)
		return source->read(source, control, PERF_BUFFER_CONTROL_OFFSET, sizeof(*control));

	live = source->control + PERF_BUFFER_CONTROL_OFFSET;
	control->desc_seq = __atomic_load_n(&live->desc_seq, __ATOMIC_ACQUIRE);
	control->state = __atomic_load_n(&live->state, __ATOMIC_ACQUIRE);
	control->magic = live->magic;
	control->version = live->version;
	control->flags = live->flags;
	control->age = live->age;
	control->desc_offset = live->desc_offset;
	return perfbuf__load(source, CONTROL_FIELD(desc_size), &control->desc_size);
}

static int check_ring(const char *what, __u64 offset, __u64 size, __u64 from, __u64 to)
{
	if (size < sizeof(__u64) || (size & (size - 1)))
		return bad("the size of the %s ring, %llu, is not a power of two", what, size);
	if (offset < from || offset > to || size > to - offset || size > RING_MAX)
		return bad("the %s ring (%llu bytes at %llu) is out of bounds", what, size, offset);
	return 0;
}

static int parse_geometry(struct perfbuf_buffer *buffer)
{
	struct perfbuf_source *source = buffer->source;
	struct perf_buffer_control control;
	int err;

	if (source->size < PERF_BUFFER_CONTROL_OFFSET + sizeof(control))
		return bad(NOT_A_BUFFER ": too short");
	err = read_control(source, &control);
	if (err)
		return err;
	if (control.magic == bswap_64(PERF_BUFFER_MAGIC))
		return perfbuf__fail(ENOTSUP, "the image has the other byte order");
	if (control.magic != PERF_BUFFER_MAGIC)
		return bad(NOT_A_BUFFER);
	if (!control.version || control.version > PERF_BUFFER_VERSION_PART)
		return perfbuf__fail(ENOTSUP, "the image has version %u; only 1 to %u are known",
				     control.version, PERF_BUFFER_VERSION_PART);
	if (control.desc_offset > source->size)
		return bad("the image is truncated: its descriptor is at %llu, of %llu bytes",
			   control.desc_offset, source->size);
	buffer->flags = control.flags;
	buffer->age = control.age;
	if (control.flags & PERF_BUFFER_PART && !source->control)
		buffer->oldest = control.data_oldest & -8ULL;

	err = perfbuf__load(source, PAGE_FIELD(data_offset), &buffer->data_offset) ?:
	      perfbuf__load(source, PAGE_FIELD(data_size), &buffer->data_size) ?:
	      perfbuf__load(source, PAGE_FIELD(aux_offset), &buffer->aux_offset) ?:
	      perfbuf__load(source, PAGE_FIELD(aux_size), &buffer->aux_size) ?:
	      check_ring("data", buffer->data_offset, buffer->data_size, CONTROL_SIZE,
			 control.desc_offset);
	if (err || !buffer->aux_size)
		return err;
	return check_ring("AUX", buffer->aux_offset, buffer->aux_size,
			  buffer->data_offset + buffer->data_size, control.desc_offset);
}

/* A record may be longer than its structure, but not shorter. */
static int take(void *to, size_t size, const struct perf_event_header *record)
{
	if (record->size < size)
		return bad("descriptor record %#x is too short", record->type);
	memcpy(to, record, size);
	return 0;
}

static int take_buffer(struct perfbuf_buffer *buffer, const struct perf_event_header *record)
{
	struct perf_desc_buffer *desc = &buffer->desc;
	int err = take(desc, sizeof(*desc), record);

	if (err)
		return err;
	desc->release[sizeof(desc->release) - 1] = '\0';
	desc->machine[sizeof(desc->machine) - 1] = '\0';
	if (desc->build_id_size > sizeof(desc->build_id))
		return bad("the build id is %u bytes long", desc->build_id_size);
	if (desc->cpu < -1 || desc->cpu > 0xffff)
		return bad("the CPU number, %d, is out of range", desc->cpu);
	return 0;
}

static int take_clock(struct perfbuf_buffer *buffer, const struct perf_event_header *record)
{
	size_t size = sizeof(buffer->clock);

	/* The earlier conversion is optional. */
	if (record->size < size)
		size = offsetof(struct perf_desc_clock, old_until);
	return take(&buffer->clock, size, record);
}

static int take_wall_clock(struct perfbuf_buffer *buffer, const struct perf_event_header *record)
{
	int err = take(&buffer->wall, sizeof(buffer->wall), record);

	if (err || buffer->wall.count <= PERF_DESC_NR_SPANS)
		return err;
	buffer->wall.count = 0;
	return bad("the wall clock has over %d spans", PERF_DESC_NR_SPANS);
}

static int take_pmu_info(struct perfbuf_buffer *buffer, const struct perf_event_header *record)
{
	struct perf_desc_pmu_info info;
	int err = take(&info, sizeof(info), record);

	if (err)
		return err;
	buffer->pmu_type = info.pmu_type;
	buffer->pmu_kind = info.kind;
	memcpy(buffer->pmu_info, (const void *)record + sizeof(info),
	       MIN(record->size - sizeof(info), sizeof(buffer->pmu_info)));
	if (info.kind == PERF_DESC_PMU_INTEL_BTS &&
	    (buffer->pmu_info[PERF_DESC_BTS_RECORD_SIZE] != PERFBUF_BTS_RECORD_SIZE ||
	     (buffer->aux_size && buffer->aux_size < PERFBUF_BTS_RECORD_SIZE)))
		return bad("BTS records of %llu bytes, in a ring of %llu, cannot be read",
			   buffer->pmu_info[PERF_DESC_BTS_RECORD_SIZE], buffer->aux_size);
	return 0;
}

static int take_filter(struct perfbuf_buffer *buffer, const struct perf_event_header *record)
{
	struct perfbuf_event *event;
	struct perf_desc_filter filter;
	int err = take(&filter, sizeof(filter), record);

	if (err)
		return err;
	event = (struct perfbuf_event *)perfbuf__find_event(buffer, filter.id);
	if (!event)
		return 0;
	free(event->filter);
	event->filter = strndup((const char *)record + sizeof(filter),
				record->size - sizeof(filter));
	return event->filter ? 0 : perfbuf__fail_errno();
}

static int take_module(struct perfbuf_buffer *buffer, const struct perf_event_header *record)
{
	struct perf_desc_module module;
	int err = take(&module, sizeof(module), record) ?:
		  grow(buffer->modules, buffer->nr_modules);

	if (err)
		return err;
	module.name[sizeof(module.name) - 1] = '\0';
	buffer->modules[buffer->nr_modules++] = module;
	return 0;
}

static int parse_descriptor(struct perfbuf_buffer *buffer, const void *desc, size_t size)
{
	const struct perf_event_header *record;
	size_t offset, nr_events = 0, nr_modules = 0;
	int err = 0;

	for (offset = 0; offset < size && !err; offset += record->size) {
		record = desc + offset;
		if (!record->size || record->size % 8 || record->size > size - offset)
			return bad("the descriptor record at %zu has a bad size, %u",
				   offset, record->size);
		if (!offset && record->type != PERF_DESC_BUFFER)
			return bad("the descriptor does not start with a buffer record");

		switch (record->type) {
		case PERF_DESC_BUFFER:
			err = take_buffer(buffer, record);
			break;
		case PERF_DESC_CLOCK:
			err = take_clock(buffer, record);
			break;
		case PERF_DESC_GAPS:
			err = take(&buffer->gaps, sizeof(buffer->gaps), record);
			break;
		case PERF_DESC_WALL_CLOCK:
			err = take_wall_clock(buffer, record);
			break;
		case PERF_DESC_PID_NS:
			err = take(&buffer->pid_ns, sizeof(buffer->pid_ns), record);
			break;
		case PERF_DESC_KERNEL:
			err = take(&buffer->kernel, sizeof(buffer->kernel), record);
			break;
		case PERF_DESC_PMU_INFO:
			err = take_pmu_info(buffer, record);
			break;
		case PERF_DESC_THREAD:
			err = take(&buffer->thread, sizeof(buffer->thread), record);
			buffer->thread.comm[sizeof(buffer->thread.comm) - 1] = '\0';
			break;
		case PERF_DESC_MODULE:
			if (nr_modules++ == buffer->nr_modules)
				err = take_module(buffer, record);
			break;
		case PERF_DESC_EVENT:
			/* Events are only ever appended. */
			if (nr_events++ == buffer->nr_events)
				err = perfbuf__add_event(buffer, record);
			break;
		}
	}

	/* A filter that was set before its event was attached comes first. */
	for (offset = 0; offset < size && !err; offset += record->size) {
		record = desc + offset;
		if (record->type == PERF_DESC_FILTER)
			err = take_filter(buffer, record);
	}
	if (!err)
		perfbuf__classify(buffer);
	return err;
}

/* Whether another image starts in the pages behind @end. */
static bool has_successor(struct perfbuf_source *source, __u64 end)
{
	const __u64 page = 4096;
	__u64 at = (end + page - 1) / page * page + PERF_BUFFER_CONTROL_OFFSET, magic;

	for (int i = 0; i < 64 && at + sizeof(magic) <= source->size; i++, at += page)
		if (!source->read(source, &magic, at, sizeof(magic)) && magic == PERF_BUFFER_MAGIC)
			return true;
	return false;
}

static int read_freeze(struct perfbuf_buffer *buffer)
{
	struct perf_buffer_freeze *freeze = &buffer->freeze;
	int err = 0;

	*freeze = (struct perf_buffer_freeze){};
	if (buffer->state & PERF_BUFFER_STATE_FROZEN)
		err = buffer->source->read(buffer->source, freeze, PERF_BUFFER_FREEZE_OFFSET,
					   sizeof(*freeze));
	perfbuf__end_strings(&freeze->fault);
	return err;
}

/* Returns 1 if the descriptor changed under the copy. */
static int try_update(struct perfbuf_buffer *buffer)
{
	struct perfbuf_source *source = buffer->source;
	struct perf_buffer_control control, after;
	void *desc;
	int err;

	err = read_control(source, &control);
	if (err)
		return err;
	buffer->state = control.state;
	err = read_freeze(buffer);
	if (err || (buffer->desc.header.size && control.desc_seq == buffer->desc_seq))
		return err;
	if (source->control && control.desc_seq % 2)
		return 1;
	if (!control.desc_size || control.desc_size % 8 || control.desc_size > DESC_MAX)
		return bad("the descriptor has a bad size, %llu", control.desc_size);

	if (!source->control && has_successor(source, control.desc_offset + control.desc_size))
		return bad("several buffers, one after another; copy a log with cp -r");

	desc = perfbuf__zalloc(control.desc_size);
	if (!desc)
		return -ENOMEM;
	err = source->read(source, desc, control.desc_offset, control.desc_size);
	read_barrier();
	err = err ?: read_control(source, &after);
	if (!err && after.desc_seq != control.desc_seq)
		err = 1;
	err = err ?: parse_descriptor(buffer, desc, control.desc_size);
	if (!err)
		buffer->desc_seq = control.desc_seq;
	free(desc);
	return err;
}

int perfbuf_buffer_update(struct perfbuf_buffer *buffer)
{
	for (int i = 0; i < DESC_TRIES; i++) {
		int err = try_update(buffer);

		if (err <= 0)
			return err;
		usleep(1000);
	}
	return perfbuf__fail(EAGAIN, "the descriptor keeps changing");
}

struct perfbuf_buffer *perfbuf_buffer_new(struct perfbuf_source *source, const char *name)
{
	struct perfbuf_buffer *buffer;
	int err;

	if (!source)
		return NULL;
	buffer = perfbuf__zalloc(sizeof(*buffer));
	if (!buffer) {
		source->close(source);
		return NULL;
	}
	buffer->source = source;
	buffer->name = strdup(name);
	if (buffer->name)
		err = parse_geometry(buffer) ?: perfbuf_buffer_update(buffer);
	else
		err = perfbuf__fail_errno();
	if (!err)
		return buffer;
	perfbuf_buffer_close(buffer);
	errno = -err;
	return NULL;
}

struct perfbuf_buffer *perfbuf_buffer_open(const char *path)
{
	return perfbuf_buffer_new(perfbuf_source_file(path), basename(path));
}

void perfbuf_buffer_close(struct perfbuf_buffer *buffer)
{
	if (!buffer)
		return;
	for (size_t i = 0; i < buffer->nr_events; i++) {
		free(buffer->events[i]->filter);
		free(buffer->events[i]);
	}
	buffer->source->close(buffer->source);
	free(buffer->events);
	free(buffer->modules);
	free(buffer->name);
	free(buffer->file);
	free(buffer);
}

__u64 perfbuf_buffer_realtime(const struct perfbuf_buffer *buffer, __u64 time)
{
	return perfbuf__realtime(buffer, time);
}
