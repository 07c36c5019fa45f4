# SPDX-License-Identifier: GPL-2.0
"""The distribution's perf as the judge of what perfbuf show decodes."""

import itertools
import re
from datetime import datetime, timezone
from typing import NamedTuple

import ptperf
from rig.build.flavor import default_flavor

LINE = re.compile(r"^ *(.*?) +(-?\d+) +(?:\[\d+\] +)?(?:(\d+)\.(\d{9}): +)?([a-z].*?) +"
                  r"([0-9a-f]+) ([^ +]+)\S* => +([0-9a-f]+) ([^ +\n]+)", re.M)
THUNK = re.compile(r"__x86_indirect_\w+|its_thunks|\w+_return_thunk")
# Sanitizers and lockdep multiply the branches of the same work.
SCALE = 10 if default_flavor() == "debug" else 1


class Branch(NamedTuple):
    kind: str
    source: int
    target: int
    tid: int
    task: str
    time: int = 0


def of_perf(path, *options, fields="comm,tid,cpu,time"):
    """With the thunks folded away, and each run of one branch as its last. No error is allowed."""
    text = ptperf.script(path, "--itrace=be", "--ns", "-F",
                         f"hw:{fields},flags,ip,addr,sym,symoff", *options)
    assert not re.findall(r".*trace error.*", text)[:5]
    branches, entry, folded = [], None, None
    for task, tid, seconds, nanoseconds, kind, source, name, target, to_name in LINE.findall(text):
        branch = Branch(" ".join(kind.split()), int(source, 16), int(target, 16), int(tid),
                        "" if task == f":{tid}" else task, int(seconds + nanoseconds or 0))
        inside, leads_in = THUNK.fullmatch(name), THUNK.fullmatch(to_name)
        if entry and branch.kind in ("hw int", "tr end async"):
            branches.append(entry)
            entry = None
        if not entry and inside and kind in ("call", "jmp", "jcc", "return"):
            entry, folded = branch._replace(kind="jmp"), "return" if "return" in name else "jmp"
        elif not entry and leads_in and kind in ("call", "jmp", "jcc"):
            entry, folded = branch, "return" if "return" in to_name else kind
        if not entry:
            branches.append(branch)
        elif not leads_in:
            branches.append(entry._replace(kind=folded, target=branch.target, time=branch.time))
            entry = None
    return [list(run)[-1] for _, run in itertools.groupby(branches, lambda each: each[:4])]


def nanoseconds_of(text):
    if not text:
        return 0
    whole = datetime.fromisoformat(text[:19]).replace(tzinfo=timezone.utc)
    return int(whole.timestamp()) * 10**9 + int(text[20:29])


def of_show(items):
    """From the objects of perfbuf show --json, of which none may be an error."""
    assert not [item for item in items if item["type"] == "decode-error"][:5]
    return [Branch(item["kind"], int(item["from"], 16), int(item["to"], 16), item["tid"],
                   item["task"], nanoseconds_of(item["time"]))
            for item in items if item["type"] == "branch"]


def up_to_stop(theirs, ours):
    """Without the code that stopped the trace, which show leaves out"""
    tail = [each[:3] for each in ours[-50:]]
    for end in range(len(theirs), len(theirs) - 3000 * SCALE, -1):
        if [each[:3] for each in theirs[end - len(tail):end]] == tail:
            return theirs[:end]
    raise AssertionError(f"perf's trace does not end soon after {ours[-1]}")


def assert_same_end(ours, theirs, fields=5):
    """Ours may start later. Returns the pairs."""
    pairs = list(zip(reversed(ours), reversed(theirs)))[::-1]
    # perf reads a record only after the branch that has its time, so it renames a task later.
    later = [*(other.task for _, other in pairs[1:]), None]
    wrong = [at for at, (one, other) in enumerate(pairs)
             if one[:fields] not in (other[:fields], other._replace(task=later[at])[:fields])]
    assert not wrong, f"{len(wrong)} of {len(pairs)} differ; the last:\n" + "\n".join(
        f"{one}\n{other}\n" for one, other in pairs[max(wrong[-1] - 2, 0):wrong[-1] + 2])
    return pairs
