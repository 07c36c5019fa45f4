// SPDX-License-Identifier: GPL-2.0
/*
 * stress_races SEED OPERATIONS SECONDS MODULE: do all that can be done to held
 * buffers at once, until that many operations are done or, with 0 of them, for
 * that long. Prints for each kind how many succeeded and how many were refused.
 *
 * Workers of three users fight over a few names in perffs. Each also keeps a
 * family: a process with per-thread buffers, which forks, execs and crashes.
 * Chores change the machine meanwhile. For a suspend, it asks on the console.
 *
 * Every error has to be one that the call may have, and all that is read has to
 * be sound. MODULE is a copy of test_perf_buffer.ko.
 */
#include "stress.h"

#include <dirent.h>
#include <poll.h>
#include <sys/mount.h>

#define CPUS		4
#define NR_WORKERS	12
#define NR_SLOTS	6
#define SHARED_FD	100
#define SUSPEND_EVERY	50000
#define OVERTIME	100000	/* operations in which every kind has to succeed */

#define LOG		PERFFS "/races"
#define SCRATCH		"/tmp/races"
#define MOUNT		SCRATCH "/mount"
#define RECORDER	"/sys/module/perfbuf/parameters/pt"
#define INJECTOR	"/sys/kernel/debug/mce-inject/"
#define MODULE		"test_perf_buffer"

enum kind {
	OPEN_EVENT, CLOSE_EVENT, CREATE, JOIN, REDIRECT, REATTACH, SWITCH_EVENT, STOP_START, WRITE,
	FEED_MODULE, OPEN_FILE, MAP, MAP_EVENT, UNMAP, READ_MAPPING, READ_STREAM, SNAPSHOT, CHMOD,
	RENAME, UNLINK, DETACH_PINNED, DETACH_PAGEABLE, DETACH_OTHER, READ_OWN, READ_OTHER,
	READ_UNPINNED, THREAD, FORK, EXEC, CORE_DUMP, SIGNAL, KILL_WORKER, HOTPLUG, SUSPEND, UMOUNT,
	UNLOAD, LEND_PT, RESTART_PT, MCE_STORM, RECLAIM, NR_KINDS
};

static const char *const kind_names[NR_KINDS] = {
	"open-event", "close-event", "create", "join", "redirect", "reattach", "enable-disable",
	"stop-start", "write", "write-by-module", "open-file", "map", "map-event", "unmap",
	"read-mapping", "read-stream", "snapshot", "chmod", "rename", "unlink", "detach-pinned",
	"detach-pageable", "detach-in-other", "read-own-thread", "read-other-thread",
	"read-unpinned", "thread", "fork", "exec", "core-dump", "signal-family", "kill-worker",
	"hotplug", "suspend", "umount", "module-unload", "lend-pt", "restart-pt", "mce-storm",
	"reclaim",
};

static struct shared {
	__u64		total, done[NR_KINDS], refused[NR_KINDS];
	pid_t		workers[NR_WORKERS], families[NR_WORKERS];
	long		tracepoint, pt, bts;
	long		replay;		/* the module's PMU, or 0 while it is to be left alone */
	bool		borrow_pt, stop, failed;
} *shared;

static void tally(enum kind kind, bool done)
{
	__atomic_fetch_add(&(done ? shared->done : shared->refused)[kind], 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&shared->total, 1, __ATOMIC_RELAXED);
}

static long count(enum kind kind, long result, const int *errnos)
{
	doing = kind_names[kind];
	tally(kind, expect(result, errnos) != -1);
	return result;
}

#define COUNT(kind, call, ...)	count(kind, (long)(call), ERRNOS(__VA_ARGS__))

/* A process that is well ends by _exit() or a signal. */
static void note_failure(void)
{
	STORE(shared->failed, true);
}

static bool running(void)
{
	return !LOAD(shared->stop) && !LOAD(shared->failed);
}

static size_t ring_pages(void)
{
	return ONE_OF(1, 1, 1, 2, 4);
}

