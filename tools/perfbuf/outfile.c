// SPDX-License-Identifier: GPL-2.0
/*
 * The output of "save": made under a hidden name beside its own, synced, and then
 * renamed. It never takes the place of a file that it was made from.
 */
#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "save.h"

#define KCORE_DIR	"kcore_dir"
#define HIDDEN_NAME	".perfbuf-XXXXXX"

/* The layout of "perf record --kcore" */
static const char * const parts[] = {
	[OUT_DATA]	= "data",
	[OUT_KCORE]	= KCORE_DIR "/kcore",
	[OUT_KALLSYMS]	= KCORE_DIR "/kallsyms",
	[OUT_MODULES]	= KCORE_DIR "/modules",
};

struct outfile {
	int fd;
	__u64 written;
	size_t nr_pending;
	char pending[256 << 10];
};

static char *final, *hidden;
static int hidden_fd = -1;
static bool is_directory, is_lasting;

/* A second file, which the first refers to */
static struct {
	char *final, *hidden;
	int fd;
	bool exchanged;			/* with an earlier one, while the first is not in place */
} beside;

static struct input {
	char *name;
	struct stat st;
} *inputs;
static size_t nr_inputs;

/* A file, or a directory of our layout. This is safe in a signal handler. */
static void remove_output(const char *path)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW);

	if (fd < 0) {
		unlink(path);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		unlinkat(fd, parts[i], 0);
	unlinkat(fd, KCORE_DIR, AT_REMOVEDIR);
	close(fd);
	rmdir(path);
}

static int exchange(const char *a, const char *b)
{
	return renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE);
}

static void abandon(void)
{
	if (beside.exchanged)
		beside.exchanged = exchange(beside.hidden, beside.final);
	if (beside.hidden && !beside.exchanged)
		unlink(beside.hidden);
	if (hidden)
		remove_output(hidden);
}

/* While a name exists that abandon() does not know yet, or is changing. */
static sigset_t hold_signals(void)
{
	sigset_t all, old;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old);
	return old;
}

static void on_signal(int number)
{
	abandon();
	signal(number, SIG_DFL);
	raise(number);
}

static void __noreturn fail(void)
{
	die("%s: %s", final, strerror(errno));
}

/* The output must not replace the file at @path, or anything in that directory. */
void outfile_spare(const char *path)
{
	struct stat st;

	if (!stat(path, &st))
		*append(inputs, nr_inputs) = (struct input){ must(strdup(path)), st };
}

static const struct input *input_at(const char *path)
{
	struct stat st;

	if (stat(path, &st))
		return NULL;
	for (const struct input *input = inputs; input < inputs + nr_inputs; input++)
		if (input->st.st_dev == st.st_dev && input->st.st_ino == st.st_ino)
			return input;
	return NULL;
}

/* @path is about to be replaced, if it exists. */
static void check_not_input(const char *path)
{
	const struct input *input = input_at(path);
	char *real;

	if (input)
		die("%s: it is the same file as the input %s; choose another output", path,
		    input->name);
	real = realpath(path, NULL);
	for (char *above = real; above && strcmp(above, "/");) {
		above = dirname(above);
		input = input_at(above);
		if (input)
			die("%s: it is part of the input %s; choose another output", path,
			    input->name);
	}
	free(real);
}

static void check_inputs_spared(void)
{
	check_not_input(final);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *part = format("%s/%s", final, parts[i]);

		check_not_input(part);
		free(part);
	}
	if (beside.final)
		check_not_input(beside.final);
}

/* Whether all that is in the directory @prefix of the output could be from an earlier save. */
static bool is_ours(const char *prefix)
{
	char *path = format("%s/%s", final, prefix);
	DIR *dir = opendir(path);
	struct dirent *entry;
	bool ours = dir;

	while (ours && (entry = readdir(dir))) {
		char *name = format("%s%s", prefix, entry->d_name);
		struct stat st;

		ours = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
		if (!fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW)) {
			for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
				ours |= S_ISREG(st.st_mode) && !strcmp(name, parts[i]);
			ours |= S_ISDIR(st.st_mode) && !strcmp(name, KCORE_DIR) &&
				is_ours(KCORE_DIR "/");
		}
		free(name);
	}
	if (dir)
		closedir(dir);
	free(path);
	return ours;
}

static void check_replaceable(void)
{
	char *kcore_dir = format("%s/%s", final, KCORE_DIR);
	struct stat st;

	check_inputs_spared();
	if (lstat(final, &st)) {
		if (errno != ENOENT)
			fail();
	} else if (!S_ISREG(st.st_mode) &&
		   !(S_ISDIR(st.st_mode) && !access(kcore_dir, F_OK) && is_ours(""))) {
		die("%s: it exists, and is neither a regular file nor an earlier save", final);
	}
	free(kcore_dir);
}

static char *beside_output(const char *name)
{
	char *copy = must(strdup(final)), *path = format("%s/%s", dirname(copy), name);

	free(copy);
	return path;
}

