"""The timer engine leaves a program's signals as they were, and says what it could not see."""

import os
import signal
import subprocess

import pytest
from harness import NOBODY, TIMER, assert_share
from traces import read_traces, total, whole_share


@pytest.fixture(scope="module")
def signals(module_box):
    return module_box.compile("signals.c", "-ldl")


@pytest.fixture(scope="module")
def static(module_box):
    return module_box.compile("signals.c", "-static", "-DSTATIC", name="static")


def record(box, *command, flags=()):
    assert box.record(*command, flags=[*TIMER, *flags]).stdout == "ok\n"
    return read_traces(box)


def engine_warnings(box):
    return [warning for warning in box.info()["warnings"] if "timer engine" in warning]


def of_process(traces, name):
    return total([trace for trace in traces if trace.labels["process"] == name])


def assert_sampled(traces, name):
    """Under load, a thread may run for some time between two ticks that find it running."""
    assert 0.1e9 < total(traces, name) < 0.3e9


@pytest.mark.slow  # These try the agent, which is never sanitized.
@pytest.mark.parametrize(
    "case",
    [
        "blocks_all",
        "resets_all",
        "handles_all",
        "waits_for_its_own",
        "masks_in_a_handler",
        "never_retries",
        "tiny_task",
        "small_signal_stack",
        "c11_thread",
        "leaves_nothing_behind",
        "passes_its_mask_on",
        "is_killed",
    ],
)
def test_the_program_sees_no_change_and_is_sampled(box, signals, case):
    traces = record(box, signals, case)
    assert_sampled(traces, "work")
    assert engine_warnings(box) == []


def test_a_program_whose_symbols_are_bound_at_once(box):
    program = box.compile("signals.c", "-ldl", "-no-pie", "-fno-plt", "-Wl,-z,now,-z,relro")
    assert_sampled(record(box, program, "blocks_all"), "work")


def test_a_program_with_address_sanitizer(box):
    program = box.compile("signals.c", "-fsanitize=address", "-DSTATIC")
    assert_sampled(record(box, program, "work"), "work")
    assert total(record(box, program, "blocks_all")) > 0.19e9


def test_threads_of_a_library_opened_with_deepbind(box, signals):
    box.compile("thread_plugin.c", "-shared", "-fPIC", name="thread_plugin.so")
    traces = record(box, signals, "deep_bound")
    assert_sampled(traces, "plugin_thread")
    in_plugin = [trace for trace in traces if "plugin_thread" in trace.frames]
    assert {trace.labels["thread"] for trace in in_plugin} == {"pool"}
    assert whole_share(traces) == 1


def test_a_wait_in_a_library_that_no_sample_has_met(box, signals):
    box.compile("thread_plugin.c", "-shared", "-fPIC", name="thread_plugin.so")
    record(box, signals, "loads_and_sleeps", flags=["--wall"])
    waits = [trace for trace in read_traces(box, "wall") if trace.labels["thread"] == "sleeper"]
    assert total(waits, "plugin_sleeper", "start_thread") > 0.5e9


def test_kernel_time_is_under_the_code_that_caused_it(box):
    box.record(box.compile("tree.c", "-ldl"), "kernel", flags=TIMER)
    traces = read_traces(box)
    assert_share(total(traces, "[kernel]", "kernel_work"), total(traces), 0.75, 120)


def test_a_low_rate_takes_fewer_samples_of_the_same_time(box, signals):
    traces = record(box, signals, "work", flags=["--rate", "50"])
    assert 3 <= total(read_traces(box, "samples"), "work") <= 12
    assert total(traces) == pytest.approx(0.2e9, rel=0.1)


def test_time_with_the_signal_blocked_is_given_to_no_stack(box, signals):
    traces = record(box, signals, "hides")
    assert total(traces, "[unsampled]") > 0.28e9
    assert total(traces, "hides") - total(traces, "work") < 0.1e9


@pytest.mark.slow
def test_work_between_ticks_is_counted_and_called_rough(box, signals):
    traces = record(box, signals, "dodges_ticks")
    assert total(traces) == pytest.approx(0.48e9, rel=0.05)
    # On a busy machine, ticks may find it after all.
    is_warned = any("rests on few samples" in warning for warning in box.info()["warnings"])
    assert is_warned or total(read_traces(box, "samples")) > 15


def test_a_program_that_gets_past_the_hooks_lives_and_is_named(box, signals):
    traces = record(box, signals, "takes_the_signal")
    assert total(traces, "[unsampled]") == pytest.approx(0.2e9, rel=0.1)
    assert "missed much of signals" in engine_warnings(box)[0]


@pytest.mark.parametrize("target", ["signals", "static"])
def test_a_pending_signal_does_not_harm_the_next_program(box, signals, request, target):
    traces = record(box, signals, "execs_with_a_signal_pending", request.getfixturevalue(target))
    assert total(traces) == pytest.approx(0.25e9, rel=0.1)


@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$@"; true', "sh"], ["env"]])
def test_a_static_program_is_named_with_its_time(box, static, launcher):
    traces = record(box, *launcher, static, "work")
    assert of_process(traces, "static") > 0.1e9
    assert total(traces, "[unsampled]") == pytest.approx(0.2e9, rel=0.15)
    (warning,) = engine_warnings(box)
    assert "no stacks from static, since it is statically linked" in warning


def test_a_short_program_that_make_spawns_is_named(box, static):
    box.write("Makefile", f"all:\n\t@{static} finds_open\n\t@echo ok\n")
    record(box, "make")
    (warning,) = engine_warnings(box)
    assert "no stacks from static, since it is statically linked" in warning


def test_a_cleared_environment_is_named_and_stays_clear(box):
    assert box.record("env", "-i", "env", flags=TIMER).stdout == ""
    assert "without LD_PRELOAD" in engine_warnings(box)[0]


@pytest.mark.skipif(not NOBODY, reason="only root can make a setuid program")
def test_a_setuid_program_is_named(box):
    program = box.compile("split.c")
    os.chown(program, NOBODY.pw_uid - 1, -1)
    program.chmod(0o4755)
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    assert box.record(program, "0.1", flags=TIMER).stdout == "split done\n"
    assert "no stacks from split, since it is setuid" in engine_warnings(box)[0]


def test_a_process_in_a_pid_namespace(box, signals):
    unshare = box.unshare("--map-current-user", "--pid", "--fork")
    assert_sampled(record(box, *unshare, signals, "blocks_all"), "work")
    assert engine_warnings(box) == []


def test_the_program_outlives_its_recorder(box, signals):
    script = f"echo started; read go; {signals} leaves_nothing_behind; echo done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    recorder = box.start("auger", "record", *TIMER, "--", "sh", "-c", script, **pipes)
    assert recorder.stdout.readline() == "started\n"
    recorder.send_signal(signal.SIGKILL)
    recorder.wait()
    assert recorder.communicate("go\n", timeout=60)[0] == "ok\ndone\n"


@pytest.mark.slow
def test_julia_keeps_its_own_signals_and_blas_threads_are_sampled(box, julia):
    result = box.record(julia, "-t2", box.copy("own_signals.jl"), flags=TIMER)
    assert result.stdout == "true true true true\n"
    traces = read_traces(box)
    assert total(traces, "churn") > 0
    assert total(traces, "in_small_task", "start_task") == total(traces, "in_small_task") > 0
    assert total(traces, "blas_thread_server") > 0
    assert total(traces, "[unsampled]") < 0.1 * total(traces)
    assert engine_warnings(box) == []
