# SPDX-License-Identifier: GPL-2.0
"""Logs follow hotplug and survive a reset: a module's, as the sample makes it, and pt."""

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


@pytest.mark.surviving_ram
def test_the_recorder_after_a_stop_with_a_cpu_offline_and_after_a_new_size():
    def traced():
        shown = crash.parse(machine.run("perfbuf list pt --json").stdout, "buffer")
        return {each["cpu"] for each in shown if each["kind"] == "aux"}

    with Machine(append=crash.REGION) as machine:
        machine.mount()
        machine.run(f"echo 0 >{ONLINE}; perfbuf start pt --size 64K; perfbuf stop pt; "
                    f"echo 1 >{ONLINE}; until test -e {crash.ROOT}/pt/cpu1.tasks; do :; done")
        assert traced() == {0}
        machine.run("perfbuf start pt")
        assert traced() == {0, 1}

        # The first log has patched the scheduler, which the second never sees.
        machine.run("perfbuf start pt --size 128K; usleep 1000; usleep 1000; perfbuf stop pt")
        machine.reset()
        machine.mount()
        shown = crash.parse(machine.run("perfbuf show last-boot/pt --json -n 1").stdout, "trace")
        assert [each["errors"] for each in shown] == [0, 0]
