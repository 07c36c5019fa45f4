// SPDX-License-Identifier: GPL-2.0
/*
 * Unloading the module that writes a held buffer. Events pin it; readers do not.
 */
#include "buffer.h"

#define SAMPLE_MODULE	"perfbuf_mce"
#define AUX		"debugfs/" TEST_MODULE "/aux"
#define RECORDS		"debugfs/" TEST_MODULE "/records"

static int unload(const char *module)
{
	return syscall(SYS_delete_module, module, O_NONBLOCK);
}

static void expect_trace(struct __test_metadata *_metadata, struct perf_event_mmap_page *image)
{
	EXPECT_EQ(0, control(image)->aux_seq & 1);
	EXPECT_EQ(strlen("trace"), image->aux_head);
	EXPECT_STREQ("trace", (char *)image + image->aux_offset);
}

FIXTURE(pmu) {
	struct scratch	scratch;
	long		type;
};

FIXTURE_SETUP(pmu)
{
	scratch_enter(_metadata, &self->scratch);
	if (_metadata->exit_code)
		return;

	self->type = load_test_module();
	if (self->type < 0) {
		scratch_leave(_metadata, &self->scratch);
		SKIP(return, "needs CONFIG_TEST_PERF_BUFFER");
	}
}

FIXTURE_TEARDOWN_PARENT(pmu)
{
	scratch_leave(_metadata, &self->scratch);
	unload(TEST_MODULE);
}

/* Returns an event that has written "trace" to the AUX ring of BUFFER. */
static int trace(struct __test_metadata *_metadata, long type)
{
	int event = open_event(_metadata, replay_attr(type), 0, -1);

	EXPECT_ERRNO(EWOULDBLOCK, unload(TEST_MODULE));
	ASSERT_ERRNO(0, detach_aux(event, BUFFER, PAGE, PAGE));
	ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
	ASSERT_EQ(0, write_text(AUX, "trace"));
	return event;
}

TEST_F(pmu, pinned_until_unlink_and_not_by_readers)
{
	void *image, *copy;
	int fd;

	close(trace(_metadata, self->type));
	EXPECT_ERRNO(EWOULDBLOCK, unload(TEST_MODULE));

	image = map_image(_metadata, BUFFER);
	fd = open_path(_metadata, BUFFER, O_RDWR);
	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_STOP));
	EXPECT_ERRNO(EWOULDBLOCK, unload(TEST_MODULE));
	ASSERT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_START));

	ASSERT_EQ(0, unlink(BUFFER));
	ASSERT_ERRNO(0, unload(TEST_MODULE));
	expect_trace(_metadata, image);

	copy = malloc(size_of(fd));
	ASSERT_EQ(size_of(fd), read(fd, copy, size_of(fd)));
	expect_trace(_metadata, copy);
	EXPECT_EQ(0, ioctl(fd, PERF_BUFFER_IOC_STOP));
}

TEST_F(pmu, pinned_by_a_descriptor_after_unlink)
{
	int event = trace(_metadata, self->type);
	__u64 count;

	ASSERT_EQ(0, unlink(BUFFER));
	EXPECT_ERRNO(ENODEV, write_text(AUX, "more"));
	EXPECT_ERRNO(EWOULDBLOCK, unload(TEST_MODULE));
	ASSERT_EQ(sizeof(count), read(event, &count, sizeof(count)));
	EXPECT_EQ(strlen("trace"), count);

	close(event);
	EXPECT_ERRNO(0, unload(TEST_MODULE));
}

TEST_F(pmu, pinned_after_the_task_has_exited)
{
	pid_t task = spawn(_metadata);

	if (!task) {
		trace(_metadata, self->type);
		_exit(0);
	}
	ASSERT_EQ(0, reap(task));

	expect_trace(_metadata, map_image(_metadata, BUFFER));
	EXPECT_ERRNO(EWOULDBLOCK, unload(TEST_MODULE));
	ASSERT_EQ(0, unlink(BUFFER));
	EXPECT_ERRNO(0, unload(TEST_MODULE));
}

