"""Each stated limit, reached and passed under a cap on memory and CPU time."""

import gzip
import os
import struct

import pytest
from harness import BUILD
from wire import message, strings

DEEPEST = 2**20
# A sanitizer reserves terabytes of addresses.
CAPS = ["prlimit", "--cpu=60", *([] if "sanitized" in BUILD.name else [f"--as={2**30}"])]
needs_memory_cap = pytest.mark.slow


def capped(box, *arguments, **options):
    return box.run(*CAPS, box.program, *arguments, **options)


def pprof(depth=1, metrics=1):
    kinds = [(1, message((1, 2 + index), (2, 1))) for index in range(metrics)]
    sample = message((1, b"\1" * depth), (2, b"\1" * metrics))
    names = strings("count", *(f"m{index}" for index in range(metrics)))
    return message(*kinds, (2, sample), (4, message((1, 1), (3, 16))), *names)


def gperftools_cpu(depth):
    frames = struct.pack("<2Q", 16, 32) * (depth // 2 + 1)
    return struct.pack("<7Q", 0, 3, 0, 1000, 0, 1, depth) + frames[: 8 * depth] + TRAILER


TRAILER = struct.pack("<3Q", 0, 1, 0)
COUNTS = b"  t*: 1: 8 [0: 0]\n"
SPEEDSCOPE = b"""{"shared": {"frames": [{"name": "f"}]},
"profiles": [{"type": "sampled", "unit": "none", "samples": [[%s0]], "weights": [1]}]}"""
STACKS = {
    "pprof": pprof,
    "folded": lambda depth: b"a;" * (depth - 1) + b"b 1\n",
    "perf": lambda depth: b"app 7 1.5: 1 cycles:\n" + b"\t10 f (/app)\n" * depth,
    "jemalloc": lambda depth: b"heap_v2/1\n" + COUNTS + b"@" + b" 0x10" * depth + b"\n" + COUNTS,
    "gperftools": gperftools_cpu,
    "speedscope": lambda depth: SPEEDSCOPE % (b"0," * (depth - 1)),
}


@pytest.mark.parametrize("kind", STACKS)
def test_the_deepest_stack_is_read_and_a_deeper_one_refused(box, kind):
    box.write("input", STACKS[kind](DEEPEST))
    assert "100.0%" in capped(box, "top", "input").stdout
    box.write("input", STACKS[kind](DEEPEST + 1))
    refusal = capped(box, "top", "input", status=1).stderr
    assert refusal.startswith("auger: input: ")
    assert "deeper than the limit" in refusal


def view_of_deep_stack(box, view, depth):
    box.write("input", b"a;" * (depth - 1) + b"b 1\nshallow 1\n")
    return capped(box, *view.split(), "input").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "view",
    [
        "tree --inverted",
        "peek b",
        "diff input",
        *(f"export --format={x}" for x in ("folded", "speedscope", "callgrind", "dot", "html")),
    ],
)
def test_every_view_takes_the_deepest_stack(box, view):
    output = view_of_deep_stack(box, view, DEEPEST)
    assert view.split()[0] in ("diff", "peek") or "shallow" in output
    assert 0 < len(output) < 20 * DEEPEST


# These two need more than 20 bytes to show a frame at all, so their size is held exactly.
@pytest.mark.slow
def test_the_tree_has_one_unindented_row_for_each_frame_of_the_deepest_stack(box):
    shallow, deep = (view_of_deep_stack(box, "tree", depth) for depth in (2, DEEPEST))
    (row,) = [line for line in shallow.splitlines(keepends=True) if line.endswith(" a\n")]
    is_same = deep == shallow.replace(row, row * (DEEPEST - 1))
    assert is_same, deep[:1000]


@pytest.mark.slow
def test_the_svg_has_one_plain_box_for_each_frame_of_the_deepest_stack(box):
    shallow, deep = (view_of_deep_stack(box, "export --format=svg", n) for n in (2, DEEPEST))
    (box_of_a,) = [line for line in shallow.splitlines() if "<title>a:" in line]
    assert "shallow" in deep
    assert deep.count("\n") - shallow.count("\n") == DEEPEST - 2
    # Only the digits of its place may grow.
    assert len(deep) - len(shallow) <= (len(box_of_a) + 7) * DEEPEST


