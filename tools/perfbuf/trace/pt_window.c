// SPDX-License-Identifier: GPL-2.0
#include <stdint.h>
#include <sys/mman.h>

#include "trace/pt_window.h"

#define BLOCK		(256 << 10)
#define PACKETS_AHEAD	16

void pt_window_open(struct pt_window *window, struct trace *trace)
{
	size_t size = trace->to - trace->from;
	void *bytes = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	*window = (struct pt_window){ trace, must(bytes == MAP_FAILED ? NULL : bytes), size };
}

void pt_window_close(struct pt_window *window)
{
	munmap(window->bytes, window->size + 1);
}

/*
 * A step reads on to the next packet of a branch, however far that is, or looks for a PSB.
 * So none gets past a PSB with several of those after it. Returns the first such PSB, or 0.
 */
static size_t find_barrier(const struct pt_window *window, size_t from)
{
	const __u8 *end = window->bytes + window->end, *psb = window->bytes + from;

	for (; (psb = memmem(psb, end - psb, PERFBUF_PT_PSB, PT_PSB_SIZE)); psb += PT_PSB_SIZE) {
		struct pt_packets packets __free(pt_packets) = pt_packets_open(psb, end - psb);
		int nr = 0;

		pt_packets_next(&packets);
		while (pt_packets_next(&packets) && packets.packet.type != ppt_psb) {
			nr += pt_is_branch_packet(&packets.packet);
			if (nr == PACKETS_AHEAD)
				return psb - window->bytes;
		}
	}
	return 0;
}

void pt_window_move(struct pt_window *window, size_t offset)
{
	/* libipt looks back from a PSB, for the first of several. */
	size_t start = offset < BLOCK ? 0 : offset / BLOCK * BLOCK - BLOCK;

	madvise(window->bytes + window->start, start - window->start, MADV_DONTNEED);
	window->start = start;

	while (window->good_below <= offset) {
		size_t from = window->end, size = MIN(BLOCK, window->size - from);

		trace_read(window->trace, window->bytes + from, window->trace->from + from, size);
		window->end += size;
		window->good_below = window->end == window->size ? SIZE_MAX :
								   find_barrier(window, from);
	}
}
