"""What reading Julia's objects costs the recorder, as a share of one core.

A second Auger profiles the recorder. It uses the timer engine, which puts the time of the reader's
system calls under the reader for any user.
"""

from __future__ import annotations

import csv
import io
import os
import subprocess
from pathlib import Path

from measure import AUGER, JULIA, WORKLOADS, report, run

# Nothing else calls into src/runtimes/julia on the tracker's thread.
READER = r"/runtimes/julia/(live|compiled)\.c$"


def cpu_seconds(path: str, *filters: str) -> float:
    command = [AUGER, "top", "--format", "csv", "--limit", "0", *filters, path]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    return sum(int(row["flat"]) for row in csv.DictReader(io.StringIO(output))) / 1e9


def measure(work: str, publishes: bool) -> tuple[float, float]:
    """The reader's and the whole recorder's percentage of a core while Julia does that work."""
    env = {**os.environ, "ENABLE_GDBLISTENER": str(int(publishes))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([JULIA, WORKLOADS / "reader.jl", work], env=env, **pipes) as julia:
        assert julia.stdout.readline() == "ready\n"
        outer = [AUGER, "record", "-q", "--engine", "timer", "-o", "cost.pb.gz", "--"]
        inner = [AUGER, "record", "-q", "--controlled", "--pid", str(julia.pid)]
        with subprocess.Popen(outer + inner, **pipes) as recorder:
            assert recorder.stdout.readline() == "recording\n"
            julia.communicate("\n")
    assert "(::" in run([AUGER, "top", "--signatures", "--no-inlines"]).output
    # Julia works on one thread, and its CPU time does not grow on a busy machine.
    seconds = cpu_seconds("profile.pb.gz")
    shares = [
        100 * cpu_seconds("cost.pb.gz", *only) / seconds for only in (["--focus", READER], [])
    ]
    assert shares[0] > 0, "no frame of the reader was found"
    Path("profile.pb.gz").unlink()
    return shares[0], shares[1]


def main() -> None:
    for title, work, publishes, most in [
        ("Julia's reader on steady code, half of it dispatch", "steady", True, 1),
        ("  with a 4 GB heap, in a Julia that was not prepared", "heap", False, 1),
        ("  while packages load and compile", "loading", True, 5),
    ]:
        reader, whole = measure(work, publishes)
        report(title, reader, "%", at_most=most, peers=f"the whole recorder: {whole:.2g}%")
