"""Whole stacks and true names for code with no file, no unwind tables, or more than one name."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import TOOLS, assert_share, need, running
from locations import line_of, places, read_chains
from traces import read_traces, total, whole_share

NAMES = ("heavy", "light")


@pytest.fixture(scope="module")
def homeless(module_box):
    library = module_box.compile("homeless.c", "-shared", "-fPIC", name="plugin.so")
    return module_box.compile("homeless.c", "-DLOADER"), library


def assert_heavy_and_light(box, prefix="", root="main", sample_ns=1e6):
    traces = read_traces(box)
    heavy, light = (total(traces, prefix + name, prefix + "drive", root) for name in NAMES)
    assert_share(heavy, heavy + light, 0.75, (heavy + light) / sample_ns)
    assert whole_share(traces) >= 0.97
    assert box.info()["warnings"] == []


@pytest.mark.parametrize("how", ["memfd", "unlinked", "moved"])
def test_a_library_that_runs_from_no_path(box, homeless, engine, how):
    loader, library = homeless
    # A CPU timer fires only at the kernel's tick.
    seconds, sample_ns = (0.5, 4e6) if "timer" in engine else (0.2, 1e6)
    box.record(loader, how, library, seconds, flags=engine)
    assert_heavy_and_light(box, sample_ns=sample_ns)


def test_code_that_was_moved_before_the_recorder_came(box, homeless):
    loader, library = homeless
    with running(box, loader, "moved", library, 200) as target:
        box.auger("record", "--pid", target.pid, "--duration", "0.3", "--rate", "4000")
    traces = read_traces(box)
    assert total(traces, "heavy", "drive", "main") > total(traces, "light", "drive", "main") > 0
    assert whole_share(traces) >= 0.97


@pytest.mark.parametrize(
    ("how", "name"), [("closed-memfd", "/memfd:plugin"), ("copied", "[memory]")]
)
def test_an_image_that_is_only_in_memory_has_whole_stacks_and_its_exports(box, homeless, how, name):
    loader, library = homeless
    box.record(loader, how, library)
    traces = read_traces(box)
    assert total(traces, "drive", "main") > 0.7 * total(traces)
    (warning,) = box.info()["warnings"]
    assert f"{name}: it exists only in the process's memory" in warning


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "bare"])
def test_go(box, flags):
    go = {"CGO_ENABLED": "0", "GOCACHE": str(TOOLS / "go" / "cache")}
    command = [need(TOOLS / "go" / "bin" / "go"), "build", *flags, box.copy("goroutines.go")]
    subprocess.run(command, check=True, cwd=box.dir, env={**os.environ, **go})
    box.record("./goroutines")
    assert_heavy_and_light(box, "main.", "runtime.goexit")
    chain = tuple((f"main.{name}", line_of("goroutines.go", name)) for name in ("inner", "heavy"))
    assert chain in places(read_chains(box))


THREAD = """
#include "burn.h"
#include <pthread.h>
static SEPARATE void *work(void *unused) { burn_seconds(0.05); return unused; }
int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); work(0); return pthread_join(t, 0); }
"""


@pytest.mark.parametrize(
    "flags", ["-static", "-static -fno-asynchronous-unwind-tables -g0", "-pie"]
)
def test_musl_has_whole_stacks_in_each_thread(box, flags):
    source = box.write("thread.c", THREAD)
    box.record(box.compile(source, *flags.split(), compiler="musl-gcc"))
    traces = read_traces(box)
    assert total(traces, "work") > 1.3 * total(traces, "work", "main", "_start") > 0
    assert whole_share(traces) >= 0.97


SWITCHED = """
#include "burn.h"
SEPARATE void work(void) { burn_seconds(0.05); __builtin_exit(0); }
__asm__(".globl lost; .type lost, @function;"
        "lost: sub $4088, %rsp; xor %ebp, %ebp; call work; ud2");
void lost(void);
int main(void) { lost(); return 1; }
"""


def test_the_file_in_which_stacks_break_off_is_named(box):
    program = box.compile(box.write("lost.c", SWITCHED), "-static", compiler="musl-gcc")
    assert f"stacks break off in {program}, in code with neither" in box.record(program).stderr


WIDE_FRAME = """
#include "burn.h"
__asm__(".globl wide; .type wide, @function;"
        "wide: sub $100000, %rsp; 1: dec %edi; jnz 1b; add $100000, %rsp; ret");
void wide(int steps);
SEPARATE void left(int steps) { wide(steps); __asm__ volatile(""); }
SEPARATE void right(int steps) { wide(steps + 1); __asm__ volatile(""); }
int main(void)
{
    for (unsigned seed = 1; thread_cpu_seconds() < 0.15;) {
        seed = seed * 1103515245 + 12345;
        (seed >> 31 ? left : right)(50000);
    }
}
"""


def test_a_frame_larger_than_the_copy_is_not_blamed_on_missing_tables(box):
    messages = box.record(box.compile(box.write("wide.c", WIDE_FRAME))).stderr
    assert "wide" in messages and "break off" not in messages


PYTHON = """
import os
class Grid:
    def sweep(self):
        return sum(range(6_000_000))
def solve():
    Grid().sweep()
print(os.getpid())
solve()
"""


@pytest.mark.slow
def test_python_with_its_trampolines(box):
    python, script = need(TOOLS / "python-3.12/bin/python3"), box.write("grid.py", PYTHON)
    pid = box.record(python, "-X", "perf", script).stdout.strip()
    Path(f"/tmp/perf-{pid}.map").unlink()
    traces = read_traces(box)
    assert total(traces, "Grid.sweep", "solve", "_start") > 0.4 * total(traces)
    assert whole_share(traces) >= 0.97
    (row,) = (row for row in box.table("top", "--no-native") if row["name"] == "Grid.sweep")
    assert row["file"] == str(script) and int(row["flat"]) > 0.4 * total(traces)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("clang", "-fuse-ld=lld"), ("clang++", "-fuse-ld=lld -g0"), ("gcc", "-fuse-ld=gold")],
)
def test_folded_functions_have_both_names_and_aliases_one(box, compiler, flags):
    folding = ["-ffunction-sections", "-Wl,--icf=all", "-w", *flags.split()]
    box.record(box.compile("twins.c", *folding, compiler=compiler))
    names = [set(name.split(" or ")) for name in box.top("--no-inlines")]
    assert {"never_called", "really_hot"} in names
    assert compiler == "clang++" or {"single"} in names


REGIONS = """
#include "burn.h"
namespace mesh {
template <class T> SEPARATE void triad(T seconds) {
#pragma omp parallel num_threads(1)
    burn_seconds(seconds);
}
}
int main() {
    mesh::triad(0.03);
#pragma omp parallel num_threads(1)
    burn_seconds(0.03);
}
"""


def test_an_openmp_body_in_cplusplus_has_its_functions_name(box):
    box.record(box.compile(box.write("regions.cpp", REGIONS), "-fopenmp"))
    flat = box.top("--no-inlines")
    assert flat["mesh::triad<double>"] > 0.01e9 and flat["main"] > 0.01e9
    assert not [name for name in flat if "_omp_fn" in name]
