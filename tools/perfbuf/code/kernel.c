// SPDX-License-Identifier: GPL-2.0
#include <sys/syscall.h>
#include <limits.h>

#include "code/dump.h"
#include "code/kcore.h"
#include "code/kernel.h"
#include "code/x86/module.h"
#include "code/x86/patch.h"
#include "code/x86/vmlinux.h"
#include "source/boot.h"
#include "source/scan.h"

#define BARREN_MAX	1024

struct ksymbol_body {
	__u64 address;
	__u32 size;
	__u16 type, flags;
};

const struct perfbuf_buffer *kernel_placed_by(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->kernel.text_start && log->buffers[i]->kind != PERFBUF_MCE_IP)
			return log->buffers[i];
	return NULL;
}

/* Whether the @logged pokes have one where the @running ones, moved by @shift, have their first. */
static bool reach_as_far(const struct pokes *logged, const struct pokes *running, __u64 shift)
{
	for (size_t i = 0; running->nr && i < logged->nr; i++)
		if (logged->list[i].address == running->list[0].address + shift)
			return true;
	return !running->nr;
}

/*
 * The last boot may lack any one of them, or all that one task made. A tracer patches several
 * sites on one path, and the trace fits no better until all of those are taken back.
 */
static void doubt_pokes(struct text *text, const struct pokes *pokes)
{
	for (size_t i = pokes->nr; i--;) {
		const struct poke *poke = &pokes->list[i];

		text_add_other_code(text, poke->address, poke->address, poke->old, poke->old_size);
		text_add_other_code(text, poke->address, poke->tid, poke->old, poke->old_size);
	}
}

/* The recorder has perf's scheduler hooks patched in. So has any event of a task. */
static char *from_kcore_as_if_recording(struct text *text)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE, .size = sizeof(attr), .config = PERF_COUNT_SW_DUMMY,
		.disabled = 1, .exclude_kernel = 1,
	};
	int event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	char *problem = text_from_kcore(text, NULL);

	if (event >= 0)
		close(event);
	return problem;
}

/*
 * Two boots of a kernel differ least before either has been patched at run time.
 * But a log that starts late cannot redo what every boot does. Then this boot's
 * pokes stay, but for those that the trace contradicts.
 */
static char *from_this_boot(struct kernel_code *code, __u64 start)
{
	struct text *text = &code->text;
	char *problem = from_kcore_as_if_recording(text);
	struct perfbuf_log *log = problem ? NULL : log_open(PERFBUF_MOUNT_POINT "/pt");
	struct pokes running = {};

	if (!log)
		return problem;
	if (!pokes_read(&running, log))
		pokes_free(&running);
	if (reach_as_far(&code->pokes, &running, start - text->start))
		pokes_undo(&running, text);
	else
		doubt_pokes(text, &running);
	pokes_free(&running);
	perfbuf_log_close(log);
	return NULL;
}

/* The log tells what was patched since the recorder started. The rest starts as a guess. */
static void patch_text(struct kernel_code *code)
{
	const struct pokes *pokes = &code->pokes;

	__u64 *poked __free(free) = xcalloc(pokes->nr, sizeof(*poked));

	pokes_redo(pokes, &code->text);
	for (size_t i = 0; i < pokes->nr; i++)
		poked[i] = pokes->list[i].address;
	sort(poked, pokes->nr, sizeof(*poked), compare_u64);
	text_apply_patches(&code->text, poked, pokes->nr);
}

/* The traced text is gone. Make it again from the same build, the modules' files and the pokes. */
static bool reconstruct(struct kernel_code *code, const struct perfbuf_log *log,
			const struct code_options *options, char **problem)
{
	const struct perfbuf_buffer *buffer = kernel_placed_by(log);

	if (!pokes_read(&code->pokes, log))
		return false;
	if (!buffer)
		*problem = xstrdup("the log does not say where it was");
	else if (options->vmlinux && !text_from_vmlinux(&code->text, options->vmlinux, buffer))
		return false;
	else if (!options->vmlinux && !is_this_build(buffer))
		*problem = xstrdup("the log is from another boot, of another kernel");
	else if (!options->vmlinux)
		*problem = from_this_boot(code, buffer->kernel.text_start);

	if (!*problem && !text_move(&code->text, buffer->kernel.text_start))
		*problem = xstrdup("the log's word on where it was is damaged");
	if (*problem)
		return true;
	text_load_modules(&code->text, log, options->modules);
	patch_text(code);
	code->text.exact_after = ULLONG_MAX;
	return true;
}

