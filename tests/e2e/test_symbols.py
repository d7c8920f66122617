"""Names, lines and inline chains of native code, and of JITs other than Julia."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import NEW_NODE, WORKLOADS, assert_share, need
from locations import line_of, places, read_chains
from traces import read_traces, total, whole_share

CHAIN = tuple(
    (name, line_of("inlined.c", comment))
    for name, comment in [("innermost", "innermost"), ("middle", "middle"), ("outer", "loop")]
)


def tool(box, name, *arguments):
    subprocess.run([need(name), *arguments], check=True, cwd=box.dir)


def warnings(box):
    return box.info()["warnings"]


def assert_whole_chain(box):
    chains = read_chains(box)
    assert CHAIN in places(chains)
    outers = {frame[:2] + frame[3:] for chain in chains for frame in chain if frame.name == "outer"}
    assert outers == {("outer", str(box.dir / "inlined.c"), line_of("inlined.c", "outer"))}


def split_off_debug_file(box, program):
    tool(box, "objcopy", "--only-keep-debug", program, "inlined.debug")
    tool(box, "objcopy", "--strip-all", "--add-gnu-debuglink=inlined.debug", program)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-gdwarf-4 -no-pie"),
        ("gcc", "-gdwarf-5 -gz=zlib"),
        ("gcc", "-gdwarf-3 -gz=zlib-gnu"),
        ("gcc", "-gdwarf-5 -gdwarf64"),
        ("gcc", "-gsplit-dwarf"),
        ("gcc", "-flto -ffunction-sections -Wl,--gc-sections"),
        ("clang", "-gdwarf-4"),
        ("clang", "-gdwarf-5"),
    ],
)
def test_inline_chain_in_each_kind_of_dwarf(box, compiler, flags):
    program = box.compile("inlined.c", *flags.split(), compiler=compiler)
    box.record(program)
    program.unlink()
    assert_whole_chain(box)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_by_link(box, build_id):
    program = box.compile("inlined.c", f"-Wl,--build-id={build_id}")
    split_off_debug_file(box, program)
    box.record(program)
    assert_whole_chain(box)


def test_debug_information_shared_by_dwz(box):
    program = box.compile("inlined.c")
    tool(box, "dwz", "-m", "common.debug", "-r", program, box.compile("inlined.c", name="twin"))
    box.record(program)
    assert_whole_chain(box)


def test_system_debug_file_by_build_id(box):
    need("/usr/lib/debug/.build-id")
    box.record(box.compile("inlined.c"))
    files = {frame.name: frame.file for chain in read_chains(box) for frame in chain}
    assert files["__libc_start_call_main"].endswith("libc_start_call_main.h")


def test_stale_debug_file_is_refused(box):
    program = box.compile("inlined.c")
    split_off_debug_file(box, program)
    tool(box, "objcopy", "--only-keep-debug", box.compile("inlined.c", "-O0", name="other"), "o.d")
    (box.dir / "o.d").rename(box.dir / "inlined.debug")
    box.record(program)
    assert any("inlined.debug is from another build" in text for text in warnings(box))
    assert "outer" not in box.top()


def test_a_function_without_a_symbol_is_one_row(box):
    program = box.compile("inlined.c")
    start = re.search(r"0*(\w+) t outer", box.run(need("nm"), program).stdout)[1]
    tool(box, "strip", program)
    box.record(program)
    flat = box.top()
    assert flat[f"inlined+0x{start}"] > 0.7 * sum(flat.values())


def test_damaged_section_headers_cost_only_that_file(box):
    program = box.compile("inlined.c")
    image = bytearray(program.read_bytes())
    image[0x28:0x30] = (1 << 40).to_bytes(8, "little")
    program.write_bytes(image)
    box.record(program)
    assert any(str(program) in text and "damaged" in text for text in warnings(box))
    traces = read_traces(box)
    assert total(traces, "__libc_start_main") > 0.7 * total(traces)


@pytest.mark.parametrize(
    ("workload", "flags", "names"),
    [
        ("names.cpp", "-g", ["geo::Mesh<double>::refine", "geo::(anonymous namespace)::hidden"]),
        ("names.cpp", "-g0", ["geo::Mesh<double>::refine", "geo::(anonymous namespace)::hidden"]),
        ("names.f90", "-fno-inline", ["solver::relax", "sweep"]),
        ("names.f90", "-fno-inline -g0", ["solver::relax"]),
        ("names.rs", "-Copt-level=2", ["names::geo::Mesh::refine"]),
        ("names.rs", "-Csymbol-mangling-version=v0", ["<names::geo::Mesh>::refine"]),
    ],
)
def test_demangling(box, workload, flags, names):
    box.record(box.compile(workload, *flags.split()))
    found = box.top(column="cum")
    # Which of Rust's schemes is the default depends on its version.
    bare = {re.sub("[<>]", "", name) for name in found}
    assert {re.sub("[<>]", "", name) for name in names} <= bare
    assert not [name for name in found if re.match("_Z|_R[A-Z]|.*_MOD_", name)]
    if workload == "names.cpp":
        assert any(re.fullmatch(r"main::\{lambda.*\}::operator\(\)", name) for name in found)


def compile_jit(box, *names):
    for name in names:
        source = WORKLOADS / "jit_payload.c"
        tool(box, "gcc", "-O2", "-g", "-c", f"-DNAME={name}", source, "-o", f"{name}.o")
    return box.compile("gdb_jit.c")


def test_gdb_interface_with_a_reused_address(box):
    box.record(compile_jit(box, "first", "later"), "first.o", 0.6, 0, "later.o", 0.2, 0)
    traces = read_traces(box)
    first, later = total(traces, "first", "main"), total(traces, "later", "main")
    assert (("step", 4), ("later", 11)) in places(read_chains(box))
    assert_share(first, first + later, 0.75, (first + later) / 1e6)


def test_code_that_jitlink_publishes(box):
    """It stands in for a Julia that links with JITLink."""
    flags = ["-O1", "-S", "-emit-llvm", "-DNAME=payload", "-DWITH_MAIN"]
    program = box.compile("jit_payload.c", *flags, name="payload.ll", compiler="clang")
    box.record(need("lli"), "--jit-kind=orc", "--jit-linker=jitlink", program)
    traces = read_traces(box)
    assert total(traces, "payload", "main", "_start") > 0.5 * total(traces)
    assert total(traces, "[unknown]") == 0
    assert (("step", 4), ("payload", 11)) in places(read_chains(box))


def test_damaged_jit_objects_cost_only_their_own_names(box):
    damaged = [word for seed in range(1, 41) for word in ("hurt.o", 0.02, seed)]
    box.record(compile_jit(box, "hurt", "sound"), *damaged, "sound.o", 0.3, 0)
    assert any("JIT" in text for text in warnings(box))
    assert total(read_traces(box), "sound", "main") > 0.15e9


@pytest.mark.parametrize("flag", ["--perf-prof", "--perf-basic-prof"])
def test_node(box, flag):
    script = box.copy("tiers.js")
    shell = f'echo $$; exec "$0" {flag} --no-turbo-inlining {script}'
    pid = box.record("sh", "-c", shell, need("node")).stdout.split()[0]
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    traces = read_traces(box)
    heavy, light = total(traces, "heavy"), total(traces, "light")
    assert heavy + light > 0.5 * total(traces)
    assert_share(heavy, heavy + light, 0.75, (heavy + light) / 1e6)
    frames = {frame for chain in read_chains(box) for frame in chain if frame.name == "heavy"}
    assert {frame.file for frame in frames} == {str(script)}
    if flag == "--perf-prof":
        assert line_of("tiers.js", "heavy body") in {frame.line for frame in frames}


def test_node_without_flags_has_whole_stacks_idle_pools_and_advice(box):
    script = "function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) }; f(34)"
    # Debian's node is stripped of the name that tells its pool.
    result = box.record(need(NEW_NODE), "--no-opt", "-e", script, flags=["--wall"])
    assert "Start node with --perf-basic-prof" in result.stderr
    assert whole_share(read_traces(box)) >= 0.98
    traces = read_traces(box, "wall")
    idle = [trace for trace in traces if trace.labels["category"] == "idle"]
    assert all(trace.labels["tid"] != trace.labels["pid"] for trace in idle)
    pool = "node::(anonymous namespace)::PlatformWorkerThread"
    assert total(idle, pool) > 0.5 * total(traces, pool) > 0


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,force-bti,-z,pac-plt"]])
def test_a_library_for_aarch64_has_its_names_and_code(box, flags):
    flags = ["--target=aarch64-linux-gnu", "-march=armv8.3-a", "-fuse-ld=lld", *flags]
    flags += ["-nostdlib", "-shared", "-Wl,-z,separate-loadable-segments"]
    library = box.compile("aarch64_labels.S", *flags, compiler="clang")
    listing = box.run(need("llvm-objdump"), "-d", library).stdout
    caller, stub = (
        int(re.search(rf"(\w+) <{name}>:", listing)[1], 16) for name in ("caller", "elsewhere@plt")
    )
    sizes = {caller + 12: 1, caller + 20: 2, stub + 8: 4}
    stacks = "".join(f"1: {n} [1: {n}] @ {0x100001 + at:#x}\n" for at, n in sizes.items())
    maps = f"MAPPED_LIBRARIES:\n110000-111000 r-xp 00010000 00:00 1 {library}\n"
    dump = box.write("dump", f"heap profile: 3: 7 [3: 7] @ heapprofile\n{stacks}{maps}")
    assert box.top(dump) == {"caller": 1, "local_kernel": 2, "elsewhere@plt": 4}
    code = [row["text"] for row in box.table("disasm", "^caller$|kernel", dump)]
    assert [re.sub(r" 0x\w+ <", " <", text) for text in code] == [
        "ldaddal w0, w1, [x2]",
        "ret",
        "bl <elsewhere@plt>",
        "b <caller+0xc>",
        ".inst 0xffffffff",
        "retaa",
    ]
