"""What recording CPU time costs, beside Julia's @profile and perf."""

from __future__ import annotations

import json
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from measure import AUGER, HELPERS, JULIA, WORKLOADS, paired_ratios, report, run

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
    bare = printed_by(*perf(4000), "./gaps")
    ratios = paired_ratios(
        bare,
        {
            "auger": printed_by(*auger(4000), "./gaps"),
            "perf with a 32 KB copy": printed_by(*perf(4000, "--call-graph=dwarf,32768"), "./gaps"),
        },
    )
    ours, peers = ratios.pop("auger"), f"{listed(ratios)}; bare interrupt {bare():.2f} µs"
    report("one sample, 24 KB deep, over a bare interrupt", ours, "×", at_most=1.6, peers=peers)


def slowdown(rate: int, target: float) -> None:
    lost = []

    def recorded() -> float:
        seconds = printed_by(*auger(rate), *KERNEL)()
        lost.append(tallies().get("lost", 0))
        return seconds

    ratios = paired_ratios(
        printed_by(*KERNEL),
        {
            "auger": recorded,
            "@profile": printed_by(*KERNEL, rate),
            "perf fp": printed_by(*perf(rate, "-g"), *KERNEL),
            "perf dwarf": printed_by(*perf(rate, "--call-graph=dwarf,65528"), *KERNEL),
        },
    )
    ours = ratios.pop("auger")
    report(f"slowdown at {rate} Hz", ours, "×", at_most=target, peers=listed(ratios))
    report(f"samples lost at {rate} Hz, in {len(lost)} runs", sum(lost), "", at_most=0)


def crowd() -> None:
    run(["gcc", "-O2", "-pthread", WORKLOADS / "crowd.c", "-o", "crowd"])

    def lost_by_auger() -> float:
        run([*auger(1000), "./crowd"])
        counts = tallies()
        return 100 * counts.get("lost", 0) / (counts.get("lost", 0) + counts["stacks"])

    def lost_by_perf() -> float:
        run([*perf(1000, "--call-graph=dwarf,65528", "--mmap-pages=4M"), "./crowd"])
        counts = dict(
            re.findall(r"(\w+) events: *(\d+)", run(["perf", "report", "--stats"]).output)
        )
        lost = int(counts.get("LOST_SAMPLES", 0))
        return 100 * lost / (lost + int(counts["SAMPLE"]))

    ours, theirs = map(
        statistics.median, zip(*((lost_by_auger(), lost_by_perf()) for _ in range(5)))
    )
    peers = f"perf dwarf {theirs:.0f}%"
    report("samples lost among 200 running threads", ours, "%", at_most=0, peers=peers)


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
        time.sleep(3)
        share = (own_cpu_seconds(recorder.pid) - before) / 3
        recorder.terminate()
    return share


def whole_run(program: Path = AUGER) -> tuple[float, float, float]:
    """Seconds from exit to finished file, the file's MB, and the recorder's peak heap in MB."""
    script = f"{JULIA} {WORKLOADS / 'varied.jl'} && date +%s.%N"
    command = [str(word) for word in [*auger(1000, program), "sh", "-c", script]]
    peak_kb = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as recorder:
        while recorder.poll() is None:
            heap = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())
            peak_kb = max(peak_kb, int(heap[1]) if heap else 0)
            time.sleep(0.005)
        finishing = time.time() - float(recorder.stdout.read())
    return finishing, Path("profile.pb.gz").stat().st_size / 1e6, peak_kb * 1024 / 1e6


def ten_seconds() -> None:
    finishing, size, heap = map(statistics.median, zip(*(whole_run() for _ in range(3))))
    counts = tallies()
    run([*perf(1000, "--call-graph=dwarf,65528"), JULIA, WORKLOADS / "varied.jl"])
    peers = f"perf dwarf {Path('perf.data').stat().st_size / 1e6:.0f} MB"
    report("from exit to finished file, 10 s of Julia", finishing, " s", at_most=1)
    report("that file", size, " MB", at_most=1, peers=peers)
    report("the recorder's peak heap", heap, " MB", at_most=200)
    whole = 100 - 100 * counts["truncated"] / counts["stacks"]
    report("its stacks that reach a root", whole, "%", at_least=99.5)


def main() -> None:
    sample_cost()
    slowdown(1000, 1.02)
    slowdown(10000, 1.15)
    crowd()
    report("warm unwinding, a frame", printed_by(HELPERS / "unwind_speed")(), " ns", at_most=30)
    report("recorder's CPU for one busy thread at 1 kHz", 100 * recorder_share(), "%", at_most=3)
    ten_seconds()
