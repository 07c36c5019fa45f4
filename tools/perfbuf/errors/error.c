// SPDX-License-Identifier: GPL-2.0
#include "errors/mce.h"
#include "errors/ras.h"

bool error_read(struct hw_error *error, const struct perfbuf_item *item)
{
	const struct perf_ras_record *record = perfbuf_item_ras(item);
	struct perfbuf_mce mce;

	if (perfbuf_item_mce(item, &mce))
		mce_read(error, &mce);
	else if (record)
		ras_read(error, record);
	else
		return false;
	return true;
}

bool holds_errors(const struct perfbuf_buffer *buffer)
{
	return buffer->kind == PERFBUF_MCE || buffer->kind == PERFBUF_RAS;
}

bool is_error(const struct hw_error *error)
{
	return error->severity != INFO;
}

const char *error_place(const struct hw_error *error)
{
	const struct {
		const char *name;
		int number;
	} steps[] = {
		{ "controller", error->controller },
		{ "channel", error->channel },
		{ "chip select", error->chip_select },
	};
	char text[96];
	int length = 0;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i].number != NOT_KNOWN)
			length += sprintf(text + length, "%s%s %d", length ? ", " : "",
					  steps[i].name, steps[i].number);
	return length ? intern("%s", text) : NULL;
}

const char *severity_name(enum severity severity)
{
	static const char * const names[] = {
		"info", "corrected", "deferred", "uncorrected", "fatal",
	};

	return names[severity];
}

const char *component_name(enum component component)
{
	static const char * const names[] = {
		"unknown", "memory", "cache", "core", "interconnect", "io",
	};

	return names[component];
}

const char *way_name(enum way way)
{
	static const char * const names[] = {
		"mce", "mce", "cper", "edac", "aer", "cxl", "message", "page", "kill",
	};

	return names[way];
}

const char *dimm_words(const char *label)
{
	return strncasecmp(label, "DIMM", strlen("DIMM")) ? intern("DIMM %s", label) : label;
}
