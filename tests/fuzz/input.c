// SPDX-License-Identifier: GPL-2.0
/*
 * Images are mostly zeros, on which mutations would be wasted. So in an input
 * the bytes fe ca and a 16-bit count stand for that many zeros.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "fuzz.h"

#define UNPACKED_MAX	(256 << 10)
#define RUN_SIZE	4

static size_t expand(char *to, const __u8 *packed, const __u8 *end)
{
	size_t size = 0;

	while (packed < end && size < UNPACKED_MAX) {
		const __u8 *run = memmem(packed, end - packed, "\xfe\xca", 2);
		size_t plain = (run ?: end) - packed;

		if (to)
			memcpy(to + size, packed, plain);
		size += plain;
		if (!run || end - run < RUN_SIZE)
			break;
		size += run[2] | run[3] << 8;
		packed = run + RUN_SIZE;
	}
	return size;
}

/* Exactly as large as it is, so that the sanitizer sees a read beyond it. */
void *unpack(const __u8 *packed, size_t packed_size, size_t *size)
{
	char *bytes;

	*size = expand(NULL, packed, packed + packed_size);
	bytes = calloc(1, *size ?: 1);
	assert(bytes);
	expand(bytes, packed, packed + packed_size);
	return bytes;
}

const char *as_file(const __u8 *packed, size_t size)
{
	static char path[32];
	static int fd = -1;
	void *bytes = unpack(packed, size, &size);

	if (fd < 0) {
		fd = memfd_create("input", MFD_CLOEXEC);
		sprintf(path, "/proc/self/fd/%d", fd);
	}
	if (pwrite(fd, bytes, size, 0) != (ssize_t)size || ftruncate(fd, size))
		abort();
	free(bytes);
	return path;
}
