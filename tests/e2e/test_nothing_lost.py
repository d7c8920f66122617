"""Kills, signals and full disks at seeded random moments, and runs that outgrow their labels."""

import contextlib
import os
import random
import signal
import subprocess
import time

import pytest
from harness import give_to_user, wait_for
from traces import read_traces, total


class Job:
    """A recording of steady.c, and the CPU seconds that the program reported at each moment."""

    def __init__(self, recorder):
        self.recorder = recorder
        self.pid = int(recorder.stdout.readline())
        self.reports = []

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        while not self.reports or time.monotonic() < end:
            cpu_seconds = float(self.recorder.stdout.readline())
            self.reports.append((time.monotonic(), cpu_seconds))

    def cpu_ns(self, seconds_before_the_last=0):
        until = self.reports[-1][0] - seconds_before_the_last
        return 1e9 * max([0, *(cpu for at, cpu in self.reports if at <= until)])


@contextlib.contextmanager
def job(box, *flags, wrapper=()):
    box.compile("steady.c")
    command = [*wrapper, "env", "--default-signal", "auger", "record", *flags, "--", "./steady"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with box.start(*command, **pipes, text=True, start_new_session=True) as recorder:
        try:
            yield Job(recorder)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(recorder.pid, signal.SIGKILL)


def moment(request, earliest, latest):
    seed = f"{os.environ.get('SEED', '1')} {request.node.name}"
    return random.Random(seed).uniform(earliest, latest)


def facts(box):
    return box.info()["facts"]


@pytest.mark.parametrize(
    ("whom", "signal_number"),
    [
        ("program", signal.SIGKILL),
        ("recorder", signal.SIGTERM),
        ("recorder", signal.SIGHUP),
        ("group", signal.SIGTERM),
    ],
)
def test_the_end_of_the_program_leaves_a_complete_profile(
    box, engine, request, whom, signal_number
):
    with job(box, *engine) as running:
        running.run_for(moment(request, 0.3, 1))
        target = {
            "program": running.pid,
            "recorder": running.recorder.pid,
            "group": -running.recorder.pid,
        }
        os.kill(target[whom], signal_number)
        assert running.recorder.wait(120) == -signal_number
    assert total(read_traces(box)) > 0.9 * running.cpu_ns()
    assert facts(box)["finished"] == "yes"
    assert facts(box)["exit_status"] == str(128 + signal_number)


@pytest.mark.parametrize("whom", ["recorder", pytest.param("group", marks=pytest.mark.slow)])
def test_a_killed_recorder_lacks_at_most_two_seconds(box, engine, request, whom):
    with job(box, "--wall", *engine) as running:
        # The first names come from disk, which can take any time on a busy machine.
        wait_for(
            lambda: (
                running.run_for(0) or running.run_for(0.1) or (box.dir / "profile.pb.gz").exists()
            )
        )
        running.run_for(moment(request, 2.5, 3.5))
        os.kill(running.recorder.pid * (-1 if whom == "group" else 1), signal.SIGKILL)
        due_ns = running.cpu_ns(2)
        if whom == "recorder":
            running.run_for(0.5)
            assert running.recorder.communicate(timeout=120)[0].endswith("finished\n")
    traces = read_traces(box)
    assert total(traces) >= 0.95 * due_ns > 0
    assert total(traces, "steady_work", "main") > 0.7 * total(traces)
    assert "finished" not in facts(box)
    assert sorted(path.name for path in box.dir.iterdir()) == [
        "profile.pb.gz",
        "steady",
        "steady.c",
    ]


def assert_full_disk_is_survived(running, cause, afterwards=lambda: None):
    assert cause in running.recorder.stderr.readline()
    afterwards()
    running.run_for(0.3)
    output, messages = running.recorder.communicate(timeout=120)
    assert output.endswith("finished\n")
    return messages


def test_a_file_size_limit_keeps_the_checkpoints_so_far(box, request):
    profile = box.dir / "profile.pb.gz"
    with job(box) as running:
        wait_for(lambda: profile.exists() and total(read_traces(box), "steady_work"))
        running.run_for(moment(request, 0, 1))
        # It cuts the next checkpoint in two.
        limit = profile.stat().st_size + int(moment(request, 1, 60))
        box.run("prlimit", "--pid", running.recorder.pid, f"--fsize={limit}")
        # The finished file is compacted, and could fit in as much room as the checkpoints took.
        tighten = ["prlimit", "--pid", running.recorder.pid, "--fsize=100"]
        messages = assert_full_disk_is_survived(
            running, "File too large", lambda: box.run(*tighten)
        )
    assert running.recorder.returncode == 125
    assert "free some space" in messages
    assert total(read_traces(box), "steady_work") > 0
    assert sorted(path.name for path in box.dir.iterdir()) == [
        "profile.pb.gz",
        "steady",
        "steady.c",
    ]


def test_a_folder_that_the_program_removes_is_made_again(box):
    (box.dir / "out").mkdir()
    give_to_user(box.dir / "out")
    box.compile("steady.c")
    script = "until [ -e out/p ]; do sleep 0.05; done; rm -rf out || rm -r out; ./steady"
    box.record("sh", "-c", script, flags=["-o", "out/p"])
    assert box.top("out/p", column="cum")["steady_work"] > 0


def test_a_file_that_is_removed_comes_back_at_the_next_checkpoint(box):
    profile = box.dir / "profile.pb.gz"
    with job(box):
        wait_for(profile.exists)
        profile.unlink()
        wait_for(profile.exists, 30)


@pytest.mark.parametrize("outlives_the_gap", [True, False])
def test_time_that_a_stopped_recorder_missed_is_lost_and_not_kernel(box, outlives_the_gap):
    with job(box, "--rate", "10000") as running:
        running.run_for(0.2)
        running.recorder.send_signal(signal.SIGSTOP)
        before_ns = running.cpu_ns()
        while running.cpu_ns() < before_ns + 0.4e9:
            running.run_for(0.05)
        if not outlives_the_gap:
            running.recorder.stdin.close()
            assert "finished\n" in running.recorder.stdout
        running.recorder.send_signal(signal.SIGCONT)
        if outlives_the_gap:
            running.run_for(0.2)
            running.recorder.stdin.close()
        assert "records were lost" in running.recorder.stderr.read()
    flat = box.top()
    assert flat["[lost]"] > 0.3e9 > 5 * flat.get("[kernel]", 0)
    assert sum(flat.values()) == pytest.approx(running.cpu_ns(), abs=0.1e9)


FILL_AND_FREE = """
mkdir disk && mount -t tmpfs -o size=256k none disk || exit
(until [ -e disk/p.pb.gz ]; do sleep 0.05; done
 cat /dev/zero >disk/filler
 until [ -e free ]; do sleep 0.05; done
 cp disk/p.pb.gz kept.pb.gz; rm disk/filler; touch freed) >/dev/null 2>&1 &
"$@" && cp disk/p.pb.gz profile.pb.gz
"""


@pytest.mark.slow
def test_a_disk_that_fills_and_is_freed_loses_nothing(box):
    wrapper = [*box.unshare("-Urm"), "sh", "-c", FILL_AND_FREE, "sh"]
    with job(box, "--rate", "10000", "--wall", "-o", "disk/p.pb.gz", wrapper=wrapper) as running:
        assert "No space left on device" in running.recorder.stderr.readline()
        box.write("free", "")
        wait_for((box.dir / "freed").exists)
        running.run_for(0.3)
        assert running.recorder.communicate(timeout=120)[0].endswith("finished\n")
        assert running.recorder.returncode == 0
    assert 0 < total(read_traces(box, path="kept.pb.gz")) < total(read_traces(box))
    assert total(read_traces(box)) > 0.9 * running.cpu_ns()


@pytest.mark.slow
def test_endless_short_threads_share_their_labels(box):
    result = box.record(box.compile("steady.c"), "threads")
    assert "told apart only by name" in result.stderr
    late = [trace for trace in read_traces(box) if "late_work" in trace.frames]
    assert total(late) == pytest.approx(0.3e9, rel=0.25)
    assert all("tid" not in trace.labels and "pid" in trace.labels for trace in late)
