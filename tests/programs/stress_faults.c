// SPDX-License-Identifier: GPL-2.0
/*
 * stress_faults SEED STEP [PATH]...: on each path, fail the first allocation, then
 * the second, and so on until one is not reached; or each STEPth, from one that
 * the seed picks. That is done for slab and for pages. It prints for each how
 * often the failure had each outcome.
 *
 * It wants one CPU, and a copy of test_perf_buffer.ko in /tmp.
 */
#include "stress.h"

#include <semaphore.h>

#define LOG	PERFFS "/failing"
#define SCRATCH	"/tmp/failing"
#define KNOBS	"/sys/kernel/debug/"
#define TRACING	"/sys/kernel/tracing/"
#define MODULE	"test_perf_buffer"

/* These are the exit status of a try. */
enum outcome {
	NOT_REACHED = 10,
	ABSORBED,	/* it did not matter */
	REFUSED,	/* the call gave an error, and changed nothing */
	COUNTED,	/* a loss that readers are told of */
	FATAL,		/* one of the kernel's own, in exec or a core dump, ended the process */
	NR_OUTCOMES
};

static long tracepoint, pt, bts;
static int nth, fail_nth;
static size_t pages;
static bool reached, maybe_reached;

/* Not a constant, whose page the kernel would have to fault in. */
static char name[16];

static void set_fail_nth(int n)
{
	MUST(dprintf(fail_nth, "%d", n));
}

static void arm(void)
{
	fail_nth = MUST(open("/proc/thread-self/fail-nth", O_RDWR));
	set_fail_nth(nth);
}

static long switches(void)
{
	struct rusage usage;

	MUST(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static long disarm(long result)
{
	int error = errno;
	long before = switches();
	char left = 0;

	MUST(pread(fail_nth, &left, 1, 0));
	set_fail_nth(0);
	reached = left == '0';
	/* A thread that was switched out between the two may have had to pin its buffers. */
	maybe_reached = switches() != before;
	errno = error;
	return result;
}

#define FAILING(call)	(arm(), disarm((long)(call)))

static enum outcome outcome_of(long result, bool counted)
{
	expect(result, ERRNOS(ENOMEM));
	reached |= maybe_reached && counted;
	CHECK(reached || (result != -1 && !counted));
	if (!reached)
		return NOT_REACHED;
	return result == -1 ? REFUSED : counted ? COUNTED : ABSORBED;
}

static int event_of(long type, bool inherit)
{
	struct perf_event_attr attr = attr_of(type, type == PERF_TYPE_TRACEPOINT ? tracepoint : 0);

	attr.inherit = inherit;
	return MUST(open_event(attr, 0, -1));
}

static int numbered_event(void)
{
	return event_of(PERF_TYPE_TRACEPOINT, false);
}

static size_t aux_pages(long type)
{
	return type == PERF_TYPE_TRACEPOINT ? 0 : 2 * pages;
}

/* Buffers with a name */

static void check_file(__u64 count)
{
	struct bytes image;

	MUST(read_file(name, &image));
	EQUAL(check_image(image.start, image.size).count, count);
}

static enum outcome create(long type, int flags)
{
	int event = event_of(type, false);
	enum outcome outcome;

	outcome = outcome_of(FAILING(detach(event, name, flags, pages, aux_pages(type))), false);
	if (outcome == REFUSED)
		MUST(detach(event, name, flags, pages, aux_pages(type)));

	emit(10);
	check_file(type == PERF_TYPE_TRACEPOINT ? 10 : 0);
	return outcome;
}

static enum outcome join(long type, int flags)
{
	struct perf_event_attr quiet = attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int first = MUST(open_event(quiet, 0, -1)), event;
	enum outcome outcome;

	MUST(detach(first, name, 0, pages, 0));

	/* Several, so that the descriptor grows. */
	for (int i = 0; i < 4; i++)
		MUST(detach(numbered_event(), name, PERF_DETACH_JOIN, 0, 0));

	event = numbered_event();
	outcome = outcome_of(FAILING(flags ? detach(event, name, flags, 0, 0) :
					     ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, first)),
			     false);
	if (outcome == REFUSED)
		MUST(ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, first));

	emit(10);
	check_file(5 * 10);
	return outcome;
}

static enum outcome set_filter(long type, int flags)
{
	char text[] = "filter 0x1000/0x100@/tmp/stress_faults";
	int event = event_of(type, false);
	enum outcome outcome;
	struct bytes image;
	long result;

