// SPDX-License-Identifier: GPL-2.0
/*
 * What libkdumpfile gets in the place of a flattened dump. It takes only a file, and
 * before version 0.5.3 only one that is not flattened.
 *
 * The proxy is a file in memory with the dump's headers and bitmaps, and no pages.
 * Addresses are translated here, so each page is known before it is needed. One of
 * an ELF dump is then read straight from the records. One in makedumpfile's format
 * is put into the proxy, in the place of the last, for libkdumpfile to decompress.
 */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/dump/dump.h"

struct proxy {
	struct dump *dump;
	const struct dump_header *header;
	struct flat *flat;
	int fd;
	int error;			/* of a write to @fd */
	__u64 flat_size;		/* of the real file */

	size_t last_segment;		/* where the last page was found */

	struct page_index index;
	__u64 slot;			/* the offset of the one page */
	__u64 last_descriptor;		/* the offset of the one that points there, or 0 */
};

struct proxy *perfbuf__proxy_new(struct dump *dump, int fd, __u64 size, bool *whole)
{
	struct proxy *proxy = perfbuf__zalloc(sizeof(*proxy));

	if (!proxy)
		return NULL;
	*proxy = (struct proxy){ dump, .fd = memfd_create("dump", MFD_CLOEXEC), .flat_size = size };
	if (proxy->fd < 0)
		perfbuf__fail_errno();
	else
		proxy->flat = perfbuf__flat_open(fd, size, whole);
	if (proxy->flat)
		return proxy;
	perfbuf__proxy_free(proxy);
	return NULL;
}

void perfbuf__proxy_free(struct proxy *proxy)
{
	if (!proxy)
		return;
	if (proxy->fd >= 0)
		close(proxy->fd);
	perfbuf__flat_close(proxy->flat);
	free(proxy->index.dumped_before);
	free(proxy);
}

int perfbuf__proxy_fd(const struct proxy *proxy)
{
	return proxy->fd;
}

__u64 perfbuf__proxy_size(const struct proxy *proxy)
{
	return perfbuf__flat_size(proxy->flat);
}

/* Fails if the proxy could not be written, which is no fault of the dump. */
int perfbuf__proxy_error(const struct proxy *proxy)
{
	if (!proxy->error)
		return 0;
	return perfbuf__fail(proxy->error, "cannot keep its headers in memory: %s",
			     proxy->error == EFBIG ? "they exceed RLIMIT_FSIZE (ulimit -f)" :
			     strerror(proxy->error));
}

/* The limit holds for a file in memory too, and the kernel would enforce it by a signal. */
static int put(struct proxy *proxy, const void *bytes, __u64 offset, size_t size)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && offset + size > limit.rlim_cur)
		proxy->error = EFBIG;
	else if (pwrite(proxy->fd, bytes, size, offset) != (ssize_t)size)
		proxy->error = ENOMEM;
	return perfbuf__proxy_error(proxy);
}

/* A record can claim any offset, so only the size of the real file bounds the headers. */
int perfbuf__proxy_copy(struct proxy *proxy, __u64 offset, __u64 size)
{
	char block[16384];

	if (size > proxy->flat_size)
		return perfbuf__fail(EBADMSG, "its headers are larger than the file");
	for (size_t part; size; offset += part, size -= part) {
		part = MIN(size, sizeof(block));
		if (perfbuf__flat_read(proxy->flat, block, offset, part) < 0 ||
		    put(proxy, block, offset, part))
			return -errno;
	}
	return 0;
}

/* The slot follows the descriptors. */
static int place_slot(struct proxy *proxy)
{
	const struct dump_header *header = proxy->header;
	int err = perfbuf__index_pages(&proxy->index, proxy->fd, header);

	proxy->slot = header->descriptors + proxy->index.count * sizeof(struct page_descriptor);
	return err ?: put(proxy, "", proxy->slot + header->block_size, 1);
}

/* Put the page at @address into the slot, if it was dumped. @room holds a page. */
static bool stage(struct proxy *proxy, __u64 address, void *room)
{
	static const struct page_descriptor none;
	size_t size = proxy->dump->page_size;
	struct page_descriptor descriptor;
	__u64 at;

	if (size != proxy->header->block_size ||
	    perfbuf__find_descriptor(&proxy->index, address / size, &at))
		return false;
	if (!at)
		return true;
	if (perfbuf__flat_read(proxy->flat, &descriptor, at, sizeof(descriptor)) ||
	    descriptor.size > size ||
	    perfbuf__flat_read(proxy->flat, room, descriptor.offset, descriptor.size))
		return false;
	if (proxy->last_descriptor && put(proxy, &none, proxy->last_descriptor, sizeof(none)))
		return false;
	proxy->last_descriptor = at;
	descriptor.offset = proxy->slot;
	return !put(proxy, room, proxy->slot, descriptor.size) &&
	       !put(proxy, &descriptor, at, sizeof(descriptor));
}

