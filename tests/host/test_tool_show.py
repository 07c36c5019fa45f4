# SPDX-License-Identifier: GPL-2.0
"""perfbuf list and show, on the host: machine checks, selection, the cursor, and usage."""

import codecs
import json
import os
import random
import subprocess

import pytest

import image
from image import SECOND, Image, errors, mce, mce_image, objects, perfbuf, tick, tick_event
from rig.base.common import CHECKOUT

FATAL = 0xbe00000000800400


def brief(shown):
    """Errors by their number, and the rest by type and count."""
    return [each["seq"] if each["type"] == "mce" else (each["type"], each.get("count"))
            for each in shown]


def test_a_machine_check_in_json_and_in_words(tmp_path):
    path = mce_image(cpu=1).write(mce(7, 1, status=0xa600000000020408, addr=0xfef4c9e0, misc=0,
                                      extcpu=3, flags=image.MCE_BOOT)).save(tmp_path / "b")
    [shown] = objects("show", path)
    assert shown.items() >= {
        "type": "mce", "cpu": 3, "bank": 4, "status": "0xa600000000020408", "addr": "0xfef4c9e0",
        "misc": "0x0", "time": "2023-11-14T22:13:28.000000000Z", "severity": "uncorrected",
        "fatal": False, "boot": True, "bits": ["VAL", "UC", "ADDRV", "PCC"], "ppin": "0xabc",
        "microcode": "0x2006e05", "socket": 1, "boot_id": image.BOOT_ID, "log_cpu": 1, "seq": 7,
    }.items()
    assert perfbuf("show", path, env={"TZ": "XXX-2"}).stdout == (
        "2023-11-15 00:13:28.000000 +0200 cpu 3 bank 4: uncorrected internal error, found at boot:"
        " status 0xa600000000020408 (valid, uncorrected, address valid, processor context corrupt)"
        " addr 0xfef4c9e0 misc 0x0 ppin 0xabc socket 1 id 11111111/1/7\n")


def test_status_is_read_by_the_vendors_rules(tmp_path):
    cases = [
        (0, 0x8c00004200800090, "corrected", "memory read error"),
        (0, 0xbd80000000100134, "uncorrected", "use of poisoned data"),
        (0, 0x9c00000000000134, "corrected", "L0 data cache error on data read"),
        (0, 0xbd000000000010cf, "uncorrected", "memory scrubbing error"),
        (0, 0x8000100000000e0b, "corrected", "I/O error"),
        (2, 0x800010000000011b, "deferred", "generic-level generic cache error on read"),
        (2, 0x8000000000000015, "corrected", "L1 data TLB error"),
    ]
    buffer = mce_image()
    for seq, (vendor, status, _, _) in enumerate(cases):
        buffer.write(mce(seq, vendor=vendor, status=status, bank=2))
    shown = objects("show", buffer.save(tmp_path / "b"))
    assert [(each["severity"], each["error"]) for each in shown] == [case[2:] for case in cases]


@pytest.mark.parametrize("size, has, lacks", [
    (24, "addr", "bank"), (112, "ppin", "microcode"), (200, "microcode", "nothing")])
def test_a_struct_mce_of_another_size_is_read_as_far_as_it_is_known(tmp_path, size, has, lacks):
    buffer = mce_image(cpu=2).write(mce(0, 2, size=size)).write(mce(1, 2, size=size))
    shown = objects("show", buffer.save(tmp_path / "b"))
    assert [(each["cpu"], each["status"]) for each in shown] == [(2, hex(image.CORRECTED))] * 2
    assert has in shown[0] and lacks not in shown[0]


@pytest.mark.parametrize("victim", [0, 2, 4])
@pytest.mark.parametrize("byte", [6, 100])
def test_a_damaged_error_does_not_cost_its_neighbours(tmp_path, victim, byte):
    buffer = errors(5)
    buffer.ring[-200 * (victim + 1) + byte] ^= 0x41
    assert brief(objects("show", buffer.save(tmp_path / "b"))) == [
        ("damaged", 1) if seq == victim else seq for seq in range(5)]


def test_unpublished_errors_are_salvaged_after_a_crash_only(tmp_path):
    buffer = errors(2)
    buffer.claim(200)
    buffer.write(mce(3, status=FATAL, flags=image.MCE_FATAL), publish=False)
    assert brief(objects("show", buffer.save(tmp_path / "b"))) == [0, 1]
    buffer.state = image.CRASHED
    shown = objects("show", buffer.save(tmp_path / "b"))
    assert brief(shown) == [0, 1, ("damaged", 1), 3, ("state", None)]
    assert shown[3]["salvaged"] and shown[3]["fatal"]


