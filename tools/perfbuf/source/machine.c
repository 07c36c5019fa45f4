// SPDX-License-Identifier: GPL-2.0
#include "source/boot.h"
#include "source/machine.h"

static void add(struct machine *machine, const char *directory, const char *name, bool of_last_boot)
{
	char *path __free(free) = xasprintf("%s/%s", directory, name);
	struct perfbuf_log *log = log_open(path);

	if (!log && errno != ENOENT)
		machine->failed |= !pr_fail("%s: %s", path, perfbuf_error());
	if (!log)
		return;
	machine->failed |= log_report_problems(log);
	machine->recording |= !of_last_boot && log->nr_buffers;
	machine->list[machine->nr++] = (struct error_log){ name, log, of_last_boot };
}

void machine_open(struct machine *machine)
{
	if (perfbuf_mount())
		return;
	add(machine, PERFBUF_MOUNT_POINT "/" LAST_BOOT, "mce", true);
	add(machine, PERFBUF_MOUNT_POINT "/" LAST_BOOT, "ras", true);
	add(machine, PERFBUF_MOUNT_POINT, "mce", false);
	add(machine, PERFBUF_MOUNT_POINT, "ras", false);
}

bool machine_follow(struct machine *machine, struct follower **follower)
{
	*follower = follow_start(false);
	for (size_t i = 0; i < machine->nr && *follower; i++)
		if (!machine->list[i].of_last_boot &&
		    !follow_add(*follower, machine->list[i].log, &machine->list[i]))
			return false;
	return *follower;
}
