// SPDX-License-Identifier: GPL-2.0
/*
 * Waiting for a held buffer, and reading it as an image or as records.
 */
#include <sys/epoll.h>

#include "buffer.h"

static void catch_up(struct __test_metadata *_metadata, int fd, struct perf_event_mmap_page *image)
{
	__u64 cursor = -image->data_head;

	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_SET_CURSOR, &cursor));
}

static int new_epoll(struct __test_metadata *_metadata, int fd, __u32 flags)
{
	struct epoll_event event = { .events = EPOLLIN | flags };
	int epoll = epoll_create1(0);

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return epoll;
}

static int epoll_for(int epoll, int ms)
{
	struct epoll_event event = {};

	return epoll_wait(epoll, &event, 1, ms) < 0 ? -1 : event.events;
}

static void expect_lost(struct __test_metadata *_metadata, int fd, __u64 count)
{
	struct lost lost;

	ASSERT_EQ(sizeof(lost), read(fd, &lost, sizeof(lost)));
	ASSERT_EQ(PERF_RECORD_LOST, lost.header.type);
	EXPECT_EQ(count, lost.count);
}

FIXTURE(reader) {
	struct scratch scratch;
};

FIXTURE_SETUP(reader)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(reader)
{
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(reader, each_file_has_a_cursor)
{
	int a, b, edge;
	void *image;
	long i;

	record(_metadata, 0, -1, PAGE, 0);
	image = map_image(_metadata, BUFFER);
	a = open_path(_metadata, BUFFER, O_RDONLY);
	b = open_path(_metadata, BUFFER, O_RDONLY);
	edge = new_epoll(_metadata, a, EPOLLET);

	for (i = 0; i < 3; i++) {
		EXPECT_EQ(0, poll_for(a, 0));
		EXPECT_EQ(0, epoll_for(edge, 0));
		emit(i, i + 1);
		EXPECT_EQ(EPOLLIN, epoll_for(edge, PATIENCE_MS));
		EXPECT_EQ(POLLIN, poll_for(a, 0));
		EXPECT_EQ(POLLIN, poll_for(a, 0));
		catch_up(_metadata, a, image);
		EXPECT_EQ(POLLIN, poll_for(b, 0));
	}
}

TEST_F(reader, one_record_wakes_all)
{
	pid_t readers[9];
	int i, fd;

	record(_metadata, 0, -1, 16 * PAGE, 0);

	for (i = 0; i < ARRAY_SIZE(readers); i++) {
		fd = open_stream(_metadata, BUFFER, 0);
		readers[i] = spawn(_metadata);
		if (readers[i])
			continue;

		pin(i & 1 ? test_cpu : other_cpu);
		if (i % 3 == 0)
			_exit(poll_for(fd, -1) != POLLIN);
		if (i % 3 == 1)
			_exit(epoll_for(new_epoll(_metadata, fd, 0), -1) != EPOLLIN);
		next_sample(_metadata, fd, 7);
		_exit(0);
	}

	for (i = 0; i < ARRAY_SIZE(readers); i++)
		ASSERT_TRUE(EVENTUALLY(is_asleep(readers[i])));
	emit(7, 8);
	for (i = 0; i < ARRAY_SIZE(readers); i++)
		EXPECT_EQ(0, reap(readers[i]));
}

TEST_F(reader, watermark_delays_the_wakeup)
{
	struct perf_event_attr attr = numbered_attr(0);
	int epoll;

	attr.watermark = 1;
	attr.wakeup_watermark = 10 * sizeof(struct sample);
	ASSERT_ERRNO(0, detach(open_event(_metadata, attr, 0, -1), BUFFER, PAGE, 0));
	epoll = new_epoll(_metadata, open_path(_metadata, BUFFER, O_RDONLY), 0);

	emit(0, 9);
	EXPECT_EQ(0, epoll_for(epoll, 0));
	emit(9, 10);
	EXPECT_EQ(EPOLLIN, epoll_for(epoll, PATIENCE_MS));
}

TEST_F(reader, unlink_wakes_with_hangup)
{
	pid_t poller, reader;
	int fd;

	record(_metadata, 0, -1, PAGE, 0);
	fd = open_stream(_metadata, BUFFER, 0);

	poller = spawn(_metadata);
	if (!poller)
		_exit(epoll_for(new_epoll(_metadata, fd, 0), -1) != EPOLLHUP);
	reader = spawn(_metadata);
	if (!reader) {
		expect_drained(_metadata, fd, true);
		_exit(0);
	}

	ASSERT_TRUE(EVENTUALLY(is_asleep(poller) && is_asleep(reader)));
	ASSERT_EQ(0, unlink(BUFFER));
	EXPECT_EQ(0, reap(poller));
	EXPECT_EQ(0, reap(reader));
}

TEST_F(reader, hangup_leaves_the_last_records)
{
	int fd;

	record(_metadata, 0, -1, PAGE, 0);
	fd = open_stream(_metadata, BUFFER, 0);
	emit(0, 5);
	ASSERT_EQ(0, unlink(BUFFER));
	emit(5, 10);

	EXPECT_EQ(POLLIN | POLLHUP, poll_for(fd, 0));
	expect_samples(_metadata, fd, 0, 5);
	EXPECT_EQ(POLLHUP, poll_for(fd, 0));
	expect_drained(_metadata, fd, true);
}

TEST_F(reader, task_exit_hangs_up_after_the_last_record)
{
	pid_t parent = getpid(), task = spawn(_metadata);
	struct pollfd hangup = {};

	if (!task) {
		ASSERT_TRUE(EVENTUALLY(!access(BUFFER, F_OK) && is_asleep(parent)));
		emit(0, 50);
		_exit(0);
	}

	record(_metadata, task, -1, PAGE, 0);
	hangup.fd = open_stream(_metadata, BUFFER, O_NONBLOCK);
	ASSERT_EQ(1, poll(&hangup, 1, PATIENCE_MS));
	EXPECT_EQ(POLLHUP, hangup.revents);
	expect_samples(_metadata, hangup.fd, 0, 50);
	expect_drained(_metadata, hangup.fd, true);
	EXPECT_EQ(0, reap(task));

	expect_image(_metadata, map_image(_metadata, BUFFER), 0, 50);
	EXPECT_EQ(PERF_BUFFER_STATE_ENDED, control(map_image(_metadata, BUFFER))->state);
}

TEST_F(reader, no_hangup_while_an_heir_lives)
{
	struct perf_event_attr attr = numbered_attr(0);
	int go[2], fd;
	pid_t task;
	char byte;

	ASSERT_EQ(0, pipe(go));
	task = spawn(_metadata);
	if (!task) {
		attr.inherit = 1;
		ASSERT_ERRNO(0, detach(open_event(_metadata, attr, 0, test_cpu), BUFFER, PAGE, 0));
		emit(0, 5);
		close(go[1]);
		if (!fork() && !read(go[0], &byte, 1))
			emit(5, 10);
		_exit(0);
	}
	ASSERT_EQ(0, reap(task));

	fd = open_stream(_metadata, BUFFER, 0);
	expect_samples(_metadata, fd, 0, 5);
	EXPECT_EQ(0, poll_for(fd, 0));

	close(go[1]);
	expect_samples(_metadata, fd, 5, 10);
	EXPECT_EQ(POLLHUP, poll_for(fd, PATIENCE_MS));
}

TEST_F(reader, image_is_one_moment_however_it_is_read)
{
	size_t size, done = 0;
	ssize_t len;
	void *copy;
	int fd;

	record(_metadata, 0, -1, PAGE, 0);
	emit(0, 200 + PER_PAGE);
	fd = open_path(_metadata, BUFFER, O_RDONLY);
	size = size_of(fd);
	copy = malloc(size + 1000);
	ASSERT_NE(NULL, copy);

	while (done <= size && (len = read(fd, copy + done, 1000)) > 0) {
		done += len;
		emit(0, 20);
	}
	ASSERT_EQ(size, done);
	EXPECT_EQ(size, image_size(copy));
	EXPECT_EQ(200 + PER_PAGE, control(copy)->data_records);
	EXPECT_NE(NULL, find_desc(copy, PERF_DESC_EVENT, 0));
	expect_image(_metadata, copy, 200, 200 + PER_PAGE);

	/* The start of the file is a new moment. */
	emit(0, PER_PAGE);
	EXPECT_EQ(size, lseek(fd, 0, SEEK_END));
	ASSERT_EQ(size, pread(fd, copy, size, 0));
	expect_image(_metadata, copy, 0, PER_PAGE);
}

TEST_F(reader, image_survives_cp)
{
	record(_metadata, 0, -1, 4 * PAGE, 0);
	emit(0, 100);
	ASSERT_EQ(0, system("cp -r log/. copy"));
	ASSERT_EQ(0, unlink(BUFFER));
	expect_image(_metadata, map_image(_metadata, "copy/buffer"), 0, 100);
}

TEST_F(reader, stream_each_file_has_a_position)
{
	int a, b;

	record(_metadata, 0, -1, PAGE, 0);
	a = open_stream(_metadata, BUFFER, O_NONBLOCK);
	expect_drained(_metadata, a, false);

	emit(0, 10);
	b = open_stream(_metadata, BUFFER, O_NONBLOCK);
	expect_samples(_metadata, a, 0, 10);
	expect_samples(_metadata, b, 0, 4);
	EXPECT_EQ(0, poll_for(a, 0));
	EXPECT_EQ(POLLIN, poll_for(b, 0));

	emit(10, 15);
	expect_samples(_metadata, b, 4, 15);
	expect_samples(_metadata, a, 10, 15);
	expect_drained(_metadata, a, false);
	EXPECT_ERRNO(ESPIPE, lseek(a, 0, SEEK_SET));
}

TEST_F(reader, stream_gives_whole_records_or_none)
{
	struct sample samples[3];
	int fd;

	record(_metadata, 0, -1, PAGE, 0);
	fd = open_stream(_metadata, BUFFER, O_NONBLOCK);
	emit(0, 4);

	EXPECT_ERRNO(EMSGSIZE, read(fd, samples, sizeof(samples[0]) - 1));
	EXPECT_ERRNO(EFAULT, syscall(SYS_read, fd, NULL, sizeof(samples)));
	ASSERT_EQ(2 * sizeof(samples[0]), read(fd, samples, sizeof(samples) - 1));
	EXPECT_EQ(0, number_of(_metadata, &samples[0]));
	EXPECT_EQ(1, number_of(_metadata, &samples[1]));
	expect_samples(_metadata, fd, 2, 4);
}

TEST_F(reader, stream_overwrite_keeps_the_newest)
{
	int fd;

	record(_metadata, 0, -1, PAGE, 0);
	fd = open_stream(_metadata, BUFFER, O_NONBLOCK);

	emit(0, 1000 + PER_PAGE);
	expect_lost(_metadata, fd, 1000);
	expect_samples(_metadata, fd, 1000, 1000 + PER_PAGE);

	emit(0, 1 + PER_PAGE);
	expect_lost(_metadata, fd, 1);
	expect_samples(_metadata, fd, 1, 1 + PER_PAGE);
	expect_drained(_metadata, fd, false);
}

TEST_F(reader, stream_keep_oldest_stops_when_full)
{
	void *image;
	int fd;

	record(_metadata, 0, -1, PAGE, PERF_BUFFER_KEEP_OLDEST);
	emit(0, PER_PAGE + 1000);

	image = map_image(_metadata, BUFFER);
	expect_image(_metadata, image, 0, PER_PAGE);
	EXPECT_EQ(PERF_BUFFER_KEEP_OLDEST, control(image)->flags);
	EXPECT_EQ(PERF_BUFFER_STATE_FULL, control(image)->state);
	EXPECT_EQ(1000, control(image)->data_dropped);

	fd = open_stream(_metadata, BUFFER, O_NONBLOCK);
	expect_samples(_metadata, fd, 0, PER_PAGE);
	expect_lost(_metadata, fd, 1000);
	expect_drained(_metadata, fd, false);
}

static void ignore(int signal)
{
}

TEST_F(reader, stream_signal_ends_a_blocked_read)
{
	struct sigaction action = { .sa_handler = ignore };
	struct sample sample;
	pid_t reader;
	int fd;

	record(_metadata, 0, -1, PAGE, 0);
	fd = open_stream(_metadata, BUFFER, 0);
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));

	reader = spawn(_metadata);
	if (!reader)
		_exit(errno_of(read(fd, &sample, sizeof(sample))));

	ASSERT_TRUE(EVENTUALLY(is_asleep(reader)));
	ASSERT_EQ(0, kill(reader, SIGUSR1));
	EXPECT_EQ(EINTR, reap(reader));
}

