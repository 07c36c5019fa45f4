/* SPDX-License-Identifier: GPL-2.0 */
/* The logs of hardware errors that the running kernel has. */
#ifndef PERFBUF_SOURCE_MACHINE_H
#define PERFBUF_SOURCE_MACHINE_H

#include "source/follow.h"
#include "source/log.h"

/* The last boot's first */
struct machine {
	struct error_log {
		const char *name;	/* "mce" or "ras" */
		struct perfbuf_log *log;
		bool of_last_boot;
	} list[4];
	size_t nr;
	bool recording;			/* the running kernel has such a log */
	bool failed;			/* something could not be read; that has been reported */
};

/* @machine starts as zero. It is no failure if there are no logs. */
void machine_open(struct machine *machine);
/* Watch the running kernel's. The context of each is its struct error_log. */
bool machine_follow(struct machine *machine, struct follower **follower);

#endif /* PERFBUF_SOURCE_MACHINE_H */
