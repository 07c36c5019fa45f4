# SPDX-License-Identifier: GPL-2.0
"""The reader library under libFuzzer, and inputs that once got the better of it."""

import os
import re
import resource
import struct
import subprocess

import pytest

import corefile
import image
from dumpfile import Dump
from fuzz import seeds
from image import PAGE, objects, perfbuf
from rig.base import cache
from rig.base.common import BUILD, CHECKOUT

MEGABYTES, SECONDS = 256, 5
RUNS = {"image": 5_000_000, "seam": 3_000_000, "core": 2_000_000, "table": 200_000,
        "vmcore": 40_000}
# Freed memory that ASan holds back would count against the limit.
OPTIONS = "quarantine_size_mb=8:malloc_context_size=2"


@pytest.fixture(scope="module")
def fuzzers():
    with cache.locked(BUILD / "fuzz"):
        subprocess.run(["make", "-s", "-C", CHECKOUT / "tests/fuzz", f"O={BUILD / 'fuzz'}"],
                       check=True, timeout=1200, env={**os.environ, "MAKEFLAGS": ""})
    return BUILD / "fuzz"


@pytest.mark.stress
@pytest.mark.parametrize("name", RUNS)
def test_fuzz(fuzzers, budget, tmp_path, name):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for number, data in enumerate(seeds.SEEDS[name](tmp_path)):
        (corpus / str(number)).write_bytes(data)
    # libkdumpfile 0.5.1 leaks when a page table is damaged. The table's fuzzer sees our own leaks.
    options = f"{OPTIONS}:detect_leaks={int(name != 'vmcore')}"
    command = [str(fuzzers / f"fuzz_{name}"), f"-rss_limit_mb={MEGABYTES}", f"-timeout={SECONDS}"]
    done = subprocess.run(
        [*command, f"-seed={budget.seed}", "-max_len=4096", "-reload=0", "-print_final_stats=1",
         f"-max_total_time={budget.seconds}" if budget.seconds else f"-runs={RUNS[name]}",
         f"-artifact_prefix={fuzzers}/{name}-", corpus],
        env={**os.environ, "ASAN_OPTIONS": options}, stderr=subprocess.PIPE, text=True,
        errors="replace", timeout=(budget.seconds or 7200) + 600)
    log = re.sub(r"(?m)^#\d+\t(NEW|REDUCE|pulse).*\n|^\tNEW_FUNC.*\n", "", done.stderr)
    found = re.findall(r"Test unit written to (\S+)", log)
    assert not done.returncode, f"{log[-6000:]}\nThis input alone: {' '.join(command + found)}"

    first, last = map(int, re.findall(r"(?:INITED|DONE) +cov: (\d+)", log))
    runs, peak = map(int, re.findall(r"(?:executed_units|peak_rss_mb): +(\d+)", log))
    assert last > first > 100, "the seeds are refused, or the mutations find nothing new"
    budget.report(f"{runs:,} runs, {last} edges ({first} from the seeds), at most {peak} MiB")


def limited(*arguments, status):
    """Run the command under the fuzzers' limits."""
    options = (f"{image.ENVIRONMENT['ASAN_OPTIONS']}:{OPTIONS}:hard_rss_limit_mb={MEGABYTES}:"
               f"max_allocation_size_mb={MEGABYTES}")
    return perfbuf(*arguments, status=status, env={"ASAN_OPTIONS": options},
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS)))


def changed(path, *changes, size=None):
    """Each change is (offset, format, value...)."""
    with open(path, "r+b") as file:
        for offset, layout, *values in changes:
            os.pwrite(file.fileno(), struct.pack(layout, *values), offset)
        file.truncate(size or path.stat().st_size)
    return path


@pytest.fixture
def dump():
    return Dump().add("mce/cpu0", image.mce_image().write(image.mce(0)))


def test_the_seeds_are_images_that_parse(tmp_path):
    for buffer in seeds.ticks(), seeds.trace():
        (tmp_path / "small").write_bytes(seeds.shrink(buffer.bytes()))
        assert ([item for item in objects("show", tmp_path / "small", status=(0, 1))
                 if item["type"] == "sample"] != []) == (not buffer.aux)
        assert objects("list", tmp_path / "small")[0]["lost"] == 0


