// SPDX-License-Identifier: GPL-2.0
/*
 * The firmware's error records. Each section is logged as it is, for user space to read.
 */
#include <linux/acpi.h>
#include <linux/cper.h>
#include <linux/dmi.h>

#include <acpi/ghes.h>

#include "ras.h"

/* Of a section in a block of severity @block. GHES panics at a value that it does not know. */
static enum perf_ras_severity grade(u32 section, u32 block, enum perf_ras_origin origin)
{
	bool died = origin == PERF_RAS_FROM_GHES ?
		    block == CPER_SEV_FATAL || block > CPER_SEV_INFORMATIONAL :
		    origin == PERF_RAS_FROM_BERT && block == CPER_SEV_FATAL;

	if (died)
		return PERF_RAS_FATAL;
	if (section == CPER_SEV_INFORMATIONAL)
		return PERF_RAS_INFO;
	return section == CPER_SEV_CORRECTED ? PERF_RAS_CORRECTED : PERF_RAS_UNCORRECTED;
}

/* The handle means nothing on the machine that reads the log. */
static void name_module(struct acpi_hest_generic_data *section, const char **bank,
			const char **locator)
{
	const struct cper_sec_mem_err *memory = acpi_hest_get_payload(section);

	*bank = NULL;
	*locator = NULL;
	if (guid_equal((guid_t *)section->section_type, &CPER_SEC_PLATFORM_MEM) &&
	    section->error_data_length >= sizeof(*memory) &&
	    memory->validation_bits & CPER_MEM_VALID_MODULE_HANDLE)
		dmi_memdev_name(memory->mem_dev_handle, bank, locator);
	*bank = *bank ?: "";
	*locator = *locator ?: "";
}

/**
 * perf_ras_cper - log an ACPI error status block
 * @estatus: The block, which has passed cper_estatus_check().
 * @origin: How it came.
 * @source: The id of its error source, or PERF_RAS_NO_SOURCE.
 *
 * Context: Any context.
 */
void perf_ras_cper(const struct acpi_hest_generic_status *estatus, enum perf_ras_origin origin,
		   u32 source)
{
	struct perf_ras_cper fields = { source, estatus->block_status, estatus->error_severity };
	struct perf_ras_report report = {
		.kind	= PERF_RAS_CPER,
		.flags	= origin == PERF_RAS_FROM_BERT ? PERF_RAS_BOOT : 0,
		PERF_RAS_FIELDS(fields),
	};
	struct acpi_hest_generic_data *section;

	apei_estatus_for_each_section(estatus, section) {
		bool pcie = guid_equal((guid_t *)section->section_type, &CPER_SEC_PCIE);

		report.topic = pcie ? PERF_RAS_LINKS : PERF_RAS_ERRORS;
		report.severity = grade(section->error_severity, estatus->error_severity, origin);
		report.data = section;
		report.data_size = acpi_hest_get_record_size(section);
		name_module(section, &report.text[0], &report.text[1]);
		perf_ras_write(&report);
		fields.section++;
	}

	/* A block with no section at all can still be fatal. */
	if (fields.section && !estatus->raw_data_length)
		return;

	report.topic = PERF_RAS_ERRORS;
	report.severity = grade(estatus->error_severity, estatus->error_severity, origin);
	if (fields.section && report.severity != PERF_RAS_FATAL)
		report.severity = PERF_RAS_INFO;
	report.data = (const void *)estatus + estatus->raw_data_offset;
	report.data_size = estatus->raw_data_length;
	report.text[0] = NULL;
	fields.section = PERF_RAS_CPER_RAW;
	perf_ras_write(&report);
}
EXPORT_SYMBOL_GPL(perf_ras_cper);
