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
#include <linux/jhash.h>
#include <linux/moduleparam.h>
#include <linux/perf_log.h>
#include <linux/sizes.h>
#include <linux/timekeeping.h>

#include <uapi/linux/perf_buffer_mce.h>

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

struct mce_entry {
	struct perf_mce_record	record;
	struct mce		mce;
	struct perf_mce_tail	tail;
} __aligned(8);

/* For 1,000 corrected errors, and for an error in each of 64 banks at boot. */
#define DEFAULT_SIZE	SZ_256K
#define MIN_CRITICAL	SZ_16K

/* 255 is for the reports of the firmware. */
#define NO_BANK		254

static_assert(DEFAULT_SIZE / sizeof(struct mce_entry) >= 1000);
static_assert(MIN_CRITICAL / sizeof(struct mce_entry) >= MAX_NR_BANKS);

/* So many records of one error are enough in the critical ring. */
#define NR_ALIKE	4
#define NR_RECENT	(MIN_CRITICAL / sizeof(struct mce_entry))

struct mce_cpu {
	bool		has_been_online;
	local64_t	uncorrected[NR_RINGS];

	/* Fingerprints of the newest errors in the critical ring */
	u32		recent[NR_RECENT];
	unsigned int	nr_critical;

	/* The last #MC, whose banks are read more than once on the way to a panic */
	u64		exception_tsc;
	bool		exception_has_fatal;
	bool		awaits_panic;
	DECLARE_BITMAP(exception_banks, MAX_NR_BANKS);
};

static DEFINE_PER_CPU(struct mce_cpu, mce_cpus);
static bool panicking;
static u64 last_fake_panic;	/* on the TSC; the fatal errors before it were survived */

static unsigned long log_size __ro_after_init = DEFAULT_SIZE;
module_param_cb(mce, &perf_log_size_ops, &log_size, 0444);

/* Skylake's patrol scrubber reports an uncorrected error with UC clear. See severity.c. */
static bool is_skylake_scrub(const struct mce *m)
{
	return (u32)m->status >> 16 == 0x10 && (m->status & 0xeff0) == MCACOD_SCRUB &&
	       m->cpuvendor == X86_VENDOR_INTEL && (m->cpuid & 0xffff0) == 0x50650 &&
	       (m->cpuid & 0xf) >= 4 && m->bank >= 13 && m->bank <= 18 &&
	       (m->status & MCI_STATUS_ADDRV) && (m->status & MCI_STATUS_MISCV);
}

#define SMCA_HWID_UMC	0x96

/* The address tells errors apart only if it is in memory, and is not a cache's set and way. */
static u32 fingerprint(struct mce *m)
{
	bool in_memory = mce_is_memory_error(m) || mce_usable_address(m) ||
			 (upper_32_bits(m->ipid) & MCI_IPID_HWID) == SMCA_HWID_UMC;
	u64 key[] = { m->extcpu, m->bank, (u32)m->status, m->ipid, in_memory ? m->addr : 0,
		      m->status & (MCI_STATUS_UC | MCI_STATUS_PCC) };

	return jhash(key, sizeof(key), 0) ?: 1;
}

/* Whether to put an error in the critical ring, where one that recurs would evict others. */
static bool admit(struct mce_cpu *state, struct mce *m, u32 flags)
{
	u32 print = fingerprint(m);
	unsigned int alike = 0;

	for (unsigned int i = 0; i < NR_RECENT; i++)
		alike += state->recent[i] == print;

	if (alike >= NR_ALIKE && !(flags & (PERF_MCE_BOOT | PERF_MCE_FATAL | PERF_MCE_AT_PANIC)))
		return false;

	state->recent[state->nr_critical++ % NR_RECENT] = print;
	return true;
}

static void keep(unsigned int cpu, enum mce_ring ring, enum perf_keep priority)
{
	struct perf_buffer *rb = priority ? perf_log_buffer(mce_perfbuf, cpu, ring) : NULL;

	if (rb)
		perf_buffer_keep(rb, priority);
}

