// SPDX-License-Identifier: GPL-2.0
#include <elf.h>
#include <limits.h>
#include <sys/auxv.h>

#include "source/boot.h"
#include "source/scan.h"
#include "trace/history.h"
#include "trace/tasks.h"

#define GENERATIONS_MAX	64
#define LAG_MAX		(100 * 1000 * 1000)	/* nanoseconds */

enum fact_kind { FACT_NAME, FACT_MAP, FACT_FORK, FACT_EXEC };

struct fact {
	__s32 id;			/* a tid for a name, and a pid for a map */
	__u64 time;
	size_t order;
	enum fact_kind kind;
	__s32 parent;
	const char *text;		/* the name, or the path; interned */
	struct mapping mapping;
	__u8 id_size, build_id[MAP_ID_MAX];
	bool looked_up;
};

struct facts {
	struct fact *list;		/* by id, and then by time */
	size_t nr, nr_sorted;
};

struct history {
	struct recording *recording;
	struct tasks *tasks;
	struct facts names, maps;
	__u64 newest;			/* the time of the last record that was read */
	bool lost;			/* records of tasks, since the last update */
	struct program *vdso;
	const char **replaced;		/* paths that were warned of */
	size_t nr_replaced;
};

static struct fact *add_fact(struct facts *facts, __s32 id, __u64 time, enum fact_kind kind)
{
	struct fact *fact = append(facts->list, facts->nr);

	*fact = (struct fact){ .id = id, .time = time, .order = facts->nr, .kind = kind };
	return fact;
}

static void add_name(void *context, __s32 pid, __s32 tid, __u64 time, const char *name)
{
	struct history *history = context;

	add_fact(&history->names, tid, time, FACT_NAME)->text = intern("%s", name);
}

static void add_map(void *context, __s32 pid, __u64 time, const struct task_map *map)
{
	const struct map_body *body = &map->body;
	struct fact *fact;

	if (!map->is_code)
		return;
	fact = add_fact(&((struct history *)context)->maps, pid, time, FACT_MAP);
	fact->mapping = (struct mapping){
		body->start, body->start + body->size, body->offset,
		.file = map->path[0] == '/' && map->path[1] == '/' ? NULL : map->path
	};
	fact->text = map->path;
	if (map->has_id) {
		fact->id_size = body->id_size;
		memcpy(fact->build_id, body->id, MAP_ID_MAX);
	}
}

static void read_record(struct history *history, const struct perfbuf_item *item)
{
	const struct task_pair *named = record_body(item, PERF_RECORD_COMM, sizeof(*named));
	const struct fork_body *fork = record_body(item, PERF_RECORD_FORK, sizeof(*fork));
	struct task_map map;
	__s32 pid;

	char *name __free(free) = named ? record_string(item, sizeof(*named)) : NULL;

	if (named)
		add_name(history, named->pid, named->tid, item->time, name);
	if (named && (item->record->misc & PERF_RECORD_MISC_COMM_EXEC))
		add_fact(&history->maps, named->pid, item->time, FACT_EXEC);
	if (fork)
		add_fact(&history->names, fork->tid, item->time, FACT_FORK)->parent = fork->ptid;
	if (fork && fork->pid != fork->ppid)
		add_fact(&history->maps, fork->pid, item->time, FACT_FORK)->parent = fork->ppid;
	if (task_map_of_record(&map, &pid, item))
		add_map(history, pid, item->time, &map);
}

static int compare_facts(const void *a, const void *b)
{
	const struct fact *x = a, *y = b;

	return compare(x->id, y->id) ?: compare(x->time, y->time) ?: compare(x->order, y->order);
}

static void sort_facts(struct facts *facts)
{
	if (facts->nr != facts->nr_sorted)
		sort(facts->list, facts->nr, sizeof(*facts->list), compare_facts);
	facts->nr_sorted = facts->nr;
}

static bool read_records(struct history *history)
{
	const struct recording *recording = history->recording;
	const struct perfbuf_item *item;
	int ret;

	for (size_t i = 0; i < recording->nr_traces; i++) {
		const struct perf_desc_buffer *desc = &recording->traces[i].buffer->desc;

		tasks_introduce(history->tasks,
				&(struct perfbuf_item){ .pid = desc->pid, .tid = desc->tid });
	}
	while ((ret = perfbuf_stream_next(recording->records, &item)) > 0) {
		history->lost |= item->type == PERFBUF_OVERWRITTEN && has_tasks(item->buffer);
		if (item->type != PERFBUF_RECORD)
			continue;
		history->newest = MAX(history->newest, item->time);
		tasks_introduce(history->tasks, item);
		if (item->record->type != PERF_RECORD_SAMPLE &&
		    !tasks_withhold(history->tasks, item))
			read_record(history, item);
		tasks_complete(history->tasks, item);
	}
	sort_facts(&history->names);
	sort_facts(&history->maps);
	return !ret || log_fail(recording->log);
}

struct history *history_read(struct recording *recording)
{
	struct history *history = xcalloc(1, sizeof(*history));
	const struct task_sink sink = { add_name, add_map, history };

	history->recording = recording;
	history->tasks = tasks_new(recording->log, &sink);
	if (history->tasks && (has_own_maps(recording->log) || read_records(history)))
		return history;
	history_free(history);
	return NULL;
}

bool history_reach(struct history *history, __u64 time)
{
	history->lost = false;
	if (time <= history->newest || !history->recording->log->live)
		return true;
	return !perfbuf_stream_refresh(history->recording->records) && read_records(history) &&
	       !history->lost;
}

