"""The planted faults of tests/workloads, for the tests and benchmarks of `explain` and `memory`."""

import re
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
OPTIONS = {
    "leak": ["--heap"],
    "lock-contention": ["--wall"],
    "gc-stall": ["--wall"],
    "deadlock": ["--wall"],
    "bottleneck-stage": ["--wall"],
}
# What keeps the objects of each function of memory.jl.
HOLDERS = {
    "keep_in_dict": "Main.CACHE",
    "keep_in_vector": "Main.LINES",
    "keep_in_struct": "Main.Store.STATE",
    "keep_in_closure": "Main.handler",
    "keep_on_thread": "Main.BY_THREAD",
    "keep_in_task": "task closure@memory.jl:",
    "keep_in_method": "Main.memoize",
}


def planted_lines(workload):
    """The numbers of the lines that a workload marks with `fault: CODE, ...`, by code."""
    lines = {}
    for number, text in enumerate((WORKLOADS / workload).read_text().splitlines(), 1):
        if marked := re.search(r"(?:#|//) fault: (.*)", text):
            for code in marked[1].split(", "):
                lines.setdefault(code, []).append(number)
    return lines


def is_planted(finding, code, workload):
    place = Path(finding["file"]).name, finding["line"]
    return finding["code"] == code and place in [
        (workload, n) for n in planted_lines(workload)[code]
    ]


def phase(twin, code):
    """The name of a function in a Julia workload."""
    return f"{twin}_{code.replace('-', '_')}"
