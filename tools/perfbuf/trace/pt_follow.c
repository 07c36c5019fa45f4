// SPDX-License-Identifier: GPL-2.0
#include "trace/pt_follow.h"

#define SHORT_TNT_BITS	6
#define LONG_TNT_BITS	47

void pt_follow_open(struct pt_follower *follower, const struct pt_config *config,
		    code_reader *read, void *context)
{
	*follower = (struct pt_follower) {
		.query = must(pt_qry_alloc_decoder(config)),
		.bytes = config->begin,
		.size = config->end - config->begin,
	};
	insn_reader_open(&follower->code, read, context);
}

void pt_follow_close(struct pt_follower *follower)
{
	insn_reader_close(&follower->code);
	pt_qry_free_decoder(follower->query);
}

size_t pt_follow_tell(const struct pt_follower *follower)
{
	uint64_t offset = 0;

	pt_qry_get_offset(follower->query, &offset);
	return offset;
}

static __u64 query_tsc(const struct pt_follower *follower)
{
	uint64_t tsc;

	return pt_qry_time(follower->query, &tsc, NULL, NULL) ? 0 : tsc;
}

static void use_packet(struct pt_follower *follower, __u64 tsc)
{
	follower->tsc = tsc ?: follower->tsc;
	follower->nr_blind = 0;
}

/* A query for the wrong kind of packet uses none. Returns 0 or an error. */
static int answered(struct pt_follower *follower, int status)
{
	if (status != -pte_bad_query)
		follower->status = status;
	if (status >= 0)
		use_packet(follower, query_tsc(follower));
	return MIN(status, 0);
}

static int query_taken(struct pt_follower *follower, int *taken)
{
	size_t before = pt_follow_tell(follower);
	int error = answered(follower, pt_qry_cond_branch(follower->query, taken));

	if (error)
		return error;
	if (pt_follow_tell(follower) != before)
		follower->nr_bits = 0;
	else
		follower->seems_to_defer |= follower->after_tip;
	follower->nr_bits++;
	follower->after_tip = false;
	return 0;
}

static int query_target(struct pt_follower *follower, __u64 *target)
{
	uint64_t ip = 0;
	int error = answered(follower, pt_qry_indirect_branch(follower->query, &ip));

	/* With an answer, an error is that of the packet after it. */
	if (error && !ip)
		return error;
	follower->after_tip = true;
	follower->mode = follower->next_mode;
	*target = ip;
	return !error && (follower->status & pts_ip_suppressed) ? -pte_bad_query : 0;
}

static int fetch_event(struct pt_follower *follower)
{
	if (!follower->has_event && follower->status >= 0 &&
	    (follower->status & pts_event_pending)) {
		follower->status = pt_qry_event(follower->query, &follower->event,
						sizeof(follower->event));
		follower->has_event = follower->status >= 0;
		follower->event_tsc = query_tsc(follower);
		follower->told_overflow = false;
	}
	return MIN(follower->status, 0);
}

static int sync_forward(struct pt_follower *follower)
{
	size_t from = MAX(follower->synced_to, pt_follow_tell(follower));
	const __u8 *psb = memmem(follower->bytes + from, follower->size - from, PERFBUF_PT_PSB,
				 PT_PSB_SIZE);
	uint64_t ip;

	if (!psb)
		return -pte_eos;
	/* The start of the trace is no branch. */
	follower->state = follower->synced_to ? PT_LOST : PT_ON;
	follower->synced_to = psb - follower->bytes + PT_PSB_SIZE;
	follower->has_event = false;
	follower->mode = PT_MODE_64;
	follower->next_mode = PT_MODE_64;
	follower->status = pt_qry_sync_set(follower->query, &ip, psb - follower->bytes);
	if (follower->status < 0)
		return follower->status;
	if (follower->status & pts_ip_suppressed)
		follower->state = PT_OFF;
	else
		follower->ip = ip;
	follower->is_fresh = true;
	return 0;
}

/* After an error, only a place with known code is worth going on from. */
static void start_at(struct pt_follower *follower, struct pt_step *step, __u64 ip)
{
	const struct insn_reader *code = &follower->code;
	char byte;

	if (follower->state == PT_LOST && !code->read(code->context, &byte, ip, 1))
		return;
	step->branch = (struct branch){ .starts = true, .to.address = ip };
	follower->state = PT_ON;
	follower->ip = ip;
}

/* Whether the event happened before the next instruction */
static bool is_due(const struct pt_follower *follower)
{
	const struct pt_event *event = &follower->event;

	if (follower->state != PT_ON)
		return true;
	switch (event->type) {
	case ptev_disabled:
		return false;
	case ptev_async_branch:
		return event->variant.async_branch.from == follower->ip;
	case ptev_async_disabled:
		return event->variant.async_disabled.at == follower->ip;
	case ptev_exec_mode:
		return !event->status_update || event->ip_suppressed ||
		       event->variant.exec_mode.ip == follower->ip;
	default:
		return true;
	}
}

