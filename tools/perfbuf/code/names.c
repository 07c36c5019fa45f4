// SPDX-License-Identifier: GPL-2.0
#include <sys/stat.h>

#include "code/dump.h"
#include "code/kcore.h"
#include "code/names.h"
#include "code/x86/module.h"
#include "code/x86/patch.h"
#include "code/x86/vmlinux.h"
#include "source/boot.h"

static bool read_saved(struct text *text, const struct perfbuf_log *log)
{
	char *path __free(free) = xasprintf("%s/" SAVED_NAMES, log->path);
	struct stat st;

	return !log->dump && !stat(path, &st) && S_ISREG(st.st_mode) &&
	       text_read_symbols(text, path, true);
}

/* The same build lies elsewhere in each boot. */
static bool read_of_build(struct kernel_names *names)
{
	const struct perfbuf_buffer *buffer = kernel_placed_by(names->log);
	const char *vmlinux = names->options->vmlinux;
	struct text *text = &names->text;

	if (!buffer)
		return false;
	if (vmlinux ? !text_from_vmlinux(text, vmlinux, buffer) :
		      !is_this_build(buffer) || !text_read_symbols(text, "/proc/kallsyms", false))
		return false;
	if (!text_move(text, buffer->kernel.text_start))
		return false;
	text_load_modules(text, names->log, names->options->modules);
	return true;
}

static bool read_names(struct kernel_names *names)
{
	const struct perfbuf_log *log = names->log;

	if (read_saved(&names->text, log))
		return true;
	text_discard(&names->text);
	if (is_of_dumped_boot(log)) {
		text_name_from_dump(&names->text, log->dump);
		return true;
	}
	if (!is_this_boot(log->buffers[0]))
		return read_of_build(names);
	text_add_running_modules(&names->text);
	return text_read_symbols(&names->text, "/proc/kallsyms", true);
}

const struct symbols *kernel_names_all(struct kernel_names *names)
{
	if (!names->read && read_names(names))
		text_index_symbols(&names->text);
	else if (!names->read)
		text_discard(&names->text);
	names->read = true;
	return names->text.symbols.nr ? &names->text.symbols : NULL;
}

const struct symbol *kernel_names_find(struct kernel_names *names, __u64 address)
{
	const struct symbols *symbols = is_kernel_address(address) ? kernel_names_all(names) : NULL;

	return symbols ? symbols_at(symbols, address) : NULL;
}
