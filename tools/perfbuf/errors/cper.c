// SPDX-License-Identifier: GPL-2.0
/* The layouts are from UEFI 2.10, appendix N, and ACPI 6.5, section 18.3.2.7.1. */
#include <zlib.h>

#include "errors/cper.h"
#include "errors/links.h"
#include "errors/mce.h"

#define SECTION_MEMORY		"a5bc1114-6f64-4ede-b863-3e83ed7c83b1"
#define NR_SECTIONS(status)	((status) >> 4 & 0x3ff)

enum { UEFI_RECOVERABLE, UEFI_FATAL, UEFI_CORRECTED, UEFI_INFO };

static struct guid_text guid_at(struct bytes bytes, size_t at)
{
	struct guid_text guid;

	sprintf(guid.text, "%08x-%04x-%04x-%04x-%012llx", (__u32)bytes_number(bytes, at, 4),
		(__u16)bytes_number(bytes, at + 4, 2), (__u16)bytes_number(bytes, at + 6, 2),
		__builtin_bswap16(bytes_number(bytes, at + 8, 2)),
		(__u64)__builtin_bswap64(bytes_number(bytes, at + 10, 6)) >> 16);
	return guid;
}

struct cper_entry cper_entry(const struct perf_ras_record *record)
{
	struct bytes data = ras_data(record);
	__u64 valid = bytes_number(data, 22, 1), version = bytes_number(data, 21, 1);
	struct cper_entry entry = { .body = data };
	struct perf_ras_cper cper;

	ras_fields(record, &cper, sizeof(cper));
	if (cper.section == PERF_RAS_CPER_RAW || data.size < 64)
		return entry;

	entry.type = guid_at(data, 0);
	entry.severity = bytes_number(data, 16, 4);
	if (valid & 1)
		entry.fru_id = guid_at(data, 28);
	if (valid & 2)
		memcpy(entry.fru_text, data.at + 44, sizeof(entry.fru_text) - 1);
	for (size_t n = strlen(entry.fru_text); n && entry.fru_text[n - 1] == ' '; n--)
		entry.fru_text[n - 1] = '\0';
	entry.body = bytes_from(data, version >= 3 ? 72 : 64);
	return entry;
}

void cper_memory_address(const struct cper_entry *entry,
			 void (*found)(const char *name, __u64 value))
{
	static const struct {
		const char *name;
		unsigned int valid, offset;
	} parts[] = {
		{ "node", 3, 32 }, { "card", 4, 34 }, { "module", 5, 36 }, { "rank", 15, 74 },
		{ "dram_bank", 6, 38 }, { "chip", 7, 40 }, { "row", 8, 42 }, { "column", 9, 44 },
		{ "bit", 10, 46 },
	};
	__u64 valid = strcmp(entry->type.text, SECTION_MEMORY) ? 0 :
		      bytes_number(entry->body, 0, 8);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (valid & BIT_ULL(parts[i].valid))
			found(parts[i].name, bytes_number(entry->body, parts[i].offset, 2));
}

/* SMBIOS's name is the one that EDAC gives too. A FRU text may be only "CorrectedErr". */
static const char *dimm_of(const struct perf_ras_record *record, const struct cper_entry *entry)
{
	const char *bank = ras_string(record, 0), *locator = ras_string(record, 1);

	if (*bank || *locator)
		return intern("%s%s%s", bank, *bank && *locator ? " " : "", locator);
	if (*entry->fru_text && !strcasestr(entry->fru_text, "err"))
		return intern("%s", entry->fru_text);
	return NULL;
}

/* The two forms of the section start alike, and have the type of error at @type_at. */
static void read_memory(struct hw_error *error, const struct cper_entry *entry,
			unsigned int type_at)
{
	static const char * const types[] = {
		[2] = "single-bit ECC error", "multi-bit ECC error", "single-symbol chipkill error",
		"multi-symbol chipkill error", "memory master abort", "memory target abort",
		"memory parity error", "memory watchdog timeout", "invalid memory address",
		"broken memory mirror", "memory sparing", "memory scrubbing error",
		"memory scrubbing error", "memory map-out",
	};
	struct bytes body = entry->body;
	__u64 valid = bytes_number(body, 0, 8), type = bytes_number(body, type_at, 1);
	bool first_form = type_at == 72;

	error->component = MEMORY;
	if (valid & BIT_ULL(first_form ? 14 : 13) && type < ARRAY_SIZE(types) && types[type])
		error->what = types[type];
	if (valid & BIT_ULL(1))
		error->address = bytes_number(body, 16, 8);
	error->page = PAGE_OF(error->address);
	if ((valid & 0x38) == 0x38)
		error->unit = intern("node %llu, card %llu, module %llu", bytes_number(body, 32, 2),
				     bytes_number(body, 34, 2), bytes_number(body, 36, 2));
}

static const char *pci_address(__u64 segment, __u64 bus, __u64 device, __u64 function)
{
	return intern("%04llx:%02llx:%02llx.%llu", segment, bus, device, function);
}

static void read_pcie(struct hw_error *error, const struct cper_entry *entry, unsigned int unused)
{
	struct bytes body = entry->body, aer = bytes_from(body, 112);
	bool correctable = entry->severity == UEFI_CORRECTED;
	__u64 valid = bytes_number(body, 0, 8), status = 0;
	size_t at = correctable ? 16 : 4;

	if (valid & BIT_ULL(3))
		error->device = pci_address(bytes_number(body, 33, 2), bytes_number(body, 35, 1),
					    bytes_number(body, 32, 1), bytes_number(body, 31, 1));
	if (valid & BIT_ULL(7))
		status = bytes_number(aer, at, 4) & ~bytes_number(aer, at + 4, 4);
	aer_read_status(error, status, correctable, entry->severity == UEFI_FATAL);
}

