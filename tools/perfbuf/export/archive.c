// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <unistd.h>

#include "code/names.h"
#include "export/archive.h"
#include "export/part.h"
#include "export/perf.h"
#include "export/prune.h"
#include "util/whole.h"

/* An empty directory in that of a boot. It stays when they are pruned, or they would be back. */
#define OTHERS_COPIED	".copied"

bool is_error_log(const char *name, const struct perfbuf_log *log)
{
	return (!strcmp(name, "mce") && log_has_kind(log, PERFBUF_MCE)) ||
	       (!strcmp(name, "ras") && log_has_kind(log, PERFBUF_RAS));
}

bool archive_lock(struct archive *archive)
{
	umask(077);
	if (!make_directory(archive->path))
		return false;
	archive->lock = open(archive->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (archive->lock < 0 || flock(archive->lock, LOCK_EX))
		return pr_fail("%s: %s", archive->path, strerror(errno));
	return true;
}

static bool is_in_kernel(const char *id, void *context)
{
	const struct archive *archive = context;

	for (size_t i = 0; i < archive->nr_boots; i++)
		if (!strcmp(archive->boots[i].text, id))
			return true;
	return false;
}

bool archive_unlock(struct archive *archive)
{
	bool good = archive_prune(archive->path, archive->limit, is_in_kernel, archive);

	close(archive->lock);
	return good;
}

/* The clock may have been set since the directory got its name. */
char *archive_boot_directory(struct archive *archive, const struct perfbuf_buffer *buffer)
{
	struct boot_id id = boot_id_of(buffer);

	char *name __free(free) = NULL;
	DIR *directory = opendir(archive->path);
	struct dirent *entry;

	if (!is_in_kernel(id.text, archive))
		*append(archive->boots, archive->nr_boots) = id;
	while (directory && !name && (entry = readdir(directory)))
		if (is_boot_directory(entry->d_name) && strstr(entry->d_name, id.text))
			name = xstrdup(entry->d_name);
	if (directory)
		closedir(directory);
	name = name ?: boot_directory_name(buffer);
	return xasprintf("%s/%s", archive->path, name);
}

/* What the archive has of one boot's log */
struct shelf {
	__u64 boot;
	char *path;
	struct perfbuf_log *log;	/* NULL if it has nothing */
	unsigned long long first_free;	/* above the numbers of the parts that did not open */
};

static void shelf_close(struct shelf *shelf)
{
	perfbuf_log_close(shelf->log);
	free(shelf->path);
	*shelf = (struct shelf){};
}

static bool shelf_open(struct shelf *shelf, struct archive *archive, const char *name,
		       const struct perfbuf_buffer *buffer)
{
	char *boot __free(free) = NULL;

	if (shelf->path && shelf->boot == boot_number(buffer))
		return true;
	shelf_close(shelf);
	boot = archive_boot_directory(archive, buffer);
	shelf->boot = boot_number(buffer);
	shelf->path = xasprintf("%s/%s", boot, name);
	shelf->log = log_open(shelf->path);
	if (!shelf->log)
		return errno == ENOENT || pr_fail("%s: %s", shelf->path, perfbuf_error());
	for (size_t i = 0; i < shelf->log->nr_problems; i++) {
		unsigned long long number = strtoull(shelf->log->problems[i].name, NULL, 10);

		shelf->first_free = MAX(shelf->first_free, number + 1);
	}
	return true;
}

static struct perfbuf_buffer *last_part(const struct shelf *shelf,
					const struct perfbuf_buffer *buffer)
{
	struct perfbuf_buffer *last = NULL;

	for (size_t i = 0; shelf->log && i < shelf->log->nr_buffers; i++) {
		struct perfbuf_buffer *part = shelf->log->buffers[i];

		if (part->flags & PERF_BUFFER_PART && !strcmp(ring_name(part), ring_name(buffer)) &&
		    (!last || part->oldest >= last->oldest))
			last = part;
	}
	return last;
}

/* It counts all that its buffer was given, and some of that may have been archived. */
static bool add_stand_in(const struct shelf *shelf, struct perfbuf_buffer *stand_in)
{
	struct perfbuf_buffer *last = last_part(shelf, stand_in);
	__u64 count = stand_in_loss(stand_in).count;
	struct perfbuf_cursor end = {};

	char *path __free(free) = xasprintf("%s/%s", shelf->path, stand_in->name);

	if (last)
		perfbuf_buffer_end(last, &end);
	return count <= end.records || !access(path, F_OK) ||
	       image_copy(shelf->path, stand_in->name, stand_in, count - end.records);
}

bool archive_errors(struct archive *archive, const char *name, struct perfbuf_log *log)
{
	struct shelf shelf = {};
	bool good = true;

	for (size_t i = 0; i < log->nr_buffers && good; i++) {
		struct perfbuf_buffer *buffer = log->buffers[i];

		good = shelf_open(&shelf, archive, name, buffer) &&
		       parts_extend(shelf.path, buffer, last_part(&shelf, buffer),
				    shelf.first_free);
	}
	shelf_close(&shelf);
	for (size_t i = 0; i < log->nr_stand_ins && good; i++)
		good = shelf_open(&shelf, archive, name, log->stand_ins[i]) &&
		       add_stand_in(&shelf, log->stand_ins[i]);
	shelf_close(&shelf);
	return good;
}

static bool copy_log(const char *boot, const char *name, const struct perfbuf_log *log)
{
	char *path __free(free) = xasprintf("%s/%s", boot, name);
	bool good = true;

	for (size_t i = 0; i < log->nr_buffers + log->nr_stand_ins && good; i++) {
		struct perfbuf_buffer *buffer = i < log->nr_buffers ? log->buffers[i] :
							log->stand_ins[i - log->nr_buffers];

		good = image_copy(path, buffer->name, buffer, 0);
	}
	return good;
}

/* After an upgrade of the kernel, nothing else could decode the trace. */
static bool save_trace(const char *boot, const char *name, struct perfbuf_log *log)
{
	char *path __free(free) = xasprintf("%s/%s" SAVED_SUFFIX, boot, name);
	struct output output = { .layout = &perf_layout };
	struct recording recording;
	bool good;

	if (!has_branches(log) || !is_this_build(log->buffers[0]) || !access(path, F_OK))
		return true;
	good = recording_open(&recording, log, NULL, &(struct code_options){}) &&
	       (!recording.kernel.found || export_perf(&recording, &output, path));
	output_clean_up(&output);
	recording_close(&recording);
	return good;
}

static bool has_addresses(const struct perfbuf_log *log)
{
	for (size_t i = 0; i < log->nr_buffers; i++)
		if (log->buffers[i]->kind == PERFBUF_SAMPLES && log->buffers[i]->desc.cpu >= 0)
			return true;
	return false;
}

/* Likewise for the names of the functions that its samples are in */
static bool save_names(const char *boot, const char *name, const struct perfbuf_log *log)
{
	char *path __free(free) = xasprintf("%s/%s", boot, name);
	struct kernel_names names = { log, &(struct code_options){} };
	const struct symbols *symbols = has_addresses(log) ? kernel_names_all(&names) : NULL;
	struct whole_file whole;

	if (!symbols)
		return true;
	whole = whole_begin(path, SAVED_NAMES);
	symbols_add(&names.text.symbols, names.text.start, 'T', "_text", NULL);
	symbols_add(&names.text.symbols, names.text.end, 'T', "_etext", NULL);
	write_kallsyms(whole.file, symbols);
	text_discard(&names.text);
	return whole_commit(&whole, true);
}

static __u64 size_of(const struct perfbuf_log *log)
{
	__u64 size = 0;

	for (size_t i = 0; i < log->nr_buffers; i++)
		size += log->buffers[i]->source->size;
	return size;
}

/* Those of a writer that was killed as it saved a trace */
static void remove_litter(const char *boot)
{
	char *pattern __free(free) = xasprintf("%s/" OUTPUT_HIDDEN_PREFIX "??????", boot);
	glob_t found;

	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct output left = { .layout = &perf_layout, .main.hidden = found.gl_pathv[i] };

		output_clean_up(&left);
	}
	globfree(&found);
}

