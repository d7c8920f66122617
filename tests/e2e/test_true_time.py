"""CPU time is on the code that caused it: in the kernel, among short children, and in step."""

import os
import resource
from collections import Counter
from pathlib import Path

import pytest
from harness import NOBODY, PERF, TIMER, assert_share, need, running, stolen_seconds

PARTS = ("fault_pages", "make_calls", "compute")
AS_ROOT = {"user": None, "group": None, "extra_groups": None}


def kernel_profile(box, *arguments, flags=PERF, **options):
    """What each part measured of itself, and the profile's milliseconds by part and detail."""
    output = box.record(box.compile("kernel_time.c"), *arguments, flags=flags, **options).stdout
    measured = {name: float(ms) for name, ms in map(str.split, output.splitlines())}
    folded = box.auger("export", "--format", "folded", "--by", "category", "--by", "detail").stdout
    read = Counter()
    for line in folded.splitlines():
        stack, value = line.rsplit(" ", 1)
        part = next((name for name in PARTS if name in stack), None)
        detail = next((name for name in ("page-fault", "syscall") if name in stack), None)
        assert stack.startswith("kernel;") == stack.endswith("[kernel]"), stack
        read[part] += int(value) / 1e6
        read[part, detail] += int(value) / 1e6
    return measured, read


def assert_parts(measured, read):
    for part in PARTS:
        assert read[part] == pytest.approx(measured[part], rel=0.1, abs=1), read
    assert read["fault_pages", "page-fault"] >= 0.5 * measured["fault_pages"], read
    assert read["make_calls", "syscall"] >= 0.3 * measured["make_calls"], read


@pytest.mark.parametrize(
    ("pages", "calls", "turn_ms", "each_ms"),
    [
        ("small", "read", 350, 700),
        # Short turns are apportioned by chance: 10% is 2.6 deviations at 700 ms, and 4.5 at this.
        pytest.param("small", "brief", 20, 2100, marks=pytest.mark.slow),
        pytest.param("huge", "random", 700, 700, marks=pytest.mark.slow),
    ],
)
def test_kernel_time_is_under_the_code_that_caused_it(box, pages, calls, turn_ms, each_ms):
    assert_parts(*kernel_profile(box, pages, calls, turn_ms, each_ms))
    tallies = box.info()["tallies"]
    marked = sum(box.top("--tag", "estimate=apportioned", "-m", "samples").values())
    assert 500 < marked == tallies["apportioned"] <= tallies["estimated"]


@pytest.mark.slow
def test_the_total_is_the_kernels_own(box):
    program = box.compile("kernel_time.c")
    script = f"{program} small rare 100 400 >/dev/null; times"
    stolen_before = stolen_seconds()
    times = box.record("bash", "-c", script, flags=PERF).stdout.split()
    margin = 0.012 + stolen_seconds() - stolen_before
    used = sum(float(word.rstrip("s").split("m")[1]) for word in times)
    assert sum(box.top().values()) / 1e9 == pytest.approx(used, abs=margin)
    assert box.top("--focus", "make_calls")["[kernel]"] > 0.3e9


@pytest.mark.slow
def test_the_timer_engine_gives_the_same_categories(box):
    assert_parts(*kernel_profile(box, "small", "read", 500, 500, flags=TIMER))


@pytest.mark.slow
@pytest.mark.skipif(not NOBODY, reason="only root is given samples in the kernel")
def test_root_gets_the_same_categories_with_no_estimate(box):
    assert_parts(*kernel_profile(box, "small", "read", 300, 300, **AS_ROOT))
    assert "apportioned" not in box.info()["tallies"]


def one_cpu():
    return [need("taskset"), "-c", min(os.sched_getaffinity(0))]


@pytest.mark.slow
@pytest.mark.parametrize(("children", "on_one_cpu"), [("processes", True), ("threads", False)])
def test_a_grandchild_keeps_its_samples_among_short_children(box, children, on_one_cpu):
    # A round of work is still shorter than this period. Chance and interrupts are worth about 3%.
    script = f"sh -c '{box.compile('short_children.c')} {children} 800; :'; :"
    command = [box.program, "record", *PERF, "--rate", "2000", "--", "sh", "-c", script]
    computed_ns = int(box.run(*(one_cpu() if on_one_cpu else []), *command).stdout) * 1000
    assert box.top(column="cum")["compute"] == pytest.approx(computed_ns, rel=0.1)


@pytest.mark.slow
def test_a_crowd_lowers_the_rate_and_keeps_its_shares(box):
    box.run(*one_cpu(), box.program, "record", *PERF, "--", box.compile("crowd.c"), 40, 2)
    info, read = box.info(), box.top(column="cum")
    assert "rate-lowered" in [finding["code"] for finding in info["findings"]]
    assert info["tallies"]["skipped"] > 500
    competing = read["heavy"] + read["light"]
    assert competing == pytest.approx(1.9e9, rel=0.15)
    assert_share(read["heavy"], competing, 0.75, 200)
    assert read["alone"] == pytest.approx(1e9, rel=0.05)
    assert read.get("[kernel]", 0) < 0.12e9
    # The usual rate is back within that last second.
    assert info["tallies"]["stacks"] > 3000 / 8 + 200


@pytest.mark.parametrize("round_us", [1000, pytest.param(250, marks=pytest.mark.slow)])
def test_work_paced_by_the_clock_reads_its_share(box, round_us):
    early, late = map(int, box.record(box.compile("paced.c"), round_us, 500).stdout.split())
    read = box.top(column="cum")
    assert_share(read["early"], read["early"] + read["late"], early / (early + late), 500)


def test_the_timer_engine_warns_of_work_paced_by_the_clock(box):
    box.record(box.compile("paced.c"), 1000, 250, flags=TIMER)
    assert "lockstep" in [finding["code"] for finding in box.info()["findings"]]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")
def test_only_chosen_cpus_have_large_rings_but_a_program_may_move(box):
    other = max(os.sched_getaffinity(0))
    script = f"echo ready; read x; taskset -c {other} {box.compile('paced.c')} 1000 200"
    with running(box, *one_cpu(), box.program, "record", *PERF, "sh", "-c", script) as recorder:
        maps = Path(f"/proc/{recorder.pid}/maps").read_text().splitlines()
        ranges = [line.split()[0].split("-") for line in maps if "perf_event" in line]
        sizes = sorted(int(end, 16) - int(start, 16) for start, end in ranges)
        assert sizes[-2] <= (256 << 10) + resource.getpagesize() < sizes[-1]
        recorder.communicate("\n")
    assert box.top(column="cum")["late"] > 0.1e9
