/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ways in which an x86 kernel can have patched its text. Its tables give the
 * sites and the possible code. Which code a site got hangs on a choice that it
 * shares with others: a CPU feature, a static key or the target of a static call.
 */
#ifndef PERFBUF_CODE_X86_PATCH_H
#define PERFBUF_CODE_X86_PATCH_H

#include "code/text.h"
#include "code/x86/insn.h"

enum choice_kind { CHOICE_FEATURE, CHOICE_STATIC_KEY, CHOICE_STATIC_CALL };

/* The code that a site has for some values of a choice */
struct patch {
	__u64 site, key;
	enum choice_kind kind;
	unsigned int values;		/* a bit for each */
	size_t size, order;
	__u8 *bytes;
	size_t choice;

	/* In the first patch of a site */
	size_t room;
	__u8 *original;
};

struct choice {
	enum choice_kind kind;
	unsigned int value;
	unsigned int nr_values;		/* 0 if there is no doubt */
	const struct patch **sites;
	size_t nr_sites;
};

#define ALTERNATIVE_SIZE	14
#define STATIC_KEY_SIZE		16
#define STATIC_CALL_SIZE	8

struct alternative {
	__u64 site, replacement;
	__u32 flags;			/* and the feature */
	__u8 size, replacement_size;
	__u64 function;			/* that its slot holds, or 0 */
	bool does_nothing;		/* that function */
};

/* All but the addresses, from an entry of the kernel's table */
static inline struct alternative alternative_of(const char *entry)
{
	struct alternative alt = { .size = entry[12], .replacement_size = entry[13] };

	memcpy(&alt.flags, entry + 8, sizeof(alt.flags));
	return alt;
}

/* Static calls, and the starts of the structures that they can take their functions from */
#define DRIVER_SIZE		128

struct trampolines {
	__u64 *addresses;
	size_t nr;
	const char **drivers;
	size_t nr_drivers;
};

/* The code that these name has to be in the text. */
__u64 text_alternative_slot(const struct text *text, const struct alternative *alt);
void text_add_alternative(struct text *text, const struct alternative *alt);
void text_add_static_key(struct text *text, __u64 site, __u64 target, __u64 key);
void text_add_other_code(struct text *text, __u64 site, __u64 key, const char *code, size_t size);
void text_add_static_call(struct text *text, __u64 site);
void text_add_trampolines(struct text *text, struct trampolines *set);
void text_apply_patches(struct text *text, const __u64 *known, size_t nr_known);
const struct patch *text_find_patch(const struct text *text, __u64 site);
void text_choose(struct text *text, size_t index, unsigned int value);
void text_free_patches(struct text *text);
bool text_is_site(const struct text *text, __u64 address);
void text_remove_call(struct text *text, __u64 address);
bool text_move(struct text *text, __u64 start);

#endif /* PERFBUF_CODE_X86_PATCH_H */
