"""Each planted fault is the first finding, on its line, and its mended twin has none."""

import re

import pytest
from faults import OPTIONS, is_planted, phase, planted_lines
from harness import julia_path, need

pytestmark = pytest.mark.slow

# The other codes are tested in C. The benchmark runs each in both Julias, in a process of its own.
JULIA_CODES = [
    "dynamic-dispatch",
    "compilation",
    "garbage",
    "lock-contention",
    "gc-stall",
    "bottleneck-stage",
    "serial-section",
    "imbalance",
    "scalar-loop",
    "deadlock",
]


def check_planted(box, code, workload, *filters):
    findings = box.json("explain", *filters)["findings"]
    assert findings and is_planted(findings[0], code, workload), findings
    assert findings[0]["value"] > 0 and 0.1 < findings[0]["share"] <= 1
    # Its effects, such as boxing or a lock's system calls, are not told again.
    assert [finding["code"] for finding in findings] == [code]
    shown = box.run("sh", "-c", findings[0]["command"]).stdout
    assert findings[0]["function"] in shown or findings[0]["evidence"]["kind"] != "source"
    return findings[0]


def check_mended(box, *filters):
    assert box.json("explain", *filters)["findings"] == []
    assert "nothing stands out" in box.auger("explain", *filters).stdout


@pytest.fixture(scope="module")
def native(module_box):
    return module_box.compile("faults.c", "-fopenmp")


@pytest.mark.parametrize("code", planted_lines("faults.c"))
def test_a_fault_in_c(module_box, native, code):
    box = module_box
    # The twins are sized for two CPUs. Idle OpenMP threads would spin for as long as others run.
    options = {"flags": OPTIONS.get(code, []), "env": {"OMP_WAIT_POLICY": "passive"}}
    summary = box.record("taskset", "-c", "0,1", native, code, "planted", **options).stderr
    finding = check_planted(box, code, "faults.c")
    assert re.search(rf" {code} +faults.c:{finding['line']} in ", summary)
    summary = box.record("taskset", "-c", "0,1", native, code, "mended", **options).stderr
    check_mended(box)
    assert "auger explain" not in summary


@pytest.mark.parametrize("code", planted_lines("faults_mpi.c"))
def test_a_fault_in_mpi(box, code):
    program = box.compile("faults_mpi.c", compiler="mpicc.mpich")
    launcher = [need("mpirun.mpich"), "-iface", "lo", "-n", "2", program, code]
    env = {"UCX_TLS": "self,sm", "UCX_NET_DEVICES": "lo"}
    box.record(*launcher, "planted", env=env)
    assert check_planted(box, code, "faults_mpi.c")["evidence"]["kind"] == "ranks"
    box.record(*launcher, "mended", env=env)
    check_mended(box)


@pytest.fixture(scope="module")
def julia_phases(module_box):
    phases = [phase(twin, code) for code in JULIA_CODES for twin in ("mended", "planted")]
    command = [julia_path("1.12"), "-t2", module_box.copy("faults.jl"), 1, *phases]
    module_box.record(*command, flags=["--wall", "-o", "julia.pb.gz"])
    return "julia.pb.gz"


@pytest.mark.parametrize("code", JULIA_CODES)
def test_a_fault_in_julia(module_box, julia_phases, code):
    planted, mended = (f"--focus=^{phase(twin, code)}$" for twin in ("planted", "mended"))
    finding = check_planted(module_box, code, "faults.jl", planted, julia_phases)
    check_mended(module_box, mended, julia_phases)
    advice = {"garbage": "@views", "gc-stall": "GC.safepoint()", "scalar-loop": "@simd"}
    assert advice.get(code, "") in finding["advice"]


def test_starting_julia_is_no_finding(box, julia):
    script = 'using LinearAlgebra, Printf\n@printf("%.1f\\n", norm([3.0, 4.0]))\n'
    box.record(julia, box.write("hello.jl", script))
    check_mended(box)
