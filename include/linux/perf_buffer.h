/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Perf buffers that the kernel holds. Include <linux/perf_event.h>.
 * See Documentation/core-api/perf_buffer.rst.
 */
#ifndef _LINUX_PERF_BUFFER_H
#define _LINUX_PERF_BUFFER_H

#include <linux/bits.h>
#include <linux/types.h>
#include <uapi/linux/perf_buffer.h>

struct file;
struct perf_buffer;
struct perf_buffer_reader;
struct perf_event;
struct perf_output_handle;
struct task_struct;

/* For perf_buffer_alloc(), beside the flags of struct perf_buffer_control */
#define PERF_BUFFER_CHARGE_USER		BIT(8)

/* For perf_buffer_keep(): how much a buffer tells of a machine's death */
enum perf_keep {
	PERF_KEEP_NOTHING,
	PERF_KEEP_WITNESS,	/* an error that was there at the time */
	PERF_KEEP_FATAL,	/* one of the errors that the machine could not survive */
	PERF_KEEP_CAUSE,	/* the one that the kernel panicked over */
};

/**
 * struct perf_buffer_params - where a kernel counter writes
 * @nr_pages: Pages of data ring, for a new buffer.
 * @nr_aux_pages: Pages of AUX ring for it, or 0.
 * @watermark: For a new buffer, see perf_buffer_alloc().
 * @flags: For a new buffer, see perf_buffer_alloc().
 * @buffer: An existing buffer.
 * @output: An event whose buffer to share, as by PERF_EVENT_IOC_SET_OUTPUT.
 * @id: With @buffer: the id of a released event, with the same attributes, that
 *	this one continues. The descriptor then does not grow. Otherwise 0.
 *
 * Give exactly one of @nr_pages, @buffer and @output.
 */
struct perf_buffer_params {
	int			nr_pages;
	int			nr_aux_pages;
	long			watermark;
	int			flags;
	struct perf_buffer	*buffer;
	struct perf_event	*output;
	u64			id;
};

/**
 * struct perf_buffer_source - what a caller of perf_buffer_write() writes
 * @attr: The layout of the records. The size is filled in.
 * @pmu: A name for the writer.
 * @name: For PERF_TYPE_TRACEPOINT, "system:name". Otherwise NULL.
 * @format: For PERF_TYPE_TRACEPOINT, the text of a tracefs format file.
 * @unrestricted: File modes alone decide who may read the records. Without it,
 *	a reader also needs the right to profile the kernel on any CPU.
 * @sealed_size: If the records are sealed, the size of each; a multiple of 8. They
 *	start with a struct perf_sealed_header, and have PERF_SEALED_SAMPLE_TYPE.
 * @shared: For a log's ring: all CPUs write one buffer, with perf_log_write_shared().
 *	The records are sealed, and have any size. @sealed_size is 0.
 */
struct perf_buffer_source {
	struct perf_event_attr	attr;
	const char		*pmu;
	const char		*name;
	const char		*format;
	bool			unrestricted;
	bool			shared;
	u16			sealed_size;
};

/**
 * struct perf_aux_info - what pmu::aux_info() tells decoders
 * @kind: One of enum perf_desc_pmu_kind.
 * @nr: Entries of @info in use.
 * @timed: The AUX data holds values of the cycle counter.
 * @uncached: The hardware writes it straight to memory, so that it can survive a reset.
 * @info: Defined by @kind.
 */
struct perf_aux_info {
	u32	kind;
	u32	nr;
	bool	timed;
	bool	uncached;
	u64	info[16];
};

/**
 * struct perf_buffer_ops - how a buffer's owner takes part; built-in code only
 * @set_stopped: Replaces what PERF_BUFFER_IOC_STOP and _START do by default,
 *	which is to change PERF_BUFFER_STATE_STOPPED.
 * @reattach: Implements PERF_BUFFER_IOC_REATTACH. Returns a new reference.
 * @unlinked: The file was removed. The directory is locked.
 */
struct perf_buffer_ops {
	int		(*set_stopped)(struct perf_buffer *rb, bool stop);
	struct file	*(*reattach)(struct perf_buffer *rb, u64 id);
	void		(*unlinked)(struct perf_buffer *rb);
};

struct perf_buffer *perf_buffer_alloc(int nr_pages, long watermark, int cpu, int flags);
int rb_alloc_aux(struct perf_buffer *rb, struct perf_event *event,
		 pgoff_t pgoff, int nr_pages, long watermark, int flags);
struct perf_buffer *perf_buffer_get(struct perf_buffer *rb);
void perf_buffer_put(struct perf_buffer *rb);
int perf_buffer_cpu(struct perf_buffer *rb);
int perf_buffer_parse_size(const char *text, unsigned long *size);
void perf_buffer_set_ops(struct perf_buffer *rb, const struct perf_buffer_ops *ops);

int perf_event_attach_buffer(struct perf_event *event, struct perf_buffer *rb);
struct perf_buffer *perf_event_get_buffer(struct perf_event *event);
struct perf_event *
perf_event_create_kernel_counter_with_buffer(struct perf_event_attr *attr, int cpu,
					     struct task_struct *task,
					     const struct perf_buffer_params *params);

int perf_buffer_describe(struct perf_buffer *rb, const struct perf_buffer_source *source, u64 *id);
int perf_buffer_write(struct perf_buffer *rb, const struct perf_event_header *record);

u32 perf_buffer_state(struct perf_buffer *rb);
void perf_buffer_set_state(struct perf_buffer *rb, u32 set, u32 clear);
void perf_buffer_mark_crashed(struct perf_buffer *rb);
void perf_buffer_keep(struct perf_buffer *rb, enum perf_keep priority);

struct perf_buffer_reader *perf_buffer_reader_open(struct perf_buffer *rb);
const struct perf_event_header *perf_buffer_reader_next(struct perf_buffer_reader *reader);
void perf_buffer_reader_close(struct perf_buffer_reader *reader);
ssize_t perf_buffer_read_aux(struct perf_buffer *rb, void *buf, size_t size);

int perf_buffer_publish(struct perf_buffer *rb, const char *log, const char *name, umode_t mode);
void perf_buffer_unpublish(struct perf_buffer *rb);

#ifdef CONFIG_PERF_BUFFER
void perf_buffer_clock_changed(void);
void perf_aux_output_blocked(struct perf_output_handle *handle, bool blocked);
bool perf_aux_output_frozen(struct perf_output_handle *handle);
bool perf_aux_output_host_only(struct perf_output_handle *handle);
void perf_output_count_records(struct perf_output_handle *handle, unsigned int nr);
#else
static inline void perf_buffer_clock_changed(void) { }
static inline void perf_aux_output_blocked(struct perf_output_handle *handle, bool blocked) { }
static inline bool perf_aux_output_frozen(struct perf_output_handle *handle) { return false; }
static inline bool perf_aux_output_host_only(struct perf_output_handle *handle) { return false; }
static inline void perf_output_count_records(struct perf_output_handle *handle, unsigned int nr) { }
#endif

#endif /* _LINUX_PERF_BUFFER_H */
