"""Runs auger.exe and other Windows programs under Wine, as the ordinary user."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import AS_USER, ROOT, WORKLOADS, Sandbox, give_to_user, need

WINDOWS_BUILD = ROOT / "build-windows"
MINGW = "x86_64-w64-mingw32-gcc-win32"


def windows_path(path: Path) -> str:
    """Wine shows this machine's files as the drive Z."""
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    """One Windows 10, in a folder of its own, with auger.exe on its PATH."""

    def __init__(self, base: Path) -> None:
        self.loader, self.server = need("/usr/lib/wine/wine64"), need("/usr/lib/wine/wineserver64")
        self.prefix, self.program = base / "prefix", base / "bin" / "auger.exe"
        self.drive_c = self.prefix / "drive_c"
        self.program.parent.mkdir()
        shutil.copy(need(WINDOWS_BUILD / "auger.exe"), self.program)
        self.env = {
            "WINEPREFIX": str(self.prefix),
            "WINESERVER": self.server,
            "WINEPATH": windows_path(self.program.parent),
            "WINEDEBUG": "-all",
            # Wine would fetch the first two. The others make menus and a crash's dialogue.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
            "TMPDIR": str(base),  # where the server's socket is
            "LANG": "C.UTF-8",
        }

    def control(self, *command: str) -> None:
        """Wine's services inherit the output and outlive the command, so a pipe would never end."""
        options = {"stdin": subprocess.DEVNULL, "cwd": self.prefix.parent, **AS_USER}
        env = {**self.env, "HOME": str(self.prefix.parent)}
        with tempfile.TemporaryFile() as log:
            result = subprocess.run(
                command, env=env, stdout=log, stderr=log, timeout=280, **options
            )
            log.seek(0)
            assert result.returncode == 0, log.read()


@contextlib.contextmanager
def running_wine() -> Iterator[Wine]:
    with tempfile.TemporaryDirectory(prefix="auger-wine-") as name:
        base = Path(name)
        wine = Wine(base)
        wine.prefix.mkdir()
        for folder in (base, wine.prefix):
            give_to_user(folder)
        wine.control(wine.server, "--persistent")
        try:
            wine.control(wine.loader, "winecfg", "-v", "win10")
            yield wine
        finally:
            wine.control(wine.server, "--kill")
            wine.control(wine.server, "--wait")


class WindowsBox(Sandbox):
    """The folders of a sandbox, where `auger` is auger.exe. Any .exe runs under Wine."""

    def __init__(self, linux: Sandbox, wine: Wine) -> None:
        vars(self).update(vars(linux))
        self.linux, self.wine, self.program = linux, wine, wine.program
        self.env = {**linux.env, **wine.env}

    def _through_wine(self, command: tuple) -> tuple:
        return (self.wine.loader, *command) if str(command[0]).endswith(".exe") else command

    def start(self, *command, **options) -> subprocess.Popen:
        return super().start(*self._through_wine(command), **options)

    def run(self, *command, **options) -> subprocess.CompletedProcess:
        return super().run(*self._through_wine(command), **options)

    def compile(self, workload, *flags, name=None, compiler=MINGW) -> Path:
        """Builds a file of tests/workloads with -O2 -g, then `flags`, into an .exe."""
        source = self.copy(workload)
        output = self.dir / f"{name or source.stem}.exe"
        usual = ["-O2", "-g", "-static", f"-I{WORKLOADS}", f"-I{(WORKLOADS / workload).parent}"]
        command = [need(compiler), *usual, source, "-o", output, *flags]
        subprocess.run(command, check=True, cwd=self.dir)
        give_to_user(output)
        return output


@pytest.fixture(scope="session")
def wine() -> Iterator[Wine]:
    with running_wine() as running:
        yield running


@pytest.fixture
def windows(box: Sandbox, wine: Wine) -> WindowsBox:
    return WindowsBox(box, wine)


@pytest.fixture(scope="module")
def module_windows(module_box: Sandbox, wine: Wine) -> WindowsBox:
    return WindowsBox(module_box, wine)