void history_free(struct history *history)
{
	if (!history)
		return;
	tasks_free(history->tasks);
	free(history->names.list);
	free(history->maps.list);
	free(history->replaced);
	free(history);
}

/* The index after the last fact about @id that is no later than @time */
static size_t seek(const struct facts *facts, __s32 id, __u64 time)
{
	const struct fact key = { .id = id, .time = time, .order = SIZE_MAX };

	return lower_bound(&key, facts->list, facts->nr, sizeof(key), compare_facts);
}

const char *history_name(const struct history *history, __s32 tid, __u64 time)
{
	for (int i = 0; i < GENERATIONS_MAX && tid; i++) {
		size_t at = seek(&history->names, tid, time);
		const struct fact *fact = at ? &history->names.list[at - 1] : NULL;

		if (!fact || fact->id != tid)
			break;
		if (fact->kind == FACT_NAME)
			return fact->text;
		tid = fact->parent;
		time = fact->time;
	}
	return tid ? "" : "swapper";
}

static bool covers(const struct fact *fact, __u64 address)
{
	return address >= fact->mapping.start && address < fact->mapping.end;
}

/* The newest map of the address. A process starts with those of its parent. */
static struct fact *find_earlier(const struct facts *maps, __s32 pid, __u64 time, __u64 address)
{
	for (int i = 0; i < GENERATIONS_MAX; i++) {
		size_t at = seek(maps, pid, time);
		struct fact *fact = NULL;

		while (at-- && maps->list[at].id == pid) {
			fact = &maps->list[at];
			if (covers(fact, address))
				return fact;
			if (fact->kind != FACT_MAP)
				break;
		}
		if (!fact || fact->kind != FACT_FORK)
			break;
		pid = fact->parent;
		time = fact->time;
	}
	return NULL;
}

/* Between two timing packets, the time of a trace lags behind that of the records. */
static struct fact *find_later(const struct facts *maps, __s32 pid, __u64 time, __u64 address)
{
	for (size_t at = seek(maps, pid, time); at < maps->nr && maps->list[at].id == pid; at++) {
		struct fact *fact = &maps->list[at];

		if (fact->time - time > LAG_MAX)
			break;
		if (covers(fact, address))
			return fact;
		if (fact->kind == FACT_FORK)
			return find_earlier(maps, pid, fact->time, address);
	}
	return NULL;
}

/* Every 64-bit process of a kernel has the same one. */
static struct program *own_vdso(struct history *history)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct recording *recording = history->recording;
	size_t size;

	if (history->vdso || !vdso || vdso->e_ident[EI_CLASS] != ELFCLASS64 ||
	    !is_this_build(recording->log->buffers[0]))
		return history->vdso;
	size = vdso->e_shoff + vdso->e_shnum * vdso->e_shentsize;
	history->vdso = program_from_memory(&recording->programs,
					    memcpy(must(malloc(size)), vdso, size), size);
	return history->vdso;
}

static struct program *open_under(struct history *history, const char *root,
				  const struct fact *fact, bool *differs)
{
	char *path __free(free) = xasprintf("%s%s", root, fact->text);
	char *deleted = strstr(path, DELETED);
	struct program *program;

	/* The build id tells whether what has that name now is the same. */
	if (deleted && fact->id_size)
		*deleted = '\0';
	program = program_open(&history->recording->programs, path);
	if (program && memcmp(program_build_id(program)->bytes, fact->build_id, fact->id_size)) {
		*differs = true;
		return NULL;
	}
	return program;
}

static void warn_of_other_build(struct history *history, const char *path)
{
	for (size_t i = 0; i < history->nr_replaced; i++)
		if (!strcmp(history->replaced[i], path))
			return;
	*append(history->replaced, history->nr_replaced) = path;
	pr_warn("%s: not the build that was traced; --symfs can name a tree that has it", path);
}

/* A path means what it does to the process, which may be in a container. */
static struct program *find_program(struct history *history, __s32 pid, const struct fact *fact)
{
	char *root __free(free) =
		xasprintf("/proc/%d/root", tasks_find_in_proc(history->tasks, pid));
	const char *symfs = history->recording->process.binaries.symfs;
	struct program *program;
	bool differs = false;

	if (!strcmp(fact->text, "[vdso]"))
		return fact->mapping.start > UINT_MAX ? own_vdso(history) : NULL;
	if (fact->text[0] != '/' || fact->text[1] == '/')
		return NULL;
	program = (symfs ? open_under(history, symfs, fact, &differs) : NULL) ?:
		  open_under(history, root, fact, &differs) ?:
		  open_under(history, "", fact, &differs);
	if (!program && differs)
		warn_of_other_build(history, fact->text);
	return program;
}

const struct mapping *history_mapping(struct history *history, __s32 pid, __u64 time,
				      __u64 address)
{
	struct fact *fact = find_earlier(&history->maps, pid, time, address) ?:
			    find_later(&history->maps, pid, time, address);

	if (fact && !fact->looked_up) {
		fact->mapping.program = find_program(history, pid, fact);
		fact->looked_up = true;
	}
	return fact ? &fact->mapping : NULL;
}

void mapping_name(const struct mapping *mapping, struct place *place)
{
	if (!mapping)
		return;
	place->file = mapping->file;
	program_name_place(mapping->program, place->address - mapping->start + mapping->offset,
			   place);
}
