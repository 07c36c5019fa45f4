// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>

#include "view/expression.h"

size_t expression_span(const char *text, const char *stops)
{
	size_t at = 0, depth = 0;
	char quote = 0;

	for (; text[at] && (quote || depth || !strchr(stops, text[at])); at++) {
		if (quote)
			quote = text[at] == quote ? 0 : quote;
		else if (strchr("\"'", text[at]))
			quote = text[at];
		else
			depth += !!strchr("([{", text[at]) - !!strchr(")]}", text[at]);
	}
	return at;
}

char *expression_copy(const char *text, size_t size)
{
	for (;;) {
		while (size && isspace((unsigned char)text[size - 1]))
			size--;
		for (; size && isspace((unsigned char)*text); text++)
			size--;
		if (size < 2 || *text != '(' || expression_span(text + 1, ")") != size - 2)
			return must(strndup(text, size));
		text++;
		size -= 2;
	}
}

bool expression_split_choice(const char *text, char *parts[3])
{
	const char *question = text + expression_span(text, "?"), *colon = question;
	size_t open = 1;

	while (*colon && open) {
		colon += 1 + expression_span(colon + 1, "?:");
		open += *colon == '?' ? 1 : -1;
	}
	if (!*colon)
		return false;
	parts[0] = expression_copy(text, question - text);
	parts[1] = expression_copy(question + 1, colon - question - 1);
	parts[2] = expression_copy(colon + 1, strlen(colon + 1));
	return true;
}

char *expression_arguments(const char *text, const char *function)
{
	size_t length = strlen(function), inside;

	if (strncmp(text, function, length) || text[length] != '(')
		return NULL;
	text += length + 1;
	inside = expression_span(text, ")");
	return text[inside] && !text[inside + 1] ? must(strndup(text, inside)) : NULL;
}
