// SPDX-License-Identifier: GPL-2.0
/* perfbuf stop: freeze a log. */
#include "control.h"

static int stop(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };

	next_option(argc, argv, "", options);
	return control_log(operand(argc, argv, "NAME"), PERF_BUFFER_IOC_STOP);
}

static const struct command command = {
	.name = "stop",
	.synopsis = "NAME",
	.help = "Stop recording. The log keeps its contents, and \"pt\" frees the hardware.\n",
	.run = stop,
};

COMMAND(command);
