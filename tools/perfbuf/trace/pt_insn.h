/* SPDX-License-Identifier: GPL-2.0 */
/* Instructions, as libipt reads them. */
#ifndef PERFBUF_TRACE_PT_INSN_H
#define PERFBUF_TRACE_PT_INSN_H

#include "code/x86/insn.h"
#include "trace/pt.h"

/* Up to @size bytes of the code at @address. Returns how many there are. */
typedef size_t code_reader(void *context, void *to, __u64 address, size_t size);

struct insn_reader {
	code_reader *read;
	void *context;
	struct pt_insn_decoder *decoder;
	__u8 lead[PT_LEAD_SIZE];	/* all the trace that it has */
	struct tip next;		/* what it would read without a new lead */
	bool has_next;
};

struct insn {
	enum branch_kind kind;
	bool far, halts;
	bool direct;			/* it holds its only target */
	__u64 next;			/* the address after it */
	__u64 target;			/* if it is direct or conditional */
};

void insn_reader_open(struct insn_reader *reader, code_reader *read, void *context);
void insn_reader_close(struct insn_reader *reader);
/* @mode is a PT_MODE_*. Returns 0, -pte_nomap or -pte_bad_insn. */
int insn_read(struct insn_reader *reader, __u64 address, __u8 mode, struct insn *insn);

/* What insn_skip_to_branch() remembers. It stays right if the code changes. Free it with free(). */
struct block_cache *block_cache_new(void);
/* insn_read() for the next branch, or for an instruction on the way. @address moves to it. */
int insn_skip_to_branch(struct insn_reader *reader, struct block_cache *cache, __u64 *address,
			__u8 mode, struct insn *insn);

#endif /* PERFBUF_TRACE_PT_INSN_H */
