// SPDX-License-Identifier: GPL-2.0
/* Gathering the parts of a split dump. They can have any names, so their headers decide. */
#include <dirent.h>
#include <sys/stat.h>

#include "source/parts.h"

static void add(struct parts *parts, const struct input *input,
		const struct perfbuf_dump_part *part)
{
	struct perfbuf_dump_file file = { input->path, input->fd };

	*append(parts->files, parts->nr_files) = file;
	*append(parts->list, parts->nr) = *part;
	parts->pages += part->end - part->first;
}

static bool is_complete(const struct parts *parts)
{
	return parts->pages >= parts->list[0].total;
}

/* A part may be named twice, or be there both compressed and not. */
static bool is_new(const struct parts *parts, const struct perfbuf_dump_part *part)
{
	for (size_t i = 0; i < parts->nr; i++)
		if (part->first < parts->list[i].end && parts->list[i].first < part->end)
			return false;
	return part->first < part->end;
}

static bool open_part(struct parts *parts, const char *path)
{
	struct perfbuf_dump_part part;
	struct input input;

	if (input_open(&input, path, INPUT_ANY))
		return pr_fail("%s: %s", path, perfbuf_error());
	if (input.damage)
		pr_warn("%s: %s", path, input.damage);
	parts->damaged |= !!input.damage;
	if (!perfbuf_dump_part(input.fd, &part) || part.id != parts->list[0].id)
		return pr_fail("%s: not a part of the same dump as %s", path, parts->files[0].path);
	if (is_new(parts, &part))
		add(parts, &input, &part);
	else
		input_close(&input);
	return true;
}

static bool is_lacking(const struct parts *parts, const char *path)
{
	struct perfbuf_dump_part part;
	struct input input;
	struct stat st;
	bool found;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || input_open(&input, path, INPUT_PART_HEAD))
		return false;
	found = perfbuf_dump_part(input.fd, &part) && part.id == parts->list[0].id &&
		is_new(parts, &part);
	input_close(&input);
	return found;
}

static size_t common_length(const char *a, const char *b)
{
	size_t length = 0;

	while (a[length] && a[length] == b[length])
		length++;
	return length;
}

/* One dump can have been split twice, in different ways. Parts of one run have like names. */
static int compare_likeness(const void *a, const void *b, void *name)
{
	const char *x = (*(struct dirent *const *)a)->d_name;
	const char *y = (*(struct dirent *const *)b)->d_name;

	return compare(common_length(y, name), common_length(x, name)) ?: strverscmp(x, y);
}

static bool look_beside(struct parts *parts, const char *path)
{
	const char *name = basename(path);

	char *directory __free(free) = xasprintf("%.*s", (int)(name - path), path);
	struct dirent **entries __free(free) = NULL;
	int nr = scandir(*directory ? directory : ".", &entries, NULL, NULL);
	bool good = true;

	if (nr > 0)
		qsort_r(entries, nr, sizeof(*entries), compare_likeness, (void *)name);
	for (int i = 0; i < nr; i++) {
		char *other = xasprintf("%s%s", directory, entries[i]->d_name);

		if (good && !is_complete(parts) && is_lacking(parts, other))
			good = open_part(parts, other);
		else
			free(other);
		free(entries[i]);
	}
	return good;
}

bool parts_gather(struct parts *parts, const struct input *first, char **named, size_t nr_named)
{
	struct perfbuf_dump_part part = {};
	bool split = perfbuf_dump_part(first->fd, &part), good = true;

	add(parts, first, &part);
	for (size_t i = 0; i < nr_named && good; i++)
		good = open_part(parts, named[i]);
	for (size_t i = 0; good && split && i <= nr_named && !is_complete(parts); i++)
		if (i || strcmp(first->path, STANDARD_INPUT))
			good = look_beside(parts, i ? named[i - 1] : first->path);
	return good;
}
