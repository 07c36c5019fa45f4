# SPDX-License-Identifier: GPL-2.0
"""Seeded mutations of what the kernel parses: surviving RAM, and ioctls. See docs/stress.md."""

import re
import struct
import zlib
from collections import Counter

import pytest

import crash
import image
import mcelog
import stress
import surviving
from crash import PAGE, SIZE
from rig.vm import mce
from surviving import SLOT_END, SLOT_PATH

pytestmark = pytest.mark.stress

PAGES, SLOTS_A_BOOT = SIZE // PAGE, 150
SLOT_FIELDS, SLOT_DESC, NR_SLOTS = 12, 64, 64
PATHS = [b"", b"x", b"/", b"//", b"/.", b"/..", b"/../x", b"/a/./b", b"/a/", b"/a//b", b"/a",
         b"/a/b", b"/mce", b"/mce/cpu0", b"/mce/cpu0/x", b"/\n\x1b\xff\"", b"/" + b"n" * 255,
         b"/" + b"n" * 256, b"/d" * 16, b"/e" * 17, b"/f" * 511, b"/" + b"g" * 1023]
CONTROL_FIELDS = [*range(image.DATA_HEAD, image.AUX_SIZE + 8, 8),
                  *range(image.CONTROL, image.CONTROL + 88, 8)]


def mutate_number(random, region, at, form):
    bits = 8 * struct.calcsize(form)
    old, bit = struct.unpack_from(form, region, at)[0], 1 << random.randrange(bits)
    new = random.choice([old ^ bit, bit, bit - 1, -bit, old + 1, old - 1, 2 * old, 0, -1,
                         PAGES - 1, PAGES, PAGES - old, 256, 257, random.randrange(PAGES),
                         random.getrandbits(bits)])
    struct.pack_into(form, region, at, new % (1 << bits))


