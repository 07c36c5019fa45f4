// SPDX-License-Identifier: GPL-2.0
/* The memory in a dump, through libkdumpfile: bytes, pointers, strings and lists. */
#include <search.h>

#include "lib/dump/dump.h"

int perfbuf__dump_symbol(struct dump *dump, const char *name, __u64 *address)
{
	kdump_addr_t value;

	if (LOADED(kdump_vmcoreinfo_symbol)(dump->kdump, name, &value))
		return perfbuf__fail(ENODATA, "VMCOREINFO has no %s", name);
	*address = value;
	return 0;
}

static kdump_status read_page(struct dump *dump, __u64 address)
{
	size_t size = dump->page_size;

	if (perfbuf__is_cut_off(dump, address))
		return KDUMP_ERR_EOF;
	return LOADED(kdump_read)(dump->kdump, KDUMP_KVADDR, address, dump->page, &size);
}

static int load_page(struct dump *dump, __u64 address)
{
	kdump_status status;

	if (dump->page_valid && dump->page_address == address)
		return 0;
	dump->page_address = address;
	status = dump->proxy ? perfbuf__proxy_read(dump->proxy, address, dump->page) :
			       read_page(dump, address);
	dump->page_valid = !status;
	if (dump->page_valid)
		return 0;

	/* A disk's error, or a compression that this libkdumpfile was built without */
	if (status == KDUMP_ERR_SYSTEM || status == KDUMP_ERR_NOTIMPL)
		return perfbuf__fail(ENXIO, "page %#llx cannot be read: %s", address,
				     LOADED(kdump_get_err)(dump->kdump));
	return perfbuf__fail(ENXIO, "page %#llx is missing: the dump is truncated or damaged",
			     address);
}

int perfbuf__peek(struct dump *dump, void *to, __u64 address, size_t size)
{
	while (size) {
		size_t offset = address % dump->page_size;
		size_t part = MIN(size, dump->page_size - offset);
		int err = load_page(dump, address - offset);

		if (err)
			return err;
		memcpy(to, dump->page + offset, part);
		to += part;
		address += part;
		size -= part;
	}
	return 0;
}

int perfbuf_dump_read(struct perfbuf_dump *dump, void *to, __u64 address, size_t size)
{
	return perfbuf__peek(to_dump(dump), to, address, size);
}

int perfbuf__peek_pointer(struct dump *dump, __u64 *pointer, __u64 address)
{
	__u32 narrow = 0;
	int err;

	if (dump->table.word_size == sizeof(*pointer))
		return perfbuf__peek(dump, pointer, address, sizeof(*pointer));
	err = perfbuf__peek(dump, &narrow, address, sizeof(narrow));
	*pointer = narrow;
	return err;
}

/* A string that is too long is cut. */
int perfbuf__peek_string(struct dump *dump, char *to, __u64 address, size_t room)
{
	int err = 0;

	for (; room > 1; room--, to++) {
		err = perfbuf__peek(dump, to, address++, 1);
		if (err || !*to)
			break;
	}
	*to = '\0';
	return err;
}

static int compare_links(const void *a, const void *b)
{
	return compare(*(const __u64 *)a, *(const __u64 *)b);
}

/* Returns 1 if @link is new to the set @seen. */
static int remember(void **seen, __u64 link)
{
	__u64 *copy;

	if (tfind(&link, seen, compare_links))
		return 0;
	copy = malloc(sizeof(*copy));
	if (copy)
		*copy = link;
	if (copy && tsearch(copy, seen, compare_links))
		return 1;
	free(copy);
	return perfbuf__fail_errno();
}

/*
 * Visit each link of a list once, @budget at most. Where it is broken, what lies
 * beyond is reached from the other end. Fails then, or if a visit did.
 */
int perfbuf__walk(struct dump *dump, __u64 head, size_t *budget,
		  int (*visit)(struct dump *dump, __u64 link, void *context), void *context)
{
	int failed = 0, ret = 0;
	void *seen = NULL;

	for (int back = 0; back < 2; back++) {
		size_t step = back * dump->table.word_size;
		__u64 link = head;

		while (!(ret = perfbuf__peek_pointer(dump, &link, link + step)) && link != head) {
			ret = *budget ? remember(&seen, link) : 0;
			if (ret <= 0) {
				ret = ret ?: -ELOOP;
				break;
			}
			--*budget;
			failed = visit(dump, link, context) ?: failed;
		}
		if (!ret)
			break;
		/* On the way back, meeting the links already seen is the normal end. */
		if (!back)
			failed = ret;
	}
	tdestroy(seen, free);
	if (!failed)
		return 0;
	return perfbuf__fail(-failed, "%s", failed == -ELOOP ? "it loops, or has no end" :
			     failed == -ENOMEM ? strerror(ENOMEM) :
			     "a part is missing: the dump is truncated or damaged");
}
