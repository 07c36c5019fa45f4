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
SLOT_FIELDS, SLOT_DESC, NR_ENTRIES, NR_SLOTS, ROSTER = 12, 64, 44, 64, 128
ENTRY_SLOT, ENTRY_PATH, ENTRY_END = 16, 64, 128
KEEP = image.CONTROL + 48  # and behind it the age
BOOT_ID = 56  # in the descriptor
FORGOTTEN = "forgotten"
PATHS = [b"", b"x", b"/", b"//", b"/.", b"/..", b"/../x", b"/a/./b", b"/a/", b"/a//b", b"/a",
         b"/a/b", b"/mce", b"/mce/cpu0", b"/mce/cpu0/x", b"/\n\x1b\xff\"", b"/" + b"n" * 255,
         b"/" + b"n" * 256, b"/d" * 16, b"/e" * 17, b"/f" * 511, b"/" + b"g" * 1023]
CONTROL_FIELDS = [*range(image.DATA_HEAD, image.AUX_SIZE + 8, 8),
                  *range(image.CONTROL, image.CONTROL + 96, 8)]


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
        match random.randrange(9):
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
            case 7:
                mutate_number(random, region, at + surviving.MARKS + 8 * random.randrange(4), "<Q")
            case 8:
                struct.pack_into("<II", region, at + PAGE + KEEP, random.choice([0, 1, 2]),
                                 random.choice([0, 1, 2, 2 ** 32 - 1]))
                path = random.choice([b"", b"/last-boot"]) + path + random.choice([b"", b".a.b"])

    struct.pack_into(f"{SLOT_END - SLOT_PATH}s", region, at + SLOT_PATH, path)
    surviving.seal(region, at)
    if not random.randrange(10):
        region[at + random.randrange(SLOT_END)] ^= 1 << random.randrange(8)


def mutate_header(random, region):
    mutate_number(random, region, *random.choice(
        [(surviving.SIZE, "<Q"), (NR_SLOTS, "<I"), (NR_ENTRIES, "<I"),
         (4 * random.randrange(16), "<I")]))
    if random.randrange(4):
        surviving.seal(region)


