# SPDX-License-Identifier: GPL-2.0
"""Intel's own decoder, as a second opinion on a raw trace of a static program."""

import ctypes
import re
import subprocess
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

MAX_STEPS = 2_000_000
EVENT_PENDING = 1
END_OF_STREAM = -7


class Config(ctypes.Structure):
    """struct pt_config, whose other fields stay zero."""
    _fields_ = [("size", c_size_t), ("begin", c_void_p), ("end", c_void_p),
                ("rest", c_uint64 * 32)]


def _text_segments(path):
    headers = subprocess.check_output(["readelf", "-lW", path], text=True, timeout=60)
    for fields in re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R E", headers):
        yield [c_uint64(int(field, 16)) for field in fields]


def instructions(trace, path):
    """The address of each instruction from the first PSB on. Any decoder error is a failure."""
    ipt = ctypes.CDLL("libipt.so.2")
    ipt.pt_insn_alloc_decoder.restype = ipt.pt_insn_get_image.restype = c_void_p
    ipt.pt_errstr.restype = c_char_p
    data = ctypes.create_string_buffer(trace)
    begin = ctypes.addressof(data)
    config = Config(ctypes.sizeof(Config), begin, begin + len(trace))
    decoder = c_void_p(ipt.pt_insn_alloc_decoder(byref(config)))
    assert decoder, "libipt refuses the trace"
    try:
        image = c_void_p(ipt.pt_insn_get_image(decoder))
        for offset, address, size in _text_segments(path):
            assert ipt.pt_image_add_file(image, bytes(path), offset, size, None, address) == 0
        return _decode(ipt, decoder)
    finally:
        ipt.pt_insn_free_decoder(decoder)


def _decode(ipt, decoder):
    result = []
    # The library fills in as much of a pt_event or a pt_insn as fits: of the latter, the address.
    out = (c_uint64 * 1)()
    size = c_size_t(ctypes.sizeof(out))
    status = ipt.pt_insn_sync_forward(decoder)
    for _ in range(MAX_STEPS):
        if status == END_OF_STREAM:
            return result
        assert status >= 0, f"libipt, at instruction {len(result)}: {ipt.pt_errstr(-status)}"
        if status & EVENT_PENDING:
            status = ipt.pt_insn_event(decoder, out, size)
        elif (status := ipt.pt_insn_next(decoder, out, size)) >= 0:
            result.append(out[0])
    raise AssertionError(f"libipt has not finished after {MAX_STEPS} steps")
