// SPDX-License-Identifier: GPL-2.0
/*
 * The machine-check log, /sys/fs/perf/mce.
 *
 * Errors are written where they are detected, straight into perf buffers. An
 * event on the mce_record tracepoint would miss those at boot, those beyond the
 * record pool in a storm, and the fatal one.
 *
 * The log is never destroyed, so the writer needs no protection for it.
 */
#include <linux/crash_dump.h>
#include <linux/moduleparam.h>
#include <linux/perf_buffer_mce.h>
#include <linux/perf_log.h>
#include <linux/seq_buf.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "internal.h"

#undef pr_fmt
#define pr_fmt(fmt) "perfbuf: " fmt

enum mce_ring {
	RING_IP,	/* apart, for privileged readers; first, for those who follow */
	RING_CORRECTED,
	RING_CRITICAL,	/* apart, so that no storm evicts them */
	NR_RINGS,
};

static struct perf_log *mce_perfbuf __ro_after_init;
static DEFINE_PER_CPU(bool, has_been_online);

struct mce_entry {
	struct perf_mce_record	record;
	struct mce		mce;
} __aligned(8);

/* For 1,000 corrected errors, and for an error in each of 64 banks at boot. */
#define DEFAULT_SIZE	SZ_256K
#define MIN_CRITICAL	SZ_16K

/* 255 is for the reports of the firmware. */
#define NO_BANK		254

static_assert(DEFAULT_SIZE / sizeof(struct mce_entry) >= 1000);
static_assert(MIN_CRITICAL / sizeof(struct mce_entry) >= MAX_NR_BANKS);

static unsigned long log_size __ro_after_init = DEFAULT_SIZE;

static int set_log_size(const char *value, const struct kernel_param *kp)
{
	/* An error would keep the rest of the command line from init. */
	if (perf_buffer_parse_size(value, &log_size))
		pr_warn("perfbuf.mce=%s is not a size up to 1G, ignored\n", value ?: "");
	return 0;
}

static const struct kernel_param_ops log_size_ops = {
	.flags	= KERNEL_PARAM_OPS_FL_NOARG,
	.set	= set_log_size,
	.get	= param_get_ulong,
};
module_param_cb(mce, &log_size_ops, &log_size, 0444);

static void log_error(const struct mce *m, u32 flags)
{
	const size_t tail = offsetofend(struct mce, microcode);
	struct perf_log *log = mce_perfbuf;
	struct mce_entry entry;
	enum mce_ring ring;
	u64 seq;

	if (!log)
		return;

	/* Firmware and the injector report for other CPUs. This one writes. */
	guard(preempt)();
	seq = perf_log_next_seq(log);
	if (!this_cpu_read(has_been_online))
		flags |= PERF_MCE_BOOT;

	/* Without kflags and the padding in front of it. */
	memset(&entry, 0, sizeof(entry));
	memcpy(&entry.mce, m, tail);

	if (m->ip) {
		struct perf_mce_ip ip = { .ip = m->ip };

		perf_log_write_sealed(log, RING_IP, &ip.head, seq);
		entry.mce.ip = 0;
		flags |= PERF_MCE_IP_APART;
	}

	if (flags & (PERF_MCE_BOOT | PERF_MCE_FATAL) || m->status & MCI_STATUS_UC ||
	    !mce_is_correctable(&entry.mce))
		ring = RING_CRITICAL;
	else
		ring = RING_CORRECTED;

	entry.record.realtime = ktime_get_real_fast_ns();
	entry.record.flags = flags;
	entry.record.mce_size = sizeof(entry.mce);

	/* A refusal is counted in the buffer. */
	perf_log_write_sealed(log, ring, &entry.record.head, seq);
}

/* An error left from the last boot has that severity too, but no #MC. */
static bool is_fatal(const struct mce *m)
{
	return m->severity >= MCE_PANIC_SEVERITY && m->mcgstatus & MCG_STATUS_MCIP;
}

void mce_perfbuf_log(const struct mce *m)
{
	log_error(m, is_fatal(m) ? PERF_MCE_FATAL : 0);
}

/*
 * A local #MC panics before the scan that grades and logs the banks. Otherwise
 * @final has been logged, but may not have looked fatal then.
 */
