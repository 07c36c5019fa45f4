// SPDX-License-Identifier: GPL-2.0
/*
 * What detaching and perffs refuse, and with which errno.
 */
#include <libgen.h>

#include "buffer.h"

FIXTURE(refused) {
	struct scratch	scratch;
	long		pages;
	int		event;
};

FIXTURE_SETUP(refused)
{
	scratch_enter(_metadata, &self->scratch);
	if (_metadata->exit_code)
		return;

	self->pages = held_pages();
	self->event = open_event(_metadata, numbered_attr(0), 0, -1);
}

FIXTURE_TEARDOWN_PARENT(refused)
{
	scratch_leave(_metadata, &self->scratch);
}

/* Nothing is left of the attempts, and the event is as good as new. */
static void expect_unharmed(struct __test_metadata *_metadata, FIXTURE_DATA(refused) * self)
{
	EXPECT_EQ(self->pages, held_pages());
	ASSERT_ERRNO(0, detach(self->event, BUFFER, PAGE, 0));
	emit(0, 3);
	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 3);
}

TEST_F(refused, taken_name)
{
	ASSERT_ERRNO(0, detach(open_event(_metadata, dummy_attr(), 0, -1), "log/taken", PAGE, 0));
	ASSERT_EQ(0, mkdir("log/directory", 0700));
	self->pages = held_pages();

	EXPECT_ERRNO(EEXIST, detach(self->event, "log/taken", PAGE, 0));
	EXPECT_ERRNO(EEXIST, detach(self->event, "log/directory", PAGE, 0));
	EXPECT_ERRNO(ENOTDIR, detach(self->event, "log/taken/below", PAGE, 0));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, bad_name)
{
	char name[NAME_MAX + 8] = "log/";

	memset(name + strlen(name), 'x', NAME_MAX + 1);
	EXPECT_ERRNO(ENAMETOOLONG, detach(self->event, name, PAGE, 0));
	EXPECT_ERRNO(ENOENT, detach(self->event, "", PAGE, 0));
	EXPECT_ERRNO(ENOENT, detach(self->event, "log/missing/buffer", PAGE, 0));
	EXPECT_ERRNO(ENOENT, detach(self->event, "log/buffer/", PAGE, 0));
	EXPECT_ERRNO(EEXIST, detach(self->event, "log/.", PAGE, 0));
	EXPECT_ERRNO(EEXIST, detach(self->event, "log/..", PAGE, 0));
	EXPECT_ERRNO(EFAULT, detach(self->event, NULL, PAGE, 0));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, path_outside_perffs)
{
	EXPECT_ERRNO(EXDEV, detach(self->event, "outside", PAGE, 0));
	EXPECT_ERRNO(EXDEV, detach(self->event, "log/../../outside", PAGE, 0));
	EXPECT_ERRNO(ENOENT, access("outside", F_OK));

	ASSERT_ERRNO(0, creat("outside", 0600));
	EXPECT_ERRNO(EXDEV, detach(self->event, "outside", 0, PERF_DETACH_JOIN));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, bad_directory_descriptor)
{
	struct perf_event_detach args = detach_args("relative", PAGE, 0);

	args.dirfd = -1;
	EXPECT_ERRNO(EBADF, ioctl(self->event, PERF_EVENT_IOC_DETACH, &args));
	args.dirfd = self->event;
	EXPECT_ERRNO(ENOTDIR, ioctl(self->event, PERF_EVENT_IOC_DETACH, &args));

	args.dirfd = open_path(_metadata, "log", O_PATH);
	EXPECT_ERRNO(0, ioctl(self->event, PERF_EVENT_IOC_DETACH, &args));
	EXPECT_ERRNO(0, access("log/relative", F_OK));
}

