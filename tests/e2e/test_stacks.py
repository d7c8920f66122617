"""`auger stacks` on native programs. test_tasks.py has it on Julia."""

import os
import signal
import subprocess
import time

import pytest
from harness import WORKLOADS, running, wait_for


@pytest.fixture(scope="module")
def stuck(module_box):
    return module_box.compile("stuck.c")


def line_with(text):
    lines = (WORKLOADS / "stuck.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def names(group):
    return [frame["name"] for frame in group["frames"]]


def group_in(found, name):
    (group,) = [group for group in found["groups"] if name in names(group)]
    return group


def settled(box, pid):
    """The stacks once each thread has reached its place, and the running one has had a CPU."""
    expected = {"wait:lock": 2, "wait:child": 1, "wait:io": 6, "wait:sleep": 1, "user": 1}
    found = {}

    def has_settled():
        found.update(box.json("stacks", "--pid", pid))
        counts = dict.fromkeys(expected, 0)
        for group in found["groups"]:
            counts[group["category"]] = counts.get(group["category"], 0) + group["count"]
        return counts == expected and found["deadlocks"]

    wait_for(has_settled, 30)
    return found


def test_every_thread_is_shown_with_what_it_waits_for(box, stuck):
    with running(box, stuck) as target:
        found = settled(box, target.pid)
        text = box.auger("stacks", "--pid", target.pid).stdout
        os.kill(target.pid, signal.SIGSTOP)
        wait_for(lambda: "(stopped)" in box.auger("stacks", "--pid", target.pid).stdout)
    assert (found["threads"], found["tasks"], len(found["processes"])) == (11, 0, 2)
    assert found["warnings"] == []
    assert all(names(group)[-1] in ("_start", "clone3", "clone") for group in found["groups"])
    listeners = group_in(found, "listener")
    assert (listeners["count"], listeners["category"]) == (5, "wait:io")
    assert (listeners["function"], listeners["line"]) == ("poll_for", line_with("epoll_wait("))
    assert names(group_in(found, "cruncher")).count("descend") == 21
    assert group_in(found, "child")["members"][0]["pid"] != target.pid

    (cycle,) = found["deadlocks"]
    assert {member["function"]: member["line"] for member in cycle} == {
        name: line_with(f"{name}'s wait") for name in ("debit", "credit")
    }
    assert [member["waits_for"] for member in cycle] == [member["tid"] for member in cycle[::-1]]
    debit = group_in(found, "debit")["members"][0]["tid"]
    assert group_in(found, "joiner")["members"][0]["waits_for"] == debit
    line = line_with("debit's wait")
    assert f"thread {debit}, at stuck.c:{line} in debit, waits for a mutex held by thread" in text
    assert "5 threads: wait:io at stuck.c" in text


def test_no_system_call_is_interrupted_even_if_auger_is_killed(box, stuck):
    with running(box, stuck, "restless") as target:
        for attempt in range(12):
            with box.start("auger", "stacks", "--pid", target.pid, stdout=subprocess.PIPE) as auger:
                time.sleep(attempt * 0.002)
                auger.kill()
        assert box.json("stacks", "--pid", target.pid)["threads"] == 11
        target.stdin.close()
        assert target.stdout.readline() == "0\n"
        assert target.wait() == 0


@pytest.mark.parametrize("denial", ["perf_event_open", "perf_event_open,kill"])
def test_without_perf_events_only_running_threads_lack_a_stack(box, stuck, denial):
    with running(box, stuck) as target:
        settled(box, target.pid)
        result = box.run(box.compile("deny.c"), denial, "auger", "stacks", "--pid", target.pid)
    assert "1 running thread has no stack: perf events are not available" in result.stderr
    assert "1 thread: running (unknown)" in result.stdout
    assert "Deadlock in stuck" in result.stdout


def test_a_pid_that_cannot_be_read_gets_a_clear_error(box):
    with box.start("true") as gone:
        gone.wait()
    assert (
        f"no process {gone.pid} is running" in box.auger("stacks", "-p", gone.pid, status=1).stderr
    )
    # Like another user's, a process that is not dumpable is closed to its own.
    closed = "import ctypes; ctypes.CDLL(None).prctl(4, 0); print('ready', flush=True); input()"
    with running(box, "/usr/bin/python3", "-c", closed) as target:
        refusal = box.auger("stacks", "--pid", target.pid, status=1).stderr
    assert "may not be read; run Auger as the user who owns it" in refusal
    assert "--pid 4242" in box.auger("stacks", status=2).stderr
    assert "text or json" in box.auger("stacks", "-p", gone.pid, "--format", "csv", status=2).stderr
