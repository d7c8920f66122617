"""The web UI in real Chromium."""

from collections import Counter

import pytest
from harness import julia_path
from web_support import drive, serving

pytestmark = pytest.mark.slow
AWKWARD = '</script><b id="injected">var"#a\\"b"∇f'


def test_every_view_and_the_shared_page_agree_with_the_terminal(box):
    # Most of this run is compilation, which -O0 shortens. The workers inherit it.
    command = julia_path("1.10"), "-O0", box.copy("web_workers.jl").name
    box.record(*command, env={"JULIA_WORKER_TIMEOUT": "600"}, timeout=600)
    table, flat, cum = box.table("top", "--limit", "0"), Counter(), Counter()
    for row in table:
        flat[row["name"]] += int(row["flat"])
        cum[row["name"]] += int(row["cum"])
    # CSV puts a quote before a name that could be a formula, such as Julia's +.
    rows = {(r["name"].lstrip("'"), int(r["flat"]), int(r["cum"])) for r in table}
    box.auger("export", "--focus", "∇energy", "-o", "page.html")
    with serving(box) as client:
        page = drive("everyView", client.link, exported=(box.dir / "page.html").as_uri())
        zoomed = client.api("timeline", window=page["span"]["time"], count=200)
    assert zoomed["all"]["total"] < page["total"]
    assert zoomed["all"]["total"] == sum(
        t["total"] for t in zoomed["tracks"] if t["kind"] == "process"
    )
    assert page["total"] == sum(flat.values())
    assert len(page["top"]) == 200
    assert {tuple(row) for row in page["top"]} - rows == set()
    assert page["bottomUp"][1] == max(row[1] for row in rows)
    assert {"User code", "Compile", "GC"} <= set(page["legend"])
    assert page["matched"].endswith(f"{100 * cum['∇energy'] / page['total']:.1f}%")
    assert '</script><b id="injected">' in page["source"]
    assert page["callers"] == ["simulate"]
    assert page["command"].endswith("web_workers.jl")
    assert page["rank"]["track"] == ["rank=3"]
    assert page["rank"]["shown"] == sum(box.top("--tag", "rank=3").values())
    assert 0 < page["span"]["shown"] == sum(box.top("--time", page["span"]["time"]).values())
    assert page["process"]["shown"] == sum(box.top("--tag", page["process"]["track"]).values())

    shared = page["shared"]
    assert shared["offered"][0].startswith("∇energy · ")
    assert shared["matched"] == page["matched"]
    assert shared["top"] == [["∇energy", flat["∇energy"], cum["∇energy"]]]
    assert (shared["source"], shared["command"]) == (page["source"], page["command"])


def test_controls_keys_and_refresh_with_awkward_names(box):
    path = box.write("stacks.folded", f"main;{AWKWARD} 70\nmain;other 30\n")
    with serving(box, path) as client:
        page = drive("controls", client.link, path=str(path))
    assert (page["selected"], page["focused"]) == (AWKWARD, 70)
    assert "last good profile" in page["notice"] and "stacks.folded" in page["notice"]
    assert page["ignored"] == {"ignore": ["^other$"], "shown": 500}
    assert any(label.startswith("</script><b id=") for label in page["graph"])
    assert page["download"] == "profile.pb.gz"


def test_comparison(box):
    box.write("old", "main;grew 10\nmain;gone 30\nmain;same 5\n")
    box.write("new", "main;grew 60\nmain;same 5\n")
    with serving(box, "--base", "old", "new") as client:
        page = drive("table", client.link)
    assert page["top"][:3] == [["grew", 50, 50], ["gone", -30, -30], ["main", 0, 20]]
    assert {"More", "Less"} <= set(page["legend"])
