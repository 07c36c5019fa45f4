# SPDX-License-Identifier: GPL-2.0
"""The Intel PT recorder through what happens to a running machine, in one guest."""

import itertools
import re
import struct

import pytest

import ptperf
from recorder import MODULE, RTIT_OUTPUT_BASE, TRACE_EN, Recorder, boot, kib, objects, states

RECORDING = {0: "recording", 1: "recording"}
SEQUENCE = "psgu" "ppssgguu" "ugsp" "pgpsup"
NOBODY = 65534
RENAME_TRACEPOINT = "/sys/kernel/tracing/events/task/task_rename/enable"
FLIPS = 8
PSB = b"\x02\x82" * 8


@pytest.fixture(scope="module")
def guest():
    with boot(f"perfbuf.pt={kib(64)}K") as pt:
        yield pt.guest


@pytest.fixture(scope="module")
def from_boot(guest):
    """The log that the boot parameter has made, before a test replaces it."""
    recorder = Recorder(guest)
    found = recorder.states()
    pid = recorder.calls(SEQUENCE)
    guest.run("perfbuf stop pt")
    return found, pid, recorder.save()


@pytest.fixture
def pt(guest, from_boot):
    return Recorder(guest)


@pytest.fixture
def quiet(pt):
    """A new log of the quiet CPU, with room for all that a test does there."""
    pt.start(kib(2048), "--cpus 1")
    return pt


@pytest.fixture
def module(guest):
    guest.run("modprobe test_intel_pt")
    yield
    guest.run("rmmod test_intel_pt")


def test_system_calls_just_before_the_stop_are_complete_and_in_order(from_boot):
    found, pid, trace = from_boot
    assert found == RECORDING
    assert trace.calls(pid) == SEQUENCE
    assert {(each.comm, each.cpu) for each in trace.marks if each.tid == pid} == {
        ("recorder_steps", 1)}


def test_the_default_is_the_kernel_alone_on_every_cpu(from_boot):
    branches = from_boot[2].branches
    assert {each.cpu for each in branches} == {0, 1}
    assert all(each.source == 0 or each.source >> 63 for each in branches)


@pytest.mark.stress
def test_stop_keeps_the_contents_and_start_goes_on(guest, quiet):
    before = quiet.calls("psg")
    guest.run("perfbuf stop pt")
    assert quiet.states() == {1: "stopped"}
    unseen = quiet.calls("uuu")
    guest.run("perfbuf start pt")
    assert quiet.states() == {1: "recording"}
    after = quiet.calls("gsp", stop=True)
    assert quiet.save().calls(before, unseen, after) == "psg" "gsp"
    assert [(gap["state"], bool(gap["end"])) for gap in quiet.gaps(1)] == [
        ("stopped", True), ("stopped", False)]


