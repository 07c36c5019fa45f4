/* SPDX-License-Identifier: GPL-2.0 */
/* A sample of any event. libtraceevent explains those of tracepoints. */
#ifndef PERFBUF_VIEW_SAMPLE_H
#define PERFBUF_VIEW_SAMPLE_H

#include "util/util.h"

/* It remembers the formats of tracepoints. */
struct sample_printer;

struct sample_printer *sample_printer_new(void);
void print_sample(struct sample_printer *printer, const struct perfbuf_item *item);

#endif /* PERFBUF_VIEW_SAMPLE_H */
