// SPDX-License-Identifier: GPL-2.0
#include "code/x86/generated.h"
#include "code/x86/insn.h"

#define ITS_SIGN	"its_return_thunk"	/* a kernel without this makes no thunks */
#define HALF_LINE	32			/* the first of each cache line stays empty */
#define OP_REX_B	0x41
#define AREA_ALIGNMENT	BIT_ULL(29)		/* of the modules' area */
#define AREA_START	BIT_ULL(24)		/* so much of it may be taken at boot */
#define AREA_FIXED	0xffffffffa0000000ULL	/* where it is without KASLR */
#define AREA_RANDOM	0xffffffffc0000000ULL

static void add_pages(struct text *text, __u64 start, const void *bytes, size_t size,
		      const char *name)
{
	if (!text_add_range(text, start, size))
		return;
	text_allocate(text);
	if (text_at(text, start, size))
		memcpy(text_at(text, start, size), bytes, size);
	symbols_add(&text->symbols, start, 't', name, NULL)->size = size;
}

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
	sort(*pages, nr, sizeof(**pages), compare_u64);
	return nr;
}

void text_add_thunks(struct text *text, const struct kernel_memory *memory)
{
	__u64 *pages __free(free) = NULL;
	size_t nr = symbols_address_of(&text->symbols, ITS_SIGN) ? list_targets(text, &pages) : 0;
	__u8 bytes[TEXT_PAGE];

	for (size_t i = 0; i < nr; i++)
		if ((!i || pages[i] != pages[i - 1]) &&
		    memory->read(memory->context, bytes, pages[i], 2 * HALF_LINE) &&
		    starts_with_thunk(bytes) &&
		    memory->read(memory->context, bytes, pages[i], TEXT_PAGE))
			add_pages(text, pages[i], bytes, TEXT_PAGE, "its_thunks");
}

/* Only in the modules' area: the code that the kernel freed after boot is data by now. */
bool text_may_lack(const struct text *text, __u64 address)
{
	bool fixed = text->end < AREA_FIXED - AREA_ALIGNMENT / 2;

	return address >= (fixed ? AREA_FIXED : AREA_RANDOM) && !text_at(text, address, 1);
}

/* It ends in the first page that has padding after it. Memory that was freed reads as zero. */
bool text_add_generated(struct text *text, const struct kernel_memory *memory, __u64 address)
{
	char *bytes __free(free) = must(malloc(GENERATED_MAX));
	size_t into = address % TEXT_PAGE, size = 0, length;
	__u64 start = address - into;

	do {
		if (!memory->read(memory->context, bytes + size, start + size, TEXT_PAGE))
			return false;
		size += TEXT_PAGE;
		length = length_before_padding(bytes + into, size - into);
	} while (length == size - into && size < GENERATED_MAX);
	if (length)
		add_pages(text, start, bytes, size, "generated_code");
	return length;
}
