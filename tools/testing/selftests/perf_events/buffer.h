/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the tests of held perf buffers share.
 *
 * A case runs on one CPU in a scratch directory, where "perffs" is a mount and
 * "log" leads to a directory of its own in there. Its events are tracepoints of
 * two system calls that nothing else makes, whose argument numbers the samples.
 */
#ifndef _SELFTESTS_PERF_BUFFER_H
#define _SELFTESTS_PERF_BUFFER_H

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <limits.h>
#include <linux/perf_buffer.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <time.h>

#include "../kselftest_harness.h"

#define BUFFER		"log/buffer"
#define PAGE		((size_t)getpagesize())
#define USER		61231
#define STRANGER	61232
#define PATIENCE_MS	20000

#define PARANOID	"/proc/sys/kernel/perf_event_paranoid"
#define TEST_MODULE	"test_perf_buffer"

#define EXPECT_ERRNO(err, call)	EXPECT_EQ(err, errno_of((long)(call)))
#define ASSERT_ERRNO(err, call)	ASSERT_EQ(err, errno_of((long)(call)))

/* Whether @condition comes true. */
#define EVENTUALLY(condition) ({					\
	bool met = false;						\
									\
	for (int ms = 0; !met && ms < PATIENCE_MS; ms += 5) {		\
		usleep(ms ? 5000 : 0);					\
		met = (condition);					\
	}								\
	met;								\
})

/* For FIXTURE_TEARDOWN_PARENT(), whose process has kept its privileges. */
struct scratch {
	char	root[32];
	int	nr_knobs;
	struct {
		char	path[96];
		char	value[32];
	} knobs[4];
};

static int test_cpu, other_cpu;
static long tracepoints[2];

static inline int errno_of(long ret)
{
	return ret == -1 ? errno : 0;
}

static inline int read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t len;

	if (fd < 0)
		return -1;

	len = read(fd, text, size - 1);
	close(fd);
	text[len < 0 ? 0 : len] = 0;
	return len < 0 ? -1 : 0;
}

static inline long read_number(const char *path)
{
	char text[32];

	return read_text(path, text, sizeof(text)) ? -1 : atol(text);
}

static inline int write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	ssize_t len;

	if (fd < 0)
		return -1;

	len = write(fd, text, strlen(text));
	close(fd);
	return len < 0 ? -1 : 0;
}

/* Change a setting of the machine until the case ends. */
static inline void set_knob(struct __test_metadata *_metadata, struct scratch *scratch,
			    const char *path, long value)
{
	char text[32];
	int i = 0;

	while (i < scratch->nr_knobs && strcmp(scratch->knobs[i].path, path))
		i++;

	if (i == scratch->nr_knobs) {
		ASSERT_LT(i, ARRAY_SIZE(scratch->knobs));
		ASSERT_EQ(0, read_text(path, scratch->knobs[i].value, sizeof(text)));
		snprintf(scratch->knobs[i].path, sizeof(scratch->knobs[i].path), "%s", path);
		scratch->nr_knobs++;
	}

	snprintf(text, sizeof(text), "%ld", value);
	ASSERT_EQ(0, write_text(path, text));
}

static inline int pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set);
}

static inline int mount_here(const char *type)
{
	return mkdir(type, 0755) ?: mount("none", type, type, 0, NULL);
}

static inline int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

static inline void scratch_remove(struct scratch *scratch)
{
	umount2(scratch->root, MNT_DETACH);
	rmdir(scratch->root);
}

static inline void scratch_enter(struct __test_metadata *_metadata, struct scratch *scratch)
{
	char log[64];
	cpu_set_t set;
	int cpu;

	if (geteuid())
		SKIP(return, "needs root");

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(set), &set));
	for (cpu = 0, other_cpu = -1; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &set))
			continue;
		test_cpu = cpu;
		if (other_cpu < 0)
			other_cpu = cpu;
	}
	ASSERT_EQ(0, pin(test_cpu));

	umask(0);
	snprintf(scratch->root, sizeof(scratch->root), "/tmp/perf_buffer.XXXXXX");
	ASSERT_NE(NULL, mkdtemp(scratch->root));
	ASSERT_EQ(0, mount("none", scratch->root, "tmpfs", 0, "mode=755"));
	ASSERT_EQ(0, chdir(scratch->root));

	mount_here("tracefs");
	tracepoints[0] = read_number("tracefs/events/syscalls/sys_enter_sched_get_priority_min/id");
	tracepoints[1] = read_number("tracefs/events/syscalls/sys_enter_sched_get_priority_max/id");
	if (tracepoints[0] < 0 || mount_here("perffs")) {
		scratch_remove(scratch);
		SKIP(return, "needs CONFIG_PERF_FS and CONFIG_FTRACE_SYSCALLS");
	}

	snprintf(log, sizeof(log), "perffs/selftest.%d", getpid());
	ASSERT_EQ(0, mkdir(log, 0777));
	ASSERT_EQ(0, symlink(log, "log"));
}

