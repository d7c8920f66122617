"""perf.data and the text of `perf script`, made by the real perf and held to its own reports."""

import gzip
import random
import re
import struct
from collections import Counter

import pytest
from harness import need

PROGRAM = "for_other_tools"
WORK = ["mesh::heavy", "mesh::light"]


def perf(box, *arguments, **options):
    return box.run(need("perf"), *arguments, **options).stdout


def record(box, name, *flags, command=(f"./{PROGRAM}", 20_000_000, "fork"), **options):
    # Some kernels refuse an ordinary user's call chains unless they leave the kernel's out.
    usual = ["-q", "-N", "--no-bpf-event", "--user-callchains", "-e", "cpu-clock:u", "-o", name]
    return perf(box, "record", *usual, *flags, "--", *command, **options)


@pytest.fixture(scope="module")
def recorded(module_box):
    module_box.compile(f"{PROGRAM}.cpp", "-O0")
    record(module_box, "chains", "-g", "--switch-events", "--sample-cpu", "-d")
    return module_box


def script(box, *flags, name="chains"):
    return box.write("script.txt", perf(box, "script", "-i", name, "--no-inline", *flags))


def reported(box, name, column="sample"):
    """`perf report`'s own value for each symbol, in its first event."""
    flags = ["--stdio", "--no-children", "-g", "none", "--no-inline", "-F", f"{column},sym"]
    text = perf(box, "report", "-i", name, *flags).split("# Samples:")[1]
    rows = Counter()
    for value, symbol in re.findall(r"(?m)^ *(\d+) +\[.\] (.*?)(?:  .*| *)$", text):
        rows[symbol] += int(value)
    return rows


def counted(box, path, *flags, column="flat"):
    return box.top(path, "--metric=samples", "--no-inlines", *flags, column=column)


def stacks(box, path):
    """Those of the workload's own code, by thread, without the C library's frames."""
    flags = ["--metric=samples", "--no-inlines", "--focus=mesh::", "--show=^(mesh::|work$|main$)"]
    return sorted(box.auger("export", "--format=folded", *flags, path).stdout.splitlines())


def assert_like_report(box, path, name=None):
    theirs, ours = reported(box, name or path), counted(box, path)
    assert sum(ours.values()) == theirs.total()
    assert [ours[work] for work in WORK] == [theirs[work] for work in WORK]
    assert theirs["mesh::light"] > 0


def test_perf_data_has_the_totals_rows_and_stacks_that_perf_gives(recorded):
    assert_like_report(recorded, "chains")
    assert sum(recorded.top("chains").values()) == reported(recorded, "chains", "period").total()
    assert stacks(recorded, "chains") == stacks(recorded, script(recorded))
    assert "count_to" in recorded.top("chains")
    assert recorded.auger("top", "chains").stderr == ""
    assert recorded.info("chains")["facts"]["architecture"] == "x86_64"


def test_a_thread_is_no_process(recorded):
    for path in ("chains", script(recorded, "-F", "+pid")):
        worker = counted(recorded, path, "--tag=thread=^worker 1$", f"--tag=process=^{PROGRAM}$")
        assert worker["mesh::heavy"] > 0
        assert not counted(recorded, path, "--tag=process=worker")
        assert "mesh::light" in counted(recorded, path, "--tag-ignore=thread=worker")


@pytest.mark.parametrize(
    "flags",
    [
        "--show-mmap-events --show-task-events --show-switch-events",
        "--show-lost-events --header --ns",
        "--no-demangle --reltime",
        "-F +pid,+misc,+flags,+addr,+insn,+insnlen",
        "-F +srcline",
        "-F -event,-cpu",
        "-F -time",
        "-F -time,-period,-cpu",
        "-F comm,tid,ip,sym,dso",
        "-F comm,pid,tid,period,ip,sym",
        "-F comm,ip,sym",
        "-F tid,time,ip,sym,symoff",
        "-F ip,sym",
    ],
)
def test_perf_script_reads_alike_with_any_options(recorded, flags):
    expected, flat = stacks(recorded, "chains"), counted(recorded, "chains")
    for leaves in ([], ["--hide-call-graph"]):
        path = script(recorded, *flags.split(), *leaves)
        has_names = "comm" in flags or not re.match("-F [a-z]", flags)
        by = ["--by=thread"] if has_names else []
        by_thread = recorded.auger("export", "--format=folded", *by, "--metric=0", path)
        assert by_thread.stderr == ""
        rows = [line.rsplit(" ", 1) for line in by_thread.stdout.splitlines()]
        assert sum(int(count) for _, count in rows) == sum(flat.values())
        if has_names:
            assert {
                re.search(f"worker 1|{PROGRAM}|$", row.split(";")[0])[0] for row, _ in rows
            } == {
                "worker 1",
                PROGRAM,
            }
        if leaves:
            assert counted(recorded, path)["mesh::heavy"] == flat["mesh::heavy"]
        else:
            assert stacks(recorded, path) == expected


