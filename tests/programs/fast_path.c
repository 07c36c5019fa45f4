// SPDX-License-Identifier: GPL-2.0
/*
 * fast_path CASE [alone]: two events with the same attributes see the same hits of a
 * tracepoint. O_ASYNC keeps the second off the short cut for plain samples, and
 * changes nothing else while it has no owner. A detached one gets a limit that it
 * never reaches instead. Their records must be the same.
 *
 * With "alone" they take turns, at a tracepoint that has a generated probe. That has a
 * shorter way yet for an event that is the only one.
 *
 * It needs one CPU. The detached cases need perffs as the working directory.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/perf_buffer.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE		4096
#define RING		(2 * PAGE)
#define MARK		12345
#define TRACING		"/sys/kernel/tracing/"
#define TRACEPOINT	(alone ? "task/task_rename" : "syscalls/sys_enter_lseek")
#define LSEEK_OFFSET	24	/* of its second argument, in the raw data */
#define RESCHED_FLAGS	0x26	/* in common_flags; a timer tick can set them */

#define check(condition) do {							\
	if (!(condition))							\
		errx(1, "line %d, sample_type %#llx: %s", __LINE__, attr.sample_type,	\
		     #condition);						\
} while (0)

/* In the order of a sample */
static const __u64 fields[] = {
	PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP, PERF_SAMPLE_TID, PERF_SAMPLE_TIME,
	PERF_SAMPLE_ID, PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD,
};

#define NR_FIELDS	8
#define ALL_FIELDS	((1 << NR_FIELDS) - 1)

enum { FAST, GENERAL };
enum mode { FORWARD, BACKWARD, DETACHED };

struct ring {
	int fd;
	__u64 id;
	struct perf_event_mmap_page *page;
	__u64 seen;
};

union record {
	struct perf_event_header header;
	__u64 words[32];
};

static struct perf_event_attr attr;
static struct ring rings[2];
static enum mode mode;
static __u64 hit_ip, before, after;
static pid_t hitter;
static bool alone;
static char name[16];

static __u64 now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void control_both(unsigned long request, unsigned long argument)
{
	for (int i = 0; i < 2; i++)
		check(!ioctl(rings[i].fd, request, argument));
}

static void hit_once(long number)
{
	long result = SYS_lseek;

	if (alone)
		prctl(PR_SET_NAME, name);
	else
		asm volatile("syscall; 1: lea 1b(%%rip), %1" : "+a"(result), "=r"(hit_ip)
			     : "D"(MARK), "S"(number), "d"(0) : "rcx", "r11", "memory");
}

static void hit(long number)
{
	if (alone) {
		snprintf(name, sizeof(name), "%015d", (int)number);
		control_both(PERF_EVENT_IOC_DISABLE, 0);
	}
	before = now();
	hit_once(number);
	for (int i = 0; alone && i < 2; i++) {
		check(!ioctl(rings[i].fd, PERF_EVENT_IOC_ENABLE, 0));
		hit_once(number);
		check(!ioctl(rings[i].fd, PERF_EVENT_IOC_DISABLE, 0));
	}
	after = now();
}

static void describe(const char *tracepoint, int subset)
{
	char path[128], id[16] = "";
	int fd;

	snprintf(path, sizeof(path), TRACING "events/%s/id", tracepoint);
	fd = open(path, O_RDONLY);
	if (fd < 0 || read(fd, id, sizeof(id) - 1) <= 0)
		err(1, "%s", path);
	close(fd);

	attr = (struct perf_event_attr){
		.size		= sizeof(attr),
		.type		= PERF_TYPE_TRACEPOINT,
		.config		= atoi(id),
		.sample_period	= 1,
		.sample_type	= PERF_SAMPLE_RAW,
		.use_clockid	= 1,
		.clockid	= CLOCK_MONOTONIC,
		.write_backward	= mode != FORWARD,
	};
	for (int i = 0; i < NR_FIELDS; i++)
		attr.sample_type |= subset & 1 << i ? fields[i] : 0;
}

static int open_event(void)
{
	int fd = syscall(SYS_perf_event_open, &attr, 0, 0, -1, 0);

	if (fd < 0)
		err(1, "perf_event_open");
	return fd;
}

static void open_ring(struct ring *ring, const char *name)
{
	struct perf_event_detach args = {
		.size = sizeof(args), .data_size = RING, .path = (uintptr_t)name, .dirfd = AT_FDCWD,
	};
	int file;

	*ring = (struct ring){ .fd = open_event() };
	check(!ioctl(ring->fd, PERF_EVENT_IOC_ID, &ring->id));
	check(mode != DETACHED || !ioctl(ring->fd, PERF_EVENT_IOC_DETACH, &args));

	file = mode == DETACHED ? open(name, O_RDONLY) : dup(ring->fd);
	ring->page = mmap(NULL, PAGE + RING, PROT_READ | (mode == FORWARD ? PROT_WRITE : 0),
			  MAP_SHARED, file, 0);
	check(ring->page != MAP_FAILED);
	close(file);
}

