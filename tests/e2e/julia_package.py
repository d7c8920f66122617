"""Installs the Julia package once for each Julia version, for all tests of a run."""

import contextlib
import fcntl
import os
import re
import shutil
import tempfile
from pathlib import Path

from harness import ROOT, give_to_user, julia_path, need

NO_REGISTRY = "import Pkg; empty!(Pkg.Registry.DEFAULT_REGISTRIES)\n"


def manual_examples():
    """The manual's example of installing, and its others."""
    text = (ROOT / "docs" / "julia-package.md").read_text()
    blocks = re.findall(r"(?<=\n\n)(?:    .*\n)+", text)
    (installing,) = [block for block in blocks if "Pkg.add" in block]
    return installing, [block for block in blocks if block != installing]


@contextlib.contextmanager
def shared_folder():
    """A folder that pytest's workers share. The last to leave removes it."""
    run = os.environ.get("PYTEST_XDIST_TESTRUNUID", os.getpid())
    folder = Path(tempfile.gettempdir()) / f"auger-test-depots-{run}"
    folder.mkdir(exist_ok=True)
    give_to_user(folder)
    with open(folder / "users", "w") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        yield folder
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


def install(box, version, env):
    """Adds the package to an empty depot, with no registry and no network."""
    repository = box.dir / "repository"
    shutil.copytree(ROOT / "julia", repository / "julia")
    for path in [repository, *repository.rglob("*")]:
        give_to_user(path)
    git = [need("git"), "-C", repository, "-c", "user.name=test", "-c", "user.email=test@invalid"]
    for action in (["init"], ["add", "."], ["commit", "-m", "Add the package"]):
        box.run(*git, *action)
    offline = {**env, "JULIA_PKG_OFFLINE": "true", "JULIA_PKG_SERVER": ""}
    example = manual_examples()[0].replace("/path/to/auger", str(repository))
    box.run(julia_path(version), "-e", f"{NO_REGISTRY}{example}using Auger", env=offline)


def with_package(box, depots, version, *workloads):
    """Gives the sandbox a depot that has the package, and the scripts. Returns Julia's path."""
    env = {"JULIA_DEPOT_PATH": f"{depots / version}:", "OPENBLAS_NUM_THREADS": "1"}
    with open(depots / f"{version}.state", "a") as state:
        fcntl.flock(state, fcntl.LOCK_EX)
        if not os.fstat(state.fileno()).st_size:
            install(box, version, env)
            state.write("installed")
    box.env.update(env)
    for name in ("package_work.jl", *workloads):
        box.copy(name)
    return julia_path(version)


def julia_without(box, julia, symbol, library="libjulia-internal"):
    """A copy of the installation one of whose libraries lacks the symbol. The rest are links."""
    root, copy = Path(julia).resolve().parents[1], box.dir / "unknown"
    copy.mkdir()
    give_to_user(copy)
    box.run("cp", "-rs", root / "bin", root / "lib", copy)
    for name in ("share", "etc"):
        (copy / name).symlink_to(root / name)
    for pattern in ("bin/julia", "lib/libjulia.so*", "lib/julia/libjulia-*.so*"):
        for path in root.glob(pattern):
            box.run("cp", "-d", "--remove-destination", path, copy / path.relative_to(root))
    stripped = (copy / f"lib/julia/{library}.so").resolve()
    box.run(need("objcopy"), "--strip-symbol", symbol, stripped)
    return copy / "bin/julia"
