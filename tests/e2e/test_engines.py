"""Recording where perf events are denied or starved, and what `auger doctor` says there."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import assert_share, julia_path
from traces import read_traces, total, whole_share

NO_PERF = "perf_event_open"
OLD_DOCKER = "perf_event_open,process_vm_readv"


@pytest.fixture(scope="module")
def deny(module_box):
    return module_box.compile("deny.c")


@pytest.fixture(scope="module")
def split(module_box):
    return module_box.compile("split.c", "-fomit-frame-pointer")


def engine_of(box):
    return box.info()["facts"]["engine"]


def assert_split(box):
    traces, counts = read_traces(box), read_traces(box, "samples")
    heavy, light = total(traces, "heavy"), total(traces, "light")
    assert_share(heavy, heavy + light, 0.75, total(counts))
    assert heavy + light == pytest.approx(0.8e9, rel=0.15)
    assert whole_share(traces) >= 0.995


@pytest.mark.parametrize("denied", [NO_PERF, OLD_DOCKER, "kill," + NO_PERF])
def test_auto_falls_back_with_one_line(box, deny, split, denied):
    result = box.run(deny, denied, "auger", "record", "--quiet", "--", split)
    assert result.stdout == "split done\n"
    assert re.fullmatch(r"auger: perf events are not available .* timer engine .*\n", result.stderr)
    assert engine_of(box) == "timer"
    assert_split(box)


@pytest.mark.slow
def test_julia_is_named_with_process_vm_readv_denied(box, deny):
    command = [julia_path("1.12"), "-t2", box.copy("mixed.jl")]
    box.run(deny, OLD_DOCKER, "auger", "record", "--heap", "--", *command)
    traces = read_traces(box)
    assert whole_share(traces) >= 0.995
    assert total(traces, "multiply!", "often") > 0
    assert total(traces, "in_task", "start_task") > 0
    assert sum(box.top("--metric", "alloc_space").values()) > 0


def test_auto_takes_perf_where_it_can_and_preloads_nothing(box):
    assert box.record("sh", "-c", "echo $LD_PRELOAD").stdout == "\n"
    assert engine_of(box) == "perf"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--engine", "perf", "--", "touch", "ran"], "perf events are not available"),
        (["--engine", "fast", "--", "touch", "ran"], "auto, perf or timer, not 'fast'"),
        (["--engine", "timer", "--pid", "2147483647"], "cannot attach"),
    ],
)
def test_an_engine_that_cannot_be_had_fails_first(box, deny, arguments, message):
    assert message in box.run(deny, NO_PERF, "auger", "record", *arguments, status=125).stderr
    assert list(box.dir.iterdir()) == []


def limited(limit):
    return ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh"]


@pytest.mark.parametrize("limit", ["-l 64", "-l 0", "-n 32", "-n 16"])
def test_low_limits_still_give_a_recording(box, split, limit):
    box.run(*limited(limit), "auger", "record", "--", split)
    assert_split(box)


@pytest.fixture
def greedy_neighbour(module_box):
    """Another recorder of the same user, which takes all of the kernel's allowance for perf."""
    command = ["auger", "record", "-q", "--rate", "20000", "--", "sh", "-c", "echo up; cat"]
    with module_box.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as neighbour:
        assert neighbour.stdout.readline() == b"up\n"
        yield


@pytest.mark.usefixtures("greedy_neighbour")
def test_little_locked_memory_beside_another_recorder(box, split):
    box.run(*limited("-l 64"), "auger", "record", "--", split)
    assert_split(box)


def with_setting(box, name, value):
    """A prefix that shows another value of a kernel setting, in a mount namespace of its own."""
    script = f'mount --bind {box.write("setting", f"{value}")} /proc/sys/kernel/{name} && exec "$@"'
    return box.unshare("--map-root-user", "--mount", "sh", "-c", script, "sh")


def test_a_rate_above_the_kernels_limit_gets_a_warning(box):
    prefix = with_setting(box, "perf_event_max_sample_rate", 500)
    warning = "allows 500 samples a second, not 1000"
    assert warning in box.run(*prefix, "auger", "record", "--", "true").stderr
    assert "allows" not in box.run(*prefix, "auger", "record", "--rate=500", "--", "true").stderr


def doctor(box, *prefix, status=0, env=None):
    """Each check's name, with its verdict and its text."""
    output = box.run(*prefix, box.program, "doctor", status=status, env=env).stdout
    rows = re.findall(r"^(\w+) +(.{15}) (.*(?:\n +remedy: .*)?)", output, flags=re.MULTILINE)
    assert list(box.tmp.iterdir()) == []
    return {name.strip(): (verdict, text) for verdict, name, text in rows}, output.splitlines()[-1]


def test_doctor_on_a_machine_with_everything(box):
    path = f"{Path(julia_path('1.12')).parent}:{box.env['PATH']}"
    checks, conclusion = doctor(box, env={"PATH": path, "BROWSER": "true --new-tab"})
    for name in ("perf events", "timer engine", "agent", "reading memory", "dot", "browser"):
        assert checks[name][0] == "ok", checks[name]
    assert "--event takes" in checks["events"][1]
    assert "page-faults" in checks["events"][1]
    assert checks["Julia"][0] == "ok"
    assert checks["Julia"][1].startswith("1.12")
    assert conclusion == "auger record will use perf events."


def test_doctor_in_a_bare_container(box, deny):
    checks, conclusion = doctor(box, deny, OLD_DOCKER, env={"PATH": str(box.dir)})
    assert checks["perf events"][0] == "FAILS"
    assert "--cap-add PERFMON" in checks["perf events"][1]
    assert [checks[name][0] for name in ("timer engine", "agent", "reading memory")] == ["ok"] * 3
    assert [checks[name][0] for name in ("attaching", "events", "Julia")] == ["skipped"] * 3
    assert "apt install graphviz" in checks["dot"][1]
    assert "ssh -L" in checks["browser"][1]
    assert conclusion == "auger record will use the timer engine."


@pytest.mark.usefixtures("greedy_neighbour")
def test_doctor_says_how_much_locked_memory_to_allow(box):
    checks, _ = doctor(box, "/bin/sh", *limited("-l 64")[1:], env={"PATH": str(box.dir)})
    texts = checks["perf events"][1] + checks["locked memory"][1]
    assert re.search(r"remedy: ulimit -l \d{4,}", texts)


def test_doctor_fails_when_no_engine_works(box, deny):
    checks, _ = doctor(box, deny, NO_PERF + ",timer_create", status=1, env={"PATH": str(box.dir)})
    assert checks["timer engine"][0] == "FAILS"
    assert "timer_create" in checks["timer engine"][1]
    assert checks["timer engine"][1].startswith("a trial recording has no stacks")


def test_doctor_with_no_agent_and_a_julia_that_hides_its_lines(box):
    box.program = box.copy(box.program)
    box.program.chmod(0o755)
    script = f'#!/bin/sh\nexec {julia_path("1.10")} -g0 "$@"\n'
    box.write("julia", script).chmod(0o755)
    checks, _ = doctor(box, env={"PATH": str(box.dir)})
    assert checks["agent"][0] == checks["timer engine"][0] == "FAILS"
    assert "remedy: copy it there" in checks["agent"][1]
    assert checks["Julia"][0] == "FAILS"
    assert "-g0" in checks["Julia"][1]
