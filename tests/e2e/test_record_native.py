"""True answers for native programs: shares, totals, process trees and hard stacks."""

import re

import pytest
from harness import PERF, TIMER, assert_share, stolen_seconds
from traces import read_traces, total, whole_share

NO_FRAME_POINTERS = "-fomit-frame-pointer"


def record(box, engine, *command, rate=1000):
    output = box.record(*command, flags=[*engine, "--rate", rate]).stdout
    return read_traces(box), output


def assert_three_to_one(box, traces, heavy, light):
    counts = read_traces(box, "samples")
    samples = total(counts, heavy) + total(counts, light)
    assert_share(total(traces, heavy), total(traces, heavy) + total(traces, light), 0.75, samples)


def assert_total_is_rusage(traces, output, stolen=0):
    used = float(output.split()[-1])
    assert 0.95 * used <= total(traces) / 1e9 <= 1.05 * used + stolen


def test_two_functions_read_three_to_one_and_a_sleeper_nothing(box, engine):
    result = box.record(box.compile("split.c", NO_FRAME_POINTERS), flags=engine)
    assert result.stdout == "split done\n"
    traces = read_traces(box)
    assert_three_to_one(box, traces, "heavy", "light")
    assert total(traces, "sleeper") == 0
    assert total(traces) / 1e9 == pytest.approx(0.8, rel=0.1)
    assert {trace.frames[-1] for trace in traces if "heavy" in trace.frames} == {"_start"}
    assert box.top(column="cum")["heavy"] == total(traces, "heavy")
    assert re.search(r"\d+(\.\d+)? ?m?s +\d+(\.\d+)?% +heavy +split\.c:\d+", result.stderr)


def test_the_highest_rate_gives_the_same_answer(box):
    traces, _ = record(box, PERF, box.compile("split.c"), rate=20000)
    assert_three_to_one(box, traces, "heavy", "light")
    assert total(read_traces(box, "samples")) == pytest.approx(16000, rel=0.1)


@pytest.fixture(scope="module")
def stacks(module_box):
    return module_box.compile("stacks.c", NO_FRAME_POINTERS)


@pytest.mark.parametrize(
    "engine", [PERF, pytest.param(TIMER, marks=pytest.mark.slow)], ids=["perf", "timer"]
)
@pytest.mark.parametrize(
    ("case", "chain"),
    [
        ("deep", ["leaf", "recurse", "deep", "main", "_start"]),
        ("big", ["big_frame", "big", "main", "_start"]),
        ("in_handler", ["leaf", "handler", "raise_with", "in_handler", "main", "_start"]),
        ("on_alternate_stack", ["leaf", "handler", "raise_with", "on_alternate_stack", "_start"]),
        ("in_context", ["leaf", "task"]),
        ("stubs", ["stubs", "main", "_start"]),
        ("without_tables", ["bare_kernel", "without_tables", "main", "_start"]),
        ("realigned", ["leaf", "realigned_with", "realigned", "main", "_start"]),
        ("big_realigned", ["leaf", "big_realigned_with", "big_realigned", "main", "_start"]),
        ("first_thread_exits", ["leaf", "recurse", "survivor", "start_thread"]),
        ("big_driver", ["leaf", "big_driver", "main", "_start"]),
    ],
)
def test_hard_stacks_reach_their_root(box, stacks, engine, case, chain):
    traces, _ = record(box, engine, stacks, case)
    assert whole_share(traces) >= 0.995
    sampled = [trace for trace in traces if len(trace.frames) > 1]
    assert total(sampled, *chain) >= 0.9 * total(sampled)
    if case == "deep":
        in_leaf = [trace for trace in traces if {"leaf", "main"} <= set(trace.frames)]
        assert {trace.frames.count("recurse") for trace in in_leaf} == {3000}


