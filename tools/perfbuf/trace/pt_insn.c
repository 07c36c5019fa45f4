// SPDX-License-Identifier: GPL-2.0
/* libipt reads code only where a trace leads it, so this makes one up that leads there. */
#include "trace/pt_insn.h"

#define BLOCK_BITS	14
#define BLOCK_SIZE_MAX	61

/* Instructions of which only the last may be a branch */
struct block {
	__u64 start;
	struct insn last;
	__u8 mode, size, last_offset;
	char bytes[BLOCK_SIZE_MAX];
};

struct block_cache {
	struct block blocks[1 << BLOCK_BITS];
};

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

struct block_cache *block_cache_new(void)
{
	return xcalloc(1, sizeof(struct block_cache));
}

static int read_block(struct insn_reader *reader, struct block *block, __u64 start, __u8 mode)
{
	int error = insn_read(reader, start, mode, &block->last);
	struct insn insn;

	block->size = 0;
	if (error)
		return error;
	block->last_offset = 0;
	while (block->last.kind == BRANCH_NONE &&
	       !insn_read(reader, block->last.next, mode, &insn) &&
	       insn.next - start <= BLOCK_SIZE_MAX) {
		block->last_offset = block->last.next - start;
		block->last = insn;
	}
	block->start = start;
	block->mode = mode;
	block->size = reader->read(reader->context, block->bytes, start, block->last.next - start);
	return 0;
}

int insn_skip_to_branch(struct insn_reader *reader, struct block_cache *cache, __u64 *address,
			__u8 mode, struct insn *insn)
{
	struct block *block = &cache->blocks[*address * 0x9e3779b97f4a7c15 >> (64 - BLOCK_BITS)];
	char bytes[BLOCK_SIZE_MAX];

	if (!block->size || block->start != *address || block->mode != mode ||
	    reader->read(reader->context, bytes, *address, block->size) != block->size ||
	    memcmp(bytes, block->bytes, block->size)) {
		int error = read_block(reader, block, *address, mode);

		if (error)
			return error;
	}
	*address += block->last_offset;
	*insn = block->last;
	return 0;
}