static void open_both(void)
{
	open_ring(&rings[FAST], "fast");
	open_ring(&rings[GENERAL], "general");
	if (mode != DETACHED)
		check(!fcntl(rings[GENERAL].fd, F_SETFL, O_ASYNC));
	else
		check(!ioctl(rings[GENERAL].fd, PERF_EVENT_IOC_REFRESH, 1 << 30));
}

static void close_both(void)
{
	for (int i = 0; i < 2; i++) {
		munmap(rings[i].page, PAGE + RING);
		close(rings[i].fd);
	}
	check(mode != DETACHED || (!unlink("fast") && !unlink("general")));
}

static void check_counts(__u64 wanted)
{
	__u64 count;

	for (int i = 0; i < 2; i++)
		check(read(rings[i].fd, &count, sizeof(count)) > 0 && count == wanted);
}

/* Going backward, there must be no more than one. */
static bool next(struct ring *ring, union record *record)
{
	__u64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	__u64 at = mode == FORWARD ? ring->seen : head;
	const __u64 *words = (void *)ring->page + PAGE;

	if (head == ring->seen)
		return false;

	*record = (union record){ .words = { words[at % RING / 8] } };
	check(record->header.size <= sizeof(*record));
	for (int i = 1; i < record->header.size / 8; i++)
		record->words[i] = words[(at + 8 * i) % RING / 8];

	if (mode == FORWARD) {
		ring->seen += record->header.size;
		ring->page->data_tail = ring->seen;
	} else {
		ring->seen -= record->header.size;
		check(ring->seen == head);
	}
	return true;
}

/* Check each field. Clear those that no two events share: the ids and the time. */
static void check_sample(struct ring *ring, union record *record, long number)
{
	__u64 *word = record->words + 1;
	__u32 raw_size;
	__u8 *raw;

	check(record->header.type == PERF_RECORD_SAMPLE);
	check(record->header.misc == (alone ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));

	for (int i = 0; i < NR_FIELDS; i++) {
		switch (attr.sample_type & fields[i]) {
		case 0:
			continue;
		case PERF_SAMPLE_IP:
			check(alone ? *word >> 63 : *word == hit_ip);
			break;
		case PERF_SAMPLE_TID:
			check(*word == ((__u64)hitter << 32 | hitter));
			break;
		case PERF_SAMPLE_CPU:
			check(*word == 0);
			break;
		case PERF_SAMPLE_PERIOD:
			check(*word == 1);
			break;
		case PERF_SAMPLE_TIME:
			check(before <= *word && *word <= after);
			*word = 0;
			break;
		case PERF_SAMPLE_STREAM_ID:
			check(hitter == getpid() ? *word == ring->id : *word > rings[GENERAL].id);
			*word = 0;
			break;
		default:
			check(*word == ring->id);
			*word = 0;
		}
		word++;
	}

	memcpy(&raw_size, word, sizeof(raw_size));
	check((void *)word + sizeof(raw_size) + raw_size == (void *)record + record->header.size);
	raw = (void *)word + sizeof(raw_size);
	check(alone ? !!memmem(raw, raw_size, name, sizeof(name)) :
		      !memcmp(raw + LSEEK_OFFSET, &number, sizeof(number)));
	raw[2] &= alone ? ~RESCHED_FLAGS : ~0;
}

static void check_samples(long number)
{
	union record records[2];

	for (int i = 0; i < 2; i++) {
		check(next(&rings[i], &records[i]));
		check_sample(&rings[i], &records[i], number);
	}
	check(!memcmp(&records[FAST], &records[GENERAL], sizeof(*records)));
}

static void check_empty(void)
{
	union record record;

	check(!next(&rings[FAST], &record) && !next(&rings[GENERAL], &record));
}

/* Of the numbers from 1 to @last, those divisible by @every give a sample. */
static void hit_and_check(long last, int every)
{
	for (long number = 1; number <= last; number++) {
		hit(number);
		if (every && number % every == 0)
			check_samples(number);
		check_empty();
	}
}

static void layouts(void)
{
	for (int subset = 0; subset <= ALL_FIELDS; subset++) {
		describe(TRACEPOINT, subset);
		open_both();
		hit_and_check(2, 1);
		check_counts(2);
		close_both();
	}
}

