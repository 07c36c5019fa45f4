/* SPDX-License-Identifier: GPL-2.0 */
/* The bytes of each packet. When to send one is decided elsewhere. */
#include "qemu/osdep.h"
#include "internal.h"

#define SHORT_TNT_BITS 6
#define LONG_TNT_BITS  47
#define TNTS_PER_LONG  32
#define PAD_BLOCK      16
#define LEAF_TSX       0x20

/* Headers, in the order of a little-endian number */
enum {
    HEADER_TSC = 0x19,
    HEADER_MTC = 0x59,
    HEADER_MODE = 0x99,
    HEADER_CBR = 0x0302,
    HEADER_PSBEND = 0x2302,
    HEADER_PIP = 0x4302,
    HEADER_TMA = 0x7302,
    HEADER_PSB = 0x8202,
    HEADER_TRACE_STOP = 0x8302,
    HEADER_LONG_TNT = 0xa302,
    HEADER_VMCS = 0xc802,
    HEADER_OVF = 0xf302,
};

/* The IPBytes field */
enum { IP_NONE = 0, IP_16 = 1, IP_32 = 2, IP_SEXT_48 = 3, IP_64 = 6 };

static void put(CPUX86State *env, uint16_t header, uint64_t payload, size_t len)
{
    size_t header_len = header > 0xff ? 2 : 1;
    size_t room = PAD_BLOCK - env->pt.output_offset % PAD_BLOCK;
    uint8_t bytes[10];

    /* A Skylake splits no packet but a PSB between two blocks. */
    if (silicon_has(TRAIT_PAD) && header != HEADER_PSB && header_len + len > room) {
        pt_output_write(env, (uint8_t[PAD_BLOCK]){}, room);
    }
    stw_le_p(bytes, header);
    stq_le_p(bytes + header_len, payload);
    pt_output_write(env, bytes, header_len + len);
}

/* In cycle-accurate mode, a CYC goes before each packet that is eligible. */
static void put_cyc(CPUX86State *env)
{
    PTState *pt = &env->pt;
    uint64_t now, cycles;
    uint8_t bytes[10];
    size_t n = 0;

    if (!(pt->ctl & CTL_CYC_EN)) {
        return;
    }
    now = pt_time_ticks(env);
    cycles = now - pt->last_cyc;
    if (now <= pt->last_cyc || cycles < BIT(CTL_CYC_THRESH(pt->ctl)) / 2) {
        return;
    }
    pt->last_cyc = now;

    /* Five bits, then seven at a time; each byte says if another follows. */
    bytes[n++] = cycles << 3 | (cycles >> 5 ? 4 : 0) | 3;
    for (cycles >>= 5; cycles; cycles >>= 7) {
        bytes[n++] = cycles << 1 | (cycles >> 7 ? 1 : 0);
    }
    pt_output_write(env, bytes, n);
}

/* Send the branch outcomes that are waiting for a full TNT, and the TIPs behind them. */
void pt_packet_flush(CPUX86State *env)
{
    PTState *pt = &env->pt;
    uint64_t bits = BIT_ULL(pt->tnt_count) | pt->tnt;
    unsigned deferred = pt->deferred_count;

    if (!pt->tnt_count) {
        return;
    }
    put_cyc(env);
    if (pt->tnt_count > SHORT_TNT_BITS) {
        put(env, HEADER_LONG_TNT, bits, 6);
    } else {
        put(env, bits << 1, 0, 0);
    }
    pt->tnt = pt->tnt_count = pt->deferred_count = 0;
    for (unsigned i = 0; i < deferred; i++) {
        pt_packet_ip(env, TIP, pt->deferred[i]);
    }
}

static void packet(CPUX86State *env, uint16_t header, uint64_t payload,
                   size_t len)
{
    pt_packet_flush(env);
    put(env, header, payload, len);
}

static void timed_packet(CPUX86State *env, uint16_t header, uint64_t payload,
                         size_t len)
{
    pt_packet_flush(env);
    put_cyc(env);
    put(env, header, payload, len);
}

/* The buffer may be another one now, whose decoder knows nothing of the last. */
void pt_packet_start(CPUX86State *env)
{
    PTState *pt = &env->pt;

    pt->have_last_ip = false;
    pt->tnt = pt->tnt_count = pt->deferred_count = 0;
    pt->last_cyc = pt_time_ticks(env);
}

