/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Perf buffers that the kernel holds: the image format and the ioctls.
 * See Documentation/userspace-api/perf_buffer.rst.
 *
 * An image is the same in a mapping, in a copy and in a dump:
 *
 *   0            data_offset    aux_offset     desc_offset
 *   +------------+--------------+--------------+------------+
 *   | control    | data ring    | AUX ring     | descriptor |
 *   +------------+--------------+--------------+------------+
 *
 * The control page starts with struct perf_event_mmap_page, of which data_head,
 * aux_head and the offsets and sizes apply, and has struct perf_buffer_control
 * at PERF_BUFFER_CONTROL_OFFSET and struct perf_buffer_freeze at
 * PERF_BUFFER_FREEZE_OFFSET. Values are in the writer's byte order.
 */
#ifndef _UAPI_LINUX_PERF_BUFFER_H
#define _UAPI_LINUX_PERF_BUFFER_H

#include <linux/ioctl.h>
#include <linux/perf_event.h>
#include <linux/types.h>

#define PERF_BUFFER_CONTROL_OFFSET	2048
#define PERF_BUFFER_FREEZE_OFFSET	2560
#define PERF_BUFFER_MAGIC		0x4655424652455089ULL	/* "\x89PERFBUF" */
#define PERF_BUFFER_VERSION		1
#define PERF_BUFFER_VERSION_PART	2	/* with PERF_BUFFER_PART */

/* perf_buffer_control::flags, fixed for the life of the buffer */
#define PERF_BUFFER_KEEP_OLDEST		(1U << 0)	/* stops when full */
#define PERF_BUFFER_SURVIVE		(1U << 1)	/* in RAM that outlasts a reset */
#define PERF_BUFFER_LEFT_OUT		(1U << 2)	/* such RAM had no room for it */
#define PERF_BUFFER_STAND_IN		(1U << 3)	/* for one that did not survive */
#define PERF_BUFFER_PART		(1U << 4)	/* an archive has it in several images */
#define PERF_BUFFER_FREEZES		(1U << 5)	/* even at a fault that is survived */

/* perf_buffer_control::state: why nothing is recorded. 0 is recording. */
#define PERF_BUFFER_STATE_STOPPED	(1U << 0)	/* on request */
#define PERF_BUFFER_STATE_OFFLINE	(1U << 1)	/* CPU offline or suspended */
#define PERF_BUFFER_STATE_LENT		(1U << 2)	/* another user has the PMU */
#define PERF_BUFFER_STATE_SNAPSHOT	(1U << 3)	/* AUX is being copied */
#define PERF_BUFFER_STATE_FULL		(1U << 4)	/* with KEEP_OLDEST */
#define PERF_BUFFER_STATE_ENDED		(1U << 5)	/* no writer is left */
#define PERF_BUFFER_STATE_CRASHED	(1U << 6)	/* by an oops or a panic */
#define PERF_BUFFER_STATE_BLOCKED	(1U << 7)	/* the PMU cannot trace now */
#define PERF_BUFFER_STATE_UNPINNED	(1U << 8)	/* its pages could not be pinned */
#define PERF_BUFFER_STATE_FROZEN	(1U << 9)	/* by a fault; see perf_buffer_freeze */

