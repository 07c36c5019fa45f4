// SPDX-License-Identifier: GPL-2.0
/*
 * stress_nesting RECORDS SECONDS [careless]: have test_perf_nesting write that
 * many records or, with 0 of them, for that long, while eight readers check them.
 * It goes on until every context has interrupted a write. Prints the module's
 * counts, and what each reader got.
 *
 * Careless readers leave out data_reserve, and so are to fail.
 */
#include "stress.h"

#include <poll.h>

#define LOG		PERFFS "/test_perf_nesting/log"
#define DEBUGFS		"/sys/kernel/debug/test_perf_nesting/"
#define BATCH		20000
#define NR_CONTEXTS	4
#define NR_LENGTHS	13

/* As kernel/events/perfbuf/tests/test_perf_nesting.c writes it */
struct nested_record {
	struct perf_event_header	header;
	__u64				id;
	__u32				raw_size;
	__u16				context;
	__u16				depth;
	__u64				number;
	__u64				words[];
};

struct lost_record {
	struct perf_event_header	header;
	__u64				id;
	__u64				count;
};

static struct reader {
	const char	*kind;
	void		(*read)(struct reader *reader);
	int		fd;
	void		*image;
	size_t		size;
	__u64		head;
	__u64		next[NR_CONTEXTS];	/* after the newest number delivered */
	__u64		delivered, nested;
	__u64		lost;			/* as the kernel tells it */
	__u64		copy[PAGE / 8];
} readers[8];

static struct writer {
	__u64 written, refused, at_depth[NR_CONTEXTS];
} writers[NR_CONTEXTS];

static bool careless, stop;

static bool is_whole(const struct nested_record *record)
{
	__u64 first = (record->number * NR_CONTEXTS + record->context + 1) * GOLDEN_RATIO;
	__u32 nr = (__u32)record->number % NR_LENGTHS + 1;

	if (record->header.type != PERF_RECORD_SAMPLE || record->context >= NR_CONTEXTS ||
	    record->header.size != sizeof(*record) + nr * sizeof(__u64))
		return false;

	while (nr--) {
		if (record->words[nr] != first + nr)
			return false;
	}
	return true;
}

static void deliver(struct reader *reader, const struct nested_record *record)
{
	if (!is_whole(record))
		errx(1, "%s: a torn record, after %llu good ones", doing, reader->delivered);
	if (record->number < reader->next[record->context])
		errx(1, "%s: a record that is repeated or out of order", doing);

	reader->next[record->context] = record->number + 1;
	reader->delivered++;
	reader->nested += !!record->depth;
}

static void read_ring(struct reader *reader)
{
	struct ring_copy copy = copy_ring(reader->image, reader->head, reader->copy, careless);
	struct nested_record *records[PAGE / sizeof(struct nested_record)], *record;
	__u64 before[NR_CONTEXTS];
	size_t pos = 0, nr = 0;

	while ((record = next_record(reader->copy, copy.size, &pos))) {
		if (!is_whole(record))
			deliver(reader, record);
		records[nr++] = record;
	}

	/* Within one copy, nothing is missing. */
	memcpy(before, reader->next, sizeof(before));
	while (nr--) {
		record = records[nr];
		if (reader->next[record->context] != before[record->context])
			EQUAL(record->number, reader->next[record->context]);
		deliver(reader, record);
	}

	if (copy.exact)
		reader->lost = copy.records - reader->delivered +
			       LOAD(control(reader->image)->data_dropped);
	reader->head = copy.head;
}

static void read_image(struct reader *reader)
{
	EQUAL(pread(reader->fd, reader->image, reader->size, 0), reader->size);
	read_ring(reader);
}

static void read_stream(struct reader *reader)
{
	struct lost_record *record;
	size_t pos = 0;
	ssize_t size;

	MUST(poll(&(struct pollfd){ reader->fd, POLLIN }, 1, 100));
	size = expect(read(reader->fd, reader->copy, sizeof(reader->copy)), ERRNOS(EAGAIN));
	while (size > 0 && (record = next_record(reader->copy, size, &pos))) {
		if (record->header.type == PERF_RECORD_LOST)
			reader->lost += record->count;
		else
			deliver(reader, (void *)record);
	}
}

static void *run_reader(void *data)
{
	struct reader *reader = data;
	__u64 seen;

	doing = reader->kind;
	pin(0);
	while (!LOAD(stop))
		reader->read(reader);

	do {
		seen = reader->delivered + reader->lost;
		reader->read(reader);
	} while (reader->delivered + reader->lost != seen);
	return NULL;
}

static pthread_t start_reader(struct reader *reader, int number)
{
	reader->fd = MUST(open(LOG, O_RDONLY | O_NONBLOCK));
	reader->size = MUST(lseek(reader->fd, 0, SEEK_END));

	if (number < 4) {
		reader->kind = "mapping";
		reader->read = read_ring;
		reader->image = (void *)MUST(mmap(NULL, reader->size, PROT_READ, MAP_SHARED,
						  reader->fd, 0));
	} else if (number < 6) {
		reader->kind = "image";
		reader->read = read_image;
		reader->image = malloc(reader->size);
	} else {
		reader->kind = "stream";
		reader->read = read_stream;
		MUST(ioctl(reader->fd, PERF_BUFFER_IOC_STREAM));
	}
	return start_thread(run_reader, (uintptr_t)reader);
}

/* Returns the records of all writers, and whether each but the task has interrupted one. */
static __u64 read_counts(bool *all_nested)
{
	FILE *file = fopen(DEBUGFS "counts", "r");
	__u64 sum = 0;

	CHECK(file);
	*all_nested = true;
	for (struct writer *w = writers; w < writers + NR_CONTEXTS; w++) {
		EQUAL(fscanf(file, "%llu %llu %llu %llu %llu %llu", &w->written, &w->refused,
			     &w->at_depth[0], &w->at_depth[1], &w->at_depth[2], &w->at_depth[3]),
		      6);
		sum += w->written + w->refused;
		*all_nested &= w == writers || w->written > w->at_depth[0];
	}
	fclose(file);
	return sum;
}

int main(int argc, char **argv)
{
	pthread_t threads[ARRAY_SIZE(readers)];
	__u64 goal, sum;
	bool all_nested;
	time_t end;

	if (argc != 3 && argc != 4)
		errx(2, "usage: stress_nesting RECORDS SECONDS [careless]");
	goal = atol(argv[1]);
	end = now() + atol(argv[2]);
	careless = argc == 4;

	for (int i = 0; i < ARRAY_SIZE(readers); i++)
		threads[i] = start_reader(&readers[i], i);

	pin(1);
	do {
		MUST(write_text(DEBUGFS "records", "%d", BATCH));
		sum = read_counts(&all_nested);
	} while ((goal ? sum < goal : now() < end) || !(all_nested || careless));
	STORE(stop, true);

	for (struct writer *w = writers; w < writers + NR_CONTEXTS; w++)
		printf("writer %llu %llu %llu %llu %llu %llu\n", w->written, w->refused,
		       w->at_depth[0], w->at_depth[1], w->at_depth[2], w->at_depth[3]);

	for (int i = 0; i < ARRAY_SIZE(readers); i++) {
		pthread_join(threads[i], NULL);
		printf("%s %llu %llu %llu\n", readers[i].kind, readers[i].delivered,
		       readers[i].lost, readers[i].nested);
	}
	return 0;
}
