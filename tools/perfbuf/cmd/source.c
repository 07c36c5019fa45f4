// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <unistd.h>

#include "cmd/source.h"
#include "util/parse.h"

void take_source_option(struct source_request *request, int option)
{
	unsigned long long tid;

	if (option == 'l')
		request->log = optarg;
	if (option != 't')
		return;
	if (!parse_number(optarg, INT_MAX, &tid) || !tid)
		usage_error("--tid: '%s' is not the number of a thread", optarg);
	request->tid = tid;
}

void take_source_operands(struct source_request *request, int argc, char **argv, bool needed)
{
	for (int i = optind + 1; i < argc; i++)
		if (access(argv[i], F_OK))
			usage_error("unexpected argument '%s': %s", argv[i], strerror(errno));
	request->more_parts = argv + optind + 1;
	request->nr_more_parts = MAX(argc - optind - 1, 0);
	request->argument = only_operand(MIN(argc, optind + 1), argv, needed ? "SOURCE" : NULL);
}

void exit_unopened(const struct logs *logs)
{
	if (logs->misused)
		usage_error(NULL);
	exit(EXIT_FAILURE);
}

__u64 since_option(const char *text)
{
	__u64 since;

	if (is_ambiguous_date(text))
		usage_error("'%s' does not say which part is the day; write YYYY-MM-DD", text);
	if (!parse_time(text, &since))
		usage_error("--since: '%s' is no time such as '2024-05-01 13:00' or '2h'", text);
	return since;
}

const char *cpus_option(const char *text)
{
	if (!cpu_list_valid(text))
		usage_error("--cpu: '%s' is not a list such as 0,2-3", text);
	return text;
}

void check_cpus(const struct logs *logs, const char *cpus)
{
	bool by_cpu = false, by_thread = false;

	for (size_t i = 0; cpus && i < logs->nr; i++) {
		const struct perfbuf_log *log = logs->list[i].log;

		for (size_t j = 0; j < log->nr_buffers; j++) {
			const struct perfbuf_buffer *buffer = log->buffers[j];

			if (buffer->desc.cpu >= 0 && cpu_list_has(cpus, buffer->desc.cpu))
				return;
			by_cpu |= buffer->desc.cpu >= 0;
			by_thread |= buffer->desc.cpu < 0 && buffer->aux_size;
		}
	}
	if (by_cpu)
		pr_warn("%s: --cpu %s: it has no buffer of such a CPU", logs->path, cpus);
	else if (by_thread)
		pr_warn("%s: --cpu %s: the trace of a thread does not tell its CPU, and is taken whole",
			logs->path, cpus);
}