/* A signalled error that a boot finds may have reset the machine with no time to panic. */
static enum perf_keep keep_priority(const struct mce *m, u32 flags)
{
	const u64 signalled = MCI_STATUS_UC | MCI_STATUS_EN;

	if (flags & PERF_MCE_FATAL)
		return PERF_KEEP_FATAL;

	if (flags & PERF_MCE_AT_PANIC ||
	    (flags & PERF_MCE_BOOT && (m->status & signalled) == signalled))
		return PERF_KEEP_WITNESS;

	return PERF_KEEP_NOTHING;
}

/* Firmware and the injector report for other CPUs. This one writes, with preemption off. */
static void log_error(const struct mce *m, u32 flags)
{
	struct mce_cpu *state = this_cpu_ptr(&mce_cpus);
	u64 seq = perf_log_next_seq(mce_perfbuf);
	enum mce_ring ring = RING_CORRECTED;
	struct mce_entry entry;
	bool uncorrected;

	if (!state->has_been_online)
		flags |= PERF_MCE_BOOT;

	/* Without kflags and the padding in front of it. */
	memset(&entry, 0, sizeof(entry));
	memcpy(&entry.mce, m, offsetofend(struct mce, microcode));

	if (m->ip) {
		struct perf_mce_ip ip = { .ip = m->ip };

		keep(smp_processor_id(), RING_IP, keep_priority(m, flags));
		perf_log_write_sealed(mce_perfbuf, RING_IP, &ip.head, seq);
		entry.mce.ip = 0;
		flags |= PERF_MCE_IP_APART;
	}

	uncorrected = flags & PERF_MCE_FATAL || !mce_is_correctable(&entry.mce) ||
		      is_skylake_scrub(m);
	if (uncorrected || flags & (PERF_MCE_BOOT | PERF_MCE_AT_PANIC)) {
		if (admit(state, &entry.mce, flags))
			ring = RING_CRITICAL;
		else
			flags |= PERF_MCE_RECURRING;
		keep(smp_processor_id(), ring, keep_priority(m, flags));
	}

	entry.record.realtime = ktime_get_real_fast_ns();
	entry.record.flags = flags;
	entry.record.mce_size = sizeof(entry.mce);
	entry.tail.uncorrected = local64_add_return(uncorrected, &state->uncorrected[ring]) -
				 uncorrected;

	/* A refusal is counted in the buffer. */
	perf_log_write_sealed(mce_perfbuf, ring, &entry.record.head, seq);
}

/* If a #MC cannot be returned from, every bank gets that severity, even a corrected one. */
static bool is_fatal(const struct mce *m)
{
	return m->severity >= MCE_PANIC_SEVERITY && m->status & (MCI_STATUS_UC | MCI_STATUS_PCC);
}

static void log_exception(const struct mce *m, u32 flags)
{
	struct mce_cpu *state = this_cpu_ptr(&mce_cpus);

	/* A CPU that waits for the panic takes interrupts, and may then poll the same banks. */
	if ((!m->tsc || state->exception_tsc != m->tsc) && !state->awaits_panic) {
		state->exception_tsc = m->tsc;
		state->exception_has_fatal = false;
		bitmap_zero(state->exception_banks, MAX_NR_BANKS);
	}
	if (m->bank < MAX_NR_BANKS && __test_and_set_bit(m->bank, state->exception_banks))
		return;

	state->exception_has_fatal |= is_fatal(m);
	log_error(m, is_fatal(m) ? PERF_MCE_FATAL : flags);
}

void mce_perfbuf_log(const struct mce *m)
{
	if (!mce_perfbuf)
		return;

	guard(preempt)();

	/* A #MC looks at an error that was not signalled only if some CPU will panic. */
	if (m->mcgstatus & MCG_STATUS_MCIP)
		log_exception(m, m->severity && m->severity <= MCE_KEEP_SEVERITY ?
				 PERF_MCE_AT_PANIC : 0);
	else
		log_error(m, 0);
}

