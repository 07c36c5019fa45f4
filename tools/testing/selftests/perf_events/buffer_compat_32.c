// SPDX-License-Identifier: GPL-2.0
/*
 * The 32-bit part of buffer_errors: detach an event as log/buffer, and use every
 * ioctl of the file. The exit status is the line that failed. It is built with
 * nolibc, so it needs no 32-bit libraries.
 */
#include <linux/perf_buffer.h>

#define PAGE		4096
#define CHECK(ok)	check(ok, __LINE__)

struct comm_record {
	struct perf_event_header	header;
	__u32				pid, tid;
	char				comm[8];
};

static void check(int ok, int line)
{
	if (!ok)
		exit(line);
}

static void emit(const char *name)
{
	CHECK(!prctl(PR_SET_NAME, (unsigned long)name, 0, 0, 0));
}

int main(void)
{
	static struct perf_event_attr attr = {
		.type		= PERF_TYPE_SOFTWARE,
		.size		= sizeof(attr),
		.config		= PERF_COUNT_SW_DUMMY,
		.comm		= 1,
		.write_backward	= 1,
	};
	struct perf_event_detach args = {
		.size		= sizeof(args),
		.data_size	= 1ULL << 32 | PAGE,
		.path		= (unsigned long)"log/buffer",
		.dirfd		= AT_FDCWD,
	};
	struct perf_buffer_control *control;
	struct comm_record records[3];
	__u64 id, again, cursor = 0;
	int event, fd;
	void *image;

	CHECK(sizeof(long) == 4 && sizeof(args) == PERF_EVENT_DETACH_SIZE_VER1);
	event = syscall(__NR_perf_event_open, &attr, 0, -1, -1, 0);
	CHECK(event >= 0 && !ioctl(event, PERF_EVENT_IOC_ID, &id));

	CHECK(ioctl(event, PERF_EVENT_IOC_DETACH, &args) == -1 && errno == E2BIG);
	args.data_size = PAGE;
	CHECK(!ioctl(event, PERF_EVENT_IOC_DETACH, &args));
	close(event);

	fd = open("log/buffer", O_RDWR | O_NONBLOCK);
	image = mmap(NULL, 3 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
	CHECK(image != MAP_FAILED);
	control = image + PERF_BUFFER_CONTROL_OFFSET;
	CHECK(control->magic == PERF_BUFFER_MAGIC && control->desc_offset == 2 * PAGE);

	emit("first");
	CHECK(!ioctl(fd, PERF_BUFFER_IOC_STOP, NULL));
	emit("unseen");
	CHECK(!ioctl(fd, PERF_BUFFER_IOC_START, NULL));
	emit("second");
	CHECK(control->data_records == 2);

	CHECK(!ioctl(fd, PERF_BUFFER_IOC_SET_CURSOR, &cursor));
	CHECK(!ioctl(fd, PERF_BUFFER_IOC_STREAM, NULL));
	CHECK(read(fd, records, sizeof(records)) == 2 * sizeof(records[0]));
	CHECK(!strcmp(records[0].comm, "first") && !strcmp(records[1].comm, "second"));

	event = ioctl(fd, PERF_BUFFER_IOC_REATTACH, &id);
	CHECK(event >= 0 && !ioctl(event, PERF_EVENT_IOC_ID, &again) && again == id);
	return 0;
}
