// SPDX-License-Identifier: GPL-2.0
#include "code/x86/patch.h"

#define FEATURE_ALWAYS	(3 * 32 + 21)
#define FEATURE_XEN_PV	(8 * 32 + 16)	/* never: such a guest has no Intel PT */
#define ALT_NOT		0x10000
#define ALT_DIRECT_CALL	0x20000

/* CALL_LEAF is any function with no branches. Those that the code names are numbered after it. */
enum { CALL_AS_BUILT, CALL_NOTHING, CALL_LEAF, CALL_FUNCTIONS, CALL_MAX = 16 };

#define MOV_RSI		"\x48\xc7\xc6"
#define MOV_RDX		"\x48\xc7\xc2"
#define MOV_SIZE	7
#define MOV_REACH	(3 * MOV_SIZE)

#define LOAD		"\x48\x8b"
#define LOAD_SIZE	4
#define MODRM_NO_BASE	0xf8
#define MODRM_RDX	0x10
#define MODRM_OFFSET8	0x40

static __u8 *add_patch(struct text *text, __u64 site, size_t size, enum choice_kind kind, __u64 key,
		       unsigned int values)
{
	struct patch *patch;

	if (!size || !text_at(text, site, size))
		return NULL;
	patch = append(text->patches, text->nr_patches);
	*patch = (struct patch) {
		.site = site,
		.key = key,
		.kind = kind,
		.values = values,
		.size = size,
		.order = text->nr_patches,
	};
	patch->bytes = memset(must(malloc(size)), OP_NOP, size);
	return patch->bytes;
}

static void aim_branch(__u8 *bytes, __u64 address, __u64 target)
{
	__s32 distance = target - address - BRANCH_SIZE;

	memcpy(bytes + 1, &distance, sizeof(distance));
}

/* Other bytes can look like a branch, but hardly like one that lands in the text. */
static void move_branches(const struct text *text, __u8 *bytes, size_t size, __u64 from, __u64 to)
{
	for (size_t at = 0; at + BRANCH_SIZE <= size; at++) {
		__u64 target = branch_target(bytes + at, from + at);

		if ((bytes[at] != OP_CALL && bytes[at] != OP_JUMP &&
		     !(at && bytes[at - 1] == 0x0f && bytes[at] >> 4 == 8)) ||
		    target - from <= size || !text_at(text, target, 1))
			continue;
		aim_branch(bytes + at, to + at, target);
		at += BRANCH_SIZE - 1;
	}
}

/* Where an indirect call that is made direct finds its function, or 0. */
__u64 text_alternative_slot(const struct text *text, const struct alternative *alt)
{
	const __u8 *call = (__u8 *)text_at(text, alt->site, BRANCH_SIZE + 1);

	return call && (alt->flags & ALT_DIRECT_CALL) ? branch_target(call + 1, alt->site + 1) : 0;
}

void text_add_alternative(struct text *text, const struct alternative *alt)
{
	const char *code = text_at(text, alt->replacement, alt->replacement_size);
	bool direct = alt->flags & ALT_DIRECT_CALL;
	__u8 *bytes;

	*append(text->sites, text->nr_sites) = alt->site;
	if (alt->replacement_size && !code)
		return;
	if (direct && (!alt->function || alt->replacement_size != BRANCH_SIZE))
		return;
	bytes = add_patch(text, alt->site, MAX(alt->size, alt->replacement_size), CHOICE_FEATURE,
			  (__u16)alt->flags, alt->flags & ALT_NOT ? 1 << false : 1 << true);
	if (!bytes || !alt->replacement_size || (direct && alt->does_nothing))
		return;
	memcpy(bytes, code, alt->replacement_size);
	if (direct)
		aim_branch(bytes, alt->site, alt->function);
	else
		move_branches(text, bytes, alt->replacement_size, alt->replacement, alt->site);
}

