"""What `auger record --heap` costs, beside heaptrack, jemalloc's sampling and Profile.Allocs.

Each workload times its own loop. Auger's figures include its CPU sampling at the default rate.
"""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Sequence

from measure import AUGER, JULIA, ROUNDS, WORKLOADS, paired_ratios, report, run

JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
RECORD = [AUGER, "record", "--heap", "--quiet", "--"]


def per_round(
    command: Sequence[object], rounds: int, *more: object, env: dict[str, str] | None = None
) -> Callable[[], float]:
    def measure() -> float:
        lines = run([*command, rounds, *more], env).output.splitlines()
        return float(next(line for line in lines if line[:1].isdigit()).split()[0]) / rounds

    return measure


def native() -> None:
    subprocess.run(["gcc", "-O2", "-g", WORKLOADS / "malloc_loop.c", "-o", "loop"], check=True)
    rounds = 30_000_000
    plain = per_round(["./loop"], rounds)
    auger = paired_ratios(plain, {"auger": per_round([*RECORD, "./loop"], rounds)}, 2 * ROUNDS)
    heaptrack = paired_ratios(plain, {"it": per_round(["heaptrack", "./loop"], rounds // 50)}, 1)
    peers = f"heaptrack {heaptrack['it']:.0f}×; {plain() * 1e9:.1f} ns a pair unprofiled"
    report("heap: small malloc and free, glibc", auger["auger"], "×", at_most=1.15, peers=peers)

    sampling = {**JEMALLOC, "MALLOC_CONF": "prof:true,prof_accum:true"}
    plain = per_round(["./loop"], rounds, env=JEMALLOC)
    ratios = paired_ratios(
        plain,
        {
            "auger": per_round([*RECORD, "./loop"], rounds, env=JEMALLOC),
            "own": per_round(["./loop"], rounds, env=sampling),
        },
    )
    peers = f"jemalloc's own {ratios['own']:.2f}×; {plain() * 1e9:.1f} ns a pair unprofiled"
    report("heap: small malloc and free, jemalloc", ratios["auger"], "×", at_most=1.15, peers=peers)

    few, many = (run([*RECORD, "./loop", count]).peak_bytes for count in (rounds, 8 * rounds))
    report("heap: recorder's memory, with 8 times the allocations", many / few, "×")


def julia(what: str, kind: str, rounds: int, target: float) -> None:
    command = [JULIA, "--startup-file=no", WORKLOADS / "allocate.jl", kind]
    plain = per_round(command, rounds)
    auger = paired_ratios(plain, {"auger": per_round([*RECORD, *command], rounds)})["auger"]
    seconds, size = map(float, run([*command, rounds]).output.split())
    allocs = per_round(command, rounds // 50, 0.1)() / (seconds / rounds)
    peers = f"Profile.Allocs at rate 0.1: {allocs:.0f}×; {size / seconds / 1e9:.1f} GB/s unprofiled"
    report(f"heap: {what}", auger, "×", at_most=target, peers=peers)


def main() -> None:
    native()
    julia("array-heavy Julia", "arrays", 500_000, 1.05)
    julia("Julia allocating 10^8 tiny objects", "tiny", 10**8, 1.2)
