// SPDX-License-Identifier: GPL-2.0
#include "source/boot.h"
#include "view/buffer.h"
#include "view/mce.h"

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

#define VENDOR_AMD	2
#define VENDOR_HYGON	9
#define SEVERITY_PANIC	7

enum vendor { INTEL = 1, AMD = 2, BOTH = INTEL | AMD };

static const struct {
	__u64 mask;
	enum vendor vendor;
	const char *name, *words;
} status_bits[] = {
	{ STATUS_VAL,	   BOTH,  "VAL",      "valid" },
	{ STATUS_OVER,	   BOTH,  "OVER",     "overflow: other errors went unrecorded" },
	{ STATUS_UC,	   BOTH,  "UC",	      "uncorrected" },
	{ STATUS_EN,	   BOTH,  "EN",	      "reporting enabled" },
	{ STATUS_MISCV,	   BOTH,  "MISCV",    "misc valid" },
	{ STATUS_ADDRV,	   BOTH,  "ADDRV",    "address valid" },
	{ STATUS_PCC,	   BOTH,  "PCC",      "processor context corrupt" },
	{ STATUS_S,	   INTEL, "S",	      "signalled by an exception" },
	{ STATUS_AR,	   INTEL, "AR",	      "action required" },
	{ STATUS_TCC,	   AMD,	  "TCC",      "task context corrupt" },
	{ STATUS_SYNDV,	   AMD,	  "SYNDV",    "syndrome valid" },
	{ STATUS_CECC,	   AMD,	  "CECC",     "correctable ECC error" },
	{ STATUS_UECC,	   AMD,	  "UECC",     "uncorrectable ECC error" },
	{ STATUS_DEFERRED, AMD,	  "DEFERRED", "deferred" },
	{ STATUS_POISON,   AMD,	  "POISON",   "poisoned data consumed" },
};

#define AT(field)	offsetof(struct perfbuf_mce_regs, field)
#define KNOWN(mce, field)	((mce)->known > AT(field))

static const struct {
	const char *name;
	size_t offset, size;
	bool hex, text;
} fields[] = {
	{ "mcgstatus",		AT(mcgstatus),		8, true,  true },
	{ "synd",		AT(synd),		8, true,  true },
	{ "ipid",		AT(ipid),		8, true,  true },
	{ "ppin",		AT(ppin),		8, true,  true },
	{ "socket",		AT(socketid),		4, false, true },
	{ "apicid",		AT(apicid),		4, false, false },
	{ "cs",			AT(cs),			1, true,  false },
	{ "tsc",		AT(tsc),		8, true,  false },
	{ "mcgcap",		AT(mcgcap),		8, true,  false },
	{ "cpuid",		AT(cpuid),		4, true,  false },
	{ "microcode",		AT(microcode),		4, true,  false },
	{ "cpuvendor",		AT(cpuvendor),		1, false, false },
	{ "kernel_severity",	AT(severity),		1, false, false },
};

static bool get_field(const struct perfbuf_mce *mce, size_t i, __u64 *value)
{
	const void *at = (const void *)&mce->regs + fields[i].offset;

	*value = fields[i].size == 8 ? *(const __u64 *)at :
		 fields[i].size == 4 ? *(const __u32 *)at : *(const __u8 *)at;
	return fields[i].offset < mce->known;
}

static enum vendor vendor(const struct perfbuf_mce *mce)
{
	return mce->regs.cpuvendor == VENDOR_AMD || mce->regs.cpuvendor == VENDOR_HYGON ?
	       AMD : INTEL;
}

/* The kernel does not grade injected and firmware-first errors, so the status decides. */
enum severity mce_severity(const struct perfbuf_mce *mce)
{
	if ((mce->flags & PERF_MCE_FATAL) || mce->regs.severity == SEVERITY_PANIC)
		return FATAL;
	if (mce->regs.status & STATUS_UC)
		return UNCORRECTED;
	if (vendor(mce) == AMD && (mce->regs.status & STATUS_DEFERRED))
		return DEFERRED;
	return CORRECTED;
}

