"""What the benchmarks share: paired runs, medians, and rows of the result table."""

from __future__ import annotations

import contextlib
import os
import pwd
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
AUGER = ROOT / "build" / "auger"
HELPERS = ROOT / "build" / "bench"
WORKLOADS = ROOT / "bench" / "workloads"
TOOLS = Path(subprocess.check_output([ROOT / "scripts" / "tools.sh"], text=True).strip())
JULIA = TOOLS / "julia-1.12" / "bin" / "julia"
PPROF = TOOLS / "go" / "pprof"
ROUNDS = int(os.environ.get("ROUNDS", "5"))


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str


def run(command: Sequence[object], env: dict[str, str] | None = None) -> Run:
    """Runs a command in the current folder. Its stderr goes to the file `stderr.txt` there."""
    started = time.perf_counter()
    with open("stderr.txt", "w") as errors:
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env={**os.environ, **(env or {})},
        )
    output = process.stdout.read().decode(errors="replace")
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command} failed: {Path('stderr.txt').read_text()}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output)


@contextlib.contextmanager
def ordinary_home() -> Iterator[None]:
    """Gives up root, whose perf events differ from a user's, for a home in a scratch folder."""
    if os.geteuid() != 0:
        yield
        return
    nobody = pwd.getpwnam("nobody")
    os.setgroups([])
    os.setgid(nobody.pw_gid)
    os.setuid(nobody.pw_uid)
    with tempfile.TemporaryDirectory(prefix="auger-bench-home-") as home:
        os.environ["HOME"] = home
        yield


def paired_ratios(
    base: Callable[[], float], others: dict[str, Callable[[], float]], rounds: int = ROUNDS
) -> dict[str, float]:
    """The median ratio of each measurement to the mean of the base runs on either side of it."""
    ratios: dict[str, list[float]] = {name: [] for name in others}
    before = base()
    for _ in range(rounds):
        for name, measure in others.items():
            value = measure()
            after = base()
            ratios[name].append(2 * value / (before + after))
            before = after
    return {name: statistics.median(values) for name, values in ratios.items()}


def report(
    what: str,
    value: float,
    unit: str,
    at_most: float | None = None,
    at_least: float | None = None,
    peers: str = "",
) -> None:
    """Prints one figure beside its target and its peers."""
    target = ""
    if at_most is not None:
        target = f"≤ {at_most:g}{unit} {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        target = f"≥ {at_least:g}{unit} {'met' if value >= at_least else 'MISSED'}"
    print(f"{what:<58} {f'{value:.4g}{unit}':>12}  {target:<20} {peers}", flush=True)
