// SPDX-License-Identifier: GPL-2.0
/*
 * Stands in for hardware that an emulator lacks. Each parameter raises an error:
 *
 *   mce="CPU SOCKET BANK VENDOR CPUID STATUS ADDR MISC SYND IPID"
 *	Log a machine check as another machine posted it. The last six are hexadecimal.
 *   edac="TYPE SLOT CHANNEL ADDRESS"
 *	Report an error of enum hw_event_mc_err_type, as an EDAC driver does.
 *   cxl="TYPE SEVERITY DESCRIPTOR ADDRESS"
 *	Report an event of enum cxl_event_type; or with a TYPE of -1, a link's error
 *	whose status is ADDRESS.
 *
 * Loaded with controller=1, it is the EDAC driver of two channels with two DIMMs each.
 * Like Intel's drivers, it then gives a DIMM for each machine check of that memory.
 */
#include <linux/edac.h>
#include <linux/module.h>
#include <linux/perf_ras.h>
#include <linux/platform_device.h>

#include <asm/mce.h>
#include <cxl/event.h>

#include "../../../../drivers/edac/edac_mc.h"

static bool controller;
module_param(controller, bool, 0444);

static struct platform_device *device;
static struct mem_ctl_info *mci;

static int log_mce(const char *text, const struct kernel_param *kp)
{
	/* Later kernels take a structure that starts with this one. */
	struct {
		struct mce m;
		u64 more[16];
	} error = { .m.mcgcap = 0x0f000c1c };
	struct mce *m = &error.m;

	if (sscanf(text, "%u %u %hhu %hhu %x %llx %llx %llx %llx %llx", &m->extcpu, &m->socketid,
		   &m->bank, &m->cpuvendor, &m->cpuid, &m->status, &m->addr, &m->misc, &m->synd,
		   &m->ipid) != 10 || m->extcpu >= nr_cpu_ids)
		return -EINVAL;

	m->time = ktime_get_real_seconds();
	mce_log((void *)&error);
	return 0;
}

static void report(enum hw_event_mc_err_type type, int slot, int channel, u64 address)
{
	edac_mc_handle_error(type, mci, 1, PHYS_PFN(address), offset_in_page(address), 0, slot,
			     channel, -1, "memory read error", "test_ras");
}

static int report_edac(const char *text, const struct kernel_param *kp)
{
	int type, slot, channel;
	u64 address;

	if (!mci || sscanf(text, "%d %d %d %llx", &type, &slot, &channel, &address) != 4)
		return -EINVAL;

	report(type, slot, channel, address);
	return 0;
}

static int report_cxl(const char *text, const struct kernel_param *kp)
{
	static struct device pci = { .init_name = "0000:0d:00.0" };
	static struct device memory = { .init_name = "mem0", .parent = &pci };
	union cxl_event event = {};
	u32 header[16] = { 1, 2 };
	u64 address;
	int type;

	if (sscanf(text, "%d %hhu %hhu %llx", &type, &event.media_hdr.hdr.flags[0],
		   &event.media_hdr.descriptor, &address) != 4)
		return -EINVAL;

	event.media_hdr.phys_addr = cpu_to_le64(address);
	if (type < 0)
		perf_ras_cxl_link(&memory, !event.media_hdr.hdr.flags[0], address, header);
	else
		perf_ras_cxl_event(&memory, 0x1234, type, 0, NULL, &event);
	return 0;
}

module_param_call(mce, log_mce, NULL, NULL, 0200);
module_param_call(edac, report_edac, NULL, NULL, 0200);
module_param_call(cxl, report_cxl, NULL, NULL, 0200);

/* The error code has the channel. The DIMM is the one that bit 32 of the address selects. */
static int decode(struct notifier_block *block, unsigned long unused, void *data)
{
	struct mce *m = data;

	if (m->cpuvendor == X86_VENDOR_INTEL && mce_is_memory_error(m) && (m->status & 15) < 2)
		report(m->status & MCI_STATUS_UC ? HW_EVENT_ERR_UNCORRECTED :
						   HW_EVENT_ERR_CORRECTED,
		       m->addr >> 32 & 1, m->status & 1, m->addr);
	return NOTIFY_DONE;
}

static struct notifier_block decoder = { .notifier_call = decode, .priority = MCE_PRIO_EDAC };

static int add_controller(void)
{
	struct edac_mc_layer layers[] = {
		{ .type = EDAC_MC_LAYER_CHIP_SELECT, .size = 2, .is_virt_csrow = true },
		{ .type = EDAC_MC_LAYER_CHANNEL, .size = 2 },
	};
	struct dimm_info *dimm;

	mci = edac_mc_alloc(0, ARRAY_SIZE(layers), layers, 0);
	if (!mci)
		return -ENOMEM;

	mci->pdev = &device->dev;
	mci->mod_name = KBUILD_MODNAME;
	mci->ctl_name = KBUILD_MODNAME;
	mci->dev_name = dev_name(&device->dev);
	mci_for_each_dimm(mci, dimm) {
		dimm->nr_pages = SZ_1G >> PAGE_SHIFT;
		dimm->grain = 64;
		snprintf(dimm->label, sizeof(dimm->label), "DIMM_%c%u", 'A' + dimm->location[1],
			 1 + dimm->location[0]);
	}

	if (edac_mc_add_mc(mci)) {
		edac_mc_free(mci);
		mci = NULL;
		return -EBUSY;
	}
	mce_register_decode_chain(&decoder);
	return 0;
}

static int __init test_ras_init(void)
{
	int err;

	if (!controller)
		return 0;

	device = platform_device_register_simple(KBUILD_MODNAME, 0, NULL, 0);
	if (IS_ERR(device))
		return PTR_ERR(device);

	err = add_controller();
	if (err)
		platform_device_unregister(device);
	return err;
}
module_init(test_ras_init);

static void __exit test_ras_exit(void)
{
	if (!controller)
		return;

	/* Nor may a parameter use the controller from here on. */
	mce_unregister_decode_chain(&decoder);
	kernel_param_lock(THIS_MODULE);
	edac_mc_free(edac_mc_del_mc(&device->dev));
	mci = NULL;
	kernel_param_unlock(THIS_MODULE);
	platform_device_unregister(device);
}
module_exit(test_ras_exit);

MODULE_DESCRIPTION("Raise hardware errors that an emulator cannot");
MODULE_LICENSE("GPL");