/* The choice is whether @key is other than it was built. */
void text_add_static_key(struct text *text, __u64 site, __u64 target, __u64 key)
{
	const __u8 *old = (__u8 *)text_at(text, site, 1);
	size_t size;
	__u8 *bytes;

	*append(text->sites, text->nr_sites) = site;
	if (!old)
		return;
	size = *old == OP_JUMP8 || *old == 0x66 ? 2 : BRANCH_SIZE;
	bytes = add_patch(text, site, size, CHOICE_STATIC_KEY, key, 1 << true);
	if (!bytes || *old == OP_JUMP8 || *old == OP_JUMP)
		return;
	bytes[0] = size == BRANCH_SIZE ? OP_JUMP : OP_JUMP8;
	if (size == BRANCH_SIZE)
		aim_branch(bytes, site, target);
	else
		bytes[1] = target - site - size;
}

/* The choice, which the sites of one @key share, is whether @site had these bytes instead. */
void text_add_other_code(struct text *text, __u64 site, __u64 key, const char *code, size_t size)
{
	__u8 *bytes = add_patch(text, site, size, CHOICE_STATIC_KEY, key, 1 << true);

	if (bytes)
		memcpy(bytes, code, size);
}

/* A site is left to go by way of its trampoline, which takes no more trace. */
void text_add_static_call(struct text *text, __u64 site)
{
	const __u8 *old = (__u8 *)text_at(text, site, BRANCH_SIZE);

	*append(text->sites, text->nr_sites) = site;
	if (old && *old == OP_CALL)
		add_patch(text, site, BRANCH_SIZE, CHOICE_STATIC_CALL,
			  branch_target(old, site) - text->start, 1 << CALL_NOTHING);
}

static __u64 moved_value(const char *mov)
{
	__s32 value;

	memcpy(&value, mov + MOV_SIZE - sizeof(value), sizeof(value));
	return value;
}

static void add_function(struct text *text, __u64 trampoline, __u64 function, __u8 *next)
{
	__u8 *bytes;

	if (*next == CALL_MAX || !text_at(text, function, 1))
		return;
	bytes = add_patch(text, trampoline, BRANCH_SIZE, CHOICE_STATIC_CALL,
			  trampoline - text->start, 1 << (*next)++);
	if (bytes) {
		bytes[0] = OP_JUMP;
		aim_branch(bytes, trampoline, function);
	}
}

/* The offset in a "mov OFFSET(%reg), %rdx" next to the move at @mov, or -1. */
static int loaded_offset(const char *mov)
{
	const __u8 *at = (__u8 *)mov - MOV_SIZE - LOAD_SIZE;

	for (; at <= (__u8 *)mov + 2 * MOV_SIZE; at++) {
		if (memcmp(at, LOAD, strlen(LOAD)))
			continue;
		if ((at[2] & MODRM_NO_BASE) == MODRM_RDX)
			return 0;
		if ((at[2] & MODRM_NO_BASE) == (MODRM_RDX | MODRM_OFFSET8))
			return at[3] + sizeof(__u64) <= DRIVER_SIZE ? at[3] : -1;
	}
	return -1;
}

/* static_call_update() passes the trampoline as its second argument, and the function third. */
static void find_functions(struct text *text, const struct segment *in,
			   const struct trampolines *set, __u8 *next)
{
	const char *at = in->bytes + MOV_REACH, *mov;
	const char *end = in->bytes + (in->end - in->start) - MOV_REACH - MOV_SIZE;

	for (; (at = memmem(at, end - at, MOV_RSI, strlen(MOV_RSI))); at++) {
		const __u64 *found = bsearch(&(__u64){ moved_value(at) }, set->addresses, set->nr,
					     sizeof(*found), compare_u64);
		__u64 function;
		int offset;

		if (!found)
			continue;
		mov = memmem(at - MOV_REACH, 2 * MOV_REACH, MOV_RDX, strlen(MOV_RDX));
		if (mov)
			add_function(text, *found, moved_value(mov), &next[found - set->addresses]);

		offset = loaded_offset(at);
		for (size_t i = 0; i < set->nr_drivers && offset >= 0; i++) {
			memcpy(&function, set->drivers[i] + offset, sizeof(function));
			add_function(text, *found, function, &next[found - set->addresses]);
		}
	}
}

