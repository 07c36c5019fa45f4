/* SPDX-License-Identifier: GPL-2.0 */
/* A record of the ras log. */
#ifndef PERFBUF_VIEW_RAS_H
#define PERFBUF_VIEW_RAS_H

#include "errors/error.h"

/* As print_mce() */
void print_ras(const struct perfbuf_item *item, const struct hw_error *error, unsigned int ways);

#endif /* PERFBUF_VIEW_RAS_H */
