/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the registers of a machine check. */
#ifndef PERFBUF_ERRORS_MCE_H
#define PERFBUF_ERRORS_MCE_H

#include "errors/error.h"

#define STATUS_VAL	BIT_ULL(63)
#define STATUS_OVER	BIT_ULL(62)
#define STATUS_UC	BIT_ULL(61)
#define STATUS_EN	BIT_ULL(60)
#define STATUS_MISCV	BIT_ULL(59)
#define STATUS_ADDRV	BIT_ULL(58)
#define STATUS_PCC	BIT_ULL(57)
#define STATUS_S	BIT_ULL(56)	/* Intel */
#define STATUS_AR	BIT_ULL(55)	/* Intel */
#define STATUS_TCC	BIT_ULL(55)	/* AMD, as are the rest */
#define STATUS_SYNDV	BIT_ULL(53)
#define STATUS_CECC	BIT_ULL(46)
#define STATUS_UECC	BIT_ULL(45)
#define STATUS_DEFERRED	BIT_ULL(44)
#define STATUS_POISON	BIT_ULL(43)

#define VENDOR_INTEL	0
#define VENDOR_AMD	2
#define VENDOR_HYGON	9

/* Without bit 12, which only says that further reports are filtered */
#define ERROR_CODE(status)	((unsigned int)(status) & 0xefff)

static inline bool is_amd(const struct perfbuf_mce_regs *regs)
{
	return regs->cpuvendor == VENDOR_AMD || regs->cpuvendor == VENDOR_HYGON;
}

static inline unsigned int family_of(__u32 cpuid)
{
	unsigned int family = cpuid >> 8 & 15;

	return family == 15 ? family + (cpuid >> 20 & 0xff) : family;
}

void mce_read(struct hw_error *error, const struct perfbuf_mce *mce);

/* For the vendors' files: the error codes that are the same on all */
void mce_read_code(struct hw_error *error, unsigned int code);
/* These fill in all that depends on the vendor, and may make the severity graver. */
void intel_read(struct hw_error *error, const struct perfbuf_mce_regs *regs);
void amd_read(struct hw_error *error, const struct perfbuf_mce_regs *regs);

#endif /* PERFBUF_ERRORS_MCE_H */
