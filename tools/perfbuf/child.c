// SPDX-License-Identifier: GPL-2.0
/* Running other programs on untrusted input, which could keep them busy for ever. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "main.h"

pid_t child_run(const char *const *argv, int input, int output, int errors, unsigned int seconds)
{
	pid_t pid = fork();
	sigset_t none;

	if (pid < 0)
		die("cannot run %s: %s", argv[0], strerror(errno));
	if (pid)
		return pid;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	alarm(seconds);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
	    dup2(errors, STDERR_FILENO) >= 0)
		execvp(argv[0], (char *const *)argv);
	dprintf(errors, "cannot run %s: %s\n", argv[0], strerror(errno));
	_exit(CHILD_NOT_RUN);
}

int child_wait(pid_t pid)
{
	int status;

	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			die("waiting for process %d: %s", pid, strerror(errno));
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}
