// SPDX-License-Identifier: GPL-2.0
#include "source/boot.h"
#include "view/error.h"

void out_field(const char *name, __u64 value, bool hex)
{
	out_str(" ");
	out_str(name);
	out_str(" ");
	(hex ? out_hex : out_dec)(value);
}

void out_boot_id(const struct perfbuf_buffer *buffer)
{
	out_str(" id ");
	out_bytes(boot_id_of(buffer).text, 8);
	out_str("/");
}

static void out_phrase(const char *lead, const char *text)
{
	if (!text)
		return;
	out_str(lead);
	out_name(text);
}

/* "L2 data cache error" has no need of "in the L2 cache". */
static bool unit_adds_words(const struct hw_error *error)
{
	return error->unit && (error->way != BY_MCE || !strstr(error->what, " cache ") ||
			       error->component != CACHE || !strcmp(error->unit, "northbridge")) &&
	       strcmp(error->unit, "TLB");
}

void out_error(const struct hw_error *error)
{
	out_str(is_error(error) ? severity_name(error->severity) : "");
	out_phrase(is_error(error) ? " " : "", error->what);
	if (unit_adds_words(error))
		out_phrase(error->bank == NOT_KNOWN ? " in " : " in the ", error->unit);
	out_phrase(", ", error_place(error));
	out_phrase(", ", error->dimm ? dimm_words(error->dimm) : NULL);
	out_phrase(", device ", error->device);
	if (error->page) {
		out_str(", page ");
		out_hex(error->page);
	}
	if (error->count > 1)
		out_printf(", counted %u times", error->count);
	out_str(error->yellow ? ", threshold yellow" : "");
	out_str(error->at_boot ? ", found at boot" : "");
}

static void json_known(const char *key, int number)
{
	if (number != NOT_KNOWN)
		json_uint(key, number);
}

static void json_words(const char *key, const char *text)
{
	if (text)
		json_string(key, text);
}

void json_error(const struct hw_error *error, unsigned int ways)
{
	json_string("severity", severity_name(error->severity));
	json_string("error", error->what);
	json_string("component", component_name(error->component));
	json_words("unit", error->unit);
	json_known("controller", error->controller);
	json_known("channel", error->channel);
	json_known("chip_select", error->chip_select);
	json_words("dimm", error->dimm);
	json_words("device", error->device);
	if (error->page)
		json_hex("page", error->page);
	if (error->count)
		json_uint("count", error->count);
	if (error->yellow)
		json_string("threshold", "yellow");

	ways &= ~(1U << error->way);
	if (!ways)
		return;
	json_open("also", '[');
	for (; ways; ways &= ways - 1)
		json_string(NULL, way_name(__builtin_ctz(ways)));
	json_close(']');
}
