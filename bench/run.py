"""Runs the `main` of each bench_*.py, or of those named, in a scratch folder of its own.

NAME.PART runs one function of the file in place of `main`.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from measure import ordinary_home


def main() -> None:
    known = [
        path.stem[len("bench_") :] for path in sorted(Path(__file__).parent.glob("bench_*.py"))
    ]
    for chosen in sys.argv[1:] or known:
        name, _, part = chosen.partition(".")
        if name not in known:
            sys.exit(f"no benchmark '{name}'; choose from {', '.join(known)}")
        print(f"\n== {chosen}", flush=True)
        with tempfile.TemporaryDirectory(prefix="auger-bench-") as folder:
            os.chdir(folder)
            getattr(importlib.import_module(f"bench_{name}"), part or "main")()
            os.chdir("/")


if __name__ == "__main__":
    with ordinary_home():
        main()
