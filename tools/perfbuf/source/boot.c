// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "source/boot.h"
#include "source/build_id.h"

struct boot_id boot_id_of(const struct perfbuf_buffer *buffer)
{
	struct boot_id id = {};
	char *at = id.text;

	for (int i = 0; i < 16; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*at++ = '-';
		*at++ = "0123456789abcdef"[buffer->desc.boot_id[i] / 16];
		*at++ = "0123456789abcdef"[buffer->desc.boot_id[i] % 16];
	}
	return id;
}

char *boot_directory_name(const struct perfbuf_buffer *buffer)
{
	const struct perf_desc_clock *clock = &buffer->clock;
	time_t began = time(NULL);
	char date[32];
	struct tm tm;

	if (clock->ref_realtime > clock->ref_time)
		began = (clock->ref_realtime - clock->ref_time) / NSEC_PER_SEC;
	strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", gmtime_r(&began, &tm));
	return xasprintf("%s_%s", date, boot_id_of(buffer).text);
}

bool is_boot_directory(const char *name)
{
	int end = 0;

	if (sscanf(name, "%*8[0-9]T%*6[0-9]Z_%*36[-0-9a-f]%n", &end) == EOF)
		return false;
	return end == strlen("20240501T130000Z_") + 36 && (!name[end] || name[end] == '/');
}

bool is_incident(const char *name)
{
	int end = 0;

	return sscanf(name, INCIDENT_PREFIX "%*[0-9]%n", &end) != EOF && end &&
	       (!name[end] || name[end] == '/');
}

bool is_archived(const char *name)
{
	return is_boot_directory(name) || is_incident(name);
}

__u64 boot_number(const struct perfbuf_buffer *buffer)
{
	__u64 halves[2];

	memcpy(halves, buffer->desc.boot_id, sizeof(halves));
	return halves[0] + 31 * halves[1];
}

bool is_this_boot(const struct perfbuf_buffer *buffer)
{
	char *id __free(free) = read_text("/proc/sys/kernel/random/boot_id");

	if (!id || !*id)
		return buffer->source->control;
	return !strcmp(id, boot_id_of(buffer).text);
}

bool notes_name_kernel(const void *notes, size_t size, const struct perfbuf_buffer *buffer)
{
	struct build_id id = build_id_in_notes(notes, size, 4);

	return id.size && id.size <= buffer->desc.build_id_size &&
	       !memcmp(id.bytes, buffer->desc.build_id, id.size);
}

bool is_this_build(const struct perfbuf_buffer *buffer)
{
	FILE *file = fopen("/sys/kernel/notes", "re");
	char notes[4096];
	size_t size;

	if (!file)
		return false;
	size = fread(notes, 1, sizeof(notes), file);
	fclose(file);
	return notes_name_kernel(notes, size, buffer);
}

bool is_of_dumped_boot(const struct perfbuf_log *log)
{
	return log->dump && strncmp(log->name, LAST_BOOT "/", strlen(LAST_BOOT "/"));
}
