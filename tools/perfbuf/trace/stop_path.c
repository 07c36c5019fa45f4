// SPDX-License-Identifier: GPL-2.0
#include "trace/stop_path.h"

/* Another CPU has asked this one to stop. */
static const char * const asked[] = {
	"perf_fault_nmi", "stop_this_cpu", "kdump_nmi_callback", "remote_function",
	"event_function", NULL
};

/* This CPU reports a fault. The last name is that of older kernels. */
static const char * const reporters[] = {
	"perf_fault", "perf_fault_va", "perf_fault_of_task", "perf_fault_of_cpu",
	"perf_fault_hardware", "arch_perf_crash_stop", NULL
};

/* The faults that are calls */
static const char * const faults[] = {
	"panic", "vpanic", "nmi_panic", "__warn_printk", "warn_slowpath_fmt", NULL
};

/* This CPU runs the reader, or whoever else takes the hardware. */
static const char * const readers[] = {
	"perffs_read_iter", "perffs_ioctl", "recorder_borrow", "replace_work_fn", NULL
};

static bool is_among(const struct place *place, const char * const *names)
{
	for (; place->symbol && *names; names++) {
		const char *name = place->symbol->name;

		/* The compiler names a part or a copy of a function with a dot and a suffix. */
		if (starts_with(name, *names) && strchr(".", name[strlen(*names)]))
			return true;
	}
	return false;
}

bool reports_fault(const struct place *place)
{
	return is_among(place, reporters);
}

/* The outermost of the calls from @first on that runs one of @names, if only by a jump */
static const struct repeated *find_call(const struct ending *ending, size_t first,
					const char * const *names)
{
	for (size_t i = first; i < ending->nr_calls; i++)
		if (is_among(&ending->calls[i].branch.to, names) ||
		    (i + 1 < ending->nr_calls &&
		     is_among(&ending->calls[i + 1].branch.from, names)))
			return &ending->calls[i];
	return NULL;
}

/* These are found by a task as it goes about its work, and not by an exception or a timer. */
static bool is_found_by_task(__u32 kind)
{
	return kind == PERF_FAULT_HUNG_TASK || kind == PERF_FAULT_OOM_KILL ||
	       kind == PERF_FAULT_USER;
}

__u64 branches_before_stop(const struct ending *ending, bool *at_fault)
{
	const struct repeated *interrupt = NULL, *call, *reporter;
	size_t first = ending->nr_calls;

	/* Only what the last interrupt has called can be the stop path. */
	for (; first && !interrupt; first -= !interrupt)
		if (is_interrupt(&ending->calls[first - 1].branch))
			interrupt = &ending->calls[first - 1];

	*at_fault = false;
	reporter = find_call(ending, first, reporters);
	call = find_call(ending, first, readers);
	if (call && !reporter)
		return call->number - 1;
	call = find_call(ending, first, asked);
	if (call && (!reporter || call <= reporter))
		return (interrupt ?: call)->number - 1;
	if (!reporter)
		return 0;

	call = find_call(ending, first, faults);
	if (!call && !is_found_by_task(ending->trace->buffer->freeze.fault.kind))
		call = interrupt;
	*at_fault = call;
	return call ? call->number : reporter->number - 1;
}
