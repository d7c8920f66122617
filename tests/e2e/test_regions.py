"""auger.h: regions, marks, counters and pauses, on programs whose answers are known."""

import shutil
import signal
import subprocess
from collections import Counter

import pytest
from annotations import by_region, counts, read_annotations
from harness import ROOT, assert_share, need
from traces import read_traces, total

MS = 1e6


@pytest.fixture(scope="module")
def workload(module_box):
    return module_box.compile("regions.c", f"-I{ROOT}/src")


def about(milliseconds, slack=0.1):
    return pytest.approx(milliseconds * MS, abs=milliseconds * MS * slack + 10 * MS)


def assert_measured_work(traces, output):
    """Each region has the CPU time that the workload printed for it."""
    printed = Counter()
    for name, seconds in map(str.split, output.splitlines()):
        printed[None if name == "none" else name] += float(seconds) * 1e9
    assert printed
    assert by_region(traces, "whole_ticks") == pytest.approx(printed, rel=0.1)


def test_two_regions_that_share_a_function_read_three_to_one(box, workload, engine):
    result = box.record(workload, "split", flags=engine)
    traces = read_traces(box)
    sums = by_region(traces)
    assert_share(sums["three"], sums["three"] + sums["one"], 0.75, 400)
    assert_measured_work(traces, result.stdout)

    found = read_annotations(box)
    assert counts(found) == {"three": 20, "one": 20, "outer": 1}
    assert found.totals["outer"].ns > found.totals["three"].ns + found.totals["one"].ns > 400 * MS
    assert Counter((marker.name, marker.kind) for marker in found.markers) == {
        ("three", "region"): 20,
        ("one", "region"): 20,
        ("outer", "region"): 1,
        ("round", "instant"): 20,
    }
    assert sum(m.duration for m in found.markers if m.name == "one") == found.totals["one"].ns
    assert found.counters == {"residual": [1 / n for n in range(1, 21)]}
    assert found.warnings == []
    three = found.totals["three"]
    row = f"region,three,{sums['three']:.0f},"
    (line,) = [x for x in box.auger("tags", "--format", "csv").stdout.split() if x.startswith(row)]
    assert line.endswith(f",20,{three.ns},{three.ns // 20}")


def test_a_paused_warm_up_leaves_nothing(box, workload, engine):
    result = box.record(workload, "warm-up", flags=["--paused", *engine])
    traces = read_traces(box)
    assert total(traces, "warm_up") == 0
    assert_measured_work(traces, result.stdout)
    assert total(traces) - total(traces, "measured_work") < 30 * MS

    found = read_annotations(box)
    (region,) = [marker for marker in found.markers if marker.kind != "pause"]
    before, after = [marker for marker in found.markers if marker.kind == "pause"]
    assert region.name == "straddling"
    assert found.totals == {"straddling": (1, after.start - before.duration)}
    assert (found.counters, found.warnings) == ({}, [])


@pytest.mark.parametrize(
    ("count", "gap"),
    [(200, 0.0003), (12, 0.1)],
    ids=["short gaps", "gaps in which sampling stops"],
)
def test_resumed_windows_add_up(box, workload, count, gap):
    result = box.record(workload, "windows", count, gap, flags=["--paused", "--rate", "4000"])
    traces = read_traces(box)
    assert total(traces, "warm_up") == 0
    assert total(traces) == pytest.approx(float(result.stdout) * 1e9, rel=0.05, abs=6 * MS)
    assert total(traces, "windows") > 0.75 * total(traces)


def test_sampling_stops_in_a_long_pause(box, workload):
    box.record(workload, "unwatched", flags=["--heap=1", "--rate", "10000"])
    tallies = box.json("info")["tallies"]
    assert (tallies.get("lost", 0), tallies.get("heap_lost", 0)) == (0, 0)
    assert box.top("--metric", "cpu", column="cum")["shared_work"] == about(100)


