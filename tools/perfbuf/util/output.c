// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <unistd.h>

#include "util/output.h"

#define HIDDEN_NAME	OUTPUT_HIDDEN_PREFIX "XXXXXX"

/* A file, or a directory of the output's layout */
static void remove_output(const struct output *output, const char *path)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW);

	if (fd < 0) {
		unlink(path);
		return;
	}
	for (const char *const *file = output->layout->files; *file; file++)
		unlinkat(fd, *file, 0);
	unlinkat(fd, output->layout->subdirectory, AT_REMOVEDIR);
	close(fd);
	rmdir(path);
}

static int exchange(const struct output_name *name)
{
	return renameat2(AT_FDCWD, name->hidden, AT_FDCWD, name->final, RENAME_EXCHANGE);
}

void output_clean_up(struct output *output)
{
	if (output->beside_exchanged)
		output->beside_exchanged = exchange(&output->beside);
	if (output->beside.hidden && !output->beside_exchanged)
		unlink(output->beside.hidden);
	if (output->main.hidden)
		remove_output(output, output->main.hidden);
}

/* While a name exists that output_clean_up() does not know yet, or is changing. */
static sigset_t hold_signals(void)
{
	sigset_t all, old;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old);
	return old;
}

static bool fail(const struct output_name *name)
{
	return pr_fail("%s: %s", name->final, strerror(errno));
}

void output_spare(struct output *output, const char *path)
{
	struct stat st;

	if (!stat(path, &st))
		*append(output->spared, output->nr_spared) = (struct spared){ xstrdup(path), st };
}

/* The name under which the file at @path is spared, or NULL. */
static const char *spared_as(const struct output *output, const char *path)
{
	struct stat st;

	if (stat(path, &st))
		return NULL;
	for (size_t i = 0; i < output->nr_spared; i++)
		if (output->spared[i].st.st_dev == st.st_dev &&
		    output->spared[i].st.st_ino == st.st_ino)
			return output->spared[i].name;
	return NULL;
}

/* @path is about to be replaced, if it exists. */
static bool check_not_input(const struct output *output, const char *path)
{
	char *real __free(free) = realpath(path, NULL);
	const char *input = spared_as(output, path);

	if (input)
		return pr_fail("%s: it is the same file as the input %s; choose another output",
			       path, input);
	for (char *above = real; above && strcmp(above, "/");) {
		above = dirname(above);
		input = spared_as(output, above);
		if (input)
			return pr_fail("%s: it is part of the input %s; choose another output",
				       path, input);
	}
	return true;
}

static bool check_inputs_spared(const struct output *output)
{
	if (!check_not_input(output, output->main.final))
		return false;
	for (const char *const *file = output->layout->files; *file; file++) {
		char *path __free(free) = xasprintf("%s/%s", output->main.final, *file);

		if (!check_not_input(output, path))
			return false;
	}
	return !output->beside.final || check_not_input(output, output->beside.final);
}

/* Whether all that is in the directory @prefix of the output could be from an earlier one. */
static bool fits_layout(const struct output *output, const char *prefix)
{
	char *path __free(free) = xasprintf("%s/%s", output->main.final, prefix);
	const struct output_layout *layout = output->layout;

	char *below __free(free) = xasprintf("%s/", layout->subdirectory);
	DIR *dir = opendir(path);
	struct dirent *entry;
	bool fits = dir;

	while (fits && (entry = readdir(dir))) {
		char *name __free(free) = xasprintf("%s%s", prefix, entry->d_name);
		struct stat st;

		fits = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
		if (fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW))
			continue;
		for (const char *const *file = layout->files; *file; file++)
			fits |= S_ISREG(st.st_mode) && !strcmp(name, *file);
		fits |= S_ISDIR(st.st_mode) && !strcmp(name, layout->subdirectory) &&
			fits_layout(output, below);
	}
	if (dir)
		closedir(dir);
	return fits;
}

static bool check_replaceable(const struct output *output)
{
	const char *final = output->main.final;

	char *subdirectory __free(free) = xasprintf("%s/%s", final, output->layout->subdirectory);
	struct stat st;

	if (!check_inputs_spared(output))
		return false;
	if (lstat(final, &st))
		return errno == ENOENT || fail(&output->main);
	if (S_ISREG(st.st_mode) ||
	    (S_ISDIR(st.st_mode) && !access(subdirectory, F_OK) && fits_layout(output, "")))
		return true;
	return pr_fail("%s: it exists, and is neither a regular file nor an earlier save", final);
}

