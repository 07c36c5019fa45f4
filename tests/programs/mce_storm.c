// SPDX-License-Identifier: GPL-2.0
/*
 * mce_storm FIRST COUNT [MICROSECONDS]: have the kernel's injector log COUNT
 * corrected errors, that far apart. Their addresses count up from FIRST.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INJECTOR "/sys/kernel/debug/mce-inject/"

static int open_file(const char *path)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void put(int fd, const char *text)
{
	if (write(fd, text, strlen(text)) < 0)
		err(1, "writing %s", text);
}

int main(int argc, char **argv)
{
	unsigned long first, count, pause;
	int status, addr, bank;
	char number[24];

	if (argc != 3 && argc != 4)
		errx(2, "usage: mce_storm FIRST COUNT [MICROSECONDS]");
	first = strtoul(argv[1], NULL, 0);
	count = strtoul(argv[2], NULL, 0);
	pause = argc == 4 ? strtoul(argv[3], NULL, 0) : 0;

	put(open_file(INJECTOR "flags"), "sw\n");
	status = open_file(INJECTOR "status");
	addr = open_file(INJECTOR "addr");
	bank = open_file(INJECTOR "bank");

	/* Writing the bank logs the error and clears the rest. */
	for (unsigned long i = 0; i < count; i++) {
		snprintf(number, sizeof(number), "%lu", first + i);
		put(status, "0x8400000000000090");
		put(addr, number);
		put(bank, "2");
		if (pause)
			usleep(pause);
	}
	return 0;
}
