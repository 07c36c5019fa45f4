// SPDX-License-Identifier: GPL-2.0
/*
 * stress_resets FIRST: write and read surviving logs, in the background, until
 * the machine is reset. Records are numbered from FIRST. Prints the physical
 * address of struct progress, which the host reads from the stopped machine.
 */
#include "stress.h"

#define LOG		PERFFS "/resets"
#define INJECTOR	"/sys/kernel/debug/mce-inject/"
#define NR_WRITERS	2
#define KEPT_RECORDS	10

/* Each is 0, or one more than the number of what a reader has last seen. */
static struct progress {
	__u64		writer[NR_WRITERS];
	__u64		error;		/* the address of a machine check */
	__u64		kept;		/* a buffer that is not removed before the next is seen */
} *progress;

static long tracepoint;
static __u64 first;

static void record(const char *path, size_t pages)
{
	int event = MUST(open_event(attr_of(PERF_TYPE_TRACEPOINT, tracepoint), 0, -1));

	MUST(detach(event, path, PERF_BUFFER_SURVIVE, pages, 0));
	close(event);
}

static int open_stream(const char *path)
{
	int fd = MUST(open(path, O_RDONLY));

	MUST(ioctl(fd, PERF_BUFFER_IOC_STREAM));
	return fd;
}

static void *read_writer(void *data)
{
	struct perf_event_header *record;
	__u64 records[PAGE / 8];
	long cpu = (long)data;
	char path[32];
	int fd;

	pin(!cpu);
	sprintf(path, "writer%ld", cpu);
	for (fd = open_stream(path);; usleep(1000)) {
		size_t pos = 0, size = MUST(read(fd, records, sizeof(records)));

		while ((record = next_record(records, size, &pos))) {
			if (record->type == PERF_RECORD_SAMPLE)
				STORE(progress->writer[cpu], check_record(record) + 1);
		}
	}
	return NULL;
}

/* A ring that wraps all the time, and one that may not have yet. */
static void *write_numbers(void *data)
{
	long cpu = (long)data;
	char path[32];

	pin(cpu);
	sprintf(path, "writer%ld", cpu);
	record(path, cpu ? 16 : 1);
	start_thread(read_writer, cpu);
	for (emitted = first;;)
		emit(1000);
	return NULL;
}

static void *log_errors(void *unused)
{
	__u64 records[PAGE / 8];
	int fd;

	pin(0);
	fd = open_stream(PERFFS "/mce/cpu0");
	MUST(write_text(INJECTOR "flags", "sw\n"));
	for (__u64 address = first;; address++) {
		MUST(write_text(INJECTOR "status", "0x8400000000000090"));
		MUST(write_text(INJECTOR "addr", "%llu", address));
		MUST(write_text(INJECTOR "bank", "2"));
		MUST(read(fd, records, sizeof(records)));
		STORE(progress->error, address + 1);
	}
	return NULL;
}

/* So that a reset can also meet the making, the naming and the removal of a buffer. */
static void keep_replacing(void)
{
	char path[32], moved[32];
	struct bytes image;

	for (__u64 number = 0;; number++) {
		sprintf(path, "kept.%llu", number);
		record(path, 1);
		emitted = first + number * KEPT_RECORDS;
		emit(KEPT_RECORDS);
		MUST(read_file(path, &image));
		EQUAL(check_image(image.start, image.size).count, KEPT_RECORDS);
		free(image.start);
		STORE(progress->kept, number + 1);

		if (number)
			MUST(unlink(moved));
		sprintf(moved, "moved.%llu", number);
		for (int i = 0; i < 21; i++)
			MUST(i % 2 ? rename(moved, path) : rename(path, moved));
	}
}

static __u64 physical_address(void *page)
{
	int fd = MUST(open("/proc/self/pagemap", O_RDONLY));
	__u64 entry;

	MUST(pread(fd, &entry, sizeof(entry), (uintptr_t)page / PAGE * sizeof(entry)));
	CHECK(entry >> 63);
	return (entry & ((1UL << 55) - 1)) * PAGE;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: stress_resets FIRST");
	first = atol(argv[1]);
	tracepoint = numbered_tracepoint();
	MUST(mkdir(LOG, 0755));
	MUST(chdir(LOG));

	progress = (void *)MUST(mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
	if (MUST(fork())) {
		printf("%llu\n", physical_address(progress));
		return 0;
	}

	/* Nobody else would see a failure. */
	MUST(dup2(MUST(open("/dev/console", O_WRONLY)), STDERR_FILENO));
	doing = "BUG in the load";

	for (long cpu = 0; cpu < NR_WRITERS; cpu++)
		start_thread(write_numbers, cpu);
	start_thread(log_errors, 0);
	keep_replacing();
}
