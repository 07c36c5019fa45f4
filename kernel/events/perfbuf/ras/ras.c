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
module_param_cb(ras, &perf_log_size_ops, &log_size, 0444);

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
	return perf_log_locate(start, parts->size - start);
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

#define FIELD(member, type...)	PERF_LOG_FIELD(#member, struct perf_ras_record, member, type)

static const struct perf_log_field record_fields[] __initconst = {
	PERF_LOG_FIELD("seq", struct perf_ras_record, head.seq),
	FIELD(realtime), FIELD(kind), FIELD(severity), FIELD(flags),
	FIELD(fields, "__data_loc u8[]"), FIELD(text, "__data_loc char[]"),
	FIELD(data, "__data_loc u8[]"), FIELD(data_cut),
	{}
};

#define PRINT "\"kind=%u severity=%u text=%s\", REC->kind, REC->severity, __get_str(text)"

static struct perf_buffer_source source __ro_after_init = {
	PERF_LOG_SOURCE("ras", "ras:ras_record", PERF_RAS_TYPE),
	.shared	= true,
};

static struct perf_log_ring __init ring_of(const char *name, unsigned int fraction,
					   enum perf_mem_rank rank, const char *contents)
{
	unsigned long least = rank == PERF_MEM_CRITICAL ? max(MIN_GRAVE, PAGE_SIZE) : PAGE_SIZE;

	return (struct perf_log_ring){
		.suffix		= name,
		.source		= &source,
		.patient	= true,
		.size		= max(log_size / fraction, least),
		.min_size	= least,
		.rank		= rank,
		.contents	= contents,
	};
}

static struct perf_log_ring rings[NR_RINGS] __initdata;

/* Before the machine-check log is made, which would take all the room. */
void __init perf_ras_request_room(void)
{
	if (!log_size)
		return;

	/* A crash kernel needs its little memory for the dump. */
	if (is_kdump_kernel())
		log_size = min(log_size, SZ_64K);

	rings[RING_ERRORS] = ring_of("errors", 1, PERF_MEM_CORRECTED, "corrected hardware errors");
	rings[RING_ERRORS_CRITICAL] = ring_of("errors.critical", 2, PERF_MEM_CRITICAL,
					      "uncorrected hardware errors");
	rings[RING_LINKS] = ring_of("links", 4, PERF_MEM_CORRECTED, "corrected errors of links");
	rings[RING_LINKS_CRITICAL] = ring_of("links.critical", 4, PERF_MEM_ADDRESSES,
					     "uncorrected errors of links");
	rings[RING_PAGES] = ring_of("pages", 8, PERF_MEM_CORRECTED, "the fates of bad pages");
	rings[RING_FATAL] = ring_of("fatal.critical", 2, PERF_MEM_CRITICAL,
				    "fatal hardware errors");
	perf_log_expect("ras", rings, NR_RINGS);
}

/* Before anything that reports to it */
static int __init perf_ras_init(void)
{
	struct perf_log *log;

	if (!log_size)
		return 0;

	log = ERR_PTR(perf_log_set_format(&source, record_fields, PRINT)) ?:
	      perf_log_create("ras", rings, NR_RINGS, PERF_BUFFER_SURVIVE, NULL);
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
