// SPDX-License-Identifier: GPL-2.0
/* The numbers are from PCI Express Base 6.0, section 7.8.4, and CXL 3.1, chapter 8. */
#include <zlib.h>

#include "errors/links.h"

#define CXL_EVENT_SIZE		112
#define CXL_EVENT_BODY		32
#define CXL_MEDIA_DESCRIPTOR	40
#define CXL_THRESHOLD		BIT_ULL(1)

static const char *name_bits(__u32 status, const char * const names[32], const char *kind)
{
	char text[640];
	int length = 0;

	for (; status && length < 512; status &= status - 1) {
		unsigned int bit = __builtin_ctz(status);

		length += sprintf(text + length, "%s", length ? ", " : "");
		length += names[bit] ? sprintf(text + length, "%s", names[bit]) :
				       sprintf(text + length, "bit %u", bit);
	}
	return length ? intern("%s (%s)", kind, text) : kind;
}

void aer_read_status(struct hw_error *error, __u32 status, bool correctable, bool link_lost)
{
	static const char * const corrected[32] = {
		[0] = "receiver error", [6] = "bad TLP", [7] = "bad DLLP",
		[8] = "replay number rollover", [12] = "replay timer timeout",
		[13] = "advisory non-fatal error", [14] = "internal error",
		[15] = "header log overflow",
	};
	static const char * const uncorrected[32] = {
		[4] = "data link protocol error", [5] = "surprise down", [12] = "poisoned TLP",
		[13] = "flow control protocol error", [14] = "completion timeout",
		[15] = "completer abort", [16] = "unexpected completion",
		[17] = "receiver overflow", [18] = "malformed TLP", [19] = "ECRC error",
		[20] = "unsupported request", [21] = "ACS violation", [22] = "internal error",
		[23] = "multicast blocked TLP", [24] = "atomic operation blocked",
		[25] = "TLP prefix blocked", [26] = "poisoned TLP blocked",
	};

	error->component = IO;
	error->status = status;
	error->contained = !link_lost;
	error->what = name_bits(status, correctable ? corrected : uncorrected,
				link_lost ? "PCIe link failure" : "PCIe error");
}

void aer_read(struct hw_error *error, const struct perf_ras_record *record)
{
	struct perf_ras_aer aer;

	ras_fields(record, &aer, sizeof(aer));
	error->way = BY_AER;
	error->device = intern("%s", ras_string(record, 0));
	aer_read_status(error, aer.status, error->severity == CORRECTED,
			aer.flags & PERF_RAS_AER_LINK_LOST);
}

static bool is_of_media(enum perf_ras_cxl_type type)
{
	return type == PERF_RAS_CXL_MEDIA || type == PERF_RAS_CXL_DRAM;
}

bool cxl_event_address(enum perf_ras_cxl_type type, struct bytes event, __u64 *address)
{
	/* The low bits are flags. */
	*address = bytes_number(event, CXL_EVENT_BODY, 8) & ~63ULL;
	return is_of_media(type) && event.size >= CXL_EVENT_BODY + 8;
}

void cxl_read_event(struct hw_error *error, enum perf_ras_cxl_type type, struct bytes event)
{
	static const char * const module_events[] = {
		"change of a CXL device's health", "change of a CXL device's media status",
		"change of a CXL device's life used", "change of a CXL device's temperature",
		"CXL data path error", "error in a CXL device's label storage",
	};
	__u64 kind = bytes_number(event, CXL_EVENT_BODY, 1);

	error->digest = crc32(0, event.at, MIN(event.size, CXL_EVENT_SIZE));
	error->what = "CXL event";
	if (is_of_media(type)) {
		error->component = MEMORY;
		error->what = type == PERF_RAS_CXL_DRAM ? "CXL DRAM error" : "CXL media error";
		error->yellow = bytes_number(event, CXL_MEDIA_DESCRIPTOR, 1) & CXL_THRESHOLD;
	} else if (type == PERF_RAS_CXL_MODULE) {
		error->component = MEMORY;
		error->what = kind < ARRAY_SIZE(module_events) ? module_events[kind] : error->what;
	}
}

void cxl_read(struct hw_error *error, const struct perf_ras_record *record)
{
	static const char * const corrected[32] = {
		"cache data ECC error", "memory data ECC error", "CRC threshold",
		"retry threshold", "cache poison received", "memory poison received",
		"physical layer error",
	};
	static const char * const uncorrected[32] = {
		"cache data parity error", "cache address parity error",
		"cache byte enable parity error", "cache data ECC error",
		"memory data parity error", "memory address parity error",
		"memory byte enable parity error", "memory data ECC error",
		"reinitialization threshold", "reserved encoding", "poison received",
		"receiver overflow", [14] = "internal error", "IDE transmit error",
		"IDE receive error",
	};
	struct perf_ras_cxl cxl;

	ras_fields(record, &cxl, sizeof(cxl));
	error->way = BY_CXL;
	error->device = intern("%s", ras_string(record, !*ras_string(record, 0)));
	if (record->kind == PERF_RAS_CXL_EVENT)
		return cxl_read_event(error, cxl.type, ras_data(record));

	error->component = IO;
	error->status = cxl.status;
	error->what = name_bits(cxl.status, error->severity == CORRECTED ? corrected : uncorrected,
				"CXL link error");
}
