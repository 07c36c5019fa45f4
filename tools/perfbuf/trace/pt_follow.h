/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Follow code through an Intel PT trace, on libipt's query decoder. Its instruction
 * decoder does not suit a kernel: it keeps a call whose return went elsewhere, as in a
 * retpoline, it takes a write to CR3 for the end of tracing, it dates a branch by the event
 * after it, and after an error it goes on only at the next PSB.
 */
#ifndef PERFBUF_TRACE_PT_FOLLOW_H
#define PERFBUF_TRACE_PT_FOLLOW_H

#include "trace/branch.h"
#include "trace/pt_insn.h"

#define PT_CALLS_MAX	64		/* that the CPU remembers, to compress their returns */

/* The instructions that a trace of @size bytes may stand for */
#define PT_STEPS_MAX(size)	((16ULL << 20) + 256ULL * (size))

/* Beyond libipt's own errors */
enum { PT_ERROR_LOOP = 1000 };

struct pt_follower {
	struct pt_query_decoder *query;
	struct insn_reader code;
	struct block_cache *blocks;	/* if set, a step can pass what is no branch */
	const __u8 *bytes;
	size_t size;
	int status;			/* of the last query */
	struct pt_event event;		/* that the code has not come to yet, ... */
	bool has_event;			/* ... if this is set */
	__u64 event_tsc;
	bool told_overflow;		/* that event is one, and a step has returned it */

	enum { PT_UNSYNCED, PT_LOST, PT_OFF, PT_ON } state;
	size_t synced_to;		/* the next PSB is looked for from here */
	bool is_fresh;			/* no instruction has run since then */
	__u64 ip;			/* of the next instruction */
	__u64 tsc;			/* at the last packet that was used, or 0 */
	__u8 mode, next_mode;		/* PT_MODE_*: now, and from the next TIP on */
	bool aborted;			/* a transaction; its branch comes next */

	__u64 calls[PT_CALLS_MAX];	/* a ring of return addresses */
	size_t top, nr_calls;

	/*
	 * Some CPUs hold the TIP of an indirect branch back until the TNT is full. A decoder that
	 * is lost can mistake that, so it is believed once a later event has found it in place.
	 */
	unsigned int nr_bits;		/* that have been used of the last TNT */
	bool after_tip;			/* no bit has been used since a TIP was */
	bool seems_to_defer, defers;
	size_t tips_end;		/* of the last run of TIPs that was looked through */

	/* Brent's search for a loop, among the branches since the last packet */
	__u64 landmark;
	size_t nr_blind;
};

struct pt_step {
	struct branch branch;		/* its kind, flags and addresses; the kind may be none */
	bool is_insn;			/* the one at @branch.from was read, or tried */
	bool halts;			/* that one */
};

void pt_follow_open(struct pt_follower *follower, const struct pt_config *config,
		    code_reader *read, void *context);
void pt_follow_close(struct pt_follower *follower);
/* The offset of the first packet that has not been read */
size_t pt_follow_tell(const struct pt_follower *follower);
/*
 * Returns 0, or -pte_eos at the end. After any other error, which is at @step->branch.from,
 * the next calls look for a place to go on from, and give steps with no branch meanwhile.
 */
int pt_follow_step(struct pt_follower *follower, struct pt_step *step);

#endif /* PERFBUF_TRACE_PT_FOLLOW_H */