def mutate_entries(random, region, entries):
    for at in entries:
        match random.randrange(3):
            case 0:
                mutate_number(random, region, at + 4 * random.randrange(ENTRY_PATH // 4), "<I")
            case 1:
                struct.pack_into("<I", region, at + ENTRY_SLOT, random.choice([0, 1, PAGES]))
                struct.pack_into("64s", region, at + ENTRY_PATH,
                                 random.choice([b"/missed/%d" % at, random.choice(PATHS)]))
        struct.pack_into("<I", region, at + 8, zlib.crc32(region[at + 12:at + ENTRY_END]))


def roster(region):
    count, = struct.unpack_from("<I", region, NR_ENTRIES)
    return range(ROSTER, ROSTER + count * ENTRY_END, ENTRY_END)


def string(field):
    return bytes(field).split(b"\0")[0]


def aged(path, age):
    """The name of a buffer that has been kept through that many resets before this one."""
    if not age:
        return path
    directory, _, name = re.sub(rb"^/last-boot/", b"/", path).rpartition(b"/")
    return b"%s/%d.%s" % (directory, (age + 1) % 2 ** 32,
                          name.split(b".", 1)[-1] if age > 1 else name)


def checksum(region, pages):
    """As stress_last_boot has it."""
    content = bytearray()
    for page in pages:
        content += region[page * PAGE:(page + 1) * PAGE]
        content[BOOT_ID - PAGE:BOOT_ID + 16 - PAGE] = bytes(16)
    return zlib.adler32(content)


def described(region, at):
    """The files that a slot can stand for, and FORGOTTEN if it is to have none. Empty if it is
    damaged or leads outside."""
    slot = region[at:at + SLOT_END]
    crc, control, data, nr_data, aux, nr_aux, nr_desc = struct.unpack_from("<7I", slot, 8)
    if slot[:8] != surviving.SLOT_MAGIC or crc != zlib.crc32(slot[12:]) or nr_desc > 256:
        return set()
    desc = struct.unpack_from(f"<{nr_desc}I", slot, SLOT_DESC)
    parts = [(control, 1), (data, nr_data), *[(aux, nr_aux)] * bool(nr_aux),
             *((page, 1) for page in desc)]
    if not all(page and count and page + count <= PAGES for page, count in parts):
        return set()

    path = string(slot[SLOT_PATH:])
    keep, age = struct.unpack_from("<II", region, control * PAGE + KEEP)
    if age and not keep and path.startswith(b"/last-boot/"):
        return {FORGOTTEN}
    # A ring that goes back into the region may lose the front that it has not reached.
    rings = [nr_data, *(nr_data >> n for n in range(1, 12) if keep and nr_data >> n >= 4)]
    return {(aged(path, age), PAGE * (1 + len(pages)), checksum(region, pages))
            for pages in ([*range(data + nr_data - ring, data + nr_data),
                           *range(aux, aux + nr_aux), *desc] for ring in rings)}


def try_region(machine, region, originals, entries, whole_header):
    """Returns the files that the next boot makes of it, and the stand-ins among them. Only the
    roster's entries that are given may get one."""
    machine.boot_with(region)
    machine.mount()
    files = {(bytes.fromhex(path), int(size), int(adler)) for size, adler, path in map(
        str.split, machine.run("stress_last_boot", timeout=300).stdout.splitlines())}

    # Each is what a sound slot says, or stands in for what the roster lists.
    slots = {at: described(region, at) for at in range(PAGE, SIZE, PAGE)}
    stand_ins = files - set().union(*slots.values())
    assert {(path, size) for path, size, _ in stand_ins} <= {
        (string(region[at + ENTRY_PATH:at + ENTRY_END]), 3 * PAGE) for at in entries}
    assert sum(size for _, size, _ in files - stand_ins) <= SIZE

    said = "\n".join(machine.messages())
    if whole_header:
        # A mutant that claims to hold a crash is published first, and can take a name.
        taken = [path + b"/" for at in slots.keys() - {slot.at for slot in originals}
                 for path, _, _ in slots[at] & files]
        for slot in originals:
            real, = slots[slot.at]
            wanted = real[0] + b"/"
            assert real in files or any(path.startswith(wanted) or wanted.startswith(path)
                                        for path in taken)
        found, lost, unnamed = (
            sum(map(int, re.findall(rf"(\d+) {words}", said))) for words in (
                "buffers of the last boot at", "more are damaged", "buffers .* for their names"))
        # A stand-in can be lost for its name too.
        assert 0 <= len(files - stand_ins) - (found - unnamed) <= len(entries)
        uncounted = len(originals) + SLOTS_A_BOOT - found - lost
        assert 0 <= uncounted <= list(slots.values()).count({FORGOTTEN})
    else:
        assert "the last boot at" in said

    # The tool may refuse them, but comes to an end. Removal frees all.
    assert machine.run("perfbuf show last-boot/mutants >/dev/null 2>&1", check=False,
                       timeout=300).status in (0, 1)
    machine.run(f"rm -rf {crash.LAST_BOOT}")
    mcelog.wait_until(machine, "stress_balance | grep -q '^0 '")
    return files, stand_ins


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
            # Behind the real ones, which so have the first claim to memory.
            for at in budget.random.sample(range(SIZE // 4, SIZE - 2 * PAGE, 3 * PAGE),
                                           SLOTS_A_BOOT):
                add_mutant(budget.random, region, at, budget.random.choice(originals))
            struct.pack_into("<I", region, NR_SLOTS, len(originals) + SLOTS_A_BOOT)
            entries = roster(pristine) if number % 2 else []
            mutate_entries(budget.random, region, entries)
            if not whole_header:
                mutate_header(budget.random, region)

            files, stand_ins = try_region(machine, region, originals, entries, whole_header)
            counts.update({"boots": 1, "mutated headers": not whole_header,
                           "mutated slots": SLOTS_A_BOOT, "files read": len(files),
                           "stand-ins": len(stand_ins)})
            latest = max(latest, *map(float, re.findall(r"([\d.]+)\] perfbuf: .* the last boot",
                                                        machine.run("dmesg").stdout)))
    assert counts["stand-ins"] or budget.seconds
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
