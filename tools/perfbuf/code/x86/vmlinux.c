// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include "code/x86/patch.h"
#include "code/x86/vmlinux.h"
#include "source/boot.h"

#define TRAMPOLINE	"__SCT__"
#define APIC_TRAMPOLINE	TRAMPOLINE "apic_call_"
#define DRIVERS_MAX	16

/* An entry of the first two is an address. The others start with the distance to their site. */
enum { FTRACE, APIC_DRIVERS, ALTERNATIVES, STATIC_KEYS, STATIC_CALLS, NR_TABLES };

static const struct {
	const char *start, *end;
	size_t entry_size;
} tables[NR_TABLES] = {
	[FTRACE]	= { "__start_mcount_loc", "__stop_mcount_loc", 8 },
	[APIC_DRIVERS]	= { "__apicdrivers", "__apicdrivers_end", 8 },
	[ALTERNATIVES]	= { "__alt_instructions", "__alt_instructions_end", ALTERNATIVE_SIZE },
	[STATIC_KEYS]	= { "__start___jump_table", "__stop___jump_table", STATIC_KEY_SIZE },
	[STATIC_CALLS]	= { "__start_static_call_sites", "__stop_static_call_sites",
			    STATIC_CALL_SIZE },
};

/*
 * The clock's code fits only with the first three turned, so no search for one finds them.
 * The recorder turns the last.
 */
static const char *const turned_keys[TURNED_KEYS] = {
	"__use_tsc", "sched_clock_running", "__sched_clock_stable", "perf_sched_events",
};

struct vmlinux {
	Elf *elf;
	__u64 starts[NR_TABLES], ends[NR_TABLES];
	struct trampolines plain, apic;
	__u64 nop_function, return_thunk;
	__u64 paravirt_ops, paravirt_size;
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
		if (data && notes_name_kernel(data->d_buf, data->d_size, of))
			return true;
	}
	return false;
}

static bool is_code(const GElf_Shdr *header)
{
	return header->sh_type == SHT_PROGBITS && (header->sh_flags & SHF_EXECINSTR);
}

/* An entry of the jump table has flags in the low bits of the address. */
static __u64 key_of(__u64 address)
{
	return address / 4;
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
		else if (!strncmp(name, APIC_TRAMPOLINE, strlen(APIC_TRAMPOLINE)))
			*append(file->apic.addresses, file->apic.nr) = symbol.st_value;
		else if (!strncmp(name, TRAMPOLINE, strlen(TRAMPOLINE)))
			*append(file->plain.addresses, file->plain.nr) = symbol.st_value;
		else if (!strcmp(name, "nop_func"))
			file->nop_function = symbol.st_value;
		else if (!strcmp(name, "__x86_return_thunk"))
			file->return_thunk = symbol.st_value;
		if (!strcmp(name, PARAVIRT_OPS)) {
			file->paravirt_ops = symbol.st_value;
			file->paravirt_size = MIN(symbol.st_size, sizeof(text->paravirt_ops));
		}
		for (int key = 0; key < TURNED_KEYS; key++)
			if (!strcmp(name, turned_keys[key]))
				text->turned_keys[key] = key_of(symbol.st_value);
		for (int table = 0; table < NR_TABLES && *name == '_'; table++) {
			if (!strcmp(name, tables[table].start))
				file->starts[table] = symbol.st_value;
			if (!strcmp(name, tables[table].end))
				file->ends[table] = symbol.st_value;
		}
		if (gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &header) &&
		    is_code(&header))
			symbols_add(&text->symbols, symbol.st_value,
				    GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 't' : 'T', name,
				    NULL);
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

/* Where the distance at @offset of the @entry at @address leads. */
static __u64 follow(const char *entry, __u64 address, size_t offset)
{
	__s32 distance;

	memcpy(&distance, entry + offset, sizeof(distance));
	return address + offset + distance;
}

static void read_alternative(struct text *text, const struct vmlinux *file, const char *entry,
			     __u64 address)
{
	struct alternative alt = alternative_of(entry);
	const char *slot = NULL;

	alt.site = follow(entry, address, 0);
	alt.replacement = follow(entry, address, 4);
	/* The kernel makes it a warning, once no return goes by it. Here they all still do. */
	if (alt.site == file->return_thunk)
		return;
	if (text_alternative_slot(text, &alt))
		slot = bytes_at(file->elf, text_alternative_slot(text, &alt), sizeof(alt.function));
	if (slot)
		memcpy(&alt.function, slot, sizeof(alt.function));
	alt.does_nothing = alt.function == file->nop_function;
	text_add_alternative(text, &alt);
}

static void read_apic_driver(struct vmlinux *file, __u64 address)
{
	const char *driver = bytes_at(file->elf, address, DRIVER_SIZE);

	if (driver && file->apic.nr_drivers < DRIVERS_MAX)
		*append(file->apic.drivers, file->apic.nr_drivers) = driver;
}

static void read_table(struct text *text, struct vmlinux *file, int table)
{
	__u64 start = file->starts[table], size = file->ends[table] - start, word;
	const char *bytes = bytes_at(file->elf, start, size);
	size_t step = tables[table].entry_size;

	for (__u64 at = 0; bytes && at + step <= size; at += step) {
		const char *entry = bytes + at;
		__u64 address = start + at;

		/* The address, or the distance to a key */
		memcpy(&word, entry + step - sizeof(word), sizeof(word));
		if (table == FTRACE)
			text_remove_call(text, word);
		else if (table == APIC_DRIVERS)
			read_apic_driver(file, word);
		else if (table == ALTERNATIVES)
			read_alternative(text, file, entry, address);
		else if (table == STATIC_KEYS)
			text_add_static_key(text, follow(entry, address, 0),
					    follow(entry, address, 4), key_of(address + 8 + word));
		else
			text_add_static_call(text, follow(entry, address, 0));
	}
}

static void read_paravirt_ops(struct text *text, const struct vmlinux *file)
{
	const char *table = bytes_at(file->elf, file->paravirt_ops, file->paravirt_size);

	if (table)
		memcpy(text->paravirt_ops, table, file->paravirt_size);
}

bool text_from_vmlinux(struct text *text, const char *path, const struct perfbuf_buffer *of)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct vmlinux file = {};
	const char *problem = NULL;

	if (fd < 0)
		return pr_fail("%s: %s", path, strerror(errno));
	elf_version(EV_CURRENT);
	file.elf = elf_begin(fd, ELF_C_READ, NULL);
	if (gelf_getclass(file.elf) != ELFCLASS64) {
		problem = "not a 64-bit ELF file, as an uncompressed vmlinux is";
	} else if (!has_build_id(file.elf, of)) {
		problem = "its build id is not that of the kernel that was traced";
	} else {
		read_code(text, &file);
		read_paravirt_ops(text, &file);
		for (int table = 0; table < NR_TABLES; table++)
			read_table(text, &file, table);
		text_add_trampolines(text, &file.plain);
		text_add_trampolines(text, &file.apic);
		if (!text->start || text->end <= text->start || !text->nr_segments)
			problem = "it has no code or no symbols";
	}
	free(file.plain.addresses);
	free(file.apic.addresses);
	free(file.apic.drivers);
	elf_end(file.elf);
	close(fd);
	return !problem || pr_fail("%s: %s", path, problem);
}
