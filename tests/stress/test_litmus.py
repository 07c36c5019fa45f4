# SPDX-License-Identifier: GPL-2.0
"""The readers' protocols under the kernel's memory model. An x86 guest hides a missing barrier."""

import collections
import re
import subprocess

import pytest

from rig.base import base, cache
from rig.base.common import CHECKOUT

TESTS = sorted((CHECKOUT / "Documentation/litmus-tests/perf").glob("*.litmus"))
# Each way to order accesses, and what is left without it
WEAKER = {
    r"smp_(mb|rmb|wmb|mb__before_atomic)\(\);": "",
    r"smp_load_acquire\(": "READ_ONCE(*",
    r"smp_store_release\(": "WRITE_ONCE(*",
    r"(?s)spin_lock\(\w+\);(.*?)spin_unlock\(\w+\);": r"\1",
}


def weakened(text):
    """(line number, text) with each barrier taken out in turn."""
    for pattern, rest in WEAKER.items():
        for match in re.finditer(pattern, text):
            before = text[:match.start()]
            yield before.count("\n") + 1, before + match.expand(rest) + text[match.end():]


@pytest.fixture(scope="module")
def observe():
    """A function that tells whether a test's outcome happens: Never, Sometimes or Always."""
    herd7 = subprocess.run([CHECKOUT / "rig/herd7.sh", cache.root()], stdout=subprocess.PIPE,
                           text=True, check=True, timeout=1800).stdout.strip()
    model = base.pristine() / "tools/memory-model"

    def run(path):
        done = subprocess.run([herd7, "-conf", "linux-kernel.cfg", path], cwd=model, text=True,
                              capture_output=True, timeout=600)
        # "Never 0 0" is a test that cannot run at all, and a flag is a misuse or a data race.
        result = re.search(r"^Observation \S+ (\w+) \d+ [1-9]", done.stdout, re.M)
        assert result and "\nFlag " not in done.stdout, done.stdout + done.stderr
        return result[1], f"cd {model} && {herd7} -conf linux-kernel.cfg {path}"

    return run


@pytest.mark.stress
@pytest.mark.parametrize("path", TESTS, ids=lambda path: path.stem)
def test_the_fault_is_forbidden_and_every_barrier_is_needed(observe, path, tmp_path):
    result, command = observe(path)
    assert result == "Never", f"to repeat: {command}"
    mutants = list(weakened(path.read_text()))
    assert len(mutants) >= 2
    for line, text in mutants:
        (tmp_path / path.name).write_text(text)
        result, command = observe(tmp_path / path.name)
        assert result == "Sometimes", f"line {line} is not needed; to repeat: {command}"


@pytest.mark.parametrize("path", TESTS, ids=lambda path: path.stem)
def test_the_kernel_has_the_barriers_that_are_modelled(path):
    code = "".join(each.read_text() for each in (CHECKOUT / "kernel/events").rglob("*.[ch]"))
    named = collections.Counter(re.findall(r"(smp_\w+\(\);) // (\w+)\(\)", path.read_text()))
    assert named or "spin_lock" in path.read_text()
    for (barrier, function), count in named.items():
        body, = re.findall(rf"^(?:\w.*[ *])?{function}\([^;{{]*\{{$((?s:.*?))^\}}", code, re.M)
        assert body.count(barrier) >= count, f"{function}() lacks an {barrier} of {path.name}"
