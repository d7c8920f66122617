"""`auger diff`: pairing, noise, repeated runs and the gate."""

import random

import pytest
from made_profiles import MS, made_profile

GATE = ["diff", "--fail-above=5"]


def write(box, name, costs, **options):
    (box.dir / name).parent.mkdir(exist_ok=True, parents=True)
    samples = [(stack, round(ms * MS), {}) for stack, ms in costs.items()]
    box.write(name, made_profile(samples, **options))


def changes(box, *options):
    rows = box.json("diff", *options, "old", "new")["rows"]
    return sorted(
        (row["old_flat"] // MS, row["new_flat"] // MS)
        for row in rows
        if row["old_flat"] or row["new_flat"]
    )


@pytest.mark.parametrize("level", ["--functions", "--lines", "--filefunctions"])
@pytest.mark.parametrize("seed", range(3))
def test_frames_are_paired_after_random_edits(box, seed, level):
    """Methods of one name and closures change places in a renamed script, and gain lines."""
    dice = random.Random(seed)
    for side, file in [("old", "/a/v1.jl"), ("new", "/b/v2.jl")]:
        lines, costs = [], {}
        for number in dice.sample(range(1, 9), 8):
            start = len(lines) + 1
            lines += [f"head {number}", *["# note"] * dice.randrange(3), f" x += {number}", "end"]
            name = "f" if number % 2 else f"closure@{file[3:]}:{start}"
            costs[f"{name}|{file}|{start}|{len(lines) - 1}"] = 10 * number + (side == "new")
        write(box, side, costs, sources={file: "\n".join(lines)})
    assert changes(box, level) == [(10 * n, 10 * n + 1) for n in range(1, 9)]


def test_a_renamed_script_is_paired_without_its_source_but_a_library_is_not(box):
    base = "/usr/share/julia/base"
    write(box, "old", {"f|/v1.jl|1|2": 10, "g|/u1.jl|1|2": 20, f"iterate|{base}/a.jl|1|2": 5})
    write(box, "new", {"f|/z2.jl|4|5": 11, "g|/y2.jl|1|2": 21, f"iterate|{base}/b.jl|1|2": 6})
    assert changes(box) == changes(box, "--files") == [(0, 6), (5, 0), (10, 11), (20, 21)]


def test_a_method_that_moved_to_another_file_is_paired(box):
    stay = {"a|/a.jl|9|9": 1, "b|/b.jl|9|9": 2}
    write(box, "old", {"f|/a.jl|1|1": 10, **stay}, sources={"/a.jl": "f(x) = 1"})
    write(box, "new", {"f|/b.jl|2|2": 11, **stay}, sources={"/b.jl": "\nf(x) = 1"})
    assert changes(box) == [(1, 1), (2, 2), (10, 11)]


def test_each_change_has_its_sampling_error(box):
    write(box, "old", {"f": 500, "g": 480, "h": 20})
    write(box, "new", {"f": 520, "g": 380, "h": 100})
    rows = {row["name"]: row for row in box.json("diff", "old", "new")["rows"]}
    assert {name: row["noise"] for name, row in rows.items()} == {"f": True, "g": False, "h": False}
    binomial = (1000 * 0.5 * 0.5 + 1000 * 0.52 * 0.48) ** 0.5
    assert rows["f"]["error"] == pytest.approx(binomial * MS, rel=0.01)
    assert rows["f"]["spread"] is None
    lines = box.auger("diff", "old", "new").stdout.splitlines()
    assert [line.split()[-1] for line in lines[1:] if " noise " in line] == ["f"]


def test_counts_of_unknown_origin_get_no_error(box):
    box.write("old", "f 5\n")
    box.write("new", "f 6\n")
    (row,) = box.json("diff", "old", "new")["rows"]
    assert (row["error"], row["margin"], row["noise"]) == (None, None, None)


def test_runs_are_averaged_and_their_spread_decides(box):
    for number, ms in enumerate([900, 1000, 1100]):
        # The ranks of a job are a folder, and a checkout may be anywhere.
        write(box, f"old/{number}/rank-0", {f"f|/tmp{number}/a.jl|1|2": ms / 2})
        write(box, f"old/{number}/rank-1", {f"f|/tmp{number}/a.jl|1|2": ms / 2})
        write(box, f"new/{number}", {"f|/a.jl|1|2": ms + 100})
    report = box.json("diff", "--runs", "old", "new")
    (row,) = report["rows"]
    assert (row["old_flat"], row["new_flat"], row["spread"]) == (1000 * MS, 1100 * MS, 100 * MS)
    assert row["margin"] == pytest.approx(3.747 * 100 * MS * (2 / 3) ** 0.5)
    assert (report["old_runs"], report["new_runs"], report["noise"]) == (3, 3, True)
    assert "noise could give" in box.auger(*GATE, "--runs", "old", "new").stderr
    box.auger(*GATE, "old", "new/2", "--runs")
    box.auger(*GATE, "old/0", "new/0", status=1)
    assert "two or more" in box.auger("diff", "--runs", "new/0", "new/1", status=2).stderr


def test_the_ranks_of_one_job_are_not_taken_for_runs(box):
    for rank in range(2):
        write(box, f"job/rank-{rank}.pb.gz", {"f": 10}, facts={"ranks": "2"})
    assert "ranks of one run" in box.auger("diff", "--runs", "job", "job", status=1).stderr


@pytest.mark.parametrize(
    ("options", "new", "facts", "cause"),
    [
        (["--focus=slove"], {"solve": 100}, {}, "--focus 'slove' matches no"),
        (["--ignore=io", "--ignore=oi"], {"solve": 100}, {}, "--ignore 'oi' matches no"),
        (["--mine=nowhere"], {"solve": 100}, {}, "--mine 'nowhere' matches no"),
        (["--tag-ignore=rank=9"], {"solve": 100}, {}, "rank=9"),
        (["--focus=solve"], {"renamed": 500}, {}, "nothing on the new side"),
        ([], {}, {}, "no samples of 'cpu' in new"),
        ([], {"solve": 10}, {"exit_status": "139"}, "in new, with exit status 139"),
        ([], {"solve": 10}, {"finished": None}, "cut off"),
    ],
)
def test_the_gate_fails_when_it_cannot_judge(box, options, new, facts, cause):
    write(box, "old", {"solve": 100, "io": 5})
    write(box, "new", new, facts=facts)
    complaints = box.auger(*GATE, *options, "old", "new", status=1).stderr.splitlines()
    assert [line for line in complaints if "cannot judge" in line and cause in line], complaints
    box.auger("diff", *options, "old", "new")
    box.auger(*GATE, "--ignore=io", "old", "old")


def test_one_crashed_rank_fails_the_gate(box):
    write(box, "old", {"solve": 100})
    write(box, "new/a", {"solve": 40})
    write(box, "new/b", {"solve": 40}, facts={"exit_status": "134"})
    for runs in ([], ["--runs"]):
        assert "status 134" in box.auger(*GATE, *runs, "old", "new", status=1).stderr


def test_by_gives_a_row_to_each_value(box):
    for side, gc in [("old", 10), ("new", 90)]:
        samples = [("f", 100 * MS, {"category": "user"}), ("f", gc * MS, {"category": "gc"})]
        box.write(side, made_profile(samples))
    rows = box.table("diff", "--by=category", "old", "new")
    assert [(row["name"], int(row["flat"])) for row in rows] == [("gc", 80 * MS), ("user", 0)]


@pytest.mark.slow
@pytest.mark.parametrize(("runs", "ms", "jitter"), [(1, 8000, 0.01), (5, 3000, 0.02)])
def test_fifty_pairs(box, runs, ms, jitter):
    """The machine's speed varies by `jitter` between runs, and each tick is an independent draw."""
    dice = random.Random(runs)

    def record(name, slowdown):
        hot, rest = ms / 2 * slowdown, ms / 2
        ticks, share = (hot + rest) * dice.gauss(1, jitter), hot / (hot + rest)
        in_hot = round(dice.gauss(ticks * share, (ticks * share * (1 - share)) ** 0.5))
        write(box, name, {"main;hot": in_hot, "main;rest": round(ticks) - in_hot})

    alarms = {"equal": 0, "slower": 0}
    for _ in range(50):
        for side, slowdown in [("old", 1), ("equal", 1), ("slower", 1.1)]:
            for number in range(runs):
                record(f"{side}/{number}", slowdown)
        for side in alarms:
            options = ["--focus=hot", *["--runs"] * (runs > 1), "old", side]
            alarms[side] += box.auger(*GATE, *options, status=None).returncode
    assert alarms["equal"] <= 1, alarms
    assert alarms["slower"] >= 45, alarms


def test_the_error_of_a_heap_profile_covers_its_chance(box):
    source = """#include <stdlib.h>
    void *volatile kept;
    __attribute__((noinline)) void small(void) { free(kept = malloc(1000)); kept = 0; }
    __attribute__((noinline)) void large(void) { free(kept = malloc(64 << 20)); kept = 0; }
    int main(void) { for (int i = 0; i < 100000; i++) small(); large(); }"""
    box.record(box.compile(box.write("sizes.c", source)), flags=["--heap=100000", "-o", "run"])
    report = box.json("diff", "--metric=alloc_space", "run", "run")
    errors = {row["name"]: row["error"] for row in report["rows"]}
    assert errors["small"] == pytest.approx((2 * 1000) ** 0.5 * 100000, rel=0.15)
    assert errors["large"] == 0


@pytest.mark.slow
def test_an_edited_julia_script(box, julia):
    text = box.copy("before_edit.jl").read_text()
    box.write("after.jl", "extra = x -> x + 1\n" + text.replace("    for i", "    # a\n    for i"))
    for script, output in [("before_edit.jl", "old"), ("after.jl", "new")]:
        box.record(julia, script, flags=["-o", output])
    for level in ("--functions", "--lines"):
        report = box.json("diff", "--mine", level, "old", "new")
        rows = [row for row in report["rows"] if row["old_cum"] + row["new_cum"] > 20 * MS]
        assert {"solve", "weigh", "closure@after.jl:3"} <= {row["name"] for row in rows}
        assert [row for row in rows if not (row["old_cum"] and row["new_cum"])] == []
