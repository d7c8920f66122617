"""Whether `auger explain` finds each planted fault, and its advice saves what it promised.

`LANGUAGES=C,1.10` chooses among C and the Julias, and `CODES=garbage,leak` among the codes.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from measure import AUGER, ROOT, TOOLS, report, run

sys.path.append(str(ROOT / "tests" / "e2e"))
from faults import OPTIONS, WORKLOADS, is_planted, phase, planted_lines

SCALE = 1
ENV = {"UCX_TLS": "self,sm", "UCX_NET_DEVICES": "lo", "OMP_WAIT_POLICY": "passive"}


@dataclass
class Case:
    language: str
    workload: str
    code: str

    def command(self, twin: str) -> list[object]:
        if self.workload == "faults.c":
            return ["./faults", self.code, twin, SCALE]
        if self.workload == "faults_mpi.c":
            return ["mpirun.mpich", "-iface", "lo", "-n", 2, "./faults_mpi", self.code, twin, SCALE]
        julia = TOOLS / f"julia-{self.language}" / "bin" / "julia"
        parallel = "-t2" if self.workload == "faults.jl" else "-p1"
        # A leak must be large beside the garbage that Julia lets pile up in its twin.
        scale = 4 * SCALE if self.code == "leak" else SCALE
        return [julia, parallel, WORKLOADS / self.workload, scale, phase(twin, self.code)]


@dataclass
class Outcome:
    findings: list[dict[str, Any]]
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def cases() -> Iterator[Case]:
    for language in os.environ.get("LANGUAGES", "C,1.10,1.12").split(","):
        is_c = language == "C"
        for workload in (
            ("faults.c", "faults_mpi.c") if is_c else ("faults.jl", "faults_workers.jl")
        ):
            for code in planted_lines(workload):
                if code in os.environ.get("CODES", code).split(","):
                    yield Case(language, workload, code)


def view(*arguments: str) -> dict[str, Any]:
    return json.loads(run([AUGER, *arguments, "--format", "json"]).output)


def measure(case: Case, twin: str) -> Outcome:
    record = [AUGER, "record", "--quiet", *OPTIONS.get(case.code, []), "--", "taskset", "-c", "0,1"]
    ran = run([*record, *case.command(twin)], ENV)
    # A Julia workload times itself, to leave its start out.
    seconds = float(ran.output.split()[-1]) if ran.output else ran.seconds
    peaks = [process["peak"]["resident"] for process in view("memory")["processes"]]
    cpu_seconds = view("top", "--metric", "cpu")["total"] / 1e9
    return Outcome(view("explain")["findings"], seconds, cpu_seconds, max(peaks, default=0))


def promised_and_saved(planted: Outcome, mended: Outcome) -> tuple[float, float, str]:
    finding = planted.findings[0]
    promised = finding["value"] * finding["saving"] / finding["share"]
    if finding["unit"] == "bytes":
        return promised / 2**20, (planted.peak_bytes - mended.peak_bytes) / 2**20, "MiB"
    if finding["share_of"] == "CPU time":
        return promised / 1e9, planted.cpu_seconds - mended.cpu_seconds, "s of CPU"
    # Several tasks or threads wait at once, so their share is one of the elapsed time.
    is_elapsed = finding["share_of"].startswith("the run")
    seconds = promised / 1e9 if is_elapsed else finding["saving"] * planted.seconds
    return seconds, planted.seconds - mended.seconds, "s"


def main() -> None:
    flags = ["-O2", "-g", "-D_GNU_SOURCE"]
    run(["gcc", *flags, "-fopenmp", WORKLOADS / "faults.c", "-o", "faults"])
    run(["mpicc.mpich", *flags, WORKLOADS / "faults_mpi.c", "-o", "faults_mpi"])
    found, clean = [], []
    for case in cases():
        planted, mended = measure(case, "planted"), measure(case, "mended")
        name = f"{case.code} ({case.language})"
        found.append(
            any(is_planted(first, case.code, case.workload) for first in planted.findings[:1])
        )
        clean.append(not mended.findings)
        for twin, outcome, is_right in ("fault", planted, found[-1]), ("twin", mended, clean[-1]):
            if not is_right:
                places = [f"{each['code']} at line {each['line']}" for each in outcome.findings]
                print(f"{name}: the {twin} has {', '.join(places) or 'no finding'}", flush=True)
        if found[-1]:
            promised, saved, unit = promised_and_saved(planted, mended)
            factor = max(saved / promised, promised / saved) if saved > 0 else float("inf")
            amounts = f"promised {promised:.3g}, saved {saved:.3g} {unit}"
            report(f"{name}: promise and saving differ by", factor, "×", at_most=2, peers=amounts)
    report("Faults that are the first finding, on their line", sum(found), "", at_least=len(found))
    report("Mended twins without a finding", sum(clean), "", at_least=len(clean))
