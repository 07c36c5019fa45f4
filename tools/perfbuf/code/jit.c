// SPDX-License-Identifier: GPL-2.0
#include <libgen.h>
#include <search.h>
#include <sys/stat.h>

#include "code/jit.h"

static FILE *open_in(const char *root, const char *directory, __s32 pid)
{
	char *path __free(free) = xasprintf("%s%s/perf-%d.map", root ?: "", directory, pid);
	struct stat st;

	return root && !stat(path, &st) && S_ISREG(st.st_mode) ? fopen(path, "re") : NULL;
}

/* The runtime knows only the pid that it has in its container, which is the last. */
static __s32 own_pid(__s32 pid)
{
	char *path __free(free) = xasprintf("/proc/%d/status", pid);
	char *status __free(free) = read_text(path);
	char *line = status ? strstr(status, "\nNSpid:") : NULL;

	if (!line)
		return pid;
	*strchrnul(++line, '\n') = '\0';
	return atoi(strrchr(line, '\t') ?: "");
}

static FILE *open_map(const struct perfbuf_process *process, const char *symfs)
{
	char *root __free(free) = xasprintf("/proc/%d/root", process->pid);
	char *core __free(free) = xstrdup(process->log->path);
	__s32 pid = process->pid;

	if (process->kind == PERFBUF_PROCESS_LIVE)
		return open_in(root, "/tmp", own_pid(pid));
	return open_in(symfs, "/tmp", pid) ?: open_in(symfs, "", pid) ?:
	       open_in(dirname(core), "", pid) ?: open_in("", "/tmp", pid);
}

/* As "START SIZE NAME", in hexadecimal */
static void add_line(struct symbols *symbols, char *line)
{
	unsigned long long start, size;
	struct symbol *symbol = NULL;
	int name = 0;

	line[strcspn(line, "\r\n")] = '\0';
	if (sscanf(line, "%llx %llx %n", &start, &size, &name) == 2 && line[name] &&
	    start + size > start)
		symbol = symbols_add(symbols, start, 'T', line + name, NULL);
	if (symbol)
		symbol->size = size;
}

static int compare_ranges(const void *a, const void *b)
{
	const struct symbol *x = a, *y = b;

	return (x->start >= y->start + y->size) - (y->start >= x->start + x->size);
}

static void leave_alone(void *node)
{
}

/* Memory is used again, so a line does not count if a later one overlaps it. */
static void keep_newest(struct symbols *symbols, const struct symbols *all)
{
	void *taken = NULL;

	for (size_t i = all->nr; i--;) {
		const struct symbol *each = &all->list[i];

		if (*(struct symbol **)must(tsearch(each, &taken, compare_ranges)) == each)
			symbols_add(symbols, each->start, 'T', each->name, NULL)->size = each->size;
	}
	tdestroy(taken, leave_alone);
}

void jit_read(struct symbols *symbols, const struct perfbuf_process *process, const char *symfs)
{
	FILE *file = open_map(process, symfs);
	struct symbols all = {};
	size_t size = 0;

	char *line __free(free) = NULL;

	if (!file)
		return;
	while (getline(&line, &size, file) > 0)
		add_line(&all, line);
	fclose(file);
	keep_newest(symbols, &all);
	symbols_free(&all);
	symbols_sort(symbols);
}
