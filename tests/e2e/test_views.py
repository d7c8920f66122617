"""The terminal's views, on small profiles with known answers and on a recording."""

import os
import pty
import subprocess

import pytest
from test_formats import message, strings

STACKS = "main;solve;step 60\nmain;solve;solve;step 10\nmain;solve 20\nmain;io 10\n"

PROGRAM = """\
volatile long sink;
__attribute__((noinline)) void spin(void)
{
    for (long i = 0; i < 300000000; i++) sink = i * 3;
}
int main(void) { spin(); return 0; }
"""

WAITS_AND_ALLOCATES = """\
#include <stdlib.h>
#include <unistd.h>
void *volatile block;
int main(void)
{
    block = malloc(200 << 20);
    free(block);
    block = malloc(100 << 20);
    usleep(300000);
    return 0;
}
"""


@pytest.fixture
def small(box):
    box.write("profile.pb.gz", STACKS)
    return box


def words(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_top_and_tree_as_text(small):
    assert words(small.auger("top", "-n2"))[3:] == [
        "70 70.0% 70 70.0% step",
        "20 20.0% 90 90.0% solve",
        "2 of 4 functions; --limit 0 shows all.",
    ]
    assert words(small.auger("tree", "--depth=3"))[3:8] == [
        "100 100.0% . . main",
        "90 90.0% 20 20.0% ├ solve",
        "60 60.0% 60 60.0% │ ├ step",
        "10 10.0% . . │ └ solve",
        "10 10.0% 10 10.0% └ io",
    ]
    assert [row["name"] for row in small.table("tree", "-n3")] == ["main", "solve", "step"]
    assert "called by 90 90.0% 100.0% main" in words(small.auger("peek", "solve"))
    assert "no labels" in small.auger("tags").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["top", "--focus", "("], 2, "bad regular expression '('"),
        (["top", "--tag", "a=("], 1, "bad regular expression '('"),
        (["top", "--metric", "x"], 1, "unknown metric 'x': the profile has"),
        (["top", "-mean"], 1, "no option '-mean', so it was read as '--metric ean'"),
        (["top", "-nodes"], 2, "no option '-nodes', so it was read as '--limit odes'"),
        (["top", "--time", "1:2"], 1, "has no timeline"),
        (["top", "--time", "2:1"], 2, "does not end after it begins"),
        (["top", "--limit", "-1"], 2, "not a whole number"),
        (["tree", "--by", "rank"], 1, "no sample has the label 'rank'"),
        (["ranks"], 1, "no sample has the label 'rank'"),
        (["--text", "profile.pb.gz"], 2, "follow a command"),
        (["peek"], 2, "give a regular expression"),
        (["list", "absent"], 1, "no sampled function matches 'absent'"),
        (["disasm", "solve"], 1, "cannot disassemble solve"),
        (["diff", "profile.pb.gz"], 2, "give two profiles"),
        (["top", "--focus", "absent"], 0, "'absent' matches no function"),
        (["top", "--tag", "a=b"], 0, "No sample has the tag 'a=b'"),
        (["top", "--focus=io", "--focus=step"], 0, "No sample passes"),
    ],
)
def test_failures_and_empty_results_say_why(small, arguments, status, cause):
    result = small.auger(*arguments, status=status)
    assert cause in result.stdout + result.stderr


def test_names_stay_text(box):
    box.write("profile.pb.gz", 'main;=1+cmd("a,b") 3\nmain;\x1b[31mred 2\nmain;+ 1\n')
    flat = {'\'=1+cmd("a,b")': 3, "\\x1b[31mred": 2, "+": 1, "main": 0}
    assert box.top() == flat
    assert box.json("top")["rows"][0]["name"] == '=1+cmd("a,b")'
    for view in [["top"], ["tree"], ["peek", "."], ["list", "."]]:
        assert "\x1b" not in box.auger(*view).stdout


def test_width_and_colour_follow_the_terminal(box):
    box.write("profile.pb.gz", f"main;{'∇' * 300}end 3\n")
    lines = box.auger("top", env={"COLUMNS": "60"}).stdout.splitlines()
    assert max(map(len, lines)) == 60
    assert lines[3].endswith("∇end")
    for env, coloured in [({}, True), ({"NO_COLOR": "1"}, False)]:
        ours, theirs = pty.openpty()
        box.start(box.program, "top", env=env, stdout=theirs, stdin=subprocess.DEVNULL).wait(60)
        assert (b"\x1b[" in os.read(ours, 4096)) == coloured
        os.close(ours)
        os.close(theirs)


