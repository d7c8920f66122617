"""Real jemalloc dumps, read beside jeprof."""

import re
import subprocess
from collections import Counter

import pytest
from harness import need

METRICS = ["inuse_space", "inuse_objects", "alloc_space", "alloc_objects"]
PROFILING = "prof:true,prof_final:true,prof_prefix:jeprof.out"


def library(name):
    return need(subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip())


def dump(box, *command, settings="prof_accum:true,lg_prof_sample:14", preload=True):
    env = {"MALLOC_CONF": f"{PROFILING},{settings}"}
    box.run(*command, env={**env, "LD_PRELOAD": library("libjemalloc.so.2")} if preload else env)
    return sorted(box.dir.glob("jeprof.out.*.heap"), key=lambda path: path.stat().st_size)


def jeprof(box, metric, *files):
    """The total, and the flat and cumulative values by name."""
    flags = ["--text", "--show_bytes", f"--{metric}"]
    total, *rows = box.run(need("jeprof"), *flags, *files).stdout.splitlines()
    flat, cum = Counter(), Counter()
    for row in rows:
        own, _, _, inclusive, _, name = row.split(maxsplit=5)
        flat[name] += int(own)
        cum[name] += int(inclusive)
    return int(total.split()[1]), flat, cum


@pytest.fixture(scope="module")
def sites(module_box):
    program = module_box.compile("heap_sites.c")
    return program, *dump(module_box, program)


@pytest.mark.parametrize("metric", METRICS)
def test_values_equal_jeprofs(module_box, sites, metric):
    total, flat, cum = jeprof(module_box, metric, *sites)
    ours = module_box.top(f"--{metric}", sites[1])
    our_cum = module_box.top(f"--{metric}", sites[1], column="cum")
    assert sum(ours.values()) == pytest.approx(total, abs=1)
    assert flat["keep_large"] and flat["checked_malloc"]
    for name in ("keep_large", "keep_small", "checked_malloc", "churn", "main"):
        assert ours.get(name, 0) == pytest.approx(flat[name], abs=2), name
        assert our_cum.get(name, 0) == pytest.approx(cum[name], abs=2), name


def test_values_are_true_and_have_source_lines(module_box, sites):
    flat = module_box.top("--alloc_space", sites[1])
    assert flat["keep_large"] == pytest.approx(24 << 20, rel=0.01)
    assert flat["churn"] == pytest.approx(64 << 20, rel=0.1)
    hottest = module_box.table("top", "--lines", sites[1])[0]
    source = (module_box.dir / "heap_sites.c").read_text().splitlines()
    assert "calloc(1, 1 << 20)" in source[int(hottest["line"]) - 1]


def test_a_symbolized_dump_needs_no_binary(box):
    text = """--- symbol
binary=/gone/app
0x0000000000001000 prof_backtrace_impl
0x0000000000001fff chpl_je_mallocx
0x0000000000002fff grow--Iterator::operator--
0x0000000000003fff main
---
--- heap
heap_v2/524288
  t*: 2: 2097152 [0: 0]
@ 0x1000 0x2000 0x3000 0x4000
  t*: 2: 2097152 [0: 0]
  t0: 2: 2097152 [0: 0] worker
"""
    path = box.write("dump", text.replace("\n", "\r\n"))
    total, _, _ = jeprof(box, "inuse_space", box.write("for-jeprof", text))
    flat = box.top(path)
    assert flat == {"Iterator::operator--": pytest.approx(total, abs=1), "grow": 0, "main": 0}
    assert box.auger("top", path).stderr == ""


def test_a_static_allocator_is_hidden_under_any_prefix(box):
    renamed = box.dir / "renamed.a"
    rename = "--redefine-sym=calloc=odd_prefix_calloc"
    subprocess.run(["objcopy", rename, library("libjemalloc_pic.a"), renamed], check=True)
    program = box.compile("heap_sites.c", "-DPREFIXED", renamed, "-lm", "-lstdc++")
    dumps = dump(box, program, preload=False)
    assert "odd_prefix_calloc" in box.top("--native", *dumps)
    flat = box.top(*dumps)
    assert flat["keep_large"] == pytest.approx(24 << 20, rel=0.01)
    assert flat["checked_malloc"] == pytest.approx(8 << 20, rel=0.3)
    assert "odd_prefix_calloc" not in flat


