/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The records of /sys/fs/perf/faults, and those of /sys/fs/perf/events/console.
 * See Documentation/admin-guide/perfbuf/blackbox.rst.
 */
#ifndef _UAPI_LINUX_PERF_BUFFER_FAULT_H
#define _UAPI_LINUX_PERF_BUFFER_FAULT_H

#include <linux/perf_buffer.h>

/* Their attr.config. The name of their PMU is "faults" and "console". */
#define PERF_FAULT_TYPE		65532
#define PERF_CONSOLE_TYPE	65531

/* perf_fault_record::flags */
#define PERF_FAULT_FROZE	(1U << 0)	/* it has frozen at least one buffer */
#define PERF_FAULT_FATAL	(1U << 1)	/* the kernel does not mean to go on */

/**
 * struct perf_fault_record - a fault, and the stack of the task at fault
 * @head: It is sealed, and its ring is shared.
 * @fault: What happened. A bystander has the number of the fault that it stood by.
 * @flags: PERF_FAULT_FROZE and the bits that follow it.
 * @frames: Locates an array of __u64: the place, and then the return addresses.
 * @names: Locates a string that names them, such as "f+0x1c/0x40 [module] <- g+0x5/0x20".
 * @__reserved: Zero.
 *
 * As in a tracepoint's __data_loc, the upper 16 bits of @frames and of @names are
 * a size in bytes, and the lower ones an offset from @head.type.
 */
struct perf_fault_record {
	struct perf_sealed_header head;
	struct perf_fault fault;
	__u32	flags;
	__u32	frames;
	__u32	names;
	__u32	__reserved;
};

#define PERF_FAULT_NAME_SEPARATOR	" <- "

#endif /* _UAPI_LINUX_PERF_BUFFER_FAULT_H */
