// SPDX-License-Identifier: GPL-2.0
/*
 * Who may create, read and control a held buffer. A reader needs the file's
 * mode, and also what it would take to open each of the buffer's events.
 */
#include <sys/sendfile.h>

#include "buffer.h"

#define NEVER		(-2)

/* Returns the errno. */
static int open_as(struct __test_metadata *_metadata, uid_t uid, gid_t gid, const char *path,
		   int flags)
{
	int fd, err;

	become(_metadata, uid, gid);
	fd = open(path, flags);
	err = errno_of(fd);
	close(fd);
	become(_metadata, 0, 0);
	return err;
}

static int read_as(struct __test_metadata *_metadata, uid_t uid)
{
	return open_as(_metadata, uid, uid, BUFFER, O_RDONLY);
}

FIXTURE(level) {
	struct scratch scratch;
};

FIXTURE_VARIANT(level) {
	bool		by_root;
	bool		cpu_wide;
	bool		kernel;
	__u64		sample_type;
	const char	*pmu;
	/* The highest perf_event_paranoid at which they may read */
	int		user;
	int		stranger;
};

FIXTURE_SETUP(level)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(level)
{
	scratch_leave(_metadata, &self->scratch);
}

FIXTURE_VARIANT_ADD(level, own_task) {
	.user = 2, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, own_task_in_the_kernel) {
	.kernel = true, .user = 1, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, physical_addresses) {
	.sample_type = PERF_SAMPLE_PHYS_ADDR, .user = 1, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, own_kernel_pt) {
	.pmu = "intel_pt", .kernel = true, .user = 1, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, task_of_root) {
	.by_root = true, .user = NEVER, .stranger = NEVER,
};

FIXTURE_VARIANT_ADD(level, whole_cpu) {
	.by_root = true, .cpu_wide = true, .user = 0, .stranger = 0,
};

FIXTURE_VARIANT_ADD(level, raw_tracepoint_of_a_cpu) {
	.by_root = true, .cpu_wide = true, .sample_type = PERF_SAMPLE_RAW,
	.user = -1, .stranger = -1,
};

TEST_F(level, modes_alone_open_nothing)
{
	struct perf_event_attr attr = dummy_attr();
	int level, event, refusal;
	char path[96];

	if (variant->sample_type & PERF_SAMPLE_RAW)
		attr = numbered_attr(0);
	if (variant->pmu) {
		snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/type", variant->pmu);
		if (read_number(path) < 0)
			SKIP(return, "needs the PMU %s", variant->pmu);
		attr = quiet_attr(read_number(path), 0);
	}
	attr.exclude_kernel = !variant->kernel;
	attr.sample_type |= variant->sample_type;

	set_knob(_metadata, &self->scratch, PARANOID, -1);
	if (!variant->by_root)
		become(_metadata, USER, USER);
	event = open_event(_metadata, attr, variant->cpu_wide ? -1 : 0,
			   variant->cpu_wide ? test_cpu : -1);
	ASSERT_ERRNO(0, detach_aux(event, BUFFER, PAGE, variant->pmu ? PAGE : 0));
	ASSERT_EQ(0, chmod(BUFFER, 0666));
	become(_metadata, 0, 0);

	for (level = -1; level <= 3; level++) {
		set_knob(_metadata, &self->scratch, PARANOID, level);

		/* As from perf_event_open() */
		refusal = level == 0 && variant->user == -1 ? EPERM : EACCES;
		EXPECT_EQ(level <= variant->user ? 0 : refusal, read_as(_metadata, USER));
		EXPECT_EQ(level <= variant->stranger ? 0 : refusal, read_as(_metadata, STRANGER));
		EXPECT_EQ(level <= variant->stranger ? 0 : refusal,
			  open_as(_metadata, STRANGER, STRANGER, BUFFER, O_WRONLY));
		EXPECT_EQ(0, read_as(_metadata, 0));
	}
}

FIXTURE(user) {
	struct scratch	scratch;
	int		event;
};

