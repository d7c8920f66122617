"""How often `diff --fail-above` fails equal runs, and how often it catches a slower function."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections import Counter

from measure import AUGER, WORKLOADS, report, run

PAIRS = int(os.environ.get("PAIRS", "50"))
RUNS = int(os.environ.get("RUNS", "5"))
WORK_PERCENT = {"old": 100, "equal": 100, "slower": 110}
FOCUSED = ["--focus", "^hot$", "--fail-above", "5"]


def record_sides() -> None:
    """The sides take turns, so that a drift in the machine's speed falls on all alike."""
    for side in WORK_PERCENT:
        shutil.rmtree(side, ignore_errors=True)
        os.mkdir(side)
    for number in range(RUNS):
        for side, percent in WORK_PERCENT.items():
            output = f"{side}/{number}.pb.gz"
            run([AUGER, "record", "--quiet", "--rate", 4000, "-o", output, "./hot", percent])


def raises_alarm(arguments: list[str]) -> bool:
    result = subprocess.run([AUGER, "diff", *arguments], capture_output=True, text=True)
    if result.returncode and "above the limit" not in result.stderr:
        raise RuntimeError(result.stderr)
    return result.returncode != 0


def main() -> None:
    run(["gcc", "-O2", "-g", WORKLOADS / "hot_function.c", "-o", "hot"])
    with_runs: Counter[str] = Counter()
    summed: Counter[str] = Counter()
    for _ in range(PAIRS):
        record_sides()
        for side in ("equal", "slower"):
            with_runs[side] += raises_alarm(["--runs", *FOCUSED, "old", side])
            summed[side] += raises_alarm([*FOCUSED, "old", side])
    report(
        f"gate, {RUNS} runs a side: false alarms in {PAIRS} pairs",
        with_runs["equal"],
        "",
        at_most=PAIRS // 50,
        peers=f"summed, without --runs: {summed['equal']}",
    )
    report(
        f"gate, {RUNS} runs a side: 10% slowdowns caught of {PAIRS}",
        with_runs["slower"],
        "",
        at_least=0.9 * PAIRS,
        peers=f"summed, without --runs: {summed['slower']}",
    )
