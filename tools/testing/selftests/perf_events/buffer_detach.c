// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a detached event.
 */
#include "buffer.h"

static __u64 id_of(struct __test_metadata *_metadata, int event)
{
	__u64 id;

	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ID, &id));
	return id;
}

static __u64 count_of(struct __test_metadata *_metadata, int event)
{
	__u64 count;

	ASSERT_EQ(sizeof(count), read(event, &count, sizeof(count)));
	return count;
}

/* The ring holds the numbers up to @end, and one gap, which is before @after. */
static void expect_gap(struct __test_metadata *_metadata, __u32 state, long after, long end)
{
	struct perf_desc_gaps *gaps = find_desc(map_image(_metadata, BUFFER), PERF_DESC_GAPS, 0);
	int fd = open_stream(_metadata, BUFFER, O_NONBLOCK);

	ASSERT_EQ(1, gaps->count);
	EXPECT_EQ(state, gaps->gap[0].state);
	EXPECT_LT(gaps->gap[0].begin, gaps->gap[0].end);

	expect_samples(_metadata, fd, 0, after - 1);
	EXPECT_LE(next_sample(_metadata, fd, after - 1).time, gaps->gap[0].begin);
	EXPECT_GE(next_sample(_metadata, fd, after).time, gaps->gap[0].end);
	expect_samples(_metadata, fd, after + 1, end);
	expect_drained(_metadata, fd, false);
}

FIXTURE(detached) {
	struct scratch scratch;
};

FIXTURE_SETUP(detached)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(detached)
{
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(detached, outlives_its_creator)
{
	pid_t target = getpid(), creator;
	int wide;

	for (wide = 0; wide < 2; wide++) {
		creator = spawn(_metadata);
		if (!creator) {
			record(_metadata, wide ? -1 : target, wide ? test_cpu : -1, PAGE, 0);
			_exit(prctl(PR_TASK_PERF_EVENTS_DISABLE));
		}
		ASSERT_EQ(0, reap(creator));

		emit(0, 20);
		expect_image(_metadata, map_image(_metadata, BUFFER), 0, 20);
		ASSERT_EQ(0, unlink(BUFFER));
	}
}

TEST_F(detached, outlives_the_mount_and_a_rename)
{
	record(_metadata, 0, -1, PAGE, 0);
	ASSERT_EQ(0, rename(BUFFER, "log/renamed"));
	ASSERT_EQ(0, umount("perffs"));
	emit(0, 20);
	ASSERT_EQ(0, mount("none", "perffs", "perffs", 0, NULL));
	expect_image(_metadata, map_image(_metadata, "log/renamed"), 0, 20);
}

TEST_F(detached, software_clock_samples)
{
	struct perf_event_attr attr = quiet_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	struct perf_event_header header[8];
	int fd, event;
	__u64 id;

	attr.exclude_kernel = 0;
	attr.sample_period = 5000000;
	event = open_event(_metadata, attr, -1, test_cpu);
	id = id_of(_metadata, event);
	ASSERT_ERRNO(0, detach(event, BUFFER, 16 * PAGE, PERF_BUFFER_KEEP_OLDEST));
	close(event);

	fd = open_stream(_metadata, BUFFER, O_NONBLOCK);
	while (!poll_for(fd, 0))
		continue;
	ASSERT_LT(0, read(fd, header, sizeof(header)));
	EXPECT_EQ(PERF_RECORD_SAMPLE, header[0].type);
	EXPECT_EQ(0, memcmp(&header[1], &id, sizeof(id)));
}

TEST_F(detached, unlink_ends_it_and_the_last_user_frees_it)
{
	int event = open_event(_metadata, numbered_attr(0), 0, -1), fd;
	long before = held_pages(), during;
	void *image;

	ASSERT_ERRNO(0, detach(event, BUFFER, 8 * PAGE, 0));
	during = held_pages();
	EXPECT_LT(before + 8, during);

	image = map_image(_metadata, BUFFER);
	fd = open_path(_metadata, BUFFER, O_RDWR);
	emit(0, 10);
	ASSERT_EQ(0, unlink(BUFFER));
	emit(10, 20);

	/* The event's descriptor remains, but cannot bring it back. */
	EXPECT_EQ(PERF_BUFFER_STATE_ENDED, control(image)->state);
	EXPECT_ERRNO(ENOENT, reattach(fd, 0));
	EXPECT_ERRNO(ENODEV, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	ioctl(fd, PERF_BUFFER_IOC_START);
	emit(20, 30);
	EXPECT_EQ(10, count_of(_metadata, event));
	EXPECT_ERRNO(ENODEV, detach(event, BUFFER, PAGE, 0));
	EXPECT_ERRNO(ENOENT, access(BUFFER, F_OK));

	close(fd);
	EXPECT_EQ(during, held_pages());
	expect_image(_metadata, image, 0, 10);
	ASSERT_EQ(0, munmap(image, image_size(image)));
	EXPECT_EQ(before, held_pages());
	EXPECT_EQ(0, close(event));
}

TEST_F(detached, stop_and_start)
{
	void *image;
	int fd;

	record(_metadata, 0, -1, PAGE, 0);
	image = map_image(_metadata, BUFFER);
	fd = open_path(_metadata, BUFFER, O_WRONLY);

	emit(0, 5);
	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_STOP));
	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_STOP));
	EXPECT_EQ(PERF_BUFFER_STATE_STOPPED, control(image)->state);
	emit(100, 105);
	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_START));
	EXPECT_EQ(0, control(image)->state);
	emit(5, 10);

	expect_gap(_metadata, PERF_BUFFER_STATE_STOPPED, 5, 10);
}

