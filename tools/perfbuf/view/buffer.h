/* SPDX-License-Identifier: GPL-2.0 */
/* What there is to say of a buffer besides its records: state, gaps and losses. */
#ifndef PERFBUF_VIEW_BUFFER_H
#define PERFBUF_VIEW_BUFFER_H

#include "util/json.h"

/* Parts of a line or of an object. out_state() returns the width. */
size_t out_state(__u32 state);
/* "cpu 3" or "tid 1234" */
void out_buffer(const struct perfbuf_buffer *buffer);
void json_state(const char *key, __u32 state);
void json_boot_id(const struct perfbuf_buffer *buffer);
void json_buffer(const struct perfbuf_buffer *buffer);
/* How many of some lost errors were uncorrected */
void out_uncorrected(__u64 least, __u64 most);
void json_uncorrected(const char *key, __u64 least, __u64 most);

/* Whole lines */
void print_gap(const struct perfbuf_buffer *buffer, const struct perf_desc_gap *gap);
void print_loss(const struct perfbuf_item *item);
void print_state(const struct perfbuf_buffer *buffer);
void print_aux(const struct perfbuf_buffer *buffer);

#endif /* PERFBUF_VIEW_BUFFER_H */
