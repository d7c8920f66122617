"""True answers for Julia: whole stacks, BLAS callers, workers, and an undisturbed program."""

import pytest
from harness import QUICK_START, assert_share, julia_path
from traces import read_traces, total, whole_share

pytestmark = pytest.mark.slow


def test_a_script_that_compiles_allocates_and_calls_blas(box, julia, engine):
    tree = box.compile("tree.c", "-ldl")
    result = box.record(tree, "run", julia, "-t2", box.copy("mixed.jl"), flags=engine)
    answer, cpu_seconds = result.stdout.split()
    assert answer == "64000.0"
    assert list(box.tmp.iterdir()) == []
    assert [path.name for path in box.home.iterdir()] == []
    traces, counts = read_traces(box), read_traces(box, "samples")
    assert whole_share(traces) >= 0.995
    assert total(traces) / 1e9 == pytest.approx(float(cpu_seconds), rel=0.05)
    in_blas = total(traces, "multiply!")
    assert_share(total(traces, "multiply!", "often"), in_blas, 0.75, total(counts, "multiply!"))
    assert total(traces, "multiply!", "often") + total(traces, "multiply!", "seldom") == in_blas
    assert total(traces, "in_task", "start_task") >= 0.99 * total(traces, "in_task") > 0


def test_two_workers_read_three_to_one(box, julia, engine):
    command = [julia, *QUICK_START, box.copy("workers.jl")]
    heavy, light = box.record(*command, flags=engine).stdout.split()
    traces = [trace for trace in read_traces(box) if "crunch" in trace.frames]
    by_pid = {
        pid: sum(trace.value for trace in traces if trace.labels["pid"] == pid)
        for pid in (heavy, light)
    }
    assert {(trace.labels["pid"], trace.labels["rank"]) for trace in traces} == {
        (heavy, "2"),
        (light, "3"),
    }
    assert sum(by_pid.values()) == total(traces)
    assert_share(by_pid[heavy], total(traces), 0.75, 400)


def test_threads_that_load_compile_throw_and_collect_at_10_khz(box, julia, engine):
    result = box.record(julia, "-t4", box.copy("hostile.jl"), flags=[*engine, "--rate", "10000"])
    assert result.stdout == "[20000, 1890, 20893, 16000]\n"
    assert total(read_traces(box), "throw_many") > 0


def test_precompile_workers_are_followed(box, engine):
    (box.dir / "Slow" / "src").mkdir(parents=True)
    box.write(
        "Slow/src/Slow.jl",
        "module Slow\n"
        "@noinline at_precompile(n) = sum(sqrt, 1:n)\n"
        "const value = at_precompile(300_000_000)\n"
        "end\n",
    )
    script = 'push!(LOAD_PATH, "."); using Slow; print(getpid())'
    master = box.record(julia_path("1.10"), "-e", script, flags=engine).stdout
    traces = [trace for trace in read_traces(box) if "at_precompile" in trace.frames]
    assert total(traces) > 5e7
    assert master not in {trace.labels["pid"] for trace in traces}


def test_compilation_is_charged_to_the_statement_that_caused_it(box, julia):
    summary = box.record(julia, box.copy("statements.jl")).stderr
    assert "processes" not in summary
    rows = box.table("top", "--lines", "--tag", "category=compile")
    by_line = {
        int(row["line"]): int(row["cum"])
        for row in rows
        if row["name"] == "top-level scope" and row["file"].endswith("statements.jl")
    }
    compiling = sum(int(row["flat"]) for row in rows)
    assert min(by_line[4], by_line[6]) > 0.15 * compiling
    assert by_line[4] + by_line[6] > 0.6 * compiling
    assert by_line.keys() <= {4, 5, 6, 7}
    assert all(trace.frames.count("top-level scope") <= 1 for trace in read_traces(box))
    assert "sqrt" in box.auger("disasm", "top-level|_mapreduce|mapreduce_impl").stdout
