# SPDX-License-Identifier: GPL-2.0
"""Cores that an earlier build has stored: whole, truncated and damaged, read under sanitizers.

fixtures/make_core.py stores the core of a new format version.
"""

import lzma
import os
import random
import shutil
import struct
import subprocess

import pytest

import corefile
import image
from corefile import Core
from image import objects, parse, perfbuf
from rig.base.common import CHECKOUT

FIXTURE = CHECKOUT / "tests/fixtures/core-v1.tar.xz"
DESC_GAPS = 0x4002


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    subprocess.run(["tar", "-xf", FIXTURE, "-C", directory], check=True, timeout=60)
    return directory


@pytest.fixture
def core(stored):
    return Core(stored / "pt")


def ours(core, kind=corefile.BUFFER):
    return [note for note in core.notes if (note.name, note.type) == ("PERF", kind)]


def trace_note(core):
    return next(note for note, each in zip(ours(core), core.images) if each.aux)


def write(path, data, *changes):
    """Each change is (offset, format, value...)."""
    data = bytearray(data)
    for offset, layout, *values in changes:
        struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)
    return path


def of_type(shown, kind):
    return [each for each in shown if each["type"] == kind]


def last_call(shown):
    branch = [each for each in of_type(shown, "branch") if not each["kind"].startswith("tr ")][-1]
    return branch["from_symbol"].split("+")[0], branch["to"]


@pytest.mark.parametrize("name", ["pt", "bts32"])
def test_the_notes_of_version_1(stored, tmp_path, name):
    shown = objects("show", stored / name, "--symfs", stored)
    assert (shown[0]["signal_name"], shown[0]["addr"]) == ("SIGSEGV", "0x0")
    assert last_call(shown) == ("call_null", "0x0")
    if name == "pt":
        assert of_type(shown, "sample")[-1]["addr"] == "0x0"
        assert [each["reason"] for each in of_type(shown, "missing")] == ["privileged"]

    perfbuf("save", stored / name, "--symfs", stored, "-o", tmp_path / "perf.data")
    assert " call_null+" in image.perf("script", "-i", tmp_path / "perf.data")


def test_notes_alone_are_a_source(core, tmp_path):
    start = min(note.start for note in core.notes if note.name == "PERF")
    notes = core.data[start:core.notes[-1].offset + len(core.notes[-1].contents)]

    def brief(source, **options):
        return [(each["type"], each.get("tid"), each.get("records"))
                for each in objects("list", source, **options)]

    assert brief(write(tmp_path / "copy", notes)) == brief(core.path)
    assert "a copy has no maps" in perfbuf("show", tmp_path / "copy").stderr
    assert "the copy is truncated" in perfbuf("list", write(tmp_path / "cut", notes[:-8]),
                                              status=1).stderr


def test_a_truncated_core_says_so_and_gives_what_is_whole(core, tmp_path):
    ends = [note.offset + len(note.contents) for note in ours(core)]
    cuts = {100, core.notes[0].start, len(core.data) - 1, *ends, *(end - 1 for end in ends),
            *(note.offset + 1 for note in core.notes)}
    for size in cuts:
        done = perfbuf("list", write(tmp_path / "cut", core.data[:size]), "--json", status=1)
        assert "truncated" in done.stderr and "has no traces" not in done.stderr, size
        assert len(parse(done.stdout, "buffer")) == sum(end <= size for end in ends)
        if size >= core.notes[0].start:
            assert f"it has {size} of {len(core.data)} bytes" in done.stderr


def test_a_core_without_its_memory_still_decodes_with_a_warning(core, stored, tmp_path):
    cut = write(tmp_path / "cut", core.data[:core.segments[1].offset])
    done = perfbuf("show", cut, "--json", "--symfs", stored, status=1)
    shown = parse(done.stdout)
    assert shown[0]["truncated"] and last_call(shown) == ("call_null", "0x0")
    assert [each["problem"] for each in of_type(shown, "binary")] == ["unchecked"]
    for words in "truncated after its notes", "the vdso is not there", "cannot be checked":
        assert words in done.stderr


def test_a_damaged_image_does_not_cost_the_others(core, tmp_path):
    path = write(tmp_path / "core", core.data, (trace_note(core).offset + image.CONTROL, "<Q", 0))
    done = perfbuf("show", path, "--json", status=1)
    assert "/note-" in done.stderr and "not a perf buffer" in done.stderr
    assert parse(done.stdout, "sample")


def test_gaps_and_dropped_records_are_shown(core, stored, tmp_path):
    trace = trace_note(core)
    faults, = (note for note in ours(core) if note is not trace)
    gaps = trace.offset + corefile.Image(trace.contents).offsets[DESC_GAPS]
    path = write(tmp_path / "core", core.data, (faults.offset + image.DATA_RECORDS + 8, "<Q", 7),
                 (gaps + 8, "<QQQI", 1, 1000, 0, corefile.UNPINNED),
                 (trace.offset + image.VERSION + 8, "<I", corefile.UNPINNED))

    shown = objects("show", path, "--symfs", stored)
    assert [(each["count"], each["cause"]) for each in of_type(shown, "lost")] == [(7, "dropped")]
    assert [each["state"] for each in of_type(shown, "gap")] == ["unpinned"]
    assert [each["end"] for each in of_type(shown, "trace")] == ["unpinned"]
    errors = perfbuf("save", path, "--symfs", stored, "-o", tmp_path / "perf.data").stderr
    assert "1 buffer has gaps" in errors and "7 records were lost" in errors