static char *in_parent(const struct output *output, const char *name)
{
	char *copy __free(free) = xstrdup(output->main.final);

	return xasprintf("%s/%s", dirname(copy), name);
}

static bool create_hidden(const struct output *output, struct output_name *name, bool is_directory)
{
	char *path = in_parent(output, HIDDEN_NAME);
	sigset_t old = hold_signals();

	name->fd = -1;
	if (!is_directory)
		name->fd = mkostemp(path, O_CLOEXEC);
	else if (mkdtemp(path))
		name->fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (name->fd < 0)
		free(path);
	else
		name->hidden = path;
	sigprocmask(SIG_SETMASK, &old, NULL);
	return name->hidden || fail(name);
}

bool output_begin(struct output *output, const char *path, bool is_directory)
{
	char *final = xstrdup(path);

	for (size_t n = strlen(final); n > 1 && final[n - 1] == '/'; n--)
		final[n - 1] = '\0';
	output->main.final = final;
	output->is_directory = is_directory;
	umask(077);
	if (!check_replaceable(output) || !create_hidden(output, &output->main, is_directory))
		return false;
	return !is_directory || !mkdirat(output->main.fd, output->layout->subdirectory, 0700) ||
	       fail(&output->main);
}

int output_beside(struct output *output, const char *path)
{
	struct stat st;

	if (!lstat(path, &st) && !S_ISREG(st.st_mode)) {
		pr_warn("%s: it exists, and is not a regular file", path);
		return -1;
	}
	output->beside.final = xstrdup(path);
	return create_hidden(output, &output->beside, false) ? output->beside.fd : -1;
}

struct outfile *output_open(struct output *output, const char *name)
{
	int fd = output->main.fd;

	if (output->is_directory)
		fd = openat(fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	else
		fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return outfile_new(fd, output->main.final);
}

/* A directory that may be written but not read can be synced only with its filesystem. */
static bool directory_synced(const struct output *output, int at, const char *path)
{
	int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return errno == EACCES && !syncfs(output->main.fd);
	return file_synced(fd) && !close(fd);
}

/* For a filesystem that cannot exchange two names. */
static bool replace_in_steps(const struct output *output)
{
	const struct output_name *name = &output->main;

	char *aside __free(free) = xasprintf("%s.old", name->hidden);

	if (rename(name->final, aside))
		return fail(name);
	if (rename(name->hidden, name->final)) {
		fail(name);
		rename(aside, name->final);
		return false;
	}
	remove_output(output, aside);
	return true;
}

/* What is replaced may get the hidden name, and then goes with output_clean_up(). */
static bool put_in_place(const struct output *output)
{
	if (!rename(output->main.hidden, output->main.final))
		return true;

	/* rename() does not put a directory in the place of anything, or the reverse. */
	if (errno != ENOTEMPTY && errno != EEXIST && errno != EISDIR && errno != ENOTDIR)
		return fail(&output->main);
	return !exchange(&output->main) || replace_in_steps(output);
}

static bool give_names(struct output *output)
{
	const struct output_name *beside = &output->beside;

	if (!check_replaceable(output))
		return false;
	if (beside->hidden) {
		output->beside_exchanged = !exchange(beside);
		if (!output->beside_exchanged && rename(beside->hidden, beside->final))
			return fail(beside);
	}
	if (!put_in_place(output))
		return false;
	output->beside_exchanged = false;
	return true;
}

bool output_commit(struct output *output)
{
	char *parent __free(free) = in_parent(output, ".");
	int fd = output->main.fd;
	sigset_t old;
	bool good;

	if (output->is_directory &&
	    !(directory_synced(output, fd, output->layout->subdirectory) && file_synced(fd)))
		return fail(&output->main);
	if (output->beside.hidden && !file_synced(output->beside.fd))
		return fail(&output->beside);

	old = hold_signals();
	good = give_names(output);
	sigprocmask(SIG_SETMASK, &old, NULL);
	if (good && !directory_synced(output, AT_FDCWD, parent))
		return pr_fail("%s: it is saved, but may not outlast a reset: %s",
			       output->main.final, strerror(errno));
	return good;
}
