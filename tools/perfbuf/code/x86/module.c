// SPDX-License-Identifier: GPL-2.0
#include <fts.h>
#include <gelf.h>
#include <search.h>

#include "code/x86/module.h"
#include "code/x86/patch.h"
#include "source/input.h"

#define WARNINGS_MAX	5
#define MODRM_CALL_RIP	0x15

struct module {
	struct perf_desc_module desc;
	size_t number;
	char *path;
	Elf *elf;
	__u64 *addresses;		/* of each section; 0 if it is not part of the text */
	size_t nr_sections, names, strings;
	Elf_Data *symbols;
};

struct import {
	const char *name;
	__u64 address;
};

struct modules {
	struct module *list;
	size_t nr;
	void *imports;			/* a tree of struct import */
	__u64 nop_function;		/* a paravirtual call of it is removed */
};

/* Newest first, since a module that has been unloaded may have left its place to another. */
static void choose_modules(struct modules *all, const struct perfbuf_buffer *buffer)
{
	for (size_t i = buffer->nr_modules; i--;) {
		const struct perf_desc_module *new = &buffer->modules[i];
		struct module chosen = { .desc = *new, .number = all->nr };
		bool gone = !new->size;

		for (const struct module *m = all->list; m < all->list + all->nr && !gone; m++)
			gone = !strcmp(m->desc.name, new->name) ||
			       m->desc.start - new->start < new->size ||
			       new->start - m->desc.start < m->desc.size;
		if (!gone)
			*append(all->list, all->nr) = chosen;
	}
}

/* The first file with a module's name is taken. */
static void consider(struct modules *all, const char *path)
{
	const char *file = basename(path), *suffix = strstr(file, ".ko");
	char name[sizeof(all->list->desc.name)];

	if (!suffix || suffix - file >= (ssize_t)sizeof(name) ||
	    (suffix[3] && strcmp(suffix, ".ko.gz") && strcmp(suffix, ".ko.xz") &&
	     strcmp(suffix, ".ko.zst")))
		return;
	for (ssize_t i = 0; i < suffix - file; i++)
		name[i] = file[i] == '-' ? '_' : file[i];
	name[suffix - file] = '\0';
	for (struct module *module = all->list; module < all->list + all->nr; module++)
		if (!module->path && !strcmp(module->desc.name, name))
			module->path = xstrdup(path);
}

static void search_tree(struct modules *all, const char *directory)
{
	char *const roots[] = { (char *)directory, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	const FTSENT *entry;

	if (!tree)
		return;
	while ((entry = fts_read(tree)))
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			consider(all, entry->fts_path);
	fts_close(tree);
}

/* modules.dep, which modinfo goes by, knows which of two files with one name is in use. */
static void find_files(struct modules *all, const char *directory)
{
	char *line __free(free) = NULL;
	char *index_path __free(free) = xasprintf("%s/modules.dep", directory);
	FILE *index = fopen(index_path, "re");
	bool lacking = false;
	size_t room = 0;

	while (index && getline(&line, &room, index) > 0) {
		char *path __free(free) =
			xasprintf("%s/%.*s", directory, (int)strcspn(line, ":"), line);

		consider(all, path);
	}
	if (index)
		fclose(index);
	for (size_t i = 0; i < all->nr; i++)
		lacking |= !all->list[i].path;
	if (lacking)
		search_tree(all, directory);
}

static const char *read_file(struct module *module)
{
	struct input input;
	GElf_Ehdr header;
	bool good, damaged;

	if (input_open(&input, module->path, INPUT_MODULE))
		return perfbuf_error();
	damaged = input.damage;
	module->elf = elf_begin(input.fd, ELF_C_READ_MMAP, NULL);
	good = gelf_getehdr(module->elf, &header) && header.e_type == ET_REL &&
	       header.e_machine == EM_X86_64 && !elf_cntl(module->elf, ELF_C_FDREAD) &&
	       !elf_getshdrnum(module->elf, &module->nr_sections);
	input_close(&input);
	if (damaged)
		return "the compressed data is truncated or damaged";
	return good ? NULL : "not a module for x86-64";
}

/* Returns whether the text comes out as long as it was, which is all there is to check. */
static bool lay_out(struct module *module, bool keep_exit)
{
	__u64 size = 0;
	GElf_Shdr header;

	if (elf_getshdrstrndx(module->elf, &module->names))
		return false;
	for (size_t i = 1; i < module->nr_sections; i++) {
		Elf_Scn *section = elf_getscn(module->elf, i);
		const char *name;

		module->addresses[i] = 0;
		if (!gelf_getshdr(section, &header))
			return false;
		if (header.sh_type == SHT_SYMTAB) {
			module->symbols = elf_getdata(section, NULL);
			module->strings = header.sh_link;
		}
		name = elf_strptr(module->elf, module->names, header.sh_name) ?: "";
		if (~header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR) || !strncmp(name, ".init", 5) ||
		    (!keep_exit && !strncmp(name, ".exit", 5)))
			continue;
		if (header.sh_size > UINT32_MAX || header.sh_addralign > UINT32_MAX)
			return false;
		size = roundup(size, header.sh_addralign ?: 1);
		module->addresses[i] = module->desc.start + size;
		size += header.sh_size;
	}
	return roundup(size, TEXT_PAGE) == roundup(module->desc.size, TEXT_PAGE);
}