@pytest.mark.parametrize("number, name", [(1, "limit"), (2, "not-run"), (3, "core-size"),
                                          (5, "unreadable"), (6, "owner"), (99, "unknown")])
def test_each_reason_has_words(core, tmp_path, number, name):
    note, = ours(core, corefile.MISSING)
    path = write(tmp_path / "core", core.data, (note.offset + 4, "<I", number))
    told, = of_type(objects("list", path), "missing")
    assert told["reason"] == name
    assert f"tid {core.tid}: a buffer is missing: {told['text']}\n" in perfbuf(
        "show", path, "--last", "0").stdout


def test_symfs_passes_over_the_wrong_file_and_the_wrong_kind(core, stored, tmp_path):
    (tmp_path / "share").mkdir()
    shutil.copy(stored / "core_bare32", tmp_path / "share/core_bare")
    (tmp_path / "core_bare").symlink_to(tmp_path)
    told, = of_type(objects("show", core.path, "--symfs", tmp_path, status=1), "binary")
    assert told["problem"] == "differs" and told["build_id"] != told["file_build_id"]

    (tmp_path / "core_bare").unlink()
    shutil.copy(stored / "core_bare", tmp_path)
    assert last_call(objects("show", core.path, "--symfs", tmp_path)) == ("call_null", "0x0")


@pytest.mark.parametrize("options, status, words", [
    (["--tid", "x"], 2, "not the number of a thread"), (["--tid", "1"], 1, "no thread 1"),
    (["--symfs", "nowhere"], 1, "--symfs nowhere: No such"), (["--log", "pt"], 1, "--tid chooses"),
    (["--follow"], 1, "are for logs"), (["--summary"], 1, "is for hardware errors")])
def test_options_that_do_not_fit(core, options, status, words):
    done = perfbuf("show", core.path, *options, status=status)
    assert words in done.stderr and not done.stdout


@pytest.mark.parametrize("program", ["zstd", "lz4", "xz", "gzip", "cat"])
def test_a_core_that_is_compressed_or_piped(core, stored, tmp_path, program):
    packed = subprocess.run([program], input=core.data, capture_output=True, check=True).stdout
    expected = objects("show", core.path, "--symfs", stored)
    assert last_call(expected) == ("call_null", "0x0")
    assert objects("show", write(tmp_path / "core", packed), "--symfs", stored) == expected
    with subprocess.Popen(["cat", tmp_path / "core"], stdout=subprocess.PIPE) as cat:
        assert objects("show", "-", "--symfs", stored, stdin=cat.stdout) == expected


def test_a_compressed_core_that_is_cut_gives_the_traces_before_the_cut(core, tmp_path):
    noise = random.Random(1).randbytes(1 << 18)
    path = write(tmp_path / "core.xz", lzma.compress(core.data[:] + noise))
    os.truncate(path, path.stat().st_size - 1000)
    done = perfbuf("list", path, "--json", status=1)
    assert f"{path}: the compressed data is truncated or damaged" in done.stderr
    assert len(parse(done.stdout, "buffer")) == len(core.images)


def test_sources_that_are_no_process(core, tmp_path):
    log = image.mce_image().save(tmp_path / "mce")
    assert "--tid is for a core" in perfbuf("show", log, "--tid", "1", status=1).stderr


def targets(core):
    """The ranges of the file in which each byte steers the reader."""
    yield range(core.notes[0].start)
    for note in core.notes:
        yield range(note.start, note.offset + min(len(note.contents), 160))
    for note, each in zip(ours(core), core.images):
        yield range(note.offset + image.DATA_HEAD, note.offset + image.AUX_SIZE + 8)
        yield range(note.offset + image.CONTROL, note.offset + image.DATA_RECORDS + 16)
        for start in each.offsets.values():
            yield range(note.offset + start, note.offset + start + 48)
    yield range(core.segments[1].offset, core.segments[1].offset + 512)


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 1500),
                                                           marks=pytest.mark.stress)],
                         ids=["few", "many"])
def test_seeded_damage_gets_a_message_and_nothing_worse(stored, tmp_path, seeds):
    cores, outcomes = [Core(stored / "pt"), Core(stored / "bts32")], set()
    for seed in seeds:
        chance, core = random.Random(seed), cores[seed % 2]
        places = list(targets(core))
        path = write(tmp_path / "core", core.data, *(
            (chance.choice(chance.choice(places)) & ~3, "<I",
             chance.choice([0, 1, 8, 4096, 2**31, 2**32 - 1, chance.getrandbits(32)]))
            for _ in range(chance.randint(1, 4))))
        for command in (["show", "--json", "--last", "0" if seed % 10 > 1 else "5"],
                        ["save", "-o", tmp_path / "perf.data"]):
            done = perfbuf(*command, path, "--symfs", stored, status=(0, 1))
            assert done.returncode == 0 or f"perfbuf: {path}" in done.stderr, seed
            parse(done.stdout)
            outcomes.add(done.returncode)
    assert outcomes == {0, 1}
