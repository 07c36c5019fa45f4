# SPDX-License-Identifier: GPL-2.0
"""The rows that are measured in a guest. Peers run on the stock kernel."""

from bench.machine import Figures, Machine
from bench.table import Row
from rig.base.common import RigError

SERVER_CPUS = 512
DEFAULT_LOGS = {"mce": "256K", "ras": "256K", "faults": "032K"}
RECORDER, EVENTS = "perfbuf.pt=1M", "perfbuf.events=256K"


def _only(*logs: str) -> str:
    """Command lines of one length, so that parsing them costs the same."""
    return " ".join(f"perfbuf.{name}={size if name in logs else '000K'}"
                    for name, size in DEFAULT_LOGS.items())


def _our_writes(machine: Machine) -> Figures:
    return machine.run("guest", "write log mapped perf-record direct idle-readers waiting-reader")


def write(machine: Machine) -> list[Row]:
    ours, unit = _our_writes(machine), machine.unit
    stock = machine.run("stock", "write ftrace mapped perf-record ftrace-direct bpf bpf-direct")
    log, direct = "A tracepoint record into a detached log", "A record by perf_buffer_write()"
    return [
        Row(log, ours["log"], unit, "ftrace", stock["ftrace"]),
        Row(log, ours["log"], unit, "BPF's ring, from a raw tracepoint", stock["bpf"], 1),
        Row("The same into an mmap()ed ring", ours["mapped"], unit, "ftrace", stock["ftrace"], 0.6),
        Row("The same into an mmap()ed ring", ours["mapped"], unit,
            "stock perf", stock["mapped"], 0.6),
        Row("The same with the fields of perf record", ours["perf-record"], unit,
            "stock perf", stock["perf-record"]),
        Row(direct, ours["direct"], unit, "ftrace's ring_buffer_write()", stock["ftrace-direct"]),
        Row(direct, ours["direct"], unit, "BPF's ring, reserve and submit", stock["bpf-direct"],
            0.8),
    ]


def readers(machine: Machine) -> list[Row]:
    ours = _our_writes(machine)
    if not ours["waiting-reader-ipis"]:
        raise RigError("a reader was woken, yet no IPI was counted")
    # One timer tick more or less is 0.05% of the run.
    return [Row("A record, with 8 readers that do not wait", ours["idle-readers"], machine.unit,
                "no reader", ours["log"], 1.001),
            Row("IPIs for 16,384 such records", ours["idle-readers-ipis"], "IPIs", limit=0)]


def growth(machine: Machine) -> list[Row]:
    ours = machine.run("guest", "write log large-log")
    return [Row("A record into a log of 16 MiB", ours["large-log"], machine.unit,
                "1 MiB", ours["log"])]


def read(machine: Machine) -> list[Row]:
    ours, theirs = machine.run("guest", "read log"), machine.run("stock", "read ftrace")["ftrace"]
    return [Row("Reading a record with the library, in batches", ours["batches"], machine.unit,
                "trace_pipe_raw", theirs, 0.75),
            Row("The same, each parsed into an item", ours["items"], machine.unit,
                "trace_pipe_raw", theirs, limit=70)]


def mce(machine: Machine) -> list[Row]:
    ours, stock = machine.run("guest", "mce log"), machine.run("stock", "mce mcelog")
    return [Row("A machine check, to a woken reader", ours["ordinary"], machine.unit,
                "/dev/mcelog", stock["ordinary"], 0.9),
            Row("The same, to a real-time reader", ours["real-time"], machine.unit,
                "/dev/mcelog", stock["real-time"])]


def idle(machine: Machine) -> list[Row]:
    logs = " ".join(f"/sys/fs/perf/{name}"
                    for name in ("bench/log", "mce/cpu0", "mce/cpu0.critical", "ras/errors"))
    ours, stock = machine.run("guest", f"idle {logs}", RECORDER), machine.run("stock", "idle")
    if not stock:
        raise RigError("no timer was seen on the stock kernel")
    new = {name: count for name, count in ours.items()
           if name.startswith("ran:") and name not in stock}
    return [Row("Idle logs, 10 minutes: a reader's wakeups", ours["wakeups"], "wakeups", limit=0),
            Row(" ".join(["Timers and work that stock does not run", *new]), sum(new.values()),
                "calls", limit=0)]


def paths(machine: Machine) -> list[Row]:
    ours, stock = machine.run("guest", "paths"), machine.run("stock", "paths")
    works = {"open": "open + mmap + munmap + close", "call-chain": "A sample with a call chain",
             "fork": "fork + exit + wait", "fork-inherited": "The same with an inherited event",
             "switch": "A context switch", "switch-inherited": "The same with an inherited event"}
    return [Row(work, ours[name], machine.unit, "stock", stock[name], 1.01)
            for name, work in works.items()]


def events(machine: Machine) -> list[Row]:
    on, off = machine.run("guest", "paths", EVENTS), machine.run("guest", "paths")
    booted, plain = machine.boot("guest", EVENTS), machine.boot("guest", "perfbuf.events=000K")
    if on["switch"] <= off["switch"] or booted["files"] <= plain["files"]:
        raise RigError(f"{EVENTS} did not start the log")
    return [
        Row(f"{EVENTS}: a context switch", on["switch"], machine.unit, "off", off["switch"]),
        Row(f"{EVENTS}: fork + exit + wait", on["fork"], machine.unit, "off", off["fork"]),
        Row(f"{EVENTS}: boot", booted["boot"], machine.unit, "off", plain["boot"]),
        Row(f"{EVENTS}: memory with one CPU", booted["used"] - plain["used"], "KiB",
            "its files' size", booted["files"] - plain["files"]),
    ]


def boot(machine: Machine) -> list[Row]:
    on, off = machine.boot("guest", _only(*DEFAULT_LOGS)), machine.boot("guest", _only())
    if not on["files"] or off["files"]:
        raise RigError("their parameters did not turn the logs on and off")
    return [Row("Boot, with the default logs on", on["boot"], machine.unit, "off", off["boot"],
                1.002)]


def memory(machine: Machine) -> list[Row]:
    off = machine.run("guest", "memory", _only())
    rows = []
    for name in "ras", "faults":
        on = machine.run("guest", "memory", _only(name))
        rows.append(Row(f"{name} log: memory for the machine", on["used"] - off["used"], "KiB",
                        "its files' size", on["files"]))
    for name, append in ("MCE log", _only("mce")), (RECORDER, f"{_only()} {RECORDER}"):
        on = machine.run("guest", "memory", append)
        used = on["used"] - off["used"]
        rows += [Row(f"{name}: memory for a CPU", used, "KiB", "its files' size", on["files"]),
                 Row(f"{name}: that times {SERVER_CPUS} CPUs", used * SERVER_CPUS / 1024, "MiB")]
    return rows


def recorder(machine: Machine) -> list[Row]:
    """No rows if the guest has no Intel PT. Only hardware's figures mean anything."""
    off = machine.run("guest", "branches")
    if not off["has-pt"]:
        return []
    on = machine.run("guest", "branches", RECORDER)
    if not on["recording"]:
        raise RigError(f"{RECORDER} did not start the recorder")
    return [Row(f"{work}, with {RECORDER}", on[name], machine.unit, "off", off[name])
            for name, work in (("sort", "Sorting, for each number"), ("open", "open + close"))]
