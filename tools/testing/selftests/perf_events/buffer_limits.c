// SPDX-License-Identifier: GPL-2.0
/*
 * Who pays for a detached event, and that all of it is given back.
 */
#include <glob.h>
#include <sys/resource.h>

#include "buffer.h"

#define MAX_BUFFERS	"/proc/sys/kernel/perf_event_max_buffers"
#define EXTRA_PAGES	2	/* the control page and the descriptor */
#define CYCLES		1000
#define MIB		(1024L * 1024)

static void become_limited(struct __test_metadata *_metadata, uid_t uid, size_t pages)
{
	struct rlimit limit = { pages * PAGE, pages * PAGE };

	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &limit));
	become(_metadata, uid, uid);
}

/* A new process of @uid, with a limit of @limit pages, detaches and exits. Returns the errno. */
static int detach_as(struct __test_metadata *_metadata, uid_t uid, size_t limit, const char *path,
		     size_t pages)
{
	pid_t child = spawn(_metadata);

	if (!child) {
		become_limited(_metadata, uid, limit);
		_exit(errno_of(detach(open_event(_metadata, dummy_attr(), 0, -1), path,
				      pages * PAGE, 0)));
	}
	return reap(child);
}

FIXTURE(limits) {
	struct scratch	scratch;
	char		cgroup[96];
};

