"""Julia's tasks count under the code that started them."""

import re

import pytest
from harness import JULIA_VERSIONS, TIMER, WORKLOADS, assert_share, julia_path, running
from traces import read_traces, total

slow = pytest.mark.slow
SPAWNED = "[spawned]"
KERNELS = [
    "threads",
    "async",
    "small_tasks",
    "nesting",
    "leaving",
    "recursion",
    "callback",
    "turns",
]
CALLERS = {"heavy": "heavy_caller", "light": "light_caller"}
# About 0.3 s in a task, which ends in `work`.
ONE_TASK = """
@noinline work(x) = (for _ in 1:50_000_000; x = sqrt(x + 1.0); end; x)
@noinline phase() = wait(Threads.@spawn work(rand()))
"""


@pytest.fixture(scope="module")
def recorded(module_box, julia):
    box = module_box
    result = box.record(julia, "-t2", box.copy("spawners.jl"), env={"OPENBLAS_NUM_THREADS": "1"})
    return box, read_traces(box, "samples"), result


def codes(box):
    return {finding["code"] for finding in box.info()["findings"]}


@slow
@pytest.mark.parametrize("kernel", KERNELS)
def test_two_callers_of_one_kernel_each_get_their_own_tasks(recorded, kernel):
    traces = [trace for trace in recorded[1] if f"by_{kernel}" in trace.frames]
    heavy, light = (total(traces, leaf, caller, SPAWNED) for leaf, caller in CALLERS.items())
    assert total(traces, "heavy", "light_caller") == total(traces, "light", "heavy_caller") == 0
    assert heavy > light > 0


@slow
def test_the_callers_read_three_to_one_and_nearly_all_time_has_its_spawner(recorded):
    box, traces, _ = recorded
    work = [trace for trace in traces if {"heavy", "light"} & set(trace.frames)]
    heavy, light = (total(work, caller) for caller in CALLERS.values())
    assert_share(heavy, heavy + light, 0.75, heavy + light)
    shallow = [trace for trace in work if "dive" not in trace.frames]
    assert total(shallow, SPAWNED, "_start") >= 0.98 * total(shallow)
    assert box.info()["tallies"]["spawned"] >= total(work, SPAWNED)
    assert not [code for code in codes(box) if code.startswith("spawners")]


@slow
def test_a_stack_deeper_than_its_copy_has_the_right_spawner_or_none(recorded):
    deep = [trace for trace in recorded[1] if "dive" in trace.frames]
    assert total(deep, "heavy", "light_caller") == total(deep, "light", "heavy_caller") == 0
    assert total(deep, "by_depth") > 0


@slow
def test_nesting_keeps_each_link_and_recursion_folds(recorded):
    def links(kernel):
        stacks = [trace.frames for trace in recorded[1] if {kernel, "heavy"} <= set(trace.frames)]
        return {frames.count(SPAWNED) for frames in stacks}

    assert links("by_nesting") == {3}
    assert max(links("by_recursion")) <= 3  # of 9 generations


@slow
def test_statements_with_equal_stacks_keep_their_own_lines(recorded):
    box = recorded[0]
    source = (WORKLOADS / "spawners.jl").read_text().splitlines()
    for leaf in CALLERS:
        line = next(n for n, text in enumerate(source, 1) if f"the {leaf} statement" in text)
        rows = box.table("top", "--lines", "--focus", f"^{leaf}$", "--ignore", "_caller$|^dive$")
        assert {row["line"] for row in rows if row["name"] == "top-level scope"} == {str(line)}


@slow
def test_flat_rows_and_categories_are_those_of_the_tasks_own_frames(recorded):
    box, traces, _ = recorded
    for flags in ([], ["--no-native"]):
        joined, own = box.top(*flags), box.top(*flags, "--no-spawners")
        assert {name: flat for name, flat in joined.items() if flat} == {
            name: flat for name, flat in own.items() if flat
        }
    assert SPAWNED not in box.top("--no-spawners")
    working = [trace for trace in traces if "heavy" in trace.frames[:4]]
    assert {trace.labels["category"] for trace in working} <= {"user", "kernel"}
    # A thread that looks for work on the stack of a finished task is not that task's cost.
    finished = [t for t in traces if {"jl_finish_task", "ijl_task_get_next"} <= set(t.frames)]
    assert finished and total(finished, SPAWNED) == 0


