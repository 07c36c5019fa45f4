/* SPDX-License-Identifier: GPL-2.0 */
/* For a command that goes through errors one by one: what the other reports of each say. */
#ifndef PERFBUF_ERRORS_WITNESS_H
#define PERFBUF_ERRORS_WITNESS_H

#include "errors/reports.h"

/* It starts as zero. */
struct witnesses {
	struct witness {
		struct perfbuf_log *log;
		bool shown, own;
	} *list;
	size_t nr;
	bool following;			/* the live logs will be read again */
	bool current;			/* @reports is no older than what is being shown */
	struct reports reports;
};

/* A log whose errors will be shown */
void witnesses_add(struct witnesses *witnesses, struct perfbuf_log *log);
/* Once all of those are added: also ask the ras logs beside them, which know the DIMMs. */
void witnesses_add_siblings(struct witnesses *witnesses);
/* Call this after each refresh of a stream that is being shown. */
static inline void witnesses_refresh(struct witnesses *witnesses)
{
	witnesses->current = false;
}

/*
 * Complete @error, which is that of @item, with what other reports of it say. Returns the
 * ways that it came by, as bits; or 0 if another report is shown in its place.
 */
unsigned int witnesses_ask(struct witnesses *witnesses, const struct perfbuf_item *item,
			   struct hw_error *error);

#endif /* PERFBUF_ERRORS_WITNESS_H */
