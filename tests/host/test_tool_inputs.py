# SPDX-License-Identifier: GPL-2.0
"""Files as people have them: flattened, split, compressed, piped, doubled and many."""

import os
import random
import re
import resource
import struct
import subprocess

import pytest

import image
from dumpfile import BASE, Dump
from fuzz.seeds import ZLIB, as_kdump, flat_record, flatten
from image import PAGE, errors, objects, parse, perfbuf, ticks

SUFFIXES = {"zstd": ".zst", "lz4": ".lz4", "xz": ".xz", "gzip": ".gz"}
ALL = [(0, seq) for seq in range(50)] + [(1, 0), (1, 1)]
END_MARK = 16
# Under make coverage, writing the counts past a small RLIMIT_FSIZE would kill the command.
NO_COUNTS = {"GCOV_PREFIX": os.devnull}


def compress(program, data):
    return subprocess.run([program], input=data, capture_output=True, check=True).stdout


def write(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def piped(path, *arguments, **options):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return perfbuf(*arguments, stdin=cat.stdout, **options)


def seen(items):
    return sorted((item["log_cpu"], item["seq"]) for item in items if item["type"] == "mce")


def limit(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


@pytest.fixture
def dump():
    return (Dump().add("mce/cpu0", errors(50, size=4 * PAGE)).add("mce/cpu1", errors(2, cpu=1))
            .add("ticks/cpu0", ticks(200, size=4 * PAGE)))


@pytest.fixture
def elf(dump, tmp_path):
    return dump.save(tmp_path / "vmcore").read_bytes()


@pytest.fixture
def expected(elf, tmp_path):
    shown = objects("show", tmp_path / "vmcore")
    assert seen(shown) == ALL
    return shown


@pytest.mark.parametrize("form", ["elf", "plain", "zlib", "qemu"])
def test_a_flattened_dump_reads_as_the_dump_does(dump, elf, expected, tmp_path, form):
    data = elf if form == "elf" else as_kdump(dump, ZLIB * (form != "plain"), form == "qemu")
    for each in data, flatten(data), flatten(data, 777, reversed):
        assert objects("show", write(tmp_path / "dump", each)) == expected


def test_a_flattened_dump_is_not_copied(dump, expected, tmp_path):
    dump.put(bytes(100 * PAGE))
    for data in as_kdump(dump), dump.save(tmp_path / "large").read_bytes():
        assert objects("show", write(tmp_path / "flat", flatten(data)),
                       **limit(resource.RLIMIT_FSIZE, 8 * PAGE)) == expected
    assert "RLIMIT_FSIZE" in perfbuf("list", tmp_path / "flat", status=1, env=NO_COUNTS,
                                     **limit(resource.RLIMIT_FSIZE, 1)).stderr


def test_a_page_that_a_flattened_dump_lacks_is_not_read_as_zeros(dump, tmp_path):
    plain = dump.save(tmp_path / "vmcore", holes=[dump.pages["mce/cpu0"][3]])
    flat = write(tmp_path / "flat", flatten(plain.read_bytes()))
    assert objects("show", flat, status=1) == objects("show", plain, status=1)


def test_the_later_of_two_flattened_records_counts(elf, expected, tmp_path):
    stale = [flat_record(0, b"\xff" * len(elf)), flat_record(5 * PAGE + 1, b"\xff" * 9)]
    path = write(tmp_path / "flat", flatten(elf, order=lambda records: stale + records))
    assert objects("show", path) == expected


@pytest.mark.parametrize("form", ["elf", "kdump"])
@pytest.mark.parametrize("fault", ["truncated", "damaged at byte"])
def test_a_flattened_dump_that_breaks_off_gives_what_came_before(dump, elf, tmp_path, form, fault):
    data = elf if form == "elf" else as_kdump(dump)
    cut = data.index(dump.memory[dump.pages["ticks/cpu0"][0] - BASE:][:PAGE])
    path = write(tmp_path / "flat", flatten(data[:cut])[:-END_MARK] +
                 (struct.pack(">qq", 8, -2) if fault != "truncated" else b""))
    done = perfbuf("show", path, "--json", status=1)
    assert seen(parse(done.stdout)) == ALL
    assert f"{path}: the flattened dump is {fault}" in done.stderr


def test_no_damage_to_a_flattened_dump_is_fatal(dump, tmp_path):
    generator, sound = random.Random(3), flatten(as_kdump(dump, ZLIB), PAGE)
    places = [PAGE + n * (PAGE + 16) + at for n in range(6) for at in range(0, 128, 4)]
    outcomes = set()
    for _ in range(30):
        data = bytearray(sound)
        at = generator.choice(places)
        data[at:at + 4] = generator.randbytes(4)
        outcomes.add(perfbuf("list", write(tmp_path / "flat", data), status=(0, 1)).returncode)
    assert outcomes == {0, 1}


def split(dump, paths, **options):
    """The last part has the pages of the log ticks, and no others."""
    page = (min(dump.pages["ticks/cpu0"]) - BASE) // PAGE
    edges = [0, 4, page, page + len(dump.pages["ticks/cpu0"])]
    ranges = [*zip(edges, edges[1:]), (edges[-1], -(-len(dump.memory) // PAGE))]
    ranges[2:] = ranges[:1:-1]
    return [write(path, as_kdump(dump, ZLIB, part=part, **options))
            for path, part in zip(paths, ranges, strict=True)]


def test_one_part_of_a_split_dump_stands_for_those_beside_it(dump, expected, tmp_path):
    other = Dump().add("ticks/cpu0", ticks(1))
    split(other, [tmp_path / f"dump.{n}.old" for n in range(4)], time=1)
    parts = split(dump, [tmp_path / name for name in ("dump.0", "dump.1", "x", "y")])
    write(parts[2], compress("zstd", parts[2].read_bytes()))
    os.mkfifo(tmp_path / "dump.fifo")
    for named in parts[:1], parts[2:3], parts[::-1], [parts[1], parts[1]]:
        assert objects("show", *named) == expected
    assert objects("show", "y", cwd=tmp_path) == expected

    perfbuf("save", parts[0], "-o", parts[1], status=1)
    assert objects("show", parts[0]) == expected


def test_the_parts_of_a_split_dump_on_several_disks(dump, expected, tmp_path):
    parts = split(dump, [tmp_path / disk / f"dump{n}" for n, disk in enumerate("abbc")])
    assert objects("show", parts[3], parts[0], parts[1]) == expected
    assert [log["records"] for log in objects("list", *parts)] == [52, 200]
    perfbuf("save", *parts, "--log", "ticks", "-o", tmp_path / "data")
    assert image.perf("script", "-i", tmp_path / "data").count("number=") == 200


def test_a_missing_part_is_told_and_never_read_as_zeros(dump, tmp_path):
    parts = split(dump, [tmp_path / f"dump{n}" for n in range(4)])
    parts[3].unlink()
    done = perfbuf("show", parts[0], "--json", status=1)
    assert seen(parse(done.stdout)) == ALL
    assert "the dump is split, and the parts with 6 of its" in done.stderr
    assert "ticks/cpu0: page 0x" in done.stderr
    parts[0].unlink()
    assert "the dump is split, and the parts" in perfbuf("list", parts[1], status=1).stderr


def test_files_that_are_not_parts_of_one_dump(dump, elf, tmp_path):
    ours = split(dump, [tmp_path / f"a{n}" for n in range(4)])
    theirs = split(dump, [tmp_path / f"b{n}" for n in range(4)], time=1)
    for other in theirs[1], tmp_path / "vmcore":
        assert f"{other}: not a part of the same dump" in perfbuf("list", ours[0], other,
                                                                  status=1).stderr
    assert "vmcore is not a part of a split dump" in perfbuf("list", tmp_path / "vmcore", ours[0],
                                                             status=2).stderr


@pytest.mark.parametrize("program", [*SUFFIXES, "cat"])
def test_compressed_and_piped_dumps_and_images(dump, elf, expected, tmp_path, program):
    buffer = errors(40).save(tmp_path / "cpu0")
    for data, shown in ((elf, expected), (flatten(as_kdump(dump, ZLIB)), expected),
                        (buffer.read_bytes(), objects("show", buffer))):
        # In two frames, as parallel compressors write it
        path = write(tmp_path / f"packed/cpu0{SUFFIXES.get(program, '')}",
                     compress(program, data[:5000]) + compress(program, data[5000:]))
        assert objects("show", path) == shown
        assert ([item | {"buffer": 0} for item in parse(piped(path, "show", "-", "--json").stdout)]
                == [item | {"buffer": 0} for item in shown])


def test_every_verb_takes_a_pipe_or_a_file_on_standard_input(elf, tmp_path):
    for path, records in (errors(3).save(tmp_path / "cpu0"), 3), (tmp_path / "vmcore", 52):
        assert parse(piped(path, "list", "-", "--json").stdout)[0]["records"] == records
        with path.open() as file:
            assert objects("list", "-", stdin=file)[0]["records"] == records
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
            fd = cat.stdout.fileno()
            assert objects("list", f"/dev/fd/{fd}", pass_fds=[fd])[0]["records"] == records
        piped(path, "save", "-", "-o", tmp_path / "data")
        assert image.perf("script", "-i", tmp_path / "data").count("status=") == records
    assert "/dev/stdin: not a perf buffer" in perfbuf("show", "-", input="", status=1).stderr


def test_a_log_whose_files_are_compressed(tmp_path):
    for cpu, (program, suffix) in enumerate(SUFFIXES.items()):
        plain = errors(40, cpu=cpu).save(tmp_path / f"plain/cpu{cpu}")
        write(tmp_path / f"packed/cpu{cpu}{suffix}", compress(program, plain.read_bytes()))
    assert perfbuf("show", tmp_path / "packed").stdout == perfbuf("show", tmp_path / "plain").stdout
    assert [(each["buffer"], os.path.basename(each["path"]))
            for each in objects("list", tmp_path / "packed")[1:3]] == [
        ("cpu0", "cpu0.zst"), ("cpu1", "cpu1.lz4")]


@pytest.mark.parametrize("program", SUFFIXES)
def test_a_compressed_image_that_is_cut_or_damaged_costs_no_other(tmp_path, program):
    noise = random.Random(1).randbytes(32 * PAGE)
    packed = compress(program, errors(5, cpu=1, aux=noise).bytes())
    errors(3).save(tmp_path / "cpu0")
    flipped = bytearray(packed)
    flipped[len(packed) // 2] ^= 1
    for data in packed[:20], packed[:len(packed) // 2], packed[:-1], flipped:
        path = write(tmp_path / "cpu1", data)
        message = f"{path}: the compressed data is truncated or damaged"
        done = perfbuf("show", tmp_path, "--json", status=1)
        assert message in done.stderr and seen(parse(done.stdout)) == ALL[:3]
        assert message in perfbuf("show", path, status=1).stderr


def test_endless_zeros_are_refused_early(tmp_path):
    with subprocess.Popen(["cat", "/dev/zero"], stdout=subprocess.PIPE) as cat:
        assert "not a perf buffer" in perfbuf("show", "-", stdin=cat.stdout, status=1).stderr


@pytest.mark.parametrize("form", ["image", "elf", "kdump", "flattened"])
def test_no_more_is_unpacked_than_the_headers_allow(dump, elf, tmp_path, form):
    data = {"image": errors(1).bytes(), "elf": elf, "kdump": as_kdump(dump),
            "flattened": flatten(elf)}[form]
    bomb = write(tmp_path / "bomb",
                 compress("zstd", data) + compress("zstd", bytes(1 << 24)) * 4096)
    size, = re.findall(f"{bomb}: it unpacks to over (\\d+) bytes, which is more than its headers",
                       perfbuf("show", bomb, status=1).stderr)
    assert int(size) >> 20 == (16 if form == "image" else 64)


def test_what_is_large_is_unpacked_in_tmpdir_and_leaves_nothing(dump, expected, tmp_path):
    with dump.save(tmp_path / "plain", size=300 << 20).open("rb") as file:
        path = write(tmp_path / "large", compress("zstd", file.read(1 << 20)) +
                     compress("zstd", b"\1" * (1 << 20)) * 257)
    scratch = tmp_path / "scratch"
    assert f"{path}: cannot unpack it in {scratch}: No such file" in perfbuf(
        "show", path, env={"TMPDIR": scratch}, status=1).stderr
    scratch.mkdir()
    assert objects("show", path, env={"TMPDIR": scratch}) == expected
    assert not os.listdir(scratch)
    assert "RLIMIT_FSIZE" in perfbuf("show", path, status=1, env=NO_COUNTS,
                                     **limit(resource.RLIMIT_FSIZE, PAGE)).stderr


@pytest.mark.parametrize("name", ["cpu0.bak", "a copy", "cpu0.gz"])
@pytest.mark.parametrize("count, stray", [(8, 5), (8, 8), (5, 8), (100, 5), (5, 100)])
def test_a_second_copy_of_a_buffer_counts_nothing_twice(tmp_path, name, count, stray):
    for log, number in ("clean", max(count, stray)), ("log", count):
        errors(number).save(tmp_path / log / "cpu0")
        errors(2, cpu=1).save(tmp_path / log / "cpu1")
    write(tmp_path / "log" / name, compress("gzip" if "gz" in name else "cat",
                                            errors(stray).bytes()))
    done = perfbuf("show", tmp_path / "log", "--json")
    assert parse(done.stdout) == objects("show", tmp_path / "clean")
    assert f"/{name if stray <= count else 'cpu0'}: left out" in done.stderr


def test_a_newer_copy_does_not_move_the_cursor_back(tmp_path):
    errors(3).save(tmp_path / "log/cpu0")
    arguments = "show", tmp_path / "log", "--cursor", tmp_path / "cursor"
    assert seen(objects(*arguments)) == ALL[:3]
    errors(5).save(tmp_path / "log/cpu0.new")
    assert seen(objects(*arguments)) == ALL[3:5]


def test_the_same_cpu_in_another_boot_is_no_copy(tmp_path):
    errors(3).save(tmp_path / "cpu0")
    errors(3, boot_id=image.BOOT_ID.replace("1", "9")).save(tmp_path / "cpu0.old")
    assert len(seen(objects("show", tmp_path))) == 6


FEW_FILES = limit(resource.RLIMIT_NOFILE, 1024)


def test_a_copied_log_of_400_cpus_with_1024_descriptors(tmp_path):
    log = tmp_path / "mce"
    for cpu in range(400):
        errors(1, cpu=cpu).save(log / f"cpu{cpu}")
        image.mce_image(cpu, addresses=True).save(log / f"cpu{cpu}.ip")
        critical = image.mce_image(cpu, size=2 * PAGE).write(image.mce(1, cpu))
        critical.save(log / f"cpu{cpu}.critical")
    everything = [(cpu, seq) for cpu in range(400) for seq in range(2)]
    assert objects("list", log, **FEW_FILES)[0]["buffers"] == 1200
    for news in everything, []:
        assert seen(objects("show", log, "--cursor", tmp_path / "cursor", **FEW_FILES)) == news
    perfbuf("save", log, "-o", tmp_path / "data", **FEW_FILES)
    assert image.perf("script", "-i", tmp_path / "data").count("status=") == 800


def test_300_copied_logs_with_1024_descriptors(tmp_path):
    for cpu in range(4):
        data = errors(1, cpu=cpu).bytes()
        for number in range(1, 301):
            write(tmp_path / f"l{number}/cpu{cpu}", data)
    assert len(objects("list", tmp_path, **FEW_FILES)) == 300
    assert len(seen(objects("show", tmp_path, **FEW_FILES))) == 1200
    assert len(seen(objects("show", tmp_path, "--log", "l300", **FEW_FILES))) == 4
    assert "no log l301; it has: l1, l2, " in perfbuf("show", tmp_path, "--log", "l301", status=1,
                                                      **FEW_FILES).stderr


def test_buffers_that_were_joined_are_not_taken_for_the_first(tmp_path):
    one = ticks(3).save(tmp_path / "cpu0").read_bytes()
    joined = write(tmp_path / "joined", one + one)
    assert "several buffers" in perfbuf("show", joined, status=1).stderr


def test_the_command_starts_without_the_libraries_for_stored_files():
    """The kernel traces itself as it maps each, over what "perfbuf stop pt" is meant to keep."""
    needed = subprocess.check_output(["ldd", *image.command()], text=True)
    assert "libelf" in needed and not re.findall("libarchive|libkdumpfile|libxml2", needed)
