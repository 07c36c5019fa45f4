// SPDX-License-Identifier: GPL-2.0
#include <signal.h>

#include "errors/cper.h"
#include "errors/links.h"
#include "source/log.h"
#include "view/buffer.h"
#include "view/error.h"
#include "view/ras.h"

/* Each detail is a key of the object, or follows the colon in the line. */
static void put_number(const char *name, __u64 value)
{
	if (json_output)
		json_uint(name, value);
	else
		out_field(name, value, false);
}

static void put_hex(const char *name, __u64 value)
{
	if (json_output)
		json_hex(name, value);
	else
		out_field(name, value, true);
}

static void put_text(const char *name, const char *text)
{
	if (!*text)
		return;
	if (json_output)
		return json_string(name, text);
	out_printf(" %s \"", name);
	out_json_escaped(text, strlen(text));
	out_str("\"");
}

static void put_cper(const struct perf_ras_record *record, const struct hw_error *error)
{
	struct cper_entry entry = cper_entry(record);
	struct perf_ras_cper cper;

	ras_fields(record, &cper, sizeof(cper));
	if (cper.source != PERF_RAS_NO_SOURCE)
		put_number("source", cper.source);
	if (error->status)
		put_hex("status", error->status);
	if (error->address)
		put_hex("addr", error->address);
	cper_memory_address(&entry, put_number);
	put_text("fru_text", entry.fru_text);
	put_text("fru_id", entry.fru_id.text);
	if (json_output || error->component == UNKNOWN)
		put_text("section_type", entry.type.text);
}

static void put_edac(const struct perf_ras_record *record)
{
	struct perf_ras_edac edac;
	char location[24];

	ras_fields(record, &edac, sizeof(edac));
	sprintf(location, "%d:%d:%d", edac.layer[0], edac.layer[1], edac.layer[2]);
	put_number("mc", edac.controller);
	put_text("location", location);
	put_hex("addr", edac.address);
	put_number("grain", BIT_ULL(edac.grain_bits % 64));
	put_hex("syndrome", edac.syndrome);
	put_text("detail", ras_string(record, 2));
}

static void put_aer(const struct perf_ras_record *record)
{
	struct perf_ras_aer aer;
	char text[40];

	ras_fields(record, &aer, sizeof(aer));
	put_hex("status", aer.status);
	sprintf(text, "%04x:%04x", aer.vendor, aer.device);
	put_text("pci_id", text);
	sprintf(text, "%08x %08x %08x %08x", aer.tlp[0], aer.tlp[1], aer.tlp[2], aer.tlp[3]);
	put_text("tlp", aer.flags & PERF_RAS_AER_HAS_TLP ? text : "");
}

static void put_cxl(const struct perf_ras_record *record)
{
	struct perf_ras_cxl cxl;
	__u64 address;

	ras_fields(record, &cxl, sizeof(cxl));
	put_text("memdev", ras_string(record, 1));
	if (record->kind == PERF_RAS_CXL_LINK)
		return put_hex("status", cxl.status);
	put_hex("serial", cxl.serial);
	if (cxl_event_address(cxl.type, ras_data(record), &address))
		put_hex("dpa", address);
}

static void put_kill(const struct perf_ras_record *record)
{
	struct perf_ras_kill kill;

	ras_fields(record, &kill, sizeof(kill));
	put_text("comm", ras_string(record, 0));
	put_number("pid", kill.pid);
	put_number("tid", kill.tid);
	put_text("signal", kill.signal == SIGKILL ? "SIGKILL" : "SIGBUS");
}

static void put_details(const struct perf_ras_record *record, const struct hw_error *error)
{
	if (error->way == BY_CPER) {
		put_cper(record, error);
	} else if (error->way == BY_EDAC) {
		put_edac(record);
	} else if (error->way == BY_AER) {
		put_aer(record);
	} else if (error->way == BY_CXL) {
		put_cxl(record);
	} else if (error->way == BY_KILL) {
		put_kill(record);
	} else if (error->way == BY_PAGE) {
		put_text("page_type", ras_string(record, 0));
		put_text("action", ras_string(record, 1));
	}
	if (record->data_cut)
		put_number("data_cut", record->data_cut);
}

static void json_ras(const struct perfbuf_item *item, const struct perf_ras_record *record,
		     const struct hw_error *error, unsigned int ways)
{
	struct bytes data = ras_data(record);

	json_begin("ras");
	json_string("kind", way_name(error->way));
	json_time("time", item->realtime);
	json_error(error, ways);
	json_bool("boot", error->at_boot);
	put_details(record, error);
	if (data.size)
		json_bytes("data", data.at, data.size);
	json_boot_id(item->buffer);
	json_string("buffer", item->buffer->name);
	json_uint("seq", record->head.seq);
	json_end();
}

/* One line, which is one entry in a journal. */
static void text_ras(const struct perfbuf_item *item, const struct perf_ras_record *record,
		     const struct hw_error *error)
{
	out_time(item->realtime, item->time);
	out_printf(" %s: ", way_name(error->way));
	out_error(error);
	out_str(":");
	put_details(record, error);
	out_boot_id(item->buffer);
	out_name(ring_name(item->buffer));
	out_printf("/%llu\n", record->head.seq);
}

void print_ras(const struct perfbuf_item *item, const struct hw_error *error, unsigned int ways)
{
	if (json_output)
		json_ras(item, perfbuf_item_ras(item), error, ways);
	else
		text_ras(item, perfbuf_item_ras(item), error);
}
