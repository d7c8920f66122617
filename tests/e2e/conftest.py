import contextlib
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, CORPUS, JULIA_VERSIONS, Sandbox, julia_path

# Each worker takes the next whole file, so a long one that came last would run alone.
LONGEST_FILES = [
    "julia_package",
    "wall",
    "record_native",
    "install",
    "record_julia",
    "nothing_lost",
    "heap_julia",
    "timer",
    "regions",
    "cluster",
    "web_page",
    "limits",
]


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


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
