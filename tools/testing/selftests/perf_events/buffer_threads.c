// SPDX-License-Identifier: GPL-2.0
/*
 * Per-thread buffers: who writes them, how long they last, and who may see them.
 */
#include <linux/hw_breakpoint.h>
#include <sys/sendfile.h>

#include "buffer_thread.h"

#define CORE_PATTERN	"/proc/sys/kernel/core_pattern"
#define THREADS		8
#define ROUNDS		50

FIXTURE(threads) {
	struct scratch	scratch;
	char		core_pattern[256];
};

FIXTURE_VARIANT(threads) {
	__u32	flags;
};

FIXTURE_VARIANT_ADD(threads, pinned) {
	.flags = PINNED,
};

FIXTURE_VARIANT_ADD(threads, pageable) {
	.flags = PAGEABLE,
};

FIXTURE_SETUP(threads)
{
	if (access("/proc/thread-self/perf_buffers", F_OK))
		SKIP(return, "needs CONFIG_PERF_THREADS");

	scratch_enter(_metadata, &self->scratch);
	if (_metadata->exit_code)
		return;

	set_knob(_metadata, &self->scratch, PARANOID, 2);
}

FIXTURE_TEARDOWN_PARENT(threads)
{
	if (*self->core_pattern)
		EXPECT_EQ(0, write_text(CORE_PATTERN, self->core_pattern));
	scratch_leave(_metadata, &self->scratch);
}

struct worker {
	pthread_t	thread;
	long		first;
	pid_t		tid;
	sem_t		done;
};

/* They share a CPU, so each round switches between threads of one parent. */
static void *work(void *data)
{
	struct worker *worker = data;
	long i;

	worker->tid = syscall(SYS_gettid);
	for (i = 0; i < ROUNDS; i++) {
		emit(worker->first + i, worker->first + i + 1);
		usleep(100);
	}
	sem_post(&worker->done);
	pause();
	return NULL;
}

