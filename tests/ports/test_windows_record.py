"""`auger record` and `auger stacks` on Windows, under Wine.

Wine's CPU clocks step by 10 ms, so there are 100 samples a second. Profiles are read with Go's
pprof and with the Linux build.
"""

import contextlib
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import TOOLS, WORKLOADS, julia_path, need, wait_for
from traces import read_traces, total, whole_share
from web_support import Client
from wine import MINGW, WINDOWS_BUILD, windows_path

SECOND = 1e9
CLANG = ["--target=x86_64-w64-windows-gnu", "-fuse-ld=lld"]
WORK = WORKLOADS / "windows" / "work.c"
HOT_LINE = next(n for n, line in enumerate(WORK.read_text().splitlines(), 1) if "hot line" in line)


def compile_with_pdb(box, workload="windows/work.c", name="with pdb é"):
    library = subprocess.check_output([need(MINGW), "-print-libgcc-file-name"], text=True)
    options = [*CLANG, f"-L{library.rpartition('/')[0]}", "-gcodeview", "-Wl,--pdb="]
    return box.compile(workload, *options, name=name, compiler="clang")


@pytest.fixture(scope="module")
def work(module_windows):
    return module_windows.compile("windows/work.c")


@pytest.fixture(scope="module", params=["dwarf", "pdb"])
def tree(request, module_windows, work):
    """A recording of three threads in two processes, which each use 2 s."""
    box, path = module_windows, f"{request.param}.pb.gz"
    box.record(
        work if request.param == "dwarf" else compile_with_pdb(box), "tree", flags=["-o", path]
    )
    return box.linux, path, read_traces(box.linux, path=path)


def test_a_split_of_three_to_one_reads_so_in_each_thread(tree):
    linux, path, traces = tree
    counts = read_traces(linux, "samples", path)
    threads = {(t.labels["pid"], t.labels["tid"]) for t in traces if "split" in t.frames}
    assert (len(threads), len({pid for pid, _ in threads})) == (3, 2)
    for _, tid in threads:
        own = [trace for trace in traces if trace.labels["tid"] == tid]
        assert total(own, "split") == pytest.approx(2 * SECOND, rel=0.1)
        # Wine cannot raise the sampler's priority, so a busy machine makes the 200 samples fewer
        # and uneven. The change of function and the end may each fall inside a long one.
        samples = total([trace for trace in counts if trace.labels["tid"] == tid], "split")
        assert samples >= 30
        margin = 6 / samples
        for name, share in {"heavy": 0.75, "light": 0.25}.items():
            assert total(own, name) / total(own, "split") == pytest.approx(share, abs=margin)
    assert "second" in {trace.labels["thread"] for trace in traces}


def test_stacks_are_whole_and_have_inlined_calls_and_lines(tree):
    linux, path, traces = tree
    ours = [trace for trace in traces if "split" in trace.frames]
    assert whole_share(traces) >= 0.99
    assert {trace.frames[-1] for trace in ours} == {"RtlUserThreadStart"}
    chains = [["step", "burn_until", name, "split"] for name in ("heavy", "light")]
    assert total([t for t in ours if t.frames[:4] in chains]) > 0.8 * total(ours)
    hottest = linux.table("top", "--lines", path)[0]
    assert (hottest["file"].rpartition("/")[2], int(hottest["line"])) == ("work.c", HOT_LINE)
    assert linux.info(path)["warnings"] == []


def test_the_profile_holds_source_and_machine_code(tree):
    linux, path, _ = tree
    assert "the hot line" in linux.auger("list", "step", path).stdout
    assert re.search(r"\bdiv\b", linux.auger("disasm", "heavy", path).stdout)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_stacks_agree_with_stackwalk64_at_any_instruction(windows, compiler):
    tool = windows.copy(need(WINDOWS_BUILD / "beside_stackwalk.exe"))
    other = [compile_with_pdb(windows, "windows/tangle.c", "tangle")] if compiler == "clang" else []
    result = windows.run(tool, "compare", 300, 3, *map(windows_path, other))
    found = json.loads(result.stdout)
    assert found["places"] >= 40
    assert found["whole"] == found["stacks"]
    assert found["comparable"] >= 0.9 * found["stacks"]
    assert found["agreed"] >= 0.99 * found["comparable"], result.stderr


