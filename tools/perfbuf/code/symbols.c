// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>

#include "code/symbols.h"

static bool ends_with(const char *name, const char *end)
{
	size_t length = strlen(name);

	return length > strlen(end) && !strcmp(name + length - strlen(end), end);
}

/* It can share its address with a function, which it would then hide. */
static bool is_label(const char *name)
{
	/* The aliases by which x86's startup code calls the rest of the kernel */
	if (starts_with(name, "__pi_"))
		return true;
	return starts_with(name, "__") &&
	       (ends_with(name, "_text_start") || ends_with(name, "_text_end") ||
		ends_with(name, "_thunk_array"));
}

/* The names are those of Linux, GCC and Clang. */
static enum thunk thunk_of(const char *name)
{
	if (ends_with(name, "_return_thunk") ||
	    (starts_with(name, "srso_") && ends_with(name, "_safe_ret")))
		return THUNK_RETURN;
	if (starts_with(name, "__x86_indirect_") || starts_with(name, "__llvm_retpoline_") ||
	    !strcmp(name, "its_thunks"))
		return THUNK_INDIRECT;
	return THUNK_NONE;
}

struct symbol *symbols_add(struct symbols *symbols, __u64 start, char type, const char *name,
			   const char *module)
{
	struct symbol *symbol;

	if (is_label(name))
		return NULL;
	symbol = append(symbols->list, symbols->nr);
	symbol->start = start;
	symbol->type = type;
	symbol->name = xstrdup(name);
	symbol->module = module ? xstrdup(module) : NULL;
	return symbol;
}

static void forget(struct symbol *symbol)
{
	free(symbol->name);
	free(symbol->module);
}

void symbols_free(struct symbols *symbols)
{
	while (symbols->nr)
		forget(&symbols->list[--symbols->nr]);
	free(symbols->list);
	symbols->list = NULL;
}

static int binding_of(const struct symbol *symbol)
{
	return tolower(symbol->type) == 'w' ? 2 : !isupper(symbol->type);
}

/* Of the names at one address, the one that a programmer would know comes first. */
static int compare_symbols(const void *a, const void *b)
{
	const struct symbol *x = a, *y = b;

	return compare(x->start, y->start) ?: compare(!x->size, !y->size) ?:
	       compare(binding_of(x), binding_of(y)) ?:
	       compare(strspn(x->name, "_"), strspn(y->name, "_")) ?:
	       compare(strlen(x->name), strlen(y->name)) ?: strcmp(x->name, y->name);
}

void symbols_sort(struct symbols *symbols)
{
	struct symbol *list = symbols->list;
	size_t kept = 0;

	sort(list, symbols->nr, sizeof(*list), compare_symbols);
	for (size_t i = 0; i < symbols->nr; i++) {
		enum thunk thunk = thunk_of(list[i].name);

		if (kept && list[kept - 1].start == list[i].start)
			forget(&list[i]);
		else
			list[kept++] = list[i];
		list[kept - 1].thunk = list[kept - 1].thunk ?: thunk;
	}
	symbols->nr = kept;
}

const struct symbol *symbols_at(const struct symbols *symbols, __u64 address)
{
	size_t low = 0, high = symbols->nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols->list[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address - symbols->list[low - 1].start >= symbols->list[low - 1].size)
		return NULL;
	return &symbols->list[low - 1];
}

const struct symbol *symbols_near(const struct symbols *symbols, const struct symbol *guess,
				  __u64 address)
{
	if (guess && address - guess->start < guess->size &&
	    (guess + 1 == symbols->list + symbols->nr || address < guess[1].start))
		return guess;
	return symbols_at(symbols, address);
}

__u64 symbols_address_of(const struct symbols *symbols, const char *name)
{
	for (size_t i = 0; i < symbols->nr; i++)
		if (!strcmp(symbols->list[i].name, name))
			return symbols->list[i].start;
	return 0;
}