static bool has_aux(struct perf_event_attr attr)
{
	return attr.type >= PERF_TYPE_MAX;
}

static struct perf_event_attr any_attr(void)
{
	struct perf_event_attr attr = attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	long replay = LOAD(shared->replay);

	switch (below(8)) {
	case 0:
		attr.config = PERF_COUNT_SW_PAGE_FAULTS;
		return attr;
	case 1:
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.sample_period = 10 * 1000 * 1000;
		return attr;
	case 2:
		attr.task = 1;
		attr.comm = 1;
		attr.context_switch = below(2);
		return attr;
	case 3:
		return replay ? attr_of(replay, 0) : attr;
	case 4:
		if (!LOAD(shared->borrow_pt))
			return attr;
		return attr_of(below(4) ? shared->pt : shared->bts, 0);
	}
	return attr_of(PERF_TYPE_TRACEPOINT, shared->tracepoint);
}

static int try_event(struct perf_event_attr attr, pid_t pid, int cpu)
{
	return COUNT(OPEN_EVENT, open_event(attr, pid, cpu), ENODEV, ESRCH, EACCES, EBUSY, ENOENT);
}

static void check_notes(struct bytes notes)
{
	struct perf_desc_thread *thread;
	struct note note = {};

	while (next_note(&notes, &note)) {
		thread = note.image ? find_desc(note.image, PERF_DESC_THREAD) : NULL;
		if (thread && !(thread->flags & PERF_DESC_THREAD_PINNED))
			tally(READ_UNPINNED, true);
	}
}

/* Families */

static __u64 family_event;	/* the id of the one that records emit(), or 0 */

static __u64 record_threads(struct perf_event_attr attr, pid_t pid)
{
	__u32 flags = ONE_OF(PINNED, PAGEABLE);
	__u64 id = 0;
	int event, err;

	attr.inherit = 1;
	event = try_event(attr, pid, -1);
	if (event < 0)
		return 0;

	err = detach(event, NULL, flags, ring_pages(), has_aux(attr) ? ring_pages() : 0);
	if (pid)
		COUNT(DETACH_OTHER, err, EPERM, EBUSY, ESRCH);
	else
		COUNT(flags == PINNED ? DETACH_PINNED : DETACH_PAGEABLE, err, EPERM);

	if (!err)
		MUST(ioctl(event, PERF_EVENT_IOC_ID, &id));
	close(event);
	return id;
}

static void read_own(void)
{
	struct bytes notes;
	struct note note = {};

	if (!COUNT(READ_OWN, read_file(OWN_NOTES, &notes), EPERM) && family_event) {
		CHECK(find_note(notes, family_event, &note));
		if (note.image)
			check_emitted(&note, emitted);
		else
			EQUAL(note.missing, PERF_MISSING_LIMIT);
	}
	free(notes.start);
}

static void emit_some(void)
{
	emit(1 + below(below(8) ? 4 : 100));
	tally(WRITE, true);
}

static void fork_child(void)
{
	if (MUST(fork())) {
		tally(FORK, true);
		return;
	}

	emitted = 0;
	emit_some();
	read_own();
	_exit(0);
}

/* While a thread is in exec, Linux refuses to start another with EAGAIN. */
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

/* Whichever thread comes here first ends the others, wherever they are. */
static void end_family(void)
{
	char seed[24], id[24];

	switch (below(4)) {
	case 0:
		snprintf(seed, sizeof(seed), "%llu", below(1UL << 31));
		snprintf(id, sizeof(id), "%llu", family_event);
		pthread_mutex_lock(&starting);
		pthread_mutex_unlock(&starting);
		MUST(execl("/proc/thread-self/exe", "stress_races", seed, id, NULL));
		break;
	case 1:
		__builtin_trap();
	}
	_exit(0);
}

static void *family_thread(void *seed)
{
	seed_with((uintptr_t)seed);
	for (int steps = below(60); steps--;) {
		if (!below(60))
			fork_child();
		else if (!below(5))
			read_own();
		else if (!below(3))
			usleep(below(20000));
		else
			emit_some();
	}
	end_family();
	return NULL;
}