def add_mutant(random, region, at, original):
    """A copy of a slot at this page, with its own control page and first page of data behind."""
    for page, source in enumerate((original.at, original.control,
                                   original.data + original.data_size - PAGE)):
        region[at + page * PAGE:at + (page + 1) * PAGE] = region[source:source + PAGE]
    struct.pack_into("<3I", region, at + SLOT_FIELDS, at // PAGE + 1, at // PAGE + 2, 1)
    path = f"/mutants/{at // PAGE}".encode()

    for _ in range(random.randint(1, 3)):
        match random.randrange(7):
            case 0 | 1:
                mutate_number(random, region, at + SLOT_FIELDS + 4 * random.randrange(6), "<I")
            case 2:
                mutate_number(random, region, at + SLOT_DESC + 4 * random.randrange(2), "<I")
            case 3:
                path = random.choice(PATHS)
            case 4:
                mutate_number(random, region, at + PAGE + random.choice(CONTROL_FIELDS), "<Q")
            case 5:
                mutate_number(random, region, at + 3 * PAGE - random.randint(1, 3)
                              * mcelog.RECORD_SIZE + 6, "<H")
            case 6:
                region[at + 2 * PAGE:at + 3 * PAGE] = random.randbytes(PAGE)

    region[at + SLOT_PATH:at + SLOT_END] = path.ljust(SLOT_END - SLOT_PATH, b"\0")
    surviving.seal(region, at)
    if not random.randrange(10):
        region[at + random.randrange(SLOT_END)] ^= 1 << random.randrange(8)


def mutate_header(random, region):
    mutate_number(random, region, *random.choice(
        [(surviving.SIZE, "<Q"), (NR_SLOTS, "<I"), (4 * random.randrange(16), "<I")]))
    if random.randrange(4):
        surviving.seal(region)


def described(region, at):
    """The path and the file that a slot stands for; None if it is damaged or leads outside."""
    slot = region[at:at + SLOT_END]
    crc, control, data, nr_data, aux, nr_aux, nr_desc = struct.unpack_from("<7I", slot, 8)
    if slot[:8] != surviving.SLOT_MAGIC or crc != zlib.crc32(slot[12:]) or nr_desc > 256:
        return None
    parts = [(control, 1), (data, nr_data), *[(aux, nr_aux)] * bool(nr_aux),
             *((page, 1) for page in struct.unpack_from(f"<{nr_desc}I", slot, SLOT_DESC))]
    if not all(page and count and page + count <= PAGES for page, count in parts):
        return None
    content = b"".join(region[page * PAGE:(page + count) * PAGE] for page, count in parts[1:])
    return bytes(slot[SLOT_PATH:]).split(b"\0")[0], PAGE + len(content), zlib.adler32(content)


def try_region(machine, region, originals, whole_header):
    """Returns the files that the next boot makes of it."""
    machine.boot_with(region)
    machine.mount()
    files = {(bytes.fromhex(path), int(size), int(adler)) for size, adler, path in map(
        str.split, machine.run("stress_last_boot", timeout=300).stdout.splitlines())}

    # Each is what a sound slot says. Together they take no more than the region.
    assert files <= {described(region, at) for at in range(PAGE, SIZE, PAGE)}
    assert sum(size for _, size, _ in files) <= SIZE

    said = " ".join(machine.messages())
    if whole_header:
        assert {described(region, slot.at) for slot in originals} <= files
        counts = re.fullmatch(r"(\d+) buffers of the last boot at \w+(?:; (\d+) more [a-z ]*?)?"
                              r"(?: (\d+) buffers of the last boot lost for their names)?", said)
        found, lost, unnamed = (int(count or 0) for count in counts.groups())
        assert (found - unnamed, found + lost) == (len(files), len(originals) + SLOTS_A_BOOT)
    else:
        assert "the last boot at" in said

    # The tool may refuse them, but comes to an end. Removal frees all.
    assert machine.run("perfbuf show last-boot/mutants >/dev/null 2>&1", check=False,
                       timeout=300).status in (0, 1)
    machine.run(f"rm -rf {crash.LAST_BOOT}")
    mcelog.wait_until(machine, "stress_balance | grep -q '^0 '")
    return files


@pytest.mark.surviving_ram
def test_mutated_ram(budget):
    counts, latest = Counter(), 0
    with crash.Machine(append=f"{crash.REGION} perfbuf.pt=16K,user", smp=1,
                       timeout=stress.lifetime(budget)) as machine:
        machine.log_errors([(mce.INTEL_CORRECTED, 0)] * 3)
        machine.monitor("stop")
        pristine = machine.region()
        originals = list(surviving.slots(pristine).values())
        for number in budget.rounds(20):
            region, whole_header = pristine.copy(), number % 4 != 3
            # Behind the real ones, which so have the first claim to memory and to their names.
            for at in budget.random.sample(range(SIZE // 4, SIZE - 2 * PAGE, 3 * PAGE),
                                           SLOTS_A_BOOT):
                add_mutant(budget.random, region, at, budget.random.choice(originals))
            struct.pack_into("<I", region, NR_SLOTS, len(originals) + SLOTS_A_BOOT)
            if not whole_header:
                mutate_header(budget.random, region)

            files = try_region(machine, region, originals, whole_header)
            counts.update({"boots": 1, "mutated headers": not whole_header,
                           "mutated slots": SLOTS_A_BOOT, "files read": len(files)})
            latest = max(latest, *map(float, re.findall(r"([\d.]+)\] perfbuf: .* the last boot",
                                                        machine.run("dmesg").stdout)))
    budget.report(f"each region was judged within {latest:.1f} s of its boot")
    budget.report(", ".join(f"{count:,} {name}" for name, count in counts.items()))


def test_mutated_ioctls(budget):
    with stress.Watched(budget, smp=1) as guest:
        guest.start_watching()
        text = guest.run(f"stress_ioctls {budget.seed} {0 if budget.seconds else 20_000} "
                         f"{budget.seconds or 0}", timeout=stress.lifetime(budget)).stdout
        results = {name: count for name, (count,) in stress.table(text)}
        budget.report(f"the slowest round took {results.pop('slowest')} ms")
        budget.report(f"{sum(results.values()):,} calls: "
                      + ", ".join(f"{name} {count:,}" for name, count in results.items()))
        assert {"accepted", "EINVAL", "EFAULT"} <= set(results)
        guest.assert_nothing_is_left()