def test_perf_script_without_frames_is_refused(recorded):
    path = script(recorded, "-F", "comm,tid,time,event")
    assert "add `-F +ip,+sym`" in recorded.auger("top", path, status=1).stderr


def test_a_pipe_and_a_packed_file(recorded):
    piped = record(recorded, "-", "-g", text=False)
    assert_like_report(recorded, recorded.write("piped", piped).name)
    packed = recorded.write("packed", gzip.compress((recorded.dir / "chains").read_bytes()))
    assert stacks(recorded, packed) == stacks(recorded, "chains")


@pytest.mark.parametrize("events", ["page-faults:u", "{task-clock:u,page-faults:u}:S"])
def test_each_event_is_a_metric(recorded, events):
    record(recorded, "events", "-g", "-e", events, "-s" if "{" in events else "-T")
    text = perf(recorded, "script", "-i", "events", "-G", "-F", "period,event")
    sums = Counter()
    for period, event in re.findall(r"(\d+) +(\S+):", text):
        sums["cpu" if event.startswith("cpu-clock") else event] += int(period)
    assert len(sums) >= 2
    assert {name: sum(recorded.top("events", "--metric", name).values()) for name in sums} == sums


def test_copied_stacks_are_unwound_without_frame_pointers(box):
    box.compile(f"{PROGRAM}.cpp", "-O1", "-fomit-frame-pointer")
    record(box, "copies", "--call-graph=dwarf", "-F", 1000)
    assert_like_report(box, "copies")
    assert stacks(box, "copies") == stacks(box, script(box, name="copies"))
    assert any(line.count("mesh::descend") == 6 for line in stacks(box, "copies"))
    assert "[truncated]" not in counted(box, "copies", "--focus=mesh::")
    record(box, "short", "--call-graph=dwarf,16", "-F", 1000)
    assert "of the stacks are truncated" in box.auger("top", "short").stderr


def test_a_jit_is_named_from_its_perf_map(box):
    loop = "function spin(){let s=0;for(let i=0;i<2e8;i++)s+=i%7;return s};spin();"
    command = [need("node"), "--perf-basic-prof", "-e", loop + "console.log(process.pid)"]
    names = f"/tmp/perf-{int(record(box, 'jit', '-g', command=command))}.map"
    try:
        theirs = sum(
            n for name, n in reported(box, "jit").items() if re.match(r"\w+:.?spin ", name)
        )
        assert counted(box, "jit")["spin"] == theirs > 0
    finally:
        box.run("rm", names)
    assert f"{names} is missing" in box.auger("top", "jit").stderr


def test_a_rebuilt_program_gives_no_names(recorded, box):
    path = box.write("chains", (recorded.dir / "chains").read_bytes())
    other = box.compile(f"{PROGRAM}.cpp", "-O0", "-Wl,--build-id=0x1234")
    assert "build id" in box.auger("top", "--binary", other, path).stderr


def test_compressed_data_is_named(recorded):
    record(recorded, "squeezed", "-z", command=["true"])
    refusal = recorded.auger("top", "squeezed", status=1).stderr
    assert "compressed it (-z); use `perf script" in refusal


def test_a_cut_file_keeps_its_samples_and_says_so(recorded):
    whole = (recorded.dir / "chains").read_bytes()
    start, size = struct.unpack_from("<2Q", whole, 40)
    total = sum(counted(recorded, "chains").values())
    killed = whole[:48] + bytes(8) + whole[56 : start + size]
    assert sum(counted(recorded, recorded.write("cut", killed)).values()) == total
    for end in random.Random(1).sample(range(start + size // 2, start + size - 2000), 3):
        assert 0 < sum(counted(recorded, recorded.write("cut", whole[:end])).values()) < total
        assert "is cut off" in recorded.auger("top", "cut").stderr