static void start_workers(struct __test_metadata *_metadata, struct worker *workers, int nr)
{
	int i;

	for (i = 0; i < nr; i++) {
		workers[i].first = 1000 * (i + 1);
		sem_init(&workers[i].done, 0, 0);
		ASSERT_EQ(0, pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	}
	for (i = 0; i < nr; i++)
		ASSERT_EQ(0, sem_wait(&workers[i].done));
}

TEST_F(threads, each_writes_only_its_own)
{
	struct worker workers[THREADS];
	pid_t child;
	int i;

	record_threads(_metadata, numbered_attr(0), 0, variant->flags);
	emit(0, 3);
	start_workers(_metadata, workers, THREADS);

	child = spawn(_metadata);
	if (!child) {
		emit(10, 15);
		raise(SIGSTOP);
	}
	wait_stopped(_metadata, child);
	unpin_buffers(_metadata);
	emit(3, 5);

	expect_thread(_metadata, getpid(), 0, 5);
	expect_thread(_metadata, child, 10, 15);
	for (i = 0; i < THREADS; i++) {
		expect_thread(_metadata, workers[i].tid, workers[i].first,
			      workers[i].first + ROUNDS);
		EXPECT_EQ(variant->flags == PAGEABLE,
			  thread_desc(_metadata, workers[i].tid).unpinned > 0);
	}
	end_child(_metadata, child);
}

TEST_F(threads, outlives_the_first_and_is_freed_with_the_last)
{
	long before = held_pages();
	pid_t first, second;
	int fds[2];

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	ASSERT_EQ(0, pipe(fds));

	first = spawn(_metadata);
	if (!first) {
		record_threads(_metadata, numbered_attr(0), 0, variant->flags);
		second = fork();
		if (second)
			_exit(write(fds[1], &second, sizeof(second)) < 0);

		/* Once the first is gone, a third. */
		raise(SIGSTOP);
		second = spawn(_metadata);
		if (!second) {
			emit(7, 9);
			raise(SIGSTOP);
		}
		wait_stopped(_metadata, second);
		expect_thread(_metadata, second, 7, 9);
		end_child(_metadata, second);
		emit(1, 4);
		raise(SIGSTOP);
	}
	ASSERT_EQ(sizeof(second), read(fds[0], &second, sizeof(second)));
	ASSERT_EQ(0, reap(first));
	wait_stopped(_metadata, second);
	resume(_metadata, second);

	expect_thread(_metadata, second, 1, 4);
	EXPECT_EQ(before + 1 + (variant->flags == PINNED ? THREAD_PAGES : 0), held_pages());
	end_child(_metadata, second);
	EXPECT_TRUE(EVENTUALLY(held_pages() == before));
}

/* What the cases exec: this program, before its harness starts. */
static void __attribute__((constructor)) after_exec(int argc, char **argv)
{
	if (!strcmp(argv[0], "after_exec")) {
		emit(100, 102);
		raise(SIGSTOP);
		_exit(0);
	}
}

static void copy_self(struct __test_metadata *_metadata, const char *path, mode_t mode)
{
	int from = open_path(_metadata, "/proc/self/exe", O_RDONLY), to = creat(path, 0700);

	ASSERT_EQ(size_of(from), sendfile(to, from, NULL, size_of(from)));
	ASSERT_EQ(0, fchmod(to, mode));
	close(to);
	close(from);
}

static pid_t exec_as_user(struct __test_metadata *_metadata, __u32 flags, const char *path)
{
	pid_t child = spawn(_metadata);

	if (!child) {
		become_user(_metadata, USER, 64);
		record_threads(_metadata, numbered_attr(0), 0, flags);
		emit(0, 5);
		execl(path, "after_exec", NULL);
		_exit(1);
	}
	wait_stopped(_metadata, child);
	return child;
}

TEST_F(threads, exec_starts_afresh_unless_it_gains_privilege)
{
	long before = held_pages();
	pid_t child;

	copy_self(_metadata, "plain", 0755);
	child = exec_as_user(_metadata, variant->flags, "./plain");
	expect_thread(_metadata, child, 100, 102);
	EXPECT_STREQ("plain", thread_desc(_metadata, child).comm);
	end_child(_metadata, child);

	copy_self(_metadata, "setuid", 04755);
	child = exec_as_user(_metadata, variant->flags, "./setuid");
	EXPECT_EQ(0, read_notes(_metadata, child).nr);
	EXPECT_TRUE(EVENTUALLY(held_pages() == before));
	end_child(_metadata, child);

	copy_self(_metadata, "unreadable", 0111);
	child = exec_as_user(_metadata, variant->flags, "./unreadable");
	EXPECT_EQ(0, read_notes(_metadata, child).nr);
	end_child(_metadata, child);
}

/* There is room for the event and three buffers. */
TEST_F(threads, over_the_limit)
{
	struct worker workers[THREADS];
	int i, untraced = 0;

	become_user(_metadata, USER, 1 + 3 * THREAD_PAGES);
	record_threads(_metadata, numbered_attr(0), 0, variant->flags);
	start_workers(_metadata, workers, THREADS);

	for (i = 0; i < THREADS; i++) {
		struct notes notes = read_notes(_metadata, workers[i].tid);

		ASSERT_EQ(1, notes.nr);
		untraced += notes.missing == PERF_MISSING_LIMIT;
	}
	EXPECT_EQ(variant->flags == PAGEABLE ? 0 : THREADS - 2, untraced);
	EXPECT_EQ(untraced, thread_desc(_metadata, getpid()).untraced);
}

static struct perf_event_attr kernel_attr(void)
{
	struct perf_event_attr attr = quiet_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);

	attr.sample_type |= PERF_SAMPLE_IP;
	attr.exclude_kernel = 0;
	return attr;
}

/* A stopped process of USER. With @attr, it has recorded that by itself. */
static pid_t start_user(struct __test_metadata *_metadata, const struct perf_event_attr *attr,
			__u32 flags)
{
	struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	pid_t child = spawn(_metadata);

	if (!child) {
		ASSERT_EQ(0, setrlimit(RLIMIT_CORE, &unlimited));
		become_user(_metadata, USER, 64);
		if (attr)
			record_threads(_metadata, *attr, 0, flags);
		raise(SIGSTOP);
		emit(0, 3);
		raise(SIGSTOP);
		abort();
	}
	wait_stopped(_metadata, child);
	return child;
}

