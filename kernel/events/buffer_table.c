// SPDX-License-Identifier: GPL-2.0
/*
 * The table that leads a reader of a memory dump to the held buffers, and to
 * the code and the task names that it takes to decode a trace.
 */
#include <linux/dcache.h>
#include <linux/module.h>
#include <linux/perf_buffer_table.h>
#include <linux/perf_crash.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/vmcore_info.h>

#include <asm/sections.h>

#include "buffer.h"
#ifdef CONFIG_MODULES
#include "../module/internal.h"
#endif

static struct perf_buffer_table perf_buffer_table __ro_after_init = {
	.magic			= PERF_BUFFER_TABLE_MAGIC,
	.version		= PERF_BUFFER_TABLE_VERSION,
	.size			= sizeof(struct perf_buffer_table),
	.word_size		= sizeof(long),
	.page_size		= PAGE_SIZE,

	.held_link		= offsetof(struct perf_held, entry),
	.held_ring		= offsetof(struct perf_held, rb),
	.held_name		= offsetof(struct perf_held, dentry),
	.held_desc_pages	= offsetof(struct perf_held, desc_pages),
	.ring_control_page	= offsetof(struct perf_buffer, user_page),
	.ring_nr_chunks		= offsetof(struct perf_buffer, nr_pages),
	.ring_chunks		= offsetof(struct perf_buffer, data_pages),
	.ring_aux_pages		= offsetof(struct perf_buffer, aux_pages),
	.name_parent		= offsetof(struct dentry, d_parent),
	.name_string		= offsetof(struct dentry, d_name.name),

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
	perf_buffer_table.buffers = (unsigned long)&perf_buffers;
	perf_buffer_table.processes = (unsigned long)&init_task.tasks;
#ifdef CONFIG_MODULES
	perf_buffer_table.modules = (unsigned long)&modules;
#endif
	VMCOREINFO_SYMBOL(perf_buffer_table);
}