static void live_as_family(void)
{
	pthread_mutex_lock(&starting);
	for (int threads = below(4); threads--;) {
		start_thread(family_thread, below(1UL << 31));
		tally(THREAD, true);
	}
	pthread_mutex_unlock(&starting);
	family_thread((void *)below(1UL << 31));
}

/* Nobody signals the child after this, when its pid can be used again. */
static int reap_any(pid_t pid)
{
	struct bytes core, notes;
	int status;

	for (int i = 0; i < NR_WORKERS; i++) {
		__sync_bool_compare_and_swap(&shared->families[i], pid, 0);
		__sync_bool_compare_and_swap(&shared->workers[i], pid, 0);
	}

	status = reap(pid);
	doing = kind_names[CORE_DUMP];
	CHECK(!status || status == 128 + SIGKILL || status == 128 + SIGILL);
	core = take_core(SCRATCH, pid);
	if (core.size) {
		bool whole = notes_of_core(core, &notes);	/* unless it was killed meanwhile */

		if (whole)
			check_notes(notes);
		tally(CORE_DUMP, whole);
	}
	free(core.start);
	return status;
}

/* Returns false if there are no children left. */
static bool reap_ended(void)
{
	siginfo_t info;

	while (!expect(waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT), ERRNOS(ECHILD))) {
		if (!info.si_pid)
			return true;
		reap_any(info.si_pid);
	}
	return false;
}

/* Workers */

static int worker;

static struct event {
	int	fd, cpu;
	size_t	aux_pages;
} events[NR_SLOTS];

static struct file {
	int	fd;
	bool	streams;
} files[NR_SLOTS];

static struct mapping {
	void	*start;
	size_t	size;
	bool	held;
} mappings[NR_SLOTS];

/* Buffers of one CPU meet under the same few names, so that joining can work. */
static char *name_for(char *path, int cpu)
{
	sprintf(path, "%s/%llu.%d", below(8) ? LOG : MOUNT "/races", below(2), cpu);
	return path;
}

static int any_cpu(void)
{
	return below(CPUS + 1) - 1;
}

static char *any_name(char *path)
{
	return name_for(path, any_cpu());
}

static struct event *replace_event(int fd, int cpu)
{
	struct event *event = &events[below(NR_SLOTS)];

	if (event->fd > 0)
		COUNT(CLOSE_EVENT, close(event->fd), 0);
	*event = (struct event){ fd, cpu };
	return event;
}

/* Mostly a new one; but also one that has been through anything. NULL if there is none. */
static struct event *event_for(int cpu)
{
	struct event *event = &events[below(NR_SLOTS)];
	struct perf_event_attr attr = any_attr();
	pid_t pid = below(2) ? 0 : LOAD(shared->families[below(NR_WORKERS)]);

	if (below(4)) {
		attr.inherit = cpu >= 0 && below(2);
		event = replace_event(try_event(attr, cpu < 0 || below(2) ? pid : -1, cpu), cpu);
		event->aux_pages = has_aux(attr) ? ring_pages() : 0;
	}
	return event->fd > 0 ? event : NULL;
}

static void create(void)
{
	struct event *event = event_for(any_cpu());
	__u32 flags = ONE_OF(0, 0, 0, PERF_BUFFER_KEEP_OLDEST, getuid() ? 0 : PERF_BUFFER_SURVIVE);
	char path[64];

	if (event)
		COUNT(CREATE,
		      detach(event->fd, name_for(path, event->cpu), flags, ring_pages(),
			     event->aux_pages),
		      EEXIST, ENOENT, EBUSY, EPERM, ESRCH, ENODEV, ESHUTDOWN, ENXIO, EINVAL);
}

static void join(void)
{
	struct event *event = event_for(any_cpu());
	char path[64];

	if (event)
		COUNT(JOIN, detach(event->fd, name_for(path, event->cpu), PERF_DETACH_JOIN, 0, 0),
		      ENOENT, EACCES, EBUSY, EPERM, ESRCH, ENODEV, ESHUTDOWN, EINVAL);
}

