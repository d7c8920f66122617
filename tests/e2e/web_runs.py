"""Made-up runs of a Julia script on three ranks, whose every figure is known."""

from __future__ import annotations

from made_profiles import MS, made_profile

TIME, BYTES = "nanoseconds", "bytes"
METRICS = [("cpu", TIME), ("wall", TIME), ("alloc_space", BYTES), ("inuse_space", BYTES)]
AWKWARD = '</script><b id="injected">var"#a\\"b"∇f'
LONG_NAME = "void solver::detail::apply<" + "std::vector<std::pair<int, double>>, " * 8 + "int>()"
BASE = "/opt/julia/share/julia/base"
FOLDER = "/home/someone/projects/with/a/very/long/name/that/no/box/holds/simulation/src"
PID_OF_RANK = {1: 101, 0: 102, 2: 103}
SCRIPT = """\
function step!(u)
    u .+= 1
end
function solve(u)
    map(u) do x
        x * x
    end
end
function main()
    step!(u)
    solve(u)
    report(u)
end
"""


def made_run(script="model.jl", added=0, solving=100, first_pid=0, metrics=METRICS) -> bytes:
    """`added` lines stand above the script's code. Each rank runs 1 s, and rank 2 solves twice.

    Of the 3,101 ms of CPU time, step! has 1,200, the kernel 300 and the collector 150.
    """

    def own(name: str, start: int, line: int) -> str:
        return f"{name}|{FOLDER}/{script}|{start + added}|{line + added}"

    step = f"{own('main', 9, 10)};{own('step!', 1, 2)}"
    solve = f"{own('main', 9, 11)};{own('solve', 4, 5)}"
    closure = own(f"closure@{script}:{5 + added}", 5, 6)
    report = own("main", 9, 12)
    samples, starts = [], []

    def add(stack: str, start: int, cpu: int, wall: int, kept: int, labels: dict) -> None:
        values = [cpu * MS, wall * MS, 4 * kept, kept]
        samples.append((stack, values[: len(metrics)], labels))
        starts.append(start)

    for rank, pid in PID_OF_RANK.items():
        ids = {"pid": first_pid + pid, "tid": first_pid + pid, "rank": str(rank)}
        who = {**ids, "process": "julia", "thread": "main"}
        start = 0
        for stack, ms, category in [
            (step, 300, "user"),
            (f"{step};+|{BASE}/float.jl|400|409", 100, "user"),
            (f"{solve};gc_collect", 50, "gc"),
            (f"{solve};{closure}", solving + 100 * (rank == 2), "user"),
            (f"{solve};{closure};*|{BASE}/float.jl|410|411", 80, "user"),
            (f"{report};[kernel]", 100, "kernel"),
            (f"{report};(anonymous namespace)::f", 90, "user"),
            (f"{report};julia_entry;{LONG_NAME}", 110, "user"),
            (f"{report};{AWKWARD}", 70, "user"),
        ]:
            add(stack, start, ms, ms, 0, {**who, "category": category})
            start += ms
        for kind in ["lock", "channel", "task", "io", "sleep"] if len(metrics) > 1 else []:
            add(f"{report};wait", start, 0, 20, 0, {**who, "category": f"wait:{kind}"})
            start += 20
        for stack, size, name in [(step, 3 << 20, "Vector{Float64}"), (solve, 1 << 20, "Box")]:
            if len(metrics) > 2:
                add(stack, 0, 0, 0, size * (rank + 1), {**who, "category": "user", "type": name})
    child = {"pid": first_pid + 100, "tid": first_pid + 100, "process": "uname", "thread": "uname"}
    add("uname_main", 0, 1, 1, 0, {**child, "category": "user"})
    sources = {f"{FOLDER}/{script}": "# more\n" * added + SCRIPT}
    facts = {"command": f"julia {script}", "rate": "1000"}
    return made_profile(samples, metrics, facts, sources=sources, starts=starts)
