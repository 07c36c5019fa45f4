# SPDX-License-Identifier: GPL-2.0
"""perf record -e intel_pt// in its three modes: the same on our kernel as on an unpatched one."""

import re

import pytest

import ptperf
from ptperf import assert_same
from rig.vm.guest import Guest

PAGE = 4096
SYS_GETPID = 39


@pytest.fixture(scope="module", params=ptperf.FLAVORS)
def guest(request):
    """The size of a trace is to depend on what ran, and not on how long that took."""
    with Guest(flavor=request.param, append=ptperf.COUNTING, timeout=600,
               silicon=["-mtc-clock"]) as guest:
        yield guest


@pytest.fixture(scope="module")
def workload(guest):
    return ptperf.Workload(guest)


def decode(workload, path):
    """The branches of the rounds, and how many of their system calls the kernel's part shows."""
    decoded = ptperf.branches(path)
    calls = sum(each.target_name.endswith("_sys_getpid") and each.kind in ("call", "jmp") and
                each.source_name != each.target_name for each in decoded)
    return workload.branches_in_rounds(ptperf.in_user_code(decoded)), calls


@pytest.fixture(scope="module")
def whole(guest):
    """A hundred rounds, in a buffer that is far too large to overflow."""
    return ptperf.record(guest, "--kcore -e intel_pt// -m,2048 pt_branches 100", cpu=1)


@pytest.fixture(scope="module")
def pages(whole):
    """A buffer that they fill by one to two thirds. A debug kernel needs a much larger one."""
    return 1 << (ptperf.trace_size(whole) * 3 // 2 // PAGE).bit_length()


def test_full_trace(workload, whole):
    branches, calls = decode(workload, whole)
    assert_same(branches, workload.round_branches * 100)
    assert calls == 100


def test_full_trace_interrupts_at_each_quarter_of_the_buffer(guest, pages):
    before = ptperf.interrupts(guest)
    path = ptperf.record(guest, f"-e intel_pt// -m,{pages} pt_branches 100", cpu=1)
    quarters = ptperf.trace_size(path) // (pages * PAGE // 4)
    assert quarters > 0
    assert ptperf.interrupts(guest) == [before[0], before[1] + quarters]


def test_snapshot(guest, workload, pages):
    before = ptperf.interrupts(guest)
    total = 4500 if guest.flavor == "debug" else 1500  # Enough to lap the buffer.
    path = ptperf.record(
        guest, f"--kcore -e intel_pt// --snapshot=e -m,{pages} pt_branches {total}", cpu=1)
    branches, calls = decode(workload, path)
    rounds = len(branches) // len(workload.round_branches)
    assert 10 < rounds < total - 100
    assert_same(branches, (workload.round_branches * total)[-len(branches):])
    assert calls in (rounds, rounds + 1)
    assert ptperf.interrupts(guest) == before


def test_sample(guest, workload):
    """The one sample, at the last getpid(), carries the trace that leads up to it."""
    path = ptperf.record(guest, "--kcore --aux-sample=32768 -c 100 --no-period "
                         "-e '{intel_pt//,raw_syscalls:sys_enter}' pt_branches 100", cpu=1)
    samples = ptperf.script(path, "--no-itrace", "-F", "event,trace")
    assert re.findall(r"sys_enter: NR (\d+)", samples) == [str(SYS_GETPID)]

    branches, calls = decode(workload, path)
    # Two returns of the last round come after the system call.
    expected = (workload.round_branches * 100)[:-2]
    assert 0 < calls < 100
    assert len(branches) > len(workload.round_branches)
    assert_same(branches, expected[-len(branches):])
