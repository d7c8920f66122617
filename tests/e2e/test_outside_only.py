"""What a recording adds to a program, and that with --outside-only it loads nothing."""

import pytest

OUTSIDE = ["--outside-only"]


def added_variables(box, flags):
    """The names of the variables that the command gets beyond its own."""
    bare = set(box.run("env").stdout.splitlines())
    recorded = set(box.record("env", flags=flags).stdout.splitlines())
    return {line.split("=")[0] for line in recorded ^ bare}


def test_the_variables_are_those_that_the_manual_lists(box):
    outside = {"ENABLE_GDBLISTENER"}
    plain = outside | {"AUGER_AGENT", "AUGER_LIBRARY", "AUGER_SECCOMP_FILTERS"}
    plain |= {"INTEL_LIBITTNOTIFY64", "INTEL_JIT_PROFILER64"}
    assert added_variables(box, OUTSIDE) == outside
    assert added_variables(box, []) == plain
    assert added_variables(box, ["--heap"]) == plain | {"LD_PRELOAD", "ASAN_OPTIONS"}


@pytest.mark.parametrize(
    ("compiler", "flag"), [("gcc", "-DREGION"), ("clang", "-fopenmp")], ids=["auger.h", "libomp"]
)
def test_a_program_that_would_load_the_agent_does_not(box, compiler, flag):
    program = box.compile("finds_agent.c", flag, "-ldl", compiler=compiler)
    assert box.record(program).stdout == "agent\n"
    result = box.record(program, flags=[*OUTSIDE, "--wall"])
    assert result.stdout == "no agent\n"
    assert "Nothing was loaded into the program" in result.stderr
    notes = {each["code"] for each in box.info()["findings"] if each["severity"] == "note"}
    assert "outside-only" in notes
    assert box.top("--metric", "cpu", column="cum")["work"] > 0


@pytest.mark.parametrize("option", [["--heap"], ["--paused"], ["--engine", "timer"]])
def test_an_option_that_needs_the_agent_is_refused_first(box, option):
    result = box.record("touch", "ran", flags=[*option, *OUTSIDE], status=125)
    assert f"{option[0]} needs Auger's agent" in result.stderr
    assert list(box.dir.iterdir()) == []


def test_auto_does_not_fall_back_to_the_timer(box, module_box):
    denied = [module_box.compile("deny.c"), "perf_event_open"]
    result = box.run(*denied, "auger", "record", *OUTSIDE, "--", "touch", "ran", status=125)
    assert "perf events are not available" in result.stderr
    assert "--outside-only rules out the timer engine" in result.stderr
    assert list(box.dir.iterdir()) == []
