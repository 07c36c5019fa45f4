// SPDX-License-Identifier: GPL-2.0
/*
 * A reader races a writer that laps it, for at least a million records. None may
 * be torn, and those delivered and those lost are all that were written.
 */
#include "buffer.h"

#define TO_WRITE	1000000
#define LAPS		20
#define BATCH		5000
#define NR_LENGTHS	13
#define GOLDEN_RATIO	0x61c8864680b583ebULL

/* As lib/test_perf_buffer.c writes it */
struct numbered_record {
	struct perf_event_header	header;
	__u64				id;
	__u32				raw_size;
	__u32				nr_words;
	__u64				number;
	__u64				words[];
};

/* Shared with the writer */
struct progress {
	long	batches;
	bool	stop;
};

struct reader {
	int	fd;
	void	*image;
	void	*copy;
	size_t	size;
	__u64	head;
	__u64	next;		/* after the newest number delivered */
	__u64	delivered;
	__u64	lost;		/* as the kernel tells it, not from the numbers */
	__u64	laps;
};

static void check_record(struct __test_metadata *_metadata, const struct numbered_record *record)
{
	__u32 i, nr = (__u32)record->number % NR_LENGTHS;

	ASSERT_EQ(PERF_RECORD_SAMPLE, record->header.type);
	ASSERT_EQ(sizeof(*record) + nr * sizeof(__u64), record->header.size);
	ASSERT_EQ(nr, record->nr_words);
	for (i = 0; i < nr; i++)
		ASSERT_EQ((record->number + 1) * GOLDEN_RATIO + i, record->words[i]);
}

static void read_ring(struct __test_metadata *_metadata, struct reader *reader)
{
	struct snapshot snap = copy_ring(reader->image, reader->head, reader->copy);
	struct numbered_record *record, *newest = reader->copy;
	__u64 count = 0;
	size_t pos;

	for (pos = 0; snap.size - pos >= sizeof(record->header); pos += record->header.size) {
		record = reader->copy + pos;
		if (record->header.size > snap.size - pos)
			break;

		check_record(_metadata, record);
		ASSERT_EQ(newest->number - count, record->number);
		ASSERT_LE(reader->next, record->number);
		count++;
	}

	if (count) {
		reader->laps += newest->number + 1 - count != reader->next;
		reader->next = newest->number + 1;
		reader->delivered += count;
	}
	if (snap.exact) {
		if (count)
			ASSERT_EQ(reader->next, snap.records);
		reader->lost = snap.records - reader->delivered;
	}
	reader->head = snap.head;
}

static void read_image(struct __test_metadata *_metadata, struct reader *reader)
{
	ASSERT_EQ(reader->size, pread(reader->fd, reader->image, reader->size, 0));
	read_ring(_metadata, reader);
}

static void read_stream(struct __test_metadata *_metadata, struct reader *reader)
{
	ssize_t pos, len = read(reader->fd, reader->copy, reader->size);
	struct numbered_record *record;

	if (len < 0)
		ASSERT_EQ(EAGAIN, errno);

	for (pos = 0; pos < len; pos += record->header.size) {
		record = reader->copy + pos;
		if (record->header.type == PERF_RECORD_LOST) {
			ASSERT_EQ(sizeof(struct lost), record->header.size);
			reader->lost += ((struct lost *)record)->count;
			continue;
		}

		check_record(_metadata, record);
		ASSERT_LE(reader->next, record->number);
		reader->laps += record->number != reader->next;
		reader->next = record->number + 1;
		reader->delivered++;
	}
}

static __u64 written(struct progress *progress)
{
	return (__u64)__atomic_load_n(&progress->batches, __ATOMIC_RELAXED) * BATCH;
}

static void write_until_stopped(struct __test_metadata *_metadata, struct progress *progress)
{
	int fd = open_path(_metadata, "debugfs/" TEST_MODULE "/records", O_WRONLY);

	while (!__atomic_load_n(&progress->stop, __ATOMIC_RELAXED)) {
		ASSERT_LT(0, dprintf(fd, "%d", BATCH));
		__atomic_store_n(&progress->batches, progress->batches + 1, __ATOMIC_RELAXED);
	}
}

FIXTURE(race) {
	struct scratch scratch;
};

FIXTURE_VARIANT(race) {
	void (*read)(struct __test_metadata *_metadata, struct reader *reader);
	__u64 to_deliver;
};

FIXTURE_SETUP(race)
{
	scratch_enter(_metadata, &self->scratch);
}

FIXTURE_TEARDOWN_PARENT(race)
{
	scratch_leave(_metadata, &self->scratch);
}

FIXTURE_VARIANT_ADD(race, mapping) { read_ring, 1000000 };
FIXTURE_VARIANT_ADD(race, image) { read_image, 100000 };
FIXTURE_VARIANT_ADD(race, stream) { read_stream, 100000 };

TEST_F_TIMEOUT(race, nothing_is_torn_or_miscounted, 110)
{
	struct progress *progress;
	struct reader reader = {};
	__u64 earlier, seen;
	char path[64];
	pid_t writer;

	if (test_cpu == other_cpu || load_test_module() < 0)
		SKIP(return, "needs two CPUs and CONFIG_TEST_PERF_BUFFER");

	snprintf(path, sizeof(path), "perffs/" TEST_MODULE "/cpu%d", test_cpu);
	reader.fd = variant->read == read_stream ? open_stream(_metadata, path, O_NONBLOCK) :
						   open_path(_metadata, path, O_RDONLY);
	reader.size = size_of(reader.fd);
	reader.copy = malloc(reader.size);
	reader.image = variant->read == read_image ? malloc(reader.size) :
						     map_image(_metadata, path);
	progress = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_ERRNO(0, progress);

	earlier = control(map_image(_metadata, path))->data_records;

	writer = spawn(_metadata);
	if (!writer) {
		write_until_stopped(_metadata, progress);
		_exit(0);
	}
	ASSERT_EQ(0, pin(other_cpu));

	while (reader.delivered < variant->to_deliver || written(progress) < TO_WRITE ||
	       reader.laps < LAPS) {
		ASSERT_EQ(KSFT_PASS, _metadata->exit_code);
		variant->read(_metadata, &reader);

		/* A reader that keeps up has to fall behind. */
		if (reader.delivered >= variant->to_deliver)
			usleep(1000);
	}

	__atomic_store_n(&progress->stop, true, __ATOMIC_RELAXED);
	ASSERT_EQ(0, reap(writer));
	do {
		seen = reader.delivered + reader.lost;
		variant->read(_metadata, &reader);
	} while (reader.delivered + reader.lost != seen);

	TH_LOG("%llu delivered, %llu lost, in %llu laps", (unsigned long long)reader.delivered,
	       (unsigned long long)reader.lost, (unsigned long long)reader.laps);
	EXPECT_EQ(earlier + written(progress), reader.delivered + reader.lost);
	EXPECT_EQ(earlier + written(progress), reader.next);
}

TEST_HARNESS_MAIN