static void take_interrupt(struct pt_follower *follower, struct pt_step *step, __u64 to, bool ends)
{
	if (follower->event.ip_suppressed)
		to = 0;
	if (follower->state == PT_ON) {
		step->branch.kind = follower->aborted ? BRANCH_TX_ABORT : BRANCH_INTERRUPT;
		step->branch.to.address = to;
		step->branch.ends = ends;
		follower->ip = to;
		follower->state = ends ? PT_OFF : PT_ON;
	} else if (!ends) {
		start_at(follower, step, to);
	}
	follower->aborted = false;
}

/* Every PSB has one of these, which tells where the CPU was. */
static void take_mode(struct pt_follower *follower, struct pt_step *step)
{
	const struct pt_event *event = &follower->event;
	enum pt_exec_mode mode = event->variant.exec_mode.mode;

	follower->next_mode = (mode == ptem_64bit) * PT_MODE_64 | (mode == ptem_32bit) * PT_MODE_32;
	if (follower->state != PT_ON || event->ip_suppressed ||
	    event->variant.exec_mode.ip == follower->ip)
		follower->mode = follower->next_mode;
	if (!event->status_update)
		return;
	use_packet(follower, follower->event_tsc);
	if (follower->state != PT_ON && !event->ip_suppressed)
		start_at(follower, step, event->variant.exec_mode.ip);
}

static int take_event(struct pt_follower *follower, struct pt_step *step)
{
	const struct pt_event *event = &follower->event;
	bool on = follower->state == PT_ON;

	/* With the way lost, an interrupt still tells where the CPU was. */
	if (follower->state == PT_LOST && event->type == ptev_async_branch)
		start_at(follower, step, event->variant.async_branch.from);
	else if (follower->state == PT_LOST && event->type == ptev_async_disabled)
		start_at(follower, step, event->variant.async_disabled.at);
	if (step->branch.starts) {
		use_packet(follower, follower->event_tsc);
		return 0;
	}

	/* These two are taken again, as the place to go on from. */
	if (on && event->type == ptev_enabled)
		return -pte_bad_query;
	if (event->type == ptev_overflow && !follower->told_overflow) {
		follower->told_overflow = true;
		use_packet(follower, follower->event_tsc);
		return -pte_overflow;
	}

	if (on && event->type == ptev_async_branch)
		follower->defers |= follower->seems_to_defer;
	follower->after_tip = false;
	follower->has_event = false;
	switch (event->type) {
	case ptev_async_branch:
		take_interrupt(follower, step, event->variant.async_branch.to, false);
		break;
	case ptev_async_disabled:
		take_interrupt(follower, step, event->variant.async_disabled.ip, true);
		break;
	case ptev_enabled:
		start_at(follower, step, event->variant.enabled.ip);
		break;
	case ptev_overflow:
		if (!event->ip_suppressed)
			start_at(follower, step, event->variant.overflow.ip);
		break;
	case ptev_exec_mode:
		take_mode(follower, step);
		break;
	case ptev_tsx:
		follower->aborted = event->variant.tsx.aborted;
		break;
	default:
		break;
	}
	if (!on || follower->is_fresh || step->branch.kind != BRANCH_NONE)
		use_packet(follower, follower->event_tsc);
	return 0;
}

/* Direct branches need no packet, so a loop of them would be followed for ever. */
static bool is_in_loop(struct pt_follower *follower)
{
	if (follower->nr_blind && follower->ip == follower->landmark)
		return true;
	follower->nr_blind++;
	if (!(follower->nr_blind & (follower->nr_blind - 1)))
		follower->landmark = follower->ip;
	return false;
}

/* Whether this instruction is the one that left what is traced */
static bool leaves_trace(const struct pt_follower *follower, const struct insn *insn)
{
	__u64 to = follower->event.variant.disabled.ip;

	if (!follower->has_event || follower->event.type != ptev_disabled)
		return false;
	if (follower->event.ip_suppressed)
		return insn->kind != BRANCH_NONE && insn->far;
	if (insn->kind == BRANCH_NONE)
		return to == insn->next;
	if (insn->kind == BRANCH_JCC)
		return to == insn->next || to == insn->target;
	return !insn->direct || to == insn->target;
}

/* The CPU forgets the last call whether or not the return went there. */
static int follow_return(struct pt_follower *follower, __u64 *to)
{
	bool known = follower->nr_calls;
	int taken, error = query_taken(follower, &taken);

	follower->nr_calls -= known;
	*to = follower->calls[--follower->top % PT_CALLS_MAX];
	if (error)
		return error == -pte_bad_query ? query_target(follower, to) : error;
	return !taken ? -pte_bad_query : known ? 0 : -pte_retstack_empty;
}

