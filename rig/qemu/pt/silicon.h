/* SPDX-License-Identifier: GPL-2.0 */
/* The ways in which a real machine is harsher than an emulator, each with a switch. */
#ifndef I386_PT_SILICON_H
#define I386_PT_SILICON_H

typedef enum Trait {
    TRAIT_MTC_CLOCK,
    TRAIT_MTC_DROPS,
    TRAIT_PAD,
    TRAIT_TSX,
    TRAIT_BDM70,
    TRAIT_LONG_TNT,
    TRAIT_DEFERRED_TIP,
    TRAIT_OVERFLOW,
    TRAIT_HIGH_TSC,
    TRAIT_TSC_JUMPS,
    TRAIT_GUESTS,
    TRAIT_CACHES,
    TRAIT_CACHED_TRACE,
    TRAIT_HELD_PACKETS,
    TRAIT_SMCA,
    NR_TRAITS
} Trait;

extern uint32_t silicon_traits;
/* What the TSC is ahead of the crystal's clock */
extern uint64_t silicon_tsc_offset;
/*
 * By default about 20 times a real CPU's. Emulated code is slower by as much, so MTCs get their
 * real share of a trace.
 */
extern uint32_t silicon_tsc_per_ctc;

static inline bool silicon_has(Trait trait)
{
    return silicon_traits >> trait & 1;
}

/* A number below @limit, from the seed. Each user counts its own @draws. */
uint32_t silicon_random(uint64_t *draws, uint32_t limit);

/* The TSC when the crystal's clock shows @ticks */
uint64_t cpu_tsc_at(uint64_t ticks);

void silicon_add_properties(Object *machine);
/* Before the devices and the CPUs are reset */
void silicon_reset(void);

#endif