void mce_perfbuf_panic(const struct mce *final, bool fake)
{
	int cpu, ring;

	if (final && !final->severity && final->status & MCI_STATUS_VAL) {
		struct mce m = *final;

		m.severity = MCE_PANIC_SEVERITY;
		log_error(&m, PERF_MCE_FATAL);
	} else if (final && final->severity && !is_fatal(final)) {
		log_error(final, PERF_MCE_FATAL | PERF_MCE_REPEAT);
	} else if (!final || !(final->status & MCI_STATUS_VAL)) {
		/* Or the last error in the log would get the blame. */
		struct mce m = {};

		mce_prep_record_common(&m);
		mce_prep_record_per_cpu(raw_smp_processor_id(), &m);
		m.bank = NO_BANK;
		m.severity = MCE_PANIC_SEVERITY;
		log_error(&m, PERF_MCE_FATAL);
	}

	if (fake || !mce_perfbuf)
		return;

	/* A write that a #MC interrupted will never publish those inside it. */
	for_each_possible_cpu(cpu) {
		for (ring = 0; ring < NR_RINGS; ring++) {
			struct perf_buffer *rb = perf_log_buffer(mce_perfbuf, cpu, ring);

			if (rb)
				perf_buffer_mark_crashed(rb);
		}
	}
}

struct field {
	const char	*name;
	u16		offset;
	u16		size;
};

#define RAW_OFFSET	offsetof(struct perf_sealed_header, type)

#define FIELD(name, record, member...) \
	{ name, offsetof(record, member) - RAW_OFFSET, sizeof_field(record, member) }

#define ENTRY_FIELD(name, member)	FIELD(name, struct mce_entry, member)
#define MCE_FIELD(member)		ENTRY_FIELD(#member, mce.member)

/* The mce_record tracepoint's names, so that its consumers can read the log. */
static const struct field record_fields[] = {
	ENTRY_FIELD("seq", record.head.seq),
	ENTRY_FIELD("realtime", record.realtime),
	ENTRY_FIELD("flags", record.flags),
	MCE_FIELD(status), MCE_FIELD(misc), MCE_FIELD(addr), MCE_FIELD(mcgstatus),
	MCE_FIELD(ip), MCE_FIELD(tsc), ENTRY_FIELD("walltime", mce.time),
	MCE_FIELD(cpuvendor), MCE_FIELD(severity), MCE_FIELD(cpuid), MCE_FIELD(cs),
	MCE_FIELD(bank), ENTRY_FIELD("cpu", mce.extcpu), MCE_FIELD(socketid),
	MCE_FIELD(apicid), MCE_FIELD(mcgcap), MCE_FIELD(synd), MCE_FIELD(ipid),
	MCE_FIELD(ppin), MCE_FIELD(microcode),
	{}
};

static const struct field ip_fields[] = {
	FIELD("seq", struct perf_mce_ip, head.seq),
	FIELD("ip", struct perf_mce_ip, ip),
	{}
};

#define FORMAT_LINE "\tfield:%s %s;\toffset:%u;\tsize:%u;\tsigned:%d;\n"

static void print_format(struct seq_buf *s, const char *name, int id, const struct field *fields)
{
	static const char *const types[] = { "u8", "u16", "u32", "u64" };
	const struct field *f;

	seq_buf_printf(s, "name: %s\nID: %d\nformat:\n", name, id);
	seq_buf_printf(s, FORMAT_LINE, "unsigned short", "common_type", 0, 2, 0);
	seq_buf_printf(s, FORMAT_LINE, "unsigned char", "common_flags", 2, 1, 0);
	seq_buf_printf(s, FORMAT_LINE, "unsigned char", "common_preempt_count", 3, 1, 0);
	seq_buf_printf(s, FORMAT_LINE "\n", "int", "common_pid", 4, 4, 1);

	for (f = fields; f->name; f++)
		seq_buf_printf(s, FORMAT_LINE, types[ilog2(f->size)], f->name,
			       f->offset, f->size, 0);

	/* Numbers of things are decimal, registers are not. */
	seq_buf_puts(s, "\nprint fmt: \"");
	for (f = fields; f->name; f++) {
		bool decimal = f->size == 1 || strstr("seq realtime walltime cpu", f->name);

		seq_buf_printf(s, "%s%s=%s%s%c", f == fields ? "" : " ", f->name,
			       decimal ? "%" : "0x%", f->size == 8 ? "ll" : "",
			       decimal ? 'u' : 'x');
	}
	seq_buf_putc(s, '"');
	for (f = fields; f->name; f++)
		seq_buf_printf(s, ", REC->%s", f->name);
	seq_buf_putc(s, '\n');
}

