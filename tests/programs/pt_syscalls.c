// SPDX-License-Identifier: GPL-2.0
/*
 * pt_syscalls LETTERS [FILE]: make a system call for each letter. '1' and '0'
 * write that digit to FILE, which can make the kernel patch its text.
 */
#include <err.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = -1;

	if (argc != 2 && argc != 3)
		errx(2, "usage: pt_syscalls LETTERS [FILE]");
	if (argc == 3) {
		fd = open(argv[2], O_WRONLY);
		if (fd < 0)
			err(1, "%s", argv[2]);
	}
	for (char *letter = argv[1]; *letter; letter++) {
		switch (*letter) {
		case 'p':
			syscall(SYS_getppid);
			break;
		case 's':
			syscall(SYS_getsid, 0);
			break;
		case 'g':
			syscall(SYS_getpgid, 0);
			break;
		case 'y':
			syscall(SYS_sched_yield);
			break;
		case '0':
		case '1':
			if (write(fd, letter, 1) != 1)
				err(1, "write");
			break;
		default:
			errx(2, "unknown letter '%c'", *letter);
		}
	}
	return 0;
}