/**
 * struct perf_buffer_control - what a reader that never writes has to know
 * @magic: PERF_BUFFER_MAGIC.
 * @version: PERF_BUFFER_VERSION. It changes only when an older reader would
 *	misread the image. New fields, flags and descriptor records leave it.
 * @flags: PERF_BUFFER_KEEP_OLDEST and the bits that follow it.
 * @state: PERF_BUFFER_STATE_* bits.
 * @desc_seq: Odd while the descriptor changes.
 * @desc_offset: Where the descriptor starts; a multiple of the page size.
 * @desc_size: Bytes of descriptor in use. It grows when an event is attached,
 *	and the file with it, in whole pages.
 * @aux_seq: Odd while hardware may write the AUX ring.
 * @keep: Unless it is 0, the buffer tells why a machine died, and is kept from one
 *	reset to the next. If there is too little room, the higher value wins.
 * @age: In last-boot, the number of resets since a kept buffer was written. Else 0.
 * @data_oldest: With PERF_BUFFER_PART, the bytes written before this image's oldest
 *	record. The kernel makes no such image, and leaves it 0.
 * @data_reserve: Bytes claimed by writers so far, raised before they store.
 * @data_records: Records in those bytes.
 * @data_dropped: Records refused, which are not in @data_records.
 * @data_stale: In last-boot, at least so many more records followed the newest, and
 *	the reset came before they were sure to be in memory. Nor are these in @data_records.
 *
 * The data ring is written backward: -data_head bytes are complete, and the
 * newest record starts at data_head & (data_size - 1). It holds no
 * PERF_RECORD_LOST, which could be overwritten: the counters tell the loss.
 */
struct perf_buffer_control {
	__u64	magic;
	__u32	version;
	__u32	flags;
	__u32	state;
	__u32	desc_seq;
	__u64	desc_offset;
	__u64	desc_size;
	__u64	aux_seq;
	__u32	keep;
	__u32	age;
	__u64	data_oldest;
	__u64	data_reserve;
	__u64	data_records;
	__u64	data_dropped;
	__u64	data_stale;
};

/* What went wrong. Skip a kind that you do not know. */
enum perf_fault_kind {
	PERF_FAULT_OOPS		= 1,
	PERF_FAULT_PANIC	= 2,
	PERF_FAULT_HARDWARE	= 3,	/* a machine check that ends in a panic */
	PERF_FAULT_WARNING	= 4,
	PERF_FAULT_SOFT_LOCKUP	= 5,
	PERF_FAULT_HARD_LOCKUP	= 6,
	PERF_FAULT_HUNG_TASK	= 7,
	PERF_FAULT_RCU_STALL	= 8,
	PERF_FAULT_OOM_KILL	= 9,
	PERF_FAULT_USER		= 10,	/* user space says so */

	/* These are no faults, and occur only in the log of faults. */
	PERF_FAULT_BYSTANDER	= 64,	/* where another CPU was at a fault */
	PERF_FAULT_GOING_DOWN	= 65,	/* a shutdown has begun */
	PERF_FAULT_SHUTDOWN	= 66,	/* and has got to its end */
	PERF_FAULT_RESTART	= 67,	/* with no shutdown, as by SysRq-b */
};

/**
 * struct perf_fault - one fault
 * @kind: One of enum perf_fault_kind.
 * @number: Counts the faults of a boot, from 1. All that tells of one has its number.
 * @cpu: The CPU at fault, or -1.
 * @pid: The process at fault, in the initial pid namespace; or -1.
 * @tid: Its thread, or -1.
 * @__reserved: Zero.
 * @comm: That thread's name.
 * @text: The kernel's words for it, cut to fit. It may be empty.
 */
struct perf_fault {
	__u32	kind;
	__u32	number;
	__s32	cpu;
	__s32	pid;
	__s32	tid;
	__u32	__reserved;
	char	comm[16];
	char	text[160];
};

/**
 * struct perf_buffer_freeze - why a buffer has PERF_BUFFER_STATE_FROZEN
 * @time: When it froze, on the clock of the records.
 * @fault: The first since the buffer was last started. For a moment after the state
 *	has changed, this is zero or incomplete. If the buffer's readers need not be
 *	allowed to profile the kernel on any CPU, it has only a kind and a number.
 */
struct perf_buffer_freeze {
	__u64			time;
	struct perf_fault	fault;
};

/*
 * The descriptor is a run of records, each a multiple of 8 bytes long. Skip a
 * type that you do not know, and the end of a record that is longer than you
 * know. A field named *_offset counts from the start of its record, and a
 * string ends in a NUL.
 */
