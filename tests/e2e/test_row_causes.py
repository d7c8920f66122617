"""What each view says a row's time is made of."""

import pytest
from made_profiles import made_profile

CAUSES = "computing dispatch allocation gc compilation kernel waiting communication runtime unknown"
MAIN, SOLVE, AGAIN = "main|/a.jl|1|2", "solve|/a.jl|5|6", "solve|/a.jl|5|7"
SAMPLES = [
    (f"{MAIN};{SOLVE}", 50, {"category": "dispatch", "thread": "one"}),
    (f"{MAIN};{SOLVE}", 30, {"category": "runtime", "detail": "alloc", "thread": "one"}),
    (f"{MAIN};{AGAIN};{SOLVE}", 15, {"category": "user", "thread": "one"}),
    (f"{MAIN};{AGAIN}", 5, {"category": "gc", "thread": "one"}),
    (f"{MAIN};{AGAIN};[kernel]", 25, {"category": "kernel", "detail": "syscall", "thread": "two"}),
    (MAIN, 96, {"category": "compile", "detail": "llvm", "thread": "two"}),
    (MAIN, 1, {"category": "wait:lock", "thread": "two"}),
    (MAIN, 2, {"category": "spin", "thread": "two"}),
    (MAIN, 1, {"category": "runtime", "thread": "two"}),
]
OF_SOLVE = {"computing": 15, "dispatch": 50, "allocation": 30, "gc": 5}
OF_MAIN = {"compilation": 96, "waiting": 3, "runtime": 1}


@pytest.fixture(scope="module")
def made(module_box):
    module_box.write("profile.pb.gz", made_profile(SAMPLES))
    return module_box


def causes(rows, key="name"):
    return {row[key]: {c: int(row[c]) for c in CAUSES.split() if int(row[c])} for row in rows}


def test_top_splits_flat_or_cum(made):
    flat = {"solve": OF_SOLVE, "main": OF_MAIN, "[kernel]": {"kernel": 25}}
    assert causes(made.table("top")) == causes(made.json("top")["rows"]) == flat
    assert causes(made.table("top", "--cum"))["solve"] == {**OF_SOLVE, "kernel": 25}
    assert causes(made.table("top", "--mine"))["solve"] == {**OF_SOLVE, "kernel": 25}
    groups = causes(made.table("top", "--by=thread"))
    assert groups == {"one": OF_SOLVE, "two": {**OF_MAIN, "kernel": 25}}


def test_tree_peek_and_list_split_cum(made):
    under_solve = {**OF_SOLVE, "kernel": 25}
    expected = {
        "main": {**under_solve, **OF_MAIN},
        "solve": under_solve,
        "[kernel]": {"kernel": 25},
    }
    assert causes(made.table("tree", "--limit=3")) == expected
    own = [row for row in made.table("peek", "solve") if row["name"] == "solve"]
    assert causes(own, "relation") == {"cum": under_solve, "flat": OF_SOLVE}
    assert causes(made.table("list", "solve"), "line") == {
        "6": {"computing": 15, "dispatch": 50, "allocation": 30},
        "7": {"computing": 15, "gc": 5, "kernel": 25},
    }


def test_text_names_the_main_causes_that_fit(made):
    def ends(width):
        lines = made.auger("top", env={"COLUMNS": str(width)}).stdout.splitlines()[3:5]
        assert max(map(len, lines)) <= width
        return [line.split(".jl:")[1][1:].strip() for line in lines]

    assert ends(120) == ["compilation", "dispatch 50%, allocation 30%, computing 15%"]
    assert ends(80) == ["compilation", "dispatch 50%, allocation 30%"]
    assert ends(70) == ["compilation", "dispatch 50%"]
    assert ends(55) == ["", ""]


def test_memory_has_no_causes(box):
    box.write("profile.pb.gz", made_profile(SAMPLES, metric=("alloc_space", "bytes")))
    assert "cause" not in box.auger("top").stdout
    assert {row["computing"] for row in box.json("top")["rows"]} == {None}
