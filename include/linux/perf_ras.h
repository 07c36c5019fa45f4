/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reporting to /sys/fs/perf/ras. All of these work in any context, NMI included.
 * See Documentation/admin-guide/perfbuf/ras.rst.
 */
#ifndef _LINUX_PERF_RAS_H
#define _LINUX_PERF_RAS_H

#include <linux/perf_event.h>
#include <uapi/linux/perf_buffer_ras.h>

struct acpi_hest_generic_status;
struct device;
struct pci_dev;
struct task_struct;
struct vm_fault;

enum perf_ras_origin {
	PERF_RAS_FROM_GHES,	/* the kernel panics if it is fatal */
	PERF_RAS_FROM_BERT,
	PERF_RAS_FROM_EXTLOG,
};

#ifdef CONFIG_PERF_RAS
void perf_ras_request_room(void);
void perf_ras_cper(const struct acpi_hest_generic_status *estatus, enum perf_ras_origin origin,
		   u32 source);
void perf_ras_aer(struct pci_dev *dev, int severity, u32 status, const u32 *tlp);
void perf_ras_cxl_event(const struct device *dev, u64 serial, int type, int log, const void *uuid,
			const void *event);
void perf_ras_cxl_link(const struct device *dev, bool corrected, u32 status, const u32 *header);
void perf_ras_message(enum perf_ras_severity severity, enum perf_ras_part part, const char *name,
		      const char *text, unsigned int count);
#else
static inline void perf_ras_request_room(void) { }
static inline void perf_ras_cper(const struct acpi_hest_generic_status *estatus,
				 enum perf_ras_origin origin, u32 source) { }
static inline void perf_ras_aer(struct pci_dev *dev, int severity, u32 status, const u32 *tlp) { }
static inline void perf_ras_cxl_event(const struct device *dev, u64 serial, int type, int log,
				      const void *uuid, const void *event) { }
static inline void perf_ras_cxl_link(const struct device *dev, bool corrected, u32 status,
				     const u32 *header) { }
static inline void perf_ras_message(enum perf_ras_severity severity, enum perf_ras_part part,
				    const char *name, const char *text, unsigned int count) { }
#endif

/* For a task that is killed over a page whose address the hardware did not give */
#define PERF_RAS_NO_PFN		ULONG_MAX

#if defined(CONFIG_PERF_RAS) && defined(CONFIG_MEMORY_FAILURE)
void perf_ras_page(unsigned long pfn, const char *kind, const char *result);
void perf_ras_page_panic(unsigned long pfn);
void perf_ras_kill(struct task_struct *task, unsigned long pfn, int signal);
void perf_ras_poison_fault(const struct vm_fault *vmf, unsigned long pfn);
#else
static inline void perf_ras_page(unsigned long pfn, const char *kind, const char *result) { }
static inline void perf_ras_page_panic(unsigned long pfn) { }
static inline void perf_ras_kill(struct task_struct *task, unsigned long pfn, int signal) { }
static inline void perf_ras_poison_fault(const struct vm_fault *vmf, unsigned long pfn) { }
#endif

#endif /* _LINUX_PERF_RAS_H */
