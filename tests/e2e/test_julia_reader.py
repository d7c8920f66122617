"""The reader of Julia's objects, against what Julia says of them itself."""

import random
import subprocess

from harness import BUILD, NO_COMPILING, running


def check_damaged_memory_is_survived(seeds):
    """Puts one word of what was read in the place of another, as a heap that changes would."""
    chance, paths = random.Random(14), []
    for seed in seeds:
        content, words, at = seed.read_bytes(), [], 0
        while at < len(content):
            size = int.from_bytes(content[at : at + 2], "little")
            words += range(at + 10, at + 2 + size - 5, 8)
            at += 2 + size
        for number in range(10):
            damaged = bytearray(content)
            for _ in range(3):
                source, place = chance.choice(words), chance.choice(words)
                damaged[place : place + 6] = content[source : source + 6]
            paths.append(seed.with_suffix(f".{number}"))
            paths[-1].write_bytes(damaged)
    assert len(paths) > 600
    subprocess.run([BUILD / "fuzz" / "julia", *paths], check=True, stdout=subprocess.DEVNULL)


def test_objects_read_as_julia_prints_them(box, julia, tmp_path):
    script, seeds = box.copy("julia_objects.jl"), tmp_path / "seeds"
    with running(box, julia, "--startup-file=no", NO_COMPILING, script) as target:
        seeds.mkdir()
        command = [BUILD / "read_julia", str(target.pid), seeds]
        read = subprocess.check_output(command, encoding="utf-8")
    expected = (box.dir / "expected.txt").read_text().splitlines()
    assert len(expected) > 60
    assert read.splitlines() == expected
    check_damaged_memory_is_survived(sorted(seeds.iterdir()))
