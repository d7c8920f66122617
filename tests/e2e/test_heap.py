"""Heap profiles of native programs, against totals that are known."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from annotations import read_annotations
from harness import NOBODY, need, running, wait_for
from heap_support import ALLOCATED, HELD, LIBRARIES, SIZES, only, prefixed_jemalloc, sites
from pytest import approx

MB = 1_000_000
NEW_FORMS = ["by_new", "by_new_array", "by_new_nothrow", "by_new_aligned"]
ALLOCATORS = [None, "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
EXACT = ["--heap=1"]


def preloading(library):
    """A prefix that gives the allocator to the program alone: the recorder may have ASan's."""
    script = 'LD_PRELOAD="$0:$LD_PRELOAD" exec "$@"'
    return ["sh", "-c", script, need(LIBRARIES / library)] if library else []


def warnings(box, *profile):
    return " ".join(box.info(*profile)["warnings"])


@pytest.fixture(scope="module")
def workload(module_box):
    return module_box.compile("heap_scenarios.c", "-fno-ipa-icf", "-Wl,-z,now")


@pytest.fixture(scope="module")
def new_workload(module_box):
    return module_box.compile("heap_new.cpp", "-std=c++17")


@pytest.fixture(scope="module")
def exact(module_box, workload, engine):
    module_box.record(workload, "exact", flags=[*EXACT, *engine, "-o", "exact.pb.gz"])
    return lambda metric, **options: sites(module_box, metric, "exact.pb.gz", **options)


def test_counts_and_bytes_are_exact(exact):
    objects, space = exact("alloc_objects"), exact("alloc_space")
    assert {name: (objects.get(name), space.get(name)) for name in ALLOCATED} == ALLOCATED


def test_what_is_held_at_exit_is_exact(exact):
    assert only(exact("inuse_space"), HELD) == HELD
    assert exact("inuse_objects")["leaks"] == 7


def test_stacks_are_whole_and_show_nothing_of_the_agent(exact, module_box):
    callers = exact("alloc_space", column="cum")
    assert callers["go_deep"] == 333
    assert "[truncated]" not in callers
    assert "libauger-agent" not in module_box.pprof("-raw", "exact.pb.gz").stdout
    assert "heap" not in warnings(module_box, "exact.pb.gz").lower()


def test_pprof_reads_the_same_totals(exact, module_box):
    text = module_box.pprof("-top", "-sample_index=inuse_space", "-unit=B", "exact.pb.gz").stdout
    row = next(line for line in text.splitlines() if line.endswith(" leaks"))
    assert row.split()[0] == f"{exact('inuse_space')['leaks']}B"


@pytest.fixture(scope="module")
def sampled(module_box, workload):
    flags = ["--heap", "-o", "sampled.pb.gz"]
    return module_box.record(workload, "sampled", flags=flags).stderr


def test_sampling_is_unbiased_for_small_and_large(sampled, module_box):
    space = sites(module_box, "alloc_space", "sampled.pb.gz")
    objects = sites(module_box, "alloc_objects", "sampled.pb.gz")
    assert space["small_objects"] == approx(1000 * MB, rel=0.1)
    assert objects["small_objects"] == approx(1000 * MB / 32, rel=0.1)
    assert (objects["large_blocks"], space["large_blocks"]) == (10, 1000 * MB)


def test_a_passing_peak_is_attributed(sampled, module_box):
    assert sites(module_box, "peak_space", "sampled.pb.gz") == {
        "passing_peak": approx(500 * MB, rel=0.15)
    }
    assert "passing_peak" in sampled.split("Peak:")[1]


def test_a_program_that_frees_everything_holds_nothing(sampled, module_box):
    assert not sites(module_box, "inuse_space", "sampled.pb.gz")
    assert "Allocated: 2." in sampled
    assert "Held at exit: 0 B (sampling can miss up to about " in sampled


def test_live_bytes_and_rss_are_on_the_timeline(sampled, module_box):
    curves = read_annotations(module_box, "sampled.pb.gz").memory
    peak = sum(sites(module_box, "peak_space", "sampled.pb.gz").values())
    assert (max(curves["live_bytes"]), curves["live_bytes"][-1]) == (peak, 0)
    assert 64 * MB < max(curves["rss"]) < 200 * MB


def test_cpu_samples_pass_through_the_stubs(sampled, module_box):
    tallies = module_box.info("sampled.pb.gz")["tallies"]
    assert tallies["truncated"] + tallies["unnamed"] <= tallies["stacks"] / 200
    assert "libauger-agent" not in module_box.pprof("-raw", "sampled.pb.gz").stdout


@pytest.mark.parametrize("library", ALLOCATORS[1:])
def test_shared_allocators_are_exact(box, workload, library):
    box.record(*preloading(library), workload, "functions", flags=EXACT)
    assert only(sites(box, "alloc_space"), SIZES) == {name: 100 * n for name, n in SIZES.items()}
    assert not any(only(sites(box, "inuse_space"), SIZES).values())


