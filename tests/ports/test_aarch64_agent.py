"""The agent in the AArch64 guest: heap profiles and regions with known answers, and programs that
it must not disturb."""

import subprocess

import pytest
from aarch64 import CROSS_COMPILER, SYSROOT, succeeded
from annotations import by_region, counts, read_annotations
from delicate import CASES, MODES, behaviour
from harness import PERF, ROOT, TIMER, need
from heap_support import ALLOCATED, HELD, SIZES, only, sites
from traces import read_traces, total

pytestmark = pytest.mark.timeout(900)

PROTECTED = "-mbranch-protection=standard"
JEMALLOC = "/usr/lib/aarch64-linux-gnu/libjemalloc.so.2"
ENGINES = {"perf": PERF, "timer": TIMER}
# Where the stubs go when large libraries take up all addresses within a jump of an allocator.
CROWDED = {"last-page": [], "next-page": ["-DFULL_PAGE", "-Wl,-z,separate-code"]}
DELICATE = [
    "raises",
    "all-across-exec",
    "indirect-masks",
    "merged-signals",
    "seccomp-kills",
    "seccomp-threads",
    "seccomp-strict",
    "seccomp-mild",
    "mlockall",
]
SIGNALS = ["tiny_task", "small_signal_stack", "thread_near_main_stack"]


def recording(name, flags, *command):
    return {name: ["auger", "record", "--quiet", "-o", f"{name}.pb.gz", *flags, "--", *command]}


def build_crowded(guest):
    def library(name, *flags):
        flags = ["-shared", "-fPIC", "-nostartfiles", PROTECTED, *flags]
        return guest.compile("aarch64_allocator.c", *flags, name=f"{name}.so")

    first, second, third = (library(name, f"-DBALLAST={name}") for name in ["b1", "b2", "b3"])
    for name, flags in CROWDED.items():
        allocator = library(name, "-DALLOCATOR", *flags)
        assert "BTI, PAC" in guest.run(need("readelf"), "-n", allocator).stdout
        order = [first, allocator, second, "-lc", third]
        guest.compile("aarch64_allocator.c", "-Wl,--no-as-needed", *order, name=name)


@pytest.fixture(scope="module")
def runs(guest):
    need(SYSROOT / JEMALLOC[1:])
    guest.compile("heap_scenarios.c", PROTECTED, "-fno-ipa-icf", "-Wl,-z,now")
    guest.compile("heap_scenarios.c", "-fsanitize=hwaddress", "-static-libhwasan", name="tagged")
    guest.compile("regions.c", PROTECTED, f"-I{ROOT}/src")
    guest.compile("delicate.c", PROTECTED)
    guest.compile("signals.c", PROTECTED)
    guest.compile("aarch64_itt.c")
    flags = ["--target=aarch64-linux-gnu", "-fopenmp", "-c"]
    barriers = guest.compile("barriers.c", *flags, name="barriers.o", compiler="clang")
    link = [CROSS_COMPILER, f"--sysroot={SYSROOT}", barriers, "-l:libomp.so.5"]
    subprocess.run([*link, "-o", guest.dir / "barriers"], check=True)
    build_crowded(guest)
    flags = [PROTECTED, "-DRUNTIME", "-shared", "-fPIC"]
    runtime = guest.compile("aarch64_julia_spawns.c", *flags, name="libjulia-internal.so.1")
    guest.compile("aarch64_julia_spawns.c", runtime, name="julia")
    functions = ["./heap_scenarios", "functions"]
    preloading = ["sh", "-c", f'LD_PRELOAD="{JEMALLOC}:$LD_PRELOAD" exec "$@"', "sh"]
    batch = recording("jemalloc", ["--heap=1"], *preloading, *functions)
    batch |= recording("tagged", ["--heap=1"], "./tagged", "threads")
    batch |= recording("sampled", ["--heap=65536"], *functions, 50000)
    for name, flags in ENGINES.items():
        batch |= recording(f"exact-{name}", ["--heap=1", *flags], "./heap_scenarios", "exact")
    batch |= recording("regions", PERF, "./regions", "split")
    batch |= recording("itt", PERF, "./aarch64_itt")
    openmp = ["env", "LD_DEBUG=files", "OMP_WAIT_POLICY=passive", "./barriers", 20]
    batch |= recording("openmp", PERF, *openmp)
    batch |= recording("spawners", PERF, "./julia")
    for name in CROWDED:
        batch |= recording(name, ["--heap=1"], f"./{name}")
    for name in DELICATE:
        command = CASES[name].command.split()
        batch |= {f"bare-{name}": command} | recording(name, MODES["timer-heap"], *command)
    for name in SIGNALS:
        batch |= recording(name, TIMER, "./signals", name)
    return guest.batch(batch)


@pytest.fixture
def profile(runs):
    def path_of(name):
        succeeded(runs[name])
        return f"{name}.pb.gz"

    return path_of


