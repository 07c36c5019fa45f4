// SPDX-License-Identifier: GPL-2.0
/*
 * The table that leads a reader of a memory dump to the held buffers, and to
 * the code and the task names that it takes to decode a trace.
 */
#include <linux/module.h>
#include <linux/perf_buffer_table.h>
#include <linux/perf_crash.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/vmalloc.h>
#include <linux/vmcore_info.h>

#include <asm/sections.h>

#include "object.h"
#include "table.h"
#ifdef CONFIG_MODULES
#include "../../module/internal.h"
#endif

struct perf_table_name {
	const struct perf_table_name	*parent;
	const char			*string;
};

/*
 * Where a published buffer's pages are. The kernel has all of this in slab
 * objects, but a dump filter that is older than the kernel takes some slabs for
 * user pages and leaves them out. So this is in pages of its own.
 */
struct perf_table_entry {
	struct list_head	link;
	void			*self;
	struct perf_table_name	*name;
	struct perf_table_name	leaf;
	char			path[PERF_PATH_SIZE];

	void			*control_page;
	int			nr_chunks;
	void			**aux_pages;
	void			**desc_pages;
	void			*pages[];	/* data, AUX, descriptor */
};

static const struct perf_table_name perf_table_root = { .parent = &perf_table_root };
static LIST_HEAD(perf_table_entries);

/* The buffer's rings are final. */
int perf_table_prepare(struct perf_held *held)
{
	struct perf_buffer *rb = held->rb;
	size_t nr = rb->nr_pages + rb->aux_nr_pages + PERF_DESC_MAX_SIZE / PAGE_SIZE;
	struct perf_table_entry *entry;

	lockdep_assert_held(&held->lock);

	entry = __vmalloc(struct_size(entry, pages, nr), held->account.gfp | __GFP_ZERO);
	if (!entry)
		return -ENOMEM;

	INIT_LIST_HEAD(&entry->link);
	entry->self = entry;
	entry->name = &entry->leaf;
	entry->leaf.parent = &perf_table_root;
	entry->leaf.string = entry->path;

	entry->control_page = rb->user_page;
	entry->nr_chunks = rb->nr_pages;
	entry->aux_pages = entry->pages + rb->nr_pages;
	entry->desc_pages = entry->aux_pages + rb->aux_nr_pages;

	memcpy(entry->pages, rb->data_pages, rb->nr_pages * sizeof(void *));
	if (rb_has_aux(rb))
		memcpy(entry->aux_pages, rb->aux_pages, rb->aux_nr_pages * sizeof(void *));

	held->file.table_entry = entry;
	perf_table_note_desc(held);
	return 0;
}

void perf_table_note_desc(struct perf_held *held)
{
	if (held->file.table_entry)
		memcpy(held->file.table_entry->desc_pages, held->desc.pages,
		       held->desc.nr_pages * sizeof(void *));
}

/* A buffer is listed while it has a name. The caller serialises all such calls. */
void perf_table_set_name(struct perf_held *held, const char *path)
{
	struct perf_table_entry *entry = held->file.table_entry;

	if (!path) {
		list_del_init(&entry->link);
		return;
	}

	strscpy(entry->path, path + 1);
	if (list_empty(&entry->link))
		list_add_tail(&entry->link, &perf_table_entries);
}

static struct perf_buffer_table perf_buffer_table __ro_after_init = {
	.magic			= PERF_BUFFER_TABLE_MAGIC,
	.version		= PERF_BUFFER_TABLE_VERSION,
	.size			= sizeof(struct perf_buffer_table),
	.word_size		= sizeof(long),
	.page_size		= PAGE_SIZE,

	.held_link		= offsetof(struct perf_table_entry, link),
	.held_ring		= offsetof(struct perf_table_entry, self),
	.held_name		= offsetof(struct perf_table_entry, name),
	.held_desc_pages	= offsetof(struct perf_table_entry, desc_pages),
	.ring_control_page	= offsetof(struct perf_table_entry, control_page),
	.ring_nr_chunks		= offsetof(struct perf_table_entry, nr_chunks),
	.ring_chunks		= offsetof(struct perf_table_entry, pages),
	.ring_aux_pages		= offsetof(struct perf_table_entry, aux_pages),
	.name_parent		= offsetof(struct perf_table_name, parent),
	.name_string		= offsetof(struct perf_table_name, string),

#ifdef CONFIG_MODULES
	.module_link		= offsetof(struct module, list),
	.module_name		= offsetof(struct module, name),
	.module_text		= offsetof(struct module, mem[MOD_TEXT].base),
	.module_text_size	= offsetof(struct module, mem[MOD_TEXT].size),
#ifdef CONFIG_KALLSYMS
	.module_symtab		= offsetof(struct module, core_kallsyms.symtab),
	.module_nr_symbols	= offsetof(struct module, core_kallsyms.num_symtab),
	.module_strtab		= offsetof(struct module, core_kallsyms.strtab),
#endif
#endif

	.task_process_link	= offsetof(struct task_struct, tasks),
	.task_group		= offsetof(struct task_struct, signal),
	.group_threads		= offsetof(struct signal_struct, thread_head),
	.task_thread_link	= offsetof(struct task_struct, thread_node),
	.task_pid		= offsetof(struct task_struct, tgid),
	.task_tid		= offsetof(struct task_struct, pid),
	.task_comm		= offsetof(struct task_struct, comm),

	.kallsyms_flags		= IS_ENABLED(CONFIG_KALLSYMS_ABSOLUTE_PERCPU) ?
				  PERF_KALLSYMS_ABSOLUTE_PERCPU : 0,
};

void __init perf_buffer_save_vmcoreinfo(void)
{
	perf_buffer_table.text_start = (unsigned long)_text;
	perf_buffer_table.text_end = (unsigned long)_etext;
	perf_buffer_table.buffers = (unsigned long)&perf_table_entries;
	perf_buffer_table.processes = (unsigned long)&init_task.tasks;
#ifdef CONFIG_MODULES
	perf_buffer_table.modules = (unsigned long)&modules;
#endif
	VMCOREINFO_SYMBOL(perf_buffer_table);
}