#define SOURCE(_name, _type, record, _unrestricted) {				\
	.attr = {								\
		.type		= PERF_TYPE_TRACEPOINT,				\
		.config		= _type,					\
		.sample_period	= 1,						\
		.sample_type	= PERF_SEALED_SAMPLE_TYPE,			\
		.sample_id_all	= 1,						\
		.write_backward	= 1,						\
	},									\
	.pmu		= "mce",						\
	.name		= "mce:" _name,						\
	.unrestricted	= _unrestricted,					\
	.sealed_size	= sizeof(record),					\
}

static struct perf_buffer_source errors __ro_after_init =
	SOURCE("mce_record", PERF_MCE_TYPE_RECORD, struct mce_entry, true);
static struct perf_buffer_source addresses __ro_after_init =
	SOURCE("mce_ip", PERF_MCE_TYPE_IP, struct perf_mce_ip, false);

static int add_format(struct perf_buffer_source *source, const struct field *fields)
{
	char *text __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	struct seq_buf s;

	if (!text)
		return -ENOMEM;

	seq_buf_init(&s, text, PAGE_SIZE);
	print_format(&s, source->name + strlen("mce:"), source->attr.config, fields);
	source->format = kstrdup(seq_buf_str(&s), GFP_KERNEL);
	return source->format ? 0 : -ENOMEM;
}

static void mark_online(unsigned int cpu)
{
	per_cpu(has_been_online, cpu) = true;
}

static struct perf_log *create_log(void)
{
	static const struct perf_log_ops ops = { .cpu_online = mark_online };
	unsigned long critical_size = max(log_size / 16, MIN_CRITICAL);
	const struct perf_log_ring rings[NR_RINGS] = {
		[RING_IP] = {
			.suffix		= ".ip",
			.source		= &addresses,
			.size		= critical_size / 2,
			.min_size	= PAGE_SIZE,
			.rank		= PERF_MEM_ADDRESSES,
			.contents	= "the addresses of machine checks",
		},
		[RING_CORRECTED] = {
			.source		= &errors,
			.size		= log_size,
			.min_size	= PAGE_SIZE,
			.rank		= PERF_MEM_CORRECTED,
			.contents	= "corrected machine checks",
		},
		[RING_CRITICAL] = {
			.suffix		= ".critical",
			.source		= &errors,
			.size		= critical_size,
			.min_size	= MIN_CRITICAL,
			.rank		= PERF_MEM_CRITICAL,
			.contents	= "uncorrected machine checks",
		},
	};
	int err = add_format(&errors, record_fields) ?: add_format(&addresses, ip_fields);

	if (err)
		return ERR_PTR(err);

	return perf_log_create("mce", rings, NR_RINGS, PERF_BUFFER_SURVIVE, &ops);
}

/* Before the boot CPU looks at its banks. */
void mce_perfbuf_init(void)
{
	struct perf_log *log;

	if (!log_size || system_state != SYSTEM_BOOTING)
		return;

	/* A crash kernel needs its little memory for the dump. */
	if (is_kdump_kernel())
		log_size = min(log_size, DEFAULT_SIZE);

	log = create_log();
	if (IS_ERR(log))
		pr_err("no mce log: error %ld\n", PTR_ERR(log));
	else
		mce_perfbuf = log;
}

static int __init mce_perfbuf_early_init(void)
{
	mark_online(get_boot_cpu_id());
	return 0;
}
early_initcall(mce_perfbuf_early_init);

static int __init mce_perfbuf_publish(void)
{
	int err = mce_perfbuf ? perf_log_publish(mce_perfbuf) : 0;

	if (err)
		pr_err("cannot create the files of the mce log: error %d\n", err);
	return err;
}
postcore_initcall(mce_perfbuf_publish);
