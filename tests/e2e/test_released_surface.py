"""What was released is still there. Additions pass; removals and renames fail.

The JSON files of tests/data/released are a release's answers. To add a new release's, run this file
on its build with AUGER_WRITE_RELEASED=1, without -n, then scripts/lint.sh --fix. Never do that to
make a failure go away.
"""

import gzip
import json
import os
import re
import shutil

import pytest
from harness import JULIA_VERSIONS, ROOT, julia_path
from web_support import serving

DATA = ROOT / "tests" / "data"
RELEASED = DATA / "released"
PROFILE = "version1.pb.gz"

VIEWS = [
    "top",
    "top --addresses",
    "top --by thread --metric inuse_space",
    "tree",
    "tree --inverted --depth 2",
    "peek f5",
    "list .",
    "tags",
    "ranks",
    "info",
    f"diff {PROFILE}",
]
EXPORTS = {
    "pprof": b"\x1f\x8b",
    "folded": b"f8;f5 1000000\n",
    "speedscope": b"speedscope.app/file-format-schema.json",
    "callgrind": b"# callgrind format",
    "dot": b"digraph",
    "svg": b"<svg",
    "html": b"<!doctype html>",
}
# Each route's own parameters. FUNCTION stands for a function's key.
ROUTES = {
    "status": {},
    "profile": {},
    "summary": {},
    "flame": {"search": "f", "inverted": 0, "zoom": "", "width": 1000},
    "top": {"search": "f", "sort": "cum", "limit": 0},
    "peek": {"function": "FUNCTION"},
    "source": {"function": "FUNCTION", "assembly": 1},
    "tree": {"search": "f", "inverted": 0, "toggle": ""},
    "graph": {"search": "f", "nodes": 20},
    "ranks": {"across": "process", "total": "", "limit": 20, "search": "f"},
    "timeline": {
        "search": "",
        "function": "FUNCTION",
        "window": "0:2",
        "bins": 10,
        "first": 0,
        "count": 20,
        "toggle": "",
    },
}


def released(file, name, today):
    """The release's answer."""
    path = RELEASED / f"{file}.json"
    answers = json.loads(path.read_text()) if path.exists() else {}
    if os.environ.get("AUGER_WRITE_RELEASED"):
        answers[name] = today
        path.write_text(json.dumps(answers))
    return answers[name]


def assert_names_kept(file, name, today):
    gone = set(released(file, name, sorted(today))) - set(today)
    assert not gone, f"{name} has lost {sorted(gone)}"


