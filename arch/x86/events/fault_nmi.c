// SPDX-License-Identifier: GPL-2.0
/*
 * The NMI by which a fault reaches the other CPUs, even one that spins with interrupts off.
 */
#include <linux/kprobes.h>
#include <linux/perf_fault.h>

#include <asm/apic.h>
#include <asm/nmi.h>

void arch_perf_fault_send_nmi(int cpu)
{
	__apic_send_IPI(cpu, NMI_VECTOR);
}

static int perf_fault_nmi_handler(unsigned int type, struct pt_regs *regs)
{
	return perf_fault_nmi(regs) ? NMI_HANDLED : NMI_DONE;
}

NOKPROBE_SYMBOL(perf_fault_nmi_handler);

/* Before there are other CPUs */
static int __init perf_fault_nmi_init(void)
{
	return register_nmi_handler(NMI_LOCAL, perf_fault_nmi_handler, NMI_FLAG_FIRST,
				    "perf_fault");
}
early_initcall(perf_fault_nmi_init);
