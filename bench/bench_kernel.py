"""What it costs a program to have its kernel time put on its stacks."""

from __future__ import annotations

from measure import AUGER, WORKLOADS, paired_ratios, report, run

LOOPS = {
    "faults": "page faults",
    "brief": "brief system calls",
    "long": "long system calls",
    "compute": "arithmetic",
}


def main() -> None:
    run(["gcc", "-O2", "-g", WORKLOADS / "kernel_loops.c", "-o", "kernel_loops"])
    perf = ["perf", "record", "-q", "-e", "cpu-clock:u", "-c", 10**6, "--call-graph=dwarf"]
    perf += ["--user-callchains", "-o", "perf.data", "--"]
    for loop, what in LOOPS.items():

        def under(*recorder: object, loop: str = loop) -> float:
            return float(run([*recorder, "./kernel_loops", loop]).output)

        ratios = paired_ratios(
            under,
            {
                "auger": lambda: under(AUGER, "record", "--quiet", "--"),
                "perf": lambda: under(*perf),
            },
        )
        peer = f"perf, which gives that time no stack, {ratios['perf']:.3g}×"
        report(f"Slowdown of a loop of {what}", ratios["auger"], "×", at_most=1.03, peers=peer)
