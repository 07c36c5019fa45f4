// SPDX-License-Identifier: GPL-2.0
/* What a dump knows about the kernel that a trace is of: symbols, modules and tasks. */
#include <elf.h>

#include "lib/dump/dump.h"

#define SYMBOLS_MAX	BIT_ULL(22)
#define SYMBOL_ROOM	512
#define TOKENS		256
#define MODULES_MAX	BIT_ULL(13)
#define MODULE_ROOM	64
#define TASKS_MAX	BIT_ULL(23)
#define COMM_ROOM	16

struct kallsyms {
	__u64 names, base;
	bool from_place;	/* each offset counts from itself; base is the first's address */
	__u32 nr;
	__s32 *offsets;
	char tokens[TOKENS][SYMBOL_ROOM];
};

static bool is_code(char type)
{
	return type && strchr("tTwW", type);
}

static int open_kallsyms(struct dump *dump, struct kallsyms *all)
{
	__u64 nr, base, offsets, index, table;
	__u16 starts[TOKENS];
	int err;

	err = perfbuf__dump_symbol(dump, "kallsyms_names", &all->names) ?:
	      perfbuf__dump_symbol(dump, "kallsyms_num_syms", &nr) ?:
	      perfbuf__dump_symbol(dump, "kallsyms_offsets", &offsets) ?:
	      perfbuf__dump_symbol(dump, "kallsyms_token_index", &index) ?:
	      perfbuf__dump_symbol(dump, "kallsyms_token_table", &table) ?:
	      perfbuf__peek(dump, &all->nr, nr, sizeof(all->nr)) ?:
	      perfbuf__peek(dump, starts, index, sizeof(starts));
	if (err)
		return err;

	/* Later kernels have no base. */
	all->base = offsets;
	all->from_place = perfbuf__dump_symbol(dump, "kallsyms_relative_base", &base);
	if (!all->from_place)
		err = perfbuf__peek_pointer(dump, &all->base, base);
	for (int i = 0; i < TOKENS && !err; i++)
		err = perfbuf__peek_string(dump, all->tokens[i], table + starts[i], SYMBOL_ROOM);
	if (err)
		return err;
	if (all->nr > SYMBOLS_MAX)
		return perfbuf__fail(EBADMSG, "their number, %u, is impossible", all->nr);
	all->offsets = perfbuf__zalloc(all->nr * sizeof(*all->offsets));
	if (!all->offsets)
		return -ENOMEM;
	return perfbuf__peek(dump, all->offsets, offsets, all->nr * sizeof(*all->offsets));
}

/* A count of one or two bytes, then that many tokens, which spell the type and the name. */
static int next_name(struct dump *dump, struct kallsyms *all, char text[SYMBOL_ROOM])
{
	__u8 low = 0, high = 0, codes[SYMBOL_ROOM];
	size_t nr, length = 0;
	int err;

	err = perfbuf__peek(dump, &low, all->names++, 1);
	if (!err && low & 0x80)
		err = perfbuf__peek(dump, &high, all->names++, 1);
	nr = high << 7 | (low & 0x7f);
	if (!err && (!nr || nr > sizeof(codes)))
		return perfbuf__fail(EBADMSG, "a name is damaged");
	err = err ?: perfbuf__peek(dump, codes, all->names, nr);
	if (err)
		return err;
	all->names += nr;
	for (size_t i = 0; i < nr; i++)
		for (const char *c = all->tokens[codes[i]]; *c && length < SYMBOL_ROOM - 1; c++)
			text[length++] = *c;
	text[length] = '\0';
	return 0;
}

static __u64 address_of(const struct dump *dump, const struct kallsyms *all, __u32 index)
{
	__s32 offset = all->offsets[index];

	if (all->from_place)
		return all->base + index * sizeof(offset) + offset;
	if (!(dump->table.kallsyms_flags & PERF_KALLSYMS_ABSOLUTE_PERCPU))
		return all->base + (__u32)offset;
	return offset < 0 ? all->base + ~offset : (__u64)offset;
}

int perfbuf_dump_kallsyms(struct perfbuf_dump *public, const struct perfbuf_dump_visitor *visitor)
{
	struct kallsyms *all = perfbuf__zalloc(sizeof(*all));
	struct dump *dump = to_dump(public);
	char text[SYMBOL_ROOM];
	int err;

	if (!all)
		return -ENOMEM;
	err = open_kallsyms(dump, all);
	for (__u32 i = 0; !err && i < all->nr; i++) {
		err = next_name(dump, all, text);
		if (!err && visitor->symbol && is_code(text[0]))
			visitor->symbol(visitor->context, address_of(dump, all, i), text[0],
					text + 1, NULL);
	}
	free(all->offsets);
	free(all);
	return err ? perfbuf__fail_in("the kernel's symbols") : 0;
}

