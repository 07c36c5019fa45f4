// SPDX-License-Identifier: GPL-2.0
/* The text of a kernel as it was built, which lacks all that it patched as it booted. */
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "text.h"

struct vmlinux {
	Elf *elf;
	__u64 mcount_start, mcount_end;	/* the table of ftrace's call sites */
};

static bool has_build_id(Elf *elf, const struct perfbuf_buffer *of)
{
	GElf_Shdr header;
	Elf_Data *data;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    (data = elf_getdata(section, NULL)) &&
		    notes_have_build_id(data->d_buf, data->d_size, of))
			return true;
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
		else if (!strcmp(name, "__start_mcount_loc"))
			file->mcount_start = symbol.st_value;
		else if (!strcmp(name, "__stop_mcount_loc"))
			file->mcount_end = symbol.st_value;
		if (gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &header) &&
		    is_code(&header))
			text_add_symbol(text, symbol.st_value,
					GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 't' : 'T',
					name, NULL);
	}
}

static void read_code(struct text *text, struct vmlinux *file)
{
	GElf_Shdr header;
	Elf_Data *data;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (is_code(&header))
			text_add_range(text, header.sh_addr, header.sh_size);
		else if (header.sh_type == SHT_SYMTAB && (data = elf_getdata(section, NULL)))
			read_symbols(text, file, data, header.sh_link);
	}
	text_allocate(text);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		char *to;

		if (!gelf_getshdr(section, &header) || !is_code(&header))
			continue;
		data = elf_getdata(section, NULL);
		to = data ? text_at(text, header.sh_addr, data->d_size) : NULL;
		if (to && data->d_buf)
			memcpy(to, data->d_buf, data->d_size);
	}
}

static void remove_ftrace_calls(struct text *text, const struct vmlinux *file)
{
	GElf_Shdr header;
	Elf_Data *data;
	__u64 site;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
		    file->mcount_start - header.sh_addr >= header.sh_size)
			continue;
		data = elf_getdata(section, NULL);
		for (__u64 at = file->mcount_start - header.sh_addr;
		     data && at + sizeof(site) <= MIN(data->d_size, file->mcount_end - header.sh_addr);
		     at += sizeof(site)) {
			memcpy(&site, data->d_buf + at, sizeof(site));
			text_remove_call(text, site);
		}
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
		if (file.mcount_start < file.mcount_end)
			remove_ftrace_calls(text, &file);
		if (!text->start || text->end <= text->start || !text->nr_segments)
			problem = "it has no code or no symbols";
	}
	elf_end(file.elf);
	close(fd);
	return problem ? format("%s: %s", path, problem) : NULL;
}
