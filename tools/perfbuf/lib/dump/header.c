// SPDX-License-Identifier: GPL-2.0
/*
 * The headers of a dump, before libkdumpfile gets them. It believes their counts
 * and sizes: one that lies makes it crash, or read gigabytes of zeros.
 */
#include <elf.h>
#include <endian.h>
#include <unistd.h>
#include <zlib.h>

#include "lib/dump/dump.h"

#define KDUMP_SIGNATURE	"KDUMP   "
#define INFO_NAME	"VMCOREINFO"

#define SEGMENTS_MAX	BIT_ULL(20)
#define SECTIONS_MAX	256
#define NOTES_MAX	(32 << 20)
#define INFO_MAX	(256 << 10)

struct file {
	int fd;
	__u64 size;
	struct proxy *proxy;		/* if @fd is one's, and has only what is asked for */
	bool wide;			/* ELFCLASS64 */
};

static int bad(const char *part)
{
	return perfbuf__fail(EBADMSG, "the dump is truncated or damaged, in its %s", part);
}

static bool holds(const struct file *file, __u64 offset, __u64 size)
{
	return offset <= file->size && size <= file->size - offset;
}

/* Whether libkdumpfile will find these bytes in the file. */
static bool provide(const struct file *file, __u64 offset, __u64 size)
{
	return holds(file, offset, size) &&
	       (!file->proxy || !perfbuf__proxy_copy(file->proxy, offset, size));
}

static bool fetch(const struct file *file, void *to, __u64 offset, size_t size)
{
	return provide(file, offset, size) && !perfbuf__pread(file->fd, to, offset, size);
}

/* libkdumpfile makes a path of each key, with dots between its parts, and a cache of pages. */
static bool check_line(const char *line)
{
	const char *end = strchrnul(line, '=');

	if (!strncmp(line, "PAGESIZE=", strlen("PAGESIZE=")))
		return is_page_size(strtoull(end + 1, NULL, 10));
	for (const char *at = line; at < end; at++)
		if (*at == '.' && (at == line || at[-1] == '(' || at[-1] == '.'))
			return false;
	return true;
}

static int check_info(const struct file *file, __u64 offset, __u64 size)
{
	char *text, *rest, *line;
	bool good;

	if (size > INFO_MAX)
		return bad("VMCOREINFO");
	text = perfbuf__zalloc(size + 1);
	if (!text)
		return -ENOMEM;
	good = fetch(file, text, offset, size);
	for (size_t i = 0; i < size; i++)
		text[i] = text[i] ?: '\n';
	for (rest = text; good && (line = strsep(&rest, "\n"));)
		good = check_line(line);
	free(text);
	return good ? 0 : bad("VMCOREINFO");
}

static int check_notes(const struct file *file, __u64 offset, __u64 size)
{
	struct {
		Elf32_Nhdr header;
		char name[sizeof(INFO_NAME) - 1];
	} note;
	int err = 0;

	if (size > NOTES_MAX || !provide(file, offset, size))
		return bad("notes");
	for (__u64 end = offset + size; !err && offset + sizeof(note) <= end;) {
		if (!fetch(file, &note, offset, sizeof(note)))
			return bad("notes");
		offset += sizeof(note.header) + roundup((__u64)note.header.n_namesz, 4);
		if (!memcmp(note.name, INFO_NAME, sizeof(note.name)))
			err = check_info(file, offset, note.header.n_descsz);
		offset += roundup((__u64)note.header.n_descsz, 4);
	}
	return err;
}

/* These give a structure of either class as the wider one, with the fields that matter here. */
static bool fetch_header(const struct file *file, Elf64_Ehdr *header)
{
	Elf32_Ehdr narrow = {};
	bool good = fetch(file, &narrow, 0, sizeof(narrow));

	*header = (Elf64_Ehdr) {
		.e_phoff = narrow.e_phoff, .e_phentsize = narrow.e_phentsize,
		.e_shoff = narrow.e_shoff, .e_shentsize = narrow.e_shentsize,
		.e_phnum = narrow.e_phnum, .e_shnum = narrow.e_shnum,
		.e_shstrndx = narrow.e_shstrndx,
	};
	return file->wide ? fetch(file, header, 0, sizeof(*header)) : good;
}

