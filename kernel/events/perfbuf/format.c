// SPDX-License-Identifier: GPL-2.0
/*
 * A sealed record poses as a tracepoint's, so that perf and libtraceevent can print it.
 */
#include <linux/perf_log.h>
#include <linux/seq_buf.h>
#include <linux/slab.h>

static void print_field(struct seq_buf *s, const char *type, const char *name, unsigned int offset,
			unsigned int size)
{
	seq_buf_printf(s, "\tfield:%s %s;\toffset:%u;\tsize:%u;\tsigned:%d;\n", type, name, offset,
		       size, !strcmp(type, "int"));
}

/* Numbers of things are decimal, registers are not. */
static void print_all(struct seq_buf *s, const struct perf_log_field *fields)
{
	const struct perf_log_field *f;

	seq_buf_putc(s, '"');
	for (f = fields; f->name; f++) {
		bool decimal = f->size == 1 || strstr("seq realtime walltime cpu", f->name);

		seq_buf_printf(s, "%s%s=%s%s%c", f == fields ? "" : " ", f->name,
			       decimal ? "%" : "0x%", f->size == 8 ? "ll" : "",
			       decimal ? 'u' : 'x');
	}
	seq_buf_putc(s, '"');
	for (f = fields; f->name; f++)
		seq_buf_printf(s, ", REC->%s", f->name);
}

/**
 * perf_log_set_format - give a source of sealed records the text of a format file
 * @source: It has a name, "system:event". Its format is never freed.
 * @fields: Those that follow the header, in at most a page of text.
 * @print: What follows "print fmt:", or NULL to print each of @fields as a number.
 *
 * Context: Process context. May sleep.
 * Return: 0 or -ENOMEM.
 */
int perf_log_set_format(struct perf_buffer_source *source, const struct perf_log_field *fields,
			const char *print)
{
	char *text __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	static const char *const types[] = { "u8", "u16", "u32", "u64" };
	struct seq_buf s;

	if (!text)
		return -ENOMEM;

	seq_buf_init(&s, text, PAGE_SIZE);
	seq_buf_printf(&s, "name: %s\nID: %llu\nformat:\n", strchr(source->name, ':') + 1,
		       source->attr.config);
	print_field(&s, "unsigned short", "common_type", 0, 2);
	print_field(&s, "unsigned char", "common_flags", 2, 1);
	print_field(&s, "unsigned char", "common_preempt_count", 3, 1);
	print_field(&s, "int", "common_pid", 4, 4);
	seq_buf_putc(&s, '\n');
	for (const struct perf_log_field *f = fields; f->name; f++)
		print_field(&s, f->type ?: types[ilog2(f->size)], f->name,
			    f->offset - offsetof(struct perf_sealed_header, type), f->size);

	seq_buf_puts(&s, "\nprint fmt: ");
	if (print)
		seq_buf_puts(&s, print);
	else
		print_all(&s, fields);
	seq_buf_putc(&s, '\n');

	source->format = kstrdup(seq_buf_str(&s), GFP_KERNEL);
	return source->format ? 0 : -ENOMEM;
}
