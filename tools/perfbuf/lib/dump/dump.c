// SPDX-License-Identifier: GPL-2.0
/* From VMCOREINFO to the table, from there to the buffers, and by their names to the logs. */
#include <byteswap.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/dump/dump.h"

#define BUFFERS_MAX	BIT_ULL(16)
#define DEPTH_MAX	16
#define PART_ROOM	1024
#define NAME_ROOM	(DEPTH_MAX * PART_ROOM + 1)

static int read_table(struct dump *dump)
{
	struct perf_buffer_table *table = &dump->table;
	__u64 address;

	if (perfbuf__dump_symbol(dump, "perf_buffer_table", &address) ||
	    perfbuf__peek(dump, table, address, sizeof(*table)))
		return perfbuf__fail_in("the table of buffers");
	if (table->magic == bswap_64(PERF_BUFFER_TABLE_MAGIC))
		return perfbuf__fail(ENOTSUP, "the dump has the other byte order");
	if (table->magic == PERF_BUFFER_TABLE_MAGIC && table->version != PERF_BUFFER_TABLE_VERSION)
		return perfbuf__fail(ENOTSUP,
				     "the table of buffers has version %u; only %u is known",
				     table->version, PERF_BUFFER_TABLE_VERSION);
	if (table->magic != PERF_BUFFER_TABLE_MAGIC || table->size < sizeof(*table) ||
	    (table->word_size != 4 && table->word_size != 8) || table->page_size != dump->page_size)
		return perfbuf__fail(EBADMSG, "the table of buffers is damaged");
	dump->public.text_start = table->text_start;
	dump->public.text_end = table->text_end;
	return 0;
}

/* The buffer's path in perffs, built from the end of @room; or NULL. */
static char *read_name(struct dump *dump, __u64 held, char room[NAME_ROOM])
{
	const struct perf_buffer_table *table = &dump->table;
	char part[PART_ROOM], *start = room + NAME_ROOM - 1;
	__u64 name, parent, string;

	*start = '\0';
	if (perfbuf__peek_pointer(dump, &name, held + table->held_name) || !name)
		return NULL;
	for (int depth = 0; depth < DEPTH_MAX; depth++, name = parent) {
		if (perfbuf__peek_pointer(dump, &parent, name + table->name_parent))
			break;
		if (parent == name)
			return depth ? start + 1 : NULL;
		if (perfbuf__peek_pointer(dump, &string, name + table->name_string) ||
		    perfbuf__peek_string(dump, part, string, sizeof(part)) || !*part)
			break;
		start -= strlen(part);
		memcpy(start, part, strlen(part));
		*--start = '/';
	}
	return NULL;
}

static struct perfbuf_log *log_named(struct perfbuf_dump *dump, const char *name, bool directory)
{
	struct perfbuf_log *log;

	for (size_t i = dump->nr_logs; i--;)
		if (!strcmp(dump->logs[i]->name, name))
			return dump->logs[i];

	log = grow(dump->logs, dump->nr_logs) ? NULL : perfbuf__zalloc(sizeof(*log));
	if (!log)
		return NULL;
	if (asprintf(&log->path, "%s:%s", dump->path, name) < 0) {
		free(log);
		perfbuf__fail_errno();
		return NULL;
	}
	log->name = log->path + strlen(dump->path) + 1;
	log->directory = directory;
	log->dump = dump;
	dump->logs[dump->nr_logs++] = log;
	return log;
}

static int add_buffer(struct dump *dump, __u64 link, void *context)
{
	__u64 held = link - dump->table.held_link;
	char room[NAME_ROOM], *name = read_name(dump, held, room), *slash;
	struct perfbuf_log *log;
	size_t *unnamed = context;

	/* It was never published, has been removed, or its name is not in the dump. */
	if (!name) {
		sprintf(room, "unnamed-%zu", ++*unnamed);
		name = room;
	}
	slash = strrchr(name, '/');
	if (slash)
		*slash = '\0';
	log = log_named(&dump->public, name, slash);
	if (!log)
		return -ENOMEM;
	name = slash ? slash + 1 : name;
	if (perfbuf__log_add(log, perfbuf__dump_source(dump, held), name))
		return perfbuf__log_problem(log, name, errno);
	dump->room -= log->buffers[log->nr_buffers - 1]->source->size;
	return 0;
}

static int compare_logs(const void *a, const void *b)
{
	return strverscmp((*(struct perfbuf_log *const *)a)->name,
			  (*(struct perfbuf_log *const *)b)->name);
}

static int compare_buffers(const void *a, const void *b)
{
	return strverscmp((*(struct perfbuf_buffer *const *)a)->name,
			  (*(struct perfbuf_buffer *const *)b)->name);
}

static int find_logs(struct dump *dump)
{
	struct perfbuf_dump *public = &dump->public;
	size_t budget = BUFFERS_MAX, unnamed = 0;

	if (perfbuf__walk(dump, dump->table.buffers, &budget, add_buffer, &unnamed)) {
		perfbuf__fail_in("the list of buffers");
		if (perfbuf__dump_problem(dump))
			return -ENOMEM;
	}
	if (public->nr_logs)
		qsort(public->logs, public->nr_logs, sizeof(*public->logs), compare_logs);
	for (size_t i = 0; i < public->nr_logs; i++) {
		struct perfbuf_log *log = public->logs[i];

		if (perfbuf__set_stand_ins_apart(log))
			return -ENOMEM;
		if (log->nr_buffers)
			qsort(log->buffers, log->nr_buffers, sizeof(*log->buffers),
			      compare_buffers);
	}
	return 0;
}

struct perfbuf_dump *perfbuf_dump_open_files(const struct perfbuf_dump_file *files, size_t nr)
{
	struct dump *dump = perfbuf__zalloc(sizeof(*dump));
	int err;

	if (!dump)
		return NULL;
	dump->public.path = nr ? strdup(files[0].path) : NULL;
	if (dump->public.path)
		err = perfbuf__dump_attach(dump, files, nr) ?: read_table(dump) ?: find_logs(dump);
	else
		err = nr ? perfbuf__fail_errno() : perfbuf__fail(EINVAL, "no file was given");
	if (!err)
		return &dump->public;

	/* What was known to be lacking is the likely cause. */
	if (dump->public.problem)
		perfbuf__fail_in(dump->public.problem);
	perfbuf_dump_close(&dump->public);
	errno = -err;
	return NULL;
}

struct perfbuf_dump *perfbuf_dump_open(const char *path)
{
	struct perfbuf_dump_file file = { path, open(path, OPEN_FLAGS) };
	struct perfbuf_dump *dump;

	if (file.fd < 0) {
		perfbuf__fail_errno();
		return NULL;
	}
	dump = perfbuf_dump_open_files(&file, 1);
	close(file.fd);
	return dump;
}

void perfbuf_dump_close(struct perfbuf_dump *dump)
{
	if (!dump)
		return;
	for (size_t i = 0; i < dump->nr_logs; i++)
		perfbuf_log_close(dump->logs[i]);
	perfbuf__dump_detach(to_dump(dump));
	free(dump->logs);
	free(dump->problem);
	free(dump->path);
	free(to_dump(dump));
}
