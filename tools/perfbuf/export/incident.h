/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping what the logs held at a fault that the machine has survived. */
#ifndef PERFBUF_EXPORT_INCIDENT_H
#define PERFBUF_EXPORT_INCIDENT_H

#include "export/archive.h"

#define INCIDENTS_AN_HOUR	10

/* Root's logs that a fault has frozen in the running kernel. An oops is one even with none. */
struct incident {
	struct logs live;
	size_t *frozen;			/* indices into those */
	size_t nr_frozen;
	const struct perfbuf_buffer *of_boot;
	__u32 kind, number;		/* of the last such fault */
};

/* Returns whether there is one. If not, there is nothing to close. */
bool incident_find(struct incident *incident);
void incident_close(struct incident *incident);
/*
 * Copy those logs, and that of faults, unless that has been done or there have been too many
 * incidents. Returns false after a failure. All of that has been reported.
 */
bool archive_incident(struct archive *archive, const struct incident *incident);

#endif /* PERFBUF_EXPORT_INCIDENT_H */
