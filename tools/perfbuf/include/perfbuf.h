/* SPDX-License-Identifier: GPL-2.0 */
/*
 * libperfbuf: read perf buffers that the kernel holds, and copies of them.
 * Link with -lperfbuf -lz.
 *
 *   source -> buffer -> reader    one buffer's records, oldest first
 *               |  `--> aux       its AUX bytes, oldest first
 *              log ---> stream    the records of all its buffers, by time
 *
 *	log = perfbuf_log_open("/sys/fs/perf/mce");
 *	stream = perfbuf_stream_new(log, NULL);
 *	perfbuf_stream_refresh(stream);
 *	while (perfbuf_stream_next(stream, &item) > 0)
 *		if (perfbuf_item_mce(item, &mce))
 *			printf("%llx\n", mce.regs.status);
 *
 * A function that fails returns a negative errno, or NULL with errno set, and
 * perfbuf_error() says why. Images are untrusted: whatever these structures
 * point to has been checked against its bounds. They are for reading only.
 * A log and all that is made from it belong to one thread at a time.
 */
#ifndef PERFBUF_H
#define PERFBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include <linux/perf_buffer.h>
#include <linux/perf_buffer_fault.h>
#include <linux/perf_buffer_mce.h>
#include <linux/perf_buffer_ras.h>
#include <linux/perf_buffer_thread.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PERFBUF_MOUNT_POINT	"/sys/fs/perf"

/* The cause of this thread's last failure. It may quote bytes of a file name. */
const char *perfbuf_error(void);
/* For callbacks: set that and errno, and return -@error. */
int perfbuf_set_error(int error, const char *text);

/* Make sure that perffs is at PERFBUF_MOUNT_POINT, mounting it if need be. */
int perfbuf_mount(void);

/**
 * struct perfbuf_source - where the bytes of one image are
 * @read: Copy exactly @size bytes, or fail.
 * @snapshot: Optional. A copy of the image for which AUX writers were paused.
 * @lacks: Optional. Whether any of these bytes of a ring is lost, and reads as 0.
 * @close: Free the source.
 * @size: Of the image, when it was opened.
 * @control: If a writer may be at work, the control page in memory; else NULL.
 * @fd: The file in perffs, to poll() and ioctl(); else -1. See perfbuf_source_ration().
 * @dumped: The kernel was stopped wherever it was, to dump its memory.
 */
struct perfbuf_source {
	int (*read)(struct perfbuf_source *source, void *to, __u64 offset, size_t size);
	struct perfbuf_source *(*snapshot)(struct perfbuf_source *source);
	bool (*lacks)(struct perfbuf_source *source, __u64 offset, __u64 size);
	void (*close)(struct perfbuf_source *source);
	__u64 size;
	const void *control;
	int fd;
	bool dumped;
};

/* A file outside perffs is rationed from the start. */
struct perfbuf_source *perfbuf_source_file(const char *path);
/* For a file that will not change or shrink. The source maps it, and does not need @fd again. */
struct perfbuf_source *perfbuf_source_mapped(int fd);
/* @image is 8-byte aligned and outlives the source. @live: it is being written. */
struct perfbuf_source *perfbuf_source_memory(const void *image, size_t size, bool live);

/*
 * For programs that open more buffers than they may have descriptors. If half of
 * RLIMIT_NOFILE is in use, a source from perfbuf_source_file() closes its descriptor, and
 * opens its path again whenever it needs one. Its @fd is then -1.
 */
void perfbuf_source_ration(struct perfbuf_source *source);

/*
 * Add a source in perffs, rationed or not, to @epoll until it is closed; once for each.
 * The events have @data, and are edge-triggered: refresh after each. EPOLLHUP means
 * that the buffer has ended.
 */
int perfbuf_source_watch(struct perfbuf_source *source, int epoll, void *data);

/* A source of records. It stays where it is until its buffer is closed. */
struct perfbuf_event {
	__u64 id;
	struct perf_event_attr attr;
	const char *pmu;
	const char *name;		/* "system:name", or else derived from @attr */
	const char *format;		/* of a tracepoint, or NULL */
	char *filter;			/* its address filters, or NULL */
	bool aux;			/* it writes the AUX ring */
};

