// SPDX-License-Identifier: GPL-2.0
#include "errors/mce.h"
#include "view/buffer.h"
#include "view/error.h"
#include "view/mce.h"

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
	return is_amd(&mce->regs) ? AMD : INTEL;
}

static bool has_bit(const struct perfbuf_mce *mce, size_t i)
{
	return (mce->regs.status & status_bits[i].mask) && (status_bits[i].vendor & vendor(mce));
}

static bool has_ip(const struct perfbuf_item *item, const struct perfbuf_mce *mce)
{
	return KNOWN(mce, ip) && (item->ip_restored || !(mce->flags & PERF_MCE_IP_APART));
}

static void json_mce(const struct perfbuf_item *item, const struct perfbuf_mce *mce,
		     const struct hw_error *error, unsigned int ways)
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
	json_error(error, ways);
	json_bool("fatal", mce->flags & PERF_MCE_FATAL);
	json_bool("boot", mce->flags & PERF_MCE_BOOT);
	if (mce->flags & PERF_MCE_REPEAT)
		json_bool("repeat", true);
	if (mce->flags & PERF_MCE_AT_PANIC)
		json_bool("at_panic", true);
	if (item->salvaged)
		json_bool("salvaged", true);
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

/* One line, which is one entry in a journal. */
static void text_mce(const struct perfbuf_item *item, const struct perfbuf_mce *mce,
		     const struct hw_error *error)
{
	const char *separator = " (";
	__u64 value;

	out_time(item->realtime, item->time);
	out_field("cpu", mce->regs.extcpu, false);
	if (KNOWN(mce, bank))
		out_field("bank", mce->regs.bank, false);
	out_str(": ");
	out_error(error);
	out_str(mce->flags & PERF_MCE_AT_PANIC ? ", found at the panic" : "");
	out_str(mce->flags & PERF_MCE_REPEAT ? ", logged before" : "");
	out_str(item->salvaged ? ", salvaged:" : ":");

	out_field("status", mce->regs.status, true);
	for (size_t i = 0; i < ARRAY_SIZE(status_bits); i++) {
		if (!has_bit(mce, i))
			continue;
		out_str(separator);
		out_str(status_bits[i].words);
		separator = ", ";
	}
	out_str(*separator == ',' ? ")" : "");
	if (KNOWN(mce, addr))
		out_field("addr", mce->regs.addr, true);
	if (KNOWN(mce, misc))
		out_field("misc", mce->regs.misc, true);
	if (mce->regs.ip)
		out_field("ip", mce->regs.ip, true);
	else if (mce->flags & PERF_MCE_IP_APART)
		out_str(" ip missing");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i].text && get_field(mce, i, &value) && value)
			out_field(fields[i].name, value, fields[i].hex);

	out_boot_id(item->buffer);
	out_dec(mce->cpu);
	out_str("/");
	out_dec(mce->seq);
	out_str("\n");
}

void print_mce(const struct perfbuf_item *item, const struct hw_error *error, unsigned int ways)
{
	struct perfbuf_mce mce;

	perfbuf_item_mce(item, &mce);
	if (json_output)
		json_mce(item, &mce, error, ways);
	else
		text_mce(item, &mce, error);
}
