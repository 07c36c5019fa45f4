// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <unistd.h>

#include <linux/elf.h>

#include "code/kcore.h"

static FILE *open_in(const char *directory, const char *name)
{
	char *path __free(free) = xasprintf("%s/%s", directory, name);

	return fopen(path, "re");
}

static void add_modules(struct text *text, const char *directory)
{
	FILE *file = open_in(directory, "modules");
	char name[64], *line __free(free) = NULL;
	__u64 start, size;
	size_t room = 0;

	if (!file)
		return;
	while (getline(&line, &room, file) > 0)
		if (sscanf(line, "%63s %llu %*s %*s %*s %llx", name, &size, &start) == 3)
			text_add_module(text, name, start, size);
	fclose(file);
}

void text_add_running_modules(struct text *text)
{
	add_modules(text, "/proc");
}

/* ADDRESS TYPE NAME, and perhaps a tab and [MODULE]. Only code is kept. */
static void add_symbol(struct text *text, char *line, bool modules)
{
	char *type = strchr(line, ' '), *name, *module;
	__u64 address;

	if (!type || !type[1] || !strchr("tTwW", type[1]) || type[2] != ' ')
		return;
	module = type + 3;
	name = strsep(&module, "\t\n");
	module = module && *module == '[' ? module + 1 : NULL;
	if (module && !modules)
		return;
	if (module)
		*strchrnul(module, ']') = '\0';

	address = strtoull(line, NULL, 16);
	if (!module && !strcmp(name, "_text"))
		text->start = address;
	else if (!module && !strcmp(name, "_etext"))
		text->end = address;
	else if (module && !strcmp(module, "bpf"))
		text_add_range(text, address, GENERATED_MAX);
	else if (module && !strncmp(module, "__builtin__", strlen("__builtin__")))
		text_add_range(text, address, TEXT_PAGE);
	symbols_add(&text->symbols, address, type[1], name, module);
}

/* This closes @file, which may be NULL. */
static bool read_symbols(struct text *text, FILE *file, bool modules, __u64 *paravirt_ops)
{
	char buffer[64 << 10], *line __free(free) = NULL;
	size_t room = 0;

	if (!file)
		return false;
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	while (getline(&line, &room, file) > 0) {
		if (strstr(line, " " PARAVIRT_OPS "\n"))
			*paravirt_ops = strtoull(line, NULL, 16);
		add_symbol(text, line, modules);
	}
	fclose(file);
	return true;
}

bool text_read_symbols(struct text *text, const char *path, bool modules)
{
	__u64 unused;

	/* With kptr_restrict, every address is 0. */
	return read_symbols(text, fopen(path, "re"), modules, &unused) && text->start;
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

static bool read_maps(struct kcore *kcore)
{
	struct elf64_hdr elf;

	if (!read_fully(kcore->fd, &elf, sizeof(elf), 0))
		return false;
	if (elf.e_ident[EI_CLASS] != ELFCLASS64) {
		errno = ENOEXEC;
		return false;
	}
	kcore->nr_maps = elf.e_phnum;
	kcore->maps = xcalloc(kcore->nr_maps, sizeof(*kcore->maps));
	return read_fully(kcore->fd, kcore->maps, kcore->nr_maps * sizeof(*kcore->maps),
			  elf.e_phoff);
}

static bool read_segments(struct text *text, struct kcore *kcore)
{
	bool good = true;

	for (size_t i = 0; i < text->nr_segments && good; i++)
		good = read_segment(kcore, &text->segments[i]);
	return good;
}

static char *read_text_by(struct text *text, struct kcore *kcore, bool modules)
{
	__u64 paravirt_ops = 0;

	if (modules)
		text_add_running_modules(text);
	if (!read_symbols(text, open_in("/proc", "kallsyms"), modules, &paravirt_ops))
		return xasprintf("/proc/kallsyms: %s", strerror(errno));
	if (!text_add_range(text, text->start, text->end - text->start))
		return xstrdup("/proc/kallsyms hides its addresses (kptr_restrict)");
	text_allocate(text);
	if (!read_maps(kcore) || !read_segments(text, kcore))
		return xasprintf("/proc/kcore: %s", strerror(errno));
	if (paravirt_ops)
		read_kcore(kcore, text->paravirt_ops, paravirt_ops, sizeof(text->paravirt_ops));
	text_add_thunks(text, &(struct kernel_memory){ .read = read_kcore, .context = kcore });
	return NULL;
}

static void close_kcore(void *context)
{
	struct kcore *kcore = context;

	close(kcore->fd);
	free(kcore->maps);
	free(kcore);
}

char *text_from_kcore(struct text *text, struct kernel_memory *memory)
{
	int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	struct kcore *kcore;
	char *problem;

	if (fd < 0)
		return xasprintf("/proc/kcore: %s", strerror(errno));
	kcore = xcalloc(1, sizeof(*kcore));
	kcore->fd = fd;
	problem = read_text_by(text, kcore, memory);
	if (problem || !memory)
		close_kcore(kcore);
	else
		*memory = (struct kernel_memory){ read_kcore, close_kcore, kcore };
	return problem;
}

bool text_from_saved(struct text *text, const char *directory)
{
	char *path __free(free) = xasprintf("%s/kcore", directory);
	struct kcore kcore = { .fd = open(path, O_RDONLY | O_CLOEXEC) };
	bool good = kcore.fd >= 0 && read_maps(&kcore);
	__u64 unused;

	for (size_t i = 0; i < kcore.nr_maps && good; i++)
		text_add_range(text, kcore.maps[i].p_vaddr, kcore.maps[i].p_filesz);
	if (good) {
		text_allocate(text);
		good = read_segments(text, &kcore) &&
		       read_symbols(text, open_in(directory, "kallsyms"), true, &unused);
		add_modules(text, directory);
		text_allocate(text);
	}
	if (!good)
		pr_warn("%s: %s", directory, strerror(errno));
	if (kcore.fd >= 0)
		close(kcore.fd);
	free(kcore.maps);
	return good;
}
