// SPDX-License-Identifier: GPL-2.0
/* Keeping a kernel's code and symbols, wherever they came from. */
#include <elf.h>

#include "text.h"

#define RANGE_MAX	BIT_ULL(30)
#define TEXT_MAX	(2ULL << 30)	/* what a call can reach */

void text_init(struct text *text)
{
	*text = (struct text){};
	text->symbols_file = must(open_memstream(&text->symbols, &text->symbols_size));
	text->modules_file = must(open_memstream(&text->modules, &text->modules_size));
}

/* Start afresh, before any patch has been added. */
void text_discard(struct text *text)
{
	for (size_t i = 0; i < text->nr_segments; i++)
		free(text->segments[i].bytes);
	fclose(text->symbols_file);
	fclose(text->modules_file);
	free(text->segments);
	free(text->sites);
	free(text->symbols);
	free(text->modules);
	text_init(text);
}

int compare_addresses(const void *a, const void *b)
{
	return compare(*(const __u64 *)a, *(const __u64 *)b);
}

bool text_is_site(const struct text *text, __u64 address)
{
	return text->nr_sites &&
	       bsearch(&address, text->sites, text->nr_sites, sizeof(address), compare_addresses);
}

/* After symbols, modules or sites have been added */
void text_flush(struct text *text)
{
	if (fflush(text->symbols_file) || fflush(text->modules_file))
		must(NULL);
	if (text->nr_sites)
		qsort(text->sites, text->nr_sites, sizeof(*text->sites), compare_addresses);
}

/* perf would pass on to the terminal whatever a dump has for a name. */
static void put_word(FILE *file, const char *word)
{
	do {
		putc_unlocked(*word > ' ' && *word < 0x7f ? *word : '?', file);
	} while (*word && *++word);
}

/* Such a symbol only marks a region. perf may prefer it to the function at the same address. */
bool text_is_label(const char *name)
{
	static const char * const endings[] = { "_text_start", "_text_end", "_thunk_array" };
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(endings) && !strncmp(name, "__", 2); i++)
		if (length > strlen(endings[i]) &&
		    !strcmp(name + length - strlen(endings[i]), endings[i]))
			return true;
	return false;
}

void text_add_symbol(struct text *text, __u64 address, char type, const char *name,
		     const char *module)
{
	if (text_is_label(name))
		return;
	fprintf(text->symbols_file, "%016llx %c ", address, type);
	put_word(text->symbols_file, name);
	if (module) {
		fputs("\t[", text->symbols_file);
		put_word(text->symbols_file, module);
		fputs("]", text->symbols_file);
	}
	fputs("\n", text->symbols_file);
}

void text_add_module(struct text *text, const char *name, __u64 start, __u64 size)
{
	if (!text_add_range(text, start, size))
		return;
	put_word(text->modules_file, name);
	fprintf(text->modules_file, " %llu 0 - Live 0x%016llx\n", size, start);
}

/* Ask text_allocate() for room. False if the range cannot be code. */
bool text_add_range(struct text *text, __u64 start, __u64 size)
{
	if (!start || !size || size > RANGE_MAX || start + size + TEXT_PAGE < start)
		return false;
	*append(text->segments, text->nr_segments) =
		(struct segment){ start & -TEXT_PAGE, roundup(start + size, TEXT_PAGE), NULL };
	return true;
}

static int compare_segments(const void *a, const void *b)
{
	return compare(((const struct segment *)a)->start, ((const struct segment *)b)->start);
}

/* Merge the ranges and give them memory. What was there stays, and the rest is zero. */
void text_allocate(struct text *text)
{
	struct segment *old = text->segments;
	size_t nr = text->nr_segments;
	__u64 total = 0;

	if (!nr)
		return;
	qsort(old, nr, sizeof(*old), compare_segments);
	text->segments = NULL;
	text->nr_segments = 0;
	for (size_t first = 0, last; first < nr; first = last) {
		struct segment new = old[first];

		for (last = first + 1; last < nr && old[last].start <= new.end; last++)
			new.end = MAX(new.end, old[last].end);
		total += new.end - new.start;
		if (total > TEXT_MAX)
			die("the kernel's text is said to be over %llu bytes long", TEXT_MAX);
		if (!new.bytes || last > first + 1) {
			new.bytes = must(calloc(1, new.end - new.start));
			for (const struct segment *part = old + first; part < old + last; part++) {
				if (part->bytes)
					memcpy(new.bytes + (part->start - new.start), part->bytes,
					       part->end - part->start);
				free(part->bytes);
			}
		}
		*append(text->segments, text->nr_segments) = new;
	}
	free(old);
}

/* NULL unless all @size bytes are there. */
char *text_at(const struct text *text, __u64 address, __u64 size)
{
	for (size_t i = 0; i < text->nr_segments; i++) {
		const struct segment *in = &text->segments[i];

		if (in->bytes && address >= in->start && address < in->end)
			return size <= in->end - address ? in->bytes + (address - in->start) : NULL;
	}
	return NULL;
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
	char *line, *rest, digits[17];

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
	text_flush(text);
	for (line = text->symbols; *line; line = strchr(rest, '\n') + 1) {
		sprintf(digits, "%016llx", strtoull(line, &rest, 16) + shift);
		memcpy(line, digits, sizeof(digits) - 1);
	}
	return true;
}

bool notes_have_build_id(const void *notes, size_t size, const struct perfbuf_buffer *of)
{
	Elf64_Nhdr note;

	for (__u64 at = 0; at + sizeof(note) <= size;) {
		__u64 name = at + sizeof(note), id;

		memcpy(&note, notes + at, sizeof(note));
		id = name + roundup((__u64)note.n_namesz, 4);
		at = id + roundup((__u64)note.n_descsz, 4);
		if (at <= size && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    !memcmp(notes + name, "GNU", 4))
			return note.n_descsz && note.n_descsz <= of->desc.build_id_size &&
			       !memcmp(notes + id, of->desc.build_id, note.n_descsz);
	}
	return false;
}
