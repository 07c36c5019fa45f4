/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __INTEL_PT_RECORDER_H__
#define __INTEL_PT_RECORDER_H__

#include <linux/cpumask.h>
#include <linux/perf_event.h>

/* What perfbuf.pt= asks for. */
struct pt_options {
	unsigned long	size;		/* of each CPU's AUX ring; 0: no recorder */
	u64		config;		/* perf_event_attr::config */
	bool		kernel;
	bool		user;
	struct cpumask	cpus;
	unsigned int	nr_filters;
	char		filters[256];	/* as for PERF_EVENT_IOC_SET_FILTER */
	char		accepted[256];	/* the text that was not ignored */
};

int pt_options_parse(struct pt_options *options, const char *text);

bool pt_recorder_available(void);
int pt_recorder_configure(const char *text);
int pt_recorder_show(char *page);

/* This CPU's AUX transaction, whose event is NULL if there is none. */
struct perf_output_handle *intel_pt_handle(void);

#ifdef CONFIG_PERF_EVENTS_INTEL_PT_RECORDER
void pt_recorder_register(struct pmu *pmu);
#else
static inline void pt_recorder_register(struct pmu *pmu) { }
#endif

#endif /* __INTEL_PT_RECORDER_H__ */
