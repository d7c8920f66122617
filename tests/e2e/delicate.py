"""Programs that the agent could disturb, and the ways to record them. The soak shares them."""

import os
import re
import subprocess
from dataclasses import dataclass

from harness import PERF, TIMER, TOOLS, need

MODES = {
    "outside": ["--outside-only"],
    "perf": [*PERF, "--wall"],
    "spawners": [*PERF, "--spawners"],
    "perf-heap": [*PERF, "--heap=4096"],
    "timer": TIMER,
    "timer-heap": [*TIMER, "--wall", "--heap=4096"],
}
VALGRIND = "valgrind -q --leak-check=full --error-exitcode=9"
WITH_TIMER = ("timer", "timer-heap")
WITH_AGENT = ("perf-heap", *WITH_TIMER)


@dataclass
class Case:
    command: str  # words, to be run in the folder of `build`
    shows: str = ""  # in the bare run's output, as proof that the case is what it claims
    status: int = 0
    allocates_in: str = ""  # a function that a heap profile must still show
    leaves: str = ""  # the code of the finding that says why the agent stayed out
    leaves_process: str = ""
    leaves_in: tuple = WITH_AGENT


def delicate(arguments, shows, program="delicate", **rest):
    return Case(f"./{program} {arguments}", shows, leaves_process=program, **rest)


def working(arguments, shows, **rest):
    return delicate(arguments, shows, allocates_in="work", **rest)


def filtered(arguments, shows, **rest):
    return delicate(arguments, shows, leaves="agent-seccomp", **rest)


def under_valgrind(arguments, shows, status):
    leaves = {"leaves": "agent-valgrind", "leaves_process": "memcheck"}
    return Case(f"{VALGRIND} ./leaky {arguments}", shows, status, **leaves)


MUSL = {"leaves": "agent-other-libc", "leaves_process": "musl"}
CASES = {
    "go": Case("./preemption", "collected"),
    "raises": working("raises", "after 1 calls"),
    "raises-under-dash": Case("dash raises.sh", "after 1 calls", allocates_in="work"),
    "ignored-across-exec": working("passes_on_ignored ./delicate", "0400"),
    "blocked-across-exec": working("passes_on_blocked ./delicate", "0300"),
    "all-across-exec": working("passes_on_all_with_threads ./delicate", "5555"),
    "all-into-static": delicate("passes_on_all_with_threads ./static", "5555"),
    "indirect-masks": working("masks_indirectly", "after 1 calls"),
    "sigsuspend": working("suspends", "after 1 calls"),
    "merged-signals": delicate("signals_a_thread", "after 2 calls"),
    "late-handler": delicate(
        "handles_late", "2 calls", leaves="agent-sigurg", leaves_in=WITH_TIMER
    ),
    "fatal-signals": delicate("dies_of_any_other", "0x3d"),
    "seccomp-kills": filtered("kills_unknown_calls", "with 0\n"),
    "seccomp-refuses": filtered("refuses_unknown_calls", "with 0\n"),
    "seccomp-child": filtered("confines_a_child", "with 0\n"),
    "seccomp-threads": filtered("confines_all_threads", "joined"),
    "seccomp-strict": filtered("is_strict", "strict"),
    "seccomp-exec": filtered("launches_without_sockets ./delicate", "worked"),
    "seccomp-mild": working("launches_without_reboot ./delicate", "worked"),
    "seccomp-regions": filtered(
        "kills_unknown_calls",
        "with 0\n",
        program="regions",
        leaves_in=("perf", "spawners", *WITH_AGENT),
    ),
    "mlockall": working("locks_memory", "granted"),
    "mlockall-fails": working("locks_too_much", "gave -1"),
    "mlockall-regions": working("locks_memory", "granted", program="regions"),
    "musl": Case("./musl", "done", **MUSL),
    "musl-in-a-tree": Case("dash musl.sh", "done", **MUSL),
    "asan-leak": Case("./asan leak", " in lose ", 23, allocates_in="main"),
    "tsan": working("raises", "after 1 calls", program="tsan"),
    "static-launcher": Case("./launcher ./delicate works", "worked", allocates_in="work"),
    "valgrind-clean": under_valgrind("", "done", 0),
    "valgrind-leak": under_valgrind("leak", "4,321 bytes", 9),
}


def build(box):
    need("valgrind")
    box.compile("delicate.c")
    box.compile("delicate.c", "-static", name="static")
    box.compile("delicate.c", "-DREGIONS", "-ldl", name="regions")
    box.compile("delicate.c", "-O0", "-fsanitize=thread", name="tsan", compiler="clang")
    box.compile("leaky.c")
    box.compile("leaky.c", name="musl", compiler="musl-gcc")
    box.compile("leaky.c", "-fsanitize=address", "-fno-omit-frame-pointer", name="asan")
    box.compile("launcher.c", "-static")
    box.write("raises.sh", "./delicate raises; true\n")
    box.write("musl.sh", "env ./musl; true\n")
    go = {"CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": str(TOOLS / "go" / "cache")}
    command = [need(TOOLS / "go" / "bin" / "go"), "build", box.copy("preemption.go")]
    subprocess.run(command, check=True, cwd=box.dir, env={**os.environ, **go})
    box.env["ASAN_OPTIONS"] = "exitcode=23"


def behaviour(result):
    """A run's status and output, without the pids and addresses of leak reports."""
    return result.returncode, result.stdout, re.sub(r"==\d+==|0x[0-9a-fA-F]+", "", result.stderr)
