// SPDX-License-Identifier: GPL-2.0
/*
 * Record the page faults of a thread with no process there to do it:
 *
 *   detach start /sys/fs/perf/faults TID	exits at once
 *   detach read /sys/fs/perf/faults		prints the newest, at any later time
 *   rm /sys/fs/perf/faults			ends the recording
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/perf_buffer.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

struct fault {
	struct perf_event_header header;
	__u64 ip, addr;
};

struct lost {
	struct perf_event_header header;
	__u64 id, count;
};

static void start(const char *path, pid_t tid)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IP | PERF_SAMPLE_ADDR,
		.exclude_kernel	= 1,
		.write_backward	= 1,	/* the kernel's buffers need it */
	};
	struct perf_event_detach detach = {
		.size		= sizeof(detach),
		.data_size	= 4 * sysconf(_SC_PAGESIZE),
		.path		= (uintptr_t)path,
		.dirfd		= AT_FDCWD,
	};
	int fd = syscall(SYS_perf_event_open, &attr, tid, -1, -1, 0);

	if (fd < 0)
		err(1, "perf_event_open");
	if (ioctl(fd, PERF_EVENT_IOC_DETACH, &detach))
		err(1, "%s", path);
}

static void print(const struct perf_event_header *record)
{
	const struct fault *fault = (const void *)record;
	const struct lost *lost = (const void *)record;

	if (record->type == PERF_RECORD_SAMPLE)
		printf("fault at %#llx from %#llx\n", (unsigned long long)fault->addr,
		       (unsigned long long)fault->ip);
	else if (record->type == PERF_RECORD_LOST)
		printf("lost %llu\n", (unsigned long long)lost->count);
}

static void read_back(const char *path)
{
	/* Without O_NONBLOCK, read() would wait for more until the thread exits. */
	int fd = open(path, O_RDONLY | O_NONBLOCK);
	static __u64 buffer[8192];
	ssize_t size;

	if (fd < 0 || ioctl(fd, PERF_BUFFER_IOC_STREAM))
		err(1, "%s", path);

	/* Whole records, oldest first. Reading takes nothing away. */
	while ((size = read(fd, buffer, sizeof(buffer))) > 0) {
		const struct perf_event_header *record;

		for (ssize_t at = 0; at < size; at += record->size) {
			record = (void *)buffer + at;
			print(record);
		}
	}
	if (size < 0 && errno != EAGAIN)
		err(1, "%s", path);
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "start") && atoi(argv[3]) > 0)
		start(argv[2], atoi(argv[3]));
	else if (argc == 3 && !strcmp(argv[1], "read"))
		read_back(argv[2]);
	else
		errx(2, "usage: detach start FILE TID | detach read FILE");
	return 0;
}