/* What a new process of @uid finds in the file: an errno, 100 + why it is missing, or 0. */
static int peek_as(struct __test_metadata *_metadata, uid_t uid, pid_t pid)
{
	pid_t child = spawn(_metadata);
	struct notes notes;

	if (child)
		return reap(child);

	become_user(_metadata, uid, 64);
	if (open_notes(pid) < 0)
		_exit(errno);
	notes = read_notes(_metadata, pid);
	_exit(!notes.nr ? ENODATA : notes.missing ? 100 + notes.missing : 0);
}

/* Let a process from start_user() go on to its end. */
static struct notes notes_of_core(struct __test_metadata *_metadata, char *saved, pid_t pid)
{
	struct notes notes;
	char path[32];
	void *core;
	int fd;

	if (!*saved)
		ASSERT_EQ(0, read_text(CORE_PATTERN, saved, 256));
	ASSERT_EQ(0, write_text(CORE_PATTERN, "core.%p"));
	ASSERT_EQ(0, chmod(".", 0777));
	ASSERT_EQ(0, kill(pid, SIGCONT));
	ASSERT_EQ(128 + SIGABRT, reap(pid));

	snprintf(path, sizeof(path), "core.%d", pid);
	fd = open_path(_metadata, path, O_RDONLY);
	core = map(fd, 0, size_of(fd));
	ASSERT_ERRNO(0, core);

	/* The notes are the first segment. */
	if (sizeof(long) == 8) {
		struct elf64_phdr *phdr = core + ((struct elf64_hdr *)core)->e_phoff;

		notes = parse_notes(_metadata, core + phdr->p_offset, phdr->p_filesz);
	} else {
		struct elf32_phdr *phdr = core + ((struct elf32_hdr *)core)->e_phoff;

		notes = parse_notes(_metadata, core + phdr->p_offset, phdr->p_filesz);
	}
	close(fd);
	return notes;
}

TEST_F(threads, own_events_are_for_those_who_may_ptrace)
{
	struct perf_event_attr attr = numbered_attr(0);
	pid_t pid = start_user(_metadata, &attr, variant->flags);
	struct notes notes;

	resume(_metadata, pid);
	EXPECT_EQ(0, peek_as(_metadata, USER, pid));
	EXPECT_EQ(EACCES, peek_as(_metadata, STRANGER, pid));

	notes = notes_of_core(_metadata, self->core_pattern, pid);
	ASSERT_EQ(1, notes.nr);
	ASSERT_EQ(0, notes.missing);
	expect_image(_metadata, notes.image, 0, 3);
}

TEST_F(threads, events_of_root_stay_with_root)
{
	pid_t pid = start_user(_metadata, NULL, 0);

	record_threads(_metadata, numbered_attr(0), pid, variant->flags);
	resume(_metadata, pid);

	expect_thread(_metadata, pid, 0, 3);
	EXPECT_EQ(ENODATA, peek_as(_metadata, USER, pid));
	EXPECT_EQ(PERF_MISSING_OWNER, notes_of_core(_metadata, self->core_pattern, pid).missing);
}

TEST_F(threads, ending_them_frees_a_watchpoint)
{
	struct perf_event_attr attr = quiet_attr(PERF_TYPE_BREAKPOINT, 0);
	pid_t pid = start_user(_metadata, NULL, 0);
	int notes = open_notes(pid), nr = 0, event;

	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = (uintptr_t)&nr;
	attr.bp_len = sizeof(nr);
	attr.sample_period = 1;
	for (; (event = syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0)) >= 0; nr++) {
		ASSERT_ERRNO(0, detach_threads(event, variant->flags, 0));
		close(event);
	}
	ASSERT_EQ(ENOSPC, errno);

	EXPECT_EQ(nr, ioctl(notes, PERF_THREAD_IOC_END));
	EXPECT_EQ(0, read_notes(_metadata, pid).nr);
	EXPECT_TRUE(EVENTUALLY(syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0) >= 0));
	EXPECT_EQ(0, ioctl(notes, PERF_THREAD_IOC_END));
	end_child(_metadata, pid);
	EXPECT_ERRNO(ESRCH, ioctl(notes, PERF_THREAD_IOC_END));
}

