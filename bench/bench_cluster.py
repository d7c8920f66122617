"""What 32 recorders on one node cost, when a launcher starts one for each rank."""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from measure import AUGER, ROOT, report, run

RANKS = 32


def status_mb(pid: int, field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def ring_mb(pid: int) -> float:
    ranges = re.findall(r"^(\w+)-(\w+) .*perf_event", Path(f"/proc/{pid}/maps").read_text(), re.M)
    return sum(int(end, 16) - int(start, 16) for start, end in ranges) / 2**20


def main() -> None:
    workloads = ROOT / "tests" / "workloads"
    run(["gcc", "-O2", "-g", "-pthread", workloads / "split.c", "-o", "split"])
    recorders = [
        subprocess.Popen(
            [AUGER, "record", "--quiet", "-o", "run/", "--", "./split", "0.5"],
            stdout=subprocess.DEVNULL,
            env={**os.environ, "SLURM_PROCID": str(rank), "SLURM_NTASKS": str(RANKS)},
        )
        for rank in range(RANKS)
    ]
    time.sleep(3)
    pids = [recorder.pid for recorder in recorders]
    descriptors = max(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
    rings = max(ring_mb(pid) for pid in pids)
    heap = statistics.median(status_mb(pid, "RssAnon") for pid in pids)
    for recorder in recorders:
        recorder.wait()
    info = run([AUGER, "info", "run/"]).output
    report(f"locked memory of one of {RANKS} recorders, 2 threads", rings, " MB", at_most=8)
    report("its file descriptors", descriptors, "")
    report("its heap", heap, " MB")
    report(
        "records lost by them all",
        int(re.search(r"lost +([\d,]+)", info)[1].replace(",", "")),
        "",
        at_most=0,
    )
