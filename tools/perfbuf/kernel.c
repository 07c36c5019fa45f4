// SPDX-License-Identifier: GPL-2.0
/*
 * The running kernel, as perf needs it: where it lies and, to decode a trace,
 * its symbols and text. vmlinux will not do, as the kernel patches itself.
 *
 * /proc/kcore has the text as it is now, and perf applies the log's pokes as it
 * goes forward in time. So they are undone here, newest first.
 */
#include <fcntl.h>
#include <unistd.h>

#include <linux/elf.h>

#include "save.h"

#define PAGE		4096ULL
#define SYMBOL_MAX	(64 << 10)	/* for generated code, whose size is not told */

struct segment {
	__u64 start, end;
	char *bytes;
};

struct poke_body {
	__u64 address;
	__u16 old_length, new_length;
	char bytes[];
};

struct poke {
	__u64 time, address;
	size_t order;
	struct poke_body *body;
	bool undone;
};

static struct segment *segments;
static struct poke *pokes;
static size_t nr_segments, nr_pokes;
static char *symbols, *modules;
static size_t symbols_size, modules_size;
static struct perf_desc_kernel text;
static __u64 known_from;
static bool copied;

static void add_segment(__u64 start, __u64 end)
{
	if (start && start < end)
		*append(segments, nr_segments) =
			(struct segment){ start & -PAGE, roundup(end, PAGE), NULL };
}

static bool parse_module(const char *line, char name[64], __u64 *start, __u64 *size)
{
	return sscanf(line, "%63s %llu %*s %*s %*s %llx", name, size, start) == 3 && *start;
}

/* Calls @visit for each line, and returns the text of those that it accepts. */
static char *filter_file(const char *path, size_t *size, bool (*visit)(const char *line))
{
	static char buffer[64 << 10];
	FILE *output, *input = fopen(path, "re");
	char *kept = NULL, *line = NULL;
	size_t room = 0;

	if (!input)
		return NULL;
	setvbuf(input, buffer, _IOFBF, sizeof(buffer));
	output = must(open_memstream(&kept, size));
	while (getline(&line, &room, input) > 0)
		if (visit(line))
			fputs(line, output);
	free(line);
	fclose(input);
	return must(fclose(output) ? NULL : kept);
}

static bool visit_module(const char *line)
{
	__u64 start, size;
	char name[64];

	if (parse_module(line, name, &start, &size))
		add_segment(start, start + size);
	return true;
}

/* Only code is kept, which halves the time that perf takes to start. */
static bool visit_symbol(const char *line)
{
	const char *type = strchr(line, ' '), *name;
	__u64 address;

	if (!type || !type[1] || !strchr("tTwW", type[1]) || type[2] != ' ')
		return false;
	name = type + 3;
	address = strtoull(line, NULL, 16);
	if (!strcmp(name, "_text\n"))
		text.text_start = address;
	else if (!strcmp(name, "_etext\n"))
		text.text_end = address;
	else if (strstr(name, "\t[bpf]"))
		add_segment(address, address + SYMBOL_MAX);
	else if (strstr(name, "\t[__builtin__"))
		add_segment(address, address + PAGE);
	return true;
}

static int compare_segments(const void *a, const void *b)
{
	return compare(((const struct segment *)a)->start, ((const struct segment *)b)->start);
}

