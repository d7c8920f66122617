"""How soon a filter answers on a loaded profile of a million distinct stacks."""

from __future__ import annotations

import statistics
from pathlib import Path

from measure import HELPERS, report, run

QUERIES = [
    ["top", "focus", "1"],
    ["flame", "focus", "1"],
    ["flame", "focus", "123$"],
    ["flame", "hide", "7"],
    ["inverted", "focus", "1"],
]


def filter_ms(helper: Path, query: list[str]) -> list[float]:
    """The medians of CPU time and on the clock. An older build's helper gives only the first."""
    rounds = [line.split() for line in run([helper, "million.pb.gz", *query]).output.splitlines()]
    return [statistics.median(map(float, column)) for column in zip(*rounds, strict=True)]


def main() -> None:
    run([HELPERS / "generate_profiles", "stacks", 1_000_000, "million.pb.gz"])
    for view, key, value in QUERIES:
        cpu, median = filter_ms(HELPERS / "filter_speed", [view, key, value])
        name = f"a million stacks, {view} with --{key} {value}"
        report(name, median, " ms", at_most=150, peers=f"{cpu:.0f} ms of CPU")