def test_fibers_deep_stacks_and_a_child_that_leaves_the_job(windows):
    windows.record(windows.compile("windows/work.c"), "odd")
    traces = read_traces(windows.linux)
    assert total(traces, "in_fiber", "light") == pytest.approx(0.3 * SECOND, rel=0.2)
    deep = [t for t in traces if t.frames.count("descend") == 2001 and "main" in t.frames]
    assert total(deep) == pytest.approx(0.3 * SECOND, rel=0.2)
    assert whole_share(traces) >= 0.99
    # It is found late, and what it had used by then has no stack.
    child = [trace for trace in traces if trace.labels["pid"] != deep[0].labels["pid"]]
    assert total(child) == pytest.approx(1.2 * SECOND, rel=0.1)
    assert total(child, "main", "light") >= 0.3 * SECOND


def test_a_stripped_program_has_no_false_names(windows):
    windows.record(windows.compile("windows/work.c", "-s"), "long", flags=["--duration", "0.4"])
    traces = read_traces(windows.linux)
    hottest = max(traces, key=lambda trace: trace.value)
    assert all(re.fullmatch(r"work\.exe\+0x[0-9a-f]+", name) for name in hottest.frames[:-2])
    assert hottest.frames[-2:] == ["BaseThreadInitThunk", "RtlUserThreadStart"]


def test_the_command_keeps_its_words_streams_and_exit_code(module_windows, work):
    box, words = module_windows, ["echo", "a b", 'say "é"', "", "*.c", "end\\"]
    alone = box.run(work, *words, input="in\n", status=42)
    recorded = box.record("work", *words, flags=["-q"], input="in\n", status=42)
    assert recorded.stdout == alone.stdout.replace("unset", "set")
    assert recorded.stderr == alone.stderr
    # cmd.exe has rules of its own, by which these quotes are no part of the words.
    box.write("quoted.bat", '@auger record -q -- work echo "x"y  z\\"\r\n')
    assert ' echo "x"y  z\\"' in box.run("cmd.exe", "/c", "quoted.bat", status=42).stdout


def test_a_command_that_cannot_run(windows):
    assert "no such program" in windows.record("absent", status=127).stderr
    windows.write("text.exe", "no program")
    assert "cannot run text.exe" in windows.record("text.exe", status=126).stderr
    assert "there is no process 99996" in windows.auger("record", "-p", 99996, status=125).stderr


@pytest.mark.parametrize(
    "option", ["--heap", "--event=cycles", "--paused", "--spawners", "--locales"]
)
def test_what_is_not_ported_is_refused_before_the_start(module_windows, work, option):
    result = module_windows.record(work, "echo", flags=[option], status=125)
    assert f"{option.split('=')[0]} is not ported to Windows" in result.stderr
    assert result.stdout == ""


def test_duration_ends_the_recording_and_not_the_command(module_windows, work):
    box = module_windows
    assert box.record(work, "long", flags=["--duration", "0.5"]).stdout == "done\n"
    assert box.linux.info()["duration_ns"] == pytest.approx(0.5 * SECOND, rel=0.02)
    assert total(read_traces(box.linux)) <= 0.52 * SECOND


def test_the_rate_is_obeyed_with_the_engine_named_and_outside_only(module_windows, work):
    box = module_windows
    box.record(work, "long", flags=["--rate", "10", "--engine", "suspend", "--outside-only"])
    assert total(read_traces(box.linux)) == pytest.approx(1.2 * SECOND, rel=0.15)
    # A sample is due every 0.1 s, and is taken once half of that is owed.
    assert 6 <= total(read_traces(box.linux, "samples"), "light") <= 24
    refused = box.record(work, "echo", flags=["--engine", "perf"], status=125)
    assert "suspend" in refused.stderr
    assert refused.stdout == ""