FIXTURE_SETUP(limits)
{
	scratch_enter(_metadata, &self->scratch);
	if (!_metadata->exit_code)
		set_knob(_metadata, &self->scratch, PARANOID, 2);
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	if (*self->cgroup)
		EXPECT_TRUE(EVENTUALLY(!rmdir(self->cgroup)));
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(limits, memlock_stays_charged_after_exit)
{
	const size_t limit = 2 * (8 + EXTRA_PAGES);
	void *image;

	EXPECT_EQ(EPERM, detach_as(_metadata, USER, 8 + EXTRA_PAGES - 1, "log/a", 8));
	EXPECT_EQ(0, detach_as(_metadata, USER, limit, "log/a", 8));
	EXPECT_EQ(0, detach_as(_metadata, USER, limit, "log/b", 8));
	EXPECT_EQ(EPERM, detach_as(_metadata, USER, limit, "log/c", 1));
	EXPECT_EQ(0, detach_as(_metadata, STRANGER, limit, "log/stranger", 8));
	EXPECT_EQ(0, detach_as(_metadata, 0, 0, "log/root", 8));

	/* Without a name it still takes memory. */
	image = map_image(_metadata, "log/a");
	ASSERT_EQ(0, unlink("log/a"));
	EXPECT_EQ(EPERM, detach_as(_metadata, USER, limit, "log/c", 1));
	ASSERT_EQ(0, munmap(image, image_size(image)));
	EXPECT_EQ(0, detach_as(_metadata, USER, limit, "log/c", 8));
}

TEST_F(limits, memlock_covers_aux_but_no_event)
{
	long type = load_test_module();
	int event;

	if (type < 0)
		SKIP(return, "needs CONFIG_TEST_PERF_BUFFER");

	become_limited(_metadata, USER, 1 + 8 + EXTRA_PAGES);
	event = open_event(_metadata, replay_attr(type), 0, -1);
	EXPECT_ERRNO(EPERM, detach_aux(event, BUFFER, PAGE, 16 * PAGE));
	EXPECT_ERRNO(0, detach_aux(event, BUFFER, PAGE, 8 * PAGE));

	event = open_event(_metadata, dummy_attr(), 0, -1);
	EXPECT_ERRNO(0, detach(event, BUFFER, 0, PERF_DETACH_JOIN));
}

TEST_F(limits, events_count_as_open_files)
{
	struct rlimit limit = { 20, 20 };
	int event, nr = 1, err;

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
	become(_metadata, USER, USER);

	for (int round = 0; round < 2; round++) {
		record(_metadata, 0, -1, PAGE, 0);
		for (nr = 1, err = 0; !err && nr < 100; nr += !err) {
			event = open_event(_metadata, dummy_attr(), 0, -1);
			err = errno_of(detach(event, BUFFER, 0, PERF_DETACH_JOIN));
			close(event);
		}
		EXPECT_EQ(EMFILE, err);
		EXPECT_EQ(20, nr);
		ASSERT_EQ(0, unlink(BUFFER));
	}
}

TEST_F(limits, directories_count_as_buffers)
{
	int held;

	set_knob(_metadata, &self->scratch, MAX_BUFFERS, 2);
	become(_metadata, USER, USER);

	ASSERT_ERRNO(0, mkdir("log/a", 0700));
	ASSERT_ERRNO(0, mkdir("log/a/b", 0700));
	EXPECT_ERRNO(EDQUOT, mkdir("log/c", 0700));
	EXPECT_ERRNO(EDQUOT, detach(open_event(_metadata, dummy_attr(), 0, -1), BUFFER, PAGE, 0));
	EXPECT_ERRNO(EPERM, mkfifo("log/fifo", 0600));

	/* One descriptor keeps both in memory. */
	held = open_path(_metadata, "log/a/b", O_PATH);
	ASSERT_EQ(0, rmdir("log/a/b") ?: rmdir("log/a"));
	EXPECT_ERRNO(EDQUOT, mkdir("log/c", 0700));
	close(held);
	EXPECT_ERRNO(0, mkdir("log/c", 0700) ?: mkdir("log/d", 0700));

	become(_metadata, 0, 0);
	EXPECT_ERRNO(0, mkdir("log/of_root", 0700));
}

/* Anyone who can reach a file can hold it in that way. */
TEST_F(limits, o_path_keeps_no_buffer)
{
	long pages = held_pages();
	int held, reader;
	char again[32];

	record(_metadata, 0, -1, PAGE, 0);
	held = open_path(_metadata, BUFFER, O_PATH);
	reader = open_path(_metadata, BUFFER, O_RDONLY);
	ASSERT_EQ(0, unlink(BUFFER));
	EXPECT_LT(pages, held_pages());
	EXPECT_LT(0, size_of(reader));

	close(reader);
	EXPECT_EQ(pages, held_pages());
	EXPECT_EQ(0, size_of(held));

	snprintf(again, sizeof(again), "/proc/self/fd/%d", held);
	EXPECT_ERRNO(ENOENT, open(again, O_RDONLY));
	EXPECT_ERRNO(ENOENT, detach(open_event(_metadata, dummy_attr(), 0, -1), again, 0,
				    PERF_DETACH_JOIN));
}

TEST_F(limits, copies_for_read_are_limited)
{
	const int pages = 16 + EXTRA_PAGES;
	int i, fds[3], err = 0;
	char byte;

	become_limited(_metadata, USER, pages);
	record(_metadata, 0, -1, 16 * PAGE, 0);

	for (i = 0; i < ARRAY_SIZE(fds) && !err; i++) {
		fds[i] = open_path(_metadata, BUFFER, O_RDONLY);
		err = errno_of(read(fds[i], &byte, 1));
	}
	ASSERT_EQ(EPERM, err);
	ASSERT_LT(1, i);
	EXPECT_ERRNO(0, map(fds[i - 1], 0, size_of(fds[i - 1])));

	close(fds[0]);
	EXPECT_EQ(1, read(fds[i - 1], &byte, 1));
}

TEST_F(limits, number_of_buffers)
{
	set_knob(_metadata, &self->scratch, MAX_BUFFERS, 2);

	EXPECT_EQ(0, detach_as(_metadata, USER, 64, "log/a", 1));
	EXPECT_EQ(0, detach_as(_metadata, USER, 64, "log/b", 1));
	EXPECT_EQ(EDQUOT, detach_as(_metadata, USER, 64, "log/c", 1));
	EXPECT_EQ(0, detach_as(_metadata, STRANGER, 64, "log/stranger", 1));
	ASSERT_EQ(0, unlink("log/a"));
	EXPECT_EQ(0, detach_as(_metadata, USER, 64, "log/c", 1));

	set_knob(_metadata, &self->scratch, MAX_BUFFERS, 0);
	EXPECT_EQ(0, detach_as(_metadata, 0, 64, "log/root", 1));
	EXPECT_ERRNO(EINVAL, write_text(MAX_BUFFERS, "-1"));
}

static int detach_in_cgroup(struct __test_metadata *_metadata, long type, const char *path,
			    size_t size, size_t aux_size)
{
	pid_t child = spawn(_metadata);

	if (!child) {
		ASSERT_EQ(0, write_text("group/cgroup.procs", "0"));
		_exit(errno_of(detach_aux(open_event(_metadata, replay_attr(type), 0, -1), path,
					  size, aux_size)));
	}
	return reap(child);
}

/* Too much is an error, and no reason to kill. */
TEST_F(limits, memory_cgroup)
{
	long type = load_test_module();

	if (type < 0 || mount_here("cgroup2") ||
	    write_text("cgroup2/cgroup.subtree_control", "+memory"))
		SKIP(return, "needs CONFIG_TEST_PERF_BUFFER and the memory controller of cgroup2");

	snprintf(self->cgroup, sizeof(self->cgroup), "%s/cgroup2/selftest.%d", self->scratch.root,
		 getpid());
	ASSERT_EQ(0, mkdir(self->cgroup, 0755));
	ASSERT_EQ(0, symlink(self->cgroup, "group"));
	ASSERT_EQ(0, write_text("group/memory.max", "15M"));

	EXPECT_EQ(0, detach_in_cgroup(_metadata, type, "log/a", 4 * MIB, 4 * MIB));
	EXPECT_LE(8 * MIB, read_number("group/memory.current"));
	EXPECT_EQ(ENOMEM, detach_in_cgroup(_metadata, type, "log/b", 8 * MIB, 0));
	EXPECT_EQ(ENOMEM, detach_in_cgroup(_metadata, type, "log/b", PAGE, 8 * MIB));

	ASSERT_EQ(0, unlink("log/a"));
	EXPECT_TRUE(EVENTUALLY(read_number("group/memory.current") < 3 * MIB));
}

/* The sum of the numbers that follow @key at the start of a line, spaces aside. */
static long sum_of(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	char line[256], *text;
	long sum = 0;

	while (file && fgets(line, sizeof(line), file)) {
		text = line + strspn(line, " ");
		if (!strncmp(text, key, strlen(key)))
			sum += atol(text + strlen(key));
	}
	if (file)
		fclose(file);
	return sum;
}

/* Bytes that are neither free, on a CPU's list included, nor slab, nor user space's. */
static long kernel_pages(void)
{
	static const char *const known[] = { "MemFree:", "Slab:", "Cached:", "AnonPages:" };
	long i, kb = sum_of("/proc/meminfo", "MemTotal:");

	for (i = 0; i < ARRAY_SIZE(known); i++)
		kb -= sum_of("/proc/meminfo", known[i]);
	return kb * 1024 - sum_of("/proc/zoneinfo", "count:") * PAGE;
}

/* Shrinking also empties KASAN's quarantine. */
static long slab_bytes(bool shrink)
{
	glob_t caches;
	size_t i;

	if (shrink && !glob("/sys/kernel/slab/*/shrink", 0, NULL, &caches)) {
		for (i = 0; i < caches.gl_pathc; i++)
			write_text(caches.gl_pathv[i], "1");
		globfree(&caches);
	}
	return sum_of("/proc/meminfo", "SUnreclaim:") * 1024;
}

/* Objects are freed after a grace period. */
static bool slab_settles_below(long bytes)
{
	time_t deadline = time(NULL) + PATIENCE_MS / 1000;

	while (slab_bytes(true) >= bytes) {
		if (time(NULL) > deadline)
			return false;
	}
	return true;
}

/* The limit has room for one buffer, so a cycle fails if the one before left a charge. */
static void cycle(struct __test_metadata *_metadata, long type, int count)
{
	pid_t child = spawn(_metadata);
	struct perf_event_header header;
	int i, event, fd;
	void *image;

	if (child) {
		ASSERT_EQ(0, reap(child));
		return;
	}

	become_limited(_metadata, USER, 2 + 2 + EXTRA_PAGES);
	for (i = 0; i < count; i++) {
		event = open_event(_metadata, replay_attr(type), 0, -1);
		ASSERT_ERRNO(0, detach_aux(event, BUFFER, 2 * PAGE, 2 * PAGE));
		ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
		image = map_image(_metadata, BUFFER);
		fd = open_path(_metadata, BUFFER, O_RDWR);
		ASSERT_EQ(sizeof(header), read(fd, &header, sizeof(header)));
		ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_STREAM));
		ASSERT_EQ(0, close(reattach(fd, 0)));

		/* Each of them is the last to go in some cycles. */
		for (int step = 0; step < 4; step++) {
			int which = (i + step) % 4;

			ASSERT_EQ(0, which == 0 ? unlink(BUFFER) : which == 1 ? close(event) :
				     which == 2 ? close(fd) : munmap(image, image_size(image)));
		}
	}
	_exit(0);
}

