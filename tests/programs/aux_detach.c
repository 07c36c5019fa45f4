// SPDX-License-Identifier: GPL-2.0
/*
 * aux_detach PATH PMU_TYPE CPU AUX_SIZE FLAGS
 *
 * Detach a CPU-wide event with an AUX ring as PATH, enable it, and exit.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_buffer.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.size		= sizeof(attr),
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all	= 1,
		.write_backward	= 1,
		.disabled	= 1,
	};
	struct perf_event_detach args = {
		.size		= sizeof(args),
		.data_size	= getpagesize(),
		.dirfd		= AT_FDCWD,
	};
	int fd;

	if (argc != 6)
		errx(2, "usage: aux_detach PATH PMU_TYPE CPU AUX_SIZE FLAGS");

	args.path = (uintptr_t)argv[1];
	attr.type = atoi(argv[2]);
	args.aux_size = atol(argv[4]);
	args.flags = atoi(argv[5]);

	fd = syscall(SYS_perf_event_open, &attr, -1, atoi(argv[3]), -1, 0);
	if (fd < 0)
		err(1, "perf_event_open");
	if (ioctl(fd, PERF_EVENT_IOC_DETACH, &args) || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		err(1, "%s", argv[1]);
	return 0;
}
