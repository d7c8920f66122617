"""A file has one recording at a time, says when it is cut off, and holds only valid text."""

import contextlib
import gzip
import json
import os
import signal
import subprocess

import pytest
from harness import PERF, ROOT, TIMER, WORKLOADS, running, wait_for
from web_support import serving
from wire import fields_of, message

IN_USE = "is in use by another recording"
UNFINISHED = "is an unfinished recording"
WAITS = ["sh", "-c", "echo ready; read line; exit 0"]
VIEWS = [["top"], ["tree"], ["peek", "."], ["list", "."], ["disasm", "."], ["tags"], ["ranks"]]
FORMATS = ["text", "csv", "json"]
EXPORTS = ["pprof", "folded", "speedscope", "callgrind", "dot", "svg", "html"]


def recording(box, *flags, **options):
    return running(box, box.program, "record", "-q", *flags, "--", *WAITS, **options)


def assert_refused(box, path):
    result = box.record("echo", "ran", flags=["-o", path], status=125)
    assert f"{path} {IN_USE}" in result.stderr and result.stdout == ""


def test_a_second_recording_is_refused_by_every_path_to_the_file(box):
    profile = box.dir / "p"
    (box.dir / "link").symlink_to("p")
    (box.dir / "here").symlink_to(".")
    box.write("stacks", "main 1\n")
    # Stopped, it writes no checkpoint, so the file need not exist.
    with recording(box, "-o", "p") as first:
        first.send_signal(signal.SIGSTOP)
        profile.unlink(missing_ok=True)
        for path in ("p", profile, "../work/p", "link", "here/p"):
            assert_refused(box, path)
        assert IN_USE in box.auger("record", "--pid", first.pid, "-o", "p", status=125).stderr
        assert IN_USE in box.auger("merge", "-o", "p", "stacks", status=1).stderr
        assert IN_USE in box.auger("export", "--proto", "-o", "link", "stacks", status=1).stderr
        box.record("true", flags=["-o", "beside"])
        first.send_signal(signal.SIGCONT)
        for name in ("hard", "harder"):
            # Only the lock on the file can tell this path, as for another host.
            wait_for(profile.exists)
            os.link(profile, box.dir / name)
            size = profile.stat().st_size
            wait_for(lambda size=size: profile.stat().st_size != size)
            assert_refused(box, name)
            assert_refused(box, "link")
            profile.unlink()
            (box.dir / name).unlink()
        first.stdin.close()
        assert first.wait(120) == 0
    assert "echo ready" in box.info("p")["facts"]["command"]
    box.record("true", flags=["-o", "link"])
    assert box.info("p")["facts"]["command"] == "true"


def test_of_recordings_that_start_at_once_exactly_one_runs(box):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with contextlib.ExitStack() as stack:
        command = [box.program, "record", "--", *WAITS]
        rivals = [stack.enter_context(box.start(*command, **pipes)) for _ in range(6)]
        assert sorted(rival.stdout.readline() for rival in rivals) == [b""] * 5 + [b"ready\n"]
    assert sorted(rival.returncode for rival in rivals) == [0] + [125] * 5


def test_an_attached_recorder_claims_its_file_and_ranks_claim_their_own(box):
    with running(box, *WAITS) as target:
        attached = box.start(box.program, "record", "-q", "--pid", target.pid, "-o", "p")
        wait_for((box.dir / "p").exists)
        assert_refused(box, "p")
    assert attached.wait(120) == 0
    ranks = [{"PMI_RANK": rank, "PMI_SIZE": "2"} for rank in "01"]
    with recording(box, "-o", "run/", env=ranks[0]):
        box.record("true", flags=["-o", "run/"], env=ranks[1])
        assert IN_USE in box.record("true", flags=["-o", "run/"], env=ranks[0], status=125).stderr


def test_a_claim_ends_with_its_recorder_or_recording_though_the_program_runs_on(box, engine):
    with recording(box, *engine) as first:
        wait_for((box.dir / "profile.pb.gz").exists)
        first.kill()
        first.wait()
        box.record("true")
        os.killpg(first.pid, 0)  # the program is still there
    with recording(box, *engine, "--duration", "0.05", stderr=subprocess.PIPE) as first:
        assert any("is complete" in line for line in first.stderr)
        box.record("true")
    assert [path.name for path in box.dir.iterdir()] == ["profile.pb.gz"]


