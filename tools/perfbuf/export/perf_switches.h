/* SPDX-License-Identifier: GPL-2.0 */
/* The records of switches in that perf can take beside a trace of the kernel. */
#ifndef PERFBUF_EXPORT_PERF_SWITCHES_H
#define PERFBUF_EXPORT_PERF_SWITCHES_H

#include "export/perf_data.h"

/* It starts as zero. */
struct switches_in {
	struct switch_in *by_cpu;
	size_t nr;
};

/* Give it each record. Returns true if it will write this one itself, or leave it out. */
bool switches_in_take(struct switches_in *all, struct perf_data *data,
		      const struct perfbuf_item *item);
/* Write the rest, and free it. */
void switches_in_end(struct switches_in *all, struct perf_data *data);

#endif /* PERFBUF_EXPORT_PERF_SWITCHES_H */
