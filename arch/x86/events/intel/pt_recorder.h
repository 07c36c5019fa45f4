/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __INTEL_PT_RECORDER_H__
#define __INTEL_PT_RECORDER_H__

#include <linux/cpumask.h>
#include <linux/perf_log.h>

/* What perfbuf.pt= asks for. */
struct pt_options {
	unsigned long	size;		/* of each CPU's AUX ring; 0: no recorder */
	u32		pmu_type;	/* perf_event_attr::type */
	int		buffer_flags;	/* PERF_BUFFER_SURVIVE, PERF_BUFFER_LEFT_OUT or 0 */
	u64		config;		/* perf_event_attr::config */
	bool		kernel;
	bool		user;
	bool		has_psb;	/* the period was asked for */
	struct cpumask	cpus;
	unsigned int	nr_filters;
	char		filters[256];	/* as for PERF_EVENT_IOC_SET_FILTER */
	char		size_text[16];
	char		accepted[256];	/* the options that were not ignored, each after a comma */
};

enum pt_ring { RING_TEXT, RING_TASKS, RING_TRACE, NR_RINGS };

/* pt_options.c */
int pt_options_parse_size(const char *text, unsigned long *size);
int pt_options_parse(struct pt_options *options, const char *text);
bool pt_options_survive(const char *text);
void pt_options_shrink(struct pt_options *options, unsigned long size);

/* pt_log.c */
void pt_log_expect(unsigned long size);
unsigned long pt_log_surviving_size(const struct pt_options *options);
struct perf_log *pt_log_create(const struct pt_options *options, const struct perf_log_ops *ops);
struct perf_event *pt_log_open_trace(struct perf_log *log, int cpu,
				     const struct pt_options *options);

/* pt_recorder.c */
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
