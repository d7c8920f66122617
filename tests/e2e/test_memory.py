"""`auger memory` on native programs, and on profiles that know less."""

import pytest
from harness import ROOT
from heap_support import assert_accounted, kept
from pytest import approx
from web_support import serving

MIB = 1 << 20
# A tenth of the memory then has 300 samples.
HEAP = ["--heap=32768"]


@pytest.fixture(scope="module")
def taker(module_box):
    return module_box.compile("memory.c", "-fno-optimize-sibling-calls")


def record(box, name, *command, flags=HEAP, **options):
    box.record(*command, flags=[*flags, "-o", name], **options)
    return box.json("memory", "--hide", "^filled$", name)


@pytest.fixture(scope="module")
def leak(module_box, taker):
    return record(module_box, "leak.pb.gz", taker, "leak")


def test_a_leak_is_malloc_in_use(leak):
    (process,) = leak["processes"]
    assert_accounted(process)
    assert process["end"]["parts"]["malloc"] == approx(120 * MIB, rel=0.1)
    assert process["end"]["parts"]["jit_code"] == 0


def test_the_parts_are_kept_over_time_and_only_the_memory_view_has_them(leak, module_box):
    with serving(module_box, "leak.pb.gz") as client:
        (process,) = client.api("memory")["processes"]
        assert "rss_part" not in str(client.api("timeline"))
    times, sizes = zip(*process["part_curves"]["malloc"], strict=True)
    assert 3 <= len(times) < 100 and list(times) == sorted(set(times))
    assert sizes[0] < 80 * MIB and sizes[-1] == process["end"]["parts"]["malloc"]
    assert process["part_curves"]["jit_code"] == []


def test_only_the_leak_grows_and_at_its_rate(leak):
    lines = kept(leak, "line")
    assert lines["fill_once"]["at_end"] == 20 * MIB
    assert lines["leak_steadily"]["at_end"] == approx(100 * MIB, rel=0.1)
    assert [name for name, row in lines.items() if row["bytes_per_second"]] == ["leak_steadily"]
    curve = leak["processes"][0]["curve"]
    start_ns, end_ns = (next(t for t, size in curve if size > m * MIB) for m in (30, 110))
    resident_rate = 80 * MIB / (end_ns - start_ns) * 1e9
    # The two rates are of different stretches, and a busy machine stalls some.
    assert resident_rate / 2.5 < lines["leak_steadily"]["bytes_per_second"] < resident_rate * 2.5


def test_text_and_csv_say_what_json_does(leak, module_box):
    rows = module_box.table("memory", "leak.pb.gz")
    parts = {row["name"]: int(row["at_end"]) for row in rows if row["kind"] == "part"}
    assert parts == leak["processes"][0]["end"]["parts"]
    text = module_box.auger("memory", "leak.pb.gz").stdout
    assert "malloc in use" in text and "unexplained" in text and "memory.c:" in text
    assert "Julia" not in text
    refused = module_box.auger("memory", "--metric", "cpu", "leak.pb.gz", status=2)
    assert "--metric does not apply" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "expected"),
    [("map", {"anonymous": 100}), ("fragment", {"malloc": 10, "malloc_overhead": 90})],
)
def test_memory_that_no_block_holds_has_its_part(module_box, taker, way, expected):
    (process,) = record(module_box, f"{way}.pb.gz", taker, way)["processes"]
    assert_accounted(process)
    found = {part: process["end"]["parts"][part] / MIB for part in expected}
    assert found == approx(expected, abs=4)


@pytest.mark.slow
def test_the_peak_has_the_parts_from_before_the_data_was_freed(module_box, taker):
    (process,) = record(module_box, "freed.pb.gz", taker, "tear-down")["processes"]
    assert_accounted(process)
    assert process["peak"]["parts"]["malloc"] == approx(100 * MIB, rel=0.1)
    assert process["end"]["parts"]["malloc_overhead"] == approx(100 * MIB, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [HEAP, []], ids=["heap", "plain"])
def test_shared_pages_count_once(module_box, taker, flags):
    report = record(module_box, "share.pb.gz", taker, "share", flags=flags)
    peaks = [process["peak"]["resident"] for process in report["processes"]]
    assert peaks == approx([100 * MIB] * 4, rel=0.1)
    assert report["tree_peak"]["resident"] == approx(100 * MIB, rel=0.1)
    # The C library's pages are shared with every other program too.
    assert report["tree_peak"]["resident"] >= max(peaks)
    if flags:
        assert report["tree_peak"]["parts"]["malloc"] == approx(100 * MIB, rel=0.1)
    else:
        assert any("--heap' would add" in note for note in report["notes"])
        assert report["processes"][0]["curve"]


@pytest.mark.slow
def test_a_run_that_dies_at_its_limit_has_an_answer(module_box, taker):
    command = ["sh", "-c", f"ulimit -v 120000; ulimit -c 0; exec {taker} endless"]
    report = record(module_box, "limit.pb.gz", *command, status=None)
    assert_accounted(report["processes"][0])
    assert 50 * MIB < kept(report, "line")["leak_steadily"]["at_end"] < 110 * MIB
    assert any("failed with status 134" in note for note in report["notes"])


@pytest.mark.slow
def test_what_is_let_go_at_the_end_is_a_leak_only_in_a_run_that_failed(module_box, taker):
    def explained(status):
        record(module_box, "let-go.pb.gz", taker, "let-go", status, status=status)
        answer = module_box.json("explain", "let-go.pb.gz")
        leaks = [each["value"] for each in answer["findings"] if each["code"] == "leak"]
        return leaks, any("grew steadily" in note for note in answer["notes"])

    assert explained(0) == ([], True)
    assert explained(1) == ([approx(100 * MIB, rel=0.1)], False)


@pytest.mark.parametrize(
    "option", ["--node-fraction=0.5", "--relative-percentages", "--type-frames", "--idle"]
)
def test_an_option_without_effect_gets_a_warning(leak, module_box, option):
    said = module_box.auger("memory", option, "leak.pb.gz").stderr
    assert f"{option.split('=')[0]} has no effect on 'auger memory'" in said


def test_an_old_profile_gives_what_it_has(box):
    old = box.copy(ROOT / "tests" / "data" / "version1.pb.gz")
    report = box.json("memory", old)
    total = sum(box.top("--metric", "inuse_space", old).values())
    assert sum(row["at_end"] for row in report["rows"] if row["kind"] == "line") == total
    assert {row["at_peak"] for row in report["rows"]} == {None}
    assert report["processes"] == [] and report["notes"]


def test_another_tools_profile_gives_what_it_has(box):
    dump = box.write(
        "dump.heap", "heap profile: 2: 300 [2: 300] @ heapprofile\n2: 300 [2: 300] @ 0x1234\n"
    )
    report = box.json("memory", dump)
    assert [row["at_end"] for row in report["rows"]] == [300]
    assert report["notes"] == ["This profile does not say how much memory was resident."]
