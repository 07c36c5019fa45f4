// SPDX-License-Identifier: GPL-2.0
/* Running "perf script" on a saved trace, and reading the branches that it prints. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "child.h"
#include "decode.h"

#define DECODE_SECONDS	300
#define OUTPUT_MAX	BIT_ULL(30)
#define TASK_COLUMNS	16

static char *last_word(char *text)
{
	char *end = text + strlen(text);

	while (end > text && end[-1] == ' ')
		*--end = '\0';
	while (end > text && end[-1] != ' ')
		end--;
	return end;
}

/* Takes "ADDRESS SYMBOL" off the end of @text. */
static void parse_place(char *text, struct place *place)
{
	char *word = last_word(text);

	if (strcmp(word, "[unknown]"))
		snprintf(place->symbol, sizeof(place->symbol), "%s", word);
	*word = '\0';
	word = last_word(text);
	place->address = strtoull(word, NULL, 16);
	*word = '\0';
}

static __u64 parse_seconds(char **text)
{
	__u64 time = strtoull(*text, text, 10) * NSEC_PER_SEC;

	return **text == '.' ? time + strtoull(*text + 1, text, 10) : 0;
}

/* TASK TID [CPU] SECONDS: KIND ADDRESS SYMBOL => ADDRESS SYMBOL */
static bool parse_branch(char *line, struct branch *branch, bool cpus, bool times)
{
	char *at = line + TASK_COLUMNS, *arrow;
	size_t indent = strspn(line, " ");

	arrow = strlen(line) > TASK_COLUMNS ? strstr(at, " => ") : NULL;
	if (!arrow)
		return false;
	*arrow = '\0';
	if (indent < TASK_COLUMNS)
		memcpy(branch->task, line + indent, TASK_COLUMNS - indent);
	branch->tid = strtol(at, &at, 10);
	/* For a name that it does not know, perf puts a colon and the number. */
	if (branch->task[0] == ':' && atoi(branch->task + 1) == branch->tid)
		branch->task[0] = '\0';
	if (cpus)
		branch->cpu = strtol(at + strspn(at, " ["), &at, 10);
	at += strspn(at, "] ");
	if (times)
		branch->time = parse_seconds(&at);
	at += strspn(at, ": ");

	parse_place(arrow + 1, &branch->to);
	parse_place(at, &branch->from);
	last_word(at);

	/* The words are aligned in columns. */
	for (size_t length = 0; *at && length + 1 < sizeof(branch->kind); at++)
		if (at[0] != ' ' || at[1] != ' ')
			branch->kind[length++] = *at;
	return true;
}

static bool parse_error(char *line, struct branch *branch)
{
	static const char lead[] = " instruction trace error type ";
	char *at;

	if (strncmp(line, lead, strlen(lead)))
		return false;
	at = strstr(line, " time ");
	if (at) {
		at += strlen(" time ");
		branch->time = parse_seconds(&at);
	}
	at = strstr(line, " cpu ");
	branch->error = true;
	return at && sscanf(at, " cpu %d pid %*d tid %d ip %llx code %*u: %159[^\n]", &branch->cpu,
			    &branch->tid, &branch->from.address, branch->to.symbol) == 4;
}

/* perf prints a task's name as it is, so a newline within those columns ends no line. */
static bool read_line(FILE *output, char *line, size_t size)
{
	size_t length = 0;

	do {
		if (!fgets(line + length, size - length, output))
			return false;
		length = strlen(line);
	} while (length <= TASK_COLUMNS && line[0] == ' ');
	if (length && line[length - 1] == '\n')
		line[length - 1] = '\0';
	return true;
}

/* Returns false if there is too much of it. */
static bool read_output(FILE *output, bool cpus, bool times,
			void (*visit)(const struct branch *branch))
{
	char line[4096];
	__u64 total = 0;

	while (total < OUTPUT_MAX && read_line(output, line, sizeof(line))) {
		struct branch branch = { .cpu = -1 };

		total += strlen(line) + 1;
		if (parse_error(line, &branch) || parse_branch(line, &branch, cpus, times))
			visit(&branch);
	}
	return total < OUTPUT_MAX;
}

static void explain(const struct perfbuf_log *log, int status, int errors)
{
	char text[512] = {};

	if (pread(errors, text, sizeof(text) - 1, 0) > 0)
		text[strcspn(text, "\n")] = '\0';
	if (status == -SIGALRM)
		pr_warn("%s: perf did not decode it in %d seconds", log->path, DECODE_SECONDS);
	else if (status < 0)
		pr_warn("%s: perf died decoding it: %s", log->path, strsignal(-status));
	else if (status == CHILD_NOT_RUN)
		pr_warn("%s: %s; 'perfbuf save' writes the trace for a machine that has perf",
			log->path, text);
	else
		pr_warn("%s: perf could not decode it: %s", log->path, text);
}

/* @cpus and @times: whether the trace in @file has them. Returns whether all went well. */
bool decode(const struct perfbuf_log *log, const char *file, bool cpus, bool times,
	    void (*visit)(const struct branch *branch))
{
	char *fields = format("hw:comm,tid,%s%sflags,ip,sym,symoff,addr", cpus ? "cpu," : "",
			      times ? "time," : "");
	const char *const argv[] = {
		"perf", "script", "-i", file, "--itrace=be", "--ns", "--no-demangle", "-F", fields,
		NULL
	};
	int errors = memfd_create("errors", MFD_CLOEXEC), ends[2], status;
	FILE *output;
	bool whole;
	pid_t pid;

	/* No setting of the user's may change the format, and nothing is fetched. */
	if (errors < 0 || pipe2(ends, O_CLOEXEC) || setenv("PERF_CONFIG", "/dev/null", 1) ||
	    unsetenv("DEBUGINFOD_URLS"))
		die("cannot run perf: %s", strerror(errno));
	pid = child_run(argv, STDIN_FILENO, ends[1], errors, DECODE_SECONDS);
	close(ends[1]);
	output = must(fdopen(ends[0], "r"));
	whole = read_output(output, cpus, times, visit);
	if (!whole)
		kill(pid, SIGKILL);
	fclose(output);
	status = child_wait(pid);

	if (!whole)
		pr_warn("%s: perf printed over %llu bytes, and was stopped", log->path, OUTPUT_MAX);
	else if (status)
		explain(log, status, errors);
	close(errors);
	free(fields);
	return whole && !status;
}