def heap_warnings(guest, path):
    return [warning for warning in guest.info(path)["warnings"] if "heap" in warning.lower()]


@pytest.mark.parametrize("name", ENGINES)
def test_counts_bytes_and_what_is_held_are_exact(guest, profile, name):
    path = profile(f"exact-{name}")
    objects, space = sites(guest, "alloc_objects", path), sites(guest, "alloc_space", path)
    assert {site: (objects.get(site), space.get(site)) for site in ALLOCATED} == ALLOCATED
    assert only(sites(guest, "inuse_space", path), HELD) == HELD
    callers = sites(guest, "alloc_space", path, column="cum")
    assert callers["go_deep"] == 333
    assert "[truncated]" not in callers
    assert heap_warnings(guest, path) == []


def test_jemalloc_is_exact(guest, profile):
    path = profile("jemalloc")
    assert only(sites(guest, "alloc_space", path), SIZES) == {k: 100 * n for k, n in SIZES.items()}
    assert not any(only(sites(guest, "inuse_space", path), SIZES).values())


def test_blocks_with_tagged_addresses_are_counted_and_freed(guest, profile):
    path = profile("tagged")
    assert sites(guest, "alloc_objects", path)["by_malloc"] == 400
    assert "by_malloc" not in sites(guest, "inuse_objects", path)


def test_sampling_is_unbiased_and_cpu_samples_pass_through_the_stubs(guest, profile):
    path = profile("sampled")
    # About 760 samples for each, so a fifth is 5.5 standard errors.
    expected = pytest.approx(dict.fromkeys(SIZES, 50000), rel=0.2)
    assert only(sites(guest, "alloc_objects", path), SIZES) == expected
    assert not any(only(sites(guest, "inuse_space", path), SIZES).values())
    cpu = guest.top(path, column="cum")
    assert cpu["malloc"] > 0
    assert cpu.get("[truncated]", 0) + cpu.get("[unknown]", 0) <= cpu["main"] / 100
    assert "libauger-agent" not in guest.pprof("-raw", path).stdout


@pytest.mark.parametrize("name", CROWDED)
def test_a_protected_allocator_among_large_libraries(guest, runs, profile, name):
    path = profile(name)
    assert runs[name].stdout == "done\n"
    assert heap_warnings(guest, path) == []
    assert sites(guest, "alloc_space", path)["leaks"] == 10 * (3000 + 1000 + 50)
    assert sites(guest, "inuse_space", path)["leaks"] == 10 * 1000


def test_two_regions_that_share_a_function_read_three_to_one(guest, profile):
    path = profile("regions")
    sums = by_region(read_traces(guest, path=path))
    assert sums["three"] / (sums["three"] + sums["one"]) == pytest.approx(0.75, rel=0.1)
    found = read_annotations(guest, path)
    assert counts(found) == {"three": 20, "one": 20, "outer": 1}
    assert found.totals["outer"].ns > found.totals["three"].ns + found.totals["one"].ns > 400e6
    assert found.counters == {"residual": [1 / n for n in range(1, 21)]}


def test_itt_calls_that_take_ids_have_their_names(guest, profile):
    found = read_annotations(guest, profile("itt"))
    assert counts(found) == dict.fromkeys(["region", "overlapped", "task", "__itt_api_init"], 1)
    assert [marker.name for marker in found.markers if marker.kind == "instant"] == ["marker"]


def test_the_itt_library_within_llvms_openmp_loads_the_collector(runs):
    assert succeeded(runs["openmp"]).stdout == "9990000\n"
    assert "libauger-agent.so" in runs["openmp"].stderr


def test_the_tasks_of_a_stand_in_for_julia_have_their_spawners(guest, runs, profile):
    traces = read_traces(guest, "samples", profile("spawners"))
    assert runs["spawners"].stdout == "done\n"
    assert total(traces, "heavy", "[spawned]", "heavy_caller") == total(traces, "heavy") > 100
    assert total(traces, "light", "light_parent", "light_caller") == total(traces, "light") > 25


@pytest.mark.parametrize("name", DELICATE)
def test_a_delicate_program_behaves_as_it_does_bare(guest, runs, name):
    case, bare, path = CASES[name], runs[f"bare-{name}"], f"{name}.pb.gz"
    assert case.shows in succeeded(bare, case.status).stdout
    assert behaviour(runs[name]) == behaviour(bare)
    codes = [finding["code"] for finding in guest.info(path)["findings"]]
    left = [code for code in codes if code.startswith("agent-")]
    assert left == ([case.leaves] if case.leaves else [])
    if case.allocates_in:
        assert sites(guest, "alloc_space", path)[case.allocates_in] > 1e6


@pytest.mark.parametrize("name", SIGNALS)
def test_an_awkward_stack_is_sampled(guest, runs, profile, name):
    assert guest.top(profile(name), column="cum")["work"] > 0.1e9
    assert runs[name].stdout == "ok\n"
