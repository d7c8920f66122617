"""The web UI in real Chromium and Firefox. One file, so that each browser starts once.

Firefox costs several times as much, so it takes the tests marked `firefox`: those that lean most on
a browser's events, canvas and layout. With ALL_IN_FIREFOX=1 it takes every test.
"""

import contextlib
import os
import re
import time

import pytest
from harness import julia_path
from made_profiles import MS, made_profile
from web_page import CHROMIUM, FIREFOX, browsing
from web_runs import AWKWARD, LONG_NAME, METRICS, made_run
from web_support import serving
from web_walk import walk

pytestmark = pytest.mark.slow
USER_COLOUR, GC_COLOUR = "#77aadd", "#ee8866"


def pytest_generate_tests(metafunc):
    in_both = os.environ.get("ALL_IN_FIREFOX") or metafunc.definition.get_closest_marker("firefox")
    browsers = [CHROMIUM, FIREFOX] if in_both else [CHROMIUM]
    metafunc.parametrize("page", browsers, indirect=True, scope="module")


@pytest.fixture(scope="module")
def page(request):
    with browsing(request.param) as opened:
        yield opened


@pytest.fixture(scope="module")
def run(module_box):
    """The link to made_run."""
    with serving(module_box, module_box.write("run", made_run())) as client:
        yield client.link


@pytest.fixture(scope="module")
def comparison(module_box):
    """The script was renamed and got two lines, and its closure takes 600 ms more."""
    module_box.write("old", made_run(metrics=METRICS[:1]))
    module_box.write("new", made_run("model2.jl", added=2, solving=300, first_pid=500))
    with serving(module_box, "--base", "old", "new") as client:
        yield client.link


@contextlib.contextmanager
def showing(page, box, *arguments, env=None, **state):
    with serving(box, *arguments, env=env) as client:
        try:
            page.open(client.link, **state)
            yield client
        finally:
            page.do("leave")


def shared(box, *arguments):
    box.auger("export", "-o", "page.html", *arguments)
    return (box.dir / "page.html").as_uri()


def by_name(rows):
    return {name: values for name, *values in rows}


# Search


def test_literal_text_wins_and_enter_keeps_what_it_matched(page, run):
    page.open(run)
    for text, ms in [
        ("[kernel]", 300),
        ("+", 300),
        ("*", 240),
        ("(anonymous namespace)::f", 270),
        ("julia", 330),
        ("^(step!|gc_)", 1350),
    ]:
        assert page.search(text).endswith(f"{100 * ms / 3101:.1f}%")
        page.press("Enter")
        assert page.shown() == ms * MS
        page.back()
        assert page.read("() => document.querySelector('.search input').value") == text


@pytest.mark.firefox
def test_timeline_paints_a_match_in_its_own_categories(page, run):
    page.open(run, search="closure")
    assert page.read("probe.solidColours", ".track.all canvas") == [USER_COLOUR]
    page.search("gc_")
    assert page.read("probe.solidColours", ".track.all canvas") == [GC_COLOUR]


@pytest.mark.parametrize("kind", ["served", "shared"])
def test_search_shows_its_match_in_every_view(page, run, module_box, kind):
    page.open(run if kind == "served" else shared(module_box, "run"), search="gc_coll")
    assert any(text.startswith("gc_") for text in page.frames())
    views = ["Top", "Call tree", "Bottom-up", "Source", "Ranks"]
    for view in views + ["Call graph"] * (kind == "served"):
        page.view(view)
        assert page.text(".matched-share") == "1 match · 150 ms · 4.8%"
        assert "gc_collect" in "".join(page.in_sight(".stage .matched")), view


@pytest.mark.firefox
def test_search_finds_a_line_and_ignores_spaces_around_it(page, run):
    page.open(run, granularity="lines")
    assert page.search("model.jl:2 ") == "1 match · 1.20 s · 38.7%"
    page.press("Enter")
    page.search("solve")
    page.back()
    assert page.read("() => document.querySelector('.search input').value") == "model.jl:2"


# Edit, record again, compare


