"""Several profiles as one: `merge`, and folders as operands."""

import gzip
import os

from test_formats import pprof_rows


def test_merging_gives_gos_values(box, corpus):
    pair = [box.copy(path) for path in sorted((corpus / "parca").glob("1644*.pb.gz"))]
    box.auger("merge", "-o", "merged", *pair)
    for metric in ("alloc_objects", "inuse_objects"):
        flags = [f"-sample_index={metric}", "-addresses"]
        assert pprof_rows(box, *flags, "merged") == pprof_rows(box, *flags, *pair)


def rank_folder(box, count):
    box.run("mkdir", "run")
    for rank in range(count):
        box.write(f"run/rank{rank}", gzip.compress(f"main;work 1\nmain;only{rank} 2\n".encode()))


def test_a_damaged_file_in_a_folder_is_named_and_the_others_are_used(box):
    rank_folder(box, 100)
    box.write("run/rank37", (box.dir / "run/rank37").read_bytes()[:20])
    box.write("run/.rank5.partial", "main;work 1000\n")
    os.mkfifo(box.dir / "run/pipe")
    flat = box.top("run")
    assert (flat["work"], flat["only99"], "only37" in flat) == (99, 2, False)
    assert "Left out run/rank37: the gzip data is cut off" in box.auger("top", "run").stderr
    assert "run/rank37" in box.auger("top", "run/rank1", "run/rank37", status=1).stderr


def test_the_result_is_the_same_on_any_number_of_cores(box):
    rank_folder(box, 100)
    box.auger("merge", "-o", "all-cores", "run")
    core = min(os.sched_getaffinity(0))
    box.run("taskset", "-c", core, box.program, "merge", "-o", "one-core", "run")
    assert (box.dir / "all-cores").read_bytes() == (box.dir / "one-core").read_bytes()


def test_folders_with_no_profile(box):
    box.run("mkdir", "run")
    assert "run: the folder holds no files" in box.auger("top", "run", status=1).stderr
    box.write("run/notes", "hello\n")
    assert "no readable profile; run/notes: not a" in box.auger("top", "run", status=1).stderr


def test_profiles_of_different_things_are_refused_and_the_output_survives(box):
    box.write("stacks", "a 1\n")
    box.write("dump", "heap_v2/1\n")
    output = box.write("merged", "earlier")
    message = box.auger("merge", "-o", "merged", "stacks", "dump", status=1).stderr
    assert "cannot merge stacks with dump: they have no metric in common" in message
    assert output.read_text() == "earlier"


def test_merge_guards_its_output(box):
    rank_folder(box, 2)
    assert "-o" in box.auger("merge", "run", status=2).stderr
    assert "cannot write no/x" in box.auger("merge", "-o", "no/x", "run", status=1).stderr
    assert "count everything twice" in box.auger("merge", "-o", "run/all", "run").stderr
