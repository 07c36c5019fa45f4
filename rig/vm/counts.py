# SPDX-License-Identifier: GPL-2.0
"""The kernel's gcov counts, taken from a guest's RAM, so that a dead kernel gives them too.

The structures are those of kernel/gcov/gcc_4_7.c, for GCC 12 and later on x86-64.
"""

import functools
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

# A guest's command that prints the physical address of its kernel, in hexadecimal.
WHERE = "sed -n 's/-.* : Kernel code$//p' /proc/iomem"
START_KERNEL_MAP = 0xffffffff80000000
MAGIC, TAG_FUNCTION, TAG_ARCS = 0x67636461, 0x01000000, 0x01a10000


@functools.cache
def _offsets(vmlinux: Path) -> dict[str, int]:
    lines = subprocess.check_output(["nm", "--defined-only", vmlinux], text=True).splitlines()
    addresses = {name: int(address, 16) for address, _, name in map(str.split, lines)}
    return {name: addresses[name] - addresses["_text"]
            for name in ("_end", "phys_base", "gcov_info_head")}


class _Image:
    """A copy of the kernel from _text to _end, read by its own addresses."""

    def __init__(self, data: bytes, physical: int, offsets: dict[str, int]) -> None:
        self._data = data
        phys_base, = struct.unpack_from("<q", data, offsets["phys_base"])
        self.text = START_KERNEL_MAP + physical - phys_base

    def read(self, layout: str, address: int) -> tuple[int, ...]:
        return struct.unpack_from(layout, self._data, address - self.text)

    def string(self, address: int) -> str:
        start = address - self.text
        return self._data[start:self._data.index(0, start)].decode()


def _functions(image: _Image, merges: int) -> Iterator[bytes]:
    """How many merge functions there are depends on GCC. Only the first, for arcs, is set."""
    after = merges + 8
    while not image.read("<Q", after)[0]:
        after += 8
    count, functions = image.read("<I4xQ", after)
    for function in image.read(f"<{count}Q", functions):
        ident, line_sum, graph_sum, arcs, values = image.read("<8xIII4xI4xQ", function)
        yield struct.pack(f"<7I{arcs}Q", TAG_FUNCTION, 12, ident, line_sum, graph_sum,
                          TAG_ARCS, 8 * arcs, *image.read(f"<{arcs}Q", values))


def save(monitor: Callable[[str], str], vmlinux: Path, physical: int, directory: Path) -> None:
    """Write the .gcda files that the kernel at an address would show in debugfs."""
    offsets = _offsets(vmlinux)
    with tempfile.NamedTemporaryFile() as copy:
        monitor(f'pmemsave {physical} {offsets["_end"]} "{copy.name}"')
        image = _Image(Path(copy.name).read_bytes(), physical, offsets)
    info, = image.read("<Q", image.text + offsets["gcov_info_head"])
    while info:
        version, following, stamp, name = image.read("<I4xQI4xQ", info)
        path = directory / image.string(name).lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(struct.pack("<4I", MAGIC, version, stamp, 0)
                         + b"".join(_functions(image, info + 32)))
        info = following
