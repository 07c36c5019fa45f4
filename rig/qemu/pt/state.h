/* SPDX-License-Identifier: GPL-2.0 */
/* The trace unit of one CPU. A reset zeroes it, and INIT keeps it. */
#ifndef I386_PT_STATE_H
#define I386_PT_STATE_H

#define PT_ADDR_RANGES 2
#define PT_CALL_DEPTH  64

typedef struct PTState {
    /* The IA32_RTIT_* MSRs, with STATUS and OUTPUT_MASK_PTRS taken apart */
    uint64_t ctl;
    uint32_t status;
    uint32_t bytes_since_psb;
    uint64_t output_base;
    uint32_t output_mask;
    uint32_t output_offset;
    uint64_t range[PT_ADDR_RANGES][2];

    /* output.c: the region being filled, in the form of a ToPA entry */
    uint64_t region;
    uint64_t region_size;

    /* packet.c: what the decoder has been told, and what it is still owed */
    uint64_t last_ip;
    bool have_last_ip;
    uint8_t tnt;
    uint8_t tnt_count;
    uint64_t last_cyc;

    /* timing.c */
    uint64_t last_mtc;

    /* flow.c */
    bool starting;
    int exec_mode;
    unsigned branches;
    uint64_t calls[PT_CALL_DEPTH];
    unsigned call_top;
    unsigned call_count;
} PTState;

/* The MSRs of its debug store, which INIT zeroes too. */
typedef struct DSState {
    uint64_t debugctl;
    uint64_t area;
} DSState;

#endif
