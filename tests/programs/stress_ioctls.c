// SPDX-License-Identifier: GPL-2.0
/*
 * stress_ioctls SEED ROUNDS SECONDS: call PERF_EVENT_IOC_DETACH with mutated
 * arguments and attributes, and what a buffer's file has with wild ones; that many
 * times or, with 0, for that long. Prints how often each error came.
 *
 * What is malformed has to be refused, and leave the event as it was. What is
 * accepted has to give the buffer that was asked for.
 */
#include "stress.h"

#include <limits.h>

#define LOG		PERFFS "/ioctls"
#define BATCH		50
#define MAX_SIZE	0x40000000
#define NR_ERRNOS	256
#define SLOWEST		NR_ERRNOS	/* in the results: the longest round, in ms */

static __u64 *results;	/* by errno; shared */
static long tracepoint, pt;
static void *edge;		/* two pages in front of it can be written, and none behind */
static int log_fd, file_fd;

static long count(long result, const int *errnos)
{
	results[expect(result, errnos) == -1 ? errno : 0]++;
	return result;
}

static __u64 mutated(__u64 value, int bits)
{
	__u64 bit = 1UL << below(bits);

	return ONE_OF(value ^ bit, value ^ bit, bit, bit - 1, -bit, value + 1, value - 1, value * 3,
		      0, -1, below(1UL << 32) << 32 | below(1UL << 32));
}

static __u64 wild_pointer(void)
{
	return ONE_OF(0, 1, (uintptr_t)edge, (uintptr_t)edge - 1, 1UL << 47,
		      0xffffffff81000000, -1);
}

/* None leads out of what this program has made, but to a place that takes no buffer. */
static __u64 any_path(void)
{
	static const char *const paths[] = {
		"", ".", "..", "new/", "old", "old/", "old/new", "none/new", "./new", LOG "/new",
		"/tmp/new", PERFFS "/mce/new", PERFFS "/mce/cpu0", PERFFS "/mce",
	};
	static char long_path[2 * PATH_MAX];

	if (below(4))
		return (uintptr_t)paths[below(ARRAY_SIZE(paths))];
	if (below(2))
		return wild_pointer();

	memset(long_path, 'x', sizeof(long_path));
	long_path[ONE_OF(NAME_MAX + 1, PATH_MAX - 1, PATH_MAX, PATH_MAX + 1)] = 0;
	return (uintptr_t)long_path;
}

static void mutate(struct perf_event_detach *args, int event)
{
	switch (below(9)) {
	case 0:
		args->size = below(2) ? mutated(args->size, 32) : below(PAGE + 2);
		break;
	case 1:
		args->flags = mutated(args->flags, 32);
		break;
	case 2:
		args->flags ^= ONE_OF(PERF_BUFFER_KEEP_OLDEST, PERF_BUFFER_SURVIVE,
				      PERF_DETACH_JOIN, PERF_DETACH_THREADS, PERF_DETACH_PAGEABLE);
		break;
	case 3:
		args->data_size = mutated(args->data_size, 64);
		break;
	case 4:
		args->aux_size = mutated(args->aux_size, 64);
		break;
	case 5:
		args->path = any_path();
		break;
	case 6:
		args->dirfd = ONE_OF(AT_FDCWD, 0, -1, INT_MAX, INT_MIN, event, log_fd, file_fd);
		break;
	case 7:
		args->__reserved = mutated(0, 32);
		break;
	case 8:
		args->id = mutated(0, 64);
	}
}

static bool is_ring_size(__u64 size)
{
	return size >= PAGE && size <= MAX_SIZE && powerof2(size);
}

/* By the manual alone. */
static bool is_malformed(const struct perf_event_detach *args)
{
	if (args->size < PERF_EVENT_DETACH_SIZE_VER0 || args->size > PAGE || args->__reserved)
		return true;
	if (args->flags == PERF_DETACH_JOIN)
		return args->data_size || args->aux_size;
	if (args->size >= sizeof(*args) && args->id)
		return true;
	if (!is_ring_size(args->data_size) || (args->aux_size && !is_ring_size(args->aux_size)))
		return true;
	if (args->flags & PERF_DETACH_THREADS)
		return args->flags & ~PAGEABLE || args->path || args->dirfd;
	return args->flags & ~(PERF_BUFFER_KEEP_OLDEST | PERF_BUFFER_SURVIVE | PERF_BUFFER_FREEZES);
}

