"""The program's side of the Julia package, without Julia."""

import random
import re

import pytest
from harness import ROOT
from traces import read_traces, total

HEADER = b"auger-julia 2\n"


def records(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


COLLECTED = records(
    ("collected", "ash", 1000, 1, 0, 0),
    ("process", 7, "2", ""),
    ("place", 1, "[jit]", "", "(::Int64)", "in\\tner", "/a.jl", 2, 0, 1, "#f#1", "/a.jl", 9, 8, 1),
    ("place", 2, "/j/lib/libjulia-internal.so", "", "", "ijl_gc_collect", "gc.c", 5, 0, 0),
    ("sample", 3, 3000, 0, 0, "1", "0x10", "", 0, 0, 2, 1),
    ("sample", 0, 0, 4, 64, "", "0x10", "Cell", 0, 1),
    ("option", "from_c", 0),
    ("option", "frame_for_type", 1),
    ("warning", "Mind this."),
)


def build(box, script, status=0):
    result = box.auger("julia", "build", input=script, text=False, status=status)
    box.write("profile.pb.gz", result.stdout)
    return result


def test_warnings_come_with_their_codes_only_when_asked(box):
    script = HEADER + COLLECTED
    assert build(box, script).stderr == b"auger: warning: Mind this.\n"
    coded = box.auger("julia", "build-with-codes", input=script, text=False).stderr
    assert coded == b"julia-package\tMind this.\n"


def test_the_packages_findings_keep_their_codes(box):
    build(box, HEADER + COLLECTED + records(("finding", "julia-buffer-full", "It filled {0}.")))
    info = box.json("info")
    assert ("julia-buffer-full", "It filled {0}.") in [
        (f["code"], f["text"]) for f in info["findings"]
    ]
    assert info["facts"]["architecture"] == "x86_64"
    refused = build(box, HEADER + COLLECTED + records(("finding", "No Code", "x")), status=1)
    assert b"'No Code' is no code" in refused.stderr


def test_advice_names_the_packages_options(box):
    kind = r'"([a-z-]+)", SEVERITY_WARNING,([^}]|\{[^}]*\})*?--(rate|wall|heap=)'
    sources = [*(ROOT / "src/record").glob("*.c"), *(ROOT / "src/features").rglob("*.c")]
    codes = [found[1] for path in sources for found in re.finditer(kind, path.read_text())]
    assert {"no-stacks", "lost-records", "heap-none-sampled"} <= set(codes)
    script = HEADER + COLLECTED + records(*[("finding", code, "Use --this.") for code in codes])
    said = box.auger("julia", "build-with-codes", input=script, text=False).stderr.decode()
    assert "--" not in said and "Raise sampling_delay" in said


def test_collected_samples_get_clean_names_and_categories(box):
    assert b"Mind this." in build(box, HEADER + COLLECTED + COLLECTED).stderr
    (trace,) = read_traces(box)
    assert (trace.frames, trace.value) == (["in\tner", "f(::Int64)"], 6000)
    assert {"category": "gc", "rank": "2", "task": "0x10"}.items() <= trace.labels.items()
    assert box.top("--metric", "alloc_space")["Alloc: Cell"] == 128


def test_an_allocation_belongs_to_the_caller_of_the_allocator(box):
    allocator = ("/j/lib/libjulia-internal.so", "", "", "ijl_gc_small_alloc", "gc.c", 5, 0, 0)
    more = records(("place", 3, *allocator), ("sample", 0, 0, 1, 8, "", "", "Box", 0, 1, 3))
    build(box, HEADER + COLLECTED.replace(b"from_c\t0", b"from_c\t1") + more)
    (trace,) = [trace for trace in read_traces(box, "alloc_objects") if trace.value == 1]
    assert trace.frames == ["Alloc: Box", "in\tner", "f(::Int64)"]
    assert trace.labels["category"] == "user"


def test_a_worker_that_fell_back_leaves_the_others_their_metrics(box):
    box.record("sleep", "0.1", flags=["--wall"])
    recording = (box.dir / "profile.pb.gz").read_bytes()
    collected = COLLECTED.replace(b"1000\t1\t0\t0", b"1000\t1\t0\t5000")
    result = build(box, HEADER + records(("recording", len(recording))) + recording + collected)
    assert b"left out" not in result.stderr
    traces = read_traces(box, "wall")
    assert total(traces) > 0.09e9 and total(traces, "f(::Int64)") == 3000


def test_a_rank_that_fell_back_has_idle_time_and_shows_cpu_first(box):
    first = COLLECTED.replace(b"1000\t1\t0\t0", b"1000\t1\t0\t5000")
    build(box, HEADER + first + first.replace(b"process\t7\t2", b"process\t8\t3"))
    assert sum(box.top().values()) == 6000
    assert [row["idle"] for row in box.table("ranks") if row["kind"] == "rank"] == ["2000"] * 2


def test_answers_name_only_their_own_process(box):
    box.record(box.compile("unpublished.c"))
    recording = (box.dir / "profile.pb.gz").read_bytes()
    lines = box.auger("julia", "questions", input=recording, text=False).stdout.splitlines()
    questions = [line.split() for line in lines]
    named, other = {int(words[0]) for words in questions}
    places = [
        ("place", int(words[1]), "[jit]", "", "()", "spin", "/a.jl", 2, 1, 1)
        for words in questions
        if int(words[0]) == named
    ]
    section = records(("recording", len(recording))) + recording
    section += records(("process", named, "5", ""), *places)
    build(box, HEADER + section)
    traces = read_traces(box)
    owners = {(t.labels["pid"], t.labels["rank"]) for t in traces if "spin()" in t.frames}
    assert owners == {(str(named), "5")} and total(traces, "[unknown]") > 0
    build(box, HEADER + section + records(("omit", other)))
    assert total(read_traces(box), "[unknown]") == 0


@pytest.mark.parametrize(
    "script,complaint",
    [
        (b"auger-julia 0\n", b"from one release"),
        (HEADER, b"no recording"),
        (HEADER + COLLECTED[:-3], b"cut off"),
        (HEADER + b"recording\t99\nabc", b"cut off"),
        (HEADER + b"omit\t1\n", b"outside any section"),
        (HEADER + COLLECTED + b"omit\t-1\n", b"record 11"),
        (HEADER + COLLECTED.replace(b"place\t2", b"place\t3"), b"place 2 was not described"),
        (HEADER + COLLECTED.replace(b"Cell\t0\t1", b"Cell\t0\t3"), b"not have 3 places"),
    ],
    ids=["version", "empty", "cut", "cut_recording", "no_section", "field", "place", "shared"],
)
def test_a_bad_script_is_refused(box, script, complaint):
    assert complaint in build(box, script, status=1).stderr


def test_damaged_scripts_never_crash(box):
    chance = random.Random(7)
    for _ in range(40):
        script = bytearray(COLLECTED)
        script[chance.randrange(len(script))] = chance.choice(b"\t\n\\\0-09x")
        assert build(box, HEADER + script, status=None).returncode in (0, 1)


def test_it_finds_the_agent_and_a_symbol(box):
    assert box.auger("julia", "hello").stdout.endswith("/libauger-agent.so\n")
    assert int(box.auger("julia", "symbol", box.program, "script_run").stdout) > 0
    assert "no symbol" in box.auger("julia", "symbol", box.program, "absent", status=1).stderr