void pt_packet_ovf(CPUX86State *env)
{
    pt_packet_start(env);
    packet(env, HEADER_OVF, 0, 0);
}

void pt_packet_tnt(CPUX86State *env, bool taken)
{
    PTState *pt = &env->pt;

    if (!pt->tnt_count) {
        bool is_long = silicon_has(TRAIT_LONG_TNT) && !pt_random(env, TNTS_PER_LONG);

        pt->tnt_room = is_long ? LONG_TNT_BITS : SHORT_TNT_BITS;
    }
    pt->tnt = pt->tnt << 1 | taken;
    if (++pt->tnt_count == pt->tnt_room) {
        pt_packet_flush(env);
    }
}

void pt_packet_ip(CPUX86State *env, IPPacket type, uint64_t ip)
{
    static const uint8_t length[] = {
        [IP_16] = 2, [IP_32] = 4, [IP_SEXT_48] = 6, [IP_64] = 8,
    };
    PTState *pt = &env->pt;
    uint64_t changed;
    int form;

    pt_packet_flush(env);
    changed = pt->have_last_ip ? ip ^ pt->last_ip : UINT64_MAX;
    form = !(changed >> 16) ? IP_16 :
           !(changed >> 32) ? IP_32 :
           ip == sextract64(ip, 0, 48) ? IP_SEXT_48 : IP_64;
    pt->last_ip = ip;
    pt->have_last_ip = true;
    if (type == FUP) {
        packet(env, form << 5 | type, ip, length[form]);
    } else {
        timed_packet(env, form << 5 | type, ip, length[form]);
    }
}

/* For an indirect call or jump, whose TIP may wait for the TNT that has been begun */
void pt_packet_tip_or_defer(CPUX86State *env, uint64_t ip)
{
    PTState *pt = &env->pt;

    if (silicon_has(TRAIT_DEFERRED_TIP) && !(pt->ctl & CTL_CYC_EN) &&
        pt->tnt_count && pt->deferred_count < PT_DEFERRED) {
        pt->deferred[pt->deferred_count++] = ip;
    } else {
        pt_packet_ip(env, TIP, ip);
    }
}

void pt_packet_pgd_no_ip(CPUX86State *env)
{
    timed_packet(env, IP_NONE << 5 | TIP_PGD, 0, 0);
}

void pt_packet_mode_exec(CPUX86State *env, int mode)
{
    packet(env, HEADER_MODE, mode, 1);
}

/* Outside any transaction, since TCG has none */
void pt_packet_mode_tsx(CPUX86State *env)
{
    packet(env, HEADER_MODE, LEAF_TSX, 1);
}

void pt_packet_pip(CPUX86State *env)
{
    uint64_t guest = env->pt.guest_cr3;

    timed_packet(env, HEADER_PIP, (guest ?: env->cr[3]) >> 5 << 1 | !!guest, 6);
}

void pt_packet_vmcs(CPUX86State *env, uint64_t vmcs)
{
    packet(env, HEADER_VMCS, vmcs >> 12, 5);
}

void pt_packet_trace_stop(CPUX86State *env)
{
    packet(env, HEADER_TRACE_STOP, 0, 0);
}

void pt_packet_psb(CPUX86State *env)
{
    pt_packet_flush(env);
    env->pt.bytes_since_psb = 0;
    env->pt.have_last_ip = false;
    for (int i = 0; i < 8; i++) {
        put(env, HEADER_PSB, 0, 0);
    }
}

void pt_packet_psbend(CPUX86State *env)
{
    packet(env, HEADER_PSBEND, 0, 0);
}

void pt_packet_tsc(CPUX86State *env, uint64_t tsc)
{
    timed_packet(env, HEADER_TSC, tsc, 7);
}

void pt_packet_tma(CPUX86State *env, uint16_t ctc, uint16_t fast_counter)
{
    packet(env, HEADER_TMA, (uint64_t)fast_counter << 24 | ctc, 5);
}

void pt_packet_mtc(CPUX86State *env, uint8_t ctc)
{
    timed_packet(env, HEADER_MTC, ctc, 1);
}

void pt_packet_cbr(CPUX86State *env, uint8_t ratio)
{
    packet(env, HEADER_CBR, ratio, 2);
}
