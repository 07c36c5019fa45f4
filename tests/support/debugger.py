# SPDX-License-Identifier: GPL-2.0
"""Stop a guest at a function and change its code, through QEMU's stub for gdb."""

import re
import socket


class Debugger:
    """Give a paused guest the arguments, and enter this once it has started."""

    def __init__(self, directory):
        self._path = str(directory / "gdb")
        self.arguments = ["-gdb", f"unix:{self._path},server=on,wait=off"]

    def __enter__(self):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(600)
        self._socket.connect(self._path)
        return self

    def __exit__(self, *details):
        self._socket.close()

    def _send(self, text):
        self._socket.sendall(f"${text}#{sum(text.encode()) % 256:02x}".encode())

    def _reply(self, pattern):
        """Each stop is announced, also one that the monitor has caused."""
        data = b""
        while not re.search(rf"\${pattern}#..".encode(), data):
            assert (more := self._socket.recv(4096)), "QEMU has ended"
            data += more
        self._socket.sendall(b"+")

    def _command(self, text):
        self._send(text)
        self._reply("OK")

    def write(self, address, data):
        self._command(f"M{address:x},{len(data):x}:{data.hex()}")

    def run_to(self, address, action=lambda: None):
        """The guest is stopped, before and after."""
        self._command(f"Z1,{address:x},1")
        self._send("c")
        action()
        self._reply("T05[^#]*")
        self._command(f"z1,{address:x},1")
