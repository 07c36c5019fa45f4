// SPDX-License-Identifier: GPL-2.0
// build: -lperfbuf -lz
/*
 * read ftrace|log: the cost of reading a record, system calls included, for a
 * reader that follows a ring. The first round warms it up.
 */
#include "records.h"

#define ROUNDS 2

static void read_batches(struct perfbuf_reader *reader, __u64 count)
{
	const struct perf_event_header *const *records;
	struct tally tally = {};
	ssize_t size;

	refresh(reader);
	while ((size = perfbuf_reader_next_batch(reader, &records)) > 0) {
		for (ssize_t i = 0; i < size; i++) {
			const struct sample *sample = (const void *)records[i];

			take(&tally, sample->time, &sample->payload);
		}
	}
	expect_all(&tally, count);
}

static void measure_log(const char *name, void (*drain)(struct perfbuf_reader *, __u64))
{
	struct perfbuf_reader *reader;
	struct meter meter;
	double cost;

	detach(open_tracepoint(0, true), "log", RING_SIZE);
	reader = open_log(PERFFS "bench/log");
	for (int i = 0; i < ROUNDS; i++) {
		command("trace", RECORDS);
		meter_start(&meter);
		drain(reader, RECORDS);
		cost = meter_stop(&meter, RECORDS);
	}
	report(name, cost);
	must(unlink(PERFFS "bench/log"));
}

static void measure_ftrace(void)
{
	int fd = open_ftrace();
	struct meter meter;
	double cost;

	start_ftrace();
	for (int i = 0; i < ROUNDS; i++) {
		command("trace", RECORDS);
		meter_start(&meter);
		read_ftrace(fd, RECORDS);
		cost = meter_stop(&meter, RECORDS);
	}
	report("ftrace", cost);
}

int main(int argc, char **argv)
{
	start();
	load_module();
	if (argc > 1 && !strcmp(argv[1], "ftrace")) {
		measure_ftrace();
	} else {
		measure_log("batches", read_batches);
		measure_log("items", read_items);
	}
	return 0;
}