TEST_F(threads, a_thread_stops_its_own)
{
	record_threads(_metadata, numbered_attr(0), 0, variant->flags);
	emit(0, 3);
	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_DISABLE));
	emit(100, 103);
	EXPECT_EQ(PERF_BUFFER_STATE_STOPPED, control(read_notes(_metadata, getpid()).image)->state);
	ASSERT_EQ(0, prctl(PR_TASK_PERF_EVENTS_ENABLE));
	emit(3, 5);
	expect_thread(_metadata, getpid(), 0, 5);
}

TEST_F(threads, kernel_mode_stays_out_of_cores)
{
	struct perf_event_attr attr = kernel_attr();
	pid_t pid;

	if (variant->flags == PAGEABLE) {
		int event = open_event(_metadata, attr, 0, -1);

		EXPECT_ERRNO(EINVAL, detach_threads(event, PAGEABLE, 0));
		return;
	}

	set_knob(_metadata, &self->scratch, PARANOID, 1);
	pid = start_user(_metadata, &attr, PINNED);
	resume(_metadata, pid);
	EXPECT_EQ(0, peek_as(_metadata, USER, pid));

	set_knob(_metadata, &self->scratch, PARANOID, 2);
	EXPECT_EQ(100 + PERF_MISSING_PRIVILEGED, peek_as(_metadata, USER, pid));

	set_knob(_metadata, &self->scratch, PARANOID, 1);
	EXPECT_EQ(PERF_MISSING_PRIVILEGED,
		  notes_of_core(_metadata, self->core_pattern, pid).missing);
}

TEST_F(threads, addresses_of_bpf_programs_stay_out_of_cores)
{
	struct perf_event_attr attr = dummy_attr();
	pid_t pid;

	attr.ksymbol = 1;
	pid = start_user(_metadata, &attr, variant->flags);
	resume(_metadata, pid);
	EXPECT_EQ(PERF_MISSING_PRIVILEGED,
		  notes_of_core(_metadata, self->core_pattern, pid).missing);
}

TEST_F(threads, refuses_what_cannot_work)
{
	struct perf_event_detach args = detach_args(BUFFER, PAGE, variant->flags);
	struct perf_event_attr attr = dummy_attr();
	int event = open_event(_metadata, attr, 0, -1), other;
	__u32 flags = variant->flags;
	long before = held_pages();
	pid_t child;

	EXPECT_ERRNO(EINVAL, ioctl(event, PERF_EVENT_IOC_DETACH, &args));
	EXPECT_ERRNO(EINVAL, detach_threads(event, PERF_DETACH_PAGEABLE, 0));
	EXPECT_ERRNO(EINVAL, detach_threads(event, flags | PERF_BUFFER_KEEP_OLDEST, 0));
	EXPECT_ERRNO(EINVAL, detach_threads(event, flags | PERF_BUFFER_SURVIVE, 0));
	EXPECT_ERRNO(EINVAL, detach_threads(event, flags | PERF_DETACH_JOIN, 0));
	EXPECT_ERRNO(EOPNOTSUPP, detach_threads(event, flags, PAGE));
	EXPECT_ERRNO(EINVAL, detach_threads(open_event(_metadata, attr, 0, test_cpu), flags, 0));

	other = syscall(SYS_perf_event_open, &attr, 0, -1, event, 0);
	EXPECT_ERRNO(EINVAL, detach_threads(other, flags, 0));

	other = open_event(_metadata, attr, 0, -1);
	ASSERT_ERRNO(0, map(other, 0, 2 * PAGE));
	EXPECT_ERRNO(EBUSY, detach_threads(other, flags, 0));

	attr.inherit = 1;
	other = open_event(_metadata, attr, 0, -1);
	child = spawn(_metadata);
	if (!child)
		pause();
	EXPECT_ERRNO(EBUSY, detach_threads(other, flags, 0));
	end_child(_metadata, child);

	attr.write_backward = 0;
	EXPECT_ERRNO(EINVAL, detach_threads(open_event(_metadata, attr, 0, -1), flags, 0));
	EXPECT_EQ(before, held_pages());

	/* None of that has spoilt the event. Once it has buffers, it takes no other. */
	ASSERT_ERRNO(0, detach_threads(event, flags, 0));
	other = open_event(_metadata, dummy_attr(), 0, -1);
	EXPECT_ERRNO(EBUSY, detach_threads(event, flags, 0));
	EXPECT_ERRNO(EBUSY, detach(event, BUFFER, PAGE, 0));
	EXPECT_ERRNO(EBUSY, map(event, 0, 2 * PAGE));
	EXPECT_ERRNO(EBUSY, ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, other));
	EXPECT_ERRNO(EBUSY, ioctl(other, PERF_EVENT_IOC_SET_OUTPUT, event));
	EXPECT_ERRNO(EBUSY, ioctl(event, PERF_EVENT_IOC_PAUSE_OUTPUT, 1));
}

