# SPDX-License-Identifier: GPL-2.0
"""The trace of a dead machine: where it ends, the code that decodes it, and what show prints."""

import gzip
import random
import re
import struct
import subprocess

import pytest

import dumpfile
import image
from dumpfile import CODE, TAKEN, TEXT, Dump, address, kernel_trace, psb_at, tip, words
from image import CRASHED, ENDED, PAGE, SECOND, objects, perfbuf

RING = 4 * PAGE
MOVED = 0xffffffff9a000000
MODULE = 0xffffffffc0010000


def ring_of(stream, size=RING):
    ring = bytearray(size)
    for lap in range(0, len(stream), size):
        ring[:len(stream[lap:lap + size])] = stream[lap:lap + size]
    return bytes(ring)


def raw_trace(tmp_path, ring):
    path = image.pt_image(ring, aux_seq=1, aux_head=8, state=ENDED).save(tmp_path / "cpu0")
    perfbuf("save", path, "--aux", "-o", tmp_path / "aux")
    return (tmp_path / "aux").read_bytes()


def timed_packets(generator, size):
    """As hardware makes them, with no MTC left out. Yields (packet, whether it tells the time)."""
    ctc = total = 0
    while total < size:
        burst = [(image.psb(SECOND + total)[:-2] + image.tma(ctc) + b"\x02\x23", True)]
        for _ in range(generator.randrange(30, 60)):
            ctc += 1
            burst += [(bytes([generator.randrange(4, 256, 2)]), False),
                      (b"\x4d" + generator.randbytes(4), False), (bytes([0x59, ctc % 256]), True)]
        total += sum(len(packet) for packet, _ in burst)
        yield from burst


@pytest.mark.parametrize("seed", range(12))
def test_a_wrapped_trace_ends_at_its_last_timing_packet(tmp_path, seed):
    generator = random.Random(seed)
    packets = list(timed_packets(generator, generator.randrange(RING + 1000, 3 * RING)))
    del packets[-generator.randrange(1, 80):]
    stream = b"".join(packet for packet, _ in packets)
    while not packets[-1][1]:
        packets.pop()
    proven = b"".join(packet for packet, _ in packets)
    start = stream.index(b"\x02\x82" * 8, len(stream) - RING)
    assert raw_trace(tmp_path, ring_of(stream)) == proven[start:]


def test_one_damaged_timestamp_does_not_move_the_seam(tmp_path):
    stream = bytearray(b"".join(each for each, _ in timed_packets(random.Random(1), RING + PAGE)))
    stream[stream.index(b"\x02\x82" * 8, 2 * PAGE) + 22] = 0x7f
    assert raw_trace(tmp_path, ring_of(stream))[-100:] == stream[-100:]


def test_a_tma_whose_tsc_is_overwritten_proves_nothing(tmp_path):
    newer = image.psb(2 * SECOND)[:-2] + image.tma(0) + b"\x02\x23\x59\x01"
    older = image.tma(50) + TAKEN + b"\x59\x33"
    oldest = image.psb(SECOND).ljust(PAGE - len(newer + older) - 2, TAKEN)
    # MTC 9 is out of sequence, as after some were dropped.
    assert raw_trace(tmp_path, newer + b"\x59\x09" + older + oldest) == oldest + newer


def test_a_trace_that_has_not_wrapped_ends_with_its_last_packet(tmp_path):
    stream = image.psb(SECOND) + TAKEN * 50 + b"\x4d\x34\x12\x00\x00"
    assert raw_trace(tmp_path, ring_of(stream)) == stream


def last_run(time=SECOND, text=TEXT, last=None):
    """outer, inner, leaf and back, and then stuck"""
    return (psb_at(time, address("outer", text)) + tip(address("leaf", text)) + TAKEN
            + tip(last or address("stuck", text)))


def hung(text=TEXT, **options):
    """The last run follows a lap and a half of others, which call inner again and again."""
    laps = b"".join(psb_at(SECOND + run, address("inner", text))
                    + (tip(address("leaf", text)) + TAKEN + tip(address("inner", text))) * 20
                    for run in range(60))
    return kernel_trace(ring_of(laps + last_run(2 * SECOND, text, options.pop("last", None))),
                        text, aux_seq=1, **options)


def targets(items, kind):
    return [item["to_symbol"].split("+")[0] for item in items if item["type"] == kind]


def ending(items):
    trace, = [item for item in items if item["type"] == "trace"]
    return trace


