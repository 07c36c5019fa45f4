# SPDX-License-Identifier: GPL-2.0
"""What perfbuf show says of the thread that crashed, and what gdb says of the same core."""

import re
import subprocess

import corefile
import image

SCREEN = 50


def function(symbol):
    return symbol and symbol.rpartition("+")[0]


class Told:
    def __init__(self, core, *options, status=0):
        self.options = "show", core.path, "--tid", core.tid, *options
        self.status = status
        self.objects = image.parse(corefile.perfbuf(*self.options, "--json", status=status).stdout)
        self.thread, = self.of_type("thread")
        self.cause, self.stack = self.thread.get("cause"), self.thread.get("stack")

    def of_type(self, kind):
        return [each for each in self.objects if each["type"] == kind]

    def text(self):
        return corefile.perfbuf(*self.options, status=self.status).stdout

    def first_screen(self):
        return "\n".join(self.text().splitlines()[:SCREEN])

    def callers(self):
        """From the culprit outwards, with the functions that were inlined."""
        first, = (each["frame"] for each in self.stack if each.get("culprit"))
        return [each.get("function") for each in self.stack if each["frame"] >= first]

    def calls(self):
        """The functions whose calls had not returned by the trace, outermost first."""
        return [function(each.get("from_symbol")) for each in self.of_type("call")]

    def way(self):
        """The functions that the last branches were in."""
        return [function(each.get("from_symbol")) for each in self.of_type("branch")]


def backtrace(program, core):
    """(address, function or None, "file:line" or None) of each frame, as gdb unwinds it."""
    script = """python
frame = gdb.newest_frame()
while frame:
    line = frame.find_sal()
    if frame.type() not in (gdb.TAILCALL_FRAME, gdb.SIGTRAMP_FRAME):
        print("frame", hex(frame.pc()), frame.name() or "",
              f"{line.symtab.filename}:{line.line}" if line.symtab else "", sep="|")
    frame = frame.older()
"""
    text = subprocess.run(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex",
                           "set backtrace past-main on", "-ex", script, program, core.path],
                          capture_output=True, text=True, timeout=300, check=True).stdout
    return [(ip, name or None, line or None)
            for ip, name, line in re.findall(r"^frame\|(.*)\|(.*)\|(.*)$", text, re.M)]


def assert_has_all_that_gdb_has(told, program, core, until=None):
    """Up to the function or the address until, if gdb loses its way after that."""
    frames = backtrace(program, core)
    if until:
        frames = frames[:[until in each for each in frames].index(True) + 1]
    ours = [each for each in told.stack if not each.keys() & {"signal", "tail_call"}]
    assert frames and [ip for ip, _, _ in frames] == [each["ip"] for each in ours][:len(frames)]
    for (_, name, line), each in zip(frames, ours):
        assert not name or each.get("function"), (name, each)
        assert not line or each["line"].endswith(line.rpartition("/")[2]), (line, each)
