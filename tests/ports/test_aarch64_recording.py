"""Recording on AArch64, in QEMU's guest: true shares, whole stacks, and programs left unharmed.

The guest's clock counts instructions, so a tick can fall on any of them. Its CPUs take turns on
that one clock, and each stands still for the other's turn. So what is timed runs on one CPU.
"""

import json
import shlex
import subprocess
from itertools import pairwise

import delicate
import pytest
from aarch64 import Guest, Results, succeeded
from harness import PERF, TIMER
from locations import line_of
from traces import SYNTHETIC_LEAVES, Trace, labelled, read_traces, total, whole_share

pytestmark = pytest.mark.timeout(900)

CLANG = "--target=aarch64-linux-gnu"
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0"]
BUILDS = {
    "gcc": [],
    "signed": ["-mbranch-protection=pac-ret+leaf+b-key+bti"],
    "no-records": ["-fomit-frame-pointer", "-DNO_RECORDS"],
    "no-tables": [*NO_TABLES, "-mbranch-protection=standard"],
    "clang": [CLANG],
    "clang-signed": [CLANG, "-mbranch-protection=pac-ret+leaf"],
}
ENGINES = {"perf": PERF, "timer": TIMER}
# Of aarch64_stacks.c.
CALLERS = {
    "leaf": "saves_registers",
    "leaf_with_frame": "saves_registers",
    "saves_registers": "shrink_wrapped",
    "shrink_wrapped": "large_frame",
    "large_frame": "with_alloca",
    "with_alloca": "tiny_calls",
    "tiny_calls": "main",
    "clock_getres@plt": "stubs",
    "__kernel_clock_getres": "clock_getres",
    "clock_getres": "stubs",
    "stubs": "main",
    "handler": "skip_trap",
    "skip_trap": "__kernel_rt_sigreturn",
    "__kernel_rt_sigreturn": "trapping_leaf",
    "trapping_leaf": "in_handler",
    "in_handler": "main",
    "bare_kernel": "assembly",
    "bare_leaf": "bare_record",
    "bare_record": "assembly",
    "scalable_frame": "assembly",
    "assembly": "main",
}
HARMLESS = [
    "raises",
    "ignored-across-exec",
    "all-into-static",
    "indirect-masks",
    "sigsuspend",
    "merged-signals",
    "late-handler",
    "seccomp-kills",
    "seccomp-threads",
    "mlockall",
]


def record(name: str, flags: list[str], command: str) -> str:
    on_one_cpu = "" if name in ("teams", "harmless") else "taskset 1"
    return f"{on_one_cpu} auger record -q -o {name}.pb.gz {shlex.join(flags)} -- {command}"


def beside(program: str, command: str) -> str:
    """Runs a command once the program, $!, is ready. Then ends its input, and shows its output."""
    return (
        f"rm -f /tmp/in /tmp/out; mkfifo /tmp/in /tmp/out; {program} </tmp/in >/tmp/out & "
        f"exec 3>/tmp/in 4</tmp/out; read ready <&4; {command}; status=$?; "
        "exec 3>&-; read last <&4; echo $last >&2; exit $status"
    )


def build(guest: Guest) -> None:
    def compile_as(workload: str, name: str, flags: list[str]) -> None:
        compiler = {"compiler": "clang"} if CLANG in flags else {}
        guest.compile(workload, *flags, name=name, **compiler)

    for name, flags in BUILDS.items():
        compile_as("aarch64_stacks.c", name, flags)
    for name in ("signed", "clang"):
        compile_as("aarch64_waits.c", f"leaves-{name}", BUILDS[name])
        compile_as("waits.c", f"waits-{name}", BUILDS[name])
    for workload in ("split.c", "stuck.c", "kernel_time.c", "delicate.c"):
        guest.compile(workload)
    guest.compile("delicate.c", "-static", name="static")
    guest.compile("teams.c", "-fopenmp", "-lm")
    for name, flags in {"in-task": ["-DIN_TASK"], "on-stack": []}.items():
        flags = [*flags, *BUILDS["signed"], "-rdynamic"]
        guest.compile("aarch64_julia_tasks.c", *flags, name=f"libjulia-internal-{name}")


