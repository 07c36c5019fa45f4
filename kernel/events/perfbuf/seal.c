// SPDX-License-Identifier: GPL-2.0
/*
 * Sealed records. Each has a checksum and a number, so a reader can trust one that
 * was written as the machine died, and can tell which are missing.
 */
#include <linux/crc32poly.h>
#include <linux/sched/clock.h>
#include <linux/unaligned.h>

#include "log.h"
#include "seal.h"

/*
 * zlib's CRC-32. crc32_le() will not do in a machine check: it may take the FPU,
 * which is not allowed in an NMI, and warns if it is asked to.
 *
 * crc_table[n][byte] is the remainder of that byte with n zero bytes after it.
 */
static u32 crc_table[4][256] __read_mostly;

void perf_seal_init(void)
{
	for (unsigned int byte = 0; byte < 256; byte++) {
		u32 crc = byte;

		for (unsigned int bits = 1; bits <= 32; bits++) {
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLY_LE : 0);
			if (!(bits % 8))
				crc_table[bits / 8 - 1][byte] = crc;
		}
	}
}

/* Start with a @crc of ~0, and invert the last result. */
u32 perf_seal_crc(u32 crc, const void *data, size_t size)
{
	for (; size >= sizeof(crc); size -= sizeof(crc), data += sizeof(crc)) {
		crc ^= get_unaligned_le32(data);
		crc = crc_table[3][crc & 0xff] ^ crc_table[2][crc >> 8 & 0xff] ^
		      crc_table[1][crc >> 16 & 0xff] ^ crc_table[0][crc >> 24];
	}
	while (size--)
		crc = crc >> 8 ^ crc_table[0][(crc ^ *(const u8 *)data++) & 0xff];
	return crc;
}

/* Until the scheduler clock is stable, that of a CPU that is starting is at 0. */
static u64 log_clock(void)
{
	if (likely(cpu_online(smp_processor_id())))
		return local_clock();

	return cpu_clock(get_boot_cpu_id());
}

/* All of a record's header but the checksum. With preemption off. */
void perf_seal_header(struct perf_log *log, unsigned int ring, struct perf_sealed_header *record,
		      unsigned int size, u64 seq)
{
	*record = (struct perf_sealed_header){
		.header		= { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, size },
		.id		= perf_log_slot(log, smp_processor_id(), ring)->id,
		.time		= log_clock(),
		.cpu		= smp_processor_id(),
		.raw_size	= size - offsetof(struct perf_sealed_header, type),
		.type		= log->rings[ring].spec.source->attr.config,
		.seq		= seq,
	};
}

/**
 * perf_log_next_seq - take the next of this CPU's numbers for sealed records
 * @log: The log.
 *
 * Records that tell of one thing, in different rings, can share a number.
 *
 * Context: Any context, with preemption off.
 * Return: 0 the first time, and then one more each time.
 */
u64 perf_log_next_seq(struct perf_log *log)
{
	return local64_inc_return(&this_cpu_ptr(log->cpus)->seq) - 1;
}
EXPORT_SYMBOL_GPL(perf_log_next_seq);

/**
 * perf_log_write_sealed - fill in a record's header, and write it on this CPU
 * @log: The log.
 * @ring: The index of a ring whose source has a sealed_size.
 * @record: Of that size. All that follows the header is filled in, padding too.
 * @seq: From perf_log_next_seq().
 *
 * Context: As for perf_buffer_write(), with preemption off since @seq was taken.
 * Return: As from perf_buffer_write(); -EINVAL for another ring; or -ENODEV if this
 * CPU has no buffer.
 */
int perf_log_write_sealed(struct perf_log *log, unsigned int ring,
			  struct perf_sealed_header *record, u64 seq)
{
	const struct perf_buffer_source *source = log->rings[ring].spec.source;
	struct perf_buffer *rb = perf_log_this_cpu(log, ring);
	unsigned int size = source ? source->sealed_size : 0;

	if (!size || !rb)
		return size ? -ENODEV : -EINVAL;

	perf_seal_header(log, ring, record, size, seq);
	record->crc = ~perf_seal_crc(~0, record, size);
	return perf_buffer_write(rb, &record->header);
}
EXPORT_SYMBOL_GPL(perf_log_write_sealed);
