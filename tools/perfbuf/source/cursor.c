// SPDX-License-Identifier: GPL-2.0
/*
 * The file of "show --cursor". After its heading it has a line for each buffer:
 *
 *	BOOT_ID/EVENT_ID/NAME_IN_HEX BYTES RECORDS DROPPED GAPS
 *
 * The event's id tells a buffer from an earlier one of the same name.
 *
 * Its user holds a lock on it. An update is a new file, which is locked before it
 * gets the name, so the name never leads to an unlocked file while it is in use.
 */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/boot.h"
#include "source/cursor.h"
#include "source/log.h"

#define HEADING		"perfbuf cursor 1"
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"

struct place {
	char key[640];
	struct perfbuf_cursor cursor;
};

struct cursor_file {
	const char *path;
	char *target;			/* @path, with its symbolic links followed */
	FILE *locked;
	struct perfbuf_log *log;
	struct perfbuf_stream *stream;
	struct place *places;
	size_t nr_places;
	size_t *place_of;		/* for each buffer that has been seen */
	size_t nr_buffers;
	bool stale;			/* the file is not what @places says */
};

static bool parse_line(const char *line, struct place *place)
{
	struct perfbuf_cursor *cursor = &place->cursor;
	char more;

	return sscanf(line, "%639s %llu %llu %llu %llu %c", place->key, &cursor->bytes,
		      &cursor->records, &cursor->dropped, &cursor->gaps, &more) == 5 &&
	       !(cursor->bytes % 8);
}

static bool is_blank(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return !*text;
}

static bool is_heading(const char *line)
{
	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	return !strncmp(line, HEADING, strlen(HEADING)) && is_blank(line + strlen(HEADING));
}

static bool is_of_log(const struct place *place, const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++) {
		struct boot_id id = boot_id_of(log->buffers[i]);

		if (!strncmp(place->key, id.text, strlen(id.text)))
			return true;
	}
	return false;
}

static bool read_places(struct cursor_file *file)
{
	bool other_boot = false;
	struct place place;
	char line[1024];

	if (fgets(line, sizeof(line), file->locked) && !is_heading(line))
		return pr_fail("%s: not a cursor file", file->path);
	for (size_t number = 2; fgets(line, sizeof(line), file->locked); number++) {
		if (*line && is_blank(line))
			continue;
		if (!parse_line(line, &place))
			return pr_fail("%s: the cursor file is damaged at line %zu; %s", file->path,
				       number, "remove it to start over");
		if (!is_of_log(&place, file->log))
			other_boot = true;
		else
			*append(file->places, file->nr_places) = place;
	}
	if (ferror(file->locked))
		return pr_fail("%s: %s", file->path, strerror(errno));
	if (other_boot)
		pr_warn("%s: the cursor is from another boot; showing this one from its start",
			file->path);
	return true;
}

/* Creates it if need be. It stays unlocked if its last user replaced it in the meantime. */
static bool try_to_lock(struct cursor_file *file)
{
	const char *path = file->path;
	struct stat named, opened;
	int fd;

	if (!stat(path, &named) && !S_ISREG(named.st_mode))
		return pr_fail("%s: not a regular file", path);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || fstat(fd, &opened))
		return pr_fail("%s: %s", path, strerror(errno));
	if (flock(fd, LOCK_EX | LOCK_NB))
		return pr_fail("%s: %s", path, errno != EWOULDBLOCK ? strerror(errno) :
			       "another reader is using this cursor; give each one a cursor of its own");
	if (!stat(path, &named) && named.st_dev == opened.st_dev && named.st_ino == opened.st_ino)
		file->locked = must(fdopen(fd, "r"));
	else
		close(fd);
	return true;
}

static bool load(struct cursor_file *file)
{
	while (!file->locked)
		if (!try_to_lock(file))
			return false;
	file->target = realpath(file->path, NULL);
	if (!file->target)
		return pr_fail("%s: %s", file->path, strerror(errno));

	/* Find out now if it cannot be written, before anything is shown. */
	return read_places(file) && cursor_save(file);
}

struct cursor_file *cursor_load(const char *path, struct perfbuf_log *log,
				struct perfbuf_stream *stream)
{
	struct cursor_file *file = xcalloc(1, sizeof(*file));

	*file = (struct cursor_file){ .path = path, .log = log, .stream = stream, .stale = true };
	if (load(file))
		return file;
	if (file->locked)
		fclose(file->locked);
	free(file->target);
	free(file->places);
	free(file);
	return NULL;
}

static size_t find_place(struct cursor_file *file, const struct perfbuf_buffer *buffer)
{
	struct place new = {};
	size_t i, length;

	length = sprintf(new.key, "%s/%llu/", boot_id_of(buffer).text,
			 buffer->nr_events ? buffer->events[0]->id : 0);
	for (i = 0; buffer->name[i] && i < NAME_MAX; i++)
		length += sprintf(new.key + length, "%02x", (unsigned char)buffer->name[i]);

	for (i = 0; i < file->nr_places; i++)
		if (!strcmp(file->places[i].key, new.key))
			return i;
	*append(file->places, file->nr_places) = new;
	return i;
}

bool cursor_seek(struct cursor_file *file)
{
	for (size_t i = file->nr_buffers; i < file->log->nr_buffers; i++) {
		size_t place = find_place(file, file->log->buffers[i]);

		*append(file->place_of, file->nr_buffers) = place;
		if (perfbuf_stream_seek(file->stream, i, &file->places[place].cursor))
			return log_fail(file->log);
	}
	return true;
}

/* Whether @path has nothing but what write_places() may have left. */
static bool is_leftover(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char head[sizeof(HEADING) - 1];
	ssize_t size;

	if (fd < 0)
		return true;
	size = read(fd, head, sizeof(head));
	close(fd);
	return size >= 0 && !memcmp(head, HEADING, size);
}

/* Returns the new file, locked, or NULL. */
static FILE *write_places(const struct cursor_file *file, const char *path)
{
	FILE *output;
	int fd;

	/* One name, so that kills leave no litter. */
	if (is_leftover(path))
		unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB))
		return NULL;
	output = must(fdopen(fd, "w"));
	fputs(HEADING "\n", output);
	for (size_t i = 0; i < file->nr_places; i++) {
		const struct perfbuf_cursor *cursor = &file->places[i].cursor;

		fprintf(output, "%s %llu %llu %llu %llu\n", file->places[i].key, cursor->bytes,
			cursor->records, cursor->dropped, cursor->gaps);
	}
	return fflush(output) || ferror(output) || fsync(fd) ? NULL : output;
}

bool cursor_save(struct cursor_file *file)
{
	char *new __free(free) = NULL;
	FILE *output;

	for (size_t i = 0; i < file->nr_buffers; i++) {
		struct perfbuf_cursor now = perfbuf_stream_tell(file->stream, i);
		struct perfbuf_cursor *saved = &file->places[file->place_of[i]].cursor;

		file->stale |= memcmp(saved, &now, sizeof(now)) != 0;
		*saved = now;
	}
	if (!file->stale)
		return true;

	new = xasprintf("%s.new", file->target);
	output = write_places(file, new);
	if (!output && errno == EEXIST)
		return pr_fail("%s: cannot write the cursor: %s is in the way", file->path, new);
	if (!output || rename(new, file->target))
		return pr_fail("%s: cannot write the cursor: %s", file->path, strerror(errno));
	fclose(file->locked);
	file->locked = output;
	file->stale = false;
	return true;
}