	MUST(detach(event, name, 0, pages, aux_pages(type)));
	result = FAILING(ioctl(event, PERF_EVENT_IOC_SET_FILTER, text));
	/* The parser gives this when it cannot allocate a filter. */
	if (result && errno == EINVAL)
		errno = ENOMEM;
	outcome = outcome_of(result, false);

	MUST(read_file(name, &image));
	EQUAL(!find_desc(image.start, PERF_DESC_FILTER), outcome == REFUSED);
	return outcome;
}

static void *open_and_map(void)
{
	int fd = open(name, O_RDONLY);

	return fd < 0 ? MAP_FAILED : mmap(NULL, (1 + pages) * PAGE, PROT_READ, MAP_SHARED, fd, 0);
}

static enum outcome map(long type, int flags)
{
	void *image;

	MUST(detach(numbered_event(), name, 0, pages, 0));
	emit(10);
	image = (void *)FAILING(open_and_map());
	if (image != MAP_FAILED)
		EQUAL(check_ring(image).count, 10);
	return outcome_of((long)image, false);
}

/* The data pages of an ordinary buffer, after its control page. */
static enum outcome map_event(long type, int flags)
{
	int event = numbered_event();
	struct perf_event_mmap_page *page;
	size_t size = (1 + pages) * PAGE;
	enum outcome outcome;

	page = (void *)MUST(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, event, 0));
	outcome = outcome_of(FAILING(mmap(NULL, size, PROT_READ, MAP_SHARED, event, 0)), false);
	if (outcome == REFUSED)
		MUST(mmap(NULL, size, PROT_READ, MAP_SHARED, event, 0));

	emit(10);
	EQUAL(-page->data_head, 10 * sizeof(struct numbered));
	return outcome;
}

static enum outcome snapshot(long type, int flags)
{
	size_t room = (3 + pages + aux_pages(type)) * PAGE;
	void *image = memset(malloc(room), 1, room);
	enum outcome outcome;
	ssize_t size;
	int fd;

	MUST(detach(event_of(type, false), name, 0, pages, aux_pages(type)));
	fd = MUST(open(name, O_RDONLY));
	size = FAILING(read(fd, image, room));
	outcome = outcome_of(size, false);

	check_image(image, size < 0 ? MUST(read(fd, image, room)) : size);
	EQUAL(control(image)->state, 0);
	return outcome;
}

static ssize_t stream_from(int fd, void *records, size_t size)
{
	return ioctl(fd, PERF_BUFFER_IOC_STREAM) ?: read(fd, records, size);
}

static enum outcome stream(long type, int flags)
{
	struct numbered records[10] = {};
	enum outcome outcome;
	int fd;

	MUST(detach(numbered_event(), name, 0, pages, 0));
	emit(10);
	fd = MUST(open(name, O_RDONLY));
	outcome = outcome_of(FAILING(stream_from(fd, records, sizeof(records))), false);
	if (outcome == REFUSED)
		MUST(stream_from(fd, records, sizeof(records)));

	for (int i = 0; i < 10; i++)
		EQUAL(check_record(&records[i].header), i);
	return outcome;
}

/* Buffers of the kernel's. The loader has errors of its own. */
static enum outcome load_module(long type, int flags)
{
	int fd = MUST(open("/tmp/" MODULE ".ko", O_RDONLY));
	char none[] = "";
	long result = FAILING(syscall(SYS_finit_module, fd, none, 0));

	EQUAL(access(PERFFS "/" MODULE "/cpu0", F_OK), result);
	if (!result)
		MUST(syscall(SYS_delete_module, MODULE, 0));
	errno = ENOMEM;
	return outcome_of(result, false);
}

/* Buffers of threads */

static __u64 id_of(int event)
{
	__u64 id;

	MUST(ioctl(event, PERF_EVENT_IOC_ID, &id));
	return id;
}

static __u64 record_threads(long type, int flags, bool inherit)
{
	int event = event_of(type, inherit);

	MUST(detach(event, NULL, flags, pages, aux_pages(type)));
	return id_of(event);
}

static struct note note_in(const char *path, __u64 id)
{
	struct note note = {};
	struct bytes notes;

	MUST(read_file(path, &notes));
	find_note(notes, id, &note);
	return note;
}

static struct perf_desc_thread *thread_of(struct note note)
{
	CHECK(note.image);
	return find_desc(note.image, PERF_DESC_THREAD);
}

static void check_own(__u64 id)
{
	struct note note = note_in(OWN_NOTES, id);

	CHECK(note.image);
	check_emitted(&note, emitted);
}

