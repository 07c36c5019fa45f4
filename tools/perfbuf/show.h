/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_SHOW_H
#define PERFBUF_SHOW_H

#include "out.h"

enum severity { CORRECTED, DEFERRED, UNCORRECTED, FATAL };

/* print_mce.c */
enum severity mce_severity(const struct perfbuf_mce *mce);
const char *severity_name(enum severity severity);
bool mce_page(const struct perfbuf_mce *mce, __u64 *page);
void print_mce(const struct perfbuf_item *item, const struct perfbuf_mce *mce);

/* print_sample.c */
void print_sample(const struct perfbuf_item *item);

/* summary.c */
void summary_add(const struct perfbuf_item *item, const struct perfbuf_mce *mce);
void summary_print(void);

/* cursor.c */
struct cursor_file;
struct cursor_file *cursor_load(const char *path, struct perfbuf_log *log,
				struct perfbuf_stream *stream);
void cursor_seek(struct cursor_file *file);
void cursor_save(struct cursor_file *file);

/* follow.c */
struct follower;
struct follower *follow_start(void);
void follow_add(struct follower *follower, struct perfbuf_log *log, void *context);
void *follow_wait(struct follower *follower, bool *ended);

#endif /* PERFBUF_SHOW_H */