static inline void scratch_leave(struct __test_metadata *_metadata, struct scratch *scratch)
{
	char link[64], log[PATH_MAX];
	int i;

	for (i = scratch->nr_knobs - 1; i >= 0; i--)
		EXPECT_EQ(0, write_text(scratch->knobs[i].path, scratch->knobs[i].value));

	snprintf(link, sizeof(link), "%s/log", scratch->root);
	if (realpath(link, log))
		EXPECT_EQ(0, nftw(log, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
	scratch_remove(scratch);
}

/* Returns the type of the test module's PMU, or -1. */
static inline long load_test_module(void)
{
	const char *type = "/sys/bus/event_source/devices/" TEST_MODULE "/type";

	if (access(type, F_OK) && system("modprobe -q " TEST_MODULE))
		return -1;

	mount_here("debugfs");
	return read_number(type);
}

/* Pages in all held buffers. */
static inline long held_pages(void)
{
	struct statfs st;

	return statfs("perffs", &st) ? -1 : st.f_blocks - st.f_bfree;
}

/* Processes */

/* Root stays the saved user, so that there is a way back. */
static inline void become(struct __test_metadata *_metadata, uid_t uid, gid_t gid)
{
	ASSERT_EQ(0, setresuid(0, 0, 0));
	ASSERT_EQ(0, setgroups(0, NULL));
	ASSERT_EQ(0, setresgid(gid, gid, gid));
	ASSERT_EQ(0, setresuid(uid, uid, 0));
}

static inline pid_t spawn(struct __test_metadata *_metadata)
{
	pid_t pid = fork();

	ASSERT_LE(0, pid);
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

/* The child's exit status, or 128 plus the signal that killed it. */
static inline int reap(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid)
		return -1;

	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline bool is_asleep(pid_t pid)
{
	char path[32], stat[256];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return !read_text(path, stat, sizeof(stat)) && strstr(stat, ") S ");
}

static inline int poll_for(int fd, int ms)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN };

	return poll(&pfd, 1, ms) < 0 ? -1 : pfd.revents;
}

/* Writing */

struct raw_syscall {
	__u32		common[2];
	int		nr;
	unsigned long	number;
};

struct sample {
	struct perf_event_header	header;
	__u64				id;
	__u64				time;
	__u32				raw_size;
	__u8				raw[sizeof(struct raw_syscall)];
};

struct lost {
	struct perf_event_header	header;
	__u64				id;
	__u64				count;
};

#define PER_PAGE	(PAGE / sizeof(struct sample))

static inline struct perf_event_attr quiet_attr(__u32 type, __u64 config)
{
	return (struct perf_event_attr){
		.type		= type,
		.size		= sizeof(struct perf_event_attr),
		.config		= config,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME,
		.sample_id_all	= 1,
		.exclude_kernel	= 1,
		.write_backward	= 1,
	};
}

static inline struct perf_event_attr dummy_attr(void)
{
	return quiet_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
}

/* Enable it once it has an AUX ring. */
static inline struct perf_event_attr replay_attr(long type)
{
	struct perf_event_attr attr = quiet_attr(type, 0);

	attr.disabled = 1;
	return attr;
}

static inline struct perf_event_attr numbered_attr(int source)
{
	struct perf_event_attr attr = quiet_attr(PERF_TYPE_TRACEPOINT, tracepoints[source]);

	attr.sample_type |= PERF_SAMPLE_RAW;
	return attr;
}

static inline void emit_from(int source, long first, long end)
{
	for (; first < end; first++)
		syscall(source ? SYS_sched_get_priority_max : SYS_sched_get_priority_min, first);
}

static inline void emit(long first, long end)
{
	emit_from(0, first, end);
}

static inline int open_event(struct __test_metadata *_metadata, struct perf_event_attr attr,
			     pid_t pid, int cpu)
{
	int fd = syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	ASSERT_ERRNO(0, fd);
	return fd;
}

static inline struct perf_event_detach detach_args(const char *path, size_t size, __u32 flags)
{
	return (struct perf_event_detach){
		.size		= sizeof(struct perf_event_detach),
		.flags		= flags,
		.data_size	= size,
		.path		= (uintptr_t)path,
		.dirfd		= AT_FDCWD,
	};
}

static inline int detach_aux(int event, const char *path, size_t size, size_t aux_size)
{
	struct perf_event_detach args = detach_args(path, size, 0);

	args.aux_size = aux_size;
	return ioctl(event, PERF_EVENT_IOC_DETACH, &args);
}

static inline int detach(int event, const char *path, size_t size, __u32 flags)
{
	struct perf_event_detach args = detach_args(path, size, flags);

	return ioctl(event, PERF_EVENT_IOC_DETACH, &args);
}

/* Record what emit() makes into BUFFER, and keep no descriptor. */
static inline void record(struct __test_metadata *_metadata, pid_t pid, int cpu, size_t size,
			  __u32 flags)
{
	int event = open_event(_metadata, numbered_attr(0), pid, cpu);

	ASSERT_ERRNO(0, detach(event, BUFFER, size, flags));
	close(event);
}

static inline int reattach(int fd, __u64 id)
{
	return ioctl(fd, PERF_BUFFER_IOC_REATTACH, &id);
}

/* Reading */

static inline int open_path(struct __test_metadata *_metadata, const char *path, int flags)
{
	int fd = open(path, flags);

	ASSERT_ERRNO(0, fd);
	return fd;
}

static inline int open_stream(struct __test_metadata *_metadata, const char *path, int flags)
{
	int fd = open_path(_metadata, path, O_RDONLY | flags);

	ASSERT_ERRNO(0, ioctl(fd, PERF_BUFFER_IOC_STREAM));
	return fd;
}

static inline size_t size_of(int fd)
{
	struct stat st;

	return fstat(fd, &st) ? 0 : st.st_size;
}

static inline void *map(int fd, size_t offset, size_t size)
{
	return mmap(NULL, size, PROT_READ, MAP_SHARED, fd, offset);
}

/* An image starts with its control page. No descriptor is left open. */
static inline struct perf_event_mmap_page *map_image(struct __test_metadata *_metadata,
						     const char *path)
{
	int fd = open_path(_metadata, path, O_RDONLY);
	void *image = map(fd, 0, size_of(fd));

	ASSERT_ERRNO(0, image);
	close(fd);
	return image;
}

static inline struct perf_buffer_control *control(void *image)
{
	return image + PERF_BUFFER_CONTROL_OFFSET;
}

static inline size_t image_size(void *image)
{
	return control(image)->desc_offset + (control(image)->desc_size + PAGE - 1) / PAGE * PAGE;
}

/* Record number @nth of those with @type in the descriptor, or NULL. */
static inline void *find_desc(void *image, __u32 type, int nth)
{
	void *pos = image + control(image)->desc_offset, *end = pos + control(image)->desc_size;
	struct perf_event_header *header;

	for (; pos < end; pos += header->size) {
		header = pos;
		if (header->type == type && !nth--)
			return header;
	}
	return NULL;
}

struct snapshot {
	__u64	head;
	__u64	records;	/* up to the head, if exact */
	bool	exact;
	size_t	size;		/* bytes of the copy that are good */
};

/* Copy what the ring has got since the head was @since, newest first. */
static inline struct snapshot copy_ring(struct perf_event_mmap_page *image, __u64 since, void *to)
{
	__u64 *reserve = &control(image)->data_reserve;
	void *ring = (void *)image + image->data_offset;
	size_t size = image->data_size, start, first;
	struct snapshot snap;
	__u64 ahead;

	snap.head = -__atomic_load_n(&image->data_head, __ATOMIC_ACQUIRE);
	snap.records = __atomic_load_n(&control(image)->data_records, __ATOMIC_ACQUIRE);
	snap.exact = __atomic_load_n(reserve, __ATOMIC_RELAXED) == snap.head;

	snap.size = MIN(snap.head - since, size);
	start = -snap.head & (size - 1);
	first = MIN(snap.size, size - start);
	memcpy(to, ring + start, first);
	memcpy(to + first, ring, snap.size - first);

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	ahead = __atomic_load_n(reserve, __ATOMIC_RELAXED) - snap.head;
	snap.size = MIN(snap.size, size - MIN(ahead, size));
	return snap;
}

static inline long number_of(struct __test_metadata *_metadata, const struct sample *sample)
{
	struct raw_syscall raw;

	ASSERT_EQ(PERF_RECORD_SAMPLE, sample->header.type);
	ASSERT_EQ(sizeof(*sample), sample->header.size);
	memcpy(&raw, sample->raw, sizeof(raw));
	return raw.number;
}

/* The ring holds the numbers from @first to before @end, and no others. */
static inline void expect_image(struct __test_metadata *_metadata,
				struct perf_event_mmap_page *image, long first, long end)
{
	struct sample *samples = malloc(image->data_size);
	long i;

	ASSERT_NE(NULL, samples);
	ASSERT_EQ(PERF_BUFFER_MAGIC, control(image)->magic);
	ASSERT_EQ(end - first, copy_ring(image, 0, samples).size / sizeof(*samples));
	for (i = 0; i < end - first; i++)
		ASSERT_EQ(end - 1 - i, number_of(_metadata, &samples[i]));
	free(samples);
}

static inline struct sample next_sample(struct __test_metadata *_metadata, int fd, long number)
{
	struct sample sample;

	ASSERT_EQ(sizeof(sample), read(fd, &sample, sizeof(sample)));
	ASSERT_EQ(number, number_of(_metadata, &sample));
	return sample;
}

static inline void expect_samples(struct __test_metadata *_metadata, int fd, long first, long end)
{
	for (; first < end; first++)
		next_sample(_metadata, fd, first);
}

/* A stream that does not block has no more, for now or for ever. */
static inline void expect_drained(struct __test_metadata *_metadata, int fd, bool ended)
{
	struct sample sample;

	if (ended) {
		EXPECT_EQ(0, read(fd, &sample, sizeof(sample)));
		return;
	}
	EXPECT_ERRNO(EAGAIN, read(fd, &sample, sizeof(sample)));
}

#endif /* _SELFTESTS_PERF_BUFFER_H */
