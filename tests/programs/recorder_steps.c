// SPDX-License-Identifier: GPL-2.0
/*
 * recorder_steps STEP...: do known things while the Intel PT recorder runs, with
 * little else between them, so that they fit in a small ring. Prints its pid.
 *
 *   cpu=N		move to that CPU
 *   calls=LETTERS	get[p]pid, get[s]id, getp[g]id, get[u]id; 'w' is a call in user mode
 *   name=NAME		take that name
 *   PATH=TEXT		write to a file
 *   partner=LETTER	fork a task that stays on this CPU, is named after the letter and
 *			makes that call in each of its turns; prints its pid
 *   turn=LETTER	let that partner take a turn, and wait for it
 *   repeat=N ... end	do the steps between N times
 *   stop		stop the recorder
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/perf_buffer.h>

#define MAX_CPUS 8

static int buffers[MAX_CPUS], nr_buffers;
static int to_partner[128][2], from_partner[2];

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static __attribute__((noipa)) void user_work(void)
{
}

static void call(char letter)
{
	if (letter == 'w')
		user_work();
	else if (letter == 'p' || letter == 'u')
		syscall(letter == 'p' ? SYS_getppid : SYS_getuid);
	else if (letter == 's' || letter == 'g')
		syscall(letter == 's' ? SYS_getsid : SYS_getpgid, 0);
	else
		errx(2, "unknown letter '%c'", letter);
}

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
}

static void write_file(const char *path, const char *text)
{
	int fd = must(open(path, O_WRONLY), path);

	must(write(fd, text, strlen(text)), path);
	close(fd);
}

static void fork_partner(char letter)
{
	int *turns = to_partner[letter & 127];
	char byte, name[] = "partner-?";
	pid_t pid;

	must(pipe(turns), "pipe");
	pid = must(fork(), "fork");
	if (pid) {
		dprintf(STDOUT_FILENO, "%d\n", pid);
		return;
	}
	*strchr(name, '?') = letter;
	prctl(PR_SET_NAME, name);
	close(turns[1]);
	while (read(turns[0], &byte, 1) == 1) {
		call(letter);
		must(write(from_partner[1], &byte, 1), "write");
	}
	exit(0);
}

static void give_turn(char letter)
{
	must(write(to_partner[letter & 127][1], &letter, 1), "write");
	must(read(from_partner[0], &letter, 1), "read");
}

static void open_buffers(void)
{
	glob_t found;

	if (glob("/sys/fs/perf/pt/cpu[0-7]", 0, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++)
		buffers[nr_buffers++] = must(open(*path, O_RDWR), *path);
}

static void do_step(const char *step)
{
	const char *equals = strchrnul(step, '='), *value = equals + !!*equals;
	char *name = strndupa(step, equals - step);

	if (!strcmp(name, "cpu")) {
		move_to(atoi(value));
	} else if (!strcmp(name, "calls")) {
		while (*value)
			call(*value++);
	} else if (!strcmp(name, "name")) {
		prctl(PR_SET_NAME, value);
	} else if (!strcmp(name, "partner")) {
		fork_partner(*value);
	} else if (!strcmp(name, "turn")) {
		give_turn(*value);
	} else if (!strcmp(name, "stop")) {
		for (int i = 0; i < nr_buffers; i++)
			must(ioctl(buffers[i], PERF_BUFFER_IOC_STOP), "stop");
	} else if (*name == '/') {
		write_file(name, value);
	} else {
		errx(2, "unknown step '%s'", step);
	}
}

int main(int argc, char **argv)
{
	int loop = 0, rounds = 0;

	open_buffers();
	must(pipe(from_partner), "pipe");
	dprintf(STDOUT_FILENO, "%d\n", getpid());

	for (int i = 1; i < argc; i++) {
		if (!strncmp(argv[i], "repeat=", 7)) {
			rounds = atoi(argv[i] + 7);
			loop = i;
		} else if (strcmp(argv[i], "end")) {
			do_step(argv[i]);
		} else if (--rounds > 0) {
			i = loop;
		}
	}
	return 0;
}
