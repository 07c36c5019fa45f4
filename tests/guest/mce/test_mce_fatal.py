# SPDX-License-Identifier: GPL-2.0
"""The error that the kernel panics over is in the log, as the dead guest's RAM shows."""

import mmap
import struct
import zlib

import pytest

from mcelog import AMD, INTEL, RECORD_SIZE
from rig.vm import mce
from rig.vm.guest import Guest

MEGABYTES, PAGE = 192, 4096
PANIC = r"Kernel panic - not syncing: Fatal (local )?machine check"
MAGIC, CONTROL_OFFSET, CRASHED = b"\x89PERFBUF", 2048, 1 << 6
FATAL, IP_APART, PANIC_SEVERITY = 1 << 1, 1 << 3, 7


def occurrences(memory, text):
    at = -1
    while (at := memory.find(text, at + 1)) >= 0:
        yield at


def logged(memory, error):
    """(flags, severity, bank) of each record of the error in a ring that held nothing before."""
    start_of_mce, crc = 72, slice(44, 48)
    for at in occurrences(memory, struct.pack("<3Q", error.status, error.misc, error.addr)):
        at -= start_of_mce
        record = bytearray(memory[at:at + RECORD_SIZE])
        stored, record[crc] = int.from_bytes(record[crc], "little"), bytes(4)
        # Rings fill from the end of a page. This leaves out the copy on the writer's stack.
        if stored == zlib.crc32(record) and -at % PAGE in (RECORD_SIZE, 2 * RECORD_SIZE):
            yield struct.unpack_from("<64xI62xB6xB", record)


def buffers(memory):
    """(state, bytes published) of each buffer."""
    for at in occurrences(memory, MAGIC):
        if at % PAGE == CONTROL_OFFSET:
            head, = struct.unpack_from("<q", memory, at - CONTROL_OFFSET + 1024)
            yield struct.unpack_from("<I", memory, at + 16)[0], -head


@pytest.mark.parametrize("model", [INTEL, AMD])
def test_a_fatal_error_is_logged_once_before_the_panic(model):
    """Intel panics after all CPUs have logged their banks, and AMD before any has."""
    error = mce.AMD_FATAL
    allow = [PANIC, *mce.WHILE_WAITING_FOR_PANIC] if model == INTEL else [PANIC]
    with Guest(cpu=model, mem=MEGABYTES, allow=allow,
               append="perfbuf.ras=off perfbuf.faults=off") as guest:
        mce.raise_exception(guest, error, broadcast=model == INTEL)
        guest.wait_console(PANIC)
        path = guest.directory / "ram"
        assert not guest.monitor(f'pmemsave 0 {MEGABYTES << 20} "{path}"')
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as memory:
            path.unlink()
            assert list(logged(memory, error)) == [(FATAL | IP_APART, PANIC_SEVERITY, error.bank)]
            # Three rings a CPU. The error is in one, and the interrupted address in another.
            # A broadcast leaves a filler in a bank of the other CPU.
            other = (0, 64, RECORD_SIZE) if model == INTEL else (0, 0, 0)
            assert sorted(buffers(memory)) == [
                (CRASHED, size) for size in sorted((0, 64, RECORD_SIZE, *other))]
