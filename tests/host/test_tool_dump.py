# SPDX-License-Identifier: GPL-2.0
"""Dumps that are whole, truncated or lying, and copies of the last boot."""

import random
import struct

import pytest

import image
from dumpfile import BASE, BUFFERS, TABLE, Dump, words
from image import ENDED, PAGE, errors, objects, perfbuf, ticks


@pytest.fixture
def dump():
    return (Dump().add("mce/cpu0", errors(50, size=4 * PAGE)).add("mce/cpu1", errors(2, cpu=1))
            .add("user/ticks/cpu0", ticks(200, size=4 * PAGE)))


def seen(items):
    return sorted((item["log_cpu"], item["seq"]) for item in items if item["type"] == "mce")


ALL = [(0, seq) for seq in range(50)] + [(1, 0), (1, 1)]


def test_a_dump_reads_as_the_images_do(dump, tmp_path):
    path = dump.add("", ticks(1)).save(tmp_path / "vmcore")
    assert [(log["name"], log["records"]) for log in objects("list", path)] == [
        ("mce", 52), ("unnamed-1", 1), ("user/ticks", 200)]
    errors(50, size=4 * PAGE).save(tmp_path / "mce/cpu0")
    errors(2, cpu=1).save(tmp_path / "mce/cpu1")
    assert objects("show", path, "--log", "mce") == objects("show", tmp_path / "mce")

    shown = objects("show", path)
    assert [item["log"] for item in shown if item["type"] == "begin"] == [
        "mce", "unnamed-1", "user/ticks"]
    assert len(shown) == 1 + 3 + 52 + 1 + 200
    assert objects("show", path, "--summary")[1]["count"] == 52

    perfbuf("save", path, "--log", "user/ticks", "-o", tmp_path / "data")
    assert image.perf("script", "-i", tmp_path / "data").count("number=") == 200
    assert "only mce" in perfbuf("save", path, "-o", tmp_path / "data").stderr
    assert "it has: mce, unnamed-1" in perfbuf("show", path, "--log", "pt", status=1).stderr


def test_a_missing_page_costs_only_the_machine_checks_in_it(dump, tmp_path):
    path = dump.save(tmp_path / "vmcore", holes=[dump.pages["mce/cpu0"][3]])
    size = len(image.mce(0))
    gone = [(0, seq) for seq in range(50) if PAGE < (seq + 1) * size and seq * size < 2 * PAGE]
    shown = objects("show", path, "--log", "mce", status=1)
    assert seen(shown) == [each for each in ALL if each not in gone]
    assert sum(item["count"] for item in shown if item["type"] == "damaged") == len(gone)
    assert "mce/cpu0: 4096 of 16384 bytes are missing" in perfbuf("list", path, status=1).stderr
    perfbuf("show", path, "--log", "user/ticks")


def test_a_record_that_runs_into_a_missing_page_is_not_shown(dump, tmp_path):
    path = dump.save(tmp_path / "vmcore", holes=[dump.pages["user/ticks/cpu0"][3]])
    shown = objects("show", path, "--log", "user/ticks", status=1)
    fields = [item["fields"] for item in shown if item["type"] == "sample"]
    assert 0 < len(fields) < 200
    assert [(each["number"], each["label"]) for each in fields] == [
        (number, "x") for number in range(200 - len(fields), 200)]
    assert sum(item.get("count", 0) for item in shown) == 200 - len(fields)


@pytest.mark.parametrize("into", [0, 1, 2100, PAGE - 1])
def test_a_truncated_dump_gives_the_buffers_before_the_cut(dump, tmp_path, into):
    path = dump.save(tmp_path / "vmcore", cut_at=dump.pages["user/ticks/cpu0"][0] + into)
    assert seen(objects("show", path, status=1)) == ALL
    assert "truncated" in perfbuf("list", path, status=1).stderr


@pytest.mark.parametrize("target", ["itself", "first", "nowhere"])
def test_a_broken_list_is_read_from_both_ends(dump, tmp_path, target):
    held = dump.held["mce/cpu1"]
    dump.poke(held, words({"itself": held, "first": dump.held["mce/cpu0"], "nowhere": 8}[target]))
    path = dump.save(tmp_path / "vmcore")
    assert [(log["name"], log["buffers"]) for log in objects("list", path, status=1)] == [
        ("mce", 2), ("user/ticks", 1)]
    assert "the list of buffers" in perfbuf("list", path, status=1).stderr


