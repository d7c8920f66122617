"""A thread that spins is not computing, even in a library with no symbols."""

import pytest
from traces import read_traces, total


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_spinning_at_an_openmp_barrier_is_spin(box, compiler):
    program = box.compile("lopsided.c", "-fopenmp", compiler=compiler)
    spin_always = {"OMP_WAIT_POLICY": "active", "KMP_USE_YIELD": "0"}
    computing, whole = map(float, box.record(program, env=spin_always).stdout.split())
    traces = read_traces(box)
    spinning = [trace for trace in traces if trace.labels["category"] == "spin"]
    assert total(spinning, "compute") == 0
    assert total(spinning) > 0.8 * (whole - computing) * 1e9
    users = [trace for trace in traces if trace.labels["category"] == "user"]
    assert total(users) < 1.15 * total(users, "compute")
    slowest = box.auger("ranks").stdout.splitlines()[0]
    assert float(slowest.rpartition("(")[2].rstrip("%).")) == pytest.approx(49, abs=4), slowest
