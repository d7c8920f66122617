"""What regions and pauses cost, and whether short windows add up."""

from __future__ import annotations

import json
import statistics
import subprocess
from pathlib import Path

from measure import AUGER, ROOT, ROUNDS, TOOLS, WORKLOADS, paired_ratios, report, run

PAIRS = 10_000_000
ITT = TOOLS / "ittapi"
TESTS = ROOT / "tests" / "workloads"
RECORD = [AUGER, "record", "--quiet"]


def build(source: Path, *flags: object, compiler: str = "gcc") -> str:
    usual = ["-O2", "-g", "-D_GNU_SOURCE", f"-I{ROOT}/include"]
    subprocess.run([compiler, *usual, source, *map(str, flags), "-o", source.stem], check=True)
    return f"./{source.stem}"


def pair_ns(command: list[object]) -> tuple[float, float]:
    """The median CPU time and wall time of a pair."""
    times = [map(float, run(command).output.split()) for _ in range(ROUNDS)]
    cpu, wall = map(statistics.median, zip(*times, strict=True))
    return cpu, wall


def build_pairs() -> str:
    library = ["-DWITH_ITT", f"-I{ITT}/include", ITT / "lib" / "libittnotify.a"]
    return build(WORKLOADS / "region_pairs.c", *library)


def bench_pairs() -> None:
    program = build_pairs()
    _, clocks = pair_ns([program, "clock", PAIRS])
    for kind, title in [("header", "auger.h"), ("itt", "ITT task"), ("task", "Julia task region")]:
        cpu, wall = pair_ns([*RECORD, "--", program, kind, PAIRS])
        peers = f"CPU time {cpu:.1f} ns; two clock readings alone {clocks:.1f} ns"
        report(f"{title} pair, recording", wall, " ns", at_most=100, peers=peers)
    _, outside = pair_ns([program, "header", 20 * PAIRS])
    _, itt_outside = pair_ns([program, "itt", 20 * PAIRS])
    report("auger.h pair, outside", outside, " ns", at_most=2, peers=f"ITT {itt_outside:.2f} ns")

    flood = run([*RECORD, "--", program, "header", 5 * PAIRS])
    cpu, wall = map(float, flood.output.split())
    report("pairs a second, sustained", 1000 / wall, " million", at_least=10)
    report("recorder's CPU time for a pair", flood.cpu_seconds * 1e9 / (5 * PAIRS) - cpu, " ns")
    report("peak memory under 50 million pairs", flood.peak_bytes / 1e6, " MB")
    report("profile of 50 million pairs", Path("profile.pb.gz").stat().st_size / 1e3, " KB")


def bench_pauses() -> None:
    program = build(TESTS / "regions.c", f"-I{ROOT}/src")
    run([*RECORD, "--paused", "--", program, "windows", 1000, 0.001])
    recorded = json.loads(run([AUGER, "info", "--format", "json"]).output)["total"]
    report("1,000 windows of 5 ms, error", abs(recorded / 5e9 - 1) * 100, "%", at_most=5)

    work = [program, "steps", 1_000_000_000]
    fast = [*RECORD, "--rate", 10_000]
    ratios = paired_ratios(
        lambda: run(work).cpu_seconds,
        {
            "paused": lambda: run([*fast, "--paused", "--", *work]).cpu_seconds,
            "recording": lambda: run([*fast, "--", *work]).cpu_seconds,
        },
        rounds=3,
    )
    peers = f"recording {ratios['recording']:.3f}×"
    report("CPU time with the recorder's, paused at 10 kHz", ratios["paused"], "×", peers=peers)


def bench_bystanders() -> None:
    program = build(TESTS / "barriers.c", "-fopenmp", compiler="clang")

    def cpu_seconds(*setting: str) -> float:
        command = [*RECORD, "--", "env", *setting, program, 30_000]
        return run(command, {"OMP_WAIT_POLICY": "passive"}).cpu_seconds

    ratios = paired_ratios(lambda: cpu_seconds("-u", "INTEL_LIBITTNOTIFY64"), {"with": cpu_seconds})
    report("LLVM OpenMP loops, with the ITT collector over without", ratios["with"], "×")


def main() -> None:
    bench_pairs()
    bench_pauses()
    bench_bystanders()