static void merge_segments(void)
{
	size_t last = 0;

	qsort(segments, nr_segments, sizeof(*segments), compare_segments);
	for (size_t i = 1; i < nr_segments; i++) {
		if (segments[i].start <= segments[last].end)
			segments[last].end = MAX(segments[last].end, segments[i].end);
		else
			segments[++last] = segments[i];
	}
	nr_segments = last + 1;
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

static bool read_segment(int fd, const struct elf64_phdr *maps, size_t nr,
			 struct segment *segment)
{
	for (const struct elf64_phdr *map = maps; map < maps + nr; map++) {
		__u64 offset = segment->start - map->p_vaddr;

		if (map->p_type != PT_LOAD || offset >= map->p_filesz)
			continue;
		segment->end = segment->start + MIN(segment->end - segment->start,
						    map->p_filesz - offset);
		segment->bytes = must(malloc(segment->end - segment->start));
		return read_fully(fd, segment->bytes, segment->end - segment->start,
				  map->p_offset + offset);
	}
	errno = ENXIO;
	return false;
}

static bool read_segments(int fd)
{
	struct elf64_phdr *maps;
	struct elf64_hdr elf;
	bool good;

	if (!read_fully(fd, &elf, sizeof(elf), 0))
		return false;
	if (elf.e_ident[EI_CLASS] != ELFCLASS64) {
		errno = ENOEXEC;
		return false;
	}
	maps = must(calloc(elf.e_phnum + 1, sizeof(*maps)));
	good = read_fully(fd, maps, elf.e_phnum * sizeof(*maps), elf.e_phoff);
	for (size_t i = 0; i < nr_segments && good; i++)
		good = read_segment(fd, maps, elf.e_phnum, &segments[i]);
	free(maps);
	return good;
}

static const struct poke_body *poke_of(const struct perfbuf_item *item)
{
	size_t fixed = offsetof(struct poke_body, bytes);
	const struct poke_body *body;

	if (!item->record || item->record->type != PERF_RECORD_TEXT_POKE)
		return NULL;
	body = record_body(item, fixed);
	return body ? record_body(item, fixed + body->old_length + body->new_length) : NULL;
}

static void keep_poke(const struct perfbuf_item *item, void *context)
{
	const struct poke_body *body = poke_of(item);
	struct poke poke = { .time = item->time, .order = nr_pokes };

	if (!body)
		return;
	poke.address = body->address;
	poke.body = memcpy(must(malloc(item->body_size)), body,
			   item->body_size - sizeof(*item->record));
	*append(pokes, nr_pokes) = poke;
}

static int compare_pokes(const void *a, const void *b)
{
	const struct poke *x = a, *y = b;

	return compare(x->time, y->time) ?: compare(x->address, y->address);
}

static int compare_pokes_stably(const void *a, const void *b)
{
	return compare_pokes(a, b) ?:
	       compare(((const struct poke *)a)->order, ((const struct poke *)b)->order);
}

/* Returns false if the text is not what the poke left, as when its module has gone. */
static bool undo(const struct poke_body *poke)
{
	size_t length = MAX(poke->old_length, poke->new_length);

	for (const struct segment *in = segments; in < segments + nr_segments; in++) {
		char *at;

		if (poke->address < in->start || poke->address >= in->end)
			continue;
		at = in->bytes + (poke->address - in->start);
		if (length > in->end - poke->address)
			return false;
		/* Code that was generated or freed has nothing to compare. */
		if (poke->old_length &&
		    memcmp(at, poke->bytes + poke->old_length, poke->new_length))
			return false;
		memcpy(at, poke->bytes, poke->old_length);
		break;
	}
	return true;
}

static void undo_pokes(struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];
		bool has_pokes = false;
		__u64 oldest;

		for (size_t j = 0; j < buffer->nr_events; j++)
			has_pokes |= buffer->events[j]->attr.text_poke;
		oldest = has_pokes ? scan_buffer(log, buffer, keep_poke, NULL) : 0;
		known_from = MAX(known_from, oldest);
	}
	if (nr_pokes)
		qsort(pokes, nr_pokes, sizeof(*pokes), compare_pokes_stably);
	for (size_t i = nr_pokes; i--;)
		pokes[i].undone = undo(pokes[i].body);
}

/* Returns what went wrong, or NULL. */
static char *read_kernel(void)
{
	int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	char *problem = NULL;

	if (fd < 0)
		return format("/proc/kcore: %s", strerror(errno));
	modules = filter_file("/proc/modules", &modules_size, visit_module);
	symbols = filter_file("/proc/kallsyms", &symbols_size, visit_symbol);
	if (!symbols) {
		problem = format("/proc/kallsyms: %s", strerror(errno));
	} else if (!text.text_start || text.text_end <= text.text_start) {
		problem = format("/proc/kallsyms hides its addresses (kptr_restrict)");
	} else {
		add_segment(text.text_start, text.text_end);
		merge_segments();
		if (!read_segments(fd))
			problem = format("/proc/kcore: %s", strerror(errno));
	}
	close(fd);
	return problem;
}

