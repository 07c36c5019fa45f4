// SPDX-License-Identifier: GPL-2.0
/* mcelog_read: follow /dev/mcelog as mcelog does, and print a line for each error. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>
#include <asm/mce.h>

int main(void)
{
	struct pollfd log = { .fd = open("/dev/mcelog", O_RDONLY), .events = POLLIN };
	static struct mce errors[256];
	ssize_t size;

	/* What is there already is left out. */
	if (log.fd < 0 || read(log.fd, errors, sizeof(errors)) < 0)
		err(1, "/dev/mcelog");

	while (poll(&log, 1, -1) > 0) {
		size = read(log.fd, errors, sizeof(errors));
		if (size < 0)
			break;
		for (struct mce *m = errors; m < errors + size / sizeof(*m); m++)
			printf("%u %u 0x%llx 0x%llx 0x%llx\n",
			       m->extcpu, m->bank, m->status, m->addr, m->misc);
		fflush(stdout);
	}
	err(1, "/dev/mcelog");
}
