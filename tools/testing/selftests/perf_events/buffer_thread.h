/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the tests of per-thread buffers share.
 */
#ifndef _SELFTESTS_PERF_BUFFER_THREAD_H
#define _SELFTESTS_PERF_BUFFER_THREAD_H

#include <linux/elf.h>
#include <linux/perf_buffer_thread.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>

#include "buffer.h"

#define PINNED		PERF_DETACH_THREADS
#define PAGEABLE	(PERF_DETACH_THREADS | PERF_DETACH_PAGEABLE)
#define THREAD_PAGES	3	/* control, one of data, descriptor */

static inline int detach_threads(int event, __u32 flags, size_t aux_size)
{
	struct perf_event_detach args = detach_args(NULL, PAGE, flags);

	args.aux_size = aux_size;
	args.dirfd = 0;
	return ioctl(event, PERF_EVENT_IOC_DETACH, &args);
}

static inline void record_threads(struct __test_metadata *_metadata, struct perf_event_attr attr,
				  pid_t pid, __u32 flags)
{
	int event;

	attr.inherit = 1;
	event = open_event(_metadata, attr, pid, -1);
	ASSERT_ERRNO(0, detach_threads(event, flags, 0));
	close(event);
}

/* Of all threads that sleep. Reclaim passes over one that has run since it last looked. */
static inline void unpin_buffers(struct __test_metadata *_metadata)
{
	ASSERT_EQ(0, write_text("/proc/sys/vm/drop_caches", "2"));
	ASSERT_EQ(0, write_text("/proc/sys/vm/drop_caches", "2"));
}

/* Changing user makes a process non-dumpable, and so closes its /proc. */
static inline void become_user(struct __test_metadata *_metadata, uid_t uid, size_t pages)
{
	struct rlimit limit = { pages * PAGE, pages * PAGE };

	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &limit));
	become(_metadata, uid, uid);
	ASSERT_EQ(0, setresuid(uid, uid, uid));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 1));
}

struct notes {
	int	nr;
	void	*image;		/* of the last note; or NULL, and: */
	__u32	missing;
};

static inline struct notes parse_notes(struct __test_metadata *_metadata, void *pos, size_t size)
{
	struct notes notes = {};
	void *end = pos + size;

	while (pos < end) {
		struct elf32_note *note = pos;
		void *desc = pos + sizeof(*note) + roundup(note->n_namesz, 4);

		pos = desc + roundup(note->n_descsz, 4);
		ASSERT_LE(pos, end);
		if (strcmp((char *)(note + 1), PERF_NOTE_NAME))
			continue;

		free(notes.image);
		notes = (struct notes){ .nr = notes.nr + 1 };
		if (note->n_type == PERF_NOTE_MISSING) {
			notes.missing = ((__u32 *)desc)[1];
			continue;
		}
		ASSERT_EQ(PERF_NOTE_BUFFER, note->n_type);
		notes.image = memcpy(malloc(note->n_descsz), desc, note->n_descsz);
		ASSERT_EQ(note->n_descsz, image_size(notes.image));
	}
	return notes;
}

static inline int open_notes(pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/perf_buffers", tid, tid);
	return open(path, O_RDONLY);
}

static inline struct notes read_notes(struct __test_metadata *_metadata, pid_t tid)
{
	const size_t most = 16 * PAGE;
	int fd = open_notes(tid);
	void *bytes = malloc(most);
	struct notes notes;
	ssize_t size;

	ASSERT_ERRNO(0, fd);
	size = read(fd, bytes, most);
	ASSERT_LE(0, size);
	close(fd);

	notes = parse_notes(_metadata, bytes, size);
	free(bytes);
	return notes;
}

static inline struct perf_desc_thread thread_desc(struct __test_metadata *_metadata, pid_t tid)
{
	void *image = read_notes(_metadata, tid).image;
	struct perf_desc_thread desc;

	ASSERT_NE(NULL, image);
	desc = *(struct perf_desc_thread *)find_desc(image, PERF_DESC_THREAD, 0);
	free(image);
	return desc;
}

/* Some of the numbers from @first to before @end are in the ring, and the rest are counted. */
static inline void expect_with_drops(struct __test_metadata *_metadata,
				     struct perf_event_mmap_page *image, long first, long end)
{
	struct sample *samples = malloc(image->data_size);
	long i, nr, dropped = control(image)->data_dropped;

	TH_LOG("%ld records were written while the buffer was not pinned", dropped);
	ASSERT_NE(NULL, samples);
	nr = copy_ring(image, 0, samples).size / sizeof(*samples);
	ASSERT_EQ(end - first, nr + dropped);
	for (i = 0; i < nr; i++) {
		ASSERT_GT(end, number_of(_metadata, &samples[i]));
		end = number_of(_metadata, &samples[i]);
	}
	ASSERT_LE(first, end);
	free(samples);
}

/* The thread has one buffer, with the numbers from @first to before @end. */
static inline void expect_thread(struct __test_metadata *_metadata, pid_t tid, long first, long end)
{
	struct notes notes = read_notes(_metadata, tid);
	struct perf_desc_buffer *buffer;
	struct perf_desc_thread *thread;

	ASSERT_EQ(1, notes.nr);
	ASSERT_EQ(0, notes.missing);
	buffer = find_desc(notes.image, PERF_DESC_BUFFER, 0);
	EXPECT_EQ(tid, buffer->tid);

	/* One that is preempted as it enters the kernel can lose its pin before the tracepoint. */
	thread = find_desc(notes.image, PERF_DESC_THREAD, 0);
	if (thread->unpinned && control(notes.image)->data_dropped)
		expect_with_drops(_metadata, notes.image, first, end);
	else
		expect_image(_metadata, notes.image, first, end);
	free(notes.image);
}

/* A child that stops itself lets the case look at it. */
static inline void wait_stopped(struct __test_metadata *_metadata, pid_t pid)
{
	int status;

	ASSERT_EQ(pid, waitpid(pid, &status, WUNTRACED));
	ASSERT_TRUE(WIFSTOPPED(status));
}

static inline void resume(struct __test_metadata *_metadata, pid_t pid)
{
	ASSERT_EQ(0, kill(pid, SIGCONT));
	wait_stopped(_metadata, pid);
}

static inline void end_child(struct __test_metadata *_metadata, pid_t pid)
{
	ASSERT_EQ(0, kill(pid, SIGKILL));
	ASSERT_EQ(128 + SIGKILL, reap(pid));
}

#endif /* _SELFTESTS_PERF_BUFFER_THREAD_H */