/* After the trace has been taken, so that the pokes cover all the time between. */
bool kernel_copy_text(struct perfbuf_log *log)
{
	char *problem = is_this_boot(log->buffers[0]) ? read_kernel() :
			format("the log is from another boot");

	if (problem) {
		pr_warn("%s: the kernel's text is not saved: %s; give perf --vmlinux, and expect errors where the kernel patched itself",
			log->path, problem);
		free(problem);
		return false;
	}
	undo_pokes(log);
	copied = true;
	return true;
}

/* Pokes before this time are lost. */
__u64 kernel_text_known_from(void)
{
	return known_from;
}

/* False for a poke that would corrupt the saved text. */
bool kernel_poke_applies(const struct perfbuf_item *item)
{
	const struct poke_body *body = poke_of(item);
	struct poke key = { .time = item->time };
	const struct poke *poke;

	if (!body || !nr_pokes)
		return true;
	key.address = body->address;
	poke = bsearch(&key, pokes, nr_pokes, sizeof(*pokes), compare_pokes);
	return poke && poke->undone;
}

static void write_file(enum outfile_part part, const char *bytes, size_t size)
{
	struct outfile *file = outfile_open(part);

	outfile_write(file, bytes ?: "", size);
	outfile_close(file);
}

static void write_kcore(void)
{
	struct outfile *file = outfile_open(OUT_KCORE);
	const struct elf64_hdr elf = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
			     ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(elf),
		.e_ehsize = sizeof(elf),
		.e_phentsize = sizeof(struct elf64_phdr),
		.e_phnum = nr_segments,
	};
	__u64 start = roundup(sizeof(elf) + nr_segments * sizeof(struct elf64_phdr), PAGE);
	__u64 offset = start;

	outfile_write(file, &elf, sizeof(elf));
	for (size_t i = 0; i < nr_segments; i++) {
		__u64 size = segments[i].end - segments[i].start;
		struct elf64_phdr map = {
			.p_type = PT_LOAD,
			.p_flags = PF_R | PF_W | PF_X,
			.p_offset = offset,
			.p_vaddr = segments[i].start,
			.p_filesz = size,
			.p_memsz = size,
			.p_align = PAGE,
		};

		outfile_write(file, &map, sizeof(map));
		offset += size;
	}
	outfile_pad(file, start - outfile_tell(file));
	for (size_t i = 0; i < nr_segments; i++)
		outfile_write(file, segments[i].bytes, segments[i].end - segments[i].start);
	outfile_close(file);
}

static void write_map(const char *name, __u64 start, __u64 size, __u64 offset)
{
	struct origin origin = { .pid = -1 };
	struct {
		__s32 pid, tid;
		__u64 start, size, offset;
	} map = { -1, 0, start, size, offset };

	perf_data_make(PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, &origin, &map, sizeof(map), name);
}

static bool write_module_map(const char *line)
{
	char name[64], bracketed[66];
	__u64 start, size;

	if (parse_module(line, name, &start, &size)) {
		snprintf(bracketed, sizeof(bracketed), "[%s]", name);
		write_map(bracketed, start, size, 0);
	}
	return false;
}

void kernel_write(const struct perfbuf_log *log)
{
	size_t size;

	for (size_t i = 0; i < log->nr_buffers && !copied; i++)
		if (log->buffers[i]->kernel.text_start && log->buffers[i]->kind != PERFBUF_MCE_IP)
			text = log->buffers[i]->kernel;
	if (!text.text_start)
		return;
	write_map("[kernel.kallsyms]_text", text.text_start, text.text_end - text.text_start,
		  text.text_start);

	/* perf finds the modules in a kcore by itself. */
	if (copied) {
		write_kcore();
		write_file(OUT_KALLSYMS, symbols, symbols_size);
		write_file(OUT_MODULES, modules, modules_size);
	} else if (is_this_boot(log->buffers[0])) {
		free(filter_file("/proc/modules", &size, write_module_map));
	}
}
