"""`--wall`: each wait is told apart, at its call site, with a whole stack and its true length."""

import signal
from collections import namedtuple

import pytest
from harness import PERF, running, wait_for
from traces import read_traces, total

FRAME_POINTERS = ["-fno-omit-frame-pointer", "-fomit-frame-pointer"]


class Phase(namedtuple("Phase", "date_ns ns queued_ns")):
    """What the program itself measured of a phase. See timed.h."""

    @property
    def blocked_ns(self):
        return self.ns - self.queued_ns


def phases_in(output):
    rows = map(str.split, output.splitlines())
    return {name: Phase(*(float(word) * 1e9 for word in words)) for name, *words in rows}


def record(box, engine, *command, **options):
    """The wall traces, and the program's phases by name."""
    output = box.record(*command, flags=["--wall", *engine], **options).stdout
    return read_traces(box, "wall"), phases_in(output)


def having(traces, category):
    return [trace for trace in traces if trace.labels.get("category") == category]


def assert_phases(traces, clocked, categories, root):
    for name, category in categories.items():
        phase = clocked[name]
        # Time in the run queue goes to the next sample, and on a busy machine those are far apart.
        margin = 0.05 * phase.ns + 0.15 * phase.queued_ns
        assert total(traces, name, *root) == pytest.approx(phase.ns, abs=margin), name
        if category:
            assert total(having(traces, category), name) > 0.8 * phase.blocked_ns, name


@pytest.mark.parametrize(
    "flag", [FRAME_POINTERS[0], pytest.param(FRAME_POINTERS[1], marks=pytest.mark.slow)]
)
def test_computing_sleep_mutex_and_pipe_read_1_2_1_1(box, engine, flag):
    traces, clocked = record(box, engine, box.compile("waits.c", flag), "phases", 1)
    categories = {
        "compute": None,
        "asleep": "wait:sleep",
        "on_mutex": "wait:lock",
        "on_pipe": "wait:io",
    }
    assert_phases(traces, clocked, categories, ["phases", "main", "_start"])
    assert "Type: wall" in box.pprof("-top", "profile.pb.gz").stdout
    # The timeline has the sleep where it happened.
    start = (clocked["asleep"].date_ns - box.info()["start_unix_ns"]) / 1e9
    middle = box.top("--time", f"{start + 0.5:.1f}:{start + 1.5:.1f}", column="cum")
    assert middle["asleep"] == pytest.approx(1e9, rel=0.02)


@pytest.mark.slow
def test_waits_under_julia_callers_and_idle_pools(box, engine, julia):
    box.compile("waits.c", "-shared", "-fPIC", name="waits.so")
    command = [julia, "--startup-file=no", "-t2", "--gcthreads=2", box.copy("waits.jl"), 1]
    traces, clocked = record(box, engine, *command, env={"OPENBLAS_NUM_THREADS": "2"})
    categories = {
        "computing": None,
        "sleeping": "wait:sleep",
        "locking": "wait:lock",
        "reading": "wait:io",
        "task_sleep": "wait:sleep",
        "subprocess": "wait:child",
    }
    # Until its exec, the child of `run` has its parent's stack.
    pid = next(trace.labels["pid"] for trace in traces if "sleeping" in trace.frames)
    own = [trace for trace in traces if trace.labels.get("pid") == pid]
    assert_phases(own, clocked, categories, ["measured", "main"])
    pools = [t for t in traces if t.labels["tid"] != t.labels["pid"] and "holder" not in t.frames]
    assert total(having(pools, "idle")) > 3 * 7e9
    blocked = [trace for trace in pools if trace.labels["category"].startswith("wait:")]
    assert total(blocked) - total(having(blocked, "wait:cpu")) < 0.03 * total(pools)
    assert sum(box.top().values()) == pytest.approx(total(traces) - total(having(traces, "idle")))


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", ["-O0"]), ("gcc", FRAME_POINTERS[:1]), ("gcc", []), ("clang", FRAME_POINTERS[:1])],
)
def test_frames_of_every_shape_give_exact_stacks(box, compiler, flags):
    traces, clocked = record(
        box, PERF, box.compile("waits.c", *flags, compiler=compiler), "frames", 0.15
    )
    assert len(clocked) == 5
    for name, phase in clocked.items():
        callers = ["nap", *[name] * (1001 if name == "dig" else 1), "frames", "main"]
        exact = [trace for trace in traces if trace.frames[1:-3] == callers]
        assert total(exact) > 0.8 * phase.blocked_ns, name


@pytest.mark.parametrize("flags", [FRAME_POINTERS[:1], [], ["-fno-pie", "-no-pie"]])
def test_a_dead_frame_is_never_taken_for_the_caller(box, flags):
    traces, _ = record(box, PERF, box.compile("dead_frames.c", *flags))
    true_callers = {
        "by_pointer": ["cases", "main"],
        "by_tail_call": ["cases", "main"],
        "under_buffer": ["with_buffer", "cases", "main"],
        "recursive": ["recursive", "recursive", "cases", "main"],
        "from_main": [],
        "by_name": ["cases", "main"],
    }
    waits = having(traces, "wait:sleep")
    assert {trace.frames[1] for trace in waits} >= set(true_callers)
    for _, name, *callers in (trace.frames for trace in waits):
        assert callers == ["[truncated]"] or callers[:-3] == true_callers.get(name), name
    assert total(waits, "by_name", "main") > 0.05e9


