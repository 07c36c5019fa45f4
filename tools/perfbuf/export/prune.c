// SPDX-License-Identifier: GPL-2.0
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "export/part.h"
#include "export/prune.h"
#include "source/boot.h"

/* In the order in which they go. But all of an old boot goes before a newer one's worst errors. */
enum worth { OTHER_LOG, CORRECTED_PART, CRITICAL_PART, WHOLE_BOOT };

struct item {
	char *path;
	enum worth worth;
	size_t boot;			/* counts up with time */
	__u64 number;			/* of a part */
};

struct pruner {
	struct item *items;
	size_t nr;
	__u64 size;
};

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static FTS *walk(const char *path)
{
	return must(fts_open((char *[]){ (char *)path, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names));
}

/* A filesystem may not have given a new file its blocks yet. */
static __u64 size_of(const FTSENT *entry)
{
	if (entry->fts_info != FTS_F && entry->fts_info != FTS_D)
		return 0;
	return MAX(entry->fts_statp->st_blocks * 512, entry->fts_statp->st_size);
}

static bool has_parts(const FTSENT *entry)
{
	return !strcmp(entry->fts_name, "mce") || !strcmp(entry->fts_name, "ras");
}

static void note(struct pruner *pruner, const FTSENT *entry, size_t boot)
{
	struct item item = { .boot = boot, .number = strtoull(entry->fts_name, NULL, 10) };
	const char *name = entry->fts_name;

	if (entry->fts_level == 1)
		item.worth = WHOLE_BOOT;
	else if (entry->fts_level == 2 && !has_parts(entry) && *name != '.')
		item.worth = OTHER_LOG;
	else if (entry->fts_level == 3 && has_parts(entry->fts_parent) && *name != '.')
		item.worth = strstr(name, ".critical") || strstr(name, ".ip") ? CRITICAL_PART :
										CORRECTED_PART;
	else
		return;
	item.path = xstrdup(entry->fts_path);
	*append(pruner->items, pruner->nr) = item;
}

/* Whatever else is in the directory is not ours, and is neither counted nor removed. */
static void survey(struct pruner *pruner, const char *path)
{
	FTS *tree = walk(path);
	size_t boot = 0;
	FTSENT *entry;

	while ((entry = fts_read(tree))) {
		if (!entry->fts_level || entry->fts_info == FTS_DP)
			continue;
		if (entry->fts_level == 1 &&
		    (entry->fts_info != FTS_D || !is_boot_directory(entry->fts_name))) {
			fts_set(tree, entry, FTS_SKIP);
			continue;
		}
		boot += entry->fts_level == 1;
		pruner->size += size_of(entry);
		note(pruner, entry, boot);
	}
	fts_close(tree);
}

static __u64 measure(const char *path, bool remove_too, bool *good)
{
	FTS *tree = walk(path);
	__u64 size = 0;
	FTSENT *entry;

	while ((entry = fts_read(tree))) {
		size += size_of(entry);
		if (remove_too && entry->fts_info != FTS_D && remove(entry->fts_path) &&
		    errno != ENOENT)
			*good = pr_fail("%s: %s", entry->fts_path, strerror(errno));
	}
	fts_close(tree);
	return size;
}

bool remove_tree(const char *path)
{
	bool good = true;

	measure(path, true, &good);
	return good;
}

static bool has_successor(const struct pruner *pruner, const struct item *item)
{
	const char *name = strchrnul(basename(item->path), '.');
	size_t length = basename(item->path) - item->path;

	for (const struct item *other = item + 1; other < pruner->items + pruner->nr &&
	     other->worth == item->worth && other->boot == item->boot; other++)
		if (!strncmp(other->path, item->path, length) &&
		    !strcmp(strchrnul(basename(other->path), '.'), name))
			return true;
	return false;
}

/* The newest part of a buffer stays, to count the records and to tell how far it was taken. */
static bool hollow(struct pruner *pruner, const struct item *item)
{
	char *directory __free(free) =
		xasprintf("%.*s", (int)(basename(item->path) - item->path - 1), item->path);
	struct perfbuf_buffer *part = perfbuf_buffer_open(item->path);
	bool good = true;

	if (part && part->flags & PERF_BUFFER_PART && part->data_size > PART_RING_MIN) {
		pruner->size -= measure(item->path, false, &good);
		good = part_hollow(directory, part);
		pruner->size += measure(item->path, false, &good);
	}
	perfbuf_buffer_close(part);
	return good;
}

static int compare_worth(const void *a, const void *b)
{
	const struct item *x = a, *y = b;

	return compare(MIN(x->worth, CRITICAL_PART), MIN(y->worth, CRITICAL_PART)) ?:
	       compare(x->boot, y->boot) ?: compare(x->worth, y->worth) ?:
	       compare(x->number, y->number) ?: strcmp(x->path, y->path);
}

bool archive_prune(const char *path, __u64 limit, bool (*in_kernel)(const char *id, void *context),
		   void *context)
{
	struct pruner pruner = {};
	bool good = true;
	__u64 before, freed;

	survey(&pruner, path);
	before = pruner.size;
	sort(pruner.items, pruner.nr, sizeof(*pruner.items), compare_worth);
	for (struct item *item = pruner.items;
	     pruner.size > limit && good && item < pruner.items + pruner.nr; item++) {
		bool is_part = item->worth == CORRECTED_PART || item->worth == CRITICAL_PART;

		if (item->worth == WHOLE_BOOT && in_kernel(strrchr(item->path, '_') + 1, context))
			continue;
		if (is_part && !has_successor(&pruner, item)) {
			good = hollow(&pruner, item);
			continue;
		}
		freed = measure(item->path, true, &good);
		pruner.size -= MIN(freed, pruner.size);
		if (!is_part)
			pr_warn("%s: removed, to keep the archive within its size", item->path);
	}
	if (pruner.size < before)
		pr_warn("%s: removed %llu KiB to stay within %llu KiB; 'perfbuf show' counts the errors that went",
			path, (before - pruner.size) >> 10, limit >> 10);
	for (size_t i = 0; i < pruner.nr; i++)
		free(pruner.items[i].path);
	free(pruner.items);
	return good;
}
