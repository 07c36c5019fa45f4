/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The sizes in perfbuf's boot parameters. The decompressor and the EFI stub
 * read perfbuf.mem= too, and have to agree with the kernel on what it says.
 */
#ifndef _LINUX_PERF_MEM_OPTION_H
#define _LINUX_PERF_MEM_OPTION_H

#include <linux/ctype.h>
#include <linux/kernel.h>
#include <linux/string.h>

/* As memparse(), but 16MB and 16MiB are 16M too. */
static inline u64 perf_memparse(const char *text, char **end)
{
	u64 value = memparse(text, end);

	if (*end == text || isxdigit((*end)[-1]))
		return value;

	if (_tolower((*end)[0]) == 'i' && _tolower((*end)[1]) == 'b')
		*end += 2;
	else if (_tolower((*end)[0]) == 'b')
		*end += 1;
	return value;
}

/* Whether @text is SIZE@ADDRESS. */
static inline bool perf_mem_parse(const char *text, u64 *start, u64 *size)
{
	char *end;

	*size = perf_memparse(text, &end);
	if (*end != '@' || !end[1])
		return false;

	*start = perf_memparse(end + 1, &end);
	return !*end;
}

#endif /* _LINUX_PERF_MEM_OPTION_H */