TEST_F(refused, read_only_mount)
{
	ASSERT_ERRNO(0, detach(open_event(_metadata, dummy_attr(), 0, -1), "log/old", PAGE, 0));
	ASSERT_EQ(0, mkdir("ro", 0700));
	ASSERT_EQ(0, mount("log", "ro", NULL, MS_BIND, NULL));
	ASSERT_EQ(0, mount(NULL, "ro", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL));
	self->pages = held_pages();

	EXPECT_ERRNO(EROFS, detach(self->event, "ro/new", PAGE, 0));
	EXPECT_ERRNO(EROFS, detach(self->event, "ro/old", 0, PERF_DETACH_JOIN));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, bad_size)
{
	const struct {
		__u64	size;
		int	err;
	} cases[] = {
		{ 1, EINVAL },		{ PAGE / 2, EINVAL },	{ PAGE + 1, EINVAL },
		{ 3 * PAGE, EINVAL },	{ ~0ULL, EINVAL },	{ 1ULL << 31, E2BIG },
		{ 1ULL << 44, E2BIG },	{ 1ULL << 63, E2BIG },	{ (1ULL << 44) + PAGE, E2BIG },
	};
	struct perf_event_detach args = detach_args(BUFFER, 0, 0);
	long type = load_test_module();
	int i, aux_event;

	if (type < 0)
		SKIP(return, "needs CONFIG_TEST_PERF_BUFFER");

	self->pages = held_pages();
	aux_event = open_event(_metadata, replay_attr(type), 0, -1);

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		args.data_size = cases[i].size;
		args.aux_size = 0;
		EXPECT_ERRNO(cases[i].err, ioctl(self->event, PERF_EVENT_IOC_DETACH, &args));
		args.data_size = PAGE;
		args.aux_size = cases[i].size;
		EXPECT_ERRNO(cases[i].err, ioctl(aux_event, PERF_EVENT_IOC_DETACH, &args));
	}

	EXPECT_ERRNO(EINVAL, detach(self->event, BUFFER, 0, 0));
	EXPECT_ERRNO(EINVAL, detach_aux(aux_event, BUFFER, 0, PAGE));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, aux_without_an_aux_pmu)
{
	EXPECT_ERRNO(EOPNOTSUPP, detach_aux(self->event, BUFFER, PAGE, PAGE));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, unknown_flags)
{
	struct perf_event_detach args = detach_args(BUFFER, PAGE, 0);
	__u32 flag;

	for (flag = 1; flag; flag <<= 1) {
		if (!(flag & (PERF_BUFFER_KEEP_OLDEST | PERF_BUFFER_SURVIVE | PERF_BUFFER_FREEZES)))
			EXPECT_ERRNO(EINVAL, detach(self->event, BUFFER, PAGE, flag));
	}
	EXPECT_ERRNO(EINVAL, detach(self->event, BUFFER, 0,
				    PERF_DETACH_JOIN | PERF_BUFFER_KEEP_OLDEST));

	args.__reserved = 1;
	EXPECT_ERRNO(EINVAL, ioctl(self->event, PERF_EVENT_IOC_DETACH, &args));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, short_or_longer_structure)
{
	struct {
		struct perf_event_detach	args;
		__u64				future;
	} big = { detach_args(BUFFER, PAGE, 0), 1 };

	EXPECT_ERRNO(EFAULT, ioctl(self->event, PERF_EVENT_IOC_DETACH, NULL));
	big.args.size = 0;
	EXPECT_ERRNO(EINVAL, ioctl(self->event, PERF_EVENT_IOC_DETACH, &big));
	big.args.size = PERF_EVENT_DETACH_SIZE_VER0 - 1;
	EXPECT_ERRNO(EINVAL, ioctl(self->event, PERF_EVENT_IOC_DETACH, &big));
	big.args.size = PAGE + 1;
	EXPECT_ERRNO(E2BIG, ioctl(self->event, PERF_EVENT_IOC_DETACH, &big));
	big.args.size = sizeof(big);
	EXPECT_ERRNO(E2BIG, ioctl(self->event, PERF_EVENT_IOC_DETACH, &big));

	big.future = 0;
	EXPECT_ERRNO(0, ioctl(self->event, PERF_EVENT_IOC_DETACH, &big));
}

TEST_F(refused, second_detach)
{
	int other = open_event(_metadata, dummy_attr(), 0, -1);

	expect_unharmed(_metadata, self);
	ASSERT_ERRNO(0, detach(other, "log/other", PAGE, 0));

	EXPECT_ERRNO(EBUSY, detach(self->event, "log/second", PAGE, 0));
	EXPECT_ERRNO(EBUSY, detach(self->event, "log/other", 0, PERF_DETACH_JOIN));
	EXPECT_ERRNO(EBUSY, ioctl(self->event, PERF_EVENT_IOC_SET_OUTPUT, other));
	EXPECT_ERRNO(EBUSY, ioctl(self->event, PERF_EVENT_IOC_SET_OUTPUT, -1L));
	EXPECT_ERRNO(ENOENT, access("log/second", F_OK));
}

TEST_F(refused, mapped_event)
{
	void *ring = map(self->event, 0, 2 * PAGE);

	ASSERT_ERRNO(0, ring);
	EXPECT_ERRNO(EBUSY, detach(self->event, BUFFER, PAGE, 0));
	ASSERT_EQ(0, munmap(ring, 2 * PAGE));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, unfit_event)
{
	struct perf_event_attr forward = dummy_attr(), heirs = forward, trap = forward;

	forward.write_backward = 0;
	heirs.inherit = 1;
	trap.sigtrap = 1;
	trap.remove_on_exec = 1;

	EXPECT_ERRNO(EINVAL, detach(open_event(_metadata, forward, 0, -1), BUFFER, PAGE, 0));
	EXPECT_ERRNO(EINVAL, detach(open_event(_metadata, heirs, 0, -1), BUFFER, PAGE, 0));
	EXPECT_ERRNO(EINVAL, detach(open_event(_metadata, trap, 0, -1), BUFFER, PAGE, 0));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, task_that_has_exited)
{
	pid_t task = spawn(_metadata);
	int event;

	if (!task)
		_exit(pause());

	event = open_event(_metadata, dummy_attr(), task, -1);
	ASSERT_EQ(0, kill(task, SIGKILL));
	ASSERT_EQ(128 + SIGKILL, reap(task));
	EXPECT_ERRNO(ESRCH, detach(event, BUFFER, PAGE, 0));
	expect_unharmed(_metadata, self);
}

