// SPDX-License-Identifier: GPL-2.0
/*
 * AMD's machine checks. Since Zen, MCA_IPID says which unit a bank is, and the error code
 * alone misleads: an error of DRAM has the code of a cache. The numbers are from the
 * Processor Programming References, and for older families from the BKDGs.
 */
#include "errors/mce.h"

#define FAMILY_K8	0x0f
#define FAMILY_ZEN	0x17

#define EXTENDED_CODE(status)	((status) >> 16 & 0x3f)
#define HARDWARE_ID(ipid)	((ipid) >> 32 & 0xfff)
#define MCA_TYPE(ipid)		((ipid) >> 48)
#define ANY_TYPE		0xffff

#define ID_CORE			0xb0
#define ID_UMC			0x96
#define TYPE_EXECUTION		5
#define BANK_NORTHBRIDGE	4

static const struct unit {
	__u16 id, type;
	enum component component;
	const char *name;
} units[] = {
	{ ID_CORE, 0x00,  CORE,		"load-store unit" },
	{ ID_CORE, 0x10,  CORE,		"load-store unit" },
	{ ID_CORE, 0x01,  CORE,		"instruction fetch unit" },
	{ ID_CORE, 0x02,  CACHE,	"L2 cache" },
	{ ID_CORE, 0x03,  CORE,		"decode unit" },
	{ ID_CORE, 0x05,  CORE,		"execution unit" },
	{ ID_CORE, 0x06,  CORE,		"floating-point unit" },
	{ ID_CORE, 0x07,  CACHE,	"L3 cache" },
	{ 0x02e, 0x00,	  INTERCONNECT,	"data fabric's coherent station" },
	{ 0x02e, 0x02,	  INTERCONNECT,	"data fabric's coherent station" },
	{ 0x02e, 0x01,	  INTERCONNECT,	"data fabric's power and interrupt unit" },
	{ 0x02e, 0x04,	  CACHE,	"memory-attached last-level cache" },
	{ 0x005, ANY_TYPE, UNKNOWN,	"parameter block" },
	{ 0x0ff, ANY_TYPE, UNKNOWN,	"security processor" },
	{ 0x001, ANY_TYPE, UNKNOWN,	"system management unit" },
	{ 0x018, ANY_TYPE, IO,		"northbridge I/O unit" },
	{ 0x046, ANY_TYPE, IO,		"PCIe root port" },
	{ 0x06c, ANY_TYPE, IO,		"northbridge interface" },
	{ 0x080, ANY_TYPE, IO,		"system hub" },
	{ 0x0a8, ANY_TYPE, IO,		"SATA controller" },
	{ 0x0aa, ANY_TYPE, IO,		"USB controller" },
	{ 0x050, ANY_TYPE, INTERCONNECT, "link between sockets (xGMI)" },
	{ 0x259, ANY_TYPE, INTERCONNECT, "link between sockets (xGMI PHY)" },
	{ 0x267, ANY_TYPE, INTERCONNECT, "control link between sockets (WAFL)" },
	{ 0x241, ANY_TYPE, INTERCONNECT, "link between dies (GMI)" },
	{ 0x269, ANY_TYPE, INTERCONNECT, "link between dies (GMI PHY)" },
	{ 0x170, ANY_TYPE, INTERCONNECT, "link between dies (USR data)" },
	{ 0x180, ANY_TYPE, INTERCONNECT, "link between dies (USR control)" },
};

struct meaning {
	const char *what;
	enum component component;
};

static void take_meaning(struct hw_error *error, const struct meaning *list, size_t nr, size_t code)
{
	bool known = code < nr && list[code].what;

	error->what = known ? list[code].what : "error";
	error->component = known ? list[code].component : UNKNOWN;
}

