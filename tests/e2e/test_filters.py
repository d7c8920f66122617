"""Flat and cumulative values under filters, against Go's pprof."""

import random
import re

import pytest
from test_formats import message, strings

NAMES = ["main", "solve", "step", "ns::f(int)", "ns::g(int)", ".dot", "alloc", "gc", "io", "leaf"]
FILES = ["/src/a.c", "/src/b.c", "/lib/solver.h"]
TEXTS = ["", "cost", "count", "job", "red", "green", "size", "/bin/app", "/lib/libgc.so"]
TEXTS += NAMES + FILES
PATTERNS = ["solve", "step|io", "^main", "ns::", "gc", r"b\.c", "l", "app", "alloc|leaf"]
TAGS = ["job=red", "job=red,green", "job:gr", "size=2", "size=2:", "size=:1", "size=1:2"]
PPROF_ROW = re.compile(r" *(-?\d+) +\S+% +\S+% +(-?\d+) +\S+% +(.*?)( \((partial-)?inline\))?$")


def random_profile(seed, drop="", keep="", labelled=True):
    """Few names and deep stacks, so that recursion and shared inline chains are usual."""
    dice = random.Random(seed)
    texts = [*TEXTS, drop, keep]
    text = texts.index
    fields = [(1, message((1, text("cost")), (2, text("count")))), (7, text(drop)), (8, text(keep))]
    for number, name in enumerate(["/bin/app", "/lib/libgc.so"], 1):
        span = [(2, number << 20), (3, (number + 1) << 20)]
        fields.append((3, message((1, number), *span, (5, text(name)), (7, 1))))
    for number in range(1, 16):
        name, file = text(NAMES[number % len(NAMES)]), text(dice.choice(FILES))
        fields.append((5, message((1, number), (2, name), (4, file))))
    for number in range(1, 31):
        count = dice.choice([0, 1, 1, 1, 1, 2, 3])
        lines = [message((1, dice.randint(1, 15)), (2, dice.randint(1, 4))) for _ in range(count)]
        mapping = 1 + (number % 7 == 0)
        place = [(2, mapping), (3, (mapping << 20) + number)]
        fields.append((4, message((1, number), *place, *[(4, line) for line in lines])))
    for _ in range(150):
        stack = [(1, dice.randint(1, 30)) for _ in range(dice.randint(1, 9))]
        job = message((1, text("job")), (2, text(dice.choice(["red", "green"]))))
        size = message((1, text("size")), (3, dice.randint(1, 3)))
        labels = [(3, job), (3, size)] if labelled else []
        fields.append((2, message(*stack, (2, dice.randint(1, 999)), *labels)))
    return message(*fields, *strings(*texts[1:]))


def theirs(box, *arguments):
    every_row = ["-top", "-symbolize=none", "-nodefraction=0", "-nodecount=0"]
    output = box.pprof(*every_row, *arguments).stdout
    rows = [match for line in output.splitlines() if (match := PPROF_ROW.match(line))]
    total = int(re.search(r"of (\d+) total", output)[1])
    return total, sorted((row[3], int(row[1]), int(row[2])) for row in rows)


def ours(box, *arguments):
    def name(row):
        file = f" {row['file']}" if row["file"] else ""
        if "-lines" in arguments and file:
            return f"{row['name']}{file}:{row['line']}"
        return row["name"] + (file if "-filefunctions" in arguments else "")

    report = box.json("top", *arguments)
    return report["total"], sorted((name(row), row["flat"], row["cum"]) for row in report["rows"])


def random_filters(dice):
    names = ["focus", "ignore", "hide", "show", "show_from"]
    flags = [f"-{name}={dice.choice(PATTERNS)}" for name in names if dice.random() < 0.3]
    flags += [f"-{n}={dice.choice(TAGS)}" for n in ("tagfocus", "tagignore") if dice.random() < 0.2]
    flags += [flag for flag in ("-noinlines", "-relative_percentages") if dice.random() < 0.3]
    level = dice.choice(["-functions", "-functions", "-lines", "-filefunctions"])
    if level == "-functions":
        flags += [flag for flag in ("-tagroot=job", "-tagleaf=job") if dice.random() < 0.25]
    return [*flags, level]


@pytest.mark.parametrize("seed", range(6))
def test_random_profiles_under_random_filters(box, seed):
    dice = random.Random(seed)
    drop, keep = [("", ""), ("alloc|dot|ns::.*", "ns::g"), ("gc|step", "")][seed % 3]
    box.write("p.pb", random_profile(seed, drop, keep))
    for _ in range(12):
        flags = random_filters(dice)
        assert ours(box, *flags, "p.pb") == theirs(box, *flags, "p.pb"), flags


def test_an_export_holds_what_the_filters_leave(box):
    dice = random.Random(7)
    box.write("p.pb", random_profile(7, "gc"))
    for _ in range(8):
        *flags, _ = random_filters(dice)
        box.auger("export", "--format", "pprof", "-o", "out.pb.gz", *flags, "p.pb")
        assert theirs(box, "out.pb.gz")[1] == theirs(box, *flags, "p.pb")[1], flags


