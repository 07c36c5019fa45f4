// SPDX-License-Identifier: GPL-2.0
/* A process's core, of either ELF class: its segments, and the notes that all cores have. */
#include <endian.h>
#include <gelf.h>
#include <signal.h>

#include "lib/process/process.h"

#define NOTE_MAX	(64 << 20)

/* struct elf_prpsinfo ends in four ids, the name and the arguments. */
#define PSINFO_NAME_FROM_END	96
#define PSINFO_PID_FROM_END	112

struct core {
	size_t word;			/* bytes in the process's long */
	unsigned int machine;
	bool has_thread, has_files;
	bool of_process, of_kernel;	/* it has a note that only such a dump has */
};

struct contents {
	const char *bytes;
	size_t size;
};

/* 0 beyond the end */
static __u64 number_at(const struct contents *note, size_t offset, size_t size)
{
	__u32 half;
	__u64 full;

	if (offset > note->size || size > note->size - offset)
		return 0;
	memcpy(size == sizeof(half) ? (void *)&half : &full, note->bytes + offset, size);
	return size == sizeof(half) ? half : full;
}

static void take_registers(struct perfbuf_thread *thread, const struct core *core,
			   const struct contents *note, size_t start)
{
	/* Where struct user_regs_struct has each, in the order of DWARF */
	static const __u8 x86_64[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };
	static const __u8 ia32[] = { 6, 1, 2, 0, 15, 5, 3, 4, 12 };
	bool wide = core->machine == EM_X86_64;

	if (core->word != (wide ? 8 : 4) || (!wide && core->machine != EM_386))
		return;
	thread->nr_registers = wide ? sizeof(x86_64) : sizeof(ia32);
	for (size_t i = 0; i < thread->nr_registers; i++)
		thread->registers[i] =
			number_at(note, start + (wide ? x86_64 : ia32)[i] * core->word, core->word);
}

/* struct elf_prstatus: 16 bytes, two signal masks, four ids, four times, the registers */
static int take_status(struct process *process, struct core *core, const struct contents *note)
{
	static const struct {
		unsigned int machine, size, index;
	} ips[] = { { EM_X86_64, 8, 16 }, { EM_386, 4, 12 }, { EM_AARCH64, 8, 32 } };
	size_t ids = 16 + 2 * core->word, registers = ids + 16 + 8 * core->word;
	struct perfbuf_thread *thread;
	bool first = !core->has_thread;
	int err;

	core->has_thread = true;
	if (first)
		process->public.signal = number_at(note, 0, 4);
	err = perfbuf__thread(process, number_at(note, ids, 4), &thread);
	if (!thread)
		return err;
	thread->dumping |= first && process->public.signal;
	for (size_t i = 0; i < ARRAY_SIZE(ips); i++) {
		size_t offset = registers + ips[i].index * ips[i].size;

		if (ips[i].machine != core->machine || offset + ips[i].size > note->size)
			continue;
		thread->ip = number_at(note, offset, ips[i].size);
		thread->has_ip = true;
		take_registers(thread, core, note, registers);
	}
	return 0;
}

static int take_psinfo(struct process *process, struct core *core, const struct contents *note)
{
	struct perfbuf_process *public = &process->public;

	/* The kernel starts with a thread's status. */
	public->by_debugger = !core->has_thread;
	if (note->size < PSINFO_PID_FROM_END)
		return 0;
	public->pid = number_at(note, note->size - PSINFO_PID_FROM_END, 4);
	memcpy(public->name, note->bytes + note->size - PSINFO_NAME_FROM_END,
	       sizeof(public->name) - 1);
	return 0;
}

static int take_siginfo(struct process *process, struct core *core, const struct contents *note)
{
	struct perfbuf_process *public = &process->public;
	int signal = public->signal, code = number_at(note, 8, 4);

	core->of_process = true;
	public->signal_code = code;
	public->has_fault = code > 0 && code != SI_KERNEL &&
			    (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
			     signal == SIGFPE);
	if (public->has_fault)
		public->fault_address = number_at(note, roundup(12, core->word), core->word);
	return 0;
}

static struct perfbuf_map *map_starting(struct process *process, __u64 address)
{
	const struct perfbuf_map *map = perfbuf_process_map(&process->public, address);

	return map && map->start == address ? (struct perfbuf_map *)map : NULL;
}

static int take_auxv(struct process *process, struct core *core, const struct contents *note)
{
	struct perfbuf_map *map = NULL;

	core->of_process = true;
	for (size_t at = 0; at < note->size && !map; at += 2 * core->word)
		if (number_at(note, at, core->word) == AT_SYSINFO_EHDR)
			map = map_starting(process, number_at(note, at + core->word, core->word));
	if (map)
		map->vdso = true;
	return 0;
}

