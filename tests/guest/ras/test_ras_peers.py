# SPDX-License-Identifier: GPL-2.0
"""We tell what rasdaemon and ftrace tell, in the same guest and of the same errors."""

import re
import sqlite3
from collections import Counter
from dataclasses import replace

import pytest

import cper
import mcelog
import raslog
import unpacked
from hest import Server
from raslog import BAD_TLP, MODULE, UNSUPPORTED
from readings import L2, NEAR, READ, SCRUBBED

pytestmark = pytest.mark.surviving_ram
TRACING = "/sys/kernel/tracing"
SYSTEMS = "ras", "mce", "sched", "irq"
# Debian's rasdaemon takes every record for one of the CPU that it runs on.
CHECKS = [replace(READ, cpuid=0x50654, bank=7), replace(SCRUBBED, cpuid=0x50654, bank=14), L2, NEAR]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("firmware"), f"{raslog.BOOT} no_hash_pointers",
                raslog.ROOT_PORT) as server:
        server.allow += raslog.NOISE
        server.run("modprobe test_ras controller=1")
        yield server


def raise_errors(server):
    done = len(raslog.errors(server, "ras"))
    server.run(" && ".join(error.command() for error in CHECKS))
    server.run(f"for type in 1 2 3 4; do echo $type 0 1 123${{type}}040 >{MODULE}/edac; done; "
               "poison now >/dev/null; true")
    # For ten seconds, GHES passes over a record that it has seen.
    server.report(cper.block(cper.CORRECTED, cper.section(cper.VENDORS_OWN, cper.CORRECTED,
                                                          bytes([done, *range(8)]), fru=b"a part")))
    for status, corrected in (BAD_TLP | 1, True), (UNSUPPORTED, False):
        for bit in (1 << n for n in range(32) if status >> n & 1):
            count = len([item for item in raslog.errors(server, "ras") if item["kind"] == "aer"])
            raslog.inject_aer(server, bit, corrected)
            raslog.wait_for(server, " aer: ", count + 1)
    return done


def test_we_know_all_that_rasdaemon_knows_and_what_came_before_it_started(server):
    root = f"/host{unpacked.debian('rasdaemon', 'libsqlite3-0')}"
    server.run(f"echo 0 0 0 999000 >{MODULE}/edac; mkdir -p /var/lib/rasdaemon")
    # Or this version of it would hear of nothing until its ring is half full.
    server.run(f"cd {TRACING}/instances && mkdir rasdaemon && echo 0 >rasdaemon/buffer_percent")
    pid = server.run(f"LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu {root}/usr/sbin/rasdaemon "
                     "--foreground --record >/tmp/rasdaemon.log 2>&1 & echo $!").stdout.strip()
    mcelog.wait_until(server, f"grep -q poll /proc/{pid}/wchan")
    early = raise_errors(server)
    mcelog.wait_until(server, "grep -q 'Unsupported Request' /var/lib/rasdaemon/ras-mc_event.db")
    mcelog.wait_until(server, f"grep -q poll /proc/{pid}/wchan")
    server.run(f"kill -9 {pid}; cp /var/lib/rasdaemon/ras-mc_event.db /share")
    theirs = sqlite3.connect(server.share / "ras-mc_event.db")

    def rows(query):
        return sorted(theirs.execute(query))

    checks, others = raslog.errors(server, "mce"), raslog.errors(server, "ras")
    assert early == 1 and others.pop(0)["page"] == "0x999000"
    assert len(checks) == len(CHECKS)
    assert sorted((status % 2**64, *rest) for status, *rest in rows(
        "select status, addr, bank, socketid from mce_record")) == sorted(
        (int(item["status"], 16), int(item["addr"], 16), item["bank"], item["socket"])
        for item in checks)
    for bank, words in rows("select bank, error_msg || mc_location from mce_record"):
        item, = [item for item in checks if item["bank"] == bank]
        if channel := re.search(r"MEMORY CONTROLLER \w+_CHANNEL(\d)", words):
            assert (item["component"], item["channel"]) == ("memory", int(channel[1]))
        if count := re.search(r"n_errors=(\d+)", words):
            assert item["count"] == int(count[1])
    assert rows("select label, address, err_type = 'Corrected' from mc_event") == sorted(
        (item["dimm"], int(item["addr"], 16), item["severity"] == "corrected")
        for item in others if item["kind"] == "edac")
    assert rows("select dev_name, err_type = 'Corrected' from aer_event") == sorted(
        (item["device"], item["severity"] == "corrected") for item in others
        if item["kind"] == "aer")
    # It has no DIMM for a machine check, and nothing of the task that was killed.
    assert [item["dimm"] for item in checks if item["bank"] in (7, 14)] == ["DIMM_B2"] * 2
    assert [item["comm"] for item in others if item["kind"] == "kill"] == ["poison"]


def test_our_text_of_each_tracepoint_is_ftrace_s(server):
    ours = f"{TRACING}/instances/ours"
    events = " ".join(f"-e '{system}:*'" for system in SYSTEMS)
    server.run(f"mkdir {ours} && echo 8192 >{ours}/buffer_size_kb && "
               + " && ".join(f"echo 1 >{ours}/events/{system}/enable" for system in SYSTEMS)
               + f" && perf-patched record --detach all -a -m 2048 {events}", timeout=120)
    raise_errors(server)
    server.run("taskset -c 0 sh -c 'taskset -p 2 $$; sleep 0.1 & kill -STOP $!; kill -CONT $!; "
               "wait' && echo 0 >/sys/devices/system/cpu/cpu1/online"
               " && echo 1 >/sys/devices/system/cpu/cpu1/online")
    server.run(f"perfbuf stop all && echo 0 >{ours}/tracing_on && cat {ours}/trace >/share/ftrace "
               "&& perfbuf show all --json >/share/ours", timeout=600)

    theirs = set(re.findall(r"^.*? \d+\.\d+: (\w+): (.*)$", (server.share / "ftrace").read_text(),
                            re.M))
    samples = [(item["event"], item["text"])
               for item in raslog.parse((server.share / "ours").read_text(), "sample")]
    assert not Counter(each for each in samples if (each[0].split(":")[1], each[1]) not in theirs)
    assert {event for event, _ in samples} >= {
        "ras:mc_event", "ras:aer_event", "ras:non_standard_event", "mce:mce_record",
        "sched:sched_switch", "sched:sched_migrate_task", "sched:sched_process_exec",
        "irq:irq_handler_exit", "irq:softirq_entry"}
