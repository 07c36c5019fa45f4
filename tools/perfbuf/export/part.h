/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The files of an archive. A part is an image of a stretch of a buffer, in which each record
 * has the position that it had in the kernel. So the parts themselves say how far a buffer
 * has been archived, and no cursor can disagree with them after a kill.
 */
#ifndef PERFBUF_EXPORT_PART_H
#define PERFBUF_EXPORT_PART_H

#include "source/log.h"

/* No part has a smaller ring, so hollowing one of this size would free nothing. */
#define PART_RING_MIN	4096

/*
 * Add to @directory what @buffer holds beyond @last, which is its newest part there, or NULL.
 * A new part gets a number from @first_free on. The directory is made if need be. A failure
 * has been reported.
 */
bool parts_extend(const char *directory, struct perfbuf_buffer *buffer,
		  struct perfbuf_buffer *last, unsigned long long first_free);
/* Replace a part with one that has no records, and only says how many there were. */
bool part_hollow(const char *directory, struct perfbuf_buffer *part);
/* Copy an image as it is, but that it says @dropped, if that is not 0. */
bool image_copy(const char *directory, const char *name, struct perfbuf_buffer *buffer,
		__u64 dropped);

#endif /* PERFBUF_EXPORT_PART_H */
