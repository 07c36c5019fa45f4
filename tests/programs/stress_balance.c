// SPDX-License-Identifier: GPL-2.0
/*
 * stress_balance: print the held pages that no file of perffs explains, and
 * whether each of the stress programs' users is charged for exactly nothing.
 */
#include "stress.h"

#define MAX_BUFFERS	"/proc/sys/kernel/perf_event_max_buffers"

/* What a thread's smallest buffer takes, with its event. */
#define NEEDS_PAGES	3
#define NEEDS_BUFFERS	2
#define NEEDS_EVENTS	1

static long file_pages;

static int add_file(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	file_pages += type == FTW_F ? st->st_size / PAGE : 0;
	return 0;
}

static bool fits(uid_t uid, int pages, int buffers, int events)
{
	long before = MUST(read_number(MAX_BUFFERS));
	int status;
	pid_t pid;

	MUST(write_text(MAX_BUFFERS, "%d", buffers));
	pid = MUST(fork());
	if (!pid) {
		int event;

		become(uid, pages);
		event = MUST(open_event(attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), 0, -1));
		set_limit(RLIMIT_NOFILE, events);
		_exit(expect(detach(event, NULL, PINNED, 1, 0),
			     ERRNOS(EPERM, EDQUOT, EMFILE)) ? 2 : 0);
	}
	status = reap(pid);
	MUST(write_text(MAX_BUFFERS, "%ld", before));
	CHECK(status == 0 || status == 2);
	return !status;
}

int main(void)
{
	MUST(nftw(PERFFS, add_file, 20, FTW_PHYS));
	printf("%ld", held_pages() - file_pages);

	/* The kernel does not tell a charge. It shows in what is left. */
	for (uid_t uid = USER; uid < USER + 2; uid++) {
		if (!fits(uid, NEEDS_PAGES, NEEDS_BUFFERS, NEEDS_EVENTS))
			printf(" charged");
		else if (fits(uid, NEEDS_PAGES - 1, NEEDS_BUFFERS, NEEDS_EVENTS) ||
			 fits(uid, NEEDS_PAGES, NEEDS_BUFFERS - 1, NEEDS_EVENTS) ||
			 fits(uid, NEEDS_PAGES, NEEDS_BUFFERS, NEEDS_EVENTS - 1))
			printf(" credited");
		else
			printf(" even");
	}
	printf("\n");
	return 0;
}
