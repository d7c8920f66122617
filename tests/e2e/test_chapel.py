"""Chapel support, on a C program that stands in for the compiler's output."""

import pytest
from heap_support import prefixed_jemalloc, sites
from pytest import approx

MB = 1_000_000


@pytest.fixture(scope="module")
def chapel(module_box):
    jemalloc = prefixed_jemalloc(module_box, "chpl_je_")
    module_box.record(module_box.compile("chapel_stand_in.c", jemalloc, "-lm"), flags=["--heap"])
    return module_box


def test_overloads_share_a_name_and_stay_apart(chapel):
    rows = chapel.table("top", "--metric", "alloc_space")
    fills = {(r["file"], int(r["line"])): int(r["flat"]) for r in rows if r["name"] == "fill"}
    assert fills == {
        (f"{chapel.dir}/solver.chpl", 10): approx(1000 * MB, rel=0.1),
        (f"{chapel.dir}/solver.chpl", 20): approx(100 * MB, rel=0.001),
    }
    assert sites(chapel, "inuse_space")["fill"] == 80 * MB


@pytest.mark.parametrize("metric", ["cpu", "alloc_space"])
def test_a_task_is_a_root_and_its_wrappers_are_folded(chapel, metric):
    shown = sites(chapel, metric, "--focus", "coforall_fn", column="cum")
    assert shown["coforall_fn"] == max(shown.values())
    assert not [name for name in shown if "wrap" in name or name in ("[truncated]", "main")]


def test_the_schedulers_spinning_is_its_own_category(chapel):
    spinning = sites(chapel, "cpu", "--tag", "category=spin", column="cum")
    assert spinning["qt_scheduler_get_thread"] == approx(0.2e9, rel=0.3)
    assert "coforall_fn" not in spinning
