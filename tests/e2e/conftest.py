import contextlib
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, CORPUS, JULIA_VERSIONS, Sandbox, julia_path

# What a slow test takes in the files where that is far from the usual.
SLOW_TEST_SECONDS = {"test_julia_package": 6, "test_wall": 4, "test_web_page": 6, "test_docs": 2}


def guess_seconds(item):
    seconds = 2 if "julia" in item.fixturenames else 0.3
    if item.get_closest_marker("slow"):
        seconds += SLOW_TEST_SECONDS.get(item.path.stem, 1)
    return seconds


@pytest.hookimpl(trylast=True)  # after -m has chosen
def pytest_collection_modifyitems(items):
    """Longest files first: each worker takes whole files, so a long last one would run alone."""
    seconds = Counter()
    for item in items:
        seconds[item.path] += guess_seconds(item)
    items.sort(key=lambda item: (-seconds[item.path], item.path))


@contextlib.contextmanager
def open_folder():
    """A temporary folder that the ordinary user can enter, which pytest's own are not."""
    with tempfile.TemporaryDirectory(prefix="auger-test-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def program():
    """A copy of the built program and its libraries: the checkout may be closed to the user."""
    with open_folder() as folder:
        for product in [BUILD / "auger", *BUILD.glob("libauger*.so")]:
            shutil.copy(product, folder)
        yield folder / "auger"


def sandbox(program):
    with open_folder() as folder:
        box = Sandbox(folder, program)
        yield box
        box.validate_started()


@pytest.fixture
def box(program):
    yield from sandbox(program)


@pytest.fixture(scope="module")
def module_box(program):
    """For a recording that several tests of a file share."""
    yield from sandbox(program)


@pytest.fixture(scope="module", params=JULIA_VERSIONS)
def julia(request):
    return julia_path(request.param)


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.exists():
        pytest.skip("no folder of public test files beside the checkout")
    return CORPUS


@pytest.fixture(scope="module", params=["perf", "timer"])
def engine(request):
    """The flags that make `auger record` use one engine."""
    return ["--engine", request.param]