def test_a_tasks_region_follows_it_to_another_thread(box, workload, engine):
    result = box.record(workload, "migrate", flags=engine)
    traces = read_traces(box)
    assert len({trace.labels["tid"] for trace in traces if "run_task" in trace.frames}) == 2
    assert by_region(traces, "take_turn").keys() == {None}
    assert_measured_work(traces, result.stdout)
    found = read_annotations(box)
    assert counts(found) == {"moving": 1}
    assert not any("region" in warning for warning in found.warnings)


def test_a_rank_of_a_job_samples_again_after_a_long_pause(box, workload):
    rank = {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
    result = box.record(workload, "warm-up", flags=["--paused", "-o", "ranks/"], env=rank)
    (path,) = (box.dir / "ranks").iterdir()
    traces = read_traces(box, path=path)
    assert total(traces, "warm_up") == 0
    assert_measured_work(traces, result.stdout)


def test_a_pause_holds_for_every_process(box, workload):
    for name in ("early", "wanted", "late"):
        shutil.copy(workload, box.dir / name)
    script = "./early burn .2; ./early resume; ./wanted burn .2; ./early pause; ./late burn .1"
    box.record("sh", "-c", script, flags=["--paused"])
    burnt = Counter()
    for trace in read_traces(box):
        burnt[trace.labels["process"]] += trace.value * ("shared_work" in trace.frames)
    assert +burnt == {"wanted": about(200)}


def test_a_run_that_never_resumes_says_so(box, workload):
    result = box.record(workload, "burn", 0.1, flags=["--paused"])
    assert "never resumed" in result.stderr
    assert read_traces(box) == []
    (warning,) = read_annotations(box).warnings
    assert "leave out --paused" in warning


def test_a_flood_is_counted_exactly_and_thinned(box, workload):
    box.record(workload, "flood", 6_000_000)
    found = read_annotations(box)
    assert counts(found) == {"fast": 6_000_000, "rare": 1}
    assert 10_000 <= len(found.markers) < 50_000
    assert "rare" in {marker.name for marker in found.markers}
    curve = found.counters["sawtooth"]
    assert len(curve) < 50_000
    assert (max(curve), curve[-1]) == (1e6, 99)
    assert any("of 6000001 regions and marks, thinned" in text for text in found.warnings)
    assert any("of 500000 counter values, thinned" in text for text in found.warnings)


def test_regions_under_a_microsecond_label_the_right_samples(box, workload):
    box.record(workload, "tiny")
    traces = read_traces(box)
    assert by_region(traces, "in_left").keys() == {"left"}
    assert by_region(traces, "in_right").keys() == {"right"}


def test_short_threads_and_phases(box, workload, engine):
    result = box.record(workload, "threads", flags=engine)
    assert_measured_work(read_traces(box), result.stdout)
    found = read_annotations(box)
    assert (counts(found), found.warnings) == ({"brief": 300, "parallel": 1, "own": 1}, [])


def test_regions_that_other_threads_end_all_match(box, workload):
    box.record(workload, "relay")
    found = read_annotations(box)
    assert counts(found) == {"relayed": 800_001}
    assert not any("unbalanced" in warning for warning in found.warnings)


def test_a_forked_child_goes_on_in_its_parents_region(box, workload):
    box.record(workload, "forks")
    assert by_region(read_traces(box), "shared_work") == {
        "around": about(100),
        "in child": about(100),
    }
    found = read_annotations(box)
    assert (counts(found), found.warnings) == ({"around": 1, "in child": 1}, [])


def test_kernel_time_goes_to_the_region_that_spent_it(box, workload):
    box.record(workload, "kernel")
    traces = read_traces(box)
    in_kernel = by_region(traces, "[kernel]")
    assert in_kernel["reading"] > 180 * MS
    assert by_region(traces)["computing"] == about(200)


def test_heap_samples_get_labels_and_obey_pauses(box, workload):
    box.record(workload, "metrics", flags=["--paused", "--heap=1"])
    assert by_region(read_traces(box, "alloc_objects"), "allocate") == {"large": 100, "small": 100}


def test_waits_get_labels_and_obey_pauses(box, workload):
    box.record(workload, "metrics", flags=["--paused", "--wall"])
    sums = by_region(read_traces(box, "wall"))
    assert not sums.keys() & {"warm-up", "cool-down"}
    assert sums["asleep"] == about(read_annotations(box).totals["asleep"].ns / MS)


def test_faulty_calls_give_warnings(box, workload):
    result = box.record(workload, "faults")
    assert "unbalanced" in result.stderr
    found = read_annotations(box)
    text = " ".join(found.warnings)
    assert '2 ends had no begin, the first in thread "regions"' in text
    assert '65536 begins had no end, the first of "step 0"' in text
    assert "34464 regions were left out" in text
    assert "too many distinct names" in text
    assert sum(counts(found).values()) == 1 + 70_000 + 65_536
    assert found.totals["[unnamed]"].count == 1
    assert found.counters == {}


def test_calls_from_a_signal_handler_keep_the_log_whole(box, workload):
    box.record(workload, "interrupted")
    found = read_annotations(box)
    assert found.totals["fast"].count == 1_000_000
    assert not any("unbalanced" in warning for warning in found.warnings)


def test_the_program_outlasts_a_dead_recorder(box, workload):
    result = box.record(workload, "outlast", int(signal.SIGKILL), status=-signal.SIGKILL)
    assert result.stdout == "done\n"


def test_calls_lost_to_a_stopped_recorder_are_reported(box, workload):
    assert box.record(workload, "outlast", int(signal.SIGSTOP)).stdout == "done\n"
    found = read_annotations(box)
    assert 0 < found.totals["fast"].count < 2_000_000
    assert found.totals["before"].count == 1
    assert any("could not be recorded" in warning for warning in found.warnings)


def test_a_small_file_size_limit_does_not_end_the_program(box, workload):
    box.record("sh", "-c", f"ulimit -f 100; {workload} forks")
    assert any("ulimit -f" in warning for warning in read_annotations(box).warnings)


def test_a_program_without_calls_does_not_load_the_agent(box):
    assert "libauger" not in box.record("cat", "/proc/self/maps").stdout


def test_an_attached_process_is_recorded_again_and_again(box):
    program = box.compile("rejoin.c")
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with box.start(program, box.program.parent / "libauger-agent.so", **options) as target:
        for rounds in (3, 5):
            command = [box.program, "record", "-q", "--controlled", "--paused", "--pid", target.pid]
            with box.start(*command, **options) as recorder:
                assert recorder.stdout.readline() == "recording\n"
                print(rounds, file=target.stdin, flush=True)
                assert target.stdout.readline() == "joined 1\n"
            found = read_annotations(box)
            assert (counts(found), found.warnings) == ({"task": rounds, "call": rounds}, [])
            assert by_region(read_traces(box), "work") == {"task": about(20 * rounds)}
            assert box.info()["tallies"]["paused_ns"]


@pytest.mark.parametrize(
    "command",
    ["gcc -std=c99 -x c", "clang++ -std=c++11 -x c++", "gcc -std=c99 -DAUGER_DISABLE -x c"],
)
def test_the_header_stands_alone_and_does_nothing_outside(box, command):
    compiler, *flags = command.split()
    box.write(
        "use.txt",
        '#include "auger.h"\n#include <errno.h>\n'
        'int main(void) { errno = 7; auger_region_begin("x"); auger_region_end(); return errno; }',
    )
    strict = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", f"-I{ROOT}/include"]
    subprocess.run([need(compiler), *strict, *flags, "use.txt"], check=True, cwd=box.dir)
    box.run("./a.out", status=7)
    box.run("./a.out", status=7, env={"AUGER_LIBRARY": "/missing.so"})
    box.record("./a.out", status=7)
    assert counts(read_annotations(box)) == ({} if "DISABLE" in command else {"x": 1})
