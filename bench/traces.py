# SPDX-License-Identifier: GPL-2.0
"""The perfbuf command on the host, with traces of a real kernel that a guest has recorded."""

import shutil
import struct
import tempfile
import zlib
from pathlib import Path

from bench.host import Bench, Job, expect, prints
from bench.host_logs import PAGE
from bench.table import Row
from rig.base.common import BUILD, say
from rig.vm.guest import Guest

MANY_CPUS = 256
# With time counted in instructions, timing packets get about their real share of a trace.
OWN_TIME = ["-icount", "shift=4"]
WORK = "taskset -c {cpu} ls -lR /usr/include/linux /sys/devices /proc/sys >/dev/null"
# Offsets in a control page, in a descriptor and in a record of the log of faults
HEAD, DATA_SIZE, DESC_OFFSET, RESERVE = 1024, 1048, 2072, 2112
CPU_IN_DESC, CPU_IN_NOTE, CRC_AND_SEQ = 16, (24, 64), 44


def _record(directory: Path, megabytes: int) -> Path:
    """A full ring of one CPU. perf.data and the kernel's text are beside it, as in an archive."""
    with Guest(smp=1, qemu_args=OWN_TIME, timeout=900) as guest:
        guest.run(f"perfbuf start pt --size {megabytes}M && {WORK.format(cpu=0)}; perfbuf stop pt "
                  "&& cp -r /sys/fs/perf/pt /share && perfbuf save pt -o /share/pt.data",
                  timeout=800)
        return Path(shutil.copytree(guest.share, directory / f"{megabytes}M")) / "pt"


def _is_full(megabytes: int, log: Path) -> None:
    size = (log.with_suffix(".data") / "data").stat().st_size
    expect("MiB of trace saved", min(size / 0.95 // (1 << 20), megabytes), megabytes)


def _at_least(count: int, word: bytes, path: Path) -> None:
    with path.open("rb") as lines:
        found = sum(word in line for line in lines)
    expect(f"lines with {word.decode()}, up to {count}", min(found, count), count)


def timeline(bench: Bench) -> list[Row]:
    logs = {megabytes: _record(bench.directory, megabytes) for megabytes in (8, 1)}
    for megabytes, log in logs.items():
        _is_full(megabytes, log)
    script = f"perf script -i {logs[8]}.data --itrace=b -F comm,tid,time,ip,sym,addr"
    ours, smaller, theirs = bench.race(
        *(Job([bench.perfbuf, "save", log, "--format", "timeline", "-o", bench.out],
              lambda path: _at_least(100, b'"kmem_cache_free"', path)) for log in logs.values()),
        Job(["sh", "-c", f"{script} | grep -c kmem_cache_free"],
            lambda path: expect("perf has symbols", int(path.read_text()) > 100, True)), rounds=1)
    work = "8 MiB of trace as a timeline"
    return [Row(f"{work}: CPU time", ours.cpu, "ms", "`perf script`", theirs.cpu, target=0.33),
            Row(f"{work}: memory", ours.memory, "MiB", "1 MiB", smaller.memory, target=1.1)]


def _crash(directory: Path) -> Path:
    """The archived logs of a panic on CPU 0, after both CPUs have filled their rings."""
    with Guest(append="perfbuf.mem=16M@0x10000000 perfbuf.pt=1M panic=-1", qemu_args=OWN_TIME,
               allow=["not syncing: sysrq"], timeout=900) as guest:
        guest.run(f"{WORK.format(cpu=1)}; {WORK.format(cpu=0)}; true", timeout=600)
        guest.start("taskset -c 0 sh -c 'echo c >/proc/sysrq-trigger'")
        guest.wait_ready()
        guest.run("perfbuf archive /share/archive", timeout=600)
        boot, = (log.parent for log in guest.share.glob("archive/*/pt"))
        return Path(shutil.copytree(boot, directory / "few" / boot.name))


def _word(image: bytearray, at: int) -> int:
    return int(struct.unpack_from("<Q", image, at)[0])


def _multiply_traces(log: Path) -> None:
    for path in sorted(log.glob("cpu1*")):
        image = bytearray(path.read_bytes())
        for cpu in range(2, MANY_CPUS):
            struct.pack_into("<i", image, _word(image, DESC_OFFSET) + CPU_IN_DESC, cpu)
            path.with_stem(f"cpu{cpu}").write_bytes(image)


def _multiply_note(path: Path) -> None:
    """Its ring has one record. The kernel makes it 2 KiB for each CPU."""
    image = bytearray(path.read_bytes())
    end = _word(image, DESC_OFFSET)
    note, notes = image[end - _word(image, RESERVE):end], b""
    for cpu in range(1, MANY_CPUS):
        for at in CPU_IN_NOTE:
            struct.pack_into("<i", note, at, cpu)
        struct.pack_into("<IQ", note, CRC_AND_SEQ, 0, cpu - 1)
        struct.pack_into("<I", note, CRC_AND_SEQ, zlib.crc32(note))
        notes = bytes(note) + notes
    size = MANY_CPUS << 11
    for at, value in {HEAD: -len(notes), DATA_SIZE: size, DESC_OFFSET: PAGE + size,
                      RESERVE: len(notes), RESERVE + 8: MANY_CPUS - 1}.items():
        struct.pack_into("<q", image, at, value)
    path.write_bytes(image[:PAGE] + notes.rjust(size, b"\0") + image[end:])


def crash(bench: Bench) -> list[Row]:
    """The further CPUs are copies of CPU 1."""
    boot = _crash(bench.directory)
    noted, silent = (Path(shutil.copytree(boot, bench.directory / name / boot.name))
                     for name in ("noted", "silent"))
    for each in noted, silent:
        _multiply_traces(each / "pt")
    _multiply_note(noted / "faults/cpus")
    all_there = prints(b"-%d: " % (MANY_CPUS - 1), 1)
    many, unnoted, few = bench.race(
        *(Job([bench.perfbuf, "show", each], all_there) for each in (noted, silent)),
        Job([bench.perfbuf, "show", boot], prints(b"verdict: a panic on cpu 0", 1)), rounds=3)
    work = f"`perfbuf show`, a crash of {MANY_CPUS} CPUs"
    return [Row(f"{work}: CPU time", many.cpu, "ms", "2 CPUs", few.cpu, target=15),
            Row("The same: memory", many.memory, "MiB", "2 CPUs", few.memory),
            Row("The same if none says where it was: CPU time", unnoted.cpu, "ms", "2 CPUs",
                few.cpu)]


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-") as directory:
        bench, result = Bench((BUILD / "perfbuf").resolve(), Path(directory)), []
        for measure in timeline, crash:
            say(f"  traces: {measure.__name__}")
            result += measure(bench)
        return result
