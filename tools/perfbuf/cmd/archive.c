// SPDX-License-Identifier: GPL-2.0
/* perfbuf archive: keep hardware errors, and what the last boot left, on disk. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/cmd.h"
#include "export/archive.h"
#include "source/machine.h"
#include "util/parse.h"

#define LIMIT_DEFAULT	BIT_ULL(30)
#define LIMIT_MIN	BIT_ULL(20)
/* After each round, so that a storm does not keep the disk busy */
#define REST_US		500000

/*
 * The kernel keeps the cause of a crash until it is told that it is safe. The last boot's
 * stays to be looked at until the next reset. That of an older boot goes now.
 */
static bool release(const struct perfbuf_log *log, const struct perfbuf_buffer *buffer)
{
	char *path __free(free) = log_path_of(log, buffer->name);
	int fd = buffer->age == 1 ? open(path, O_RDWR | O_CLOEXEC) : -1;
	bool good = buffer->age == 1 ? fd >= 0 && !ioctl(fd, PERF_BUFFER_IOC_FORGET) :
				       !buffer->age || !unlink(path);

	if (!good && errno != ENOENT)
		pr_warn("%s: archived, but the kernel keeps it: %s", path, strerror(errno));
	good |= errno == ENOENT;
	if (fd >= 0)
		close(fd);
	return good;
}

/* Any other is a copy, which "perfbuf health" would not find. */
static bool is_the_machine_s(const struct archive *archive)
{
	struct stat own, usual;

	return !fstat(archive->lock, &own) && !stat(ARCHIVE_PATH, &usual) &&
	       own.st_dev == usual.st_dev && own.st_ino == usual.st_ino;
}

/* A buffer that could not be released is only archived again after the next reset. */
static bool take_errors(struct archive *archive, const struct error_log *each, bool *released)
{
	bool good = archive_errors(archive, each->name, each->log);
	bool safe = good && each->of_last_boot && is_the_machine_s(archive);

	for (size_t i = 0; safe && i < each->log->nr_buffers; i++)
		*released &= release(each->log, each->log->buffers[i]);
	return good;
}

static bool take_others(struct archive *archive)
{
	struct logs logs = { .request.argument = PERFBUF_MOUNT_POINT "/" LAST_BOOT };

	if (access(logs.request.argument, F_OK) && errno == ENOENT)
		return true;
	return logs_open(&logs) && archive_others(archive, &logs) && !logs.failed;
}

static void __noreturn follow_machine(struct archive *archive, struct machine *machine,
				      struct follower *follower)
{
	bool ended;
	void *next;

	while (follow_wait(follower, &next, &ended) && next && archive_lock(archive)) {
		const struct error_log *each = next;
		bool good = archive_errors(archive, each->name, each->log);

		if (!archive_unlock(archive) || !good)
			break;
		usleep(REST_US);
	}
	finish(false);
}

static void __noreturn archive_machine(struct archive *archive, bool follow)
{
	struct follower *follower = NULL;
	struct machine machine = {};
	bool good = true, whole = true;

	machine_open(&machine);
	if (!machine.nr && !machine.failed && access(PERFBUF_MOUNT_POINT "/" LAST_BOOT, F_OK))
		die("nothing to archive: this kernel has no mce log, no ras log and no last-boot");
	if ((follow && !machine_follow(&machine, &follower)) || !archive_lock(archive))
		finish(false);

	for (size_t i = 0; i < machine.nr; i++)
		good &= take_errors(archive, &machine.list[i], &whole);
	whole &= take_others(archive) && !machine.failed;
	good &= archive_unlock(archive);

	/* A last boot that is damaged would be so again if the service were restarted. */
	if (follow && good && machine.recording)
		follow_machine(archive, &machine, follower);
	finish(good && whole);
}

static void archive(int argc, char **argv)
{
	static const struct option options[] = {
		{ "follow",	no_argument,		NULL, 'f' },
		{ "max-size",	required_argument,	NULL, 's' },
		{ "help",	no_argument,		NULL, 'h' },
		{}
	};
	struct archive archive = { .limit = LIMIT_DEFAULT };
	bool follow = false;
	int option;

	while ((option = next_option(argc, argv, "f", options)) != -1) {
		follow |= option == 'f';
		if (option == 's' &&
		    (!parse_size(optarg, &archive.limit) || archive.limit < LIMIT_MIN))
			usage_error("--max-size: '%s' is not a size of 1M or more", optarg);
	}
	archive.path = only_operand(argc, argv, NULL) ?: ARCHIVE_PATH;
	if (!strcmp(archive.path, "archive"))
		archive.path = ARCHIVE_PATH;
	signal(SIGXFSZ, SIG_IGN);
	archive_machine(&archive, follow);
}

const struct command archive_command = {
	.name = "archive",
	.synopsis = "[DIRECTORY] [--follow] [--max-size SIZE]",
	.help = "Add what is new in the logs mce and ras, and all that the last boot has left, to\n"
		"the archive. That is in " ARCHIVE_PATH ", unless DIRECTORY is given.\n"
		"  -f, --follow        go on as errors come\n"
		"  --max-size SIZE     1G by default; traces go first, and uncorrected errors last\n",
	.run = archive,
};
