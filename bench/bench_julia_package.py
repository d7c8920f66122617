"""What Auger.jl adds to a call, what a region costs, and how fast allocations export."""

from __future__ import annotations

from pathlib import Path

from measure import JULIA, ROOT, WORKLOADS, report, run


def measure(checkout: Path) -> dict[str, float]:
    env = {
        "AUGER": str(checkout / "build" / "auger"),
        "JULIA_LOAD_PATH": f"{checkout / 'julia'}:@stdlib",
        "JULIA_DEPOT_PATH": f"{Path('depot').resolve()}:",
    }
    lines = run([JULIA, WORKLOADS / "package.jl"], env).output.splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def main() -> None:
    figures = measure(ROOT)
    peer = f"Profile.@profile with retrieve: {figures['added_stdlib']:.3g} s"
    report("Auger.@profile adds to a call, warm", figures["added"], " s", at_most=0.5, peers=peer)
    report("  with heap=true", figures["added_heap"], " s", at_most=0.5)
    report("  the first time", figures["first"], " s")
    report("Auger.@region, not recording", figures["region_idle"] * 1e9, " ns", at_most=2)
    report("Auger.@region, recording", figures["region_recording"] * 1e9, " ns", at_most=100)
    count = f"{figures['allocs_count']:,.0f}"
    report(f"Auger.Allocs.pprof of {count} distinct stacks", figures["allocs"], " s", at_most=10)
