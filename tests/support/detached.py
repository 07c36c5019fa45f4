# SPDX-License-Identifier: GPL-2.0
"""Make detached logs in a guest, and read them on the host with the distribution's perf."""

import itertools
import json
import re

import pytest

import ptperf

ROOT = "/sys/fs/perf"
# What tests/programs/numbered.c does, as a tracepoint and as page faults.
LSEEKS = "-e syscalls:sys_enter_lseek --filter 'fd == 12345'"
FAULTS = "-e page-faults:u -c 1 -d"
FAULT_BASE, PAGE = 0x500000000000, 4096
_numbers = itertools.count()


class Logs:
    """Runs commands as one user."""

    def __init__(self, guest, uid=0):
        self.guest = guest
        self.uid = uid

    def run(self, command, **options):
        return self.guest.run(command, uid=self.uid, **options)

    def record(self, arguments, prefix="", **options):
        """Returns what perf says."""
        return self.run(f"{prefix} perf-patched record --detach {arguments}", **options).stderr

    def refused(self, arguments, prefix=""):
        """What perf says when it fails. It has to leave no file and no process."""
        before = self.files()
        done = self.run(f"{prefix} perf-patched record --detach {arguments}", check=False)
        assert done.status, done
        assert self.files() == before
        assert not [name for name in self.processes() if name.startswith("perf")]
        return done.stderr

    def files(self):
        return sorted(self.guest.run(f"find {ROOT}", check=False).stdout.split())

    def processes(self):
        return self.guest.run("cat /proc/[0-9]*/comm", check=False).stdout.split()

    def remove_all(self):
        self.guest.run(f"find {ROOT} -mindepth 1 -maxdepth 1 ! -name mce ! -name ras "
                       "-exec rm -r {} +", check=False)

    def objects(self, arguments, kind):
        lines = self.run(f"perfbuf {arguments} --json").stdout.splitlines()
        return [each for each in map(json.loads, lines) if each["type"] == kind]

    def buffers(self, name):
        return {each["buffer"]: each for each in self.objects(f"list {name}", "buffer")}

    def wait_ended(self, name):
        """Until the traced tasks have exited."""
        self.run(f"perfbuf show --follow {name} >/dev/null")

    def save(self, source):
        name = f"detached-{next(_numbers)}.data"
        self.run(f"perfbuf save {source} -o /share/{name}")
        return self.guest.share / name

    def start_stopped(self, count, prefix="", program="numbered"):
        """The pid of the program, which waits for go_on()."""
        pid = int(self.run(f"{prefix} {program} {count} stop & echo $!").stdout)
        self._wait_stopped(pid)
        return pid

    def go_on(self, pid):
        """Let it make its events. It stays afterwards, until it is killed."""
        self.run(f"kill -CONT {pid}")
        self._wait_stopped(pid)

    def _wait_stopped(self, pid):
        self.run(f"until grep -q '^State:.T' /proc/{pid}/status; do sleep 0.05; done")


def lseeks(path):
    """The numbers in a perf.data, and how many records it says are lost."""
    text = ptperf.script(path, "--show-lost-events", "-F", "event,trace")
    return ([int(number, 16) for number in re.findall(r"offset: (0x\w+)", text)],
            sum(int(count) for count in re.findall(r"PERF_RECORD_LOST lost (\d+)", text)))


def fault_numbers(addresses):
    """Of these addresses in hex, those of the numbered pages."""
    pages = ((int(address, 16) - FAULT_BASE) // PAGE for address in addresses)
    return [page for page in pages if 0 <= page < 1 << 20]


def faults(path):
    return fault_numbers(ptperf.script(path, "-F", "addr").split())


@pytest.fixture
def logs(guest):
    logs = Logs(guest)
    yield logs
    logs.remove_all()
