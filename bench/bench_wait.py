"""What `--wall` costs with many sleeping threads, attaching, and a very long recording."""

from __future__ import annotations

import csv
import io
import itertools
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import AUGER, HELPERS, WORKLOADS, report, run

SLEEP_SECONDS = 20
REPLAYED = int(os.environ.get("REPLAYED", "100000000"))


def cumulative(name: str, *options: str) -> int:
    table = run([AUGER, "top", "--format", "csv", *options]).output
    return sum(int(row["cum"]) for row in csv.DictReader(io.StringIO(table)) if row["name"] == name)


def sleeping_threads() -> None:
    run(["gcc", "-O2", "-g", "-pthread", WORKLOADS / "sleepers.c", "-o", "sleepers"])
    cases = {"asleep": SLEEP_SECONDS, "waking each second": 1}
    # They sleep, so they can all run at once.
    with ThreadPoolExecutor(6) as pool:
        runs = {}
        for (kind, nap), engine in itertools.product(cases.items(), ("", "perf", "timer")):
            recorder = [AUGER, "record", "--wall", "--engine", engine, "-o", f"{engine}{nap}.pb.gz"]
            command = [*(recorder if engine else []), "./sleepers", SLEEP_SECONDS, nap]
            runs[kind, engine] = pool.submit(run, command)
            time.sleep(0.4)
    for (kind, nap), engine in itertools.product(cases.items(), ("perf", "timer")):
        recorded, bare = runs[kind, engine].result(), runs[kind, ""].result()
        cost = (recorded.cpu_seconds - bare.cpu_seconds) / recorded.seconds
        placed = cumulative("sleeper", f"{engine}{nap}.pb.gz") / (1000 * SLEEP_SECONDS * 1e9)
        report(
            f"1,000 threads {kind}, {engine}: share of a core",
            100 * cost,
            "%",
            at_most=5,
            peers=f"{placed:.1%} of their time is on its stack",
        )


def attach_seconds(program: Path = AUGER) -> tuple[float, float]:
    """The median times until sampling begins, and until the file is written."""
    starts, finishes = [], []
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as target:
        for _ in range(5):
            began = time.perf_counter()
            command = [program, "record", "--quiet", "--controlled", "--pid", str(target.pid)]
            recorder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            recorder.stdout.readline()
            starts.append(time.perf_counter() - began)
            time.sleep(0.3)
            began = time.perf_counter()
            recorder.communicate()
            finishes.append(time.perf_counter() - began)
        target.kill()
    return statistics.median(starts), statistics.median(finishes)


def attaching() -> None:
    start, finish = attach_seconds()
    report("attach: until sampling begins", 1000 * start, " ms")
    report("attach: until the file is written", 1000 * finish, " ms")


def long_run() -> None:
    replayed = run([HELPERS / "replay", REPLAYED, "profile.pb.gz"])
    what = f"{REPLAYED:,} samples, 16 threads, 4,096 stacks"
    report(f"{what}: memory", replayed.peak_bytes / 1e6, " MB", at_most=300)
    report(
        "  on disk, for each sample",
        Path("profile.pb.gz").stat().st_size / REPLAYED,
        " B",
        at_most=4,
    )
    report("  longest time between checkpoints", float(replayed.output), " s", at_most=2)
    late = cumulative("only_at_the_end", "--metric", "samples")
    report("  samples of the function that appears last", late, "", at_least=1000)
    report(
        "  samples kept",
        100 * cumulative("main", "--metric", "samples") / REPLAYED,
        "%",
        at_least=100,
    )


def main() -> None:
    sleeping_threads()
    attaching()
    long_run()
