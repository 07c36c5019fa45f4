// SPDX-License-Identifier: GPL-2.0
/*
 * stress_last_boot: use each file of last-boot in every way, whatever it holds, and
 * print its size, the Adler-32 of all but its control page, and its path in hex.
 * The kernel fills in a missing boot ID, so that place counts as zero in each page.
 */
#include "stress.h"

#include <poll.h>

#define LAST_BOOT	PERFFS "/last-boot"
#define BOOT_ID		offsetof(struct perf_desc_buffer, boot_id)

static __u32 adler32(const unsigned char *bytes, size_t size)
{
	__u64 low = 1, high = 0;

	for (size_t i = 0; i < size; i++) {
		low += i % PAGE - BOOT_ID < 16 ? 0 : bytes[i];
		high += low;
	}
	return high % 65521 << 16 | low % 65521;
}

/* However the ring lies, the stream ends, with no more than the ring held. */
static void drain(int fd, size_t image_size)
{
	static char records[1 << 17];
	size_t sum = 0, size;

	MUST(ioctl(fd, PERF_BUFFER_IOC_STREAM));
	while ((size = MUST(read(fd, records, sizeof(records))))) {
		sum += size;
		CHECK(sum <= image_size);
	}
}

static int use_file(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	struct pollfd pollfd = { .events = POLLIN };
	__u64 first = 0;
	struct bytes image;
	void *mapping;
	int fd;

	if (type != FTW_F)
		return 0;

	doing = "a file of last-boot";
	fd = MUST(open(path, O_RDWR));
	MUST(read_all(fd, &image));
	EQUAL(image.size, st->st_size);

	mapping = (void *)MUST(mmap(NULL, image.size, PROT_READ, MAP_SHARED, fd, 0));
	CHECK(!memcmp(mapping + PAGE, image.start + PAGE, image.size - PAGE));
	MUST(munmap(mapping, image.size));

	pollfd.fd = fd;
	CHECK(poll(&pollfd, 1, 0) == 1 && pollfd.revents & POLLHUP);
	EQUAL(expect(ioctl(fd, PERF_BUFFER_IOC_START), ERRNOS(ESHUTDOWN)), -1);
	EQUAL(expect(ioctl(fd, PERF_BUFFER_IOC_REATTACH, &first), ERRNOS(EOPNOTSUPP)), -1);
	drain(fd, image.size);
	close(fd);

	printf("%zu %u ", image.size, adler32(image.start + PAGE, image.size - PAGE));
	for (path += strlen(LAST_BOOT); *path; path++)
		printf("%02hhx", *path);
	printf("\n");
	free(image.start);
	return 0;
}

int main(void)
{
	expect(nftw(LAST_BOOT, use_file, 20, FTW_PHYS), ERRNOS(ENOENT));
	return 0;
}