/* Whether the kernel could unload modules is not known, and decides about their exit code. */
static const char *open_module(struct module *module)
{
	const char *problem = module->path ? read_file(module) : "no file found; see --modules";

	if (problem)
		return problem;
	module->addresses = must(calloc(module->nr_sections + 1, sizeof(*module->addresses)));
	if (lay_out(module, true) || lay_out(module, false))
		return NULL;
	return "its text is not the size of the one that was loaded";
}

static void close_module(struct module *module)
{
	elf_end(module->elf);
	free(module->addresses);
}

static const char *symbol_name(const struct module *module, const GElf_Sym *symbol)
{
	return elf_strptr(module->elf, module->strings, symbol->st_name) ?: "";
}

static __u64 own_address(const struct module *module, const GElf_Sym *symbol)
{
	if (symbol->st_shndx >= module->nr_sections || !module->addresses[symbol->st_shndx])
		return 0;
	return module->addresses[symbol->st_shndx] + symbol->st_value;
}

static int compare_imports(const void *a, const void *b)
{
	return strcmp(((const struct import *)a)->name, ((const struct import *)b)->name);
}

static struct import *find_import(const struct modules *all, const char *name)
{
	struct import **found = tfind(&(struct import){ name, 0 }, &all->imports, compare_imports);

	return found ? *found : NULL;
}

static void declare(struct text *text, struct modules *all, const struct module *module)
{
	GElf_Sym symbol;

	text_add_module(text, module->desc.name, module->desc.start, module->desc.size);
	for (int i = 1; gelf_getsym(module->symbols, i, &symbol); i++) {
		const char *name = symbol_name(module, &symbol);
		struct import *import;

		if (*name && own_address(module, &symbol))
			symbols_add(&text->symbols, own_address(module, &symbol),
				    GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 't' : 'T', name,
				    module->desc.name);
		if (symbol.st_shndx != SHN_UNDEF || find_import(all, name))
			continue;
		import = must(calloc(1, sizeof(*import)));
		import->name = name;
		must(tsearch(import, &all->imports, compare_imports));
	}
}

/* Among the symbols of the kernel and of all modules. A global one wins. */
static void resolve_imports(const struct text *text, const struct modules *all)
{
	for (size_t i = 0; i < text->symbols.nr; i++) {
		const struct symbol *symbol = &text->symbols.list[i];
		struct import *import = find_import(all, symbol->name);

		if (import && (!import->address || symbol->type == 'T'))
			import->address = symbol->start;
	}
}

/* The kernel makes "call *pv_ops+@offset(%rip)" a direct call, which puts no TIP in the trace. */
static void link_paravirt_call(struct text *text, const struct modules *all, __u64 site,
			       __u64 offset)
{
	__u8 *call = (__u8 *)text_at(text, site, BRANCH_SIZE + 1);
	__u64 function = 0;
	__u32 distance;

	if (offset < sizeof(text->paravirt_ops))
		function = text->paravirt_ops[offset / sizeof(function)];
	if (!call || call[0] != OP_INDIRECT || call[1] != MODRM_CALL_RIP || !function)
		return;
	memset(call, OP_NOP, BRANCH_SIZE + 1);
	if (function == all->nop_function)
		return;
	distance = function - site - BRANCH_SIZE;
	call[0] = OP_CALL;
	memcpy(call + 1, &distance, sizeof(distance));
}

static void relocate(struct text *text, const struct modules *all, const struct module *module,
		     Elf_Data *data, __u64 base)
{
	GElf_Rela entry;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(data, i, &entry); i++) {
		__u64 type = GELF_R_TYPE(entry.r_info), place = base + entry.r_offset, target;
		char *at = text_at(text, place, sizeof(__u32));
		const struct import *import = NULL;
		__u32 distance;

		if ((type != R_X86_64_PC32 && type != R_X86_64_PLT32) || !at ||
		    place - module->desc.start >= module->desc.size ||
		    !gelf_getsym(module->symbols, GELF_R_SYM(entry.r_info), &symbol))
			continue;
		if (symbol.st_shndx == SHN_UNDEF)
			import = find_import(all, symbol_name(module, &symbol));
		if (import && !strcmp(import->name, "__fentry__")) {
			text_remove_call(text, place - 1);
			continue;
		}
		if (import && !strcmp(import->name, PARAVIRT_OPS)) {
			link_paravirt_call(text, all, place - 2, entry.r_addend + sizeof(distance));
			continue;
		}
		/* With no target, a branch goes to address 0, where the decoder finds no code. */
		target = import ? import->address : own_address(module, &symbol);
		distance = target + entry.r_addend - place;
		memcpy(at, &distance, sizeof(distance));
	}
}

/* Where the words of an entry in a table of patches point */
struct pointers {
	__u64 site, target, key;
};

