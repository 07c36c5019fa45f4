// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/whole.h"

static bool sync_parent(const char *path)
{
	char *copy __free(free) = xstrdup(path);
	int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool good = fd >= 0 && file_synced(fd);

	if (!good)
		pr_warn("%s: %s", path, strerror(errno));
	if (fd >= 0)
		close(fd);
	return good;
}

struct whole_file whole_begin(const char *directory, const char *name)
{
	struct whole_file whole = {
		.path = xasprintf("%s/%s", directory, name),
		.hidden = xasprintf("%s/" UNFINISHED_NAME, directory),
	};

	unlink(whole.hidden);
	whole.file = outfile_new(open(whole.hidden, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
				 whole.path);
	return whole;
}

bool whole_commit(struct whole_file *whole, bool good)
{
	good &= outfile_close(whole->file);
	if (good && rename(whole->hidden, whole->path))
		good = pr_fail("%s: %s", whole->path, strerror(errno));
	if (!good)
		unlink(whole->hidden);
	good = good && sync_parent(whole->path);
	free(whole->hidden);
	free(whole->path);
	return good;
}

bool rename_durably(const char *from, const char *to)
{
	return rename(from, to) ? pr_fail("%s: %s", to, strerror(errno)) : sync_parent(to);
}

bool make_directory(const char *path)
{
	char *copy __free(free) = xstrdup(path);
	struct stat st;

	if (!stat(path, &st))
		return S_ISDIR(st.st_mode) || pr_fail("%s: %s", path, strerror(ENOTDIR));
	if (errno == ENOENT && !make_directory(dirname(copy)))
		return false;
	if (mkdir(path, 0700) && errno != EEXIST)
		return pr_fail("%s: %s", path, strerror(errno));
	return sync_parent(path);
}
