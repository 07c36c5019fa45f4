# SPDX-License-Identifier: GPL-2.0
"""perfbuf.mem=: the ways to the next boot, and what that boot makes of damaged RAM."""

import random
import re
import struct

import pytest

import crash
import mcelog
import surviving
from crash import LAST_BOOT, PAGE, ROOT, START, Machine
from mcelog import RECORD_SIZE, expected, registers
from rig.vm import mce

pytestmark = pytest.mark.surviving_ram
STRESS = pytest.mark.stress
ERRORS = [(mce.INTEL_CORRECTED, 0), (mce.AMD_CORRECTED, 0), (mce.INTEL_CORRECTED, 1)]
NONE = f"no logs of the last boot at {START:#018x}: "
EMPTY = "the memory holds none; it is new, has moved or was cleared"
# Three for each CPU in mce and in pt, and two in the detached log. ras has six, and faults three.
BUFFERS = 2 * (3 + 3 + 2) + 6 + 3


def last_boot_errors(machine):
    return registers(crash.parse(machine.run("perfbuf show last-boot/mce --json").stdout))


def assert_records_afresh(machine):
    assert mcelog.show(machine) == []
    machine.log_errors([(mce.INTEL_CORRECTED, 0)])
    assert registers(mcelog.show(machine)) == [expected(mce.INTEL_CORRECTED)]


def used_pages(machine):
    total, free = machine.run(f"stat -f -c '%b %f' {ROOT}").stdout.split()
    return int(total) - int(free)


@pytest.fixture(scope="module")
def machine():
    with Machine() as machine:
        yield machine


@pytest.fixture(scope="module")
def region(machine):
    """The surviving RAM of a first boot, as a reset with no warning finds it."""
    assert machine.messages() == [NONE + EMPTY]
    machine.log_errors(ERRORS)
    machine.run(f"perf-patched record --detach kept --survive {crash.MARKS}")
    machine.run(f"perf-patched record --detach plain {crash.MARKS}")
    machine.mark("mark-kept")
    machine.monitor("stop")
    return bytes(machine.region())


def test_a_reset_with_no_warning(machine, region):
    machine.boot_with(region)
    assert machine.messages() == [f"{BUFFERS} buffers of the last boot at {START:#018x}"]
    assert last_boot_errors(machine) == [expected(*each) for each in ERRORS]
    assert machine.run(f"ls {LAST_BOOT}").stdout.split() == ["faults", "kept", "mce", "pt", "ras"]
    assert crash.marks(machine.copy() / "kept") == ["mark-kept"]
    assert_records_afresh(machine)

    refused = machine.run(f"cat {LAST_BOOT}/pt/cpu0", uid=1000, check=False)
    assert "Permission denied" in refused.stderr
    for verb, log in ("stop", "/mce"), ("start", "/mce"), ("stop", ""):
        refused = machine.run(f"perfbuf {verb} last-boot{log}", check=False)
        assert (refused.status, refused.stderr) == (
            1, f"perfbuf: {LAST_BOOT}{log}: it is of the last boot, and does not record\n")

    # Removal frees the copy.
    sizes = machine.run(f"stat -c %s {LAST_BOOT}/*/*").stdout.split()
    left = used_pages(machine) - sum(map(int, sizes)) // PAGE
    machine.run(f"rm -r {LAST_BOOT}")
    mcelog.wait_until(machine, f"[ $(($(stat -f -c %b-%f {ROOT}))) -le {left} ]")
    assert machine.run(f"ls {ROOT}").stdout.split() == ["faults", "mce", "pt", "ras"]

    # A log that does not fit is refused, and one that is removed gives its room back.
    record = "perf-patched record --detach big --survive -a -e page-faults -m"
    before = surviving.slots(machine.region())
    assert "perfbuf.mem=" in machine.run(f"{record} 16M", check=False).stderr
    for _ in range(2):
        machine.run(f"{record} 4M && rm -r {ROOT}/big")
    assert surviving.slots(machine.region()) == before


def test_damage_costs_only_what_is_damaged(machine, region):
    damaged, slots = bytearray(region), surviving.slots(region)
    # The first record of CPU 0.
    ring = slots["mce/cpu0"]
    damaged[ring.data + ring.data_size - RECORD_SIZE + 80] ^= 1
    # A flipped bit, a slot that is gone, and one whose checksum covers a lie.
    damaged[slots["pt/cpu0"].at + surviving.SLOT_PATH + 2] ^= 1
    damaged[slots["kept/cpu0.tasks"].at] ^= 1
    struct.pack_into("<I", damaged, slots["mce/cpu1.ip"].at + surviving.SLOT_NR_DATA, 1 << 16)
    surviving.seal(damaged, slots["mce/cpu1.ip"].at)
    # A control page, which only the reader looks into.
    damaged[slots["kept/cpu1.tasks"].control + 2048] ^= 1

    machine.boot_with(damaged)
    assert machine.messages() == [f"{BUFFERS - 3} buffers of the last boot at {START:#018x}; "
                                  "3 more are damaged or lost"]
    copy = machine.copy()
    assert {str(path.relative_to(copy)) for path in copy.glob("*/*")} == set(slots) - {
        "kept/cpu0.tasks", "mce/cpu1.ip"}
    # The last of those had no record. The trace has a stand-in.
    assert [(item["buffer"], item["cause"]) for item in crash.objects(
        "show", copy / "pt", "--last", "0", kind="lost")] == [("cpu0", "did not survive")]

    items = crash.parse(machine.run("perfbuf show last-boot/mce --json").stdout)
    assert registers(items) == [expected(*each) for each in ERRORS[1:]]
    assert [(item["buffer"], item["count"]) for item in items if item["type"] == "damaged"] == [
        ("cpu0", 1)]
    assert list(crash.Trace.of(copy / "pt", *crash.code()).entered) == [1]

    done = machine.run("perfbuf show last-boot/kept", check=False)
    assert done.status == 1 and "cpu1.tasks" in done.stderr and "mark-kept" in done.stdout