def allocations():
    """`make_a_table` allocates 30 of a type, and 10 of none. `helper` is in two binaries."""
    texts = ["bytes", "type", "Vector{Int}", "make_a_table", "tables.jl", "helper", "one", "two"]
    return message(
        (1, message((1, 1), (2, 1))),
        (2, message((1, 1), (2, 30), (3, message((1, 2), (2, 3))))),
        (2, message((1, 1), (2, 10))),
        *[(2, message((1, number), (2, 1))) for number in (2, 3)],
        *[(3, message((1, number), (5, number + 5), (7, 1))) for number in (2, 3)],
        (4, message((1, 1), (4, message((1, 1), (2, 7))))),
        *[(4, message((1, number), (2, number), (4, message((1, 2))))) for number in (2, 3)],
        (5, message((1, 1), (2, 4), (4, 5))),
        (5, message((1, 2), (2, 6))),
        *strings(*texts),
    )


def test_types_as_frames(box):
    box.write("profile.pb.gz", allocations())
    assert box.top("--type-frames") == {"Vector{Int}": 30, "make_a_table": 10, "helper": 2}
    assert box.top("--type-frames", column="cum")["make_a_table"] == 40


def test_the_source_column_is_true_and_gives_way_to_names(box):
    box.write("profile.pb.gz", allocations())
    wide, narrow = (words(box.auger("top", env={"COLUMNS": width})) for width in ["80", "42"])
    assert [line.split("% ")[-1] for line in wide[3:]] == ["make_a_table tables.jl:7", "helper"]
    assert narrow[3].endswith("% make_a_table")


def test_the_summary_names_the_lines_that_wait_and_allocate(box):
    program = box.compile(box.write("both.c", WAITS_AND_ALLOCATES))
    parts = box.record(program, flags=["--wall", "--heap"]).stderr.split("\n\n")
    found = {part.split(":")[0]: part.splitlines() for part in parts}
    assert "wait:sleep" in found["Waiting"][1]
    assert ["main", "both.c:9"] in [line.split()[-2:] for line in found["Waiting"]]
    for title, size, line in [("Allocated", 200, 6), ("Peak", 200, 6), ("Held at exit", 100, 8)]:
        amount, unit, _, *place = found[title][1].split()
        assert (amount, unit, place) == (str(size), "MiB", ["main", f"both.c:{line}"])


def test_diff_ignores_numbering_and_judges_growth(box):
    box.write("old", "main;#solve#3 50\nmain;julia_f_12 40\nmain;gone 10\n")
    box.write("new", "main;#solve#7 80\nmain;julia_f_99 40\n")
    rows = box.table("diff", "old", "new")
    changes = [("#solve#7", "30"), ("gone", "-10"), ("main", "0"), ("julia_f_99", "0")]
    assert [(row["name"], row["flat"]) for row in rows] == changes
    assert box.table("diff", "--normalize", "old", "new")[0]["new_flat"] == "67"
    box.auger("diff", "--fail-above=20", box.program, "old", "new")
    box.auger("diff", "--fail-above=0", "new", "old")
    assert "20.00%" in box.auger("diff", "--fail-above=19", "old", "new", status=1).stderr
    assert (
        "#solve"
        in box.auger("diff", "--normalize", "--fail-above=9", "old", "new", status=1).stderr
    )


def test_a_recording_is_listed_after_its_program_is_gone(box):
    source = box.write("spin.c", PROGRAM)
    program = box.compile(source)
    assert "spin.c:4" in box.record(program).stderr
    source.unlink()
    program.unlink()
    flat = box.top()["spin"]
    lines = box.table("list", "^spin$")
    assert sum(int(line["flat"]) for line in lines) == flat > 0
    assert "sink = i * 3" in max(lines, key=lambda line: int(line["flat"]))["text"]
    code = box.table("disasm", "^spin$")
    assert sum(int(instruction["flat"]) for instruction in code) == flat
    assert any("<spin+0x" in instruction["text"] for instruction in code)
    assert "; spin.c:4  for (long i" in box.auger("disasm", "^spin$").stdout
    assert box.top("--time=:50ms").get("spin", 0) + box.top("--time=0.05:").get("spin", 0) == flat
    info = box.json("info")
    assert (
        sum(info["categories"].values()) == info["total"] == sum(box.top("--by=process").values())
    )
    assert "Hz achieved" in box.auger("info").stdout
    assert "Slowest: thread spin" in box.auger("ranks", "--by=thread").stdout
    assert any(row["value"] == "spin" for row in box.table("tags"))
