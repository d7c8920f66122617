"""What it costs a Julia program that each task has its spawner."""

from __future__ import annotations

from collections.abc import Callable

from measure import AUGER, JULIA, WORKLOADS, paired_ratios, report, run

RECORD = [AUGER, "record", "--quiet"]
ONE_THREAD_OF_BLAS = {"OPENBLAS_NUM_THREADS": "1"}


def bench_tasks(title: str, count: int, microseconds: int, at_most: float) -> None:
    """With one thread, so that the recorder has a CPU of its own on any machine."""
    julia = [JULIA, "--startup-file=no", "-t1,0", WORKLOADS / "tasks.jl", count, microseconds]

    def seconds(*before: object) -> Callable[[], float]:
        return lambda: float(run([*before, *julia], ONE_THREAD_OF_BLAS).output.split()[0])

    ratios = paired_ratios(
        seconds(),
        {"with": seconds(*RECORD, "--"), "outside": seconds(*RECORD, "--outside-only", "--")},
    )
    peers = f"--outside-only {ratios['outside']:.3f}×"
    report(title, ratios["with"], "×", at_most=at_most, peers=peers)


def main() -> None:
    bench_tasks("tasks of 100 µs, recorded with spawners", 10_000, 100, at_most=1.02)
    bench_tasks("a million empty tasks, recorded with spawners", 1_000_000, 0, at_most=1.15)