def test_a_renamed_script_with_added_lines_has_one_changed_row(page, comparison):
    page.open(comparison, view="top")
    changed = [row for row in page.rows() if row[1]]
    assert changed == [["closure@model2.jl:7", 600 * MS, 600 * MS]]


def test_recording_over_the_file_keeps_source_and_process_and_offers_to_compare(page, box):
    with showing(page, box, box.write("run", made_run()), view="top"):
        page.click(".process .track-name", "rank 2")
        page.click(".top .name", "closure", count=2)
        assert page.rows(".lines .picked") == [["6", 200 * MS, 280 * MS]]
        assert page.texts(".compare") == []
        box.write("run", made_run(added=1, solving=300, first_pid=500))
        page.wait_until(lambda: page.shown() == 1300 * MS)
        assert page.rows(".lines .picked") == [["7", 400 * MS, 480 * MS]]
        page.click(".compare")
        assert page.text(".totals").startswith("1.10 s → 1.30 s")
        assert page.rows(".lines .picked") == [["6", 280 * MS, 200 * MS, 480 * MS]]


def test_normalize_scales_the_parts_too(page, comparison):
    page.open(comparison, view="summary", normalize="1")
    assert page.shown() == pytest.approx(3101 * MS, abs=100)
    processes = page.rows("[aria-label=Processes] .entry")
    assert sum(value for _, value in processes) == pytest.approx(3101 * MS, abs=100)
    page.view("Source")
    assert page.rows(".lines .picked")[0][-1] == pytest.approx(1240 * MS * 3101 / 3701, abs=100)


def test_a_comparison_offers_only_metrics_of_both(page, comparison):
    page.open(comparison)
    assert page.read("() => probe.all('[aria-label=Metric]')[0].textContent") == "cpu"
    assert page.text(".totals") == "3.10 s → 3.70 s cpu"


@pytest.mark.parametrize("kind", ["served", "shared"])
@pytest.mark.firefox
def test_a_comparison_has_every_view(page, comparison, module_box, kind):
    page.open(comparison if kind == "served" else shared(module_box, "--base", "old", "new"))
    closure, more = "closure@model2.jl:7", 600 * MS
    assert {"More", "Less"} <= set(page.texts(".flame .legend-item"))
    page.view("Top")
    assert page.rows()[0] == [closure, more, more]
    page.click(".top .name", closure)
    assert page.rows("[aria-label=Callers] .entry") == [["solve", more]]
    page.view("Call tree")
    assert by_name(page.rows())["solve"] == [more, 0]
    page.view("Bottom-up")
    assert by_name(page.rows())[closure] == [more]
    page.view("Source")
    assert page.texts(".lines .picked .gutter") == ["6", "8"]
    page.view("Ranks")
    assert [text[:4] for text in page.texts(".verdict")] == ["Old:", "New:"]
    assert page.rows(".ranks .selected")[1][-1] == 200 * MS


@pytest.mark.parametrize("base", [[], ["--normalize", "--base", "old"]], ids=["alone", "compared"])
def test_shared_page_works_out_the_servers_figures(page, comparison, module_box, base):
    def figures():
        seen = []
        for view in ["Top", "Call tree", "Bottom-up"]:
            page.view(view)
            page.click(".stage .name", "+")
            seen += [sorted(page.texts(".stage tbody tr")), page.text(".details .entry")]
        return seen

    arguments = [*base, "--hide=closure", "--by=category", "new"]
    with showing(page, module_box, *arguments):
        served = figures()
    page.open(shared(module_box, *arguments))
    assert figures() == served


def test_noise_is_marked_as_in_the_terminal(page, box):
    box.write("old", made_run())
    box.write("new", made_run(solving=104))
    box.write("worse", made_run(solving=300))
    for new, is_noise in [("new", True), ("worse", False)]:
        row = box.json("diff", "old", new)["rows"][0]
        assert row["noise"] == is_noise
        page.open(shared(box, "--base", "old", new), view="top")
        assert ("noise" in page.texts(".top tbody tr")[0]) == is_noise
        page.view("Bottom-up")
        assert ("noise" in "".join(page.texts(".tree [aria-level='1']"))) == is_noise


