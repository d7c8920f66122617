"""What Julia's Profile.print and PProf.jl write."""

import re
from collections import Counter

import pytest
from wire import message, strings


@pytest.fixture(scope="module")
def printed(module_box, julia):
    """The counts of samples in `leaf` and `descend`, by Profile's own data."""
    flags = ["--startup-file=no", "-O0", module_box.copy("printed_profile.jl")]
    return [int(word) for word in module_box.run(julia, *flags).stdout.split()]


def snapshots(box, name):
    text = re.sub("\033\\[[0-9;]*m", "", (box.dir / name).read_text())
    return sum(map(int, re.findall(r"Total snapshots: (\d+)", text)))


@pytest.mark.slow
def test_every_layout_has_julias_total_and_counts(module_box, printed):
    box = module_box
    for path in box.dir.glob("*0.txt"):
        assert sum(box.top(path).values()) == snapshots(box, path.name) > 0, path.name
        assert "skipped" not in box.auger("top", path).stderr
    for layout in ("tree-100", "tree-500", "native-500", "threads-100", "addresses-500"):
        cum = box.top(f"{layout}.txt", column="cum")
        assert [cum["leaf"], cum["descend"]] == printed, layout
    assert box.top("recursion-500.txt") == box.top("tree-500.txt")
    assert box.top("native-500.txt")["leaf"] == box.top("tree-500.txt")["leaf"]
    assert box.top("pruned-500.txt")["[not listed]"] > 0
    assert box.top("threads-500.txt", "--tag=thread=1", column="cum")["leaf"] == printed[0]


@pytest.mark.slow
def test_a_narrow_tree_is_as_deep_as_a_wide_one(module_box, printed):
    for width in (100, 500):
        flags = ["--format=folded", "--show=^(descend|leaf)$", f"tree-{width}.txt"]
        folded = module_box.auger("export", *flags).stdout
        counts = re.findall(r"(?m)^(?:descend;){61}leaf\S* (\d+)", folded)
        assert sum(map(int, counts)) == pytest.approx(printed[1], abs=2)
    assert "leaf(n::Int64)" in module_box.top("tree-500.txt", "--signatures")
    assert "jl_apply" in module_box.top("native-500.txt", "--native")


@pytest.mark.slow
def test_the_flat_table_has_both_of_julias_columns(module_box, printed):
    text = (module_box.dir / "flat-500.txt").read_text()
    rows = re.findall(
        r"(?m)^ *(\d+) +(\d+) \S+printed_profile.jl +(\d+) (\w+)", text.replace(" ? ", " 0 ")
    )
    assert len(rows) >= 3 and printed[0]
    for metric, column in (("inclusive", 0), ("samples", 1)):
        flags = ["--lines", "--limit=0", "--metric", metric, "--focus=^(leaf|descend|work)$"]
        table = module_box.table("top", *flags, "flat-500.txt")
        ours = {(r["line"], r["name"]): r["flat"] for r in table if "printed_" in r["file"]}
        theirs = Counter()
        for row in rows:
            theirs[row[2:]] += int(row[column])
        assert {key: int(value) for key, value in ours.items()} == +theirs


def test_cut_names_are_completed_only_where_that_is_certain(box):
    rows = [
        "1╎1 /a/src/mesh.jl:3; refine(x::Int)",
        "1╎1 …rc/mesh.jl:3; ref…",
        "1╎1 /a/one/io.jl:1; read()",
        "1╎1 /a/two/io.jl:1; read()",
        "1╎1 …io.jl:1; re…",
    ]
    path = box.write("tree", "julia> Profile.print()\n" + "\n".join(rows))
    assert {(r["name"], r["file"], r["flat"]) for r in box.table("top", path)} == {
        ("refine", "/a/src/mesh.jl", "2"),
        ("read", "/a/one/io.jl", "1"),
        ("read", "/a/two/io.jl", "1"),
        ("re…", "…io.jl", "1"),
    }
    assert "cut the names in 1 row" in box.auger("top", path).stderr


def is_runtimes(name):
    return re.match(r"_?i?jl_|jfptr|gc_|start_task|true_main", name)


@pytest.mark.parametrize("name", ["litematica", "swarmmakie", "swarmmakie-alloc"])
def test_pprof_jls_files_fold(box, corpus, name):
    path = box.copy(corpus / "pprofjl" / f"{name}.pb.gz")
    theirs = (corpus / "pprofjl" / "expected" / f"{name}.pb.gz.top").read_text()
    whole, folded, julia = (box.top(path, *flags) for flags in (["--native"], [], ["--no-native"]))
    total = int(re.search(r"of (\d+) total", theirs)[1])
    assert box.info(path)["total"] == total
    assert sum(whole.values()) == sum(folded.values()) == sum(julia.values())
    for flat, function in re.findall(r"(?m)^ *(\d+) .*%  (.*?)(?: \(\S*inline\))?$", theirs)[:10]:
        assert whole[function] == int(flat)
    assert any(map(is_runtimes, whole))
    assert not list(filter(is_runtimes, julia))
    assert sum(folded[row] for row in filter(is_runtimes, folded)) <= total / 50
    assert len(julia) > 100


def test_pprof_jls_samples_get_categories(box, corpus):
    path = box.copy(corpus / "pprofjl" / "litematica.pb.gz")

    def total(*flags):
        return sum(box.top(path, *flags).values())

    assert total("--tag=category=gc") == total("--focus=^_?i?jl_gc_collect$") > 0
    assert total("--tag=category=dispatch") >= total("--focus=^jl_lookup_generic_$") > 100
    assert total("--tag=category=user", "--focus=^inflate") == total("--focus=^inflate") > 0


def test_a_location_of_id_0_and_a_sleeping_thread(box):
    def sample(sleeping, *locations):
        label = message((1, 7), (2, 8 if sleeping else 9))
        return (2, message(*((1, location) for location in locations), (2, 1), (3, label)))

    texts = ["events", "count", "cpu", "nanoseconds", "f(::Int64)", "a.jl", "thread_sleeping"]
    file = message(
        (1, message((1, 1), (2, 2))),
        sample(False, 16, 0),
        sample(False, 16),
        sample(True, 16),
        (4, message((1, 16), (3, 16), (4, message((1, 1), (2, 7))))),
        (4, b""),
        (5, message((1, 1), (2, 5), (4, 6))),
        *strings(*texts, "true", "false"),
        (11, message((1, 3), (2, 4))),
    )
    path = box.write("profile.pb", file)
    assert box.top(path) == {"f(::Int64)": 2}
    assert box.top(path, "--idle") == {"f(::Int64)": 3}
