"""What it costs a program to be sampled on a second event."""

from __future__ import annotations

from measure import AUGER, WORKLOADS, paired_ratios, report, run

# Hardware counters are left out, since few virtual machines have them.
LOOPS = {
    "faults": ("page faults", "page-faults", 200),
    "compute": ("arithmetic", "task-clock", 10**6),
}


def main() -> None:
    run(["gcc", "-O2", "-g", WORKLOADS / "kernel_loops.c", "-o", "kernel_loops"])
    for loop, (what, event, period) in LOOPS.items():

        def under(*recorder: object, loop: str = loop) -> float:
            return float(run([*recorder, "./kernel_loops", loop]).output)

        events = f"cpu-clock/period=1000000/u,{event}/period={period}/u"
        perf = ["perf", "record", "-q", "-e", events, "--no-period", "--call-graph=dwarf"]
        perf += ["--user-callchains", "-o", "perf.data", "--"]
        ratios = paired_ratios(
            under,
            {
                "auger": lambda e=event: under(AUGER, "record", "--quiet", "--event", e, "--"),
                "perf": lambda perf=perf: under(*perf),
            },
        )
        what = f"Slowdown of a loop of {what} under --event {event}"
        report(what, ratios["auger"], "×", peers=f"perf {ratios['perf']:.3g}×")
