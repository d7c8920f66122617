"""Auger.jl in real Julia. Starting one is dear, so each test has it do several things."""

import contextlib
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from harness import (
    JULIA_VERSIONS,
    QUICK_START,
    assert_share,
    wait_for,
    wait_until_in_event_loop,
)
from julia_package import julia_without, manual_examples, shared_folder, with_package
from ssh_hosts import ssh_hosts
from traces import labelled, read_traces, total, whole_share

pytestmark = pytest.mark.slow
BURN, HEAVY = "burn(::Float64)", "heavy(::Float64)"
OWN = r"(burn|heavy|light|solve)\(|closure@package_work"
CELL_BYTES = 64


@pytest.fixture(scope="session")
def depots():
    with shared_folder() as folder:
        yield folder


def traces_of(box, name, metric="cpu"):
    return read_traces(box, metric, f"{name}.pb.gz")


def check_names(box):
    traces = traces_of(box, "solve")
    assert total(traces) / 1e9 == pytest.approx(0.8, rel=0.1)
    assert total(traces, "solve(::Int64)", BURN) > 0.85 * total(traces)
    assert_share(total(traces, HEAVY), total(traces, BURN), 0.75, 700)
    assert total(traces, "light(::Float64; scale::Int64)") > 0
    assert total(traces, "step", BURN) > 0.5 * total(traces)
    assert total(traces, "_start()") > 0.85 * total(traces)
    assert total(labelled(traces, category="user")) > 0.85 * total(traces)
    assert whole_share(traces) > 0.99 and total(traces, "[unknown]") == 0
    rows = box.table("top", "--limit", "0", "solve.pb.gz")
    assert sum(int(row["cum"]) for row in rows if "/Auger/" in row["file"]) < 0.01 * total(traces)
    assert "Warning" not in box.auger("info", "solve.pb.gz").stdout
    assert re.search(r"burn\(::Float64\) +package_work.jl:8", (box.dir / "table.txt").read_text())
    assert "sqrtsd" in box.auger("disasm", "^burn$", "solve.pb.gz").stdout
    assert total(traces_of(box, "wall", "wall"), "[unknown]") == 0


def functions_in(box, path):
    rows = box.table("top", "--limit", "0", "--focus", "^burn$", path)
    own = [row for row in rows if row["file"].endswith("package_work.jl")]
    wanted = [row for row in own if row["name"] != "thread_seconds"]
    wanted += [row for row in rows if row["name"] == "sqrt"]
    return {(row["name"], row["file"], row["line"]) for row in wanted}


def check_options(box, julia):
    bare = traces_of(box, "bare", "samples")
    assert total(bare, "solve", "burn") == pytest.approx(800, rel=0.25)
    assert not any("jl_" in frame or "jfptr" in frame for trace in bare for frame in trace.frames)
    box.record(julia, "-e", 'include("package_work.jl"); solve(2)', flags=["-o", "whole.pb.gz"])
    names = functions_in(box, "bare.pb.gz")
    assert names == functions_in(box, "whole.pb.gz")
    assert {"closure@package_work.jl:22", "step", "sqrt"} <= {name for name, _, _ in names}
    signatures = [
        {name for name in box.top("--signatures", path, column="cum") if re.match(OWN, name)}
        for path in ("solve.pb.gz", "bare.pb.gz", "whole.pb.gz")
    ]
    assert signatures[0] == signatures[1] == signatures[2] >= {BURN, HEAVY}
    for flat in (box.top("dropped.pb.gz"), {t.frames[0]: 1 for t in traces_of(box, "dropped")}):
        assert BURN not in flat and flat[HEAVY] > 0


def check_regions_and_heap(box):
    traces = traces_of(box, "regions")
    for region, seconds in [("main", 0.3), ("task", 0.1), ("everyone", 0.05)]:
        assert total(labelled(traces, region=region)) / 1e9 == pytest.approx(seconds, rel=0.3)
    # The warm-up ran outside any recording.
    assert total(labelled(traces, region="everyone", category="compile")) == 0
    assert total(traces, HEAVY) == 0
    assert total(labelled(traces_of(box, "wall", "wall"), category="wait:sleep")) > 0.1e9
    parked = labelled(traces_of(box, "wall", "task_wall"), category="wait:channel")
    assert total(parked, "awaiting(::Channel{Int64})") > 10 * 0.1e9
    assert "10 tasks: wait:channel (take)" in (box.dir / "stacks.txt").read_text()
    space = box.top("--metric", "alloc_space", "heap.pb.gz", column="cum")
    assert space["allocate(::Int64)"] == pytest.approx(2e6 * CELL_BYTES, rel=0.2)
    assert space["Alloc: Cell"] == pytest.approx(space["allocate(::Int64)"], rel=0.05)


