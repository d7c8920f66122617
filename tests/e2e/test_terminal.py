"""Interactive programs under `auger record`, on a real terminal with a job-control shell."""

import contextlib
import os
import pty
import re
import select
import time

import pytest
from harness import give_to_user, wait_until_in_event_loop
from traces import read_traces, total

PROMPT = "shell> "


class Terminal:
    def __init__(self, fd):
        self.fd, self.unread = fd, ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + 180
        while not (found := re.search(pattern, self.unread)):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self.unread!r}"
            if select.select([self.fd], [], [], 1)[0]:
                self.unread += os.read(self.fd, 65536).decode(errors="replace")
        self.unread = self.unread[found.end() :]
        return found

    def status(self):
        self.expect(PROMPT)
        self.type("echo status=$?.\n")
        return int(self.expect(r"status=(\d+)\.")[1])


@contextlib.contextmanager
def shell(box):
    ours, theirs = pty.openpty()
    give_to_user(os.ttyname(theirs))
    command = ["setsid", "--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"]
    env = {"PS1": PROMPT, "TERM": "xterm"}
    with box.start(*command, stdin=theirs, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        try:
            terminal = Terminal(ours)
            terminal.expect(PROMPT)
            yield terminal
        finally:
            os.close(ours)  # the hang-up ends the shell and its jobs


def test_ctrl_z_fg_and_ctrl_c(box, engine):
    box.compile("steady.c")
    with shell(box) as terminal:
        terminal.type(f"auger record {' '.join(engine)} -- ./steady\n")
        terminal.expect(r"0\.1\d+")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        assert terminal.status() == 148
        terminal.type("fg\n")
        terminal.expect(r"steady\s+\d\.\d+\s+\d\.\d+")
        terminal.type("\x03")
        terminal.expect("wrote profile.pb.gz")
        assert terminal.status() == 130
    assert total(read_traces(box), "steady_work") > 0.05e9


def test_a_background_job_stops_to_read_and_goes_on_in_the_foreground(box):
    with shell(box) as terminal:
        terminal.type("set -b; auger record -- sed -e s/in/out/ -e q &\n")
        terminal.expect("Stopped")
        terminal.type("fg\n")
        terminal.expect("-e q")
        terminal.type("input\n")
        terminal.expect("output")
        terminal.expect("wrote profile.pb.gz")
        assert terminal.status() == 0


@pytest.mark.slow
def test_the_julia_repl(box, julia):
    with shell(box) as terminal:
        terminal.type(f"auger record --wall -- {julia} --startup-file=no --banner=no --color=no\n")
        terminal.expect("julia> ")
        terminal.type("@noinline crunch(n) = sum(sqrt, 1:n); crunch(10^8); 600 + 66\r")
        terminal.expect(r"666[\s\S]*julia> ")
        terminal.type('begin println(700 + 77, ":", getpid(), "."); sleep(1000) end\r')
        pid = terminal.expect(r"777:(\d+)\.")[1]
        wait_until_in_event_loop(pid)
        terminal.type("\x03")
        terminal.expect(r"InterruptException[\s\S]*julia> ")
        wait_until_in_event_loop(pid)
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.expect(PROMPT)
        terminal.type("fg\n")
        terminal.expect("julia> ")
        terminal.type("exit(3)\r")
        terminal.expect("wrote profile.pb.gz")
        assert terminal.status() == 3
    assert total(read_traces(box), "crunch") > 0


def test_a_slow_step_shows_progress_only_on_a_terminal(box):
    box.write("first.folded", "main;work 5\n")
    slow = "(sleep 1.5; cat first.folded) | auger top first.folded -"
    with shell(box) as terminal:
        terminal.type(
            "(until [ -e go ]; do sleep 0.05; done; cat first.folded) | auger top first.folded -\n"
        )
        terminal.expect(r"\rauger: reading, 1 of 2 files \(\d+ s\)")
        box.write("go", "")
        terminal.expect(r"\r +\r[\s\S]*work")
        # Opening a pipe that nobody reads holds the recorder up.
        terminal.type("mkfifo pipe; auger record -o pipe -- true\n")
        terminal.expect("\rauger: finishing the profile")
        assert (box.dir / "pipe").read_bytes().startswith(b"\x1f\x8b")
        terminal.expect("wrote pipe")
    assert box.run("sh", "-c", slow).stderr == ""
