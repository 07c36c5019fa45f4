/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_LIB_PROCESS_H
#define PERFBUF_LIB_PROCESS_H

#include <perfbuf_process.h>

#include "lib/internal.h"

struct process {
	struct perfbuf_process public;
	__s32 wanted;			/* a tid, or 0 for all */
	int fd;				/* of the notes */
	int memory_fd;			/* for perfbuf_map::position; it may be @fd */
	void *by_tid;			/* a tree of the threads */
	size_t nr_images;
};

struct note {
	char name[12];
	__u32 type, size;
	__u64 offset;			/* of its contents */
};

/* process.c */
int perfbuf__thread(struct process *process, __s32 tid, struct perfbuf_thread **thread);
int __printf(2, 3) perfbuf__process_problem(struct process *process, const char *format, ...);
int perfbuf__add_map(struct process *process, const struct perfbuf_map *map);

/* notes.c. @other, if not NULL, gets the notes that are not ours. */
bool perfbuf__starts_with_note(int fd);
int perfbuf__read_notes(struct process *process, __u64 offset, __u64 size,
			int (*other)(struct process *process, const struct note *note,
				     void *context),
			void *context);

/* core.c and process_live.c: these fail with ENOEXEC if it is something else. */
int perfbuf__read_core(struct process *process);
int perfbuf__read_live(struct process *process, const char *path);

#endif /* PERFBUF_LIB_PROCESS_H */
