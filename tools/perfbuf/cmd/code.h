/* SPDX-License-Identifier: GPL-2.0 */
/* The options that say where the traced code is. */
#ifndef PERFBUF_CMD_CODE_H
#define PERFBUF_CMD_CODE_H

#include "cmd/cmd.h"
#include "code/kernel.h"

#define CODE_OPTIONS_HELP \
	"  --symfs DIR         a process's binaries, under their paths or their names\n" \
	"  --vmlinux FILE      the kernel of another boot, unless it is the running one\n" \
	"  --modules DIR       its modules, unless they are in /lib/modules\n"

/* If @option is 'y' for --symfs, 'k' for --vmlinux or 'm' for --modules, take its value. */
void take_code_option(struct code_options *options, int option);

#endif /* PERFBUF_CMD_CODE_H */