/* A pageable buffer comes back by itself. Returns whether it tells of a time without pages. */
static bool await_pinned(__u64 id)
{
	struct perf_desc_gaps *gaps;
	struct note note;

	while (note = note_in(OWN_NOTES, id), !note.image || control(note.image)->state) {
		CHECK(note.image || note.missing == PERF_MISSING_LIMIT);
		usleep(50000);
	}

	gaps = find_desc(note.image, PERF_DESC_GAPS);
	if (gaps->count) {
		EQUAL(gaps->gap[0].state, PERF_BUFFER_STATE_UNPINNED);
		CHECK(gaps->gap[0].begin < gaps->gap[0].end);
	}
	return gaps->count;
}

static enum outcome detach_threads(long type, int flags)
{
	int event = event_of(type, true);
	enum outcome outcome;

	outcome = outcome_of(FAILING(detach(event, NULL, flags, pages, aux_pages(type))), false);
	if (outcome == REFUSED) {
		CHECK(!note_in(OWN_NOTES, id_of(event)).id);
		MUST(detach(event, NULL, flags, pages, aux_pages(type)));
	}

	emit(10);
	if (type == PERF_TYPE_TRACEPOINT)
		check_own(id_of(event));
	else
		CHECK(note_in(OWN_NOTES, id_of(event)).image);
	return outcome;
}

static enum outcome inherit(long type, int flags)
{
	__u64 id = record_threads(type, flags, true);
	struct note note;
	int untraced;
	pid_t pid;

	arm();
	pid = syscall(SYS_fork);
	if (!pid) {
		note = note_in(OWN_NOTES, id);
		CHECK(!note.missing || note.missing == PERF_MISSING_LIMIT);
		_exit(note.image ? ABSORBED : COUNTED);
	}
	if (disarm(pid) < 0)
		return outcome_of(pid, false);

	untraced = reap(pid) - ABSORBED;
	CHECK(!untraced || untraced == COUNTED - ABSORBED);
	EQUAL(thread_of(note_in(OWN_NOTES, id))->untraced, !!untraced);
	return outcome_of(pid, untraced);
}

static enum outcome exec(long type, int flags)
{
	__u64 id = record_threads(type, flags, true);
	char path[] = "/tmp/stress_faults", state[64];
	char *argv[3] = { path, state };

	emit(10);
	fail_nth = MUST(open("/proc/thread-self/fail-nth", O_RDWR));
	snprintf(state, sizeof(state), "%d %llu %d", fail_nth, id, flags);
	set_fail_nth(nth);
	disarm(execve(path, argv, &argv[2]));

	expect(-1, ERRNOS(ENOMEM, E2BIG, EFAULT, ENOEXEC));
	check_own(id);
	return REFUSED;
}

static enum outcome after_exec(const char *state)
{
	bool counted;
	__u64 id;
	int flags;

	if (sscanf(state, "%d %llu %d", &fail_nth, &id, &flags) != 3)
		errx(2, "bad state: %s", state);
	disarm(0);
	doing = "after exec";
	emit(10);

	if (flags == PINNED && note_in(OWN_NOTES, id).missing == PERF_MISSING_LIMIT)
		return outcome_of(0, true);

	counted = await_pinned(id);
	check_own(id);
	return outcome_of(0, counted);
}

/* Each of two threads has reclaim take the buffers of the other. */

static sem_t ping, pong;
static char partner_notes[64];
static __u64 partner_emitted;

/* The tries are not root's, so a thread of the first process reclaims for them. */
static struct {
	sem_t wake;
	unsigned long asked, done;
} *reclaimer;

static void *reclaim(void *unused)
{
	for (;;) {
		unsigned long asked;

		sem_wait(&reclaimer->wake);
		asked = LOAD(reclaimer->asked);

		/* Reclaim passes over a thread that has run since it last looked. */
		MUST(write_text(DROP_CACHES, "2"));
		MUST(write_text(DROP_CACHES, "2"));
		STORE(reclaimer->done, asked);
	}
	return NULL;
}

