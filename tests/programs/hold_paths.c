// SPDX-License-Identifier: GPL-2.0
/* hold_paths FILE...: leave a process behind that has them open with O_PATH. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	while (*++argv) {
		if (open(*argv, O_PATH) < 0)
			err(1, "%s", *argv);
	}
	return daemon(0, 0) || pause();
}