static void redirect(void)
{
	struct event *output = &events[below(NR_SLOTS)], *event = event_for(output->cpu);

	if (event && output->fd > 0)
		COUNT(REDIRECT,
		      ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, below(8) ? output->fd : -1L),
		      EBUSY, EPERM, ESRCH, ENODEV, ESHUTDOWN, EINVAL);
}

static void switch_event(void)
{
	struct event *event = &events[below(NR_SLOTS)];
	int request = below(3) ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

	if (event->fd > 0)
		COUNT(SWITCH_EVENT, ioctl(event->fd, request, 0), ENODEV);
}

static void open_file(void)
{
	static const char *const logs[] = { "pt", "mce", MODULE };
	struct file *file = &files[below(NR_SLOTS)];
	char path[64];
	int fd;

	if (below(6))
		any_name(path);
	else
		sprintf(path, PERFFS "/%s/cpu%llu", logs[below(ARRAY_SIZE(logs))], below(CPUS));

	fd = COUNT(OPEN_FILE, open(path, ONE_OF(O_RDONLY, O_RDWR, O_RDWR) | O_NONBLOCK),
		   ENOENT, EACCES, EPERM);
	if (fd < 0)
		return;

	if (file->fd)
		close(file->fd);
	*file = (struct file){ fd, !below(3) };
	if (file->streams)
		MUST(ioctl(fd, PERF_BUFFER_IOC_STREAM));
}

static void reattach(void)
{
	int fd = files[below(NR_SLOTS)].fd;
	__u64 first = 0;

	if (fd)
		fd = COUNT(REATTACH, ioctl(fd, PERF_BUFFER_IOC_REATTACH, &first),
			   EBADF, ENOENT, EOPNOTSUPP);
	if (fd > 0)
		replace_event(fd, any_cpu());
}

static void stop_start(void)
{
	int fd = files[below(NR_SLOTS)].fd;

	if (fd)
		COUNT(STOP_START,
		      ioctl(fd, below(4) ? PERF_BUFFER_IOC_START : PERF_BUFFER_IOC_STOP),
		      EBADF, EBUSY, EPERM);
}

static void replace_mapping(void *start, size_t size, bool held)
{
	struct mapping *mapping = &mappings[below(NR_SLOTS)];

	if (start == MAP_FAILED)
		return;
	if (mapping->start)
		COUNT(UNMAP, munmap(mapping->start, mapping->size), 0);
	*mapping = (struct mapping){ start, size, held };
}

static void map(void)
{
	int fd = files[below(NR_SLOTS)].fd;
	struct stat st;

	if (!fd)
		return;

	MUST(fstat(fd, &st));
	replace_mapping((void *)COUNT(MAP, mmap(NULL, st.st_size, PROT_READ, MAP_SHARED, fd, 0), 0),
			st.st_size, true);
}

/* The ordinary way, also with the control page first. */
static void map_event(void)
{
	struct event *event = event_for(any_cpu());

	for (size_t size = ONE_OF(1, 2) * PAGE; event && size <= 2 * PAGE; size += PAGE) {
		void *start = mmap(NULL, size, PROT_READ, MAP_SHARED, event->fd, 0);

		COUNT(MAP_EVENT, start, EBUSY, EINVAL, EPERM, ENODEV);
		replace_mapping(start, size, false);
	}
}

static void read_mapping(void)
{
	struct mapping *mapping = &mappings[below(NR_SLOTS)];

	if (mapping->held) {
		COUNT(READ_MAPPING, 0, 0);
		check_ring(mapping->start);
	}
}

static void read_stream(int fd)
{
	static __u64 records[PAGE / 8];
	struct perf_event_header *record;
	size_t pos = 0;
	ssize_t size;

	MUST(poll(&(struct pollfd){ fd, POLLIN }, 1, !below(16)));
	size = COUNT(READ_STREAM, read(fd, records, sizeof(records)), EAGAIN, EPERM);
	while (size > 0 && (record = next_record(records, size, &pos)))
		check_record(record);
	EQUAL(pos, MAX(size, 0));
}

