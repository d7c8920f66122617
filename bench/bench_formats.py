"""Reading and merging profiles, beside Go's pprof and jeprof."""

from __future__ import annotations

import os
import statistics
from collections.abc import Sequence
from pathlib import Path

from measure import AUGER, HELPERS, PPROF, ROOT, ROUNDS, Run, report, run

GENERATE = HELPERS / "generate_profiles"
LARGE_CPU = ROOT.parent / "shared" / "corpus" / "pprof" / "proto" / "large.cpu"
MB = 1e6

Command = Sequence[object]


def median_run(runs: list[Run]) -> Run:
    return Run(
        statistics.median(one.seconds for one in runs),
        statistics.median(one.cpu_seconds for one in runs),
        max(one.peak_bytes for one in runs),
        runs[0].output,
    )


def alternate(first: Command, second: Command, rounds: int) -> tuple[Run, Run]:
    pairs = [(run(first), run(second)) for _ in range(rounds)]
    return median_run([a for a, _ in pairs]), median_run([b for _, b in pairs])


def report_speedup(what: str, ours: Run, peer: Run, name: str, at_least: float) -> None:
    peers = (
        f"{ours.seconds:.3f} s, {ours.cpu_seconds:.3f} s of CPU; "
        f"{name} {peer.seconds:.2f} s, {peer.cpu_seconds:.2f} s of CPU"
    )
    report(f"{what}, faster than {name}", peer.seconds / ours.seconds, "×", None, at_least, peers)


def top_beside_pprof(what: str, paths: Command, rounds: int, at_least: float) -> None:
    ours, pprof = alternate(
        [AUGER, "top", *paths], [PPROF, "-top", "-symbolize=none", *paths], rounds
    )
    report_speedup(f"top, {what}", ours, pprof, "pprof", at_least)
    peers = f"{ours.peak_bytes / MB:.0f} MB; pprof {pprof.peak_bytes / MB:.0f} MB"
    share = ours.peak_bytes / pprof.peak_bytes
    report(f"top, {what}, share of pprof's memory", share, "×", at_most=0.333, peers=peers)


def many_stacks() -> None:
    run([GENERATE, "stacks", 100_000, "tenth.pb.gz"])
    run([GENERATE, "stacks", 1_000_000, "million.pb.gz"])
    top_beside_pprof("a million stacks", ["million.pb.gz"], 1, 20)
    small, large = alternate([AUGER, "top", "tenth.pb.gz"], [AUGER, "top", "million.pb.gz"], 3)
    report("top, ten times the stacks, time", large.seconds / small.seconds, "×", at_most=12)
    growth = large.peak_bytes / small.peak_bytes
    report("top, ten times the stacks, memory", growth, "×", at_most=12)


def dump_of_compiler() -> Path:
    Path("regex.cpp").write_text('#include <regex>\nstd::regex pattern("a+b");\n')
    jemalloc = run(["gcc", "-print-file-name=libjemalloc.so.2"]).output.strip()
    settings = "prof:true,prof_final:true,prof_accum:true,lg_prof_sample:15,prof_prefix:dump"
    run(["g++", "-c", "regex.cpp"], {"LD_PRELOAD": jemalloc, "MALLOC_CONF": settings})
    return max(Path().glob("dump.*.heap"), key=lambda path: path.stat().st_size)


def compiler_dump() -> None:
    dump = dump_of_compiler()
    compiler = run(["g++", "-print-prog-name=cc1plus"]).output.strip()
    flags = ["--cum", "--alloc_space"]
    ours, jeprof = alternate(
        [AUGER, "top", *flags, dump], ["jeprof", "--text", *flags, compiler, dump], 3
    )
    report_speedup("top, a dump of cc1plus", ours, jeprof, "jeprof", 20)


def rank_files(count: int, samples: int) -> Path:
    folder = Path(f"ranks-{count}-{samples}")
    folder.mkdir()
    run([GENERATE, "ranks", count, samples, folder])
    return folder


def merge(folder: Path) -> Run:
    return run([AUGER, "merge", "-o", "merged.pb.gz", folder])


def thousand_ranks() -> None:
    folder = rank_files(1000, 10_000)
    ours = merge(folder)
    # pprof needs over 10 GB for all of them. Without that it gets a tenth, and its time is scaled.
    share = 1 if os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") > 20e9 else 10
    files = sorted(folder.iterdir())[::share]
    pprof = run([PPROF, "-proto", "-symbolize=none", "-output=go.pb.gz", *files])
    pprof.seconds *= share
    pprof.cpu_seconds *= share
    name = "pprof" if share == 1 else "10 × pprof on 100"
    report_speedup("merge, 1,000 ranks of 10,000 samples", ours, pprof, name, 30)
    peers = f"pprof {pprof.peak_bytes / MB:.0f} MB on {len(files)}"
    report("merge, 1,000 ranks, memory", ours.peak_bytes / MB, " MB", at_most=1000, peers=peers)
    report("merge, 1,000 ranks, cores in use", ours.cpu_seconds / ours.seconds, "")


def ten_thousand_ranks() -> None:
    """Short recordings keep this quick."""
    few, many = merge(rank_files(1000, 300)), merge(rank_files(10_000, 300))
    peers = f"{few.seconds:.2f} s and {many.seconds:.2f} s, at 300 samples a file"
    growth = many.seconds / few.seconds / 10
    report("merge, time per file at 10,000 against 1,000", growth, "×", at_most=1.2, peers=peers)
    result = run([AUGER, "info", "merged.pb.gz"])
    peers = f"{many.peak_bytes / MB:.0f} MB; reading the result {result.peak_bytes / MB:.0f} MB"
    share = many.peak_bytes / result.peak_bytes
    report("merge, 10,000 files, memory against the result's", share, "×", peers=peers)


def main() -> None:
    if LARGE_CPU.exists():
        top_beside_pprof("large.cpu", [LARGE_CPU], ROUNDS, 15)
    else:
        print(f"top, large.cpu: skipped, because {LARGE_CPU} is missing")
    compiler_dump()
    many_stacks()
    top_beside_pprof("300 small files", sorted(rank_files(300, 100).iterdir()), 3, 8)
    thousand_ranks()
    ten_thousand_ranks()
