// SPDX-License-Identifier: GPL-2.0
/* A process's core, through libelf, or its notes alone. */
#include <perfbuf_process.h>

#include "fuzz.h"

static void use_map(const struct perfbuf_process *process, const struct perfbuf_map *map)
{
	char byte;

	use_string(map->path);
	assert(map->start < map->end && map->held <= map->end - map->start);
	assert(perfbuf_process_map(process, map->end - 1) == map);
	assert(!map->held || !perfbuf_process_read(process, &byte, map->start + map->held - 1, 1));
}

int fuzz(const __u8 *data, size_t size)
{
	struct perfbuf_process *process = perfbuf_process_open(as_file(data, size), 0);
	size_t nr_buffers = 0;

	if (!process) {
		use_failure();
		return 0;
	}
	assert(memchr(process->name, '\0', sizeof(process->name)));
	assert(process->problem || process->size == process->full_size);
	for (size_t i = 0; i < process->nr_threads; i++) {
		const struct perfbuf_thread *thread = process->threads[i];

		assert(perfbuf_process_thread(process, thread->tid) == thread);
		assert(memchr(thread->name, '\0', sizeof(thread->name)));
		use_bytes(thread->missing, thread->nr_missing * sizeof(*thread->missing));
		for (size_t j = 0; j < thread->nr_buffers; j++, nr_buffers++)
			assert(thread->buffers[j]->desc.tid == thread->tid);
	}
	assert(nr_buffers == process->log->nr_buffers);
	for (size_t i = 0; i < process->nr_maps; i++)
		use_map(process, &process->maps[i]);
	use_log(process->log);
	perfbuf_process_close(process);
	return 0;
}