@pytest.mark.parametrize("offset, value", [
    (image.CONTROL, 0), (image.DATA_SIZE, 2**40), (image.DATA_SIZE, 0), (image.AUX_SIZE, 7),
    (image.DESC_SIZE, 2**50), (image.DESC_OFFSET, PAGE), (image.DATA_RESERVE, 0)])
def test_a_lying_buffer_does_not_cost_the_others(dump, tmp_path, offset, value):
    dump.poke(dump.pages["mce/cpu1"][0] + offset, words(value))
    path = dump.save(tmp_path / "vmcore")
    assert seen(objects("show", path, status=1)) == ALL[:50]
    assert "vmcore:mce/cpu1: " in perfbuf("show", path, status=1).stderr


def test_names_are_escaped_and_may_loop(tmp_path):
    dump = Dump().add("\x1b[2J/cpu0", ticks(1)).add("loop/cpu0", ticks(1))
    entry = dump.peek(dump.held["loop/cpu0"] + 24)
    dump.poke(dump.peek(entry), words(entry))
    text = perfbuf("show", dump.save(tmp_path / "vmcore"), "--all").stdout
    assert "log \\x1b[2J\n" in text and "log unnamed-1\n" in text


def test_no_damage_to_the_kernel_s_structures_is_fatal(dump, tmp_path):
    generator, sound = random.Random(5), bytes(dump.memory)
    places = [*range(TABLE, TABLE + 168, 4), BUFFERS, BUFFERS + 8,
              *(at for held in dump.held.values() for at in range(held - 128, held + 40, 4))]
    outcomes = set()
    for _ in range(40):
        dump.memory[:] = sound
        for place in generator.sample(places, 2):
            dump.poke(place, generator.choice([
                generator.randbytes(4), bytes(4), words(BASE + generator.randrange(len(sound)))]))
        outcomes.add(perfbuf("show", dump.save(tmp_path / "vmcore"), status=(0, 1)).returncode)
    assert outcomes == {0, 1}


def test_what_is_not_a_dump_of_ours_is_told_apart(dump, tmp_path):
    def message(path):
        return perfbuf("list", path, status=1).stderr

    path = tmp_path / "file"
    for content in b"", b"text\n", bytes(1 << 20), open("/bin/true", "rb").read():
        path.write_bytes(content)
        assert "not a memory dump" in message(path)
    path.write_bytes(b"makedumpfile".ljust(PAGE, b"\0"))
    assert "the flattened dump is truncated" in message(path)
    for size in 100, PAGE + 60, 3 * PAGE:
        path.write_bytes(dump.save(path).read_bytes()[:size])
        assert "truncated" in message(path)

    dump.poke(TABLE + 8, struct.pack("<I", 2))
    assert "has version 2" in message(dump.save(path))
    del dump.info["SYMBOL(perf_buffer_table)"]
    assert "a kernel without perfbuf" in message(dump.save(path))


@pytest.mark.parametrize("place", ["dump", "last-boot", "copy"])
def test_an_unpublished_machine_check_is_salvaged_from_a_dead_machine(tmp_path, place):
    buffer = errors(1, state=ENDED if place == "last-boot" else 0)
    buffer.claim(len(image.mce(1)))
    buffer.write(image.mce(2), publish=False)
    path = tmp_path / "file"
    Dump().add("mce/cpu0", buffer).save(path) if place == "dump" else buffer.save(path)
    assert [(item["seq"], "salvaged" in item) for item in objects("show", path)
            if item["type"] == "mce"] == [(0, False)] + [(2, True)] * (place != "copy")


def test_the_last_boot_is_all_its_logs_and_one_damaged_buffer_costs_no_other(tmp_path):
    root = tmp_path / "last-boot"
    errors(3, state=ENDED).save(root / "mce/cpu0")
    lying = errors(3, cpu=1, state=ENDED)
    lying.reserve = 8
    lying.save(root / "mce/cpu1")
    ticks(2).save(root / "single")
    shown = objects("show", root, status=1)
    assert seen(shown) == ALL[:3]
    assert [item["log"] for item in shown if item["type"] == "begin"] == ["mce", "single"]
    assert "mce/cpu1: the data ring's counters" in perfbuf("show", root, status=1).stderr
    assert len(objects("show", root, "--log", "single")) == 2
