// SPDX-License-Identifier: GPL-2.0
/*
 * Mapping a held buffer.
 */
#include <sys/utsname.h>

#include "buffer.h"

FIXTURE(mapping) {
	struct scratch scratch;
};

FIXTURE_SETUP(mapping)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(mapping)
{
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(mapping, control_page_alone)
{
	struct perf_event_mmap_page *page;

	record(_metadata, 0, -1, 4 * PAGE, 0);
	page = map(open_path(_metadata, BUFFER, O_RDONLY), 0, PAGE);
	ASSERT_ERRNO(0, page);

	EXPECT_EQ(PERF_BUFFER_MAGIC, control(page)->magic);
	EXPECT_EQ(PERF_BUFFER_VERSION, control(page)->version);
	EXPECT_EQ(PAGE, page->data_offset);
	EXPECT_EQ(4 * PAGE, page->data_size);
	EXPECT_EQ(0, page->aux_size);
	EXPECT_EQ(5 * PAGE, control(page)->desc_offset);

	emit(0, 10);
	EXPECT_EQ(10 * sizeof(struct sample), -page->data_head);
	EXPECT_EQ(10 * sizeof(struct sample), control(page)->data_reserve);
	EXPECT_EQ(10, control(page)->data_records);
}

TEST_F(mapping, each_part_alone)
{
	long type = load_test_module();
	struct perf_event_mmap_page *image;
	int fd, event;
	size_t offset;
	char *part;

	if (type < 0)
		SKIP(return, "needs CONFIG_TEST_PERF_BUFFER");

	event = open_event(_metadata, replay_attr(type), -1, test_cpu);
	ASSERT_ERRNO(0, detach_aux(event, BUFFER, 2 * PAGE, 4 * PAGE));
	ASSERT_ERRNO(0, detach(open_event(_metadata, numbered_attr(0), -1, test_cpu), BUFFER, 0,
			       PERF_DETACH_JOIN));
	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	emit(0, 2 * PER_PAGE);
	ASSERT_EQ(0, write_text("debugfs/" TEST_MODULE "/aux", "trace"));

	image = map_image(_metadata, BUFFER);
	fd = open_path(_metadata, BUFFER, O_RDWR);
	EXPECT_EQ(3 * PAGE, image->aux_offset);
	EXPECT_EQ(7 * PAGE, control(image)->desc_offset);
	EXPECT_EQ(image_size(image), size_of(fd));

	EXPECT_EQ(1, control(image)->aux_seq & 1);
	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_STOP));
	EXPECT_EQ(0, control(image)->aux_seq & 1);
	EXPECT_EQ(strlen("trace"), image->aux_head);

	part = map(fd, image->aux_offset, image->aux_size);
	ASSERT_ERRNO(0, part);
	EXPECT_STREQ("trace", part);

	for (offset = 0; offset < size_of(fd); offset += PAGE) {
		part = map(fd, offset, PAGE);
		ASSERT_ERRNO(0, part);
		EXPECT_EQ(0, memcmp(part, (void *)image + offset, PAGE));
	}
}

TEST_F(mapping, descriptor_names_the_writer)
{
	struct perf_desc_buffer *buffer;
	struct perf_desc_event *event;
	struct perf_event_attr *attr;
	struct utsname uts;
	char format[4096];
	void *image;

	record(_metadata, 0, -1, PAGE, 0);
	image = map_image(_metadata, BUFFER);
	buffer = find_desc(image, PERF_DESC_BUFFER, 0);
	event = find_desc(image, PERF_DESC_EVENT, 0);
	ASSERT_EQ(image + control(image)->desc_offset, buffer);
	ASSERT_NE(NULL, event);

	ASSERT_EQ(0, uname(&uts));
	EXPECT_STREQ(uts.release, buffer->release);
	EXPECT_EQ(PAGE, buffer->page_size);
	EXPECT_EQ(-1, buffer->cpu);
	EXPECT_EQ(getpid(), buffer->tid);

	attr = (void *)event + event->attr_offset;
	EXPECT_EQ(tracepoints[0], attr->config);
	EXPECT_EQ(numbered_attr(0).sample_type, attr->sample_type);
	EXPECT_STREQ("tracepoint", (char *)event + event->pmu_offset);
	EXPECT_STREQ("syscalls:sys_enter_sched_get_priority_min",
		     (char *)event + event->name_offset);

	ASSERT_EQ(0, read_text("tracefs/events/syscalls/sys_enter_sched_get_priority_min/format",
			       format, sizeof(format)));
	EXPECT_STREQ(format, (char *)event + event->format_offset);
}

