// SPDX-License-Identifier: GPL-2.0
/*
 * pt_record CONFIG PAGES WATERMARK PROGRAM [ARG...]
 *
 * Trace a program's user code into an AUX area that nobody empties, and then
 * write the trace to stdout, oldest byte first. The watermark sets the size of
 * the output regions, which perf record has no option for; 0 means overwrite.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define DATA_PAGES 64
#define PMU_TYPE "/sys/bus/event_source/devices/intel_pt/type"

static pid_t start_stopped(char **argv)
{
	pid_t pid = fork();

	if (!pid) {
		raise(SIGSTOP);
		execvp(argv[0], argv);
		err(1, "%s", argv[0]);
	}
	if (pid < 0 || waitpid(pid, NULL, WUNTRACED) != pid)
		err(1, "fork");
	return pid;
}

static void put(const char *data, size_t size)
{
	if (fwrite(data, 1, size, stdout) != size || fflush(stdout))
		err(1, "stdout");
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .disabled = 1, .enable_on_exec = 1, .exclude_kernel = 1,
	};
	struct perf_event_mmap_page *control;
	FILE *type = fopen(PMU_TYPE, "r");
	size_t size, head;
	int fd, status;
	char *aux;
	pid_t pid;

	if (argc < 5)
		errx(2, "usage: pt_record CONFIG PAGES WATERMARK PROGRAM [ARG...]");
	if (!type || fscanf(type, "%u", &attr.type) != 1)
		err(1, PMU_TYPE);
	attr.config = strtoull(argv[1], NULL, 0);
	size = strtoul(argv[2], NULL, 0) * PAGE;
	attr.aux_watermark = strtoul(argv[3], NULL, 0);

	pid = start_stopped(argv + 4);
	fd = syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);
	if (fd < 0)
		err(1, "perf_event_open");
	control = mmap(NULL, (1 + DATA_PAGES) * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (control == MAP_FAILED)
		err(1, "mmap");
	control->aux_offset = (1 + DATA_PAGES) * PAGE;
	control->aux_size = size;
	aux = mmap(NULL, size, PROT_READ | (attr.aux_watermark ? PROT_WRITE : 0), MAP_SHARED, fd,
		   control->aux_offset);
	if (aux == MAP_FAILED)
		err(1, "mmap of the AUX area");

	kill(pid, SIGCONT);
	if (waitpid(pid, &status, 0) != pid || status)
		errx(1, "%s failed", argv[4]);
	head = control->aux_head;
	if (!attr.aux_watermark) {
		head %= size;
		put(aux + head, size - head);
	}
	put(aux, head < size ? head : size);
	return 0;
}
