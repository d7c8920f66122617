"""What a file says of itself, as the views show it: findings, architecture, tallies and units."""

import json
import re

from harness import ROOT, need
from wire import message, strings

FACT, TALLY = 1003, 1004
NAMES = ["", "cpu", "nanoseconds", "f", "engine", "architecture", "riscv64", "stacks", "spliced"]


def recording(box, *extensions):
    """One sample in `f`, with extension fields whose strings are among NAMES."""
    index = NAMES.index
    content = message(
        (1000, 1),
        (1, message((1, index("cpu")), (2, index("nanoseconds")))),
        (2, message((1, 1), (2, 5))),
        (4, message((1, 1), (3, 0x1000), (4, message((1, 1))))),
        (5, message((1, 1), (2, index("f")))),
        *(
            (field, message((1, index(key)), (2, value if field == TALLY else index(value))))
            for field, key, value in [(FACT, "engine", "f"), *extensions]
        ),
        *strings(*NAMES[1:]),
    )
    return box.write("profile.pb.gz", content)


def test_info_has_findings_as_data(box):
    box.write("stacks", "main;f 1\n" * 30 + "?\n?\n")
    box.auger("merge", "-o", "saved.pb.gz", "stacks")
    info = box.json("info", "saved.pb.gz")
    text = 'stacks: skipped 2 lines, from line 31 on; expected "frame;frame COUNT".'
    assert info["warnings"] == [text]
    assert info["findings"] == [
        {
            "code": "lines-skipped",
            "severity": "warning",
            "subject": "stacks",
            "detail": '"frame;frame COUNT"',
            "amounts": [2, 31, 0],
            "text": text,
        }
    ]
    assert "architecture" not in info["facts"]


def test_an_old_recording_is_of_x86_64_and_has_no_count_of_splices(box):
    recording(box, (TALLY, "stacks", 8))
    info = box.json("info")
    assert info["facts"]["architecture"] == "x86_64"
    assert "spliced" not in info["tallies"]
    text = box.auger("info").stdout
    assert re.search(r"architecture +x86_64\n", text)
    assert "spliced" not in text


def test_spliced_stacks_show_beside_truncated_ones(box):
    recording(box, (TALLY, "spliced", 2), (TALLY, "stacks", 8))
    assert box.json("info")["tallies"]["spliced"] == 2
    assert re.search(r"truncated +0\n *spliced +2 \(25.00% of stacks\)", box.auger("info").stdout)


def test_a_profile_of_an_unknown_architecture_opens(box):
    recording(box, (FACT, "architecture", "riscv64"))
    assert box.top() == {"f": 5}
    assert box.info()["facts"]["architecture"] == "riscv64"


def test_the_web_page_knows_the_units_that_the_terminal_does(box):
    rows = re.findall(r"^ +\{ UNIT_.*", (ROOT / "src/query/units.c").read_text(), re.MULTILINE)
    units = [*re.findall(r'"(\w+)"', "".join(rows)), "KB", "cycles"]
    assert {"kb", "ms"} < set(units)
    metrics = [(1, message((1, i), (2, i))) for i in range(1, len(units) + 1)]
    sample = message(*[(2, 12)] * len(units))
    box.write("units", message(*metrics, (2, sample), *strings(*units)))
    table = box.auger("info", "units").stdout
    terminal = [re.search(rf"^ *(\d.*?) +{unit}( \(.*)?$", table, re.M)[1] for unit in units]
    script = (ROOT / "ui/format.js").read_text()
    script += f"console.log(JSON.stringify({json.dumps(units)}.map((unit) => amount(12, unit))));"
    page = json.loads(box.run(need("node"), "--input-type=module", input=script).stdout)
    # The page has a larger step for hours, and a Greek letter.
    assert [text.replace("µ", "u").replace("12.0 h", "43200 s") for text in page] == terminal


def test_the_web_page_rounds_as_the_terminal_does(box):
    values = [999, 1000, 1023, 9994, 9996, 99_960, 999_400, 999_700, 1_023_500, 999_700_000]
    cases = [(value, unit) for unit in ("bytes", "nanoseconds") for value in values]
    names = [f"m{i}" for i in range(len(cases))]
    texts = ["bytes", "nanoseconds", *names]
    metrics = [
        (1, message((1, i + 3), (2, texts.index(unit) + 1))) for i, (_, unit) in enumerate(cases)
    ]
    box.write(
        "values",
        message(*metrics, (2, message(*[(2, value) for value, _ in cases])), *strings(*texts)),
    )
    table = box.auger("info", "values").stdout
    terminal = [re.search(rf"^ *(\d.*?) +{name}( \(.*)?$", table, re.M)[1] for name in names]
    script = (ROOT / "ui/format.js").read_text()
    script += f"console.log(JSON.stringify({json.dumps(cases)}.map((c) => amount(...c))));"
    page = json.loads(box.run(need("node"), "--input-type=module", input=script).stdout)
    assert [text.replace("µ", "u") for text in page] == terminal
