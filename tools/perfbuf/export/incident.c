// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "export/incident.h"
#include "export/prune.h"
#include "util/whole.h"
#include "view/fault.h"

/* Under this name until it is whole. The next writer removes what a killed one has left. */
#define UNFINISHED	".incident"

static bool is_root_s(const struct perfbuf_log *log)
{
	struct stat st;

	return !stat(log->path, &st) && !st.st_uid;
}

static void add_fault(struct incident *incident, const struct perfbuf_buffer *buffer, __u32 kind,
		      __u32 number)
{
	if (number <= incident->number)
		return;
	incident->of_boot = buffer;
	incident->kind = kind;
	incident->number = number;
}

bool incident_find(struct incident *incident)
{
	struct logs *live = &incident->live;

	*incident = (struct incident){ .live.request.argument = PERFBUF_MOUNT_POINT };
	if (perfbuf_mount())
		return false;
	logs_open_running(live);
	for (size_t i = 0; i < live->nr; i++) {
		struct perfbuf_log *log = live->list[i].log;
		const struct perfbuf_buffer *frozen = log_frozen_by(log);

		if (log->nr_buffers && !strcmp(live->list[i].name, "faults"))
			add_fault(incident, log->buffers[0], PERF_FAULT_OOPS, log_last_oops(log));
		if (!frozen || !is_root_s(log))
			continue;
		*append(incident->frozen, incident->nr_frozen) = i;
		add_fault(incident, frozen, frozen->freeze.fault.kind, frozen->freeze.fault.number);
	}
	if (!incident->number)
		incident_close(incident);
	return incident->number;
}

void incident_close(struct incident *incident)
{
	logs_close(&incident->live);
	free(incident->frozen);
}

static unsigned int count_of_last_hour(const char *boot)
{
	int directory = open(boot, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *entries = directory < 0 ? NULL : fdopendir(directory);
	unsigned int count = 0;
	struct dirent *entry;
	struct stat st;

	while (entries && (entry = readdir(entries)))
		count += is_incident(entry->d_name) && !fstatat(directory, entry->d_name, &st, 0) &&
			 llabs(time(NULL) - st.st_mtime) < 3600;
	if (entries)
		closedir(entries);
	return count;
}

static bool copy_logs(const struct archive *archive, const struct incident *incident,
		      const char *directory)
{
	const struct logs *live = &incident->live;
	size_t next = 0;

	for (size_t i = 0; i < live->nr; i++) {
		bool frozen = next < incident->nr_frozen && incident->frozen[next] == i;

		next += frozen;
		if ((frozen || !strcmp(live->list[i].name, "faults")) &&
		    archive_copy(archive, directory, live->list[i].name, live->list[i].log) ==
		    NOT_COPIED)
			return false;
	}
	return true;
}

bool archive_incident(struct archive *archive, const struct incident *incident)
{
	const char *words = fault_words(incident->kind);

	char *boot __free(free) = archive_boot_directory(archive, incident->of_boot);
	char *path __free(free) = xasprintf("%s/" INCIDENT_PREFIX "%u", boot, incident->number);
	char *hidden __free(free) = xasprintf("%s/" UNFINISHED, boot);

	if (!access(path, F_OK))
		return true;

	/* A storm of warnings is not to use up the turn of a lockup, nor those that of an oops. */
	if (count_of_last_hour(boot) >= INCIDENTS_AN_HOUR * (1U + gravity(incident->kind))) {
		pr_warn("fault %u, %s, is not saved: there have been %d incidents within an hour",
			incident->number, words, count_of_last_hour(boot));
		return true;
	}

	if (remove_tree(hidden) && make_directory(hidden) && copy_logs(archive, incident, hidden) &&
	    rename_durably(hidden, path)) {
		pr_warn("there was %s; see 'perfbuf show %s'", words, path);
		return true;
	}
	remove_tree(hidden);
	return false;
}
