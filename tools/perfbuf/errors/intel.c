// SPDX-License-Identifier: GPL-2.0
/*
 * Intel's machine checks. The numbers are from the SDM, volume 3, chapters "Machine-Check
 * Architecture" and "Interpreting Machine Check Error Codes".
 */
#include "errors/mce.h"

#define MCG_CMCI_P	BIT_ULL(10)
#define MCG_TES_P	BIT_ULL(11)

#define MISC_LSB(misc)		((misc) & 63)
#define MISC_MODE(misc)		((misc) >> 6 & 7)
#define MODE_PHYSICAL		2

#define MODEL_CODE(status)	((status) >> 16 & 0xffff)
#define ERROR_COUNT(status)	((status) >> 38 & 0x7fff)
#define THRESHOLD(status)	((status) >> 53 & 3)
#define THRESHOLD_YELLOW	2

#define CODE_TIMER		0x400
#define CODE_DATA_LOAD		0x134
#define CODE_FETCH		0x150

enum model {
	NEHALEM = 0x1a, SANDY_BRIDGE_X = 0x2d, SKYLAKE_X = 0x55, ICE_LAKE_X = 0x6a,
	ICE_LAKE_D = 0x6c,
};

static unsigned int model_of(const struct perfbuf_mce_regs *regs)
{
	if (regs->cpuvendor != VENDOR_INTEL || family_of(regs->cpuid) != 6)
		return 0;
	return (regs->cpuid >> 12 & 0xf0) | (regs->cpuid >> 4 & 15);
}

/* The code counts channels within a controller, and two kinds of bank report for each. */
static int controller_of(const struct perfbuf_mce_regs *regs)
{
	unsigned int bank = regs->bank;

	switch (model_of(regs)) {
	case SANDY_BRIDGE_X:
		return bank == 5 || (bank >= 8 && bank <= 11) ? 0 : NOT_KNOWN;
	case SKYLAKE_X:
		return bank == 7 || bank == 13 || bank == 14 || bank == 17 ? 0 :
		       bank == 8 || bank == 15 || bank == 16 || bank == 18 ? 1 : NOT_KNOWN;
	case ICE_LAKE_X:
	case ICE_LAKE_D:
		return bank >= 12 && bank <= 27 ? (int)(bank - 12) / 4 : NOT_KNOWN;
	}
	return NOT_KNOWN;
}

/* The firmware can have Skylake's patrol scrubber report such an error with UC clear. */
static bool is_uncorrected_scrub(const struct perfbuf_mce_regs *regs)
{
	return model_of(regs) == SKYLAKE_X && (regs->cpuid & 15) >= 4 && regs->bank >= 13 &&
	       regs->bank <= 18 && (regs->status & 0xffffeff0) == 0x001000c0 &&
	       regs->status & STATUS_ADDRV && regs->status & STATUS_MISCV;
}

static void read_memory(struct hw_error *error, const struct perfbuf_mce_regs *regs,
			unsigned int code)
{
	static const char * const words[2][8] = {
		{ "memory error", "memory read error", "memory write error",
		  "memory address or command error", "memory scrubbing error" },
		{ "near-memory error", "near-memory read error", "near-memory write error",
		  "near-memory address or command error", "near-memory scrubbing error" },
	};
	bool near = code & 0x200;

	error->component = MEMORY;
	error->what = words[near][code >> 4 & 7] ?: words[near][0];
	if (error->way == BY_APEI)
		return;
	error->unit = near ? "memory that serves as a cache" : "memory controller";
	error->controller = controller_of(regs);
	if ((code & 15) != 15)
		error->channel = code & 15;
}

static void read_other(struct hw_error *error, const struct perfbuf_mce_regs *regs,
		       unsigned int code)
{
	/* The cache agents of a server give up on a request that nothing answers. */
	bool unanswered = model_of(regs) >= SKYLAKE_X && code == 0x10a &&
			  MODEL_CODE(regs->status) == 0x0c && regs->status & STATUS_UC;

	if (code == CODE_TIMER || unanswered) {
		error->what = unanswered ? "timeout of a request" : "internal timer error";
		return;
	}
	mce_read_code(error, code);
	error->consumed = regs->status & STATUS_UC &&
			  (code == CODE_DATA_LOAD || code == CODE_FETCH) &&
			  (regs->status & STATUS_AR || MODEL_CODE(regs->status) == 0x10);
	if (error->consumed)
		error->unit = code == CODE_FETCH ? "instruction fetch unit" : "data cache unit";
}

/* As the kernel's mce_usable_address() */
static bool has_page(const struct perfbuf_mce_regs *regs)
{
	return regs->status & STATUS_MISCV && MISC_LSB(regs->misc) <= 12 &&
	       MISC_MODE(regs->misc) == MODE_PHYSICAL;
}

void intel_read(struct hw_error *error, const struct perfbuf_mce_regs *regs)
{
	unsigned int code = ERROR_CODE(regs->status);
	/* A hypervisor may leave these out of MCG_CAP. */
	__u64 caps = model_of(regs) >= NEHALEM ? MCG_CMCI_P | MCG_TES_P : regs->mcgcap;

	if ((code & ~0x200) >> 7 == 1)
		read_memory(error, regs, code);
	else
		read_other(error, regs, code);

	if (is_uncorrected_scrub(regs))
		error->severity = MAX(error->severity, UNCORRECTED);
	if (has_page(regs))
		error->page = PAGE_OF(error->address);
	if (error->severity == CORRECTED) {
		error->count = caps & MCG_CMCI_P ? ERROR_COUNT(regs->status) : 0;
		error->yellow = caps & MCG_TES_P && THRESHOLD(regs->status) == THRESHOLD_YELLOW;
	}
}
