/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The buffers of a process's threads: in its core, in /proc while it lives, or
 * in a copy of a perf_buffers file. Link with -lperfbuf -lelf -lz.
 * A core's traces stay in the file until they are read, and nothing in it is trusted.
 */
#ifndef PERFBUF_PROCESS_H
#define PERFBUF_PROCESS_H

#include <perfbuf.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PERFBUF_REGISTERS_MAX	32

/* A fault that went to a signal handler. The buffer has the trace up to it, and is in no log. */
struct perfbuf_handled {
	struct perf_note_fault note;
	struct perfbuf_buffer *buffer;
};

struct perfbuf_thread {
	__s32 tid;
	char name[16];			/* empty if not known */
	bool dumping;			/* it took the signal */
	bool has_ip;
	__u64 ip;			/* in the core's registers */

	/* One or the other for each of its events */
	struct perfbuf_buffer **buffers;
	size_t nr_buffers;
	struct perf_note_missing *missing;
	size_t nr_missing;

	/* From a core */
	struct perfbuf_handled *handled;	/* oldest first */
	size_t nr_handled;
	__u64 registers[PERFBUF_REGISTERS_MAX];	/* by their numbers in DWARF; x86 only */
	size_t nr_registers;
};

struct perfbuf_map {
	__u64 start, end;
	char *path;			/* NULL if it maps no file */
	__u64 offset;			/* in that file */
	bool executable, vdso;
	__u64 held;			/* so many bytes from its start can be read */
	__u64 position;			/* private */
};

enum perfbuf_process_kind {
	PERFBUF_PROCESS_CORE,
	PERFBUF_PROCESS_LIVE,
	PERFBUF_PROCESS_COPY,		/* notes alone, with no maps or memory */
};

struct perfbuf_process {
	enum perfbuf_process_kind kind;
	__s32 pid;			/* 0 if not known */
	char name[16];
	int signal, signal_code;	/* as in siginfo_t; 0 if there was none */
	bool has_fault;
	__u64 fault_address;

	/* The buffers of all threads, each named by its tid. It closes with the process. */
	struct perfbuf_log *log;
	struct perfbuf_thread **threads;	/* the dumping one first */
	size_t nr_threads;
	__u64 untraced;			/* the largest count that any buffer has */
	struct perfbuf_map *maps;	/* by address */
	size_t nr_maps;

	__u64 size, full_size;		/* of the file; it is truncated if they differ */
	bool notes_lost;		/* some could not be reached */
	char *problem;			/* what is truncated or damaged; or NULL */

	struct perf_note_unmapped *unmapped;	/* where it once had other code */
	size_t nr_unmapped;
	size_t word_size;		/* of a core's process, in bytes */
	bool by_debugger;		/* the core is not the kernel's */
};

/*
 * @path is a core, /proc/PID, /proc/PID/task/TID, the perf_buffers file there, or
 * a copy of that; errno is ENOEXEC for anything else, such as a kernel's dump.
 * A @tid other than 0 leaves out the other threads. A live process is not stopped:
 * its buffers are copied here, one thread after another.
 */
struct perfbuf_process *perfbuf_process_open(const char *path, __s32 tid);
/* The same for a regular file that is open; @fd stays the caller's. With -1, @path is opened. */
struct perfbuf_process *perfbuf_process_open_fd(int fd, const char *path, __s32 tid);
void perfbuf_process_close(struct perfbuf_process *process);
/* These give NULL if there is none. */
const struct perfbuf_thread *perfbuf_process_thread(const struct perfbuf_process *process,
						    __s32 tid);
const struct perfbuf_map *perfbuf_process_map(const struct perfbuf_process *process,
					      __u64 address);
/* From its memory, within what one map holds. */
int perfbuf_process_read(const struct perfbuf_process *process, void *to, __u64 address,
			 size_t size);

#ifdef __cplusplus
}
#endif

#endif /* PERFBUF_PROCESS_H */
