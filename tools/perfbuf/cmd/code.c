// SPDX-License-Identifier: GPL-2.0
#include <sys/stat.h>

#include "cmd/code.h"

void take_code_option(struct code_options *options, int option)
{
	struct stat st;

	if (option == 'k')
		options->vmlinux = optarg;
	if (option == 'm')
		options->modules = optarg;
	if (option != 'y')
		return;
	options->symfs = realpath(optarg, NULL);
	if (!options->symfs || stat(options->symfs, &st))
		die("--symfs %s: %s", optarg, strerror(errno));
	if (!S_ISDIR(st.st_mode))
		die("--symfs %s: %s", optarg, strerror(ENOTDIR));
}
