"""Runs Auger and its workloads as an ordinary user, even when the tests run as root."""

import contextlib
import csv
import io
import json
import math
import os
import pwd
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from validation import Validator

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("AUGER_BUILD", "build")
WORKLOADS = ROOT / "tests" / "workloads"
CORPUS = ROOT.parent / "shared" / "corpus"
TOOLS = Path(subprocess.check_output([ROOT / "scripts" / "tools.sh"], text=True).strip())
NEW_NODE = TOOLS / "node" / "bin" / "node"  # Debian's is too old for Puppeteer
JULIA_VERSIONS = ["1.10", "1.12"]
# Distributed takes seconds to compile in each process. Workers inherit this flag. Julia still
# compiles a function that holds a ccall, with all that it is known to call.
NO_COMPILING = "--compile=min"
# For a script whose work runs by the clock, so that the speed of its code is of no account.
QUICK_START = [NO_COMPILING, "-O0"]
SANITIZER_EXIT = 99
PERF, TIMER = ["--engine", "perf"], ["--engine", "timer"]

COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran", ".rs": "rustc"}
NOBODY = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
AS_USER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if NOBODY else {}


def need(tool):
    """The path of a tool or file. A missing one fails in CI and skips elsewhere."""
    found = str(tool) if Path(tool).is_absolute() and Path(tool).exists() else shutil.which(tool)
    if found:
        return found
    message = f"{tool} is missing; run scripts/setup.sh test"
    return pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)


def julia_path(version):
    return need(TOOLS / f"julia-{version}" / "bin" / "julia")


def give_to_user(path):
    if NOBODY:
        os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid)


def assert_share(part, whole, expected, samples):
    """Asserts part/whole within four standard errors of `samples` draws, plus 1.5 points."""
    assert samples >= 100, f"only {samples} samples"
    margin = 4 * math.sqrt(expected * (1 - expected) / samples) + 0.015
    assert abs(part / whole - expected) <= margin, (
        f"{part / whole:.3f}, not {expected}±{margin:.3f}"
    )


def stolen_seconds():
    """What a host has taken from this machine's CPUs. A short thread's total includes its share."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def wait_until_in_event_loop(pid):
    """Waits until the main thread is blocked in epoll, as that of an idle Julia is."""
    epoll_waits = {"232", "281", "441"}
    call = Path(f"/proc/{pid}/syscall")
    wait_for(lambda: call.read_text().split()[0] in epoll_waits)


@contextlib.contextmanager
def running(box, *command, **options):
    """A program that has printed "ready". It and its children are killed afterwards."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with box.start(*command, **pipes, start_new_session=True, **options) as target:
        try:
            assert target.stdout.readline() == "ready\n"
            yield target
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(target.pid, signal.SIGKILL)


class Sandbox:
    """A working folder, a home and a temporary folder, all the ordinary user's own.

    Each profile that a command leaves in them, or prints, is validated. What the test itself writes
    is not, so that is how to damage a file on purpose.
    """

    def __init__(self, base, program):
        self.program = program
        self.dir, self.home, self.tmp = base / "work", base / "home", base / "tmp"
        for folder in (self.dir, self.home, self.tmp):
            folder.mkdir()
            give_to_user(folder)
        self.env = {
            "PATH": f"{program.parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:print_stacktrace=1",
        }
        self.env.update({k: v for k, v in os.environ.items() if k.startswith("OPENBLAS_")})
        self.validator = Validator(BUILD / "validate", base)
        self.started = []

    def validate_started(self):
        """Validates what commands in the background have written since the last call."""
        if self.started:
            self.started = [process for process in self.started if process.returncode is None]
            self.validator.check_changes()
        else:
            self.validator.pass_over_changes()

    def _options(self, env, options):
        return {"cwd": self.dir, "env": {**self.env, **(env or {})}, **AS_USER, **options}

    def start(self, *command, env=None, **options):
        self.validate_started()
        process = subprocess.Popen([str(word) for word in command], **self._options(env, options))
        self.started.append(process)
        return process

    def run(self, *command, status=0, env=None, text=True, timeout=240, **options):
        """Runs a command and asserts its exit status, unless `status` is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        self.validate_started()
        result = subprocess.run(
            [str(word) for word in command],
            capture_output=True,
            timeout=timeout,
            **({"encoding": "utf-8", "errors": "backslashreplace"} if text else {}),
            **self._options(env, options),
        )
        assert result.returncode != SANITIZER_EXIT, result.stderr
        assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
        self.validator.check_changes()
        if not text:
            self.validator.check(result.stdout, "the standard output")
        return result

    def unshare(self, *arguments):
        """A prefix that gives a command namespaces of its own, where the system allows that."""
        prefix = [need("unshare"), *arguments]
        if self.run(*prefix, "true", status=None).returncode:
            pytest.skip("user namespaces are not allowed")
        return prefix

    def auger(self, *arguments, **options):
        return self.run(self.program, *arguments, **options)

    def record(self, *command, flags=(), **options):
        return self.auger("record", *flags, "--", *command, **options)

    def table(self, *arguments):
        """The rows of a view's CSV output, as dictionaries."""
        output = self.auger(*arguments, "--format", "csv").stdout
        return list(csv.DictReader(io.StringIO(output)))

    def json(self, *arguments):
        return json.loads(self.auger(*arguments, "--format", "json").stdout)

    def info(self, *arguments):
        return self.json("info", *arguments)

    def top(self, *arguments, column="flat"):
        """One column of `auger top`, summed by name."""
        totals = {}
        for row in self.table("top", "--limit", "0", *arguments):
            totals[row["name"]] = totals.get(row["name"], 0) + int(row[column])
        return totals

    def pprof(self, *arguments, **options):
        """Go's pprof, the independent reader."""
        return self.run(need(TOOLS / "go" / "pprof"), *arguments, **options)

    def write(self, name, content):
        path = self.dir / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        give_to_user(path)
        self.validator.pass_over(path)
        return path

    def copy(self, source):
        """Copies a workload, or any file by its full path, to where the user can read it."""
        source = WORKLOADS / source
        return self.write(source.name, source.read_bytes())

    def compile(self, workload, *flags, name=None, compiler=None):
        """Builds a file of tests/workloads with -O2 -g, then `flags`."""
        source = self.copy(workload)
        output = self.dir / (name or source.stem)
        usual = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{WORKLOADS}", f"-I{ROOT}/include"]
        usual = ["-O", "-g"] if source.suffix == ".rs" else usual
        command = [need(compiler or COMPILERS[source.suffix]), *usual, source, "-o", output, *flags]
        subprocess.run(command, check=True, cwd=self.dir)
        give_to_user(output)
        return output
