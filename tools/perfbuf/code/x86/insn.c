// SPDX-License-Identifier: GPL-2.0
#include "code/x86/insn.h"

static bool is_prefix(__u8 byte, bool is_64)
{
	static const __u8 legacy[] = {
		0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3
	};

	return memchr(legacy, byte, sizeof(legacy)) || (is_64 && byte >> 4 == 4);
}

/* The bytes after 0x0f */
static enum branch_kind escaped_kind(__u8 prefix, __u8 opcode, __u8 next)
{
	switch (opcode) {
	case 0x01:
		/* erets and eretu, of FRED */
		if (next == 0xca && (prefix == 0xf2 || prefix == 0xf3))
			return BRANCH_IRET;
		return next == 0xc2 || next == 0xc3 ? BRANCH_VMENTRY : BRANCH_NONE;
	case 0x05:
	case 0x34:
		return BRANCH_SYSCALL;
	case 0x07:
	case 0x35:
		return BRANCH_SYSRET;
	case 0x80 ... 0x8f:
		return BRANCH_JCC;
	}
	return BRANCH_NONE;
}

static __s32 distance_of(const __u8 *op)
{
	__s32 distance = DISTANCE_NONE;

	if (op[0] == OP_JUMP8 || op[0] >> 4 == 7 || (op[0] & ~3) == 0xe0)
		distance = (__s8)op[1];
	else if (op[0] == OP_CALL || op[0] == OP_JUMP)
		memcpy(&distance, op + 1, sizeof(distance));
	else if (op[0] == 0x0f && op[1] >> 4 == 8)
		memcpy(&distance, op + 2, sizeof(distance));
	return distance;
}

enum branch_kind insn_branch_kind(const __u8 *bytes, size_t size, bool is_64, __s32 *distance)
{
	static const enum branch_kind indirect[8] = {
		[2] = BRANCH_CALL, [3] = BRANCH_CALL, [4] = BRANCH_JMP, [5] = BRANCH_JMP,
	};
	__u8 op[2 + sizeof(*distance)] = {}, prefix = 0;

	for (; size && is_prefix(*bytes, is_64); size--)
		prefix = *bytes++;
	memcpy(op, bytes, MIN(size, sizeof(op)));
	*distance = distance_of(op);

	switch (op[0]) {
	case 0x0f:
		return escaped_kind(prefix, op[1], op[2]);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:		/* loop and jrcxz */
		return BRANCH_JCC;
	case 0x9a:
	case OP_CALL:
		return BRANCH_CALL;
	case 0xc2 ... OP_RETURN:
	case 0xca ... 0xcb:
		return BRANCH_RETURN;
	case OP_INT3 ... 0xce:
	case 0xf1:
		return BRANCH_INT;
	case 0xcf:
		return BRANCH_IRET;
	case OP_JUMP ... OP_JUMP8:
		return BRANCH_JMP;
	case OP_INDIRECT:
		return indirect[op[1] >> 3 & 7];
	}
	return BRANCH_NONE;
}

size_t length_before_padding(const char *code, size_t size)
{
	static const char traps[] = "\xcc\xcc\xcc\xcc\xcc\xcc\xcc\xcc", zeros[16];
	const char *end = memmem(code, size, traps, strlen(traps)) ?: code + size;

	end = memmem(code, end - code, zeros, sizeof(zeros)) ?: end;
	return end - code;
}
