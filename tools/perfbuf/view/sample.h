/* SPDX-License-Identifier: GPL-2.0 */
/* A sample of any event. libtraceevent explains those of tracepoints. */
#ifndef PERFBUF_VIEW_SAMPLE_H
#define PERFBUF_VIEW_SAMPLE_H

#include "code/kernel.h"
#include "code/process.h"

/* It remembers the formats of tracepoints. */
struct sample_printer;

struct sample_printer *sample_printer_new(const struct code_options *options);
/* So that the tasks and the addresses in the samples of @log get their names. It stays open. */
void sample_printer_add_log(struct sample_printer *printer, const struct perfbuf_log *log);
/* The code of the process whose log has been added, until this is called with NULL */
void sample_printer_set_process(struct sample_printer *printer, struct process_code *code);
void print_sample(struct sample_printer *printer, const struct perfbuf_item *item);
/* Only the keys "text" and "callers", where it has them */
void json_sample_words(struct sample_printer *printer, const struct perfbuf_item *item);
/* For a context switch, the name of the next task, which is interned, and its @tid; else NULL */
const char *sample_switches_to(struct sample_printer *printer, const struct perfbuf_item *item,
			       __s32 *tid);

#endif /* PERFBUF_VIEW_SAMPLE_H */
