"""What recording CPU time costs, beside Julia's @profile and perf."""

from __future__ import annotations

import csv
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import AUGER, HELPERS, JULIA, ROUNDS, WORKLOADS, paired_ratios, report, run

KERNEL = [JULIA, WORKLOADS / "recursive.jl", 60]


def auger(rate: int, program: Path = AUGER) -> list[object]:
    return [program, "record", "--quiet", "--rate", rate, "--"]


def perf(rate: int, *stacks: str) -> list[object]:
    event = ["-e", "cpu-clock:u", "-c", 10**9 // rate]
    return [
        "perf",
        "record",
        "-q",
        "--no-buildid",
        "--no-bpf-event",
        "--user-callchains",
        "-o",
        "perf.data",
        *event,
        *stacks,
        "--",
    ]


def printed_by(*command: object) -> Callable[[], float]:
    return lambda: float(run(command).output)


def tallies() -> dict[str, int]:
    return json.loads(run([AUGER, "info", "--format", "json"]).output)["tallies"]


def listed(ratios: dict[str, float]) -> str:
    return "; ".join(f"{name} {ratio:.3g}×" for name, ratio in ratios.items())


def sample_cost() -> None:
    run(["gcc", "-O2", WORKLOADS / "gaps.c", "-o", "gaps"])
    copying = "--call-graph=dwarf,32768"
    ratios = paired_ratios(
        printed_by(*perf(4000, copying), "./gaps"),
        {
            "auger": printed_by(*auger(4000), "./gaps"),
            # No reader can do better than none.
            "an unread 512 KB ring": printed_by(
                *perf(4000, copying, "--overwrite", "--mmap-pages=512K"), "./gaps"
            ),
            "a copy cut to 8 KB": printed_by(*perf(4000, "--call-graph=dwarf,8192"), "./gaps"),
            "a bare interrupt": printed_by(*perf(4000), "./gaps"),
        },
    )
    ours, peers = ratios.pop("auger"), listed(ratios)
    report("one sample, 24 KB deep, of perf's with a 32 KB copy", ours, "×", 0.85, peers=peers)


def short_run() -> None:
    julia = [JULIA, "-e", 1]
    run(julia)
    recorded = {"auger": lambda: run([AUGER, "record", "--", *julia]).seconds}
    ratio = paired_ratios(lambda: run(julia).seconds, recorded, 5 * ROUNDS)["auger"]
    report("`julia -e 1`, start to exit, against bare", ratio, "×", at_most=1.25)


def slowdown(rate: int, target: float) -> None:
    lost = []

    def recorded() -> float:
        seconds = printed_by(*auger(rate), *KERNEL)()
        lost.append(tallies().get("lost", 0))
        return seconds

    ours = paired_ratios(printed_by(*KERNEL), {"auger": recorded})["auger"]
    ratios = paired_ratios(
        printed_by(*KERNEL),
        {
            "@profile": printed_by(*KERNEL, rate),
            "perf fp": printed_by(*perf(rate, "-g"), *KERNEL),
            "perf dwarf": printed_by(*perf(rate, "--call-graph=dwarf,65528"), *KERNEL),
        },
        min(ROUNDS, 2),
    )
    report(f"slowdown at {rate} Hz", ours, "×", at_most=target, peers=listed(ratios))
    report(f"samples lost at {rate} Hz, in {len(lost)} runs", sum(lost), "", at_most=0)


def crowd() -> None:
    run(["gcc", "-O2", "-pthread", WORKLOADS / "crowd.c", "-o", "crowd"])

    unsampled = []

    def lost_by_auger() -> float:
        run([*auger(1000), "./crowd"])
        rows = csv.DictReader(run([AUGER, "top", "--format", "csv"]).output.splitlines())
        flat = {row["name"]: int(row["flat"]) for row in rows}
        unsampled.append(100 * flat.get("[unsampled]", 0) / sum(flat.values()))
        counts = tallies()
        return 100 * counts.get("lost", 0) / (counts.get("lost", 0) + counts["stacks"])

    def lost_by_perf() -> float:
        run([*perf(1000, "--call-graph=dwarf,65528", "--mmap-pages=4M"), "./crowd"])
        counts = dict(
            re.findall(r"(\w+) events: *(\d+)", run(["perf", "report", "--stats"]).output)
        )
        lost = int(counts.get("LOST_SAMPLES", 0))
        return 100 * lost / (lost + int(counts["SAMPLE"]))

    ours = max(lost_by_auger() for _ in range(min(ROUNDS, 3)))
    peers = f"perf dwarf {lost_by_perf():.0f}%"
    report("samples lost among 200 running threads, at worst", ours, "%", at_most=0, peers=peers)
    report("their time after their last samples", statistics.median(unsampled), "%")


def own_cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def recorder_share(program: Path = AUGER) -> float:
    """The share of a core that the recorder takes, once Julia has started."""
    command = [*auger(1000, program), JULIA, WORKLOADS / "recursive.jl", 2000]
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], **silent) as recorder:
        time.sleep(2.5)
        before = own_cpu_seconds(recorder.pid)
        time.sleep(2)
        share = (own_cpu_seconds(recorder.pid) - before) / 2
        recorder.terminate()
    return share