def test_web_shows_a_recording_as_it_grows_and_after_it(module_windows, work):
    box = module_windows
    command = [box.program, "record", "--web", "-o", "live.pb.gz", "--", work, "serve"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with box.start(*command, text=True, env={"BROWSER": "absent"}, **pipes) as recorder:
        try:
            server = Client(recorder.stderr.readline().split()[-1])
            wait_for(lambda: server.api("status")["generation"] and "step" in server.flat())
            assert server.api("profile")["unfinished"]
            recorder.stdin.close()
            assert any("until Ctrl-C" in line for line in recorder.stderr)
            wait_for(lambda: not server.api("profile")["unfinished"])
        finally:
            recorder.send_signal(signal.SIGINT)
        assert (recorder.stdout.readline(), recorder.wait()) == ("ready\n", 0)


def test_wall_time_goes_to_each_wait(module_windows, work):
    box = module_windows
    slept, awaited = map(float, box.record(work, "waits", flags=["--wall"]).stdout.split())
    traces = read_traces(box.linux, "wall")
    assert total(traces, "main", "nap") == pytest.approx(slept * SECOND, rel=0.15)
    assert total(traces, "main", "await") == pytest.approx(awaited * SECOND, rel=0.15)
    assert total(traces, "contend") >= 0.9 * (slept + awaited) * SECOND
    for name, category in {"nap": "wait:sleep", "contend": "wait:lock"}.items():
        longest = max((t for t in traces if name in t.frames), key=lambda trace: trace.value)
        assert longest.labels["category"] == category
    assert total(read_traces(box.linux), "nap") == 0


@contextlib.contextmanager
def serving(box, work):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with box.start(work, "serve", **pipes) as target:
        assert target.stdout.readline() == "ready\n"
        yield int(target.stdout.readline()), Path(f"/proc/{target.pid}")
    assert target.returncode == 0


def test_a_running_process_is_recorded_and_surveyed(module_windows, work):
    box = module_windows
    with serving(box, work) as (pid, _):
        box.auger("record", "--wall", "--pid", pid, "--duration", "2")
        survey = box.auger("stacks", "--pid", pid).stdout
    cpu, wall = read_traces(box.linux), read_traces(box.linux, "wall")
    # What it used before is left out.
    assert 0.9 * total(cpu) <= total(cpu, "spin", "heavy") <= 2.05 * SECOND
    assert total(cpu, "spin") > 0
    for name in ("contend", "nap", "serve"):
        assert 0.5 * SECOND < total(wall, name) <= 2.05 * SECOND
    assert {t.labels["pid"] for t in wall if "nap" in t.frames} != {str(pid)}
    assert all(name in survey for name in ("spinner", "heavy", "wait:lock", "contend", "nap"))


def test_a_thread_that_does_not_run_is_left_alone_until_ctrl_c(module_windows, work):
    box, path = module_windows, module_windows.dir / "stopped.pb.gz"

    def switches(process, name):
        (status,) = [t for p in process.glob("task/*/status") if name in (t := p.read_text())]
        return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.MULTILINE)[1])

    with serving(box, work) as (pid, process):
        before = switches(process, "contender")
        recorder = box.start(box.program, "record", "-q", "-o", path.name, "--pid", pid)
        wait_for(lambda: path.exists() and path.stat().st_size > 1000)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
        assert switches(process, "contender") == before
        box.auger("stacks", "--pid", pid)
        assert switches(process, "contender") > before
    assert total(read_traces(box.linux, path=path.name), "spin") > 0


@pytest.mark.parametrize(("mode", "fate"), [("guarded", "runs"), ("unguarded", "stuck")])
def test_a_recorder_that_dies_leaves_no_thread_suspended(windows, mode, fate):
    ambush = windows.compile("windows/ambush.c", "-lntdll")
    assert windows.run(ambush, windows.program, mode).stdout == f"{fate}\n"
    assert total(read_traces(windows.linux, path="killed.pb.gz"), "victim_runs") > 0