/* Only a @lasting output is synced. */
void outfile_begin(const char *path, bool directory, bool lasting)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM };
	char *name;
	sigset_t old;

	final = must(strdup(path));
	for (size_t n = strlen(final); n > 1 && final[n - 1] == '/'; n--)
		final[n - 1] = '\0';
	is_directory = directory;
	is_lasting = lasting;
	check_replaceable();

	atexit(abandon);
	signal(SIGXFSZ, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (signal(signals[i], on_signal) == SIG_IGN)
			signal(signals[i], SIG_IGN);

	umask(077);
	name = beside_output(HIDDEN_NAME);
	old = hold_signals();
	if (!directory)
		hidden_fd = mkostemp(name, O_CLOEXEC);
	else if (mkdtemp(name))
		hidden_fd = open(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (hidden_fd < 0)
		fail();
	hidden = name;
	sigprocmask(SIG_SETMASK, &old, NULL);
	if (directory && mkdirat(hidden_fd, KCORE_DIR, 0700))
		fail();
}

/* As creat(), for one more file in the output's directory. It gets its name with the output. */
int outfile_beside(const char *path)
{
	char *name = beside_output(HIDDEN_NAME);
	struct stat st;
	sigset_t old;

	if (!lstat(path, &st) && !S_ISREG(st.st_mode))
		die("%s: it exists, and is not a regular file", path);
	beside.final = must(strdup(path));
	old = hold_signals();
	beside.fd = mkostemp(name, O_CLOEXEC);
	beside.hidden = beside.fd < 0 ? NULL : name;
	sigprocmask(SIG_SETMASK, &old, NULL);
	return beside.fd < 0 ? -1 : fcntl(beside.fd, F_DUPFD_CLOEXEC, 0);
}

struct outfile *outfile_open(enum outfile_part part)
{
	struct outfile *file = must(calloc(1, sizeof(*file)));

	if (is_directory)
		file->fd = openat(hidden_fd, parts[part], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				  0600);
	else
		file->fd = fcntl(hidden_fd, F_DUPFD_CLOEXEC, 0);
	if (file->fd < 0)
		fail();
	return file;
}

static void write_at(struct outfile *file, __u64 offset, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t ret = pwrite(file->fd, bytes + done, size - done, offset + done);

		if (ret < 0 && errno != EINTR)
			fail();
		done += MAX(ret, 0);
	}
}

static void flush(struct outfile *file)
{
	write_at(file, file->written, file->pending, file->nr_pending);
	file->written += file->nr_pending;
	file->nr_pending = 0;
}

static noinline void flush_and_write(struct outfile *file, const void *bytes, size_t size)
{
	flush(file);
	if (size > sizeof(file->pending)) {
		write_at(file, file->written, bytes, size);
		file->written += size;
		return;
	}
	memcpy(file->pending, bytes, size);
	file->nr_pending = size;
}

void outfile_write(struct outfile *file, const void *bytes, size_t size)
{
	char *to = file->pending + file->nr_pending;

	if (size > sizeof(file->pending) - file->nr_pending) {
		flush_and_write(file, bytes, size);
		return;
	}
	file->nr_pending += size;
	memcpy(to, bytes, size);
}

void outfile_pad(struct outfile *file, size_t size)
{
	while (size--)
		outfile_write(file, "", 1);
}

void outfile_copy_aux(struct outfile *file, struct perfbuf_aux *aux, __u64 from, __u64 to)
{
	while (from < to) {
		flush(file);
		file->nr_pending = MIN(to - from, sizeof(file->pending));
		if (perfbuf_aux_read(aux, file->pending, from, file->nr_pending))
			die("%s: %s", aux->buffer->name, perfbuf_error());
		from += file->nr_pending;
	}
}

void outfile_rewrite(struct outfile *file, __u64 offset, const void *bytes, size_t size)
{
	flush(file);
	write_at(file, offset, bytes, size);
}

__u64 outfile_tell(const struct outfile *file)
{
	return file->written + file->nr_pending;
}

/* EINVAL is from a filesystem that has nothing to sync. */
static bool synced(int fd)
{
	return !is_lasting || !fsync(fd) || errno == EINVAL;
}

/* A directory that may be written but not read can be synced only with its filesystem. */
static bool directory_synced(int at, const char *path)
{
	int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return errno == EACCES && !syncfs(hidden_fd);
	return synced(fd) && !close(fd);
}

void outfile_close(struct outfile *file)
{
	flush(file);
	if (!synced(file->fd) || close(file->fd))
		fail();
	free(file);
}

/* For a filesystem that cannot exchange two names. */
static void replace_in_steps(void)
{
	char *aside = format("%s.old", hidden);
	int error;

	if (rename(final, aside))
		fail();
	if (rename(hidden, final)) {
		error = errno;
		rename(aside, final);
		errno = error;
		fail();
	}
	remove_output(aside);
	free(aside);
}

static void put_in_place(void)
{
	if (!rename(hidden, final))
		return;

	/* rename() does not put a directory in the place of anything, or the reverse. */
	if (errno != ENOTEMPTY && errno != EEXIST && errno != EISDIR && errno != ENOTDIR)
		fail();
	if (exchange(hidden, final))
		replace_in_steps();
	/* What was replaced now has the hidden name, and goes at exit. */
}

void outfile_commit(void)
{
	char *parent = beside_output(".");
	sigset_t old;

	if (is_directory && !(directory_synced(hidden_fd, KCORE_DIR) && synced(hidden_fd)))
		fail();
	if (beside.hidden && !synced(beside.fd))
		die("%s: %s", beside.final, strerror(errno));

	old = hold_signals();
	check_replaceable();
	if (beside.hidden) {
		beside.exchanged = !exchange(beside.hidden, beside.final);
		if (!beside.exchanged && rename(beside.hidden, beside.final))
			die("%s: %s", beside.final, strerror(errno));
	}
	put_in_place();
	beside.exchanged = false;
	sigprocmask(SIG_SETMASK, &old, NULL);

	if (!directory_synced(AT_FDCWD, parent))
		die("%s: it is saved, but may not outlast a reset: %s", final, strerror(errno));
	free(parent);
}
