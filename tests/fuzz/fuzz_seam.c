// SPDX-License-Identifier: GPL-2.0
/* An Intel PT ring that was cut off. The input is a byte of options, and the ring. */
#include <lib/internal.h>

#include "fuzz.h"

static const __u8 *ring;
static size_t ring_used;

/* The control page is all ones, so aux_seq is odd. The ring follows, and ends in zeros. */
static int read_image(struct perfbuf_source *source, void *to, __u64 offset, size_t size)
{
	assert(offset + size <= source->size);
	memset(to, offset < 4096 ? 0xff : 0, size);
	offset -= 4096;
	if (offset < ring_used)
		memcpy(to, ring + offset, MIN(size, ring_used - offset));
	return 0;
}

int fuzz(const __u8 *data, size_t size)
{
	struct perfbuf_source source = { .read = read_image, .dumped = true, .fd = -1 };
	struct perfbuf_event event = { .aux = true }, *events = &event;
	struct perfbuf_buffer buffer = {
		.source = &source,
		.aux_offset = 4096,
		.desc_seq = ~0U,
		.desc.header.size = sizeof(buffer.desc),
		.pmu_kind = PERF_DESC_PMU_INTEL_PT,
		.events = &events,
		.nr_events = 1,
	};

	if (size <= 8)
		return 0;
	ring = data + 1;
	ring_used = size - 1;
	event.attr.config = (*data & 0xf) << 14;		/* mtc_period */
	buffer.flags = *data & 0x10 ? PERF_BUFFER_KEEP_OLDEST : 0;
	buffer.aux_size = BIT_ULL(63 - __builtin_clzll(ring_used) + !!(*data & 0x20));
	source.size = buffer.aux_offset + buffer.aux_size;
	use_aux(&buffer);
	return 0;
}
