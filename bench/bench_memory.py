"""How true `auger memory` is, and finding the holders in 2 GB beside Profile.take_heap_snapshot.

Times are CPU times, and Auger's is of its longest whole search. Its memory is what --heap adds to
the recorder, and the snapshot's is what that adds to the process. `GIGABYTES=0.2` tries a smaller
heap. bench_heap.py has the overhead of --heap.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import AUGER, JULIA, ROOT, TOOLS, WORKLOADS, report, run

sys.path.append(str(ROOT / "tests" / "e2e"))
from faults import HOLDERS
from faults import WORKLOADS as KNOWN

FILLER = [JULIA, "--startup-file=no", WORKLOADS / "holders.jl"]
GIGABYTES = float(os.environ.get("GIGABYTES", "2"))
PATIENCE_SECONDS = 300


def view(*arguments: str) -> dict[str, Any]:
    return json.loads(run([AUGER, *arguments, "--format", "json"]).output)


def report_unexplained(what: str) -> None:
    process = view("memory")["processes"][0]
    moments = process["peak"], process["end"]
    share = max(moment["parts"]["unexplained"] / moment["resident"] for moment in moments)
    report(f"memory: unexplained, {what}", 100 * share, "%", at_most=10)


def live_bytes(function: str, tag: str = "type=.") -> int:
    return view("top", "-m", "inuse_space", "--focus", f"^{function}$", "--tag", tag)["selected"]


def julia_accuracy(version: str) -> None:
    julia = TOOLS / f"julia-{version}" / "bin" / "julia"
    # The workload keeps only 50 MB. This gives that as many samples as 1 GB has by default.
    command = [AUGER, "record", "--heap=24576", "--quiet", "--", julia, "-t2", KNOWN / "memory.jl"]
    allocated = dict(map(str.split, run(command).output.splitlines()))
    kept = sum(int(allocated[function]) for function in HOLDERS)
    found = sum(map(live_bytes, HOLDERS))
    named = sum(live_bytes(function, f"holder=^{holder}") for function, holder in HOLDERS.items())
    what = f"memory: Julia {version},"
    report(f"{what} error of the kept amount", 100 * abs(found / kept - 1), "%", at_most=10)
    report(f"{what} garbage read as kept", 100 * live_bytes("garbage") / kept, "%", at_most=2)
    report(f"{what} kept bytes with the right holder", 100 * named / found, "%", at_least=80)
    report_unexplained(f"a leak in Julia {version}")


def native_accuracy() -> None:
    run(["gcc", "-O2", "-g", KNOWN / "memory.c", "-o", "taker"])
    for way, what in ("leak", "a malloc leak"), ("map", "mmap"), ("fragment", "a fragmented heap"):
        run([AUGER, "record", "--heap", "--quiet", "--", "./taker", way])
        report_unexplained(what)


def is_all_held() -> bool:
    """A checkpoint infers no holder, so each there is from a search."""
    buffers = ["top", "--focus", "^fill_cache$", "--tag", "type=^Memory.Float64"]
    allocated = view(*buffers, "-m", "alloc_space")["selected"]
    held = view(*buffers, "-m", "inuse_space", "--tag", "holder=CACHE")["selected"]
    return held >= 0.99 * allocated >= 0.75 * GIGABYTES * 1e9


def recorder_bytes(options: list[str], gigabytes: float, is_done: Callable[[], bool]) -> int:
    """The recorder's peak, once Julia has filled its heap and `is_done`."""
    command = [AUGER, "record", *options, "--quiet", "--", *FILLER, "wait", gigabytes]
    with subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as recorder:
        recorder.stdout.readline()
        time.sleep(2)  # for a checkpoint that has all the allocations
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_done():
            if recorder.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("no search reached the whole heap")
            time.sleep(1)
        status = Path(f"/proc/{recorder.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def beside_snapshot() -> None:
    plain_bytes = recorder_bytes([], GIGABYTES / 10, lambda: True)
    all_bytes = recorder_bytes(["--heap"], GIGABYTES, is_all_held)
    seconds = int(view("info")["facts"]["longest_search_ns"]) / 1e9
    their_seconds, their_bytes = map(float, run([*FILLER, "snapshot", GIGABYTES]).output.split())
    what = f"memory: holders in {GIGABYTES:g} GB"
    peers = f"{seconds:.2f} s; take_heap_snapshot {their_seconds:.1f} s"
    report(f"{what}, speed", their_seconds / seconds, "×", at_least=5, peers=peers)
    added = all_bytes - plain_bytes
    peers = (
        f"{added / 1e6:.0f} MB of the recorder's {all_bytes / 1e6:.0f} MB; "
        f"take_heap_snapshot {their_bytes / 1e6:.0f} MB"
    )
    report(f"{what}, memory", added / max(their_bytes, 1), "×", at_most=0.1, peers=peers)


def main() -> None:
    native_accuracy()
    for version in "1.10", "1.12":
        julia_accuracy(version)
    beside_snapshot()