TEST_F(mapping, never_writable)
{
	static const int modes[] = { O_RDONLY, O_RDWR };
	const int rw = PROT_READ | PROT_WRITE;
	char *image;
	pid_t child;
	int i, fd;

	record(_metadata, 0, -1, PAGE, 0);
	emit(0, 5);

	for (i = 0; i < ARRAY_SIZE(modes); i++) {
		fd = open_path(_metadata, BUFFER, modes[i]);
		EXPECT_ERRNO(EACCES, mmap(NULL, PAGE, rw, MAP_SHARED, fd, 0));
		EXPECT_ERRNO(EINVAL, mmap(NULL, PAGE, rw, MAP_PRIVATE, fd, 0));
		EXPECT_ERRNO(EINVAL, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
		EXPECT_ERRNO(EPERM, mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0));

		image = map(fd, 0, size_of(fd));
		ASSERT_ERRNO(0, image);
		EXPECT_ERRNO(EACCES, mprotect(image, PAGE, rw));
		EXPECT_ERRNO(EACCES, mprotect(image + PAGE, PAGE, rw));
		EXPECT_ERRNO(EFAULT, read(open_path(_metadata, "/dev/zero", O_RDONLY), image, 8));
	}

	EXPECT_ERRNO(EINVAL, write(fd, "x", 1));
	EXPECT_ERRNO(EPERM, ftruncate(fd, 0));

	child = spawn(_metadata);
	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		*image = 1;
		_exit(0);
	}
	EXPECT_EQ(128 + SIGSEGV, reap(child));
	expect_image(_metadata, (void *)image, 0, 5);
}

TEST_F(mapping, never_beyond_the_end)
{
	size_t size;
	void *image;
	int fd;

	record(_metadata, 0, -1, PAGE, 0);
	fd = open_path(_metadata, BUFFER, O_RDONLY);
	size = size_of(fd);

	EXPECT_ERRNO(EINVAL, map(fd, 0, size + PAGE));
	EXPECT_ERRNO(EINVAL, map(fd, PAGE, size));
	EXPECT_ERRNO(EINVAL, map(fd, size, PAGE));
	EXPECT_ERRNO(EINVAL, map(fd, 1UL << 30, PAGE));

	image = map(fd, 0, size);
	ASSERT_ERRNO(0, image);
	EXPECT_ERRNO(EFAULT, mremap(image, size, size + PAGE, MREMAP_MAYMOVE));
}

TEST_F(mapping, not_through_the_event)
{
	int event = open_event(_metadata, numbered_attr(0), 0, -1);

	ASSERT_ERRNO(0, detach(event, BUFFER, PAGE, 0));
	EXPECT_ERRNO(EBUSY, map(event, 0, PAGE));
	EXPECT_ERRNO(EBUSY, mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0));
}

TEST_F(mapping, readers_come_and_go)
{
	void *images[64];
	pid_t child;
	int i;

	record(_metadata, 0, -1, PAGE, 0);
	for (i = 0; i < ARRAY_SIZE(images); i++) {
		images[i] = map_image(_metadata, BUFFER);
		emit(i, i + 1);
	}

	child = spawn(_metadata);
	if (!child) {
		expect_image(_metadata, images[0], 0, ARRAY_SIZE(images));
		_exit(0);
	}
	EXPECT_EQ(0, reap(child));

	for (i = 0; i < ARRAY_SIZE(images); i++) {
		expect_image(_metadata, images[i], 0, ARRAY_SIZE(images));
		ASSERT_EQ(0, munmap(images[i] + PAGE, PAGE));
		ASSERT_EQ(0, munmap(images[i], image_size(images[i])));
	}

	emit(i, i + 1);
	expect_image(_metadata, map_image(_metadata, BUFFER), 0, i + 1);
}

TEST_HARNESS_MAIN
