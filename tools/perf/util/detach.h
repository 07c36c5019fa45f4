/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_DETACH_H
#define __PERF_DETACH_H

#include <stdbool.h>

struct evlist;
struct evsel;
struct option;
struct perf_cpu_map;
struct record_opts;
struct target;

struct detach_opts {
	const char	*name;		/* NULL without --detach */
	bool		keep_oldest;
	bool		survive;
	bool		freeze;
};

int detach__parse_options(struct detach_opts *detach, int argc, const char **argv,
			  const struct option *options, const char * const usage[], int flags);

/* open_events(data) opens the events of @evlist and sets their filters, but maps nothing. */
int detach__record(const struct detach_opts *detach, struct evlist *evlist,
		   struct record_opts *opts, const char **command,
		   int (*open_events)(void *data), void *data);

bool evsel__wants_all_cpus(const struct evsel *evsel, const struct target *target,
			   const struct perf_cpu_map *online);
int evsel__open_offline(struct evsel *evsel, int cpu, int thread, int leader_fd);

#endif /* __PERF_DETACH_H */
