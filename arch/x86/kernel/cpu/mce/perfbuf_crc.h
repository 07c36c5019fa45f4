/* SPDX-License-Identifier: GPL-2.0 */
/*
 * zlib's CRC-32, for use in a machine check. crc32_le() will not do there: it may
 * take the FPU, which is not allowed in an NMI, and warns if it is asked to.
 */
#ifndef __X86_MCE_PERFBUF_CRC_H__
#define __X86_MCE_PERFBUF_CRC_H__

#include <linux/cache.h>
#include <linux/crc32poly.h>
#include <linux/types.h>

/* crc_table[n][byte] is the remainder of that byte with n zero bytes after it. */
static u32 crc_table[4][256] __ro_after_init;

static inline void record_crc_init(void)
{
	unsigned int byte, bits;

	for (byte = 0; byte < 256; byte++) {
		u32 crc = byte;

		for (bits = 1; bits <= 32; bits++) {
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLY_LE : 0);
			if (!(bits % 8))
				crc_table[bits / 8 - 1][byte] = crc;
		}
	}
}

/* @size is a multiple of 4. */
static inline u32 record_crc(const void *record, size_t size)
{
	const u32 *word;
	u32 crc = ~0;

	for (word = record; size; size -= sizeof(*word)) {
		crc ^= *word++;
		crc = crc_table[3][crc & 0xff] ^ crc_table[2][crc >> 8 & 0xff] ^
		      crc_table[1][crc >> 16 & 0xff] ^ crc_table[0][crc >> 24];
	}
	return ~crc;
}

#endif /* __X86_MCE_PERFBUF_CRC_H__ */