def test_debug_frame_serves_where_there_is_no_eh_frame(box, engine):
    flags = [NO_FRAME_POINTERS, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    traces, _ = record(box, engine, box.compile("stacks.c", *flags), "realigned")
    assert whole_share(traces) >= 0.995
    assert total(traces, "leaf", "realigned", "main") == total(traces, "leaf") > 0


def test_deep_stacks_of_two_callers_read_three_to_one(box, stacks, engine):
    traces, _ = record(box, engine, stacks, "deep_slow_turns")
    assert_three_to_one(box, traces, "first_root", "second_root")


def test_a_root_that_cannot_be_established_is_not_guessed(box, stacks, engine):
    traces, _ = record(box, engine, stacks, "deep_quick_turns")
    assert total(traces, "leaf") > 0
    # Only the first splices, before two readings of the stack have disagreed, can be wrong.
    assert total(traces, "leaf", "second_root") <= 0.005 * total(traces)
    if "timer" not in engine:
        assert total(traces, "[truncated]") >= 0.5 * total(traces)


@pytest.fixture(scope="module")
def tree(module_box):
    return module_box.compile("tree.c", "-ldl")


def threads_in(traces, frame):
    workers = [trace for trace in traces if trace.labels.get("tid") != trace.labels["pid"]]
    return {trace.labels["tid"] for trace in workers if frame in trace.frames}


def test_each_of_two_hundred_threads_started_at_once_is_sampled(box, tree, engine):
    stolen_before = stolen_seconds()
    traces, output = record(box, engine, tree, "nice-threads")
    assert len(threads_in(traces, "thread_work")) == 200
    assert whole_share(traces) >= 0.995
    assert_total_is_rusage(traces, output, stolen_seconds() - stolen_before)


def test_threads_that_crowd_out_the_recorder_keep_their_time(box, tree, engine):
    stolen_before = stolen_seconds()
    traces, output = record(box, engine, tree, "threads")
    sampled = threads_in(traces, "thread_work") | threads_in(traces, "[lost]")
    listed = {trace.labels["tid"] for trace in traces if "tid" in trace.labels}
    if box.info()["tallies"].get("skipped"):
        # At the lowered rate, one thread's sample may pay for all of another's time.
        assert len(sampled) >= 25
    else:
        assert len(sampled) >= 190 and len(listed) >= 200
    assert whole_share(traces) >= 0.995
    assert_total_is_rusage(traces, output, stolen_seconds() - stolen_before)


def test_forked_and_executed_children(box, tree, engine):
    traces, output = record(box, engine, tree, "children")
    assert_three_to_one(box, traces, "forked_work", "executed_work")
    pids = {trace.labels["pid"] for trace in traces if "burn_steps" in trace.frames}
    assert len(pids) == 2
    assert_total_is_rusage(traces, output)


def test_kernel_time_is_shown_and_counted(box, tree, engine):
    traces, output = record(box, engine, tree, "kernel")
    assert_share(total(traces, "[kernel]"), total(traces), 0.75, 240)
    assert_total_is_rusage(traces, output)


def test_libraries_that_take_turns_at_one_address(box, tree, engine):
    for name in ("first", "second"):
        box.compile("plugin.c", "-shared", "-fPIC", f"-DWORK={name}_work", name=f"{name}.so")
    traces, _ = record(box, engine, tree, "plugins")
    assert_three_to_one(box, traces, "first_work", "second_work")
    assert whole_share(traces) >= 0.995


@pytest.mark.slow
def test_make_with_five_hundred_short_compiles(box, tree, engine):
    box.write("unit.c", "int twice(int x) { return 2 * x; }\n")
    objects = " ".join(f"{i}.o" for i in range(500))
    box.write(
        "Makefile",
        f".PHONY: everything\neverything: {objects}\n%.o: unit.c\n\t@gcc -O1 -c $< -o $@\n",
    )
    traces, output = record(box, engine, tree, "run", "make", "-j8")
    assert len({trace.labels["pid"] for trace in traces if trace.labels["process"] == "cc1"}) == 500
    assert whole_share(traces) >= 0.995
    assert_total_is_rusage(traces, output)


def test_the_file_that_lacks_symbols_is_named(box):
    program = box.compile("split.c", "-s")
    assert f"Install the debug symbols of {program}," in box.record(program, "0.2").stderr


def test_the_summary_names_the_function_that_waits(box):
    summary = box.record(box.compile("split.c"), "0.3", flags=["--wall"]).stderr
    waits = summary[summary.index("Waiting:") :]
    assert re.search(r"% +sleeper +split\.c:\d+", waits)
    assert "nanosleep" not in waits