enum copied archive_copy(const struct archive *archive, const char *directory, const char *name,
			 struct perfbuf_log *log)
{
	if (size_of(log) > archive->limit / 2) {
		pr_warn("%s: not archived: it would take over half of --max-size", log->path);
		return COPIED_IN_PART;
	}
	if (!copy_log(directory, name, log))
		return NOT_COPIED;
	if (!save_names(directory, name, log) || !save_trace(directory, name, log))
		return COPIED_IN_PART;
	return COPIED;
}

static bool copy_others(struct archive *archive, const char *boot, const struct logs *logs)
{
	enum copied worst = COPIED;

	remove_litter(boot);
	for (size_t i = 0; i < logs->nr && worst != NOT_COPIED; i++) {
		const char *name = logs->list[i].name;
		struct perfbuf_log *log = logs->list[i].log;
		enum copied copied;

		if (is_error_log(name, log) || !log->nr_buffers)
			continue;
		copied = archive_copy(archive, boot, name, log);
		worst = MAX(worst, copied);
	}
	return worst == COPIED;
}

bool archive_others(struct archive *archive, const struct logs *logs)
{
	for (size_t i = 0; i < logs->nr; i++) {
		const struct perfbuf_log *log = logs->list[i].log;

		char *boot __free(free) = NULL;
		char *mark __free(free) = NULL;

		if (is_error_log(logs->list[i].name, log) || !log->nr_buffers)
			continue;
		boot = archive_boot_directory(archive, log->buffers[0]);
		mark = xasprintf("%s/" OTHERS_COPIED, boot);
		return !access(mark, F_OK) ||
		       (copy_others(archive, boot, logs) && make_directory(mark));
	}
	return true;
}