@pytest.mark.parametrize("library", ALLOCATORS)
def test_operator_new_counts_once(box, new_workload, library):
    # mimalloc's C build ends the program where the others throw.
    throwing = [] if library == "libmimalloc.so.2" else ["throw"]
    box.record(*preloading(library), new_workload, 100, *throwing, flags=EXACT)
    assert only(sites(box, "alloc_space"), NEW_FORMS) == dict.fromkeys(NEW_FORMS, 102400)
    assert not any(only(sites(box, "inuse_space"), NEW_FORMS).values())


@pytest.mark.parametrize("library", ALLOCATORS)
def test_a_nested_call_is_no_likelier_to_be_sampled(box, workload, new_workload, library):
    script = f"{workload} functions 50000 && {new_workload} 50000"
    box.record(*preloading(library), "sh", "-c", script, flags=["--heap=65536"])
    names = [*SIZES, *NEW_FORMS]
    assert only(sites(box, "alloc_objects"), names) == approx(dict.fromkeys(names, 50000), rel=0.2)


def test_rust(box):
    box.record(box.compile("heap_rust.rs"), flags=EXACT)
    assert sites(box, "alloc_space", column="cum")["makes_vectors"] == 800000
    assert sites(box, "inuse_space", column="cum")["leaks_one"] == 5000


def test_fortran(box):
    box.record(box.compile("heap_fortran.f90", "-fno-inline"), flags=EXACT)
    assert sites(box, "alloc_space")["makes_arrays"] == 800000


def private_library(box, prefix, *flags):
    archive = prefixed_jemalloc(box, prefix)
    flags = ["-shared", "-fPIC", f"-DPREFIX={prefix}", archive, "-Wl,--exclude-libs=ALL", *flags]
    return box.compile("heap_library.c", *flags, "-lm", name=f"lib{prefix}.so")


# jemalloc's thread-local data is large for a library that is opened late.
ROOMY_TLS = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=32768"}


def test_libraries_opened_with_deepbind(box):
    plain = box.compile("heap_library.c", "-shared", "-fPIC", name="libplain.so")
    rusty, prefixed = (
        private_library(box, prefix, "-Wl,-z,nodelete") for prefix in ("_rjem_", "je_")
    )
    opener = box.compile("heap_opener.c")
    box.record(opener, plain, rusty, plain, prefixed, flags=EXACT, env=ROOMY_TLS)
    assert sites(box, "alloc_objects")["library_leaks"] == 8
    assert sites(box, "inuse_space")["library_leaks"] == 4 * 12345


def test_mimalloc_by_its_prefix(box):
    flags = ["-shared", "-fPIC", "-DPREFIX=mi_", "-lmimalloc"]
    library = box.compile("heap_library.c", *flags, name="libuser.so")
    box.record(box.compile("heap_opener.c"), library, flags=EXACT)
    assert sites(box, "alloc_space")["library_leaks"] == 2 * 12345
    assert sites(box, "inuse_space")["library_leaks"] == 12345


def test_a_stripped_private_allocator_is_named(box):
    library = private_library(box, "je_", "-s", "-Wl,-z,nodelete")
    said = box.record(box.compile("heap_opener.c"), library, flags=EXACT, env=ROOMY_TLS).stderr
    assert "libje_.so holds its own jemalloc but is stripped" in " ".join(said.split())


def test_an_allocator_whose_callers_keep_registers_is_left_alone(box):
    program = box.compile("heap_own.c", "-fno-builtin")
    assert box.record(program, flags=EXACT).stdout == "2500375000.0\n"
    assert "malloc, free of heap_own cannot be redirected" in warnings(box)


def test_a_programs_own_allocator_is_seen(box):
    program = box.compile("heap_own.c", "-fno-builtin", "-DCALLS_OUT")
    assert box.record(program, flags=EXACT).stdout == "2500375000.0\n"
    assert sites(box, "alloc_space")["work"] == 100000 * 24
    assert "work" not in sites(box, "inuse_space")


def test_a_recorder_of_another_installation_inside_a_recording(box, workload):
    inner = shutil.copytree(box.program.parent, box.dir / "other") / "auger"
    command = [inner, "record", *EXACT, "--", workload, "threads"]
    box.record(*command, flags=["--heap", "-o", "outer.pb.gz"])
    assert sites(box, "alloc_objects")["by_malloc"] == 400
    assert "under no second recorder" in warnings(box, "outer.pb.gz")


@pytest.mark.skipif(not NOBODY, reason="only root can be two users")
def test_only_the_recorders_own_user_is_let_in(box):
    """An agent refuses another user's recorder too, so this speaks the protocol itself."""
    script = "echo ready; echo $AUGER_AGENT; read line"
    with running(box, box.program, "record", "--heap", "--", "sh", "-c", script) as recorder:
        join = f"""import socket, struct
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as s:
    s.connect("\\0{recorder.stdout.readline().strip()}")
    try:
        s.send(struct.pack("II", 1, 0))
        print(len(s.recv(8)))
    except ConnectionError:
        print(0)"""
        assert box.run(sys.executable, "-c", join).stdout == "8\n"
        other = {"user": NOBODY.pw_uid - 1, "cwd": "/"}
        assert box.run(sys.executable, "-c", join, **other).stdout == "0\n"


