/* SPDX-License-Identifier: GPL-2.0 */
/* All errors of some logs, in memory, each once however many ways it came by. */
#ifndef PERFBUF_ERRORS_REPORTS_H
#define PERFBUF_ERRORS_REPORTS_H

#include "errors/error.h"
#include "source/log.h"

/* One record of an error */
struct report {
	struct hw_error error;		/* in the first of an error's reports: what all say */
	__u64 boot, ring, seq;		/* which record it is */
	__u64 time, realtime;
	bool shown;			/* its log is among those that the user asked for */
	unsigned int ways;		/* in the first: a bit for each that the error came by */
	__u64 found_by;			/* the boot that found it again after a panic, or 0 */
	struct report *first;		/* of the same error; NULL if this is the one */
	const struct report *speaker;	/* in the first: the first that is @shown */
};

/* It starts as zero. */
struct reports {
	struct report *list;
	size_t nr;
	struct loss *losses;
	size_t nr_losses;
	bool damaged_part;

	struct report **by_record;	/* once it is joined */
	struct read_to {
		__u64 boot, ring;
		const char *name;
		struct perfbuf_cursor cursor;
	} *read_to;
	size_t nr_read_to;
};

/*
 * Add the buffers of @log that @want accepts. Of a buffer that an earlier log had too, only
 * what is new is taken, so an archive goes first. A failure has been reported.
 */
bool reports_add(struct reports *reports, struct perfbuf_log *log, bool shown,
		 bool (*want)(const struct perfbuf_buffer *buffer));
/* @loss is from stand_in_loss(), for a stand-in of @log. */
void reports_add_stand_in(struct reports *reports, const struct perfbuf_log *log,
			  const struct perfbuf_item *loss);
/* Find the reports that are of one error. None can be added after this. */
void reports_join(struct reports *reports);
/* NULL if @item was not among those that were added */
const struct report *reports_find(const struct reports *reports, const struct perfbuf_item *item);
void reports_free(struct reports *reports);

#endif /* PERFBUF_ERRORS_REPORTS_H */
