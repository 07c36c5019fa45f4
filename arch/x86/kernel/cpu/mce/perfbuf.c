// SPDX-License-Identifier: GPL-2.0
/*
 * The machine-check log, /sys/fs/perf/mce.
 *
 * Errors are written where they are detected, straight into perf buffers. An
 * event on the mce_record tracepoint would miss those at boot, those beyond the
 * record pool in a storm, and the fatal one.
 *
 * The buffers are never freed, so the writer needs no protection for them.
 */
#include <linux/cpuhotplug.h>
#include <linux/crash_dump.h>
#include <linux/moduleparam.h>
#include <linux/perf_buffer_mce.h>
#include <linux/perf_crash.h>
#include <linux/perf_event.h>
#include <linux/sched/clock.h>
#include <linux/seq_buf.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "internal.h"
#include "perfbuf_crc.h"

#undef pr_fmt
#define pr_fmt(fmt) "perfbuf: " fmt

enum mce_ring {
	RING_CRITICAL,	/* apart, so that no storm evicts them */
	RING_IP,	/* apart, for privileged readers */
	RING_CORRECTED,
	NR_RINGS,
};

static const char *const ring_suffix[NR_RINGS] = { ".critical", ".ip", "" };

struct mce_perfbuf {
	struct perf_buffer	*rb[NR_RINGS];
	u64			id[NR_RINGS];
	local64_t		seq;
	bool			described[NR_RINGS];
	bool			ready;
	bool			booted;		/* the CPU has been online */
	bool			published;
};

static DEFINE_PER_CPU(struct mce_perfbuf, mce_perfbuf);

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

/* Until the scheduler clock is stable, that of a CPU that is starting is at 0. */
static u64 log_clock(void)
{
	if (likely(cpu_online(smp_processor_id())))
		return local_clock();

	return cpu_clock(get_boot_cpu_id());
}

static void write_record(struct mce_perfbuf *log, enum mce_ring ring,
			 struct perf_mce_header *head, size_t size, u64 seq)
{
	*head = (struct perf_mce_header){
		.header		= { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, size },
		.id		= log->id[ring],
		.time		= log_clock(),
		.cpu		= smp_processor_id(),
		.raw_size	= size - offsetof(struct perf_mce_header, type),
		.type		= ring == RING_IP ? PERF_MCE_TYPE_IP : PERF_MCE_TYPE_RECORD,
		.seq		= seq,
	};
	head->crc = record_crc(head, size);

	/* A refusal is counted in the buffer. */
	perf_buffer_write(log->rb[ring], &head->header);
}