/* Such an event only carries sideband: tasks, maps, context switches and the like. */
static inline bool perfbuf_event_is_dummy(const struct perfbuf_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

enum perfbuf_kind {
	PERFBUF_SAMPLES,
	PERFBUF_SIDEBAND,		/* no event takes samples; there may be AUX */
	PERFBUF_MCE,
	PERFBUF_MCE_IP,
	PERFBUF_RAS,
};

/* How much of a buffer has been delivered or counted. All zero: nothing. */
struct perfbuf_cursor {
	__u64 bytes, records, dropped, gaps;
};

#define PERFBUF_PMU_INFO_MAX	16

struct perfbuf_buffer {
	char *name;
	struct perfbuf_source *source;
	enum perfbuf_kind kind;
	__u32 flags;			/* PERF_BUFFER_KEEP_OLDEST and the like */
	__u64 data_offset, data_size;
	__u64 aux_offset, aux_size;

	/* As of the last perfbuf_buffer_update(); zero where the image is silent. */
	__u32 state;
	__u32 desc_seq;
	struct perf_desc_buffer desc;
	struct perf_desc_clock clock;
	struct perf_desc_gaps gaps;
	struct perf_desc_kernel kernel;
	__u32 pmu_type, pmu_kind;
	__u64 pmu_info[PERFBUF_PMU_INFO_MAX];
	struct perfbuf_event **events;
	size_t nr_events;
	struct perf_desc_module *modules;	/* in the order of loading */
	size_t nr_modules;
	struct perf_desc_thread thread;

	char *file;			/* its name in a log's directory, or NULL */
	struct perf_desc_wall_clock wall;
	struct perf_desc_pid_ns pid_ns;

	__u32 age;			/* as in struct perf_buffer_control */
	__u64 oldest;			/* its data_oldest */
	struct perfbuf_cursor after;	/* where the log's earlier parts of it end */

	struct perf_buffer_freeze freeze;	/* with PERF_BUFFER_STATE_FROZEN */
};

/* The buffer owns @source from here on, even if this fails. */
struct perfbuf_buffer *perfbuf_buffer_new(struct perfbuf_source *source, const char *name);
struct perfbuf_buffer *perfbuf_buffer_open(const char *path);
void perfbuf_buffer_close(struct perfbuf_buffer *buffer);
/* Load the state and the descriptor again. Refreshing a reader does this. */
int perfbuf_buffer_update(struct perfbuf_buffer *buffer);
/* Where a reader would stand after all that has been written so far */
int perfbuf_buffer_end(struct perfbuf_buffer *buffer, struct perfbuf_cursor *end);
/* Nanoseconds since the epoch at a record's @time, or 0 if that is not known. */
__u64 perfbuf_buffer_realtime(const struct perfbuf_buffer *buffer, __u64 time);

enum perfbuf_item_type {
	PERFBUF_RECORD,
	PERFBUF_OVERWRITTEN,		/* @count records; 0: some, to be counted later */
	PERFBUF_DROPPED,		/* @count records that the ring refused */
	PERFBUF_DAMAGED,		/* @count records that do not parse, or are stale */
	PERFBUF_GAP,			/* from streams only: see @gap */
	PERFBUF_STATE,			/* likewise: buffer->state is new */
};

/*
 * A record, or word of records that are missing. Every record written is
 * delivered or counted, once. A loss has the time of a record next to it.
 */
struct perfbuf_item {
	enum perfbuf_item_type type;
	struct perfbuf_buffer *buffer;
	__u64 time, realtime;		/* 0 if not known */
	__u64 count;
	const struct perf_desc_gap *gap;

	const struct perf_event_header *record;
	const struct perfbuf_event *event;
	__s32 cpu, pid, tid;		/* the buffer's, if the record has none */
	__u32 raw_size;
	const void *raw;
	/* A sample has the first of each, if event->attr.sample_type says so. */
	__u64 ip;
	union {
		__u64 addr;
		__u64 uncorrected_least;	/* of @count lost errors, the uncorrected */
	};
	union {
		__u64 period;
		__u64 uncorrected_most;		/* and no more than this */
	};
	const __u64 *callchain;
	__u64 callchain_nr;
	__u32 body_size;		/* of the record, less its sample_id */
	bool salvaged;			/* written, but a crash kept it unpublished */
	bool ip_restored;		/* a stream found this machine check's address */
};

/* What a refresh found beyond the cursor. */
struct perfbuf_counts {
	__u64 records, lost;
};

struct perfbuf_reader;

/* @from may be NULL. */
struct perfbuf_reader *perfbuf_reader_new(struct perfbuf_buffer *buffer,
					  const struct perfbuf_cursor *from);
void perfbuf_reader_free(struct perfbuf_reader *reader);
/* Take in what is new; poll() on source->fd then waits for more. @counts may be NULL. */
int perfbuf_reader_refresh(struct perfbuf_reader *reader, struct perfbuf_counts *counts);
/* 1, or 0 at the end of what was taken in. @item is good until the next call. */
int perfbuf_reader_next(struct perfbuf_reader *reader, struct perfbuf_item *item);
/*
 * The quick way: the next records, whole and oldest first, but not parsed, so only
 * their sizes are checked. They are good until the next call. Returns how many; 0 if
 * what comes next takes perfbuf_reader_next(): a loss, a machine check, a record in a
 * dump, or the end.
 */
ssize_t perfbuf_reader_next_batch(struct perfbuf_reader *reader,
				  const struct perf_event_header *const **records);
/* Go back to where the last refresh left the reader. */
void perfbuf_reader_rewind(struct perfbuf_reader *reader);
const struct perfbuf_cursor *perfbuf_reader_tell(const struct perfbuf_reader *reader);

struct perfbuf_aux {
	struct perfbuf_buffer *buffer;
	__u64 size;			/* bytes of trace */
	bool wrapped;
	bool unstable;			/* hardware was writing: do not trust it */
	bool cut_off;			/* the machine died while tracing; the end is inferred */
	__u64 doubtful;			/* so many more can be read, but may be the older lap's */
	bool garbled;			/* what follows those is no packet */
	__u64 missing;			/* bytes left out, since a dump lacks some of them */
	bool missing_end;		/* the newest are among those */
	__u64 start;			/* private */
	char *copy;			/* private */
};

/*
 * Take hold of the AUX bytes. Those of a live buffer are copied to memory, and
 * if a writer is running, the kernel pauses it for that, which leaves a gap.
 */
struct perfbuf_aux *perfbuf_aux_open(struct perfbuf_buffer *buffer);
int perfbuf_aux_read(struct perfbuf_aux *aux, void *to, __u64 offset, size_t size);
void perfbuf_aux_close(struct perfbuf_aux *aux);

/* An Intel BTS trace is a run of these: from, to and flags, 64 bits each. */
#define PERFBUF_BTS_RECORD_SIZE	24

#define PERFBUF_PT_PSB	"\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"

enum perfbuf_pt_kind { PERFBUF_PT_OTHER, PERFBUF_PT_TNT, PERFBUF_PT_TIP };

/* The size of the Intel PT packet at @bytes; 0 if it is none, or longer than @room. */
size_t perfbuf_pt_packet(const __u8 *bytes, size_t room, enum perfbuf_pt_kind *kind);

/* A file of a log that could not be opened as a buffer. */
struct perfbuf_problem {
	char *name;
	char *message;
	int error;			/* positive errno */
};

struct perfbuf_log {
	char *path;
	struct perfbuf_dump *dump;	/* that it is in, or NULL; see perfbuf_dump.h */
	const char *name;		/* in that dump */
	bool directory;
	bool live;			/* it is in perffs */
	struct perfbuf_buffer **buffers;
	size_t nr_buffers;
	struct perfbuf_problem *problems;
	size_t nr_problems;
	struct perfbuf_process *process;	/* that it is of, or NULL; see perfbuf_process.h */
	char **copies;			/* files left out, as another has the same buffer */
	size_t nr_copies;
	struct perfbuf_buffer **stand_ins;	/* for buffers that did not survive a reset */
	size_t nr_stand_ins;
	struct perfbuf_buffer *(*open)(const char *path);	/* private */
};

/*
 * A directory of buffers, or one buffer. A bad file does not cost the others.
 * Of several copies of one buffer the newest is taken, under the shortest of their names.
 */
struct perfbuf_log *perfbuf_log_open(const char *path);
/* The same, with @open in the place of perfbuf_buffer_open(). */
struct perfbuf_log *perfbuf_log_open_with(const char *path,
					  struct perfbuf_buffer *(*open)(const char *path));
/* A log of just @buffer, which it owns from here on. A NULL @buffer is a failure passed on. */
struct perfbuf_log *perfbuf_log_new(const char *path, struct perfbuf_buffer *buffer);
/* Append the buffers that have appeared since, and make the list of problems anew. */
int perfbuf_log_rescan(struct perfbuf_log *log);
void perfbuf_log_close(struct perfbuf_log *log);

struct perfbuf_stream;

/*
 * Merge by time the buffers that @want, if given, accepts; those of several boots, by the
 * wall clock. Machine checks come with their address restored, and a fatal one comes once.
 */
struct perfbuf_stream *perfbuf_stream_new(struct perfbuf_log *log,
					  bool (*want)(const struct perfbuf_buffer *buffer));
void perfbuf_stream_free(struct perfbuf_stream *stream);
int perfbuf_stream_refresh(struct perfbuf_stream *stream);
int perfbuf_stream_next(struct perfbuf_stream *stream, const struct perfbuf_item **item);
/*
 * The quick way: the next records, as far as they are samples with this @sample_type.
 * They parse, and are good until the next call. Returns how many; 0 if what comes next
 * takes perfbuf_stream_next(), as any record may.
 */
ssize_t perfbuf_stream_next_batch(struct perfbuf_stream *stream, __u64 sample_type,
				  const struct perf_event_header *const **records);
/* The place in log->buffers[@index]. Seek before the buffer's first refresh. */
int perfbuf_stream_seek(struct perfbuf_stream *stream, size_t index,
			const struct perfbuf_cursor *cursor);
struct perfbuf_cursor perfbuf_stream_tell(const struct perfbuf_stream *stream, size_t index);

/* struct mce of x86, for readers on any architecture. */
struct perfbuf_mce_regs {
	__u64 status, misc, addr, mcgstatus, ip, tsc, time;
	__u8 cpuvendor, inject_flags, severity, pad;
	__u32 cpuid;
	__u8 cs, bank, cpu, finished;
	__u32 extcpu, socketid, apicid;
	__u64 mcgcap, synd, ipid, ppin;
	__u32 microcode, pad2;
	__u64 kflags;
};

struct perfbuf_mce {
	__u32 cpu, flags;		/* as in struct perf_mce_record */
	__u64 seq;
	size_t known;			/* the record has the fields below this offset */
	struct perfbuf_mce_regs regs;
};

/* Whether @item is a machine check. If so, @mce is filled in. */
bool perfbuf_item_mce(const struct perfbuf_item *item, struct perfbuf_mce *mce);

/*
 * If @item is of the ras log, its record; else NULL. The parts that the record locates
 * are within it, and its text is empty or ends in a NUL.
 */
const struct perf_ras_record *perfbuf_item_ras(const struct perfbuf_item *item);

/* @part is record->fields, record->text or record->data. */
static inline const void *perfbuf_ras_part(const struct perf_ras_record *record, __u32 part)
{
	return (const char *)&record->head.type + PERF_RAS_OFFSET(part);
}

/* A record of the log of faults. Its strings end in a NUL. */
struct perfbuf_fault {
	struct perf_fault fault;
	__u32 flags;			/* as in struct perf_fault_record */
	size_t nr_frames;
	const __u64 *frames;
	const char *names;
};

/* Whether @item is such a record. If so, @fault is filled in, and is as good as @item. */
bool perfbuf_item_fault(const struct perfbuf_item *item, struct perfbuf_fault *fault);

#ifdef __cplusplus
}
#endif

#endif /* PERFBUF_H */
