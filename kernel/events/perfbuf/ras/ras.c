// SPDX-License-Identifier: GPL-2.0
/*
 * The log of hardware errors that are not machine checks, /sys/fs/perf/ras.
 *
 * These errors belong to no CPU, and a firmware's record can take kilobytes, so all
 * CPUs share the rings. The log is never destroyed, so a writer needs no protection
 * for it.
 */
#define pr_fmt(fmt) "perfbuf: " fmt

#include <linux/crash_dump.h>
#include <linux/moduleparam.h>
#include <linux/perf_log.h>
#include <linux/timekeeping.h>
#include <linux/uio.h>

#include "../object.h"
#include "ras.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "perfbuf."

enum ras_ring {
	RING_ERRORS,
	RING_ERRORS_CRITICAL,
	RING_LINKS,
	RING_LINKS_CRITICAL,
	RING_PAGES,
	RING_FATAL,
	NR_RINGS,
};

#define DEFAULT_SIZE	SZ_256K
#define MIN_GRAVE	SZ_16K
#define STRING_MAX	255

static struct perf_log *ras_log __ro_after_init;
static unsigned long log_size __ro_after_init = DEFAULT_SIZE;

static int set_log_size(const char *value, const struct kernel_param *kp)
{
	/* An error would keep the rest of the command line from init. */
	if (perf_buffer_parse_size(value, &log_size))
		pr_warn("perfbuf.ras=%s is not a size up to 1G, ignored\n", value ?: "");
	return 0;
}

static const struct kernel_param_ops log_size_ops = {
	.flags	= KERNEL_PARAM_OPS_FL_NOARG,
	.set	= set_log_size,
	.get	= param_get_ulong,
};
module_param_cb(ras, &log_size_ops, &log_size, 0444);

static enum ras_ring ring_for(const struct perf_ras_report *report)
{
	bool critical = report->severity > PERF_RAS_CORRECTED;

	if (report->severity == PERF_RAS_FATAL)
		return RING_FATAL;
	if (report->topic == PERF_RAS_PAGES)
		return RING_PAGES;
	if (report->topic == PERF_RAS_LINKS)
		return critical ? RING_LINKS_CRITICAL : RING_LINKS;
	return critical ? RING_ERRORS_CRITICAL : RING_ERRORS;
}

/* The header, the fields, three strings with their NULs, the data and the padding */
struct parts {
	struct kvec	part[10];
	unsigned int	nr;
	size_t		size;
};

static void add_part(struct parts *parts, const void *bytes, size_t size)
{
	if (size)
		parts->part[parts->nr++] = (struct kvec){ (void *)bytes, size };
	parts->size += size;
}

/* For a __data_loc field: all that was added since the record had @start bytes */
static u32 locate(const struct parts *parts, size_t start)
{
	return (parts->size - start) << 16 | (start - offsetof(struct perf_sealed_header, type));
}

/* Any context. A refusal is counted in the buffer. */
void perf_ras_write(const struct perf_ras_report *report)
{
	enum ras_ring ring = ring_for(report);
	struct perf_buffer *rb = ras_log ? perf_log_buffer(ras_log, 0, ring) : NULL;
	struct perf_ras_record record = {
		.realtime	= ktime_get_real_fast_ns(),
		.kind		= report->kind,
		.severity	= report->severity,
		.flags		= report->flags,
	};
	struct parts parts = {};
	static const u64 zeros;
	size_t start, room;

	if (!rb)
		return;

	add_part(&parts, &record, sizeof(record));
	add_part(&parts, report->fields, report->fields_size);
	record.fields = locate(&parts, sizeof(record));

	start = parts.size;
	for (unsigned int i = 0; i < ARRAY_SIZE(report->text) && report->text[i]; i++) {
		add_part(&parts, report->text[i], strnlen(report->text[i], STRING_MAX));
		add_part(&parts, &zeros, 1);
	}
	record.text = locate(&parts, start);

	start = parts.size;
	room = min_t(size_t, perf_data_size(rb) / 2, PERF_SHARED_SIZE_MAX) - start;
	add_part(&parts, report->data, min(report->data_size, room));
	record.data = locate(&parts, start);
	record.data_cut = report->data_size - PERF_RAS_SIZE(record.data);
	add_part(&parts, &zeros, -parts.size % sizeof(zeros));

	/* The BERT tells of the last boot, whose own log is worth more. */
	if (ring == RING_FATAL)
		perf_buffer_keep(rb, report->flags & PERF_RAS_BOOT ? PERF_KEEP_FATAL :
								     PERF_KEEP_CAUSE);
	perf_log_write_shared(ras_log, ring, parts.part, parts.nr);
}

/**
 * perf_ras_message - log an error that is known only in words
 * @severity: PERF_RAS_FATAL if the caller panics next.
 * @part: What kind of part has failed.
 * @name: The name of that part, or "".
 * @text: What happened.
 * @count: How many errors this stands for.
 *
 * Context: Any context.
 */
void perf_ras_message(enum perf_ras_severity severity, enum perf_ras_part part, const char *name,
		      const char *text, unsigned int count)
{
	struct perf_ras_message fields = { .part = part, .count = count };

	perf_ras_write(&(struct perf_ras_report){
		.kind		= PERF_RAS_MESSAGE,
		.severity	= severity,
		.text		= { name, text },
		PERF_RAS_FIELDS(fields),
	});
}
EXPORT_SYMBOL_GPL(perf_ras_message);

