// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <gelf.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "code/demangle.h"
#include "code/program.h"

#define PLT_JUMP	"\xff\x25"	/* jmp *SLOT(%rip) */
#define PLT_JUMP_SIZE	6

struct program {
	dev_t device;
	ino_t inode;			/* or any other number that tells it apart */
	struct debug_image image;	/* mapped, if it has a path */
	struct build_id id;
	const char *symfs;

	/* From the first time that a symbol is needed */
	bool named;
	struct symbols symbols;
	GElf_Phdr *loads;
	size_t nr_loads;
	Dwfl *session;			/* of this file alone, where it was linked; or NULL */
	Dwfl_Module *debug;
};

static Elf *open_elf(char *bytes, size_t size)
{
	elf_version(EV_CURRENT);
	return elf_memory(bytes, size);
}

struct elf_head elf_head_parse(char *bytes, size_t size)
{
	Elf *elf = open_elf(bytes, size);
	struct elf_head head = {};
	GElf_Phdr segment;
	GElf_Ehdr header;

	if (elf && gelf_getehdr(elf, &header))
		head.headers =
			MIN(size, header.e_phoff + header.e_phnum * 1ULL * header.e_phentsize);
	for (int i = 0; head.headers && !head.id.size && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE && segment.p_offset < size)
			head.id = build_id_in_notes(bytes + segment.p_offset,
						    MIN(segment.p_filesz, size - segment.p_offset),
						    segment.p_align);
	elf_end(elf);
	return head;
}

/* Opening a device can have effects. libelf may write to the bytes, so the map is private. */
static char *map_file(const char *path, struct stat *st)
{
	char *bytes = MAP_FAILED;
	int fd;

	if (stat(path, st))
		return NULL;
	errno = ENOEXEC;
	if (!S_ISREG(st->st_mode) || !st->st_size)
		return NULL;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return NULL;
	if (!fstat(fd, st))
		bytes = mmap(NULL, st->st_size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	close(fd);
	return bytes == MAP_FAILED ? NULL : bytes;
}

static int compare_programs(const void *a, const void *b)
{
	const struct program *x = a, *y = b;

	return compare(x->device, y->device) ?: compare(x->inode, y->inode);
}

static struct program *add_program(struct programs *programs, struct program new)
{
	struct program *program = must(malloc(sizeof(*program)));

	*program = new;
	program->id = elf_head_parse(new.image.bytes, new.image.size).id;
	program->symfs = programs->symfs;
	must(tsearch(program, &programs->tree, compare_programs));
	return program;
}

struct program *program_open(struct programs *programs, const char *path)
{
	struct program new = {}, **known;
	struct stat st;

	if (stat(path, &st))
		return NULL;
	new.device = st.st_dev;
	new.inode = st.st_ino;
	known = tfind(&new, &programs->tree, compare_programs);
	if (known)
		return *known;
	new.image.path = intern("%s", path);
	new.image.bytes = map_file(path, &st);
	new.image.size = st.st_size;
	return new.image.bytes ? add_program(programs, new) : NULL;
}

struct program *program_from_memory(struct programs *programs, char *bytes, size_t size)
{
	struct program new = { .inode = (size_t)bytes, .image = { NULL, bytes, size } };

	return add_program(programs, new);
}

static void free_program(void *node)
{
	struct program *program = node;

	debug_end(program->session);
	if (program->image.path)
		munmap(program->image.bytes, program->image.size);
	else
		free(program->image.bytes);
	symbols_free(&program->symbols);
	free(program->loads);
	free(program);
}

void programs_free(struct programs *programs)
{
	tdestroy(programs->tree, free_program);
}

const struct build_id *program_build_id(const struct program *program)
{
	return &program->id;
}

const char *program_bytes(const struct program *program, __u64 offset, size_t *room)
{
	*room = offset < program->image.size ? program->image.size - offset : 0;
	return *room ? program->image.bytes + offset : NULL;
}

const struct debug_image *program_image(const struct program *program)
{
	return &program->image;
}

static char type_of(const GElf_Sym *symbol)
{
	int binding = GELF_ST_BIND(symbol->st_info);

	return binding == STB_LOCAL ? 't' : binding == STB_WEAK ? 'W' : 'T';
}

static bool is_code(Elf *elf, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_shndx && gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
	       (section.sh_flags & SHF_EXECINSTR) &&
	       symbol->st_value - section.sh_addr < section.sh_size;
}

static void add_symbol(struct symbols *symbols, Elf *elf, const GElf_Sym *entry, const char *name)
{
	struct symbol *symbol = NULL;

	if (name && *name && is_code(elf, entry))
		symbol = symbols_add(symbols, entry->st_value, type_of(entry), name, NULL);
	if (symbol)
		symbol->size = entry->st_size;
}

static void add_table(struct symbols *symbols, Elf *elf, Elf_Scn *table, size_t strings)
{
	Elf_Data *data = elf_getdata(table, NULL);
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(data, i, &entry); i++)
		add_symbol(symbols, elf, &entry, elf_strptr(elf, strings, entry.st_name));
}

