"""The tarball in a file system whose only library is glibc 2.28, and the conda package."""

import re
import subprocess

import pytest
from harness import ROOT, TOOLS, assert_share, julia_path, need
from test_debug_files import witness
from test_install import SCRIPT, assert_records_julia

pytestmark = pytest.mark.timeout(900)

TOOLCHAIN = TOOLS / "glibc-2.28"
SYSROOT = TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot"
# The server's library is loaded only then, so `ldd` does not show it.
SERVE = ["web", "--port=0", "--exit-with-stdin"]

OLD_SYSTEM = """set -e
root={root}
mount -t tmpfs none $root
bind() {{ mkdir -p $root$2 && mount --rbind $1 $root$2; }}
mkdir $root/tmp
bind {sysroot}/lib64 /lib64
bind {sysroot}/usr/lib64 /usr/lib64
bind {sysroot}/usr/bin /usr/bin
for folder in /dev /proc /sys {shared}; do bind $folder $folder; done
exec unshare --root=$root --wd="$PWD" "$@"
"""


@pytest.fixture(scope="module")
def packages(module_box):
    folder = module_box.dir / "packages"
    subprocess.run(["make", "-s", "conda", f"PACKAGES={folder}"], cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def unpacked(module_box, packages):
    module_box.run("tar", "-xzf", next(packages.glob("*.tar.gz")))
    return next(module_box.dir.glob("auger-*"))


@pytest.fixture
def on_old_system(box, unpacked):
    """Runs a command there, with the tarball's `auger` on its PATH."""
    root = box.home / "root"
    box.run("mkdir", root)
    shared = f"{box.dir} {box.tmp} {unpacked.parent} {TOOLS}/julia-1.12"
    script = OLD_SYSTEM.format(root=root, sysroot=need(SYSROOT), shared=shared)
    prefix = [*box.unshare("--map-current-user", "--keep-caps", "--mount"), "sh", "-c", script, "-"]
    path = {"PATH": f"{unpacked}/bin:/usr/bin"}
    return lambda *command, **env: box.run(*prefix, *command, env=path | env).stdout


def test_the_tarball_records_julia_on_the_old_system(box, on_old_system):
    record = ["auger", "record", "--quiet", "--heap", "--wall", "--"]
    version = '; print(" ", unsafe_string(@ccall gnu_get_libc_version()::Cstring))'
    box.copy(TOOLS / "julia-1.12/lib/libz.so.1")  # Its LLVM expects the system to have one.
    julia = [julia_path("1.12"), "-e", SCRIPT + version]
    assert on_old_system(*record, *julia, LD_LIBRARY_PATH=str(box.dir)) == "19888896 2.28"
    assert box.top(column="cum")["work"] > 0
    assert box.top("--metric", "alloc_space", column="cum")["work"] > 3e7
    assert box.top("--metric", "task_wall", column="cum")["work"] > 0
    assert on_old_system("auger", "top", "--cum") == box.auger("top", "--cum").stdout


def test_the_tarball_serves_on_the_old_system(box, on_old_system):
    assert on_old_system("auger", *SERVE, box.write("stacks", "main 1\n")).startswith("http://")


@pytest.fixture(scope="module")
def old_program(module_box):
    compiler = TOOLCHAIN / "bin/x86_64-conda-linux-gnu-gcc"
    library = ["-DLIBRARY", "-shared", "-fPIC"]
    early = module_box.compile("early_thread.c", *library, name="early.so", compiler=compiler)
    return module_box.compile("early_thread.c", early, "-ldl", compiler=compiler)


def test_the_agent_works_on_the_old_system(box, on_old_system, old_program, engine):
    flags = ["--quiet", "--heap", "--wall", *engine]
    on_old_system("auger", "record", *flags, "--", old_program)
    cum = box.top("--metric=cpu", column="cum")
    assert_share(cum["heavy"], cum["heavy"] + cum["light"], 0.75, 200)
    assert cum["start_thread"] >= cum["heavy"] and cum["_start"] >= cum["light"]
    assert box.top("--metric=cpu", "--by=region")["phase"] == pytest.approx(cum["light"], rel=0.2)
    assert box.top("--metric=inuse_space")["start_early"] == pytest.approx(50 << 20, rel=0.01)
    assert box.top("--metric=wall", "--tag=category=wait:lock", column="cum")["main"] > 0.1e9


def test_the_old_loaders_aliases_are_no_folded_functions(box):
    loader = need(SYSROOT / "lib64/ld-2.28.so")
    address = int(re.search(r"(\w+) t memmove\n", box.run("nm", loader).stdout)[1], 16)
    size = int(re.search(r"LOAD(?: +(\w+)){4}", box.run("readelf", "-lW", loader).stdout)[1], 16)
    dump = f"""heap profile: 1: 8 [1: 8] @ heapprofile
1: 8 [1: 8] @ {0x100000 + address + 8:#x}
MAPPED_LIBRARIES:
100000-{0x101000 + size & ~0xFFF:x} r-xp 00000000 00:00 1 {loader}
"""
    assert list(box.top(box.write("dump", dump))) in (["memcpy"], ["memmove"])


def test_the_tarball_brings_its_own_libpfm4(box, unpacked):
    command = [unpacked / "bin/auger", "record", "--event", "nonsense", "--", "true"]
    said = box.run(*command, env={"LD_DEBUG": "libs"}, status=125).stderr
    assert re.search(r"trying file=\S+/bundled/libpfm.so.4\n\s+\d+:\s*\n", said)
    assert re.search(r"'nonsense': (neither perf nor )?libpfm4 knows", said)


def test_the_tarball_has_its_own_libraries_and_credits_each(unpacked):
    for binary in [unpacked / "bin/auger", *unpacked.glob("lib/auger/*.so")]:
        assert str(TOOLS) not in subprocess.check_output(["readelf", "-d", binary], text=True)
    licences = unpacked / "share/doc/auger/bundled-licences"
    credited = re.findall(r"^(\S+), from ", (licences / "SOURCES").read_text(), re.MULTILINE)
    assert {"elfutils", "libdeflate", "libiberty", "libpfm4", "libzydis"} <= {
        c.split("-")[0] for c in credited
    }
    for package in credited:
        assert (licences / package).is_file() or any((licences / package).iterdir())


def test_the_tarball_uses_the_machines_debuginfod_client(box, unpacked):
    program = box.compile("inlined.c", "-s")
    with witness(box, hangs=False) as (server, env):
        box.run(unpacked / "bin/auger", "record", "--", program, env=env)
    assert server.seen


def test_the_conda_package_installs_and_records(box, packages):
    prefix = box.dir / "environment"
    channels = ["--override-channels", "-c", packages / "conda", "-c", "conda-forge"]
    create = [need("micromamba"), "create", "-q", "-y", "-p", prefix, *channels, "auger"]
    subprocess.run(create, check=True, stdin=subprocess.DEVNULL)
    loaded = re.findall(r"=> (\S+)", box.run("ldd", prefix / "bin/auger").stdout)
    outside = {path.split("/")[-1].split(".")[0] for path in loaded if str(prefix) not in path}
    assert outside <= {"libc", "libdl", "libm", "libpthread", "librt"} and len(loaded) > 5
    assert_records_julia(box, prefix / "bin/auger")
    served = box.run(prefix / "bin/auger", *SERVE, env={"LD_DEBUG": "files"})
    assert re.search(rf"calling init: {prefix}/\S+/libmicrohttpd", served.stderr)
