# SPDX-License-Identifier: GPL-2.0
"""perfbuf save, on the host, read back by the distribution's perf."""

import os
import random
import re
import resource
import struct
import subprocess
import time
from pathlib import Path

import pytest

import image
from image import SECOND, Event, Image, mce, mce_image, perf, perfbuf, psb, tick, tick_event


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "saved").mkdir()
    return tmp_path / "saved/perf.data"


def saved_aux(path):
    """The trace in each AUXTRACE record."""
    data, traces = path.read_bytes(), []
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size, length = struct.unpack_from("<IHHQ", data, at)
        at += size
        if kind == 71:
            traces.append(data[at:at + length])
            at += length
    return traces


def test_perf_prints_machine_checks_with_their_address_and_loss(log, out):
    buffer = mce_image()
    for seq in range(25):
        buffer.write(mce(seq, status=image.CORRECTED + seq, flags=image.MCE_IP_APART))
    buffer.save(log / "a")
    mce_image(addresses=True).write(image.mce_ip(24, 0xffffffff81000123)).save(log / "b")
    assert "5 records were lost" in perfbuf("save", log, "-o", out).stderr
    text = perf("script", "-i", out, "--show-lost-events")
    assert re.findall(r"mce:mce_record: status=(\w+) ip=(\w+)", text) == [
        (f"{image.CORRECTED + seq:x}", "ffffffff81000123" if seq == 24 else "0")
        for seq in range(5, 25)]
    assert re.findall(r"PERF_RECORD_LOST lost (\d+)", text) == ["5"]
    assert "Total Lost Samples: 5\n" in perf("report", "-i", out, "--stdio")
    assert out.stat().st_mode & 0o777 == 0o600 and os.listdir(out.parent) == [out.name]


def test_buffers_of_different_layouts_share_a_file(log, out):
    plain = tick_event(id=1, sample_type=image.TID | image.TIME | image.RAW, bits=0)
    full, dummy = tick_event(id=2), image.dummy_event(sample_type=image.TID | image.TIME)
    Image([plain], cpu=-1).write(plain.comm(b"first", 0)).write(tick(plain, 1)).write(
        tick(plain, 3)).save(log / "a")
    Image([full]).write(tick(full, 2)).save(log / "b")
    Image([dummy]).write(dummy.comm(b"second", SECOND + 1500)).save(log / "c")
    perfbuf("save", log, "-o", out)
    assert re.findall(r"(\w+) +number=(\d)", perf("script", "-i", out, "-F", "comm,trace")) == [
        ("first", "1"), ("second", "2"), ("second", "3")]


def test_many_records_come_back_in_order(log, out):
    buffers = [Image([tick_event(id=cpu + 1)], cpu=cpu, size=8 << 20) for cpu in range(2)]
    for number in range(140_000):
        buffer = buffers[number % 3 % 2]
        buffer.write(tick(buffer.events[0], number, cpu=buffer.cpu))
    for buffer in buffers:
        buffer.save(log / str(buffer.cpu))
    perfbuf("save", log, "-o", out)
    assert re.findall(r"number=(\d+)", perf("script", "-i", out, "-F", "trace")) == [
        str(number) for number in range(140_000)]


def test_an_empty_log_gives_a_file_that_perf_reads(log, out):
    perfbuf("save", mce_image().save(log), "-o", out)
    assert perf("script", "-i", out) == ""
    assert perf("evlist", "-i", out).startswith("mce:mce_record")


