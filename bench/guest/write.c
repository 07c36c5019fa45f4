// SPDX-License-Identifier: GPL-2.0
// build: -lperfbuf -lz
/*
 * write WAY...: the cost of a record, for each way to write it. Those through
 * the tracepoint are less what its loop costs with the tracepoint off.
 */
#include "records.h"

#include <linux/bpf.h>
#include <poll.h>
#include <signal.h>

#define READERS 8

/* What perf record adds for a tracepoint. */
#define RECORD_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | \
		       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

static double loop_cost;

static double fire(__u64 count)
{
	return measure("trace", count) - loop_cost;
}

static double to_ftrace(void)
{
	int fd = open_ftrace();
	double cost;

	start_ftrace();
	cost = fire(RECORDS);
	read_ftrace(fd, RECORDS);
	put(TRACEPOINT "enable", "0");
	close(fd);
	return cost;
}

static double to_ftrace_ring(void)
{
	double cost = measure("ring_write", RECORDS);

	command("ring_check", RECORDS);
	return cost;
}

static double map_and_fire(__u64 more_fields, int time_word, int raw_word)
{
	int fd = open_tracepoint(more_fields, false);
	struct perf_event_mmap_page *page = map_ring(fd, 2 * RING_SIZE);
	const void *at = (void *)page + PAGE, *end;
	double cost = fire(RECORDS);
	struct tally tally = {};

	for (end = at + page->data_head; at < end; at += ((struct perf_event_header *)at)->size)
		take(&tally, ((__u64 *)at)[time_word], at + 8 * raw_word + sizeof(__u32));
	expect_all(&tally, RECORDS);
	munmap(page, PAGE + 2 * RING_SIZE);
	close(fd);
	return cost;
}

static double to_mapped(void)
{
	return map_and_fire(0, 1, 2);
}

static double to_mapped_as_perf_record(void)
{
	return map_and_fire(RECORD_FIELDS, 4, 7);
}

static double fire_into_log(__u64 count)
{
	double cost = fire(count);

	read_items(open_log(PERFFS "bench/log"), count);
	must(unlink(PERFFS "bench/log"));
	return cost;
}

static double to_log(void)
{
	detach(open_tracepoint(0, true), "log", RING_SIZE);
	return fire_into_log(RECORDS);
}

static double to_large_log(void)
{
	detach(open_tracepoint(0, true), "log", 16 * RING_SIZE);
	return fire_into_log(16 * RECORDS);
}

static double to_log_directly(void)
{
	double cost;

	command("create", RING_SIZE);
	cost = measure("write", RECORDS);
	read_items(open_log(PERFFS "direct/cpu0"), RECORDS);
	return cost;
}

static __u64 ipis(void)
{
	static const char *const kinds[] = { "IWI:", "RES:", "CAL:" };
	__u64 sum = 0;

	for (int i = 0; i < 3; i++)
		sum += get_number("/proc/interrupts", kinds[i]);
	return sum;
}

/* It has the log mapped, and reads it when told to. */
static void idle_reader(bool waits)
{
	struct perfbuf_reader *reader = open_log(PERFFS "bench/log");
	struct pollfd file = { open_file(PERFFS "bench/log", O_RDONLY), POLLIN };

	refresh(reader);
	if (waits)
		poll(&file, 1, -1);
	else
		raise(SIGSTOP);
	if (!waits)
		read_items(reader, RECORDS);
	_exit(0);
}

static double fire_at_readers(int readers, bool wait, const char *ipi_name)
{
	__u64 before;
	double cost;
	int status;

	detach(open_tracepoint(0, true), "log", RING_SIZE);
	for (int i = 0; i < readers; i++) {
		if (!must(fork()))
			idle_reader(wait);
	}
	sleep(1);

	before = ipis();
	cost = fire(RECORDS);
	report(ipi_name, ipis() - before);

	kill(-1, SIGCONT);
	for (int i = 0; i < readers; i++) {
		must(waitpid(-1, &status, 0));
		expect("a reader's status", status, 0);
	}
	read_items(open_log(PERFFS "bench/log"), RECORDS);
	must(unlink(PERFFS "bench/log"));
	return cost;
}

static double to_idle_readers(void)
{
	return fire_at_readers(READERS, false, "idle-readers-ipis");
}

static double to_waiting_reader(void)
{
	return fire_at_readers(1, true, "waiting-reader-ipis");
}

#define INSN(op, dst, src, offset, value)	((struct bpf_insn){ op, dst, src, offset, value })
#define SET(dst, value)		INSN(BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, value)
#define MOVE(dst, src)		INSN(BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 0, 0)
#define STORE(dst, offset, src)	INSN(BPF_STX | BPF_MEM | BPF_DW, dst, src, offset, 0)
#define CALL(helper)		INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)

