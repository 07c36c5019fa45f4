// SPDX-License-Identifier: GPL-2.0
/*
 * The library's reader against a thread that writes as the kernel does.
 * Usage: test_tool_race IMAGE RECORDS, where IMAGE is empty and has one event
 * that samples only the time. Prints the records delivered and lost, and how
 * many came in batches, as those of every other refresh do.
 */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <perfbuf.h>

static struct perf_event_mmap_page *page;
static struct perf_buffer_control *control;
static __u64 total;

static size_t words_of(__u64 number)
{
	return 2 + number * 7 % 23;
}

static void *write_records(void *unused)
{
	__u64 *ring = (void *)page + page->data_offset, mask = page->data_size / 8 - 1, head = 0;

	for (__u64 number = 1; number <= total; number++) {
		size_t words = words_of(number);
		union {
			struct perf_event_header header;
			__u64 word;
		} first = { { PERF_RECORD_SAMPLE, 0, words * 8 } };

		head += words * 8;
		__atomic_store_n(&control->data_reserve, head, __ATOMIC_RELAXED);
		__atomic_thread_fence(__ATOMIC_RELEASE);
		__atomic_store_n(&control->data_records, number, __ATOMIC_RELAXED);
		for (size_t i = 0; i < words; i++)
			__atomic_store_n(&ring[(-head / 8 + i) & mask], i ? number : first.word,
					 __ATOMIC_RELAXED);
		__atomic_store_n(&page->data_head, -head, __ATOMIC_RELEASE);
	}
	return NULL;
}

/* Returns its number. */
static __u64 check(const struct perf_event_header *record, __u64 last)
{
	const __u64 *word = (const void *)record;

	assert(word[1] > last);
	assert(record->size == words_of(word[1]) * 8);
	for (size_t i = 2; i < words_of(word[1]); i++)
		assert(word[i] == word[1]);
	return word[1];
}

int main(int argc, char **argv)
{
	__u64 delivered = 0, lost = 0, batched = 0, last = 0;
	const struct perf_event_header *const *records;
	int fd = open(argv[1], O_RDONLY);
	size_t size = lseek(fd, 0, SEEK_END);
	struct perfbuf_reader *reader;
	struct perfbuf_buffer *buffer;
	struct perfbuf_item item;
	pthread_t writer;
	bool done = false, batch = true;

	total = strtoull(argv[2], NULL, 0);
	page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	assert(page != MAP_FAILED);
	control = (void *)page + PERF_BUFFER_CONTROL_OFFSET;
	buffer = perfbuf_buffer_new(perfbuf_source_memory(page, size, true), "race");
	assert(buffer);
	reader = perfbuf_reader_new(buffer, NULL);
	assert(!pthread_create(&writer, NULL, write_records, NULL));

	while (!done) {
		done = !pthread_tryjoin_np(writer, NULL);
		assert(!perfbuf_reader_refresh(reader, NULL));
		for (__u64 before = last;;) {
			ssize_t nr = batch ? perfbuf_reader_next_batch(reader, &records) : 0;

			assert(nr >= 0);
			for (ssize_t i = 0; i < nr; i++)
				last = check(records[i], last);
			batched += nr;
			if (nr)
				continue;
			if (perfbuf_reader_next(reader, &item) <= 0) {
				batch ^= last != before;
				break;
			}
			assert(item.type == PERFBUF_RECORD || item.type == PERFBUF_OVERWRITTEN);
			lost += item.count;
			if (item.type != PERFBUF_RECORD)
				continue;
			last = check(item.record, last);
			assert(item.time == last);
			delivered++;
		}
	}
	assert(last == total);
	printf("%llu %llu %llu\n", delivered + batched, lost, batched);
	perfbuf_reader_free(reader);
	perfbuf_buffer_close(buffer);
	return 0;
}
