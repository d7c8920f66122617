"""auger.exe under Wine shows what auger does on Linux, and knows Windows' paths and console."""

import contextlib
import json
import os
import pty
import re
import select
import shutil
import subprocess
import termios
import zipfile

import pytest
from harness import ROOT, give_to_user, julia_path, need, wait_for
from web_support import Client, serving
from wine import WINDOWS_BUILD, windows_path

VIEWS = [
    "top --limit 0",
    "top --lines --cum --metric wall --by thread",
    "top --addresses --metric alloc_space",
    "tree",
    "peek ^heavy$",
    "list ^heavy$",
    "disasm ^heavy$",
    "tags",
    "ranks",
    "memory",
    "info",
    "explain",
    "diff old.pb.gz",
]
EXPORTS = ["pprof", "folded", "speedscope", "callgrind", "dot", "svg", "html"]
SYSTEM_DLLS = (
    "advapi32 bcrypt dbghelp iphlpapi kernel32 msvcrt ntdll psapi shell32 user32 winmm ws2_32"
)
CURSOR = re.compile(r"\x1b\[(\?25[hl]|K|\d+C)")
FOLDED = "main;solve 3\nmain;größe 1\n"
SOURCE = "int solve(void)\n{\n    return 42; // naïve\n}\n"


def callgrind(file: str) -> str:
    return f"events: Ir\nfl={file}\nfn=solve\n3 700\n"


def make_folder(path):
    for folder in reversed([path, *path.parents]):
        if not folder.exists():
            folder.mkdir()
            give_to_user(folder)
    return path


@pytest.fixture(scope="module")
def recorded(module_windows):
    """Two recordings from Linux, whose program and source are gone."""
    box = module_windows.linux
    program = box.compile("split.c")
    for name in ("old.pb.gz", "new.pb.gz"):
        box.record(program, "0.1", flags=["--wall", "--heap=1", "-o", name])
    program.unlink()
    (box.dir / "split.c").unlink()
    return module_windows


def assert_same(windows, *arguments, **options):
    here, there = (box.auger(*arguments, text=False, **options) for box in (windows.linux, windows))
    assert here.stdout or here.stderr
    assert (there.stdout, there.stderr) == (here.stdout, here.stderr)
    return there.stdout


def test_the_zip_has_a_program_that_needs_only_windows(windows):
    subprocess.run([ROOT / "packaging/zip.sh", windows.dir], check=True, capture_output=True)
    with zipfile.ZipFile(next(windows.dir.glob("auger-*-windows-x86_64.zip"))) as archive:
        archive.extractall(windows.dir / "Program Files")
    (root,) = (windows.dir / "Program Files").iterdir()
    headers = windows.run(need("x86_64-w64-mingw32-objdump"), "-p", root / "auger.exe").stdout
    needed = set(re.findall(r"dll name: (.*)\.dll", headers.lower()))
    assert "kernel32" in needed
    assert needed <= set(SYSTEM_DLLS.split())
    assert windows.run(root / "auger.exe", "--help").stdout == windows.linux.auger("--help").stdout
    assert (root / "julia/Auger/Project.toml").exists()
    assert "elfutils=" in (root / "bundled-licences/SOURCES").read_text()
    assert (root / "auger.exe").stat().st_size < (WINDOWS_BUILD / "auger.exe").stat().st_size


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_has_the_same_bytes(recorded, view):
    usage = recorded.linux.auger(view.split()[0], "--help").stdout
    forms = [form for form in ("csv", "json") if form in usage]
    assert "json" in forms
    for form in forms:
        assert_same(recorded, *view.split(), "new.pb.gz", "--format", form)


@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_has_the_same_bytes(recorded, form):
    assert_same(recorded, "export", "--format", form, "new.pb.gz")


def test_other_tools_files_read_the_same(windows, corpus):
    for name in ("pprofjl/litematica.pb.gz", "parca/node-profile.pb.gz", "speedscope/simple.prof"):
        content = (corpus / name).read_bytes()
        assert_same(windows, "top", "--lines", "--format", "json", "-", input=content)


def test_mistakes_get_the_same_answer(windows):
    windows.write("empty", "")
    for mistake in (
        "top --nonsense",
        "top -n",
        "top --cum=1",
        "top gone.pb.gz",
        "top empty",
        "list (",
    ):
        assert_same(windows, *mistake.split(), status=None)


def test_source_from_linux_shows_on_windows(recorded):
    assert "burn_seconds(3 * seconds);" in recorded.auger("list", "^heavy$", "new.pb.gz").stdout