static void log_error(const struct mce *m, u32 flags)
{
	const size_t tail = offsetofend(struct mce, microcode);
	struct mce_perfbuf *log;
	struct mce_entry entry;
	enum mce_ring ring;
	u64 seq;

	/* Firmware and the injector report for other CPUs. This one writes. */
	guard(preempt)();
	log = this_cpu_ptr(&mce_perfbuf);
	if (!smp_load_acquire(&log->ready)) /* matches alloc_log() */
		return;

	seq = local64_inc_return(&log->seq) - 1;
	if (!READ_ONCE(log->booted))
		flags |= PERF_MCE_BOOT;

	/* Without kflags and the padding in front of it. */
	memset(&entry, 0, sizeof(entry));
	memcpy(&entry.mce, m, tail);

	if (m->ip) {
		struct perf_mce_ip ip = { .ip = m->ip };

		write_record(log, RING_IP, &ip.head, sizeof(ip), seq);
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
	write_record(log, ring, &entry.record.head, sizeof(entry), seq);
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
	struct mce_perfbuf *log;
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

	if (fake)
		return;

	/* A write that a #MC interrupted will never publish those inside it. */
	for_each_possible_cpu(cpu) {
		log = per_cpu_ptr(&mce_perfbuf, cpu);
		if (!smp_load_acquire(&log->ready)) /* matches alloc_log() */
			continue;
		for (ring = 0; ring < NR_RINGS; ring++)
			perf_buffer_mark_crashed(log->rb[ring]);
	}
}

struct field {
	const char	*name;
	u16		offset;
	u16		size;
};

#define RAW_OFFSET	offsetof(struct perf_mce_header, type)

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

static int describe_ring(struct mce_perfbuf *log, enum mce_ring ring)
{
	char *format __free(kfree) = kmalloc(PAGE_SIZE, GFP_KERNEL);
	bool ip = ring == RING_IP;
	struct perf_buffer_source source = {
		.attr = {
			.type		= PERF_TYPE_TRACEPOINT,
			.config		= ip ? PERF_MCE_TYPE_IP : PERF_MCE_TYPE_RECORD,
			.sample_period	= 1,
			.sample_type	= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME |
					  PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
			.sample_id_all	= 1,
			.write_backward	= 1,
		},
		.pmu		= "mce",
		.name		= ip ? "mce:mce_ip" : "mce:mce_record",
		.unrestricted	= !ip,
	};
	struct seq_buf s;

	if (!format)
		return -ENOMEM;

	seq_buf_init(&s, format, PAGE_SIZE);
	print_format(&s, source.name + strlen("mce:"), source.attr.config,
		     ip ? ip_fields : record_fields);
	source.format = seq_buf_str(&s);

	return perf_buffer_describe(log->rb[ring], &source, &log->id[ring]);
}

static unsigned long pages_for(unsigned long size, unsigned int nr_cpus)
{
	return nr_cpus * (PERF_MEM_BUFFER_PAGES + (size >> PAGE_SHIFT));
}

static unsigned long pages_for_possible(unsigned long size)
{
	return pages_for(size, num_possible_cpus());
}

static unsigned long pages_for_present(unsigned long size)
{
	return pages_for(size, num_present_cpus());
}

/* A CPU that is plugged in later is sure of a place for its gravest errors only. */
static struct perf_mem_request requests[NR_RINGS] = {
	[RING_CRITICAL]	 = { "uncorrected machine checks", PERF_MEM_CRITICAL,
			     .min_size = MIN_CRITICAL, .nr_pages = pages_for_possible },
	[RING_IP]	 = { "the addresses of machine checks", PERF_MEM_ADDRESSES,
			     .min_size = PAGE_SIZE, .nr_pages = pages_for_present },
	[RING_CORRECTED] = { "corrected machine checks", PERF_MEM_CORRECTED,
			     .min_size = PAGE_SIZE, .nr_pages = pages_for_present },
};

static unsigned long surviving_size[NR_RINGS] __ro_after_init;

static void alloc_surviving(unsigned int cpu, enum mce_ring ring)
{
	struct perf_buffer *rb;

	if (!surviving_size[ring])
		return;

	rb = perf_buffer_alloc(surviving_size[ring] >> PAGE_SHIFT, 0, cpu, PERF_BUFFER_SURVIVE);
	if (!IS_ERR(rb))
		per_cpu(mce_perfbuf, cpu).rb[ring] = rb;
}

/* For all CPUs at once, so that nothing else takes the room of the last. */
static void place_rings(void)
{
	unsigned int cpu, ring;

	requests[RING_CRITICAL].size = max(log_size / 16, MIN_CRITICAL);
	requests[RING_IP].size = requests[RING_CRITICAL].size / 2;
	requests[RING_CORRECTED].size = log_size;
	for (ring = 0; ring < NR_RINGS; ring++)
		perf_mem_request(&requests[ring]);

	for (ring = 0; ring < NR_RINGS; ring++) {
		bool critical = ring == RING_CRITICAL;

		/* If not all CPUs can keep their gravest errors, some still do. */
		surviving_size[ring] = perf_mem_grant(&requests[ring]) ?: critical * PAGE_SIZE;
		for_each_cpu(cpu, critical ? cpu_possible_mask : cpu_present_mask)
			alloc_surviving(cpu, ring);
	}
}

static int prepare_ring(unsigned int cpu, enum mce_ring ring)
{
	struct mce_perfbuf *log = per_cpu_ptr(&mce_perfbuf, cpu);
	struct perf_buffer *rb;
	int err;

	if (log->described[ring])
		return 0;

	if (!log->rb[ring])
		alloc_surviving(cpu, ring);

	if (!log->rb[ring]) {
		rb = perf_buffer_alloc(requests[ring].size >> PAGE_SHIFT, 0, cpu,
				       PERF_BUFFER_LEFT_OUT);
		if (IS_ERR(rb))
			return PTR_ERR(rb);
		log->rb[ring] = rb;
	}

	err = describe_ring(log, ring);
	log->described[ring] = !err;
	return err;
}

/* A failure does not keep the CPU from starting, and its next start tries again. */
static int alloc_log(unsigned int cpu)
{
	int ring, err = 0;

	for (ring = 0; ring < NR_RINGS && !err; ring++)
		err = prepare_ring(cpu, ring);

	if (err)
		pr_err("no machine-check log for CPU %u: error %d\n", cpu, err);
	else
		smp_store_release(&per_cpu(mce_perfbuf, cpu).ready, true); /* after the buffers */
	return 0;
}

/* Before the boot CPU looks at its banks. */
void mce_perfbuf_init(void)
{
	if (!log_size || system_state != SYSTEM_BOOTING)
		return;

	/* A crash kernel needs its little memory for the dump. */
	if (is_kdump_kernel())
		log_size = min(log_size, DEFAULT_SIZE);

	record_crc_init();
	place_rings();
	alloc_log(smp_processor_id());
}

static void publish_logs(struct work_struct *work)
{
	struct mce_perfbuf *log;
	int cpu, i, err;
	char name[32];

	for_each_possible_cpu(cpu) {
		log = per_cpu_ptr(&mce_perfbuf, cpu);
		if (!smp_load_acquire(&log->ready) || log->published) /* matches alloc_log() */
			continue;

		log->published = true;

		/* The addresses first, so that a follower finds them with the errors. */
		for (i = 0; i < NR_RINGS; i++) {
			enum mce_ring ring = (RING_IP + i) % NR_RINGS;

			snprintf(name, sizeof(name), "cpu%d%s", cpu, ring_suffix[ring]);
			err = perf_buffer_publish(log->rb[ring], "mce", name, 0600);
			if (err)
				pr_err("cannot create mce/%s: error %d\n", name, err);
		}
	}
}

/* Directory locks do not nest inside the hotplug lock. */
static DECLARE_WORK(publish_work, publish_logs);
static bool may_publish;

static int log_cpu_online(unsigned int cpu)
{
	WRITE_ONCE(per_cpu_ptr(&mce_perfbuf, cpu)->booted, true);
	if (READ_ONCE(may_publish))
		schedule_work(&publish_work);
	return 0;
}

/* The other CPUs look at their banks with interrupts off, and cannot allocate. */
static int __init mce_perfbuf_early_init(void)
{
	int ret;

	if (!requests[RING_CRITICAL].size)
		return 0;

	ret = cpuhp_setup_state(CPUHP_BP_PREPARE_DYN, "x86/mce/perfbuf:prepare", alloc_log, NULL);
	if (ret >= 0)
		ret = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "x86/mce/perfbuf:online",
					log_cpu_online, NULL);
	return min(ret, 0);
}
early_initcall(mce_perfbuf_early_init);

static int __init mce_perfbuf_publish_init(void)
{
	WRITE_ONCE(may_publish, true);
	schedule_work(&publish_work);
	flush_work(&publish_work);
	return 0;
}
postcore_initcall(mce_perfbuf_publish_init);