@pytest.fixture(scope="module")
def native(module_box):
    program = module_box.compile("web_phases.c")
    module_box.record(program, flags=["--no-sources", "-o", "native"], status=3)
    return "native"


def test_source_that_was_edited_since_has_a_warning(page, module_box, native):
    source = module_box.dir / "web_phases.c"
    for seconds, warns in [(-3600, False), (0, True)]:
        os.utime(source, (time.time() + seconds,) * 2)
        with showing(page, module_box, native, view="source", search="assemble"):
            assert ("may be on the wrong lines" in page.text(".lines .warning")) == warns


# The shared page


def test_shared_page_names_its_filters_and_their_time(page, run, module_box):
    page.open(shared(module_box, "--time", "0:400ms", "--focus", "step", "run"))
    assert page.texts(".chip .muted") == ["time", "focus"]
    assert page.text(".totals").endswith("cpu in 400 ms")
    assert page.shown() == 1200 * MS


def test_shared_page_has_your_source_among_many_hotter_functions(page, box):
    base = "/opt/julia/share/julia/base/array.jl"
    samples = [(f"f{i}|{base}|{i + 1}|{i + 1}", 100 * MS, {}) for i in range(80)]
    samples.append(("own|/home/a/own.jl|1|1", MS, {}))
    box.write("p", made_profile(samples, sources={"/home/a/own.jl": "own() = 42\n"}))
    page.open(shared(box, "p"), view="source", search="own")
    assert page.text(".lines .text") == "own() = 42"


# Figures and targets


def test_cores_busy_is_of_the_whole_run(page, run):
    page.open(run, view="summary", focus="step", relative_percentages="1")
    assert f"Cores busy, whole run{3101 / 1200:.2f}" in page.texts(".stat")


def test_time_with_units_has_its_duration_and_its_range(page, run):
    page.open(run, time="300ms:600ms")
    assert page.text(".totals").endswith("in 300 ms")
    assert page.text(".brush") == "300 ms"
    assert page.across(".brush", 0)[0] == pytest.approx(page.across(".axis", 0.25)[0], abs=12)


def test_double_click_opens_the_callee_that_was_clicked(page, run):
    page.open(run)
    page.click_frame("main")
    page.do("double-click", page.aim("[aria-label=Callees] .entry", "solve"))
    assert page.text(".lines th .name") == "solve"


def test_lines_and_files_open_their_own_source(page, run):
    page.open(run, granularity="lines")
    page.click_frame("main:12", keys=["Control"])
    assert page.texts(".lines .picked .gutter") == ["12"]
    page.view("Flame graph")
    page.choose("Show", "files")
    page.click_frame("model.jl", keys=["Control"])
    assert by_name(page.rows(".lines tbody tr"))["2"][:2] == [900 * MS, 1200 * MS]


def test_ranks_claim_no_saving_of_one_thread_or_of_bytes(page, run):
    page.open(run, view="ranks", tag="rank=2", across="thread")
    assert "save" not in page.text(".stage")
    page.click(".chip button")
    page.choose("Across", "rank")
    assert "rank 2 computes the most: 1.10 s" in page.text(".verdict")
    page.choose("Metric", "alloc_space")
    assert "rank 2 has the most: 48.0 MiB" in page.text(".verdict")
    assert "save" not in page.text(".verdict")


def test_axis_of_a_dozen_ranks_has_labels(page, box):
    samples = [("work", (50 + i) * MS, {"rank": str(i), "pid": i + 1}) for i in range(13)]
    with showing(page, box, box.write("p", made_profile(samples)), view="ranks"):
        labels = page.texts(".ranks .axis span")
    assert len(labels) >= 6 and labels[0] == "rank 0"


@pytest.mark.firefox
def test_keys_act_on_the_frame_that_they_reached(page, run):
    page.open(run)
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "ArrowRight", "ArrowLeft")
    assert page.selected() == "step!"
    page.press("Enter")
    zoom = page.state("zoom")
    page.load(page.link())
    page.press("Enter")
    assert zoom and page.state("zoom") == zoom
    page.press("f")
    assert page.shown() == 1200 * MS