/* Clears the kind of a branch that was not taken. */
static int follow_branch(struct pt_follower *follower, const struct insn *insn,
			 struct branch *branch)
{
	int taken = 0, error;

	branch->to.address = insn->target;
	if (insn->direct)
		return is_in_loop(follower) ? -PT_ERROR_LOOP : 0;
	if (follower->has_event)
		return -pte_bad_query;
	if (insn->kind == BRANCH_RETURN && !insn->far)
		return follow_return(follower, &branch->to.address);
	if (insn->kind != BRANCH_JCC)
		return query_target(follower, &branch->to.address);
	error = query_taken(follower, &taken);
	branch->kind = taken ? BRANCH_JCC : BRANCH_NONE;
	return error;
}

/* A call to the next instruction only reads the instruction pointer. */
static void note_call(struct pt_follower *follower, const struct insn *insn)
{
	if (insn->kind != BRANCH_CALL || insn->far || (insn->direct && insn->target == insn->next))
		return;
	follower->calls[follower->top++ % PT_CALLS_MAX] = insn->next;
	follower->nr_calls = MIN(follower->nr_calls + 1, PT_CALLS_MAX);
}

static int take_instruction(struct pt_follower *follower, struct pt_step *step)
{
	const struct pt_event *event = &follower->event;
	struct branch *branch = &step->branch;
	struct insn insn;
	int error;

	/* An event may be due at any instruction. */
	if (follower->blocks && !follower->has_event)
		error = insn_skip_to_branch(&follower->code, follower->blocks, &follower->ip,
					    follower->mode, &insn);
	else
		error = insn_read(&follower->code, follower->ip, follower->mode, &insn);
	branch->from.address = follower->ip;
	step->is_insn = true;
	follower->is_fresh = false;
	if (error)
		return error;
	branch->kind = insn.kind;
	step->halts = insn.halts;
	if (leaves_trace(follower, &insn)) {
		branch->ends = true;
		branch->to.address = event->ip_suppressed ? 0 : event->variant.disabled.ip;
		follower->has_event = false;
		follower->state = PT_OFF;
		use_packet(follower, follower->event_tsc);
		return 0;
	}
	if (insn.kind != BRANCH_NONE)
		error = follow_branch(follower, &insn, branch);
	if (error)
		return error;
	note_call(follower, &insn);
	follower->ip = branch->kind == BRANCH_NONE ? insn.next : branch->to.address;
	return 0;
}

/*
 * Whether some of the bits before the TIP that has just been read may be of branches after it.
 * Not if their TNT had room, and nothing but TIPs has made the CPU send it.
 */
static bool may_be_deferred(struct pt_follower *follower)
{
	size_t at = pt_follow_tell(follower), size;
	enum perfbuf_pt_kind kind;

	if (!follower->defers)
		return false;
	if (follower->nr_bits == SHORT_TNT_BITS || follower->nr_bits == LONG_TNT_BITS)
		return true;
	at = MAX(at, follower->tips_end);
	while ((size = perfbuf_pt_packet(follower->bytes + at, follower->size - at, &kind)) &&
	       (kind == PERFBUF_PT_TIP || !follower->bytes[at]))
		at += size;
	follower->tips_end = at;
	return size && kind != PERFBUF_PT_TNT;
}

/* Pass a branch of which the code is not known. A TIP tells where it led. */
static int skip_branch(struct pt_follower *follower, struct pt_step *step)
{
	int taken, error;
	__u64 to;

	if (follower->state == PT_OFF)
		return -pte_bad_query;
	error = query_taken(follower, &taken);
	if (error != -pte_bad_query)
		return error;
	error = query_target(follower, &to);
	if (!error && !may_be_deferred(follower))
		start_at(follower, step, to);
	/* With nothing to ask for, there is no way on but at the next PSB. */
	if (error == -pte_bad_query)
		follower->state = PT_UNSYNCED;
	return error == -pte_bad_query ? 0 : error;
}

static int take_step(struct pt_follower *follower, struct pt_step *step)
{
	int error;

	if (follower->state == PT_UNSYNCED)
		return sync_forward(follower);
	error = fetch_event(follower);
	if (error)
		return error;
	if (follower->has_event && is_due(follower))
		return take_event(follower, step);
	if (!follower->has_event && (follower->status & pts_eos))
		return -pte_eos;
	return (follower->state == PT_ON ? take_instruction : skip_branch)(follower, step);
}

int pt_follow_step(struct pt_follower *follower, struct pt_step *step)
{
	int error;

	*step = (struct pt_step){ .branch.from.address = follower->ip };
	error = take_step(follower, step);
	if (error && error != -pte_eos) {
		follower->state = follower->status < 0 ? PT_UNSYNCED : PT_LOST;
		follower->nr_calls = 0;
		follower->seems_to_defer = false;
	}
	return error;
}