/* For each valid bank of a CPU that is about to panic, or to be stopped by a panic. */
void mce_perfbuf_log_at_panic(const struct mce *m)
{
	if (!mce_perfbuf)
		return;

	guard(preempt)();

	log_exception(m, PERF_MCE_AT_PANIC);
	this_cpu_write(mce_cpus.awaits_panic, READ_ONCE(panicking));
}

/* Returns the CPU whose ring has the fatal error. Or a lesser one would get the blame. */
static unsigned int log_cause(const struct mce *final)
{
	struct mce none = {};
	unsigned int cpu;

	for_each_cpu_wrap(cpu, cpu_possible_mask, final ? final->extcpu : smp_processor_id()) {
		struct mce_cpu *state = per_cpu_ptr(&mce_cpus, cpu);
		u64 tsc = READ_ONCE(state->exception_tsc);

		if (READ_ONCE(state->exception_has_fatal) &&
		    (tsc > READ_ONCE(last_fake_panic) || (final && final->tsc == tsc)))
			return cpu;
	}

	if (final && final->status & MCI_STATUS_VAL) {
		log_error(final, PERF_MCE_FATAL | PERF_MCE_REPEAT);
	} else {
		mce_prep_record_common(&none);
		mce_prep_record_per_cpu(smp_processor_id(), &none);
		none.bank = NO_BANK;
		none.severity = MCE_PANIC_SEVERITY;
		log_error(&none, PERF_MCE_FATAL);
	}
	return smp_processor_id();
}

/* This CPU's banks have been logged. */
void mce_perfbuf_panic(const struct mce *final, bool fake)
{
	int cpu, ring;

	if (!mce_perfbuf)
		return;

	guard(preempt)();

	keep(log_cause(final), RING_CRITICAL, PERF_KEEP_CAUSE);

	if (fake) {
		WRITE_ONCE(last_fake_panic, rdtsc());
		return;
	}

	WRITE_ONCE(panicking, true);

	/* A write that a #MC interrupted will never publish those inside it. */
	for_each_possible_cpu(cpu) {
		for (ring = 0; ring < NR_RINGS; ring++) {
			struct perf_buffer *rb = perf_log_buffer(mce_perfbuf, cpu, ring);

			if (rb)
				perf_buffer_mark_crashed(rb);
		}
	}
}

#define ENTRY_FIELD(name, member)	PERF_LOG_FIELD(name, struct mce_entry, member)
#define MCE_FIELD(member)		ENTRY_FIELD(#member, mce.member)

/* The mce_record tracepoint's names, so that its consumers can read the log. */
static const struct perf_log_field record_fields[] = {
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

static const struct perf_log_field ip_fields[] = {
	PERF_LOG_FIELD("seq", struct perf_mce_ip, head.seq),
	PERF_LOG_FIELD("ip", struct perf_mce_ip, ip),
	{}
};

static struct perf_buffer_source errors __ro_after_init = {
	PERF_LOG_SOURCE("mce", "mce:mce_record", PERF_MCE_TYPE_RECORD),
	.sealed_size	= sizeof(struct mce_entry),
	.unrestricted	= true,
};

static struct perf_buffer_source addresses __ro_after_init = {
	PERF_LOG_SOURCE("mce", "mce:mce_ip", PERF_MCE_TYPE_IP),
	.sealed_size	= sizeof(struct perf_mce_ip),
};

static void mark_online(unsigned int cpu)
{
	per_cpu(mce_cpus.has_been_online, cpu) = true;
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
	int err = perf_log_set_format(&errors, record_fields, NULL) ?:
		  perf_log_set_format(&addresses, ip_fields, NULL);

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