/* The entries of the global offset table that @table fills, named after their functions */
static void add_slots(struct symbols *slots, Elf *elf, Elf_Scn *table, size_t symbol_table)
{
	Elf_Data *relocations = elf_getdata(table, NULL);
	Elf_Scn *section = elf_getscn(elf, symbol_table);
	Elf_Data *entries = elf_getdata(section, NULL);
	GElf_Rela relocation;
	GElf_Shdr header;
	GElf_Sym entry;

	if (!gelf_getshdr(section, &header))
		return;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		__u64 type = GELF_R_TYPE(relocation.r_info);
		struct symbol *slot = NULL;
		const char *name = NULL;

		if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
		    gelf_getsym(entries, GELF_R_SYM(relocation.r_info), &entry))
			name = elf_strptr(elf, header.sh_link, entry.st_name);
		if (name && *name)
			slot = symbols_add(slots, relocation.r_offset, 'T', name, NULL);
		if (slot)
			slot->size = 1;
	}
}

/* A stub of the procedure linkage table has no symbol. The slot that it jumps through has. */
static void add_stubs(struct symbols *symbols, const struct symbols *slots, Elf_Scn *section,
		      const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	size_t size = header->sh_entsize == 8 ? 8 : 16;

	for (size_t at = 0; data && data->d_buf && at + size <= data->d_size; at += size) {
		char *name __free(free) = NULL;
		const char *stub = data->d_buf + at;
		const char *jump = memmem(stub, size - sizeof(__s32), PLT_JUMP, strlen(PLT_JUMP));
		const struct symbol *slot;
		__s32 distance;

		if (!jump)
			continue;
		memcpy(&distance, jump + strlen(PLT_JUMP), sizeof(distance));
		slot = symbols_at(slots, header->sh_addr + at + (jump - stub) + PLT_JUMP_SIZE +
					 distance);
		if (!slot)
			continue;
		name = xasprintf("%s@plt", slot->name);
		symbols_add(symbols, header->sh_addr + at, 'T', name, NULL)->size = size;
	}
}

/* Returns whether the file is stripped. */
static bool read_symbols(struct symbols *symbols, Elf *elf)
{
	struct symbols slots = {};
	Elf_Scn *section = NULL;
	bool stripped = true;
	GElf_Shdr header;
	size_t names = 0;

	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		stripped &= header.sh_type != SHT_SYMTAB;
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			add_table(symbols, elf, section, header.sh_link);
		else if (header.sh_type == SHT_RELA)
			add_slots(&slots, elf, section, header.sh_link);
	}
	symbols_sort(&slots);
	elf_getshdrstrndx(elf, &names);
	for (section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    !strncmp(elf_strptr(elf, names, header.sh_name) ?: "", ".plt", strlen(".plt")))
			add_stubs(symbols, &slots, section, &header);
	symbols_free(&slots);
	return stripped;
}

static Dwfl_Module *debug_of(struct program *program)
{
	const GElf_Phdr *first = program->loads, *last;

	if (program->session || !program->nr_loads)
		return program->debug;
	last = first + program->nr_loads - 1;
	program->session = debug_begin(program->symfs);
	if (program->session)
		program->debug = debug_add(program->session, &program->image,
					   first->p_vaddr & -first->p_align,
					   last->p_vaddr + last->p_memsz);
	return program->debug;
}

/* Distributions strip their programs, and ship the symbols apart. */
static void read_debug_symbols(struct program *program)
{
	Dwfl_Module *module = debug_of(program);
	typeof(dwfl_module_getsym_info) *get = LOADED(dwfl_module_getsym_info);
	int nr = module ? LOADED(dwfl_module_getsymtab)(module) : 0;
	GElf_Addr address;
	GElf_Sym entry;
	Elf *elf;

	for (int i = 1; i < nr; i++) {
		const char *name = get(module, i, &entry, &address, NULL, &elf, NULL);

		if (name)
			add_symbol(&program->symbols, elf, &entry, name);
	}
}

static void load_symbols(struct program *program)
{
	Elf *elf = open_elf(program->image.bytes, program->image.size);
	struct symbols *symbols = &program->symbols;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			*append(program->loads, program->nr_loads) = segment;
	if (read_symbols(symbols, elf))
		read_debug_symbols(program);
	elf_end(elf);

	/* A label in assembly reaches to the next symbol. */
	symbols_sort(symbols);
	for (size_t i = 0; i < symbols->nr; i++)
		if (!symbols->list[i].size)
			symbols->list[i].size = i + 1 == symbols->nr ? 4096 :
						symbols->list[i + 1].start - symbols->list[i].start;
	program->named = true;
}

/* Where the linker has put the byte at @offset in the file; or 0 */
static __u64 address_of(struct program *program, __u64 offset)
{
	if (!program->named)
		load_symbols(program);
	for (const GElf_Phdr *in = program->loads; in < program->loads + program->nr_loads; in++)
		if (offset - in->p_offset < in->p_filesz)
			return offset - in->p_offset + in->p_vaddr;
	return 0;
}

void program_name_place(struct program *program, __u64 offset, struct place *place)
{
	__u64 address = program ? address_of(program, offset) : 0;
	struct symbol *symbol = address ? (void *)symbols_at(&program->symbols, address) : NULL;

	if (symbol && !symbol->readable) {
		char *mangled __free(free) = symbol->name;

		symbol->name = demangle(mangled);
		symbol->readable = true;
	}
	place->symbol = symbol;
	place->offset = symbol ? address - symbol->start : offset;
}

size_t program_lines(struct program *program, __u64 offset, struct source_line **lines)
{
	__u64 address = program ? address_of(program, offset) : 0;

	return debug_lines(address ? debug_of(program) : NULL, address, lines);
}
