// SPDX-License-Identifier: GPL-2.0
/* Finding an image's bytes: in memory, in an ordinary file, or in perffs. */
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/internal.h"

struct source {
	struct perfbuf_source public;
	const char *bytes;
	size_t mapped;
	char *path;
	int fd;				/* -1 once it is rationed */
	struct stat opened;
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

/* A new file can get the number of one that was removed, unless that is still mapped. */
static bool is_same_file(const struct source *source, const struct stat *st)
{
	const struct stat *old = &source->opened;

	if (st->st_dev != old->st_dev || st->st_ino != old->st_ino)
		return false;
	return source->public.control || !memcmp(&st->st_mtim, &old->st_mtim, sizeof(st->st_mtim));
}

static int open_again(const struct source *source)
{
	int fd = open(source->path, OPEN_FLAGS);
	struct stat st;

	if (fd < 0)
		return perfbuf__fail_errno();
	if (!fstat(fd, &st) && is_same_file(source, &st))
		return fd;
	close(fd);
	return perfbuf__fail(ESTALE, "the buffer was replaced");
}

static int get_fd(const struct source *source)
{
	return source->fd >= 0 ? source->fd : open_again(source);
}

static void put_fd(const struct source *source, int fd)
{
	if (fd >= 0 && fd != source->fd)
		close(fd);
}

/* Not mapped, so that a file which shrinks or a disk which fails is only an error. */
static int file_read(struct perfbuf_source *public, void *to, __u64 offset, size_t size)
{
	struct source *source = to_source(public);
	int fd = get_fd(source), err = fd < 0 ? fd : perfbuf__pread(fd, to, offset, size);

	put_fd(source, fd);
	return err;
}

static void file_close(struct perfbuf_source *public)
{
	struct source *source = to_source(public);
	int error = errno;

	if (public->control)
		munmap((void *)public->control, getpagesize());
	if (source->bytes)
		munmap((void *)source->bytes, source->mapped);
	if (source->fd >= 0)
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

static struct source *file_source(int fd)
{
	struct source *source = perfbuf__zalloc(sizeof(*source));

	if (!source) {
		close(fd);
		return NULL;
	}
	source->fd = fd;
	source->public = (struct perfbuf_source) {
		.read = file_read,
		.close = file_close,
		.fd = -1,
	};
	if (fstat(fd, &source->opened)) {
		perfbuf__fail_errno();
	} else if (!S_ISREG(source->opened.st_mode)) {
		perfbuf__fail(EINVAL, "not a regular file");
	} else {
		source->public.size = source->opened.st_size;
		return source;
	}
	file_close(&source->public);
	return NULL;
}

static const void *map_start(int fd, __u64 size)
{
	void *bytes = MAP_FAILED;

	errno = ENOMEM;
	if (size == (size_t)size)
		bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	if (bytes != MAP_FAILED)
		return bytes;
	perfbuf__fail(errno, "cannot map it: %s", strerror(errno));
	return NULL;
}

static int map_whole(struct source *source, int fd)
{
	const void *bytes;
	struct stat st;

	if (fstat(fd, &st))
		return perfbuf__fail_errno();
	if (!st.st_size)
		return 0;
	bytes = map_start(fd, st.st_size);
	if (!bytes)
		return -errno;
	if (source->bytes)
		munmap((void *)source->bytes, source->mapped);
	source->bytes = bytes;
	source->mapped = st.st_size;
	return 0;
}

struct perfbuf_source *perfbuf_source_mapped(int fd)
{
	struct source *source = perfbuf__zalloc(sizeof(*source));

	if (!source || map_whole(source, fd)) {
		free(source);
		return NULL;
	}
	source->fd = -1;
	source->public = (struct perfbuf_source) {
		.read = memory_read,
		.close = file_close,
		.size = source->mapped,
		.fd = -1,
	};
	return &source->public;
}

static int live_read(struct perfbuf_source *public, void *to, __u64 offset, size_t size)
{
	struct source *source = to_source(public);
	int fd, err = 0;

	/* The file grows with its descriptor. */
	if (offset + size > source->mapped) {
		fd = get_fd(source);
		err = fd < 0 ? fd : map_whole(source, fd);
		put_fd(source, fd);
	}
	return err ?: memory_read(public, to, offset, size);
}

/* A read at offset 0 makes the copy, which lasts as long as the open file. */
static struct perfbuf_source *live_snapshot(struct perfbuf_source *public)
{
	int fd = open_again(to_source(public));
	struct source *copy = fd < 0 ? NULL : file_source(fd);
	__u64 first;

	if (!copy)
		return NULL;
	if (!file_read(&copy->public, &first, 0, sizeof(first)))
		return &copy->public;
	file_close(&copy->public);
	return NULL;
}

static int make_live(struct source *source)
{
	source->public.read = live_read;
	source->public.snapshot = live_snapshot;
	source->public.fd = source->fd;
	source->public.control = map_start(source->fd, getpagesize());
	return source->public.control ? 0 : -errno;
}

struct perfbuf_source *perfbuf_source_file(const char *path)
{
	int fd = open(path, OPEN_FLAGS), err = 0;
	struct source *source;
	struct statfs fs;

	if (fd < 0) {
		explain_open(path);
		return NULL;
	}
	source = file_source(fd);
	if (!source)
		return NULL;
	source->path = strdup(path);
	if (!source->path)
		err = perfbuf__fail_errno();
	else if (!fstatfs(fd, &fs) && fs.f_type == PERFFS_MAGIC)
		err = make_live(source);
	else
		perfbuf_source_ration(&source->public);
	if (!err)
		return &source->public;
	file_close(&source->public);
	return NULL;
}

/* Descriptors are given out lowest first, so the number of one tells how many are in use. */
void perfbuf_source_ration(struct perfbuf_source *public)
{
	struct source *source = to_source(public);
	struct rlimit limit;
	char *path;

	if (public->close != file_close || source->fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) ||
	    (rlim_t)source->fd < limit.rlim_cur / 2)
		return;

	/* With a mapping, a live buffer can still be read after its file has been removed. */
	path = realpath(source->path, NULL);
	if (!path || (public->control && map_whole(source, source->fd))) {
		free(path);
		return;
	}
	free(source->path);
	source->path = path;
	close(source->fd);
	source->fd = -1;
	public->fd = -1;
}

/* A file stays in an epoll set for as long as it is open or mapped. */
int perfbuf_source_watch(struct perfbuf_source *public, int epoll, void *data)
{
	struct epoll_event event = { EPOLLIN | EPOLLET, { .ptr = data } };
	struct source *source = to_source(public);
	int fd, err = 0;

	if (public->read != live_read)
		return perfbuf__fail(EINVAL, "not a buffer in perffs");
	fd = get_fd(source);
	if (fd < 0)
		return fd;
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) ||
	    (source->fd < 0 && mmap((void *)public->control, getpagesize(), PROT_READ,
				    MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED))
		err = perfbuf__fail_errno();
	put_fd(source, fd);
	return err;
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
