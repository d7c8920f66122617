"""Heap profiles of real Julia, against what @allocated says."""

import pytest
from harness import JULIA_VERSIONS, QUICK_START, WORKLOADS, julia_path
from heap_support import sites
from pytest import approx

MB = 1_000_000
# Each site then has over 2,400 samples, and 10% is five standard errors.
FLAGS = ["--heap=32768"]


class Recording:
    def __init__(self, box, version):
        self.box, self.version, self.file = box, version, f"julia-{version}.pb.gz"
        box.compile("heap_library.c", "-shared", "-fPIC", name="libleaky.so")
        command = [julia_path(version), "-t2", box.copy("heap_julia.jl")]
        result = box.record(*command, flags=[*FLAGS, "-o", self.file])
        self.summary = " ".join(result.stderr.split())
        self.allocated = {name: int(n) for name, n in map(str.split, result.stdout.splitlines())}

    def sites(self, metric, *arguments, column="cum"):
        return sites(self.box, metric, *arguments, self.file, column=column)

    def types(self, function):
        chosen = ["--tag", "type=.", "--focus", f"^{function}$"]
        return self.sites("alloc_space", "--type-frames", *chosen, column="flat")


@pytest.fixture(scope="module", params=JULIA_VERSIONS)
def run(request, module_box):
    return Recording(module_box, request.param)


def test_bytes_agree_with_allocated(run):
    # What the compiler takes from malloc has no type, and @allocated leaves it out.
    found = run.sites("alloc_space", "--tag", "type=.")
    assert {name: found[name] for name in run.allocated} == approx(run.allocated, rel=0.1)


def test_objects_are_counted_once(run):
    found = run.sites("alloc_objects")
    assert found["structs"] == approx(2_500_000, rel=0.1)
    assert found["boxes"] == approx(5_000_000, rel=0.1)
    assert run.sites("alloc_space", "--tag", "type=.")["large_arrays"] == approx(80 * MB, rel=0.01)


def test_types_are_named(run):
    old = run.version == "1.10"
    expected = {
        "structs": "Particle{Float64}",
        "boxes": "Int64",
        "strings": "String",
        "tuples": "NamedTuple{(:a, :b, :d), Tuple{Int64, Val{:c}, Tuple{Float64, Char}}}",
        "small_arrays": "Vector{Float64}" if old else "Memory{Float64}",
        "medium_arrays": "Vector{Int32}" if old else "Memory{Int32}",
        "large_arrays": "Matrix{Int64}" if old else "Memory{Int64}",
        "last_of_its_thread": "Vector{Float32}" if old else "Memory{Float32}",
        "with_finalizers": "Vector{UInt16}" if old else "Memory{UInt16}",
        "pushes": "Buffer" if old else "Memory{Int16}",
    }
    for function, name in expected.items():
        types = run.types(function)
        share = sum(size for frame, size in types.items() if name in frame) / sum(types.values())
        assert share > 0.8, (function, types)


def test_allocations_have_their_source_line(run):
    lines = (WORKLOADS / "heap_julia.jl").read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if "the line of the structs" in text)
    rows = run.box.table("top", "--metric", "alloc_space", "--lines", run.file)
    found = {int(row["line"]): int(row["cum"]) for row in rows if row["name"] == "structs"}
    assert found[line] == approx(80 * MB, rel=0.1)


def test_a_leak_in_c_shows_under_its_julia_caller(run):
    held = run.sites("inuse_space", "--focus", "library_leaks")
    assert held["library_leaks"] == held["leaks_in_c"] == 50 * MB


def test_the_summary_names_the_users_code(run):
    assert "with_finalizers heap_julia.jl:" in run.summary.split("Peak:")[1]


def test_dropped_objects_are_not_in_use(run):
    assert run.sites("inuse_space", "--tag", "type=Particle").get("structs", 0) < MB


def test_sampling_can_be_switched_on_in_a_running_julia(box, julia):
    script, agent = box.copy("heap_julia_late.jl"), box.program.parent / "libauger-agent.so"
    said = box.record("env", "-u", "LD_PRELOAD", julia, script, agent, flags=FLAGS).stderr
    found = sites(box, "alloc_space", column="cum")
    assert found["during"] == approx(2 * 120 * MB, rel=0.05)
    assert "before" not in found and "after" not in found
    assert "only Julia's GC objects" in " ".join(said.split())
    assert "leave out what Julia allocated before" in " ".join(said.split())


@pytest.mark.slow
def test_julias_own_allocation_profiler_still_works(box, julia):
    script = """using Profile
        const SINK = Ref{Any}()
        @noinline refs(n) = for i in 1:n SINK[] = Ref(Int16(1)) end
        @noinline afterwards(n) = for i in 1:n SINK[] = Ref(Int32(1)) end
        refs(1)
        Profile.Allocs.@profile sample_rate=1 refs(1000)
        afterwards(5_000_000)
        print(length(Profile.Allocs.fetch().allocs))"""
    assert 1000 <= int(box.record(julia, "-e", script, flags=FLAGS).stdout) < 1100
    assert sites(box, "alloc_objects", column="cum")["afterwards"] == approx(5e6, rel=0.1)


@pytest.mark.slow
def test_workers_are_recorded(box, julia):
    script = """using Distributed
        addprocs(1)
        @everywhere @noinline function on_worker()
            ccall(:getpid, Cint, ()) # so that it is compiled
            return length(Base.inferencebarrier(zeros(Int16, 10^8)))
        end
        remotecall_fetch(on_worker, 2)"""
    box.record(julia, *QUICK_START, "-e", script, flags=["--heap"])
    found = sites(box, "alloc_space", "--tag", r"type=(Vector|Memory)\{Int16\}", column="cum")
    assert found["on_worker"] == approx(200 * MB, rel=0.01)


@pytest.mark.slow
def test_the_summary_looks_past_containers_and_shows_no_made_up_line(box):
    script = """@noinline arrays(n) = sum(sum(zeros(100_000)) for _ in 1:n)
        arrays(100)
        const kept = zeros(10^7)"""
    said = box.record(julia_path("1.12"), box.write("s.jl", script), flags=["--heap"]).stderr
    assert said.split("Held at exit")[1].splitlines()[1].endswith(" s.jl:3")
    assert any(
        line.split()[-2:] == ["arrays", "s.jl:1"]
        for line in said.split("Allocated")[1].splitlines()
    )
    assert "4294967295" not in said


def test_an_unknown_julia_is_named_and_native_allocations_go_on(box):
    name = "libjulia-internal.so.1.99"
    library = box.compile("heap_library.c", "-shared", "-fPIC", name=name)
    said = box.record(box.compile("heap_opener.c"), library, flags=["--heap=1"]).stderr
    assert f"its Julia ({name}) are not recognised" in " ".join(said.split())
    assert sites(box, "inuse_space")["library_leaks"] == 12345