def test_the_loader_and_not_the_file_tells_whether_a_program_is_static(box):
    box.compile("heap_scenarios.c", "-static", name="gone")
    script = "exec 3<gone; rm gone; /proc/self/fd/3 functions"
    box.record("sh", "-c", script, flags=["--heap"])
    assert "statically linked" in warnings(box)
    box.record("env", "-i", "/lib64/ld-linux-x86-64.so.2", "/bin/true", flags=["--heap"])
    assert "keep LD_PRELOAD" in warnings(box)


def test_a_static_program_is_named_and_shows_no_zero(box):
    said = box.record(
        box.compile("heap_scenarios.c", "-static"), "functions", flags=["--heap"]
    ).stderr
    assert "Heap of heap_scenarios (pid" in warnings(box)
    assert "statically linked" in warnings(box)
    assert " 0 B" not in said


@pytest.mark.skipif(not NOBODY, reason="only root can make a setuid program")
def test_a_setuid_program_is_named(box):
    program = box.dir / "privileged"
    shutil.copy(need("cat"), program)
    os.chown(program, NOBODY.pw_uid - 1, NOBODY.pw_gid)
    program.chmod(0o4755)
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder ignores setuid")
    command = ["auger", "record", "--heap", "--", "sh", "-c", f"{program}; true"]
    # Only a process that is still there can be asked why it has no agent.
    with box.start(*command, stdin=subprocess.PIPE) as recorder:
        wait_for((box.dir / "profile.pb.gz").exists)
        wait_for(lambda: "privileged" in str(box.info()["processes"]))
    assert recorder.returncode == 0
    assert "Heap of privileged (pid" in warnings(box)
    assert "setuid" in warnings(box)


def test_a_cleared_environment_is_named(box, workload):
    box.record("env", "-i", workload, "functions", flags=["--heap"])
    assert "Heap of heap_scenarios (pid" in warnings(box)
    assert "keep LD_PRELOAD" in warnings(box)


def test_a_forked_child_that_cannot_reach_the_recorder_is_reported(box, workload, engine):
    box.record(workload, "no-descriptors", flags=[*EXACT, *engine])
    assert "A forked process could not reach the recorder" in warnings(box)


def test_a_low_limit_on_file_sizes_is_named_before_the_run(box):
    command = ["prlimit", f"--fsize={MB}", box.program, "record", "--heap", "--", "echo", "ran"]
    result = box.run(*command, status=125)
    assert (result.stdout, "raise ulimit -f" in result.stderr) == ("", True)


def test_too_little_to_sample_is_not_zero(box, workload):
    said = box.record(workload, "functions", flags=[f"--heap={1 << 40}"]).stderr
    assert "Use --heap=1" in warnings(box)
    assert " 0 B" not in said


def test_a_pause_is_not_taken_for_a_program_that_never_allocates(box, workload):
    box.record(workload, "functions", flags=[*EXACT, "--paused"])
    assert "No allocation was sampled while the recording was not paused." in warnings(box)


def test_the_agent_is_preloaded_only_when_needed_and_holds_no_descriptor(box):
    own = {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    script = ["sh", "-c", "echo $LD_PRELOAD; ls /proc/self/fd"]
    alone = box.run(*script, env=own).stdout.split()
    assert box.record(*script, env=own).stdout.split() == alone
    preload, *descriptors = box.record(*script, flags=["--heap"], env=own).stdout.split()
    assert preload == f"{alone[0]}:{box.program.parent}/libauger-agent.so"
    assert descriptors == alone[1:]


def test_the_agent_needs_only_libc(box):
    agent = box.program.parent / "libauger-agent.so"
    lines = box.run(need("readelf"), "-d", agent).stdout.splitlines()
    needed = {line.split("[")[1].rstrip("]") for line in lines if "NEEDED" in line}
    assert needed <= {"libc.so.6", "ld-linux-x86-64.so.2"}


def test_a_program_with_address_sanitizer_runs(box):
    box.record(box.compile("heap_scenarios.c", "-fsanitize=address"), "threads", flags=EXACT)
    assert sites(box, "alloc_objects")["by_malloc"] == 400


def test_a_program_in_its_own_namespaces(box, workload):
    unshare = box.unshare("--map-root-user", "--pid", "--fork")
    box.record(*unshare, workload, "threads", flags=EXACT)
    assert sites(box, "alloc_objects")["by_malloc"] == 400
    assert "Heap of" not in warnings(box)


def test_busy_threads_lose_nothing(box, workload):
    box.record(workload, "threads", 30000, flags=EXACT)
    assert sites(box, "alloc_objects")["by_malloc"] == 120000
    assert "by_malloc" not in sites(box, "inuse_objects")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_program_outlives_its_recorder(box, workload, blow):
    command = [box.program, "record", *EXACT, "--", workload, "cue", 20000]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with box.start(*command, text=True, **pipes) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(blow)
        recorder.stdin.close()
        last_words = recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        recorder.stderr.read()
    assert last_words == "done\n"
    if blow == signal.SIGSTOP:
        assert box.info()["tallies"]["heap_lost"] > 100000
        assert "heap records were lost" in warnings(box)
