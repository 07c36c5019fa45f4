// SPDX-License-Identifier: GPL-2.0
#include "errors/cper.h"
#include "errors/links.h"

void ras_fields(const struct perf_ras_record *record, void *to, size_t size)
{
	memset(to, 0, size);
	memcpy(to, perfbuf_ras_part(record, record->fields),
	       MIN(size, PERF_RAS_SIZE(record->fields)));
}

const char *ras_string(const struct perf_ras_record *record, unsigned int index)
{
	const char *text = perfbuf_ras_part(record, record->text);
	const char *end = text + PERF_RAS_SIZE(record->text);

	while (text < end && index--)
		text += strlen(text) + 1;
	return text < end ? text : "";
}

struct bytes ras_data(const struct perf_ras_record *record)
{
	return (struct bytes){ perfbuf_ras_part(record, record->data),
			       PERF_RAS_SIZE(record->data) };
}

__u64 bytes_number(struct bytes bytes, size_t offset, size_t size)
{
	__u64 number = 0;

	if (offset <= bytes.size && size <= bytes.size - offset)
		memcpy(&number, bytes.at + offset, size);
	return le64toh(number);
}

struct bytes bytes_from(struct bytes bytes, size_t offset)
{
	offset = MIN(offset, bytes.size);
	return (struct bytes){ bytes.at + offset, bytes.size - offset };
}

/* EDAC has words of its own for a DIMM that it does not know. */
static const char *edac_label(const char *label)
{
	if (!*label || !strcmp(label, "unknown memory") || !strcmp(label, "any memory"))
		return NULL;
	return intern("%s", label);
}

static void read_edac(struct hw_error *error, const struct perf_ras_record *record)
{
	const char *message = ras_string(record, 1);
	struct perf_ras_edac edac;

	ras_fields(record, &edac, sizeof(edac));
	error->way = BY_EDAC;
	error->component = MEMORY;
	error->what = *message ? intern("%s", message) : "memory error";
	error->dimm = edac_label(ras_string(record, 0));
	error->count = edac.count;
	error->address = edac.address;
	error->page = PAGE_OF(edac.address);
	error->syndrome = edac.syndrome;
	/* What the layers mean is up to the driver. See pair_by_channel() for AMD's. */
	error->digest = (__u8)edac.layer[0] << 8 | (__u8)edac.layer[1];
}

static void read_message(struct hw_error *error, const struct perf_ras_record *record)
{
	const char *name = ras_string(record, 0), *text = ras_string(record, 1);
	struct perf_ras_message message;

	ras_fields(record, &message, sizeof(message));
	error->way = BY_MESSAGE;
	error->what = *text ? intern("%s", text) : "error";
	error->count = message.count;
	if (message.part == PERF_RAS_PART_MEMORY) {
		error->component = MEMORY;
		error->dimm = edac_label(name);
	} else {
		error->component = message.part == PERF_RAS_PART_IO ? IO : UNKNOWN;
		error->unit = *name ? intern("%s", name) : NULL;
	}
}

static void read_fate(struct hw_error *error, const struct perf_ras_record *record)
{
	struct perf_ras_page page;

	/* Both kinds start with the address. */
	ras_fields(record, &page, sizeof(page));
	error->way = record->kind == PERF_RAS_KILL ? BY_KILL : BY_PAGE;
	error->component = MEMORY;
	error->what = record->kind == PERF_RAS_KILL ? "task killed over a bad page" : "bad page";
	error->page = page.address == PERF_RAS_NO_ADDRESS ? 0 : PAGE_OF(page.address);
	error->address = error->page;
}

void ras_read(struct hw_error *error, const struct perf_ras_record *record)
{
	*error = HW_ERROR(BY_MESSAGE);
	error->severity = record->severity < NR_SEVERITIES ? record->severity : UNCORRECTED;
	error->at_boot = record->flags & PERF_RAS_BOOT;
	error->at_panic = error->severity == FATAL && !error->at_boot;

	switch (record->kind) {
	case PERF_RAS_CPER:
		return cper_read(error, record);
	case PERF_RAS_EDAC:
		return read_edac(error, record);
	case PERF_RAS_AER:
		return aer_read(error, record);
	case PERF_RAS_CXL_EVENT:
	case PERF_RAS_CXL_LINK:
		return cxl_read(error, record);
	case PERF_RAS_PAGE:
	case PERF_RAS_KILL:
		return read_fate(error, record);
	case PERF_RAS_MESSAGE:
		return read_message(error, record);
	}
	error->what = "error of a kind that this perfbuf does not know";
}
