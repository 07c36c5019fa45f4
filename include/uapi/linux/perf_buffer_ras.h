/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Records of /sys/fs/perf/ras, the log of hardware errors that are not machine checks.
 * See Documentation/admin-guide/perfbuf/ras.rst.
 *
 * Each is a sealed record in a shared ring, from an event whose PMU is named "ras".
 */
#ifndef _UAPI_LINUX_PERF_BUFFER_RAS_H
#define _UAPI_LINUX_PERF_BUFFER_RAS_H

#include <linux/perf_buffer.h>

/* attr.config, and the id in the format */
#define PERF_RAS_TYPE		0xfffd

enum perf_ras_kind {
	PERF_RAS_CPER		= 1,
	PERF_RAS_EDAC		= 2,
	PERF_RAS_AER		= 3,
	PERF_RAS_CXL_EVENT	= 4,
	PERF_RAS_CXL_LINK	= 5,
	PERF_RAS_PAGE		= 6,
	PERF_RAS_KILL		= 7,
	PERF_RAS_MESSAGE	= 8,
};

enum perf_ras_severity {
	PERF_RAS_INFO		= 0,
	PERF_RAS_CORRECTED	= 1,
	PERF_RAS_DEFERRED	= 2,
	PERF_RAS_UNCORRECTED	= 3,
	PERF_RAS_FATAL		= 4,	/* the machine died of it */
};

#define PERF_RAS_BOOT		(1U << 0)	/* from before this boot, by the BERT */

/* As for a __data_loc field of a tracepoint, the offset counts from head.type. */
#define PERF_RAS_OFFSET(part)	((part) & 0xffff)
#define PERF_RAS_SIZE(part)	((part) >> 16)

/**
 * struct perf_ras_record - what each record starts with
 * @head: Its number counts the records of its ring.
 * @realtime: Nanoseconds since the epoch.
 * @kind: One of enum perf_ras_kind.
 * @severity: One of enum perf_ras_severity.
 * @flags: PERF_RAS_BOOT or 0.
 * @fields: Where the structure of that kind is. It may grow.
 * @text: Where the strings of that kind are, one after another, each with its NUL.
 * @data: Where the bytes are that the firmware or the device gave.
 * @data_cut: How many more of those there were than a record can hold.
 * @__reserved: Zero.
 */
struct perf_ras_record {
	struct perf_sealed_header head;
	__u64	realtime;
	__u8	kind;
	__u8	severity;
	__u16	flags;
	__u32	fields;
	__u32	text;
	__u32	data;
	__u32	data_cut;
	__u32	__reserved;
};

#define PERF_RAS_NO_SOURCE	0xffffffff
#define PERF_RAS_CPER_RAW	0xffffffff

/*
 * One section of an ACPI error status block. The data is its generic error data
 * entry, with the FRU text and the section's body. The strings are the bank and the
 * locator that SMBIOS has for the section's memory module, or empty.
 */
struct perf_ras_cper {
	__u32	source;		/* its id in the HEST, or PERF_RAS_NO_SOURCE */
	__u32	block_status;
	__u32	block_severity;
	__u32	section;	/* from 0; PERF_RAS_CPER_RAW for the block's raw data */
};

/* As ras:mc_event. The strings are the DIMM's label, the message and the driver's detail. */
struct perf_ras_edac {
	__u64	address;	/* physical, or 0 */
	__u64	syndrome;
	__u32	count;
	__u8	controller;
	__s8	layer[3];	/* -1 if not known */
	__u8	grain_bits;
	__u8	__reserved[7];
};

#define PERF_RAS_AER_LINK_LOST	(1U << 0)	/* what PCIe calls a fatal error */
#define PERF_RAS_AER_HAS_TLP	(1U << 1)

/* The string is the device's address. */
struct perf_ras_aer {
	__u32	status;		/* the correctable or the uncorrectable one, less the mask */
	__u32	flags;
	__u32	tlp[4];
	__u16	vendor;
	__u16	device;
	__u32	__reserved;
};

enum perf_ras_cxl_type {
	PERF_RAS_CXL_OTHER		= 0,
	PERF_RAS_CXL_MEDIA		= 1,
	PERF_RAS_CXL_DRAM		= 2,
	PERF_RAS_CXL_MODULE		= 3,
};

/*
 * The strings are the address of the PCI device and the name of the CXL device. For
 * PERF_RAS_CXL_EVENT the data is the event record that follows the UUID. For
 * PERF_RAS_CXL_LINK it is the header log, if any.
 */
struct perf_ras_cxl {
	__u64	serial;
	__u32	type;		/* of an event: enum perf_ras_cxl_type */
	__u32	status;		/* an event's log; or the link's RAS status register */
	__u8	uuid[16];	/* of an event of PERF_RAS_CXL_OTHER */
};

/* What was done about a bad page. The strings are the kind of page and the result. */
struct perf_ras_page {
	__u64	address;
};

#define PERF_RAS_NO_ADDRESS	(~0ULL)

/* A task was sent a signal over a bad page. The string is its name. */
struct perf_ras_kill {
	__u64	address;	/* physical, or PERF_RAS_NO_ADDRESS */
	__s32	pid;		/* in the initial namespace */
	__s32	tid;
	__u32	signal;
	__u32	__reserved;
};

enum perf_ras_part {
	PERF_RAS_PART_UNKNOWN	= 0,
	PERF_RAS_PART_MEMORY	= 1,
	PERF_RAS_PART_IO	= 2,
};

/* An error that is known only in words. The strings are the part's name, or empty, and those. */
struct perf_ras_message {
	__u32	part;		/* enum perf_ras_part */
	__u32	count;
};

#endif /* _UAPI_LINUX_PERF_BUFFER_RAS_H */
