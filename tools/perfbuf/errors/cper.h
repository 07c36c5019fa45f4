/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the firmware's error records. */
#ifndef PERFBUF_ERRORS_CPER_H
#define PERFBUF_ERRORS_CPER_H

#include "errors/ras.h"

struct guid_text {
	char text[37];
};

/* The generic error data entry around a section */
struct cper_entry {
	struct guid_text type;		/* empty for a block's raw data */
	struct guid_text fru_id;	/* empty if there is none */
	char fru_text[21];		/* likewise */
	__u32 severity;			/* as UEFI numbers it */
	struct bytes body;
};

void cper_read(struct hw_error *error, const struct perf_ras_record *record);
struct cper_entry cper_entry(const struct perf_ras_record *record);
/* Call @found for each part of a DRAM address that the section has: "rank", "row" and so on. */
void cper_memory_address(const struct cper_entry *entry,
			 void (*found)(const char *name, __u64 value));

#endif /* PERFBUF_ERRORS_CPER_H */