#define FIELD(declaration, offset, size) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:0;\n"

/* The offsets count from head.type. */
static_assert(offsetof(struct perf_ras_record, data_cut) ==
	      offsetof(struct perf_ras_record, head.type) + 44);

static const struct perf_buffer_source source = {
	.attr = {
		.type		= PERF_TYPE_TRACEPOINT,
		.config		= PERF_RAS_TYPE,
		.sample_period	= 1,
		.sample_type	= PERF_SEALED_SAMPLE_TYPE,
		.sample_id_all	= 1,
		.write_backward	= 1,
	},
	.pmu	= "ras",
	.name	= "ras:ras_record",
	.shared	= true,
	.format	= "name: ras_record\nID: 65533\nformat:\n"
		  FIELD("unsigned short common_type", 0, 2)
		  FIELD("unsigned char common_flags", 2, 1)
		  FIELD("unsigned char common_preempt_count", 3, 1)
		  FIELD("int common_pid", 4, 4) "\n"
		  FIELD("u64 seq", 12, 8)
		  FIELD("u64 realtime", 20, 8)
		  FIELD("u8 kind", 28, 1)
		  FIELD("u8 severity", 29, 1)
		  FIELD("u16 flags", 30, 2)
		  FIELD("__data_loc u8[] fields", 32, 4)
		  FIELD("__data_loc char[] text", 36, 4)
		  FIELD("__data_loc u8[] data", 40, 4)
		  FIELD("u32 data_cut", 44, 4)
		  "\nprint fmt: \"kind=%u severity=%u text=%s\", REC->kind, REC->severity, __get_str(text)\n",
};

static unsigned long pages_for_grave(unsigned long size)
{
	return 2 * (PERF_MEM_BUFFER_PAGES + (size >> PAGE_SHIFT));
}

static unsigned long pages_for_lesser(unsigned long size)
{
	return (NR_RINGS - 2) * (PERF_MEM_BUFFER_PAGES + (size >> PAGE_SHIFT));
}

/* They stand for the rings at their least sizes, until the log is made. */
static struct perf_mem_request grave_request = {
	.name		= "uncorrected hardware errors",
	.rank		= PERF_MEM_CRITICAL,
	.size		= MIN_GRAVE,
	.min_size	= MIN_GRAVE,
	.nr_pages	= pages_for_grave,
};

static struct perf_mem_request lesser_request = {
	.name		= "lesser hardware errors",
	.rank		= PERF_MEM_CORRECTED,
	.size		= PAGE_SIZE,
	.min_size	= PAGE_SIZE,
	.nr_pages	= pages_for_lesser,
};

/* Before the machine-check log is made, which would take all the room. */
void __init perf_ras_request_room(void)
{
	if (!log_size)
		return;

	perf_mem_request(&grave_request);
	perf_mem_request(&lesser_request);
}

#define RING(name, fraction, least, _rank, _contents) {			\
	.suffix		= name,						\
	.source		= &source,					\
	.size		= log_size / (fraction),				\
	.min_size	= least,					\
	.rank		= _rank,					\
	.contents	= _contents,					\
}

static struct perf_log * __init create_log(void)
{
	struct perf_log_ring rings[NR_RINGS] = {
		[RING_ERRORS] = RING("errors", 1, PAGE_SIZE, PERF_MEM_CORRECTED,
				     "corrected hardware errors"),
		[RING_ERRORS_CRITICAL] = RING("errors.critical", 2, max(MIN_GRAVE, PAGE_SIZE),
					      PERF_MEM_CRITICAL, "uncorrected hardware errors"),
		[RING_LINKS] = RING("links", 4, PAGE_SIZE, PERF_MEM_CORRECTED,
				    "corrected errors of links"),
		[RING_LINKS_CRITICAL] = RING("links.critical", 4, PAGE_SIZE, PERF_MEM_ADDRESSES,
					     "uncorrected errors of links"),
		[RING_PAGES] = RING("pages", 8, PAGE_SIZE, PERF_MEM_CORRECTED,
				    "the fates of bad pages"),
		[RING_FATAL] = RING("fatal.critical", 2, max(MIN_GRAVE, PAGE_SIZE),
				    PERF_MEM_CRITICAL, "fatal hardware errors"),
	};

	for (int i = 0; i < NR_RINGS; i++)
		rings[i].size = max(rings[i].size, rings[i].min_size);
	perf_mem_withdraw(&grave_request);
	perf_mem_withdraw(&lesser_request);
	return perf_log_create("ras", rings, NR_RINGS, PERF_BUFFER_SURVIVE, NULL);
}

/* Before anything that reports to it */
static int __init perf_ras_init(void)
{
	struct perf_log *log;

	if (!log_size)
		return 0;

	/* A crash kernel needs its little memory for the dump. */
	if (is_kdump_kernel())
		log_size = min(log_size, SZ_64K);

	log = create_log();
	if (IS_ERR(log))
		pr_err("no ras log: error %ld\n", PTR_ERR(log));
	else
		ras_log = log;
	return PTR_ERR_OR_ZERO(log);
}
early_initcall(perf_ras_init);

static int __init perf_ras_publish(void)
{
	int err = ras_log ? perf_log_publish(ras_log) : 0;

	if (err)
		pr_err("cannot create the files of the ras log: error %d\n", err);
	return err;
}
postcore_initcall(perf_ras_publish);
