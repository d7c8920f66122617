"""Auger as the collector of Intel's real libittnotify, from C and from Julia."""

import subprocess
from collections import Counter

import pytest
from annotations import by_region, counts, read_annotations
from harness import TOOLS, assert_share, need
from traces import read_traces, total

MS = 1e6
ITT = TOOLS / "ittapi"


def about(milliseconds):
    return pytest.approx(milliseconds * MS, abs=milliseconds * MS * 0.1 + 10 * MS)


@pytest.fixture(scope="module")
def workload(module_box):
    return module_box.compile("itt.c", f"-I{ITT}/include", need(ITT / "lib" / "libittnotify.a"))


@pytest.fixture(scope="module")
def tasks(module_box, workload):
    module_box.record(workload, "tasks", flags=["--paused"])
    return read_traces(module_box), read_annotations(module_box)


def test_tasks_label_samples(tasks):
    traces, _ = tasks
    sums = by_region(traces, "shared_work")
    assert_share(sums["three"], sums.pop("three") + sums.pop("one"), 0.75, 400)
    assert sums == {"first": about(100), "second": about(100), "everyone": about(100)}
    assert total(traces, "unwanted") == 0


def test_totals_markers_and_frames(tasks):
    _, found = tasks
    once = dict.fromkeys(["first", "second", "everyone", "handed over"], 1)
    assert counts(found) == {"three": 10, "one": 10, "span": 3, "frames": 4, **once}
    kinds = Counter((marker.name, marker.kind) for marker in found.markers)
    assert kinds["frames", "frame"] == 4
    assert kinds["instant", "instant"] == kinds["marker", "instant"] == kinds["span", "region"] == 3
    assert found.warnings == []


def test_counters(tasks):
    assert tasks[1].counters == {
        "early": [2.5],
        "items": [1, 11, 8, 7],
        "signed": [-4],
        "untyped": [0.25],
        "named": [5],
    }


def test_thread_names(tasks):
    names = {trace.labels["thread"] for trace in tasks[0] if "helper" in trace.frames}
    assert "a helper with a long name" in names


def test_detach_is_final(box, workload):
    result = box.record(workload, "detach")
    traces = read_traces(box)
    assert (total(traces), total(traces, "unwanted")) == (about(100), 0)
    assert "__itt_detach" in result.stderr


@pytest.mark.parametrize("flags", [["--paused"], ["--heap"]], ids=["opened", "preloaded"])
def test_announced_jit_code_has_names_lines_and_inlining(box, workload, flags):
    assert box.record(workload, "jit", flags=flags).stdout == "active: 1\n"
    traces = read_traces(box)
    chains = Counter()
    for trace in traces:
        if "run_code" in trace.frames:
            chains[tuple(trace.frames[: trace.frames.index("run_code")])] += trace.value
    assert chains["plain",] == about(100)
    assert chains["bare",] == about(100)
    assert chains["inner", "middle", "outer"] == about(100)
    assert chains["[unknown]",] == about(100)
    rows = box.table("top", "--lines", "--metric", "cpu")
    places = {(row["file"], row["line"]) for row in rows}
    assert {("plain.toy", "11"), ("outer.toy", "11"), ("middle.toy", "21")} <= places
    assert ("inner.toy", "31") in places


def test_the_users_own_collector_is_kept(box):
    own = {"INTEL_LIBITTNOTIFY64": "/opt/theirs.so"}
    result = box.record("printenv", "INTEL_LIBITTNOTIFY64", env=own)
    assert result.stdout == "/opt/theirs.so\n"
    assert "INTEL_LIBITTNOTIFY64 names another collector" in result.stderr


def test_openmps_own_instrumentation_stays_off(box):
    program = box.compile("barriers.c", "-fopenmp", compiler="clang")
    result = box.record(program, 200, env={"LD_DEBUG": "files", "OMP_WAIT_POLICY": "passive"})
    assert result.stdout == "99900000\n"
    assert "libauger-agent.so" in result.stderr
    found = read_annotations(box)
    assert (found.markers, found.totals) == ([], {})


@pytest.mark.slow
def test_julia_through_ccall_and_tasks_that_yield(box, julia):
    archive = ["-Wl,--whole-archive", ITT / "lib" / "libittnotify.a", "-Wl,--no-whole-archive"]
    subprocess.run([need("gcc"), "-shared", *archive, "-o", box.dir / "itt.so"], check=True)
    box.record(julia, "-t2", box.copy("itt.jl"), box.dir / "itt.so", flags=["--paused"])
    traces = read_traces(box)
    assert total(traces, "warm_up") == 0
    sums = by_region(traces, "shared_work")
    assert_share(sums["three"], sums["three"] + sums["one"], 0.75, 400)
    for function, region in [("in_ping", "ping"), ("in_pong", "pong"), ("in_none", None)]:
        assert by_region(traces, function) == {region: about(100)}
    found = read_annotations(box)
    assert counts(found) == {"three": 1, "one": 1, "ping": 1, "pong": 1}
    assert not any("unbalanced" in warning for warning in found.warnings)