struct walk {
	const struct perfbuf_dump_visitor *visitor;
	size_t budget;			/* for all the inner walks together */
};

static int read_symbol(struct dump *dump, __u64 symbols, __u32 index, Elf64_Sym *symbol)
{
	Elf32_Sym narrow = {};
	int err;

	if (dump->table.word_size == 8)
		return perfbuf__peek(dump, symbol, symbols + index * sizeof(*symbol),
				     sizeof(*symbol));
	err = perfbuf__peek(dump, &narrow, symbols + index * sizeof(narrow), sizeof(narrow));
	*symbol = (Elf64_Sym){ narrow.st_name, narrow.st_info, .st_value = narrow.st_value };
	return err;
}

static int visit_module(struct dump *dump, __u64 link, void *context)
{
	const struct perf_buffer_table *table = &dump->table;
	__u64 module = link - table->module_link, start, symbols, strings;
	char name[MODULE_ROOM], text[SYMBOL_ROOM];
	struct walk *walk = context;
	const struct perfbuf_dump_visitor *visitor = walk->visitor;
	__u32 size, nr = 0;
	Elf64_Sym symbol;
	int err;

	err = perfbuf__peek_string(dump, name, module + table->module_name, sizeof(name)) ?:
	      perfbuf__peek_pointer(dump, &start, module + table->module_text) ?:
	      perfbuf__peek(dump, &size, module + table->module_text_size, sizeof(size));
	if (err)
		return err;
	if (visitor->module)
		visitor->module(visitor->context, name, start, size);
	if (!visitor->symbol || !table->module_symtab)
		return 0;

	err = perfbuf__peek(dump, &nr, module + table->module_nr_symbols, sizeof(nr)) ?:
	      perfbuf__peek_pointer(dump, &symbols, module + table->module_symtab) ?:
	      perfbuf__peek_pointer(dump, &strings, module + table->module_strtab);
	if (!err && nr > walk->budget)
		return -EBADMSG;
	for (__u32 i = 0; !err && i < nr; i++, walk->budget--) {
		err = read_symbol(dump, symbols, i, &symbol);
		if (err || symbol.st_value - start >= size)
			continue;
		err = perfbuf__peek_string(dump, text, strings + symbol.st_name, sizeof(text));
		if (!err && *text)
			visitor->symbol(visitor->context, symbol.st_value,
					ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ? 't' : 'T',
					text, name);
	}
	return err;
}

int perfbuf_dump_modules(struct perfbuf_dump *public, const struct perfbuf_dump_visitor *visitor)
{
	struct walk walk = { visitor, SYMBOLS_MAX };
	struct dump *dump = to_dump(public);
	size_t budget = MODULES_MAX;

	if (dump->table.modules &&
	    perfbuf__walk(dump, dump->table.modules, &budget, visit_module, &walk))
		return perfbuf__fail_in("the list of modules");
	return 0;
}

static int visit_thread(struct dump *dump, __u64 link, void *context)
{
	const struct perfbuf_dump_visitor *visitor = ((struct walk *)context)->visitor;
	__u64 task = link - dump->table.task_thread_link;
	char name[COMM_ROOM];
	__s32 pid, tid;
	int err;

	err = perfbuf__peek(dump, &pid, task + dump->table.task_pid, sizeof(pid)) ?:
	      perfbuf__peek(dump, &tid, task + dump->table.task_tid, sizeof(tid)) ?:
	      perfbuf__peek_string(dump, name, task + dump->table.task_comm, sizeof(name));
	if (!err && visitor->task)
		visitor->task(visitor->context, pid, tid, name);
	return err;
}

static int visit_process(struct dump *dump, __u64 link, void *context)
{
	__u64 group, task = link - dump->table.task_process_link;
	struct walk *walk = context;

	return perfbuf__peek_pointer(dump, &group, task + dump->table.task_group) ?:
	       perfbuf__walk(dump, group + dump->table.group_threads, &walk->budget, visit_thread,
			     walk);
}

int perfbuf_dump_tasks(struct perfbuf_dump *public, const struct perfbuf_dump_visitor *visitor)
{
	struct walk walk = { visitor, TASKS_MAX };
	struct dump *dump = to_dump(public);

	if (perfbuf__walk(dump, dump->table.processes, &walk.budget, visit_process, &walk))
		return perfbuf__fail_in("the list of tasks");
	return 0;
}
