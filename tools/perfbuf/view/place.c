// SPDX-License-Identifier: GPL-2.0
#include "code/demangle.h"
#include "util/json.h"
#include "view/place.h"

void out_function(const char *name)
{
	char *shorter __free(free) = abbreviate(name);

	out_name(shorter);
}

void out_place(const struct place *place)
{
	if (place->symbol)
		out_function(place->symbol->name);
	else if (place->file)
		out_name(basename(place->file));
	else
		return out_hex(place->address);
	out_printf("+0x%llx", place->offset);
}

void json_place(const char *key, const char *prefix, const struct place *place)
{
	const char *name = place->symbol ? place->symbol->name : place->file;

	char *text __free(free) = name ? xasprintf("%s+0x%llx", name, place->offset) : NULL;

	json_hex(key, place->address);
	if (text)
		json_string(intern("%s%s", prefix, place->symbol ? "symbol" : "in_file"), text);
}
