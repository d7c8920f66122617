"""`auger record --event`, on the software events that every machine has."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import running
from traces import read_traces, total, whole_share
from web_support import serving

PAGES = 40_000
FAULTS = ["--metric", "page-faults"]
# What the start of a program adds, and what a thread may carry over from one part to the next.
SLACK = 2000


@pytest.fixture(scope="module")
def workload(module_box):
    return module_box.compile("events.c")


def until_sampled(box, record):
    """Calls `record`, which returns its profile's path, again if the recorder was starved.

    A ring holds only some tens of milliseconds of these faults, and the rest is [unsampled].
    """
    for _ in range(8):
        path = record()
        if total(read_traces(box, "page-faults", path), "[unsampled]") < PAGES / 2:
            return path
    pytest.fail("every recording left many faults unsampled")


@pytest.fixture(scope="module")
def recorded(module_box, workload):
    flags = ["--event", "faults,task-clock", "--event=major-faults"]
    said = []

    def record():
        said.append(module_box.record(workload, "faults", PAGES, flags=flags).stderr)
        return "profile.pb.gz"

    until_sampled(module_box, record)
    return said[-1]


def assert_parts(box, path, parts=("in_main", "in_thread", "in_child")):
    """Samples that a starved recorder loses go to [unsampled], and so widen the lower bound."""
    traces = read_traces(box, "page-faults", path)
    unsampled = total(traces, "[unsampled]")
    for part in parts:
        assert PAGES - unsampled - SLACK < total(traces, part) < PAGES + SLACK, part
    assert whole_share(traces) >= 0.99
    return traces


@pytest.mark.usefixtures("recorded")
def test_faults_have_their_stacks_in_threads_and_children(module_box):
    traces = assert_parts(module_box, "profile.pb.gz")
    assert 3 * PAGES <= total(traces) < 3 * PAGES + SLACK
    # Samples step evenly through a round. At the worst period, 197, each part may be 13 off.
    uneven, unsampled = 3 * 13 * 197, total(traces, "[unsampled]")
    assert -uneven - unsampled < total(traces, "three") - 0.75 * 3 * PAGES < uneven
    in_thread = [trace.labels for trace in traces if {"in_thread", "three"} <= set(trace.frames)]
    assert {(labels["thread"], labels["region"]) for labels in in_thread} == {
        ("helper", "faulting")
    }
    assert len({trace.labels["pid"] for trace in traces}) == 2


def test_an_event_is_a_metric_in_every_view(module_box, recorded):
    box = module_box
    whole = box.json("top", *FAULTS)["total"]
    assert f"page-faults: {whole:,}\n" in recorded
    assert box.json("top")["metric"] == "cpu"
    assert box.json("top", "--metric", "task-clock")["unit"] == "nanoseconds"
    assert re.search(r"page-faults +[\d,]+ samples of \d+\n", box.auger("info").stdout)
    three = box.top(*FAULTS, column="cum")["three"]
    assert sum(int(row["cum"]) for row in box.table("list", "^three$", *FAULTS)) == three
    assert f"page-faults: {whole:,} in total" in box.auger("tree", *FAULTS).stdout
    for view in (["peek", "three"], ["disasm", "three"]):
        assert f"{three:,}" in box.auger(*view, *FAULTS).stdout, view
    folded = box.auger("export", "--format", "folded", *FAULTS).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == whole
    assert "ipc" not in box.table("top", *FAULTS)[0]
    with serving(box) as client:
        assert sum(client.flat(metric="page-faults").values()) == whole


@pytest.mark.usefixtures("recorded")
def test_recordings_of_events_merge_and_compare(module_box):
    box = module_box
    box.auger("merge", "-o", "twice.pb.gz", "profile.pb.gz", "profile.pb.gz")
    once = box.top(*FAULTS)
    assert box.top(*FAULTS, "twice.pb.gz") == {name: 2 * flat for name, flat in once.items()}
    change = box.table("diff", *FAULTS, "profile.pb.gz", "twice.pb.gz")[0]
    assert int(change["flat"]) == once[change["name"]]
    assert 0 < float(change["margin"]) < int(change["flat"])


def test_a_paused_stretch_has_no_events(module_box, workload):
    module_box.record(workload, "paused", 4000, flags=["--event=faults", "-o", "paused.pb.gz"])
    traces = read_traces(module_box, "page-faults", "paused.pb.gz")
    assert total(traces, "unseen") == 0
    assert 0 < total(traces) < 12_000 + SLACK


def test_an_attached_process_is_counted_from_then_on(module_box, workload):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def record():
        with running(module_box, workload, "attached", PAGES) as target:
            flags = ["--controlled", "-q", "--pid", target.pid, "--event=faults", "-o", "pid.pb.gz"]
            with module_box.start("auger", "record", *flags, **pipes) as recorder:
                assert recorder.stdout.readline() == "recording\n"
                target.communicate("\n")
            assert recorder.returncode == 0
        return "pid.pb.gz"

    traces = assert_parts(module_box, until_sampled(module_box, record))
    assert 3 * PAGES <= total(traces) < 3 * PAGES + SLACK


def test_a_rank_has_events_with_its_label(module_box, workload):
    rank = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"}
    rank["OMPI_COMM_WORLD_LOCAL_SIZE"] = "2"

    def record():
        shutil.rmtree(module_box.dir / "job", ignore_errors=True)
        flags = ["--event=faults", "-o", "job/"]
        module_box.record(workload, "faults", PAGES, flags=flags, env=rank)
        (path,) = (module_box.dir / "job").iterdir()
        return path

    # A rank's new threads are followed late, by however long the recorder has to wait for a CPU.
    traces = assert_parts(module_box, until_sampled(module_box, record), ["in_main"])
    assert total(traces) < 3 * PAGES + SLACK
    assert {trace.labels["rank"] for trace in traces} == {"1"}


def test_a_rare_event_is_told_its_period(module_box, workload):
    flags = ["--event", "faults:period=5000", "-o", "rare.pb.gz"]
    said = module_box.record(workload, "faults", 1000, flags=flags).stderr
    assert re.search(r"has 0 samples; --event page-faults:period=\d would take more", said)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--event", "faults,nonsense"], r"cannot sample on 'nonsense': .*takes .*page-faults"),
        (["--event", "faults,"], "takes names between commas"),
        (["--event", "faults:period=-1"], "period of 'faults' must be from 1"),
        (["--event", "faults", "--engine", "timer"], "timer engine cannot sample on --event"),
    ],
)
def test_a_bad_event_is_refused_before_the_command_starts(box, flags, message):
    assert re.search(message, box.record("touch", "ran", flags=flags, status=125).stderr)
    assert list(box.dir.iterdir()) == []


def test_what_the_doctor_lists_is_taken_and_the_rest_refused(box):
    listed = box.auger("doctor", "--events").stdout.split()
    assert "page-faults" in listed
    sees_kernel = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2
    assert ("context-switches" in listed) == sees_kernel
    for name in ("cycles", "context-switches", "minor-faults"):
        box.record("true", flags=["-q", "--event", name], status=0 if name in listed else 125)


@pytest.mark.parametrize("denied", ["perf_event_open", "kill,perf_event_open"])
def test_there_is_no_falling_back_to_the_timer(module_box, denied):
    deny = module_box.dir / "deny"
    command = [deny if deny.exists() else module_box.compile("deny.c"), denied, "auger", "record"]
    said = module_box.run(*command, "--event=faults", "--", "echo", "ran", status=125)
    assert "cannot use --event: perf events are not available" in said.stderr
    assert said.stdout == ""
