"""The web UI on a million distinct stacks in Chromium, beside `go tool pprof -http`.

PPROF_SECONDS is how long to wait for pprof's flame graph; 60 by default. STACKS gives a smaller
profile, to try the benchmark out.
"""

from __future__ import annotations

import json
import os
import shutil

from measure import AUGER, HELPERS, PPROF, ROOT, TOOLS, report, run


def main() -> None:
    stacks = os.environ.get("STACKS", "1000000")
    run([HELPERS / "generate_profiles", "stacks", stacks, "million.pb.gz"])
    script = [
        TOOLS / "node/bin/node",
        ROOT / "bench" / "web_speed.mjs",
        AUGER,
        PPROF,
        "million.pb.gz",
    ]
    figures = json.loads(run(script, {"CHROMIUM": shutil.which("chromium") or ""}).output)
    ours, theirs = figures["first"] / 1000, figures["pprofFirst"] / 1000
    outcome = figures["pprofOutcome"]
    if outcome != "drawn":
        outcome += ", so this is a lower bound"
    peers = f"{ours:.2f} s; pprof {theirs:.1f} s, {outcome}"
    report("first flame graph, sooner than pprof's", theirs / ours, "×", at_least=5, peers=peers)
    loading = f"{figures['loaded'] / 1000:.2f} s of it before the link is printed"
    report("first flame graph, from the command's start", ours, " s", at_most=1, peers=loading)
    for name, milliseconds in figures["filters"].items():
        report(f"from the filter {name} to its flame graph", milliseconds, " ms", at_most=150)
    report("hover, 95th percentile", figures["hover"], " ms", at_most=16)
    report("zoom, 95th percentile", figures["zoom"], " ms", at_most=16)
    report("the first flame graph's response", figures["bytes"] / 1e3, " KB")