/* Before the text is moved. This sorts the addresses. */
void text_add_trampolines(struct text *text, struct trampolines *set)
{
	__u8 *next;

	if (!set->nr)
		return;
	qsort(set->addresses, set->nr, sizeof(*set->addresses), compare_u64);
	for (size_t i = 0; i < set->nr; i++) {
		__u64 address = set->addresses[i];
		__u8 *bytes = add_patch(text, address, 1, CHOICE_STATIC_CALL, address - text->start,
					1 << CALL_NOTHING | 1 << CALL_LEAF);

		*append(text->sites, text->nr_sites) = address;
		if (bytes)
			*bytes = OP_RETURN;
	}
	next = memset(must(malloc(set->nr)), CALL_FUNCTIONS, set->nr);
	for (size_t i = 0; i < text->nr_segments; i++)
		find_functions(text, &text->segments[i], set, next);
	free(next);
}

static int compare_choices(const void *a, const void *b)
{
	const struct patch *x = a, *y = b;

	return compare(x->kind, y->kind) ?: compare(x->key, y->key);
}

static int compare_sites(const void *a, const void *b)
{
	return compare(((const struct patch *)a)->site, ((const struct patch *)b)->site);
}

static int compare_patches(const void *a, const void *b)
{
	return compare_sites(a, b) ?:
	       compare(((const struct patch *)a)->order, ((const struct patch *)b)->order);
}

/* The first patch of @site, or NULL. The others follow it. */
const struct patch *text_find_patch(const struct text *text, __u64 site)
{
	const struct patch *patch = bsearch(&(struct patch){ .site = site }, text->patches,
					    text->nr_patches, sizeof(*patch), compare_sites);

	while (patch && patch > text->patches && patch[-1].site == site)
		patch--;
	return patch;
}

/* Of the patches that apply to a site, the last one wins. */
static void write_site(struct text *text, const struct patch *first)
{
	const struct patch *patch, *end = text->patches + text->nr_patches;
	char *at = text_at(text, first->site, first->room);

	memcpy(at, first->original, first->room);
	for (patch = first; patch < end && patch->site == first->site; patch++) {
		if (!(patch->values & 1 << text->choices[patch->choice].value))
			continue;
		memset(at, OP_NOP, first->room);
		memcpy(at, patch->bytes, patch->size);
	}
}

void text_choose(struct text *text, size_t index, unsigned int value)
{
	struct choice *choice = &text->choices[index];

	choice->value = value;
	for (size_t i = 0; i < choice->nr_sites; i++)
		write_site(text, choice->sites[i]);
}

/* Every CPU with Intel PT has these, though a boot parameter can hide them. */
static const __u16 usual_features[] = {
	1 * 32 + 27,	/* RDTSCP */
	3 * 32 + 16,	/* REP_GOOD */
	4 * 32 + 23,	/* POPCNT */
	4 * 32 + 26,	/* XSAVE */
	9 * 32 + 0,	/* FSGSBASE */
	9 * 32 + 9,	/* ERMS */
	9 * 32 + 20,	/* SMAP */
	10 * 32 + 0,	/* XSAVEOPT */
};

static bool is_usual(const struct text *text, const struct patch *patch)
{
	for (size_t i = 0; i < ARRAY_SIZE(usual_features); i++)
		if (patch->kind == CHOICE_FEATURE && patch->key == usual_features[i])
			return true;
	for (size_t i = 0; i < TURNED_KEYS; i++)
		if (patch->kind == CHOICE_STATIC_KEY && patch->key == text->turned_keys[i])
			return true;
	return false;
}

static void first_guess(const struct text *text, struct choice *choice, const struct patch *patch)
{
	const __u8 *trampoline = (__u8 *)text_at(text, text->start + patch->key, 1);

	choice->kind = patch->kind;
	if (patch->kind == CHOICE_STATIC_CALL) {
		choice->nr_values = CALL_FUNCTIONS;
		if (trampoline && *trampoline == OP_RETURN)
			choice->value = CALL_NOTHING;
	} else if (patch->kind == CHOICE_FEATURE &&
		   (patch->key == FEATURE_ALWAYS || patch->key == FEATURE_XEN_PV)) {
		choice->value = patch->key == FEATURE_ALWAYS;
	} else {
		choice->nr_values = 2;
		choice->value = is_usual(text, patch);
	}
}

