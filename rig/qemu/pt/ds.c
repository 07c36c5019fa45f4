/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The Branch Trace Store, after the section of that name in volume 3 of Intel's
 * Software Developer's Manual, in the 64-bit format.
 *
 * The buffer and the pointers into it are in memory, at linear addresses. They
 * are loaded for each record, since software may change them at any time.
 */
#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "ds.h"
#include "pmu.h"

#define DEBUGCTL_TR      BIT_ULL(6)
#define DEBUGCTL_BTS     BIT_ULL(7)
#define DEBUGCTL_BTINT   BIT_ULL(8)
#define DEBUGCTL_OFF_OS  BIT_ULL(9)
#define DEBUGCTL_OFF_USR BIT_ULL(10)
#define DEBUGCTL_STORE   (DEBUGCTL_TR | DEBUGCTL_BTS)

/* The first fields of the DS save area, and those of a record */
enum { AREA_BASE, AREA_INDEX, AREA_MAXIMUM, AREA_THRESHOLD, AREA_FIELDS };
enum { RECORD_FROM, RECORD_TO, RECORD_FLAGS, RECORD_FIELDS };

#define RECORD_SIZE      (RECORD_FIELDS * sizeof(uint64_t))
#define RECORD_PREDICTED BIT_ULL(4)

void ds_cpuid(uint32_t *ecx, uint32_t *edx)
{
    *ecx |= CPUID_EXT_DTES64 | CPUID_EXT_DSCPL;
    *edx |= CPUID_DTS;
}

/* The other bits are ignored, as on a CPU without the debug store. */
void ds_write_debugctl(CPUX86State *env, uint64_t val)
{
    env->ds.debugctl = val & (DEBUGCTL_STORE | DEBUGCTL_BTINT |
                              DEBUGCTL_OFF_OS | DEBUGCTL_OFF_USR);
}

/*
 * After a far transfer this is the privilege level of the target. So a trace of
 * user mode has each return from the kernel, with the address that it left.
 */
bool ds_watching(CPUX86State *env)
{
    uint64_t off = env->hflags & HF_CPL_MASK ? DEBUGCTL_OFF_USR
                                             : DEBUGCTL_OFF_OS;

    return (env->ds.debugctl & (DEBUGCTL_STORE | off)) == DEBUGCTL_STORE &&
           (env->hflags & (HF_PE_MASK | HF_SMM_MASK)) == HF_PE_MASK;
}

/*
 * Copy as the supervisor. The manual requires that the pages be mapped; if one
 * is not, the record is lost and there is no fault.
 */
static bool copy(CPUX86State *env, target_ulong addr, void *data, size_t size,
                 MMUAccessType type)
{
    while (size) {
        size_t part = MIN(size, -(addr | TARGET_PAGE_MASK));
        void *host;

        probe_access_flags(env, addr, type, cpu_mmu_index_kernel(env), true,
                           &host, 0);
        if (!host) {
            return false;
        }
        if (type == MMU_DATA_STORE) {
            memcpy(host, data, part);
        } else {
            memcpy(data, host, part);
        }
        addr += part;
        data += part;
        size -= part;
    }
    return true;
}

static bool has_room(uint64_t index, uint64_t maximum)
{
    return index <= maximum && maximum - index >= RECORD_SIZE;
}

static void store(CPUX86State *env, uint64_t from, uint64_t to)
{
    bool circular = !(env->ds.debugctl & DEBUGCTL_BTINT);
    uint64_t area[AREA_FIELDS], index, next;
    uint64_t record[RECORD_FIELDS] = {
        [RECORD_FROM] = cpu_to_le64(from),
        [RECORD_TO] = cpu_to_le64(to),
        [RECORD_FLAGS] = cpu_to_le64(RECORD_PREDICTED),
    };

    if (!copy(env, env->ds.area, area, sizeof(area), MMU_DATA_LOAD)) {
        return;
    }
    for (int i = 0; i < AREA_FIELDS; i++) {
        le64_to_cpus(&area[i]);
    }

    index = area[AREA_INDEX];
    if (circular && !has_room(index, area[AREA_MAXIMUM])) {
        index = area[AREA_BASE];
    }
    if (!has_room(index, area[AREA_MAXIMUM]) ||
        !copy(env, index, record, RECORD_SIZE, MMU_DATA_STORE)) {
        return;
    }

    /* Even a circular buffer interrupts, if its threshold is inside it. */
    next = index + RECORD_SIZE;
    if (index < area[AREA_THRESHOLD] && next >= area[AREA_THRESHOLD]) {
        pmu_interrupt(env);
    }
    if (circular && !has_room(next, area[AREA_MAXIMUM])) {
        next = area[AREA_BASE];
    }
    cpu_to_le64s(&next);
    copy(env, env->ds.area + AREA_INDEX * sizeof(next), &next, sizeof(next),
         MMU_DATA_STORE);
}

void ds_branch(CPUX86State *env, uint64_t from, uint64_t to)
{
    if (ds_watching(env)) {
        store(env, from, to);
    }
}