def test_a_dump_has_the_code_the_symbols_and_the_tasks(tmp_path):
    dump = Dump()
    dump.add_task(77, b"vic\x1btim")
    stream = last_run(last=dump.add_module(b"driver", b"in_driver", b"\xf4\xeb\xfd"))
    buffer = kernel_trace(ring_of(stream), aux_head=len(stream), state=CRASHED)
    buffer.write(buffer.events[0].sideband(12, struct.pack("<ii", 77, 77), 1, pid=77))
    path = dump.add("pt/cpu0", buffer).save(tmp_path / "vmcore")

    shown = objects("show", path)
    assert (ending(shown)["end"], ending(shown)["errors"]) == ("crashed", 0)
    assert ending(shown)["time"] == "2023-11-14T22:13:21.000000000Z"
    assert targets(shown, "branch")[-4:] == ["inner", "leaf", "inner", "in_driver"]
    assert targets(shown, "call") == ["inner", "in_driver"]
    assert targets(objects("show", path, "-n", 1), "branch") == ["in_driver"]
    text = perfbuf("show", path).stdout
    assert re.search(r"cpu 0: the trace ends in in_driver\+0x0 at .* \(crashed", text)
    assert "    vic\\x1btim/77:\n" in text and "  call    inner+0x2 => in_driver+0x0\n" in text
    assert "trace ends" not in perfbuf("show", path, "-n", 0).stdout


@pytest.mark.parametrize("thunk", ["ffe0cc", "41ffe3cc"])
def test_a_call_by_way_of_a_thunk_that_the_kernel_generated(tmp_path, thunk):
    dump = Dump({"its_return_thunk": 0x40})
    page = dump.put((b"\xcc" * 32 + bytes.fromhex(thunk)).ljust(PAGE, b"\xcc"), PAGE)
    dump.poke(address("outer") + 1, struct.pack("<i", page + 32 - (address("outer") + 5)))
    stream = psb_at(SECOND, address("outer")) + tip(address("stuck"))
    dump.add("pt/cpu0", kernel_trace(ring_of(stream), aux_head=len(stream), state=CRASHED))
    shown = objects("show", dump.save(tmp_path / "vmcore"))
    assert (targets(shown, "branch"), ending(shown)["errors"]) == (["stuck"], 0)
    assert targets(shown, "call") == ["stuck"]


def test_a_function_is_not_named_by_a_label_at_its_address(tmp_path):
    dump = Dump({"__softirqentry_text_end": 0x40, "__x86_indirect_thunk_array": 0x40,
                 "__x86_indirect_thunk_rax": 0x40, "__static_call_text_start": 0x40,
                 "__pi_a": 0x40})
    stream = last_run(last=TEXT + 0x40)
    dump.add("pt/cpu0", kernel_trace(ring_of(stream), aux_head=len(stream), state=CRASHED))
    shown = objects("show", dump.save(tmp_path / "vmcore"))
    assert ending(shown)["symbol"] == "__x86_indirect_thunk_rax+0x0"


def test_the_code_tells_the_last_branches_from_the_older_lap(tmp_path):
    shown = objects("show", Dump().add("pt/cpu0", hung()).save(tmp_path / "vmcore"))
    assert (ending(shown)["end"], ending(shown)["confirmed"]) == ("cut-off", 19)
    assert ending(shown)["doubtful"] > 0
    assert targets(shown, "branch")[-3:] == ["leaf", "inner", "stuck"]


def mtc(number):
    return bytes([0x59, number])


# From the new lap's last TIP to the oldest PSB, in the ring below
UNTIMED = PAGE - 34 * (44 + 8 * 9) - (44 + 2 * 9 + 5)


def chance_of_the_older_lap(last, older, text=TEXT):
    """MTC 2 is this lap's, and MTC 3 the older one's, in which the clocks then go off."""
    def synced(time, ctc):
        return psb_at(time, address("inner", text))[:-2] + image.tma(ctc) + b"\x02\x23"

    newer = (synced(2 * SECOND, 0) + tip(address("leaf", text)) + TAKEN + mtc(1) + mtc(2)
             + tip(address(last, text)))
    older += mtc(3) + TAKEN + mtc(4)
    rest = (synced(SECOND + 1, 101) + tip(address("inner", text)) * 8) * 34
    return kernel_trace((newer + older).ljust(PAGE - len(rest), b"\0") + rest, text, aux_seq=1,
                        state=ENDED)


@pytest.mark.parametrize("last, older, code", [
    ("stuck", TAKEN, "dump"), ("stuck", tip(address("leaf")), "dump"), ("stuck", TAKEN, "vmlinux"),
    ("inner", TAKEN * 2, "dump")], ids=["loop", "loop-tip", "loop-vmlinux", "misfit"])
