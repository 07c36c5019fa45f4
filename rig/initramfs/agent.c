// SPDX-License-Identifier: GPL-2.0
/*
 * Run the host's commands, one at a time. rig/vm/agent.py is the other end.
 *
 * A command writes to files rather than pipes, so what it leaves running in
 * the background neither holds up the reply nor dies of SIGPIPE.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <linux/types.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_LIMIT	(64 << 20)
#define TIMED_OUT	-1
#define TOO_MUCH_OUTPUT	-2

/* Followed by the command. */
struct request {
	__u32 id, uid, seconds, size;
};

/* Followed by stdout and stderr. Id 0 announces a boot. */
struct reply {
	char magic[8];
	__u32 id;
	__s32 status;
	__u32 size[2];
};

#define REPLY(n) { .magic = "\0rig-msg", .id = (n) }

static int port;

static void open_port(void)
{
	glob_t ports;

	while (glob("/dev/vport*p1", 0, NULL, &ports))
		usleep(10000);
	port = open(ports.gl_pathv[0], O_RDWR | O_CLOEXEC);
	if (port < 0)
		err(1, "%s", ports.gl_pathv[0]);
	globfree(&ports);
}

static void receive(void *data, size_t size)
{
	while (size) {
		ssize_t n = read(port, data, size);

		if (n < 0)
			err(1, "read");
		if (!n)	/* The port is not connected yet, after a boot or a resume. */
			usleep(10000);
		data += n;
		size -= n;
	}
}

static void transmit(const void *data, size_t size)
{
	while (size) {
		ssize_t n = write(port, data, size);

		/* A suspend replaces the port. */
		if (n < 0 && errno == ENODEV) {
			close(port);
			open_port();
			continue;
		}
		if (n < 0)
			err(1, "write");
		data += n;
		size -= n;
	}
}

static void transmit_file(int fd, size_t size)
{
	static char chunk[32768];

	for (size_t done = 0; done < size;) {
		size_t n = size - done < sizeof(chunk) ? size - done : sizeof(chunk);

		if (pread(fd, chunk, n, done) < 0)
			err(1, "pread");
		transmit(chunk, n);
		done += n;
	}
}

static void execute(const char *command, uid_t uid, const int output[2])
{
	setsid();
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output[0], STDOUT_FILENO);
	dup2(output[1], STDERR_FILENO);
	if (setgroups(0, NULL) || setgid(uid) || setuid(uid))
		err(126, "uid %u", uid);
	execl("/bin/sh", "sh", "-c", command, NULL);
	err(127, "/bin/sh");
}

static void interrupt(int signal)
{
}

/* As process 1 we also reap the orphans. */
static int await(pid_t child, unsigned int seconds)
{
	int status;
	pid_t pid;

	alarm(seconds);
	do {
		pid = wait(&status);
	} while (pid > 0 && pid != child);
	alarm(0);
	if (pid < 0) {
		kill(-child, SIGKILL);
		return TIMED_OUT;
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void serve(const struct request *request, const char *command)
{
	int output[2] = {
		memfd_create("stdout", MFD_CLOEXEC), memfd_create("stderr", MFD_CLOEXEC)
	};
	struct reply reply = REPLY(request->id);
	pid_t child = fork();
	struct stat st;

	if (child < 0 || output[0] < 0 || output[1] < 0)
		err(1, "start a command");
	if (!child)
		execute(command, request->uid, output);
	reply.status = await(child, request->seconds);

	for (int i = 0; i < 2; i++) {
		if (fstat(output[i], &st))
			err(1, "fstat");
		if (st.st_size > OUTPUT_LIMIT)
			reply.status = TOO_MUCH_OUTPUT;
		else
			reply.size[i] = st.st_size;
	}
	transmit(&reply, sizeof(reply));
	for (int i = 0; i < 2; i++) {
		transmit_file(output[i], reply.size[i]);
		close(output[i]);
	}
}

int main(void)
{
	struct sigaction on_alarm = { .sa_handler = interrupt };
	struct reply hello = REPLY(0);
	struct request request;

	sigaction(SIGALRM, &on_alarm, NULL);
	open_port();
	transmit(&hello, sizeof(hello));

	for (;;) {
		char *command;

		receive(&request, sizeof(request));
		command = calloc(request.size + 1, 1);
		if (!command)
			err(1, "calloc");
		receive(command, request.size);
		serve(&request, command);
		free(command);
	}
}