const char *severity_name(enum severity severity)
{
	static const char * const names[] = { "corrected", "deferred", "uncorrected", "fatal" };

	return names[severity];
}

/* Intel's MCi_MISC says if the address is a physical one. */
bool mce_page(const struct perfbuf_mce *mce, __u64 *page)
{
	const struct perfbuf_mce_regs *regs = &mce->regs;
	unsigned int mode = regs->misc >> 6 & 7;

	*page = regs->addr & (BIT_ULL(56) - 1) & ~0xfffULL;
	if (vendor(mce) == INTEL && (regs->status & STATUS_MISCV) && regs->misc && mode == 1)
		return false;
	return (regs->status & STATUS_ADDRV) && KNOWN(mce, addr);
}

static void describe_code(char *text, size_t size, unsigned int code, enum vendor vendor)
{
	static const char * const simple[] = {
		"no error code", "unclassified error", "microcode ROM parity error",
		"error on another processor", "functional redundancy check error",
		"internal parity error", "SMM handler code access violation",
	};
	static const char * const levels[] = { "L0", "L1", "L2", "generic-level" };
	static const char * const types[] = { "instruction", "data", "generic", "unknown" };
	static const char * const requests[16] = {
		"", " on read", " on write", " on data read", " on data write",
		" on instruction fetch", " on prefetch", " on eviction", " on snoop",
	};
	static const char * const memory[8] = {
		"", " read", " write", " address or command", " scrubbing",
	};
	const char *level = levels[code & 3], *type = types[code >> 2 & 3];
	const char *request = requests[code >> 4 & 15] ?: "";

	/* Bit 12 only says that further reports are filtered. */
	code &= ~0x1000;
	if (code < ARRAY_SIZE(simple))
		snprintf(text, size, "%s", simple[code]);
	else if (code >> 2 == 3)
		snprintf(text, size, "%s cache hierarchy error", level);
	else if (code >> 4 == 1)
		snprintf(text, size, "%s %s TLB error", level, type);
	else if (code >> 7 == 1 && (code & 15) == 15)
		snprintf(text, size, "memory controller%s error", memory[code >> 4 & 7] ?: "");
	else if (code >> 7 == 1)
		snprintf(text, size, "memory controller%s error on channel %u",
			 memory[code >> 4 & 7] ?: "", code & 15);
	else if (code >> 8 == 1)
		snprintf(text, size, "%s %s cache error%s", level, type, request);
	else if (code == 0x400 && vendor == INTEL)
		snprintf(text, size, "internal timer error");
	else if (code >> 10 == 1)
		snprintf(text, size, "internal error");
	else if (code >> 11 == 1)
		snprintf(text, size, "bus or interconnect %s%s", code & 0x100 ? "timeout" : "error",
			 request);
	else
		snprintf(text, size, "unknown error code");
}

struct error_words {
	char text[80];
};

static struct error_words error_words(const struct perfbuf_mce *mce)
{
	/* A storm repeats one code. */
	static struct {
		unsigned int key;
		struct error_words words;
	} last;
	unsigned int code = mce->regs.status & 0xffff, key = code | vendor(mce) << 16;

	if (mce->flags & PERF_MCE_FATAL && !mce->regs.status)
		return (struct error_words){ "machine check that no bank explains" };
	if (key != last.key)
		describe_code(last.words.text, sizeof(last.words.text), code, vendor(mce));
	last.key = key;
	return last.words;
}

static bool has_bit(const struct perfbuf_mce *mce, size_t i)
{
	return (mce->regs.status & status_bits[i].mask) && (status_bits[i].vendor & vendor(mce));
}