@pytest.mark.firefox
def test_timeline_offers_no_drag_for_a_metric_without_times(page, run):
    page.open(run)
    ends = [page.across(".track.all canvas", share) for share in (0.1, 0.2)]
    page.do("drag", *ends, 2)
    assert page.shown() == pytest.approx(360 * MS, rel=0.05)
    page.choose("Metric", "inuse_space")
    page.do("drag", *ends, 2)
    assert (page.state("time"), page.shown(), page.texts(".failed")) == ([], 24 << 20, [])


def test_double_click_chooses_a_pause_or_a_region(page, run, module_box, native):
    page.open(run)
    page.do("double-click", page.across(".process canvas", 425 / 1200))
    assert page.state("time") == ["0.4:0.45"]
    assert page.texts("[aria-label=Categories] .name") == ["GC"]
    with showing(page, module_box, native) as client:
        page.do("double-click", dict(page.read("probe.painted", ".markers canvas"))["assembly"])
        start, end = map(float, page.state("time")[0].split(":"))
        (region,) = client.api("profile")["regions"]
    assert end - start == pytest.approx(region["total_ns"] / 1e9, abs=0.001)


# Reading and using


def test_long_paths_keep_their_ends(page, box):
    package = "github.com/an-organisation/a-long-project/internal/storage/engine/compaction"
    path = box.write("p", f"{package}.Merge;{package}.Flush 10\n")
    with showing(page, box, path, view="graph"):
        assert sorted(name[-6:] for name in page.texts(".node-name")) == [".Flush", ".Merge"]


@pytest.mark.firefox
def test_call_graph_follows_slow_drags_and_slipping_clicks_and_keeps_its_zoom(page, box):
    def camera():
        return page.read("() => probe.all('.graph-picture > g')[0].getAttribute('transform')")

    with showing(page, box, box.write("run", made_run()), view="graph"):
        x, y = page.aim(".node", "step!")
        page.do("drag", [x, y], [x + 2, y], 2)
        assert page.selected() == "step!"
        page.do("drag", [x, y], [x + 12, y], 12)
        assert page.aim(".node", "step!")[0] == pytest.approx(x + 12, abs=1)
        page.press("+")
        zoomed = camera()
        box.write("run", made_run(solving=110))
        page.wait_until(lambda: page.shown() == 3131 * MS)
        assert camera() == zoomed
        page.click(".tools button", "Fit")
        page.click(".node", "step!", keys=["Control"])
        assert page.text(".lines th .name") == "step!"


@pytest.mark.firefox
def test_keys_work_after_a_picker_a_heading_and_enter(page, run):
    page.open(run)
    page.choose("Show", "lines")
    page.press("2", "f")
    assert (page.state("granularity"), page.state("view")) == (["lines"], ["top"])
    page.click(".sorter", "Total")
    page.press("ArrowDown")
    assert page.texts(".top .selected .name") == [page.rows()[0][0]]
    page.press("Enter")
    (line,) = page.texts(".lines .picked .gutter")
    page.press("ArrowDown")
    assert page.texts(".lines .picked .gutter") == [str(int(line) + 1)]


def test_ignore_leaves_nothing_stale_and_regrouping_keeps_the_zoom(page, run):
    page.open(run)
    page.click_frame("solve")
    for picker, value in [("Group by", "rank"), ("Show", "lines")]:
        page.choose(picker, value)
        assert page.selected() == "solve"
        assert page.state("zoom") and not any("step!" in text for text in page.frames())
    page.do("hover", page.frames()["solve:5"])
    assert page.texts(".tooltip-title") == ["solve"]
    page.press("x")
    assert page.texts(".tooltip, .flame-hover") == []


def test_a_selection_is_revealed_and_a_new_order_starts_at_the_top(page, box):
    stacks = "".join(f"main;part{i // 20};f{i} {1000 - i}\n" for i in range(260))
    with showing(page, box, box.write("p", stacks), view="top", search="f250"):
        page.click(".top .name", "f250")
        page.press("Escape")
        for view in ["Call tree", "Bottom-up", "Top"]:
            page.view(view)
            assert page.in_sight(".stage .selected .name") == ["f250"], view
        page.click(".sorter", "Total")
        assert page.in_sight(".top .name")[0] == "main"