static void read_cxl(struct hw_error *error, const struct cper_entry *entry, unsigned int type)
{
	struct bytes body = entry->body;

	if (bytes_number(body, 4, 8) & 1)
		error->device = pci_address(bytes_number(body, 19, 2), bytes_number(body, 18, 1),
					    bytes_number(body, 17, 1), bytes_number(body, 16, 1));
	cxl_read_event(error, type, bytes_from(body, 32));
}

#define CONTEXT_MSRS	1
#define SMCA_STATUS	0xc0002001

/* AMD's firmware hands over a bank's registers as they were. */
static void read_x86(struct hw_error *error, const struct cper_entry *entry, unsigned int unused)
{
	__u64 valid = bytes_number(entry->body, 0, 8);
	struct bytes context = bytes_from(entry->body, 64 + 64 * (valid >> 2 & 63));
	__u64 msr = bytes_number(context, 4, 4);
	struct perfbuf_mce_regs regs = {
		.cpuvendor	= VENDOR_AMD,
		.bank		= msr >> 4 & 0xff,
		.status		= bytes_number(context, 16, 8),
		.addr		= bytes_number(context, 24, 8),
		.ipid		= bytes_number(context, 48, 8),
		.synd		= bytes_number(context, 56, 8),
	};
	struct hw_error bank;

	if (!(valid >> 8 & 63) || bytes_number(context, 0, 2) != CONTEXT_MSRS ||
	    (msr & ~0xff0ULL) != SMCA_STATUS || !regs.ipid)
		return;

	mce_read(&bank, &(struct perfbuf_mce){ .known = sizeof(regs), .regs = regs });
	bank.way = BY_CPER;
	bank.severity = error->severity;
	bank.at_boot = error->at_boot;
	bank.at_panic = error->at_panic;
	bank.digest = error->digest;
	bank.cpu = NOT_KNOWN;
	bank.socket = NOT_KNOWN;
	*error = bank;
}

static const struct section {
	const char *type, *what;
	enum component component;
	void (*read)(struct hw_error *error, const struct cper_entry *entry, unsigned int how);
	unsigned int how;
} sections[] = {
	{ SECTION_MEMORY, "memory error", MEMORY, read_memory, 72 },
	{ "61ec04fc-48e6-d813-25c9-8daa44750b12", "memory error", MEMORY, read_memory, 61 },
	{ "d995e954-bbc1-430f-ad91-b44dcb3c6f35", "PCIe error", IO, read_pcie, 0 },
	{ "dc3ea0b0-a144-4797-b95b-53fa242b6e1d", "error that a processor saw", UNKNOWN,
	  read_x86, 0 },
	{ "9876ccad-47b4-4bdb-b65e-16f193c4f3db", "error that a processor saw", UNKNOWN, NULL, 0 },
	{ "e19e3d16-bc11-11e4-9caa-c2051d5d46b0", "error that a processor saw", UNKNOWN, NULL, 0 },
	{ "81212a96-09ed-4996-9471-8d729c8e69ed", "firmware's crash record", UNKNOWN, NULL, 0 },
	{ "c5753963-3b84-4095-bf78-eddad3f9c9dd", "PCI bus error", IO, NULL, 0 },
	{ "eb5e4685-ca66-4769-b6a2-26068b001326", "PCI device error", IO, NULL, 0 },
	{ "5b51fef7-c79d-4434-8f1b-aa62de3e2c64", "DMA remapping error", IO, NULL, 0 },
	{ "71761d37-32b2-45cd-a7d0-b0fedd93e8cf", "DMA remapping error", IO, NULL, 0 },
	{ "036f84e1-7f37-428c-a79e-575fdfaa84ec", "DMA remapping error", IO, NULL, 0 },
	{ "80b9efb4-52b5-4de3-a777-68784b771048", "CXL protocol error", IO, NULL, 0 },
	{ "fbcd0a77-c260-417f-85a9-088b1621eba6", NULL, MEMORY, read_cxl, PERF_RAS_CXL_MEDIA },
	{ "601dcbb3-9c06-4eab-b8af-4e9bfb5c9624", NULL, MEMORY, read_cxl, PERF_RAS_CXL_DRAM },
	{ "fe927475-dd59-4339-a586-79bab113b774", NULL, MEMORY, read_cxl, PERF_RAS_CXL_MODULE },
};

/* The kernel grades all of a fatal block alike. It may also hold what else the firmware saw. */
static void grade_section(struct hw_error *error, const struct cper_entry *entry, __u32 nr_sections)
{
	if (error->severity != FATAL)
		return;
	if (!*entry->type.text && nr_sections)
		error->severity = INFO;
	else if (nr_sections > 1 && entry->severity == UEFI_CORRECTED)
		error->severity = CORRECTED;
	else if (nr_sections > 1 && entry->severity == UEFI_INFO)
		error->severity = INFO;
}

void cper_read(struct hw_error *error, const struct perf_ras_record *record)
{
	struct cper_entry entry = cper_entry(record);
	struct perf_ras_cper cper;

	ras_fields(record, &cper, sizeof(cper));
	error->way = BY_CPER;
	error->digest = crc32(0, entry.body.at, entry.body.size);
	grade_section(error, &entry, entry.body.size ? NR_SECTIONS(cper.block_status) : 0);
	error->what = *entry.type.text ? "error in a vendor's own format" :
		      entry.body.size ? "raw data of an error" : "error with no details";

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const struct section *each = &sections[i];

		if (strcmp(each->type, entry.type.text))
			continue;
		error->what = each->what;
		error->component = each->component;
		if (each->read)
			each->read(error, &entry, each->how);
		if (each->read == read_memory)
			error->dimm = dimm_of(record, &entry);
	}
}
