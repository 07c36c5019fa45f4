# SPDX-License-Identifier: GPL-2.0
"""Live logs that have more buffers than a process may have descriptors, and many at once."""

import pytest

import detached
from detached import ROOT
from image import parse
from mcelog import Reader, wait_until
from rig.vm.guest import Guest

STRESS = pytest.mark.stress
# Descriptors, files in the large log, and logs of four files
SIZES = [(32, 36, 10), pytest.param((1024, 1200, 300), marks=STRESS)]


@pytest.fixture(scope="module")
def guest():
    with Guest(timeout=900) as guest:
        guest.run(f"mount -t perffs none {ROOT}")
        yield guest


logs = detached.logs


def limited(descriptors):
    return f"prlimit --nofile={descriptors} perfbuf"


def numbers(items):
    return detached.fault_numbers(item["addr"] for item in items if item["type"] == "sample")


def wait_for_number(guest, reader, number, times=1):
    address = hex(detached.FAULT_BASE + number * detached.PAGE)
    wait_until(guest, f"[ $(grep -c {address} {reader.path}) -ge {times} ]")
    reader.wait_idle()


@pytest.mark.parametrize("sizes", SIZES)
def test_a_log_with_more_buffers_than_descriptors(guest, logs, sizes):
    descriptors, files, _ = sizes
    perfbuf, log = limited(descriptors), f"{ROOT}/large"
    idle, last, late = (logs.start_stopped(count) for count in (1, 3, 2))
    guest.run(f"mkdir {log} && cd {log} && rm -f /tmp/cursor && "
              f"detach_many {idle} $(/usr/bin/seq -f cpu%g {files - 1}) && "
              f"detach_many {last} cpu{files}")

    def listed():
        return parse(guest.run(f"{perfbuf} list large --json", timeout=300).stdout, "buffer")

    guest.run(f"{perfbuf} stop large")
    assert [each["state"] for each in listed()] == ["stopped"] * files
    guest.run(f"{perfbuf} start large")
    assert [each["recording"] for each in listed()] == [True] * files

    show = f"{perfbuf} show large --json --cursor /tmp/cursor"
    with Reader(guest, f"{show} --follow") as reader:
        logs.go_on(last)
        wait_for_number(guest, reader, 2)
        guest.run(f"detach_many {late} {log}/late")
        reader.wait_idle()
        logs.go_on(late)
        wait_for_number(guest, reader, 1, times=2)
        assert numbers(parse(reader.text())) == [0, 1, 2, 0, 1]
        assert not reader.stderr()
    assert not numbers(parse(guest.run(show).stdout))

    guest.run(f"{perfbuf} save large -o /share/large.data")
    assert detached.faults(guest.share / "large.data") == [0, 1, 2, 0, 1]

    # A follower ends with the last buffer.
    guest.run(f"{perfbuf} show large --follow >/dev/null & "
              f"until grep -q poll /proc/$!/wchan; do sleep 0.05; done; "
              f"kill -9 {idle} {last} {late}; wait $!")


@pytest.mark.parametrize("sizes", SIZES)
def test_every_log_of_a_directory_is_followed(guest, logs, sizes):
    descriptors, _, count = sizes
    perfbuf, top = limited(descriptors), f"{ROOT}/top"
    idle, first, last = (logs.start_stopped(each) for each in (1, 2, 3))
    guest.run(f"mkdir {top} && cd {top} && mkdir $(/usr/bin/seq -f l%g {count}) && "
              f"detach_many {idle} "
              f"$(for n in 1 2 3; do /usr/bin/seq -f l%g/cpu$n {count}; done) && "
              f"detach_many {first} l1/cpu0 && detach_many {last} l{count}/cpu0")

    with Reader(guest, f"{perfbuf} show top --follow --json") as reader:
        logs.go_on(last)
        wait_for_number(guest, reader, 2)
        guest.run(f"rm -r {top}/l2")
        logs.go_on(first)
        wait_for_number(guest, reader, 1, times=2)
        found, name = [], None
        for item in parse(reader.text()):
            name = item["log"] if item["type"] == "begin" else name
            found += [(name, number) for number in numbers([item])]
        assert found == [(f"l{count}", n) for n in range(3)] + [("l1", n) for n in range(2)]
        assert not reader.stderr()

    assert len(parse(guest.run(f"{perfbuf} list top --json").stdout)) == count - 1
    assert numbers(parse(guest.run(f"{perfbuf} show top --log l{count} --json").stdout)) == [
        0, 1, 2]
    guest.run(f"kill -9 {idle} {first} {last}")


def test_a_file_at_the_top_of_perffs_hides_no_other_log(guest, logs):
    pid = logs.start_stopped(1)
    guest.run(f"detach_many {pid} {ROOT}/single && kill -9 {pid}")
    assert [each["log"] for each in logs.objects(f"show {ROOT}", "begin")][-2:] == ["ras", "single"]
