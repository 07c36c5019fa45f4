/* SPDX-License-Identifier: GPL-2.0 */
/* What the stress programs share: chance, numbered records, and checks of images and notes. */
#ifndef STRESS_H
#define STRESS_H

#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/elf.h>
#include <linux/perf_buffer_thread.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE		4096UL
#define PERFFS		"/sys/fs/perf"
#define USER		61231	/* and the next: tests/support/stress.py watches their charges */
#define GOLDEN_RATIO	0x61c8864680b583ebULL
#define PINNED		PERF_DETACH_THREADS
#define PAGEABLE	(PERF_DETACH_THREADS | PERF_DETACH_PAGEABLE)
#define DROP_CACHES	"/proc/sys/vm/drop_caches"
#define OWN_NOTES	"/proc/thread-self/perf_buffers"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define LOAD(variable)		__atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value)	__atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

#define CHECK(condition)	check(condition, #condition, __FILE__, __LINE__)
#define MUST(call)		must((long)(call), #call, __FILE__, __LINE__)
#define EQUAL(left, right)	equal(left, right, #left, #right, __FILE__, __LINE__)
#define ONE_OF(...)		one_of((const __u64[]){ __VA_ARGS__ }, \
				       ARRAY_SIZE(((const __u64[]){ __VA_ARGS__ })))
#define ERRNOS(...)		((const int[]){ __VA_ARGS__, 0 })

/* For the message of a check that fails. */
static __thread const char *doing = "starting";

static inline void check(bool good, const char *text, const char *file, int line)
{
	if (!good)
		errx(1, "%s: %s:%d: not true: %s", doing, file, line, text);
}

static inline long must(long result, const char *text, const char *file, int line)
{
	if (result == -1)
		err(1, "%s: %s:%d: %s", doing, file, line, text);
	return result;
}

static inline void equal(long left, long right, const char *left_text, const char *right_text,
			 const char *file, int line)
{
	if (left != right)
		errx(1, "%s: %s:%d: %s is %ld, but %s is %ld", doing, file, line, left_text, left,
		     right_text, right);
}

/* A call succeeds, or fails in one of these ways. */
static inline long expect(long result, const int *errnos)
{
	while (result == -1 && *errnos && *errnos != errno)
		errnos++;
	if (result == -1 && !*errnos)
		err(1, "%s: an error that it should not have", doing);
	return result;
}

/* Chance */

static __thread unsigned short chance[3];

static inline void seed_with(__u64 seed)
{
	seed = (seed + 1) * GOLDEN_RATIO >> 16;
	memcpy(chance, &seed, sizeof(chance));
}

static inline __u64 below(__u64 limit)
{
	return erand48(chance) * limit;
}

static inline __u64 one_of(const __u64 *values, size_t nr)
{
	return values[below(nr)];
}

/* The system */

static inline int write_text(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY), result;
	char text[64];
	va_list args;

	if (fd < 0)
		return -1;

	va_start(args, format);
	result = write(fd, text, vsnprintf(text, sizeof(text), format, args));
	va_end(args);
	close(fd);
	return MIN(result, 0);
}

static inline long read_number(const char *path)
{
	int fd = open(path, O_RDONLY);
	char text[32] = "";
	ssize_t size;

	if (fd < 0)
		return -1;

	size = read(fd, text, sizeof(text) - 1);
	close(fd);
	return size < 0 ? -1 : atol(text);
}

struct bytes {
	void	*start;
	size_t	size;
};

/* In a few large reads. The caller frees the bytes. */
static inline int read_all(int fd, struct bytes *bytes)
{
	size_t room = 16 * PAGE;
	ssize_t size;

	*bytes = (struct bytes){ malloc(room) };
	for (;;) {
		size = pread(fd, bytes->start + bytes->size, room - bytes->size, bytes->size);
		if (size <= 0)
			return size;
		bytes->size += size;
		if (bytes->size == room)
			bytes->start = realloc(bytes->start, room *= 2);
	}
}