static void read_any_file(void)
{
	static __u64 image[64 * PAGE / 8];
	struct file *file = &files[below(NR_SLOTS)];
	ssize_t size;

	if (file->streams) {
		read_stream(file->fd);
	} else if (file->fd) {
		size = COUNT(SNAPSHOT, pread(file->fd, image, sizeof(image), 0), EPERM);
		if (size >= 0)
			check_image(image, size);
	}
}

static void change_mode(void)
{
	char path[64];

	COUNT(CHMOD, chmod(any_name(path), ONE_OF(0600, 0644, 0666, 0666)), ENOENT, EPERM);
}

static void rename_file(void)
{
	char old[64], new[64];
	int cpu = any_cpu();

	COUNT(RENAME, rename(name_for(old, cpu), name_for(new, cpu)), ENOENT, EEXIST, EXDEV);
}

static void unlink_file(void)
{
	char path[64];

	COUNT(UNLINK, unlink(any_name(path)), ENOENT);
}

static void feed_module(void)
{
	const char *path = below(2) ? "/sys/kernel/debug/" MODULE "/records" :
				      "/sys/kernel/debug/" MODULE "/aux";

	if (!getuid() && LOAD(shared->replay))
		COUNT(FEED_MODULE, write_text(path, "%llu", 1 + below(100)), ENOENT, ENODEV, ENOSPC,
		      ENXIO, EIO);
}

static void start_family(void)
{
	__u64 seed = below(1UL << 31);
	pid_t pid;

	if (reap_ended())
		return;

	pid = MUST(fork());
	if (pid) {
		STORE(shared->families[worker], pid);
		tally(FORK, true);
		return;
	}

	MUST(close_range(3, SHARED_FD - 1, 0));
	seed_with(seed);
	emitted = 0;
	family_event = record_threads(attr_of(PERF_TYPE_TRACEPOINT, shared->tracepoint), 0);
	if (below(2))
		record_threads(any_attr(), 0);
	live_as_family();
}

/* Mostly its own, at which it has all rights. */
static pid_t any_family(void)
{
	return LOAD(shared->families[below(2) ? worker : below(NR_WORKERS)]);
}

static void detach_in_other(void)
{
	pid_t pid = any_family();

	if (pid)
		record_threads(any_attr(), pid);
}

static void read_other(void)
{
	pid_t pid = any_family();
	struct dirent *entry;
	struct bytes notes;
	char path[320];
	DIR *threads;

	sprintf(path, "/proc/%d/task", pid);
	threads = pid ? opendir(path) : NULL;
	if (!threads)
		return;

	while ((entry = readdir(threads))) {
		if (entry->d_name[0] == '.')
			continue;
		sprintf(path, "/proc/%d/task/%s/perf_buffers", pid, entry->d_name);
		if (!COUNT(READ_OTHER, read_file(path, &notes), ENOENT, ESRCH, EACCES, EPERM))
			check_notes(notes);
		free(notes.start);
	}
	closedir(threads);
}

static void signal_family(void)
{
	pid_t pid = any_family();

	if (pid)
		COUNT(SIGNAL, kill(pid, ONE_OF(SIGKILL, SIGKILL, SIGILL)), ESRCH, EPERM);
}

static void kill_worker(void)
{
	pid_t pid = LOAD(shared->workers[below(NR_WORKERS)]);

	if (pid && pid != getpid())
		COUNT(KILL_WORKER, kill(pid, SIGKILL), ESRCH, EPERM);
}

static const struct {
	void	(*run)(void);
	int	weight;
} actions[] = {
	{ create, 40 }, { join, 15 }, { redirect, 15 }, { switch_event, 50 }, { open_file, 130 },
	{ reattach, 40 }, { stop_start, 50 }, { map, 50 }, { map_event, 8 }, { read_mapping, 130 },
	{ read_any_file, 170 }, { change_mode, 50 }, { rename_file, 40 }, { unlink_file, 25 },
	{ emit_some, 100 }, { feed_module, 20 }, { start_family, 8 }, { detach_in_other, 4 },
	{ read_other, 20 }, { signal_family, 2 }, { kill_worker, 1 },
};