TEST_F(detached, stop_and_disable_do_not_undo_each_other)
{
	int fd, event;

	record(_metadata, 0, -1, PAGE, 0);
	fd = open_path(_metadata, BUFFER, O_RDWR);
	event = reattach(fd, 0);

	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_STOP));
	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_START));
	emit(100, 101);

	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_STOP));
	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	emit(101, 102);
	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_START));
	emit(0, 1);

	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 1);
}

TEST_F(detached, reattach_gives_a_full_descriptor)
{
	struct perf_event_attr attr = numbered_attr(0);
	__u64 period = 10;
	int fd, event;
	void *image;

	attr.disabled = 1;
	event = open_event(_metadata, attr, 0, -1);
	ASSERT_ERRNO(0, detach(event, BUFFER, PAGE, 0));
	close(event);
	image = map_image(_metadata, BUFFER);
	fd = open_path(_metadata, BUFFER, O_RDWR);
	emit(100, 105);

	event = reattach(fd, 0);
	ASSERT_ERRNO(0, event);
	EXPECT_EQ(FD_CLOEXEC, fcntl(event, F_GETFD));
	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	close(event);
	emit(0, 5);

	event = reattach(fd, 0);
	EXPECT_EQ(5, count_of(_metadata, event));
	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_SET_FILTER, "policy < 100"));
	emit(100, 105);
	emit(5, 10);
	expect_image(_metadata, image, 0, 10);

	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	emit(0, 5);
	expect_image(_metadata, image, 0, 10);

	/* Where the first period ends is open. */
	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_PERIOD, &period));
	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	emit(0, 50);
	EXPECT_EQ(60, count_of(_metadata, event));
	EXPECT_LE(15, control(image)->data_records);
	EXPECT_GE(16, control(image)->data_records);
}

static void expect_both(struct __test_metadata *_metadata, __u64 first, __u64 second)
{
	static const char *const suffixes[] = { "priority_min", "priority_max" };
	int i, fd = open_stream(_metadata, BUFFER, O_NONBLOCK);
	void *image = map_image(_metadata, BUFFER);
	struct perf_desc_event *desc;

	for (i = 0; i < 10; i++)
		emit_from(i & 1, i, i + 1);
	for (i = 0; i < 10; i++)
		EXPECT_EQ(i & 1 ? second : first, next_sample(_metadata, fd, i).id);
	expect_drained(_metadata, fd, false);

	for (i = 0; i < 2; i++) {
		desc = find_desc(image, PERF_DESC_EVENT, i);
		ASSERT_NE(NULL, desc);
		EXPECT_EQ(i ? second : first, desc->id);
		EXPECT_NE(NULL, strstr((char *)desc + desc->format_offset, suffixes[i]));
	}
}

