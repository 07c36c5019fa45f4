// SPDX-License-Identifier: GPL-2.0
/*
 * The table of buffers, and all that it leads to. The input is a kernel's memory.
 * libkdumpfile is replaced, since opening a dump would take most of each run.
 */
#include <libkdumpfile/kdumpfile.h>

#include <lib/util.h>

#include "fuzz.h"

#define BASE	0xffffffff80000000ULL
#define PAGE	4096

/* The memory starts with their addresses, in place of VMCOREINFO. */
static const char * const symbols[] = {
	"perf_buffer_table", "kallsyms_names", "kallsyms_num_syms", "kallsyms_relative_base",
	"kallsyms_offsets", "kallsyms_token_table", "kallsyms_token_index",
};

static char *memory;
static size_t memory_size;

kdump_ctx_t *kdump_new(void)
{
	return (kdump_ctx_t *)&memory;
}

void kdump_free(kdump_ctx_t *dump)
{
}

const char *kdump_get_err(kdump_ctx_t *dump)
{
	return "no such page";
}

kdump_status kdump_open_fdset(kdump_ctx_t *dump, unsigned int nr, const int *fds)
{
	return KDUMP_OK;
}

kdump_status kdump_set_attr(kdump_ctx_t *dump, const char *key, const kdump_attr_t *attr)
{
	return KDUMP_OK;
}

kdump_status kdump_get_attr(kdump_ctx_t *dump, const char *key, kdump_attr_t *attr)
{
	attr->type = KDUMP_NUMBER;
	attr->val.number = strcmp(key, "max_pfn") ? PAGE : memory_size / PAGE + 1;
	return KDUMP_OK;
}

kdump_status kdump_vmcoreinfo_raw(kdump_ctx_t *dump, char **raw)
{
	*raw = strdup("\n");
	return KDUMP_OK;
}

kdump_status kdump_vmcoreinfo_symbol(kdump_ctx_t *dump, const char *name, kdump_addr_t *address)
{
	for (size_t i = 0; i < MIN(ARRAY_SIZE(symbols), memory_size / sizeof(*address)); i++) {
		if (!strcmp(name, symbols[i])) {
			*address = ((kdump_addr_t *)memory)[i];
			return KDUMP_OK;
		}
	}
	return KDUMP_ERR_NODATA;
}

/* A 32-bit kernel's addresses do as well. */
kdump_status kdump_read(kdump_ctx_t *dump, kdump_addrspace_t space, kdump_addr_t address, void *to,
			size_t *size)
{
	size_t offset = address - (address >> 32 ? BASE : (__u32)BASE), part;

	if (offset >= memory_size)
		return KDUMP_ERR_NODATA;
	part = MIN(*size, memory_size - offset);
	memcpy(to, memory + offset, part);
	memset(to + part, 0, *size - part);
	return KDUMP_OK;
}

int fuzz(const __u8 *data, size_t size)
{
	/* An ELF core with no segments */
	static const __u8 header[64] = { 0x7f, 'E', 'L', 'F', 2, 1, [16] = 4 };
	static const char *path;

	path = path ?: as_file(header, sizeof(header));
	memory = unpack(data, size, &memory_size);
	use_dump(path);
	free(memory);
	return 0;
}