def check_exports(box):
    ticks = traces_of(box, "ticks", "samples")
    assert_share(total(ticks, HEAVY), total(ticks, BURN), 0.75, min(total(ticks, BURN), 100))
    working = [trace for trace in ticks if BURN in trace.frames]
    assert {trace.labels["thread"] for trace in working} in ({"1"}, {"2"})
    assert len({trace.labels["task"] for trace in working}) == 1
    assert total(traces_of(box, "given"), BURN) == total(ticks, BURN) * 2e6
    assert total(traces_of(box, "no_meta", "samples"), BURN) == total(ticks, BURN)

    objects = traces_of(box, "alloc-profile", "alloc_objects")
    count = total(objects, "allocate(::Int64)")
    assert count == pytest.approx(200_000, rel=0.05)
    assert all(trace.frames[0] == f"Alloc: {trace.labels['type']}" for trace in objects)
    decoded = traces_of(box, "decoded", "alloc_objects")
    assert total(decoded, "allocate(::Int64)") == pytest.approx(count / 2, abs=5)
    assert not any(trace.frames[0].startswith("Alloc") for trace in decoded)
    spread = traces_of(box, "spread", "alloc_objects")
    for name in ("leaf(::Int64)", "leaf(::Float64)"):
        assert total(labelled(spread, category="user"), name) == pytest.approx(2500, rel=0.03)


def check_graph_and_wall_time(box, version):
    graph = {tuple(trace.frames): trace.value for trace in traces_of(box, "graph")}
    assert graph == {("a",): 5, ("b", "a"): 10, ("c", "a"): 20, ("c",): 15}
    if version != "1.10":
        assert "cpu" not in box.auger("info", "walltime.pb.gz").stdout.split()
        napping = [t for t in traces_of(box, "walltime", "wall") if "napper(::Float64)" in t.frames]
        waiting = [trace for trace in napping if trace.labels["category"] == "wait:sleep"]
        assert total(waiting) > 0.9 * total(napping) > 0


@pytest.mark.parametrize("version", JULIA_VERSIONS)
def test_a_plain_julia_records_and_exports(box, depots, version):
    julia = with_package(box, depots, version, "package_session.jl")
    result = box.run(julia, "package_session.jl")
    assert "Error" not in result.stderr and "thrown.pb.gz" in result.stderr
    assert total(traces_of(box, "thrown"), BURN) > 0.05e9
    check_names(box)
    check_options(box, julia)
    check_regions_and_heap(box)
    check_exports(box)
    check_graph_and_wall_time(box, version)