# Its thread's name has 16 bytes, of which the kernel keeps 15. The rest is Latin-1.
AWKWARD = b"""
#include "auger.h"
#include "burn.h"
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
SEPARATE void cafe(void) { burn_seconds(0.02); } /* d\xe9j\xe0 vu */
int main(void) {
    prctl(PR_SET_NAME, "\xce\xb1\xce\xb2\xce\xb3\xce\xb4\xce\xb5\xce\xb6\xce\xb7\xce\xb8");
    auger_region_begin("r\\351gion");
    for (int i = 0; i < 5; i++) cafe();
    puts("ready");
    fflush(stdout);
    poll(&(struct pollfd){ .events = POLLIN }, 1, -1);
    auger_region_end();
}
"""
LATIN_FOLDER = os.fsdecode(b"\xe9t\xe9")


def build_awkward(box):
    folder = box.dir / LATIN_FOLDER
    folder.mkdir()
    source = box.write(f"{LATIN_FOLDER}/awkward.c", AWKWARD)
    flags = ["-O2", "-g", "-D_GNU_SOURCE", f"-I{WORKLOADS}", f"-I{ROOT}/include"]
    program = folder / "awkward"
    subprocess.run(["gcc", *flags, source, "-o", program], check=True)
    program.write_bytes(program.read_bytes().replace(b"cafe\0", b"caf\xe9\0"))
    return program


@pytest.fixture(scope="module")
def awkward(module_box):
    """A sandbox with two profiles of one run: `cut`, a checkpoint, and `whole`."""
    box = module_box
    command = [box.program, "record", "-q", "-o", "whole", "--", build_awkward(box), b"\xff"]
    with running(box, *map(os.fsdecode, command)) as recorder:
        wait_for((box.dir / "whole").exists)
        wait_for(lambda: box.top("whole", column="cum").get("caf\\xe9", 0) > 0, 20)
        box.write("cut", (box.dir / "whole").read_bytes())
        recorder.stdin.close()
        assert recorder.wait(120) == 0
    return box


def strictly(box, *arguments, **options):
    """Runs Auger, and decodes its output and its messages with no forgiveness."""
    result = box.auger(*arguments, text=False, **options)
    packed = result.stdout.startswith(b"\x1f\x8b")
    output = "\n".join(texts_in(result.stdout)) if packed else result.stdout.decode()
    return output, result.stderr.decode()


def texts_in(profile):
    """The string table and the source excerpts of a pprof file."""
    for number, value in fields_of(gzip.decompress(profile)):
        if number in (6, 1011):
            yield (value if number == 6 else dict(fields_of(value))[3]).decode()


@pytest.mark.parametrize("form", FORMATS)
def test_every_view_says_that_it_is_cut_off_and_is_valid_text(awkward, form):
    for view in [*VIEWS, ["diff", "whole"], ["top", "--base", "whole"], ["info"]]:
        output, said = strictly(awkward, *view, "--format", form, "cut")
        where = output if (view, form) == (["info"], "text") else said
        assert where.count(f"cut {UNFINISHED}") == 1, view
        assert form != "json" or json.loads(output)
    for arguments in (["diff", "cut", "whole"], ["top", "--diff-base", "cut", "whole"]):
        assert f"cut {UNFINISHED}" in strictly(awkward, *arguments, "--format", form)[1]
    assert UNFINISHED not in "".join(strictly(awkward, "top", "--format", form, "whole"))


@pytest.mark.parametrize("form", EXPORTS)
def test_every_export_says_that_it_is_cut_off_and_is_valid_text(awkward, form):
    output, said = strictly(awkward, "export", "--format", form, "cut")
    assert f"cut {UNFINISHED}" in said
    assert form == "folded" or "unfinished recording" in output
    assert "caf" in output
    assert "unfinished-" not in "".join(strictly(awkward, "export", "--format", form, "whole"))