def test_a_path_of_windows_finds_its_source_on_both(windows):
    folder = make_folder(windows.wine.drive_c / "my wörk" / "src")
    (folder / "solve.c").write_text(SOURCE.replace("\n", "\r\n"))
    profile = windows.write("callgrind.out", callgrind("C:\\my wörk\\src\\solve.c"))
    listed = windows.auger("list", "solve", profile.name).stdout
    assert "C:/my wörk/src/solve.c" in listed
    assert "return 42; // naïve\n" in listed
    assert listed == windows.linux.auger("list", "solve", "--source-path", folder, profile).stdout

    windows.write("callgrind.out", callgrind("/cluster/home/me/src/solve.c"))
    assert "42" not in windows.auger("list", "solve", profile.name).stdout
    found = windows.auger("list", "solve", "--source-path", "C:\\none;C:\\my wörk", profile.name)
    assert "return 42;" in found.stdout


def test_a_profile_cannot_send_auger_to_a_share(windows):
    """Wine takes this folder for \\\\host\\share, so no network is involved."""
    share = make_folder(windows.wine.prefix / "dosdevices/unc/host/share")
    (share / "solve.c").write_text(SOURCE)
    for file in ("\\\\host\\share\\solve.c", "//host/share/solve.c", "//?/UNC/host/share/solve.c"):
        windows.write("callgrind.out", callgrind(file))
        assert "42" not in windows.auger("list", "solve", "callgrind.out").stdout
    (share / "callgrind.out").write_text(callgrind("\\\\host\\share\\solve.c"))
    assert "return 42;" in windows.auger("list", "solve", "\\\\host\\share\\callgrind.out").stdout


def test_drives_backslashes_spaces_and_wildcards(windows):
    folder = make_folder(windows.wine.drive_c / "my runs" / "日本語 😀")
    for name in ("a.folded", "B.FOLDED", "c.foldedx"):
        (folder / name).write_text(FOLDED)
    place = "C:\\my runs\\日本語 😀"
    for operand, files in [
        ("\\a.folded", 1),
        ("\\*.folded", 2),
        ("\\", 3),
        ("\\..\\*\\?.folded", 2),
    ]:
        assert windows.top(place + operand) == {"solve": 3 * files, "größe": files, "main": 0}
    assert "*.none: No such file" in windows.auger("top", "*.none", status=1).stderr

    deep = make_folder(folder / ("long" * 50) / ("longer" * 30))
    output = (
        "C:" + windows_path(deep.relative_to(windows.wine.drive_c))[2:].join("\\\\") + "Σ.pb.gz"
    )
    for _ in range(2):  # the second replaces the first
        windows.auger("merge", "-o", output, place + "\\*.folded")
    assert os.listdir(deep) == ["Σ.pb.gz"]
    assert windows.linux.top(deep / "Σ.pb.gz")["solve"] == 6
    refusal = windows.auger("export", "-o", place + "\\a.folded", place + "\\*.folded", status=1)
    assert "is the profile being exported" in refusal.stderr


def test_a_pattern_is_no_wildcard(windows):
    windows.write("solve", FOLDED)
    windows.write("solved", FOLDED)
    assert_same(windows, "peek", "solve*", "solve", "--format", "csv")


def test_powershells_utf16_is_read(windows):
    windows.write("stacks", FOLDED.replace("\n", "😀 1\r\n").encode("utf-16"))
    assert "größe 1😀" in windows.top("stacks")


def test_the_server_gives_the_same_answers(recorded):
    served = ["--no-open", "new.pb.gz"]
    with serving(recorded.linux, *served) as here, serving(recorded, *served) as there:
        for route in ("summary", "findings", "memory", "flame", "top", "tree", "ranks", "timeline"):
            assert there.api(route) == here.api(route), route
        key = there.api("top")["rows"][0]["frame"]["key"]
        for route in ("source", "peek"):
            assert there.api(route, function=key) == here.api(route, function=key), route
        for path in ("/", "/main.js"):
            page = there.get(path)
            assert (page.status, page.body) == (200, here.get(path).body)
        assert there.get("/api/top").status == here.get("/api/top").status == 403


def test_the_graph_is_laid_out_by_dot_exe(windows):
    """A stand-in repeats what the real one, on Linux, answered."""
    windows.write("stacks", FOLDED)
    windows.compile("windows/dot.c")
    windows.write("dot", f'#!/bin/sh\ntee question | {need("dot")} "$@" | tee answer').chmod(0o755)
    env = {"PATH": f"{windows.dir}:/usr/bin:/bin", "WINEPATH": windows_path(windows.dir)}
    graphs = []
    for box in (windows.linux, windows):
        with serving(box, "--no-open", "stacks", env=env) as server:
            graphs.append(server.api("graph"))
    assert len(graphs[0]["nodes"]) == 3
    assert graphs[1] == graphs[0]
    assert (windows.dir / "asked").read_bytes() == (windows.dir / "question").read_bytes()


