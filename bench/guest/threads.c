// SPDX-License-Identifier: GPL-2.0
// build: -pthread
/*
 * threads KIND create|switch|signal: what tracing each thread with Intel PT costs.
 *
 * KIND is none; stock, where each thread opens and maps an event of its own;
 * pinned; or pageable.
 */
#include "bench.h"

#include <linux/perf_buffer_thread.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>

#define DATA_SIZE	PAGE
#define AUX_SIZE	(128 << 10)
#define MOST		2000
#define SWITCHES	512
#define FAULTS		256
#define NORETCOMP	0x800

struct thread {
	pid_t tid;
	sem_t turn;
	int fd;
	struct perf_event_mmap_page *page;
};

struct note {
	__u32 name_size, size, type;
	char name[(sizeof(PERF_NOTE_NAME) + 3) & ~3];
};

static struct thread threads[MOST];
static struct perf_event_attr attr;
static bool stock, held;
static sem_t ready;

static void begin(struct thread *self)
{
	self->tid = gettid();
	if (!stock)
		return;

	self->fd = open_event(&attr, 0, -1);
	self->page = map_ring(self->fd, DATA_SIZE);
	self->page->aux_offset = PAGE + DATA_SIZE;
	self->page->aux_size = AUX_SIZE;
	must(mmap(NULL, AUX_SIZE, PROT_READ, MAP_SHARED, self->fd, PAGE + DATA_SIZE));
	must(ioctl(self->fd, PERF_EVENT_IOC_ENABLE, 0));
}

static void spawn(void *(*run)(void *), struct thread *thread)
{
	pthread_attr_t small;
	pthread_t id;

	sem_init(&thread->turn, 0, 0);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	expect("pthread_create()", pthread_create(&id, &small, run, thread), 0);
	sem_wait(&ready);
}

/* The thread has a trace. Returns how often its buffer was unpinned. */
static __u64 check(const struct thread *thread)
{
	const struct perf_buffer_control *control;
	const struct perf_event_mmap_page *page = thread->page;
	const struct perf_event_header *record;
	const struct note *note;
	const void *desc;
	char path[64];

	if (held) {
		snprintf(path, sizeof(path), "/proc/self/task/%d/perf_buffers", thread->tid);
		note = (const void *)get(path);
		expect("a note's type", note->type, PERF_NOTE_BUFFER);
		page = (const void *)(note + 1);
	}
	if (page && !page->aux_head)
		errx(1, "thread %d has no trace", thread->tid);
	if (!held)
		return 0;

	control = (const void *)page + PERF_BUFFER_CONTROL_OFFSET;
	desc = (const void *)page + control->desc_offset;
	for (__u64 at = 0; at < control->desc_size; at += record->size) {
		record = desc + at;
		if (record->type == PERF_DESC_THREAD)
			return ((const struct perf_desc_thread *)record)->unpinned;
	}
	errx(1, "thread %d is not described", thread->tid);
}

static void *sleeper(void *self)
{
	begin(self);
	sem_post(&ready);
	for (;;)
		pause();
	return NULL;
}

/* Reclaim passes over a thread that has run since it last looked. */
static void reclaim(void)
{
	put("/proc/sys/vm/drop_caches", "2");
	put("/proc/sys/vm/drop_caches", "2");
	sleep(2);
}

static void create(void)
{
	long used, shmem, swappable;
	struct meter meter;

	/* The first event patches the kernel. */
	spawn(sleeper, threads);
	reclaim();
	used = used_kib();
	shmem = get_number("/proc/meminfo", "Shmem:");

	meter_start(&meter);
	for (int i = 1; i < MOST; i++)
		spawn(sleeper, &threads[i]);
	report("create", meter_stop(&meter, MOST - 1));
	sleep(2);
	report("memory", used_kib() - used);

	reclaim();
	swappable = get_number("/proc/meminfo", "Shmem:") - shmem;
	report("swappable", swappable);
	report("fixed", used_kib() - used - swappable);
	for (int i = 0; i < MOST; i++)
		check(&threads[i]);
}

