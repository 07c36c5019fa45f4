/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_DECODE_H
#define PERFBUF_DECODE_H

#include "save.h"

struct place {
	__u64 address;
	char symbol[160];		/* "name+0x1f", or empty */
};

struct branch {
	__u64 time;			/* 0 if not known */
	__s32 cpu, tid;			/* -1 likewise */
	char task[17];
	char kind[24];			/* in perf's words: "call", "jcc", "hw int", ... */
	struct place from, to;
	bool error;			/* the decoder lost its way at @from; @to has its words */
};

/* decode.c */
bool decode(const struct perfbuf_log *log, const char *file, bool cpus, bool times,
	    void (*visit)(const struct branch *branch));

/* branches.c */
/* Enough to get back through the handler of a fault or of a machine check. */
#define TAIL_PACKETS	2048

bool show_branches(struct perfbuf_log *log, const char *cpus, size_t last);

/* Its parts. Saving keeps state, so a process can call decode_endings() only once. */
typedef bool work_fn(const char *directory, void *context);
bool in_scratch_directory(const struct perfbuf_log *log, work_fn *work, void *context);
bool run_apart(const char *directory, work_fn *work, void *context);
bool decode_endings(struct perfbuf_log *log, const char *cpus, size_t last, __u64 packets,
		    const char *directory);
void print_endings(__s32 tid);

/* show_process.c */
struct process_view {
	const struct perfbuf_process *process;
	size_t last;
	/* @log has the buffers of one thread. */
	void (*show_records)(struct perfbuf_log *log, void *context);
	void *context;
};

bool show_process(struct process_view *view);

#endif /* PERFBUF_DECODE_H */
