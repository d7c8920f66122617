"""`auger record --pid`: a running process is recorded, and left as it was."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import running
from traces import read_traces, total, whole_share

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def attach(box, pid, *flags):
    command = ["env", "--default-signal", "auger", "record", "--controlled", "--pid", pid, *flags]
    recorder = box.start(*command, **PIPES, stderr=subprocess.PIPE)
    assert recorder.stdout.readline() == "recording\n", recorder.stderr.read()
    return recorder


def work(target):
    target.stdin.write("\n")
    target.stdin.flush()
    assert target.stdout.readline() == "done\n"


def finish(recorder):
    messages = recorder.communicate(timeout=120)[1]
    assert recorder.returncode == 0, messages
    return messages


def record_work(box, target, *flags):
    recorder = attach(box, target.pid, *flags)
    work(target)
    return finish(recorder)


def test_threads_and_children_old_and_new_are_counted_once(box):
    with running(box, box.compile("running.c"), "family") as target:
        record_work(box, target)
    traces = read_traces(box)
    for name in ("old_thread", "old_child", "new_thread", "new_child"):
        assert total(traces, name) == pytest.approx(0.2e9, rel=0.25), name
    assert whole_share(traces) > 0.99
    assert len({trace.labels["pid"] for trace in traces}) == 3
    assert "running family" in box.auger("info").stdout


@pytest.mark.parametrize(
    "attempt", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))]
)
def test_threads_that_start_during_the_attach_are_counted_once(box, attempt):
    with running(box, box.compile("running.c"), "churn") as target:
        record_work(box, target)
    by_thread = {}
    for trace in read_traces(box):
        if "relayed_work" in trace.frames:
            by_thread[trace.labels["tid"]] = by_thread.get(trace.labels["tid"], 0) + trace.value
    assert list(by_thread.values()) == [pytest.approx(0.1e9, rel=0.35)] * 8


def test_a_child_whose_fork_is_under_way_is_recorded(box):
    with running(box, box.compile("running.c"), "forks", stderr=subprocess.PIPE) as target:
        record_work(box, target)
        children = int(target.stderr.readline())
    working = [trace for trace in read_traces(box) if "forked_work" in trace.frames]
    assert len({trace.labels["pid"] for trace in working}) == children


def process_settings(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    kept = [line for line in lines if line.startswith(("Sig", "Shd", "Tracer", "Threads", "vol"))]
    maps = Path(f"/proc/{pid}/maps").read_text()
    return [line for line in kept if "SigQ" not in line], maps, os.listdir(f"/proc/{pid}/fd")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_detaches_and_the_process_was_never_woken(box, stop):
    with running(box, "sh", "-c", "echo ready; read line; echo done") as target:
        while not Path(f"/proc/{target.pid}/syscall").read_text().startswith("0 "):
            pass
        before = process_settings(target.pid)
        recorder = attach(box, target.pid)
        recorder.send_signal(stop)
        assert recorder.wait(60) == 0
        assert "wrote profile.pb.gz" in finish(recorder)
        assert process_settings(target.pid) == before
        work(target)


def test_the_recording_ends_with_the_process_or_the_duration(box):
    with running(box, "sh", "-c", "echo ready; while :; do :; done") as target:
        box.auger("record", "--pid", target.pid, "--duration", "0.3")
        assert box.info()["duration_ns"] == 0.3e9
        assert 0 < total(read_traces(box)) < 1.05 * 0.3e9
        recorder = attach(box, target.pid)
    assert recorder.wait(60) == 0
    finish(recorder)


def test_a_recorder_that_wakes_late_records_no_more_than_the_duration(box):
    for name in ("across", "beyond"):
        box.compile("split.c", name=name)
    script = "echo ready; read line; (./across 0.4; ./beyond 0.1) >/dev/null; echo done; read line"
    with running(box, "sh", "-c", script) as target:
        recorder = attach(box, target.pid, "--duration", "0.3")
        recorder.send_signal(signal.SIGSTOP)
        work(target)
        recorder.send_signal(signal.SIGCONT)
        finish(recorder)
    traces = read_traces(box)
    assert box.info()["duration_ns"] == 0.3e9
    assert total(traces) < 1.05 * 0.3e9
    assert "beyond" not in {trace.labels["process"] for trace in traces}


def test_a_recorder_started_by_its_target_leaves_itself_out(box):
    box.compile("split.c")
    script = """
        mkfifo control answer
        auger record --controlled --pid $$ <control >answer &
        exec 3>control; read line <answer; ./split 0.2; exec 3>&-; wait $!
    """
    box.run("sh", "-c", script)
    processes = {trace.labels["process"] for trace in read_traces(box)}
    assert "split" in processes
    assert "auger" not in processes


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_deleted_library_is_unwound_and_its_exports_are_named(box, style):
    flags = ["-shared", "-fPIC", f"-Wl,--hash-style={style}"]
    library = box.compile("plugin.c", *flags, "-DWORK=private_work", name="lib.so")
    with running(box, box.compile("running.c"), library) as target:
        library.unlink()
        box.compile("plugin.c", *flags, "-DWORK=impostor", "-O1", name="lib.so")
        messages = record_work(box, target)
    traces = read_traces(box)
    assert total(traces, "run", "plugin", "main") > 0.8 * total(traces)
    assert total(traces, "impostor") == 0
    assert "removed or replaced after it was loaded" in messages


def test_a_deleted_program_and_a_reinstalled_library_keep_all_names(box):
    library = box.compile("plugin.c", "-shared", "-fPIC", "-DWORK=private_work", name="lib.so")
    program = box.compile("running.c")
    with running(box, program, library) as target:
        program.unlink()
        box.write("new.so", library.read_bytes()).rename(library)
        record_work(box, target)
    traces = read_traces(box)
    assert total(traces, "private_work", "plugin") > 0.8 * total(traces)


def test_files_are_found_in_the_targets_mount_namespace(box):
    unshare = box.unshare("-Urm")
    box.compile("plugin.c", "-shared", "-fPIC", "-DWORK=inside", name="inside.so")
    box.compile("plugin.c", "-shared", "-fPIC", "-DWORK=outside", name="lib.so")
    box.compile("running.c")
    # Its debug file, which has the name, is also only to be seen from inside.
    box.run("objcopy", "--only-keep-debug", "inside.so", "inside.debug")
    box.run("strip", "inside.so")
    box.write("lib.so.debug", "")
    mounts = "mount --bind inside.so lib.so && mount --bind inside.debug lib.so.debug"
    script = f"{mounts} && exec ./running ./lib.so"
    with running(box, *unshare, "sh", "-c", script) as target:
        record_work(box, target)
    traces = read_traces(box)
    assert total(traces, "inside", "main") > 0.8 * total(traces)


JULIA = """
@noinline inner(n) = sum(i -> sqrt(i), 1:n)
@noinline outer(n) = inner(n) + 1
outer(1); println("ready"); flush(stdout); readline()
outer(150_000_000); println("done"); flush(stdout); readline()
"""


@pytest.mark.parametrize("published", [False, True])
def test_julia_is_named_whether_or_not_it_publishes_its_code(box, julia, published):
    env = {"ENABLE_GDBLISTENER": "1"} if published else {}
    with running(box, julia, "--startup-file=no", "-e", JULIA, env=env) as target:
        messages = record_work(box, target)
    traces = read_traces(box)
    assert total(traces, "[unknown]") <= 0.01 * total(traces)
    assert total(traces, "inner", "outer", "exec_options", "main") > 0.5 * total(traces)
    assert whole_share(traces) > 0.97
    assert "ENABLE_GDBLISTENER" not in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pid", "2147483647"], "no process 2147483647 is running"),
        (["--pid", "x"], "not 'x'"),
        (["--pid", "2147483647", "--", "true"], "not both"),
        (["--pid", "2147483647", "--heap"], "--heap cannot be added"),
    ],
)
def test_a_bad_request_is_explained(box, arguments, message):
    assert message in box.auger("record", *arguments, status=125).stderr
    assert not list(box.dir.iterdir())


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a process of another user")
def test_another_users_process_is_refused_with_the_remedy(box):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as target:
        result = box.auger("record", "--pid", target.pid, status=125)
    assert "run Auger as the user who owns it" in result.stderr
