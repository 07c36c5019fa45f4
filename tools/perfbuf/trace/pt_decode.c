// SPDX-License-Identifier: GPL-2.0
/*
 * libipt gives each instruction that ran. The branches among them are passed on once the
 * next instruction, or an event, tells where they led.
 */
#include "trace/decode.h"
#include "trace/pt_clock.h"

#define NO_ADDRESS	(~0ULL)
/* Instructions that may be followed for each byte of trace, and at least */
#define STEPS_PER_BYTE	1024
#define STEPS_MIN	(16 << 20)
#define EXIT_STEPS_MAX	100
#define PACKET_TIP_PGD	0x01

/* Beyond libipt's own */
enum { ERROR_LOOP = 1000, ERROR_STEPS };

struct decoder {
	struct flow *flow;
	struct pt_insn_decoder *code;
	struct pt_clock clock;
	size_t size;
	__u8 *bytes;			/* for @clock */
	__u8 *scratch;			/* for @code: room for a lead, and the same bytes */
	__u64 steps_left;

	bool tracing;
	__u64 ip;			/* of the last instruction, or NO_ADDRESS */
	__u64 next_ip;			/* just after that */
	struct branch branch;		/* that is not passed on yet, unless it is BRANCH_NONE */
	bool aborted;			/* a transaction; its branch comes next */

	/* Brent's search for a loop, among the branches since the last packet */
	__u64 landmark;
	size_t nr_blind;

	/* Of the span in which the way was lost last, from its PSB */
	size_t span_start, span_end;
	struct tip *tips;
	size_t nr_tips, next_tip;
};

static int read_code(uint8_t *to, size_t size, const struct pt_asid *asid, uint64_t ip, void *flow)
{
	return (int)flow_read_code(flow, to, ip, size) ?: -pte_nomap;
}

static void set_time(struct decoder *decoder, __u64 tsc)
{
	if (tsc)
		flow_set_time(decoder->flow, pt_time_at(&decoder->flow->trace->buffer->clock, tsc));
}

/* A packet has been used. */
static void tick(struct decoder *decoder)
{
	set_time(decoder, pt_clock_tsc(&decoder->clock));
	decoder->nr_blind = 0;
	decoder->landmark = NO_ADDRESS;
}

static void arrive(struct decoder *decoder, __u64 ip)
{
	if (!decoder->tracing)
		flow_branch(decoder->flow, (struct branch){ .starts = true, .to.address = ip });
	decoder->branch.to.address = ip;
	if (decoder->branch.kind != BRANCH_NONE)
		flow_branch(decoder->flow, decoder->branch);
	decoder->branch.kind = BRANCH_NONE;
	decoder->tracing = true;
}

static void lose_way(struct decoder *decoder, const char *error)
{
	flow_error(decoder->flow, decoder->ip == NO_ADDRESS ? 0 : decoder->ip, error);
	decoder->branch.kind = BRANCH_NONE;
	decoder->tracing = false;
}

static void take_interrupt(struct decoder *decoder, const struct pt_event *event, __u64 from,
			   __u64 to)
{
	struct branch branch = {
		.kind = decoder->aborted ? BRANCH_TX_ABORT : BRANCH_INTERRUPT,
		.ends = event->type == ptev_async_disabled,
		.from.address = from,
		.to.address = event->ip_suppressed ? 0 : to,
	};

	arrive(decoder, from);
	pt_clock_pass_event(&decoder->clock, event->type);
	tick(decoder);
	flow_branch(decoder->flow, branch);
	decoder->tracing = !branch.ends;
	decoder->aborted = false;
}

/* Direct branches need no packet, so a loop of them would be followed for ever. */
static bool is_in_loop(struct decoder *decoder, __u64 ip)
{
	if (ip == decoder->landmark)
		return true;
	decoder->nr_blind++;
	if (!(decoder->nr_blind & (decoder->nr_blind - 1)))
		decoder->landmark = ip;
	return false;
}

static int take_instruction(struct decoder *decoder, const struct pt_insn *insn)
{
	enum branch_kind kind;
	bool direct;

	decoder->next_ip = insn->ip + insn->size;
	if (insn->iclass == ptic_other || insn->iclass == ptic_ptwrite)
		return 0;
	kind = insn_branch_kind(insn->raw, insn->size, insn->mode == ptem_64bit, &direct);
	if (direct && is_in_loop(decoder, insn->ip))
		return -ERROR_LOOP;
	if (!direct) {
		/* What else libipt takes for a branch is a call of the hypervisor. */
		kind = pt_clock_pass_branch(&decoder->clock) ? kind ?: BRANCH_CALL : BRANCH_NONE;
		tick(decoder);
	}
	decoder->branch = (struct branch){ .kind = kind, .from.address = insn->ip };
	return 0;
}

