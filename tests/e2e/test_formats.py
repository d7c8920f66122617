"""Reading other tools' files, checked against those tools."""

import gzip
import random
import re
import struct
from collections import Counter

import pytest
from harness import assert_share
from wire import message, strings

FOLDED = "main;solve it;#12 3\nmain;solve it 4\nmain;naïve 𝑥 5\nmain;solve it;#12 1\n"
FOLDED_FLAT = {"#12": 4, "solve it": 4, "naïve 𝑥": 5, "main": 0}

PERF_SCRIPT = """\
# captured on: some day
Web Content 2  71/72 [001]  10.000000:    1000 cycles:u:
\t  401a tiny+0xa (inlined)
\t  401a std::map<int, int>::at(int const&) const+0x1a (/opt/my app (v2)/app)
\t  4100 [unknown] (/lib/libc.so.6)

Web Content 2  71/73 [000]  12.500000:     500 cycles:u:
\t  4100 [unknown] (/lib/libc.so.6)

            idle  0/0 [000]  13.000000:       7 page-faults:  8100 poll+0x4 ([kernel.kallsyms])
"""


def pprof_rows(box, *arguments):
    """Go's flat and cumulative values by the last column's first word."""
    flags = ["-top", "-nodefraction=0", "-symbolize=none", "-unit=ns"]
    rows = Counter()
    for line in box.pprof(*flags, *arguments).stdout.split("cum%\n")[1].splitlines():
        flat, _, _, cum, _, name = line.split()[:6]
        rows[name, "flat"] += int(re.match(r"-?\d+", flat)[0])
        rows[name, "cum"] += int(re.match(r"-?\d+", cum)[0])
    assert rows
    return rows


@pytest.mark.parametrize(
    "name",
    [
        "parca/fib.pb.gz",
        "parca/labels.pb.gz",
        "parca/node-profile.pb.gz",
        "parca/profile1.pb.gz",
        "parca/two-stacks.pb.gz",
        "pprof/driver-inputs/heap.pb.gz",
        "speedscope/simple.prof",
    ],
)
def test_go_sees_no_difference_after_a_round_trip(box, corpus, name):
    original = box.copy(corpus / name)
    box.auger("merge", "-o", "copy", original)
    assert pprof_rows(box, "-addresses", "copy") == pprof_rows(box, "-addresses", original)
    assert box.pprof("-tags", "copy").stdout == box.pprof("-tags", original).stdout


@pytest.mark.parametrize(
    "name",
    [
        "cppbench.cpu",
        "go.crc32.cpu",
        "gobench.cpu",
        "cppbench.heap",
        "cppbench.growth",
        "gobench.heap",
    ],
)
def test_gperftools_files_give_gos_values_at_every_address(box, corpus, name):
    original = box.copy(corpus / "pprof" / "legacy" / name)
    box.auger("merge", "-o", "copy", original)
    assert pprof_rows(box, "-addresses", "copy") == pprof_rows(box, "-addresses", original)


