// SPDX-License-Identifier: GPL-2.0
/* memory: what is in use after boot, and how much of it the logs' files are. */
#include "bench.h"

#include <glob.h>

int main(void)
{
	struct stat file;
	glob_t found = {};
	long bytes = 0;

	start();
	report("used", used_kib());

	glob(PERFFS "*/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		must(stat(found.gl_pathv[i], &file));
		bytes += file.st_size;
	}
	report("files", bytes / 1024);
	return 0;
}
