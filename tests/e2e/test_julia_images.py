"""Code in a precompiled package's image: its signatures, and whose Base it inlines."""

import re
from pathlib import Path

import pytest
from harness import JULIA_VERSIONS, ROOT, give_to_user, julia_path, need

pytestmark = pytest.mark.slow

# So small that two segments of its image begin in the file's first page.
TINY = """module Tiny
@noinline spin(x, n) = (for _ in 1:n; x = sqrt(x + 1.0); end; x)
precompile(spin, (Float64, Int))
end
"""

# The first loop gets the callers named, so the second is the first new code after the command.
AROUND = """module Tiny
@noinline function spin(x, command)
    for _ in 1:10_000_000; x = 1.0 / (x + 1.0); end
    @ccall system(command::Ptr{UInt8})::Cint
    for _ in 1:20_000_000; x = sqrt(x + 1.0); end
    return x
end
precompile(spin, (Float64, String))
end
"""

ASK = """module Probe
include("probe/program.jl")
include("probe/places.jl")
end
using Tiny
Tiny.spin(1.0, 1)
write(stdout, Probe.answer("$(getpid()) 1 $(ARGS[1]) $(ARGS[2])", "", true))
"""


def precompile_tiny(box, version, text):
    """Returns the command that runs this Julia with the package, and the package's image."""
    source = box.dir / "Tiny" / "src" / "Tiny.jl"
    source.parent.mkdir(parents=True)
    source.write_text(text)
    box.env.update(
        JULIA_DEPOT_PATH=f"{box.dir}/depot:", JULIA_LOAD_PATH=str(box.dir), OPENBLAS_NUM_THREADS="1"
    )
    julia = [julia_path(version), "--startup-file=no"]
    box.run(*julia, "-e", "using Tiny")
    (image,) = (box.dir / "depot" / "compiled").glob("*/Tiny*.so")
    return julia, image


@pytest.mark.parametrize("version", JULIA_VERSIONS)
def test_a_method_in_a_small_image_has_its_signature(box, version):
    julia, image = precompile_tiny(box, version, TINY)
    (box.dir / "probe").mkdir()
    for name in ("program.jl", "places.jl"):
        copy = box.dir / "probe" / name
        copy.write_text((ROOT / "julia" / "Auger" / "src" / "probe" / name).read_text())
        give_to_user(copy)
    symbols = box.run(need("nm"), image).stdout
    address = int(re.search(r"^(\w+) t julia_spin_\d+$", symbols, re.M)[1], 16)
    answer = box.run(*julia, "--compile=min", "-e", ASK, str(address + 1), image).stdout
    assert "\t(::Float64, ::Int64)\t" in answer


def test_each_julia_of_a_recording_keeps_its_own_base(box):
    older, newer = JULIA_VERSIONS[0], JULIA_VERSIONS[-1]
    julia, _ = precompile_tiny(box, older, AROUND)
    other = f"{julia_path(newer)} --startup-file=no -e 'sum(sin, 1:3_000_000)'"
    box.record(*julia, "-e", "using Tiny; println(Tiny.spin(rand(), ARGS[1]))", other)
    rows = box.table("top", "--limit", "0", "--focus", "^spin$")
    (file,) = {row["file"] for row in rows if row["name"] == "sqrt"}
    installation = Path(julia_path(older)).resolve().parents[1]
    assert file == f"{installation}/share/julia/base/math.jl"
