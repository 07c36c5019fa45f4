// SPDX-License-Identifier: GPL-2.0
/* Finding an image's bytes: in memory, in an ordinary file, or in perffs. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "internal.h"

struct source {
	struct perfbuf_source public;
	const char *bytes;
	size_t mapped;
	char *path;
	int fd;
};

static struct source *to_source(struct perfbuf_source *source)
{
	return container_of(source, struct source, public);
}

static int cut_short(void)
{
	return perfbuf__fail(EBADMSG, "the image is truncated");
}

static int memory_read(struct perfbuf_source *public, void *to, __u64 offset, size_t size)
{
	struct source *source = to_source(public);

	if (offset > source->mapped || size > source->mapped - offset)
		return cut_short();
	memcpy(to, source->bytes + offset, size);
	return 0;
}

static void memory_close(struct perfbuf_source *public)
{
	free(to_source(public));
}

struct perfbuf_source *perfbuf_source_memory(const void *image, size_t size, bool live)
{
	struct source *source = perfbuf__zalloc(sizeof(*source));

	if (!source)
		return NULL;
	source->bytes = image;
	source->mapped = size;
	source->public = (struct perfbuf_source) {
		.read = memory_read,
		.close = memory_close,
		.size = size,
		.control = live ? image : NULL,
		.fd = -1,
	};
	return &source->public;
}

int perfbuf__pread(int fd, void *to, __u64 offset, size_t size)
{
	while (size) {
		ssize_t done = pread(fd, to, size, offset);

		if (done < 0 && errno == EINTR)
			continue;
		if (done <= 0)
			return done ? perfbuf__fail_errno() : cut_short();
		to += done;
		offset += done;
		size -= done;
	}
	return 0;
}

/* Not mapped, so that a file which shrinks or a disk which fails is only an error. */
static int file_read(struct perfbuf_source *public, void *to, __u64 offset, size_t size)
{
	return perfbuf__pread(to_source(public)->fd, to, offset, size);
}

static void file_close(struct perfbuf_source *public)
{
	struct source *source = to_source(public);
	int error = errno;

	if (public->control)
		munmap((void *)public->control, getpagesize());
	if (source->bytes)
		munmap((void *)source->bytes, source->mapped);
	close(source->fd);
	free(source->path);
	free(source);
	errno = error;
}

static void explain_open(const char *path)
{
	int error = errno;

	if ((error == EACCES || error == EPERM) && perfbuf__in_perffs(path) &&
	    !faccessat(AT_FDCWD, path, R_OK, AT_EACCESS))
		perfbuf__fail(error, "%s: %s", strerror(error),
			      "it takes the right to open its events (CAP_PERFMON, perf_event_paranoid)");
	else
		perfbuf__fail(error, "%s", strerror(error));
}

static struct source *file_open(const char *path)
{
	struct source *source = perfbuf__zalloc(sizeof(*source));
	struct stat st;

	if (!source)
		return NULL;
	source->public = (struct perfbuf_source) {
		.read = file_read,
		.close = file_close,
		.fd = -1,
	};

	source->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (source->fd < 0) {
		explain_open(path);
	} else if (fstat(source->fd, &st)) {
		perfbuf__fail_errno();
	} else if (!S_ISREG(st.st_mode)) {
		perfbuf__fail(EINVAL, "not a regular file");
	} else {
		source->public.size = st.st_size;
		return source;
	}
	file_close(&source->public);
	return NULL;
}

static const void *map_start(struct source *source, __u64 size)
{
	void *bytes = MAP_FAILED;

	errno = ENOMEM;
	if (size == (size_t)size)
		bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, source->fd, 0);
	if (bytes != MAP_FAILED)
		return bytes;
	perfbuf__fail(errno, "cannot map it: %s", strerror(errno));
	return NULL;
}

static int live_read(struct perfbuf_source *public, void *to, __u64 offset, size_t size)
{
	struct source *source = to_source(public);
	const void *bytes;
	struct stat st;

	/* The file grows with its descriptor. */
	if (offset + size > source->mapped) {
		if (fstat(source->fd, &st))
			return perfbuf__fail_errno();
		bytes = map_start(source, st.st_size);
		if (!bytes)
			return -errno;
		if (source->bytes)
			munmap((void *)source->bytes, source->mapped);
		source->bytes = bytes;
		source->mapped = st.st_size;
	}
	return memory_read(public, to, offset, size);
}

/* A read at offset 0 makes the copy, which lasts as long as the open file. */
static struct perfbuf_source *live_snapshot(struct perfbuf_source *public)
{
	struct source *copy = file_open(to_source(public)->path);
	struct stat old, new;
	__u64 first;

	if (!copy)
		return NULL;
	if (fstat(public->fd, &old) || fstat(copy->fd, &new) || old.st_ino != new.st_ino)
		perfbuf__fail(ESTALE, "the buffer was replaced");
	else if (!file_read(&copy->public, &first, 0, sizeof(first)))
		return &copy->public;
	file_close(&copy->public);
	return NULL;
}

struct perfbuf_source *perfbuf_source_file(const char *path)
{
	struct source *source = file_open(path);
	struct statfs fs;

	if (!source)
		return NULL;
	if (fstatfs(source->fd, &fs) || fs.f_type != PERFFS_MAGIC)
		return &source->public;

	source->public.read = live_read;
	source->public.snapshot = live_snapshot;
	source->public.fd = source->fd;
	source->path = strdup(path);
	if (source->path)
		source->public.control = map_start(source, getpagesize());
	else
		perfbuf__fail_errno();
	if (source->public.control)
		return &source->public;
	file_close(&source->public);
	return NULL;
}

bool perfbuf__in_perffs(const char *path)
{
	struct statfs fs;

	return !statfs(path, &fs) && fs.f_type == PERFFS_MAGIC;
}

int perfbuf_mount(void)
{
	if (perfbuf__in_perffs(PERFBUF_MOUNT_POINT))
		return 0;
	if (access(PERFBUF_MOUNT_POINT, F_OK))
		return perfbuf__fail(ENODEV, "this kernel has no perffs (no %s)",
				     PERFBUF_MOUNT_POINT);
	if (mount("none", PERFBUF_MOUNT_POINT, "perffs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) &&
	    errno != EBUSY)
		return perfbuf__fail(errno,
				     "cannot mount perffs: %s; as root: mount -t perffs none %s",
				     strerror(errno), PERFBUF_MOUNT_POINT);
	return 0;
}
