// SPDX-License-Identifier: GPL-2.0
#include "code/dump.h"

static void add_symbol(void *text, __u64 address, char type, const char *name, const char *module)
{
	symbols_add(&((struct text *)text)->symbols, address, type, name, module);
}

static void add_module(void *text, const char *name, __u64 start, __u64 size)
{
	text_add_module(text, name, start, size);
}

/* Zeros would decode as instructions, so a page that is missing must be no part of a segment. */
static __u64 read_pages(struct text *text, struct perfbuf_dump *dump)
{
	struct segment *wanted = text->segments;
	size_t nr = text->nr_segments;
	__u64 missing = 0;

	text->segments = NULL;
	text->nr_segments = 0;
	for (const struct segment *in = wanted; in < wanted + nr; in++) {
		for (__u64 start = in->start, end; start < in->end; start = end + TEXT_PAGE) {
			for (end = start; end < in->end; end += TEXT_PAGE)
				if (perfbuf_dump_read(dump, in->bytes + (end - start), end,
						      TEXT_PAGE))
					break;
			missing += end < in->end ? TEXT_PAGE : 0;
			if (end > start)
				*append(text->segments, text->nr_segments) = (struct segment) {
					start, end,
					memcpy(must(malloc(end - start)), in->bytes, end - start)
				};
		}
		free(in->bytes);
	}
	free(wanted);
	return missing;
}

static bool read_dump(void *dump, void *to, __u64 address, size_t size)
{
	return !perfbuf_dump_read(dump, to, address, size);
}

void text_name_from_dump(struct text *text, struct perfbuf_dump *dump)
{
	const struct perfbuf_dump_visitor visitor = {
		.symbol = add_symbol,
		.module = add_module,
		.context = text,
	};

	text->start = dump->text_start;
	text->end = dump->text_end;

	/* perf places the text by this symbol, and can do without the others. */
	symbols_add(&text->symbols, text->start, 'T', "_text", NULL);
	if (perfbuf_dump_kallsyms(dump, &visitor))
		pr_warn("%s: %s", dump->path, perfbuf_error());
	if (perfbuf_dump_modules(dump, &visitor))
		pr_warn("%s: %s", dump->path, perfbuf_error());
}

char *text_from_dump(struct text *text, struct perfbuf_dump *dump, struct kernel_memory *memory)
{
	__u64 missing;

	if (!text_add_range(text, dump->text_start, dump->text_end - dump->text_start))
		return xasprintf("its bounds in the dump are damaged");

	text_name_from_dump(text, dump);
	text_allocate(text);
	missing = read_pages(text, dump);
	if (!text->nr_segments)
		return xasprintf("it is missing from the dump");
	*memory = (struct kernel_memory){ .read = read_dump, .context = dump };
	text_add_thunks(text, memory);
	if (missing)
		pr_warn("%s: %llu bytes of the kernel's text are missing from the dump",
			dump->path, missing);
	return NULL;
}
