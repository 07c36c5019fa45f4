# SPDX-License-Identifier: GPL-2.0
"""An error is put down to the right part or to none, and is counted once however it came."""

import csv
import random
from dataclasses import astuple, replace

import pytest

import cper
import image
import rasimage as ras
import readings
from image import MCE_AT_PANIC, MCE_BOOT, MCE_FATAL, SECOND, objects, perfbuf
from readings import DRAM, L2, L3, PATROL, READ
from rig.base.common import CHECKOUT

OTHER_BOOT = "99999999-2222-3333-4444-555555555555"
UNCORRECTED, DEADLY = 0xbc00000000010090, 0xbe00000000010090
MILLISECOND = SECOND // 1000


def save_mce(path, *records, **options):
    buffer = image.mce_image(size=1 << 16, **options)
    for record in records:
        buffer.write(record)
    return buffer.save(path)


def reading(tmp_path, error, **options):
    item, = objects("show", save_mce(tmp_path / "cpu0", ras.posted(error, **options)))
    return item


def errors(*arguments):
    return [item for item in objects("show", *arguments) if item["type"] in ("mce", "ras")]


@pytest.mark.shared
def test_the_posted_records_are_those_of_the_table():
    with open(CHECKOUT.parent / "shared/data/mce-readings.tsv") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    assert [astuple(each)[1:-1] for each in readings.ALL] == [
        ({"amd": readings.AMD, "intel": readings.INTEL}[row[1]], int(row[2], 16), int(row[3]),
         int(row[4]), *(int(value, 16) for value in row[5:10])) for row in rows]


@pytest.mark.parametrize("error", readings.ALL, ids=lambda error: error.name)
@pytest.mark.parametrize("grade", [0, 7], ids=["ungraded", "graded-panic"])
def test_a_posted_record_reads_right(tmp_path, error, grade):
    """Whatever the kernel would have done in a #MC, the machine ran on."""
    assert error.read_from(reading(tmp_path, error, severity=grade)) == error.reading


@pytest.mark.parametrize("error, change", [
    (DRAM, {"ipid": 0}), (DRAM, {"ipid": 0xabc00000000}), (DRAM, {"status": DRAM.status | 2 << 16}),
    (READ, {"status": 0xbe00000000800400}), (READ, {"status": 0xa600000000020408}),
    (PATROL, {"bank": 9, "status": 0xfe200000000c110a}),
    (DRAM, {"bank": 5, "ipid": 0x500b000000000, "status": 0xbea0000000000108})])
def test_a_part_that_cannot_be_told_is_unknown(tmp_path, error, change):
    assert reading(tmp_path, error, **change)["component"] == "unknown"


@pytest.mark.parametrize("code, component", [
    (0x0e0b, "io"), (0x0e0f, "interconnect"), (0x0005, "core"), (0x0014, "core"),
    (0x017a, "cache"), (0x1090, "memory")])
def test_the_kinds_of_intel_s_codes(tmp_path, code, component):
    assert reading(tmp_path, READ, status=READ.status & ~0xffff | code)["component"] == component


def test_the_channel_and_the_chip_select_are_from_ipid_and_synd(tmp_path):
    item = reading(tmp_path, DRAM, ipid=0x9600550f00, synd=DRAM.synd | 3)
    assert (item["channel"], item["chip_select"]) == (5, 3)


@pytest.mark.parametrize("change", [{"misc": 0x46}, {"misc": 0x8d}, {"misc": 0},
                                    {"status": READ.status & ~(1 << 59)},
                                    {"status": READ.status & ~(1 << 58)}])
def test_no_page_is_given_where_the_kernel_would_not_use_the_address(tmp_path, change):
    assert "page" not in reading(tmp_path, READ, **change)


@pytest.mark.parametrize("change", [{"bank": 12}, {"cpuid": 0x50653}, {"cpuid": 0x606a6}])
def test_only_skylake_s_scrubber_hides_an_uncorrected_error(tmp_path, change):
    assert reading(tmp_path, PATROL, **change)["severity"] == "corrected"