def shown(link):
    """The functions that the server behind a link shows."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    address, _, token = link.partition("?")
    with opener.open(f"{address}api/top?{token}") as reply:
        return reply.read().decode()


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


def check_one_server_follows(ask, go_on):
    link = ask()
    assert HEAVY in shown(link)
    go_on()
    assert ask() == link
    wait_for(lambda: "light(" in shown(link))
    go_on()
    assert link.startswith("http://localhost:") and link.endswith("&relative-percentages=1")
    link = ask()
    assert link.startswith("http://127.0.0.2:") and "relative" not in link
    assert "solve(" in shown(link)
    with pytest.raises(urllib.error.URLError):
        shown(link.replace("127.0.0.2", "127.0.0.3"))
    go_on()
    assert ask() == "killed"
    with pytest.raises(urllib.error.URLError):
        shown(link)
    go_on()


@pytest.mark.parametrize("version,ending", [("1.10", signal.SIGKILL), ("1.12", signal.SIGINT)])
def test_the_server_ctrl_c_and_the_end_of_julia(box, depots, version, ending):
    julia = with_package(box, depots, version, "package_interrupted.jl")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with box.start(julia, "package_interrupted.jl", start_new_session=True, **pipes) as process:

        def ask():
            return process.stdout.readline().strip()

        def signal_when_asleep(number):
            wait_until_in_event_loop(process.pid)
            os.killpg(process.pid, number)

        try:
            check_one_server_follows(ask, lambda: process.stdin.write("\n"))
            assert ask() == "interrupt"
            signal_when_asleep(signal.SIGINT)
            assert ask() == "InterruptException"
            assert ask() == "end"
            companions = children_of(process.pid)
            assert len(companions) == 2
            signal_when_asleep(ending)
            process.wait(120)
        finally:
            process.kill()
    wait_for(lambda: all(map(has_ended, companions)))
    assert not list(box.tmp.iterdir())
    for name in ["caught", "exited"][: 1 + (ending == signal.SIGINT)]:
        traces = traces_of(box, name)
        assert total(traces, BURN) > 0.05e9
        assert {trace.labels["process"] for trace in traces} == {"julia"}


SHORT_SCRIPT = """
include("package_work.jl"); solve(0); allocate(1)
using Auger
wait(Threads.@spawn Auger.@region "outside" foreach(_ -> (burn(0.01); sleep(0.001)), 1:10))
Auger.@profile out="inner" heap=(ARGS[1] == "heap") (solve(4); allocate(2_000_000))
"""


@pytest.mark.parametrize(("version", "what"), [("1.10", "heap"), ("1.12", "heap"), ("1.12", "cpu")])
def test_where_perf_is_denied_it_falls_back_and_says_so(box, depots, version, what):
    julia = with_package(box, depots, version)
    result = box.run(box.compile("deny.c"), "perf_event_open", julia, "-e", SHORT_SCRIPT, what)
    assert "Julia's Profile took the samples instead" in result.stderr
    assert "Profile took the samples" in box.auger("info", "inner.pb.gz").stdout
    assert "julia-fallback" in [
        found["code"] for found in box.json("info", "inner.pb.gz")["findings"]
    ]
    if (version, what) == ("1.12", "heap"):
        # Its two profilers can deadlock each other.
        assert "No CPU time was sampled" in result.stderr
        assert total(traces_of(box, "inner")) == 0
    else:
        assert total(traces_of(box, "inner"), "solve(::Int64)") > 0.15e9
    if what == "heap":
        objects = traces_of(box, "inner", "alloc_objects")
        assert total(objects, "allocate(::Int64)") == pytest.approx(2e6, rel=0.15)


def test_the_heap_of_an_unknown_julia_is_sampled_by_its_own_profiler(box, depots):
    julia = julia_without(box, with_package(box, depots, "1.10"), "_maybe_record_alloc_to_profile")
    result = box.run(julia, "-e", SHORT_SCRIPT, "heap")
    assert result.stderr.count("Warning") == 1 and "Profile.Allocs sampled" in result.stderr
    objects = traces_of(box, "inner", "alloc_objects")
    assert total(objects, "allocate(::Int64)") == pytest.approx(2e6, rel=0.15)
    assert total(traces_of(box, "inner"), "solve(::Int64)") / 1e9 == pytest.approx(0.4, rel=0.2)


def test_a_julia_that_the_recorder_does_not_understand_names_its_own_code(box, depots):
    julia = with_package(box, depots, "1.10")
    julia = julia_without(box, julia, "_ZL13DebugRegistry", "libjulia-codegen")
    result = box.run(julia, "-e", SHORT_SCRIPT, "cpu")
    assert result.stderr.count("Warning") == 1 and "cannot read the methods" in result.stderr
    assert total(traces_of(box, "inner"), "solve(::Int64)") / 1e9 == pytest.approx(0.4, rel=0.2)


def test_under_auger_record_both_recordings_are_whole(box, depots):
    julia = with_package(box, depots, "1.10")
    box.record(julia, "-t2", "-e", SHORT_SCRIPT, "cpu")
    inner, outer = traces_of(box, "inner"), read_traces(box)
    assert total(inner, BURN) / 1e9 == pytest.approx(0.4, rel=0.15)
    assert total(outer, "burn") / 1e9 == pytest.approx(0.5, rel=0.15)
    assert total(labelled(outer, region="outside"), "burn") / 1e9 == pytest.approx(0.1, rel=0.3)


@pytest.mark.parametrize("version", JULIA_VERSIONS)
def test_a_region_follows_its_task_to_another_thread(box, depots, version):
    julia = with_package(box, depots, version, "package_migrating.jl")
    assert "without symbols" not in box.run(julia, "-t2", "package_migrating.jl").stderr
    traces = [trace for trace in read_traces(box) if BURN in trace.frames]
    for region, seconds, threads in [("moving", 0.3, 2), ("staying", 0.1, 1), (None, 0.1, 1)]:
        own = [trace for trace in traces if trace.labels.get("region") == region]
        assert total(own) / 1e9 == pytest.approx(seconds, rel=0.25), region
        assert len({trace.labels["tid"] for trace in own}) == threads
        assert all((HEAVY in trace.frames) == (region == "moving") for trace in own)
        # The script spawned one task, and that the other.
        links = 2 if region == "staying" else 1
        assert total([t for t in own if t.frames.count("[spawned]") == links]) >= 0.98 * total(own)
    staying = labelled(traces, region="staying")
    assert total(staying, "_start()", "migrate(::Float64)") >= 0.98 * total(staying)


def test_the_manuals_examples_and_workers_that_come_and_go(box, depots):
    julia = with_package(box, depots, "1.10", "package_manual.jl")
    box.write("examples.jl", "".join(manual_examples()[1]))
    box.write("opener", 'echo "$1" >> opened\n')
    env = {"BROWSER": "sh opener", "PATH": f"{Path(julia).parent}:{box.env['PATH']}"}
    result = box.run(julia, "-O0", "-i", "-e", 'include("package_manual.jl"); exit()', env=env)
    assert result.stdout.endswith("done\n") and "Error" not in result.stderr, result.stderr
    # One page for each server, however often it is refreshed.
    opened = (box.dir / "opened").read_text().split()
    assert len(opened) == 2 and all(link.startswith("http://localhost:") for link in opened)
    assert total(read_traces(box), "solve(::Float64)") > 0
    wait_for(lambda: "exit status" in box.auger("info", "run").stdout)
    assert box.top("--tag", "rank=3", "run")

    traces = traces_of(box, "workers", "wall")
    assert total(labelled(traces, rank="2"), HEAVY) > 0.2e9
    assert total(labelled(traces, rank="1")) > 0.3e9
    tasks = traces_of(box, "workers", "task_wall")
    assert total(labelled(tasks, rank="1", category="wait:child", detail="worker")) > 0.2e9
    assert "auger program is not on its PATH" in result.stderr
    assert "Worker 3 came and went" in result.stderr
    assert "Heap of" not in result.stderr and "left out" not in result.stderr


def assert_each_worked(traces, ranks):
    for rank in ranks:
        seconds = total(labelled(traces, rank=str(rank)), HEAVY) / 1e9
        assert seconds == pytest.approx(rank / 10, rel=0.25), rank


def test_local_workers_are_recorded_once(box, depots):
    julia = with_package(box, depots, "1.10", "package_workers.jl")
    result = box.run(julia, *QUICK_START, "package_workers.jl")
    assert_each_worked(traces_of(box, "all"), [1, 2])
    ranks = [row for row in box.table("ranks", "all.pb.gz") if row["kind"] == "rank"]
    lifetimes = [
        sum(int(row[part]) for part in ("computing", "communication", "idle")) for row in ranks
    ]
    assert len(ranks) == 2 and max(lifetimes) / 1e9 < float(result.stdout.split()[0]) * 1.2 + 0.3
    survivors = traces_of(box, "survivors")
    assert_each_worked(survivors, [1])
    assert total(labelled(survivors, rank="2"), HEAVY) > 0.15e9
    assert "Worker 2 was recorded, but did not answer: it has exited" in result.stderr


def test_workers_over_ssh_need_no_package_and_no_shared_files(box, depots):
    julia = with_package(box, depots, "1.12", "package_workers.jl")
    with ssh_hosts(box, "ash", "birch") as (on_network, addresses):
        command = [julia, *QUICK_START, "package_workers.jl", *addresses]
        result = box.run(*on_network, *command, user=0)
        wait_for(lambda: "exit status" in box.auger("info", "birch/run").stdout)
    everyone = traces_of(box, "all")
    assert_each_worked(everyone, [1, 2, 3, 4])
    assert "Warning" not in box.auger("info", "all.pb.gz").stdout
    hosts = {trace.labels.get("rank"): trace.labels["host"] for trace in everyone}
    assert (hosts["3"], hosts["4"]) == ("ash", "birch") and hosts["1"] == hosts["2"]
    assert_each_worked(traces_of(box, "survivors"), [1, 2, 4])
    assert "Worker 3 is missing from the profile: it has exited" in result.stderr
    whole_run = box.top("--tag", "rank=4", "birch/run", column="cum")
    assert whole_run["heavy"] / 1e9 == pytest.approx(0.8, rel=0.2)


def test_an_older_program_is_refused_before_the_expression_runs(box, depots):
    julia = with_package(box, depots, "1.12")
    box.write("older", f'#!/bin/sh\n[ "$2" = revision ] && exit 2\nexec {box.program} "$@"\n')
    (box.dir / "older").chmod(0o755)
    script = 'using Auger; ENV["AUGER"] = abspath("older"); Auger.@profile print("ran")'
    result = box.run(julia, *QUICK_START, "-e", script, status=1)
    assert "Install both from one release" in result.stderr and result.stdout == ""


def test_a_server_that_others_could_reach_says_so(box, depots):
    julia = with_package(box, depots, "1.12")
    box.write("stacks", "main 1\n")
    script = 'using Auger; Auger.refresh(file="stacks", webhost="0.0.0.0")'
    said = box.run(*box.unshare("--map-current-user", "--net"), julia, "-e", script).stderr
    assert "other machines can reach this server" in said
