// SPDX-License-Identifier: GPL-2.0
/*
 * poison HOW: have a page of its own go bad, and touch it. It first prints its pid and the
 * page's physical address.
 *
 *   now		as if it had just read the page
 *   late, shared, huge	as if a scrubber had found it; this needs hwpoison-inject
 *   soft		after too many corrected errors
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "late";
	int flags = MAP_ANONYMOUS | (strcmp(how, "shared") ? MAP_PRIVATE : MAP_SHARED) |
		    (strcmp(how, "huge") ? 0 : MAP_HUGETLB);
	unsigned long long entry;
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	*page = 1;
	if (pread(open("/proc/self/pagemap", O_RDONLY), &entry, sizeof(entry),
		  (size_t)page / 4096 * sizeof(entry)) != sizeof(entry))
		err(1, "pagemap");
	entry &= (1ULL << 55) - 1;
	printf("%d %#llx\n", getpid(), entry << 12);
	fflush(stdout);

	if (!strcmp(how, "now") || !strcmp(how, "soft"))
		madvise(page, 4096, *how == 'n' ? MADV_HWPOISON : MADV_SOFT_OFFLINE);
	else
		dprintf(open("/sys/kernel/debug/hwpoison/corrupt-pfn", O_WRONLY), "%llu", entry);
	__atomic_store_n(page, 2, __ATOMIC_SEQ_CST);
	return 0;
}