static bool fetch_section(const struct file *file, const Elf64_Ehdr *header, __u64 index,
			  Elf64_Shdr *section)
{
	size_t size = file->wide ? sizeof(*section) : sizeof(Elf32_Shdr);
	Elf32_Shdr narrow;

	if (header->e_shentsize != size || !holds(file, header->e_shoff, 0) ||
	    !fetch(file, section, header->e_shoff + index * size, size))
		return false;
	memcpy(&narrow, section, sizeof(narrow));
	if (!file->wide)
		*section = (Elf64_Shdr){ .sh_size = narrow.sh_size, .sh_info = narrow.sh_info };
	return true;
}

static bool fetch_segment(const struct file *file, const Elf64_Ehdr *header, __u64 index,
			  Elf64_Phdr *segment)
{
	size_t size = file->wide ? sizeof(*segment) : sizeof(Elf32_Phdr);
	Elf32_Phdr narrow;

	if (header->e_phentsize != size ||
	    !fetch(file, segment, header->e_phoff + index * size, size))
		return false;
	memcpy(&narrow, segment, sizeof(narrow));
	if (!file->wide)
		*segment = (Elf64_Phdr){ narrow.p_type, .p_offset = narrow.p_offset,
					 .p_paddr = narrow.p_paddr, .p_filesz = narrow.p_filesz,
					 .p_memsz = narrow.p_memsz };
	return true;
}

/* The first section's header has the counts that the file's header has no room for. */
static bool check_sections(const struct file *file, const Elf64_Ehdr *header, __u64 *nr_segments)
{
	Elf64_Shdr section;
	__u64 nr;

	if (!header->e_shoff)
		return !header->e_shnum;
	if (!fetch_section(file, header, 0, &section))
		return false;
	nr = header->e_shnum ?: section.sh_size;
	if (nr && *nr_segments == PN_XNUM)
		*nr_segments = section.sh_info;
	if (nr > SECTIONS_MAX)
		return false;

	/* The names themselves can come last, and be lost. */
	return !header->e_shstrndx || header->e_shstrndx >= nr ||
	       (fetch_section(file, header, header->e_shstrndx, &section) &&
		section.sh_size <= NOTES_MAX);
}

static int add_segment(struct dump_header *found, const Elf64_Phdr *segment)
{
	if (grow(found->segments, found->nr_segments))
		return -ENOMEM;
	found->segments[found->nr_segments++] = (struct segment) {
		segment->p_paddr, segment->p_memsz, segment->p_offset, segment->p_filesz
	};
	return 0;
}

static int check_elf(const struct file *file, struct dump_header *found)
{
	__u64 nr, notes = 0;
	Elf64_Phdr segment;
	Elf64_Ehdr header;

	if (!fetch_header(file, &header))
		return bad("headers");
	nr = header.e_phnum;
	if (!check_sections(file, &header, &nr) || nr > SEGMENTS_MAX)
		return bad("headers");

	for (__u64 i = 0; i < nr; i++) {
		if (!fetch_segment(file, &header, i, &segment))
			return bad("headers");
		if (segment.p_type == PT_LOAD && add_segment(found, &segment))
			return -ENOMEM;
		if (segment.p_type != PT_NOTE)
			continue;
		if (segment.p_filesz > NOTES_MAX - notes)
			return bad("notes");
		if (check_notes(file, segment.p_offset, segment.p_filesz))
			return -errno;
		notes += segment.p_filesz;
	}
	return 0;
}

/*
 * makedumpfile's format: a block of header, a sub-header, a bitmap of the pages that
 * exist and one of those that were dumped, a descriptor for each of these, and the pages.
 */
struct kdump_sizes {
	__u32 block_size, sub_header_blocks, bitmap_blocks, nr_pages;
};

/* Offsets in the header. Some depend on the size of the kernel's long. */
enum { VERSION = 8, MACHINE = 272, STATUS_32 = 412, SIZES_32 = 416, SIZES_64 = 428 };

struct kdump_sub_header_32 {
	__u32 phys_base, level, split, first, end;
};

struct kdump_sub_header_64 {
	__u64 phys_base;
	__u32 level, split;
	__u64 first, end;
	struct {
		__u64 offset, size;
	} info, notes, erased;
	__u64 first_again, end_again, nr_pages;		/* from version 6 */
};

/* The sub-header of a 32-bit kernel comes as the wider one, with only its first fields. */
static bool fetch_kdump(const struct file *file, struct dump_header *found,
			struct kdump_sub_header_64 *sub)
{
	struct kdump_sub_header_32 narrow;
	struct kdump_sizes sizes;
	__u8 start[STATUS_32];
	__u64 bitmaps;
	__u32 version;
	bool wide;

