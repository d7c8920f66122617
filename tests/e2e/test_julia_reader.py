"""The reader of Julia's objects, against what Julia says of them itself."""

import subprocess

from harness import BUILD, NO_COMPILING, running


def test_objects_read_as_julia_prints_them(box, julia):
    script = box.copy("julia_objects.jl")
    with running(box, julia, "--startup-file=no", NO_COMPILING, script) as target:
        read = subprocess.check_output([BUILD / "read_julia", str(target.pid)], encoding="utf-8")
    expected = (box.dir / "expected.txt").read_text().splitlines()
    assert len(expected) > 60
    assert read.splitlines() == expected
