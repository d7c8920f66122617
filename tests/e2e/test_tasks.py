"""Julia's tasks: each one's time and kind of wait under `--wall`, and `auger stacks`."""

from collections import namedtuple

import pytest
from harness import WORKLOADS, running, wait_for
from traces import labelled, read_traces, total

Recording = namedtuple("Recording", "tasks threads stalls measured summary")
JULIA_FLAGS = ["--startup-file=no", "-O0"]
# Julia maps 30,000 stacks. Tasks beyond those are on none of its lists.
CROWD = 17000


@pytest.fixture(scope="module")
def recording(module_box, julia):
    command = [julia, *JULIA_FLAGS, "-t3", module_box.copy("tasks.jl")]
    result = module_box.record(*command, flags=["--wall"])
    measured = {name: float(s) * 1e9 for name, s in map(str.split, result.stdout.splitlines())}
    metrics = [read_traces(module_box, name) for name in ("task_wall", "wall", "gc_stall")]
    return Recording(*metrics, measured, result.stderr)


def own(traces, name):
    """The stacks that have the function inside their own task, and not in a spawner."""
    return [t for t in traces if name in [*t.frames, "[spawned]"][: depth_of_task(t)]]


def depth_of_task(trace):
    return [*trace.frames, "[spawned]"].index("[spawned]")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("consumer", {"category": "wait:channel", "detail": "take"}),
        ("producer", {"category": "wait:channel", "detail": "put"}),
        ("contender", {"category": "wait:lock"}),
        ("reader", {"category": "wait:io"}),
        ("parent", {"category": "wait:child"}),
        ("joiner", {"category": "wait:task"}),
        ("napper", {"category": "wait:sleep"}),
        ("veteran", {"category": "wait:lock"}),
    ],
)
def test_each_task_has_its_own_wait(recording, name, labels):
    traces = own(recording.tasks, name)
    # A woken task may wait for its turn, and a busy machine blurs both ends of a wait.
    waited, measured = total(labelled(traces, **labels)), recording.measured[name]
    assert 0.8 * measured < waited + total(labelled(traces, category="wait:cpu"))
    assert 0.6 * measured < waited < 1.2 * measured
    assert total(traces, "[truncated]") == 0


@pytest.mark.slow
def test_the_runtimes_own_tasks_and_ended_ones_are_left_out(recording):
    listener = [t for t in own(recording.tasks, "profile_printing_listener") if "wait" in t.frames]
    assert total(labelled(listener, category="idle")) > 0.9 * total(listener) > 0
    assert total(own(recording.tasks, "task_done_hook")) == 0
    assert total(recording.tasks, "signal_listener") == 0


@pytest.mark.slow
def test_the_code_that_a_collection_waited_for_is_shown(recording):
    stall_ns = recording.measured["stall"]
    assert total(recording.stalls, "laggard") == pytest.approx(stall_ns, rel=0.4)
    assert total(recording.stalls, "collector") == 0
    stopped = own(recording.threads, "bystander")
    assert total(labelled(stopped, category="wait:gc")) > 0.6 * stall_ns
    assert total(labelled(stopped, category="wait:lock")) < 0.1 * stall_ns


@pytest.mark.slow
def test_the_summary_names_the_users_lines_and_no_false_deadlock(recording):
    for row in ("in napper", "in consumer", "in laggard", "wait:channel (take)"):
        assert row in recording.summary
    assert "deadlock" not in recording.summary


def line_with(text):
    lines = (WORKLOADS / "stuck.jl").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def check_stuck_job(box, julia, count, *flags):
    command = [julia, *JULIA_FLAGS, *flags, box.copy("stuck.jl"), count]
    with running(box, *command, env={"ENABLE_GDBLISTENER": "1"}) as target:
        found = {}

        def main_waits():
            found.update(box.json("stacks", "--pid", target.pid))
            return any(group["category"] == "wait:task" for group in found["groups"])

        wait_for(main_waits, 60)
        recorded = box.auger("record", "--wall", "--pid", target.pid, "--duration", 1)
        assert target.poll() is None

    groups = {group["function"]: group for group in found["groups"] if group["kind"] == "task"}
    described = {name: (group["count"], group["category"]) for name, group in groups.items()}
    assert described.pop("clerk") == (count, "wait:channel")
    assert described.pop("dozer") == (count, "wait:sleep")
    assert described.pop("main") == (1, "wait:task")
    assert described.pop("debit") == described.pop("credit") == (1, "wait:lock")
    assert {category for _, category in described.values()} <= {"idle"}
    assert {group["category"] for group in found["groups"] if group["kind"] == "thread"} == {"idle"}
    assert groups["clerk"]["members"][0]["waits_on"] == "Channel{String}"
    assert groups["main"]["line"] == line_with("main's wait")
    assert groups["main"]["members"][0]["waits_for"] == groups["debit"]["members"][0]["task"]
    assert "[truncated]" not in [f["name"] for group in groups.values() for f in group["frames"]]

    lines = {name: line_with(f"{name}'s wait") for name in ("debit", "credit")}
    (cycle,) = found["deadlocks"]
    assert {member["function"]: member["line"] for member in cycle} == lines
    assert [member["waits_for"] for member in cycle] == [member["task"] for member in cycle[::-1]]

    traces = read_traces(box, "task_wall")
    for name in ("clerk", "dozer"):
        assert total(traces, name) == pytest.approx(count * 1e9, rel=0.25)
    return lines, recorded.stderr


def test_a_deadlock_is_named_by_stacks_and_by_a_recording(box, julia):
    lines, summary = check_stuck_job(box, julia, 3, "-t2")
    assert "2 tasks of julia" in summary
    # Each thread is on one task's stack, so only the table of tasks names their lines.
    assert "stuck.jl" not in summary[summary.index("Waiting: ") : summary.index("Tasks waiting: ")]
    for name, line in lines.items():
        assert f"the one at stuck.jl:{line} in {name} wants a lock" in summary


@pytest.mark.slow
def test_more_tasks_than_julia_has_stacks_for(box, julia):
    check_stuck_job(box, julia, CROWD)
    # Its only thread is on the stack of the main task, which waits for another.
    assert "--metric task_wall shows every task's" in box.auger("top").stdout
    assert "shows every task's" not in box.auger("top", "--metric", "task_wall").stdout
    assert box.info()["tallies"]["tasks_scaled"] > 0
