// SPDX-License-Identifier: GPL-2.0
/*
 * Compressed files and pipes. Readers jump about in their input, and these can only
 * be read from start to end, so their contents go to a spool first.
 */
#include <archive.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <perfbuf_dump.h>

#include "source/input.h"
#include "source/spool.h"

#define HEAD_SIZE	4096
#define PAGE_SIZE_MAX	(256 << 10)
#define UNPACKED_MAX	BIT_ULL(38)
#define MODULE_MAX	BIT_ULL(30)
#define TRAILER_MAX	(64 << 20)	/* notes and tables, after the memory in a dump */

/*
 * libarchive does not verify the checksum of a gzip file, so it reads through zlib,
 * which passes any other format on as it is.
 */
struct unpacker {
	gzFile gzip;
	struct archive *archive;
	__u64 size;			/* of what has come out */
	bool broken;
	char packed[16 << 10], plain[256 << 10];
};

static la_ssize_t read_packed(struct archive *archive, void *context, const void **bytes)
{
	struct unpacker *unpacker = context;
	int size = gzread(unpacker->gzip, unpacker->packed, sizeof(unpacker->packed)), error;

	*bytes = unpacker->packed;
	if (size > 0)
		return size;
	gzerror(unpacker->gzip, &error);
	return error ? ARCHIVE_FATAL : 0;
}

static void unpacker_free(struct unpacker *unpacker)
{
	LOADED(archive_read_free)(unpacker->archive);
	gzclose(unpacker->gzip);
	free(unpacker);
}

static struct unpacker *unpacker_new(int fd)
{
	struct unpacker *unpacker = must(calloc(1, sizeof(*unpacker)));
	struct archive *archive = must(LOADED(archive_read_new)());
	struct archive_entry *entry;

	unpacker->gzip = must(gzdopen(fd, "r"));
	unpacker->archive = archive;
	LOADED(archive_read_support_filter_lz4)(archive);
	LOADED(archive_read_support_filter_xz)(archive);
	LOADED(archive_read_support_filter_zstd)(archive);
	LOADED(archive_read_support_format_empty)(archive);
	LOADED(archive_read_support_format_raw)(archive);
	unpacker->broken = LOADED(archive_read_open)(archive, unpacker, NULL, read_packed, NULL) ||
			   LOADED(archive_read_next_header)(archive, &entry) < 0;
	return unpacker;
}

/* A filter that fails on the first bytes is gone again, but the failure tells of it. */
static bool is_compressed(struct unpacker *unpacker)
{
	return unpacker->broken || !gzdirect(unpacker->gzip) ||
	       LOADED(archive_filter_count)(unpacker->archive) > 1;
}

/* Fill @size bytes of unpacker->plain, or as many as are left. */
static size_t unpack_block(struct unpacker *unpacker, size_t size)
{
	size_t done = 0;

	while (done < size && !unpacker->broken &&
	       LOADED(archive_format)(unpacker->archive) != ARCHIVE_FORMAT_EMPTY) {
		/* A call that fails does not tell what it has copied, so each asks for little. */
		la_ssize_t part = LOADED(archive_read_data)(unpacker->archive,
							    unpacker->plain + done,
							    MIN(size - done, HEAD_SIZE));

		unpacker->broken = part < 0;
		if (part <= 0)
			break;
		done += part;
	}
	unpacker->size += done;
	return done;
}

static char *describe_damage(struct unpacker *unpacker)
{
	int error;
	const char *why = gzerror(unpacker->gzip, &error);

	/* zlib puts the number of the descriptor first. */
	if (error)
		why = strchr(why, ' ') ? strchr(why, ' ') + 1 : why;
	else
		why = LOADED(archive_error_string)(unpacker->archive) ?: "it ends too soon";
	if (error == Z_ERRNO)
		return xasprintf("reading it failed after %llu bytes: %s", unpacker->size, why);
	return xasprintf("the compressed data is truncated or damaged, after %llu bytes: %s",
		      unpacker->size, why);
}

static bool has_magic(const char *bytes, const char *text)
{
	return !memcmp(bytes, text, strlen(text));
}

