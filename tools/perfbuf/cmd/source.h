/* SPDX-License-Identifier: GPL-2.0 */
/* The arguments that name a SOURCE. */
#ifndef PERFBUF_CMD_SOURCE_H
#define PERFBUF_CMD_SOURCE_H

#include "cmd/cmd.h"
#include "source/logs.h"

#define SOURCE_OPTIONS_HELP \
	"  --tid TID           only this thread of a core or of a process\n" \
	"  --log NAME          only this log of a dump or of last-boot\n"

/* If @option is 'l' for --log or 't' for --tid, put its value into @request. */
void take_source_option(struct source_request *request, int option);
/* only_operand(), for a SOURCE. The other parts of a split dump may follow it. */
void take_source_operands(struct source_request *request, int argc, char **argv, bool needed);
/* The values of --since and of --cpu */
__u64 since_option(const char *text);
const char *cpus_option(const char *text);
/* Say so if the list @cpus, which may be NULL, names none of the CPUs that @logs have. */
void check_cpus(const struct logs *logs, const char *cpus);
/* After a call of logs_open() or the like has failed */
void __noreturn exit_unopened(const struct logs *logs);

#endif /* PERFBUF_CMD_SOURCE_H */
