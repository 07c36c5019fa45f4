// SPDX-License-Identifier: GPL-2.0
#include <unistd.h>

#include "util/outfile.h"

struct outfile {
	const char *name;
	int fd;
	int error;			/* the first */
	__u64 written;
	size_t nr_pending;
	char pending[256 << 10];
};

struct outfile *outfile_new(int fd, const char *name)
{
	int error = fd < 0 ? errno : 0;
	struct outfile *file = xcalloc(1, sizeof(*file));

	file->name = name;
	file->fd = fd;
	file->error = error;
	return file;
}

static void write_at(struct outfile *file, __u64 offset, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size && !file->error;) {
		ssize_t ret = pwrite(file->fd, bytes + done, size - done, offset + done);

		if (ret < 0 && errno != EINTR)
			file->error = errno;
		done += MAX(ret, 0);
	}
}

static void flush(struct outfile *file)
{
	write_at(file, file->written, file->pending, file->nr_pending);
	file->written += file->nr_pending;
	file->nr_pending = 0;
}

static noinline void flush_and_write(struct outfile *file, const void *bytes, size_t size)
{
	flush(file);
	if (size > sizeof(file->pending)) {
		write_at(file, file->written, bytes, size);
		file->written += size;
		return;
	}
	memcpy(file->pending, bytes, size);
	file->nr_pending = size;
}

void outfile_write(struct outfile *file, const void *bytes, size_t size)
{
	char *to = file->pending + file->nr_pending;

	if (size > sizeof(file->pending) - file->nr_pending) {
		flush_and_write(file, bytes, size);
		return;
	}
	file->nr_pending += size;
	memcpy(to, bytes, size);
}

void outfile_pad(struct outfile *file, size_t size)
{
	while (size--)
		outfile_write(file, "", 1);
}

void outfile_rewrite(struct outfile *file, __u64 offset, const void *bytes, size_t size)
{
	flush(file);
	write_at(file, offset, bytes, size);
}

__u64 outfile_tell(const struct outfile *file)
{
	return file->written + file->nr_pending;
}

bool file_synced(int fd)
{
	return !fsync(fd) || errno == EINVAL;
}

bool outfile_close(struct outfile *file)
{
	bool good;

	flush(file);
	if (!file->error && !file_synced(file->fd))
		file->error = errno;
	if (file->fd >= 0 && close(file->fd) && !file->error)
		file->error = errno;
	good = !file->error || pr_fail("%s: %s", file->name, strerror(file->error));
	free(file);
	return good;
}