	if (!fetch(file, start, 0, sizeof(start)) || !fetch(file, &sizes, SIZES_32, sizeof(sizes)))
		return false;
	wide = !is_page_size(sizes.block_size);
	if ((wide && !fetch(file, &sizes, SIZES_64, sizeof(sizes))) ||
	    !is_page_size(sizes.block_size) || !fetch(file, sub, sizes.block_size, sizeof(*sub)))
		return false;
	memcpy(&narrow, sub, sizeof(narrow));
	if (!wide)
		*sub = (struct kdump_sub_header_64){ narrow.phys_base, narrow.level, narrow.split,
						     .first = narrow.first, .end = narrow.end };

	memcpy(&version, start + VERSION, sizeof(version));
	memcpy(found->machine, start + MACHINE, sizeof(found->machine) - 1);
	found->split = sub->split;
	found->part = (struct perfbuf_dump_part) {
		.id = crc32(crc32(0, start, sizeof(start)), (void *)sub, sizeof(sub->phys_base)),
		.first = sub->first,
		.end = sub->end,
		.total = wide && version >= 6 ? sub->nr_pages : sizes.nr_pages,
	};

	/* If it takes all their blocks to cover the pages, there is only one bitmap. */
	bitmaps = (__u64)sizes.bitmap_blocks * sizes.block_size;
	found->block_size = sizes.block_size;
	found->bitmap = (1ULL + sizes.sub_header_blocks) * sizes.block_size;
	found->descriptors = found->bitmap + bitmaps;
	if (found->part.total <= bitmaps / 2 * 8)
		found->bitmap += bitmaps / 2;
	return true;
}

static int check_kdump(const struct file *file, struct dump_header *found)
{
	struct kdump_sub_header_64 sub;

	/* The list of what was erased follows the pages, and can be lost. */
	if (!fetch_kdump(file, found, &sub) || !provide(file, 0, found->descriptors) ||
	    sub.erased.size > NOTES_MAX || (found->split && sub.first > sub.end))
		return bad("headers");
	return check_info(file, sub.info.offset, sub.info.size) ?:
	       check_notes(file, sub.notes.offset, sub.notes.size);
}

bool perfbuf_dump_part(int fd, struct perfbuf_dump_part *part)
{
	struct file file = { .fd = fd, .size = PERFBUF_DUMP_PART_HEAD };
	char start[sizeof(KDUMP_SIGNATURE) - 1];
	struct kdump_sub_header_64 sub;
	struct dump_header found = {};

	if (!fetch(&file, start, 0, sizeof(start)) ||
	    memcmp(start, KDUMP_SIGNATURE, sizeof(start)) || !fetch_kdump(&file, &found, &sub))
		return false;
	*part = found.part;
	return found.split;
}

int perfbuf__dump_check(int fd, __u64 size, struct proxy *proxy, struct dump_header *header)
{
	struct file file = { .fd = fd, .size = size, .proxy = proxy };
	Elf64_Ehdr start = {};
	bool native;

	if (proxy && !provide(&file, 0, sizeof(start)))
		return bad("headers");
	if (pread(fd, &start, sizeof(start), 0) < 0)
		return perfbuf__fail_errno();
	if (!memcmp(&start, KDUMP_SIGNATURE, strlen(KDUMP_SIGNATURE)))
		return check_kdump(&file, header);

	header->elf = !memcmp(&start, ELFMAG, SELFMAG);
	native = start.e_ident[EI_DATA] == HOST_DATA;
	if (header->elf && !native && start.e_type == ET_CORE << 8)
		return perfbuf__fail(ENOTSUP, "the dump has the other byte order");
	if (!header->elf || start.e_type != ET_CORE)
		return proxy ? bad("headers") : perfbuf__fail(ENOEXEC, "not a memory dump");
	file.wide = start.e_ident[EI_CLASS] == ELFCLASS64;
	return native ? check_elf(&file, header) : bad("headers");
}

__u64 perfbuf_dump_declared_size(int fd, __u64 size)
{
	struct dump_header header = {};
	__u64 end = 0;

	if (perfbuf__is_flat(fd))
		return perfbuf__flat_end(fd, size);
	if (!perfbuf__dump_check(fd, size, NULL, &header)) {
		end = header.descriptors +
		      header.part.total * (header.block_size + sizeof(struct page_descriptor));
		for (size_t i = 0; i < header.nr_segments; i++)
			end = MAX(end, header.segments[i].offset + header.segments[i].held);
	}
	free(header.segments);
	return end;
}
