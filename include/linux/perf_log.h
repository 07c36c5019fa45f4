/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Logs: a named set of perf buffers for each CPU.
 * See Documentation/core-api/perf_buffer.rst.
 */
#ifndef _LINUX_PERF_LOG_H
#define _LINUX_PERF_LOG_H

#include <linux/moduleparam.h>
#include <linux/perf_event.h>
#include <linux/perf_mem.h>

struct kvec;
struct perf_log;

/**
 * struct perf_log_ring - one of the buffers that a log has for each CPU
 * @suffix: What follows "cpuN" in the name of its file, or NULL. If @source is
 *	shared, there is one buffer for all CPUs, and this is its whole name.
 * @size: The bytes of its data ring: a power of two, and a page or more.
 * @aux_size: Those of its AUX ring, or 0. See perf_log_open_aux().
 * @source: What the owner writes to it directly, or NULL. It must outlive the log.
 * @attr: Without @source, the event that writes to it. The log sets the size
 *	and write_backward.
 * @freezes: It has PERF_BUFFER_FREEZES.
 * @patient: It is shared, and its records are worth a long wait for another writer.
 * @desc_size: With @min_size, how many more bytes its descriptor is going to need.
 * @min_size: With PERF_BUFFER_SURVIVE, the least @size that is of use. If that is
 *	not 0, the ring shrinks so that it has a place on every CPU.
 * @rank: With @min_size, how much it matters after a reset.
 * @contents: With @min_size, what it holds, in the plural, for the kernel's log.
 */
struct perf_log_ring {
	const char			*suffix;
	unsigned long			size;
	unsigned long			aux_size;
	const struct perf_buffer_source	*source;
	struct perf_event_attr		attr;
	bool				freezes;
	bool				patient;
	unsigned long			desc_size;
	unsigned long			min_size;
	enum perf_mem_rank		rank;
	const char			*contents;
};

/**
 * struct perf_log_ops - how a log's owner takes part; each is optional
 * @cpu_online: A CPU hotplug callback, on the CPU. Its direct rings exist by then.
 * @add_events: Attach to an online CPU's buffers whatever events they still lack. It
 *	is called again and again, in the log's worker, and is given @data.
 * @data: For @add_events.
 * @buffer: For each of the log's buffers. Built-in code only.
 */
struct perf_log_ops {
	void				(*cpu_online)(unsigned int cpu);
	int				(*add_events)(struct perf_log *log, unsigned int cpu,
						      void *data);
	void				*data;
	const struct perf_buffer_ops	*buffer;
};

/**
 * struct perf_log_field - a field of a sealed record, for perf_log_set_format()
 * @name: NULL ends an array of these.
 * @offset: From the start of the record.
 * @size: In bytes.
 * @type: As in a tracefs format file, or NULL for an unsigned number.
 */
struct perf_log_field {
	const char	*name;
	u16		offset;
	u16		size;
	const char	*type;
};

#define PERF_LOG_FIELD(name, record, member, type...) \
	{ name, offsetof(record, member), sizeof_field(record, member), type }

/* Starts the initializer of a struct perf_buffer_source whose records are sealed. */
#define PERF_LOG_SOURCE(_pmu, _name, _type)					\
	.attr.type		= PERF_TYPE_TRACEPOINT,				\
	.attr.config		= _type,					\
	.attr.sample_period	= 1,						\
	.attr.sample_type	= PERF_SEALED_SAMPLE_TYPE,			\
	.attr.sample_id_all	= 1,						\
	.attr.write_backward	= 1,						\
	.pmu			= _pmu,						\
	.name			= _name

/* For a __data_loc field: @size bytes that start at @offset in the record */
static inline u32 perf_log_locate(size_t offset, size_t size)
{
	return size << 16 | (offset - offsetof(struct perf_sealed_header, type));
}

/* For a boot parameter that is a log's size, in an unsigned long */
extern const struct kernel_param_ops perf_log_size_ops;

int perf_log_set_format(struct perf_buffer_source *source, const struct perf_log_field *fields,
			const char *print);
void perf_log_expect(const char *name, const struct perf_log_ring *rings, unsigned int nr_rings);

struct perf_log *perf_log_create(const char *name, const struct perf_log_ring *rings,
				 unsigned int nr_rings, int flags, const struct perf_log_ops *ops);
int perf_log_publish(struct perf_log *log);
void perf_log_sync(struct perf_log *log);
void perf_log_destroy(struct perf_log *log);

struct perf_buffer *perf_log_buffer(struct perf_log *log, unsigned int cpu, unsigned int ring);
struct perf_event *perf_log_open_aux(struct perf_log *log, unsigned int cpu, unsigned int ring,
				     struct perf_event_attr *attr, const char *filter);

u64 perf_log_next_seq(struct perf_log *log);
int perf_log_write_sealed(struct perf_log *log, unsigned int ring,
			  struct perf_sealed_header *record, u64 seq);
int perf_log_write_shared(struct perf_log *log, unsigned int ring, const struct kvec *parts,
			  unsigned int nr_parts);

/**
 * perf_log_this_cpu - perf_log_buffer() for the current CPU
 * @log: The log.
 * @ring: An index into its rings.
 *
 * Context: Any context, with preemption off.
 * Return: The buffer, or NULL.
 */
static inline struct perf_buffer *perf_log_this_cpu(struct perf_log *log, unsigned int ring)
{
	return perf_log_buffer(log, smp_processor_id(), ring);
}

#endif /* _LINUX_PERF_LOG_H */
