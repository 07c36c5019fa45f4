/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a record of the ras log. */
#ifndef PERFBUF_ERRORS_RAS_H
#define PERFBUF_ERRORS_RAS_H

#include "errors/error.h"

void ras_read(struct hw_error *error, const struct perf_ras_record *record);

/* Copy the structure of the record's kind. What the record lacks of it is zero. */
void ras_fields(const struct perf_ras_record *record, void *to, size_t size);
/* Its string number @index, or "" */
const char *ras_string(const struct perf_ras_record *record, unsigned int index);

/* Bytes from the firmware or from a device. They are little-endian, and may be too few. */
struct bytes {
	const __u8 *at;
	size_t size;
};

struct bytes ras_data(const struct perf_ras_record *record);
/* Both give what is there: 0 or nothing, past the end. */
__u64 bytes_number(struct bytes bytes, size_t offset, size_t size);
struct bytes bytes_from(struct bytes bytes, size_t offset);

#endif /* PERFBUF_ERRORS_RAS_H */
