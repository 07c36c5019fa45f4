// SPDX-License-Identifier: GPL-2.0
/* The text of a kernel as it was built, which lacks all that it patched as it booted. */
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "text.h"

#define TRAMPOLINE	"__SCT__"

/* What the kernel patches. But for ftrace's, an entry starts with the distance to its site. */
enum { FTRACE, ALTERNATIVES, STATIC_KEYS, STATIC_CALLS, NR_TABLES };

static const struct {
	const char *start, *end;
	size_t entry_size;
} tables[NR_TABLES] = {
	[FTRACE]	= { "__start_mcount_loc", "__stop_mcount_loc", 8 },
	[ALTERNATIVES]	= { "__alt_instructions", "__alt_instructions_end", 14 },
	[STATIC_KEYS]	= { "__start___jump_table", "__stop___jump_table", 16 },
	[STATIC_CALLS]	= { "__start_static_call_sites", "__stop_static_call_sites", 8 },
};

struct vmlinux {
	Elf *elf;
	__u64 starts[NR_TABLES], ends[NR_TABLES];
};

static bool has_build_id(Elf *elf, const struct perfbuf_buffer *of)
{
	Elf_Scn *section;
	GElf_Shdr header;
	Elf_Data *data;

	for (size_t i = 1; (section = elf_getscn(elf, i)); i++) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE)
			continue;
		data = elf_getdata(section, NULL);
		if (data && notes_have_build_id(data->d_buf, data->d_size, of))
			return true;
	}
	return false;
}

static bool is_code(const GElf_Shdr *header)
{
	return header->sh_type == SHT_PROGBITS && (header->sh_flags & SHF_EXECINSTR);
}

static void read_symbols(struct text *text, struct vmlinux *file, Elf_Data *data, size_t strings)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, strings, symbol.st_name);

		if (!name || !*name)
			continue;
		if (!strcmp(name, "_text"))
			text->start = symbol.st_value;
		else if (!strcmp(name, "_etext"))
			text->end = symbol.st_value;
		else if (!strncmp(name, TRAMPOLINE, strlen(TRAMPOLINE)))
			*append(text->sites, text->nr_sites) = symbol.st_value;
		for (int table = 0; table < NR_TABLES && *name == '_'; table++) {
			if (!strcmp(name, tables[table].start))
				file->starts[table] = symbol.st_value;
			if (!strcmp(name, tables[table].end))
				file->ends[table] = symbol.st_value;
		}
		if (gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &header) &&
		    is_code(&header))
			text_add_symbol(text, symbol.st_value,
					GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 't' : 'T',
					name, NULL);
	}
}

static void read_code(struct text *text, struct vmlinux *file)
{
	Elf_Scn *section;
	GElf_Shdr header;
	Elf_Data *data;

	for (size_t i = 1; (section = elf_getscn(file->elf, i)); i++) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (is_code(&header))
			text_add_range(text, header.sh_addr, header.sh_size);
		else if (header.sh_type == SHT_SYMTAB)
			read_symbols(text, file, elf_getdata(section, NULL), header.sh_link);
	}
	text_allocate(text);
	for (size_t i = 1; (section = elf_getscn(file->elf, i)); i++) {
		char *to;

		if (!gelf_getshdr(section, &header) || !is_code(&header))
			continue;
		data = elf_getdata(section, NULL);
		to = data ? text_at(text, header.sh_addr, data->d_size) : NULL;
		if (to && data->d_buf)
			memcpy(to, data->d_buf, data->d_size);
	}
}

static const char *bytes_at(Elf *elf, __u64 address, __u64 size)
{
	Elf_Scn *section;
	GElf_Shdr header;
	Elf_Data *data;

	for (size_t i = 1; (section = elf_getscn(elf, i)); i++) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
		    !(header.sh_flags & SHF_ALLOC) || address - header.sh_addr >= header.sh_size)
			continue;
		data = elf_getdata(section, NULL);
		if (data && size <= data->d_size - (address - header.sh_addr))
			return data->d_buf + (address - header.sh_addr);
	}
	return NULL;
}

static void read_table(struct text *text, const struct vmlinux *file, int table)
{
	__u64 start = file->starts[table], size = file->ends[table] - start, site;
	const char *bytes = bytes_at(file->elf, start, size);
	size_t step = tables[table].entry_size;
	__s32 distance;

	for (__u64 at = 0; bytes && at + step <= size; at += step) {
		memcpy(&site, bytes + at, sizeof(site));
		memcpy(&distance, bytes + at, sizeof(distance));
		if (table == FTRACE)
			text_remove_call(text, site);
		else
			*append(text->sites, text->nr_sites) = start + at + distance;
	}
}

char *text_from_vmlinux(struct text *text, const char *path, const struct perfbuf_buffer *of)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct vmlinux file = {};
	const char *problem = NULL;

	if (fd < 0)
		return format("%s: %s", path, strerror(errno));
	elf_version(EV_CURRENT);
	file.elf = elf_begin(fd, ELF_C_READ, NULL);
	if (gelf_getclass(file.elf) != ELFCLASS64) {
		problem = "not a 64-bit ELF file, as an uncompressed vmlinux is";
	} else if (!has_build_id(file.elf, of)) {
		problem = "its build id is not that of the kernel that was traced";
	} else {
		read_code(text, &file);
		for (int table = 0; table < NR_TABLES; table++)
			read_table(text, &file, table);
		if (!text->start || text->end <= text->start || !text->nr_segments)
			problem = "it has no code or no symbols";
	}
	elf_end(file.elf);
	close(fd);
	return problem ? format("%s: %s", path, problem) : NULL;
}