TEST_F(refused, unfit_companion)
{
	struct perf_event_attr clock = dummy_attr(), anonymous = clock;
	int i, events[4];

	clock.use_clockid = 1;
	clock.clockid = CLOCK_MONOTONIC;
	anonymous.sample_type = PERF_SAMPLE_TIME;
	events[0] = open_event(_metadata, clock, 0, -1);
	events[1] = open_event(_metadata, anonymous, 0, -1);
	events[2] = open_event(_metadata, dummy_attr(), 0, test_cpu);
	events[3] = open_event(_metadata, dummy_attr(), getppid(), -1);

	EXPECT_ERRNO(ENOENT, detach(events[0], BUFFER, 0, PERF_DETACH_JOIN));
	EXPECT_ERRNO(EISDIR, detach(events[0], "log", 0, PERF_DETACH_JOIN));
	expect_unharmed(_metadata, self);
	self->pages = held_pages();

	for (i = 0; i < ARRAY_SIZE(events); i++) {
		EXPECT_ERRNO(EINVAL, detach(events[i], BUFFER, 0, PERF_DETACH_JOIN));
		EXPECT_ERRNO(EINVAL, ioctl(events[i], PERF_EVENT_IOC_SET_OUTPUT, self->event));
	}
	EXPECT_EQ(self->pages, held_pages());
}

TEST_F(refused, file_ioctls)
{
	int ro, rw;

	expect_unharmed(_metadata, self);
	ro = open_path(_metadata, BUFFER, O_RDONLY);
	rw = open_path(_metadata, BUFFER, O_RDWR);

	EXPECT_ERRNO(EBADF, ioctl(ro, PERF_BUFFER_IOC_STOP));
	EXPECT_ERRNO(EBADF, ioctl(ro, PERF_BUFFER_IOC_START));
	EXPECT_ERRNO(EBADF, reattach(ro, 0));
	EXPECT_ERRNO(ENOENT, reattach(rw, ~0ULL));
	EXPECT_ERRNO(EFAULT, ioctl(rw, PERF_BUFFER_IOC_REATTACH, NULL));
	EXPECT_ERRNO(EFAULT, ioctl(rw, PERF_BUFFER_IOC_SET_CURSOR, NULL));
	EXPECT_ERRNO(ENOTTY, ioctl(rw, PERF_EVENT_IOC_DISABLE, 0));
}

TEST_F(refused, other_kinds_of_file)
{
	expect_unharmed(_metadata, self);
	ASSERT_ERRNO(0, detach(open_event(_metadata, dummy_attr(), 0, -1), "log/other", PAGE, 0));

	EXPECT_ERRNO(EACCES, creat("log/file", 0600));
	EXPECT_ERRNO(EPERM, mkfifo("log/fifo", 0600));
	EXPECT_ERRNO(EPERM, symlink("buffer", "log/symlink"));
	EXPECT_ERRNO(EPERM, link(BUFFER, "log/link"));
	EXPECT_ERRNO(EEXIST, rename("log/other", BUFFER));
}

TEST_F(refused, changing_a_log_of_the_kernel)
{
	const char *log = "perffs/" TEST_MODULE, *file = "perffs/" TEST_MODULE "/cpu0";

	if (load_test_module() < 0)
		SKIP(return, "needs CONFIG_TEST_PERF_BUFFER");

	self->pages = held_pages();
	EXPECT_ERRNO(EPERM, detach(self->event, "perffs/" TEST_MODULE "/new", PAGE, 0));
	EXPECT_ERRNO(EPERM, detach(self->event, file, 0, PERF_DETACH_JOIN));
	EXPECT_ERRNO(EOPNOTSUPP, reattach(open(file, O_RDWR), 0));
	EXPECT_ERRNO(EPERM, unlink(file));
	EXPECT_ERRNO(EPERM, rename(file, "log/mine"));
	EXPECT_ERRNO(EPERM, rename(log, "log/mine"));
	EXPECT_ERRNO(EPERM, rmdir(log));
	expect_unharmed(_metadata, self);
}

#ifdef __x86_64__
TEST_F(refused, alike_for_a_caller_of_32_bits)
{
	char exe[PATH_MAX], helper[PATH_MAX];
	pid_t child;
	int line;

	ASSERT_NE(NULL, realpath("/proc/self/exe", exe));
	snprintf(helper, sizeof(helper), "%s/buffer_compat_32", dirname(exe));

	child = spawn(_metadata);
	if (!child) {
		execl(helper, helper, NULL);
		_exit(errno == ENOEXEC ? KSFT_SKIP : KSFT_FAIL);
	}

	line = reap(child);
	if (line == KSFT_SKIP)
		SKIP(return, "needs CONFIG_IA32_EMULATION");

	ASSERT_EQ(0, line);
	EXPECT_EQ(PERF_BUFFER_STATE_ENDED, control(map_image(_metadata, BUFFER))->state);
}
#endif

TEST_HARNESS_MAIN
