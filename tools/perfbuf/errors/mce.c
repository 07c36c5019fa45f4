// SPDX-License-Identifier: GPL-2.0
#include "errors/mce.h"

#define SEVERITY_PANIC	7
#define BANK_FIRMWARE	255
#define PHYSICAL_BITS	52

static void read_simple(struct hw_error *error, unsigned int code)
{
	static const struct {
		const char *what;
		enum component component;
	} codes[] = {
		{ "error with no code" },
		{ "unclassified error" },
		{ "microcode ROM parity error", CORE },
		{ "error on another processor" },
		{ "functional redundancy check error", CORE },
		{ "internal parity error", CORE },
		{ "SMM handler code access violation" },
	};

	error->what = code < ARRAY_SIZE(codes) ? codes[code].what : "error with an unknown code";
	error->component = code < ARRAY_SIZE(codes) ? codes[code].component : UNKNOWN;
}

/* Intel's SDM, volume 3, "Interpreting the MCA Error Codes"; AMD's APM, volume 2, 9.3.2 */
void mce_read_code(struct hw_error *error, unsigned int code)
{
	static const char * const levels[] = { "L0", "L1", "L2", "generic-level" };
	static const char * const caches[] = { "L0 cache", "L1 cache", "L2 cache", "cache" };
	static const char * const types[] = { "instruction", "data", "generic", "unknown" };
	static const char * const requests[16] = {
		"", " on read", " on write", " on data read", " on data write",
		" on instruction fetch", " on prefetch", " on eviction", " on snoop",
	};
	const char *level = levels[code & 3], *type = types[code >> 2 & 3];
	const char *request = requests[code >> 4 & 15] ?: "";

	if (code >> 2 == 3 || code >> 8 == 1) {
		error->component = CACHE;
		error->unit = caches[code & 3];
		error->what = code >> 8 ? intern("%s %s cache error%s", level, type, request) :
					  intern("%s cache hierarchy error", level);
	} else if (code >> 4 == 1) {
		error->component = CORE;
		error->unit = "TLB";
		error->what = intern("%s %s TLB error", level, type);
	} else if (code >> 10 == 1) {
		error->what = "internal error";
	} else if (code >> 11 == 1) {
		error->component = (code >> 2 & 3) == 2 ? IO : INTERCONNECT;
		error->what = intern("%s %s%s",
				     error->component == IO ? "I/O" : "bus or interconnect",
				     code & 0x100 ? "timeout" : "error", request);
	} else {
		read_simple(error, code);
	}
}

/*
 * The kernel's own grade says what it would do in a #MC, and not what happened. But an
 * error that was signalled, could not be survived and is then found at boot was the end.
 */
static enum severity grade(const struct perfbuf_mce *mce)
{
	const __u64 deadly = STATUS_UC | STATUS_EN;
	const struct perfbuf_mce_regs *regs = &mce->regs;

	if (mce->flags & PERF_MCE_FATAL)
		return FATAL;
	if (mce->flags & PERF_MCE_BOOT && (regs->status & deadly) == deadly &&
	    (regs->status & STATUS_PCC || regs->severity == SEVERITY_PANIC))
		return FATAL;
	if (regs->status & STATUS_UC)
		return UNCORRECTED;
	return is_amd(regs) && regs->status & STATUS_DEFERRED ? DEFERRED : CORRECTED;
}

void mce_read(struct hw_error *error, const struct perfbuf_mce *mce)
{
	const struct perfbuf_mce_regs *regs = &mce->regs;
	bool made_up = regs->bank == BANK_FIRMWARE;

	*error = HW_ERROR(made_up ? BY_APEI : BY_MCE);
	error->severity = grade(mce);
	error->at_boot = mce->flags & PERF_MCE_BOOT;
	error->at_panic = mce->flags & (PERF_MCE_FATAL | PERF_MCE_AT_PANIC);
	error->cpu = regs->extcpu;
	if (mce->known > offsetof(struct perfbuf_mce_regs, bank))
		error->bank = regs->bank;
	/* The firmware's report is logged by any CPU. */
	if (mce->known > offsetof(struct perfbuf_mce_regs, socketid) && !made_up)
		error->socket = regs->socketid;
	error->status = regs->status;
	error->address = regs->status & STATUS_ADDRV ? regs->addr : 0;

	if (mce->flags & PERF_MCE_FATAL && !regs->status) {
		error->what = "machine check that no bank explains";
		error->unexplained = true;
		return;
	}

	/* The kernel makes it up in Intel's form on any machine. */
	(is_amd(regs) && !made_up ? amd_read : intel_read)(error, regs);
	if (error->page >> PHYSICAL_BITS)
		error->page = 0;

	/* Some firmware leaves such an error in a bank at every boot. */
	error->contained |= error->at_boot && !(regs->status & STATUS_EN);
	if (error->consumed) {
		error->component = MEMORY;
		error->what = "use of poisoned data";
	}
}
