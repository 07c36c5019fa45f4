# SPDX-License-Identifier: GPL-2.0
"""Resets at random moments, under load. See docs/stress.md."""

import re
import shutil
import struct
import time
from collections import Counter

import pytest

import crash
import image
import stress
from mcelog import RECORD_SIZE

pytestmark = [pytest.mark.stress, pytest.mark.surviving_ram]

GOLDEN_RATIO, NUMBERED_SIZE, KEPT_RECORDS = 0x61c8864680b583eb, 72, 10  # as in the program
BATCH = 1024  # of a busy ring's flushes


def unsure(path):
    """The bytes that were being written at the reset, or that may not have been flushed."""
    page = path.read_bytes()
    head, reserve = (struct.unpack_from("<Q", page, at)[0]
                     for at in (image.DATA_HEAD, image.DATA_RESERVE))
    return reserve - -head % 2**64


def numbers_in(path):
    """Only the newest records may be missing, a batch at most, and then that is shown."""
    assert 0 <= unsure(path) <= BATCH + 2 * NUMBERED_SIZE
    items, found = crash.objects("show", path), []
    kinds = [item["type"] for item in items if item["type"] in ("sample", "damaged")]
    assert kinds == ["sample"] * kinds.count("sample") + ["damaged"] * bool(unsure(path))
    for item in items:
        if item["type"] == "sample":
            check, number = (int(str(item["fields"][name]), 0) % 2**64 for name in ("which", "who"))
            assert check == (number + 1) * GOLDEN_RATIO % 2**64, item
            found.append(number)
    return found


def assert_newest(numbers, first, seen, path, record_size):
    """They are in a row, reach what was seen, and fill what is sure of the ring."""
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    assert first <= numbers[0] and seen - 1 <= numbers[-1] < first + (1 << 32)
    ring, = struct.unpack_from("<Q", path.read_bytes(), image.DATA_SIZE)
    assert numbers[0] == first or len(numbers) >= (ring - unsure(path)) // record_size


def check_last_boot(machine, first, progress, counts):
    *written, error, kept = progress
    message, = machine.messages()
    assert (match := re.fullmatch(r"\d+ buffers of the last boot at \w+(?:; (\d+) more .*)?",
                                  message)), message
    lost = int(match[1] or 0)
    # Only the buffer that is being named, renamed or removed has a slot that changes.
    assert lost <= 1

    machine.mount()
    machine.run(f"cd {crash.LAST_BOOT} && mkdir /share/found && cp -r resets mce/cpu0 /share/found")
    found = machine.share / "found"
    for cpu, seen in enumerate(written):
        path = found / f"resets/writer{cpu}"
        flushed = seen - unsure(path) // NUMBERED_SIZE
        assert_newest(numbers := numbers_in(path), first, flushed, path, NUMBERED_SIZE)
        counts.update({"records": len(numbers), "rings cut short": bool(unsure(path))})

    # A machine check that was cut short is salvaged if it is whole, and else counted.
    items = crash.objects("show", found / "cpu0")
    cut = [item.get("count", 1) for item in items
           if item["type"] == "damaged" or item.get("salvaged")]
    assert (unsure(found / "cpu0"), cut) in ((0, []), (RECORD_SIZE, [1]))
    addresses = [int(item["addr"], 16) for item in items if item["type"] == "mce"]
    assert_newest(addresses, first, error, found / "cpu0", RECORD_SIZE)
    counts.update({"machine checks": len(addresses), "buffers reported lost": lost})

    paths = list(found.glob(f"resets/*.{kept - 1}"))
    assert len(paths) == 1 or lost and not paths
    for path in paths:
        start, numbers = first + (kept - 1) * KEPT_RECORDS, numbers_in(path)
        assert KEPT_RECORDS <= len(numbers) <= 2 * KEPT_RECORDS
        assert numbers == list(range(start, start + len(numbers)))
    shutil.rmtree(found)


def test_resets(budget):
    counts = Counter()
    with crash.Machine(append=f"{crash.REGION} mce=nobootlog",
                       timeout=stress.lifetime(budget)) as machine:
        machine.mount()
        for number in budget.rounds(200):
            first = (number + 1) << 32
            at = int(machine.run(f"stress_resets {first}").stdout)
            deadline = time.monotonic() + 300
            while not all(struct.unpack_from("<4Q", machine.ram, at)):
                assert time.monotonic() < deadline, machine.console()[-2000:]
                time.sleep(0.01)
            time.sleep(budget.random.uniform(0, 0.3))

            machine.monitor("stop")
            progress = struct.unpack_from("<4Q", machine.ram, at)
            machine.reset()
            machine.resume()
            check_last_boot(machine, first, progress, counts)
            counts["resets"] += 1
    budget.report(", ".join(f"{count:,} {name}" for name, count in reversed(counts.items())))
