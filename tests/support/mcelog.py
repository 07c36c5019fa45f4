# SPDX-License-Identifier: GPL-2.0
"""Read a guest's machine-check log with perfbuf."""

import itertools
from datetime import datetime

from image import parse
from rig.vm import mce

INTEL, AMD = "Skylake-Server", "EPYC"
DIRECTORY = "/sys/fs/perf/mce"
RECORD_SIZE = 208
_numbers = itertools.count()


def show(guest, options=""):
    return parse(guest.run(f"perfbuf show mce --json {options}").stdout)


def errors(items):
    return [item for item in items if item["type"] == "mce"]


def lost(items):
    return sum(item["count"] for item in items if item["type"] == "lost")


def registers(items):
    """What expected() gives, for each error among items."""
    return [(item["cpu"], item["bank"], item["status"], item["addr"], item["misc"])
            for item in errors(items)]


def expected(error, cpu=0):
    return cpu, error.bank, hex(error.status), hex(error.addr), hex(error.misc)


def addresses(items):
    return [int(item["addr"], 16) for item in errors(items)]


def identity(item):
    return item["boot_id"], item["log_cpu"], item["seq"]


def seconds(item):
    return datetime.fromisoformat(item["time"]).timestamp()


def wait_until(guest, condition):
    guest.run(f"until {condition}; do usleep 20000; done", timeout=30)


def poll(guest, error, cpu=0):
    """Put a corrected error in a bank, and have the kernel look."""
    mce.set_bank(guest, error, cpu)
    guest.run(f"read old <{mce.CHECK_INTERVAL}; echo $((old + 1)) >{mce.CHECK_INTERVAL}")


def set_online(guest, cpu, online=True):
    guest.run(f"echo {int(online)} >/sys/devices/system/cpu/cpu{cpu}/online")


class Cursor:
    """A place in the log, at first its end."""

    def __init__(self, guest):
        self.guest = guest
        self.option = f"--cursor /tmp/cursor{next(_numbers)}"
        guest.run(f"perfbuf show mce --summary {self.option}")

    def news(self, options=""):
        return show(self.guest, f"{self.option} {options}")


class Reader:
    """A command that runs in the background. Entering waits until it sleeps in poll()."""

    def __init__(self, guest, command):
        self.guest = guest
        self.command = command
        self.path = f"/tmp/reader{next(_numbers)}"

    def __enter__(self):
        self.pid = int(self.guest.run(
            f"{self.command} >{self.path} 2>{self.path}.err & echo $!").stdout)
        self.wait_idle()
        return self

    def __exit__(self, kind, error, traceback):
        """It is an error if the command has ended by itself."""
        self.guest.run(f"! grep -q zombie /proc/{self.pid}/status && kill -9 {self.pid}",
                       check=not error)
        wait_until(self.guest, f"[ ! -e /proc/{self.pid}/exe ]")

    def wait_idle(self):
        wait_until(self.guest, f"grep -q poll /proc/{self.pid}/wchan")

    def text(self, lines=0):
        """The output, once it has that many lines."""
        wait_until(self.guest, f"[ $(wc -l <{self.path}) -ge {lines} ]")
        return self.guest.run(f"cat {self.path}").stdout

    def errors(self, count):
        """The errors in the JSON output, once there are that many."""
        wait_until(self.guest, f"""[ $(grep -c '"type":"mce"' {self.path}) -ge {count} ]""")
        self.wait_idle()
        return errors(parse(self.text()))

    def stderr(self):
        return self.guest.run(f"cat {self.path}.err").stdout


def follower(guest, options="", prefix=""):
    """A reader of what is logged from now on."""
    return Reader(guest, f"{prefix} perfbuf show mce --follow --json {Cursor(guest).option} "
                         f"{options}")
