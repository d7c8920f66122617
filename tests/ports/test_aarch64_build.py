"""The unit tests and the tarball in the AArch64 guest, and the script that runs the guest."""

import os
import re
import shutil
import subprocess

import pytest
from aarch64 import AARCH64_BUILD, IN_GUEST, succeeded
from harness import ROOT, need
from heap_support import SIZES, only, sites

pytestmark = pytest.mark.timeout(900)

UNIT_TESTS = sorted(
    path.stem for path in ROOT.glob("tests/unit/test_*.c") if "_x86_64_" not in path.name
)
GLIBC = {"ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6"}
LARGEST_PAGE = 65536


@pytest.fixture(scope="module")
def unpacked(guest):
    subprocess.run([ROOT / "packaging/tarball-aarch64.sh", guest.dir], check=True)
    tarball = next(guest.dir.glob("auger-*-linux-aarch64.tar.gz"))
    guest.run("tar", "-xzf", tarball)
    tarball.unlink()
    return next(guest.dir.glob("auger-*"))


@pytest.fixture(scope="module")
def runs(guest, unpacked):
    for name in UNIT_TESTS:
        shutil.copy(need(AARCH64_BUILD / "unit" / name), guest.dir)
    shutil.copytree(ROOT / "tests/data", guest.dir / "tests/data")
    guest.compile("heap_scenarios.c", "-fno-ipa-icf")
    packed = unpacked / "bin/auger"
    return guest.batch(
        {name: [f"./{name}"] for name in UNIT_TESTS}
        | {
            "libraries": ["env", "LD_TRACE_LOADED_OBJECTS=1", packed],
            "record": [packed, "record", "--heap=1", "--", "./heap_scenarios", "functions"],
            "top": [packed, "top", "--metric=alloc_space"],
            "less to copy back": "rm test_*",
        }
    )


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_unit(runs, name):
    assert "[  PASSED  ]" in succeeded(runs[name]).stderr


def test_the_tarball_records_with_its_own_libraries(guest, runs, unpacked):
    found = dict(re.findall(r"(\S+) => (\S+)", runs["libraries"].stdout))
    assert "libdw.so.1" in found
    assert {name for name, path in found.items() if not path.startswith(str(unpacked))} <= GLIBC
    succeeded(runs["record"])
    assert only(sites(guest, "alloc_space"), SIZES) == {k: 100 * n for k, n in SIZES.items()}
    assert runs["top"].stdout == guest.auger("top", "--metric=alloc_space").stdout


def test_the_tarball_needs_only_glibc_2_34_and_suits_large_pages(guest, unpacked):
    bundled = list(unpacked.glob("lib/auger/bundled/*"))
    assert {"libmicrohttpd.so.12", "libpfm.so.4"} <= {path.name for path in bundled}
    for path in [unpacked / "bin/auger", *unpacked.glob("lib/auger/*.so"), *bundled]:
        text = guest.run(need("readelf"), "-dlVW", path).stdout
        needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", text)) - {"libauger-agent.so"}
        assert needed <= GLIBC | {each.name for each in bundled}, path
        assert all(int(minor) <= 34 for minor in re.findall(r"GLIBC_2\.(\d+)", text)), path
        for offset, address in re.findall(r"LOAD +(\w+) (\w+)", text):
            assert (int(address, 16) - int(offset, 16)) % LARGEST_PAGE == 0, path


def test_the_tarball_credits_each_library(unpacked):
    licences = unpacked / "share/doc/auger/bundled-licences"
    credited = re.findall(r"^(\S+), from ", (licences / "SOURCES").read_text(), re.MULTILINE)
    assert len(credited) == len(list(unpacked.glob("lib/auger/bundled/*"))) + 1
    assert all((licences / package).stat().st_size for package in credited)


def in_guest(*arguments, seconds=280):
    need(AARCH64_BUILD / "auger")
    env = {**os.environ, "AUGER_GUEST_SECONDS": str(seconds)}
    return subprocess.run([IN_GUEST, *arguments], capture_output=True, text=True, env=env)


def test_the_guest_gives_back_output_status_and_files(box):
    folder, odd = box.dir / "a, 'folder'", 'it\'s "$HOME" `id` & \\n\n*'
    folder.mkdir()
    (folder / "given").write_text("given\n")
    script = 'cat given; id -u; which auger; printf %s "$0" | tee left >&2; sleep 999 & exit 3'
    result = in_guest(folder, "sh", "-c", script, odd)
    assert (result.returncode, result.stderr) == (3, odd)
    assert result.stdout == "given\n1000\n/opt/auger/auger\n"
    assert (folder / "left").read_text() == odd


def test_a_guest_that_takes_too_long_is_stopped(box):
    result = in_guest(box.dir, "sleep", "999", seconds=1)
    assert result.returncode == 124
    assert "AUGER_GUEST_SECONDS" in result.stderr
