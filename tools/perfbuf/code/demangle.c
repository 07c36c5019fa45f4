// SPDX-License-Identifier: GPL-2.0
#include "code/demangle.h"

/* libiberty has its own of these. */
#undef ARRAY_SIZE
#undef xcalloc
#undef xstrdup
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define LONG_NAME	72

char *demangle(const char *name)
{
	const char *suffix = strchrnul(name, '@'), *cold = strstr(name, ".cold");

	char *bare __free(free) = must(strndup(name, (cold ?: suffix) - name));
	char *readable __free(free) = NULL;

	if (starts_with(name, "_Z") || starts_with(name, "_R"))
		readable = cplus_demangle(bare, DMGL_ANSI | DMGL_AUTO);
	return readable ? xasprintf("%s%s", readable, cold ?: suffix) : must(strdup(name));
}

static bool is_operator(const char *name, const char *at)
{
	while (at > name && strchr("<>-=", at[-1]))
		at--;
	return at - name >= (ssize_t)strlen("operator") &&
	       starts_with(at - strlen("operator"), "operator");
}

/* Rust's "<Type as Trait>::method" starts with a bracket, whose contents are the point. */
char *abbreviate(const char *name)
{
	char *shorter = must(calloc(3, strlen(name) + 1)), *to = shorter;
	int depth = 0, shown = *name == '<';

	if (strlen(name) <= LONG_NAME)
		return memcpy(shorter, name, strlen(name));

	for (const char *at = name; *at; at++) {
		bool is_bracket = (*at == '<' || *at == '>') && !is_operator(name, at) &&
				  (at == name || at[-1] != '-');

		if (is_bracket && *at == '>' && depth && !--depth)
			shown = 0;
		if (depth <= shown)
			*to++ = *at;
		if (is_bracket && *at == '<' && depth++ == shown)
			to = stpcpy(to, "..");
	}
	return shorter;
}