@pytest.mark.parametrize("layout", ["<I", ">I", "<Q", ">Q"])
def test_gperftools_cpu_words_of_any_size_and_order(box, layout):
    words = [0, 3, 0, 250, 0, 2, 2, 0x10, 0x21, 5, 2, 0x10, 0x31, 0, 1, 0]
    whole = b"".join(struct.pack(layout, word) for word in words)
    assert sum(box.top(box.write("whole", whole)).values()) == 7 * 250_000
    cut = box.write("cut", whole[: len(whole) * 12 // 16])
    assert sum(box.top(cut).values()) == 2 * 250_000
    assert "cut off after 1 stacks" in box.auger("top", cut).stderr


def test_real_gperftools_cpu_profile(box):
    program = box.compile("heap_sites.c", "-Wl,--no-as-needed", "-lprofiler")
    box.run(program, "spin", env={"CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": "250"})
    cum = box.top("--metric", "samples", "cpu.prof", column="cum")
    assert_share(cum["spin_long"], cum["main"], 0.75, cum["main"])


def test_real_gperftools_heap_profiles_are_snapshots(box):
    program = box.compile("heap_sites.c", "-Wl,--no-as-needed", "-ltcmalloc")
    env = {"HEAPPROFILE": "app", "HEAP_PROFILE_INUSE_INTERVAL": str(10 << 20)}
    box.run(program, env=env)
    dumps = sorted(box.dir.glob("app.*.heap"))
    assert f"{len(dumps)} dumps are snapshots" in box.auger("top", *dumps).stderr
    flat = box.top(*dumps)
    assert (flat["keep_large"], flat["checked_malloc"]) == (24 << 20, 8 << 20)
    assert box.top("--alloc_objects", *dumps)["churn"] == 16384


def test_pprof_jl_shaped_file(box):
    """No mappings, hashes for ids, unpacked numbers, strings last, and a location with no line."""
    hashed = [2**64 - 1, 0x9E3779B97F4A7C15]
    sample = message((1, 0x7F00), (1, 0x7F10), (2, 1), (3, message((1, 5), (2, 6))))
    file = message(
        (1, message((1, 1), (2, 2))),
        (2, sample),
        (2, sample),
        (2, message((1, 0x7F20), (1, 0x7F10), (2, 1))),
        (4, message((1, 0x7F00), (3, 0x7F00), (4, message((1, hashed[0]), (2, 7))))),
        (4, message((1, 0x7F10), (3, 0x7F10), (4, message((1, hashed[1]), (2, 9))))),
        (4, message((1, 0x7F20), (3, 0x7F20))),
        (5, message((1, hashed[0]), (2, 3))),
        (5, message((1, hashed[1]), (2, 4))),
        *strings("events", "count", "add(::Int64, ::Int64)", "main()", "threadid", "1"),
    )
    path = box.write("profile.pb.gz", gzip.compress(file))
    assert box.top(path, column="cum")["main()"] == 3
    assert box.top(path, "--tag", "threadid=1") == {"add(::Int64, ::Int64)": 2, "main()": 0}


def test_names_left_mangled_are_demangled(box):
    file = message(
        (1, message((1, 1), (2, 1))),
        (2, message((1, 1), (2, 4))),
        (4, message((1, 1), (4, message((1, 1))), (4, message((1, 2))))),
        (5, message((1, 1), (2, 2), (3, 2))),
        (5, message((1, 2), (3, 3))),
        *strings("samples", "_ZN4Mesh6refineEi", "main"),
    )
    assert box.top(box.write("profile", file)) == {"Mesh::refine": 4, "main": 0}


@pytest.mark.parametrize(
    "content",
    [
        FOLDED.encode(),
        FOLDED.strip().encode(),
        FOLDED.replace("\n", "\r\n").encode("utf-8-sig"),
        FOLDED.replace("\n", "\r").encode(),
        FOLDED.encode("utf-16"),
        ("\ufeff" + FOLDED).encode("utf-16-be"),
        b"".join(line.encode("utf-16") for line in FOLDED.splitlines(keepends=True)),
        ("\n\n# made by hand 2\n" + FOLDED.replace("\n", " \n\n").replace(" 4", "\t4.0")).encode(),
        gzip.compress(FOLDED.encode("utf-16"), mtime=0),
    ],
    ids=["plain", "unended", "windows", "cr", "utf-16", "big", "joined", "loose", "gzip"],
)
def test_folded_variations_read_like_a_clean_file(box, content):
    path = box.write("stacks", content)
    assert box.top(path) == FOLDED_FLAT
    piped = box.auger("export", "--format=folded", "-", input=content, text=False)
    assert piped.stderr == b""
    assert "main;solve it;#12 4" in piped.stdout.decode().splitlines()


def test_damaged_utf16_keeps_what_is_readable(box):
    text = "a\udc00b 2\nc\ud800 3\n".encode("utf-16", "surrogatepass") + b"x"
    assert box.top(box.write("stacks", text)) == {"a\ufffdb": 2, "c\ufffd": 3}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_characters_of_every_length_survive_the_ends_of_buffers(box, encoding):
    choose = random.Random(1).choices
    letters = "z\u00e9\u07ff\u0800\ud7ff\ue000\U00010000\U0010fffd"
    names = ["".join(choose(letters, k=200)) for _ in range(3000)]
    text = "\ufeff" + "".join(f"{name} 1\n" for name in names)
    assert box.top(box.write("stacks", text.encode(encoding))) == Counter(names)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_not_guessed(box, encoding):
    refusal = box.auger("top", box.write("stacks", FOLDED.encode(encoding)), status=1)
    assert "no byte order mark" in refusal.stderr


def test_skipped_lines_and_rounding_are_reported(box):
    path = box.write("stacks", "a;b 1.5\nnonsense\na;c 1.5\na;b\na 1\n")
    assert sum(box.top(path).values()) == 4
    warnings = box.auger("top", path).stderr
    assert "skipped 2 lines, from line 2 on" in warnings
    assert "fractional counts were rounded" in warnings


def test_speedscopes_folded_files(box, corpus):
    paths = list((corpus / "speedscope" / "folded").glob("simple*.txt"))
    assert len(paths) == 5
    for path in paths:
        assert box.top(box.copy(path)) == {"a": 0, "b": 5, "c": 5, "d": 4}, path


@pytest.mark.parametrize("name", ["cycles-instructions-01", "dd-stacks-01", "funcab-pid-01"])
def test_perf_script_gives_the_flame_graph_scripts_stacks(box, corpus, name):
    text = (corpus / "flamegraph" / "perf-script" / f"perf-{name}.txt").read_text()
    # Those scripts lose a last sample that no blank line follows.
    script = box.write("perf.txt", text[: text.rindex("\n\n")])
    folded = (corpus / "flamegraph" / "folded" / f"perf-{name}-collapsed-all.txt").read_text()
    result = box.auger("export", "--format=folded", "--by=thread", script)
    assert result.stderr == ""

    def totals(text):
        sums = Counter()
        for line in text.splitlines():
            stack, _, count = line.partition(";")[2].rpartition(" ")
            sums[stack] += int(count)
        return sums

    assert totals(result.stdout) == totals(folded.replace("_[k]", ""))


def test_perf_script_events_threads_times_and_inlining(box):
    path = box.write("perf.txt", PERF_SCRIPT)
    at = "std::map<int, int>::at(int const&) const"
    assert box.top(path) == {"tiny": 1000, at: 0, "[libc.so.6]": 500}
    assert box.top(path, "--no-inlines")[at] == 1000
    assert box.top(path, "--time", "2:3") == {"[libc.so.6]": 500}
    assert box.top(path, "--tag", "tid=73", "--tag", "process=Web Content 2") == {
        "[libc.so.6]": 500
    }
    assert box.top(path, "--metric", "page-faults") == {"poll": 7}


def test_perf_script_source_lines(box):
    text = (
        "app 7 1.5: 250000 cpu-clock:u:\n\t11 f+0x1 (/app)\n  f.c:12\n\t22 main (/app)\n  app[22]\n"
    )
    path = box.write("perf.txt", text)
    hottest = box.table("top", "--lines", "--metric", "cpu", path)[0]
    assert [hottest[key] for key in ("name", "file", "line", "flat")] == [
        "f",
        "f.c",
        "12",
        "250000",
    ]
    assert box.auger("top", path).stderr == ""


def test_perf_script_without_indents_or_times(box, corpus):
    path = box.copy(corpus / "flamegraph" / "perf-script" / "perf-java-stacks-02.txt")
    cum = box.top(path, column="cum")
    assert cum["LBusy;::main"] == cum["start_thread"] == path.read_text().count("start_thread")
    assert ";LBusy:::main;" in box.auger("export", "--format=folded", path).stdout


ONE_TYPE = (1, message((1, 1), (2, 1)))
BAD_FILES = {
    "the file is empty": b"",
    "not a profile in a known format": b"Dear reader,\nthis is chapter 1\nof a long book.\n",
    "damaged perf.data before byte 0": b"PERFILE2" + bytes(99),
    "gzip data is cut off at byte 30": gzip.compress(FOLDED.encode())[:30],
    "gzip data is damaged": gzip.compress(FOLDED.encode())[:-8] + bytes(8),
    "format version 2": message((1000, 2), ONE_TYPE),
    "at byte 8: a sample refers to a location": message(
        ONE_TYPE, (2, message((1, 5), (2, 1))), *strings("x")
    ),
    "a string index is out of range": message(ONE_TYPE, *strings()),
    "one value for each sample type": message(ONE_TYPE, (2, b""), *strings("x")),
    "concatenated": message(ONE_TYPE, (9, 1), *strings("x")) * 2,
    "line 1: the header names no known kind": b"heap_v2/many\n",
    "line 2: a second dump starts": b"heap_v2/1\nheap_v2/1\n",
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files_are_refused_with_their_name_and_the_cause(box, cause):
    box.write("input", BAD_FILES[cause])
    result = box.auger("top", "input", status=1)
    assert result.stderr.startswith("auger: input: ")
    assert cause in result.stderr
    assert result.stdout == ""