@pytest.fixture(scope="module")
def julia_stand_in(module_windows):
    """Julia for Linux makes the code and its debug information; clang compiles it for Windows."""
    box = module_windows
    script = box.copy("windows/lowered.jl")
    code = box.linux.run(julia_path("1.10"), "--startup-file=no", script).stdout
    name = re.search(r'@"(julia_[^"]+)', code)[1]
    # Julia's polling for the collector needs its runtime.
    body = re.search(r"^define .*?^}\n", code, re.MULTILINE | re.DOTALL)[0]
    body = re.sub(r"swiftcc|nonnull swiftself", "", body)
    lines = [line for line in body.splitlines() if not re.search(r"%ptls|%safepoint|fence", line)]
    described = re.findall(r"^(?:!.*|declare i64 @llvm[^#]*)", code, re.MULTILINE)
    attributes = 'attributes #0 = { uwtable "frame-pointer"="all" }'
    text = re.sub(r"%(\d+)", r"%v\1", "\n".join([*lines, *described, attributes]))
    box.write("code.ll", text.replace("NoDebug", "FullDebug"))  # as the JIT has it
    for options in (
        ["--target=x86_64-w64-windows-gnu-elf", "-c", "-o", "jit.o"],
        [
            *CLANG,
            "-shared",
            "-nostdlib",
            f"-Wl,-e,{name},--export-all-symbols",
            "-o",
            "sys.dll",
        ],
    ):
        box.run(need("clang"), "-O1", "-w", *options, "code.ll")
    publisher = box.compile("windows/jit_host.c", "-DPUBLISHER", "-shared", name="publisher")
    publisher.rename(box.dir / "libLLVM-15jl.dll")
    return box.compile("windows/jit_host.c", f'-DFUNCTION="{name}"', name="julia")


def test_julias_code_has_names_and_inlines_in_a_jit_and_in_an_image(module_windows, julia_stand_in):
    box = module_windows
    box.record(julia_stand_in)
    traces = read_traces(box.linux)
    in_julia = [trace for trace in traces if "scramble!" in trace.frames]
    assert total(in_julia) == pytest.approx(SECOND, rel=0.15)
    assert {tuple(trace.frames[-2:]) for trace in in_julia} == {("scramble!", "task_main")}
    assert {trace.labels["category"] for trace in in_julia} == {"user"}
    assert total(in_julia, "mix") > 0.3 * SECOND
    for module in (r"\[jit\]", r"sys\.dll"):
        shown = box.linux.pprof("-top", "-unit=ms", f"-show={module}", "profile.pb.gz").stdout
        assert float(re.search(r"accounting for ([\d.]+)ms", shown)[1]) > 400


def test_the_real_nodejs(windows):
    script = """function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) }
        const bytes = require('fs').readFileSync(process.execPath).subarray(0, 1 << 23)
        require('zlib').deflateSync(bytes)
        require('fs').writeFileSync('answer.txt', `${f(38)}`)"""
    windows.write("work.js", script)
    windows.record(need(TOOLS / "node-windows" / "node.exe"), "work.js")
    assert (windows.dir / "answer.txt").read_text() == "39088169"
    traces = read_traces(windows.linux)
    assert whole_share(traces) >= 0.97
    assert total(traces, "node::Start") > 0.6 * total(traces)
    assert total(traces, "[unknown]", "v8::Function::Call") > 0.1 * SECOND


def test_the_doctor_tries_recording_and_names_what_is_lacking(module_windows, julia_stand_in):
    path = windows_path(julia_stand_in.parent)
    said = module_windows.auger("doctor", env={"WINEPATH": path, "BROWSER": "absent"}).stdout
    verdicts = {line[9:24].strip(): line.split()[0] for line in said.splitlines() if line}
    assert [verdicts[name] for name in ("sampling", "reading memory", "PDB files")] == ["ok"] * 3
    assert [verdicts[name] for name in ("CPU clock", "thread states")] == ["limited"] * 2
    assert "Julia's images have lines, and its methods' signatures cannot be read" in said, said
    assert "winget install graphviz" in said
    assert "set BROWSER" in said
    assert "apt install" not in said
