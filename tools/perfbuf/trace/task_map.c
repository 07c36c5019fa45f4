// SPDX-License-Identifier: GPL-2.0
#include <sys/mman.h>

#include "source/scan.h"
#include "trace/task_map.h"

bool task_map_of_record(struct task_map *map, __s32 *pid, const struct perfbuf_item *item)
{
	size_t size = sizeof(map->body);
	const void *body = record_body(item, PERF_RECORD_MMAP2, size);

	char *path __free(free) = NULL;

	*map = (struct task_map){};
	map->has_id = body && item->record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	if (!body) {
		size = offsetof(struct map_body, major);
		body = record_body(item, PERF_RECORD_MMAP, size);
	}
	if (!body)
		return false;

	memcpy(&map->body, body, size);
	if (map->has_id)
		map->body.id_size = MIN(map->body.id_size, MAP_ID_MAX);
	map->is_code = !(item->record->misc & PERF_RECORD_MISC_MMAP_DATA);
	path = record_string(item, size);
	map->path = intern("%s", path);
	*pid = map->body.pid;
	return true;
}

bool task_map_of_line(struct task_map *map, const char *line)
{
	struct map_body *body = &map->body;
	char mode[5] = {};
	int name;

	*map = (struct task_map){};
	if (sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &body->start, &body->size, mode,
		   &body->offset, &body->major, &body->minor, &body->inode, &name) != 7)
		return false;
	map->is_code = mode[2] == 'x';
	body->size -= body->start;
	body->prot = (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) |
		     (map->is_code ? PROT_EXEC : 0);
	body->flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += name;
	map->path = *line ? intern("%.*s", (int)strcspn(line, "\n"), line) : "//anon";
	return true;
}