@pytest.fixture(scope="module")
def runs(guest: Guest) -> Results:
    build(guest)
    fast = ["--rate", "10000"]
    recordings = {name: ([*PERF, *fast], f"./{name} 0.01") for name in BUILDS}
    recordings["signed-timer"] = (TIMER, "./signed 0.04")
    recordings["split-perf"] = ([*PERF, *fast], "./split 0.2")
    recordings["split-timer"] = (TIMER, "./split 1.2")
    # The loader then binds each call anew.
    recordings["binding"] = ([*PERF, *fast], "env LD_BIND_NOT=1 ./gcc 0.003")
    recordings["fault_pages"] = (PERF, "./kernel_time small none 100 100")
    recordings["make_calls"] = (PERF, "./kernel_time none read 100 100")
    recordings["teams"] = ([*PERF, "--spawners"], "./teams together")
    for name, engine in {"signed": "perf", "clang": "timer"}.items():
        wall = [*ENGINES[engine], "--wall"]
        recordings[f"leaves-{name}"] = ([*PERF, "--wall"], f"./leaves-{name} 0.3")
        recordings[f"phases-{engine}"] = (wall, f"./waits-{name} phases 0.2")
        recordings[f"frames-{name}"] = (wall, f"./waits-{name} frames 0.3")
    commands = {name: record(name, *how) for name, how in recordings.items()}
    for name in HARMLESS:
        commands[f"{name}-bare"] = command = delicate.CASES[name].command
        for engine, flags in ENGINES.items():
            commands[f"{name}-{engine}"] = record("harmless", [*flags, "--wall"], command)
    stacks = "auger stacks --pid $! --format json"
    for name in ("in-task", "on-stack"):
        commands[name] = beside(f"./libjulia-internal-{name}", stacks)
    attach = "auger record -q -o attached.pb.gz --wall --pid $! --duration 0.4"
    commands["stuck"] = beside("taskset 1 ./stuck", f"taskset 1 {attach} && taskset 1 {stacks}")
    return guest.batch(commands)


def traces_of(guest: Guest, runs: Results, name: str, metric: str = "cpu") -> list[Trace]:
    succeeded(runs[name])
    return read_traces(guest, metric, f"{name}.pb.gz")


@pytest.mark.parametrize("name", [*BUILDS, "signed-timer"])
def test_every_frame_has_its_true_caller(guest: Guest, runs: Results, name: str) -> None:
    traces = traces_of(guest, runs, name)
    steps = {step for trace in traces for step in pairwise(trace.frames)}
    callers = {**CALLERS, "bare_leaf": "assembly"} if name == "no-records" else CALLERS
    assert [step for step in steps if callers.get(step[0], step[1]) != step[1]] == []
    # The timer's recording has too few samples for half a percent to be one.
    assert whole_share(traces) >= (0.98 if name == "signed-timer" else 0.995)
    # Each kind takes a thirteenth of the time, or more.
    kinds = ["tiny_calls", "stubs", "handler", "task", "in_thread", "recurse", "bare_kernel"]
    for kind in [*kinds, "bare_leaf", "scalable_frame"]:
        assert total(traces, kind) > total(traces) / 60, kind
    assert max(trace.frames.count("recurse") for trace in traces) == 101


def test_lazy_binding_has_its_true_caller(guest: Guest, runs: Results) -> None:
    traces = traces_of(guest, runs, "binding")
    in_loader = [trace for trace in traces if trace.frames[0].startswith("ld-linux")]
    assert total(in_loader, "stubs", "main") > 1e6
    assert max(trace.frames.count("stubs") for trace in traces) == 1
    assert whole_share(traces) > 0.99


@pytest.mark.parametrize("engine", ENGINES)
def test_time_splits_three_to_one(guest: Guest, runs: Results, engine: str) -> None:
    traces = traces_of(guest, runs, f"split-{engine}")
    assert runs[f"split-{engine}"].stdout == "split done\n"
    assert total(traces, "heavy", "main", "_start") / total(traces) == pytest.approx(0.75, rel=0.1)
    assert total(labelled(traces, category="user")) > 0.95 * total(traces)
    assert whole_share(traces) >= 0.995


# A third of fault_pages is its own call that gives the pages back.
@pytest.mark.parametrize(
    ("name", "detail", "least"),
    [("make_calls", "syscall", 0.8), ("fault_pages", "page-fault", 0.4)],
)
def test_kernel_time_goes_to_its_cause(
    guest: Guest, runs: Results, name: str, detail: str, least: float
) -> None:
    traces = traces_of(guest, runs, name)
    took_ms = dict(map(str.split, runs[name].stdout.splitlines()))
    for part in (name, "compute"):
        assert total(traces, part) == pytest.approx(float(took_ms[part]) * 1e6, rel=0.25), part
    assert total(labelled(traces, detail=detail), name) > least * total(traces, name)


def test_a_pool_works_for_its_true_caller(guest: Guest, runs: Results) -> None:
    traces = traces_of(guest, runs, "teams")
    for work in ("heavy", "light"):
        assert total(traces, work, f"{work}_caller") > 0.9 * total(traces, work)
    # GCC's library waits in loops that have no pause.
    waiting = [trace for trace in traces if trace.frames[0].startswith("libgomp")]
    assert total(labelled(traces, category="spin"), "work") == 0
    assert total(labelled(waiting, category="spin")) >= 0.9 * total(waiting) - 5e6


