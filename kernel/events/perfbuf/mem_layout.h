/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The layout of RAM that survives a reset. Another build of the kernel reads
 * it, so it is ABI: add fields in the reserved space, or change the version.
 *
 *   +--------+--------+------+---------+------+-----+------+------+--
 *   | header | roster | slot | control | data | AUX | desc | slot |
 *   +--------+--------+------+---------+------+-----+------+------+--
 *
 * A slot is a page that says where the parts of one buffer are. There is no
 * index: slots are found by looking at every page, so damage to one does not
 * hide another. The roster only tells what is missing. What is not in use is zero.
 */
#ifndef _PERFBUF_MEM_LAYOUT_H
#define _PERFBUF_MEM_LAYOUT_H

#include <linux/crc32.h>

#define PERF_MEM_MAGIC		0x4d454d4652455089ULL	/* "\x89PERFMEM" */
#define PERF_MEM_SLOT_MAGIC	0x544c534652455089ULL	/* "\x89PERFSLT" */
#define PERF_MEM_VERSION	1

struct perf_mem_header {
	u64	magic;
	u32	crc;		/* of the rest, up to nr_slots */
	u32	version;
	u64	start;		/* physical */
	u64	size;
	u32	page_size;
	u32	cookie[2];	/* random, so that no record can pose as a slot */
	u32	nr_entries;	/* in the roster */
	u32	reserved[4];
	u32	nr_slots;	/* only to tell how many are missing */
};

#define PERF_MEM_ROSTER_OFFSET	128
#define PERF_MEM_ENTRY_COUNTED	BIT(0)

/* A buffer of the kernel's that is meant to survive. */
struct perf_mem_entry {
	u64	records;	/* written so far, with PERF_MEM_ENTRY_COUNTED */
	u32	crc;		/* of the rest */
	u32	flags;
	u32	slot;		/* its page; 0 if the buffer was left out */
	s32	cpu;
	u64	config;		/* of the first source, as are the next two */
	u32	type;
	char	pmu[28];
	char	path[64];	/* as in a slot; empty while it has no name */
};

#define PERF_MEM_DESC_PAGES	256

/* Places count in pages from the start of the region. */
struct perf_mem_slot {
	u64	magic;		/* set once the buffer has a name */
	u32	crc;		/* of the rest */
	u32	control;
	u32	data;
	u32	nr_data;
	u32	aux;
	u32	nr_aux;
	u32	nr_desc;
	u32	cookie[2];	/* the header's */
	u32	reserved[3];
	u64	caps;		/* those that a reader needed */
	u32	desc[PERF_MEM_DESC_PAGES];
	char	path[1024];	/* in perffs, with a leading slash */
};

#define PERF_MEM_MARKS_OFFSET	3072	/* in a slot's page */

enum perf_mem_writer { PERF_MEM_WRITER_NONE, PERF_MEM_WRITER_EVENT, PERF_MEM_WRITER_DIRECT };

/* How much of a data ring is in memory, in bytes written. See flush.c. */
struct perf_mem_marks {
	u64	limit;
	u64	flushed;
	u64	records;	/* up to there */
	u32	writer;		/* of the last; with none, the control page is to be believed */
};

static inline u32 perf_mem_header_crc(const struct perf_mem_header *header)
{
	return ~crc32_le(~0, (const void *)header + offsetof(struct perf_mem_header, version),
			 offsetof(struct perf_mem_header, nr_slots) -
			 offsetof(struct perf_mem_header, version));
}

static inline u32 perf_mem_slot_crc(const struct perf_mem_slot *slot)
{
	return ~crc32_le(~0, (const void *)slot + offsetof(struct perf_mem_slot, control),
			 sizeof(*slot) - offsetof(struct perf_mem_slot, control));
}

static inline struct perf_mem_entry *perf_mem_roster(const struct perf_mem_header *header)
{
	return (void *)header + PERF_MEM_ROSTER_OFFSET;
}

static inline u32 perf_mem_entry_crc(const struct perf_mem_entry *entry)
{
	return ~crc32_le(~0, (const void *)entry + offsetof(struct perf_mem_entry, flags),
			 sizeof(*entry) - offsetof(struct perf_mem_entry, flags));
}

#endif /* _PERFBUF_MEM_LAYOUT_H */