@slow
def test_a_task_sees_no_hook(recorded):
    assert recorded[2].stdout.split() == ["start_task", "TaskFailedException"]


def run_one_task(box, *flags, command=None, **options):
    julia = [julia_path(JULIA_VERSIONS[0]), "--startup-file=no", "-e", ONE_TASK + "phase()"]
    box.record(*(command or julia), flags=flags, **options)
    traces = read_traces(box, "samples")
    assert total(traces, "work") > 0
    return total(traces, "work", SPAWNED, "phase") / total(traces, "work")


def test_the_timer_engine_and_the_heap_have_spawners_too(box):
    assert run_one_task(box, *TIMER, "--heap") >= 0.98


@slow
def test_outside_only_loads_nothing_and_counts_what_is_missing(box):
    assert run_one_task(box, "--outside-only") == 0
    assert "spawners-outside" in codes(box)
    # The tally is of stacks, and the kernel's samples are estimates that share one.
    samples = read_traces(box, "samples")
    own = total(samples, "work") - total(samples, "work", "[kernel]")
    tallies = box.info()["tallies"]
    assert tallies["spawner_unknown"] >= own - tallies.get("skipped", 0) > 0


@slow
def test_a_command_that_hides_its_julia_gets_advice_that_works(box):
    env = {"RUN": julia_path(JULIA_VERSIONS[0]), "CODE": ONE_TASK + "phase()"}
    hidden = ["sh", "-c", '"$RUN" -e "$CODE"']
    assert run_one_task(box, command=hidden, env=env) == 0
    assert "Add --spawners" in box.auger("info").stdout
    assert run_one_task(box, "--spawners", command=hidden, env=env) >= 0.98


@slow
def test_julia_goes_on_spawning_after_the_recorder_is_killed(box, julia):
    # Each depth is a new stack, which the agent would send: more in all than its ring holds.
    code = """
    @noinline dive(n) = n == 0 ? fetch(Threads.@spawn 1)::Int : dive(n - 1) + 1
    dive(0); println("ready"); flush(stdout); readline()
    println(sum(dive, 1:2000))
    """
    with running(box, box.program, "record", "--", julia, "-t2", "-e", code) as recorder:
        recorder.kill()
        recorder.wait()
        assert recorder.communicate("\n", timeout=120)[0] == f"{sum(range(2, 2002))}\n"


@slow
def test_a_parked_task_has_its_spawner(box):
    code = (
        "@noinline phase() = wait(Threads.@spawn nap()); @noinline nap() = (sleep(1); 0); phase()"
    )
    box.record(julia_path(JULIA_VERSIONS[-1]), "-e", code, flags=["--wall"])
    traces = read_traces(box, "task_wall")
    assert total(traces, "nap", SPAWNED, "phase") >= 0.98 * total(traces, "nap") > 0


@slow
def test_copied_stacks_run_as_before_and_have_no_spawner(box):
    assert run_one_task(box, env={"JULIA_COPY_STACKS": "1"}) == 0


def test_only_a_command_that_mentions_julia_gets_the_library_and_none_gets_the_agent(box):
    def loaded(*command):
        return set(re.findall(r"libauger[\w-]*", box.record(*command).stdout))

    box.write("job.sh", "cat /proc/self/maps\nexit\n$JULIA solve.jl\n")
    assert loaded("cat", "/proc/self/maps") == set()
    assert loaded("sh", "-c", "cat /proc/self/maps # /home/julia/data") == set()
    assert loaded("sh", "-c", "cat /proc/self/maps # bin/julia -t4") == {"libauger-julia"}
    assert loaded("sh", "job.sh") == {"libauger-julia"}


@pytest.mark.parametrize("other", [["--outside-only", "--", "true"], ["--pid", "4194303"]])
def test_spawners_is_refused_where_nothing_may_be_loaded(box, other):
    assert "--spawners" in box.auger("record", "--spawners", *other, status=125).stderr
