"""Either build shows the other's profiles alike, and reads AArch64 code as objdump does."""

import re
import shlex
import shutil

import pytest
from aarch64 import succeeded
from harness import need

pytestmark = pytest.mark.timeout(900)

BUILDS = {
    "scalar": (
        "clang",
        "--target=aarch64-linux-gnu -fuse-ld=lld -fno-vectorize -fno-slp-vectorize",
    ),
    "sve": ("aarch64-linux-gnu-gcc", "-O3 -ffast-math -march=armv8.2-a+sve"),
}
# Not libc's functions, since each machine has only its own.
LOOPS = "^(sum|independent|recurrence|scattered|branching|in_memory|vectorized)_"
ALL_CODE = f"disasm --limit 0 '^main$|{LOOPS}'"
VIEWS = ["top --lines --limit 0", f"list --format json '{LOOPS}'", ALL_CODE, "explain"]
SHOWN = [f"{view} {name}.pb.gz" for name in ("x86_64", "sve") for view in VIEWS]
LOOP = re.compile(r"The loop at (\w+)-(\w+) ")
# What objdump's line for an instruction looks like, for each part of the mix.
ARITHMETIC = r"fn?(add|sub|mul|ma[dx]|min|ms|ml|csel)\w*\t"  # the selection is of a maximum
PARTS = {
    "scalar_arithmetic": ARITHMETIC + r"(?!.*(\.\d|\bz\d))",
    "vector_arithmetic": ARITHMETIC + r".*(\.\d|\bz\d)",
    "divisions": r"[fsu]div|fsqrt",
    "loads": "ld",
    "stores": "st",
}


@pytest.fixture(scope="module")
def runs(guest):
    guest.copy("burn.h")  # for the guest to show its lines too
    program = guest.host.compile("loops.c", "-fopenmp-simd", name="x86_64")
    guest.record(program, flags=["-o", "x86_64.pb.gz"])
    commands = {}
    for name, (compiler, flags) in BUILDS.items():
        guest.compile("loops.c", "-fopenmp-simd", *flags.split(), name=name, compiler=compiler)
        commands[name] = f"auger record -o {name}.pb.gz -- ./{name}"
    results = guest.batch(commands | {view: f"auger {view}" for view in SHOWN})
    return {name: succeeded(result) for name, result in results.items()}


def loops_of(guest, build):
    return {loop["name"]: loop for loop in guest.json("list", LOOPS, f"{build}.pb.gz")["loops"]}


def objdump(guest, program):
    """Each instruction's text, by its address."""
    text = guest.run(need("aarch64-linux-gnu-objdump"), "-d", "--no-show-raw-insn", program).stdout
    return {int(at, 16): line for at, line in re.findall(r"^ +(\w+):\t(.*)", text, re.MULTILINE)}


@pytest.mark.parametrize("view", SHOWN, ids=lambda view: f"{view.split()[0]}-{view.split()[-1]}")
def test_both_builds_show_the_same(guest, runs, view):
    assert runs[view].stdout == guest.auger(*shlex.split(view)).stdout != ""


def test_the_guest_decodes_x86_64(runs):
    code = runs[f"{ALL_CODE} x86_64.pb.gz"].stdout
    assert re.search(r"call 0x\w+ <clock_gettime@plt>", code)
    assert "mulsd xmm" in code


def test_scalar_loops_have_their_shapes(guest, runs):
    loops = loops_of(guest, "scalar")
    assert len(loops) == 18
    for name, loop in loops.items():
        assert name.replace("_", "-").startswith(loop["shape"]), loop
        assert loop["vector_bits"] == 128 * name.startswith("vectorized")
        assert not loop["scalable"]


def test_scalable_vectors_are_as_wide_as_the_cpu(guest, runs):
    assert guest.info("sve.pb.gz")["facts"]["vector_bits"] == "512"  # as QEMU emulates them
    loop = loops_of(guest, "sve")["scattered_by_index"]
    assert (loop["shape"], loop["scalable"], loop["vector_bits"]) == ("vectorized", True, 512)
    code = guest.auger("disasm", "scattered_by_index", "sve.pb.gz").stdout
    assert re.search(r"ld1d {z\d+\.d}, p\d/z, \[x\d+, z\d+\.d, lsl #3]", code)
    assert "; scalable vectors, of 512 bits on this CPU." in code


@pytest.mark.parametrize("build", BUILDS)
def test_the_mix_is_what_objdump_shows(guest, runs, build):
    theirs = objdump(guest, build)
    loops = guest.json("disasm", LOOPS, f"{build}.pb.gz")["loops"]
    places = LOOP.findall(guest.auger("disasm", "--limit", "0", LOOPS, f"{build}.pb.gz").stdout)
    compared = 0
    for loop, (low, high) in zip(loops, places, strict=True):
        body = [theirs[at] for at in range(int(low, 16), int(high, 16) + 1, 4)]
        if len(body) == loop["instructions"]:  # it lies in one piece
            compared += 1
            for part, pattern in PARTS.items():
                assert loop["mix"][part] == sum(bool(re.match(pattern, line)) for line in body), (
                    body
                )
    assert compared >= 15


@pytest.mark.parametrize("build", BUILDS)
def test_branches_lead_where_objdump_says(guest, runs, build):
    theirs = objdump(guest, build)
    rows = guest.table("disasm", "^main$|^(sum|branching)_", f"{build}.pb.gz")
    branches = [row for row in rows if re.match(r"(bl?|b\.\w+|[ct]bn?z) ", row["text"])]
    assert any("<clock_gettime@plt>" in row["text"] for row in branches)
    for row in branches:
        target = re.search(r"0x(\w+ <.*>)$", row["text"])[1]
        assert target in theirs[int(row["address"], 16)]


def test_the_advice_has_the_architectures_flag(guest, runs):
    # A finding needs a tenth of a second.
    copies = [shutil.copy(guest.dir / "scalar.pb.gz", guest.tmp / f"{i}.pb.gz") for i in range(10)]
    (finding,) = guest.json("explain", "--focus", "sum_of_products", *copies)["findings"]
    assert finding["code"] == "scalar-loop"
    assert "-mcpu=native" in finding["advice"]


@pytest.mark.parametrize(
    "inputs", ["x86_64.pb.gz sve.pb.gz", "sve.pb.gz x86_64.pb.gz", "--base x86_64.pb.gz sve.pb.gz"]
)
def test_unlike_architectures_add_up_but_are_not_decoded(guest, runs, inputs):
    listing = guest.json("list", "sum_of_products", *inputs.split())
    assert listing["rows"]
    assert listing["loops"] == []
    result = guest.auger("disasm", "sum_of_products", *inputs.split(), status=None)
    assert "different architectures" in result.stdout + result.stderr
    assert "ret" not in result.stdout.split()
