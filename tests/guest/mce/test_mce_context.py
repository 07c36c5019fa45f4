# SPDX-License-Identifier: GPL-2.0
"""All that our code calls in a machine check or an NMI, read from the kernel's text."""

import functools
import re
import subprocess

from rig.base.common import CHECKOUT, default_base
from rig.series.patch import load
from rig.vm.guest import bundle

ROOTS = ["mce_perfbuf_log", "mce_perfbuf_log_at_panic", "mce_perfbuf_panic", "perf_ras_cper",
         "perf_buffer_write", "perf_buffer_output_begin",
         "perf_buffer_output_end", "perf_buffer_aux_end", "arch_perf_stop_trace",
         "arch_perf_mem_flush"]
DEFINITION = re.compile(r"^(?:\w[^(=\n]*[ *])?(\w+)\([^;{]*\)\n\{", re.M)
# Each takes no lock and no FPU, and does not mind an NMI.
SAFE = re.compile("|".join([
    "local_clock", "sched_clock(_cpu)?", "ktime_get_real_fast_ns", "irq_work_queue",
    "clflush_cache_range", "mce_is_correctable", "cpu_emergency_stop_pt", "intel_pt_handle",
    "_*mem(cpy|set)", "_find_(first|next)_bit", "mce_prep_record_(common|per_cpu)",
    "mce_is_memory_error", "mce_usable_address", "dmi_memdev_name", "strnlen", "__const_udelay",
    "guid_equal",
    # Behind it are the tests of CPU features, which are patched out at boot.
    "_einittext",
    # What the compiler and the debug options add.
    "__fentry__", "__stack_chk_fail", "__fortify_panic", ".*__x86_.*thunk.*", "__SCT__.*",
    "__(k?asan|ubsan|tsan|kcsan)_.*", "kcsan_.*", "preempt_count_(add|sub)",
    "debug_smp_processor_id", "__this_cpu_preempt_check", "trace_hardirqs_o(n|ff)",
    "warn_bogus_irq_restore", "__warn_printk",
]))


@functools.cache
def callees(function):
    """What it calls or jumps to, but not through a pointer."""
    text = subprocess.check_output(["objdump", f"--disassemble={function}", "--no-show-raw-insn",
                                    bundle() / "vmlinux"], text=True)
    assert f"<{function}>:" in text, function
    return set(re.findall(r"\t(?:call|j\w+) +[0-9a-f]+ <([\w.]+)(?:\+0x\w+)?>", text)) - {function}


def our_functions():
    sources = [CHECKOUT / path for each in load(CHECKOUT, default_base()) for path in each.adds
               if re.fullmatch(r"(kernel|arch)/.*\.[ch]", path)]
    return {name for source in sources for name in DEFINITION.findall(source.read_text())}


def test_nothing_is_called_that_is_not_known_to_be_safe():
    ours, todo, seen, outside = our_functions(), list(ROOTS), set(), {}
    if "CONFIG_PERF_BUFFER_MEM=y" not in (bundle() / ".config").read_text():
        todo.remove("arch_perf_mem_flush")
    while todo:
        function = todo.pop()
        seen.add(function)
        for callee in callees(function) - seen:
            if callee.split(".")[0] in ours:
                todo.append(callee)
            else:
                outside[callee] = function
    assert "irq_work_queue" in outside
    assert not {callee: caller for callee, caller in outside.items() if not SAFE.fullmatch(callee)}