def test_the_server_follows_a_wildcard(windows):
    windows.write("a.folded", FOLDED)
    with serving(windows, "--no-open", "*.folded") as server:
        assert server.flat()["solve"] == 3
        windows.write("b.folded", FOLDED)
        wait_for(lambda: server.api("status") and server.flat()["solve"] == 6, 30)


@contextlib.contextmanager
def in_console(windows, *arguments):
    """Wine makes a console of a terminal. Gives the process, the terminal, and a reader of it."""
    terminal, inner = pty.openpty()
    termios.tcsetwinsize(inner, (50, 120))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    command = [need("setsid"), "--ctty", windows.wine.loader, windows.program, *arguments]
    shown = bytearray()

    def read_until(pattern: str) -> re.Match:
        """Without the moves of the cursor, which Wine adds."""
        while not (found := re.search(pattern, CURSOR.sub("", shown.decode(errors="replace")))):
            assert select.select([terminal], [], [], 60)[0], shown
            shown.extend(os.read(terminal, 4096))
        return found

    with windows.start(*command, **streams) as process:
        os.close(inner)
        try:
            yield process, terminal, read_until
            process.wait(60)
        finally:
            process.kill()
            os.close(terminal)


def test_the_console_gets_colours_and_whole_characters(windows):
    with in_console(windows, "top", windows.write("stacks", FOLDED).name) as (
        process,
        _,
        read_until,
    ):
        shown = read_until(r"(?s).*größe").group()
        assert "█" in shown
        assert "[0m" in shown
    assert process.returncode == 0
    assert "\x1b" not in windows.auger("top", "stacks").stdout


def test_ctrl_c_stops_the_server(windows):
    arguments = ["web", "--no-open", "--port", "0", windows.write("stacks", FOLDED).name]
    with in_console(windows, *arguments) as (process, terminal, read_until):
        link = read_until(r"(http://\S+token=[0-9a-f]+)[^0-9a-f]")[1]
        assert Client(link).flat()["solve"] == 3
        os.write(terminal, b"\x03")
    assert process.returncode == 0


def test_ctrl_c_ends_a_recorded_command_and_keeps_its_profile(windows):
    windows.compile("windows/work.c")
    command = ["record", "--wall", "-o", "new folder\\", "--", "work.exe", "nap"]
    with in_console(windows, *command) as (_, terminal, read_until):
        folder = windows.dir / "new folder"

        def has_samples() -> bool:
            return (
                "Sleep"
                in windows.linux.auger("tree", "--metric", "wall", folder, status=None).stdout
            )

        wait_for(has_samples, 30)
        os.write(terminal, b"\x03")
        read_until("new folder/")  # in the closing summary
    with serving(windows.linux, "--no-open", folder) as server:
        assert server.api("profile")["unfinished"] is False


JULIA_SCRIPT = """
include("Auger/src/Auger.jl")
using .Auger, Profile
@eval Auger.Probe on_windows() = true
@noinline function spin(seconds)
    total, start = 0.0, ccall(:clock, Clong, ())
    while ccall(:clock, Clong, ()) < start + seconds * 1e6
        for i in 1:100_000; total += sqrt(i); end
    end
    return total
end
Profile.@profile spin(0.2)
Auger.pprof(web=false, out="exported")
Auger.@profile out="recorded" spin(0.2)
Auger.refresh(webport=0)
Auger.kill()
"""


def test_the_julia_package_exports_through_auger_exe(windows):
    """A stand-in: Julia for Linux takes the package's paths for Windows."""
    shutil.copytree(ROOT / "julia/Auger", windows.dir / "Auger")
    launcher = windows.write(
        "auger", f'#!/bin/sh\nexec {windows.wine.loader} {windows.program} "$@"\n'
    )
    launcher.chmod(0o755)
    script = windows.write("script.jl", JULIA_SCRIPT)
    result = windows.run(julia_path("1.10"), "-O0", script, env={"AUGER": str(launcher)})
    assert "on Windows it records only whole programs" in result.stderr
    assert "Auger shows recorded.pb.gz at http://" in result.stderr
    for name in ("exported.pb.gz", "recorded.pb.gz"):
        totals = windows.linux.top(name, column="cum")
        assert sum(value for name, value in totals.items() if name.startswith("spin(")) > 0
    script.unlink()
    assert "total += sqrt(i)" in windows.linux.auger("list", "^spin", "exported.pb.gz").stdout
    for view in ("top", "explain"):
        assert json.loads(assert_same(windows, view, "recorded.pb.gz", "--format", "json"))
