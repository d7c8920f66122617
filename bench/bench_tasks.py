"""Julia's parked tasks: how true and cheap `task_wall` is, and how soon `auger stacks` answers."""

from __future__ import annotations

import json
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from bench_wait import cumulative
from measure import AUGER, ROUNDS, TOOLS, WORKLOADS, Run, report, run

SHORT_SECONDS, LONG_SECONDS = 2, 8


@contextmanager
def parked(version: str, count: int) -> Iterator[int]:
    """The pid of an unprepared Julia in which that many tasks are parked."""
    julia = TOOLS / f"julia-{version}" / "bin" / "julia"
    command = [str(julia), "--startup-file=no", "-t2", str(WORKLOADS / "parked.jl"), str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        try:
            if not target.stdout.readline():
                raise RuntimeError(f"{command} ended early")
            yield target.pid
        finally:
            target.kill()


def record(pid: int, seconds: int) -> Run:
    return run([AUGER, "record", "--quiet", "--wall", "--pid", pid, "--duration", seconds])


def task_wall(pid: int, count: int) -> None:
    short = record(pid, SHORT_SECONDS)
    read_ns = cumulative("parked_task", "--metric", "task_wall")
    true_ns = count * SHORT_SECONDS * 1e9
    error = 100 * abs(read_ns / true_ns - 1)
    peers = f"{read_ns / 1e9:,.1f} s of {true_ns / 1e9:,.0f} s"
    report(f"  error of task_wall in {SHORT_SECONDS} s", error, "%", at_most=10, peers=peers)
    # Both recordings pay once for attaching and for naming.
    long = record(pid, LONG_SECONDS)
    share = (long.cpu_seconds - short.cpu_seconds) / (LONG_SECONDS - SHORT_SECONDS)
    once = f"and {short.cpu_seconds - share * SHORT_SECONDS:.2f} s once"
    report("  the recorder's share of a core", 100 * share, "%", at_most=5, peers=once)


def stacks(pid: int, count: int) -> None:
    found = json.loads(run([AUGER, "stacks", "--pid", pid, "--format", "json"]).output)
    shown = sum(group["count"] for group in found["groups"] if group["function"] == "parked_task")
    runs = [run([AUGER, "stacks", "--pid", pid]) for _ in range(ROUNDS)]
    cpu_seconds = statistics.median(each.cpu_seconds for each in runs)
    report(
        "  auger stacks",
        statistics.median(each.seconds for each in runs),
        " s",
        at_most=1,
        peers=f"{cpu_seconds:.2f} s of CPU; it shows {shown:,} of {count:,}",
    )


def main() -> None:
    for version in ("1.10", "1.12"):
        for count in (50, 100_000):
            print(f"Julia {version}, {count:,} parked tasks", flush=True)
            with parked(version, count) as pid:
                task_wall(pid, count)
                stacks(pid, count)