/* The tracepoint fires after the sleep, when a pageable buffer has not come back yet. */
TEST_F(threads, a_record_is_kept_or_counted)
{
	struct perf_event_attr attr = numbered_attr(0);
	struct perf_buffer_control *counts;
	pid_t sleeper;

	attr.config = read_number("tracefs/events/syscalls/sys_exit_clock_nanosleep/id");
	record_threads(_metadata, attr, 0, variant->flags);
	sleeper = spawn(_metadata);
	if (!sleeper)
		_exit(sleep(1000));
	ASSERT_TRUE(EVENTUALLY(is_asleep(sleeper)));
	unpin_buffers(_metadata);

	ASSERT_EQ(0, kill(sleeper, SIGSTOP));
	wait_stopped(_metadata, sleeper);
	counts = control(read_notes(_metadata, sleeper).image);
	EXPECT_EQ(variant->flags == PINNED, counts->data_records);
	EXPECT_EQ(variant->flags == PAGEABLE, counts->data_dropped);
	end_child(_metadata, sleeper);
}

TEST_F(threads, remove_on_exec_frees_the_buffer)
{
	struct perf_event_attr attr = numbered_attr(0);
	long before = held_pages();
	pid_t child = spawn(_metadata);

	if (!child) {
		attr.remove_on_exec = 1;
		record_threads(_metadata, attr, 0, variant->flags);
		execl("/proc/self/exe", "after_exec", NULL);
	}
	wait_stopped(_metadata, child);
	EXPECT_EQ(0, read_notes(_metadata, child).nr);
	EXPECT_TRUE(EVENTUALLY(held_pages() == before));
	end_child(_metadata, child);
}

/* Another event leaves its bytes where the record of the system call is put together. */
TEST_F(threads, padding_is_zero)
{
	struct perf_event_attr attr = numbered_attr(0);
	struct sample *sample = malloc(PAGE);
	size_t i;

	record_threads(_metadata, attr, 0, variant->flags);
	attr.config = read_number("tracefs/events/raw_syscalls/sys_exit/id");
	attr.exclude_kernel = 0;
	open_event(_metadata, attr, 0, -1);

	syscall(-1);
	emit(0, 1);

	ASSERT_EQ(sizeof(*sample),
		  copy_ring(read_notes(_metadata, getpid()).image, 0, sample).size);
	for (i = offsetof(struct raw_syscall, nr) + sizeof(int);
	     i < offsetof(struct raw_syscall, number); i++)
		EXPECT_EQ(0, sample->raw[i]);
}

static void *exec_from_thread(void *data)
{
	execl("/proc/self/exe", "after_exec", NULL);
	return NULL;
}

TEST_F(threads, reading_races_with_fork_exec_and_exit)
{
	long before = held_pages();
	pid_t racer = spawn(_metadata);
	int i, status;

	for (i = 0; !racer && i < 20; i++) {
		pid_t child;

		if (!i) {
			record_threads(_metadata, numbered_attr(0), 0, variant->flags);
			record_threads(_metadata, numbered_attr(1), 0, variant->flags);
		}

		child = spawn(_metadata);
		if (!child) {
			pthread_t thread;

			pin(other_cpu);
			pthread_create(&thread, NULL, exec_from_thread, NULL);
			for (;;)
				emit(0, 100);
		}

		do {
			close(open_notes(child));
		} while (!waitpid(child, &status, WNOHANG | WUNTRACED));
		ASSERT_TRUE(WIFSTOPPED(status));
		ASSERT_EQ(2, read_notes(_metadata, child).nr);

		kill(child, SIGKILL);
		do {
			close(open_notes(child));
		} while (!waitpid(child, &status, WNOHANG));
	}
	if (!racer)
		_exit(0);

	ASSERT_EQ(0, reap(racer));
	EXPECT_TRUE(EVENTUALLY(held_pages() == before));
}

TEST_HARNESS_MAIN