/* USER has detached an event for its own task. */
FIXTURE_SETUP(user)
{
	scratch_enter(_metadata, &self->scratch);
	if (_metadata->exit_code)
		return;

	set_knob(_metadata, &self->scratch, PARANOID, 2);
	become(_metadata, USER, USER);
	self->event = open_event(_metadata, numbered_attr(0), 0, -1);
	ASSERT_ERRNO(0, detach(self->event, BUFFER, PAGE, 0));
	become(_metadata, 0, 0);
}

FIXTURE_TEARDOWN_PARENT(user)
{
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(user, needs_no_privilege)
{
	struct stat st;
	void *image;

	become(_metadata, USER, USER);
	ASSERT_EQ(0, stat(BUFFER, &st));
	EXPECT_EQ(S_IFREG | 0600, st.st_mode);
	EXPECT_EQ(USER, st.st_uid);

	emit(0, 5);
	image = map_image(_metadata, BUFFER);
	expect_image(_metadata, image, 0, 5);
	EXPECT_EQ(NULL, find_desc(image, PERF_DESC_KERNEL, 0));
	EXPECT_ERRNO(0, reattach(open(BUFFER, O_RDWR), 0));
	EXPECT_ERRNO(0, unlink(BUFFER));
}

TEST_F(user, needs_the_modes)
{
	int event;

	ASSERT_EQ(0, chmod(BUFFER, 0400));
	ASSERT_EQ(0, chmod("log", 0755));
	EXPECT_EQ(EACCES, open_as(_metadata, USER, USER, BUFFER, O_RDWR));

	become(_metadata, USER, USER);
	event = open_event(_metadata, dummy_attr(), 0, -1);
	EXPECT_ERRNO(EACCES, detach(event, "log/new", PAGE, 0));
	EXPECT_ERRNO(EACCES, detach(event, BUFFER, 0, PERF_DETACH_JOIN));
	EXPECT_ERRNO(EACCES, unlink(BUFFER));

	become(_metadata, STRANGER, STRANGER);
	EXPECT_ERRNO(EPERM, chmod(BUFFER, 0666));
}

static int open_kernel_event(struct __test_metadata *_metadata)
{
	struct perf_event_attr attr = numbered_attr(1);

	attr.exclude_kernel = 0;
	return open_event(_metadata, attr, 0, -1);
}

TEST_F(user, set_output_raises_the_need)
{
	int event;

	set_knob(_metadata, &self->scratch, PARANOID, 1);
	become(_metadata, USER, USER);
	event = open_kernel_event(_metadata);
	ASSERT_ERRNO(0, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, self->event));
	EXPECT_EQ(0, read_as(_metadata, USER));

	/* Its records outlast it. */
	close(event);
	set_knob(_metadata, &self->scratch, PARANOID, 2);
	EXPECT_EQ(EACCES, read_as(_metadata, USER));
	EXPECT_NE(NULL, find_desc(map_image(_metadata, BUFFER), PERF_DESC_KERNEL, 0));
}

TEST_F(user, join_by_root_shuts_the_owner_out)
{
	EXPECT_EQ(0, read_as(_metadata, USER));
	ASSERT_ERRNO(0, detach(open_kernel_event(_metadata), BUFFER, 0, PERF_DETACH_JOIN));
	EXPECT_EQ(EACCES, read_as(_metadata, USER));

	become(_metadata, USER, USER);
	EXPECT_ERRNO(EBUSY, map(self->event, 0, 2 * PAGE));
}

TEST_F(user, reader_keeps_privileged_events_out)
{
	int event = open_kernel_event(_metadata);
	void *image;

	become(_metadata, USER, USER);
	image = map_image(_metadata, BUFFER);
	become(_metadata, 0, 0);

	EXPECT_ERRNO(EPERM, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, self->event));
	EXPECT_ERRNO(EPERM, detach(event, BUFFER, 0, PERF_DETACH_JOIN));
	emit_from(1, 0, 5);
	expect_image(_metadata, image, 0, 0);
	EXPECT_EQ(NULL, find_desc(image, PERF_DESC_KERNEL, 0));
	EXPECT_EQ(0, read_as(_metadata, USER));

	ASSERT_EQ(0, munmap(image, image_size(image)));
	EXPECT_ERRNO(0, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, self->event));
}

