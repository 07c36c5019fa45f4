// SPDX-License-Identifier: GPL-2.0
/* libipt reads code only where a trace leads it, so this makes one up that leads there. */
#include "trace/pt_insn.h"

static int read_code(uint8_t *to, size_t size, const struct pt_asid *asid, uint64_t ip, void *data)
{
	const struct insn_reader *reader = data;

	return (int)reader->read(reader->context, to, ip, size) ?: -pte_nomap;
}

void insn_reader_open(struct insn_reader *reader, code_reader *read, void *context)
{
	const struct pt_config config = {
		.size = sizeof(config), .begin = reader->lead, .end = reader->lead + PT_LEAD_SIZE
	};

	*reader = (struct insn_reader){ .read = read, .context = context };
	reader->decoder = must(pt_insn_alloc_decoder(&config));
	pt_image_set_callback(pt_insn_get_image(reader->decoder), read_code, reader);
}

void insn_reader_close(struct insn_reader *reader)
{
	pt_insn_free_decoder(reader->decoder);
}

static void lead_to(struct insn_reader *reader, __u64 address, __u8 mode)
{
	struct pt_event event;
	int status;

	if (reader->has_next && reader->next.ip == address && reader->next.mode == mode)
		return;
	reader->next = (struct tip){ .ip = address, .mode = mode };
	pt_make_lead(reader->lead, &reader->next);
	status = pt_insn_sync_set(reader->decoder, 0);
	while (status >= 0 && (status & pts_event_pending))
		status = pt_insn_event(reader->decoder, &event, sizeof(event));
}

int insn_read(struct insn_reader *reader, __u64 address, __u8 mode, struct insn *insn)
{
	struct pt_insn raw = {};
	__s32 distance;
	int status;

	lead_to(reader, address, mode);
	status = pt_insn_next(reader->decoder, &raw, sizeof(raw));
	reader->next.ip = address + raw.size;
	reader->has_next = status >= 0 && raw.iclass == ptic_other;
	if (raw.iclass == ptic_error)
		return status == -pte_nomap ? status : -pte_bad_insn;

	insn->next = address + raw.size;
	insn->kind = insn_branch_kind(raw.raw, raw.size, mode == PT_MODE_64, &distance);
	insn->halts = raw.raw[0] == OP_HALT;
	insn->target = insn->next + distance;
	insn->far = raw.iclass != ptic_call && raw.iclass != ptic_return &&
		    raw.iclass != ptic_jump && raw.iclass != ptic_cond_jump;
	insn->direct = distance != DISTANCE_NONE && insn->kind != BRANCH_JCC;
	return 0;
}