@pytest.mark.parametrize("option", ["-base", "-diff_base"])
def test_subtracting_a_base(box, option):
    box.write("old.pb", random_profile(1))
    box.write("new.pb", random_profile(2))
    assert ours(box, option, "old.pb", "new.pb") == theirs(box, option, "old.pb", "new.pb")
    box.auger("export", "-proto", "-o", "out.pb.gz", option, "old.pb", box.program, "new.pb")
    assert theirs(box, "out.pb.gz") == theirs(box, option, "old.pb", "new.pb")
    box.auger("export", "-proto", "-o", "old.pb", option, "old.pb", "new.pb", status=1)


def graph(dot, name_ends):
    """The nodes' names, and each edge as (caller, callee, whether it skips frames)."""
    nodes = re.findall(rf'^ *([Nf]\d+) \[.* tooltip="(.*?){name_ends}" ', dot, re.M)
    names = dict(nodes)
    edges = re.findall(r"^ *([Nf]\d+) -> ([Nf]\d+) (.*)", dot, re.M)
    return set(names.values()), {(names[a], names[b], "dotted" in rest) for a, b, rest in edges}


def assert_same_graph(box, *arguments):
    expected = graph(box.pprof("-dot", "-symbolize=none", *arguments).stdout, r' \([^("]*\)')
    assert len(expected[1]) > 3
    assert graph(box.auger("export", "-dot", *arguments).stdout, "") == expected, arguments


@pytest.mark.parametrize("seed", range(3))
def test_a_graph_is_trimmed_as_pprof_trims_it(box, seed):
    box.write("p.pb", random_profile(seed, labelled=False))
    assert_same_graph(box, "-nodecount=6", "p.pb")
    assert_same_graph(box, "-nodefraction=0.35", "-edgefraction=0.05", "p.pb")
    assert_same_graph(box, "-nodecount=8", "-edgefraction=0.06", "p.pb")


def test_a_real_graph_is_trimmed_as_pprof_trims_it(box, corpus):
    path = box.copy(corpus / "parca" / "profile1.pb.gz")
    for count in [15, 80]:
        assert_same_graph(box, "-sample_index=0", f"-nodecount={count}", path)


def test_counting_by_file_and_by_address(box):
    box.write("p.pb", random_profile(5))
    # pprof has a row for each file and mapping, so only the flat values add up.
    expected = dict.fromkeys(FILES, 0)
    for name, flat, _ in theirs(box, "-files", "p.pb")[1]:
        expected[name] = expected.get(name, 0) + flat
    assert box.top("--files", "p.pb") == expected
    rows = box.table("top", "--addresses", "p.pb")
    found = [(int(row["address"], 16), int(row["flat"]), int(row["cum"])) for row in rows]
    rows = theirs(box, "-addresses", "p.pb")[1]
    assert sorted(found) == sorted((int(name[:16], 16), flat, cum) for name, flat, cum in rows)


def test_drop_frames_as_an_option(box):
    box.write("plain.pb", random_profile(3))
    box.write("own.pb", random_profile(3, "ns::.*", "ns::g"))
    flags = ["--drop-frames=ns::.*", "--keep-frames=ns::g"]
    assert ours(box, *flags, "plain.pb") == theirs(box, "own.pb") != theirs(box, "plain.pb")


@pytest.mark.parametrize("name", ["fib.pb.gz", "labels.pb.gz", "profile1.pb.gz"])
def test_the_corpus_under_filters(box, corpus, name):
    path = box.copy(corpus / "parca" / name)
    for flags in [["-hide=runtime"], ["-focus=malloc", "-show_from=runtime"], ["-noinlines"]]:
        assert ours(box, "-sample_index=0", *flags, path) == theirs(
            box, "-sample_index=0", *flags, path
        )


def test_code_in_missing_binaries_counts_by_binary(box, corpus):
    path = box.copy(corpus / "parca" / "node-profile.pb.gz")
    assert ours(box, path) == theirs(box, path)


def test_trees_and_calls_agree_with_top(box):
    box.write("p.pb", random_profile(4))
    flat = {name: value for name, value in box.top("p.pb").items() if value}
    leaves = box.table("tree", "--inverted", "--depth=1", "p.pb")
    assert {row["name"]: int(row["cum"]) for row in leaves} == flat
    for flags in [[], ["--inverted"]]:
        rows = box.json("tree", *flags, "p.pb")["rows"]
        below = dict.fromkeys(range(len(rows) + 1), 0)
        for row in rows:
            below[row["parent"]] += row["cum"]
        assert below[0] == sum(flat.values())
        assert all(row["cum"] == row["flat"] + below[row["id"]] for row in rows)
        assert len({(row["parent"], row["name"]) for row in rows}) == len(rows)
    peek = box.pprof("-peek=^solve$", "-nodefraction=0", "-edgefraction=0", "p.pb").stdout
    expected = re.findall(r"(\d+) +\S+% \|   (.*?)(?: \(inline\))?$", peek, re.M)
    calls = [r for r in box.table("peek", "^solve$", "p.pb") if r["relation"].startswith("call")]
    assert calls
    assert sorted((row["value"], row["name"]) for row in calls) == sorted(expected)
