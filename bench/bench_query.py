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


def filter_ms(helper: Path, query: list[str]) -> float:
    return statistics.median(map(float, run([helper, "million.pb.gz", *query]).output.split()))


def main() -> None:
    run([HELPERS / "generate_profiles", "stacks", 1_000_000, "million.pb.gz"])
    for view, key, value in QUERIES:
        median = filter_ms(HELPERS / "filter_speed", [view, key, value])
        report(f"a million stacks, {view} with --{key} {value}, CPU", median, " ms", at_most=300)
