# SPDX-License-Identifier: GPL-2.0
"""What a kernel patched at boot, worked out from the tables of its vmlinux and from its trace."""

import random

import pytest

from crash import parse
from dumpfile import kernel_trace, psb_at, tip
from image import ENDED, PAGE, SECOND, perfbuf
from test_tool_dump_trace import MODULE, MOVED, assemble, ring_of, vmlinux

ALWAYS, XEN_PV, NOT, DIRECT = 3 * 32 + 21, 8 * 32 + 16, 1 << 16, 2 << 16
# "built" and "patched" take different packets: returns, and a branch that is not taken.
KERNEL = """
    .globl _text, _etext, built, patched
    _text: {site}
    back: jmp *%rax
    .org 0x40; built: ret
    .org 0x50; patched: je 1f; ret; 1: je 1b
    .org 0x60; detour: call patched; jmp back
    .org 0x70; {code}
    .org 0x800; _etext:
    .data; slot: .quad patched; key: .quad 0
    {table}
"""
NOP5 = ".byte 0x0f, 0x1f, 0x44, 0, 0"
BUILT, PATCHED = bytes([0b110]), bytes([0b1010])
WARNING = "vmlinux lacks what the kernel patched as it booted; "


def alternatives(*entries):
    return "__alt_instructions:" + "".join(
        f".long {site} - ., new - ., {flags}; .byte {size}, 5;" for site, flags, size in entries
    ) + "__alt_instructions_end:"


def keys(site="_text"):
    return (f"__start___jump_table: .long {site} - ., detour - .; .quad key - .;"
            "__stop___jump_table:")


CALLS = "__start_static_call_sites: .long _text - ., key - .; __stop_static_call_sites:"
UPDATE = "mov $patched, %rdx; mov $__SCT__it, %rsi"
KERNELS = {
    "feature": ("call built", "new: call patched", alternatives(("_text", 7, 5))),
    "no-feature": ("call built", "new: call patched", alternatives(("_text", NOT | 7, 5))),
    "key": (NOP5, "", keys()),
    "short-key": (".byte 0x66, 0x90", "", keys()),
    "call": ("call __SCT__it", f"__SCT__it: .byte 0xe9; .long built - . - 4; {UPDATE}", CALLS),
}


def trace(tmp_path, packets, start=MOVED, modules=(), rounds=5):
    stream = psb_at(SECOND, start) + (packets + tip(start)) * rounds
    return kernel_trace(ring_of(stream), MOVED, modules, aux_head=len(stream),
                        state=ENDED).save(tmp_path / "pt/cpu0")


def show(tmp_path, path, site, code="", table="", options=()):
    """The functions that were called, the number of decoder errors, and the warnings."""
    source = KERNEL.format(site=site, code=code, table=table)
    done = perfbuf("show", path, "--vmlinux", vmlinux(tmp_path / "vmlinux", source=source),
                   "--json", "-n100", *options)
    items = parse(done.stdout)
    entered = [item.get("to_symbol") for item in items if item["type"] == "branch"]
    return ([name[:-4] for name in entered if name in ("built+0x0", "patched+0x0")],
            sum(item["type"] == "decode-error" for item in items), done.stderr)


@pytest.mark.parametrize("patched", [False, True])
@pytest.mark.parametrize("kind", KERNELS)
def test_the_trace_decides(tmp_path, kind, patched):
    before = ["built"] if "key" not in kind else []
    path = trace(tmp_path, PATCHED if patched else BUILT * len(before))
    called, errors, warnings = show(tmp_path, path, *KERNELS[kind])
    assert (called, errors) == ((["patched"] if patched else before) * 5, 0)
    assert WARNING + "that is inferred from the trace" in warnings


def test_a_paravirtual_call_is_made_direct(tmp_path):
    assert show(tmp_path, trace(tmp_path, PATCHED), "call *slot(%rip)", "new: call built",
                alternatives(("_text", DIRECT | ALWAYS, 6)))[:2] == (["patched"] * 5, 0)


@pytest.mark.parametrize("offset", [0, 0x30])
def test_an_apic_call_takes_its_function_from_one_of_the_drivers(tmp_path, offset):
    call = "__SCT__apic_call_it"
    drivers = "".join(f"{name}: .skip {offset}; .quad {function}; .skip 128;"
                      for name, function in (("flat", "built"), ("cluster", "patched")))
    update = f"mov ${call}, %rsi; mov $key, %rdi; mov {offset}(%rax), %rdx"
    assert show(tmp_path, trace(tmp_path, PATCHED), f"call {call}",
                f"{call}: ret; .skip 4; {update}",
                f"{CALLS} __apicdrivers: .quad 0, flat, cluster; __apicdrivers_end: {drivers}"
                )[:2] == (["patched"] * 5, 0)


def test_a_trace_is_never_taken_for_that_of_a_xen_pv_guest(tmp_path):
    called, errors, _ = show(tmp_path, trace(tmp_path, PATCHED), "call built", "new: call patched",
                             alternatives(("_text", XEN_PV, 5)))
    assert errors and "patched" not in called


