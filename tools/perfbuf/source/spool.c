// SPDX-License-Identifier: GPL-2.0
/*
 * Room for what is unpacked. It is in memory while all of it is small, as there may be
 * no place to write to, and on disk beyond that, as a core can be larger than memory.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "source/spool.h"

#define HOLE_SIZE	4096
#define MEMORY_MAX	(256 << 20)

/* Of all spools together. They are mapped, and so outlive their descriptors. */
static struct {
	__u64 memory, disk, disk_max;
} used;

static const char *directory(void)
{
	const char *path = secure_getenv("TMPDIR");

	return path && *path ? path : "/var/tmp";
}

static int fail(const struct spool *spool, int error, const char *why)
{
	char *text = xasprintf("cannot unpack it in %s: %s%s",
			       spool->on_disk ? directory() : "memory", why ?: strerror(error),
			       spool->on_disk ? "; TMPDIR chooses another place" : "");

	perfbuf_set_error(error, text);
	free(text);
	return -error;
}

int spool_open(struct spool *spool)
{
	*spool = (struct spool){ .fd = memfd_create("unpacked", MFD_CLOEXEC) };
	return spool->fd < 0 ? fail(spool, errno, NULL) : 0;
}

static void take_memory(struct spool *spool, size_t size)
{
	used.memory += size;
	spool->in_memory += size;
}

static int put(struct spool *spool, const char *bytes, size_t size, __u64 offset)
{
	if (spool->on_disk && size > used.disk_max - used.disk)
		return fail(spool, ENOSPC, "it would take over half of the free space");
	errno = ENOSPC;
	if (pwrite(spool->fd, bytes, size, offset) != (ssize_t)size)
		return fail(spool, errno, NULL);
	if (spool->on_disk)
		used.disk += size;
	else if (!spool->mapped)
		take_memory(spool, size);
	return 0;
}

static bool is_zero(const char *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static int put_sparse(struct spool *spool, const char *bytes, size_t size, __u64 offset)
{
	size_t run = 0;

	for (size_t at = 0, part; at < size; at += part) {
		part = MIN(size - at, HOLE_SIZE - (offset + at) % HOLE_SIZE);
		if (!is_zero(bytes + at, part))
			continue;
		if (run < at && put(spool, bytes + run, at - run, offset + run))
			return -errno;
		run = at + part;
	}
	return run < size ? put(spool, bytes + run, size - run, offset + run) : 0;
}

/* Not every file system has O_TMPFILE. */
static int open_on_disk(struct spool *spool)
{
	char *path = xasprintf("%s/perfbuf-XXXXXX", directory());
	int fd = mkostemp(path, O_CLOEXEC);
	struct statvfs fs;

	if (fd < 0 || unlink(path)) {
		free(path);
		return fail(spool, errno, NULL);
	}
	free(path);
	if (!used.disk_max && !fstatvfs(fd, &fs))
		used.disk_max = (__u64)fs.f_bavail * fs.f_frsize / 2;
	return fd;
}

static int move_to_disk(struct spool *spool)
{
	int memory = spool->fd, fd, err = 0;
	char block[16 * HOLE_SIZE];
	off_t at = 0;

	spool->on_disk = true;
	fd = open_on_disk(spool);
	if (fd < 0)
		return fd;
	spool->fd = fd;
	while (!err && (at = lseek(memory, at, SEEK_DATA)) >= 0) {
		ssize_t size = pread(memory, block, sizeof(block), at);

		err = size > 0 ? put_sparse(spool, block, size, at) : fail(spool, EIO, NULL);
		at += size;
	}
	close(memory);
	used.memory -= spool->in_memory;
	return err;
}

int spool_append(struct spool *spool, const char *bytes, size_t size)
{
	__u64 offset = spool->size;
	struct rlimit limit;

	/* The kernel would enforce this limit by a signal. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && offset + size > limit.rlim_cur)
		return perfbuf_set_error(EFBIG, "unpacked, it exceeds RLIMIT_FSIZE (ulimit -f)");
	if (!spool->on_disk && size > MEMORY_MAX - used.memory && move_to_disk(spool))
		return -errno;
	if (!spool->on_disk && spool->mapped)
		take_memory(spool, size);
	spool->size += size;
	if (ftruncate(spool->fd, spool->size))
		return fail(spool, errno, NULL);
	return put_sparse(spool, bytes, size, offset);
}