static void list_choices(struct text *text)
{
	struct patch *patch;
	struct choice *choice;

	qsort(text->patches, text->nr_patches, sizeof(*text->patches), compare_choices);
	for (patch = text->patches; patch < text->patches + text->nr_patches; patch++) {
		if (patch == text->patches || compare_choices(patch - 1, patch))
			first_guess(text, append(text->choices, text->nr_choices), patch);
		patch->choice = text->nr_choices - 1;
		choice = &text->choices[patch->choice];
		while (patch->kind == CHOICE_STATIC_CALL && patch->values >> choice->nr_values)
			choice->nr_values++;
	}
}

/*
 * Once all are added: make a first guess at each choice. The sites that are @known, in
 * order of address, stay as they are.
 */
void text_apply_patches(struct text *text, const __u64 *known, size_t nr_known)
{
	struct patch *first = NULL, *end = text->patches;

	sort(text->sites, text->nr_sites, sizeof(*text->sites), compare_u64);
	for (size_t i = 0; i < text->nr_patches; i++) {
		if (bsearch(&text->patches[i].site, known, nr_known, sizeof(*known), compare_u64))
			free(text->patches[i].bytes);
		else
			*end++ = text->patches[i];
	}
	text->nr_patches = end - text->patches;
	if (!text->nr_patches)
		return;
	list_choices(text);
	qsort(text->patches, text->nr_patches, sizeof(*text->patches), compare_patches);

	for (struct patch *patch = text->patches; patch < end; patch++) {
		struct choice *choice = &text->choices[patch->choice];

		if (!first || first->site != patch->site)
			first = patch;
		first->room = MAX(first->room, patch->size);
		*append(choice->sites, choice->nr_sites) = first;
	}
	for (first = text->patches; first < end; first++) {
		if (!first->room)
			continue;
		first->original = must(malloc(first->room));
		memcpy(first->original, text_at(text, first->site, first->room), first->room);
		write_site(text, first);
	}
}

void text_free_patches(struct text *text)
{
	for (size_t i = 0; i < text->nr_patches; i++) {
		free(text->patches[i].bytes);
		free(text->patches[i].original);
	}
	for (size_t i = 0; i < text->nr_choices; i++)
		free(text->choices[i].sites);
	free(text->patches);
	free(text->choices);
	free(text->sites);
}

bool text_is_site(const struct text *text, __u64 address)
{
	return text->nr_sites &&
	       bsearch(&address, text->sites, text->nr_sites, sizeof(address), compare_u64);
}

/* What ftrace does to each call of __fentry__ before the code first runs. */
void text_remove_call(struct text *text, __u64 address)
{
	static const char nop[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	char *at = text_at(text, address, sizeof(nop));

	if (at && *at == '\xe8')
		memcpy(at, nop, sizeof(nop));
}

/*
 * To where KASLR put it in another boot. Branches within the kernel are relative.
 * False if it cannot lie there.
 */
bool text_move(struct text *text, __u64 start)
{
	__u64 shift = start - text->start;

	if (shift % TEXT_PAGE)
		return false;
	for (size_t i = 0; i < text->nr_segments; i++)
		if (text->segments[i].end + shift <= text->segments[i].start + shift)
			return false;

	text->start += shift;
	text->end += shift;
	for (size_t i = 0; i < text->nr_segments; i++) {
		text->segments[i].start += shift;
		text->segments[i].end += shift;
	}
	for (size_t i = 0; i < text->nr_sites; i++)
		text->sites[i] += shift;
	for (size_t i = 0; i < text->nr_patches; i++)
		text->patches[i].site += shift;
	for (size_t i = 0; i < ARRAY_SIZE(text->paravirt_ops); i++)
		text->paravirt_ops[i] += text->paravirt_ops[i] ? shift : 0;
	for (size_t i = 0; i < text->symbols.nr; i++)
		text->symbols.list[i].start += shift;
	return true;
}
