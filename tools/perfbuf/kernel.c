// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel that was traced, as perf needs it: where it lay and, to decode a
 * trace, its symbols and text.
 *
 * That text is first had as it was in the end, and perf applies the log's pokes
 * as it goes forward in time. So they are undone here, newest first.
 */
#include <elf.h>
#include <limits.h>

#include "open.h"
#include "save.h"
#include "text.h"

#define PAGE		TEXT_PAGE
#define KSYMBOL_BPF	1
#define KSYMBOL_GONE	1

struct ksymbol_body {
	__u64 address;
	__u32 length;
	__u16 type, flags;
	char name[];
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

struct text_options text_options;

static struct text text;
static struct poke *pokes;
static __u64 *poked;		/* their addresses, in order */
static size_t nr_pokes;
static __u64 known_from;
static bool copied;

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
	char *at = text_at(&text, poke->address, MAX(poke->old_length, poke->new_length));

	if (!at)
		return !text_at(&text, poke->address, 1);
	/* Code that was generated or freed has nothing to compare. */
	if (poke->old_length && memcmp(at, poke->bytes + poke->old_length, poke->new_length))
		return false;
	memcpy(at, poke->bytes, poke->old_length);
	return true;
}

/* Returns the time before which they are lost. */
static __u64 read_pokes(const struct perfbuf_log *log)
{
	__u64 from = 0;

	while (nr_pokes)
		free(pokes[--nr_pokes].body);
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];
		bool has_pokes = false;
		__u64 oldest;

		for (size_t j = 0; j < buffer->nr_events; j++)
			has_pokes |= buffer->events[j]->attr.text_poke;
		oldest = has_pokes ? scan_buffer(log, buffer, keep_poke, NULL) : 0;
		from = MAX(from, oldest);
	}
	if (nr_pokes)
		qsort(pokes, nr_pokes, sizeof(*pokes), compare_pokes_stably);
	return from;
}

static void redo_pokes(void)
{
	for (size_t i = 0; i < nr_pokes; i++) {
		const struct poke_body *poke = pokes[i].body;
		char *at = text_at(&text, poke->address, poke->new_length);

		if (at)
			memcpy(at, poke->bytes + poke->old_length, poke->new_length);
	}
}

static bool is_poked(__u64 site)
{
	return bsearch(&site, poked, nr_pokes, sizeof(site), compare_addresses);
}

/* The log tells what was patched since the recorder started; only the trace what was before. */
static void patch_text(const struct perfbuf_log *log)
{
	bool fits;

	redo_pokes();
	poked = must(calloc(nr_pokes + 1, sizeof(*poked)));
	for (size_t i = 0; i < nr_pokes; i++)
		poked[i] = pokes[i].address;
	qsort(poked, nr_pokes, sizeof(*poked), compare_addresses);
	text_apply_patches(&text, is_poked);
	free(poked);

	fits = pt_infer_patches(log, &text);
	if (text_options.vmlinux)
		pr_warn("%s: vmlinux lacks what the kernel patched as it booted; %s", log->path,
			fits ? "that is inferred from the trace" :
			       "expect decoder errors where the trace does not tell it");
}

void kernel_undo_pokes(void)
{
	for (size_t i = nr_pokes; i--;)
		pokes[i].undone = undo(pokes[i].body);
}

/* Whether @log, whose kernel lay at @start, has a poke where the @running log has its first. */
static bool reaches_as_far(const struct perfbuf_log *log, __u64 start,
			   const struct perfbuf_log *running)
{
	__u64 first;

	read_pokes(running);
	if (!nr_pokes)
		return true;
	first = pokes[0].address - text.start + start;
	read_pokes(log);
	for (size_t i = 0; i < nr_pokes; i++)
		if (pokes[i].address == first)
			return true;
	return false;
}

/*
 * Two boots of a kernel differ least before either has been patched at run time.
 * But a @log that starts late cannot redo what every boot does. Then this boot's
 * pokes stay, but for those that the trace contradicts.
 */
static char *from_this_boot(const struct perfbuf_log *log, __u64 start)
{
	char *problem = text_from_kcore(&text, false);
	struct perfbuf_log *running = problem ? NULL : open_log(PERFBUF_MOUNT_POINT "/pt");
	bool rewind;

	if (!running)
		return problem;
	rewind = reaches_as_far(log, start, running);
	read_pokes(running);
	if (rewind)
		kernel_undo_pokes();
	for (size_t i = nr_pokes; !rewind && i--;)
		text_add_other_code(&text, pokes[i].address, pokes[i].body->bytes,
				    pokes[i].body->old_length);
	perfbuf_log_close(running);
	return NULL;
}

static const struct perfbuf_buffer *knows_kernel(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->kernel.text_start && log->buffers[i]->kind != PERFBUF_MCE_IP)
			return log->buffers[i];
	return NULL;
}