TEST_F(detached, joined_event_is_detached_too)
{
	int i, fd, event;
	__u64 ids[2];

	for (i = 0; i < 2; i++) {
		event = open_event(_metadata, numbered_attr(i), 0, -1);
		ids[i] = id_of(_metadata, event);
		ASSERT_ERRNO(0, detach(event, BUFFER, i ? 0 : PAGE, i ? PERF_DETACH_JOIN : 0));
		close(event);
	}
	expect_both(_metadata, ids[0], ids[1]);

	fd = open_path(_metadata, BUFFER, O_RDWR);
	EXPECT_EQ(ids[0], id_of(_metadata, reattach(fd, 0)));
	EXPECT_EQ(ids[1], id_of(_metadata, reattach(fd, ids[1])));

	ASSERT_EQ(0, unlink(BUFFER));
	emit_from(1, 10, 11);
	expect_image(_metadata, map(fd, 0, size_of(fd)), 0, 10);
}

TEST_F(detached, redirected_event_ends_with_its_descriptor)
{
	int first = open_event(_metadata, numbered_attr(0), 0, -1);
	int second = open_event(_metadata, numbered_attr(1), 0, -1);

	ASSERT_ERRNO(0, detach(first, BUFFER, PAGE, 0));
	ASSERT_ERRNO(0, ioctl(second, PERF_EVENT_IOC_SET_OUTPUT, first));
	expect_both(_metadata, id_of(_metadata, first), id_of(_metadata, second));
	EXPECT_ERRNO(ENOENT, reattach(open(BUFFER, O_RDWR), id_of(_metadata, second)));

	close(second);
	emit_from(1, 100, 101);
	emit(10, 11);
	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 11);
}

TEST_F(detached, descriptor_grows_under_a_reader)
{
	void *old;
	size_t size;
	int i, fd;

	record(_metadata, 0, -1, PAGE, 0);
	old = map_image(_metadata, BUFFER);
	fd = open_path(_metadata, BUFFER, O_RDONLY);
	size = size_of(fd);

	for (i = 0; i < PAGE / sizeof(struct perf_event_attr); i++) {
		int event = open_event(_metadata, dummy_attr(), 0, -1);

		ASSERT_ERRNO(0, detach(event, BUFFER, 0, PERF_DETACH_JOIN));
		close(event);
	}

	EXPECT_LT(size, size_of(fd));
	EXPECT_EQ(image_size(old), size_of(fd));
	EXPECT_NE(NULL, find_desc(map_image(_metadata, BUFFER), PERF_DESC_EVENT, i));
	emit(0, 5);
	expect_image(_metadata, old, 0, 5);
}

static const char *online_path(void)
{
	static char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", test_cpu);
	return test_cpu == other_cpu || access(path, W_OK) ? NULL : path;
}

static void set_online(struct __test_metadata *_metadata, struct scratch *scratch, bool online)
{
	ASSERT_EQ(0, pin(other_cpu));
	set_knob(_metadata, scratch, online_path(), online);
	if (online)
		ASSERT_TRUE(EVENTUALLY(!pin(test_cpu)));
}

TEST_F(detached, hotplug_records_again_and_shows_the_gap)
{
	struct perf_desc_gaps *gaps;
	void *image;

	if (!online_path())
		SKIP(return, "needs a CPU that can go offline");

	record(_metadata, -1, test_cpu, PAGE, 0);
	image = map_image(_metadata, BUFFER);
	gaps = find_desc(image, PERF_DESC_GAPS, 0);
	emit(0, 10);

	set_online(_metadata, &self->scratch, false);
	EXPECT_EQ(PERF_BUFFER_STATE_OFFLINE, control(image)->state);
	EXPECT_EQ(1, gaps->count);
	EXPECT_EQ(0, gaps->gap[0].end);
	expect_image(_metadata, image, 0, 10);

	set_online(_metadata, &self->scratch, true);
	EXPECT_EQ(0, control(image)->state);
	emit(10, 20);
	expect_gap(_metadata, PERF_BUFFER_STATE_OFFLINE, 10, 20);
}

