"""Runs programs for AArch64 in QEMU's guest. The host's build reads the profiles they leave."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import pytest
from harness import ROOT, Sandbox, give_to_user, need

AARCH64_BUILD = ROOT / "build-aarch64"
SYSROOT = AARCH64_BUILD / "system" / "root"
CROSS_COMPILER = "aarch64-linux-gnu-gcc"
IN_GUEST = ROOT / "scripts" / "in-aarch64-guest.sh"

Command = str | Sequence[object]  # a line for the shell, or words
Results = dict[str, subprocess.CompletedProcess]


class Guest(Sandbox):
    """A sandbox that compiles for the guest, which sees its working folder at the same path.

    Only `batch` runs anything there: `run`, `auger`, `top` and the rest are the host's.
    """

    def __init__(self, host: Sandbox) -> None:
        vars(self).update(vars(host))
        self.host = host
        need(AARCH64_BUILD / "auger")

    def compile(self, workload, *flags, name=None, compiler=CROSS_COMPILER) -> Path:
        return super().compile(
            workload, f"--sysroot={SYSROOT}", *flags, name=name, compiler=compiler
        )

    def batch(self, commands: Mapping[str, Command], seconds: int = 800) -> Results:
        """Runs the commands one after another in one boot, whether or not they fail."""
        lines = {
            name: command if isinstance(command, str) else shlex.join(map(str, command))
            for name, command in commands.items()
        }
        script = "mkdir -p .batch\n" + "".join(
            f"echo {shlex.quote(name)}\n"
            f"sh -c {shlex.quote(line)} >.batch/{index}.out 2>.batch/{index}.err\n"
            f"echo $? >.batch/{index}.status\n"
            for index, (name, line) in enumerate(lines.items())
        )
        boot = subprocess.run(
            [IN_GUEST, self.dir, "sh", "-c", script],
            env={**os.environ, "AUGER_GUEST_SECONDS": str(seconds)},
            capture_output=True,
            text=True,
        )
        assert boot.returncode == 0, f"{boot.stderr}\nThese had started:\n{boot.stdout}"
        for path in self.dir.rglob("*"):
            if not path.is_symlink():
                give_to_user(path)
        self.validator.check_changes()

        def read(index: int, kind: str) -> str:
            return (self.dir / ".batch" / f"{index}.{kind}").read_text(errors="backslashreplace")

        return {
            name: subprocess.CompletedProcess(
                line, int(read(index, "status")), read(index, "out"), read(index, "err")
            )
            for index, (name, line) in enumerate(lines.items())
        }


def succeeded(result: subprocess.CompletedProcess, status: int = 0) -> subprocess.CompletedProcess:
    assert result.returncode == status, f"{result.args}: exit {result.returncode}: {result.stderr}"
    return result


@pytest.fixture(scope="module")
def guest(module_box: Sandbox) -> Guest:
    return Guest(module_box)
