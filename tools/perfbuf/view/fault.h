/* SPDX-License-Identifier: GPL-2.0 */
/* Faults, in words. */
#ifndef PERFBUF_VIEW_FAULT_H
#define PERFBUF_VIEW_FAULT_H

#include "code/lines.h"
#include "story/note.h"
#include "util/json.h"

/* The functions of a stack that fit into a line */
#define PLACES_IN_SHORT	3

/* As "soft-lockup", and as "a soft lockup" */
const char *fault_name(__u32 kind);
const char *fault_words(__u32 kind);

/* As "a soft lockup on cpu 1 in spin [module], task sh/77: stuck for 22 s" */
void out_note(const struct note *note);
/* At the end of a line. @line may be NULL. */
void out_line_of_code(const char *line);
/* The keys for the same. @lines may be NULL. */
void json_note(const struct note *note, struct kernel_lines *lines);
/* As "sh/77 in PLACE", or "idle". This frees @place, and the caller frees the result. */
char *task_in_place(const char *comm, __s32 tid, char *place);
/* That, for the task and the innermost functions of @note */
char *note_in_short(const struct note *note);

/* Whole lines, or objects */
void print_note(const struct note *note);
void print_freeze(const struct perfbuf_buffer *buffer);
/* In text only: a line for each frame */
void print_stack(const struct note *note, struct kernel_lines *lines);

#endif /* PERFBUF_VIEW_FAULT_H */