static void check_sizes(struct perf_event_mmap_page *image, const struct perf_event_detach *args)
{
	EQUAL(image->data_size, args->data_size);
	EQUAL(image->aux_size, args->aux_size);
}

static void check_accepted(int event, const struct perf_event_detach *args)
{
	struct bytes bytes = {};
	struct note note = {};
	__u64 id;

	if (args->flags & PERF_DETACH_THREADS) {
		MUST(ioctl(event, PERF_EVENT_IOC_ID, &id));
		if (!expect(read_file(OWN_NOTES, &bytes), ERRNOS(EPERM, ENOMEM))) {
			CHECK(find_note(bytes, id, &note));
			if (note.image)
				check_sizes(note.image, args);
		}
	} else if (args->flags != PERF_DETACH_JOIN) {
		int fd = MUST(open("new", O_RDONLY));
		void *image = (void *)MUST(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));

		check_sizes(image, args);
		EQUAL(control(image)->flags, args->flags);
		munmap(image, PAGE);
		close(fd);
		MUST(unlink("new"));
	}
	free(bytes.start);
}

static void mutate_attr(struct perf_event_attr *attr)
{
	__u64 *bits = (void *)attr + offsetof(struct perf_event_attr, wakeup_events) - 8;

	if (below(2))
		*bits ^= 1UL << below(40);
	else
		attr->sample_type ^= 1UL << below(25);
	attr->wakeup_watermark = mutated(0, 32);
}

static void try_detach(void)
{
	bool aux = !below(4), odd_event = !below(4), odd_end = !below(16), cut = !below(32);
	struct perf_event_attr attr = aux ? attr_of(pt, 0) :
					    attr_of(PERF_TYPE_TRACEPOINT, tracepoint);
	struct perf_event_detach args = detach_args("new", 0, 1, aux), *placed;
	int event;

	if (odd_event)
		mutate_attr(&attr);
	event = open_event(attr, 0, -1);
	if (event < 0) {
		CHECK(odd_event || aux);	/* a thread has one PT event at a time */
		return;
	}

	if (!below(3))
		args = detach_args(NULL, ONE_OF(PINNED, PAGEABLE), 1, aux);
	else if (!below(3))
		args = detach_args("old", PERF_DETACH_JOIN, 0, 0);
	for (int i = odd_event ? 0 : 1 + below(2); i; i--)
		mutate(&args, event);

	memset(edge - 2 * PAGE, 0, 2 * PAGE);
	placed = cut ? edge - below(PERF_EVENT_DETACH_SIZE_VER0) : edge - 2 * PAGE;
	memcpy(placed, &args, MIN(sizeof(args), edge - (void *)placed));
	odd_end &= !cut && args.size > sizeof(args) && args.size <= PAGE;
	if (odd_end)
		((char *)placed)[sizeof(args) + below(args.size - sizeof(args))] = 1;

	if (!count(ioctl(event, PERF_EVENT_IOC_DETACH, placed),
		   ERRNOS(EINVAL, E2BIG, EFAULT, EOPNOTSUPP, EXDEV, EEXIST, ENOENT, EACCES, ENOTDIR,
			  EISDIR, ENAMETOOLONG, EBADF, EPERM, ENOMEM, ENOSPC))) {
		CHECK(!cut && !odd_end && !is_malformed(&args));
		check_accepted(event, &args);
	} else if (!odd_event && !expect(detach(event, "new", 0, 1, aux), ERRNOS(EPERM, ENOMEM))) {
		MUST(unlink("new"));
	}
	close(event);
}