enum perf_desc_type {
	PERF_DESC_BUFFER	= 0x4000,
	PERF_DESC_CLOCK		= 0x4001,
	PERF_DESC_GAPS		= 0x4002,
	PERF_DESC_EVENT		= 0x4003,
	PERF_DESC_PMU_INFO	= 0x4004,
	PERF_DESC_KERNEL	= 0x4005,
	PERF_DESC_FILTER	= 0x4006,
	PERF_DESC_MODULE	= 0x4007,
	PERF_DESC_THREAD	= 0x4008,	/* see perf_buffer_thread.h */
	PERF_DESC_WALL_CLOCK	= 0x4009,
	PERF_DESC_PID_NS	= 0x400a,
};

/* Who wrote the image. Always the first record. */
struct perf_desc_buffer {
	struct perf_event_header header;
	__u32	page_size;
	__u32	word_size;	/* the kernel's sizeof(long) */
	__s32	cpu;		/* -1: the buffer follows one task, or is shared */
	__s32	pid;		/* of that task, as in the records; or -1 */
	__s32	tid;
	__u32	build_id_size;
	__u8	build_id[24];	/* the kernel's */
	__u8	boot_id[16];	/* zero until the initcalls have run */
	char	release[72];	/* as in uname(2) */
	char	machine[24];
};

#define PERF_DESC_CLOCK_PERF		(-1)		/* no attr.use_clockid */
#define PERF_DESC_CLOCK_HAS_CYCLES	(1U << 0)	/* time_* are valid */

/* How to convert timestamps. Refreshed in place. */
struct perf_desc_clock {
	struct perf_event_header header;
	__s32	clockid;	/* of the records, or PERF_DESC_CLOCK_PERF */
	__u32	flags;
	__u64	ref_time;	/* one moment, on the clock of the records, */
	__u64	ref_realtime;	/* and in nanoseconds since the epoch */
	__u64	ref_cycles;	/* the cycle counter, within days of the newest AUX data */
	__u64	time_zero;	/* as in struct perf_event_mmap_page */
	__u32	time_mult;
	__u32	time_shift;

	/* The rate is refined soon after boot. Older records were stamped so: */
	__u64	old_until;	/* on the clock of the records; 0 if none were */
	__u64	old_zero;
	__u32	old_mult;
	__u32	old_shift;
};

/* A time during which nothing was recorded, on the clock of the records. */
struct perf_desc_gap {
	__u64	begin;
	__u64	end;		/* 0 while it lasts */
	__u32	state;		/* every PERF_BUFFER_STATE_* that it had */
	__u32	flags;
};

/* The cycle counter restarted, so the AUX ring was emptied. */
#define PERF_DESC_GAP_AUX_RESET		(1U << 0)

#define PERF_DESC_NR_GAPS		16

/* The newest gaps: number n, from 0, is in gap[n % PERF_DESC_NR_GAPS]. */
struct perf_desc_gaps {
	struct perf_event_header header;
	__u64	count;
	struct perf_desc_gap gap[PERF_DESC_NR_GAPS];
};

/*
 * A time during which the wall clock kept one pace. With d for time - @begin,
 * it showed @realtime + d + (d * @rate >> 32), in signed 128-bit arithmetic.
 */
struct perf_desc_span {
	__u64	begin;		/* on the clock of the records */
	__u64	realtime;	/* in nanoseconds since the epoch */
	__s32	rate;
	__u32	error;		/* microseconds that merging older spans has cost */
};

#define PERF_DESC_NR_SPANS		32

/* What the wall clock has shown since boot, oldest first. Refreshed in place. */
struct perf_desc_wall_clock {
	struct perf_event_header header;
	__u64	count;
	struct perf_desc_span span[PERF_DESC_NR_SPANS];
};