/* The traced text is gone. Make it again from the same build, the modules' files and the pokes. */
static char *reconstruct(const struct perfbuf_log *log)
{
	const struct perfbuf_buffer *buffer = knows_kernel(log);
	char *problem;

	if (!buffer)
		return format("the log does not say where it was");
	if (text_options.vmlinux) {
		problem = text_from_vmlinux(&text, text_options.vmlinux, buffer);
		if (problem)
			die("%s", problem);
	} else {
		problem = is_this_build(buffer) ? from_this_boot(log, buffer->kernel.text_start) :
			  format("the log is from another boot, of another kernel");
		if (problem)
			return problem;
	}
	if (!text_move(&text, buffer->kernel.text_start))
		return format("the log's word on where it was is damaged");
	text_load_modules(&text, log, text_options.modules);
	return NULL;
}

/* A dump has the code of BPF programs, but only the log knows where. */
static void add_program(const struct perfbuf_item *item, void *context)
{
	const struct ksymbol_body *body = NULL;
	char *name;

	if (item->record && item->record->type == PERF_RECORD_KSYMBOL)
		body = record_body(item, sizeof(*body));
	if (!body || body->type != KSYMBOL_BPF || (body->flags & KSYMBOL_GONE) ||
	    !text_add_range(&text, body->address, body->length))
		return;
	name = must(strndup(body->name, item->body_size - sizeof(*item->record) - sizeof(*body)));
	text_add_symbol(&text, body->address, 't', name, "bpf");
	free(name);
}

static char *from_dump(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		scan_buffer(log, log->buffers[i], add_program, NULL);
	return text_from_dump(&text, log->dump);
}

/*
 * After the trace has been taken, so that the pokes cover all the time between.
 * Returns the text as it was in the end, or NULL.
 */
struct text *kernel_copy_text(struct perfbuf_log *log)
{
	bool exact = is_of_dumped_boot(log) || is_this_boot(log->buffers[0]);
	char *problem;

	text_init(&text);
	problem = !exact ? NULL : is_of_dumped_boot(log) ? from_dump(log) :
				  text_from_kcore(&text, true);
	if (!exact || (problem && text_options.vmlinux)) {
		exact = false;
		text_discard(&text);
		problem = reconstruct(log);
	}
	if (problem) {
		pr_warn("%s: the kernel's text is not saved: %s; give --vmlinux, and expect errors where the kernel patched itself",
			log->path, problem);
		free(problem);
		return NULL;
	}
	text_flush(&text);
	known_from = read_pokes(log);
	if (!exact)
		patch_text(log);
	text.exact_after = !exact ? ULLONG_MAX : nr_pokes ? pokes[nr_pokes - 1].time : 0;
	copied = true;
	return &text;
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
	const Elf64_Ehdr elf = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
			     ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(elf),
		.e_ehsize = sizeof(elf),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = text.nr_segments,
	};
	__u64 start = roundup(sizeof(elf) + text.nr_segments * sizeof(Elf64_Phdr), PAGE);
	__u64 offset = start;

	outfile_write(file, &elf, sizeof(elf));
	for (size_t i = 0; i < text.nr_segments; i++) {
		__u64 size = text.segments[i].end - text.segments[i].start;
		Elf64_Phdr map = {
			.p_type = PT_LOAD,
			.p_flags = PF_R | PF_W | PF_X,
			.p_offset = offset,
			.p_vaddr = text.segments[i].start,
			.p_filesz = size,
			.p_memsz = size,
			.p_align = PAGE,
		};

		outfile_write(file, &map, sizeof(map));
		offset += size;
	}
	outfile_pad(file, start - outfile_tell(file));
	for (size_t i = 0; i < text.nr_segments; i++)
		outfile_write(file, text.segments[i].bytes,
			      text.segments[i].end - text.segments[i].start);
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

static void write_module_map(const char *name, __u64 start, __u64 size)
{
	char *bracketed = format("[%s]", name);

	write_map(bracketed, start, size, 0);
	free(bracketed);
}

void kernel_write(const struct perfbuf_log *log)
{
	const struct perfbuf_buffer *buffer = knows_kernel(log);

	if (!copied && !buffer)
		return;
	if (!copied) {
		text.start = buffer->kernel.text_start;
		text.end = buffer->kernel.text_end;
	}
	write_map("[kernel.kallsyms]_text", text.start, text.end - text.start, text.start);

	/* perf finds the modules in a kcore by itself. */
	if (copied) {
		write_kcore();
		write_file(OUT_KALLSYMS, text.symbols, text.symbols_size);
		write_file(OUT_MODULES, text.modules, text.modules_size);
	} else if (is_this_boot(log->buffers[0])) {
		for_running_modules(write_module_map);
	}
}
