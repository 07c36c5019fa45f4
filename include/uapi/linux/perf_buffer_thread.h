/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The buffers of threads, as ELF notes in a core dump and in
 * /proc/PID/task/TID/perf_buffers. See Documentation/userspace-api/perf_thread.rst.
 *
 * There is one note for each thread and event. Its name and its contents are
 * padded to 4 bytes in both ELF classes, like those of the other core notes.
 */
#ifndef _UAPI_LINUX_PERF_BUFFER_THREAD_H
#define _UAPI_LINUX_PERF_BUFFER_THREAD_H

#include <linux/perf_buffer.h>
#include <linux/types.h>

#define PERF_NOTE_NAME		"PERF"

#define PERF_NOTE_BUFFER	0x50425546	/* an image */
#define PERF_NOTE_MISSING	0x504d4953	/* struct perf_note_missing */
#define PERF_NOTE_FAULT		0x50464c54	/* struct perf_note_fault, and an image */
#define PERF_NOTE_UNMAPPED	0x50554e4d	/* an array of struct perf_note_unmapped */

enum perf_missing_reason {
	PERF_MISSING_LIMIT	= 1,	/* the thread could not be given a buffer */
	PERF_MISSING_NOT_RUN	= 2,	/* it has not reached user mode yet */
	PERF_MISSING_CORE_SIZE	= 3,	/* the image did not fit the core */
	PERF_MISSING_PRIVILEGED	= 4,	/* the event tells about the kernel */
	PERF_MISSING_UNREADABLE	= 5,	/* out of memory, or an error in swap */
	PERF_MISSING_OWNER	= 6,	/* the event is another user's, and is no trace */
};

/* In place of an image. The note can be longer than this. */
struct perf_note_missing {
	__s32	tid;		/* as in the thread's NT_PRSTATUS */
	__u32	reason;
	__u64	id;		/* of the event */
};

/* perf_note_fault::flags: at the dump, the thread had not left the handler. */
#define PERF_NOTE_FAULT_IN_HANDLER	(1U << 0)

/**
 * struct perf_note_fault - a fault that went to a signal handler; only in a core
 * @image_offset: From the start of this to an image, whose trace ends at the fault.
 * @flags: PERF_NOTE_FAULT_IN_HANDLER, or 0.
 * @signal: As in siginfo_t.
 * @code: Likewise.
 * @addr: Likewise, or 0 if that code has none.
 * @frame: The stack pointer at the handler's first instruction.
 * @age: The nanoseconds from then to the dump.
 * @size: So many of the last bytes of the AUX ring were kept. The rest are zeros.
 */
struct perf_note_fault {
	__u32	image_offset;
	__u32	flags;
	__s32	signal;
	__s32	code;
	__u64	addr;
	__u64	frame;
	__u64	age;
	__u64	size;
};

/* Until @time, by the default clock of perf, these addresses had other code than they have now. */
struct perf_note_unmapped {
	__u64	start;
	__u64	end;
	__u64	time;
};

/*
 * On /proc/PID/task/TID/perf_buffers: end the thread's events that have such buffers, and free
 * them. Returns how many there were, or fails with EPERM if some are left to other users.
 */
#define PERF_THREAD_IOC_END	_IO('$', 0x47)

/* perf_desc_thread::flags */
#define PERF_DESC_THREAD_PAGEABLE	(1U << 0)
#define PERF_DESC_THREAD_PINNED		(1U << 1)	/* when it was copied */

/*
 * PERF_DESC_THREAD, in the descriptor of a thread's buffer. There, the pid and
 * tid of struct perf_desc_buffer are in the namespace of the core or of /proc.
 */
struct perf_desc_thread {
	struct perf_event_header header;
	__u32	flags;
	__u32	__reserved;
	__u64	untraced;	/* threads of this event that got no buffer, ever */
	__u64	unpinned;	/* times that this buffer was */
	char	comm[16];
};

#endif /* _UAPI_LINUX_PERF_BUFFER_THREAD_H */
