/* SPDX-License-Identifier: GPL-2.0 */
/* An error of memory that names no DIMM may be in the same place as one that does. */
#ifndef PERFBUF_ERRORS_PLACE_H
#define PERFBUF_ERRORS_PLACE_H

#include "errors/reports.h"

struct places;

/* @reports is joined, and outlives the result. */
struct places *places_new(const struct reports *reports);
/* The error that tells best where that of @report is. It may be that one itself. */
const struct hw_error *place_of_error(const struct places *places, const struct report *report);
void places_free(struct places *places);

#endif /* PERFBUF_ERRORS_PLACE_H */