@pytest.mark.parametrize("case", ["alive", "another boot", "number reused"])
def test_a_running_task_gets_its_name_and_maps_from_proc(log, out, case):
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    event = Event(sample_type=image.IP | image.TID | image.TIME | image.CALLCHAIN)
    buffer = Image([event], boot_id=image.BOOT_ID if case == "another boot" else boot_id)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as task:
        os.write(task.stdin.fileno(), b"!")
        task.stdout.read(1)
        maps = Path(f"/proc/{task.pid}/maps").read_text()
        ip = int(re.search(r"^(\w+)-\w+ r-xp .*/libc", maps, re.M)[1], 16) + 64
        now = time.time_ns() - image.EPOCH - (60 * SECOND if case == "number reused" else 0)
        buffer.write(event.sample(now % 2**64, pid=task.pid, ip=ip, chain=[2**64 - 512, ip]))
        perfbuf("save", buffer.save(log), "-o", out)
    text = perf("script", "-i", out, "-F", "comm,ip,sym,dso")
    assert (text.split()[0] == "cat", "/libc" in text) == (case == "alive",) * 2


def test_proc_names_a_task_from_its_last_exec_on(log, out):
    event, dummy, pid = tick_event(), image.dummy_event(), os.getpid()
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    now = time.time_ns() - image.EPOCH
    # The gap may hide a change of name, so /proc has the last word.
    buffer = Image([event, dummy], boot_id=boot_id, gaps=[(now + 50, now + 60, image.STOPPED)])
    for step, name in enumerate([None, b"first", b"last"]):
        if name:
            buffer.write(dummy.sideband(image.RECORD_COMM, struct.pack("<ii8s", pid, pid, name),
                                        now + 10 * step, pid=pid, misc=1 << 13))
        buffer.write(event.sample(now + 10 * step + 5, pid=pid, raw=bytes(24)))
    perfbuf("save", buffer.save(log), "-o", out)
    assert perf("script", "-i", out, "-F", "comm").split() == [
        f":{pid}", "first", *Path("/proc/self/comm").read_text().split()]


@pytest.mark.parametrize("written, head, keep_oldest", [
    (1000, 1000, False), (4096, 0, False), (5000, 904, False), (9001, 9001, False),
    (4096, 4096, True), (0, 0, False)])
def test_aux_bytes_come_oldest_first(log, out, written, head, keep_oldest):
    trace, ring = random.Random(1).randbytes(written), bytearray(4096)
    for offset, byte in enumerate(trace):
        ring[offset % 4096] = byte
    Image([Event(type=9, pmu=b"test")], aux=ring, aux_head=head, keep_oldest=keep_oldest).save(log)
    perfbuf("save", log, "--aux", "-o", out)
    assert out.read_bytes() == trace[-4096:]
    perfbuf("save", log, "-o", out)
    assert saved_aux(out) == [trace[-4096:]][:written]
    assert perf("script", "-i", out, "--no-itrace") == ""


def test_raw_aux_takes_one_ring(log, out):
    assert "no AUX" in perfbuf("save", mce_image().save(log / "a"), "--aux", "-o", out,
                               status=1).stderr
    for name in "bc":
        image.pt_image(bytes(4096)).save(log / name)
    assert "several" in perfbuf("save", log, "--aux", "-o", out, status=1).stderr


@pytest.mark.parametrize("aux, state, message", [
    (b"\x06" * 4096, 0, "no PSB"), (bytes(4096), 0, "the ring is empty"),
    (bytes(4096), image.BLOCKED, "VMXON")])
def test_a_trace_that_cannot_decode_is_a_failure(log, out, aux, state, message):
    image.pt_image(aux, state=state).save(log)
    assert message in perfbuf("save", log, "-o", out, status=1).stderr
    assert os.listdir(out.parent) == []


def test_a_trace_copied_in_flight_is_flagged(log, out):
    image.pt_image(psb(5).ljust(4096, b"\0"), aux_head=32, aux_seq=3).save(log)
    assert "not to be trusted" in perfbuf("save", log, "-o", out).stderr


def switch_out(buffer, when, pid, to):
    buffer.write(buffer.events[1].sideband(image.RECORD_SWITCH_CPU_WIDE, struct.pack("<ii", to, to),
                                           when, pid=pid, misc=1 << 13))