def noise(region):
    region[:] = random.Random(5).randbytes(len(region))


def flip_header(region):
    region[surviving.SIZE + 2] ^= 1


def move_down(region):
    """As when reserve_mem= lands one page higher: the header is in front of the region."""
    del region[:PAGE]


def move_whole(region):
    struct.pack_into("<Q", region, surviving.START, 2 * START)
    surviving.seal(region)


def next_version(region):
    region[surviving.VERSION] += 1
    surviving.seal(region)


@pytest.mark.parametrize("spoil, reason", [
    (noise, EMPTY),
    pytest.param(flip_header, "the header is damaged", marks=STRESS),
    pytest.param(move_down, EMPTY, marks=STRESS),
    pytest.param(move_whole, "the memory has moved", marks=STRESS),
    pytest.param(next_version, "the format is unknown", marks=STRESS),
], ids=lambda value: getattr(value, "__name__", ""))
def test_ram_that_cannot_be_used_gives_one_line_and_a_normal_boot(machine, region, spoil, reason):
    spoiled = bytearray(region)
    spoil(spoiled)
    machine.boot_with(spoiled)
    assert machine.messages() == [NONE + reason]
    assert_records_afresh(machine)
    assert machine.run(f"ls {ROOT}").stdout.split() == ["faults", "mce", "pt", "ras"]


def kexec(machine, options, append):
    machine.run(f"kexec {options} -l /rig/bzImage --initrd=/rig/initrd "
                f"--append=\"$(cat /proc/cmdline) {append}\"")
    machine.start("kexec -e")
    machine.wait_ready()


@STRESS
@pytest.mark.parametrize("call", ["--kexec-file-syscall", "--kexec-syscall"])
def test_kexec_into_a_kernel_with_fewer_cpus_and_smaller_logs(machine, region, call):
    machine.boot_with(b"")
    machine.log_errors(ERRORS)
    kexec(machine, call, "nr_cpus=1 perfbuf.mce=16K")
    assert last_boot_errors(machine) == [expected(*each) for each in ERRORS]
    assert_records_afresh(machine)
    assert {name: slot.data_size for name, slot in surviving.slots(machine.region()).items()
            if name in ("mce/cpu0", "mce/cpu1")} == {"mce/cpu0": 16 << 10}
    trace = machine.trace()
    assert any("perf_reboot" in names for names in trace.entered.values())


def test_a_reserve_mem_region():
    """In a small guest the firmware uses the top of RAM, and KASLR can move the region."""
    with Machine(append="reserve_mem=4M:4096:logs perfbuf.mem=logs nokaslr mce=nobootlog",
                 cpu=mcelog.AMD, mem=3072) as machine:
        machine.log_errors(ERRORS)
        machine.crash("panic", 0)
        machine.reset()
        assert last_boot_errors(machine) == [expected(*each) for each in ERRORS]
        message, = machine.messages()
        assert re.fullmatch("15 buffers of the last boot at 0x00000001[0-9a-f]{8}", message)


@pytest.mark.parametrize("value, reason", [
    ("nosuch", "no reserve_mem= region has that name"),
    *(pytest.param(*each, marks=STRESS) for each in [
        ("16M", "not SIZE@ADDRESS"),
        ("16M@", "not SIZE@ADDRESS"),
        ("16M@0x10000000,x", "not SIZE@ADDRESS"),
        ("16M@0x10000100", "not aligned to pages"),
        ("4K@0x10000000", "bad size"),
        ("16M@0xffffffffff800000", "bad size"),
        ("16M@0x40000000", "not RAM that is free"),
        ("16M@0x1000000", "the boot loader has put the kernel or the initrd there"),
    ])])
def test_a_bad_value_is_named_and_ignored(value, reason):
    with Machine(append=f"perfbuf.mem={value} nokaslr", smp=1) as machine:
        assert machine.messages() == [f"perfbuf.mem={value} ignored: {reason}"]
        assert_records_afresh(machine)
        refused = machine.run(f"perf-patched record --detach kept --survive {crash.MARKS}",
                              check=False)
        assert refused.status and "perfbuf.mem=" in refused.stderr
