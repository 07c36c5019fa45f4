/* SPDX-License-Identifier: GPL-2.0 */
/* What all of the command uses: messages, memory and small files. */
#ifndef PERFBUF_UTIL_UTIL_H
#define PERFBUF_UTIL_UTIL_H

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <perfbuf.h>

#include "lib/util.h"

/* A message goes to standard error, escaped, after the output that came before it. */
void __printf(1, 0) pr_vwarn(const char *format, va_list args);
void __printf(1, 2) pr_warn(const char *format, ...);
/* The same, for "return pr_fail(...)". It returns false. */
bool __printf(1, 2) pr_fail(const char *format, ...);

/* No caller could go on without memory, so allocations call this in place of failing. */
extern void (*out_of_memory)(void);

/* Returns @memory, unless it is NULL. */
void *must(void *memory);
char *__printf(1, 2) xasprintf(const char *format, ...);
/* Equal texts give the same pointer, which is never freed. */
const char *__printf(1, 2) intern(const char *format, ...);
void *append_zeroed(void *array, size_t *nr, size_t size);

#define xcalloc(nr, size)	must(calloc(MAX(nr, 1), size))
#define xstrdup(text)		((char *)must(strdup(text)))

/* A new, zeroed element at the end of @array. Earlier elements may move. */
#define append(array, nr) \
	((typeof(array))append_zeroed(&(array), &(nr), sizeof((array)[0])))

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

/* As in the kernel: "char *text __free(free)" is freed when it goes out of scope. */
#define __free(name)	__attribute((__cleanup__(cleanup_##name)))

static inline bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* qsort(), for an array that is NULL while it is empty */
void sort(void *array, size_t nr, size_t size, int (*order)(const void *a, const void *b));
/* The index of the first element of a sorted array that is not below @key; or @nr */
size_t lower_bound(const void *key, const void *array, size_t nr, size_t size,
		   int (*order)(const void *a, const void *b));
int compare_u64(const void *a, const void *b);

/* The text of a small file, without its last newline; or NULL, with errno set. */
char *read_text(const char *path);

#endif /* PERFBUF_UTIL_UTIL_H */