/* Records of an odd number of words start at every word of the ring in turn. */
static void crossing(void)
{
	static const int subsets[] = { 0, 1, ALL_FIELDS - 1, ALL_FIELDS };
	int odd = 0;

	for (int i = 0; i < 4; i++) {
		describe(TRACEPOINT, subsets[i]);
		open_both();
		hit_and_check(RING / 8, 1);
		odd += llabs((long long)rings[FAST].seen) / RING % 2;
		close_both();
	}
	check(odd == 2);
}

static int probe_hits(void)
{
	int fd = open(TRACING "kprobe_profile", O_RDONLY), hits;
	char line[128] = "";

	check(read(fd, line, sizeof(line) - 1) > 0 && sscanf(line, " general %d", &hits) == 1);
	close(fd);
	return hits;
}

/* How many of four samples the general path has prepared. */
static int prepared(int which)
{
	int start = probe_hits();

	control_both(PERF_EVENT_IOC_DISABLE, 0);
	check(!ioctl(rings[which].fd, PERF_EVENT_IOC_ENABLE, 0));
	for (int i = 0; i < 4; i++)
		hit_once(0);
	return probe_hits() - start;
}

/* Or the other cases would compare a path with itself. */
static void short_cut(void)
{
	check(!system("echo p:general perf_prepare_sample >" TRACING "kprobe_events"));
	check(!system("echo 1 >" TRACING "events/kprobes/enable"));
	for (int subset = 0; subset <= ALL_FIELDS; subset++) {
		describe(TRACEPOINT, subset);
		open_both();
		check(prepared(FAST) == 0);
		check(prepared(GENERAL) == 4);
		close_both();
	}
	check(!system("cd " TRACING " && echo 0 >events/kprobes/enable && echo >kprobe_events"));
}

static void filter(void)
{
	open_both();
	control_both(PERF_EVENT_IOC_SET_FILTER,
		     (uintptr_t)(alone ? "newcomm ~ \"*[02468]\"" : "!(offset & 1)"));
	hit_and_check(10, 2);
	check_counts(5);
}

static void bpf(void)
{
	struct bpf_insn only_even[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_1, LSEEK_OFFSET },
		{ BPF_ALU64 | BPF_AND | BPF_K, .imm = 1 },
		{ BPF_ALU64 | BPF_XOR | BPF_K, .imm = 1 },
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr load = {
		.prog_type	= BPF_PROG_TYPE_TRACEPOINT,
		.insns		= (uintptr_t)only_even,
		.insn_cnt	= sizeof(only_even) / sizeof(*only_even),
		.license	= (uintptr_t)"GPL",
	};
	int program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));

	open_both();
	check(!ioctl(rings[FAST].fd, PERF_EVENT_IOC_SET_BPF, program));
	hit_and_check(10, 2);
	check_counts(5);
}

static void limit(void)
{
	open_both();
	hit_and_check(2, 1);
	control_both(PERF_EVENT_IOC_REFRESH, 3);
	hit_and_check(3, 1);
	hit_and_check(3, 0);
	check_counts(5);
}

static int drain(struct ring *ring, __u32 type)
{
	union record record;
	int count = 0;

	while (next(ring, &record))
		count += record.header.type == type;
	return count;
}

static void periods(void)
{
	__u64 period = 3;
	int samples;

	open_both();
	hit_and_check(2, 1);
	control_both(PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);

	/* These two still count against the old period. */
	hit(0);
	hit(0);
	samples = drain(&rings[FAST], PERF_RECORD_SAMPLE);
	check(drain(&rings[GENERAL], PERF_RECORD_SAMPLE) == samples);
	hit_and_check(9, 3);
	close_both();

	/* With this field, every hit is a sample of its own count. */
	attr.sample_type |= PERF_SAMPLE_PERIOD;
	attr.sample_period = 3;
	open_both();
	hit_and_check(9, 1);
	close_both();

	attr.sample_period = 0;
	open_both();
	hit_and_check(9, 0);
	check_counts(9);
}

/* The period soon grows, to bring the hits down to one sample a second. */
static void frequency(void)
{
	int samples = 0;

	attr.sample_type |= PERF_SAMPLE_PERIOD;
	attr.freq = 1;
	open_both();
	for (int i = 0; i < 200; i++) {
		hit(i);
		samples += drain(&rings[FAST], PERF_RECORD_SAMPLE);
	}
	check(samples > 0 && samples < 100);
}

/* A hit of sched_stat_runtime counts its nanoseconds. */
static void run_for_a_while(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	control_both(PERF_EVENT_IOC_ENABLE, 0);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	control_both(PERF_EVENT_IOC_DISABLE, 0);
}

