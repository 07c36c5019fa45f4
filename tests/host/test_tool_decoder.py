# SPDX-License-Identifier: GPL-2.0
"""The decoder of perfbuf show, on traces that are made by hand to reach its corners."""

import struct

import pytest

from dumpfile import TAKEN, Dump, address, kernel_trace, psb_at, tip, words
from image import CRASHED, ENDED, PAGE, SECOND, objects, perfbuf
from test_tool_dump_trace import MOVED, ending, ring_of, targets, vmlinux

SKYLAKE, UNKNOWN_CPU = struct.pack("<Q", 0x50654), struct.pack("<Q", 0xf00)
RETPOLINE = "__x86_indirect_thunk_rax: call 1f; int3; 1: mov %rax, (%rsp); jmp __x86_return_thunk"


def tsc(time):
    return b"\x19" + time.to_bytes(7, "little")


def fup(ip):
    return b"\xdd" + words(ip)


def shown_with(tmp_path, code, buffer):
    """The code has _text at MOVED."""
    source = f".globl _text, _etext\n_text: {code}\n.org {PAGE}\n_etext:\n"
    return objects("show", buffer.save(tmp_path / "cpu0"),
                   "--vmlinux", vmlinux(tmp_path / "vmlinux", source=source))


def show(tmp_path, code, packets, **options):
    """The trace starts at _text."""
    stream = psb_at(SECOND, MOVED) + packets
    return shown_with(tmp_path, code, kernel_trace(ring_of(stream), MOVED, aux_head=len(stream),
                                                   state=ENDED, **options))


def branches(items):
    return [(item["kind"], item.get("to_symbol")) for item in items if item["type"] == "branch"]


def test_a_call_and_a_return_by_way_of_thunks(tmp_path):
    code = f"""call __x86_indirect_thunk_rax; back: hlt
               .org 0x20; callee: jmp __x86_return_thunk
               .org 0x40; {RETPOLINE}; .org 0x60; __x86_return_thunk: ret"""
    assert branches(show(tmp_path, code, tip(MOVED + 0x20) + TAKEN)) == [
        ("call", "callee+0x0"), ("return", "back+0x0")]


def test_a_thunk_that_is_interrupted_still_leads_to_its_callee(tmp_path):
    code = f"""call __x86_indirect_thunk_rax; .org 0x20; callee: hlt; .org 0x30; handler: iretq
               .org 0x40; {RETPOLINE}; .org 0x60; __x86_return_thunk: ret"""
    inside = MOVED + 0x46
    shown = show(tmp_path, code, fup(inside) + tip(MOVED + 0x30) + tip(inside) + tip(MOVED + 0x20))
    assert [kind for kind, _ in branches(shown)] == ["call", "hw int", "iret", "jmp"]
    assert [(item["from_symbol"], item["to_symbol"]) for item in shown
            if item["type"] == "call"] == [("_text+0x0", "callee+0x0")]


def test_a_fault_in_a_thunk_shows_who_called_it(tmp_path):
    code = f"""call __x86_indirect_thunk_rax; .org 0x30; handler: hlt
               .org 0x40; {RETPOLINE}; .org 0x60; __x86_return_thunk: ret"""
    shown = show(tmp_path, code, fup(MOVED + 0x60) + tip(MOVED + 0x30))
    assert [(item["kind"], item["from_symbol"]) for item in shown if item["type"] == "call"] == [
        ("call", "_text+0x0"), ("hw int", "__x86_return_thunk+0x0")]


def test_a_cpu_that_spins_through_psbs_is_no_error(tmp_path):
    shown = show(tmp_path, "jmp 1f; 1: jmp _text; .org 0x30; handler: hlt",
                 b"".join(psb_at(n * SECOND, MOVED + n % 2 * 2) for n in range(2, 20))
                 + fup(MOVED) + tip(MOVED + 0x30))
    assert (branches(shown)[-1], ending(shown)["errors"]) == (("hw int", "handler+0x0"), 0)


def test_after_an_error_it_goes_on_at_a_psb_that_was_read_already(tmp_path):
    code = "call *%rax; .org 0x20; later: jz last; .org 0x30; last: hlt"
    shown = show(tmp_path, code, tip(MOVED + (1 << 24)) + psb_at(2 * SECOND, MOVED + 0x20) + TAKEN)
    assert branches(shown) == [("call", None), ("tr strt", "later+0x0"), ("jcc", "last+0x0")]


@pytest.mark.parametrize("packet, error", [(b"\x02\xf3", "the CPU dropped packets"),
                                           (b"\x02\xff", "a packet of the trace is damaged")])
def test_the_last_branch_before_a_loss_is_kept(tmp_path, packet, error):
    shown = show(tmp_path, "call *%rax; .org 0x20; callee: ret",
                 tip(MOVED + 0x20) + packet + fup(MOVED + 0x20) + psb_at(2 * SECOND, MOVED + 0x20))
    assert branches(shown) == [("call", "callee+0x0"), ("tr strt", "callee+0x0")]
    assert [item["error"] for item in shown if item["type"] == "decode-error"] == [error]


def test_with_the_way_lost_a_fault_still_has_its_place(tmp_path):
    shown = show(tmp_path, "ret; .org 0x20; faults: hlt; .org 0x30; handler: hlt",
                 TAKEN + TAKEN + fup(MOVED + 0x20) + tip(MOVED + 0x30))
    assert [(item["from_symbol"], item["to_symbol"]) for item in shown
            if item["type"] == "call"] == [("faults+0x0", "handler+0x0")]