@pytest.mark.firefox
def test_types_waits_and_long_names_can_be_read(page, run):
    page.open(run, view="lists", metric="wall")
    types = page.rows("[aria-label='Allocated types'] .entry")
    assert types == [["Vector{Float64}", 72 << 20], ["Box", 24 << 20]]
    page.view("Top")
    script = """() => probe.all("[data-category^=wait] .swatch")
        .map((swatch) => swatch.style.background.match(/\\d+/g).map(Number))"""
    colours = page.read(script)
    assert len(colours) == 5
    for i, one in enumerate(colours):
        for other in colours[:i]:
            assert max(abs(a - b) for a, b in zip(one, other, strict=True)) >= 35
    page.click(".top .grow", LONG_NAME)
    assert page.in_sight(".details .stat b") == ["330 ms", "330 ms"]


def test_tracks_are_ranks_in_order_without_a_brief_child(page, run):
    page.open(run, view="ranks")
    ranks = ["rank 0", "rank 1", "rank 2"]
    assert [text[:6] for text in page.texts(".process .name")] == ranks
    assert page.texts(".ranks .axis span") == ranks


def test_what_is_missing_is_explained_in_the_pages_terms(page, box):
    idle = [("work", 9 * MS, {"category": "user"}), ("nap", 9 * MS, {"category": "idle"})]
    path = box.write("p", made_profile(idle, metric=("wall", "nanoseconds")))
    with showing(page, box, path, env={"PATH": str(box.dir)}, view="graph"):
        assert "install graphviz" in page.text(".empty")
        box.write("dot", "#!/bin/sh\nexit 1\n").chmod(0o755)
        page.choose("Nodes", "50")
        assert "Graphviz" in page.text(".empty")
        assert "--" not in page.text(".notes")
        page.click(".notes button", "Idle")
        assert page.shown() == 18 * MS
        page.view("Source")
        assert "no source lines" in page.text(".lines") and "-g" not in page.text(".stage")
        assert "where the code of" in page.text(".instructions .pane-note")


@pytest.mark.firefox
def test_menu_refresh_and_download_with_an_awkward_name(page, box):
    with showing(page, box, box.write("stacks", f"main;{AWKWARD} 70\nmain;other 30\n")):
        page.click_frame(AWKWARD, button="right")
        page.click("[role=menuitem]", "Focus")
        assert page.shown() == 70
        box.write("stacks", b"\x1f\x8b\0\0\0")
        page.wait_until(lambda: "last good profile" in page.text(".notice"))
        assert page.download("Folded").read_text() == f"main;{AWKWARD} 70\n"


# Findings, toggles, causes, lists and memory, on a real recording

LAYER_HEIGHTS = """() =>
    probe.all('.memory-chart [data-part]').map((p) => [p.dataset.part, p.getBBox().height])"""


@pytest.fixture(scope="module")
def simulation(module_box):
    command = julia_path("1.10"), "-O1", module_box.copy("web_workers.jl").name, "4"
    module_box.record(*command, flags=["--wall", "--heap"])
    with serving(module_box, "--metric", "cpu") as client:
        yield {"served": client.link, "shared": shared(module_box, "--metric", "cpu")}


