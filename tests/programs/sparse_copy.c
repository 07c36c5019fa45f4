// SPDX-License-Identifier: GPL-2.0
/*
 * sparse_copy FROM TO: cp --sparse=always, through a mapping. read() maps
 * /proc/vmcore a page at a time, which is slow under emulation.
 */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK (256 << 10)

int main(int argc, char **argv)
{
	static char zeros[CHUNK], chunk[CHUNK];
	struct stat status;
	int from, to;
	char *bytes;

	if (argc != 3)
		errx(2, "usage: sparse_copy FROM TO");

	from = open(argv[1], O_RDONLY);
	if (from < 0 || fstat(from, &status))
		err(1, "%s", argv[1]);
	bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, from, 0);
	if (bytes == MAP_FAILED)
		err(1, "%s", argv[1]);

	to = creat(argv[2], 0600);
	if (to < 0 || ftruncate(to, status.st_size))
		err(1, "%s", argv[2]);

	for (off_t at = 0; at < status.st_size; at += CHUNK) {
		ssize_t size = status.st_size - at < CHUNK ? status.st_size - at : CHUNK;

		if (!memcmp(bytes + at, zeros, size))
			continue;
		if (pwrite(to, memcpy(chunk, bytes + at, size), size, at) != size)
			err(1, "%s", argv[2]);
	}

	if (close(to))
		err(1, "%s", argv[2]);
	return 0;
}