TEST_F_TIMEOUT(limits, cycles_leave_nothing, 110)
{
	/* One page or one small object in each cycle would be twice as much. */
	const long page_noise = CYCLES * PAGE / 2, slab_noise = CYCLES * 256;
	long type = load_test_module(), held, pages, slab;

	if (type < 0)
		SKIP(return, "needs CONFIG_TEST_PERF_BUFFER");

	set_knob(_metadata, &self->scratch, MAX_BUFFERS, 1);
	cycle(_metadata, type, 20);
	held = held_pages();
	slab = slab_bytes(true);
	pages = kernel_pages();

	/* The measure does see buffers. */
	record(_metadata, 0, -1, 4096 * PAGE, 0);
	ASSERT_LT(pages + page_noise, kernel_pages());
	ASSERT_EQ(0, unlink(BUFFER));

	cycle(_metadata, type, CYCLES);

	EXPECT_EQ(held, held_pages());
	EXPECT_TRUE(EVENTUALLY(kernel_pages() < pages + page_noise));
	EXPECT_TRUE(slab_settles_below(slab + slab_noise));
	TH_LOG("pages: %+ld bytes, slab: %+ld bytes", kernel_pages() - pages,
	       slab_bytes(false) - slab);
	EXPECT_EQ(0, detach_as(_metadata, USER, 1 + EXTRA_PAGES, BUFFER, 1));
}

TEST_HARNESS_MAIN