struct bpf_record {
	__u64 header, time;
	struct payload payload;
};

static int bpf(int what, union bpf_attr *attr)
{
	return must(syscall(SYS_bpf, what, attr, sizeof(*attr)));
}

/* It writes a record for its argument, and for each further number below @end. */
static int load_bpf(int map, int end)
{
	struct bpf_insn insns[] = {
		INSN(BPF_LDX | BPF_MEM | BPF_DW, 6, 1, 0, 0),
		INSN(BPF_ALU64 | BPF_AND | BPF_K, 6, 0, 0, end ? 0 : -1),
		INSN(BPF_LD | BPF_IMM | BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, map),
		INSN(0, 0, 0, 0, 0),
		SET(2, sizeof(struct bpf_record) - BPF_RINGBUF_HDR_SZ),
		SET(3, 0),
		CALL(ringbuf_reserve),
		INSN(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 10, 0),
		MOVE(7, 0),
		CALL(ktime_get_ns),
		STORE(7, 0, 0),
		STORE(7, 8, 6),
		STORE(7, 16, 6),
		MOVE(1, 7),
		SET(2, BPF_RB_NO_WAKEUP),
		CALL(ringbuf_submit),
		INSN(BPF_ALU64 | BPF_ADD | BPF_K, 6, 0, 0, 1),
		INSN(BPF_JMP | BPF_JLT | BPF_K, 6, 0, -16, end),
		SET(0, 0),
		INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
	};

	return bpf(BPF_PROG_LOAD, &(union bpf_attr){
		.prog_type	= BPF_PROG_TYPE_RAW_TRACEPOINT,
		.insns		= (uintptr_t)insns,
		.insn_cnt	= sizeof(insns) / sizeof(*insns),
		.license	= (uintptr_t)"GPL",
	});
}

static int create_bpf_ring(void)
{
	return bpf(BPF_MAP_CREATE, &(union bpf_attr){
		.map_type	= BPF_MAP_TYPE_RINGBUF,
		.max_entries	= RING_SIZE,
	});
}

static void check_bpf_ring(int map, __u64 count)
{
	const __u64 *head = (void *)must(mmap(NULL, PAGE + RING_SIZE, PROT_READ, MAP_SHARED, map,
					      PAGE));
	const struct bpf_record *records = (void *)head + PAGE;
	struct tally tally = {};

	for (size_t i = 0; i < *head / sizeof(*records); i++)
		take(&tally, records[i].time, &records[i].payload);
	expect_all(&tally, count);
}

static double to_bpf(void)
{
	int map = create_bpf_ring();
	int link = bpf(BPF_RAW_TRACEPOINT_OPEN, &(union bpf_attr){ .raw_tracepoint = {
		.name		= (uintptr_t)"bench_value",
		.prog_fd	= load_bpf(map, 0),
	} });
	double cost = fire(RECORDS);

	close(link);
	check_bpf_ring(map, RECORDS);
	return cost;
}

static double to_bpf_directly(void)
{
	const int count = 4096;	/* the verifier follows every turn of the loop */
	int map = create_bpf_ring();
	__u64 argument = 0;
	union bpf_attr attr = { .test = {
		.prog_fd	= load_bpf(map, count),
		.ctx_in		= (uintptr_t)&argument,
		.ctx_size_in	= sizeof(argument),
	} };
	struct meter meter;
	double cost;

	meter_start(&meter);
	bpf(BPF_PROG_TEST_RUN, &attr);
	cost = meter_stop(&meter, count);
	check_bpf_ring(map, count);
	return cost;
}

static const struct way {
	const char *name;
	double (*run)(void);
} ways[] = {
	{ "ftrace",		to_ftrace },
	{ "ftrace-direct",	to_ftrace_ring },
	{ "bpf",		to_bpf },
	{ "bpf-direct",		to_bpf_directly },
	{ "mapped",		to_mapped },
	{ "perf-record",	to_mapped_as_perf_record },
	{ "log",		to_log },
	{ "large-log",		to_large_log },
	{ "direct",		to_log_directly },
	{ "idle-readers",	to_idle_readers },
	{ "waiting-reader",	to_waiting_reader },
	{}
};

int main(int argc, char **argv)
{
	start();
	load_module();
	loop_cost = measure("trace", RECORDS);

	for (int i = 1; i < argc; i++) {
		const struct way *way = ways;

		while (way->name && strcmp(way->name, argv[i]))
			way++;
		if (!way->name)
			errx(2, "%s: no such way", argv[i]);
		report(way->name, way->run());
		sleep(1);
	}
	return 0;
}
