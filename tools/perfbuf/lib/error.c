// SPDX-License-Identifier: GPL-2.0
/* Failures and their messages, those of allocation included. */
#include <stdarg.h>
#include <stdio.h>

#include "internal.h"

static __thread char message[1024];

const char *perfbuf_error(void)
{
	return message;
}

int perfbuf__fail(int error, const char *format, ...)
{
	char text[sizeof(message)];
	va_list args;

	/* An argument may be the previous message. */
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(message, text, strlen(text) + 1);
	errno = error;
	return -error;
}

int perfbuf_set_error(int error, const char *text)
{
	return perfbuf__fail(error, "%s", text);
}

int perfbuf__fail_errno(void)
{
	return perfbuf__fail(errno, "%s", strerror(errno));
}

/* Say where the failure just reported happened. */
int perfbuf__fail_in(const char *name)
{
	return perfbuf__fail(errno, "%s: %s", name, message);
}

void *perfbuf__zalloc(size_t size)
{
	void *memory = calloc(1, size ?: 1);

	if (!memory)
		perfbuf__fail_errno();
	return memory;
}

int perfbuf__grow(void *array, size_t nr, size_t size)
{
	void *memory;

	/* The capacity is the next power of two. */
	if (nr & (nr - 1))
		return 0;

	memcpy(&memory, array, sizeof(memory));
	memory = reallocarray(memory, nr ? 2 * nr : 1, size);
	if (!memory)
		return perfbuf__fail_errno();
	memcpy(array, &memory, sizeof(memory));
	return 0;
}