@pytest.mark.parametrize("status, flags, severity", [
    (DEADLY, 0, "uncorrected"), (DEADLY, MCE_FATAL, "fatal"), (DEADLY, MCE_BOOT, "fatal"),
    (DEADLY & ~(1 << 60), MCE_BOOT, "uncorrected"), (UNCORRECTED, MCE_BOOT, "uncorrected")])
def test_fatal_is_for_what_a_machine_died_of(tmp_path, status, flags, severity):
    assert reading(tmp_path, READ, status=status, flags=flags)["severity"] == severity


@pytest.mark.parametrize("error, page", [(DRAM, 0x10b544000), (READ, 0x1db6d78000),
                                         (PATROL, 0x12345000)])
def test_edac_adds_the_dimm_and_the_page_to_a_machine_check(tmp_path, error, page):
    save_mce(tmp_path / "mce/cpu0", ras.posted(error))
    ras.ring(ras.edac(b"A1", page + 0x40, time=SECOND + MILLISECOND)).save(tmp_path / "ras/errors")
    for source in tmp_path, tmp_path / "mce":
        item, = errors(source)
        assert (item["type"], item["dimm"], item["page"], item["also"]) == (
            "mce", "A1", hex(page), ["edac"])
    assert [item["kind"] for item in errors(tmp_path / "ras")] == ["edac"]
    total = objects("show", tmp_path, "--summary")[0]
    assert (total["by"], total["count"]) == ("total", 1)


@pytest.mark.parametrize("error, report", [
    (READ, {"address": READ.addr + 4096}), (READ, {"time": 20 * SECOND}),
    (READ, {"severity": ras.UNCORRECTED}), (DRAM, {"layers": (0, 1, -1)})])
def test_another_error_does_not_lend_its_dimm(tmp_path, error, report):
    save_mce(tmp_path / "mce/cpu0", ras.posted(error))
    ras.ring(ras.edac(b"A1", **{"address": READ.addr, "time": SECOND + 1, **report})).save(
        tmp_path / "ras/errors")
    assert [item.get("dimm") for item in errors(tmp_path)] == [None, "A1"]


def test_in_a_storm_each_report_pairs_with_one_other(tmp_path):
    rng = random.Random(17)
    pages = [rng.randrange(1, 4) << 12 for _ in range(250)]
    decoded = [n for n in range(len(pages)) if rng.random() < 0.8]
    save_mce(tmp_path / "mce/cpu0", *(ras.posted(READ, n, addr=page, time=SECOND + n * MILLISECOND)
                                      for n, page in enumerate(pages)))
    ras.ring(*(ras.edac(b"%d" % pages[n], pages[n], time=2 * SECOND + n) for n in decoded)).save(
        tmp_path / "ras/errors")
    items = errors(tmp_path)
    assert [int(item["addr"], 16) for item in items] == pages
    named = [item for item in items if "dimm" in item]
    assert len(named) == len(decoded)
    assert all(int(item["dimm"]) == int(item["addr"], 16) for item in named)


def test_a_firmware_s_report_is_one_error_with_what_the_kernel_makes_of_it(tmp_path):
    section = cper.memory(cper.CORRECTED, 0x5040, row=77, fru=b"Card1 DIMM3 ")
    ras.ring(ras.cper(section), ras.edac(b"unknown memory", 0x5040, time=SECOND + 1)).save(
        tmp_path / "ras/errors")
    save_mce(tmp_path / "mce/cpu0", image.mce(0, time=SECOND + 2, bank=255, addr=0x5040,
                                              status=0x9c0000000000009f, misc=0x8c))
    item, = errors(tmp_path)
    assert (item["kind"], item["dimm"], item["row"], item["also"], item["data"]) == (
        "cper", "Card1 DIMM3", 77, ["mce", "edac"], section.hex())
    assert [item["dimm"] for item in errors(tmp_path / "mce")] == ["Card1 DIMM3"]


