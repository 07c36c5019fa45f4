/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_OPEN_H
#define PERFBUF_OPEN_H

#include "main.h"

/* operand(), for a SOURCE. The other parts of a split dump may follow it. */
const char *source_operand(int argc, char **argv, const char *what);

/* perfbuf_log_open(), for any number of files, compressed or not */
struct perfbuf_log *open_log(const char *path);

#endif /* PERFBUF_OPEN_H */