def test_a_timing_packet_of_the_older_lap_that_fits_by_chance(tmp_path, last, older, code):
    if code == "dump":
        source = [Dump().add("pt/cpu0", chance_of_the_older_lap(last, older)).save(tmp_path / "in")]
    else:
        source = [chance_of_the_older_lap(last, older, MOVED).save(tmp_path / "in"),
                  "--vmlinux", vmlinux(tmp_path / "vmlinux")]
    end = ending(objects("show", *source))
    assert (end.get("symbol"), end["errors"]) == (f"{last}+0x0", 0)
    assert (end["confirmed"], end["doubtful"]) == (0, UNTIMED)
    perfbuf("save", *source, "-o", tmp_path / "out")
    assert "trace error" not in image.perf("script", "-i", tmp_path / "out", "--itrace=e")


def test_timing_packets_stand_where_a_poke_can_explain_the_misfit(tmp_path):
    buffer = chance_of_the_older_lap("inner", TAKEN * 2)
    buffer.events[1].bits |= 1 << 33
    poke = struct.pack("<QHHBB", TEXT + 1, 1, 1, 27, 11)
    buffer.write(buffer.events[1].sideband(20, poke, 2 * SECOND + 1, misc=1))
    shown = objects("show", Dump().add("pt/cpu0", buffer).save(tmp_path / "vmcore"))
    assert ending(shown)["doubtful"] == UNTIMED - 7


@pytest.mark.parametrize("page, end", [(0, "crashed"), (3, "missing")])
def test_a_trace_with_a_hole_keeps_its_newest_whole_part(tmp_path, page, end):
    stream = b"".join(last_run(SECOND + run) for run in range(280))
    dump = Dump().add("pt/cpu0", kernel_trace(ring_of(stream), aux_head=len(stream), state=CRASHED))
    path = dump.save(tmp_path / "vmcore", holes=[dump.pages["pt/cpu0"][2 + page]])
    assert ending(objects("show", path, status=1))["end"] == end
    perfbuf("save", path, "--aux", "-o", tmp_path / "aux", status=1)
    assert (tmp_path / "aux").read_bytes() == (stream[:3 * PAGE] if page else stream[PAGE:])


def assemble(path, source, *options):
    subprocess.run(["gcc", "-nostdlib", "-xassembler", "-", "-o", path, *options], text=True,
                   input=source, check=True, timeout=60)
    return path


def vmlinux(path, build_id=bytes(range(20)), source=None):
    source = source or ".globl _text, _etext, leaf\n_text:\n" + "".join(
        f".org {offset}\n{name}: .byte {','.join(map(str, bytes.fromhex(code)))}\n"
        for name, (offset, code) in CODE.items()) + f".org {PAGE}\n_etext:\n"
    return assemble(path, source, "-static", f"-Wl,--build-id=0x{build_id.hex()}",
                    "-Wl,-e_text,-Ttext-segment=0xffffffff80fff000")


def test_a_vmlinux_is_checked_and_moved_and_takes_the_pokes(tmp_path):
    # A poke made outer call leaf, where it had called inner.
    stream = psb_at(SECOND, address("outer", MOVED)) + TAKEN
    buffer = kernel_trace(ring_of(stream), MOVED, aux_head=len(stream), state=ENDED)
    buffer.events[1].bits |= 1 << 33
    poke = struct.pack("<QHHBB", MOVED + 1, 1, 1, 11, 27)
    buffer.write(buffer.events[1].sideband(20, poke, 5, misc=1))
    path = buffer.save(tmp_path / "pt/cpu0")
    shown = objects("show", path, "--vmlinux", vmlinux(tmp_path / "vmlinux"))
    assert [item["to"] for item in shown if item["type"] == "branch"] == [
        hex(address("leaf", MOVED)), hex(MOVED + 5)]

    other = vmlinux(tmp_path / "other", bytes(20))
    assert "other: its build id is not" in perfbuf("show", path, "--vmlinux", other,
                                                   status=1).stderr
    assert "give --vmlinux" in perfbuf("show", path).stderr


@pytest.mark.parametrize("start", [MOVED + 1, 2**64 - PAGE])
def test_a_kernel_that_cannot_have_been_where_its_log_says(tmp_path, start):
    buffer = image.pt_image(ring_of(last_run()), aux_head=len(last_run()), state=ENDED)
    buffer.events[0].bits = image.SAMPLE_ID_ALL
    buffer.extra += image.record(0x4005, words(start, start + 16))
    source = f".globl _text, _etext\n_text: __SCT__call: jmp _text\n.org {PAGE}\n_etext:\n"
    done = perfbuf("show", buffer.save(tmp_path / "cpu0"), "--vmlinux",
                   vmlinux(tmp_path / "vmlinux", source=source))
    assert "the log's word on where it was is damaged" in done.stderr


