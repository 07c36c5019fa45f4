/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the errors of PCIe and CXL. */
#ifndef PERFBUF_ERRORS_LINKS_H
#define PERFBUF_ERRORS_LINKS_H

#include "errors/ras.h"

void aer_read(struct hw_error *error, const struct perf_ras_record *record);
void cxl_read(struct hw_error *error, const struct perf_ras_record *record);

/* For the same things inside a CPER. The severity of @error is known. */
void aer_read_status(struct hw_error *error, __u32 status, bool correctable, bool link_lost);
void cxl_read_event(struct hw_error *error, enum perf_ras_cxl_type type, struct bytes event);
/* The address in the device that an event is about, if it has one */
bool cxl_event_address(enum perf_ras_cxl_type type, struct bytes event, __u64 *address);

#endif /* PERFBUF_ERRORS_LINKS_H */