/* Each call through a pointer, and each return, is a packet of 3 bytes or more. */
static void fill_trace(void)
{
	int (*call)(int) = abs;

	for (int i = 0; i < AUX_SIZE / 4; i++)
		__atomic_load_n(&call, __ATOMIC_RELAXED)(i);
}

static bool filling;

static void *player(void *arg)
{
	struct thread *self = arg, *other = &threads[self == threads];

	begin(self);
	sem_post(&ready);
	for (;;) {
		sem_wait(&self->turn);
		if (filling)
			fill_trace();
		for (int i = 0; i < SWITCHES / 2; i++) {
			sem_post(&other->turn);
			sem_wait(&self->turn);
		}
		sem_post(self == threads ? &other->turn : &ready);
	}
	return NULL;
}

/* Two threads wake each other and sleep. */
static double play(void)
{
	struct meter meter;

	meter_start(&meter);
	sem_post(&threads[0].turn);
	sem_wait(&ready);
	return meter_stop(&meter, SWITCHES);
}

static void take_turns(bool pageable)
{
	struct meter meter;

	spawn(player, &threads[0]);
	spawn(player, &threads[1]);
	for (int i = 2; i < MOST; i++)
		spawn(sleeper, &threads[i]);
	filling = true;
	play();
	filling = false;
	report("switch", play());
	expect("unpinned buffers", check(&threads[0]) + check(&threads[1]), 0);

	/* Both players, and their full rings */
	reclaim();
	expect("unpinned buffers", check(&threads[0]) + check(&threads[1]), pageable ? 2 : 0);
	meter_start(&meter);
	sem_post(&threads[0].turn);
	sem_wait(&ready);
	report("wake", meter_stop(&meter, 2) - play() * SWITCHES / 2);
}

static sigjmp_buf resume;

static void recover(int signal)
{
	siglongjmp(resume, 1);
}

static void *take_faults(void *self)
{
	struct meter meter;
	static int left;

	begin(self);
	fill_trace();
	signal(SIGSEGV, recover);
	left = FAULTS;
	meter_start(&meter);
	sigsetjmp(resume, 1);
	if (left--)
		__atomic_store_n(&threads[1].page->lock, 0, __ATOMIC_SEQ_CST);
	report("signal", meter_stop(&meter, FAULTS));
	sem_post(&ready);
	return NULL;
}

int main(int argc, char **argv)
{
	struct rlimit files = { 2 * MOST, 2 * MOST };
	bool pageable;

	start();
	if (argc != 3)
		errx(2, "usage: threads KIND create|switch|signal");
	stock = !strcmp(argv[1], "stock");
	pageable = !strcmp(argv[1], "pageable");
	held = pageable || !strcmp(argv[1], "pinned");

	/* With threads, growing the table of descriptors would wait for a grace period. */
	must(setrlimit(RLIMIT_NOFILE, &files));
	must(dup2(STDIN_FILENO, 2 * MOST - 1));

	set_fifo();
	sem_init(&ready, 0, 0);

	attr = (struct perf_event_attr){
		.type		= atoi(get("/sys/bus/event_source/devices/intel_pt/type")),
		.config		= NORETCOMP,
		.exclude_kernel	= 1,
		.write_backward	= 1,
		.disabled	= 1,
		.inherit	= held,
	};
	if (held) {
		struct perf_event_detach args = {
			.size		= sizeof(args),
			.flags		= PERF_DETACH_THREADS | pageable * PERF_DETACH_PAGEABLE,
			.data_size	= DATA_SIZE,
			.aux_size	= AUX_SIZE,
		};
		int fd = open_event(&attr, 0, -1);

		must(ioctl(fd, PERF_EVENT_IOC_DETACH, &args));
		must(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));
	}

	if (!strcmp(argv[2], "create"))
		create();
	else if (!strcmp(argv[2], "signal"))
		spawn(take_faults, threads);
	else
		take_turns(pageable);
	return 0;
}
