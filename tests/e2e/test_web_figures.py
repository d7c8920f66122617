"""Under random metrics, filters and groupings, each figure of the web routes is the terminal's."""

import os
import random
from collections import Counter

import pytest
from made_profiles import made_profile
from web_runs import METRICS, made_run
from web_support import serving

CHOICES = {
    "metric": ["cpu", "wall", "alloc_space"],
    "focus": ["solve", "step|kernel", r"float\.jl"],
    "ignore": ["gc_", "namespace"],
    "hide": ["^main$", "closure"],
    "show-from": ["solve|step"],
    "match": ["+", "JULIA", "[kernel]"],
    "tag": ["rank=2", "category=user", "process=julia (rank 1)"],
    "time": ["0.2:0.75", "350ms:"],
    "by": ["rank", "process", "category"],
    "leaf": ["category", "type"],
    "granularity": ["lines", "files"],
    "mine": [""],
    "no-native": [""],
    "relative-percentages": [""],
}
SEEDS = range(int(os.environ.get("FIGURE_SEEDS", 16)))


def random_filters(seed):
    """The same filters as a route's parameters and as a command's options."""
    chance = random.Random(seed)
    chosen = {name: chance.choice(CHOICES[name]) for name in CHOICES if chance.random() < 0.25}
    if chosen.get("metric") == "alloc_space":
        chosen.pop("time", None)
    options = [
        f"--{value}" if name == "granularity" else f"--{name}{value and '='}{value}"
        for name, value in chosen.items()
    ]
    return {name: value or "1" for name, value in chosen.items()}, options


def tally(rows, *fields):
    """Rows with a name, and not only zeros."""
    named = [{**row, **row.get("frame", {})} for row in rows]
    return Counter(
        (row["name"], *(row[field] for field in fields))
        for row in named
        if any(row[field] for field in fields)
    )


@pytest.fixture(scope="module")
def served(module_box):
    module_box.write("old", made_run())
    module_box.write("new", made_run("model2.jl", added=2, solving=103, first_pid=500))
    with serving(module_box, "old") as alone, serving(module_box, "--base=old", "new") as both:
        yield alone, both


@pytest.mark.parametrize("seed", SEEDS)
def test_one_profile(module_box, served, seed):
    parameters, options = random_filters(seed)

    def route(name, **own):
        return served[0].api(name, **parameters, **own)

    def command(*words):
        return module_box.json(*words, *options, "--limit=0", "old")

    # `top --by` has a form of its own, with no frames for the groups.
    top, printed = route("top", limit=0), command("tree" if "by" in parameters else "top")
    assert (top["total"], top["shown"]) == (printed["total"], printed["selected"])
    if "by" in parameters:
        groups = [row for row in printed["rows"] if row["depth"] == 1]
        assert tally(groups, "cum") <= tally(top["rows"], "cum")
    else:
        assert tally(top["rows"], "flat", "cum") == tally(printed["rows"], "flat", "cum")
    summary = route("summary")
    for parts in summary["categories"], summary["processes"]:
        assert sum(part["value"] for part in parts) == top["shown"]

    for inverted in (0, 1):
        flame = route("flame", inverted=inverted, width=100000)
        nodes = zip(flame["nodes"]["frame"][1:], flame["nodes"]["value"][1:], strict=True)
        tree = command("tree", "--node-fraction=0", *["--inverted"] * inverted)
        expected = tally(tree["rows"], "cum")
        assert Counter((flame["frames"][at]["name"], cum) for at, cum in nodes) == expected
        assert tally(route("tree", inverted=inverted)["rows"], "value") <= expected

    found = route("search", search="o")
    kept = module_box.json("tree", *options, "--match=o", "old")["selected"]
    assert found["matched"] == kept

    rows = [row for row in top["rows"] if row["frame"]["name"] == "solve"]
    if rows and not parameters.keys() & {"granularity", "by", "leaf"}:
        key = rows[0]["frame"]["key"]
        peek, printed = route("peek", function=key), command("peek", "^solve$")["rows"]
        for relation in ("caller", "callee"):
            related = [row for row in printed if row["relation"] == relation]
            assert tally(peek[f"{relation}s"], "value") == tally(related, "value")
        lines, printed = route("source", function=key)["lines"], command("list", "^solve$")["rows"]
        costs = [[(r["line"], r["flat"], r["cum"]) for r in side] for side in (lines, printed)]
        assert costs[0] == costs[1]

    if "by" not in parameters and "problem" not in (ranks := route("ranks", limit=200)):
        printed = command("ranks")["rows"]
        for kind, ours, fields in [
            ("rank", ranks["members"], ["computing", "communication", "idle"]),
            ("function", ranks["functions"], ["min", "mean", "max", "saving"]),
        ]:
            theirs = [row for row in printed if row["kind"] == kind]
            assert tally(ours, *fields) == tally(theirs, *fields)


@pytest.mark.parametrize("seed", SEEDS)
def test_comparison(module_box, served, seed):
    parameters, options = random_filters(100 + seed)
    if seed % 2:
        parameters, options = {**parameters, "normalize": 1}, [*options, "--normalize"]
    printed = module_box.json("diff", *options, "--limit=0", "old", "new")
    top = served[1].api("top", limit=0, **parameters)
    assert (top["base_shown"], top["shown"]) == (printed["old"], printed["new"])
    rows = [{**row, "noise": bool(row["noise"])} for row in printed["rows"]]
    if "by" in parameters:
        assert tally(rows, "old_cum", "new_cum") <= tally(top["rows"], "base_cum", "cum")
    else:
        ours = tally(top["rows"], "base_flat", "flat", "base_cum", "cum", "flat_noise")
        theirs = tally(rows, "old_flat", "new_flat", "old_cum", "new_cum", "noise")
        assert theirs <= ours
        assert all(old == new for _, old, new, *_ in ours - theirs)
    nodes = served[1].api("flame", width=100000, **parameters)["nodes"]
    assert sum(nodes["base_self"]) == top["base_shown"]
    assert sum(nodes["self"]) == pytest.approx(top["shown"], abs=100)  # scaling rounds each part


def test_a_default_metric_that_one_side_lacks_gives_way_to_the_others(box):
    cpu, wall, heap, _ = METRICS
    box.write("old", made_profile([("f", [1, 1, 1], {})], [wall, cpu, heap]))
    box.write("new", made_profile([("f", [1, 1], {})], [cpu, heap]))
    with serving(box, "--base=old", "new") as client:
        assert client.api("top")["metric"] == box.json("diff", "old", "new")["metric"] == "cpu"
