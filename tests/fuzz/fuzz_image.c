// SPDX-License-Identifier: GPL-2.0
/* A log. The input is a byte that says where it was found, and images with "NEXT" between them. */
#include <lib/internal.h>

#include "fuzz.h"

#define IMAGES_MAX	3

enum { COPY, LIVE, DUMPED, DUMPED_WITH_HOLE, NR_PLACES };

static __u64 hole;

static bool lacks(struct perfbuf_source *source, __u64 offset, __u64 size)
{
	return size && offset < hole + 4096 && offset + size > hole;
}

int fuzz(const __u8 *data, size_t size)
{
	struct perfbuf_log *log = calloc(1, sizeof(*log));
	void *images[IMAGES_MAX] = {};
	int place = size ? *data % NR_PLACES : COPY;

	hole = size ? *data / NR_PLACES * 4096 : 0;
	for (size_t i = 0, at = 1; i < IMAGES_MAX && at < size; i++) {
		const __u8 *end = memmem(data + at, size - at, "NEXT", 4) ?: data + size;
		struct perfbuf_source *source;
		size_t image_size;

		images[i] = unpack(data + at, end - data - at, &image_size);
		source = perfbuf_source_memory(images[i], image_size, place == LIVE);
		source->dumped = place >= DUMPED;
		source->lacks = place == DUMPED_WITH_HOLE ? lacks : NULL;
		if (perfbuf__log_add(log, source, "image"))
			use_failure();
		at = end - data + 4;
	}
	use_log(log);
	perfbuf_log_close(log);
	for (size_t i = 0; i < IMAGES_MAX; i++)
		free(images[i]);
	return 0;
}
