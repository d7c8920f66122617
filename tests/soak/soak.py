"""Records hostile and delicate programs many times, across engines and modes. Each run must end,
give the bare program's output and status, write a profile that opens, and leave no other file.

Usage: soak.py RUNS. AUGER_BUILD chooses the build, as in the tests.
"""

import itertools
import os
import random
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import delicate  # noqa: E402
from harness import BUILD, JULIA_VERSIONS, Sandbox, julia_path  # noqa: E402

ENGINES = [["--engine", "perf"], ["--engine", "timer"]]
MODES = [[], ["--rate", "10000"], ["--wall"], ["--heap"], ["--wall", "--heap=4096"]]
HOSTILE_EVERY = 10  # Those take seconds, and most of the delicate ones some milliseconds.


def shared_files():
    return {*Path("/dev/shm").glob("*auger*"), *Path("/tmp").glob("perf-*.map")}


def soak(origin, number, command, flags, expected):
    """`origin` is the sandbox that has the programs."""
    folder = origin.program.parent / str(number)
    folder.mkdir()
    box = Sandbox(folder, origin.program)
    box.env["ASAN_OPTIONS"] = origin.env["ASAN_OPTIONS"]
    box.env["TSAN_OPTIONS"] = "exitcode=99 die_after_fork=0"
    try:
        all_flags = ["--quiet", "-o", box.dir / "profile.pb.gz", *flags]
        result = box.record(*command, flags=all_flags, status=None, cwd=origin.dir)
        assert delicate.behaviour(result) == expected, result
        if not sum(box.top("--metric", "cpu").values()):
            # Only the agent tells the timer engine of a process that lasts a millisecond.
            codes = [finding["code"] for finding in box.info()["findings"]]
            assert "timer" in flags and "agent-other-libc" in codes, "no CPU time"
        left = [str(path.relative_to(folder)) for path in folder.glob("*/*")]
        assert left == ["work/profile.pb.gz"], left
    except Exception as problem:
        print(f"run {number}, {' '.join(map(str, flags + command))}: {problem}"[:6000], flush=True)
        return False
    finally:
        shutil.rmtree(folder)
    return True


def endless_plan(box, commands, flag_sets):
    """Each command with each set of flags and its bare behaviour, in a mixed but fixed order."""
    bare = [(command, delicate.behaviour(box.run(*command, status=None))) for command in commands]
    plan = [(command, flags, expected) for command, expected in bare for flags in flag_sets]
    random.Random(0).shuffle(plan)
    return itertools.cycle(plan)


def make_plan(box, runs):
    delicate.build(box)
    storm = [box.compile("storm.c", "-ldl")]
    julias = [[julia_path(version), "-t4", box.copy("hostile.jl")] for version in JULIA_VERSIONS]
    flag_sets = [engine + mode for engine in ENGINES for mode in MODES]
    hostile = endless_plan(box, [storm, storm, storm, *julias], flag_sets)
    commands = [case.command.split() for case in delicate.CASES.values()]
    short = endless_plan(box, commands, [*flag_sets, ["--outside-only"], ["--spawners"]])
    return [next(short if number % HOSTILE_EVERY else hostile) for number in range(runs)]


def main(runs):
    before = shared_files()
    with tempfile.TemporaryDirectory(prefix="auger-soak-") as name:
        base = Path(name)
        base.chmod(0o755)
        for product in [BUILD / "auger", *BUILD.glob("libauger*.so")]:
            shutil.copy(product, base)
        box = Sandbox(base, base / "auger")
        plan = make_plan(box, runs)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            outcomes = [pool.submit(soak, box, number, *run) for number, run in enumerate(plan)]
            passed = sum(outcome.result() for outcome in outcomes)
    print(f"{passed} passed, {runs - passed} failed")
    assert shared_files() <= before, shared_files() - before
    return passed != runs


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