def test_a_fru_text_that_names_no_part_is_no_dimm(tmp_path):
    item, = errors(ras.ring(ras.cper(cper.memory(cper.CORRECTED, 0x5040, fru=b"CorrectedErr")))
                   .save(tmp_path / "errors"))
    assert item["fru_text"] == "CorrectedErr" and "dimm" not in item


def test_a_bank_that_the_firmware_hands_over_reads_as_the_machine_check_would(tmp_path):
    item, = errors(ras.ring(ras.cper(cper.amd_bank(cper.CORRECTED, DRAM))).save(tmp_path / "x"))
    assert DRAM.read_from(item) == DRAM.reading


def test_a_fatal_error_is_one_for_all_cpus_that_share_its_bank_and_for_the_next_boot(tmp_path):
    fatal = replace(READ, status=DEADLY)
    for cpu in range(3):
        save_mce(tmp_path / f"2.cpu{cpu}.critical", ras.posted(fatal, cpu=cpu, flags=MCE_FATAL),
                 ras.posted(L2, 1, cpu=cpu, flags=MCE_AT_PANIC, addr=0x1000 * (cpu + 1)),
                 cpu=cpu, ring=cpu)
    save_mce(tmp_path / "cpu0.critical", ras.posted(fatal, flags=MCE_BOOT, time=1,
                                                    epoch=image.EPOCH + 60 * SECOND),
             boot_id=OTHER_BOOT)
    assert [(item["severity"], item["boot_id"]) for item in errors(tmp_path)] == [
        ("fatal", image.BOOT_ID), *[("corrected", image.BOOT_ID)] * 3]


@pytest.mark.parametrize("days, count", [([0], 1), ([0, 1, 2], 3), ([60], 2)])
def test_only_the_next_boot_finds_a_fatal_error_again(tmp_path, days, count):
    fatal = replace(READ, status=DEADLY & ~(1 << 58))
    for cpu in range(2):
        save_mce(tmp_path / f"cpu{cpu}.critical", ras.posted(fatal, cpu=cpu, flags=MCE_FATAL),
                 cpu=cpu, ring=cpu)
    for day in days:
        save_mce(tmp_path / f"{day}.cpu0.critical",
                 ras.posted(fatal, flags=MCE_BOOT, epoch=image.EPOCH + (60 + 86400 * day) * SECOND),
                 boot_id=f"{day:02}{OTHER_BOOT[2:]}")
    assert len(errors(tmp_path)) == count


