// SPDX-License-Identifier: GPL-2.0
#include "code/x86/patch.h"

#define RANGE_MAX	BIT_ULL(30)
#define TEXT_MAX	(2ULL << 30)	/* what a call can reach */

void text_discard(struct text *text)
{
	for (size_t i = 0; i < text->nr_segments; i++)
		free(text->segments[i].bytes);
	for (size_t i = 0; i < text->nr_modules; i++)
		free(text->modules[i].name);
	for (size_t i = 0; i < text->nr_module_files; i++)
		free(text->module_files[i]);
	free(text->segments);
	free(text->modules);
	free(text->module_files);
	text_free_patches(text);
	symbols_free(&text->symbols);
	*text = (struct text){};
}

void text_add_module(struct text *text, const char *name, __u64 start, __u64 size)
{
	if (text_add_range(text, start, size))
		*append(text->modules, text->nr_modules) =
			(struct text_module){ xstrdup(name), start, size };
}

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
		if (total > TEXT_MAX) {
			if (!text->too_long)
				pr_warn("the kernel's text is said to be over %llu bytes long",
					TEXT_MAX);
			text->too_long = true;
			break;
		}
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

static int compare_to_segment(const void *key, const void *element)
{
	const struct segment *segment = element;
	const __u64 *address = key;

	return *address < segment->start ? -1 : *address >= segment->end;
}

char *text_from(const struct text *text, __u64 address, size_t *room)
{
	size_t nr = text->nr_segments;
	const struct segment *in;

	/* Ranges that wait for text_allocate() come last, in any order. */
	while (nr && !text->segments[nr - 1].bytes)
		nr--;
	in = nr ? bsearch(&address, text->segments, nr, sizeof(*in), compare_to_segment) : NULL;
	*room = in ? in->end - address : 0;
	return in ? in->bytes + (address - in->start) : NULL;
}

char *text_at(const struct text *text, __u64 address, __u64 size)
{
	size_t room;
	char *code = text_from(text, address, &room);

	return size <= room ? code : NULL;
}

static __u64 measure(const struct text *text, __u64 start)
{
	size_t room;
	const char *code = text_from(text, start, &room);

	return code ? length_before_padding(code, MIN(room, GENERATED_MAX)) : 0;
}

static bool are_neighbours(const struct symbol *a, const struct symbol *b)
{
	/* Code with no name can lie between two BPF programs. */
	if (a->module && b->module)
		return !strcmp(a->module, b->module) && strcmp(a->module, "bpf");
	return !a->module && !b->module && !b->size;
}

void text_index_symbols(struct text *text)
{
	struct symbols *symbols = &text->symbols;

	symbols_sort(symbols);
	for (struct symbol *each = symbols->list; each < symbols->list + symbols->nr; each++) {
		if (each->size)
			continue;
		if (each + 1 < symbols->list + symbols->nr && are_neighbours(each, each + 1))
			each->size = each[1].start - each->start;
		else if (each->start >= text->start && each->start < text->end)
			each->size = text->end - each->start;
		else
			each->size = measure(text, each->start);
	}
}
