/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A direct ring is made while its CPU is being prepared, under the hotplug lock
 * alone. Events and files cannot be made there, so a worker makes them, under
 * perf_log::lock. That is taken before the hotplug lock and all perf locks.
 */
#ifndef _PERFBUF_LOG_H
#define _PERFBUF_LOG_H

#include <linux/perf_log.h>

/* One ring of one CPU */
struct perf_log_slot {
	struct perf_buffer	*rb;
	struct perf_event	*event;		/* from perf_log_ring::attr */
	u64			id;		/* of the direct source, or the AUX events */
	bool			ready;		/* @rb and @id no longer change */
	bool			published;
};

struct perf_log_cpu {
	local64_t		seq;
	struct perf_log_slot	slots[];
};

struct perf_log {
	const char			*name;
	int				flags;
	struct perf_log_ops		ops;
	struct perf_log_cpu __percpu	*cpus;
	struct hlist_node		prepare_node;
	struct hlist_node		online_node;
	struct work_struct		work;
	bool				has_events;

	struct mutex			lock;		/* these two, and the slots */
	bool				published;
	int				err;		/* the worker's first */

	unsigned int			nr_rings;
	struct {
		struct perf_log_ring	spec;
		struct perf_mem_request	request;
		unsigned long		surviving_size;
		unsigned int		cpu_mask;	/* 0 for a shared ring, else all ones */
		atomic_t		writer;		/* of a shared ring: its CPU plus 1, or 0 */
		local64_t		seq;		/* of a shared ring */
	} rings[] __counted_by(nr_rings);
};

static inline bool perf_log_is_shared(const struct perf_log_ring *spec)
{
	return spec->source && spec->source->shared;
}

/* A shared ring has the slot of CPU 0, which is always possible. */
static inline struct perf_log_slot *perf_log_slot(struct perf_log *log, unsigned int cpu,
						  unsigned int ring)
{
	return &per_cpu_ptr(log->cpus, cpu & log->rings[ring].cpu_mask)->slots[ring];
}

void perf_log_request_room(struct perf_mem_request *request, const char *name,
			   const struct perf_log_ring *spec);

#endif /* _PERFBUF_LOG_H */
