import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import running
from web_support import Client


def test_every_command_has_help_with_examples(box):
    overview = box.auger("--help").stdout
    assert overview.startswith("Usage: auger COMMAND")
    for name in re.findall(r"^  (\w+) +[A-Z]", overview, re.MULTILINE):
        text = box.auger(name, "--help").stdout
        assert text.startswith(f"Usage: auger {name} ")
        assert f"auger {name}" in text.split("Examples:")[1]


def test_unknown_command_is_wrong_usage_and_stays_text(box):
    result = box.auger("t\x1b[2Jop", status=2)
    assert "unknown command 't\\x1b[2Jop'" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"), [((), "out of memory"), (("-DTHREADS",), "cannot start a thread")]
)
def test_lack_of_memory_or_threads_exits_with_the_commands_own_code(box, flags, message):
    library = box.compile("refuse.c", "-shared", "-fPIC", *flags)
    sanitizer = box.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    env = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}
    assert message in box.record("true", env=env, status=125).stderr
    stacks = box.write("stacks", "main 1\n")
    assert message in box.auger("web", stacks, env=env, status=1).stderr


def threads_that_block_sigbus(pid):
    """Such a thread dies when a binary is truncated while it reads it."""
    statuses = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    assert len(statuses) > 1
    masks = [int(re.search(r"SigBlk:\t(\w+)", status)[1], 16) for status in statuses]
    # While it starts a thread, glibc blocks even its own signal 32, which no program can.
    return [hex(mask) for mask in masks if mask >> (signal.SIGBUS - 1) & 1 and not mask >> 31 & 1]


def test_no_thread_of_the_server_blocks_sigbus(box):
    command = [box.program, "web", "--port", "0", "--exit-with-stdin", box.write("stacks", "a 1\n")]
    with box.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        # An answer proves that the thread has run, and so has its own mask.
        Client(server.stdout.readline().strip()).api("status")
        assert threads_that_block_sigbus(server.pid) == []


def test_no_thread_of_the_recorder_blocks_sigbus(box):
    command = [box.program, "record", "--heap", "--", "sh", "-c", "echo ready; cat"]
    with running(box, *command) as recorder:
        assert threads_that_block_sigbus(recorder.pid) == []
