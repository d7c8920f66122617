"""How views treat a stack that goes on through a [spawned] frame."""

import pytest

STACKS = """\
main;solve;sweep;[spawned];start;body;work 60
main;setup;sweep;[spawned];start;body;work 20
main;solve;[spawned];start;outer;[spawned];start;inner 15
main;io 5
"""


@pytest.fixture
def spawned(box):
    box.write("profile.pb.gz", STACKS)
    return box


def folded(box, *arguments):
    return sorted(box.auger("export", "--format", "folded", *arguments).stdout.splitlines())


def test_a_phase_includes_its_parallel_work(spawned):
    assert spawned.top(column="cum")["solve"] == 75
    assert spawned.top("--focus", "setup")["work"] == 20


def test_no_spawners_ends_each_stack_at_its_own_task(spawned):
    own = ["main;io 5", "start;body;work 80", "start;inner 15"]
    assert folded(spawned, "--no-spawners") == own
    assert spawned.top("--no-spawners", column="cum")["main"] == 5
    spawned.auger("export", "--no-spawners", "-o", "own.pb.gz")
    assert folded(spawned, "own.pb.gz") == own


def test_filters_see_no_spawner_that_was_left_out(spawned):
    assert folded(spawned, "--no-spawners", "--focus", "main") == ["main;io 5"]
    assert "start;body;work 80" in folded(spawned, "--no-spawners", "--ignore", "solve")
    assert "start;body;work 80" in folded(spawned, "--no-spawners", "--drop-frames", "sweep")
