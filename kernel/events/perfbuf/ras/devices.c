// SPDX-License-Identifier: GPL-2.0
/*
 * What the drivers of memory controllers, of PCIe and of CXL report.
 */
#include <linux/aer.h>
#include <linux/edac.h>
#include <linux/pci.h>

#include <cxl/event.h>
#include <ras/ras_event.h>

#include "ras.h"

/* The kernel goes on after what EDAC calls fatal. If it panics instead, it logs that too. */
static enum perf_ras_severity grade_edac(unsigned int type)
{
	switch (type) {
	case HW_EVENT_ERR_INFO:
		return PERF_RAS_INFO;
	case HW_EVENT_ERR_CORRECTED:
		return PERF_RAS_CORRECTED;
	case HW_EVENT_ERR_DEFERRED:
		return PERF_RAS_DEFERRED;
	}
	return PERF_RAS_UNCORRECTED;
}

static void log_mc_event(void *unused, const unsigned int type, const char *message,
			 const char *label, const int count, const u8 controller, const s8 top,
			 const s8 middle, const s8 low, unsigned long address, const u8 grain_bits,
			 unsigned long syndrome, const char *detail)
{
	struct perf_ras_edac fields = {
		.address	= address,
		.syndrome	= syndrome,
		.count		= count,
		.controller	= controller,
		.layer		= { top, middle, low },
		.grain_bits	= grain_bits,
	};

	perf_ras_write(&(struct perf_ras_report){
		.kind		= PERF_RAS_EDAC,
		.severity	= grade_edac(type),
		.text		= { label ?: "", message ?: "", detail ?: "" },
		PERF_RAS_FIELDS(fields),
	});
}

/* Every EDAC driver passes this tracepoint as it learns of an error. */
static int __init perf_ras_watch_edac(void)
{
	return register_trace_mc_event(log_mc_event, NULL);
}
core_initcall(perf_ras_watch_edac);

/* @severity is AER_CORRECTABLE or the like. @tlp is four words, or NULL. */
void perf_ras_aer(struct pci_dev *dev, int severity, u32 status, const u32 *tlp)
{
	struct perf_ras_aer fields = {
		.status	= status,
		.flags	= severity == AER_FATAL ? PERF_RAS_AER_LINK_LOST : 0,
		.vendor	= dev->vendor,
		.device	= dev->device,
	};

	/* The header log belongs to the uncorrectable errors. */
	if (tlp && severity != AER_CORRECTABLE) {
		fields.flags |= PERF_RAS_AER_HAS_TLP;
		memcpy(fields.tlp, tlp, sizeof(fields.tlp));
	}

	perf_ras_write(&(struct perf_ras_report){
		.kind		= PERF_RAS_AER,
		.topic		= PERF_RAS_LINKS,
		.severity	= severity == AER_CORRECTABLE ? PERF_RAS_CORRECTED :
								PERF_RAS_UNCORRECTED,
		.text		= { pci_name(dev) },
		PERF_RAS_FIELDS(fields),
	});
}

/* CXL 3.1, 8.2.9.2.1 */
#define CXL_SEVERITY_MASK	3
#define CXL_SEVERITY_FAILURE	2
#define CXL_UNCORRECTABLE	BIT(0)
#define CXL_HEADER_LOG_SIZE	64

static enum perf_ras_severity grade_cxl(enum perf_ras_cxl_type type, const union cxl_event *event)
{
	unsigned int severity = event->generic.hdr.flags[0] & CXL_SEVERITY_MASK;
	bool media = type == PERF_RAS_CXL_MEDIA || type == PERF_RAS_CXL_DRAM;

	if (severity >= CXL_SEVERITY_FAILURE ||
	    (media && event->media_hdr.descriptor & CXL_UNCORRECTABLE))
		return PERF_RAS_UNCORRECTED;
	return media || severity ? PERF_RAS_CORRECTED : PERF_RAS_INFO;
}

static const char *parent_name(const struct device *dev)
{
	return dev->parent ? dev_name(dev->parent) : "";
}

/* The arguments are those of cxl_event_trace_record(). @dev is the memory device. */
void perf_ras_cxl_event(const struct device *dev, u64 serial, int type, int log, const void *uuid,
			const void *event)
{
	struct perf_ras_cxl fields = { .serial = serial, .status = log };

	if (type == CXL_CPER_EVENT_GEN_MEDIA)
		fields.type = PERF_RAS_CXL_MEDIA;
	else if (type == CXL_CPER_EVENT_DRAM)
		fields.type = PERF_RAS_CXL_DRAM;
	else if (type == CXL_CPER_EVENT_MEM_MODULE)
		fields.type = PERF_RAS_CXL_MODULE;
	else if (uuid)
		memcpy(fields.uuid, uuid, sizeof(fields.uuid));

	perf_ras_write(&(struct perf_ras_report){
		.kind		= PERF_RAS_CXL_EVENT,
		.severity	= grade_cxl(fields.type, event),
		.text		= { parent_name(dev), dev_name(dev) },
		.data		= event,
		.data_size	= sizeof(union cxl_event),
		PERF_RAS_FIELDS(fields),
	});
}
EXPORT_SYMBOL_GPL(perf_ras_cxl_event);

/* An error of CXL.cache or CXL.mem. @dev is the memory device. @header may be NULL. */
void perf_ras_cxl_link(const struct device *dev, bool corrected, u32 status, const u32 *header)
{
	struct perf_ras_cxl fields = { .status = status };

	perf_ras_write(&(struct perf_ras_report){
		.kind		= PERF_RAS_CXL_LINK,
		.topic		= PERF_RAS_LINKS,
		.severity	= corrected ? PERF_RAS_CORRECTED : PERF_RAS_UNCORRECTED,
		.text		= { parent_name(dev), dev_name(dev) },
		.data		= header,
		.data_size	= header ? CXL_HEADER_LOG_SIZE : 0,
		PERF_RAS_FIELDS(fields),
	});
}
EXPORT_SYMBOL_GPL(perf_ras_cxl_link);
