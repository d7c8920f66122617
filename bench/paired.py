"""Times this build beside another: paired.py OTHER_CHECKOUT [CASE...]

The two take turns, so a machine whose speed drifts slows both alike. Every figure is a cost, so a
ratio under 1 favours this build. Peers are left out. A CASE chooses all whose names begin with it.
"""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import bench_formats
import bench_heap
import bench_julia_package
import bench_query
import bench_record
import bench_regions
import bench_wait
from measure import JULIA, ROOT, ROUNDS, WORKLOADS, Run, ordinary_home, run


@dataclass
class Build:
    checkout: Path

    @property
    def auger(self) -> Path:
        return self.checkout / "build" / "auger"

    def helper(self, name: str) -> Path:
        return self.checkout / "build" / "bench" / name

    def record(self, *flags: object) -> list[object]:
        return [self.auger, "record", "--quiet", *flags, "--"]


Figures = dict[str, float]
# A case prepares its inputs, and returns what measures one build on them.
Measure = Callable[[Build], Figures]


def printed(*command: object) -> float:
    return float(run(command).output.split()[-1])


def costs(what: str, result: Run) -> Figures:
    return {f"{what}, CPU s": result.cpu_seconds, f"{what}, MB": result.peak_bytes / 1e6}


def sampling() -> Measure:
    gaps = bench_regions.build(WORKLOADS / "gaps.c")
    return lambda build: {
        "one sample, 24 KB deep, µs": printed(*build.record("--rate", 4000), gaps),
        "Julia's kernel at 1 kHz, s": printed(*build.record(), *bench_record.KERNEL),
        "Julia's kernel at 10 kHz, s": printed(
            *build.record("--rate", 10000), *bench_record.KERNEL
        ),
        "warm unwinding, a frame, ns": printed(build.helper("unwind_speed")),
        "recording `true`, CPU ms": 1000 * run([*build.record(), "true"]).cpu_seconds,
    }


def recorder_1khz() -> Measure:
    def measure(build: Build) -> Figures:
        whole = bench_record.whole_run(build.auger)
        return {
            "the recorder's CPU at 1 kHz, %": 100 * bench_record.recorder_share(build.auger),
            "from exit to finished file, s": whole.finishing_seconds,
            "that file, MB": whole.file_mb,
            "the recorder's peak heap, MB": whole.heap_mb,
        }

    return measure


def recorder_20khz() -> Measure:
    def measure(build: Build) -> Figures:
        whole = bench_record.whole_run(build.auger, 20000)
        return {
            "at 20 kHz: its CPU for a sample, µs": whole.sample_us,
            "at 20 kHz: its peak heap, MB": whole.heap_mb,
            "at 20 kHz: its peak with mapped files, MB": whole.resident_mb,
        }

    return measure


def heap() -> Measure:
    loop = bench_regions.build(WORKLOADS / "malloc_loop.c")
    julia = [JULIA, "--startup-file=no", WORKLOADS / "allocate.jl"]

    def round_ns(build: Build, command: list[object], rounds: int) -> float:
        return 1e9 * bench_heap.per_round([*build.record("--heap"), *command], rounds)()

    return lambda build: {
        "heap: small malloc and free, ns": round_ns(build, [loop], 30_000_000),
        "heap: a Julia array, ns": round_ns(build, [*julia, "arrays"], 500_000),
        "heap: a tiny Julia object, ns": round_ns(build, [*julia, "tiny"], 10**8),
    }


def wait() -> Measure:
    sleepers = bench_regions.build(WORKLOADS / "sleepers.c", "-pthread")

    def measure(build: Build) -> Figures:
        figures = {}
        for engine in ("perf", "timer"):
            result = run([*build.record("--wall", "--engine", engine), sleepers, 3, 1])
            figures |= costs(f"--wall on 1,000 waking threads, {engine}", result)
        start, finish = bench_wait.attach_seconds(build.auger)
        return {**figures, "attach: until sampling, s": start, "attach: until the file, s": finish}

    return measure


def long_run() -> Measure:
    def measure(build: Build) -> Figures:
        figures = costs("10 million samples", run([build.helper("replay"), 10**7, "long.pb.gz"]))
        return {**figures, "their file, MB": Path("long.pb.gz").stat().st_size / 1e6}

    return measure


def regions() -> Measure:
    program = bench_regions.build_pairs()
    return lambda build: {
        f"a region by {kind}, ns": printed(*build.record(), program, kind, bench_regions.PAIRS)
        for kind in ("header", "itt", "task")
    }


def reading() -> Measure:
    run([bench_formats.GENERATE, "stacks", 1_000_000, "million.pb.gz"])
    ranks = bench_formats.rank_files(200, 10_000)
    dump = bench_formats.dump_of_compiler()

    def measure(build: Build) -> Figures:
        figures = {
            **costs("top, a million stacks", run([build.auger, "top", "million.pb.gz"])),
            **costs("top, a dump of cc1plus", run([build.auger, "top", "--alloc_space", dump])),
            **costs("merge, 200 ranks", run([build.auger, "merge", "-o", "merged.pb.gz", ranks])),
        }
        for query in bench_query.QUERIES[:2]:
            name = f"a million stacks, {' '.join(query)}, ms"
            figures[name] = bench_query.filter_ms(build.helper("filter_speed"), query)[0]
        return figures

    return measure


def julia_package() -> Measure:
    def measure(build: Build) -> Figures:
        figures = bench_julia_package.measure(build.checkout)
        return {
            "Auger.@profile adds, s": figures["added"],
            "Auger.@region, recording, ns": figures["region_recording"] * 1e9,
            "Auger.Allocs.pprof, s": figures["allocs"],
        }

    return measure


# With the most rounds that each is given. The slow ones get few.
CASES = {
    sampling: 5,
    recorder_1khz: 2,
    recorder_20khz: 3,
    heap: 5,
    wait: 3,
    long_run: 5,
    regions: 5,
    reading: 5,
    julia_package: 1,
}


def compare(measure: Measure, ours: Build, other: Build, rounds: int) -> None:
    pairs = []
    for turn in range(rounds):
        order = -1 if turn % 2 else 1
        pairs.append([measure(build) for build in (ours, other)[::order]][::order])
    for name in pairs[0][0]:
        mine, theirs = (statistics.median(pair[side][name] for pair in pairs) for side in (0, 1))
        ratios = [first[name] / second[name] for first, second in pairs]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(
            f"{name:<52} {mine:>9.4g} {theirs:>9.4g} {mine / theirs:>6.2f}×  {spread}", flush=True
        )


def main(other: Path, chosen: list[str]) -> None:
    known = {case.__name__: case for case in CASES}
    if not all(any(name.startswith(start) for name in known) for start in chosen):
        sys.exit(f"choose from {', '.join(known)}")
    print(f"{'Medians':<52} {'this':>9} {'other':>9} {'ratio':>7}  of single pairs", flush=True)
    for case in (known[name] for name in known if name.startswith(tuple(chosen or [""]))):
        with tempfile.TemporaryDirectory(prefix="auger-bench-") as folder:
            os.chdir(folder)
            compare(case(), Build(ROOT), Build(other), min(ROUNDS, CASES[case]))
            os.chdir("/")


if __name__ == "__main__":
    with ordinary_home():
        main(Path(sys.argv[1]).resolve(), sys.argv[2:])
