# SPDX-License-Identifier: GPL-2.0
"""The host's end of the protocol of rig/initramfs/agent.c."""

import select
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass

MAGIC = b"\0rig-msg"
REQUEST = struct.Struct("<IIII")
REPLY = struct.Struct("<8sIiII")
HELLO = REPLY.pack(MAGIC, 0, 0, 0, 0)
FAILURES = {-1: "ran out of time", -2: "wrote more than 64 MiB"}


@dataclass(frozen=True, repr=False)
class Result:
    status: int
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="backslashreplace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="backslashreplace")

    def __repr__(self) -> str:
        return f"status {self.status}\nstdout: {self.stdout[-3000:]}\nstderr: {self.stderr[-3000:]}"


class Agent:
    """While a method waits it calls watch(), which raises an error when it is time to give up."""

    def __init__(self, port: socket.socket) -> None:
        self._port = port
        self._input = bytearray()
        self._last_id = 0

    def _receive(self, done: Callable[[], bool], watch: Callable[[], None]) -> None:
        while not done():
            ready = select.select([self._port], [], [], 0.2)[0]
            if ready and (data := self._port.recv(1 << 20)):
                self._input += data
            else:
                watch()

    def _take(self, size: int, watch: Callable[[], None]) -> bytes:
        self._receive(lambda: len(self._input) >= size, watch)
        data = bytes(self._input[:size])
        del self._input[:size]
        return data

    def has_input(self) -> bool:
        return bool(select.select([self._port], [], [], 0)[0])

    def wait_boot(self, watch: Callable[[], None]) -> None:
        """Skip whatever the previous boot left unfinished."""
        self._receive(lambda: HELLO in self._input, watch)
        self._take(self._input.index(HELLO) + len(HELLO), watch)

    def send(self, command: str, uid: int, seconds: int) -> None:
        self._last_id += 1
        data = command.encode()
        self._port.sendall(REQUEST.pack(self._last_id, uid, seconds, len(data)) + data)

    def result(self, watch: Callable[[], None]) -> Result | None:
        """The result of the last command sent, or None if the guest rebooted instead."""
        while True:
            magic, number, status, out, err = REPLY.unpack(self._take(REPLY.size, watch))
            if magic != MAGIC or number == 0:
                return None
            result = Result(status, self._take(out, watch), self._take(err, watch))
            if number == self._last_id:
                return result
