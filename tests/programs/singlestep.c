// SPDX-License-Identifier: GPL-2.0
/* singlestep PROGRAM [ARG...]: print the address of each instruction that it executes. */
#include <err.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define RIP_OFFSET offsetof(struct user, regs.rip)

int main(int argc, char **argv)
{
	int status;
	pid_t pid;

	if (argc < 2)
		errx(2, "usage: singlestep PROGRAM [ARG...]");
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			err(1, "ptrace");
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	for (;;) {
		if (waitpid(pid, &status, 0) != pid)
			err(1, "waitpid");
		if (WIFEXITED(status))
			return WEXITSTATUS(status);
		if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
			errx(1, "%s got a signal: status %#x", argv[1], status);
		printf("%lx\n", ptrace(PTRACE_PEEKUSER, pid, RIP_OFFSET, NULL));
		if (ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL))
			err(1, "ptrace");
	}
}
