/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM bench

#if !defined(_BENCH_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _BENCH_TRACE_H

#include <linux/tracepoint.h>

TRACE_EVENT(bench_value,
	    TP_PROTO(u64 value),
	    TP_ARGS(value),
	    TP_STRUCT__entry(__field(u64, value)),
	    TP_fast_assign(__entry->value = value;),
	    TP_printk("%llu", __entry->value));

#endif /* _BENCH_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE bench_trace
#include <trace/define_trace.h>
