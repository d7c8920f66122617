"""--mine and the summary of a recording, on real programs."""

import re

import pytest
from harness import ROOT
from web_support import serving

SORTER = """\
#include <algorithm>
#include <cstdlib>
#include <vector>
int main() {
    std::vector<int> numbers(2000000);
    for (int &number : numbers) number = rand();
    std::sort(numbers.begin(), numbers.end());
    return numbers[0] > numbers[1];
}
"""


def by_line(box, *arguments, column="flat"):
    totals = {}
    for row in box.table("top", "--mine", "--lines", *arguments):
        totals[int(row["line"])] = totals.get(int(row["line"]), 0) + int(row[column])
    return totals


@pytest.fixture(scope="module")
def sorter(module_box):
    box = module_box
    box.summary = box.record(box.compile(box.write("sorter.cpp", SORTER))).stderr
    (box.dir / "sorter.cpp").unlink()
    (box.dir / "sorter").unlink()
    return box


def test_inlined_library_code_goes_to_the_line_that_called_it(sorter):
    lines = by_line(sorter)
    assert sum(lines.values()) == sorter.json("top")["total"]
    assert lines[7] >= sorter.json("top", "--focus", "^std::sort")["selected"] > lines[6] > 0
    assert set(sorter.top("--mine")) <= {"main", "[not mine]"}


def test_the_summary_leads_with_the_hottest_line_and_its_text(sorter):
    first = next(line for line in sorter.summary.splitlines() if re.match(r" *[\d.]+ m?s ", line))
    assert re.search(r"sorter\.cpp:7 .* std::sort\(numbers\.begin\(\), numbers\.end\(\)\);$", first)


def test_exports_and_web_routes_agree_with_top(sorter):
    expected = sorter.top("--mine")
    assert expected == sorter.top("--mine=sorter.cpp") == sorter.top("--mine=.")
    for name in ("mine.pb.gz", "mine.folded"):
        sorter.auger("export", "--mine", "-o", name)
        assert sorter.top(name) == expected
    with serving(sorter) as server:
        for value in ("1", "sorter.cpp"):
            rows = server.api("top", mine=value)["rows"]
            assert {row["frame"]["name"]: row["flat"] for row in rows} == expected


def test_it_says_when_nothing_is_mine(sorter):
    assert "--mine 'typo' matches no source file" in sorter.auger("top", "--mine=typo").stdout
    sorter.write("stacks", "main;solve 3\n")
    assert sorter.top("--mine", "stacks") == {"[not mine]": 3}
    assert "--mine=PATH says where" in sorter.auger("top", "--mine", "stacks").stdout


def test_rows_of_a_released_file_add_up(box):
    old = box.copy(ROOT / "tests" / "data" / "version1.pb.gz")
    assert sum(box.top("--mine", old).values()) == box.json("top", old)["selected"]


@pytest.mark.slow
def test_base_and_compilation_go_to_the_scripts_lines(box, julia):
    result = box.record(julia, box.copy("own_lines.jl"))
    sorting, compiling = (float(word) * 1e9 for word in result.stdout.split())
    lines = by_line(box)
    assert sum(lines.values()) == box.json("top")["total"]
    # Kernel time may have no stack, and a collection may run on other threads.
    assert 0.5 * sorting < lines[6] < 1.2 * sorting
    assert 0.7 * compiling < by_line(box, "--tag", "category=compile")[12] < 1.2 * compiling
    rows = {int(row["line"]): row for row in box.json("top", "--mine", "--lines")["rows"]}
    assert rows[12]["compilation"] > 0.5 * rows[12]["flat"]
    assert rows[6]["computing"] > 10 * rows[6]["compilation"]
    assert re.search(r"own_lines\.jl:12 +compilation", result.stderr)
    files = {row["file"] for row in box.table("top", "--mine")}
    assert files == {str(box.dir / "own_lines.jl"), ""}
    assert re.search(r"own_lines\.jl:6 .* sort\(numbers\)\n", result.stderr)