@pytest.mark.parametrize("kind", ["served", "shared"])
def test_julia_findings_toggles_causes_lists_and_memory(page, module_box, simulation, kind):
    box = module_box
    page.open(simulation[kind])
    findings = box.json("explain")["findings"]
    assert len(page.in_sight(".details .finding")) == min(len(findings), 3) > 0
    assert "Spawned, not called" in page.texts(".flame .legend-item")
    page.view("Findings")
    assert page.texts(".findings .finding-text") == [finding["text"] for finding in findings]
    page.click(".findings [data-code=leak]")
    assert "Main.HISTORY" in page.text(".finding-banner")

    page.view("Memory")
    memory = box.json("memory")
    (resident,) = page.read("() => probe.all('.memory b').map((b) => Number(b.dataset.value))")
    assert resident == memory["processes"][0]["peak"]["resident"]
    layers = dict(page.read(LAYER_HEIGHTS))
    assert {"gc_live", "malloc", "mapped_files"} <= set(layers)
    assert list(layers.values()) == sorted(layers.values(), reverse=True)  # none hides another
    (outline,) = page.read("() => probe.all('.memory .outline').map((p) => p.getBBox().height)")
    assert max(layers.values()) == pytest.approx(outline, rel=0.25)
    assert page.rows("[aria-label*=holders] tbody tr")[0][0] == "Main.HISTORY"
    page.click("[aria-label*=lines] .place")
    assert "push!(HISTORY" in page.text(".lines .picked")
    assert "Matrix{Float64}" in page.text(".lines .picked .types")
    assert "computing" in page.text(".lines .causes")
    assert "communication" not in page.text(".lines .causes")

    page.view("Lists")
    assert "simulate(::Int64)" in page.texts("[aria-label='Compiled methods'] .name")
    assert "Distributed" in page.texts("[aria-label='Loaded packages'] .name")
    assert "in simulate" in page.text("[aria-label^=Parked]")

    page.view("Top")
    page.press("Escape")
    flags = []
    for toggle, flag in [("Signatures", "signatures"), ("Spawners", "no-spawners"), ("My", "mine")]:
        page.click(".controls button", toggle)
        flags.append(f"--{flag}")
        table = box.json("top", "--metric", "cpu", "--limit", "0", *flags)["rows"]
        expected = [[row["name"], row["flat"], row["cum"]] for row in table]
        assert page.state(flag) == ["1"]
        assert [row for row in page.rows() if row not in expected] == []
        assert len(page.rows()) == min(len(expected), 200)
    page.view("Source")
    page.search("</script>")
    assert "add_sum" in page.texts(".lines .callees code")
    page.press("Escape")
    page.search("diffuse!")
    assert re.search(r"The loop .* loads \d+%", page.text(".loop"))
    assert bool(page.texts(".instructions .picked")) == (kind == "served")


def test_a_finding_leads_to_its_line_or_its_ranks(page, box):
    def sample(stack, ms, rank, category):
        who = {"pid": rank + 1, "tid": rank + 1, "rank": str(rank), "process": "julia"}
        return f"main|/a/m.jl|1|2;{stack}", ms * MS, {**who, "category": category}

    samples = [sample("work|/a/m.jl|4|5", 9000 if r == 3 else 2000, r, "user") for r in range(4)]
    samples += [sample("MPI_Barrier", 7000, rank, "communication") for rank in range(3)]
    samples += [sample("work|/a/m.jl|4|6", 2000, rank, "dispatch") for rank in range(4)]
    source = "function main()\n work()\nend\nfunction work()\n a()\n b()\nend\n"
    box.write("p", made_profile(samples, sources={"/a/m.jl": source}, starts=[0] * len(samples)))
    with showing(page, box, "p"):
        page.click("[data-code=dynamic-dispatch]")
        assert page.texts(".lines .picked .text") == [" b()"]
        page.click(".findings-pill")
        page.click(".stage [data-code=imbalance]")
        assert "rank 3 computes the most" in page.text(".verdict")


def test_a_finding_leads_to_its_time(page, box):
    def sample(stack, ms, tid):
        return stack, ms * MS, {"pid": 1, "tid": tid, "thread": f"t{tid}", "category": "user"}

    samples = [sample("main|/a/m.jl|1|2;[spawned];work|/a/m.jl|8|9", 1000, tid) for tid in (1, 2)]
    samples.append(sample("main|/a/m.jl|1|3;save|/a/m.jl|5|6", 3000, 1))
    with showing(page, box, box.write("p", made_profile(samples, starts=[0, 0, 1000]))):
        page.click("[data-code=serial-section]")
        assert (page.state("time"), page.shown(), page.selected()) == (["1:4"], 3000 * MS, "save")
        assert "works alone" in page.text(".finding-banner")


@pytest.mark.parametrize("subject", ["run", "comparison", "shared"])
def test_random_clicks_and_keys(page, run, comparison, module_box, subject):
    links = {"run": run, "comparison": comparison}
    walk(page, links.get(subject) or shared(module_box, "run"))
