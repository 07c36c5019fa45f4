# SPDX-License-Identifier: GPL-2.0
"""The ras log has each error that is not a machine check, with no daemon."""

import itertools
import random
import re
from dataclasses import replace

import pytest

import cper
import mcelog
import raslog
import readings
from hest import NMI, POLLED, Server
from image import parse
from raslog import BAD_TLP, MODULE, PORT, UNSUPPORTED
from readings import DEFERRED_DRAM, L3, READ
from rig.vm.guest import Guest

pytestmark = pytest.mark.surviving_ram
_numbers = itertools.count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("firmware"), raslog.BOOT, raslog.ROOT_PORT) as server:
        server.allow += raslog.NOISE
        server.run("modprobe test_ras controller=1 && modprobe hwpoison-inject")
        yield server


@pytest.fixture
def news(server):
    """Gives the records of ras since the test began, once there are so many."""
    option = f"--cursor /tmp/ras{next(_numbers)}"
    server.run(f"perfbuf show ras --summary {option}")

    def read(count):
        items = []
        for _ in range(200):
            items += raslog.shown(server, f"ras {option}")
            if len(items) >= count:
                break
        assert len(items) == count
        return items

    return read


def test_it_is_on_by_default_in_surviving_ram_and_takes_under_a_megabyte(server):
    buffers = parse(server.run("perfbuf list ras --json").stdout, "buffer")
    assert len(buffers) == 6 and all(each["survives"] for each in buffers)
    assert int(server.run("cat /sys/fs/perf/ras/* | wc -c").stdout) < 1 << 20


def test_the_archive_of_a_machine_with_no_error_says_so(server):
    assert server.run("perfbuf archive /tmp/a && perfbuf show /tmp/a && perfbuf health /tmp/a"
                      ).stdout == "healthy: no hardware errors in the last 30 days\n"


def test_it_takes_the_right_to_profile_the_kernel_to_read_it(server):
    server.run("chmod a+rx /sys/fs/perf/ras && chmod a+r /sys/fs/perf/ras/pages")
    assert server.run("cat /sys/fs/perf/ras/pages", uid=1000, check=False).status


@pytest.mark.parametrize("way", [NMI, POLLED], ids=["nmi", "polled"])
def test_a_firmware_s_record_comes_back_whole_with_its_dimm(server, news, way):
    sections = [cper.memory(cper.CORRECTED, 0x7654040, Server.DIMM_HANDLE,
                            fru=b"Card 1" + b"." * 14),
                cper.memory(cper.CORRECTED, fru=b"no address", version=2),
                cper.section(cper.VENDORS_OWN, cper.CORRECTED, random.Random(way).randbytes(9001))]
    server.report(cper.block(cper.CORRECTED, *sections, raw=b"raw"), way)
    items = news(4)
    assert [item["data"] for item in items] == [each.hex() for each in (*sections, b"raw")]
    assert [item.get("dimm") for item in items] == [Server.DIMM, "no address", None, None]
    assert (items[0]["fru_text"], items[0]["page"]) == ("Card 1" + "." * 14, "0x7654000")
    assert [item["severity"] for item in items] == ["corrected"] * 3 + ["info"]
    assert mcelog.errors(mcelog.show(server))[-1]["dimm"] == Server.DIMM


def test_a_section_over_the_limit_is_cut_and_says_by_how_much(server, news):
    section = cper.section(cper.VENDORS_OWN, cper.CORRECTED, bytes(range(200)) * 200)
    server.report(cper.block(cper.CORRECTED, section), POLLED)
    item, = news(1)
    assert len(item["data"]) // 2 + item["data_cut"] == len(section)
    assert section.hex().startswith(item["data"]) and len(item["data"]) > 2 * 32000


def test_edac_s_event_has_its_label_and_gives_a_machine_check_its_dimm(server, news):
    server.run(READ.command())
    item, = news(1)
    assert (item["kind"], item["dimm"], item["addr"]) == ("edac", "DIMM_B2", hex(READ.addr))
    assert mcelog.errors(mcelog.show(server))[-1]["dimm"] == "DIMM_B2"
    assert len([each for each in raslog.errors(server, "/sys/fs/perf")
                if each.get("addr") == hex(READ.addr)]) == 1


def test_real_aer_errors_name_their_device(server, news):
    raslog.inject_aer(server, BAD_TLP, corrected=True)
    corrected, = news(1)
    raslog.inject_aer(server, UNSUPPORTED, corrected=False)
    uncorrected, = news(1)
    assert [(item["severity"], item["device"], item["error"], item["buffer"])
            for item in (corrected, uncorrected)] == [
        ("corrected", PORT, "PCIe error (bad TLP)", "links"),
        ("uncorrected", PORT, "PCIe error (unsupported request)", "links.critical")]
    assert len(uncorrected["tlp"].split()) == 4 and "tlp" not in corrected


