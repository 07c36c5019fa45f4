/* SPDX-License-Identifier: GPL-2.0 */
/* The changes that a kernel made to its text while it was traced. */
#ifndef PERFBUF_CODE_POKES_H
#define PERFBUF_CODE_POKES_H

#include "code/text.h"

struct poke {
	__u64 time, address;
	size_t order;
	__s32 tid;			/* that made it */
	__u16 old_size, new_size;	/* one is 0 if code was generated or freed */
	char *old, *new;
	bool fits;			/* the text was what it left, when it was undone */
};

struct pokes {
	struct poke *list;		/* oldest first */
	size_t nr;
	size_t nr_applied;		/* once they have been undone */
	__u64 known_from;		/* those before this time are lost */
};

/* A failure has been reported. */
bool pokes_read(struct pokes *pokes, const struct perfbuf_log *log);
void pokes_free(struct pokes *pokes);

/* Apply all, to a text that is from before them. */
void pokes_redo(const struct pokes *pokes, struct text *text);
/* Give @text pages for the code that was generated, and has been freed since. */
void pokes_add_ranges(const struct pokes *pokes, struct text *text);
/* Take all back from the text as it was in the end, newest first. */
void pokes_undo(struct pokes *pokes, struct text *text);
/* After that, make the text what it was at @time. */
void pokes_seek(struct pokes *pokes, struct text *text, __u64 time);
/* False if @item is a poke that would corrupt the text, as when its module has gone. */
bool pokes_allow(const struct pokes *pokes, const struct perfbuf_item *item);

#endif /* PERFBUF_CODE_POKES_H */