def test_a_moved_program_is_reported_and_can_be_given(box):
    program = box.compile("heap_sites.c")
    dumps = dump(box, program)
    box.run("mkdir", "moved")
    box.run("mv", program, "moved")
    assert str(program) in box.auger("top", *dumps).stderr
    assert "keep_large" in box.top("--binary", "moved/heap_sites", *dumps)
    assert "keep_large" in box.top("--symbol-path", "nowhere:moved", *dumps)
    box.auger("merge", "-o", "bare.pb.gz", *dumps)
    assert "keep_large" in box.top("--binary", "moved/heap_sites", "bare.pb.gz")


def test_a_missing_allocator_library_is_still_hidden(box):
    maps = "1000-2000 r-xp 0 0:0 1 /gone/app\n3000-4000 r-xp 0 0:0 2 /gone/libjemalloc.so.2\n"
    stack = "@ 0x3010 0x3020 0x1010\n  t*: 1: 64 [0: 0]\n"
    box.write("dump", f"heap_v2/1\n  t*: 1: 64 [0: 0]\n{stack}\nMAPPED_LIBRARIES:\n{maps}")
    assert box.top("dump") == {"[app]": 64}


@pytest.mark.parametrize("names", [[], ["before", "after"]])
def test_dumps_of_one_process_are_snapshots(box, names):
    dump(box, box.compile("heap_sites.c"), "snapshots", *names)
    dumps = names or sorted(path.name for path in box.dir.glob("jeprof.out.*.heap"))
    assert box.top(*dumps) == box.top(dumps[-1])
    assert f"only the last is used: {dumps[-1]}" in box.auger("top", *dumps).stderr


@pytest.mark.parametrize(
    ("command", "settings", "metric", "advice"),
    [
        (
            "tidy",
            "prof_accum:true,lg_prof_sample:20",
            "inuse_space",
            "had been freed.*--alloc_space",
        ),
        ("", "lg_prof_sample:19", "alloc_space", "prof_accum:true"),
        ("tidy", "lg_prof_sample:20", "inuse_space", "prof_accum is off"),
        ("", "prof_accum:true,lg_prof_sample:50", "inuse_space", "too coarse.*lg_prof_sample"),
    ],
)
def test_a_dump_that_shows_nothing_says_why(box, command, settings, metric, advice):
    dumps = dump(box, box.compile("heap_sites.c"), command, settings=settings)
    result = box.auger("top", f"--{metric}", *dumps)
    assert re.search(advice, " ".join((result.stdout + result.stderr).split()))


@pytest.mark.slow
def test_a_compiler_drivers_processes_merge_and_keep_their_pids(box):
    box.write("unit.cpp", "#include <vector>\nstd::vector<int> numbers(9);\n")
    dumps = dump(box, need("g++"), "-c", "unit.cpp", settings="prof_accum:true,lg_prof_sample:12")
    assert len(dumps) == 3
    compiler = box.run("g++", "-print-prog-name=cc1plus").stdout.strip()
    total, flat, cum = jeprof(box, "alloc_space", compiler, dumps[-1])
    pid = dumps[-1].name.split(".")[2]
    ours = box.top("--alloc_space", "--tag", f"pid={pid}", *dumps)
    assert sum(ours.values()) == pytest.approx(total, abs=1)
    for name in ("xmalloc", "xcalloc", "xrealloc"):
        assert ours[name] == pytest.approx(flat[name], rel=1e-4), name
    by_process = box.top("--alloc_space", "--by", "process", *dumps)
    assert len(by_process) == 3
    assert by_process["cc1plus"] == sum(ours.values())
    our_cum = box.top("--alloc_space", *dumps, column="cum")
    assert our_cum["c_parse_file"] == pytest.approx(cum["c_parse_file"], rel=1e-4)
