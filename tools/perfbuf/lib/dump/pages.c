// SPDX-License-Identifier: GPL-2.0
/*
 * Where a dump keeps a page. libkdumpfile does not tell, and reads zeros beyond the end of
 * a truncated file.
 */
#include "lib/dump/dump.h"

#define GROUP_WORDS	64
#define GROUP_PAGES	(GROUP_WORDS * 64)

kdump_status perfbuf__to_physical(struct dump *dump, __u64 *address)
{
	addrxlat_fulladdr_t full = { *address, ADDRXLAT_KVADDR };
	addrxlat_ctx_t *context;
	addrxlat_sys_t *system;
	kdump_status status = LOADED(kdump_get_addrxlat)(dump->kdump, &context, &system);

	if (status)
		return status;
	if (LOADED(addrxlat_fulladdr_conv)(&full, ADDRXLAT_MACHPHYSADDR, context, system))
		status = KDUMP_ERR_ADDRXLAT;
	LOADED(addrxlat_sys_decref)(system);
	LOADED(addrxlat_ctx_decref)(context);
	*address = full.addr;
	return status;
}

/* Add to @count the dumped pages in the group of @page that are below it. Tell if it is one. */
static int count_below(const struct page_index *index, __u64 page, __u64 *count)
{
	size_t last = page % GROUP_PAGES / 64;
	__u64 words[GROUP_WORDS], word;
	__u64 offset = index->header->bitmap + page / GROUP_PAGES * sizeof(words);

	if (perfbuf__pread(index->fd, words, offset, sizeof(words)))
		return -errno;
	for (size_t i = 0; i < last; i++)
		*count += __builtin_popcountll(words[i]);
	word = le64toh(words[last]);
	*count += __builtin_popcountll(word & (BIT_ULL(page % 64) - 1));
	return word >> page % 64 & 1;
}

/* How many pages below @page were dumped. Returns whether it was too, or an error. */
static int rank_of(const struct page_index *index, __u64 page, __u64 *rank)
{
	if (page / GROUP_PAGES >= index->nr_groups)
		return -ERANGE;
	*rank = index->dumped_before[page / GROUP_PAGES];
	return count_below(index, page, rank);
}

int perfbuf__index_pages(struct page_index *index, int fd, const struct dump_header *header)
{
	size_t nr = (header->descriptors - header->bitmap) * 8 / GROUP_PAGES;

	*index = (struct page_index){ .fd = fd, .header = header };
	index->dumped_before = perfbuf__zalloc(nr * sizeof(*index->dumped_before));
	if (!index->dumped_before)
		return -ENOMEM;
	for (; index->nr_groups < nr; index->nr_groups++) {
		int last;

		index->dumped_before[index->nr_groups] = index->count;
		last = count_below(index, (index->nr_groups + 1ULL) * GROUP_PAGES - 1,
				   &index->count);
		if (last < 0)
			return last;
		index->count += last;
	}
	return 0;
}

/* The descriptors are in the order of the bitmap's bits. A part has only those of its pages. */
int perfbuf__find_descriptor(const struct page_index *index, __u64 page, __u64 *offset)
{
	const struct dump_header *header = index->header;
	__u64 rank, first = 0;
	int dumped = rank_of(index, page, &rank);

	if (dumped < 0 || (header->split && rank_of(index, header->part.first, &first) < 0))
		return -ERANGE;
	*offset = dumped ? header->descriptors + (rank - first) * sizeof(struct page_descriptor) :
			   0;
	return 0;
}

static bool lacks_segment(const struct dump_file *file, __u64 address, size_t size)
{
	for (size_t i = 0; i < file->header.nr_segments; i++) {
		const struct segment *segment = &file->header.segments[i];
		__u64 into = address - segment->address;

		if (address >= segment->address && into < segment->held &&
		    segment->offset + MIN(into + size, segment->held) > file->size)
			return true;
	}
	return false;
}

static bool lacks_block(struct dump_file *file, __u64 page)
{
	const struct dump_header *header = &file->header;
	struct page_descriptor descriptor;
	__u64 at;

	if (header->split && (page < header->part.first || page >= header->part.end))
		return false;
	/* If the bitmap is cut, the pages beyond the cut are not found. */
	if (!file->index.dumped_before)
		perfbuf__index_pages(&file->index, file->fd, header);
	if (perfbuf__find_descriptor(&file->index, page, &at))
		return true;
	return at &&
	       (perfbuf__pread(file->fd, &descriptor, at, sizeof(descriptor)) ||
		descriptor.offset > file->size || descriptor.size > file->size - descriptor.offset);
}

bool perfbuf__is_cut_off(struct dump *dump, __u64 address)
{
	if (!dump->may_be_cut)
		return false;
	if (perfbuf__to_physical(dump, &address))
		return true;
	for (struct dump_file *file = dump->files; file < dump->files + dump->nr_files; file++)
		if (file->header.elf ? lacks_segment(file, address, dump->page_size) :
				       lacks_block(file, address / dump->page_size))
			return true;
	return false;
}
