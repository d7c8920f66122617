"""The workers of OpenMP and OpenBLAS count under the line that called the library."""

import pytest
from harness import TIMER, WORKLOADS, assert_share, running
from traces import read_traces, total

slow = pytest.mark.slow
SPAWNED = "[spawned]"
CALLERS = {"heavy": "heavy_caller", "light": "light_caller"}
# Threads that spin would starve each other beside the other tests.
PASSIVE = {"OMP_WAIT_POLICY": "passive"}
TWO_PHASES = """
using LinearAlgebra
BLAS.set_num_threads(2)
const A, C = rand(900, 900), zeros(900, 900)
@noinline product() = (mul!(C, A, A); nothing)
@noinline heavy_caller() = (foreach(_ -> product(), 1:6); nothing)
@noinline light_caller() = (foreach(_ -> product(), 1:2); nothing)
@noinline phase() = (wait(Threads.@spawn light_caller()); nothing)
for _ in 1:2
    heavy_caller()
    phase()
end
"""


@pytest.fixture(scope="module", params=["gcc", "clang"])
def teams(module_box, request):
    compiler = request.param
    return module_box.compile("teams.c", "-fopenmp", "-lm", name=compiler, compiler=compiler)


def workers_work(box, program, mode, *flags):
    box.record(program, mode, flags=flags, env=PASSIVE)
    return read_workers_work(box)


def read_workers_work(box):
    work = [trace for trace in read_traces(box, "samples") if set(CALLERS) & set(trace.frames)]
    # A master's own stack has its caller, and no link.
    return [t for t in work if SPAWNED in t.frames or not set(CALLERS.values()) & set(t.frames)]


def assert_three_to_one(work, least=0.98):
    heavy, light = (total(work, leaf, caller, SPAWNED) for leaf, caller in CALLERS.items())
    assert heavy + light >= least * total(work)
    assert_share(heavy, heavy + light, 0.75, heavy + light)


@pytest.mark.parametrize(
    "mode",
    ["nested", *(pytest.param(m, marks=slow) for m in ["brief", "together", "tasks"])],
)
def test_two_callers_of_one_region_each_get_their_own_workers(module_box, teams, mode):
    work = workers_work(module_box, teams, mode, "--outside-only")
    # An inner team's caller is inferred twice over.
    assert_three_to_one(work, 0.95 if mode == "nested" else 0.98)
    assert max(trace.frames.count(SPAWNED) for trace in work) == (2 if mode == "nested" else 1)


@slow
def test_a_master_that_sleeps_is_found_and_what_is_estimated_says_so(module_box, teams):
    work = workers_work(module_box, teams, "asleep")
    assert total(work, SPAWNED) >= 0.98 * total(work)
    right = sum(total(work, leaf, caller) for leaf, caller in CALLERS.items())
    estimated = [trace for trace in work if trace.labels.get("estimate") == "spawner"]
    assert right >= max(0.85 * total(work), total(work, SPAWNED) - total(estimated))
    assert module_box.info()["tallies"]["spawner_estimated"] >= 0.5 * total(estimated) > 0


@slow
def test_the_timer_engine_has_the_calling_line_too(module_box, teams):
    assert_three_to_one(workers_work(module_box, teams, "long", *TIMER))
    source = (WORKLOADS / "teams.c").read_text().splitlines()
    rows = module_box.table("top", "--lines", "--focus", r"^\[spawned\]$")
    lines = {source[int(row["line"]) - 1].strip() for row in rows if row["name"] == "heavy_caller"}
    assert lines == {"call(true);"}


@slow
def test_an_attached_process_has_spawners_though_no_worker_was_seen_to_start(module_box, teams):
    with running(module_box, teams, "endless", env=PASSIVE) as process:
        module_box.auger("record", "--pid", process.pid, "--duration", "1.5")
    work = read_workers_work(module_box)
    right = sum(total(work, leaf, caller) for leaf, caller in CALLERS.items())
    assert right >= 0.9 * total(work) > 0


@slow
def test_openblas_counts_under_its_caller_and_that_under_its_spawner(box, julia):
    box.record(julia, "-e", TWO_PHASES, env={"OPENBLAS_NUM_THREADS": "2"})
    work = [
        trace
        for trace in read_traces(box, "samples")
        if "blas_thread_server" in trace.frames and trace.labels["category"] == "user"
    ]
    heavy, light = (total(work, caller, "product", SPAWNED) for caller in CALLERS.values())
    assert heavy + light >= 0.98 * total(work)
    # The routine's stack is deeper than its copy, so a task's first moments lack their spawner.
    assert total(work, "light_caller", "phase") == total(work, "phase") > light / 2
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.15)
