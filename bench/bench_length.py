"""How the recorder's time and memory grow when a run is ten times as long.

METHODS=100000 gives the full size, which takes Julia itself some ten minutes.
"""

from __future__ import annotations

import os
import re
import subprocess
import time
from pathlib import Path

from measure import AUGER, HELPERS, TOOLS, WORKLOADS, Run, report, run

METHODS = int(os.environ.get("METHODS", "10000"))
PROCESSES = 10_000
DAY_SECONDS = 86_400
# Of the supported Julias, this compiles soonest.
JULIA = [TOOLS / "julia-1.10" / "bin" / "julia", "-O0"]


def record(*command: object) -> Run:
    """The recorder's own time and memory, without those of the command."""
    started = time.perf_counter()
    words = [str(word) for word in (AUGER, "record", "--quiet", "--", *command)]
    with subprocess.Popen(words) as recorder:
        proc, peak = Path(f"/proc/{recorder.pid}"), 0
        while found := re.search(r"VmHWM:\s*(\d+)", (proc / "status").read_text()):
            peak = int(found[1]) * 1024
            time.sleep(0.02)
        os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
        user, system = (proc / "stat").read_text().rpartition(")")[2].split()[11:13]
    if recorder.returncode:
        raise RuntimeError(f"{words} failed")
    cpu_seconds = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return Run(time.perf_counter() - started, cpu_seconds, peak, "")


def report_growth(what: str, short: Run, long: Run, memory_at_most: float | None) -> None:
    times = f"{short.cpu_seconds:.2f} s and {long.cpu_seconds:.2f} s"
    growth = long.cpu_seconds / short.cpu_seconds
    report(f"{what} against a tenth: CPU", growth, "×", at_most=12, peers=times)
    sizes = f"{short.peak_bytes / 1e6:.0f} MB and {long.peak_bytes / 1e6:.0f} MB"
    growth = long.peak_bytes / short.peak_bytes
    report("  memory", growth, "×", at_most=memory_at_most, peers=sizes)


def named_methods() -> int:
    table = run([AUGER, "top", "--format", "csv", "--limit", "0"]).output
    return len(re.findall(r"\bmethod\d+,", table))


def methods() -> None:
    short = record(*JULIA, WORKLOADS / "new_methods.jl", METHODS // 10)
    fewer = named_methods()
    long = record(*JULIA, WORKLOADS / "new_methods.jl", METHODS)
    more = named_methods()
    report_growth(f"{METHODS:,} Julia methods", short, long, None)
    each = (long.peak_bytes - short.peak_bytes) / (more - fewer) / 1e3
    report("  for each further method that was sampled", each, " KB", peers=f"{more:,} sampled")


def processes() -> None:
    short, long = (
        record("sh", "-c", f"for i in $(seq {count}); do /bin/true $i; done")
        for count in (PROCESSES // 10, PROCESSES)
    )
    report_growth(f"{PROCESSES:,} short processes", short, long, None)
    each = (long.peak_bytes - short.peak_bytes) / (PROCESSES - PROCESSES // 10) / 1e3
    report("  for each further process", each, " KB")


def day() -> None:
    """One core is kept busy, by 16 threads that share 4,096 stacks."""
    short, long = (
        run([HELPERS / "replay", 1000 * seconds, "profile.pb.gz", seconds])
        for seconds in (DAY_SECONDS // 10, DAY_SECONDS)
    )
    report_growth("a day at 1 kHz, replayed,", short, long, 1.2)


def main() -> None:
    processes()
    day()
    methods()