def test_two_sites_that_only_fit_together(tmp_path):
    assert show(tmp_path, trace(tmp_path, PATCHED * 2), "call built; second: call built",
                "new: call patched",
                alternatives(("_text", 7, 5), ("second", 8, 5)))[:2] == (["patched"] * 10, 0)


def test_a_return_does_not_take_the_place_of_a_retpoline(tmp_path):
    """Either way the trace has one TIP. With the key as it was built, a return would take it."""
    code = "turned: call 1f; int3; 1: mov %rax, (%rsp); ret; int3; .org 0x90; target: jmp back"
    table = "__start___jump_table: .long _text - ., turned - .; .quad key - .; __stop___jump_table:"
    source = KERNEL.format(site=f"{NOP5}; ret", code=code, table=table)
    done = perfbuf("show", trace(tmp_path, tip(MOVED + 0x90)), "--vmlinux",
                   vmlinux(tmp_path / "vmlinux", source=source), "-n100")
    assert done.stdout.count("=> turned+0x0") == 5


def test_a_feature_that_hides_two_more_wrong_choices(tmp_path):
    """Until the first is right, the code gets to neither of the others."""
    entries = [("_text", "far", 7), ("second", "new", 8), ("third", "new", 9)]
    table = "".join(f".long {site} - ., {new} - ., {feature}; .byte 5, 5;"
                    for site, new, feature in entries)
    code = ("far: .byte 0xe9; .long second - . - 4; new: call patched;"
            "second: call built; third: call built; jmp back")
    assert show(tmp_path, trace(tmp_path, PATCHED * 2, rounds=20), NOP5, code,
                f"__alt_instructions: {table} __alt_instructions_end:")[1] == 0


@pytest.mark.parametrize("name, called", [("key", "built"), ("__use_tsc", "patched")])
def test_a_key_of_the_clock_counts_as_turned_unless_the_trace_objects(tmp_path, name, called):
    """Either way the trace has one return."""
    code = "other: call patched; jmp back"
    source = KERNEL.format(site=f"{NOP5}; call built", code=code, table=f"""
        .set __use_tsc, key + 8
        __start___jump_table: .long _text - ., other - .; .quad {name} - .; __stop___jump_table:""")
    done = perfbuf("show", trace(tmp_path, BUILT), "--vmlinux", vmlinux(
        tmp_path / "vmlinux", source=source.replace("je 1f; ret; 1: je 1b", "ret")), "-n100")
    assert done.stdout.count(f"=> {called}+0x0") == 5


def test_a_static_key_of_a_module(tmp_path):
    assemble(tmp_path / "driver.ko", f"""
        site: {NOP5}; back: jmp *%rax; detour: call patched; jmp back
        .section __jump_table, "aw"; .long site - ., detour - .; .quad key - .""", "-c")
    path = trace(tmp_path, PATCHED, MODULE, [(b"driver", MODULE, PAGE)])
    assert show(tmp_path, path, "", options=["--modules", tmp_path])[:2] == (["patched"] * 5, 0)


def test_a_module_s_paravirtual_call_is_made_direct(tmp_path):
    assemble(tmp_path / "driver.ko", "call *pv_ops+8(%rip); jmp *%rax", "-c")
    path = trace(tmp_path, PATCHED, MODULE, [(b"driver", MODULE, PAGE)])
    assert show(tmp_path, path, "", table="pv_ops: .quad built, patched; .size pv_ops, 16",
                options=["--modules", tmp_path])[:2] == (["patched"] * 5, 0)


def test_a_function_that_the_code_does_not_name_is_a_hole_and_is_told(tmp_path):
    _, errors, warnings = show(tmp_path, trace(tmp_path, PATCHED), "call __SCT__it",
                               "__SCT__it: ret; .skip 4", CALLS)
    assert errors and WARNING + "expect decoder errors" in warnings


@pytest.mark.parametrize("seed", range(4))
def test_tables_of_noise_do_no_harm(tmp_path, seed):
    generator = random.Random(seed)

    def near():
        return f"_text - . + {generator.choice([0, 0, PAGE]) + generator.randrange(-8, 8)}"

    def table(start, end, entry):
        return f"{start}: {''.join(entry() for _ in range(40))} {end}:"

    byte = generator.randrange
    tables = [
        table("__alt_instructions", "__alt_instructions_end", lambda: (
            f".long {near()}, {near()}, {byte(4) << 16 | byte(4)}; .byte {byte(256)}, {byte(9)};")),
        table("__start___jump_table", "__stop___jump_table",
              lambda: f".long {near()}, {near()}; .quad {byte(99)};"),
        table("__start_static_call_sites", "__stop_static_call_sites",
              lambda: f".long {near()}, 0;")]
    assert WARNING in show(tmp_path, trace(tmp_path, PATCHED), "call built", "",
                           "\n".join(tables))[2]