@pytest.mark.parametrize("changes, part", [
    ([(40, "<Q", 1 << 43)], "headers"),
    ([(54, "<HH", 10612, 26173)], "headers"),
    ([(54, "<H", 0)], "headers"),
    ([(40, "<Q", 512), (58, "<H", 64), (512 + 32, "<Q", 1 << 27)], "headers"),
    ([(40, "<Q", 512), (56, "<3H", 0xffff, 64, 1), (512 + 44, "<I", 1 << 27)], "headers"),
    ([(40, "<Q", 512), (58, "<3H", 64, 2, 1), (512 + 64 + 32, "<Q", 1 << 32)], "headers"),
    ([(64 + 32, "<Q", 1 << 32)], "notes"),
], ids=["sections", "segments", "entry", "many sections", "many segments", "names", "notes"])
def test_an_elf_dump_whose_headers_lie(dump, tmp_path, changes, part):
    path = changed(dump.save(tmp_path / "vmcore"), *changes)
    assert f"damaged, in its {part}" in limited("list", path, status=1).stderr


@pytest.mark.parametrize("change, words", [
    ((436, "<I", 1 << 19), "damaged, in its headers"),
    ((PAGE + 56, "<Q", 1 << 32), "damaged, in its notes"),
    ((PAGE + 72, "<Q", 1 << 32), "damaged, in its headers")], ids=["bitmap", "notes", "erased"])
def test_a_compressed_dump_whose_headers_lie(dump, tmp_path, change, words):
    path = tmp_path / "vmcore"
    path.write_bytes(seeds.as_kdump(dump))
    assert objects("list", path)[0]["records"] == 1
    assert words in limited("list", changed(path, change), status=1).stderr


@pytest.mark.parametrize("key, value", [(".key", 0), ("PAGESIZE", 1 << 20)])
def test_a_line_of_vmcoreinfo_that_libkdumpfile_cannot_take(dump, tmp_path, key, value):
    dump.info[key] = value
    assert "in its VMCOREINFO" in limited("list", dump.save(tmp_path / "vmcore"), status=1).stderr


def test_a_ring_that_is_larger_than_the_machine_s_memory(dump, tmp_path):
    dump.add("pt/cpu0", seeds.trace(aux_seq=1))
    control = dump.pages["pt/cpu0"][0]
    dump.poke(control + image.AUX_SIZE, struct.pack("<Q", 1 << 30))
    dump.poke(control + image.DESC_OFFSET, struct.pack("<Q", 2 * PAGE + (1 << 30)))
    done = limited("show", dump.save(tmp_path / "vmcore"), status=1)
    assert "pt/cpu0: the control page has impossible sizes" in done.stderr
    assert "bank 4" in done.stdout


def sparse_trace(path, size):
    """A trace that was cut off, with one PSB, in a ring that is nearly all a hole in the file."""
    buffer = seeds.trace(aux_seq=1, state=image.ENDED)
    descriptor = buffer.descriptor()
    return changed(buffer.save(path), (image.AUX_SIZE, "<Q", size), (3 * PAGE, f"{PAGE}x"),
                   (image.DESC_OFFSET, "<Q", 2 * PAGE + size),
                   (2 * PAGE + size - 1, f"<B{len(descriptor)}s", 6, descriptor),
                   size=3 * PAGE + size)


def test_a_ring_that_is_larger_than_any_kernel_s(tmp_path):
    done = limited("save", sparse_trace(tmp_path / "log", 1 << 38), "-o", tmp_path / "out",
                   status=1)
    assert "out of bounds" in done.stderr


@pytest.mark.stress
def test_the_seam_of_a_large_ring_is_found_in_little_memory(tmp_path):
    path = sparse_trace(tmp_path / "log", MEGABYTES << 20)
    limited("save", path, "--aux", "-o", tmp_path / "out", status=0)
    assert (tmp_path / "out").read_bytes().startswith(image.psb(5)[:-2])


def thread_note(tid, **options):
    buffer = image.Image([image.Event()], cpu=-1, size=8, **options)
    data = bytearray(buffer.bytes()[:PAGE + 8 + len(buffer.descriptor())])
    struct.pack_into("<i", data, PAGE + 8 + 24, tid)
    return seeds.note("PERF", corefile.BUFFER, data)


def test_a_note_without_a_name_is_skipped(tmp_path):
    (tmp_path / "notes").write_bytes(thread_note(1) + struct.pack("<3I4x", 0, 4, 1)
                                     + thread_note(2))
    assert [item["tid"] for item in objects("list", tmp_path / "notes")
            if item["type"] == "buffer"] == [1, 2]


@pytest.mark.stress
def test_the_gaps_of_many_threads_are_not_all_compared(tmp_path):
    gaps = [(2 * n + 1, 2 * n + 2, corefile.UNPINNED) for n in range(16)]
    (tmp_path / "notes").write_bytes(b"".join(thread_note(tid, gaps=gaps)
                                              for tid in range(1, 4001)))
    done = limited("save", tmp_path / "notes", "-o", tmp_path / "out", status=0)
    assert "4000 buffers have gaps" in done.stderr
