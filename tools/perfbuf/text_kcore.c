// SPDX-License-Identifier: GPL-2.0
/* The text of the running kernel, as it is now. */
#include <fcntl.h>
#include <unistd.h>

#include <linux/elf.h>

#include "text.h"

#define SYMBOL_MAX	(64 << 10)	/* for generated code, whose size is not told */

static bool parse_module(const char *line, char name[64], __u64 *start, __u64 *size)
{
	return sscanf(line, "%63s %llu %*s %*s %*s %llx", name, size, start) == 3 && *start;
}

void for_running_modules(void (*visit)(const char *name, __u64 start, __u64 size))
{
	FILE *file = fopen("/proc/modules", "re");
	char name[64], *line = NULL;
	__u64 start, size;
	size_t room = 0;

	if (!file)
		return;
	while (getline(&line, &room, file) > 0)
		if (parse_module(line, name, &start, &size))
			visit(name, start, size);
	free(line);
	fclose(file);
}

static struct text *filling;

static void add_module(const char *name, __u64 start, __u64 size)
{
	text_add_module(filling, name, start, size);
}

/* Only code is kept, which halves the time that perf takes to start. */
static void add_symbol(struct text *text, const char *line, bool modules)
{
	const char *type = strchr(line, ' '), *name;
	__u64 address;

	if (!type || !type[1] || !strchr("tTwW", type[1]) || type[2] != ' ' ||
	    (!modules && strchr(line, '\t')))
		return;
	name = type + 3;
	address = strtoull(line, NULL, 16);
	if (!strcmp(name, "_text"))
		text->start = address;
	else if (!strcmp(name, "_etext"))
		text->end = address;
	else if (strstr(name, "\t[bpf]"))
		text_add_range(text, address, SYMBOL_MAX);
	else if (strstr(name, "\t[__builtin__"))
		text_add_range(text, address, TEXT_PAGE);
	if (text_is_label(name))
		return;
	fputs(line, text->symbols_file);
	putc('\n', text->symbols_file);
}

static bool read_symbols(struct text *text, bool modules)
{
	static char buffer[64 << 10];
	FILE *file = fopen("/proc/kallsyms", "re");
	char *line = NULL;
	size_t room = 0;

	if (!file)
		return false;
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	while (getline(&line, &room, file) > 0) {
		*strchrnul(line, '\n') = '\0';
		add_symbol(text, line, modules);
	}
	free(line);
	fclose(file);
	return true;
}

static bool read_fully(int fd, void *to, size_t size, __u64 offset)
{
	while (size) {
		ssize_t done = pread(fd, to, size, offset);

		if (done <= 0) {
			errno = done ? errno : EIO;
			return false;
		}
		to += done;
		offset += done;
		size -= done;
	}
	return true;
}

struct kcore {
	int fd;
	struct elf64_phdr *maps;
	size_t nr_maps;
};

static const struct elf64_phdr *find_map(const struct kcore *kcore, __u64 address)
{
	for (size_t i = 0; i < kcore->nr_maps; i++) {
		const struct elf64_phdr *map = &kcore->maps[i];

		if (map->p_type == PT_LOAD && address - map->p_vaddr < map->p_filesz)
			return map;
	}
	errno = ENXIO;
	return NULL;
}

static bool read_kcore(void *context, void *to, __u64 address, size_t size)
{
	const struct kcore *kcore = context;
	const struct elf64_phdr *map = find_map(kcore, address);

	return map && read_fully(kcore->fd, to, size, map->p_offset + (address - map->p_vaddr));
}

static bool read_segment(struct kcore *kcore, struct segment *segment)
{
	const struct elf64_phdr *map = find_map(kcore, segment->start);

	if (!map)
		return false;
	segment->end = segment->start + MIN(segment->end - segment->start,
					    map->p_filesz - (segment->start - map->p_vaddr));
	return read_kcore(kcore, segment->bytes, segment->start, segment->end - segment->start);
}

static bool read_segments(struct text *text, int fd)
{
	struct kcore kcore = { .fd = fd };
	struct elf64_hdr elf;
	bool good;

	if (!read_fully(fd, &elf, sizeof(elf), 0))
		return false;
	if (elf.e_ident[EI_CLASS] != ELFCLASS64) {
		errno = ENOEXEC;
		return false;
	}
	kcore.nr_maps = elf.e_phnum;
	kcore.maps = must(calloc(kcore.nr_maps + 1, sizeof(*kcore.maps)));
	good = read_fully(fd, kcore.maps, kcore.nr_maps * sizeof(*kcore.maps), elf.e_phoff);
	for (size_t i = 0; i < text->nr_segments && good; i++)
		good = read_segment(&kcore, &text->segments[i]);
	if (good)
		text_add_thunks(text, read_kcore, &kcore);
	free(kcore.maps);
	return good;
}

/* @modules: also the code that is not part of vmlinux. */
char *text_from_kcore(struct text *text, bool modules)
{
	int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	char *problem = NULL;

	if (fd < 0)
		return format("/proc/kcore: %s", strerror(errno));
	filling = text;
	if (modules)
		for_running_modules(add_module);
	if (!read_symbols(text, modules)) {
		problem = format("/proc/kallsyms: %s", strerror(errno));
	} else if (!text_add_range(text, text->start, text->end - text->start)) {
		problem = format("/proc/kallsyms hides its addresses (kptr_restrict)");
	} else {
		text_allocate(text);
		if (!read_segments(text, fd))
			problem = format("/proc/kcore: %s", strerror(errno));
	}
	close(fd);
	return problem;
}

bool is_this_build(const struct perfbuf_buffer *buffer)
{
	FILE *file = fopen("/sys/kernel/notes", "re");
	char notes[4096];
	size_t size;

	if (!file)
		return false;
	size = fread(notes, 1, sizeof(notes), file);
	fclose(file);
	return notes_have_build_id(notes, size, buffer);
}