/* A key is not in the text, so it goes by a number that no other key has. */
static void point_entry(struct pointers *entry, const struct module *module, const GElf_Rela *to,
			size_t offset)
{
	__u64 number = GELF_R_SYM(to->r_info);
	GElf_Sym symbol;

	if (!gelf_getsym(module->symbols, number, &symbol))
		return;
	if (offset == 8)
		entry->key = (__u64)module->number << 48 | number << 28 | (to->r_addend & ~3);
	else if (own_address(module, &symbol))
		*(offset ? &entry->target : &entry->site) =
			own_address(module, &symbol) + to->r_addend;
}

/* The table in the section @index points at the code by its @relocations. */
static void read_table(struct text *text, const struct module *module, size_t index,
		       Elf_Data *relocations, size_t step)
{
	Elf_Data *table = elf_getdata(elf_getscn(module->elf, index), NULL);
	size_t nr = table && table->d_buf ? table->d_size / step : 0;
	struct pointers *entries = must(calloc(nr + 1, sizeof(*entries)));
	GElf_Rela to;

	for (int i = 0; gelf_getrela(relocations, i, &to); i++)
		if (to.r_offset / step < nr)
			point_entry(&entries[to.r_offset / step], module, &to, to.r_offset % step);
	for (size_t i = 0; i < nr; i++) {
		struct alternative alt;

		if (!entries[i].site)
			continue;
		if (step == STATIC_KEY_SIZE) {
			text_add_static_key(text, entries[i].site, entries[i].target,
					    entries[i].key);
		} else if (step == STATIC_CALL_SIZE) {
			text_add_static_call(text, entries[i].site);
		} else {
			alt = alternative_of(table->d_buf + i * step);
			alt.site = entries[i].site;
			alt.replacement = entries[i].target;
			text_add_alternative(text, &alt);
		}
	}
	free(entries);
}

static void read_tables(struct text *text, const struct module *module)
{
	Elf_Scn *section;
	GElf_Shdr header;

	for (size_t i = 1; (section = elf_getscn(module->elf, i)); i++) {
		const char *name;
		size_t step;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		name = elf_strptr(module->elf, module->names, header.sh_name) ?: "";
		step = !strcmp(name, ".rela.altinstructions") ? ALTERNATIVE_SIZE :
		       !strcmp(name, ".rela__jump_table") ? STATIC_KEY_SIZE :
		       !strcmp(name, ".rela.static_call_sites") ? STATIC_CALL_SIZE : 0;
		if (step)
			read_table(text, module, header.sh_info, elf_getdata(section, NULL), step);
	}
}

static void link_module(struct text *text, const struct modules *all, const struct module *module)
{
	Elf_Scn *section;
	GElf_Shdr header;

	for (size_t i = 1; i < module->nr_sections; i++) {
		Elf_Data *data;
		char *to;

		if (!module->addresses[i])
			continue;
		data = elf_getdata(elf_getscn(module->elf, i), NULL);
		to = data ? text_at(text, module->addresses[i], data->d_size) : NULL;
		if (to && data->d_buf)
			memcpy(to, data->d_buf, data->d_size);
	}
	for (size_t i = 1; (section = elf_getscn(module->elf, i)); i++) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;
		if (header.sh_info < module->nr_sections && module->addresses[header.sh_info])
			relocate(text, all, module, elf_getdata(section, NULL),
				 module->addresses[header.sh_info]);
	}
	read_tables(text, module);
}

void text_load_modules(struct text *text, const struct perfbuf_log *log, const char *directory)
{
	char *standard __free(free) = xasprintf("/lib/modules/%s", log->buffers[0]->desc.release);
	size_t loaded = 0, failed = 0;
	struct modules all = {};

	for (size_t i = 0; i < log->nr_buffers; i++)
		choose_modules(&all, log->buffers[i]);
	if (all.nr && (directory || !strchr(log->buffers[0]->desc.release, '/')))
		find_files(&all, directory ?: standard);

	elf_version(EV_CURRENT);
	for (struct module *module = all.list; module < all.list + all.nr; module++) {
		const char *problem = open_module(module);

		if (module->path)
			*append(text->module_files, text->nr_module_files) = module->path;
		if (!problem) {
			declare(text, &all, module);
			all.list[loaded++] = *module;
			continue;
		}
		if (failed++ < WARNINGS_MAX)
			pr_warn("%s: no code for module %s: %s", log->path,
				module->path ?: module->desc.name, problem);
		close_module(module);
	}
	if (failed > WARNINGS_MAX)
		pr_warn("%s: no code for %zu more modules", log->path, failed - WARNINGS_MAX);

	text_allocate(text);
	resolve_imports(text, &all);
	all.nop_function = symbols_address_of(&text->symbols, "nop_func");
	for (size_t i = 0; i < loaded; i++)
		link_module(text, &all, &all.list[i]);
	tdestroy(all.imports, free);
	for (size_t i = 0; i < loaded; i++)
		close_module(&all.list[i]);
	free(all.list);
}

char *module_file(const char *directory, const char *name)
{
	struct module module = {};

	snprintf(module.desc.name, sizeof(module.desc.name), "%s", name);
	find_files(&(struct modules){ .list = &module, .nr = 1 }, directory);
	return module.path;
}
