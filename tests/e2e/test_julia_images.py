"""Code in a precompiled package's image: its signatures, and whose Base it inlines."""

from pathlib import Path

import pytest
from harness import BUILD, JULIA_VERSIONS, julia_path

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


def precompile_tiny(box, version, text):
    """Returns the command that runs this Julia with the package."""
    source = box.dir / "Tiny" / "src" / "Tiny.jl"
    source.parent.mkdir(parents=True)
    source.write_text(text)
    box.env.update(
        JULIA_DEPOT_PATH=f"{box.dir}/depot:", JULIA_LOAD_PATH=str(box.dir), OPENBLAS_NUM_THREADS="1"
    )
    julia = [julia_path(version), "--startup-file=no"]
    box.run(*julia, "-e", "using Tiny")
    assert list((box.dir / "depot" / "compiled").glob("*/Tiny*.so"))
    return julia


@pytest.mark.parametrize("version", JULIA_VERSIONS)
def test_a_method_in_a_small_image_has_its_signature(box, version):
    julia = precompile_tiny(box, version, TINY)
    box.record(*julia, "-e", "using Tiny; println(Tiny.spin(rand(), 10_000_000))")
    assert box.top("--signatures", "--no-inlines")["spin(::Float64, ::Int64)"] > 0.01e9
    assert "/Tiny" in box.pprof("-raw", "profile.pb.gz").stdout.partition("\nMappings")[2]


def test_each_julia_of_a_recording_keeps_its_own_base(box):
    older, newer = JULIA_VERSIONS[0], JULIA_VERSIONS[-1]
    julia = precompile_tiny(box, older, AROUND)
    other = f"{julia_path(newer)} --startup-file=no -e 'sum(sin, 1:3_000_000)'"
    box.record(*julia, "-e", "using Tiny; println(Tiny.spin(rand(), ARGS[1]))", other)
    rows = box.table("top", "--limit", "0", "--focus", "^spin$")
    (file,) = {row["file"] for row in rows if row["name"] == "sqrt"}
    installation = Path(julia_path(older)).resolve().parents[1]
    assert file == f"{installation}/share/julia/base/math.jl"


def test_units_that_are_read_alone_give_the_same_frames(box, julia):
    image = Path(julia).resolve().parents[1] / "lib" / "julia" / "sys.so"
    output = box.run(BUILD / "compare_units", image, 1500).stdout
    has_lone_units, described, differing = map(int, output.split())
    assert (has_lone_units, differing) == (1, 0)
    assert described > 1000