def test_sixty_four_metrics(box):
    box.write("input", pprof(metrics=64))
    assert "100.0%" in capped(box, "top", "--metric=m63", "input").stdout
    box.write("input", pprof(metrics=65))
    assert "64" in capped(box, "top", "input", status=1).stderr


def test_eight_focuses(box):
    box.write("input", "a;b 1\n")
    assert "100.0%" in capped(box, "top", *["--focus=a"] * 8, "input").stdout
    assert "8" in capped(box, "top", *["--focus=a"] * 9, "input", status=2).stderr


@pytest.mark.parametrize(
    ("start", "limit"),
    [(pprof(), 4096), (b"heap_v2/1" + b"\n" * 5000, 4096), (b'{"nodes":' + b" " * 5000, 256)],
    ids=["pprof", "heap", "json"],
)
def test_a_file_over_the_limit_is_refused_unread(box, start, limit):
    os.truncate(box.write("input", start + b"\n" * 2**19), (limit << 20) + 1)
    refusal = capped(box, "top", "input", status=1).stderr
    assert refusal.startswith(f"auger: input: it is larger than the limit of {limit} MiB")


@needs_memory_cap
def test_a_file_that_unpacks_past_the_limit_is_refused(box):
    box.write("input", gzip.compress(pprof()) + gzip.compress(bytes(range(256)) * 2**16) * 257)
    refusal = capped(box, "top", "input", status=1).stderr
    assert refusal.startswith("auger: input: it unpacks to more than the limit of 4096 MiB")


@needs_memory_cap
def test_running_out_of_memory_names_the_input(box):
    os.truncate(box.write("input", pprof()), 2**31)
    with (box.dir / "input").open() as large:
        refusal = capped(box, "top", "-", stdin=large, status=1).stderr
    assert refusal.startswith("auger: standard input: out of memory; raise the limit")


@pytest.mark.parametrize("start", [b"", b"a;b 1\n" * 2**16], ids=["first", "later"])
def test_a_line_over_the_limit_is_refused(box, start):
    box.write("input", gzip.compress(start) + gzip.compress(b"a" * 2**22) * 512)
    number = start.count(b"\n") + 1
    refusal = capped(box, "top", "input", status=1).stderr
    assert refusal.startswith(f"auger: input: line {number} is longer than the limit of 32 MiB")


@needs_memory_cap
@pytest.mark.parametrize(
    ("start", "sample"),
    [
        (b"", b"main;%s 1\n"),
        (b"", b"app 7 cycles:\n\t10 %s (/app)\n"),
        (b"events: Ir\n", b"fn=%s\n1 1\n"),
        (b"Function,CPU Time,Loads\n", b"%s,,1\n"),
    ],
    ids=["folded", "perf", "callgrind", "vtune"],
)
def test_memory_follows_the_distinct_stacks(box, start, sample):
    """The text is twice as large as the memory allowed."""
    name = "f" * 2000
    box.write("input", gzip.compress(start) + gzip.compress(sample % name.encode() * 1000) * 100)
    flags = ["--metric=loads"] if b"Loads" in start else []
    command = ["prlimit", f"--data={100 << 20}", box.program, "top", "--format=csv", *flags]
    assert f"{name}," in (output := box.run(*command, "input").stdout)
    assert "100000," in output


@pytest.fixture(scope="module")
def extremes(module_box):
    return module_box.compile("extremes.c")


@pytest.mark.slow
@pytest.mark.parametrize(("depth", "is_whole"), [(131_000, True), (140_000, False)])
def test_a_recorded_stack_is_cut_past_131072_frames(box, extremes, depth, is_whole):
    capped(box, "record", "--rate=100", "--", extremes, "recurse", depth)
    cum = box.top("--focus=leaf", column="cum")
    assert cum["main" if is_whole else "[truncated]"] >= 0.9 * cum["leaf"] > 0
    assert is_whole or "main" not in cum


@pytest.mark.slow
def test_past_20000_threads_the_total_stays_and_a_warning_comes(box, extremes):
    seconds = float(capped(box, "record", "--", extremes, "threads", 21_000).stdout)
    info = box.json("info")
    assert any("20000" in warning.replace(",", "") for warning in info["warnings"])
    assert info["total"] / 1e9 == pytest.approx(seconds, rel=0.1)