static void work(void)
{
	int sum = 0, pick, i;

	/* One user has little room, and is often refused. */
	if (worker % 4 >= 2)
		become(USER + worker % 2, worker % 2 ? 96 : 1024);

	for (i = 0; i < ARRAY_SIZE(actions); i++)
		sum += actions[i].weight;

	while (running()) {
		for (i = 0, pick = below(sum); pick >= actions[i].weight; i++)
			pick -= actions[i].weight;
		actions[i].run();
	}
}

/* Chores. They go by the workers' progress, so a slow machine does not get more of them. */

static const char *module_path;

static void let_pass(enum kind kind, __u64 mean)
{
	__u64 end = LOAD(shared->total) + below(LOAD(shared->done[kind]) ? 2 * mean : 400);

	while (running() && LOAD(shared->total) < end)
		usleep(50000);
}

static void hotplug(void)
{
	char path[64];

	let_pass(HOTPLUG, 4000);
	sprintf(path, "/sys/devices/system/cpu/cpu%llu/online", 1 + below(CPUS - 1));
	COUNT(HOTPLUG, write_text(path, "0"), EBUSY);
	let_pass(HOTPLUG, 500);
	while (COUNT(HOTPLUG, write_text(path, "1"), EBUSY))
		usleep(50000);
}

static void remount(void)
{
	MUST(mount("none", MOUNT, "perffs", 0, NULL));
	let_pass(UMOUNT, 1000);
	if (COUNT(UMOUNT, umount(MOUNT), EBUSY))
		COUNT(UMOUNT, umount2(MOUNT, MNT_DETACH), 0);
}

static int unload(void)
{
	return syscall(SYS_delete_module, MODULE, O_NONBLOCK);
}

static void reload_module(void)
{
	int fd = MUST(open(module_path, O_RDONLY));

	MUST(syscall(SYS_finit_module, fd, "", 0));
	close(fd);
	STORE(shared->replay, MUST(pmu_type(MODULE)));
	do
		let_pass(UNLOAD, 3000);
	while (running() && !LOAD(shared->done[FEED_MODULE]));

	/* Its events keep it loaded, until the workers have removed them all. */
	STORE(shared->replay, 0);
	while (running() && COUNT(UNLOAD, unload(), EWOULDBLOCK))
		let_pass(UNLOAD, 200);
}

static bool recorder_is_tracing(void)
{
	struct bytes image;
	bool tracing;

	tracing = !expect(read_file(PERFFS "/pt/cpu0", &image), ERRNOS(ENOENT)) &&
		  !control(image.start)->state;
	free(image.start);
	return tracing;
}

static void lend_pt(void)
{
	int event;

	while (running() && !recorder_is_tracing())
		let_pass(LEND_PT, 500);

	event = COUNT(LEND_PT, open_event(attr_of(shared->pt, 0), 0, -1), EBUSY);
	close(event);
	STORE(shared->borrow_pt, true);
	let_pass(LEND_PT, 3000);
	STORE(shared->borrow_pt, false);
	let_pass(LEND_PT, 3000);
}

static void restart_pt(void)
{
	COUNT(RESTART_PT, write_text(RECORDER, "%lluK,user", ONE_OF(16, 32)), EBUSY);
	let_pass(RESTART_PT, 10000);
}

static void mce_storm(void)
{
	let_pass(MCE_STORM, 3000);
	MUST(write_text(INJECTOR "flags", "sw\n"));
	for (int i = below(100); i >= 0; i--) {
		MUST(write_text(INJECTOR "status", "0x8400000000000090"));
		MUST(write_text(INJECTOR "bank", "2"));
	}
	tally(MCE_STORM, true);
}

static void reclaim(void)
{
	let_pass(RECLAIM, 1000);
	MUST(write_text(DROP_CACHES, "2"));
	COUNT(RECLAIM, write_text(DROP_CACHES, "2"), 0);
}