/* The caller has set kernel.perf_event_max_sample_rate to a few samples a tick. */
static void throttling(void)
{
	union record record;
	__u64 sum = 0, count;

	open_both();
	hit_and_check(100, 1);
	close_both();

	describe("sched/sched_stat_runtime", 0);
	attr.disabled = 1;
	open_both();
	run_for_a_while();
	check(drain(&rings[FAST], PERF_RECORD_THROTTLE));
	check(drain(&rings[GENERAL], PERF_RECORD_THROTTLE));
	close_both();

	attr.sample_type |= PERF_SAMPLE_PERIOD;
	open_both();
	run_for_a_while();
	while (next(&rings[FAST], &record)) {
		check(record.header.type == PERF_RECORD_SAMPLE);
		check(record.header.misc == PERF_RECORD_MISC_KERNEL);
		sum += record.words[1];
	}
	check(read(rings[FAST].fd, &count, sizeof(count)) > 0 && count > 100 && sum == count);
}

static void lost(void)
{
	const int hits = 100;
	union record record;
	int kept;

	describe(TRACEPOINT, ALL_FIELDS);
	attr.sample_id_all = 1;
	open_both();
	for (int i = 0; i < hits; i++)
		hit(i);
	kept = drain(&rings[FAST], PERF_RECORD_SAMPLE);
	check(kept < hits && drain(&rings[GENERAL], PERF_RECORD_SAMPLE) == kept);

	hit(hits);
	for (int i = 0; i < 2; i++) {
		__u64 id = rings[i].id, *words = record.words;

		check(next(&rings[i], &record) && record.header.type == PERF_RECORD_LOST);
		check(record.header.size == 9 * 8 && words[1] == id && words[2] == hits - kept);
		check(words[3] == ((__u64)hitter << 32 | hitter));
		check(before <= words[4] && words[4] <= after);
		check(words[5] == id && words[6] == id && words[7] == 0 && words[8] == id);
	}
	check_samples(hits);
	check_counts(hits + 1);
}

static void wakeups(void)
{
	attr.wakeup_events = 4;
	open_both();
	for (int number = 1; number <= 12; number++) {
		struct pollfd files[] = {
			{ rings[FAST].fd, POLLIN }, { rings[GENERAL].fd, POLLIN }
		};

		hit(number);
		check(poll(files, 2, 0) == (number % 4 ? 0 : 2));
	}
}

static void take_signal(int number)
{
	struct timespec patience = { .tv_sec = 10 };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_BLOCK, &set, NULL);
	hit(1);
	check(sigtimedwait(&set, NULL, &patience) == number);
	check_samples(1);
}

static void signals(void)
{
	open_both();
	hit_and_check(1, 1);
	check(!fcntl(rings[FAST].fd, F_SETOWN, getpid()));
	check(!fcntl(rings[FAST].fd, F_SETFL, O_ASYNC));
	take_signal(SIGIO);
	close_both();

	attr.sigtrap = 1;
	attr.remove_on_exec = 1;
	open_ring(&rings[FAST], "fast");
	attr.sigtrap = 0;
	open_ring(&rings[GENERAL], "general");
	take_signal(SIGTRAP);
}

static void inherit(void)
{
	/* Only the child knows where and when it hits. */
	describe(TRACEPOINT, ALL_FIELDS);
	attr.sample_type &= ~(PERF_SAMPLE_IP | PERF_SAMPLE_TIME);
	attr.inherit = 1;
	open_both();
	hit_and_check(1, 1);

	hitter = fork();
	if (!hitter) {
		hit(1);
		_exit(0);
	}
	check(wait(NULL) == hitter);
	check_samples(1);
	check_counts(2);
}

static const struct {
	const char *name;
	void (*run)(void);
	enum mode mode;
} cases[] = {
	{ "layouts-forward", layouts },
	{ "layouts-backward", layouts, BACKWARD },
	{ "layouts-detached", layouts, DETACHED },
	{ "crossing-forward", crossing },
	{ "crossing-backward", crossing, BACKWARD },
	{ "crossing-detached", crossing, DETACHED },
	{ "short-cut", short_cut },
	{ "filter", filter },
	{ "bpf", bpf },
	{ "limit", limit },
	{ "periods", periods },
	{ "frequency", frequency },
	{ "throttling", throttling },
	{ "lost", lost },
	{ "wakeups", wakeups },
	{ "signals", signals },
	{ "inherit", inherit },
	{}
};

int main(int argc, char **argv)
{
	alone = argc == 3 && !strcmp(argv[2], "alone");
	for (int i = 0; argc == 2 + alone && cases[i].name; i++) {
		if (strcmp(cases[i].name, argv[1]))
			continue;

		mode = cases[i].mode;
		hitter = getpid();
		describe(TRACEPOINT, 0);

		/* The tracepoint's last event would wait for a grace period at each close. */
		attr.disabled = 1;
		open_event();
		attr.disabled = 0;

		cases[i].run();
		return 0;
	}
	errx(2, "usage: fast_path CASE [alone]");
}
