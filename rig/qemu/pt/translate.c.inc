/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The translator's side of branch.c. Blocks are position independent, so every
 * address is computed from the EIP of the running CPU.
 */
#include "branch.h"

static bool has_branch_hooks(DisasContext *s)
{
    return s->cpuid_7_0_ebx_features & CPUID_7_0_EBX_INTEL_PT;
}

/*
 * Hooks read the clock and raise interrupts. With -icount only the last
 * instruction of a block may do that, and each hooked one is the last.
 */
static void gen_hook_start(DisasContext *s)
{
    if (tb_cflags(s->base.tb) & CF_USE_ICOUNT) {
        gen_io_start();
    }
}

/* Before EIP changes. */
static void gen_branch_near(DisasContext *s, BranchKind kind, TCGv to)
{
    if (s->flags & HF_BRANCH_MASK) {
        gen_hook_start(s);
        gen_helper_branch_near(cpu_env, tcg_constant_i32(kind), eip_cur_tl(s),
                               cur_insn_len_i32(s), to);
    }
}

/* Before gen_jmp_rel(), which also serves REP and the ends of blocks. */
static void gen_branch_rel(DisasContext *s, BranchKind kind, int diff)
{
    if (s->flags & HF_BRANCH_MASK) {
        TCGv to = tcg_temp_new();

        tcg_gen_addi_tl(to, eip_next_tl(s), diff);
        if (!CODE64(s)) {
            bool is_16 = kind == BRANCH_NOT_TAKEN ? !CODE32(s)
                                                  : s->dflag == MO_16;

            tcg_gen_andi_tl(to, to, is_16 ? UINT16_MAX : UINT32_MAX);
        }
        gen_branch_near(s, kind, to);
        tcg_temp_free(to);
    }
}

/* These two go around a far transfer, with no label between them. */
static void gen_far_begin(DisasContext *s)
{
    if (has_branch_hooks(s)) {
        s->far_source = eip_cur_tl(s);
    }
}

static void gen_far_end(DisasContext *s, BranchKind kind)
{
    if (has_branch_hooks(s)) {
        gen_hook_start(s);
        gen_helper_branch_far(cpu_env, tcg_constant_i32(kind), s->far_source);
    }
}

static void gen_wrmsr(DisasContext *s)
{
    if (has_branch_hooks(s)) {
        gen_hook_start(s);
        gen_helper_wrmsr(cpu_env);
        gen_helper_branch_after_wrmsr(cpu_env, eip_next_tl(s));
    } else {
        gen_helper_wrmsr(cpu_env);
    }
}

static void gen_compute_eflags(DisasContext *s);

/* Returns with CF and ZF clear, as if the entry had succeeded. */
static void gen_vmresume(DisasContext *s)
{
    gen_compute_eflags(s);
    gen_update_cc_op(s);
    gen_update_eip_cur(s);
    gen_hook_start(s);
    gen_helper_pt_vmresume(cpu_env, eip_next_tl(s));
    tcg_gen_andi_tl(cpu_cc_src, cpu_cc_src, ~(CC_C | CC_Z));
    s->base.is_jmp = DISAS_EOB_NEXT;
}
