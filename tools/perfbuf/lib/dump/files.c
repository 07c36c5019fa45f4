// SPDX-License-Identifier: GPL-2.0
/* Handing the files of a dump to libkdumpfile: one, a flattened one, or its parts. */
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <linux/magic.h>

#include "lib/dump/dump.h"

static kdump_status set_number(struct dump *dump, const char *key, kdump_num_t number)
{
	kdump_attr_t value = { .type = KDUMP_NUMBER, .val.number = number };

	return LOADED(kdump_set_attr)(dump->kdump, key, &value);
}

static kdump_status set_string(struct dump *dump, const char *key, const char *string)
{
	kdump_attr_t value = { .type = KDUMP_STRING, .val.string = string };

	return LOADED(kdump_set_attr)(dump->kdump, key, &value);
}

/* Returns 0 if the dump does not have it. */
static kdump_num_t get_number(struct dump *dump, const char *key)
{
	kdump_attr_t value;

	if (LOADED(kdump_get_attr)(dump->kdump, key, &value) || value.type != KDUMP_NUMBER)
		return 0;
	return value.val.number;
}

/* Add the last failure to the reasons why there may have been more. */
int perfbuf__dump_problem(struct dump *dump)
{
	char *old = dump->public.problem, *new;

	if (asprintf(&new, "%s%s%s", old ?: "", old ? "; " : "", perfbuf_error()) < 0)
		return perfbuf__fail_errno();
	free(old);
	dump->public.problem = new;
	return 0;
}

static int check_flat(struct dump *dump, struct dump_file *file, __u64 size)
{
	struct proxy *proxy = perfbuf__proxy_new(dump, file->fd, size, &dump->whole);
	int err;

	dump->proxy = proxy;
	if (!proxy || (!dump->whole && perfbuf__dump_problem(dump)))
		return -errno;
	err = perfbuf__dump_check(perfbuf__proxy_fd(proxy), perfbuf__proxy_size(proxy), proxy,
				  &file->header) ?:
	      perfbuf__proxy_prepare(proxy, &file->header);
	return perfbuf__proxy_error(proxy) ?: err;
}

static bool may_be_cut(const struct dump_file *file)
{
	const struct dump_header *header = &file->header;
	bool cut = !header->elf;

	for (size_t i = 0; i < header->nr_segments; i++)
		cut |= header->segments[i].offset + header->segments[i].held > file->size;
	return cut && file->size;
}

static int add_file(struct dump *dump, int fd, bool alone)
{
	struct dump_file *file = &dump->files[dump->nr_files++];
	struct statfs fs;
	struct stat st;

	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (file->fd < 0 || fstat(fd, &st) || fstatfs(fd, &fs))
		return perfbuf__fail_errno();
	if (!S_ISREG(st.st_mode) || !st.st_size)
		return perfbuf__fail(ENOEXEC, "not a memory dump");
	if (alone && perfbuf__is_flat(fd))
		return check_flat(dump, file, st.st_size);
	if (!alone && !perfbuf_dump_part(fd, &file->header.part))
		return perfbuf__fail(EINVAL, "not a part of a split dump");
	if (file->header.part.id != dump->files[0].header.part.id)
		return perfbuf__fail(EINVAL, "a part of another dump");
	file->size = fs.f_type == PROC_SUPER_MAGIC ? 0 : st.st_size;
	return perfbuf__dump_check(fd, st.st_size, NULL, &file->header);
}

static int compare_parts(const void *a, const void *b)
{
	const struct perfbuf_dump_part *x = &((const struct dump_file *)a)->header.part;
	const struct perfbuf_dump_part *y = &((const struct dump_file *)b)->header.part;

	return compare(x->first, y->first) ?: compare(x->end, y->end);
}

static int check_parts(struct dump *dump)
{
	__u64 total = dump->files[0].header.part.total, next = 0, held = 0;

	qsort(dump->files, dump->nr_files, sizeof(*dump->files), compare_parts);
	for (size_t i = 0; i < dump->nr_files; i++) {
		const struct perfbuf_dump_part *part = &dump->files[i].header.part;

		if (part->first < next)
			return perfbuf__fail(EINVAL, "two parts of the split dump have page %llu",
					     part->first);
		held += part->end - part->first;
		next = part->end;
	}
	dump->whole = held >= total;
	if (dump->whole)
		return 0;
	perfbuf__fail(ENOENT,
		      "the dump is split, and the parts with %llu of its %llu pages are missing",
		      total - held, total);
	return perfbuf__dump_problem(dump);
}

