/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_CHILD_H
#define PERFBUF_CHILD_H

#include <sys/types.h>

#define CHILD_NOT_RUN	127

/* Start a program on the PATH. SIGALRM ends it after @seconds. */
pid_t child_run(const char *const *argv, int input, int output, int errors, unsigned int seconds);
/* The exit status, or the signal negated. */
int child_wait(pid_t pid);

#endif /* PERFBUF_CHILD_H */
