"""Each export, opened by the tool that it is for."""

import json
import re
import subprocess
import xml.etree.ElementTree as ET

import pytest
from harness import NEW_NODE, ROOT, need
from test_formats import pprof_rows
from web_page import CHROMIUM

HOSTILE = '<script>alert("x")</script>&amp \\N\\'
STACKS = f"main;solve;solve;dot 50\nmain;solve 10\nmain;io;{HOSTILE} 30\nmain;io;bell\a 10\n"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def stacks(box):
    return box.write("stacks", STACKS)


def export(box, kind, *arguments):
    return box.auger("export", "--format", kind, *arguments).stdout


def in_chromium(*arguments):
    need(ROOT / "node_modules" / "puppeteer-core")
    command = [need(NEW_NODE), ROOT / "tests" / "e2e" / "open_export.mjs", need(CHROMIUM)]
    return json.loads(subprocess.check_output([*command, *arguments], timeout=200))


def test_pprof_holds_what_gos_own_filters_keep(box, corpus):
    original = box.copy(corpus / "parca" / "fib.pb.gz")
    filters = ["--focus=runtime", "--hide=mcall|syscall"]
    box.auger("export", *filters, "-o", "filtered.pb.gz", original)
    assert pprof_rows(box, "filtered.pb.gz") == pprof_rows(box, *filters, original)


def test_folded_is_filtered_and_printable(box, stacks):
    assert export(box, "folded", "--ignore=solve", "--hide=io", stacks).splitlines() == [
        f"main;{HOSTILE} 30",
        "main;bell\\x07 10",
    ]


def test_callgrind_annotate_gives_the_same_values(box, corpus):
    original = box.copy(corpus / "pprof" / "driver-inputs" / "heap.pb.gz")
    box.auger("export", "-o", "out.callgrind", original)
    for column, inclusive in (("flat", "no"), ("cum", "yes")):
        flags = ["--threshold=100", "--auto=no", f"--inclusive={inclusive}"]
        result = box.run(need("callgrind_annotate"), *flags, "out.callgrind")
        assert result.stderr == ""
        rows = re.findall(r"^ *([\d,]+) \(.*?%\) +\S+?:(\S+)", result.stdout, re.MULTILINE)
        expected = {
            name: value for name, value in box.top(original, column=column).items() if value
        }
        assert {name: int(value.replace(",", "")) for value, name in rows} == expected


def test_dot_draws_names_as_text(box, stacks):
    drawn = box.run(need("dot"), "-Tsvg", input=export(box, "dot", stacks))
    assert drawn.stderr == ""
    groups = list(ET.fromstring(drawn.stdout).iter(f"{SVG}g"))
    texts = {"".join(text.text for text in group.iter(f"{SVG}text")) for group in groups}
    assert f"{HOSTILE}30 (30.00%)" in texts
    assert "solve10 (10.00%)of 60 (60.00%)" in texts
    assert sum(group.get("class") == "edge" for group in groups) == 5


def test_flame_graph_widths(box, stacks):
    picture = ET.fromstring(export(box, "svg", "--focus=io", stacks))
    boxes = {
        frame.find(f"{SVG}text").text: [float(frame.get(key).rstrip("%")) for key in ("x", "width")]
        for frame in picture.findall(f"{SVG}svg")
    }
    whole = [0, 100]
    assert boxes == {
        "all": whole,
        "main": whole,
        "io": whole,
        HOSTILE: [0, 75],
        "bell\\x07": [75, 25],
    }


def test_speedscope_json_holds_every_stack(box, stacks):
    file = json.loads(export(box, "speedscope", stacks))
    names = [frame["name"] for frame in file["shared"]["frames"]]
    (profile,) = file["profiles"]
    lines = [
        f"{';'.join(names[index] for index in sample)} {weight}"
        for sample, weight in zip(profile["samples"], profile["weights"], strict=True)
    ]
    assert sorted(lines) == sorted(STACKS.replace("\a", "\\x07").splitlines())


@pytest.mark.slow
def test_chromium_zooms_the_flame_graph_and_speedscope_opens_its_file(box, stacks):
    box.auger("export", "-o", "flame.svg", stacks)
    box.auger("export", "-o", "profile.json", stacks)
    speedscope = need(ROOT / "node_modules" / "speedscope" / "dist" / "release" / "index.html")
    seen = in_chromium(box.dir / "flame.svg", speedscope, box.dir / "profile.json")
    assert seen["problems"] == []
    assert seen["widths"] == [pytest.approx(300, abs=1), pytest.approx(750, abs=1)]
    assert re.search(r"60 \(60%\)\s+10 \(10%\)\s+solve", seen["table"])
    assert HOSTILE in seen["table"]


@pytest.mark.parametrize("kind", ["pprof", "folded", "speedscope", "callgrind", "dot", "svg"])
def test_an_empty_result_says_why(box, stacks, kind):
    result = box.auger("export", "--format", kind, "--focus=absent", "-o", "out", stacks)
    assert "'absent' matches no" in result.stderr
    assert b"solve" not in (box.dir / "out").read_bytes()


def test_wrong_requests(box, stacks):
    assert "choose a --format: pprof" in box.auger("export", stacks, status=2).stderr
    assert "not 'gif'" in box.auger("export", "--format=gif", stacks, status=2).stderr
    box.auger("export", "--collapsed", "-o", "./stacks", stacks, status=1)
    assert stacks.read_text() == STACKS
    negative = box.write("change", "a;b -5\n")
    assert "negative values" in box.auger("export", "-o", "x.svg", negative, status=1).stderr