/*
 * libipt takes a write to CR3 for the end of tracing, as if there were a filter on CR3.
 * Linux sets none, and with page-table isolation writes CR3 just before it returns to user
 * mode. Follow the code from there, against a trace that has nothing but that end.
 */
static void follow_beyond_cr3(struct decoder *decoder)
{
	__u8 bytes[PT_LEAD_SIZE + 1] = { [PT_LEAD_SIZE] = PACKET_TIP_PGD };
	struct pt_config config = pt_config_for(decoder->flow->trace->buffer, bytes, sizeof(bytes));
	struct pt_insn_decoder *code = must(pt_insn_alloc_decoder(&config));
	struct pt_event event;
	struct pt_insn insn;
	int status;

	pt_image_set_callback(pt_insn_get_image(code), read_code, decoder->flow);
	pt_make_lead(bytes, &(struct tip){ .ip = decoder->next_ip, .mode = PT_MODE_64 });
	status = pt_insn_sync_set(code, 0);
	for (int i = 0; i < EXIT_STEPS_MAX && status >= 0; i++) {
		if (status & pts_event_pending) {
			status = pt_insn_event(code, &event, sizeof(event));
			continue;
		}
		status = pt_insn_next(code, &insn, sizeof(insn));
		if (status < 0)
			break;
		decoder->ip = insn.ip;
		arrive(decoder, insn.ip);
		status = take_instruction(decoder, &insn) ?: status;
	}
	pt_insn_free_decoder(code);
}

/* The last instruction has left what is traced. */
static void take_end(struct decoder *decoder, const struct pt_event *event)
{
	if (decoder->branch.kind == BRANCH_NONE && event->ip_suppressed)
		follow_beyond_cr3(decoder);
	pt_clock_pass_event(&decoder->clock, event->type);
	tick(decoder);
	decoder->branch.from.address = decoder->ip;
	decoder->branch.to.address = event->ip_suppressed ? 0 : event->variant.disabled.ip;
	decoder->branch.ends = true;
	flow_branch(decoder->flow, decoder->branch);
	decoder->branch = (struct branch){};
	decoder->tracing = false;
}

static void take_event(struct decoder *decoder, const struct pt_event *event)
{
	switch (event->type) {
	case ptev_async_branch:
		take_interrupt(decoder, event, event->variant.async_branch.from,
			       event->variant.async_branch.to);
		break;
	case ptev_async_disabled:
		take_interrupt(decoder, event, event->variant.async_disabled.at,
			       event->variant.async_disabled.ip);
		break;
	case ptev_disabled:
		take_end(decoder, event);
		break;
	case ptev_enabled:
		if (event->status_update)
			break;
		pt_clock_pass_event(&decoder->clock, event->type);
		decoder->tracing = false;
		tick(decoder);
		arrive(decoder, event->variant.enabled.ip);
		break;
	case ptev_overflow:
		pt_clock_pass_event(&decoder->clock, event->type);
		tick(decoder);
		lose_way(decoder, "the CPU dropped packets");
		break;
	case ptev_tsx:
		decoder->aborted = event->variant.tsx.aborted;
		break;
	default:
		/* The events of the PSB at which decoding starts */
		if (decoder->ip == NO_ADDRESS && event->has_tsc)
			set_time(decoder, event->tsc);
	}
}

static int step(struct decoder *decoder, bool at_end)
{
	struct pt_insn insn = { .ip = NO_ADDRESS };
	int status = pt_insn_next(decoder->code, &insn, sizeof(insn));

	if (insn.ip != NO_ADDRESS) {
		decoder->ip = insn.ip;
		arrive(decoder, insn.ip);
	}
	if (at_end)
		return -pte_eos;
	if (!decoder->steps_left--)
		return -ERROR_STEPS;
	return status < 0 ? status : take_instruction(decoder, &insn) ?: status;
}

/* Until an error, which is -pte_eos at the end of the trace */
static int follow(struct decoder *decoder, int status)
{
	struct pt_event event;

	while (status >= 0) {
		if (!(status & pts_event_pending)) {
			status = step(decoder,
				      (status & pts_eos) || pt_clock_has_ended(&decoder->clock));
			continue;
		}
		status = pt_insn_event(decoder->code, &event, sizeof(event));
		if (status >= 0)
			take_event(decoder, &event);
	}
	return status;
}

