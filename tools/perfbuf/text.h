/* SPDX-License-Identifier: GPL-2.0 */
/* A kernel's code and its symbols, and the places that they can be had from. */
#ifndef PERFBUF_TEXT_H
#define PERFBUF_TEXT_H

#include "main.h"

#define TEXT_PAGE	4096ULL
#define TURNED_KEYS	3

#define OP_CALL		0xe8
#define OP_JUMP		0xe9
#define BRANCH_SIZE	5

static inline __u64 branch_target(const __u8 *bytes, __u64 address)
{
	__s32 distance;

	memcpy(&distance, bytes + 1, sizeof(distance));
	return address + BRANCH_SIZE + distance;
}

struct segment {
	__u64 start, end;
	char *bytes;
};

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

struct text {
	__u64 start, end;		/* _text and _etext */
	struct segment *segments;
	size_t nr_segments;
	__u64 exact_after;		/* the time from which it is just what ran */
	__u64 *sites;			/* that may have been patched, in a way not known */
	size_t nr_sites;
	struct patch *patches;		/* how they may have been */
	size_t nr_patches;
	struct choice *choices;
	size_t nr_choices;
	__u64 turned_keys[TURNED_KEYS];	/* static keys that nearly every boot turns */
	const char **module_files;	/* that were read for it */
	size_t nr_module_files;

	/* In the formats of /proc/kallsyms and /proc/modules; current after text_flush() */
	char *symbols, *modules;
	size_t symbols_size, modules_size;
	FILE *symbols_file, *modules_file;
};

/* text.c */
int compare_addresses(const void *a, const void *b);
void text_init(struct text *text);
void text_discard(struct text *text);
void text_flush(struct text *text);
bool text_is_label(const char *name);
void text_add_symbol(struct text *text, __u64 address, char type, const char *name,
		     const char *module);
void text_add_module(struct text *text, const char *name, __u64 start, __u64 size);
bool text_add_range(struct text *text, __u64 start, __u64 size);
void text_allocate(struct text *text);
char *text_at(const struct text *text, __u64 address, __u64 size);
bool text_is_site(const struct text *text, __u64 address);
void text_remove_call(struct text *text, __u64 address);
bool notes_have_build_id(const void *notes, size_t size, const struct perfbuf_buffer *of);
bool text_move(struct text *text, __u64 start);

/* These return what went wrong, or NULL. */
char *text_from_kcore(struct text *text, bool modules);
char *text_from_dump(struct text *text, struct perfbuf_dump *dump);
char *text_from_vmlinux(struct text *text, const char *path, const struct perfbuf_buffer *of);

/* text_patch.c: the code that these name has to be in the text. */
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

__u64 text_alternative_slot(const struct text *text, const struct alternative *alt);
void text_add_alternative(struct text *text, const struct alternative *alt);
void text_add_static_key(struct text *text, __u64 site, __u64 target, __u64 key);
void text_add_other_code(struct text *text, __u64 site, const char *code, size_t size);
void text_add_static_call(struct text *text, __u64 site);
void text_add_trampolines(struct text *text, struct trampolines *set);
void text_apply_patches(struct text *text, bool (*known)(__u64 site));
const struct patch *text_find_patch(const struct text *text, __u64 site);
void text_choose(struct text *text, size_t index, unsigned int value);

/* pt_infer.c */
bool pt_infer_patches(const struct perfbuf_log *log, struct text *to_patch);

/* text_kcore.c */
bool is_this_build(const struct perfbuf_buffer *buffer);
void for_running_modules(void (*visit)(const char *name, __u64 start, __u64 size));

/* text_thunks.c */
typedef bool text_reader(void *context, void *to, __u64 address, size_t size);
void text_add_thunks(struct text *text, text_reader *read, void *context);

/* text_module.c */
void text_load_modules(struct text *text, const struct perfbuf_log *log, const char *directory);

#endif /* PERFBUF_TEXT_H */
