/* SPDX-License-Identifier: GPL-2.0 */
/* Waiting for the next record or the next buffer of live logs, without any timer. */
#ifndef PERFBUF_SOURCE_FOLLOW_H
#define PERFBUF_SOURCE_FOLLOW_H

#include "util/util.h"

struct follower;

/*
 * These report a failure, and return NULL or false.
 * If the caller @prints, following ends when standard output has no reader.
 */
struct follower *follow_start(bool prints);
/* follow_wait() will know the log by @context. */
bool follow_add(struct follower *follower, struct perfbuf_log *log, void *context);
/*
 * Gives the @context of a log that may have more to show, or NULL when all have ended.
 * If it has @ended, what can be read now is the last of it.
 */
bool follow_wait(struct follower *follower, void **context, bool *ended);

#endif /* PERFBUF_SOURCE_FOLLOW_H */