static const struct ksymbol_body *registered(const struct perfbuf_item *item, __u16 type)
{
	const struct ksymbol_body *body = record_body(item, PERF_RECORD_KSYMBOL, sizeof(*body));

	if (!body || body->type != type || (body->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		return NULL;
	return body;
}

static void name_code(struct text *text, const struct perfbuf_item *item, const char *module)
{
	const struct ksymbol_body *body = (const void *)(item->record + 1);

	char *name __free(free) = record_string(item, sizeof(*body));
	struct symbol *symbol = symbols_add(&text->symbols, body->address, 't', name, module);

	if (symbol)
		symbol->size = body->size;
}

/* A dump has the code of BPF programs, but only the log knows where. */
static void add_program(const struct perfbuf_item *item, void *text)
{
	const struct ksymbol_body *body = registered(item, PERF_RECORD_KSYMBOL_TYPE_BPF);

	if (body && text_add_range(text, body->address, body->size))
		name_code(text, item, "bpf");
}

static bool scan_log(const struct perfbuf_log *log, scan_visitor *visit, struct text *text)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];
		bool has_symbols = false;

		for (size_t j = 0; j < buffer->nr_events; j++)
			has_symbols |= buffer->events[j]->attr.ksymbol;
		if (has_symbols && !scan_buffer(log, buffer, visit, text, NULL))
			return false;
	}
	return true;
}

static bool copy_text(struct kernel_code *code, const struct perfbuf_log *log, char **problem)
{
	struct pokes *pokes = &code->pokes;

	if (!is_of_dumped_boot(log))
		*problem = text_from_kcore(&code->text, &code->memory);
	else if (scan_log(log, add_program, &code->text))
		*problem = text_from_dump(&code->text, log->dump, &code->memory);
	else
		return false;
	if (*problem)
		return true;
	if (!pokes_read(pokes, log))
		return false;
	code->text.exact_after = pokes->nr ? pokes->list[pokes->nr - 1].time : 0;
	return true;
}

/* An archive has the text as it was when the trace began, and with its patches inferred. */
static bool take_saved(struct kernel_code *code, const struct perfbuf_log *log)
{
	char *real __free(free) = log->dump ? NULL : realpath(log->path, NULL);
	char *saved __free(free) = real ? xasprintf("%s" SAVED_SUFFIX "/kcore_dir", real) : NULL;
	const struct perfbuf_buffer *buffer = kernel_placed_by(log);

	if (!saved || !buffer || access(saved, F_OK))
		return false;
	if (!text_from_saved(&code->text, saved) || code->text.start != buffer->kernel.text_start ||
	    !pokes_read(&code->pokes, log)) {
		kernel_code_free(code);
		return false;
	}
	pokes_redo(&code->pokes, &code->text);
	code->text.exact_after = ULLONG_MAX;
	code->exact = true;
	code->found = true;
	return true;
}

bool kernel_code_load(struct kernel_code *code, const struct perfbuf_log *log,
		      const struct code_options *options)
{
	char *problem __free(free) = NULL;

	if (!options->vmlinux && take_saved(code, log))
		return true;

	code->exact = is_of_dumped_boot(log) || is_this_boot(log->buffers[0]);
	if (code->exact && (!copy_text(code, log, &problem) || code->text.too_long))
		return false;
	if (!code->exact || (problem && options->vmlinux)) {
		code->exact = false;
		text_discard(&code->text);
		free(problem);
		problem = NULL;
		if (!reconstruct(code, log, options, &problem) || code->text.too_long)
			return false;
	}
	code->found = !problem;
	if (code->found)
		return true;
	pr_warn("%s: the kernel's text is not to be had: %s; give --vmlinux, and expect errors where the kernel patched itself",
		log->path, problem);
	kernel_code_free(code);
	return true;
}

void kernel_code_free(struct kernel_code *code)
{
	if (code->memory.close)
		code->memory.close(code->memory.context);
	text_discard(&code->text);
	pokes_free(&code->pokes);
	free(code->barren);
	*code = (struct kernel_code){};
}

void kernel_code_enter(struct kernel_code *code, __u64 address)
{
	__u64 page = address & -TEXT_PAGE;

	if (!text_may_lack(&code->text, address) || code->nr_barren == BARREN_MAX)
		return;
	for (size_t i = 0; i < code->nr_barren; i++)
		if (code->barren[i] == page)
			return;
	if (!text_add_generated(&code->text, &code->memory, address))
		*append(code->barren, code->nr_barren) = page;
}

static void add_trampoline(const struct perfbuf_item *item, void *text)
{
	if (registered(item, PERF_RECORD_KSYMBOL_TYPE_OOL))
		name_code(text, item, "__builtin__");
}

bool kernel_code_add_logged(struct kernel_code *code, const struct perfbuf_log *log)
{
	pokes_add_ranges(&code->pokes, &code->text);
	return scan_log(log, add_trampoline, &code->text);
}
