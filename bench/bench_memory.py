"""Finding the holders in a heap of 2 GB, beside Profile.take_heap_snapshot.

Times are CPU times. Auger's is of its longest whole search, and its memory is all of the recorder's.
The snapshot's memory is what it adds to the process. bench_heap.py has the overhead of --heap.
"""

from __future__ import annotations

import json
import subprocess
import time
from pathlib import Path

from measure import AUGER, JULIA, WORKLOADS, report, run

FILLER = [JULIA, "--startup-file=no", WORKLOADS / "holders.jl"]
GIGABYTES = 2


def held_bytes() -> int:
    rows = json.loads(run([AUGER, "memory", "--format", "json"]).output)["rows"]
    return sum(row["at_end"] for row in rows if row["name"] == "Main.CACHE")


def status_bytes(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def search() -> tuple[float, int]:
    command = [AUGER, "record", "--heap", "--quiet", "--", *FILLER, "wait", GIGABYTES]
    with subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as recorder:
        recorder.stdout.readline()
        # A checkpoint infers nothing, so a search has then reached all of it.
        while held_bytes() < 0.95 * GIGABYTES * 1e9:
            time.sleep(1)
        peak_bytes = status_bytes(recorder.pid, "VmHWM")
    facts = json.loads(run([AUGER, "info", "--format", "json"]).output)["facts"]
    return int(facts["longest_search_ns"]) / 1e9, peak_bytes


def main() -> None:
    seconds, peak_bytes = search()
    their_seconds, their_bytes = map(float, run([*FILLER, "snapshot", GIGABYTES]).output.split())
    peers = f"{seconds:.2f} s; take_heap_snapshot {their_seconds:.1f} s"
    report("memory: holders in 2 GB, speed", their_seconds / seconds, "×", at_least=5, peers=peers)
    peers = f"{peak_bytes / 1e6:.0f} MB; take_heap_snapshot {their_bytes / 1e6:.0f} MB"
    share = peak_bytes / max(their_bytes, 1)
    report("memory: holders in 2 GB, memory", share, "×", at_most=0.1, peers=peers)
