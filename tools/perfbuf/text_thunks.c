// SPDX-License-Identifier: GPL-2.0
/*
 * To mitigate Indirect Target Selection, x86 makes some indirect branches go by
 * thunks that it generates. Their pages have no symbol and belong to no module,
 * so only the branches that lead there show them.
 */
#include "text.h"

#define SIGN		" its_return_thunk\n"	/* a kernel without this makes none */
#define HALF_LINE	32			/* the first of each cache line stays empty */
#define OP_INT3		0xcc
#define OP_REX_B	0x41
#define AREA_ALIGNMENT	BIT_ULL(29)		/* of the modules' area */
#define AREA_START	BIT_ULL(24)		/* so much of it may be taken at boot */

static bool starts_with_thunk(const __u8 *bytes)
{
	for (int i = 0; i < HALF_LINE; i++)
		if (*bytes++ != OP_INT3)
			return false;
	bytes += *bytes == OP_REX_B;

	/* jmp *%reg; int3 */
	return bytes[0] == 0xff && (bytes[1] & 0xf8) == 0xe0 && bytes[2] == OP_INT3;
}

/*
 * Other bytes look like a call or a jump too, so most of these are wrong, and each
 * costs a read. The kernel makes its own thunks at boot, and so at the start of the
 * modules' area, which rules out nearly all of the wrong ones.
 */
static size_t list_targets(const struct text *text, __u64 **pages)
{
	size_t nr = 0;

	for (size_t i = 0; i < text->nr_segments; i++) {
		const struct segment *in = &text->segments[i];

		for (__u64 at = 0; at + BRANCH_SIZE <= in->end - in->start; at++) {
			const __u8 *bytes = (__u8 *)in->bytes + at;
			__u64 target;

			if (*bytes != OP_CALL && *bytes != OP_JUMP)
				continue;
			target = branch_target(bytes, in->start + at);
			if (in->start < text->end && target % AREA_ALIGNMENT >= AREA_START)
				continue;
			if (target >= text->end && (target & HALF_LINE) &&
			    !text_at(text, target, 1))
				*append(*pages, nr) = target & -TEXT_PAGE;
		}
	}
	if (nr)
		qsort(*pages, nr, sizeof(**pages), compare_addresses);
	return nr;
}

/* Once the rest of the text has been read. */
void text_add_thunks(struct text *text, text_reader *read, void *context)
{
	__u8 bytes[TEXT_PAGE];
	__u64 *pages = NULL;
	size_t nr;

	text_flush(text);
	if (!strstr(text->symbols, SIGN))
		return;
	nr = list_targets(text, &pages);
	for (size_t i = 0; i < nr; i++) {
		if ((i && pages[i] == pages[i - 1]) ||
		    !read(context, bytes, pages[i], 2 * HALF_LINE) || !starts_with_thunk(bytes) ||
		    !read(context, bytes, pages[i], TEXT_PAGE) ||
		    !text_add_range(text, pages[i], TEXT_PAGE))
			continue;
		text->segments[text->nr_segments - 1].bytes =
			memcpy(must(malloc(TEXT_PAGE)), bytes, TEXT_PAGE);
		text_add_symbol(text, pages[i], 't', "its_thunks", NULL);
	}
	free(pages);
	text_allocate(text);
}
