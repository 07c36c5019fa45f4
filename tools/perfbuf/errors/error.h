/* SPDX-License-Identifier: GPL-2.0 */
/* What a record says about a hardware error, whichever log it is from. */
#ifndef PERFBUF_ERRORS_ERROR_H
#define PERFBUF_ERRORS_ERROR_H

#include "util/util.h"

/* "Fatal" is for an error that the machine died of. */
enum severity { INFO, CORRECTED, DEFERRED, UNCORRECTED, FATAL, NR_SEVERITIES };

enum component { UNKNOWN, MEMORY, CACHE, CORE, INTERCONNECT, IO };

/* How the kernel learned of it. One error can come by several ways. */
enum way {
	BY_MCE,
	BY_APEI,			/* a machine check that the kernel made up from a CPER */
	BY_CPER,
	BY_EDAC,
	BY_AER,
	BY_CXL,
	BY_MESSAGE,
	BY_PAGE,			/* not an error, but what was done about one */
	BY_KILL,			/* likewise */
	NR_WAYS,
};

#define NOT_KNOWN	(-1)
#define PAGE_OF(address)	((address) & ~0xfffULL)

/* The strings are interned, or NULL if they are not known. */
struct hw_error {
	enum way way;
	enum severity severity;
	enum component component;
	const char *what;		/* as "DRAM ECC error" */
	const char *unit;		/* that saw it, as "L2 cache" */
	const char *dimm, *device;	/* a label, and a PCI address */
	int socket, cpu, bank, controller, channel, chip_select;	/* or NOT_KNOWN */
	__u64 page;			/* a physical address, or 0 */
	__u32 count;			/* by the hardware's own count, or 0 */

	bool yellow;			/* the hardware says that there have been too many */
	bool consumed;			/* @unit only read data that had gone bad elsewhere */
	bool at_boot;			/* it is from before the boot that logged it */
	bool at_panic;
	bool unexplained;		/* a fatal machine check with no bank */
	bool contained;			/* uncorrected, but it cost neither memory nor a link */

	/* To know it again when it comes by another way */
	__u64 status, address, syndrome, digest;
};

#define HW_ERROR(_way) ((struct hw_error){ \
	.way = _way, .socket = NOT_KNOWN, .cpu = NOT_KNOWN, .bank = NOT_KNOWN, \
	.controller = NOT_KNOWN, .channel = NOT_KNOWN, .chip_select = NOT_KNOWN, \
})

/* Whether @item is a record of the mce log or of the ras log. If so, @error is filled in. */
bool error_read(struct hw_error *error, const struct perfbuf_item *item);
bool holds_errors(const struct perfbuf_buffer *buffer);
/* Whether it counts as an error, and is not only news of one */
bool is_error(const struct hw_error *error);
/* As "channel 1, chip select 0"; or NULL */
const char *error_place(const struct hw_error *error);
/* A label, as a phrase that says that it is a DIMM */
const char *dimm_words(const char *label);

const char *severity_name(enum severity severity);
const char *component_name(enum component component);
const char *way_name(enum way way);

#endif /* PERFBUF_ERRORS_ERROR_H */