TEST_F(user, samples_of_two_users_are_for_neither)
{
	int event;

	ASSERT_EQ(0, chmod(BUFFER, 0666));
	become(_metadata, STRANGER, STRANGER);
	event = open_event(_metadata, dummy_attr(), 0, -1);
	EXPECT_ERRNO(EACCES, detach(event, BUFFER, 0, PERF_DETACH_JOIN));
	EXPECT_EQ(0, read_as(_metadata, USER));

	/* It takes the event's descriptor, which only its owner can give away. */
	become(_metadata, STRANGER, STRANGER);
	ASSERT_ERRNO(0, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, self->event));
	EXPECT_EQ(EACCES, read_as(_metadata, USER));
	EXPECT_EQ(EACCES, read_as(_metadata, STRANGER));
}

/* USER records a task that makes five samples before an exec, and five after. */
static void record_an_exec(struct __test_metadata *_metadata, mode_t mode)
{
	int from = open_path(_metadata, "/proc/self/exe", O_RDONLY), to = creat("program", 0700);
	pid_t child;

	ASSERT_EQ(size_of(from), sendfile(to, from, NULL, size_of(from)));
	ASSERT_EQ(0, fchmod(to, mode));
	close(to);
	ASSERT_EQ(0, unlink(BUFFER));

	child = spawn(_metadata);
	if (!child) {
		become(_metadata, USER, USER);
		record(_metadata, 0, -1, PAGE, 0);
		emit(0, 5);
		execl("program", "program", "--emit", NULL);
		_exit(127);
	}
	ASSERT_EQ(!!(mode & S_ISUID), reap(child));
}

TEST_F(user, ordinary_exec_is_traced)
{
	record_an_exec(_metadata, 0755);
	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 10);
}

TEST_F(user, setuid_exec_is_not)
{
	set_knob(_metadata, &self->scratch, "/proc/sys/fs/suid_dumpable", 0);
	record_an_exec(_metadata, 04755);
	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 5);
}

FIXTURE(mce) {
	struct scratch	scratch;
	struct stat	saved[2];
};

static const char *const mce_files[] = { "perffs/mce/cpu0", "perffs/mce/cpu0.ip" };

FIXTURE_SETUP(mce)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(mce)
{
	char path[96];
	int i;

	for (i = 0; i < ARRAY_SIZE(mce_files) && self->saved[i].st_mode; i++) {
		snprintf(path, sizeof(path), "%s/%s", self->scratch.root, mce_files[i]);
		EXPECT_EQ(0, chown(path, -1, self->saved[i].st_gid));
		EXPECT_EQ(0, chmod(path, self->saved[i].st_mode));
	}
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(mce, group_reads_the_errors_but_not_the_addresses)
{
	int i;

	set_knob(_metadata, &self->scratch, PARANOID, 3);
	for (i = 0; i < ARRAY_SIZE(mce_files); i++) {
		if (stat(mce_files[i], &self->saved[i]))
			SKIP(return, "needs the machine-check log");

		ASSERT_EQ(0, chmod(mce_files[i], 0600));
		ASSERT_EQ(0, chown(mce_files[i], -1, USER));
		EXPECT_EQ(EACCES, open_as(_metadata, USER, USER, mce_files[i], O_RDONLY));
		ASSERT_EQ(0, chmod(mce_files[i], 0640));
	}

	EXPECT_EQ(EACCES, open_as(_metadata, STRANGER, STRANGER, mce_files[0], O_RDONLY));
	EXPECT_EQ(EACCES, open_as(_metadata, STRANGER, USER, mce_files[0], O_RDWR));
	EXPECT_EQ(EACCES, open_as(_metadata, STRANGER, USER, mce_files[1], O_RDONLY));

	become(_metadata, STRANGER, USER);
	EXPECT_EQ(NULL, find_desc(map_image(_metadata, mce_files[0]), PERF_DESC_KERNEL, 0));
}

int main(int argc, char **argv)
{
	/* The program of record_an_exec(). Set-user-ID, it does nothing else. */
	if (getuid() != geteuid() || (argc == 2 && !strcmp(argv[1], "--emit"))) {
		emit(5, 10);
		return getuid() != geteuid();
	}
	return test_harness_run(argc, argv);
}
