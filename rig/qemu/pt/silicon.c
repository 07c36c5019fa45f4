/* SPDX-License-Identifier: GPL-2.0 */
/* The machine's properties "silicon", "silicon-seed" and "tsc-per-ctc", and the TSC's offset. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/timer.h"
#include "sysemu/cpu-timers.h"
#include "cache.h"
#include "internal.h"
#include "smca.h"

static const char *const names[NR_TRAITS + 1] = {
    [TRAIT_MTC_CLOCK] = "mtc-clock",
    [TRAIT_MTC_DROPS] = "mtc-drops",
    [TRAIT_PAD] = "pad",
    [TRAIT_TSX] = "tsx",
    [TRAIT_BDM70] = "bdm70",
    [TRAIT_LONG_TNT] = "long-tnt",
    [TRAIT_DEFERRED_TIP] = "deferred-tip",
    [TRAIT_OVERFLOW] = "overflow",
    [TRAIT_HIGH_TSC] = "high-tsc",
    [TRAIT_TSC_JUMPS] = "tsc-jumps",
    [TRAIT_GUESTS] = "guests",
    [TRAIT_CACHES] = "caches",
    [TRAIT_CACHED_TRACE] = "cached-trace",
    [TRAIT_HELD_PACKETS] = "held-packets",
    [TRAIT_SMCA] = "smca",
};

uint32_t silicon_traits;
uint64_t silicon_tsc_offset;
uint32_t silicon_tsc_per_ctc = 2048;

static uint64_t seed, tsc_draws;
static QEMUTimer *jump_timer;

uint32_t silicon_random(uint64_t *draws, uint32_t limit)
{
    uint64_t bits = (seed << 32) + ++*draws;

    for (int i = 0; i < 3; i++) {
        bits *= 0x9e3779b97f4a7c15ULL;
        bits ^= bits >> 29;
    }
    return (bits >> 32) * limit >> 32;
}

/* Names, joined by "+" */
static void set_traits(Object *machine, const char *text, Error **errp)
{
    g_auto(GStrv) words = g_strsplit(text, "+", -1);
    uint32_t traits = 0;

    for (char **word = words; *word; word++) {
        int trait = 0;

        while (names[trait] && strcmp(names[trait], *word)) {
            trait++;
        }
        if (!names[trait]) {
            error_setg(errp, "silicon has no behaviour '%s'", *word);
            return;
        }
        traits |= BIT(trait);
    }
    if (!silicon_has(TRAIT_CACHES)) {
        cache_write_back();
    }
    silicon_traits = traits;
}

void silicon_add_properties(Object *machine)
{
    object_property_add_str(machine, "silicon", NULL, set_traits);
    object_property_add_uint64_ptr(machine, "silicon-seed", &seed,
                                   OBJ_PROP_FLAG_READWRITE);
    object_property_add_uint32_ptr(machine, "tsc-per-ctc", &silicon_tsc_per_ctc,
                                   OBJ_PROP_FLAG_READWRITE);
    cache_add_properties(machine);
    smca_add_properties(machine);
}

static void await_jump(void)
{
    timer_mod(jump_timer, qemu_clock_get_ms(QEMU_CLOCK_VIRTUAL) + 500 +
                          silicon_random(&tsc_draws, 2000));
}

static void jump(void *unused)
{
    if (silicon_has(TRAIT_TSC_JUMPS)) {
        qatomic_add(&silicon_tsc_offset, silicon_random(&tsc_draws, BIT(26)));
    }
    await_jump();
}

void silicon_reset(void)
{
    CPUState *cpu;

    CPU_FOREACH(cpu) {
        pt_output_lose_held(cpu->env_ptr);
    }
    cache_reset();

    /* The 56 bits that a trace has of it wrap some seconds into the boot. */
    if (silicon_has(TRAIT_HIGH_TSC)) {
        silicon_tsc_offset = BIT_ULL(56) - cpus_get_elapsed_ticks() -
                             ((uint64_t)silicon_random(&tsc_draws, 512) << 26);
    }
    if (silicon_has(TRAIT_TSC_JUMPS) && !jump_timer) {
        jump_timer = timer_new_ms(QEMU_CLOCK_VIRTUAL, jump, NULL);
        await_jump();
    }
}