static void suspend(void)
{
	const char *successes = "/sys/power/suspend_stats/success";
	long before = MUST(read_number(successes));

	let_pass(SUSPEND, SUSPEND_EVERY);
	if (!running())
		return;

	MUST(write_text("/dev/kmsg", "stress_races: suspend\n"));
	while (!LOAD(shared->failed) && read_number(successes) == before)
		usleep(100000);
	tally(SUSPEND, running());
}

static void (*const chores[])(void) = {
	hotplug, remount, reload_module, lend_pt, restart_pt, mce_storm, reclaim, suspend,
};

/* The supervisor */

static pid_t spawn(void (*job)(void))
{
	__u64 seed = below(1UL << 31);
	pid_t pid = MUST(fork());

	if (pid)
		return pid;

	seed_with(seed);
	while (running())
		job();
	_exit(0);
}

static void map_shared(void)
{
	shared = (void *)MUST(mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED,
				   SHARED_FD, 0));
	atexit(note_failure);
}

static void set_up(void)
{
	MUST(dup2(MUST(memfd_create("shared", MFD_CLOEXEC)), SHARED_FD));
	MUST(ftruncate(SHARED_FD, sizeof(*shared)));
	map_shared();
	shared->tracepoint = numbered_tracepoint();
	shared->pt = MUST(pmu_type("intel_pt"));
	shared->bts = MUST(pmu_type("intel_bts"));

	umask(0);
	MUST(mkdir(LOG, 0777));
	MUST(mkdir(SCRATCH, 0777));
	MUST(mkdir(MOUNT, 0777));
	dump_cores_in(SCRATCH);
	MUST(write_text("/proc/sys/vm/drop_caches", "4"));	/* in silence */
	MUST(prctl(PR_SET_CHILD_SUBREAPER, 1));
}

static void clean_up(void)
{
	doing = "cleaning up";
	remove_tree(LOG);
	remove_tree(SCRATCH);

	/* These wait for ever for an event that is left. */
	while (expect(unload(), ERRNOS(EWOULDBLOCK, ENOENT)) && errno != ENOENT)
		usleep(50000);
	while (expect(write_text(RECORDER, "16K,user"), ERRNOS(EBUSY)))
		usleep(50000);
	CHECK(recorder_is_tracing());
}

static const char *kind_left(void)
{
	for (int kind = 0; kind < NR_KINDS; kind++) {
		if (!LOAD(shared->done[kind]))
			return kind_names[kind];
	}
	return NULL;
}

static void supervise(__u64 operations, time_t end)
{
	__u64 last = 0;

	for (int i = 0; i < ARRAY_SIZE(chores); i++)
		spawn(chores[i]);

	while (running()) {
		__u64 total = LOAD(shared->total);

		for (worker = 0; worker < NR_WORKERS; worker++) {
			if (!LOAD(shared->workers[worker]))
				STORE(shared->workers[worker], spawn(work));
		}
		usleep(50000);
		reap_ended();

		if (operations ? total < operations : now() < end)
			last = total;
		else if (!kind_left())
			STORE(shared->stop, true);
		else if (total > last + OVERTIME)
			errx(1, "%s has never succeeded", kind_left());
	}

	while (!LOAD(shared->failed) && reap_ended())
		usleep(50000);
}

int main(int argc, char **argv)
{
	if (argc != 3 && argc != 5)
		errx(2, "usage: stress_races SEED OPERATIONS SECONDS MODULE");
	seed_with(atol(argv[1]));

	/* A family has called exec. */
	if (argc == 3) {
		map_shared();
		family_event = atol(argv[2]);
		tally(EXEC, true);
		live_as_family();
	}

	module_path = argv[4];
	set_up();
	supervise(atol(argv[2]), now() + atol(argv[3]));
	if (LOAD(shared->failed))
		return 1;

	clean_up();
	for (int kind = 0; kind < NR_KINDS; kind++)
		printf("%s %llu %llu\n", kind_names[kind], shared->done[kind],
		       shared->refused[kind]);
	return 0;
}
