"""Objects that a real JIT for AArch64 links and publishes: two engines of LLVM 14's lli."""

import re

import pytest
from aarch64 import succeeded
from harness import assert_share
from locations import read_chains
from traces import read_traces, total

pytestmark = pytest.mark.timeout(900)

ENGINES = ["mcjit", "orc"]
SECONDS = 0.3


@pytest.fixture(scope="module")
def runs(guest):
    flags = ["--target=aarch64-linux-gnu", "-mbranch-protection=standard", "-S", "-emit-llvm"]
    guest.compile("split.c", *flags, name="split.ll", compiler="clang")
    # On one CPU, since each stands still on the clock during the other's turn.
    line = "taskset 1 auger record -o {0}.pb.gz -- lli-14 --jit-kind={0} split.ll {1}"
    return guest.batch({engine: line.format(engine, SECONDS) for engine in ENGINES})


@pytest.fixture(params=ENGINES)
def profile(request, runs):
    assert succeeded(runs[request.param]).stdout == "split done\n"
    return f"{request.param}.pb.gz"


def test_the_split_has_names_and_whole_stacks(guest, profile):
    traces = read_traces(guest, path=profile)
    heavy, light = total(traces, "heavy"), total(traces, "light")
    assert heavy + light == pytest.approx(SECONDS * 1e9, rel=0.1)
    assert_share(heavy, heavy + light, 0.75, (heavy + light) / 1e6)
    assert total(traces, "heavy", "main", "_start") >= 0.995 * heavy
    assert not [frame for trace in traces for frame in trace.frames if frame.startswith("$")]


def test_lines_and_inlined_calls_are_relocated(guest, profile):
    source = (guest.dir / "split.c").read_text().splitlines()
    chains = [chain for chain in read_chains(guest, profile) if chain[-1].name == "light"]
    assert ["burn_steps", "burn_seconds", "light"] in [[f.name for f in chain] for chain in chains]
    sampled = {chain[-1] for chain in chains if len(chain) > 1}
    assert {source[frame.line - 1].strip() for frame in sampled} == {"burn_seconds(seconds);"}


def test_calls_through_the_linkers_stubs_are_named(guest, profile):
    code = guest.auger("disasm", "^heavy$", profile).stdout
    assert set(re.findall(r"\bbl 0x\w+(.*)", code)) == {" <clock_gettime>"}
    assert "paciasp" in code
