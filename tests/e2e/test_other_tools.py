"""Callgrind, speedscope, .cpuprofile and VTune files, and text that is no profile."""

import gzip
import json
import random
import re
from collections import Counter

import pytest
from harness import need


def annotated(box, path, *flags):
    """callgrind_annotate's first event, by function."""
    flags = ["--threshold=100", "--auto=no", "--show-percs=no", *flags]
    text = box.run(need("callgrind_annotate"), *flags, path).stdout.replace(",", "")
    rows = Counter()
    for value, name in re.findall(r"(?m)^ *(\d+)[ \d.]*  [^: ]+:(.+?)(?: \[.*\])?$", text):
        # It has a row for each file that has code in a function, and may list that twice.
        rows[name] = (max if "--inclusive=yes" in flags else sum)([rows[name], int(value)])
    return rows


@pytest.fixture(scope="module")
def program_for_valgrind(module_box):
    return module_box.compile("for_other_tools.cpp", "-O0")


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--tool=callgrind",
        "--tool=callgrind --dump-instr=yes --collect-jumps=yes --cache-sim=yes --separate-recs=1",
        "--tool=callgrind --compress-strings=no --compress-pos=no",
        "--tool=cachegrind",
    ],
)
def test_callgrind_gives_callgrind_annotates_values(module_box, program_for_valgrind, flags):
    box, tool = module_box, re.search(r"=(\w+)", flags)[1]
    box.run(need("valgrind"), *flags.split(), f"--{tool}-out-file=out", program_for_valgrind, 50000)
    own = annotated(box, "out")
    flat = {name.replace(",", ""): value for name, value in box.top("out").items() if value}
    assert sum(flat.values()) == own.total()
    assert {name: flat[name] for name, _ in own.most_common(30)} == dict(own.most_common(30))
    assert flat["mesh::heavy()"] / flat["mesh::light()"] == pytest.approx(3, rel=0.001)
    assert box.auger("top", "out").stderr == ""
    if tool == "callgrind":
        inclusive = annotated(box, "out", "--inclusive=yes")
        cum = box.top("out", column="cum")
        for name in ("main", "work(void*)", "mesh::heavy()", "mesh::light()"):
            assert cum[name] == inclusive[name], name
        assert cum["mesh::descend(int)"] == pytest.approx(flat["mesh::light()"] / 2, rel=0.01)
        whole = (box.dir / "out").read_text()
        box.write("cut", whole[: whole.index("\nfn=", len(whole) // 2)])
        assert "was cut off" in box.auger("top", "cut").stderr


def random_stacks(seed, is_recursive):
    rng = random.Random(seed)
    choose = rng.choices if is_recursive else lambda names, k: sorted(rng.sample(names, k))
    return "".join(
        f"{';'.join(['main', *choose('abcdefghij', k=rng.randint(1, 7))])} {rng.randint(1, 9999)}\n"
        for _ in range(200)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["callgrind", "speedscope"])
def test_an_export_reads_back(box, kind, seed):
    is_recursive = seed % 2
    box.write("stacks", random_stacks(seed, is_recursive))
    box.auger("export", f"--format={kind}", "-o", "copy", "stacks")
    assert box.top("copy") == box.top("stacks")
    cum, true = box.top("copy", column="cum"), box.top("stacks", column="cum")
    assert cum == true or (
        kind == "callgrind" and is_recursive and max(cum.values()) <= true["main"]
    )


def test_a_call_graph_with_endless_paths_stays_small(box):
    """Each of 60 layers has two functions, which both call both of the next: 2^60 paths."""
    text, share = "events: Ir\n", 2**40
    for layer in range(60):
        for side in "ab":
            calls = [f"cfn={to}{layer + 1}\ncalls=1 1\n1 {share}\n" for to in "ab"]
            text += f"fn={side}{layer}\n" + ("".join(calls) if layer < 59 else f"1 {2 * share}\n")
    cum = box.top(box.write("graph", text), column="cum")
    assert set(cum.values()) == {2 * share}
    assert len(cum) == 120


def speedscope(*profiles):
    frames = [{"name": "main", "file": "a.py", "line": 3}, {"name": "naïve"}, {"name": "g"}]
    return json.dumps({"shared": {"frames": frames}, "profiles": profiles}, indent=1)


def evented(*events):
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"type": "evented", "name": "ui", "unit": "milliseconds", "events": events}


SAMPLED = {
    "type": "sampled",
    "name": "worker",
    "unit": "seconds",
    "samples": [[0, 1], [0, 2], [0, 1]],
    "weights": [0.25, 1, 0.5],
}
SPEEDSCOPE = speedscope(SAMPLED, evented(("O", 0, 5), ("O", 1, 6), ("C", 1, 8.5), ("C", 0, 9)))


def test_speedscopes_threads_units_and_events(box):
    path = box.write("profile", SPEEDSCOPE)
    assert box.top(path, "--tag=thread=worker") == {"g": 10**9, "naïve": 750_000_000, "main": 0}
    assert box.top(path, "--tag=thread=ui") == {"naïve": 2_500_000, "main": 1_500_000}


def test_speedscopes_own_files(box, corpus):
    for path in (corpus / "speedscope" / "json").iterdir():
        flat = box.top(box.copy(path))
        assert {name: 14 * value / sum(flat.values()) for name, value in flat.items()} == {
            "a": 0,
            "b": 5,
            "c": 5,
            "d": 4,
        }


def cpuprofile(samples, deltas, children=(2,)):
    def node(number, name, **more):
        frame = {"functionName": name, "url": "file:///app/a.js", "lineNumber": number}
        return {"id": number, "callFrame": frame, "hitCount": number - 1, **more}

    nodes = [node(1, "(root)", children=children), node(2, "", children=[3]), node(3, "f")]
    times = {"startTime": 0, "endTime": 3000, "samples": samples, "timeDeltas": deltas}
    return json.dumps({"nodes": nodes, **times})


def test_a_cpuprofiles_samples_last_until_the_next_in_time(box):
    path = box.write("profile", cpuprofile([2, 3, 2], [100, 900, -300]))
    assert box.top(path) == {"(anonymous)@a.js:3": 900_000, "f": 450_000}
    only_counts = box.write("counts", cpuprofile([], []))
    assert box.top(only_counts) == {"(anonymous)@a.js:3": 1_000_000, "f": 2_000_000}


def test_nodes_own_cpuprofile(box):
    loop = "function spin(){let s=0;for(let i=0;i<1e8;i++)s+=i%7;return s};spin()"
    box.run(need("node"), "--cpu-prof", "--cpu-prof-name=out", box.write("a.js", loop))
    data = json.loads((box.dir / "out").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in data["nodes"]}
    counts, flat = Counter(names[id] for id in data["samples"]), box.top("out", "--metric=samples")
    assert flat["spin"] == counts["spin"] > 0
    assert sum(flat.values()) == len(data["samples"])
    assert sum(box.top("out").values()) == pytest.approx(sum(data["timeDeltas"][1:]) * 1e3, rel=0.2)
    row = box.table("top", "--focus=^spin$", "out")[0]
    assert (row["name"], row["file"], row["line"]) == ("spin", f"{box.dir}/a.js", "1")


HOTSPOTS = """\
Function,CPU Time,CPU Time:Spin Time,Instructions Retired,CPI Rate,Module,Source File
"at<int, 2>",1.500000,0.0,2500000,0.5,app,a.cpp
naïve,0.250000,0.125,1000,,app,[Unknown]
"""
TOP_DOWN = """\
Function Stack,CPU Time:Total,CPU Time:Self,Module
Total,100.0,0.0,[Unknown]
 main,100.0,0.25,app
  "at<int, 2>",50.0,0.5,app
   naïve,25.0,0.125,app
"  naïve",12.5,0.125,app
"""


@pytest.mark.parametrize(
    "text",
    [
        HOTSPOTS,
        "vtune: Using result path `r000hs'\n" + HOTSPOTS + ",,,,,,\nvtune: 100 % done\n",
        re.sub(",(?! )", "\t", HOTSPOTS).replace('"', ""),
        re.sub(r"(\d)\.(\d)", r"\1,\2", re.sub(",(?! )", ";", HOTSPOTS)),
        HOTSPOTS.replace("1.500000", "1.500s").replace("0.250000", "250ms"),
        HOTSPOTS.replace(",2500000", ',"2,500,000"').replace(",1000", ",1E+03"),
    ],
    ids=["commas", "messages", "tabs", "semicolons", "units", "grouped"],
)
def test_vtunes_hotspots(box, text):
    path = box.write("report", text)
    assert box.top(path) == {"at<int, 2>": 1_500_000_000, "naïve": 250_000_000}
    assert box.top(path, "--metric=instructions_retired") == {"at<int, 2>": 2500000, "naïve": 1000}
    assert box.top(path, "--metric=spin_time") == {"naïve": 125_000_000}
    assert box.auger("top", path).stderr == ""


def test_vtunes_top_down(box):
    folded = box.auger("export", "--format=folded", box.write("report", TOP_DOWN)).stdout
    assert sorted(folded.splitlines()) == [
        "main 250000000",
        "main;at<int, 2> 500000000",
        "main;at<int, 2>;naïve 125000000",
        "main;naïve 125000000",
    ]


CALLGRIND = "events: Ir\nfl=a.c\nfn=main\n1 5\ncfn=naïve\ncalls=1 9\n+1 7\nfn=naïve\n9 7\n"
JULIA_TREE = " ╎3 a.jl:1; main()\n2╎ 2 a.jl:2; naïve(x::Int)\n1╎ 1 a.jl:3; g\nTotal snapshots: 3\n"
PERF_SCRIPT = (
    "a 7 1.5: 9 cycles:\n\t10 naïve (/a)\n\t20 main (/a)\nPERF_RECORD_FINISHED_ROUND\n" * 2
)


@pytest.mark.parametrize(
    "text",
    [SPEEDSCOPE, cpuprofile([2, 3], [1, 2]), TOP_DOWN, CALLGRIND, JULIA_TREE, PERF_SCRIPT],
    ids=["speedscope", "cpuprofile", "vtune", "callgrind", "julia", "perf"],
)
def test_a_file_reads_alike_however_it_was_saved(box, text):
    def read(content):
        result = box.auger("export", "--format=folded", "-", input=content, text=False)
        return result.stdout, result.stderr

    clean = read(text.encode())
    assert b";" in clean[0]
    for content in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        ("\n\n" + text.replace("\n", " \r\r")).encode(),
        gzip.compress(text.rstrip().encode("utf-16")),
    ):
        assert read(content) == clean


def test_two_counts_are_a_pair_and_one_number_may_end_a_name(box):
    path = box.write("pair", "main;a 10 20\nmain;b 0 5\n")
    assert box.top(path) == {"a": 20, "b": 5, "main": 0}
    assert box.top(path, "--metric=before") == {"a": 10, "main": 0}
    assert "`before` and `after`" in box.auger("top", path).stderr
    assert box.top(box.write("names", "main;step 1 20\nmain;b 5\n"))["step 1"] == 20


@pytest.mark.parametrize(
    "text", ["a 1\nb::c d 2\n", "top-level scope;f (a.py:3) 4\n", "f(a b) 1\n"]
)
def test_short_folded_files_are_still_read(box, text):
    assert box.top(box.write("stacks", text))


UNKNOWN = "not a profile in a known format"
REFUSED = [
    (UNKNOWN, "Test report 2024\nTotal tests run 120\nTests that failed 3\n"),
    (UNKNOWN, "passed: 12\nfailed: 3\n"),
    (UNKNOWN, "alpha      12\nbeta    1    3\nrest 1 2\n"),
    (UNKNOWN, "2024-01-01 10:00:01 started;queue 12\n2024-01-01 10:00:02 done;queue 0\n"),
    (UNKNOWN, "We came; we saw 3\nThey left; we stayed 2\n"),
    (UNKNOWN, "1 2\n3 4\n"),
    (UNKNOWN, "0000000000001139 T main\n0000000000001a40 T solve\n"),
    (UNKNOWN, '{"name": "package", "version": 1}'),
    ("line 2: the values add up to more than 2^63", f"a;b {2**63 - 1}\na;b {2**63 - 1}\n"),
    ("line 1: the values add up", f"a;b {10**30}\n"),
    ("line 201 has one count", "a;b 1 2\n" * 200 + "a;b 1\n"),
    ("line 4: the values add up", f"events: Ir\nfn=a\n1 {2**63 - 1}\n2 1\n"),
    ("line 2: a name's number is used before", "events: Ir\nfn=(1)\n"),
    ("line 3: `x` is no cost", "events: Ir\nfn=a\n1 x\n"),
    ("line 5: a second report", JULIA_TREE + " Count Overhead File Line Function\n"),
    ("the JSON is damaged or cut off", SPEEDSCOPE[:-9]),
    ("one weight for each sample", speedscope({**SAMPLED, "weights": [1]})),
    ("a frame that is not in the file", speedscope({**SAMPLED, "samples": [[0], [1], [3]]})),
    ("event 1 has no time, or is out of order", speedscope(evented(("O", 0, 2), ("C", 0, 1)))),
    ("nor closes the innermost", speedscope(evented(("O", 0, 0), ("C", 1, 1)))),
    ("its own ancestor", cpuprofile([2], [1], children=[1, 2])),
    ("sample 1 has no node", cpuprofile([2, 9], [1, 1])),
    ("line 2: `75%` in column 2 is no time", HOTSPOTS.replace("1.500000", "75%")),
    ("line 2: its cells do not match", HOTSPOTS.replace('"', "")),
    ("line 3: it has lost its indentation", TOP_DOWN.replace("\n ", "\n")),
    ("CPU Time:Self", "Function Stack,CPU Time:Total\nTotal,100\n"),
    ("`callstacks` report", "Function,Function Stack,CPU Time\nf,,1.0\n"),
    ("VTune's summary", "Hierarchy Level,Metric Name,Metric Value\n0,Elapsed Time,1.5\n"),
    ("-format csv", "Function  CPU Time  Module\n--------  --------  ------\nf  0.5s  a\n"),
    ("Chrome's event format; open it in speedscope", '[{"ph":"B","pid":1,"name":"f"},'),
    ("pyprof2calltree", "   ncalls  tottime  percall\n        1    0.000    0.000\n"),
    ("give Auger the perf.data", "# Samples: 9 of event 'cycles'\n# Overhead  Symbol\n 9% f\n"),
    ("pprof -proto", "--- contentionz 1 ---\ncycles/second = 3\n"),
    ("Auger.pprof", "JLPROF\1\0"),
    ("gprof's gmon.out", "gmon\1\0\0\0"),
]


@pytest.mark.parametrize(("cause", "text"), REFUSED, ids=range(len(REFUSED)))
def test_what_is_not_read_is_refused_with_the_cause(box, cause, text):
    refusal = box.auger("top", box.write("input", text).name, status=1).stderr
    assert refusal.startswith("auger: input: ")
    assert cause in refusal
