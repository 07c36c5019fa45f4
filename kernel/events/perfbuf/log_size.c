// SPDX-License-Identifier: GPL-2.0
/*
 * The size of a log: as a boot parameter, and as a claim on surviving RAM.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/moduleparam.h>

#include "log.h"
#include "object.h"

static int set_size(const char *value, const struct kernel_param *kp)
{
	/* An error would keep the rest of the command line from init. */
	if (perf_buffer_parse_size(value, kp->arg))
		pr_warn("%s=%s is not a size up to 1G, ignored\n", kp->name, value ?: "");
	return 0;
}

const struct kernel_param_ops perf_log_size_ops = {
	.flags	= KERNEL_PARAM_OPS_FL_NOARG,
	.set	= set_size,
	.get	= param_get_ulong,
};

/* A CPU that is plugged in later is sure of a place for its critical rings only. */
void perf_log_request_room(struct perf_mem_request *request, const char *name,
			   const struct perf_log_ring *spec)
{
	bool critical = spec->rank == PERF_MEM_CRITICAL;

	if (!spec->min_size)
		return;

	*request = (struct perf_mem_request){
		.name		= spec->contents ?: name,
		.rank		= spec->rank,
		.size		= spec->size,
		.min_size	= spec->min_size,
		.shared		= perf_log_is_shared(spec),
		.nr_buffers	= perf_log_is_shared(spec) ? 1 :
				  critical ? num_possible_cpus() : num_present_cpus(),
		.more_pages	= PFN_UP(spec->desc_size),
	};
	perf_mem_request(request);
}

/* The rings of logs that are yet to be made. There is no memory to allocate so early. */
static struct expected_ring {
	const char		*log;
	struct perf_mem_request	request;
} expected[16];

/**
 * perf_log_expect - have the logs that are made first leave surviving RAM for a later one
 * @name: The name that it will be created under.
 * @rings: Its rings. They replace those of an earlier call.
 * @nr_rings: How many there are; 0 if the log will not be made after all.
 *
 * Context: The boot's own thread, from the parsing of the command line on.
 */
void perf_log_expect(const char *name, const struct perf_log_ring *rings, unsigned int nr_rings)
{
	for (struct expected_ring *e = expected; e < expected + ARRAY_SIZE(expected); e++) {
		if (e->log && !strcmp(e->log, name)) {
			perf_mem_withdraw(&e->request);
			e->log = NULL;
		}
		if (!e->log && nr_rings) {
			e->log = name;
			perf_log_request_room(&e->request, name, &rings[--nr_rings]);
		}
	}
	WARN_ON_ONCE(nr_rings);
}
