/* SPDX-License-Identifier: GPL-2.0 */
/* One change in the flow of control. */
#ifndef PERFBUF_TRACE_BRANCH_H
#define PERFBUF_TRACE_BRANCH_H

#include "code/symbols.h"
#include "code/x86/insn.h"

static inline enum thunk thunk_at(const struct place *place)
{
	return place->symbol ? place->symbol->thunk : THUNK_NONE;
}

struct branch {
	enum branch_kind kind;
	bool starts, ends;		/* it comes from, or leads to, what is not traced */
	bool is_gap;			/* the error is no fault: the CPU has dropped packets */
	bool switched;			/* other tasks may have run since the last branch */
	__u64 time;			/* 0 if not known */
	__s32 tid;			/* -1 likewise */
	struct place from, to;
	const char *error;		/* why a decoder lost its way at @from */
};

static inline bool is_interrupt(const struct branch *branch)
{
	return branch->kind == BRANCH_INTERRUPT || branch->kind == BRANCH_INT;
}

/* Whether it enters a function that will return, or is that return */
static inline bool is_entry(const struct branch *branch)
{
	return branch->kind == BRANCH_CALL || branch->kind == BRANCH_SYSCALL ||
	       is_interrupt(branch);
}

static inline bool is_return(const struct branch *branch)
{
	return branch->kind == BRANCH_RETURN || branch->kind == BRANCH_IRET ||
	       branch->kind == BRANCH_SYSRET;
}

static inline bool call_returns_to(const struct branch *call, __u64 address)
{
	return address - call->from.address - 1 < INSN_SIZE_MAX;
}

struct branch_sink {
	void (*take)(void *context, const struct branch *branch);
	void *context;
};

#endif /* PERFBUF_TRACE_BRANCH_H */
