/* SPDX-License-Identifier: GPL-2.0 */
/* A machine check in words. Only what is architectural is decoded. */
#ifndef PERFBUF_VIEW_MCE_H
#define PERFBUF_VIEW_MCE_H

#include "util/util.h"

enum severity { CORRECTED, DEFERRED, UNCORRECTED, FATAL };

enum severity mce_severity(const struct perfbuf_mce *mce);
const char *severity_name(enum severity severity);
/* Whether the error has a physical address, and so a @page */
bool mce_page(const struct perfbuf_mce *mce, __u64 *page);
void print_mce(const struct perfbuf_item *item, const struct perfbuf_mce *mce);

#endif /* PERFBUF_VIEW_MCE_H */
