"""Records hostile programs many times, across engines and modes. Each run must end, give the bare
program's output and status, write a profile that opens, and leave no other file.

Usage: soak.py RUNS. AUGER_BUILD chooses the build, as in the tests.
"""

import itertools
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import BUILD, JULIA_VERSIONS, Sandbox, julia_path  # noqa: E402

ENGINES = [["--engine", "perf"], ["--engine", "timer"]]
MODES = [[], ["--rate", "10000"], ["--wall"], ["--heap"], ["--wall", "--heap=4096"]]


def shared_files():
    return {*Path("/dev/shm").glob("*auger*"), *Path("/tmp").glob("perf-*.map")}


def soak(base, program, number, command, flags, expected):
    folder = base / str(number)
    folder.mkdir()
    box = Sandbox(folder, program)
    box.env["TSAN_OPTIONS"] = "exitcode=99 die_after_fork=0"
    try:
        result = box.record(*command, flags=["--quiet", *flags], status=expected.returncode)
        assert (result.stdout, result.stderr) == (expected.stdout, expected.stderr), result
        assert sum(box.top("--metric", "cpu").values()) > 0
        left = [str(path.relative_to(folder)) for path in folder.glob("*/*")]
        assert left == ["work/profile.pb.gz"], left
    except Exception as problem:
        print(f"run {number}, {' '.join(flags)} {command[0]}: {problem}"[:6000], flush=True)
        return False
    finally:
        shutil.rmtree(folder)
    return True


def main(runs):
    before = shared_files()
    with tempfile.TemporaryDirectory(prefix="auger-soak-") as name:
        base = Path(name)
        base.chmod(0o755)
        for product in [BUILD / "auger", *BUILD.glob("libauger*.so")]:
            shutil.copy(product, base)
        box = Sandbox(base, base / "auger")
        storm = [box.compile("storm.c", "-ldl")]
        commands = [storm, storm, storm]
        commands += [
            [julia_path(version), "-t4", box.copy("hostile.jl")] for version in JULIA_VERSIONS
        ]
        cases = [(command, box.run(*command, status=None)) for command in commands]
        plan = itertools.cycle(itertools.product(ENGINES, MODES, cases))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            outcomes = [
                pool.submit(soak, base, base / "auger", number, command, engine + mode, expected)
                for number, (engine, mode, (command, expected)) in zip(range(runs), plan)
            ]
            passed = sum(outcome.result() for outcome in outcomes)
    assert shared_files() <= before
    print(f"{passed} passed, {runs - passed} failed")
    return passed != runs


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