/* The pid namespace of the ids in the records. */
struct perf_desc_pid_ns {
	struct perf_event_header header;
	__u32	inode;		/* of /proc/PID/ns/pid */
	__u32	level;		/* 0 for the initial one */
};

/*
 * One for each source of records. Where there are several, all have
 * PERF_SAMPLE_IDENTIFIER and sample_id_all.
 */
struct perf_desc_event {
	struct perf_event_header header;
	__u64	id;
	__u16	attr_offset;	/* struct perf_event_attr, attr.size long */
	__u16	pmu_offset;	/* string: "software", "intel_pt", ... */
	__u16	name_offset;	/* string: "system:name" of a tracepoint, or 0 */
	__u16	format_offset;	/* string: its tracefs format file, or 0 */
};

/* In perf_desc_event::header.misc. The records are sealed, and */
#define PERF_DESC_MISC_SEALED	(1U << 0)	/* they have one size */
#define PERF_DESC_MISC_SHARED	(1U << 1)	/* they have any size, and are from any CPU */

#define PERF_SEALED_SAMPLE_TYPE	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | \
				 PERF_SAMPLE_CPU | PERF_SAMPLE_RAW)
#define PERF_SEALED_SIZE_MAX	4096
#define PERF_SHARED_SIZE_MAX	32768

/* What a sealed record starts with. The raw data begins at @type. */
struct perf_sealed_header {
	struct perf_event_header header;
	__u64	id;
	__u64	time;		/* perf clock */
	__u32	cpu;		/* that wrote it */
	__u32	__reserved_1;
	__u32	raw_size;
	__u16	type;		/* attr.config */
	__u16	__reserved_2[3];
	__u32	crc;		/* zlib's CRC-32 of the record, this field 0 */
	__u64	seq;		/* from 0, for each CPU or for a shared ring */
};

/* The values are those of the perf tool's enum auxtrace_type. */
enum perf_desc_pmu_kind {
	PERF_DESC_PMU_UNKNOWN	= 0,
	PERF_DESC_PMU_INTEL_PT	= 1,
	PERF_DESC_PMU_INTEL_BTS	= 2,
};

/* What a decoder of the AUX ring must know about the PMU. */
struct perf_desc_pmu_info {
	struct perf_event_header header;
	__u32	pmu_type;	/* attr.type of the events that write AUX */
	__u32	kind;
	__u64	info[];
};

/* Indices into perf_desc_pmu_info::info for PERF_DESC_PMU_INTEL_PT */
enum perf_desc_intel_pt {
	PERF_DESC_PT_SIGNATURE,		/* CPUID 1, EAX */
	PERF_DESC_PT_TSC_CTC_N,		/* CPUID 0x15, EBX */
	PERF_DESC_PT_TSC_CTC_D,		/* CPUID 0x15, EAX */
	PERF_DESC_PT_MAX_NONTURBO_RATIO,
	PERF_DESC_PT_CAPS_0,		/* CPUID 0x14.0, EBX | ECX << 32 */
	PERF_DESC_PT_CAPS_1,		/* CPUID 0x14.1, EAX | EBX << 32 */
	PERF_DESC_PT_NR,		/* non-ABI */
};

/* Indices into perf_desc_pmu_info::info for PERF_DESC_PMU_INTEL_BTS */
enum perf_desc_intel_bts {
	PERF_DESC_BTS_RECORD_SIZE,	/* the ring wraps at a multiple of it */
	PERF_DESC_BTS_NR,		/* non-ABI */
};

/* Only in buffers whose readers may see kernel addresses. */
struct perf_desc_kernel {
	struct perf_event_header header;
	__u64	text_start;	/* _text, as the kernel ran */
	__u64	text_end;	/* _etext */
};

/* An event's address filters. The last record for an id is the one in force. */
struct perf_desc_filter {
	struct perf_event_header header;
	__u64	id;
	char	filter[];	/* as for PERF_EVENT_IOC_SET_FILTER */
};