@pytest.mark.slow
def test_short_waits_get_their_share(box, engine):
    traces, clocked = record(box, engine, box.compile("waits.c"), "short", 4)
    whole = clocked["brief"].ns + clocked["longer"].ns
    assert total(traces) == pytest.approx(whole, rel=0.05)
    assert total(traces, "short_waits") > 0.75 * total(traces)
    share = total(traces, "brief") / total(traces, "short_waits")
    assert share == pytest.approx(clocked["brief"].ns / whole, abs=0.15)


def test_blocked_calls_are_never_interrupted(box, engine):
    traces, _ = record(box, engine, box.compile("waits.c"), "no-retry", 0.03)
    assert total(traces, "no_retry") > 0.6e9


def test_waiting_for_a_cpu_a_thread_and_a_child(box, engine):
    traces, _ = record(box, engine, box.compile("waits.c"), "crowd", 0.2)
    assert total(having(traces, "wait:cpu"), "rival") > 1.6 * total(read_traces(box), "rival")
    children = having(traces, "wait:child")
    assert total(children, "on_child") > 0.15e9
    assert total(children, "crowd") - total(children, "on_child") > 0.5e9


@pytest.mark.slow
def test_a_sleep_after_a_long_stay_in_the_run_queue_keeps_its_length(box, engine):
    traces, _ = record(box, engine, box.compile("waits.c"), "starved", 0.5)
    assert total(having(traces, "wait:sleep"), "asleep") > 0.85 * 4 * 0.5e9
    assert total(traces, "[short waits]") < 0.3e9


UNWATCHED = """
#include "timed.h"
#include <unistd.h>
int main(void) {
    puts("ready"), fflush(stdout);
    while (access("stopped", F_OK)) usleep(50000);
    for (int i = 0; i < 5; i++) usleep(300000);
    puts("slept"), fflush(stdout);
    TIMED("reading", getchar());
}
"""


def wait_for_checkpoint_with(box, category):
    wait_for((box.dir / "profile.pb.gz").exists)
    wait_for(lambda: total(having(read_traces(box, "wall"), category)))


@pytest.mark.slow
def test_waits_that_a_stopped_recorder_missed_are_not_given_to_the_next(box, engine):
    program = box.compile(box.write("unwatched.c", UNWATCHED))
    with running(box, "auger", "record", "--wall", *engine, "--", program) as recorder:
        wait_for_checkpoint_with(box, "wait:sleep")
        recorder.send_signal(signal.SIGSTOP)
        box.write("stopped", "")
        assert recorder.stdout.readline() == "slept\n"
        recorder.send_signal(signal.SIGCONT)
        wait_for_checkpoint_with(box, "wait:io")
        recorder.stdin.close()
        reading = phases_in(recorder.stdout.read())["reading"]
        assert recorder.wait(120) == 0
    traces = read_traces(box, "wall")
    assert total(having(traces, "wait:io")) < reading.ns + 0.25e9
    assert total(traces, "[unsampled]") > 0.5e9


OPENMP = """
#include "timed.h"
#include <unistd.h>
int main(void) {
    #pragma omp parallel num_threads(3)
    usleep(200000);
    TIMED("serial", usleep(400000));
}
"""


def test_a_pool_thread_is_idle_only_between_jobs(box):
    program = box.compile(box.write("pool.c", OPENMP), "-fopenmp")
    traces, clocked = record(box, PERF, program, env={"OMP_WAIT_POLICY": "passive"})
    assert total(having(traces, "idle")) == pytest.approx(2 * clocked["serial"].ns, rel=0.25)
    # A sleep ends on time. What a busy machine adds is spent in the run queue.
    assert total(having(traces, "wait:sleep")) == pytest.approx(3 * 0.2e9 + 0.4e9, rel=0.25)


def test_a_wait_that_began_before_the_attach(box):
    with running(box, box.compile("running.c"), "family") as target:
        box.auger("record", "--wall", "--pid", target.pid, "--duration", "0.5")
    traces = having(read_traces(box, "wall"), "wait:io")
    for name in ("old_thread", "old_child", "open_gate"):
        assert total(traces, name) == pytest.approx(0.5e9, rel=0.05), name


REGIONS = """
#include "timed.h"
#include <auger.h>
#include <unistd.h>
int main(void) {
    usleep(200000);
    auger_resume();
    auger_region_begin("inside");
    TIMED("inside", usleep(400000));
    auger_region_end();
    TIMED("after", usleep(200000));
    auger_pause();
    usleep(400000);
}
"""


def test_waits_follow_regions_and_pauses(box, engine):
    program = box.compile(box.write("regions.c", REGIONS))
    traces, clocked = record(box, [*engine, "--paused"], program)
    inside = [trace for trace in traces if trace.labels.get("region") == "inside"]
    assert total(inside) == pytest.approx(clocked["inside"].ns, rel=0.2)
    assert total(traces) == pytest.approx(clocked["inside"].ns + clocked["after"].ns, rel=0.2)


UNPUBLISHED = """
@noinline nap() = (@ccall usleep(50_000::Cuint)::Cint; nothing)
naps() = while true nap() end
nap(); precompile(naps, ()); println("ready"); flush(stdout); naps()
"""


def test_a_wait_under_unpublished_julia_code_has_a_whole_stack(box, julia):
    with running(box, julia, "--startup-file=no", "-e", UNPUBLISHED) as target:
        box.auger("record", "--wall", "--pid", target.pid, "--duration", "0.7")
    naps = [trace for trace in read_traces(box, "wall") if "usleep" in trace.frames]
    exact = [t for t in naps if {"nap", "naps", "exec_options"} <= set(t.frames)]
    assert total(exact) > 0.9 * total(naps) > 0
