/* SPDX-License-Identifier: GPL-2.0 */
/* Where the trace goes: one circular range, or a table of regions (ToPA). */
#include "qemu/osdep.h"
#include "qemu/units.h"
#include "cache.h"
#include "internal.h"
#include "pmu.h"

#define TOPA_END        BIT_ULL(0)
#define TOPA_INT        BIT_ULL(2)
#define TOPA_STOP       BIT_ULL(4)
#define TOPA_SIZE(e)    (4 * KiB << extract64(e, 6, 4))
#define TOPA_BASE(e)    ((e) & ~0xfffULL)
#define TOPA_RESERVED   0xc2aULL

/* With ToPA, the index of the current entry is in output_mask from bit 7 up. */
#define INDEX_SHIFT     7

/* @why is STATUS_STOPPED or STATUS_ERROR. TraceEn stays set. */
void pt_output_halt(CPUX86State *env, uint32_t why)
{
    env->pt.status = (env->pt.status & ~STATUS_TRIGGER_EN) | why;
}

static bool read_entry(CPUX86State *env, uint64_t *entry)
{
    PTState *pt = &env->pt;
    hwaddr addr = pt->output_base + 8ULL * (pt->output_mask >> INDEX_SHIFT);
    MemTxResult result;

    *entry = address_space_ldq_le(env_cpu(env)->as, addr,
                                  MEMTXATTRS_UNSPECIFIED, &result);
    return result == MEMTX_OK && !(pt->output_base & 0xfff) &&
           !(*entry & TOPA_RESERVED) &&
           !(*entry >> env_archcpu(env)->phys_bits);
}

static bool load_topa_region(CPUX86State *env)
{
    PTState *pt = &env->pt;
    uint64_t entry;

    if (!read_entry(env, &entry)) {
        return false;
    }
    if (entry & TOPA_END) {
        /* A table does not begin with its end, so one link is enough. */
        if (entry & (TOPA_INT | TOPA_STOP) ||
            !(pt->output_mask >> INDEX_SHIFT)) {
            return false;
        }
        if (pt_is_broadwell(env) && TOPA_BASE(entry) != pt->output_base) {
            return false;
        }
        pt->output_base = TOPA_BASE(entry);
        pt->output_mask &= BIT(INDEX_SHIFT) - 1;
        if (!read_entry(env, &entry) || entry & TOPA_END) {
            return false;
        }
    }
    if (pt_is_broadwell(env) && pt->output_mask >> INDEX_SHIFT) {
        return false;
    }
    pt->region = entry;
    pt->region_size = TOPA_SIZE(entry);
    return QEMU_IS_ALIGNED(TOPA_BASE(entry), pt->region_size);
}

static bool load_single_range(PTState *pt)
{
    pt->region_size = pt->output_mask + 1ULL;
    return is_power_of_2(pt->region_size) &&
           QEMU_IS_ALIGNED(pt->output_base, pt->region_size);
}

/* Take the position from the MSRs. A bad one is an operational error. */
void pt_output_start(CPUX86State *env)
{
    PTState *pt = &env->pt;
    bool ok = pt->ctl & CTL_TOPA ? load_topa_region(env)
                                 : load_single_range(pt);

    if (!ok || pt->output_offset >= pt->region_size) {
        pt_output_halt(env, STATUS_ERROR);
    }
}

static void region_filled(CPUX86State *env)
{
    PTState *pt = &env->pt;

    if (!(pt->ctl & CTL_TOPA)) {
        pt->output_offset = 0;
        return;
    }
    if (pt->region & TOPA_INT) {
        env->msr_global_status |= PMU_STATUS_TOPA;
        pmu_interrupt(env);
    }
    if (pt->region & TOPA_STOP) {
        /* The MSRs keep pointing just past the last byte. */
        pt_output_halt(env, STATUS_STOPPED);
        return;
    }
    pt->output_mask += BIT(INDEX_SHIFT);
    pt->output_offset = 0;
    pt_output_start(env);
}

static void hold(PTState *pt, hwaddr address, size_t len)
{
    for (; len; len--, address++) {
        unsigned slot = pt->held_count++ % PT_HELD;

        pt->held_address[slot] = address;
        cpu_physical_memory_read(address, &pt->held_over[slot], 1);
    }
}

/* At a reset, take back the last few lines, and what there is of the next. */
void pt_output_lose_held(CPUX86State *env)
{
    PTState *pt = &env->pt;
    unsigned lines = 1 + pt_random(env, PT_HELD / 64);

    for (unsigned left = MIN(pt->held_count, PT_HELD); left && lines; left--) {
        unsigned slot = --pt->held_count % PT_HELD;

        cpu_physical_memory_write(pt->held_address[slot], &pt->held_over[slot], 1);
        cache_bypassed(pt->held_address[slot], 1);
        lines -= !(pt->held_address[slot] % 64);
    }
}

/* A packet may straddle regions, and a stop may cut it short. */
void pt_output_write(CPUX86State *env, const uint8_t *data, size_t len)
{
    PTState *pt = &env->pt;

    while (len && pt->status & STATUS_TRIGGER_EN && !pt->overflow) {
        hwaddr base = pt->ctl & CTL_TOPA ? TOPA_BASE(pt->region)
                                         : pt->output_base;
        uint64_t room = pt->region_size - pt->output_offset;
        size_t n = MIN(len, room);

        if (silicon_has(TRAIT_HELD_PACKETS)) {
            hold(pt, base + pt->output_offset, n);
        }
        if (address_space_write(env_cpu(env)->as, base + pt->output_offset,
                                MEMTXATTRS_UNSPECIFIED, data, n) != MEMTX_OK) {
            pt_output_halt(env, STATUS_ERROR);
            return;
        }
        if (!silicon_has(TRAIT_CACHED_TRACE)) {
            cache_bypassed(base + pt->output_offset, n);
        }
        data += n;
        len -= n;
        pt->output_offset += n;
        pt->bytes_since_psb = MIN(pt->bytes_since_psb + n,
                                  BIT(BYTE_COUNT_BITS) - 1);
        if (n == room) {
            region_filled(env);
        }
    }
}