/* The first PSB from @offset on, or the size of the trace */
static size_t find_psb(const struct decoder *decoder, size_t offset)
{
	const __u8 *psb = NULL;

	if (offset < decoder->size)
		psb = memmem(decoder->bytes + offset, decoder->size - offset, PERFBUF_PT_PSB,
			     PT_PSB_SIZE);
	return psb ? (size_t)(psb - decoder->bytes) : decoder->size;
}

static int start_at_psb(struct decoder *decoder, size_t offset)
{
	if (offset == decoder->size)
		return -pte_eos;
	decoder->ip = NO_ADDRESS;
	pt_clock_start(&decoder->clock, offset);
	tick(decoder);
	return pt_insn_sync_set(decoder->code, PT_LEAD_SIZE + offset);
}

/* Have the TIPs of the span that @offset is in. */
static void list_tips(struct decoder *decoder, size_t offset)
{
	if (offset < decoder->span_end)
		return;
	while (offset >= decoder->span_end && decoder->span_end < decoder->size) {
		decoder->span_start = decoder->span_end;
		decoder->span_end = find_psb(decoder, decoder->span_start + PT_PSB_SIZE);
	}
	free(decoder->tips);
	decoder->tips = NULL;
	decoder->next_tip = 0;
	decoder->nr_tips = pt_list_tips(decoder->bytes + decoder->span_start,
					decoder->span_end - decoder->span_start, &decoder->tips);
}

/* At the next TIP that leads to known code, or else at the next PSB */
static int start_again(struct decoder *decoder)
{
	size_t offset = MAX(pt_clock_tell(&decoder->clock), decoder->span_start);
	char byte;

	list_tips(decoder, offset);
	while (decoder->next_tip < decoder->nr_tips) {
		const struct tip *tip = &decoder->tips[decoder->next_tip++];
		size_t end = decoder->span_start + tip->end;

		if (end <= offset || !tip->ip)
			continue;
		if (!pt_clock_skip_to(&decoder->clock, end))
			break;
		tick(decoder);
		if (!flow_read_code(decoder->flow, &byte, tip->ip, 1))
			continue;
		pt_make_lead(decoder->scratch + end, tip);
		return pt_insn_sync_set(decoder->code, end);
	}
	offset = decoder->span_end;
	list_tips(decoder, offset);
	return start_at_psb(decoder, offset);
}

static const char *error_text(int error)
{
	switch (error) {
	case pte_nomap:
		return ERROR_NO_CODE;
	case pte_bad_query:
	case pte_bad_retcomp:
	case pte_bad_status_update:
	case pte_event_ignored:
		return "the trace does not fit the code";
	case pte_retstack_empty:
		return "a return from a call that was not decoded";
	case ERROR_LOOP:
		return "the code loops for ever, but the trace goes on";
	case ERROR_STEPS:
		return "too many instructions for the size of the trace; the rest is left out";
	}
	return pt_errstr(error);
}

void pt_decode(struct flow *flow)
{
	struct trace *trace = flow->trace;
	size_t size = trace->to - trace->from;
	struct decoder decoder = {
		.flow = flow,
		.size = size,
		.tracing = true,
		.bytes = trace_copy(trace, trace->from, size),
		.scratch = xcalloc(1, PT_LEAD_SIZE + size),
		.steps_left = STEPS_MIN + STEPS_PER_BYTE * size,
	};
	struct pt_config config = pt_config_for(trace->buffer, decoder.bytes, size);
	int status;

	pt_clock_open(&decoder.clock, &config);
	memcpy(decoder.scratch + PT_LEAD_SIZE, decoder.bytes, size);
	config = pt_config_for(trace->buffer, decoder.scratch, PT_LEAD_SIZE + size);
	decoder.code = must(pt_insn_alloc_decoder(&config));
	pt_image_set_callback(pt_insn_get_image(decoder.code), read_code, flow);

	status = follow(&decoder, start_at_psb(&decoder, 0));
	while (status != -pte_eos) {
		lose_way(&decoder, error_text(-status));
		status = status == -ERROR_STEPS ? -pte_eos :
						  follow(&decoder, start_again(&decoder));
	}

	pt_insn_free_decoder(decoder.code);
	pt_clock_close(&decoder.clock);
	free(decoder.tips);
	free(decoder.scratch);
	free(decoder.bytes);
}
