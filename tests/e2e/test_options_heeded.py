"""Each option changes what a command prints, or the command says that it does not."""

import re

import pytest
from made_profiles import MS, made_profile

# Each has an effect on the profile below wherever it can have one.
OPTIONS = [
    "--focus=step",
    "--ignore=step",
    "--hide=step|io|main|solve",
    "--show=step",
    "--show-from=step",
    "--tag=thread=t2",
    "--tag-ignore=thread=t2",
    "--by=category",
    "--leaf=category",
    "--type-frames",
    "--mine=/a.jl",
    "--no-native",
    "--no-spawners",
    "--idle",
    "--files",
    "--lines",
    "--limit=1",
    "--node-fraction=0.5",
    "--edge-fraction=0.5",
    "--keep-frames=step",
    "--focus=",
]
COMMANDS = [
    ["top"],
    ["tree"],
    ["peek", "."],
    ["list", "."],
    ["tags"],
    ["ranks", "--cum"],
    ["diff", "--cum", "other"],
    *[["export", f"--format={name}"] for name in ("pprof", "folded", "speedscope", "callgrind")],
    *[["export", f"--format={name}"] for name in ("dot", "svg", "html")],
]
ALWAYS_ON = {"ranks --cum": ["--idle"], "export --format=callgrind": ["--lines"]}


def write_profile(box, name, factor=1):
    main, solve = "main|/a.jl|1|2", "solve|/a.jl|5|6"
    samples = [
        (f"{main};{solve}", 50, 1, "user"),
        (f"{main};[spawned];{solve};step|/b.jl|1|2", 30, 2, "user"),
        (f"{main};solve|/a.jl|5|7;step|/b.jl|1|3;io|/c.c|1|2", 9, 2, "user"),
        (f"{main};{solve};alloc|/c.c|5|6", 7, 1, "gc"),
        ("nap|/c.c|8|9", 20, 2, "idle"),
    ]
    labelled = [
        (
            stack,
            ms * factor * MS,
            {"pid": 9, "tid": tid, "thread": f"t{tid}", "category": kind, "type": "Int"},
        )
        for stack, ms, tid, kind in samples
    ]
    box.write(name, made_profile(labelled))


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_no_option_is_ignored_in_silence(box, command):
    write_profile(box, "p")
    write_profile(box, "other", 2)

    def output(*options):
        result = box.auger(*command, *options, "p", status=None, text=False)
        return result.stdout, result.stderr

    plain = output()
    silent = [option for option in OPTIONS if output(option) == plain]
    assert silent == ALWAYS_ON.get(" ".join(command), [])


@pytest.mark.parametrize("view", ["list", "disasm"])
def test_a_listing_refuses_labels_as_frames(box, view):
    write_profile(box, "p")
    assert "cannot obey --by" in box.auger(view, "--by=thread", ".", "p", status=2).stderr


def test_an_option_that_changes_only_the_look_gets_a_warning(box):
    write_profile(box, "p")
    result = box.auger("top", "-edgefraction=0.1", "--time=", "p")
    assert re.findall(r"warning: (\S+)", result.stderr) == ["--time", "--edge-fraction"]
    assert result.stdout == box.auger("top", "p").stdout


def test_show_leaves_the_frames_of_labels(box):
    write_profile(box, "p")

    def stacks(*options):
        return box.auger("export", "--format=folded", *options, "p").stdout.splitlines()

    assert stacks("--show=step", "--leaf=category") == [f"step;user {39 * MS}"]
    assert stacks("--show=step", "--by=thread") == [f"t2;step {39 * MS}"]
    assert stacks("--show-from=^io", "--by=thread") == [f"t2;io {9 * MS}"]
    assert "--show removes" in box.auger("top", "--show=step", "-tagleaf=category", "p").stdout
