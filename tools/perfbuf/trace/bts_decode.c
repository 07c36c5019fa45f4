// SPDX-License-Identifier: GPL-2.0
/* A BTS record has both addresses of a branch. The code is needed only for its kind. */
#include "trace/decode.h"

struct bts_record {
	__le64 from, to, flags;
};

/* The kernel puts 0 in the place of an address that the reader may not see. */
static struct branch branch_of(struct flow *flow, __u64 from, __u64 to)
{
	struct branch branch = { .from.address = from, .to.address = to, .starts = !from };
	__u8 code[INSN_SIZE_MAX];
	size_t size = from ? flow_read_code(flow, code, from, sizeof(code)) : 0;
	__s32 distance;

	if (!from)
		return branch;
	if (!size)
		return (struct branch) {
			.kind = BRANCH_ERROR, .from.address = from, .error = ERROR_NO_CODE
		};

	/* In 32-bit code, what would be a REX prefix is an instruction, and no branch. */
	branch.kind = insn_branch_kind(code, size, true, &distance);
	if (branch.kind == BRANCH_NONE ||
	    ((__s64)from >= 0 && (__s64)to < 0 && branch.kind != BRANCH_SYSCALL))
		branch.kind = BRANCH_INTERRUPT;
	branch.ends = !to && (branch.kind > BRANCH_JMP ||
			      (distance != DISTANCE_NONE && branch.kind != BRANCH_JCC));
	return branch;
}

void bts_decode(struct flow *flow)
{
	struct trace *trace = flow->trace;
	size_t nr = (trace->to - trace->from) / sizeof(struct bts_record);
	struct bts_record *records __free(free) =
		(void *)trace_copy(trace, trace->from, nr * sizeof(*records));
	bool lost = false;

	for (size_t i = 0; i < nr; i++) {
		struct branch branch;

		if (!records[i].from && !records[i].to)
			continue;
		branch = branch_of(flow, le64toh(records[i].from), le64toh(records[i].to));
		/* A stretch of missing code is one error. */
		if (!lost || branch.kind != BRANCH_ERROR)
			flow_branch(flow, branch);
		lost = branch.kind == BRANCH_ERROR;
	}
}
