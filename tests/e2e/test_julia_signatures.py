"""Signatures under a launch and after an attach, and a Julia that is not understood."""

from functools import partial

import pytest
from harness import julia_path, running
from julia_package import julia_without
from locations import line_of, places, read_chains
from test_attach import record_work
from traces import read_traces, total, whole_share

pytestmark = pytest.mark.slow
line = partial(line_of, "signatures.jl")
KERNELS = {f"kernel(::Vector{{{item}}}, ::Int64)" for item in ("Float64", "Float32", "ComplexF64")}
CLOSURE = f"closure@signatures.jl:{line('closure')}"


@pytest.fixture(scope="module")
def launched(module_box, julia):
    module_box.record(julia, module_box.copy("signatures.jl"))
    return module_box


def compiled_rows(box, *flags):
    return box.top("--no-inlines", *flags, column="cum")


def check_signatures(box):
    rows = compiled_rows(box, "--signatures")
    assert {name for name in rows if name.startswith("kernel")} == KERNELS
    assert sum(rows[name] for name in KERNELS) == compiled_rows(box)["kernel"]
    assert rows["solve!(::Vector{Float32}; tol::Float64)"] > 0
    assert rows[f"{CLOSURE}(::Float64) in holder"] > 0
    assert rows["exec_options(::Base.JLOptions)"] > 0, "it is in the system image"


def test_each_specialization_has_a_row(launched):
    check_signatures(launched)
    plain = launched.top(column="cum")
    assert {"kernel", "solve!", CLOSURE, "threaded"} <= set(plain)
    assert not [name for name in plain if "(::" in name]


def test_a_bare_name_takes_all_specializations_and_a_signature_one(launched):
    focused = compiled_rows(launched, "--signatures", "--focus", "^kernel$")
    assert set(focused) >= KERNELS
    one = compiled_rows(launched, "--signatures", "--focus", r"kernel\(::Vector\{Float32")
    assert len(KERNELS & set(one)) == 1
    assert (
        "kernel(::Vector{Float32}"
        in launched.auger("export", "--format", "folded", "--signatures").stdout
    )


def test_a_timed_statement_keeps_its_own_line(launched):
    timed = [place for place in places(read_chains(launched)) if "@time" in str(place)]
    lines = {number for place in timed for name, number in place if name == "top-level scope"}
    assert lines == {line("timed")}


def test_a_generator_of_code_is_named_after_its_function(launched):
    traces = read_traces(launched)
    assert total(traces, "@generated generated", "kernel") > 0.01e9


def test_an_unprepared_julia_has_names_lines_and_whole_stacks(box, julia):
    with running(box, julia, box.copy("signatures.jl"), "wait") as target:
        record_work(box, target)
    traces = read_traces(box)
    assert total(traces, "[unknown]") <= 0.01 * total(traces) and whole_share(traces) > 0.99
    assert total(traces, "kernel") > 0.5 * total(traces)
    assert any(("kernel", line("division")) in place for place in places(read_chains(box)))
    check_signatures(box)
    assert "div" in box.auger("disasm", "^kernel$").stdout


def test_a_julia_that_is_not_understood_keeps_its_names_and_warns_once(box):
    julia = julia_without(box, julia_path("1.10"), "_ZL13DebugRegistry", "libjulia-codegen")
    box.record(julia, box.copy("signatures.jl"))
    (warning,) = box.info()["warnings"]
    assert "cannot read the methods" in warning
    rows = compiled_rows(box, "--signatures")
    assert rows["kernel"] > 0.05e9 and not KERNELS & set(rows)