static inline int read_file(const char *path, struct bytes *bytes)
{
	int fd = open(path, O_RDONLY), result;

	*bytes = (struct bytes){};
	if (fd < 0)
		return -1;

	result = read_all(fd, bytes);
	close(fd);
	return result;
}

static inline void pin(int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	MUST(sched_setaffinity(0, sizeof(set), &set));
}

static inline void set_limit(int resource, rlim_t limit)
{
	MUST(setrlimit(resource, &(struct rlimit){ limit, limit }));
}

static inline void become(uid_t uid, size_t lockable_pages)
{
	set_limit(RLIMIT_MEMLOCK, lockable_pages * PAGE);
	MUST(setgid(uid));
	MUST(setuid(uid));
	MUST(prctl(PR_SET_DUMPABLE, 1));
}

static inline pthread_t start_thread(void *(*function)(void *), uintptr_t argument)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 32 * PAGE);
	EQUAL(pthread_create(&thread, &attr, function, (void *)argument), 0);
	return thread;
}

/* The child's exit status, or 128 plus the signal that killed it. */
static inline int reap(pid_t pid)
{
	int status;

	MUST(waitpid(pid, &status, 0));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline time_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec;
}

static inline int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

static inline void remove_tree(const char *path)
{
	MUST(nftw(path, remove_entry, 20, FTW_DEPTH | FTW_PHYS));
}

/* Pages in all held buffers and their readers' copies. */
static inline long held_pages(void)
{
	struct statfs st;

	MUST(statfs(PERFFS, &st));
	return st.f_blocks - st.f_bfree;
}

/* Events */

static inline long pmu_type(const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/type", name);
	return read_number(path);
}

/* Only root can look it up. */
static inline long numbered_tracepoint(void)
{
	return MUST(read_number("/sys/kernel/tracing/events/syscalls/sys_enter_getpriority/id"));
}

static inline struct perf_event_attr attr_of(__u32 type, __u64 config)
{
	return (struct perf_event_attr){
		.type		= type,
		.size		= sizeof(struct perf_event_attr),
		.config		= config,
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				  (type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0),
		.sample_id_all	= 1,
		.exclude_kernel	= 1,
		.write_backward	= 1,
	};
}

