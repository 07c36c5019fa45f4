# SPDX-License-Identifier: GPL-2.0
"""A module's log, as the sample makes it: it follows hotplug, and survives a reset."""

import pytest

import crash
from crash import Machine

ONLINE = "/sys/devices/system/cpu/cpu1/online"


@pytest.mark.surviving_ram
def test_the_sample_records_a_late_cpu_and_is_there_after_a_reset():
    def marks(log):
        shown = crash.parse(machine.run(f"perfbuf show {log} --json").stdout, "sample")
        return [(each["cpu"], each["fields"]["newcomm"]) for each in shown
                if each["fields"]["newcomm"].startswith("mark")]

    with Machine(append=crash.REGION) as machine:
        machine.mount()
        machine.run(f"echo 0 >{ONLINE}; "
                    "modprobe perfbuf_mce id=$(cat /sys/kernel/tracing/events/task/task_rename/id)")
        assert machine.run(f"ls {crash.ROOT}/sample").stdout == "cpu0\n"
        machine.mark("mark-early")
        machine.run(f"echo 1 >{ONLINE}; until test -e {crash.ROOT}/sample/cpu1; do :; done; "
                    "taskset 2 sh -c 'echo -n mark-late >/proc/self/comm'")
        assert marks("sample") == [(0, "mark-early"), (1, "mark-late")]

        machine.reset()
        machine.mount()
        assert marks("last-boot/sample") == [(0, "mark-early"), (1, "mark-late")]
