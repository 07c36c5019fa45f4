// SPDX-License-Identifier: GPL-2.0
/* detach_calls BUFFER: make five system calls, and stop that buffer at once. */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_buffer.h>
#include <sys/ioctl.h>
#include <unistd.h>

static __attribute__((__noipa__)) void make_calls(void)
{
	getppid();
	getsid(0);
	getsid(0);
	getpgid(0);
	getppid();
}

int main(int argc, char **argv)
{
	int fd;

	if (argc != 2)
		errx(2, "usage: detach_calls BUFFER");
	fd = open(argv[1], O_RDWR);
	if (fd < 0)
		err(1, "%s", argv[1]);
	make_calls();
	if (ioctl(fd, PERF_BUFFER_IOC_STOP))
		err(1, "%s", argv[1]);
	return 0;
}
