# SPDX-License-Identifier: GPL-2.0
"""Read the Trace Event JSON of perfbuf save --format timeline, as strictly as its viewers do."""

import json
from collections import defaultdict
from typing import NamedTuple


class Slice(NamedTuple):
    path: tuple     # The names of the slices that it is in, and its own
    begin: float
    end: float


def read(path):
    """Returns the slices and the instants, by (group, track). Slices must nest, and all end."""
    events = json.loads(path.read_text())["traceEvents"]
    groups = {each["pid"]: each["args"]["name"] for each in events
              if (each["ph"], each["name"]) == ("M", "process_name")}
    tracks = {each["tid"]: (groups[each["pid"]], each["args"]["name"]) for each in events
              if (each["ph"], each["name"]) == ("M", "thread_name")}
    slices, instants, stacks, last = defaultdict(list), defaultdict(list), defaultdict(list), {}
    for event in (each for each in events if each["ph"] != "M"):
        track, time, name = tracks[event["tid"]], event["ts"], event["name"]
        stack = stacks[track]
        if event["ph"] in "BE":
            assert time > last.get(track, -1), event
            last[track] = time
        if event["ph"] == "B":
            stack.append((name, time))
        elif event["ph"] == "E":
            assert stack[-1][0] == name, event
            slices[track].append(Slice(tuple(each for each, _ in stack), stack.pop()[1], time))
        elif event["ph"] == "X":
            slices[track].append(Slice((name,), time, time + event["dur"]))
        else:
            instants[track].append(event)
    assert not any(stacks.values())
    return dict(slices), dict(instants)
