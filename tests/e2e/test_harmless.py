"""Each delicate program behaves as it does bare, under each engine and mode. Where the agent must
stay out for that, a warning names the process and the cause."""

import functools

import pytest
from delicate import CASES, MODES, behaviour, build

# The agent is never sanitized, so a few cases are enough for the recorder's side.
SANITIZED_TOO = {"seccomp-exec", "static-launcher"}


@pytest.fixture(scope="module")
def built(module_box):
    build(module_box)
    return module_box


@functools.cache
def run_bare(box, name):
    case = CASES[name]
    result = box.run(*case.command.split(), status=case.status, timeout=60)
    assert case.shows in result.stdout + result.stderr
    return behaviour(result)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        pytest.param(name, mode, marks=[] if name in SANITIZED_TOO else [pytest.mark.slow])
        for name in CASES
        for mode in MODES
    ],
)
def test_the_program_behaves_as_it_does_bare(built, name, mode):
    case, flags = CASES[name], ["--quiet", *MODES[mode]]
    result = built.record(*case.command.split(), flags=flags, status=None, timeout=60)
    assert behaviour(result) == run_bare(built, name)

    info = built.info()
    left = [each for each in info["findings"] if each["code"].startswith("agent-")]
    expected = [case.leaves] if mode in case.leaves_in and case.leaves else []
    assert [each["code"] for each in left] == expected
    assert all(each["subject"].startswith(case.leaves_process) for each in left)
    if "heap" in mode and case.allocates_in:
        assert built.top("--metric", "alloc_space")[case.allocates_in] > 1e6
        assert [each for each in info["warnings"] if each.startswith("Heap of")] == []


def test_musl_is_not_called_static(built):
    built.record("sh", "-c", "./musl; env -i ./musl", flags=["--heap"])
    warnings = " ".join(built.info()["warnings"])
    assert "stayed out of musl" in warnings
    assert "keep LD_PRELOAD" in warnings
    assert "static" not in warnings


def test_a_static_program_that_works_before_it_launches_is_named(built):
    busy = built.compile("launcher.c", "-static", "-DBUSY=0.15", name="busy")
    built.record(busy, "./delicate", "works", flags=["--heap"])
    assert any(each.startswith("Heap of busy") for each in built.info()["warnings"])


@pytest.mark.parametrize("mode", ["perf-heap", "timer"])
def test_a_filter_from_a_static_launcher_keeps_the_agent_out(built, mode):
    command = ["./static", "launches_without_sockets", "./delicate"]
    assert built.record(*command, flags=MODES[mode]).stdout == "worked\n"
    said = " ".join(built.info()["warnings"])
    assert ("seccomp filter" if "heap" in mode else "no stacks from static") in said


@pytest.mark.parametrize("call", ["process_vm_readv", "timer_create"])
def test_a_killing_filter_around_the_recorder_spares_the_program(built, call):
    recorder = [built.compile("deny.c"), f"kill,{call}", "auger", "record", *MODES["timer-heap"]]
    result = built.run(*recorder, "--", "./delicate", "works_in_a_thread")
    assert result.stdout == "worked\n"
    assert built.top("--metric", "alloc_space")["work"] > 1e6
