/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_DECODE_H
#define PERFBUF_DECODE_H

#include "main.h"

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
bool has_pt(const struct perfbuf_log *log);
bool show_branches(struct perfbuf_log *log, const char *cpus, size_t last);

#endif /* PERFBUF_DECODE_H */
