# SPDX-License-Identifier: GPL-2.0
"""Synthetic ELF dumps, laid out as <linux/perf_buffer_table.h> says, and a little Intel PT."""

import struct

import image
from image import PAGE

BASE = 0xffffffff80000000  # where physical address 0 is mapped
HEADERS = 2 * PAGE
TABLE_MAGIC = 0x4c42544652455089
# In a page of its own each: the table and the heads of its lists, the page tables, and the text
TABLE, BUFFERS, MODULES, PROCESSES = (BASE + PAGE + offset for offset in (0, 512, 528, 544))
TOP, TEXT = BASE + 2 * PAGE, BASE + 5 * PAGE

# outer calls inner, which calls through %rax and then halts for good; leaf returns.
CODE = {"outer": (0x00, "e80b000000"), "inner": (0x10, "ffd0 ffd0"), "leaf": (0x20, "c3"),
        "stuck": (0x30, "f4 ebfd")}


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


class Dump:
    def __init__(self, symbols=()):
        self.memory = bytearray(6 * PAGE)
        self.held = {}  # by name: the address of the kernel's object
        self.pages = {}  # by name: the addresses of the image's pages
        self.root = self.put(bytes(16))
        self.poke(self.root, words(self.root))
        self.info = {"OSRELEASE": "6.12.0", "PAGESIZE": PAGE, "NUMBER(phys_base)": 0,
                     "NUMBER(pgtable_l5_enabled)": 0, "SYMBOL(_stext)": f"{TEXT:x}",
                     "SYMBOL(init_top_pgt)": f"{TOP:x}", "SYMBOL(swapper_pg_dir)": f"{TOP:x}",
                     "SYMBOL(perf_buffer_table)": f"{TABLE:x}"}
        self.poke(TOP + 511 * 8, words(3 * PAGE | 3))
        self.poke(TOP + PAGE + 510 * 8, words(4 * PAGE | 3))
        self.poke(TOP + 2 * PAGE, words(*(n << 21 | 0x83 for n in range(512))))
        self.poke(TABLE, struct.pack(
            "<Q4I3Q10IQ8IQ8I", TABLE_MAGIC, 1, 168, 8, PAGE, TEXT, TEXT + PAGE,
            BUFFERS, 0, 16, 24, 32, 0, 8, 24, 16, 0, 8,
            MODULES, 0, 48, 16, 24, 32, 28, 40, 0,
            PROCESSES, 0, 32, 0, 16, 40, 44, 48, 0))
        for head in BUFFERS, MODULES, PROCESSES:
            self.poke(head, words(head, head))
        for offset, code in CODE.values():
            self.poke(TEXT + offset, bytes.fromhex(code))
        self._kallsyms({"_text": 0, **{name: offset for name, (offset, _) in CODE.items()},
                        **dict(symbols), "_etext": PAGE})

    def poke(self, address, data):
        self.memory[address - BASE:address - BASE + len(data)] = data

    def peek(self, address):
        return struct.unpack_from("<Q", self.memory, address - BASE)[0]

    def put(self, data, align=8):
        self.memory += bytes(-len(self.memory) % align) + data
        return BASE + len(self.memory) - len(data)

    def _link(self, head, link):
        last = self.peek(head + 8)
        self.poke(link, words(head, last))
        self.poke(last, words(link))
        self.poke(head + 8, words(link))

    def _kallsyms(self, symbols):
        """Each token is the byte of its number."""
        parts = {
            "names": b"".join(bytes([len(name) + 1]) + b"T" + name.encode() for name in symbols),
            "num_syms": words(len(symbols)), "relative_base": words(TEXT),
            "offsets": struct.pack(f"<{len(symbols)}I", *symbols.values()),
            "token_table": b"".join(bytes([n, 0]) for n in range(256)),
            "token_index": struct.pack("<256H", *range(0, 512, 2))}
        for name, data in parts.items():
            self.info[f"SYMBOL(kallsyms_{name})"] = f"{self.put(data):x}"

    def add_task(self, pid, name):
        group = self.put(bytes(16))
        self.poke(group, words(group, group))
        task = self.put(bytes(32) + struct.pack("<Qii16s", group, pid, pid, name))
        self._link(PROCESSES, task)
        self._link(group, task + 16)
        return task

    def add_module(self, name, function, code):
        text = self.put(code.ljust(PAGE, b"\xcc"), PAGE)
        symbols = self.put(struct.pack("<IBxHQQ", 0, 0x12, 1, text, len(code)))
        strings = self.put(function + b"\0")
        self._link(MODULES, self.put(
            bytes(16) + struct.pack("<QIIQQ64s", text, PAGE, 1, symbols, strings, name)))
        return text

    def add(self, name, buffer):
        """The pages go in backward, so that no reader can take them for contiguous."""
        data = buffer.bytes()
        pages = [self.put(data[at:at + PAGE], PAGE) for at in range(0, len(data), PAGE)[::-1]][::-1]
        aux, desc = 1 + buffer.size // PAGE, 1 + (buffer.size + len(buffer.aux)) // PAGE
        ring = self.put(words(pages[0], aux - 1, self.put(words(*pages[aux:desc])), *pages[1:aux]))
        entry = self.root if name else 0
        for part in name.split("/") if name else ():
            entry = self.put(words(entry, self.put(part.encode() + b"\0")))
        self.held[name] = self.put(words(0, 0, ring, entry, self.put(words(*pages[desc:]))))
        self.pages[name] = pages
        self._link(BUFFERS, self.held[name])
        return self

    def save(self, path, cut_at=None, holes=(), size=0):
        """The file ends at the address cut_at. The pages at holes lie beyond its end."""
        info = "".join(f"{key}={value}\n" for key, value in self.info.items()).encode()
        note = struct.pack("<III", 11, len(info), 0) + b"VMCOREINFO\0\0" + image.pad(info, 4)
        memory = image.pad(bytes(self.memory), PAGE)
        edges = sorted({0, max(size, len(memory)),
                        *(hole - BASE + step for hole in holes for step in (0, PAGE))})
        segments = [(4, 0, PAGE, 0, 0, len(note), len(note), 0)] + [
            (1, 7, HEADERS + start + (BASE + start in holes) * 2**32, BASE + start, start,
             end - start, end - start, 0) for start, end in zip(edges, edges[1:])]
        header = struct.pack("<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56,
                             len(segments))
        header += b"".join(struct.pack("<IIQQQQQQ", *segment) for segment in segments)
        with open(path, "wb") as file:
            file.write(header.ljust(PAGE, b"\0") + note.ljust(PAGE, b"\0") + memory)
            file.truncate(HEADERS + (cut_at - BASE if cut_at else edges[-1]))
        return path


def address(name, text=TEXT):
    return text + CODE[name][0]


def tip(ip):
    return b"\xcd" + words(ip)


TAKEN = b"\x06"


def psb_at(time, ip):
    """A PSB+ in 64-bit code that is being traced"""
    return image.psb(time)[:-2] + b"\x99\x01\xdd" + words(ip) + b"\x02\x23"


def kernel_trace(aux, text=TEXT, modules=(), **options):
    buffer = image.pt_image(aux, **options)
    buffer.events[0].bits = image.SAMPLE_ID_ALL
    buffer.extra += image.record(0x4005, words(text, text + PAGE))
    for name, start, size in modules:
        buffer.extra += image.record(0x4007, struct.pack("<3Q64s", 0, start, size, name))
    return buffer