TEST_F(pmu, own_log_outlives_the_module)
{
	struct perf_event_header records[16];
	char path[64];
	void *image;
	int fd;

	/* From a known state */
	ASSERT_ERRNO(0, unload(TEST_MODULE));
	ASSERT_LE(0, load_test_module());

	snprintf(path, sizeof(path), "perffs/" TEST_MODULE "/cpu%d", test_cpu);
	image = map_image(_metadata, path);
	fd = open_stream(_metadata, path, 0);
	ASSERT_EQ(0, write_text(RECORDS, "1"));
	ASSERT_ERRNO(0, unload(TEST_MODULE));

	EXPECT_ERRNO(ENOENT, access("perffs/" TEST_MODULE, F_OK));
	EXPECT_EQ(1, control(image)->data_records);
	EXPECT_EQ(POLLIN | POLLHUP, poll_for(fd, 0));
	ASSERT_LT(0, read(fd, records, sizeof(records)));
	EXPECT_EQ(PERF_RECORD_SAMPLE, records[0].type);
	expect_drained(_metadata, fd, true);
}

/* The unloader gets in at whichever point the module is first free. */
TEST_F_TIMEOUT(pmu, unload_races_with_recordings, 110)
{
	struct perf_event_attr attr;
	int round, event, go[2];
	pid_t unloader;
	void *image;
	long pages;
	char byte;

	ASSERT_ERRNO(0, unload(TEST_MODULE));
	pages = held_pages();

	for (round = 0; round < 8; round++) {
		attr = replay_attr(load_test_module());
		ASSERT_EQ(0, pipe(go));

		unloader = spawn(_metadata);
		if (!unloader) {
			pin(other_cpu);
			close(go[1]);
			ASSERT_EQ(0, read(go[0], &byte, 1));
			while (errno_of(unload(TEST_MODULE)) == EWOULDBLOCK)
				sched_yield();
			_exit(0);
		}

		event = open_event(_metadata, attr, round & 1 ? 0 : -1, test_cpu);
		close(go[0]);
		close(go[1]);

		while (event >= 0) {
			ASSERT_ERRNO(0, detach_aux(event, BUFFER, PAGE, PAGE));
			ASSERT_EQ(0, ioctl(event, PERF_EVENT_IOC_ENABLE, 0));
			close(event);
			ASSERT_EQ(0, write_text(AUX, "trace"));
			image = map_image(_metadata, BUFFER);
			ASSERT_EQ(0, unlink(BUFFER));
			expect_trace(_metadata, image);
			ASSERT_EQ(0, munmap(image, image_size(image)));
			event = syscall(SYS_perf_event_open, &attr, 0, test_cpu, -1, 0);
		}
		ASSERT_TRUE(errno == ENOENT || errno == ENODEV);
		ASSERT_EQ(0, reap(unloader));
		ASSERT_EQ(pages, held_pages());
	}
}

FIXTURE(sample_module) {
	struct scratch scratch;
};

FIXTURE_SETUP(sample_module)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(sample_module)
{
	scratch_leave(_metadata, &self->scratch);
}

TEST_F(sample_module, unloads_while_mapped)
{
	struct perf_event_mmap_page *image;
	struct perf_desc_event *desc;
	long pages = held_pages();
	char text[96];
	int fd;

	snprintf(text, sizeof(text), "modprobe -q " SAMPLE_MODULE " id=%ld", tracepoints[0]);
	if (system(text))
		SKIP(return, "needs CONFIG_SAMPLE_PERFBUF");

	snprintf(text, sizeof(text), "perffs/sample/cpu%d", test_cpu);
	image = map_image(_metadata, text);
	fd = open_path(_metadata, text, O_RDONLY);
	emit(0, 10);
	ASSERT_ERRNO(0, unload(SAMPLE_MODULE));
	emit(10, 20);

	EXPECT_ERRNO(ENOENT, access("perffs/sample", F_OK));
	EXPECT_EQ(POLLIN | POLLHUP, poll_for(fd, 0));
	close(fd);

	/* Its samples have other fields before the raw data, of the same size. */
	expect_image(_metadata, image, 0, 10);
	desc = find_desc(image, PERF_DESC_EVENT, 0);
	ASSERT_NE(NULL, desc);
	EXPECT_STREQ("syscalls:sys_enter_sched_get_priority_min", (char *)desc + desc->name_offset);

	EXPECT_EQ(pages + image_size(image) / PAGE, held_pages());
	ASSERT_EQ(0, munmap(image, image_size(image)));
	EXPECT_EQ(pages, held_pages());
}

TEST_HARNESS_MAIN