def test_a_snapshot_of_a_busy_cpu_is_consistent():
    """The ring turns many times while save runs, so a copy that is not at rest would be torn."""
    with boot(f"perfbuf.pt={kib(32)}K,cpus=1", parallel=True) as pt:
        pid = int(pt.guest.run(
            "mkfifo spinning; recorder_steps cpu=1 repeat=2000 calls=psg end /tmp/spinning=1 "
            "repeat=2000000000 calls=psg end >pid 2>&1 & cat spinning >/dev/null; cat pid").stdout)
        traces = [pt.save() for _ in range(2)]
        gaps = pt.gaps(1)
        assert [gap["state"] for gap in gaps] == ["snapshot"] * 2
        print("Gaps in microseconds:", [gap["duration_ns"] // 1000 for gap in gaps])
        for trace in traces:
            assert "not to be trusted" not in trace.warnings
            assert trace.calls(pid) in "psg" * len(trace.marks)
        assert sum(len(trace.calls(pid)) for trace in traces) > 100
        assert all(before.branches[-1].time < after.branches[0].time
                   for before, after in itertools.pairwise(traces))


def test_perf_decodes_turns_that_fall_between_two_timing_packets():
    """The faster the CPU, the more it does in a period."""
    with boot(parallel=True, qemu_args=["-icount", "shift=0"]) as pt:
        pt.start(kib(64), "--cpus 1")
        pids = pt.steps("cpu=1 partner=s repeat=300 calls=p turn=s end calls=g stop")
        assert pt.save().calls(*pids).endswith("ps" * 10 + "g")


def test_a_long_turn_has_its_switch_in(quiet):
    pid, _ = quiet.steps(f"cpu=1 partner=s repeat=10 calls={'u' * 100} turn=s end "
                         f"calls={'u' * 100} stop")
    text = ptperf.script(quiet.save().path, "--no-itrace", "--show-switch-events", "-F", "tid")
    assert len(re.findall(rf"^ *{pid} +PERF_RECORD_SWITCH_CPU_WIDE IN ", text, re.M)) >= 10


def test_the_recorder_goes_on_after_a_snapshot_and_tells_the_gap(quiet):
    before = quiet.calls("psg")
    assert quiet.save().calls(before) == "psg"
    assert quiet.states() == {1: "recording"}
    [gap] = quiet.gaps(1)
    assert gap["state"] == "snapshot" and gap["duration_ns"] > 0
    after = quiet.calls("ups", stop=True)
    assert quiet.save().calls(before, after) == "psg" "ups"


def test_cpu_offline_and_online(quiet):
    before = quiet.calls("psg")
    quiet.set_online(1, False)
    try:
        assert quiet.states() == {1: "offline"}
        assert quiet.save().calls(before) == "psg"
    finally:
        quiet.set_online(1, True)
    assert quiet.states() == {1: "recording"}
    after = quiet.calls("ups", stop=True)
    assert quiet.save().calls(before, after) == "psg" "ups"
    assert [(gap["state"], gap["aux_reset"]) for gap in quiet.gaps(1)] == [
        ("offline", False), ("stopped", False)]


@pytest.mark.stress
def test_a_stopped_cpu_stays_stopped_and_an_offline_one_starts_when_it_is_back(guest, quiet):
    guest.run("perfbuf stop pt")
    quiet.set_online(1, False)
    quiet.set_online(1, True)
    assert quiet.states() == {1: "stopped"}
    assert not quiet.rtit_ctl(1) & TRACE_EN
    quiet.set_online(1, False)
    try:
        guest.run("perfbuf start pt")
        assert quiet.states() == {1: "offline"}
    finally:
        quiet.set_online(1, True)
    pt_is_back(quiet)


def pt_is_back(pt):
    """The hardware traces again, into the log of the quiet CPU."""
    pt.wait_states({1: "recording"})
    pid = pt.calls("gups", stop=True)
    assert pt.save().calls(pid) == "gups"


@pytest.mark.parametrize("options", ["-e intel_pt//u", "-e intel_pt//u -a"],
                         ids=["per-task", "cpu-wide"])
def test_a_privileged_perf_record_borrows_the_hardware(guest, quiet, options):
    before = quiet.calls("psg")
    done, path = quiet.perf_record(f"{options} -m,2048", "recorder_steps cpu=1 calls=uwuwuw; "
                                   "perfbuf list pt --json")
    assert done.status == 0, done
    borrower = int(done.stdout.split()[0])
    assert states(objects(done.stdout)) == {1: "paused"}
    theirs = ptperf.script(path, "--itrace=b", f"--tid={borrower}", "-F", "ip,addr,sym")
    assert len(re.findall(r"=> +\w+ user_work$", theirs, re.M)) == 3

    quiet.wait_states({1: "recording"})
    assert {gap["state"] for gap in quiet.gaps(1)} == {"paused"}
    after = quiet.calls("gsp", stop=True)
    assert quiet.save().calls(before, borrower, after) == "psg" "gsp"


@pytest.fixture
def open_to_users(guest):
    path = "/proc/sys/kernel/perf_event_paranoid"
    old = guest.run(f"cat {path}; echo 2 >{path}").stdout.strip()
    yield
    guest.run(f"echo {old} >{path}")


def test_an_unprivileged_user_gets_ebusy_and_cannot_stop_it(guest, quiet, open_to_users):
    done, _ = quiet.perf_record("-e intel_pt//u", "true", uid=NOBODY)
    assert done.status and "busy" in done.stderr
    done = guest.run("perfbuf stop pt", uid=NOBODY, check=False)
    assert done.status == 1 and "Permission denied" in done.stderr
    done = guest.run("perfbuf start pt --size 4K", uid=NOBODY, check=False)
    assert done.status == 1 and "Permission denied" in done.stderr
    assert quiet.gaps(1) == [] and quiet.rtit_ctl(1) & TRACE_EN


def test_stop_frees_the_hardware_and_start_waits_for_it(guest, quiet, open_to_users):
    assert quiet.rtit_ctl(1) & TRACE_EN
    guest.run("perfbuf stop pt; mkfifo -m 666 owning finish")
    assert not quiet.rtit_ctl(1) & TRACE_EN

    guest.run("(perf record -B -N --no-bpf-event -o user.data -e intel_pt//u --per-thread "
              "sh -c 'echo yes >owning; read line <finish' || echo no >owning) >/dev/null 2>&1 &",
              uid=NOBODY)
    assert guest.run("cat owning").stdout == "yes\n"
    done = guest.run("perfbuf start pt", check=False)
    found = quiet.states()
    guest.run("echo >finish")
    assert done.status == 1 and "free" in done.stderr
    assert found == {1: "paused"}
    pt_is_back(quiet)


def test_a_buffer_too_small_for_a_psb_is_reported(pt):
    """The ring has a PSB for an eighth of the time at most, and save must fail just when not."""
    pt.start(4, "--cpus 1 --psb 5")
    for _ in range(20):
        pt.steps("cpu=1 repeat=100 calls=psg end stop")
        ring = pt.guest.run("perfbuf save pt/cpu1 --aux -o ring && cat ring").stdout_bytes
        if PSB not in ring:
            break
        pt.guest.run("perfbuf start pt")
    assert len(ring) == 4096 and PSB not in ring
    assert "no PSB in 4096 bytes" in pt.failed_save()


@pytest.mark.stress
def test_the_smallest_buffer_decodes_with_its_default_period(pt):
    pt.start(4, "--cpus 1")
    [pid] = pt.steps("cpu=1 repeat=100 calls=psg end stop")
    branches = pt.save().branches
    assert len(branches) > 100 and pid in {each.tid for each in branches}


class TestVmxon:
    def test_a_running_trace_is_shown_as_blocked_and_goes_on_after_vmxoff(self, module, quiet):
        [first] = quiet.steps(f"cpu=1 calls=psg {MODULE}/vmx=1 calls=uuu cpu=0")
        assert quiet.states() == {1: "blocked"}
        trace = quiet.save()
        assert re.search(r"cpu1: blocked.*VMXON", trace.warnings)
        assert trace.calls(first) == "psg"
        assert quiet.states() == {1: "blocked"}

        [second] = quiet.steps(f"cpu=1 {MODULE}/vmx=0 calls=gsp cpu=0")
        assert quiet.states() == {1: "recording"}
        assert quiet.save().calls(first, second) == "psg" "gsp"

    def test_a_start_in_vmx_operation_is_no_empty_success(self, module, pt):
        pt.steps(f"cpu=1 {MODULE}/vmx=1")
        pt.start(64, "--cpus 1")
        pt.calls("psg")
        assert pt.states() == {1: "blocked"}
        assert re.search(r"cpu1: blocked.*VMXON", pt.failed_save())


class TestAfterManyLaps:
    """A task that changes CPUs and names, a partner on each CPU, a module and its static key."""

    ROUND = "cpu=0 calls=p turn=s cpu=1 calls=u turn=g"
    CALL = f"{MODULE}/call=1"

    @pytest.fixture(scope="class")
    def run(self, guest, from_boot):
        pt = Recorder(guest)
        # Switching tasks is what lockdep makes longest.
        pt.start(256 if guest.flavor == "debug" else 32)
        guest.run("modprobe test_intel_pt")
        flips = " ".join(f"{MODULE}/key={on}" for on in (1, 0) * 5)
        renames = "name=one name=two " * 6
        pids = pt.steps(
            f"cpu=0 partner=s cpu=1 partner=g repeat={kib(200)} cpu=0 {flips} {renames} "
            f"cpu=1 {flips} {renames} {self.ROUND} end name=early repeat=50 {self.ROUND} end "
            f"name=late {self.CALL} {MODULE}/key=1 {self.CALL} cpu=0 {self.CALL} {MODULE}/key=0 "
            f"{self.CALL} {self.ROUND} stop {MODULE}/key=1")
        yield pids, pt.buffers(), pt.save(), guest.run("cat /sys/fs/perf/pt/cpu1").stdout_bytes
        guest.run("rmmod test_intel_pt")

    def test_every_ring_has_wrapped_many_times(self, run):
        buffers = run[1]
        assert len(buffers) == 6
        for name, buffer in buffers.items():
            # No record is smaller than 48 bytes.
            assert buffer["sideband_lost"] * 48 > 2 * buffer["data_size"], name

    def test_it_decodes_from_the_first_psb_to_the_stop(self, run):
        (pid, *_), _, trace, image = run
        assert "left out" not in trace.warnings
        aux_head, aux_offset, aux_size = struct.unpack_from("<Q8xQQ", image, 1056)
        ring = image[aux_offset:aux_offset + aux_size]
        ring = ring[aux_head % aux_size:] + ring[:aux_head % aux_size]
        assert ring[ring.index(PSB):] in (trace.path / "data").read_bytes()

        # Each bit for a taken branch is a conditional jump or a return in perf's output. Each
        # TIP is another return, an interrupt, or one of the few indirect branches with no thunk.
        taken = "".join(operand for _, name, operand in trace.packets if name == "TNT").count("T")
        jumps = sum(each.kind == "jcc" for each in trace.branches)
        returns = sum(each.kind == "return" for each in trace.branches)
        far = sum(each.kind in ("hw int", "int", "iret") for each in trace.branches)
        assert taken <= jumps + returns
        assert 0 <= taken + trace.packet_counts["TIP"] - (jumps + returns + far) < returns / 100
        for cpu in (0, 1):
            last = [each for each in trace.branches if each.cpu == cpu][-30:]
            assert any(re.match("pt_(event|config)_stop", each.source_name) for each in last)

    def test_every_branch_has_the_right_task(self, run):
        (pid, on_0, on_1), _, trace, _ = run
        owners = {"p": pid, "u": pid, "s": on_0, "g": on_1}
        for cpu, letters in (0, "ps"), (1, "ug"):
            branches = [each for each in trace.branches if each.cpu == cpu]
            marks = [each for each in trace.marks if each.cpu == cpu and each.letter in owners]
            assert len(marks) > 8 and {each.letter for each in marks} == set(letters)
            assert all(each.tid == owners[each.letter] for each in marks)
            assert all(each.tid >= 0 for each in branches)
            # The task changes where the kernel switches stacks, there always and nowhere else.
            changes = [after for before, after in itertools.pairwise(branches)
                       if before.tid != after.tid]
            switches = [after for before, after in itertools.pairwise(branches)
                        if before.target_name == "__switch_to" != before.source_name and
                        before.kind == "jmp"]
            # In a trace that begins inside __schedule(), perf may start with the next task.
            lead = itertools.takewhile(lambda each: each is not switches[0], branches)
            if changes[0] is not switches[0] and not any(
                    each.kind == "call" and each.target_name == "__schedule" for each in lead):
                del switches[0]
            ptperf.assert_same(changes, switches)

    def test_the_task_keeps_its_calls_and_names_as_it_migrates(self, run):
        pids, _, trace, _ = run
        both_from = max(next(each.time for each in trace.branches if each.cpu == cpu)
                        for cpu in (0, 1))
        marks = [each for each in trace.marks if each.time > both_from and each.tid in pids]
        calls = "".join(each.letter for each in marks)
        assert len(calls) > 16 and ("psug" * 1000 + "FNNF" + "psug").endswith(calls)
        assert [each.comm for each in marks if each.letter == "p"][-2:] == ["early", "late"]

    def test_the_module_and_its_static_key(self, run):
        (pid, *_), _, trace, _ = run
        assert [(each.letter, each.cpu, each.tid) for each in trace.marks if each.letter in "NF"
                ] == [("F", 1, pid), ("N", 1, pid), ("N", 0, pid), ("F", 0, pid)]


def test_a_static_key_in_the_kernels_own_text(guest, quiet):
    """Each flip falls elsewhere between two timing packets. The last comes after the stop."""
    [pid] = quiet.steps(f"cpu=1 name=a calls=p repeat={FLIPS} {RENAME_TRACEPOINT}=1 name=b calls=s "
                        f"{RENAME_TRACEPOINT}=0 name=c calls=g end stop {RENAME_TRACEPOINT}=1")
    trace = quiet.save()
    guest.run(f"echo 0 >{RENAME_TRACEPOINT}")
    assert trace.calls(pid) == "p" + "Rsg" * FLIPS


def test_what_happens_on_an_untraced_cpu_is_known_to_the_decoder(guest, module, quiet):
    [pid] = quiet.steps(f"name=moved cpu=1 {MODULE}/call=1 cpu=0 {MODULE}/key=1 "
                        f"cpu=1 {MODULE}/call=1 stop")
    assert [(each.letter, each.comm) for each in quiet.save().marks if each.tid == pid] == [
        ("F", "moved"), ("N", "moved")]


class TestSuspend:
    """Suspend clears the MSRs, and the driver must not trust what it last wrote to them."""

    @pytest.fixture(scope="class")
    def guest(self):
        """With a periodic tick; see "Suspend under -icount" in docs/emulator.md."""
        with boot(f"perfbuf.pt={kib(64)}K nohz=off highres=off") as pt:
            yield pt.guest

    @pytest.fixture
    def pt(self, guest):
        return Recorder(guest)

    def test_every_cpu_goes_on_with_an_empty_ring(self, pt):
        pt.start(kib(32))
        before = pt.calls("uuu")
        pt.guest.suspend()
        assert pt.states() == RECORDING
        [after] = pt.steps("cpu=1 calls=psg cpu=0 calls=gsp stop")
        trace = pt.save()
        assert trace.calls(before, after) == "psg" "gsp"
        for cpu in (0, 1):
            assert [(gap["state"], gap["aux_reset"]) for gap in pt.gaps(cpu)] == [
                ("offline", True), ("stopped", False)]

    @pytest.mark.stress
    def test_filters_are_set_again(self, pt):
        pt.start(kib(1024), "--no-mtc --filter __x64_sys_getppid --filter __x64_sys_getsid")
        pt.steps("cpu=1 calls=ppp cpu=0 calls=ppp")
        pt.guest.suspend()
        pt.steps("cpu=1 calls=sgsus cpu=0 calls=pusgs stop")
        marks = pt.save().marks
        assert [each.letter for each in marks if each.cpu == 1] == list("sss")
        assert [each.letter for each in marks if each.cpu == 0][-3:] == list("pss")

    def test_the_wakeup_for_the_stop_is_not_lost(self, guest, pt):
        guest.run("perfbuf stop pt; rm -r /sys/fs/perf/pt; cp /rig/bin/pt_wakeup /tmp")
        guest.run("./pt_wakeup >said & until [ -s said ]; do usleep 10000; done")
        assert guest.run("cat said").stdout == "waiting\n"
        guest.suspend()
        guest.run("until grep woken said; do usleep 10000; done", timeout=10)

    def test_a_stopped_trace_is_kept_until_the_next_start(self, guest, quiet):
        before = quiet.calls("psg", stop=True)
        assert quiet.msr(1, RTIT_OUTPUT_BASE)
        guest.suspend()
        assert not quiet.msr(1, RTIT_OUTPUT_BASE)
        assert quiet.states() == {1: "stopped"}
        assert quiet.save().calls(before) == "psg"
        guest.run("perfbuf start pt")
        after = quiet.calls("ups", stop=True)
        assert quiet.save().calls(before, after) == "ups"