@dataclass
class WholeRun:
    finishing_seconds: float
    file_mb: float
    heap_mb: float
    resident_mb: float  # with the pages of files that it maps, which the program shares
    sample_us: float  # the recorder's own CPU time, from its start to its exit


def whole_run(program: Path = AUGER, rate: int = 1000) -> WholeRun:
    script = f"{JULIA} {WORKLOADS / 'varied.jl'} && times && date +%s.%N"
    command = [str(word) for word in [*auger(rate, program), "bash", "-c", script]]
    peak_kb = {"RssAnon": 0, "VmHWM": 0}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as recorder:
        while not (ending := os.wait4(recorder.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{recorder.pid}/status").read_text()
            for name, size in re.findall(r"(RssAnon|VmHWM):\s*(\d+)", status):
                peak_kb[name] = max(peak_kb[name], int(size))
            time.sleep(0.005)
        *times, exited = recorder.stdout.read().split()
        finishing = time.time() - float(exited)
    julia_seconds = sum(float(word.rstrip("s").split("m")[1]) for word in times)
    own_seconds = ending[2].ru_utime + ending[2].ru_stime - julia_seconds
    return WholeRun(
        finishing,
        Path("profile.pb.gz").stat().st_size / 1e6,
        *(size * 1024 / 1e6 for size in peak_kb.values()),
        1e6 * own_seconds / tallies()["stacks"],
    )


def ten_seconds() -> None:
    usual = whole_run()
    counts = tallies()
    report("from exit to finished file, 10 s of Julia", usual.finishing_seconds, " s", at_most=1)
    report("that file", usual.file_mb, " MB", at_most=0.56)
    report("the recorder's peak heap", usual.heap_mb, " MB", at_most=200)
    whole = 100 - 100 * counts["truncated"] / counts["stacks"]
    report("its stacks that reach a root", whole, "%", at_least=99.5)


def width() -> None:
    """Each stage has one thread, so the slowest sets the limit on a machine with CPUs to spare."""

    def play(cpus: int) -> list[float]:
        return list(map(float, run([HELPERS / "width", cpus, 2, "profile.pb.gz"]).output.split()))

    stages = list(map(statistics.median, zip(*(play(64)[:3] for _ in range(min(ROUNDS, 3))))))
    each = "µs a sample: draining {:.2f}, tracking {:.2f}, building {:.2f}".format(*stages)
    report("busy CPUs that it keeps up with at 1 kHz", 1000 / max(stages), "", None, 256, each)
    for cpus in (256, 2048):
        played_samples = 1000 * play(cpus)[3]
        counts = tallies()
        skipped = 100 * counts.get("skipped", 0) / played_samples
        rate = f"{skipped:.0f}% skipped, with every stage on this machine's {os.cpu_count()} CPUs"
        report(f"samples lost of {cpus} CPUs", counts.get("lost", 0), "", at_most=0, peers=rate)


def main() -> None:
    short_run()
    sample_cost()
    slowdown(1000, 1.02)
    slowdown(10000, 1.11)
    crowd()
    width()
    report("warm unwinding, a frame", printed_by(HELPERS / "unwind_speed")(), " ns", at_most=30)
    report("recorder's CPU for one busy thread at 1 kHz", 100 * recorder_share(), "%", at_most=3)
    ten_seconds()