@pytest.mark.parametrize("engine", ENGINES)
def test_waits_have_their_kinds_and_lengths(guest: Guest, runs: Results, engine: str) -> None:
    traces = traces_of(guest, runs, f"phases-{engine}", "wall")
    kinds = {"asleep": "wait:sleep", "on_mutex": "wait:lock", "on_pipe": "wait:io"}
    rows = map(str.split, runs[f"phases-{engine}"].stdout.splitlines())
    seconds = {name: float(length) for name, _, length, _ in rows}
    # The timer engine sees no context switches, and finds where a wait ends only by looking.
    # A host that holds up the end of a wait holds up that look too.
    held_up = abs(sum(seconds[name] for name in kinds) - 0.8)
    for name, kind in kinds.items():
        waited_ns = total(labelled(traces, category=kind), name, "phases", "main", "_start")
        margin = 0.1 * seconds[name] if engine == "perf" else 0.4 * seconds[name] + held_up
        assert waited_ns / 1e9 == pytest.approx(seconds[name], abs=margin), name


@pytest.mark.parametrize("name", ["signed", "clang"])
def test_blocked_frames_of_every_shape_are_exact(guest: Guest, runs: Results, name: str) -> None:
    traces = traces_of(guest, runs, f"frames-{name}", "wall")
    for shape in ("in_alloca", "in_realigned", "in_huge_frame", "in_switch", "dig"):
        callers = ["nap", *[shape] * (1001 if shape == "dig" else 1), "frames", "main"]
        asleep = [
            trace for trace in labelled(traces, category="wait:sleep") if shape in trace.frames
        ]
        assert [trace.frames for trace in asleep if trace.frames[1:-3] != callers] == []
        assert total(asleep) > 0.15e9, shape


@pytest.mark.parametrize("name", ["leaves-signed", "leaves-clang"])
def test_a_blocked_leaf_has_its_true_caller_or_none(guest: Guest, runs: Results, name: str) -> None:
    traces = traces_of(guest, runs, name, "wall")
    asleep = labelled(traces, category="wait:sleep")
    stacks = [("syscall", caller, "waits", "main") for caller in ("once", "twice", "between_jumps")]
    stacks.append(("syscall", "[truncated]"))
    assert {tuple(trace.frames[:4]) for trace in asleep} == set(stacks)
    for stack, took_ns in zip(stacks, runs[name].stdout.split(), strict=True):
        assert total(asleep, *stack) == pytest.approx(int(took_ns), rel=0.1), stack


def test_only_a_loop_that_pauses_spins(guest: Guest, runs: Results) -> None:
    traces = traces_of(guest, runs, "leaves-signed")
    sampled = [trace for trace in traces if trace.frames[0] not in SYNTHETIC_LEAVES]
    spinning = labelled(sampled, category="spin")
    assert total(spinning, "with_isb") > 0.8 * total(sampled, "with_isb")
    assert total(spinning, "with_nop") == 0 < total(sampled, "with_nop")


def group_in(found: dict, function: str) -> dict:
    (group,) = (g for g in found["groups"] if function in [f["name"] for f in g["frames"]])
    return group


def test_stacks_and_attaching_see_a_running_program(guest: Guest, runs: Results) -> None:
    found = json.loads(succeeded(runs["stuck"]).stdout)
    assert runs["stuck"].stderr.splitlines()[-1] == "0"  # calls that were interrupted
    assert (found["threads"], found["warnings"]) == (11, [])
    assert group_in(found, "listener")["count"] == 5
    assert group_in(found, "cruncher")["count"] == 1
    (cycle,) = found["deadlocks"]
    assert {member["function"]: member["line"] for member in cycle} == {
        name: line_of("stuck.c", f"{name}'s wait") for name in ("debit", "credit")
    }
    traces = read_traces(guest, "wall", "attached.pb.gz")
    assert total(traces, "descend", "cruncher") > 0.1e9
    assert total(labelled(traces, category="wait:lock"), "debit") > 0.1e9
    assert whole_share(traces) >= 0.995


@pytest.mark.parametrize("name", ["in-task", "on-stack"])
def test_tasks_parked_by_glibc_have_whole_stacks(runs: Results, name: str) -> None:
    tasks = group_in(json.loads(succeeded(runs[name]).stdout), "consume")
    assert tasks["count"] == 5
    assert [f["name"] for f in tasks["frames"]] == ["ctx_switch", "consume", "start_task"]


def behaviour(result: subprocess.CompletedProcess) -> tuple[int, str]:
    return result.returncode, result.stdout


@pytest.mark.parametrize("name", HARMLESS)
def test_a_delicate_program_behaves_as_it_does_alone(runs: Results, name: str) -> None:
    bare = succeeded(runs[f"{name}-bare"])
    assert delicate.CASES[name].shows in bare.stdout
    for engine in ENGINES:
        assert behaviour(runs[f"{name}-{engine}"]) == behaviour(bare), engine