def test_the_last_laps_record_is_not_salvaged(tmp_path):
    buffer = mce_image(state=image.CRASHED)
    for seq in range(20):
        buffer.write(mce(seq, size=184))
    buffer.claim(256)
    assert brief(objects("show", buffer.save(tmp_path / "b"))) == [
        ("lost", 5), *range(5, 20), ("damaged", 1), ("state", None)]


def test_a_fatal_error_is_shown_once(tmp_path):
    again = image.MCE_FATAL | image.MCE_REPEAT
    mce_image().write(mce(0, status=FATAL, tsc=5)).write(mce(1, status=FATAL, tsc=6)).save(
        tmp_path / "a")
    repeat = mce_image(cpu=1).write(mce(9, 1, status=FATAL, extcpu=0, tsc=6, flags=again)).save(
        tmp_path / "b")
    assert [(each["seq"], each["severity"]) for each in objects("show", tmp_path)] == [
        (0, "uncorrected"), (1, "fatal")]
    assert [(each["fatal"], each["repeat"]) for each in objects("show", repeat)] == [(True, True)]


def test_the_address_is_joined_by_content_and_not_by_file_name(tmp_path):
    for cpu in 0, 1:
        mce_image(cpu).write(mce(0, cpu, flags=image.MCE_IP_APART)).save(tmp_path / f"{cpu}.ip")
    addresses = mce_image(1, addresses=True)
    for seq in range(200, -1, -1):
        addresses.write(image.mce_ip(seq, 0xffffffff81000000 + seq, cpu=1))
    addresses.save(tmp_path / "cpu1")
    assert [each.get("ip") for each in objects("show", tmp_path)] == [None, "0xffffffff81000000"]
    log = objects("list", tmp_path)[0]
    assert (log["records"], log["lost"], log["events"]) == (2, 0, ["mce:mce_record"])


def test_only_the_addresses_may_be_unreadable_in_silence(tmp_path):
    def show(status):
        # Root reads any file, unless it gives up the capability.
        drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
        done = subprocess.run([*drop, *image.command("show", tmp_path)], capture_output=True,
                              text=True, timeout=60, env=image.ENVIRONMENT)
        assert done.returncode == status, done.stderr
        return done.stderr

    for cpu in 0, 1:
        errors(1, cpu=cpu).save(tmp_path / f"a{cpu}")
        errors(0, cpu=cpu).save(tmp_path / f"b{cpu}")
        mce_image(cpu, addresses=True).save(tmp_path / f"c{cpu}.ip").chmod(0)
    assert show(0) == ""
    # A late CPU's files appear one by one, this one first.
    mce_image(2, addresses=True).save(tmp_path / "c2.ip").chmod(0)
    assert show(0) == ""
    for name in "b1", "a1":
        (tmp_path / name).chmod(0)
        assert f"{name}: Permission denied" in show(1)


def test_summary(tmp_path):
    storm = errors(25)
    other = mce_image(cpu=1).write(mce(0, 1, time=50 * SECOND, status=FATAL, bank=7, addr=0x5678))
    other.write(mce(1, 1, time=60 * SECOND, status=0x8000000000000005, bank=4))
    storm.save(tmp_path / "a")
    other.save(tmp_path / "b")
    total, *rows = objects("show", tmp_path, "--summary")
    assert (total["count"], total["uncorrected"], total["lost"]) == (22, 1, 5)
    assert [(row["by"], row[row["by"]], row["count"]) for row in rows] == [
        ("socket", 1, 22), ("cpu", 0, 20), ("cpu", 1, 2), ("bank", 4, 21), ("bank", 7, 1),
        ("severity", "corrected", 21), ("severity", "uncorrected", 1),
        ("page", "0x1234000", 20), ("page", "0x5000", 1)]
    assert (rows[3]["first"][11:19], rows[3]["last"][11:19]) == ("22:13:26", "22:14:20")
    text = perfbuf("show", tmp_path, "--summary").stdout
    assert text.startswith("22 errors, 1 not corrected; 5 more lost") and "\n0x1234000 " in text


@pytest.mark.parametrize("since, first", [
    ("2023-11-15 00:13:23", 2), ("2023-11-14T22:13:23Z", 2), ("2023-11-14T21:13:23.5-01:00", 3),
    ("@1700000004", 3), ("2023-11-15", 0), ("1h", 5), ("100000d", 0)])
def test_since(tmp_path, since, first):
    shown = objects("show", errors(5).save(tmp_path / "b"), "--since", since, env={"TZ": "XXX-2"})
    assert brief(shown) == list(range(first, 5))