static bool has_ip(const struct perfbuf_item *item, const struct perfbuf_mce *mce)
{
	return KNOWN(mce, ip) && (item->ip_restored || !(mce->flags & PERF_MCE_IP_APART));
}

static void json_mce(const struct perfbuf_item *item, const struct perfbuf_mce *mce)
{
	__u64 value;

	json_begin("mce");
	json_uint("cpu", mce->regs.extcpu);
	if (KNOWN(mce, bank))
		json_uint("bank", mce->regs.bank);
	if (KNOWN(mce, status))
		json_hex("status", mce->regs.status);
	if (KNOWN(mce, addr))
		json_hex("addr", mce->regs.addr);
	if (KNOWN(mce, misc))
		json_hex("misc", mce->regs.misc);
	json_time("time", item->realtime);
	json_string("severity", severity_name(mce_severity(mce)));
	json_bool("fatal", mce->flags & PERF_MCE_FATAL);
	json_bool("boot", mce->flags & PERF_MCE_BOOT);
	if (mce->flags & PERF_MCE_REPEAT)
		json_bool("repeat", true);
	if (item->salvaged)
		json_bool("salvaged", true);
	json_string("error", error_words(mce).text);
	json_open("bits", '[');
	for (size_t i = 0; i < ARRAY_SIZE(status_bits); i++)
		if (has_bit(mce, i))
			json_string(NULL, status_bits[i].name);
	json_close(']');

	if (has_ip(item, mce))
		json_hex("ip", mce->regs.ip);
	else if (mce->flags & PERF_MCE_IP_APART)
		json_bool("ip_missing", true);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (get_field(mce, i, &value))
			(fields[i].hex ? json_hex : json_uint)(fields[i].name, value);
	json_boot_id(item->buffer);
	json_uint("log_cpu", mce->cpu);
	json_uint("seq", mce->seq);
	json_end();
}

static void text_field(const char *name, __u64 value, bool hex)
{
	out_str(" ");
	out_str(name);
	out_str(" ");
	(hex ? out_hex : out_dec)(value);
}

/* One line, which is one entry in a journal. */
static void text_mce(const struct perfbuf_item *item, const struct perfbuf_mce *mce)
{
	const char *separator = " (";
	__u64 value;

	out_time(item->realtime, item->time);
	text_field("cpu", mce->regs.extcpu, false);
	if (KNOWN(mce, bank))
		text_field("bank", mce->regs.bank, false);
	out_str(": ");
	out_str(severity_name(mce_severity(mce)));
	out_str(" ");
	out_str(error_words(mce).text);
	out_str(mce->flags & PERF_MCE_BOOT ? ", found at boot" : "");
	out_str(mce->flags & PERF_MCE_REPEAT ? ", logged before" : "");
	out_str(item->salvaged ? ", salvaged:" : ":");

	text_field("status", mce->regs.status, true);
	for (size_t i = 0; i < ARRAY_SIZE(status_bits); i++) {
		if (!has_bit(mce, i))
			continue;
		out_str(separator);
		out_str(status_bits[i].words);
		separator = ", ";
	}
	out_str(*separator == ',' ? ")" : "");
	if (KNOWN(mce, addr))
		text_field("addr", mce->regs.addr, true);
	if (KNOWN(mce, misc))
		text_field("misc", mce->regs.misc, true);
	if (mce->regs.ip)
		text_field("ip", mce->regs.ip, true);
	else if (mce->flags & PERF_MCE_IP_APART)
		out_str(" ip missing");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i].text && get_field(mce, i, &value) && value)
			text_field(fields[i].name, value, fields[i].hex);

	out_str(" id ");
	out_bytes(boot_id_of(item->buffer).text, 8);
	out_str("/");
	out_dec(mce->cpu);
	out_str("/");
	out_dec(mce->seq);
	out_str("\n");
}

void print_mce(const struct perfbuf_item *item, const struct perfbuf_mce *mce)
{
	(json_output ? json_mce : text_mce)(item, mce);
}
