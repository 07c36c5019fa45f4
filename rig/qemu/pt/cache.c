/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The guest's RAM stands for what the CPUs see, and a copy of the range for what is in
 * memory. A flush copies a line. A reset copies some of the lines that differ back: the
 * others count as evicted. The machine's properties are:
 *
 *   cache-start, cache-size  the range, in the RAM of one node
 *   cache-save               a path, to which what is in memory is written
 *   cache-write-back         setting it does that
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "cpu.h"
#include "exec/address-spaces.h"
#include "exec/cpu_ldst.h"
#include "exec/helper-proto.h"
#include "cache.h"
#include "silicon.h"

#define LINE 64

static uint64_t start, size, draws;
static uint8_t *seen, *memory;
static QemuSpin lock;

static void copy_out(uint64_t offset, uint64_t length)
{
    if (memory && offset < size && silicon_has(TRAIT_CACHES)) {
        qemu_spin_lock(&lock);
        memcpy(memory + offset, seen + offset, MIN(length, size - offset));
        qemu_spin_unlock(&lock);
    }
}

void helper_cache_flush(CPUX86State *env, target_ulong address)
{
    uint8_t *line = tlb_vaddr_to_host(env, address & -LINE, MMU_DATA_LOAD,
                                      cpu_mmu_index(env, false));

    if (line) {
        copy_out(line - seen, LINE);
    }
}

void helper_cache_wbinvd(void)
{
    copy_out(0, size);
}

void cache_bypassed(hwaddr address, size_t length)
{
    copy_out(address - start, length);
}

void cache_write_back(void)
{
    if (memory) {
        memcpy(memory, seen, size);
    }
}

static void lose_lines(void)
{
    static const uint8_t percents[] = { 100, 100, 50, 10 };
    unsigned percent = percents[silicon_random(&draws, ARRAY_SIZE(percents))];

    for (uint64_t at = 0; at < size; at += LINE) {
        if (memcmp(seen + at, memory + at, LINE) &&
            silicon_random(&draws, 100) < percent) {
            memcpy(seen + at, memory + at, LINE);
        }
    }
}

static void find_range(void)
{
    MemoryRegionSection found = memory_region_find(get_system_memory(), start, size);

    if (found.mr && memory_region_is_ram(found.mr) && int128_get64(found.size) == size) {
        seen = memory_region_get_ram_ptr(found.mr) + found.offset_within_region;
        memory = g_malloc(size);
        qemu_spin_init(&lock);
    }
}

void cache_reset(void)
{
    if (memory && silicon_has(TRAIT_CACHES)) {
        lose_lines();
    } else if (!memory && size) {
        find_range();
    }
    cache_write_back();
}

static void save(Object *machine, const char *path, Error **errp)
{
    if (!memory ||
        !g_file_set_contents_full(path, (char *)memory, size,
                                  G_FILE_SET_CONTENTS_NONE, 0600, NULL)) {
        error_setg(errp, "there is no cache, or %s cannot be written", path);
    }
}

static void set_write_back(Object *machine, bool on, Error **errp)
{
    cache_write_back();
}

void cache_add_properties(Object *machine)
{
    object_property_add_uint64_ptr(machine, "cache-start", &start,
                                   OBJ_PROP_FLAG_READWRITE);
    object_property_add_uint64_ptr(machine, "cache-size", &size,
                                   OBJ_PROP_FLAG_READWRITE);
    object_property_add_str(machine, "cache-save", NULL, save);
    object_property_add_bool(machine, "cache-write-back", NULL, set_write_back);
}