def test_the_seam_is_found_beyond_code_that_vmlinux_cannot_follow(tmp_path):
    # The trampoline that ran had an indirect jump, where this one has a conditional.
    source = (".globl _text, _etext\n_text: __SCT__call: je _text; jmp _text\n"
              f".org 0x30; stuck: hlt; jmp stuck\n.org {PAGE}\n_etext:\n")
    laps = b"".join(psb_at(SECOND + run, MOVED) + TAKEN * 400 for run in range(50))
    stream = laps + psb_at(2 * SECOND, MOVED) + tip(MOVED) + tip(MOVED) + tip(MOVED + 0x30)
    path = kernel_trace(ring_of(stream), MOVED, aux_seq=1, state=ENDED).save(tmp_path / "cpu0")
    shown = objects("show", path, "--vmlinux", vmlinux(tmp_path / "vmlinux", source=source))
    assert ending(shown)["confirmed"] == 3 * len(tip(0))


@pytest.mark.parametrize("name", ["a-driver.ko", "a_driver.ko.gz"])
def test_a_module_is_linked_where_it_was(tmp_path, name):
    module = assemble(tmp_path / "object", """
        entry: call __fentry__; call cold
        .section .init.text, "ax"; .skip 5000
        .section .text.unlikely, "ax"; .balign 64; cold: call leaf; call *%rax
        """, "-c").read_bytes()
    (tmp_path / "modules/deep").mkdir(parents=True)
    (tmp_path / "modules/deep" / name).write_bytes(
        gzip.compress(module) if name.endswith("gz") else module)

    def show(*modules):
        stream = psb_at(SECOND, MODULE) + TAKEN + tip(address("stuck", MOVED))
        buffer = kernel_trace(ring_of(stream), MOVED, modules, aux_seq=1, state=ENDED)
        return ["show", buffer.save(tmp_path / "pt/cpu0"), "--modules", tmp_path / "modules",
                "--vmlinux", vmlinux(tmp_path / "vmlinux")]

    shown = objects(*show((b"unloaded", MODULE, PAGE), (b"a_driver", MODULE, PAGE)))
    assert targets(shown, "branch") == ["cold", "leaf", "cold", "stuck"]
    assert hex(MODULE + 64) in [item.get("to") for item in shown]
    for path in tmp_path / "vmlinux", tmp_path / "modules/deep" / name:
        done = perfbuf("save", *show((b"a_driver", MODULE, PAGE))[1:], "-o", path, status=1)
        assert "the same file as the input" in done.stderr and path.is_file()
    warnings = perfbuf(*show((b"a_driver", MODULE, 2 * PAGE), (b"absent", MOVED - PAGE, 8))).stderr
    assert "not the size" in warnings and "module absent: no file found" in warnings


def test_decoding_takes_no_other_program_and_no_file(tmp_path):
    path = Dump().add("pt/cpu0", hung()).save(tmp_path / "vmcore")
    done = perfbuf("show", path, env={"PATH": "/nowhere", "TMPDIR": "/nowhere"})
    assert "ends in stuck+0x0" in done.stdout
    imports = subprocess.check_output(["nm", "-Du", image.tool_directory() / "perfbuf"], text=True)
    assert "pt_insn_next" in imports and not re.search(r"\b(v?fork|posix_spawnp?)\b", imports)


def test_lists_of_tasks_and_modules_that_loop_do_not_stop_the_decoding(tmp_path):
    dump = Dump().add("pt/cpu0", hung())
    dump.add_task(1, b"init")
    dump.add_module(b"driver", b"in_driver", b"\xc3")
    for head in dumpfile.PROCESSES, dumpfile.MODULES:
        dump.poke(dump.peek(head), words(dump.peek(head)))
    done = perfbuf("show", dump.save(tmp_path / "vmcore"))
    assert "tasks: it loops" in done.stderr and "modules: it loops" in done.stderr
    assert "ends in stuck+0x0" in done.stdout


def test_sideband_from_before_the_tsc_was_refined_is_dated_as_the_trace_is(tmp_path):
    buffer = image.pt_image(ring_of(image.psb(SECOND)), aux_head=26)
    # Until second 10, two cycles were taken for a nanosecond.
    buffer.extra += image.record(0x4001, struct.pack("<iI4QII2QII", -1, 1, 0, 0, 0, 0, 1, 0,
                                                     10 * SECOND, 0, 1, 1))
    for second in 2, 30:
        buffer.write(buffer.events[1].comm(b"name", second * SECOND))
    perfbuf("save", buffer.save(tmp_path / "cpu0"), "-o", tmp_path / "data")
    text = image.perf("script", "-i", tmp_path / "data", "--no-itrace", "--show-task-events")
    assert re.findall(r"(\d+)\.0+: PERF_RECORD_COMM", text) == ["4", "30"]
