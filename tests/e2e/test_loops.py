"""The instruction mix of hot loops, and which of them vectors could run."""

import re

import pytest
from harness import WORKLOADS

NAMES = r"(?:sum|independent|recurrence|scattered|branching|in_memory|vectorized)_\w+"


def check_shapes(box, workload):
    loops = {}
    for loop in box.json("list", f"^{NAMES}$")["loops"]:
        loops.setdefault(loop["name"], loop)
    assert loops.keys() == set(re.findall(rf"\b{NAMES}", (WORKLOADS / workload).read_text()))
    for name, loop in loops.items():
        assert name.replace("_", "-").startswith(loop["shape"]), loop
        assert (loop["vector_bits"] >= 128) == name.startswith("vectorized")
    return loops


@pytest.mark.parametrize("flags", [["-O1"], ["-march=native", "-fno-tree-vectorize"]])
def test_shapes_in_c(box, flags):
    box.record(box.compile("loops.c", "-fopenmp-simd", *flags))
    loops = check_shapes(box, "loops.c")
    assert loops["sum_of_inverses"]["mix"]["divisions"] == 1
    update = loops["independent_update"]["mix"]
    assert (update["loads"], update["stores"], update["vector_arithmetic"]) == (2, 1, 0)
    bits = box.info()["facts"]["vector_bits"]
    assert bits in ("128", "256", "512")
    for view, place in ("list", r"line \d+"), ("disasm", "[0-9a-f]+-[0-9a-f]+"):
        assert re.search(
            rf"The loop at {place} takes .* scalar arithmetic \d+%, loads \d+%; no vectors, "
            rf"where the CPU has {bits} bits. Each iteration needs",
            box.auger(view, "recurrence_horner").stdout,
        )


@pytest.mark.slow
def test_shapes_in_julia(box, julia):
    box.record(julia, box.copy("loops.jl"))
    loops = check_shapes(box, "loops.jl")
    assert loops["scattered_lookup"]["mix"]["bounds_checks"] > 0
    assert loops["vectorized_sum"]["mix"]["bounds_checks"] == 0
    assert box.json("explain", "--focus", "^recurrence")["findings"] == []