TEST_F(detached, hotplug_changes_made_meanwhile_hold)
{
	static const char *const paths[] = { "log/off", "log/stopped", "log/gone", "log/task" };
	int i, events[ARRAY_SIZE(paths)];
	void *images[ARRAY_SIZE(paths)];

	if (!online_path())
		SKIP(return, "needs a CPU that can go offline");

	for (i = 0; i < ARRAY_SIZE(paths); i++) {
		events[i] = open_event(_metadata, numbered_attr(0), i == 3 ? 0 : -1, test_cpu);
		ASSERT_ERRNO(0, detach(events[i], paths[i], PAGE, 0));
		images[i] = map_image(_metadata, paths[i]);
	}

	set_online(_metadata, &self->scratch, false);
	ASSERT_EQ(0, ioctl(events[0], PERF_EVENT_IOC_DISABLE, 0));
	ASSERT_EQ(0, ioctl(open(paths[1], O_WRONLY), PERF_BUFFER_IOC_STOP));
	ASSERT_EQ(0, unlink(paths[2]));
	set_online(_metadata, &self->scratch, true);
	emit(0, 5);

	ASSERT_EQ(0, ioctl(events[0], PERF_EVENT_IOC_ENABLE, 0));
	ASSERT_EQ(0, ioctl(open(paths[1], O_WRONLY), PERF_BUFFER_IOC_START));
	emit(5, 10);

	expect_image(_metadata, images[0], 5, 10);
	expect_image(_metadata, images[1], 5, 10);
	expect_image(_metadata, images[2], 0, 0);
	expect_image(_metadata, images[3], 0, 10);
}

TEST_F(detached, hotplug_members_of_a_group_come_back)
{
	struct perf_event_attr attr = numbered_attr(1);
	int leader, sibling;

	if (!online_path())
		SKIP(return, "needs a CPU that can go offline");

	leader = open_event(_metadata, numbered_attr(0), -1, test_cpu);
	sibling = syscall(SYS_perf_event_open, &attr, -1, test_cpu, leader, 0);
	ASSERT_ERRNO(0, detach(leader, BUFFER, PAGE, 0));
	ASSERT_ERRNO(0, detach(sibling, BUFFER, 0, PERF_DETACH_JOIN));

	set_online(_metadata, &self->scratch, false);
	set_online(_metadata, &self->scratch, true);
	expect_both(_metadata, id_of(_metadata, leader), id_of(_metadata, sibling));
}

TEST_F(detached, sends_no_signal)
{
	struct perf_event_detach threads = { .size = sizeof(threads), .data_size = PAGE,
					     .flags = PERF_DETACH_THREADS };
	sigset_t sigio, pending;
	int way, event;

	sigemptyset(&sigio);
	sigaddset(&sigio, SIGIO);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &sigio, NULL));

	for (way = 0; way < 3; way++) {
		event = open_event(_metadata, numbered_attr(0), 0, -1);
		ASSERT_EQ(0, fcntl(event, F_SETOWN, getpid()) ?: fcntl(event, F_SETFL, O_ASYNC));
		emit(0, 1);
		ASSERT_EQ(SIGIO, sigwaitinfo(&sigio, NULL));

		ASSERT_ERRNO(0, way == 0 ? detach(event, BUFFER, PAGE, 0) :
				way == 1 ? detach(event, BUFFER, 0, PERF_DETACH_JOIN) :
					   ioctl(event, PERF_EVENT_IOC_DETACH, &threads));
		EXPECT_EQ(0, fcntl(event, F_GETFL) & O_ASYNC);
		EXPECT_ERRNO(EINVAL, fcntl(event, F_SETFL, O_ASYNC));
		close(event);

		emit(0, 1);
		usleep(20000);
		ASSERT_EQ(0, sigpending(&pending));
		ASSERT_FALSE(sigismember(&pending, SIGIO));
	}
}

TEST_F(detached, ids_are_those_of_its_pid_namespace)
{
	struct perf_desc_pid_ns *ns;
	struct perf_desc_buffer *desc;
	int outer = open_event(_metadata, dummy_attr(), -1, test_cpu);
	struct stat st;
	pid_t child;

	if (unshare(CLONE_NEWPID))
		SKIP(return, "needs CONFIG_PID_NS");

	child = spawn(_metadata);
	if (!child) {
		record(_metadata, 0, -1, PAGE, 0);
		ASSERT_ERRNO(0, detach(open_event(_metadata, dummy_attr(), -1, test_cpu),
				       "log/cpu", PAGE, 0));
		_exit(0);
	}
	ASSERT_EQ(0, reap(child));
	ASSERT_EQ(0, stat("/proc/self/ns/pid_for_children", &st));

	desc = find_desc(map_image(_metadata, BUFFER), PERF_DESC_BUFFER, 0);
	EXPECT_EQ(1, desc->pid);
	EXPECT_EQ(1, desc->tid);

	ns = find_desc(map_image(_metadata, BUFFER), PERF_DESC_PID_NS, 0);
	ASSERT_NE(NULL, ns);
	EXPECT_EQ(st.st_ino, ns->inode);
	EXPECT_LT(0, ns->level);

	EXPECT_ERRNO(EINVAL, detach(outer, "log/cpu", 0, PERF_DETACH_JOIN));
}

