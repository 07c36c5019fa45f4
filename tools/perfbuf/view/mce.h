/* SPDX-License-Identifier: GPL-2.0 */
/* A machine check, with its registers. */
#ifndef PERFBUF_VIEW_MCE_H
#define PERFBUF_VIEW_MCE_H

#include "errors/error.h"

/* @error is the reading of @item, and @ways has a bit for each that it came by. */
void print_mce(const struct perfbuf_item *item, const struct hw_error *error, unsigned int ways);

#endif /* PERFBUF_VIEW_MCE_H */
