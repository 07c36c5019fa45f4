/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Entries for systemd's journal. Each says how far the buffers have been sent, so the journal
 * is its own cursor. No file has to be written, and an entry and its cursor are never apart.
 */
#ifndef PERFBUF_EXPORT_JOURNAL_H
#define PERFBUF_EXPORT_JOURNAL_H

#include "errors/error.h"

/* How far a buffer has got into the journal */
struct journal_place {
	char key[64];			/* its boot and its event */
	struct perfbuf_cursor cursor;
	bool untold;			/* it has moved since an entry last said so */
};

/* It starts as zero. */
struct journal {
	struct journal_place *places;
	size_t nr_places;
};

/* These report a failure. First load the places of every boot that is to be sent. */
bool journal_load(struct journal *journal, const char *boot_id);
/* This may move the others. */
struct journal_place *journal_place(struct journal *journal, const struct perfbuf_buffer *buffer);
/* @error may be NULL. The entry carries the places that are untold. */
bool journal_send(struct journal *journal, const char *line, int priority, const char *boot_id,
		  const struct hw_error *error);

#endif /* PERFBUF_EXPORT_JOURNAL_H */
