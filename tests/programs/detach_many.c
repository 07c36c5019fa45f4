// SPDX-License-Identifier: GPL-2.0
/* detach_many PID FILE...: a buffer for each FILE, with the page faults of that process. */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/perf_buffer.h>

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.type		= PERF_TYPE_SOFTWARE,
		.config		= PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				  PERF_SAMPLE_ADDR,
		.sample_id_all	= 1,
		.exclude_kernel	= 1,
		.write_backward	= 1,
	};

	for (int i = 2; i < argc; i++) {
		struct perf_event_detach detach = {
			.size		= sizeof(detach),
			.data_size	= 4096,
			.path		= (uintptr_t)argv[i],
			.dirfd		= AT_FDCWD,
		};
		int fd = syscall(SYS_perf_event_open, &attr, atoi(argv[1]), -1, -1, 0);

		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_DETACH, &detach))
			err(1, "%s", argv[i]);
		close(fd);
	}
	return 0;
}
