/* SPDX-License-Identifier: GPL-2.0 */
/* Telling that several reports are of one error. */
#ifndef PERFBUF_ERRORS_PAIRING_H
#define PERFBUF_ERRORS_PAIRING_H

#include "errors/reports.h"

/* Point each report of an error at the first one, which takes over what the others know. */
void pair_reports(struct report *reports, size_t nr);

#endif /* PERFBUF_ERRORS_PAIRING_H */
