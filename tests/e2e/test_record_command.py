"""`auger record` as a wrapper: the command is undisturbed, and failures come early."""

import os
import signal
import subprocess

import pytest
from traces import read_traces, total


def test_input_output_and_exit_status_pass_through(box):
    result = box.record("sh", "-c", "cat; echo oops >&2; exit 7", input="hello\n", status=7)
    assert result.stdout == "hello\n"
    assert result.stderr.startswith("oops\n")
    assert sorted(path.name for path in box.dir.iterdir()) == ["profile.pb.gz"]


def test_quiet_prints_nothing(box):
    assert box.record("true", flags=["--quiet"]).stderr == ""


def test_descriptors_signals_and_limits_are_as_without_auger(box):
    script = "ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -a; umask"
    wrapper = ["sh", "-c", 'trap "" HUP; ulimit -Sn 900; exec "$@"', "sh"]
    bare = box.run(*wrapper, "sh", "-c", script).stdout
    assert box.run(*wrapper, "auger", "record", "--", "sh", "-c", script).stdout == bare


def test_death_by_a_signal_is_passed_on(box):
    box.record("sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    assert "138" in box.auger("info").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "no-such-program"], 127, "cannot run no-such-program: No such file"),
        (["--", "./profile.pb.gz"], 126, "cannot run ./profile.pb.gz: Permission denied"),
        ([], 125, "name the command"),
        (["--rate", "0", "--", "touch", "ran"], 125, "from 1 to 20000, not '0'"),
        (["--bogus", "--", "touch", "ran"], 125, "unknown option '--bogus'"),
        (["-o", "/no.pb.gz", "--", "touch", "ran"], 125, "cannot write /no.pb.gz: Permission"),
    ],
)
def test_a_bad_request_fails_first_and_keeps_the_earlier_profile(box, arguments, status, message):
    earlier = box.write("profile.pb.gz", "earlier")
    assert message in box.auger("record", *arguments, status=status).stderr
    assert earlier.read_text() == "earlier"
    assert list(box.dir.iterdir()) == [earlier]


COUNT_INTERRUPTS = """
count=0
trap 'count=$((count + 1))' INT
./split 0.3
until [ $count -gt 0 ]; do sleep 0.05; done
sleep 0.3
echo $count
"""


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_ctrl_c_reaches_the_program_once_and_leaves_a_profile(box, send):
    box.compile("split.c")
    recorder = box.start(
        *["env", "--default-signal=INT", "auger", "record", "--", "sh", "-c", COUNT_INTERRUPTS],
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert recorder.stdout.readline() == "split done\n"
    send(recorder.pid, signal.SIGINT)
    assert recorder.communicate(timeout=60)[0] == "1\n"
    assert recorder.returncode == 0
    assert total(read_traces(box), "heavy") > 0


def test_duration_ends_the_recording_and_not_the_command(box):
    box.compile("split.c")
    script = "until [ -e profile.pb.gz ]; do sleep 0.05; done; ./split 0.1; exit 3"
    result = box.record("sh", "-c", script, flags=["--duration", "0.2"], status=3)
    assert result.stdout == "split done\n"
    assert total(read_traces(box), "heavy") == 0
    assert box.info()["duration_ns"] == 0.2e9


def test_an_empty_recording_says_why(box):
    said = box.record("true", flags=["--rate", "1"]).stderr
    assert "No stack was sampled: no thread was seen" in said
