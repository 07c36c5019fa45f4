// SPDX-License-Identifier: GPL-2.0
/* perfbuf health: is this machine failing, and what is to be replaced? */
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "cmd/source.h"
#include "source/boot.h"
#include "source/machine.h"
#include "util/json.h"
#include "view/health.h"

static bool add_log(struct reports *reports, struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_stand_ins; i++) {
		struct perfbuf_item item = stand_in_loss(log->stand_ins[i]);

		if (holds_errors(item.buffer))
			reports_add_stand_in(reports, log, &item);
	}
	return reports_add(reports, log, true, holds_errors);
}

/* How much of a log's name is that of its archive, or -1 if it is in none */
static int archive_in(const char *name)
{
	for (const char *at = name; *at; at++)
		if ((at == name || at[-1] == '/') && is_boot_directory(at))
			return at - name;
	return -1;
}

/* Their DIMMs have the same labels. */
static bool is_of_several_machines(const struct logs *logs)
{
	const char *first = NULL;

	for (size_t i = 0; i < logs->nr; i++) {
		const char *name = logs->list[i].name;
		int length = archive_in(name);

		if (length < 0)
			continue;
		first = first ?: name;
		if (length != archive_in(first) || strncmp(name, first, length))
			return true;
	}
	return false;
}

/* Returns whether all could be read. @found is set if there is a log of errors. */
static bool add_source(struct reports *reports, struct logs *logs, bool *found)
{
	bool good = logs_open(logs) && !logs->failed;

	if (is_of_several_machines(logs))
		return pr_fail("%s: it holds several archives; give that of one machine",
			       logs->path);
	for (size_t i = 0; i < logs->nr; i++) {
		struct perfbuf_log *log = logs->list[i].log;

		if (log_has_kind(log, PERFBUF_MCE) || log_has_kind(log, PERFBUF_RAS)) {
			good &= !log_report_problems(log) & add_log(reports, log);
			*found = true;
		} else if (logs->nr > 1 && !log->nr_buffers) {
			good &= !log_report_problems(log);
		}
	}
	return good;
}

static bool add_machine(struct reports *reports)
{
	struct logs archive = { .request.argument = ARCHIVE_PATH };
	int lock = open(ARCHIVE_PATH, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct machine machine = {};
	bool good = true, found;

	/* Or a buffer could leave last-boot for the archive between our looks at the two. */
	if (lock >= 0 && !flock(lock, LOCK_SH))
		good = add_source(reports, &archive, &found);
	else if (errno != ENOENT)
		good = pr_fail("%s: %s", ARCHIVE_PATH, strerror(errno));

	machine_open(&machine);
	for (size_t i = 0; i < machine.nr; i++)
		good &= add_log(reports, machine.list[i].log);
	if (lock >= 0)
		close(lock);
	if (!machine.recording && !machine.failed)
		pr_warn("this kernel has no mce log and no ras log that can be read");
	return good && machine.recording && !machine.failed;
}

static void health(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json",	no_argument,		NULL, 'j' },
		{ "prometheus",	no_argument,		NULL, 'p' },
		{ "since",	required_argument,	NULL, 's' },
		{ "help",	no_argument,		NULL, 'h' },
		{}
	};
	struct health health = { .now = (time(NULL) + 1) * NSEC_PER_SEC };
	bool metrics = false, found = false, whole;
	struct reports reports = {};
	struct logs logs = {};
	int option;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		json_output |= option == 'j';
		metrics |= option == 'p';
		if (option == 's')
			health.since = since_option(optarg) ?: 1;
	}
	take_source_operands(&logs.request, argc, argv, false);
	if (health.since > health.now)
		usage_error("--since: that time has not come yet");
	if (json_output && metrics)
		usage_error("--json and --prometheus exclude each other");

	whole = logs.request.argument ? add_source(&reports, &logs, &found) : add_machine(&reports);
	if (logs.request.argument && whole && !found)
		whole = pr_fail("%s: no log of hardware errors", logs.request.argument);
	reports_join(&reports);

	health.from = health.since ?: health.now - MIN(RECENT, health.now);
	health_assess(&health, &reports);
	if (!whole && health.verdict == HEALTHY)
		health.verdict = CANNOT_TELL;
	(metrics ? print_metrics : print_health)(&health);

	/* A script that installs the metrics has to do so for a failing machine too. */
	exit(!out_flush() ? CANNOT_TELL : metrics ? HEALTHY : health.verdict);
}

const struct command health_command = {
	.name = "health",
	.synopsis = "[SOURCE] [--since TIME] [--json | --prometheus]",
	.help = "Say whether this machine is failing, and name the parts. It reads the archive\n"
		"and the kernel's logs, or else SOURCE. The status is 0 if the machine is healthy,\n"
		"1 for a warning, 2 if it is failing, and 3 if that cannot be told.\n"
		"  --since TIME        judge by the errors from then on, and not those of 30 days\n"
		"  --json              one object a line\n"
		"  --prometheus        metrics for node_exporter's textfile collector; status 0\n",
	.run = health,
	.trouble = CANNOT_TELL,
};