def test_what_is_made_from_a_cut_off_profile_says_so_once(awkward):
    box = awkward
    for command in (["merge", "cut"], ["merge", "whole", "cut"], ["export", "--proto", "cut"]):
        assert box.auger(*command, "-o", "made").stderr.count(UNFINISHED) == 1
        assert box.auger("top", "made").stderr.count(UNFINISHED) == 1
        assert "it was cut off" in box.auger("info", "made").stdout
    piped = strictly(box, "top", "-", input=(box.dir / "cut").read_bytes())[1]
    assert f"standard input {UNFINISHED}" in piped


def test_the_web_page_says_that_it_is_cut_off_and_is_valid_text(awkward):
    with serving(awkward, "whole", "cut") as server:
        routes = ["profile", "summary", "flame", "top", "tree", "graph", "ranks", "timeline"]
        bodies = {
            route: server.get(f"/api/{route}", {"X-Auger-Token": server.token}).body.decode()
            for route in routes
        }
        assert "caf" in bodies["top"] and "αβγδεζη" in bodies["timeline"]
        assert json.loads(bodies["profile"])["unfinished"]
        assert f"cut {UNFINISHED}" in bodies["profile"]


@pytest.mark.parametrize("name", ["cut", "whole"])
def test_a_file_holds_valid_text(awkward, name):
    box = awkward
    texts = list(texts_in((box.dir / name).read_bytes()))
    assert {"αβγδεζη", "caf\\xe9", f"{box.dir}/\\xe9t\\xe9/awkward"} <= set(texts)
    raw = box.pprof("-raw", "-symbolize=none", name, text=False).stdout.decode()
    assert "thread:[αβγδεζη]" in raw and "caf\\xe9" in raw
    assert name == "cut" or any("d\\xe9j\\xe0 vu" in text for text in texts)


def test_auger_reads_back_the_bytes_that_it_escaped(awkward):
    box = awkward
    merged = box.auger("merge", "-o", "-", "whole", text=False).stdout
    assert b"d\xe9j\xe0 vu" in gzip.decompress(merged)
    box.record(f"{LATIN_FOLDER}/awkward", flags=["--no-sources", "-o", "bare"])
    assert "d\\xe9j\\xe0 vu" in box.auger("list", "caf", "bare").stdout


def test_other_tools_text_becomes_valid(box):
    box.write("folded", b"main;na\xefve 3\n")
    one = message((1, 1), (2, 2))
    texts = [(6, text) for text in (b"", b"samples", b"count", b"na\xefve")]
    location = message((1, 1), (4, message((1, 1))))
    tables = [(1, one), (2, message((1, 1), (2, 3))), (4, location), (5, message((1, 1), (2, 3)))]
    box.write("pprof", message(*tables, *texts))
    for name in ("folded", "pprof"):
        box.auger("merge", "-o", "made", name)
        assert "na\\xefve" in texts_in((box.dir / "made").read_bytes())
        assert box.top("made", name)["na\\xefve"] == 6
    assert "\\xe9t\\xe9: No such file" in strictly(box, "top", LATIN_FOLDER, status=1)[1]


@pytest.mark.parametrize(
    "command",
    [
        "auger export -o out.svg whole",
        "auger merge -o out whole",
        "auger export --format folded whole >out",
        "auger top whole >out",
        "auger info --format json whole >out",
        "auger --help >out",
    ],
)
def test_a_limit_on_file_sizes_is_an_error(awkward, command):
    result = awkward.run("prlimit", "--fsize=20", "sh", "-c", f"exec {command}", status=1)
    assert "cannot write" in result.stderr and "File too large" in result.stderr
    assert not list(awkward.dir.glob(".auger*")) and not (awkward.dir / "out.svg").exists()


@pytest.mark.parametrize("flags", [PERF, TIMER, ["--heap"]])
@pytest.mark.parametrize("disposition", ["--default-signal=XFSZ", "--ignore-signal=XFSZ"])
def test_a_program_meets_the_limit_on_file_sizes_as_without_auger(box, flags, disposition):
    limited = ["prlimit", "--fsize=100000000", "--core=0", "env", disposition]
    program = ["dd", "if=/dev/zero", "of=big", "bs=1M", "seek=100", "count=1"]
    bare = box.run(*limited, *program, status=None).returncode
    assert bare == (1 if "ignore" in disposition else -signal.SIGXFSZ)
    box.run(*limited, box.program, "record", *flags, "--", *program, status=bare)
    assert box.info()["facts"]["finished"] == "yes"
