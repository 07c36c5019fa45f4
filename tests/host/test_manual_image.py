# SPDX-License-Identifier: GPL-2.0
"""A reader that knows only what perf_buffer_image.rst says agrees with perfbuf."""

import re
import struct
import subprocess
import uuid
import zlib

import pytest

import image
from rig.base.common import CHECKOUT

PAGE = (CHECKOUT / "Documentation/userspace-api/perf_buffer_image.rst").read_text()
# The table of the control page, from the page itself.
CONTROL = {name: (int(offset), int(size))
           for offset, size, name in re.findall(r"^(\d{4}) +(\d) +``(\w+)``", PAGE, re.M)}


def number(data, offset, size):
    return int.from_bytes(data[offset:offset + size], "little")


def split(data):
    at = 0
    while at + 8 <= len(data) and at + (size := number(data, at + 6, 2)) <= len(data):
        assert size >= 8
        yield data[at:at + size]
        at += size


def read(path):
    """The control page, the descriptor by types, and the records from the newest."""
    data = path.read_bytes()
    control = {name: number(data, *place) for name, place in CONTROL.items()}
    assert (control["magic"], control["version"]) == (0x4655424652455089, 1)
    size, head = control["data_size"], -control["data_head"] % (1 << 64)
    ring = data[control["data_offset"]:][:size]
    valid = min(head, size - min(control["data_reserve"] - head, size))
    descriptor = split(data[control["desc_offset"]:][:control["desc_size"]])
    return (control, {number(record, 0, 4): record for record in descriptor},
            list(split((ring + ring)[control["data_head"] % size:][:valid])))


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("logs")
    subprocess.run(["tar", "-xf", CHECKOUT / "tests/fixtures/logs-v1.tar.xz",
                    "-C", directory], check=True)
    return directory


def test_every_buffer(logs):
    for path in logs.glob("*/*"):
        control, descriptor, records = read(path)
        listed, = (each for each in image.objects("list", path) if each["type"] == "buffer")
        assert (listed["aux_size"], listed["boot_id"]) == (
            control["aux_size"], str(uuid.UUID(bytes=descriptor[0x4000][56:72])))
        if listed["kind"] in ("samples", "mce"):
            assert (listed["records"], listed["lost"]) == (
                len(records), control["data_records"] - len(records) + control["data_dropped"])


def test_machine_checks(logs):
    found = set()
    for path in logs.glob("mce/*"):
        _, descriptor, records = read(path)
        event = descriptor[0x4003]
        assert event[number(event, 18, 2):].startswith(b"mce\0")
        for record in records:
            assert number(record, 44, 4) == zlib.crc32(record[:44] + bytes(4) + record[48:])
            if number(record, 36, 2) == 0xffff:
                found.add(tuple(map(hex, struct.unpack_from("<3Q", record, 72))))
    assert len(found) > 2 and found == {
        (each["status"], each["misc"], each["addr"])
        for each in image.objects("show", logs / "mce") if each["type"] == "mce"}


def test_the_trace(logs, tmp_path):
    for path in logs.glob("pt/cpu?"):
        control, descriptor, _ = read(path)
        assert number(descriptor[0x4004], 12, 4) == 1 and not control["aux_seq"] % 2
        ring = path.read_bytes()[control["aux_offset"]:][:control["aux_size"]]
        head = control["aux_head"] % len(ring)
        wrapped = control["aux_head"] >= len(ring) or any(ring[head:])
        image.perfbuf("save", path, "--aux", "-o", tmp_path / "aux")
        assert (tmp_path / "aux").read_bytes() == ring[head:] * wrapped + ring[:head]