def assert_values_kept(old, new, where):
    """Asserts the same values in the same order, but lets objects gain fields."""
    if isinstance(old, dict):
        assert isinstance(new, dict), where
        for key, value in old.items():
            assert key in new, f"{where}.{key} is gone"
            assert_values_kept(value, new[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert isinstance(new, list), where
        assert len(new) == len(old), where
        for index, value in enumerate(old):
            assert_values_kept(value, new[index], f"{where}[{index}]")
    else:
        assert (new, isinstance(new, bool)) == (old, isinstance(old, bool)), where


def key_paths(value, prefix=""):
    paths = set()
    if isinstance(value, dict):
        for key, inner in value.items():
            paths |= {f"{prefix}.{key}", *key_paths(inner, f"{prefix}.{key}")}
    elif isinstance(value, list):
        for inner in value:
            paths |= key_paths(inner, f"{prefix}[]")
    return paths


def ask(server, route, function):
    key = server.api("top", search=f"^{function}$")["rows"][0]["frame"]["key"]
    parameters = {k: key if v == "FUNCTION" else v for k, v in ROUTES[route].items()}
    return server.api(route, **parameters)


@pytest.fixture(scope="module")
def old(module_box):
    module_box.copy(DATA / PROFILE)
    return module_box


@pytest.fixture(scope="module")
def server(old):
    with serving(old, PROFILE) as started:
        yield started


@pytest.fixture(scope="module")
def recorded(module_box):
    """A recording of the header's user, since the old profile has no code to disassemble."""
    module_box.record(module_box.compile(RELEASED / "header.c"))
    return module_box


def test_commands_and_options(box):
    commands = re.findall(r"^  (\w+)  +\S", box.auger("--help").stdout, re.MULTILINE)
    assert_names_kept("options", "auger", commands)
    for command in commands:
        text = box.auger(command, "--help").stdout
        found = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)(?: (\w+(?:\|\w+)+)\s)?", text, re.M)
        names = {long for _, long, _ in found}
        names |= {f"{short} is {long}" for short, long, _ in found if short}
        names |= {f"{long}={c}" for _, long, choices in found for c in choices.split("|") if c}
        if command in released("options", "auger", sorted(commands)):
            assert_names_kept("options", command, names)
    assert box.auger("--version").stdout.startswith("auger ")


@pytest.mark.parametrize("view", VIEWS)
def test_view_of_the_old_profile_as_json(old, view):
    today = old.json(*view.split(), PROFILE)
    assert_values_kept(released("views-json", view, today), today, view)


@pytest.mark.parametrize("view", VIEWS)
def test_view_of_the_old_profile_as_csv(old, view):
    today = old.table(*view.split(), PROFILE)
    columns, *lines = released("views-csv", view, [[*today[0]], *([*r.values()] for r in today)])
    rows = [dict(zip(columns, line, strict=True)) for line in lines]
    if view == "info":  # its fields are rows
        today = [row for row in today if row["key"] in {line[0] for line in lines}]
    assert_values_kept(rows, today, view)


def test_disasm_fields(recorded):
    assert_names_kept("fields", "disasm csv", recorded.table("disasm", "^spin$")[0])
    assert_names_kept("fields", "disasm json", key_paths(recorded.json("disasm", "^spin$")))


@pytest.mark.parametrize("name", EXPORTS)
def test_export_format(old, server, name):
    exported = old.auger("export", "--format", name, PROFILE, text=False).stdout
    download = server.get(f"/api/download?token={server.token}&format={name}")
    assert download.status == 200
    assert EXPORTS[name] in exported
    assert EXPORTS[name] in download.body
    if name == "speedscope":
        assert_names_kept("fields", name, key_paths(json.loads(exported)))
    if name == "folded":
        assert_names_kept("fields", name, exported.decode().splitlines())
    if name == "pprof":
        assert b"a comment" in gzip.decompress(exported)


@pytest.mark.parametrize("command", ["merge", "export --format pprof"])
def test_comments_that_pprof_reads(old, command):
    old.auger(*command.split(), "-o", "written.pb.gz", PROFILE)
    comments = old.pprof("-comments", "-symbolize=none", "written.pb.gz").stdout.splitlines()
    assert_names_kept("fields", f"comments of {command}", comments)


@pytest.mark.parametrize("route", ROUTES)
def test_web_route(server, route):
    assert_names_kept("web", route, key_paths(ask(server, route, "f8")))


def test_web_routes_of_a_comparison(old):
    with serving(old, "--base", PROFILE, PROFILE) as server:
        for route in ("profile", "summary", "flame", "top", "peek", "source"):
            assert_names_kept("web", f"{route} with a base", key_paths(ask(server, route, "f8")))


def test_web_page_and_instructions(recorded):
    with serving(recorded) as server:
        assert server.get("/").status == 200
        assert_names_kept("web", "source with code", key_paths(ask(server, "source", "spin")))


@pytest.mark.parametrize("flags", [["-std=c99"], ["-DAUGER_DISABLE"]])
def test_header_compiles_and_runs_alone(box, flags):
    program = box.compile(RELEASED / "header.c", "-Wall", "-Werror", *flags)
    box.run(program)
    assert (b"AUGER_LIBRARY" in program.read_bytes()) == ("-DAUGER_DISABLE" not in flags)


def test_header_reaches_the_recording(recorded):
    regions = {row["value"] for row in recorded.table("tags") if row["key"] == "region"}
    assert {"a phase", "a region"} <= regions
    content = gzip.decompress((recorded.dir / "profile.pb.gz").read_bytes())
    assert b"a mark" in content
    assert b"a counter" in content


def test_julia_package(box):
    package = shutil.copytree(ROOT / "julia" / "Auger", box.dir / "Auger")
    julia = [julia_path(JULIA_VERSIONS[0]), "--startup-file=no", "--compile=min", "-O0"]
    box.run(*julia, box.copy(RELEASED / "package.jl"), package / "src" / "Auger.jl")


def test_a_file_with_findings_as_data_keeps_them(box):
    (finding,) = box.json("info", box.copy(DATA / "version1-findings.pb.gz"))["findings"]
    assert finding == {
        "code": "lines-skipped",
        "severity": "warning",
        "subject": "stacks.folded",
        "detail": '"frame;frame COUNT"',
        "amounts": [1, 3, 0],
        "text": 'stacks.folded: skipped 1 line, from line 3 on; expected "frame;frame COUNT".',
    }