static void try_file(void)
{
	__u64 request = ONE_OF(PERF_BUFFER_IOC_SET_CURSOR, PERF_BUFFER_IOC_STREAM,
				  PERF_BUFFER_IOC_STOP, PERF_BUFFER_IOC_START,
				  PERF_BUFFER_IOC_REATTACH, PERF_BUFFER_IOC_FORGET);
	__u64 value = mutated(0, 64);
	int fd = MUST(open("old", ONE_OF(O_RDONLY, O_RDWR) | O_NONBLOCK));
	size_t size = MUST(lseek(fd, 0, SEEK_END)), length = mutated(PAGE, 24);
	__u64 offset = below(2) ? mutated(size, 64) : below(size / PAGE + 2) * PAGE;
	long result;

	/* All but the type, which keeps it from being some other file's request. */
	if (!below(4))
		request ^= 1UL << ONE_OF(below(8), 16 + below(16));
	result = count(ioctl(fd, request, below(4) ? (uintptr_t)&value : wild_pointer()),
		       request == PERF_BUFFER_IOC_FORGET ? ERRNOS(EBADF, EINVAL) :
							   ERRNOS(ENOTTY, EFAULT, EBADF, ENOENT));
	if (result > 0)
		close(result);

	result = count((long)mmap(NULL, length, below(8), below(3) ? MAP_SHARED : MAP_PRIVATE,
				  fd, offset),
		       ERRNOS(EINVAL, EACCES, EPERM, ENOMEM, EOVERFLOW));
	if (result != -1) {
		CHECK(offset < size && length <= size - offset);
		EQUAL(mprotect((void *)result, length, PROT_WRITE), -1);
		munmap((void *)result, length);
	}

	emit(below(20));
	result = count(pread(fd, edge - below(2 * PAGE), below(2) ? length : below(200), offset),
		       ERRNOS(EINVAL, EFAULT, EMSGSIZE, EAGAIN, EPERM, ENOMEM));
	CHECK(result <= (long)(2 * PAGE));
	close(fd);
}

/* Such a sample has no dyn_size, which would land on the header of the record before. */
static void sample_no_stack(void)
{
	struct perf_event_attr attr = attr_of(PERF_TYPE_TRACEPOINT, tracepoint);
	struct bytes image;
	int event;

	doing = "sampling 0 bytes of user stack";
	attr.sample_type |= PERF_SAMPLE_STACK_USER;
	event = MUST(open_event(attr, 0, -1));
	MUST(detach(event, "new", 0, 1, 0));
	emit(2);
	MUST(read_file("new", &image));
	check_image(image.start, image.size);
	EQUAL(control(image.start)->data_records, 2);
	MUST(unlink("new"));
	close(event);
}

/* In a process of its own, as a thread keeps its buffers. */
static __u64 milliseconds(void)
{
	struct timespec time;

	MUST(clock_gettime(CLOCK_MONOTONIC, &time));
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void run_batch(void)
{
	int event;

	if (below(8))
		become(USER, 2048);

	event = MUST(open_event(attr_of(PERF_TYPE_TRACEPOINT, tracepoint), 0, -1));
	MUST(detach(event, "old", 0, 1, 0));
	file_fd = MUST(open("old", O_RDONLY));

	for (int i = 0; i < BATCH; i++) {
		__u64 start = milliseconds();

		doing = "detaching";
		try_detach();
		doing = "using a file";
		try_file();
		if (milliseconds() - start > results[SLOWEST])
			results[SLOWEST] = milliseconds() - start;
	}
	MUST(unlink("old"));
}

int main(int argc, char **argv)
{
	long rounds, done = 0;
	time_t end;

	if (argc != 4)
		errx(2, "usage: stress_ioctls SEED ROUNDS SECONDS");
	rounds = atol(argv[2]);
	end = now() + atol(argv[3]);
	tracepoint = numbered_tracepoint();
	pt = MUST(pmu_type("intel_pt"));

	results = (void *)MUST(mmap(NULL, (SLOWEST + 1) * sizeof(*results), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	edge = (void *)MUST(mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) + 2 * PAGE;
	MUST(mprotect(edge, PAGE, PROT_NONE));

	umask(0);
	MUST(mkdir(LOG, 0777));
	MUST(chdir(LOG));
	log_fd = MUST(open(".", O_RDONLY));
	MUST(open_event(attr_of(PERF_TYPE_TRACEPOINT, tracepoint), 0, -1));
	sample_no_stack();

	do {
		pid_t pid = MUST(fork());

		if (!pid) {
			seed_with((__u64)atol(argv[1]) << 32 | done);
			run_batch();
			_exit(0);
		}
		EQUAL(reap(pid), 0);
		done += BATCH;
	} while (rounds ? done < rounds : now() < end);

	MUST(rmdir(LOG));
	printf("slowest %llu\n", results[SLOWEST]);
	for (int error = 0; error < NR_ERRNOS; error++) {
		if (results[error])
			printf("%s %llu\n", error ? strerrorname_np(error) : "accepted",
			       results[error]);
	}
	return 0;
}
