// SPDX-License-Identifier: GPL-2.0
#include <dwarf.h>
#include <fcntl.h>

#include "code/debug.h"
#include "code/demangle.h"

#define DEBUG_FILES	"/usr/lib/debug"
#define NESTING_MAX	256

bool debug_load(void)
{
	return dlopen(DW_SONAME, RTLD_NOW | RTLD_GLOBAL) || pr_fail("%s", dlerror());
}

static int open_image(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
		      char **path, Elf **elf)
{
	const struct debug_image *image = *data;

	if (!image->path) {
		*elf = elf_memory(image->bytes, image->size);
		return -1;
	}
	*path = xstrdup(image->path);
	return open(image->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

Dwfl *debug_begin(const char *symfs)
{
	static Dwfl_Callbacks callbacks = { open_image };
	static char *search_path;

	if (!debug_load())
		return NULL;
	callbacks.find_debuginfo = LOADED(dwfl_standard_find_debuginfo);
	callbacks.debuginfo_path = &search_path;
	search_path = (char *)(!symfs ? ":.debug:" DEBUG_FILES :
			       intern(":.debug:%s" DEBUG_FILES ":%s:" DEBUG_FILES, symfs, symfs));
	return must(LOADED(dwfl_begin)(&callbacks));
}

void debug_end(Dwfl *session)
{
	if (session)
		LOADED(dwfl_end)(session);
}

Dwfl_Module *debug_add(Dwfl *session, const struct debug_image *image, __u64 start, __u64 end)
{
	Dwfl_Module *module;
	void **data;

	LOADED(dwfl_report_begin_add)(session);
	module = LOADED(dwfl_report_module)(session, image->path ?: "", start, end);
	LOADED(dwfl_report_end)(session, NULL, NULL);
	if (!module)
		return NULL;
	LOADED(dwfl_module_info)(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	*data = (void *)image;
	return module;
}

/* Clang and Go write no table of the units' addresses. */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit)
{
	typeof(dwarf_get_units) *next = LOADED(dwarf_get_units);
	typeof(dwarf_haspc) *covers = LOADED(dwarf_haspc);
	Dwarf_CU *each = NULL;

	if (LOADED(dwarf_addrdie)(dwarf, address, unit))
		return true;
	while (!next(dwarf, each, &each, NULL, NULL, unit, NULL))
		if (covers(unit, address) > 0)
			return true;
	return false;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	LOADED(dwarf_formudata)(LOADED(dwarf_attr)(die, name, &attribute), &value);
	return value;
}

static const char *line_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	const char *file = NULL;
	Dwarf_Files *files;

	if (!LOADED(dwarf_getsrcfiles)(unit, &files, NULL))
		file = LOADED(dwarf_filesrc)(files, number_of(inlined, DW_AT_call_file), NULL,
					     NULL);
	return file ? intern("%s:%u", file, (int)number_of(inlined, DW_AT_call_line)) : NULL;
}

static const char *name_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute, *linkage;
	const char *name;

	char *readable __free(free) = NULL;

	linkage = LOADED(dwarf_attr_integrate)(die, DW_AT_linkage_name, &attribute);
	name = LOADED(dwarf_formstring)(linkage) ?: LOADED(dwarf_diename)(die);
	readable = demangle(name ?: "?");
	return intern("%s", readable);
}

struct search {
	Dwarf_Die unit;
	Dwarf_Addr address;
	typeof(dwarf_tag) *tag;
	typeof(dwarf_haspc) *covers;
	typeof(dwarf_siblingof) *sibling;
	struct source_line *lines;	/* the last one is of the function that comes next */
	size_t nr;
};

/* dwarf_getscopes() does not look into namespaces, where Clang and Rust put functions. */
static bool search_in(struct search *s, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == NESTING_MAX || LOADED(dwarf_child)(parent, &die))
		return false;
	do {
		int tag = s->tag(&die);

		if (tag == DW_TAG_namespace || tag == DW_TAG_structure_type) {
			if (search_in(s, &die, depth + 1))
				return true;
		} else if (s->covers(&die, s->address) > 0) {
			search_in(s, &die, depth + 1);
			if (tag == DW_TAG_inlined_subroutine) {
				s->lines[s->nr - 1].inlined = name_of(&die);
				append(s->lines, s->nr)->line = line_of_call(&s->unit, &die);
			}
			return true;
		}
	} while (!s->sibling(&die, &die));
	return false;
}

/* With -gsplit-dwarf, the functions are in a file of their own. */
static void enter_split_unit(Dwarf_Die *unit)
{
	Dwarf_Die split = {};
	uint8_t type;

	if (!LOADED(dwarf_cu_info)(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
	    type == DW_UT_skeleton && split.addr)
		*unit = split;
}

size_t debug_lines(Dwfl_Module *module, __u64 address, struct source_line **lines)
{
	struct search s = {};
	Dwarf_Addr bias = 0;
	Dwarf *dwarf = module ? LOADED(dwfl_module_getdwarf)(module, &bias) : NULL;
	Dwarf_Line *line;
	const char *file;
	int number;

	append(s.lines, s.nr);
	s.address = address - bias;
	if (dwarf && find_unit(dwarf, s.address, &s.unit)) {
		line = LOADED(dwarf_getsrc_die)(&s.unit, s.address);
		file = LOADED(dwarf_linesrc)(line, NULL, NULL);
		if (file && !LOADED(dwarf_lineno)(line, &number) && number)
			s.lines[0].line = intern("%s:%d", file, number);
		s.tag = LOADED(dwarf_tag);
		s.covers = LOADED(dwarf_haspc);
		s.sibling = LOADED(dwarf_siblingof);
		enter_split_unit(&s.unit);
		search_in(&s, &s.unit, 0);
	}
	*lines = s.lines;
	return s.nr;
}
