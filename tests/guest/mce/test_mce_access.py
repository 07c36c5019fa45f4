# SPDX-License-Identifier: GPL-2.0
"""A group can be given the errors with chgrp and chmod, but never the interrupted addresses."""

import pytest

from mcelog import (DIRECTORY, INTEL, Reader, expected, parse, poll, registers, set_online, show,
                    wait_until)
from rig.vm import mce
from rig.vm.guest import Guest

GROUP = 500
AGENT = f"/usr/bin/setpriv --reuid 1000 --regid 1000 --groups {GROUP} --inh-caps -all"
STRANGER = "/usr/bin/setpriv --reuid 1001 --regid 1001 --clear-groups --inh-caps -all"


@pytest.fixture(scope="module")
def guest():
    """Its log has a #MC, and was given to the group before CPU 1 ever ran."""
    with Guest(cpu=INTEL, append="maxcpus=1") as guest:
        mce.raise_exception(guest, mce.SCRUBBED, broadcast=False)
        guest.wait_console("Memory failure")
        guest.error, = show(guest)
        guest.modes = guest.run(f"stat -c '%u %g %a' {DIRECTORY}/*").stdout.splitlines()
        guest.before = guest.run(f"{AGENT} perfbuf show mce", check=False)
        guest.run(f"chgrp -R {GROUP} {DIRECTORY} && chmod -R g+rX {DIRECTORY}")
        yield guest


def set_paranoid(guest, level):
    guest.run(f"echo {level} >/proc/sys/kernel/perf_event_paranoid")


def test_the_log_is_roots_at_first(guest):
    assert guest.modes == ["0 0 600"] * 3
    assert (guest.before.status, guest.before.stdout) == (1, "")
    assert "Permission denied" in guest.before.stderr


@pytest.mark.parametrize("paranoid", [2, 3])
def test_the_agent_reads_all_but_the_address(guest, paranoid):
    set_paranoid(guest, paranoid)
    assert guest.run(f"{AGENT} grep CapEff /proc/self/status").stdout.split()[1] == "0" * 16
    ip = int(guest.error["ip"], 16)
    assert ip

    result = guest.run(f"{AGENT} perfbuf show mce --json")
    assert parse(result.stdout)[0] == {"ip_missing": True} | {
        key: value for key, value in guest.error.items() if key != "ip"}
    assert " ip missing " in guest.run(f"{AGENT} perfbuf show mce").stdout
    refused = guest.run(f"{AGENT} cat {DIRECTORY}/cpu0.ip", check=False)
    assert not refused.stdout_bytes and "Permission denied" in refused.stderr

    raw = ip.to_bytes(8, "little")
    assert raw in guest.run(f"cat {DIRECTORY}/cpu0.ip").stdout_bytes
    readable = guest.run(f"{AGENT} cat {DIRECTORY}/cpu0 {DIRECTORY}/cpu0.critical").stdout_bytes
    assert mce.SCRUBBED.addr.to_bytes(8, "little") in readable and raw not in readable


@pytest.mark.parametrize("paranoid", [2, 3])
def test_an_agent_with_cap_perfmon_gets_the_address(guest, paranoid):
    set_paranoid(guest, paranoid)
    result = guest.run(f"{AGENT},+perfmon --ambient-caps +perfmon perfbuf show mce --json")
    assert parse(result.stdout)[0] == guest.error


def test_others_stay_out_and_the_agent_cannot_stop_the_log(guest):
    set_paranoid(guest, -1)
    result = guest.run(f"{STRANGER} perfbuf show mce", check=False)
    assert (result.status, result.stdout) == (1, "")
    for command in ("perfbuf stop mce", f"rm {DIRECTORY}/cpu0"):
        assert guest.run(f"{AGENT} {command}", check=False).status == 1
    assert parse(guest.run("perfbuf list mce --json").stdout)[0]["state"] == "recording"


def test_the_agent_follows_a_late_cpu(guest):
    set_paranoid(guest, 3)
    with Reader(guest, f"{AGENT} perfbuf show mce --follow --json") as agent:
        set_online(guest, 1)
        poll(guest, mce.INTEL_CORRECTED, cpu=1)
        assert registers(agent.errors(2)) == [expected(mce.SCRUBBED),
                                              expected(mce.INTEL_CORRECTED, 1)]
        assert agent.stderr() == ""
    wait_until(guest, f"[ -e {DIRECTORY}/cpu1 ]")
    assert guest.run(f"stat -c '%g %a' {DIRECTORY}/cpu1*").stdout == f"{GROUP} 640\n" * 3
    assert guest.run(f"{AGENT} cat {DIRECTORY}/cpu1.ip", check=False).status == 1
