// SPDX-License-Identifier: GPL-2.0
// build: -lperfbuf -lz
/*
 * mce mcelog|log: from the call of mce_log(), in an interrupt on an idle CPU, to
 * the return of the reader's poll(). The median, for an ordinary reader and for
 * a real-time one.
 */
#include "records.h"

#include <asm/mce.h>
#include <poll.h>

#define ERRORS 101

static struct pollfd file = { .events = POLLIN };
static struct perfbuf_reader *reader;
static struct mce logged[64];

/* Both return the TSC that was logged. */
static __u64 read_mcelog(__u64 address)
{
	expect("bytes from /dev/mcelog", read(file.fd, logged, sizeof(logged)), sizeof(*logged));
	expect("an error's address", logged->addr, address);
	return logged->tsc;
}

static __u64 read_log(__u64 address)
{
	struct perfbuf_item item;
	struct perfbuf_mce mce;

	refresh(reader);
	if (perfbuf_reader_next(reader, &item) != 1 || !perfbuf_item_mce(&item, &mce))
		errx(1, "woken without an error");
	expect("an error's address", mce.regs.addr, address);
	expect("further items", perfbuf_reader_next(reader, &item), 0);
	return mce.regs.tsc;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static long median(void)
{
	long delays[ERRORS];
	__u64 woken;

	for (int i = 0; i < ERRORS; i++) {
		command("mce", i + 1);
		must(poll(&file, 1, -1));
		woken = ticks();
		delays[i] = woken - (reader ? read_log(i + 1) : read_mcelog(i + 1));
		usleep(10000);
	}
	qsort(delays, ERRORS, sizeof(*delays), compare);
	return delays[ERRORS / 2];
}

int main(int argc, char **argv)
{
	start();
	load_module();

	if (argc > 1 && !strcmp(argv[1], "mcelog")) {
		file.fd = open_file("/dev/mcelog", O_RDONLY);
		/* Until the first read(), poll() reports errors that firmware may have kept. */
		must(read(file.fd, logged, sizeof(logged)));
	} else {
		struct perfbuf_buffer *buffer = perfbuf_buffer_open(PERFFS "mce/cpu0");

		reader = buffer ? perfbuf_reader_new(buffer, NULL) : NULL;
		if (!reader)
			errx(1, "%s", perfbuf_error());
		file.fd = buffer->source->fd;
	}

	report("ordinary", median());
	set_fifo();
	report("real-time", median());
	return 0;
}