static void start_reclaimer(void)
{
	reclaimer = mmap(NULL, sizeof(*reclaimer), PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	CHECK(reclaimer != MAP_FAILED);
	sem_init(&reclaimer->wake, true, 0);
	start_thread(reclaim, 0);
}

static void unpin_other(void)
{
	unsigned long asked = __atomic_add_fetch(&reclaimer->asked, 1, __ATOMIC_SEQ_CST);

	sem_post(&reclaimer->wake);
	while (LOAD(reclaimer->done) < asked)
		usleep(20000);
}

static void *partner(void *unused)
{
	snprintf(partner_notes, sizeof(partner_notes), "/proc/self/task/%d/perf_buffers", gettid());
	for (;;) {
		sem_wait(&ping);
		emit(5);
		partner_emitted = emitted;
		unpin_other();
		sem_post(&pong);
	}
	return NULL;
}

static int take_turns(void)
{
	emit(5);
	sem_post(&ping);
	sem_wait(&pong);
	emit(5);
	unpin_other();
	return 0;
}

/* Returns the id of the pageable event that records emit(). */
static __u64 start_partner(long aux_type, int flags)
{
	__u64 id = record_threads(PERF_TYPE_TRACEPOINT, PAGEABLE, true);

	record_threads(aux_type, flags, true);
	sem_init(&ping, 0, 0);
	sem_init(&pong, 0, 0);
	start_thread(partner, 0);
	take_turns();
	return id;
}

static enum outcome repin(long type, int flags)
{
	__u64 id = start_partner(type, flags);
	struct note note;
	bool counted;

	FAILING(take_turns());
	counted = await_pinned(id) | await_pinned(id + 1);
	take_turns();

	check_own(id);
	note = note_in(partner_notes, id);
	CHECK(thread_of(note)->unpinned);
	check_emitted(&note, partner_emitted);
	return outcome_of(0, counted);
}

/* Returns whether any is missing. */
static bool check_notes(struct bytes notes, int expected)
{
	bool missing = false;
	struct note note;
	int nr = 0;

	for (; next_note(&notes, &note); nr++) {
		CHECK(!note.missing || note.missing == PERF_MISSING_UNREADABLE);
		missing |= note.missing;
	}
	EQUAL(nr, expected);
	return missing;
}

static enum outcome read_thread(long type, int flags)
{
	struct bytes notes;
	int fd;

	start_partner(type, flags);
	fd = FAILING(open(partner_notes, O_RDONLY));
	/* proc gives this when it cannot allocate an inode. */
	if (fd < 0 && errno == ENOENT)
		errno = ENOMEM;
	if (fd < 0)
		return outcome_of(fd, false);

	MUST(read_all(fd, &notes));
	return outcome_of(fd, check_notes(notes, 2));
}

static enum outcome dump_core(long type, int flags)
{
	pid_t pid = MUST(fork());
	struct bytes notes;
	siginfo_t info;
	char path[64];

	if (!pid) {
		start_partner(type, flags);
		arm();
		__builtin_trap();
	}

	MUST(waitid(P_PID, pid, &info, WEXITED | WNOWAIT));
	snprintf(path, sizeof(path), "/proc/%d/fail-nth", pid);
	reached = !MUST(read_number(path));
	EQUAL(reap(pid), 128 + SIGILL);

	if (notes_of_core(take_core(SCRATCH, pid), &notes))
		return outcome_of(0, check_notes(notes, 4));
	CHECK(reached);
	return FATAL;
}

static const long numbered = PERF_TYPE_TRACEPOINT;

static const struct path {
	const char	*name;
	enum outcome	(*try)(long type, int flags);
	const long	*type;
	int		flags;
	bool		as_root;
} paths[] = {
	{ "create", create, &numbered },
	{ "create-pt", create, &pt },
	{ "create-surviving", create, &pt, PERF_BUFFER_SURVIVE, true },
	{ "create-in-module", load_module, &numbered, 0, true },
	{ "join", join, &numbered, PERF_DETACH_JOIN },
	{ "redirect", join, &numbered },
	{ "filter", set_filter, &pt },
	{ "map", map, &numbered },
	{ "map-event", map_event, &numbered },
	{ "snapshot", snapshot, &pt },
	{ "stream", stream, &numbered },
	{ "threads", detach_threads, &numbered, PINNED },
	{ "threads-pageable-pt", detach_threads, &pt, PAGEABLE },
	{ "threads-bts", detach_threads, &bts, PINNED },
	{ "fork", inherit, &numbered, PINNED },
	{ "fork-pt", inherit, &pt, PINNED },
	{ "fork-pageable", inherit, &numbered, PAGEABLE },
	{ "exec", exec, &numbered, PINNED },
	{ "exec-pageable", exec, &numbered, PAGEABLE },
	{ "unpin-pin", repin, &pt, PAGEABLE },
	{ "read-thread", read_thread, &pt, PINNED },
	{ "core-dump", dump_core, &pt, PINNED, true },
};

/* Have ftrace take a backtrace wherever slab returns NULL. */
static void trace_failures(bool on)
{
	const char *trigger = on ? "stacktrace if ptr == 0" : "!stacktrace";

	MUST(write_text(TRACING "events/kmem/kmalloc/trigger", "%s", trigger));
	MUST(write_text(TRACING "events/kmem/kmem_cache_alloc/trigger", "%s", trigger));
}

/* fork() may fail for the kernel's own allocations, and never for one under perf. */
static void check_blame(enum outcome outcome, bool slab)
{
	int fd = MUST(open(TRACING "trace_pipe", O_RDONLY | O_NONBLOCK));
	char trace[2 * PAGE] = "";
	bool ours = false;

	while (expect(read(fd, trace, sizeof(trace) - 1), ERRNOS(EAGAIN)) > 0)
		ours |= !!strstr(trace, "=> perf_");
	close(fd);

	if (outcome == REFUSED)
		CHECK(!ours);
	if (outcome == COUNTED && slab)
		CHECK(ours);
}

static enum outcome try(const struct path *path)
{
	pid_t pid = MUST(fork());
	int status;

	if (!pid) {
		snprintf(name, sizeof(name), "buffer");
		if (!path->as_root)
			become(USER, 1024);
		if (path->try == exec)
			set_limit(RLIMIT_CORE, 0);
		_exit(path->try(*path->type, path->flags));
	}

	status = reap(pid);
	expect(unlink("buffer"), ERRNOS(ENOENT));

	/* Past its point of no return, or in the start of libc. */
	if (path->try == exec && (status == 128 + SIGSEGV || status == 127))
		return FATAL;

	if (status < NOT_REACHED || status >= NR_OUTCOMES)
		errx(1, "%s: ended with status %d", doing, status);
	return status;
}

static void sweep(const struct path *path, bool slab, int step)
{
	int outcomes[NR_OUTCOMES] = {};
	long before = held_pages();
	static char text[96];
	enum outcome outcome;

	/* Apart, as a slab that takes a page now and then would shift the numbers. */
	MUST(write_text(KNOBS "failslab/cache-filter", "%d", !slab));
	MUST(write_text(KNOBS "fail_page_alloc/min-order", "%d", slab ? 64 : 0));

	if (path->try == inherit)
		trace_failures(true);

	doing = text;
	for (nth = 1 + below(step); !outcomes[NOT_REACHED]; nth += step) {
		snprintf(text, sizeof(text), "%s, allocation %d of %s", path->name, nth,
			 slab ? "slab" : "pages");
		outcome = try(path);
		outcomes[outcome]++;
		if (path->try == inherit)
			check_blame(outcome, slab);
	}

	if (path->try == inherit)
		trace_failures(false);

	/* Some files are closed by a worker. */
	for (int i = 0; i < 3000 && held_pages() != before; i++)
		usleep(10000);
	EQUAL(held_pages(), before);

	printf("%s %s %d %d %d %d\n", path->name, slab ? "slab" : "pages", outcomes[ABSORBED],
	       outcomes[REFUSED], outcomes[COUNTED], outcomes[FATAL]);
	fflush(stdout);
}

static bool is_chosen(const char *path, char **names)
{
	for (char **each = names; *each; each++) {
		if (!strcmp(*each, path))
			return true;
	}
	return !*names;
}

int main(int argc, char **argv)
{
	if (argc == 2 && strchr(argv[1], ' '))
		return after_exec(argv[1]);
	if (argc < 3 || atoi(argv[2]) < 1)
		errx(2, "usage: stress_faults SEED STEP [PATH]...");

	seed_with(atol(argv[1]));
	pages = ONE_OF(1, 2, 4);
	tracepoint = numbered_tracepoint();
	pt = MUST(pmu_type("intel_pt"));
	bts = MUST(pmu_type("intel_bts"));

	umask(0);
	MUST(mkdir(LOG, 0777));
	MUST(mkdir(SCRATCH, 0777));
	MUST(chdir(LOG));
	dump_cores_in(SCRATCH);
	MUST(write_text(DROP_CACHES, "4"));
	start_reclaimer();
	MUST(write_text(KNOBS "failslab/verbose", "0"));
	MUST(write_text(KNOBS "fail_page_alloc/verbose", "0"));
	MUST(write_text(KNOBS "failslab/ignore-gfp-wait", "0"));
	MUST(write_text(KNOBS "fail_page_alloc/ignore-gfp-wait", "0"));
	MUST(write_text(KNOBS "fail_page_alloc/ignore-gfp-highmem", "0"));

	/* Or each try would patch the kernel's text twice. */
	numbered_event();

	for (const struct path *path = paths; path < paths + ARRAY_SIZE(paths); path++) {
		if (is_chosen(path->name, argv + 3)) {
			sweep(path, true, atoi(argv[2]));
			sweep(path, false, atoi(argv[2]));
		}
	}

	remove_tree(LOG);
	remove_tree(SCRATCH);
	return 0;
}
