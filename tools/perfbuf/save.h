/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERFBUF_SAVE_H
#define PERFBUF_SAVE_H

#include "main.h"

/* outfile.c: files that get their name only when they are complete */
enum outfile_part { OUT_DATA, OUT_KCORE, OUT_KALLSYMS, OUT_MODULES };

struct outfile;
void outfile_spare(const char *path);
void outfile_begin(const char *path, bool directory, bool lasting);
int outfile_beside(const char *path);
struct outfile *outfile_open(enum outfile_part part);
void outfile_write(struct outfile *file, const void *bytes, size_t size);
void outfile_pad(struct outfile *file, size_t size);
void outfile_copy_aux(struct outfile *file, struct perfbuf_aux *aux, __u64 from, __u64 to);
void outfile_rewrite(struct outfile *file, __u64 offset, const void *bytes, size_t size);
__u64 outfile_tell(const struct outfile *file);
void outfile_close(struct outfile *file);
void outfile_commit(void);

/* perf_data.c */
#define PERF_TOOL_FINISHED_ROUND	68
#define PERF_TOOL_AUXTRACE_INFO		70
#define PERF_TOOL_AUXTRACE		71

/* The sample_id of a record that is made up. */
struct origin {
	const struct perfbuf_event *event;	/* NULL for any */
	__u64 time;				/* 0 is before everything */
	__s32 cpu, pid, tid;
};

void perf_data_begin(const struct perfbuf_log *log);
bool perf_data_record(const struct perfbuf_item *item);
bool perf_data_takes_samples(__u64 type);
void perf_data_sample(const struct perf_event_header *record, __s32 cpu);
void perf_data_make(__u32 type, __u16 misc, const struct origin *origin, const void *body,
		    size_t size, const char *string);
void perf_data_aux(struct perfbuf_aux *aux, __u64 from, __u64 to);
void perf_data_end(void);

/* tasks.c */
bool is_of_dumped_boot(const struct perfbuf_log *log);
bool is_this_boot(const struct perfbuf_buffer *buffer);
void tasks_begin(const struct perfbuf_log *log);
void tasks_write_process(const struct perfbuf_log *log);
bool tasks_overrides(const struct perfbuf_item *item);
bool tasks_need_translation(const struct perfbuf_buffer *buffer);
const struct perfbuf_item *tasks_translate(const struct perfbuf_item *item);
void tasks_introduce(const struct perfbuf_item *item);
void tasks_complete(const struct perfbuf_item *item);

/* kernel.c */
struct text_options {
	const char *vmlinux, *modules;
};

extern struct text_options text_options;

struct text *kernel_copy_text(struct perfbuf_log *log);
void kernel_undo_pokes(void);
void kernel_write(const struct perfbuf_log *log);
bool kernel_poke_applies(const struct perfbuf_item *item);
__u64 kernel_text_known_from(void);

/* Save only the ends of the traces, and tell how they end. */
struct tail {
	__u64 packets;
	const char *cpus;			/* or NULL */
	void (*tell)(const struct perfbuf_aux *aux, __u64 end);
};

/* save.c: @tail may be NULL. False if the log is of traces, and none of them decodes. */
bool save_log(struct perfbuf_log *log, const char *output, const struct tail *tail);

#define SHARED_OPTIONS_HELP \
	TID_HELP SYMFS_HELP \
	"  --vmlinux FILE      the kernel of another boot, unless it is the running one\n" \
	"  --modules DIR       its modules, unless they are in /lib/modules\n"

int next_own_option(int argc, char **argv, const char *letters, const struct option *own);

/* trace.c */
bool is_branch_trace(const struct perfbuf_buffer *buffer);
bool has_branches(const struct perfbuf_log *log);
bool traces_take(struct perfbuf_log *log, const char *cpus);
bool traces_check(const struct perfbuf_log *log, struct text *text, const struct tail *tail);
void traces_write(const struct perfbuf_log *log);
void warn_of_aux(const struct perfbuf_log *log, const struct perfbuf_aux *aux);

/* scan.c: visit what @buffer holds. Returns its oldest record's time if older ones are lost. */
__u64 scan_buffer(const struct perfbuf_log *log, struct perfbuf_buffer *buffer,
		  void (*visit)(const struct perfbuf_item *item, void *context), void *context);

/* The body of a record other than a sample, if it has @size bytes at least. */
static inline const void *record_body(const struct perfbuf_item *item, size_t size)
{
	return item->body_size >= sizeof(*item->record) + size ? item->record + 1 : NULL;
}

#endif /* PERFBUF_SAVE_H */