def test_last_off_decodes_no_trace(tmp_path):
    path = image.pt_image(image.psb(5).ljust(4096, b"\0"), aux_head=32).save(tmp_path / "b")
    assert [each["type"] for each in objects("show", path, "--last", "off")] == ["aux"]


def test_cpu_selects_by_who_detected_the_error(tmp_path):
    buffer = mce_image()
    for seq in range(6):
        buffer.write(mce(seq, extcpu=seq))
    assert brief(objects("show", buffer.save(tmp_path / "b"), "--cpu", "1,3-4")) == [1, 3, 4]


def test_gaps_and_states_are_told_once_for_a_cpu(tmp_path):
    gaps = [(SECOND + 5, 2 * SECOND - 5, image.LENT), (9 * SECOND, 0, image.OFFLINE)]
    errors(2, gaps=gaps, state=image.OFFLINE).save(tmp_path / "a")
    errors(0, gaps=gaps, state=image.OFFLINE).save(tmp_path / "b")
    shown = objects("show", tmp_path)
    assert [(each["type"], each.get("state")) for each in shown] == [
        ("mce", None), ("gap", "paused"), ("mce", None), ("gap", "offline"), ("state", "offline")]
    assert (shown[1]["duration_ns"], shown[3]["end"]) == (SECOND - 10, None)
    listed = objects("list", tmp_path)
    assert [each["type"] for each in listed] == ["log"] + ["buffer", "gap", "gap"] * 2
    assert (listed[0]["state"], listed[0]["recording"]) == ("offline", False)


def test_sideband_losses_are_kept_apart(tmp_path):
    event, dummy = tick_event(), image.dummy_event()
    Image([event]).write(tick(event, 0)).save(tmp_path / "a")
    tasks = Image([dummy])
    for number in range(100):
        tasks.write(dummy.comm(b"sh", number + 1))
    tasks.save(tmp_path / "b")
    assert brief(objects("show", tmp_path)) == [("sideband-lost", 27), ("sample", None)]
    log = objects("list", tmp_path)[0]
    assert (log["records"], log["lost"], log["sideband_lost"]) == (1, 0, 27)


def test_list_skips_logs_under_construction(tmp_path):
    for name in "done", ".half", "last-boot/mce":
        errors(1).save(tmp_path / name / "cpu0")
    assert [each["name"] for each in objects("list", tmp_path)] == ["done", "last-boot/mce"]


def test_hostile_names_stay_text(tmp_path):
    nasty = b'a"\\x\x1b[2J\n\xff\xc2\x9b\xe2\x80\xae\xed\xa0\x80\xc0\xaf\xc3\xa9\xe2\x82'
    event = tick_event(name=nasty)
    Image([event]).write(tick(event, 0, nasty)).save(tmp_path / os.fsdecode(nasty))
    (tmp_path / os.fsdecode(nasty + b"!")).write_text("junk")
    for verb in "show", "list":
        done = perfbuf(verb, tmp_path, status=1)
        assert "é" in done.stdout and "é" in done.stderr and done.stderr.count("\n") == 1
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    [shown] = objects("show", tmp_path, status=1)
    for text in shown["event"], shown["fields"]["label"]:
        assert codecs.escape_decode(text.encode())[0] == nasty
    assert objects("list", tmp_path, status=1)[1]["buffer"] == shown["event"]


