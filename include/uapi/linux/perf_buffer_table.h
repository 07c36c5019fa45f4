/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * How to find perf buffers in a memory dump, with no debug information.
 * VMCOREINFO gives the table's address as SYMBOL(perf_buffer_table).
 *
 * The table gives offsets in the kernel's structures. Addresses are virtual. A
 * pointer is @word_size bytes long, and a list is a ring of pointers that
 * passes through its head. All of it can be damaged, or be in mid-change.
 */
#ifndef _UAPI_LINUX_PERF_BUFFER_TABLE_H
#define _UAPI_LINUX_PERF_BUFFER_TABLE_H

#include <linux/types.h>

#define PERF_BUFFER_TABLE_MAGIC		0x4c42544652455089ULL	/* "\x89PERFTBL" */
#define PERF_BUFFER_TABLE_VERSION	1

/* But for those with a __u64, the fields after the first five are offsets. */
struct perf_buffer_table {
	__u64	magic;
	__u32	version;
	__u32	size;			/* of the table, which can grow */
	__u32	word_size;
	__u32	page_size;

	__u64	text_start;		/* _text */
	__u64	text_end;		/* _etext */

	__u64	buffers;		/* list head */
	__u32	held_link;
	__u32	held_ring;		/* pointer, to which ring_* apply */
	__u32	held_name;		/* pointer, to which name_* apply; or NULL */
	__u32	held_desc_pages;	/* pointer to an array of pointers */
	__u32	ring_control_page;	/* pointer */
	__u32	ring_nr_chunks;		/* int: the data ring is in this many equal parts */
	__u32	ring_chunks;		/* array of pointers */
	__u32	ring_aux_pages;		/* pointer to an array of pointers */
	__u32	name_parent;		/* pointer; in the root of perffs, to itself */
	__u32	name_string;		/* pointer; one or more parts of the path */

	__u64	modules;		/* list head, or 0 */
	__u32	module_link;
	__u32	module_name;		/* string */
	__u32	module_text;		/* pointer */
	__u32	module_text_size;	/* unsigned int */
	__u32	module_symtab;		/* pointer to ELF symbols; offset 0 if none */
	__u32	module_nr_symbols;	/* unsigned int */
	__u32	module_strtab;		/* pointer */
	__u32	__reserved;

	__u64	processes;		/* list head */
	__u32	task_process_link;
	__u32	task_group;		/* pointer, to which group_threads applies */
	__u32	group_threads;		/* list head */
	__u32	task_thread_link;
	__u32	task_pid;		/* int */
	__u32	task_tid;		/* int */
	__u32	task_comm;		/* string of up to 16 bytes */
	__u32	kallsyms_flags;
};

/* kallsyms_flags: how to read the kallsyms_offsets that VMCOREINFO names */
#define PERF_KALLSYMS_ABSOLUTE_PERCPU	(1U << 0)

#endif /* _UAPI_LINUX_PERF_BUFFER_TABLE_H */