def test_the_boots_in_one_log_keep_their_own_addresses_and_come_in_order(tmp_path):
    for name, boot, ip, epoch in ("2.", OTHER_BOOT, 0x111, 0), ("", image.BOOT_ID, 0x222, 100):
        save_mce(tmp_path / f"{name}cpu0.critical",
                 image.mce(0, time=(50 - epoch // 4) * SECOND, epoch=image.EPOCH + epoch * SECOND,
                           flags=image.MCE_IP_APART), boot_id=boot)
        save_mce(tmp_path / f"{name}cpu0.ip", image.mce_ip(0, ip), addresses=True, boot_id=boot)
    cursor = "--cursor", tmp_path.parent / f"{tmp_path.name}.cursor"
    assert [item["ip"] for item in errors(tmp_path, *cursor)] == ["0x111", "0x222"]
    assert errors(tmp_path, *cursor) == []


def test_a_summary_keeps_sockets_apart_and_groups_by_dimm_and_device(tmp_path):
    save_mce(tmp_path / "mce/cpu0", *(ras.posted(L2, n, socket=n % 2) for n in range(3)))
    ras.ring(ras.edac(b"A1", 0x1000), ras.edac(b"A1", 0x2000), ras.edac(b"B1", 0x3000),
             ras.aer(b"0000:03:00.0", 1)).save(tmp_path / "ras/errors")
    rows = objects("show", tmp_path, "--summary")
    assert [(row["socket"], row["bank"], row["count"], row["hardware_count"]) for row in rows
            if row["by"] == "bank"] == [(0, 6, 2, 2 * 26491), (1, 6, 1, 26491)]
    assert [(row[row["by"]], row["count"]) for row in rows if row["by"] in ("dimm", "device")] == [
        ("A1", 2), ("B1", 1), ("0000:03:00.0", 1)]


def test_a_loss_says_how_many_were_uncorrected_and_obeys_since_and_severity(tmp_path):
    buffer, total = image.mce_image(), 0
    for seq in range(60):
        buffer.write(image.mce(seq, status=UNCORRECTED if seq % 4 else image.CORRECTED,
                               uncorrected=total))
        total += bool(seq % 4)
    path = buffer.save(tmp_path / "cpu0")
    loss, *kept = objects("show", path)
    assert (loss["count"], loss["uncorrected"]) == (41, 30) and "uncorrected_at_least" not in loss
    assert "lost 41 records (overwritten) in cpu0, 30 of them unc" in perfbuf("show", path).stdout
    assert objects("show", path, "--severity", "Uncorrected") == [
        loss, *(item for item in kept if item["severity"] == "uncorrected")]

    for since, lost in (10, (41, 30)), (50, (0, 0)):
        row = objects("show", path, "--summary", "--since", f"@{image.EPOCH // SECOND + since}")[0]
        assert (row["lost"], row["lost_uncorrected"]) == lost


def test_a_released_critical_ring_does_not_claim_to_know_what_it_lost(tmp_path):
    loss = objects("show", image.errors(30).save(tmp_path / "cpu0.critical"))[0]
    assert (loss["count"], loss["uncorrected"], loss["uncorrected_at_least"]) == (10, 10, 0)


def test_severity_takes_only_its_own_words(tmp_path):
    path = save_mce(tmp_path / "cpu0", ras.posted(L3), ras.posted(L2, 1))
    assert [item["severity"] for item in errors(path, "--severity", "deferred")] == ["deferred"]
    assert "'bad' is not corrected" in perfbuf("show", path, "--severity", "bad", status=2).stderr


@pytest.mark.parametrize("count", [20, 900], ids=["whole", "wrapped"])
def test_damage_in_a_shared_ring_costs_one_record_and_is_counted(tmp_path, count):
    rng = random.Random(count)
    buffer = ras.ring(*(ras.edac(b"x" * rng.randrange(1, 200), n << 12) for n in range(count)))
    good = objects("show", buffer.save(tmp_path / "errors"))
    for _ in range(8):
        hurt = ras.ring()
        vars(hurt).update(vars(buffer), ring=buffer.ring.copy())
        hurt.ring[(-buffer.head + rng.randrange(2000)) % buffer.size] ^= 0x40
        items = objects("show", hurt.save(tmp_path / "errors"))
        records = [item for item in items if item["type"] == "ras"]
        assert all(item in good for item in records)
        assert [item["count"] for item in items if item["type"] == "damaged"] == [1]
        assert len(records) + sum(item["count"] for item in items if item not in records) == count


def test_any_bytes_with_a_good_checksum_are_shown_as_text(tmp_path):
    rng = random.Random(1)
    kinds = [cper.MEMORY, cper.PCIE, cper.X86, cper.CXL_DRAM, cper.VENDORS_OWN]
    records = [ras.record(rng.randrange(10), rng.randrange(6), rng.randbytes(8 * rng.randrange(5)),
                          *(rng.randbytes(rng.randrange(30)) for _ in range(rng.randrange(4))),
                          data=cper.section(rng.choice(kinds), rng.randrange(5), rng.randbytes(300),
                                            rng.randbytes(20))[:rng.randrange(400)],
                          time=n * 60 * SECOND) for n in range(1500)]
    path = ras.ring(*records, size=1 << 20).save(tmp_path / "ras/errors")
    assert len(objects("show", path)) == len(records)
    assert perfbuf("show", path).stdout.count("\n") == len(records)
    assert objects("health", path, "--since", "@1", status=2)[0]["status"] == "failing"
