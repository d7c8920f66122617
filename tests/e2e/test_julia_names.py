"""Julia's names, files and categories, on each version."""

import re
from functools import partial
from pathlib import Path

import pytest
from locations import line_of, places, read_chains
from traces import read_traces, total

line = partial(line_of, "julia_names.jl")


@pytest.fixture(scope="module")
def recorded(module_box, julia):
    module_box.record(julia, module_box.copy("julia_names.jl"))
    return module_box


@pytest.fixture(scope="module")
def chains(recorded):
    return read_chains(recorded)


@pytest.fixture(scope="module")
def traces(recorded):
    return read_traces(recorded)


def own_frames(chains):
    return {frame for chain in chains for frame in chain if frame.file.endswith("julia_names.jl")}


def test_three_levels_of_inlining_just_before_exit(chains):
    wanted = (
        ("innermost", line("innermost")),
        ("middle", line("middle")),
        ("outer", line("outer")),
        ("chain!", line("loop")),
    )
    assert wanted in {place[-4:] for place in places(chains)}


def test_each_method_has_one_name_and_first_line(chains):
    starts = {}
    for frame in own_frames(chains):
        starts.setdefault(frame.name, set()).add(frame.start_line)
    assert starts["area"] == {line("area of a float"), line("area of an integer")}
    for name in ["chain!", "middle", "keywords", "vectorized", "threaded", "both_ways"]:
        assert starts[name] == {line(name)}
    assert starts[f"closure@julia_names.jl:{line('closure')}"] == {line("closure")}


def test_the_body_of_a_macro_call_belongs_to_its_function(chains):
    lines = {(frame.name, frame.line) for frame in own_frames(chains)}
    assert {("vectorized", line("vector body")), ("threaded", line("thread body"))} <= lines
    assert all([frame.name for frame in chain].count("vectorized") <= 1 for chain in chains)
    # The function `compile` does run, but only while the macro is expanded.
    looping = [chain for chain in chains if any(frame.name == "vectorized" for frame in chain)]
    names = {frame.name for chain in looping for frame in chain}
    assert "/" in names and "compile" not in names


def test_no_name_has_a_counter_or_an_escape(chains):
    names = {frame.name for chain in chains for frame in chain}
    generated = re.compile(r"(julia|japi\d|jfptr|jlplt|j)_.*_\d+$|.*(NOT|YY)\.|#|.*;$|macro exp")
    # PCRE's functions end in _8 by themselves.
    assert [name for name in names if generated.match(re.sub(r"(pcre2_\w+)_8$", r"\1", name))] == []


def test_a_generator_has_a_plain_name_and_no_false_place(recorded):
    rows = recorded.table("top", "--lines", "--show-from", "^generating$")
    assert "sin" in {row["name"] for row in rows}
    assert [row for row in rows if row["file"] == "none" or int(row["line"] or 0) > 10**6] == []


def test_files_of_base_and_the_standard_library_exist(chains, julia):
    files = {frame.file for chain in chains for frame in chain if frame.file.endswith(".jl")}
    assert str(Path(julia).resolve().parents[1] / "share/julia/base/float.jl") in files
    assert any(file.endswith("LinearAlgebra/src/matmul.jl") for file in files)
    assert [file for file in files if not Path(file).exists()] == []


def test_views_fold_the_runtime_and_keep_blas(recorded):
    folded, native = recorded.top(column="cum"), recorded.top("--native", column="cum")
    assert any(name.startswith("dgemm_kernel") for name in folded)
    assert "jfptr_chain!" in native
    assert "jfptr_chain!" not in folded
    assert "ijl_apply_generic" in recorded.top("--native", "--focus", "^dynamic$")
    assert "ijl_apply_generic" not in recorded.top("--focus", "^dynamic$")


def test_categories(traces):
    # Page faults have the stack that caused them, and a category of their own.
    traces = [trace for trace in traces if trace.frames[0] != "[kernel]"]

    def share(category, *through):
        inside = [trace for trace in traces if trace.labels["category"] == category]
        return total(inside, *through) / total(traces, *through)

    assert share("user", "chain!") == 1
    assert share("user", "gemm!", "dgemm_64_") == 1
    assert share("dispatch", "dynamic") > 0.25


def test_the_file_holds_the_code_and_the_source(recorded):
    (recorded.dir / "julia_names.jl").unlink()
    assert "sqrt(x) / (x + 1.5)" in recorded.auger("list", "^innermost$").stdout
    assert "sqrtsd" in recorded.auger("disasm", "^chain!$").stdout


@pytest.mark.slow
def test_compile_and_gc_totals_agree_with_time(box, julia):
    output = box.record(julia, "--gcthreads=1", box.copy("timed.jl")).stdout
    traces = read_traces(box)
    for row, category in zip(output.splitlines(), ["compile", "gc"], strict=True):
        work, *numbers = row.split()
        compile_ns, gc_ns, cpu_ns, wall_ns = map(int, numbers)
        # Julia's timers count wall time, and its compile time includes the collections within.
        expected = (compile_ns if category == "compile" else gc_ns) * cpu_ns / wall_ns
        counted = {category, "gc"}
        inside = [trace for trace in traces if trace.labels["category"] in counted]
        # On a busy machine the compiler's deepest stacks may lose their root.
        found = total(inside, work) + (category == "compile") * total(inside, "[truncated]")
        assert expected > 0.05e9
        assert found == pytest.approx(expected, rel=0.1 if wall_ns < 1.1 * cpu_ns else 0.35)
