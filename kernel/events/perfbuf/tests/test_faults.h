/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM test_faults

#if !defined(_TEST_FAULTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TEST_FAULTS_H

#include <linux/tracepoint.h>

TRACE_EVENT(test_faults_step,
	    TP_PROTO(const char *step),
	    TP_ARGS(step),
	    TP_STRUCT__entry(__string(step, step)),
	    TP_fast_assign(__assign_str(step);),
	    TP_printk("%s", __get_str(step))
);

#endif /* _TEST_FAULTS_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH ../../kernel/events/perfbuf/tests
#include <trace/define_trace.h>