def test_trace_older_than_the_switch_records_is_left_out(log, out):
    trace = b"".join(psb(when * SECOND).ljust(1024, b"\0") for when in (10, 20, 30, 40))
    buffer = image.pt_image(trace, aux_head=4096)
    for number in range(110):
        switch_out(buffer, (number + 1) * SECOND, 100 + number, 101 + number)
    assert "oldest 2048 bytes" in perfbuf("save", buffer.save(log), "-o", out).stderr
    assert saved_aux(out) == [trace[2048:]]


def test_perf_learns_the_task_that_runs_after_a_gap(log, out):
    buffer = image.pt_image(psb(SECOND).ljust(4096, b"\0"), aux_head=32,
                            gaps=[(3 * SECOND, 5 * SECOND, image.STOPPED)])
    switch_out(buffer, 2 * SECOND, 100, 101)
    switch_out(buffer, 6 * SECOND, 555, 102)
    perfbuf("save", buffer.save(log), "-o", out)
    assert re.findall(r"(\d+) 0x\w+ \S+ PERF_RECORD_ITRACE_START pid: (\d+)",
                      perf("script", "-D", "-i", out)) == [("0", "100"), (str(4 * SECOND), "555")]


def test_perf_gets_the_address_filter(log, out):
    buffer = image.pt_image(psb(5).ljust(4096, b"\0"), aux_head=32)
    for text in b"filter 0x1/0x1", b"filter 0x1000/0x20@/bin/true":
        buffer.extra += image.record(0x4006, struct.pack("<Q", 20) + text + b"\0")
    perfbuf("save", buffer.save(log), "-o", out)
    assert re.search(r"Filter string +filter 0x1000/0x20@/bin/true\n +Cap Event Trace +0",
                     perf("script", "-D", "-i", out))


def test_a_failed_write_leaves_the_old_file(log, out):
    out.write_text("precious")
    done = perfbuf("save", mce_image().write(mce(0)).save(log), "-o", out, status=1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)))
    assert f"{out}: File too large" in done.stderr
    assert out.read_text() == "precious" and os.listdir(out.parent) == [out.name]


def test_only_a_file_or_an_earlier_save_is_replaced(log, out):
    mce_image().save(log)
    (out / "kcore_dir").mkdir(parents=True)
    for name in "data", "kcore_dir/kcore", "kcore_dir/notes":
        (out / name).write_text("old")
    os.mkfifo(out.parent / "fifo")
    for path in out, out.parent / "fifo", out.parent:
        assert "it exists" in perfbuf("save", log, "-o", path, status=1).stderr
    assert "No such file" in perfbuf("save", log, "-o", out / "no/such", status=1).stderr
    (out / "kcore_dir/notes").unlink()
    perfbuf("save", log, "-o", out)
    assert out.is_file() and sorted(os.listdir(out.parent)) == ["fifo", out.name]


def test_a_full_trace_ends_with_a_packet_that_stands_alone(log, out):
    """Each group is packets that mean something only together."""
    address = bytes(range(1, 7))
    groups = [b"\x06", b"\x6d" + address, b"\x3d\x11\x22" + b"\x59\x07" + b"\x4d" + address[:4],
              b"\x99\x01" + b"\x71" + address,
              psb(2 * SECOND)[:-2] + b"\x7d" + address + b"\x02\x23"]
    start, ring = psb(SECOND), b"".join(groups)
    for cut in range(1, len(ring) + 1):
        stream = (start + ring)[:len(start) + cut]
        image.pt_image((start + ring).ljust(image.PAGE, b"\0"), aux_head=len(stream),
                       keep_oldest=True).save(log)
        perfbuf("save", log, "-o", out)
        whole = max(size for count in range(len(groups) + 1)
                    if (size := len(b"".join(groups[:count]))) <= cut)
        assert saved_aux(out)[0].rstrip(b"\0") == start + ring[:whole], cut
