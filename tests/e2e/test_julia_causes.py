"""What Julia is compiling, dispatching to and loading, on one recording of each version."""

from collections import Counter, namedtuple

import pytest
from harness import give_to_user
from traces import read_traces, total

pytestmark = pytest.mark.slow
Recording = namedtuple("Recording", "box traces long_seconds")
LEAF = "11111111-1111-1111-1111-111111111111"
# Bare has no project, so nothing in its worker's command line names it.
PROJECTS = {
    "Leaf": f'uuid = "{LEAF}"',
    "Stem": f'uuid = "2{LEAF[1:]}"\n[deps]\nLeaf = "{LEAF}"',
    "Bare": None,
}
PACKAGE = """module {name}
{uses}
@noinline function start_{name}()
    now, deadline = Ref((0, 0)), 0.0
    while true
        ccall(:clock_gettime, Cint, (Cint, Ptr{{Cvoid}}), 3, now)
        seconds = sum(sqrt, 1:50_000) * 0 + now[][1] + now[][2] / 1e9
        deadline = deadline == 0 ? seconds + 0.04 : deadline
        seconds > deadline && break
    end
end
__init__() = start_{name}()
end
"""


def write_packages(box):
    for name, project in PROJECTS.items():
        (box.dir / name / "src").mkdir(parents=True)
        give_to_user(box.dir / name)
        uses = "using Leaf" if name == "Stem" else ""
        box.write(f"{name}/src/{name}.jl", PACKAGE.format(name=name, uses=uses))
        if project:
            box.write(f"{name}/Project.toml", f'name = "{name}"\n{project}\n')


@pytest.fixture(scope="module")
def recording(module_box, julia):
    box = module_box
    if not (box.dir / "Leaf").exists():
        write_packages(box)
    env = {"JULIA_LOAD_PATH": f"{box.dir}:@stdlib"}
    output = box.record(julia, box.copy("causes.jl"), env=env).stdout
    return Recording(box, read_traces(box), float(output))


def by_label(traces, key, *through, **labels):
    sums = Counter()
    for trace in traces:
        if labels.items() <= trace.labels.items() and set(through) <= set(trace.frames):
            sums[trace.labels.get(key)] += trace.value
    return sums


def assert_only(sums, wanted, least):
    """No label is wrong, and that share of the time has one."""
    assert set(sums) <= {wanted, None}, sums
    assert sums[wanted] >= least * sums.total() > 0, sums


def test_a_compilation_has_its_signature_and_its_time(recording):
    compiling = by_label(recording.traces, "compiling")
    assert compiling["long(::Float32)"] / 1e9 == pytest.approx(recording.long_seconds, rel=0.2)
    parts = recording.box.top("--tag", "compiling=^long", "--by", "detail")
    assert {"inference", "codegen", "llvm"} <= set(parts)
    for chain, argument in [(1, "Int64"), (2, "Int64"), (3, "Float64"), (4, "Float64")]:
        sums = by_label(recording.traces, "compiling", f"start_short{chain}", category="compile")
        assert_only(sums, f"short{chain}(::{argument})", 0.5)


def test_machine_code_for_a_top_level_loop_has_its_label(recording):
    # Julia 1.12 infers such a loop first, and makes its machine code at the call.
    sums = by_label(recording.traces, "compiling", category="compile", detail="llvm")
    assert sums["top-level scope"] > 10e6, sums


def test_each_sample_of_the_compiler_has_its_part(recording):
    sampled = [trace for trace in recording.traces if trace.frames[0] != "[kernel]"]
    details = by_label(sampled, "detail", category="compile")
    assert set(details) <= {"inference", "codegen", "llvm", "other"}
    assert details["other"] < 0.05 * details.total()
    elsewhere = [trace for trace in sampled if trace.labels["category"] in ("user", "dispatch")]
    assert total([trace for trace in elsewhere if "compiling" in trace.labels]) == 0


@pytest.mark.parametrize(
    ("caller", "callee", "least"),
    [
        ("by_name", "area", 0.9),
        ("by_keyword", "scaled", 0.9),
        ("by_type", "Shape1", 0.9),
        ("by_closure", "closure", 0.9),
        # Its first samples wait for a sighting that no collection came between.
        ("by_object", "Model", 0.01),
    ],
)
def test_dispatch_has_its_callee(recording, caller, callee, least):
    sums = by_label(recording.traces, "callee", caller, category="dispatch")
    assert_only(sums, callee, least)


def test_only_dispatch_has_a_callee_and_what_lacks_one_is_counted(recording):
    # Kernel time keeps the labels of the stack that caused it.
    sampled = [trace for trace in recording.traces if trace.frames[0] != "[kernel]"]
    assert {t.labels["category"] for t in sampled if "callee" in t.labels} == {"dispatch"}
    samples = read_traces(recording.box, "samples")
    lacking = by_label(samples, "callee", category="dispatch")[None]
    assert recording.box.info()["tallies"].get("no_callee", 0) == pytest.approx(lacking, abs=2)


def test_allocating_is_told_from_the_rest_of_the_runtime(recording):
    details = by_label(recording.traces, "detail", "allocate", category="runtime")
    assert details["alloc"] > 0.8 * details.total()


@pytest.mark.parametrize("package", PROJECTS)
def test_loading_and_precompiling_have_the_package(recording, package):
    starting = by_label(recording.traces, "package", f"start_{package}", process="julia")
    assert_only(starting, package, 0.9)
    assert by_label(recording.traces, "detail", f"start_{package}", category="user").keys() == {
        "load"
    }
    worker = by_label(recording.traces, "package", process=f"julia precompiling {package}")
    assert worker[package] > 0.5 * worker.total() and None not in worker


def test_a_worker_is_one_row_and_the_rest_has_no_package(recording):
    named = {t.labels["pid"] for t in recording.traces if "precompiling" in t.labels["process"]}
    unnamed = {t.labels["pid"] for t in recording.traces if t.labels["process"] == "julia"}
    assert len(named) == len(PROJECTS) and not named & unnamed
    assert by_label(recording.traces, "package", "repeat_for").keys() == {None}
