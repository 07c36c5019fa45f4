/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Records of the x86 machine-check log, /sys/fs/perf/mce.
 * See Documentation/admin-guide/perfbuf/mce.rst.
 *
 * Each is a sealed record, from an event whose PMU is named "mce".
 */
#ifndef _UAPI_LINUX_PERF_BUFFER_MCE_H
#define _UAPI_LINUX_PERF_BUFFER_MCE_H

#include <linux/perf_buffer.h>

/* attr.config, and the id in the format, of the two kinds of record */
#define PERF_MCE_TYPE_RECORD	0xffff
#define PERF_MCE_TYPE_IP	0xfffe

/* What both kinds start with. Its cpu logged the error; mce.extcpu detected it. */
#define perf_mce_header		perf_sealed_header

#define PERF_MCE_BOOT		(1U << 0)	/* found as the CPU first came up */
#define PERF_MCE_FATAL		(1U << 1)	/* the kernel panics over it */
#define PERF_MCE_REPEAT		(1U << 2)	/* logged before, not as fatal */
#define PERF_MCE_IP_APART	(1U << 3)	/* see struct perf_mce_ip */
#define PERF_MCE_AT_PANIC	(1U << 4)	/* in a bank as the kernel panicked */
#define PERF_MCE_RECURRING	(1U << 5)	/* cpuN.critical has the like of it */

/* One error. struct mce of <asm/mce.h> follows, @mce_size bytes long. */
struct perf_mce_record {
	struct perf_mce_header head;
	__u64	realtime;	/* nanoseconds since the epoch */
	__u32	flags;
	__u32	mce_size;
};

/* What follows struct mce, if the record is long enough. */
struct perf_mce_tail {
	__u64	uncorrected;	/* of the errors that this ring was given before */
};

/*
 * File modes alone decide who reads the errors, so the interrupted address is
 * not among them. It is in a buffer that also takes the right to profile the
 * kernel, under the same @cpu and @seq, written before the error is.
 */
struct perf_mce_ip {
	struct perf_mce_header head;
	__u64	ip;
};

#endif /* _UAPI_LINUX_PERF_BUFFER_MCE_H */