def test_the_returns_of_fred(tmp_path):
    code = ".byte 0xf2, 0x0f, 1, 0xca; .org 0x20; next: clac; .byte 0xf3, 0x0f, 1, 0xca"
    assert branches(show(tmp_path, code, tip(MOVED + 0x20) + b"\x01")) == [
        ("iret", "next+0x0"), ("tr end iret", None)]


def test_after_an_error_it_goes_on_at_the_next_tip_that_has_code(tmp_path):
    code = "call *%rax; .org 0x20; later: call *%rax; .org 0x30; last: hlt"
    nowhere = MOVED + (1 << 24)
    shown = show(tmp_path, code, tip(nowhere) + TAKEN + tip(nowhere + 8) + tsc(2 * SECOND)
                 + tip(MOVED + 0x20) + tip(MOVED + 0x30))
    assert branches(shown) == [("call", None), ("tr strt", "later+0x0"), ("call", "last+0x0")]
    assert (ending(shown)["errors"], ending(shown)["time"][17:19]) == (1, "22")


def test_a_branch_before_a_sleep_does_not_get_the_time_of_the_wakeup(tmp_path):
    code = "call *%rax; .org 0x20; idle: hlt; nop; .org 0x30; handler: hlt"
    shown = show(tmp_path, code, tip(MOVED + 0x20) + tsc(9 * SECOND) + fup(MOVED + 0x21)
                 + tip(MOVED + 0x30))
    assert [(item["kind"], item["time"][17:19]) for item in shown if item["type"] == "branch"] == [
        ("call", "21"), ("hw int", "29")]


def test_the_return_to_user_mode_comes_after_the_switch_of_page_tables(tmp_path):
    shown = show(tmp_path, "mov %rdi, %cr3; jmp leave; .org 0x20; leave: sysretq", b"\x01")
    assert branches(shown) == [("jmp", "leave+0x0"), ("tr end sysret", None)]


@pytest.mark.parametrize("cpu, clean", [(SKYLAKE, True), (UNKNOWN_CPU, False)])
def test_the_errata_are_those_of_the_cpu_that_made_the_trace(tmp_path, cpu, clean):
    """BDM70: a PSB+ says that tracing is on, and the packet that turns it on follows."""
    stream = (psb_at(SECOND, address("stuck")) + b"\xd1" + words(address("inner"))
              + tip(address("leaf")))
    buffer = kernel_trace(ring_of(stream), aux_head=len(stream), state=CRASHED)
    buffer.extra = buffer.extra.replace(SKYLAKE, cpu)
    shown = objects("show", Dump().add("pt/cpu0", buffer).save(tmp_path / "vmcore"))
    assert (targets(shown, "branch") == ["inner", "leaf"] and not ending(shown)["errors"]) == clean


def test_a_long_name_with_spaces(tmp_path):
    name = "main.First[go.shape.struct { " + "; ".join(f"main.f{n} int" for n in range(40)) + " }]"
    shown = show(tmp_path, f'call *%rax; .org 0x20; "{name}": hlt', tip(MOVED + 0x20))
    assert branches(shown) == [("call", f"{name}+0x0")]
    assert (ending(shown)["ip"], ending(shown)["errors"]) == (hex(MOVED + 0x20), 0)


def test_a_loop_that_needs_no_packet_is_one_error(tmp_path):
    shown = show(tmp_path, "jmp 1f; 1: jmp _text", TAKEN)
    assert [item["error"] for item in shown if item["type"] == "decode-error"] == [
        "the code loops for ever, but the trace goes on"]


def test_no_run_of_packets_does_harm(tmp_path, budget):
    generator = budget.random
    places = [address(name) for name in ("outer", "inner", "leaf", "stuck")] + [0, 0x400000]
    makers = [lambda: TAKEN, lambda: generator.randbytes(generator.randrange(1, 4)),
              lambda: tsc(generator.randrange(1 << 40)), lambda: b"\x01", lambda: b"\x02\xf3",
              *(lambda make=make: make(generator.choice(places)) for make in (
                  tip, fup, lambda ip: psb_at(SECOND, ip), lambda ip: b"\xd1" + words(ip)))]
    for _ in budget.rounds(25):
        stream = psb_at(SECOND, places[0]) + b"".join(
            generator.choice(makers)() for _ in range(300))
        buffer = kernel_trace(ring_of(stream), aux_head=len(stream), state=CRASHED)
        done = perfbuf("show", Dump().add("pt/cpu0", buffer).save(tmp_path / "vmcore"))
        assert "the trace ends" in done.stdout


@pytest.mark.parametrize("cpu, back, calls", [(-1, 0x22, 1), (-1, 0x30, 0), (0, 0x22, 0)],
                         ids=["same-place", "elsewhere", "any-task"])
def test_calls_outlast_a_system_call_that_one_task_comes_back_from(tmp_path, cpu, back, calls):
    code = "call callee; .org 0x20; callee: syscall; hlt; .org 0x30; hlt"
    shown = show(tmp_path, code, b"\x01\xd1" + words(MOVED + back), cpu=cpu)
    assert len([item for item in shown if item["type"] == "call"]) == calls


def test_the_return_after_a_halt_does_not_take_a_tip_of_the_older_lap(tmp_path):
    code = "call *%rax; .org 0x20; hung: hlt; ret; .org 0x30; older: call *%rax"
    newer = psb_at(2 * SECOND, MOVED) + tip(MOVED + 0x20) + tip(MOVED + 0x30) * 3
    older = (psb_at(SECOND, MOVED + 0x30) + tip(MOVED + 0x30) * 8) * 20
    buffer = kernel_trace(newer.ljust(PAGE - len(older), b"\0") + older, MOVED, aux_seq=1,
                          state=ENDED)
    assert branches(shown_with(tmp_path, code, buffer))[-1] == ("call", "hung+0x0")
