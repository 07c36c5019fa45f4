# SPDX-License-Identifier: GPL-2.0
"""The perfbuf command on the host. Alone: python3 -m bench.host [PERFBUF]"""

import mmap
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.host_archive import write_archive
from bench.host_logs import RECORD_SIZE, Log, write_traces
from bench.table import Row, render
from rig.base.common import BUILD, RigError, say

ROUNDS, SECONDS, OUTPUT_MAX = 5, 300, 2 << 30
GIB, MILLION = 1 << 30, 1_000_000
SAMPLE, AUXTRACE = 9, 71

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    """Milliseconds on the clock and of all CPUs, and the most MiB that were resident."""

    wall: float
    cpu: float
    memory: float


@dataclass(frozen=True)
class Job:
    """check is given the output of the first run: what it printed, or else the file OUT."""

    command: Command
    check: Callable[[Path], None]


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RigError(f"{what}: {found}, and not {wanted}")


def prints(word: bytes, count: int) -> Callable[[Path], None]:
    def check(path: Path) -> None:
        with path.open("rb") as lines:
            expect(f"lines with {word.decode()}", sum(word in line for line in lines), count)

    return check


def _holds(samples: int, trace: int = 0) -> Callable[[Path], None]:
    def check(path: Path) -> None:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            at, length = struct.unpack_from("<QQ", data, 40)
            end, found, traced = at + length, 0, 0
            header = struct.Struct("<I2xHQ").unpack_from
            while at < end:
                kind, size, first = header(data, at)
                found += kind == SAMPLE
                at += size
                if kind == AUXTRACE:
                    traced += first
                    at += first
        expect("samples and bytes of trace saved", (found, traced), (samples, trace))

    return check


def _size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.iterdir())