TEST_F(detached, twins_share_an_id_and_its_description)
{
	struct perf_event_detach args = detach_args(BUFFER, 0, PERF_DETACH_JOIN);
	int first = open_event(_metadata, numbered_attr(0), 0, test_cpu), fd;
	int second = open_event(_metadata, numbered_attr(0), 0, test_cpu);
	int other = open_event(_metadata, numbered_attr(1), 0, test_cpu);

	ASSERT_ERRNO(0, detach(first, BUFFER, PAGE, 0));
	args.id = id_of(_metadata, other);
	EXPECT_ERRNO(EINVAL, ioctl(second, PERF_EVENT_IOC_DETACH, &args));
	args.id = id_of(_metadata, first);
	EXPECT_ERRNO(EINVAL, ioctl(other, PERF_EVENT_IOC_DETACH, &args));
	ASSERT_ERRNO(0, ioctl(second, PERF_EVENT_IOC_DETACH, &args));
	EXPECT_EQ(args.id, id_of(_metadata, second));
	EXPECT_EQ(NULL, find_desc(map_image(_metadata, BUFFER), PERF_DESC_EVENT, 1));

	/* Both stop, and both go on. */
	fd = open_stream(_metadata, BUFFER, O_NONBLOCK);
	ASSERT_EQ(0, ioctl(open_path(_metadata, BUFFER, O_RDWR), PERF_BUFFER_IOC_STOP));
	emit(0, 1);
	ASSERT_EQ(0, ioctl(open_path(_metadata, BUFFER, O_RDWR), PERF_BUFFER_IOC_START));
	emit(1, 2);
	EXPECT_EQ(args.id, next_sample(_metadata, fd, 1).id);
	EXPECT_EQ(args.id, next_sample(_metadata, fd, 1).id);
	expect_drained(_metadata, fd, false);
}

TEST_F(detached, waits_for_a_cpu_that_is_offline)
{
	struct perf_event_attr attr = numbered_attr(0);
	char online[64];
	int event;

	if (other_cpu == test_cpu)
		SKIP(return, "needs two CPUs");

	snprintf(online, sizeof(online), "/sys/devices/system/cpu/cpu%d/online", test_cpu);
	ASSERT_EQ(0, pin(other_cpu));
	set_knob(_metadata, &self->scratch, online, 0);

	EXPECT_ERRNO(ENODEV, syscall(SYS_perf_event_open, &attr, -1, test_cpu, -1, 0));
	event = syscall(SYS_perf_event_open, &attr, -1, test_cpu, -1, PERF_FLAG_CPU_OFFLINE);
	ASSERT_ERRNO(0, event);
	EXPECT_ERRNO(ENODEV, syscall(SYS_perf_event_open, &attr, -1, test_cpu, event,
				     PERF_FLAG_CPU_OFFLINE));
	ASSERT_ERRNO(0, detach(event, BUFFER, PAGE, 0));
	EXPECT_EQ(PERF_BUFFER_STATE_OFFLINE, control(map_image(_metadata, BUFFER))->state);

	/* One that never gets a buffer, or never sees its CPU, just goes. */
	close(syscall(SYS_perf_event_open, &attr, -1, test_cpu, -1, PERF_FLAG_CPU_OFFLINE));
	event = syscall(SYS_perf_event_open, &attr, -1, test_cpu, -1, PERF_FLAG_CPU_OFFLINE);

	set_knob(_metadata, &self->scratch, online, 1);
	EXPECT_ERRNO(EINVAL, syscall(SYS_perf_event_open, &attr, -1, test_cpu, event, 0));
	ASSERT_EQ(0, pin(test_cpu));
	emit(0, 3);
	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 3);
}

TEST_HARNESS_MAIN
