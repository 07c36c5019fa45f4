// SPDX-License-Identifier: GPL-2.0
#include <search.h>

#include "util/out.h"

void (*out_of_memory)(void) = abort;

void pr_vwarn(const char *format, va_list args)
{
	char text[4096];

	vsnprintf(text, sizeof(text), format, args);
	out_message(text);
}

void pr_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pr_vwarn(format, args);
	va_end(args);
}

bool pr_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pr_vwarn(format, args);
	va_end(args);
	return false;
}

void *must(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return must(text);
}

const char *intern(const char *format, ...)
{
	static void *texts;
	char text[768], **found;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	found = tfind(text, &texts, (__compar_fn_t)strcmp);
	return *(found ?: (char **)must(tsearch(xstrdup(text), &texts, (__compar_fn_t)strcmp)));
}

void *append_zeroed(void *array, size_t *nr, size_t size)
{
	void *memory;

	memcpy(&memory, array, sizeof(memory));
	if (!(*nr & (*nr - 1))) {
		memory = must(reallocarray(memory, *nr ? 2 * *nr : 1, size));
		memcpy(array, &memory, sizeof(memory));
	}
	return memset(memory + (*nr)++ * size, 0, size);
}

void sort(void *array, size_t nr, size_t size, int (*order)(const void *a, const void *b))
{
	if (nr)
		qsort(array, nr, size, order);
}

size_t lower_bound(const void *key, const void *array, size_t nr, size_t size,
		   int (*order)(const void *a, const void *b))
{
	size_t low = 0, high = nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (order((const char *)array + middle * size, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int compare_u64(const void *a, const void *b)
{
	return compare(*(const __u64 *)a, *(const __u64 *)b);
}

char *read_text(const char *path)
{
	FILE *file = fopen(path, "re");
	char text[4096];
	size_t size;

	if (!file)
		return NULL;
	size = fread(text, 1, sizeof(text), file);
	fclose(file);
	return must(strndup(text, size - (size && text[size - 1] == '\n')));
}