static inline int open_event(struct perf_event_attr attr, pid_t pid, int cpu)
{
	return syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static inline struct perf_event_detach
detach_args(const char *path, __u32 flags, size_t pages, size_t aux_pages)
{
	return (struct perf_event_detach){
		.size		= sizeof(struct perf_event_detach),
		.flags		= flags,
		.data_size	= pages * PAGE,
		.aux_size	= aux_pages * PAGE,
		.path		= (uintptr_t)path,
		.dirfd		= path ? AT_FDCWD : 0,
	};
}

static inline int detach(int event, const char *path, __u32 flags, size_t pages, size_t aux_pages)
{
	struct perf_event_detach args = detach_args(path, flags, pages, aux_pages);

	return ioctl(event, PERF_EVENT_IOC_DETACH, &args);
}

/* What numbered_tracepoint() records of emit(). */
struct numbered {
	struct perf_event_header	header;
	__u64				id;
	__u32				pid, tid;
	__u64				time;
	__u32				raw_size, common[2], nr, pad;
	__u32				hash[2], number[2];
};

static __thread __u64 emitted;

static inline void emit(unsigned int count)
{
	for (; count--; emitted++)
		syscall(SYS_getpriority, (emitted + 1) * GOLDEN_RATIO, emitted);
}

/* Returns the record's number, or -1 for one of another kind. */
static inline __s64 check_record(const struct perf_event_header *header)
{
	const struct numbered *record = (const void *)header;
	__u64 hash, number;

	CHECK(header->type && header->type < PERF_RECORD_MAX);
	CHECK(header->size >= sizeof(*header) && header->size % 8 == 0);
	if (header->type != PERF_RECORD_SAMPLE || header->size != sizeof(*record) ||
	    record->raw_size != sizeof(*record) - offsetof(struct numbered, common))
		return -1;

	memcpy(&hash, record->hash, sizeof(hash));
	memcpy(&number, record->number, sizeof(number));
	EQUAL(hash, (number + 1) * GOLDEN_RATIO);
	return number;
}

/* Images */

static inline struct perf_buffer_control *control(void *image)
{
	return image + PERF_BUFFER_CONTROL_OFFSET;
}

struct ring_copy {
	__u64		head;
	__u64		records;	/* up to the head, if exact */
	bool		exact;
	size_t		size;		/* bytes that are good */
};

/*
 * Copy what the ring has got since the head was @since, newest first. A reader
 * that is @careless takes the head for how far the writer has come.
 */
static inline struct ring_copy
copy_ring(struct perf_event_mmap_page *image, __u64 since, void *to, bool careless)
{
	size_t size = image->data_size, start, first;
	void *ring = (void *)image + image->data_offset;
	struct ring_copy copy;
	__u64 reached;

	copy.head = -LOAD(image->data_head);
	copy.records = LOAD(control(image)->data_records);
	copy.exact = LOAD(control(image)->data_reserve) == copy.head;

	copy.size = MIN(copy.head - since, size);
	start = -copy.head & (size - 1);
	first = MIN(copy.size, size - start);
	memcpy(to, ring + start, first);
	memcpy(to + first, ring, copy.size - first);

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	reached = careless ? -LOAD(image->data_head) : LOAD(control(image)->data_reserve);
	copy.size = MIN(copy.size, size - MIN(reached - copy.head, size));
	return copy;
}

/* The record at *pos, if it is whole. */
static inline void *next_record(void *records, size_t size, size_t *pos)
{
	struct perf_event_header *header = records + *pos;

	if (size - *pos < sizeof(*header) || header->size > size - *pos)
		return NULL;

	CHECK(header->size >= sizeof(*header));
	*pos += header->size;
	return header;
}

/* The numbered records of a ring. */
struct numbers {
	__u64		count, newest, oldest;
	bool		mixed;		/* of several threads, or not in order */
};

static inline struct numbers check_ring(struct perf_event_mmap_page *image)
{
	void *records = malloc(image->data_size);
	struct ring_copy copy = copy_ring(image, 0, records, false);
	struct numbers numbers = {};
	size_t pos = 0, count = 0;
	struct numbered *record;
	__u32 tid = 0;

	for (; (record = next_record(records, copy.size, &pos)); count++) {
		__s64 number = check_record(&record->header);

		if (number < 0)
			continue;
		if (numbers.count++)
			numbers.mixed |= record->tid != tid || number >= numbers.oldest;
		else
			numbers.newest = number;
		numbers.oldest = number;
		tid = record->tid;
	}

	CHECK(count <= copy.records);
	if (copy.size == copy.head) {
		EQUAL(pos, copy.head);
		if (copy.exact)
			EQUAL(count, copy.records);
	}
	free(records);
	return numbers;
}

/* The first of its type. The descriptor has to be sound to its end. */
static inline void *find_desc(void *image, __u32 type)
{
	void *desc = image + control(image)->desc_offset, *found = NULL;
	struct perf_event_header *header;
	size_t pos = 0;

	while ((header = next_record(desc, control(image)->desc_size, &pos))) {
		CHECK(header->type >= PERF_DESC_BUFFER && header->type <= PERF_DESC_PID_NS);
		if (!found && header->type == type)
			found = header;
	}
	EQUAL(pos, control(image)->desc_size);
	return found;
}

/* For a copy, which nothing changes. */
static inline struct numbers check_image(void *image, size_t size)
{
	struct perf_event_mmap_page *page = image;

	CHECK(size >= 3 * PAGE);
	EQUAL(control(image)->magic, PERF_BUFFER_MAGIC);
	EQUAL(control(image)->desc_offset, PAGE + page->data_size + page->aux_size);
	CHECK(control(image)->desc_offset + control(image)->desc_size <= size);
	EQUAL(control(image)->desc_seq % 2, 0);
	CHECK(find_desc(image, PERF_DESC_GAPS));
	return check_ring(image);
}

/* Notes */

struct note {
	__u64		id;		/* of the event */
	__u32		missing;	/* the reason, or: */
	void		*image;
	struct numbers	numbers;
};

/* Takes the next of our notes off @notes, and checks it. */
static inline bool next_note(struct bytes *notes, struct note *note)
{
	while (notes->size) {
		struct elf32_note *header = notes->start;
		void *desc = (void *)(header + 1) + roundup(header->n_namesz, 4);
		size_t size = desc + roundup(header->n_descsz, 4) - notes->start;
		struct perf_note_missing *missing = desc;
		struct perf_desc_event *event;

		CHECK(size <= notes->size);
		notes->start += size;
		notes->size -= size;
		if (strcmp((char *)(header + 1), PERF_NOTE_NAME))
			continue;

		if (header->n_type == PERF_NOTE_MISSING) {
			*note = (struct note){ missing->id, missing->reason };
			CHECK(note->missing && note->missing <= PERF_MISSING_OWNER);
			return true;
		}

		EQUAL(header->n_type, PERF_NOTE_BUFFER);
		*note = (struct note){ .image = desc };
		note->numbers = check_image(desc, header->n_descsz);
		CHECK(!note->numbers.mixed);
		event = find_desc(desc, PERF_DESC_EVENT);
		CHECK(event && find_desc(desc, PERF_DESC_THREAD));
		note->id = event->id;
		return true;
	}
	return false;
}

static inline bool find_note(struct bytes notes, __u64 id, struct note *found)
{
	struct note note;
	int nr = 0;

	while (next_note(&notes, &note)) {
		if (note.id == id && !nr++)
			*found = note;
	}
	CHECK(nr <= 1);
	return nr;
}

/* The thread has emitted @count records: each is there, overwritten, or counted as dropped. */
static inline void check_emitted(struct note *note, __u64 count)
{
	struct perf_event_mmap_page *page = note->image;
	__u64 records = control(page)->data_records, dropped = control(page)->data_dropped;

	EQUAL(records + dropped, count);
	EQUAL(note->numbers.count, MIN(records, page->data_size / sizeof(struct numbered)));
	if (count && !dropped) {
		EQUAL(note->numbers.newest, count - 1);
		EQUAL(note->numbers.oldest, count - note->numbers.count);
	}
}

/* Returns false for a core that ends before its notes do. */
static inline bool notes_of_core(struct bytes core, struct bytes *notes)
{
	struct elf64_phdr *first = core.start + sizeof(struct elf64_hdr);

	if (core.size < sizeof(struct elf64_hdr) + sizeof(*first))
		return false;

	EQUAL(first->p_type, PT_NOTE);
	*notes = (struct bytes){ core.start + first->p_offset, first->p_filesz };
	return first->p_offset + first->p_filesz <= core.size;
}

/* From now on, this process and its children leave cores with notes and no memory. */
static inline void dump_cores_in(const char *directory)
{
	MUST(write_text("/proc/sys/kernel/core_pattern", "%s/core.%%p", directory));
	MUST(write_text("/proc/self/coredump_filter", "0"));
	MUST(write_text("/proc/sys/debug/exception-trace", "0"));
	set_limit(RLIMIT_CORE, RLIM_INFINITY);
}

/* Reads and removes it. The size is 0 if there is none. */
static inline struct bytes take_core(const char *directory, pid_t pid)
{
	struct bytes core;
	char path[64];

	snprintf(path, sizeof(path), "%s/core.%d", directory, pid);
	if (!expect(read_file(path, &core), ERRNOS(ENOENT)))
		MUST(unlink(path));
	return core;
}

#endif