/* Where a module's text is from @time on, for a reader with no /proc/modules. */
struct perf_desc_module {
	struct perf_event_header header;
	__u64	time;
	__u64	start;
	__u64	size;
	char	name[64];
};

/*
 * On a PERF_RECORD_COMM or _MMAP2 in a held buffer: it follows the task's PERF_RECORD_EXIT,
 * and tells how the task was at its end.
 */
#define PERF_RECORD_MISC_AT_EXIT	(1 << 11)

/* Such a PERF_RECORD_COMM. @age is the nanoseconds since the task began. */
struct perf_record_exit_name {
	struct perf_event_header header;
	__u32	pid;
	__u32	tid;
	char	comm[16];
	__u64	age;
};

/*
 * For perf_event_open(): the CPU of a CPU-wide event may be offline. The event then
 * is in no group, and starts with its CPU once it has been given a held buffer.
 */
#define PERF_FLAG_CPU_OFFLINE		(1UL << 16)

/* perf_event_detach::flags, beside PERF_BUFFER_KEEP_OLDEST, _SURVIVE and _FREEZES */
#define PERF_DETACH_JOIN		(1U << 16)
#define PERF_DETACH_THREADS		(1U << 17)
#define PERF_DETACH_PAGEABLE		(1U << 18)

/**
 * struct perf_event_detach - argument of PERF_EVENT_IOC_DETACH
 * @size: sizeof(struct perf_event_detach).
 * @flags: Any of PERF_BUFFER_KEEP_OLDEST, PERF_BUFFER_SURVIVE and PERF_BUFFER_FREEZES. Or
 *	PERF_DETACH_JOIN, to write into the existing buffer at @path. The sizes
 *	are 0 then. Or PERF_DETACH_THREADS, with or without PERF_DETACH_PAGEABLE,
 *	for a buffer in each thread that has or inherits the event. @path and
 *	@dirfd are 0 then.
 * @data_size: Bytes of data ring: a power of two, from a page to 1 GiB.
 * @aux_size: Bytes of AUX ring: likewise, or 0.
 * @path: Pointer to the name of the buffer's file, in perffs.
 * @dirfd: Where a relative @path starts, or AT_FDCWD.
 * @__reserved: Zero.
 * @id: With PERF_DETACH_JOIN, 0 or the id of a detached event of that buffer with
 *	the same attributes. This event takes that id, and needs no room in the
 *	descriptor.
 */
struct perf_event_detach {
	__u32	size;
	__u32	flags;
	__u64	data_size;
	__u64	aux_size;
	__u64	path;
	__s32	dirfd;
	__u32	__reserved;
	__u64	id;
};

#define PERF_EVENT_DETACH_SIZE_VER0	40
#define PERF_EVENT_DETACH_SIZE_VER1	48	/* adds id */

/* On an event. The number does not change when the structure grows. */
#define PERF_EVENT_IOC_DETACH		_IO('$', 0x40)

/* On a buffer's file: poll() reports EPOLLIN while -data_head is not this. */
#define PERF_BUFFER_IOC_SET_CURSOR	_IOW('$', 0x41, __u64)
/* From now on, read() gives records and not the image. */
#define PERF_BUFFER_IOC_STREAM		_IO('$', 0x42)
/* These need a file that is open for writing. Starting also rearms a frozen buffer. */
#define PERF_BUFFER_IOC_STOP		_IO('$', 0x43)
#define PERF_BUFFER_IOC_START		_IO('$', 0x44)
/* Returns a new descriptor for the detached event with this id; 0: the first. */
#define PERF_BUFFER_IOC_REATTACH	_IOW('$', 0x45, __u64)
/* In last-boot: it has been seen, so do not keep it beyond the next reset. */
#define PERF_BUFFER_IOC_FORGET		_IO('$', 0x46)

#endif /* _UAPI_LINUX_PERF_BUFFER_H */