/* How large a file that starts with @head can be; 0 if it is not wanted. */
static __u64 size_limit(const char *head, enum input_wanted wanted)
{
	struct perf_buffer_control control;

	memcpy(&control, head + PERF_BUFFER_CONTROL_OFFSET, sizeof(control));
	if (wanted == INPUT_PART_HEAD)
		return has_magic(head, "KDUMP") ? UNPACKED_MAX : 0;
	if (wanted == INPUT_MODULE)
		return has_magic(head, ELFMAG) ? MODULE_MAX : 0;
	if (control.magic == PERF_BUFFER_MAGIC)
		return MIN(control.desc_offset, PAGE_SIZE_MAX + 2 * RING_MAX) + DESC_MAX;
	if (wanted == INPUT_ANY &&
	    (has_magic(head, ELFMAG) || has_magic(head, "KDUMP") ||
	     has_magic(head, "makedumpfile")))
		return UNPACKED_MAX;
	if (wanted == INPUT_ANY && has_magic(head + sizeof(Elf32_Nhdr), PERF_NOTE_NAME))
		return UNPACKED_MAX;
	return 0;
}

static char *describe_excess(__u64 limit)
{
	if (limit == UNPACKED_MAX)
		return xasprintf("it unpacks to over %llu GiB, which is the limit", limit >> 30);
	return xasprintf("it unpacks to over %llu bytes, which is more than its headers allow",
			 limit);
}

static __u64 declared_limit(const struct spool *spool)
{
	__u64 size = perfbuf_dump_declared_size(spool->fd, spool->size);

	return size && size < UNPACKED_MAX - TRAILER_MAX ? size + TRAILER_MAX : UNPACKED_MAX;
}

static int unpack(struct unpacker *unpacker, struct spool *spool, enum input_wanted wanted,
		  char **damage)
{
	size_t size = unpack_block(unpacker, HEAD_SIZE);
	__u64 limit = size_limit(unpacker->plain, wanted);
	__u64 next_look = TRAILER_MAX;

	spool->mapped = limit != UNPACKED_MAX;
	while (size) {
		if (spool_append(spool, unpacker->plain, size))
			return -errno;
		if (!limit)
			break;
		if (wanted == INPUT_PART_HEAD && spool->size >= PERFBUF_DUMP_PART_HEAD)
			break;
		if (limit == UNPACKED_MAX && spool->size >= next_look) {
			limit = declared_limit(spool);
			next_look *= 2;
		}
		size = unpack_block(unpacker, sizeof(unpacker->plain));
		if (unpacker->size > limit) {
			*damage = describe_excess(limit);
			return 0;
		}
	}
	*damage = unpacker->broken ? describe_damage(unpacker) : NULL;
	return 0;
}

static int open_path(const char *path)
{
	/* It can be a socket, or a file that this user could not have opened. */
	if (!strcmp(path, STANDARD_INPUT))
		return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

bool input_is_image(const struct input *input)
{
	__u64 magic = 0;

	return pread(input->fd, &magic, sizeof(magic), PERF_BUFFER_CONTROL_OFFSET) > 0 &&
	       is_image_magic(magic);
}

/* Whether it is a regular file that the readers can take as it is */
static bool is_plain(const struct input *input)
{
	char head[HEAD_SIZE] = {};

	/* The library opens an image by its name, and standard input has none. */
	if (!strcmp(input->path, STANDARD_INPUT) && input_is_image(input))
		return false;
	return pread(input->fd, head, sizeof(head), 0) > 0 && size_limit(head, INPUT_ANY);
}

static int unpack_input(struct input *input, enum input_wanted wanted, bool regular)
{
	struct unpacker *unpacker;
	struct spool spool;
	int fd, err = 0;

	if (!dlopen(ARCHIVE_SONAME, RTLD_LAZY | RTLD_GLOBAL)) {
		char *why __free(free) = xasprintf("unpacking it takes %s", dlerror());

		return perfbuf_set_error(ELIBACC, why);
	}
	fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return perfbuf_set_error(errno, strerror(errno));
	unpacker = unpacker_new(fd);
	input->unpacked = !regular || is_compressed(unpacker) ||
			  (!strcmp(input->path, STANDARD_INPUT) && input_is_image(input));
	if (input->unpacked) {
		close(input->fd);
		err = spool_open(&spool) ?: unpack(unpacker, &spool, wanted, &input->damage);
		input->fd = spool.fd;
	}
	unpacker_free(unpacker);
	return err;
}

int input_open(struct input *input, const char *path, enum input_wanted wanted)
{
	struct stat st;
	int err = 0;

	*input = (struct input){ .path = path, .fd = open_path(path) };
	if (input->fd < 0 || fstat(input->fd, &st))
		err = perfbuf_set_error(errno, strerror(errno));
	else if (!S_ISREG(st.st_mode) || !is_plain(input))
		err = unpack_input(input, wanted, S_ISREG(st.st_mode));
	if (err)
		input_close(input);
	errno = -err;
	return err;
}

void input_close(struct input *input)
{
	int error = errno;

	if (input->fd >= 0)
		close(input->fd);
	free(input->damage);
	errno = error;
}