/* Its address is the controller's own. EDAC translates that. */
static void read_umc(struct hw_error *error, const struct perfbuf_mce_regs *regs)
{
	static const struct meaning meanings[] = {
		{ "DRAM ECC error", MEMORY },
		{ "poisoned data on its way to DRAM" },
		{ "parity error on the fabric's port" },
		{ "error on the register bus" },
		{ "DRAM address or command parity error", MEMORY },
		{ "DRAM write CRC error", MEMORY },
	};
	unsigned int code = EXTENDED_CODE(regs->status);

	error->unit = "memory controller";
	/* The second type is a GPU's, whose other codes and channels are numbered differently. */
	take_meaning(error, meanings, MCA_TYPE(regs->ipid) ? 1 : ARRAY_SIZE(meanings), code);
	if (MCA_TYPE(regs->ipid))
		return;
	error->channel = regs->ipid >> 20 & 0xfff;
	if (!code && regs->status & STATUS_SYNDV) {
		error->chip_select = regs->synd & 7;
		error->syndrome = regs->synd >> 32 & (BIT_ULL(regs->synd >> 18 & 0x3f) - 1);
	}
}

static void read_scalable(struct hw_error *error, const struct perfbuf_mce_regs *regs)
{
	const struct unit *unit = units;

	if (HARDWARE_ID(regs->ipid) == ID_UMC)
		return read_umc(error, regs);

	while (unit < units + ARRAY_SIZE(units) &&
	       (unit->id != HARDWARE_ID(regs->ipid) ||
		(unit->type != ANY_TYPE && unit->type != MCA_TYPE(regs->ipid))))
		unit++;
	if (unit == units + ARRAY_SIZE(units)) {
		error->what = "error of an unknown unit";
		return;
	}

	error->unit = unit->name;
	error->component = unit->component;
	error->what = "error";
	if (unit->id == ID_CORE && unit->type == TYPE_EXECUTION && !EXTENDED_CODE(regs->status)) {
		/* The core waited too long, which is most often for something else. */
		error->what = "watchdog timeout";
		error->component = UNKNOWN;
	}
	error->consumed = unit->id == ID_CORE && regs->status & STATUS_POISON &&
			  regs->status & STATUS_UC;
}

static void read_northbridge(struct hw_error *error, const struct perfbuf_mce_regs *regs)
{
	static const struct meaning meanings[] = {
		[0x01] = { "link CRC error", INTERCONNECT },
		[0x02] = { "sync flood on a link", INTERCONNECT },
		[0x03] = { "master abort", IO },
		[0x04] = { "target abort", IO },
		[0x05] = { "GART error", IO },
		[0x06] = { "read-modify-write from a link", IO },
		[0x07] = { "watchdog timeout" },
		[0x08] = { "DRAM ECC error", MEMORY },
		[0x0a] = { "link data error", INTERCONNECT },
		[0x0b] = { "protocol error", INTERCONNECT },
		[0x0d] = { "DRAM address or command parity error", MEMORY },
		[0x0e] = { "link retry", INTERCONNECT },
		[0x1c] = { "L3 cache data error", CACHE },
		[0x1d] = { "L3 cache tag error", CACHE },
		[0x1e] = { "L3 cache LRU error", CACHE },
	};
	unsigned int code = EXTENDED_CODE(regs->status) & 0x1f;

	if (code == 8)
		error->page = PAGE_OF(error->address);
	/* K8 has a code of its own for plain ECC, and uses 8 for chipkill. */
	if (!code && family_of(regs->cpuid) == FAMILY_K8 &&
	    regs->status & (STATUS_CECC | STATUS_UECC))
		code = 8;
	error->unit = "northbridge";
	take_meaning(error, meanings, ARRAY_SIZE(meanings), code);
}

/* A page is given where the kernel's mce_usable_address() would agree. */
void amd_read(struct hw_error *error, const struct perfbuf_mce_regs *regs)
{
	bool scalable = regs->ipid || family_of(regs->cpuid) >= FAMILY_ZEN;

	if (!scalable && regs->bank == BANK_NORTHBRIDGE)
		return read_northbridge(error, regs);

	/* The older families have seven banks at most. */
	if (scalable || regs->bank > 6)
		read_scalable(error, regs);
	else
		mce_read_code(error, ERROR_CODE(regs->status));
	if (regs->status & STATUS_POISON)
		error->page = PAGE_OF(error->address);
	error->contained = error->severity == DEFERRED && error->component != MEMORY;
}
