"""How long a thread stays suspended on Windows, beside a sampler that calls StackWalk64 meanwhile.

It runs under Wine, where each call about another process is a round trip to Wine's server.
"""

import os
import statistics
import sys
from pathlib import Path

from measure import report, run

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests" / "e2e"))
sys.path.append(str(ROOT / "tests" / "ports"))


def main() -> None:
    from wine import WINDOWS_BUILD, running_wine

    tool = WINDOWS_BUILD / "beside_stackwalk.exe"
    with running_wine() as wine:
        for depth in (5, 100, 500):
            command = [wine.loader, tool, "time", 40, depth]
            output = run(command, {**os.environ, **wine.env}).output
            rows = [tuple(map(int, line.split())) for line in output.splitlines()]
            copy, walk, frames = (statistics.median(column) for column in zip(*rows, strict=True))
            report(
                f"under Wine, {frames:.0f} frames: StackWalk64's stop over Auger's",
                statistics.median(walked / copied for copied, walked, _ in rows),
                "×",
                at_least=5 if depth >= 100 else None,
                peers=f"Auger {copy / 1000:.0f} µs, StackWalk64 {walk / 1000:.0f} µs",
            )
