// SPDX-License-Identifier: GPL-2.0
#include <elf.h>

#include "code/kcore.h"
#include "export/perf_kernel.h"
#include "source/boot.h"

#define KCORE_DIRECTORY	"kcore_dir"
#define KCORE_FILE	KCORE_DIRECTORY "/kcore"
#define KALLSYMS_FILE	KCORE_DIRECTORY "/kallsyms"
#define MODULES_FILE	KCORE_DIRECTORY "/modules"

const struct output_layout perf_layout = {
	KCORE_DIRECTORY, { PERF_DATA_FILE, KCORE_FILE, KALLSYMS_FILE, MODULES_FILE }
};

static bool write_kcore(struct output *output, const struct text *text)
{
	struct outfile *file = output_open(output, KCORE_FILE);
	const Elf64_Ehdr elf = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
			     ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(elf),
		.e_ehsize = sizeof(elf),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = text->nr_segments,
	};
	__u64 start = roundup(sizeof(elf) + text->nr_segments * sizeof(Elf64_Phdr), TEXT_PAGE);
	__u64 offset = start;

	outfile_write(file, &elf, sizeof(elf));
	for (size_t i = 0; i < text->nr_segments; i++) {
		__u64 size = text->segments[i].end - text->segments[i].start;
		Elf64_Phdr map = {
			.p_type = PT_LOAD,
			.p_flags = PF_R | PF_W | PF_X,
			.p_offset = offset,
			.p_vaddr = text->segments[i].start,
			.p_filesz = size,
			.p_memsz = size,
			.p_align = TEXT_PAGE,
		};

		outfile_write(file, &map, sizeof(map));
		offset += size;
	}
	outfile_pad(file, start - outfile_tell(file));
	for (size_t i = 0; i < text->nr_segments; i++)
		outfile_write(file, text->segments[i].bytes,
			      text->segments[i].end - text->segments[i].start);
	return outfile_close(file);
}

static void put_text(struct outfile *file, const char *text)
{
	outfile_write(file, text, strlen(text));
}

/* perf would pass on to the terminal whatever a dump has for a name. */
static void put_word(struct outfile *file, const char *word)
{
	do {
		size_t size = 0;

		while (word[size] > ' ' && word[size] < 0x7f)
			size++;
		outfile_write(file, size ? word : "?", size ?: 1);
		word += size ?: !!*word;
	} while (*word);
}

void write_kallsyms(struct outfile *file, const struct symbols *symbols)
{
	char start[32];

	for (const struct symbol *each = symbols->list; each < symbols->list + symbols->nr;
	     each++) {
		snprintf(start, sizeof(start), "%016llx %c ", each->start, each->type);
		put_text(file, start);
		put_word(file, each->name);
		if (each->module) {
			put_text(file, "\t[");
			put_word(file, each->module);
		}
		put_text(file, each->module ? "]\n" : "\n");
	}
}

static bool write_symbols(struct output *output, const struct symbols *symbols)
{
	struct outfile *file = output_open(output, KALLSYMS_FILE);

	write_kallsyms(file, symbols);
	return outfile_close(file);
}

static bool write_modules(struct output *output, const struct text *text)
{
	struct outfile *file = output_open(output, MODULES_FILE);
	char rest[64];

	for (size_t i = 0; i < text->nr_modules; i++) {
		const struct text_module *module = &text->modules[i];

		snprintf(rest, sizeof(rest), " %llu 0 - Live 0x%016llx\n", module->size,
			 module->start);
		put_word(file, module->name);
		put_text(file, rest);
	}
	return outfile_close(file);
}

static void write_map(struct perf_data *data, const char *name, __u64 start, __u64 size,
		      __u64 offset)
{
	struct origin origin = { .pid = -1 };
	struct {
		__s32 pid, tid;
		__u64 start, size, offset;
	} map = { -1, 0, start, size, offset };

	perf_data_make(data, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, &origin, &map, sizeof(map),
		       name);
}

static void write_running_modules(struct perf_data *data)
{
	struct text running = {};

	text_add_running_modules(&running);
	for (size_t i = 0; i < running.nr_modules; i++) {
		char *name __free(free) = xasprintf("[%s]", running.modules[i].name);

		write_map(data, name, running.modules[i].start, running.modules[i].size, 0);
	}
	text_discard(&running);
}

bool perf_write_kernel(struct perf_data *data, struct output *output,
		       const struct recording *recording)
{
	const struct perfbuf_buffer *buffer = kernel_placed_by(recording->log);
	const struct text *text = &recording->kernel.text;
	bool found = recording->kernel.found;
	__u64 start, end;

	if (!found && !buffer)
		return true;
	start = found ? text->start : buffer->kernel.text_start;
	end = found ? text->end : buffer->kernel.text_end;
	write_map(data, "[kernel.kallsyms]_text", start, end - start, start);

	/* perf finds the modules in a kcore by itself. */
	if (found)
		return write_kcore(output, text) && write_symbols(output, &text->symbols) &&
		       write_modules(output, text);
	if (is_this_boot(recording->log->buffers[0]))
		write_running_modules(data);
	return true;
}
