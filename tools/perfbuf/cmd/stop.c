// SPDX-License-Identifier: GPL-2.0
/* perfbuf stop: stop a log. */
#include "cmd/control.h"

static void stop(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };

	next_option(argc, argv, "", options);
	finish(control_log(only_operand(argc, argv, "NAME"), PERF_BUFFER_IOC_STOP));
}

const struct command stop_command = {
	.name = "stop",
	.synopsis = "NAME",
	.help = "Stop recording. The log keeps its contents, and \"pt\" frees the hardware.\n",
	.run = stop,
};