class Bench:
    def __init__(self, perfbuf: Path, directory: Path) -> None:
        self.perfbuf, self.directory = perfbuf, directory
        self.out, self.printed = directory / "out", directory / "printed"

    def _run(self, job: Job, check: bool) -> Cost:
        """A child inherits the peak memory of its parent, so time(1) stands in between."""
        peak = self.directory / "peak"
        with open(self.printed if check else os.devnull, "wb") as output:
            start = time.perf_counter()
            child = subprocess.Popen(
                [*(["prlimit", f"--fsize={OUTPUT_MAX}", "/usr/bin/time", "-f%M", f"-o{peak}"]
                   if check else []), *job.command],
                stdin=subprocess.DEVNULL, stdout=output, process_group=0,
                env={"PATH": "/usr/bin:/bin", "PERF_CONFIG": os.devnull})
            signal.signal(signal.SIGALRM, lambda *_: os.killpg(child.pid, signal.SIGKILL))
            signal.alarm(SECONDS)
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
            signal.alarm(0)
        child.returncode = os.waitstatus_to_exitcode(status)
        expect(f"the status of {' '.join(map(str, job.command))}", child.returncode, 0)
        if check:
            job.check(self.out if self.out.exists() else self.printed)
        if self.out.is_dir():
            shutil.rmtree(self.out)
        self.out.unlink(missing_ok=True)
        self.printed.unlink(missing_ok=True)
        return Cost(wall * 1000, (usage.ru_utime + usage.ru_stime) * 1000,
                    int(peak.read_text()) / 1024)

    def race(self, *jobs: Job, rounds: int = ROUNDS) -> list[Cost]:
        """A run that is checked, and then the best of some, taking turns."""
        peaks = [self._run(job, check=True).memory for job in jobs]
        runs = [[self._run(job, check=False) for job in jobs] for _ in range(rounds)]
        return [Cost(min(cost.wall for cost in costs), min(cost.cpu for cost in costs), peak)
                for costs, peak in zip(zip(*runs), peaks)]

    def _save_beside_cp(self, what: str, log: Path, check: Callable[[Path], None]) -> list[Row]:
        os.sync()
        ours, theirs = self.race(
            Job([self.perfbuf, "save", log, "-o", self.out], check),
            Job(["cp", "-r", log, self.out],
                lambda copy: expect("bytes copied", _size(copy), _size(log))))
        shutil.rmtree(log)
        work = f"`perfbuf save`, 1 GiB of {what}"
        return [Row(work, ours.wall, "ms", "`cp`", theirs.wall, target=1.5),
                Row(f"{work}: CPU time", ours.cpu, "ms", "`cp`", theirs.cpu),
                Row(f"{work}: memory", ours.memory, "MiB", limit=64)]

    def save(self) -> list[Row]:
        log, path = Log(8, GIB // 8 // RECORD_SIZE), self.directory / "log"
        return [*self._save_beside_cp("records", log.write(path), _holds(log.records)),
                *self._save_beside_cp("trace", write_traces(path, 8, GIB // 8), _holds(0, GIB))]

    def show(self) -> list[Row]:
        log, saved = Log(8, MILLION // 8).write(self.directory / "log"), self.directory / "saved"
        subprocess.run([self.perfbuf, "save", log, "-o", saved], check=True, timeout=SECONDS)
        check = prints(b"next_prio=120", MILLION)
        ours, theirs = self.race(Job([self.perfbuf, "show", log], check),
                                 Job(["perf", "script", "-i", saved], check))
        shutil.rmtree(log)
        work = "`perfbuf show`, 1,000,000 records"
        return [Row(work, ours.wall, "ms", "`perf script`", theirs.wall, target=0.5),
                Row(f"{work}: CPU time", ours.cpu, "ms", "`perf script`", theirs.cpu)]

    def health(self) -> list[Row]:
        errors = MILLION // 10
        archive = write_archive(self.directory / "archive", errors)

        def check(path: Path) -> None:
            counts = re.findall(r'severity="corrected"} (\d+)', path.read_text())
            expect("DIMMs and their errors", (len(counts), sum(map(int, counts))), (4, errors))

        cost, = self.race(Job([self.perfbuf, "health", archive, "--prometheus"], check))
        shutil.rmtree(archive)
        work = "`perfbuf health`, a year's 100,000 errors"
        return [Row(work, cost.wall, "ms", limit=1000), Row(f"{work}: memory", cost.memory, "MiB")]

    def _verbs(self, root: Path, log: Log, logs: int) -> list[Job]:
        """show takes all the logs of a directory called last-boot, and save takes one."""
        root /= "last-boot"
        for number in range(logs):
            log.write(root / f"log{number}")
        return [
            Job([self.perfbuf, "list", root, "--json"],
                prints(b'"records":%d,' % log.records, logs)),
            Job([self.perfbuf, "show", root], prints(b"next_prio=120", logs * log.records)),
            Job([self.perfbuf, "save", root, "--log", "log0", "-o", self.out],
                _holds(log.records))]

    def growth(self) -> list[Row]:
        cpus, each, logs = 32, 1000, 2
        sizes = {"": (Log(cpus, each), logs), "CPUs": (Log(10 * cpus, each), logs),
                 "logs": (Log(cpus, each), 10 * logs), "records": (Log(cpus, 10 * each), logs)}
        costs = {what: self.race(*self._verbs(self.directory / f"more{what}", *size))
                 for what, size in sizes.items()}
        base = costs.pop("")
        return [Row(f"`perfbuf {verb}`, 10x the {what}: CPU time", grown[index].cpu, "ms",
                    f"{logs} logs x {cpus} CPUs x {each:,} records", base[index].cpu)
                for index, verb in enumerate(["list", "show", "save"])
                for what, grown in costs.items()]


def rows(perfbuf: Path = BUILD / "perfbuf") -> list[Row]:
    """It takes 2 GiB below build/ for a while."""
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-") as directory:
        bench, result = Bench(perfbuf.resolve(), Path(directory)), []
        for measure in bench.save, bench.show, bench.health, bench.growth:
            say(f"  host: {measure.__name__}")
            result += measure()
        return result


if __name__ == "__main__":
    try:
        say(render(rows(*map(Path, sys.argv[1:2]))))
    except (RigError, OSError) as error:
        sys.exit(f"error: {error}")
