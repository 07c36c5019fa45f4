/* SPDX-License-Identifier: GPL-2.0 */
/* The branch instructions of x86. */
#ifndef PERFBUF_CODE_X86_INSN_H
#define PERFBUF_CODE_X86_INSN_H

#include "util/util.h"

#define OP_CALL		0xe8
#define OP_JUMP		0xe9
#define OP_JUMP8	0xeb
#define OP_RETURN	0xc3
#define OP_INT3		0xcc
#define OP_INDIRECT	0xff
#define OP_NOP		0x90
#define OP_HALT		0xf4

#define BRANCH_SIZE	5
#define INSN_SIZE_MAX	15
#define DISTANCE_NONE	INT_MIN

enum branch_kind {
	BRANCH_NONE,
	BRANCH_CALL,
	BRANCH_RETURN,
	BRANCH_JCC,
	BRANCH_JMP,
	BRANCH_INT,
	BRANCH_IRET,
	BRANCH_SYSCALL,
	BRANCH_SYSRET,
	BRANCH_VMENTRY,

	/* These are made by no instruction. */
	BRANCH_INTERRUPT,
	BRANCH_TX_ABORT,
	BRANCH_SIGNAL,
	BRANCH_ERROR,			/* a decoder has lost its way */
};

/*
 * Of the instruction at @bytes, which are at least @size. If it holds a target, @distance
 * is from its end to that; or else DISTANCE_NONE.
 */
enum branch_kind insn_branch_kind(const __u8 *bytes, size_t size, bool is_64, __s32 *distance);

/* The kernel fills the room after a module or generated code with int3, or with zeros. */
size_t length_before_padding(const char *code, size_t size);

/* Of a call or a jump of BRANCH_SIZE bytes */
static inline __u64 branch_target(const __u8 *bytes, __u64 address)
{
	__s32 distance;

	memcpy(&distance, bytes + 1, sizeof(distance));
	return address + BRANCH_SIZE + distance;
}

#endif /* PERFBUF_CODE_X86_INSN_H */