static kdump_status read_from_segment(struct proxy *proxy, __u64 address, void *page)
{
	const struct dump_header *header = proxy->header;
	size_t size = proxy->dump->page_size;
	bool left_out = false;

	memset(page, 0, size);
	for (size_t i = 0; i < header->nr_segments; i++) {
		size_t index = (proxy->last_segment + i) % header->nr_segments;
		const struct segment *segment = &header->segments[index];
		__u64 into = address - segment->address;

		if (address < segment->address)
			continue;
		left_out |= into < segment->size;
		if (into >= segment->held)
			continue;
		proxy->last_segment = index;
		return perfbuf__flat_read(proxy->flat, page, segment->offset + into,
					  MIN(size, segment->held - into)) ?
		       KDUMP_ERR_EOF : KDUMP_OK;
	}
	return left_out ? KDUMP_OK : KDUMP_ERR_NODATA;
}

static kdump_status read_physical(struct proxy *proxy, __u64 address, void *page)
{
	size_t size = proxy->dump->page_size;

	if (proxy->header->elf)
		return read_from_segment(proxy, address, page);
	if (!stage(proxy, address, page))
		return KDUMP_ERR_EOF;
	return LOADED(kdump_read)(proxy->dump->kdump, KDUMP_MACHPHYSADDR, address, page, &size);
}

static void put_table(const addrxlat_buffer_t *buffer)
{
	free(buffer->priv);
}

/* This is how libaddrxlat reads the page tables. */
static addrxlat_status get_table(const addrxlat_cb_t *callbacks, addrxlat_buffer_t *buffer)
{
	struct proxy *proxy = callbacks->priv;
	size_t size = proxy->dump->page_size;
	void *page = size ? malloc(size) : NULL;

	if (!page)
		return ADDRXLAT_ERR_NODATA;
	buffer->addr.addr -= buffer->addr.addr % size;
	if (read_physical(proxy, buffer->addr.addr, page)) {
		free(page);
		return ADDRXLAT_ERR_NODATA;
	}
	*buffer = (addrxlat_buffer_t){ buffer->addr, page, size, ADDRXLAT_HOST_ENDIAN, put_table,
				       page };
	return ADDRXLAT_OK;
}

static unsigned long only_physical(const addrxlat_cb_t *callbacks)
{
	return ADDRXLAT_CAPS(ADDRXLAT_MACHPHYSADDR);
}

/* libaddrxlat's own way of passing these on gives the next layer our private pointer. */
static addrxlat_status pass_register(const addrxlat_cb_t *cb, const char *name, addrxlat_addr_t *to)
{
	return cb->next->reg_value(cb->next, name, to);
}

static addrxlat_status pass_symbol(const addrxlat_cb_t *cb, const char *name, addrxlat_addr_t *to)
{
	return cb->next->sym_value(cb->next, name, to);
}

static addrxlat_status pass_size(const addrxlat_cb_t *cb, const char *name, addrxlat_addr_t *to)
{
	return cb->next->sym_sizeof(cb->next, name, to);
}

static addrxlat_status pass_offset(const addrxlat_cb_t *cb, const char *type, const char *member,
				   addrxlat_addr_t *to)
{
	return cb->next->sym_offsetof(cb->next, type, member, to);
}

static addrxlat_status pass_number(const addrxlat_cb_t *cb, const char *name, addrxlat_addr_t *to)
{
	return cb->next->num_value(cb->next, name, to);
}

/* After the headers have been copied, and before libkdumpfile opens the proxy. */
int perfbuf__proxy_prepare(struct proxy *proxy, const struct dump_header *header)
{
	addrxlat_cb_t *callbacks = NULL;
	addrxlat_ctx_t *context;

	if (!LOADED(kdump_get_addrxlat)(proxy->dump->kdump, &context, NULL)) {
		callbacks = LOADED(addrxlat_ctx_add_cb)(context);
		LOADED(addrxlat_ctx_decref)(context);
	}
	if (!callbacks)
		return perfbuf__fail(ENOMEM, "%s", strerror(ENOMEM));
	callbacks->priv = proxy;
	callbacks->get_page = get_table;
	callbacks->read_caps = only_physical;
	callbacks->reg_value = pass_register;
	callbacks->sym_value = pass_symbol;
	callbacks->sym_sizeof = pass_size;
	callbacks->sym_offsetof = pass_offset;
	callbacks->num_value = pass_number;
	proxy->header = header;
	return header->elf ? 0 : place_slot(proxy);
}

/* The page at a virtual @address of the kernel */
kdump_status perfbuf__proxy_read(struct proxy *proxy, __u64 address, void *page)
{
	return perfbuf__to_physical(proxy->dump, &address) ?: read_physical(proxy, address, page);
}
