// SPDX-License-Identifier: GPL-2.0
/* perfbuf archive: keep hardware errors, incidents and what the last boot left, on disk. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/control.h"
#include "export/incident.h"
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

/* An oops that could not be saved is worth more than whatever the logs would record next. */
static bool take_incident(struct archive *archive)
{
	struct incident incident;
	bool good, rearm;

	if (!incident_find(&incident))
		return true;
	good = archive_incident(archive, &incident);
	rearm = is_the_machine_s(archive) &&
		(good || incident.kind != PERF_FAULT_OOPS);
	for (size_t i = 0; rearm && i < incident.nr_frozen; i++)
		good &= rearm_log(incident.live.list[incident.frozen[i]].log);
	incident_close(&incident);
	return good;
}

static bool take_news(struct archive *archive, const struct error_log *each)
{
	if (each->name)
		return archive_errors(archive, each->name, each->log);

	/* The other CPUs may still be noting where they were. */
	usleep(REST_US);
	return take_incident(archive);
}

static void __noreturn follow_machine(struct archive *archive, struct follower *follower)
{
	bool ended;
	void *next;

	while (follow_wait(follower, &next, &ended) && next && archive_lock(archive)) {
		bool good = take_news(archive, next);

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
	struct error_log faults = {};
	bool good = true, whole = true;

	machine_open(&machine);
	faults.log = log_open(PERFBUF_MOUNT_POINT "/faults");
	if (!machine.nr && !machine.failed && !faults.log &&
	    access(PERFBUF_MOUNT_POINT "/" LAST_BOOT, F_OK))
		die("nothing to archive: there is no log mce, ras or faults, and no last-boot");
	if (follow && (!machine_follow(&machine, &follower) ||
		       (faults.log && !follow_add(follower, faults.log, &faults))))
		finish(false);
	if (!archive_lock(archive))
		finish(false);

	for (size_t i = 0; i < machine.nr; i++)
		good &= take_errors(archive, &machine.list[i], &whole);
	whole &= take_incident(archive);
	whole &= take_others(archive) && !machine.failed;
	good &= archive_unlock(archive);

	/* A last boot that is damaged would be so again if the service were restarted. */
	if (follow && good && (machine.recording || faults.log))
		follow_machine(archive, follower);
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
		"Save the logs that a fault has frozen, and rearm them.\n"
		"  -f, --follow        go on as errors and faults come\n"
		"  --max-size SIZE     1G by default; traces go first, uncorrected errors last\n",
	.run = archive,
};