@pytest.mark.parametrize("seed", range(3))
def test_with_a_cursor_every_error_is_shown_or_counted_once(tmp_path, seed):
    rng = random.Random(seed)
    buffers, shown = [mce_image(cpu) for cpu in range(3)], []
    for round in range(8):
        for buffer in buffers[:1 + round // 3]:
            for _ in range(rng.choice([0, 1, 20, 21, 70])):
                buffer.write(mce(buffer.records, buffer.cpu))
            buffer.dropped += rng.choice([0, 0, 2])
            buffer.save(tmp_path / "log" / f"cpu {buffer.cpu}")
        shown += objects("show", tmp_path / "log", "--cursor", tmp_path / "cursor")
    for buffer in buffers:
        expected = dropped = 0
        for each in (each for each in shown if each["cpu"] == buffer.cpu):
            if each.get("cause") == "dropped":
                dropped += each["count"]
            else:
                assert each.get("seq", expected) == expected
                expected += each.get("count", 1)
        assert (expected, dropped) == (buffer.records, buffer.dropped)


def test_a_cursor_knows_a_new_boot(tmp_path):
    arguments = "show", tmp_path / "b", "--cursor", tmp_path / "cursor"
    errors(3, gaps=[(1, 2, image.STOPPED)]).save(tmp_path / "b")
    assert len(objects(*arguments)) == 4 and objects(*arguments) == []
    errors(2, boot_id="9" * 32).save(tmp_path / "b")
    done = perfbuf(*arguments)
    assert done.stdout.count("\n") == 2 and "another boot" in done.stderr
    assert objects(*arguments) == []


def test_a_killed_reader_misses_nothing_and_repeats_little(tmp_path):
    arguments = "show", errors(12000, size=4 << 20).save(tmp_path / "b"), "--cursor", tmp_path / "c"
    with subprocess.Popen(image.command(*arguments, "--json"), stdout=subprocess.PIPE,
                          env=image.ENVIRONMENT) as process:
        lines = [process.stdout.readline() for _ in range(9000)]
        process.kill()
        lines += process.stdout.read().split(b"\n")[:-1]
    last, rest = json.loads(lines[-1])["seq"], brief(objects(*arguments))
    assert last - 4096 < rest[0] <= last + 1 and rest == list(range(rest[0], 12000))


def test_the_cursor_stays_when_output_fails(tmp_path):
    arguments = "show", errors(3).save(tmp_path / "b"), "--cursor", tmp_path / "cursor"
    with open("/dev/full", "w") as full:
        assert "No space left" in perfbuf(*arguments, stdout=full, status=1).stderr
    assert brief(objects(*arguments)) == [0, 1, 2]


@pytest.mark.parametrize("content", ["my notes\n", "perfbuf cursor 1\nkey 1 2\n"])
def test_a_file_that_is_no_cursor_is_left_alone(tmp_path, content):
    (tmp_path / "c").write_text(content)
    done = perfbuf("show", errors(1).save(tmp_path / "b"), "--cursor", tmp_path / "c", status=1)
    assert done.stdout == "" and "/c: " in done.stderr and (tmp_path / "c").read_text() == content


def test_following_a_copy_ends(tmp_path):
    assert brief(objects("show", errors(2).save(tmp_path / "b"), "--follow")) == [0, 1]


@pytest.mark.parametrize("arguments, message", [
    ("", "command is missing"), ("frob", "'frob'"), ("show", "SOURCE is missing"),
    ("show a b", "'b'"), ("show a --frob", "--frob"), ("show a -x", "-x"),
    ("show a --cursor", "needs a value"), ("show a --since 2023-02-30", "--since"),
    ("show a --since 5", "--since"), ("show a --cpu 3-1", "--cpu"), ("show a --cpu 1,", "--cpu"),
    ("show a --summary --follow", "exclude"), ("list --follow", "--follow"), ("save a", "-o FILE"),
    ("save a -o -", "standard output"), ("stop", "NAME or PID is missing"),
    ("stop a --size 1M", "--size"),
    ("start mce --size 1M", "only pt"), ("start pt --user", "need --size"),
    ("start pt --size 1X", "--size"), ("start pt --size -1", "--size"),
    ("start pt --size 99999999999G", "--size"), ("start pt --size 1M --filter a,b", "--filter")])
def test_wrong_usage(arguments, message):
    done = perfbuf(*arguments.split(), status=2)
    assert done.stdout == "" and message in done.stderr.split("\n")[0] and "usage:" in done.stderr


@pytest.mark.parametrize("verb", ["stop", "start"])
def test_a_directory_of_logs_is_not_taken_for_one(tmp_path, verb):
    for name in "a", "b":
        (tmp_path / name).mkdir()
        Image([tick_event()]).save(tmp_path / name / "cpu0")
    assert perfbuf(verb, tmp_path, status=1).stderr == \
        f"perfbuf: {tmp_path}: name one of the logs in it: {tmp_path}/a, {tmp_path}/b\n"


def test_failures_name_the_file(tmp_path):
    for verb in "list", "show", "stop", "start":
        assert "/gone: No such file" in perfbuf(verb, tmp_path / "gone", status=1).stderr
        assert f"{tmp_path}: no perf buffer" in perfbuf(verb, tmp_path, status=1).stderr
    path = Image([tick_event()]).save(tmp_path / "b")
    assert "a copy does not record" in perfbuf("stop", path, status=1).stderr
    assert "for hardware errors" in perfbuf("show", path, "--summary", status=1).stderr


@pytest.mark.parametrize("verb", ["list", "show", "save", "run", "start", "health", "archive",
                                  "journal"])
def test_the_page_of_a_verb_builds_and_has_every_option(verb):
    page = CHECKOUT / f"tools/perfbuf/Documentation/perfbuf-{verb}.rst"
    subprocess.run(["rst2man", "--strict", page], check=True, stdout=subprocess.DEVNULL)
    words = [word.strip("[],") for word in perfbuf(verb, "--help").stdout.split()]
    options = {word for word in words if word.startswith("--") and word[-1].isalpha()}
    assert options and not {each for each in options if each not in page.read_text()}
