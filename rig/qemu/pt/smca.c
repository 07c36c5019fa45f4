/* SPDX-License-Identifier: GPL-2.0 */
/*
 * QEMU's banks at the addresses of SMCA, with the two registers that say which unit a bank
 * is and what it has found. The machine's property "smca-bank" sets those, for all CPUs,
 * as BANK:IPID:SYND. Linux reads IPID when a CPU starts, and again with each error.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "cpu.h"
#include "silicon.h"
#include "smca.h"

#define CAP_OVERFLOW_RECOVERY BIT(0)
#define CAP_SUCCOR            BIT(1)
#define CAP_SMCA              BIT(3)

#define MSR_DEFERRED_ERRORS   0xc0000410
#define DEFERRED_LVT_OFFSET   0x20
#define MSR_FIRST_BANK        0xc0002000
#define MSRS_PER_BANK         16

/* The four before these are those of any x86. */
enum { REG_CONFIG = 4, REG_IPID, REG_SYND };

#define CONFIG_MCAX           BIT(0)

static uint64_t ipid[MCE_BANKS_DEF], synd[MCE_BANKS_DEF];

static bool has_smca(CPUX86State *env)
{
    return IS_AMD_CPU(env) && silicon_has(TRAIT_SMCA);
}

uint32_t smca_cpuid(CPUX86State *env)
{
    return has_smca(env) ? CAP_OVERFLOW_RECOVERY | CAP_SUCCOR | CAP_SMCA : 0;
}

void smca_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val)
{
    uint32_t bank = (msr - MSR_FIRST_BANK) / MSRS_PER_BANK;
    uint32_t reg = msr % MSRS_PER_BANK;

    if (has_smca(env) && msr == MSR_DEFERRED_ERRORS) {
        *val = DEFERRED_LVT_OFFSET;
    } else if (has_smca(env) && bank < MCE_BANKS_DEF) {
        *val = reg < REG_CONFIG ? env->mce_banks[4 * bank + reg] :
               reg == REG_CONFIG ? CONFIG_MCAX :
               reg == REG_IPID ? ipid[bank] :
               reg == REG_SYND ? synd[bank] : 0;
    }
}

void smca_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val)
{
    uint32_t bank = (msr - MSR_FIRST_BANK) / MSRS_PER_BANK;
    uint32_t reg = msr % MSRS_PER_BANK;

    if (has_smca(env) && bank < MCE_BANKS_DEF && reg < REG_CONFIG) {
        env->mce_banks[4 * bank + reg] = val;
    }
}

static void set_bank(Object *machine, const char *text, Error **errp)
{
    uint64_t values[2];
    unsigned bank;

    if (sscanf(text, "%u:%" SCNx64 ":%" SCNx64, &bank, values, values + 1) != 3 ||
        bank >= MCE_BANKS_DEF) {
        error_setg(errp, "'%s' is not BANK:IPID:SYND", text);
        return;
    }
    ipid[bank] = values[0];
    synd[bank] = values[1];
}

void smca_add_properties(Object *machine)
{
    object_property_add_str(machine, "smca-bank", NULL, set_bank);
}
