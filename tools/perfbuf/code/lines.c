// SPDX-License-Identifier: GPL-2.0
#include <sys/stat.h>

#include "code/debug.h"
#include "code/lines.h"
#include "code/x86/module.h"

struct debug_file {
	const char *module;		/* interned; "" for vmlinux */
	Dwfl_Module *dwarf;		/* NULL if none was found */
	__u64 text;			/* _text, in vmlinux */
};

static Dwfl_Module *open_dwarf(const char *path)
{
	static Dwfl_Callbacks callbacks;
	Dwfl_Module *module;
	Dwarf_Addr bias;
	struct stat st;
	Dwfl *dwfl;

	if (!path || stat(path, &st) || !S_ISREG(st.st_mode) || !debug_load())
		return NULL;
	callbacks.find_debuginfo = LOADED(dwfl_standard_find_debuginfo);
	callbacks.section_address = LOADED(dwfl_offline_section_address);
	dwfl = must(LOADED(dwfl_begin)(&callbacks));
	module = LOADED(dwfl_report_offline)(dwfl, "", path, -1);
	LOADED(dwfl_report_end)(dwfl, NULL, NULL);
	if (module && LOADED(dwfl_module_getdwarf)(module, &bias))
		return module;
	LOADED(dwfl_end)(dwfl);
	return NULL;
}

/* 0 unless there is exactly one such symbol */
static __u64 address_of(Dwfl_Module *module, const char *name)
{
	typeof(dwfl_module_getsym_info) *get = LOADED(dwfl_module_getsym_info);
	int nr = LOADED(dwfl_module_getsymtab)(module);
	GElf_Addr address, found = 0;
	GElf_Sym symbol;

	for (int i = 1; i < nr; i++) {
		if (strcmp(get(module, i, &symbol, &address, NULL, NULL, NULL) ?: "", name))
			continue;
		if (found)
			return 0;
		found = address;
	}
	return found;
}

static bool is_build(Dwfl_Module *module, const struct perf_desc_buffer *desc)
{
	const unsigned char *id;
	GElf_Addr where;
	int size = LOADED(dwfl_module_build_id)(module, &id, &where);

	return size > 0 && (__u32)size <= desc->build_id_size && !memcmp(id, desc->build_id, size);
}

/* Where Debian, Fedora and "make modules_install" leave it */
static Dwfl_Module *find_vmlinux(const struct kernel_lines *lines, const char *release)
{
	const char * const paths[] = {
		lines->options->vmlinux,
		intern("/usr/lib/debug/boot/vmlinux-%s", release),
		intern("/usr/lib/debug/lib/modules/%s/vmlinux", release),
		intern("/lib/modules/%s/build/vmlinux", release),
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		Dwfl_Module *module = open_dwarf(paths[i]);

		if (module && is_build(module, &lines->of->desc))
			return module;
	}
	return NULL;
}

static Dwfl_Module *find_module(const struct kernel_lines *lines, const char *release,
				const char *name)
{
	const char * const directories[] = {
		lines->options->modules ?: intern("/usr/lib/debug/lib/modules/%s", release),
		lines->options->modules ? NULL : intern("/lib/modules/%s", release),
	};
	Dwfl_Module *module = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(directories) && directories[i] && !module; i++) {
		char *path __free(free) = module_file(directories[i], name);

		module = open_dwarf(path);
	}
	return module;
}

static const struct debug_file *file_of(struct kernel_lines *lines, const char *name)
{
	const char *release = strchr(lines->of->desc.release, '/') ? "-" : lines->of->desc.release;
	struct debug_file *file;

	for (file = lines->files; file < lines->files + lines->nr_files; file++)
		if (file->module == name)
			return file;

	file = append(lines->files, lines->nr_files);
	file->module = name;
	file->dwarf = *name ? find_module(lines, release, name) : find_vmlinux(lines, release);
	if (file->dwarf && !*name)
		file->text = address_of(file->dwarf, "_text");
	return file;
}

/* From the top of the kernel's tree, wherever that was built */
static const char *shorten(const char *path)
{
	static const char * const tops[] = {
		"/arch/", "/block/", "/crypto/", "/drivers/", "/fs/", "/include/", "/init/",
		"/io_uring/", "/ipc/", "/kernel/", "/lib/", "/mm/", "/net/", "/security/",
		"/sound/", "/virt/",
	};
	const char *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(tops); i++) {
		const char *top = strstr(path, tops[i]);

		if (starts_with(path, tops[i] + 1))
			return path;
		if (top && (!first || top < first))
			first = top;
	}
	return first ? first + 1 : path;
}

const char *kernel_line_at(struct kernel_lines *lines, __u64 address, const char *module,
			   const char *function, __u64 offset)
{
	const struct debug_file *file =
		lines->of ? file_of(lines, intern("%s", module ?: "")) : NULL;
	__u64 text = file ? lines->of->kernel.text_start : 0, start;
	Dwfl_Line *line;
	const char *path;
	int number;

	if (!file || !file->dwarf)
		return NULL;
	start = module ? address_of(file->dwarf, function) : text ? file->text : 0;
	if (!start)
		return NULL;
	line = LOADED(dwfl_module_getsrc)(file->dwarf, start + (module ? offset : address - text));
	path = line ? LOADED(dwfl_lineinfo)(line, NULL, &number, NULL, NULL, NULL) : NULL;
	return path ? intern("%s:%d", shorten(path), number) : NULL;
}
