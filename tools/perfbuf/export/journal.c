// SPDX-License-Identifier: GPL-2.0
#include <sys/uio.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "export/journal.h"
#include "source/boot.h"

#define SOCKET		"/run/systemd/journal/socket"
#define PLACE_FIELD	"PERFBUF_PLACE="
#define BOOT_FIELD	"PERFBUF_BOOT_ID="
/* Of one entry. journald refuses one with over 1,024. */
#define FIELDS_MAX	1000

static struct journal_place *place_of(struct journal *journal, const char *key)
{
	struct journal_place *place;

	for (size_t i = 0; i < journal->nr_places; i++)
		if (!strcmp(journal->places[i].key, key))
			return &journal->places[i];
	place = append(journal->places, journal->nr_places);
	snprintf(place->key, sizeof(place->key), "%s", key);
	return place;
}

struct journal_place *journal_place(struct journal *journal, const struct perfbuf_buffer *buffer)
{
	char key[sizeof(journal->places->key)];

	snprintf(key, sizeof(key), "%s/%llu", boot_id_of(buffer).text, buffer->events[0]->id);
	return place_of(journal, key);
}

static void take_field(struct journal *journal, const char *data, size_t size)
{
	char text[160], key[sizeof(journal->places->key)];
	struct perfbuf_cursor new = {}, *cursor;

	snprintf(text, sizeof(text), "%.*s", (int)MIN(size, sizeof(text)), data);
	if (sscanf(text, PLACE_FIELD "%63s %llu %llu %llu", key, &new.bytes, &new.records,
		   &new.dropped) != 4 || new.bytes % 8)
		return;
	cursor = &place_of(journal, key)->cursor;
	cursor->bytes = MAX(cursor->bytes, new.bytes);
	cursor->records = MAX(cursor->records, new.records);
	cursor->dropped = MAX(cursor->dropped, new.dropped);
}

static int read_places(struct journal *journal, sd_journal *files)
{
	typeof(sd_journal_enumerate_data) *next_field = LOADED(sd_journal_enumerate_data);
	typeof(sd_journal_next) *next_entry = LOADED(sd_journal_next);
	const void *data;
	size_t size;
	int ret;

	while ((ret = next_entry(files)) > 0)
		while (next_field(files, &data, &size) > 0)
			take_field(journal, data, size);
	return ret;
}

bool journal_load(struct journal *journal, const char *boot_id)
{
	/* Any user can write an entry, but not with another's _UID. */
	char *user __free(free) = xasprintf("_UID=%u", getuid());
	char *boot __free(free) = xasprintf(BOOT_FIELD "%s", boot_id);
	sd_journal *files = NULL;
	int err;

	/* Without it, the library would throw each entry away and call that success. */
	if (access(SOCKET, W_OK))
		return pr_fail("%s: %s; without journald, use 'perfbuf show --follow --cursor'",
			       SOCKET, strerror(errno));
	if (!dlopen(SYSTEMD_SONAME, RTLD_NOW | RTLD_GLOBAL))
		return pr_fail("%s", dlerror());

	err = LOADED(sd_journal_open)(&files, SD_JOURNAL_LOCAL_ONLY);
	err = err ?: LOADED(sd_journal_add_match)(files, user, 0);
	err = err ?: LOADED(sd_journal_add_match)(files, boot, 0);
	err = err ?: read_places(journal, files);
	LOADED(sd_journal_close)(files);
	return !err || pr_fail("cannot read the journal: %s", strerror(-err));
}

struct fields {
	struct iovec list[FIELDS_MAX];
	int nr;
};

static void add_field(struct fields *fields, char *text)
{
	fields->list[fields->nr++] = (struct iovec){ text, strlen(text) };
}

static void add_places(struct fields *fields, struct journal *journal, const char *boot_id)
{
	for (size_t i = 0; i < journal->nr_places && fields->nr < FIELDS_MAX; i++) {
		struct journal_place *place = &journal->places[i];

		if (!place->untold || strncmp(place->key, boot_id, strlen(boot_id)))
			continue;
		add_field(fields, xasprintf(PLACE_FIELD "%s %llu %llu %llu", place->key,
					    place->cursor.bytes, place->cursor.records,
					    place->cursor.dropped));
		place->untold = false;
	}
}

bool journal_send(struct journal *journal, const char *line, int priority, const char *boot_id,
		  const struct hw_error *error)
{
	struct fields fields = {};
	int err;

	add_field(&fields, xasprintf("MESSAGE=%s", line));
	add_field(&fields, xasprintf("PRIORITY=%d", priority));
	add_field(&fields, xstrdup("SYSLOG_IDENTIFIER=perfbuf"));
	add_field(&fields, xasprintf(BOOT_FIELD "%s", boot_id));
	if (error) {
		add_field(&fields,
			  xasprintf("PERFBUF_SEVERITY=%s", severity_name(error->severity)));
		add_field(&fields,
			  xasprintf("PERFBUF_COMPONENT=%s", component_name(error->component)));
	}
	if (error && error->dimm)
		add_field(&fields, xasprintf("PERFBUF_DIMM=%s", error->dimm));
	if (error && error->device)
		add_field(&fields, xasprintf("PERFBUF_DEVICE=%s", error->device));
	add_places(&fields, journal, boot_id);

	err = LOADED(sd_journal_sendv)(fields.list, fields.nr);
	while (fields.nr)
		free(fields.list[--fields.nr].iov_base);
	return !err || pr_fail("cannot write to the journal: %s", strerror(-err));
}