/* If it mapped the files, libkdumpfile would get SIGBUS at the end of a truncated one. */
static int hand_over(struct dump *dump)
{
	int *fds = perfbuf__zalloc(dump->nr_files * sizeof(*fds));
	kdump_status status;

	if (!fds)
		return -ENOMEM;
	for (size_t i = 0; i < dump->nr_files; i++)
		fds[i] = dump->proxy ? perfbuf__proxy_fd(dump->proxy) : dump->files[i].fd;
	status = set_number(dump, KDUMP_ATTR_FILE_MMAP_POLICY, KDUMP_MMAP_NEVER) ?:
		 LOADED(kdump_open_fdset)(dump->kdump, dump->nr_files, fds);
	free(fds);
	if (status)
		return perfbuf__fail(EBADMSG, "the dump is truncated or damaged: %s",
				     LOADED(kdump_get_err)(dump->kdump));

	/* The proxy is never short, but it changes, which only a map would show. */
	if (dump->proxy)
		set_number(dump, KDUMP_ATTR_FILE_MMAP_POLICY, KDUMP_MMAP_ALWAYS);
	return 0;
}

/*
 * libkdumpfile ignores the utsname in a header unless all of it is filled in, and QEMU
 * gives only the machine. With no system's name, it would look for one in the pages.
 */
static kdump_status name_system(struct dump *dump)
{
	const char *machine = dump->files[0].header.machine;

	return (*machine ? set_string(dump, "linux.uts.machine", machine) : 0) ?:
	       set_string(dump, "linux.uts.sysname", "Linux") ?:
	       set_string(dump, KDUMP_ATTR_OSTYPE, "linux");
}

static int check_kernel(struct dump *dump)
{
	kdump_num_t page_size, pages;
	__u64 table;
	char *raw;
	bool cut;

	if (name_system(dump) || LOADED(kdump_vmcoreinfo_raw)(dump->kdump, &raw))
		return perfbuf__fail(EBADMSG, "no VMCOREINFO: %s, %s",
				     "not a dump of a Linux kernel, or a truncated one",
				     "or from a QEMU without -device vmcoreinfo");
	cut = !*raw || raw[strlen(raw) - 1] != '\n';
	free(raw);
	if (cut)
		return perfbuf__fail(EBADMSG, "the dump is truncated, within its VMCOREINFO");
	if (perfbuf__dump_symbol(dump, "perf_buffer_table", &table))
		return perfbuf__fail(ENODATA, "the dump is from a kernel without perfbuf");

	/*
	 * makedumpfile may leave out a page for being zero. Ours fall in no other class.
	 * But without the whole dump, there is no telling why a page is not in it.
	 */
	if (set_number(dump, KDUMP_ATTR_ZERO_EXCLUDED, dump->whole))
		return perfbuf__fail(EBADMSG, "%s", LOADED(kdump_get_err)(dump->kdump));
	page_size = get_number(dump, KDUMP_ATTR_PAGE_SIZE);
	if (!is_page_size(page_size))
		return perfbuf__fail(EBADMSG, "the dump has a bad page size");
	dump->page_size = page_size;
	dump->page = perfbuf__zalloc(dump->page_size);

	pages = get_number(dump, "max_pfn");
	dump->room = pages && pages < ~0ULL / page_size ? pages * page_size : ~0ULL;
	return dump->page ? 0 : -ENOMEM;
}

int perfbuf__dump_attach(struct dump *dump, const struct perfbuf_dump_file *files, size_t nr)
{
	int err;

	if (!dlopen(KDUMPFILE_SONAME, RTLD_LAZY | RTLD_GLOBAL))
		return perfbuf__fail(ELIBACC, "reading a dump takes %s", dlerror());
	dump->whole = true;
	dump->files = perfbuf__zalloc(nr * sizeof(*dump->files));
	dump->kdump = LOADED(kdump_new)();
	if (!dump->files || !dump->kdump)
		return perfbuf__fail(ENOMEM, "%s", strerror(ENOMEM));
	for (size_t i = 0; i < nr; i++)
		if (add_file(dump, files[i].fd, nr == 1))
			return i ? perfbuf__fail_in(files[i].path) : -errno;

	dump->may_be_cut = may_be_cut(&dump->files[0]);
	err = dump->files[0].header.split ? check_parts(dump) : 0;
	return err ?: hand_over(dump) ?: check_kernel(dump);
}

void perfbuf__dump_detach(struct dump *dump)
{
	if (dump->kdump)
		LOADED(kdump_free)(dump->kdump);
	perfbuf__proxy_free(dump->proxy);
	for (size_t i = 0; i < dump->nr_files; i++) {
		if (dump->files[i].fd >= 0)
			close(dump->files[i].fd);
		free(dump->files[i].header.segments);
		free(dump->files[i].index.dumped_before);
	}
	free(dump->files);
	free(dump->page);
}
