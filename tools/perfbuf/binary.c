// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the file of a map. A core has the first page of each ELF file that was
 * mapped, and with it the build id, which tells the file from another of its name.
 */
#include <fcntl.h>
#include <gelf.h>
#include <search.h>
#include <sys/stat.h>
#include <unistd.h>

#include "code.h"

#define HEAD_MAX	(16 << 10)
#define DELETED		" (deleted)"
#define MAPS_BACK_MAX	64

/* How an ELF file starts */
struct head {
	char bytes[HEAD_MAX] __attribute((__aligned__(8)));
	size_t size;
	size_t headers;			/* bytes up to the end of the program headers; 0: no ELF */
	struct build_id id;
};

static const char *symfs;

void choose_symfs(const char *directory)
{
	struct stat st;

	symfs = realpath(directory, NULL);
	if (!symfs || stat(symfs, &st))
		die("--symfs %s: %s", directory, strerror(errno));
	if (!S_ISDIR(st.st_mode))
		die("--symfs %s: %s", directory, strerror(ENOTDIR));
}

static void find_id(Elf *elf, const GElf_Phdr *segment, struct build_id *id)
{
	Elf_Data *data = elf_getdata_rawchunk(elf, segment->p_offset, segment->p_filesz,
					      segment->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	size_t at = 0, name, contents;
	GElf_Nhdr note;

	while (data && (at = gelf_getnote(data, at, &note, &name, &contents))) {
		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
		    memcmp(data->d_buf + name, ELF_NOTE_GNU, note.n_namesz))
			continue;
		id->size = MIN(note.n_descsz, sizeof(id->bytes));
		memcpy(id->bytes, data->d_buf + contents, id->size);
	}
}

static void parse_head(struct head *head)
{
	Elf *elf = elf_memory(head->bytes, head->size);
	GElf_Phdr segment;
	GElf_Ehdr header;

	if (elf && gelf_getehdr(elf, &header)) {
		head->headers = MIN(head->size,
				    header.e_phoff + (__u64)header.e_phnum * header.e_phentsize);
		for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
			if (segment.p_type == PT_NOTE)
				find_id(elf, &segment, &head->id);
	}
	elf_end(elf);
}

/* The map of the file's start, which lies just below its others. */
static const struct perfbuf_map *first_map(const struct perfbuf_process *process,
					   const struct perfbuf_map *map)
{
	size_t index = map - process->maps;

	for (size_t back = 0; back <= MIN(index, MAPS_BACK_MAX); back++) {
		const struct perfbuf_map *each = map - back;

		if (!each->offset && each->path && !strcmp(each->path, map->path))
			return each;
	}
	return map;
}

/* The name is untrusted, and opening a device can have effects. */
static int open_regular(const char *path)
{
	struct stat st;

	if (stat(path, &st))
		return -1;
	errno = ENOEXEC;
	return S_ISREG(st.st_mode) && st.st_size ?
	       open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}

static enum verdict judge(const struct head *mapped, const char *path, struct build_id *id)
{
	int fd = open_regular(path);
	struct head head = {};
	ssize_t size;

	if (fd < 0)
		return BINARY_MISSING;
	size = read(fd, head.bytes, sizeof(head.bytes));
	close(fd);
	if (size < 0)
		return BINARY_MISSING;
	head.size = size;
	parse_head(&head);
	*id = head.id;

	if (mapped->id.size)
		return memcmp(&mapped->id, id, sizeof(*id)) ? BINARY_DIFFERS : BINARY_MATCHES;
	/* Where the segments are, which stripping leaves alone */
	if (mapped->headers > sizeof(Elf64_Ehdr) &&
	    memcmp(mapped->bytes + sizeof(Elf64_Ehdr), head.bytes + sizeof(Elf64_Ehdr),
		   mapped->headers - sizeof(Elf64_Ehdr)))
		return BINARY_DIFFERS;
	return BINARY_UNCHECKED;
}

/* Keep the best of the files so far. This takes over @path. */
static void consider(struct binary *binary, const struct head *mapped, char *path, bool sure_only)
{
	struct build_id id = {};
	enum verdict verdict = judge(mapped, path, &id);

	if (binary->file &&
	    (verdict >= binary->verdict || (sure_only && verdict != BINARY_MATCHES))) {
		free(path);
		return;
	}
	binary->error = errno;
	free(binary->file);
	binary->file = path;
	binary->verdict = verdict;
	binary->file_id = id;
}

static void search(struct binary *binary, const struct perfbuf_process *process,
		   const struct perfbuf_map *first)
{
	char *path = format("%s%s", first->path[0] == '/' ? "" : "/", first->path);
	size_t length = strlen(path);
	struct head mapped = {};

	mapped.size = first->offset ? 0 : MIN(first->held, sizeof(mapped.bytes));
	if (perfbuf_process_read(process, mapped.bytes, first->start, mapped.size))
		mapped.size = 0;
	parse_head(&mapped);
	binary->is_elf = mapped.headers || !mapped.size;
	binary->id = mapped.id;

	/* An upgrade may have put the same file there again. */
	if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
		path[length - strlen(DELETED)] = '\0';
	if (symfs) {
		consider(binary, &mapped, format("%s%s", symfs, path), false);
		consider(binary, &mapped, format("%s/%s", symfs, basename(path)), false);
	}
	consider(binary, &mapped, format("%s", path), true);
	if (process->kind == PERFBUF_PROCESS_LIVE)
		consider(binary, &mapped, format("/proc/%d/root%s", process->pid, path), true);
	free(path);
}

struct known {
	const struct perfbuf_map *first;
	struct binary binary;
};

static int compare_known(const void *a, const void *b)
{
	const struct known *x = a, *y = b;

	return compare(x->first->start, y->first->start);
}

struct binary *binary_of(const struct perfbuf_process *process, const struct perfbuf_map *map)
{
	struct known key = { .first = first_map(process, map) }, **found, *new;
	static void *tree;

	found = tfind(&key, &tree, compare_known);
	if (found)
		return &(*found)->binary;
	new = must(malloc(sizeof(*new)));
	*new = key;
	new->binary.mapped = map->path;
	must(tsearch(new, &tree, compare_known));
	elf_version(EV_CURRENT);
	search(&new->binary, process, key.first);
	return &new->binary;
}

static char *find_symbol(Elf *elf, __u64 address)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		Elf_Data *data;

		if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
			continue;
		data = elf_getdata(section, NULL);
		for (int i = 0; gelf_getsym(data, i, &symbol); i++)
			if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
			    address - symbol.st_value < symbol.st_size)
				return format("%s+0x%llx",
					      elf_strptr(elf, header.sh_link, symbol.st_name) ?: "",
					      address - symbol.st_value);
	}
	return NULL;
}

char *symbol_at(const struct perfbuf_process *process, __u64 address)
{
	const struct perfbuf_map *map = perfbuf_process_map(process, address);
	struct binary *binary = map && map->path ? binary_of(process, map) : NULL;
	GElf_Phdr segment;
	__u64 offset;
	int fd;

	if (!binary || binary->verdict != BINARY_MATCHES)
		return NULL;
	fd = binary->elf ? -1 : open_regular(binary->file);
	if (fd >= 0)
		binary->elf = elf_begin(fd, ELF_C_READ, NULL);

	offset = address - map->start + map->offset;
	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
			return find_symbol(binary->elf,
					   offset - segment.p_offset + segment.p_vaddr);
	return NULL;
}