/* A count and a page size; for each map its start, end and page in the file; their names */
static int take_files(struct process *process, struct core *core, const struct contents *note)
{
	size_t word = core->word, at;
	__u64 count = number_at(note, 0, word), page_size = number_at(note, word, word), i;

	core->has_files = true;
	at = (2 + 3 * MIN(count, note->size)) * word;
	for (i = 0; i < count && at < note->size; i++, at += strlen(note->bytes + at) + 1) {
		size_t entry = (2 + 3 * i) * word;
		struct perfbuf_map *map = map_starting(process, number_at(note, entry, word));

		if (!map || map->path)
			continue;
		map->offset = number_at(note, entry + 2 * word, word) * page_size;
		map->path = strdup(note->bytes + at);
		if (!map->path)
			return perfbuf__fail_errno();
	}
	if (i == count && at <= note->size)
		return 0;
	return perfbuf__process_problem(process, "the core's list of files is damaged");
}

static int take_note(struct process *process, const struct note *note, void *context)
{
	static const struct {
		__u32 type;
		int (*take)(struct process *process, struct core *core,
			    const struct contents *note);
	} takers[] = {
		{ NT_PRSTATUS, take_status }, { NT_PRPSINFO, take_psinfo },
		{ NT_SIGINFO, take_siginfo }, { NT_AUXV, take_auxv }, { NT_FILE, take_files },
	};
	struct core *core = context;
	char *bytes;
	int err;

	core->of_kernel |= !strcmp(note->name, "VMCOREINFO") || !strcmp(note->name, "QEMU");
	if (strcmp(note->name, "CORE") || note->size > NOTE_MAX)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(takers); i++) {
		if (takers[i].type != note->type)
			continue;
		/* One more byte ends any string. */
		bytes = perfbuf__zalloc(note->size + 1);
		if (!bytes)
			return -ENOMEM;
		err = perfbuf__pread(process->fd, bytes, note->offset, note->size) ?:
		      takers[i].take(process, core, &(struct contents){ bytes, note->size });
		free(bytes);
		return err;
	}
	return 0;
}

static int take_segment(struct process *process, const GElf_Phdr *segment)
{
	struct perfbuf_process *public = &process->public;
	__u64 room = public->size - MIN(public->size, segment->p_offset);
	struct perfbuf_map map = {
		.start = segment->p_vaddr,
		.end = segment->p_vaddr + segment->p_memsz,
		.executable = segment->p_flags & PF_X,
		.held = MIN(MIN(segment->p_filesz, segment->p_memsz), room),
		.position = segment->p_offset,
	};

	if (segment->p_filesz)
		public->full_size = MAX(public->full_size, segment->p_offset + segment->p_filesz);
	return segment->p_type == PT_LOAD ? perfbuf__add_map(process, &map) : 0;
}

/* For a file that ends before its notes tell. A kernel's dump has physical addresses. */
static bool looks_virtual(const GElf_Phdr *segment)
{
	return segment->p_align > 1 && !segment->p_paddr && (__s64)segment->p_vaddr > 0;
}

static int read_segments(struct process *process, Elf *elf, struct core *core)
{
	struct perfbuf_process *public = &process->public;
	bool virtual = false;
	GElf_Phdr segment;
	size_t nr;
	int err = 0;

	if (elf_getphdrnum(elf, &nr) || !gelf_getphdr(elf, 0, &segment))
		return perfbuf__fail(EBADMSG, "the dump is truncated or damaged, in its headers");
	for (size_t i = 0; i < nr && !err && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && !public->nr_maps)
			virtual = looks_virtual(&segment);
		err = take_segment(process, &segment);
	}

	/* Linux writes one segment of notes. More could each repeat the same ones. */
	for (size_t i = 0; i < nr && !err && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_NOTE)
			continue;
		err = perfbuf__read_notes(process, segment.p_offset,
					  MIN(segment.p_filesz, ~segment.p_offset), take_note,
					  core);
		break;
	}
	if (!err && !core->of_process && (core->of_kernel || !virtual))
		return perfbuf__fail(ENOEXEC, "not the core of a process");
	if (!err && public->size < public->full_size)
		err = perfbuf__process_problem(process,
					       "the core is truncated after its notes: it has %llu of %llu bytes",
					       public->size, public->full_size);
	if (!err && !core->has_files && public->log->nr_buffers)
		err = perfbuf__process_problem(process,
					       "the core has no list of files; see kernel.core_file_note_size_limit");
	return err;
}

int perfbuf__read_core(struct process *process)
{
	GElf_Ehdr header;
	Elf *elf;
	int err;

	process->public.kind = PERFBUF_PROCESS_CORE;
	process->memory_fd = process->fd;
	elf_version(EV_CURRENT);
	elf = elf_begin(process->fd, ELF_C_READ, NULL);
	if (!elf || !gelf_getehdr(elf, &header) || header.e_type != ET_CORE ||
	    header.e_ident[EI_DATA] != HOST_DATA) {
		err = perfbuf__fail(ENOEXEC, "not the core of a process");
	} else {
		struct core core = {
			.word = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8,
			.machine = header.e_machine,
		};

		process->public.word_size = core.word;
		err = read_segments(process, elf, &core);
	}
	elf_end(elf);
	return err;
}