def test_a_pcie_error_from_the_firmware_is_shown_once(server, news):
    before = server.run("perfbuf list ras/links --json").stdout
    server.report(cper.block(cper.CORRECTED, cper.pcie(cper.CORRECTED, 0, 0x10, 1 << 7)))
    raslog.wait_for(server, "bad DLLP")
    mcelog.wait_until(server, "dmesg | grep -q BadDLLP")
    item, = news(1)
    assert (item["kind"], item["device"], item["also"]) == ("cper", PORT, ["aer"])
    counts = [parse(text, "buffer")[0]["records"]
              for text in (before, server.run("perfbuf list ras/links --json").stdout)]
    assert counts[1] - counts[0] == 2


def test_cxl_events_and_link_errors(server, news):
    server.run(f"for each in '2 1 0 1040' '1 1 1 2040' '-1 1 0 80'; "
               f"do echo $each >{MODULE}/cxl; done")
    server.report(cper.block(cper.CORRECTED, cper.cxl_dram(cper.CORRECTED, 0xe, 0x3000)))
    assert [(item["severity"], item["error"], item["device"], item.get("dpa"))
            for item in news(4)] == [
        ("corrected", "CXL DRAM error", "0000:0d:00.0", "0x1040"),
        ("uncorrected", "CXL media error", "0000:0d:00.0", "0x2040"),
        ("uncorrected", "CXL link error (memory data ECC error)", "0000:0d:00.0", None),
        ("corrected", "CXL DRAM error", "0000:0e:00.0", None)]


@pytest.mark.parametrize("how, kinds", [("late", ["page", "kill"]), ("now", ["kill", "page"]),
                                        ("shared", ["page", "kill"]), ("soft", ["page"])])
def test_a_bad_page_has_its_outcome_and_its_victim(server, news, how, kinds):
    done = server.run(f"poison {how}; echo $?")
    pid, page, status = done.stdout.split()
    items = news(len(kinds))
    assert status == ("0" if how == "soft" else "135")
    assert [(item["kind"], item["page"]) for item in items] == [(kind, page) for kind in kinds]
    assert items[kinds.index("page")]["action"] in ("Recovered", "Failed" * (how == "shared"))
    assert [(item["comm"], item["pid"], item["signal"]) for item in items
            if item["kind"] == "kill"] == [("poison", int(pid), "SIGBUS")] * (how != "soft")


@pytest.mark.stress
def test_the_victim_of_a_bad_huge_page():
    """Only the debug kernel has hugetlbfs."""
    with Guest(flavor="debug", smp=1, allow=[*raslog.NOISE, "Injecting memory failure"]) as guest:
        pid, _, status = guest.run("modprobe hwpoison-inject && echo 2 >/proc/sys/vm/nr_hugepages "
                                   "&& poison huge; echo $?").stdout.split()
        assert status == "135"
        assert [(item["kind"], item.get("pid")) for item in raslog.errors(guest, "ras")] == [
            ("page", None), ("kill", int(pid))]


def test_all_cpus_write_at_once_and_a_storm_evicts_nothing_graver(server):
    server.run(f"echo 1 0 0 abc000 >{MODULE}/edac; "
               "echo 0 >/sys/module/edac_core/parameters/edac_mc_log_ce")
    before = raslog.shown(server, "ras/errors")
    server.run(" ".join(f"taskset -c {cpu} sh -c 'for i in $(seq 1200); do "
                        f"echo 0 {cpu} 0 $i >{MODULE}/edac; done' &" for cpu in (0, 1)) + " wait",
               timeout=120)
    loss, *kept = raslog.shown(server, "ras/errors")
    assert (loss["type"], loss["uncorrected"]) == ("lost", 0)
    assert [item["seq"] for item in kept] == list(range(loss["count"], len(before) + 2400))
    assert "0xabc000" in [item.get("page") for item in raslog.errors(server, "ras")]


def test_each_posted_record_reads_right_and_is_in_the_ring_of_its_severity(server):
    cursor = mcelog.Cursor(server)
    server.run(" && ".join(error.command() for error in readings.ALL))
    items = mcelog.errors(cursor.news())
    assert [error.read_from(item) for error, item in zip(readings.ALL, items, strict=True)] == [
        error.reading for error in readings.ALL]
    critical = {item["seq"] for item in raslog.errors(server, "mce/cpu0.critical")}
    assert [item["seq"] in critical for item in items] == [
        item["severity"] != "corrected" for item in items]


def test_a_recurring_error_evicts_no_other_and_its_losses_count_as_uncorrected(server):
    other = replace(DEFERRED_DRAM, addr=0x7777000)
    server.run(f"{other.command(1)} && {L3.command(1, 1500)} && "
               f"{replace(L3, addr=0x40).command(1, 100)}", timeout=120)
    items = raslog.shown(server, "mce --cpu 1")
    assert hex(other.addr) in [item.get("addr") for item in items]
    loss, = [item for item in items if item["type"] == "lost"]
    # The ring may have held a firmware's corrected error from before.
    assert loss["count"] >= loss["uncorrected"] > 0
    assert loss["uncorrected"] + sum(item.get("bank") == L3.bank for item in items) == 1600


def test_perf_reads_a_saved_ras_log(server):
    server.run(f"echo 0 1 1 5000 >{MODULE}/edac && perfbuf save ras -o /tmp/ras.data")
    assert re.search(r"ras:ras_record: kind=2 severity=1 text=DIMM_B2$",
                     server.run("perf-patched script -i /tmp/ras.data").stdout, re.M)