TEST_F(reader, stream_splice_without_blocking)
{
	const size_t size = sizeof(struct sample);
	int fd, pipes[2];

	record(_metadata, 0, -1, 4 * PAGE, 0);
	fd = open_stream(_metadata, BUFFER, O_NONBLOCK);
	ASSERT_EQ(0, pipe2(pipes, O_NONBLOCK));
	EXPECT_ERRNO(EAGAIN, splice(fd, NULL, pipes[1], NULL, PAGE, 0));

	emit(0, 200);
	EXPECT_EQ(2 * size, splice(fd, NULL, pipes[1], NULL, 3 * size - 1, 0));
	EXPECT_EQ(198 * size, splice(fd, NULL, pipes[1], NULL, 8 * PAGE, 0));
	expect_samples(_metadata, pipes[0], 0, 200);
	expect_drained(_metadata, fd, false);
}

TEST_F(reader, stream_splice_blocks_until_the_end)
{
	int fd, pipes[2];
	pid_t pump;
	ssize_t len;
	long i;

	record(_metadata, 0, -1, PAGE, 0);
	fd = open_stream(_metadata, BUFFER, 0);
	ASSERT_EQ(0, pipe(pipes));

	pump = spawn(_metadata);
	if (!pump) {
		do {
			len = splice(fd, NULL, pipes[1], NULL, PAGE, 0);
		} while (len > 0);
		_exit(errno_of(len));
	}

	for (i = 0; i < 15; i += 5) {
		ASSERT_TRUE(EVENTUALLY(is_asleep(pump)));
		emit(i, i + 5);
	}
	ASSERT_EQ(0, unlink(BUFFER));
	EXPECT_EQ(0, reap(pump));

	close(pipes[1]);
	expect_samples(_metadata, pipes[0], 0, 15);
	expect_drained(_metadata, pipes[0], true);
}

TEST_HARNESS_MAIN
