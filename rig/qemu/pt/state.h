/* SPDX-License-Identifier: GPL-2.0 */
/* The trace unit of one CPU. A reset zeroes it, and INIT keeps it. */
#ifndef I386_PT_STATE_H
#define I386_PT_STATE_H

#define PT_ADDR_RANGES 2
#define PT_CALL_DEPTH  64
#define PT_DEFERRED    4
#define PT_HELD        256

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
    /* and what the last bytes have replaced, while they may still be in the CPU */
    uint64_t held_address[PT_HELD];
    uint8_t held_over[PT_HELD];
    uint64_t held_count;

    /* packet.c: what the decoder has been told, and what it is still owed */
    uint64_t last_ip;
    bool have_last_ip;
    uint64_t tnt;
    uint8_t tnt_count, tnt_room;
    uint64_t deferred[PT_DEFERRED];
    unsigned deferred_count;
    uint64_t last_cyc;

    /* timing.c */
    uint64_t last_mtc;
    uint64_t backdated;     /* the time of the packets that are being sent, or 0 */
    bool dropped_mtc;
    bool slept;

    /* guest.c */
    uint64_t vmcs;
    uint64_t guest_cr3;     /* 0 in the host */
    uint64_t guest_tsc_offset;

    /* flow.c */
    bool starting;
    int exec_mode;
    unsigned branches;
    uint64_t calls[PT_CALL_DEPTH];
    unsigned call_top;
    unsigned call_count;
    unsigned overflow;      /* the branches that are yet to be lost */

    uint64_t draws;
} PTState;

/* The MSRs of its debug store, which INIT zeroes too. */
typedef struct DSState {
    uint64_t debugctl;
    uint64_t area;
} DSState;

#endif
