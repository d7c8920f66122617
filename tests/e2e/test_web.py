"""The web UI's server, without a browser."""

import os
import random
import signal
import subprocess

import pytest
from harness import wait_for
from web_support import Client, serving

STACKS = "main;solve;step 60\nmain;solve 10\nmain;load;step 30\n"


def status_for_another_user(box, link):
    script = (
        "import http.client, sys; _, _, host, path = sys.argv[1].split('/', 3);"
        "c = http.client.HTTPConnection(host); c.request('GET', '/' + path);"
        "print(c.getresponse().status)"
    )
    return box.run("/usr/bin/python3", "-Ic", script, link, user=65533, cwd="/").stdout.strip()


@pytest.fixture(scope="module")
def client(module_box):
    with serving(module_box, module_box.write("stacks", STACKS)) as started:
        yield started


def test_token_and_host_guard_the_api(client):
    path = f"/api/top?token={client.token}"
    assert client.get("/api/top").status == 403
    assert client.get(f"/api/top?token={'0' * 32}").status == 403
    assert client.get("/launch/" + client.token).status == 403
    for host in ("localhost:1", "[::1]:9", "127.0.0.1"):
        assert client.get(path, {"Host": host}).status == 200
    for host in ("site.example", "localhost.example:80", "127.0.0.1.example", "[::1"):
        assert client.get(path, {"Host": host}).status == 403
    assert client.get(path, method="POST").status == 405
    assert client.get("/../stacks").status == 404
    assert "default-src 'none'" in client.get("/").getheader("Content-Security-Policy")


@pytest.mark.parametrize(
    ("route", "name", "value", "cause"),
    [
        ("top", "focus", "(", "--focus"),
        ("top", "focsu", "x", "focsu"),
        ("top", "sort", "size", "size"),
        ("flame", "width", "-1", "width"),
        ("flame", "metric", "joules", "joules"),
        ("timeline", "window", "5:1", "5:1"),
        ("download", "format", "doc", "doc"),
    ],
)
def test_bad_request_names_its_cause(client, route, name, value, cause):
    assert cause in client.api(route, status=400, **{name: value})["error"]


def test_neighbours_search_graph_and_download(client):
    step = client.api("top")["rows"][0]["frame"]
    callers = client.api("peek", function=step["key"])["callers"]
    assert [(c["frame"]["name"], c["value"]) for c in callers] == [("solve", 60), ("load", 30)]
    assert client.api("flame", search="SOLVE|step")["matched"] == 100
    assert client.api("flame", search="solve(")["matched"] == 0
    assert sorted(edge["value"] for edge in client.api("graph")["edges"]) == [30, 30, 60, 70]
    assert [row["value"] for row in client.api("tree")["rows"]] == [100, 70, 60, 30, 30]
    download = f"/api/download?token={client.token}&focus=load&format="
    assert client.get(download + "folded").body == b"main;load;step 30\n"
    assert b'"shown":30' in client.get(download + "html").body


@pytest.mark.parametrize("inverted", [0, 1])
def test_any_node_can_be_zoomed_to_and_answers_follow_the_width(box, inverted):
    chance = random.Random(5)
    lines = [";".join(chance.choices("abcdef", k=chance.randint(1, 9))) for _ in range(3000)]
    with serving(box, box.write("stacks", "".join(f"{line} 1\n" for line in lines))) as server:
        whole = server.api("flame", width=5000, inverted=inverted)["nodes"]
        assert len(server.api("flame", width=50)["nodes"]["id"]) < 100 < len(whole["id"])
        for node in chance.sample(range(1, len(whole["id"])), 25):
            zoomed = server.api("flame", zoom=whole["id"][node], width=2, inverted=inverted)[
                "nodes"
            ]
            assert zoomed["value"][zoomed["id"].index(whole["id"][node])] == whole["value"][node]


def test_replaced_file_is_followed_and_a_bad_one_is_not(box):
    with serving(box, box.write("stacks", STACKS)) as server:
        box.write("stacks", b"\x1f\x8b\0\0")
        wait_for(lambda: "stacks" in server.api("status")["notice"])
        assert server.flat()["step"] == 90
        box.write("stacks", "other 7\n")
        wait_for(lambda: server.flat() == {"other": 7})
        assert server.api("status")["notice"] == ""


def test_command_line(box):
    assert "profile.pb.gz" in box.auger("web", status=1).stderr
    box.write("stacks", STACKS)
    assert "joules" in box.auger("web", "--metric", "joules", "stacks", status=1).stderr
    browser = box.write("browser", '#!/bin/sh\necho "$1" >opened\n')
    browser.chmod(0o755)
    opened = box.dir / "opened"
    env = {"BROWSER": str(browser), "PATH": str(box.dir)}
    with serving(box, "--drop_frames", "a b", "--lines", "stacks", env=env) as first:
        assert first.link.endswith("&drop-frames=a%20b&granularity=lines")
        assert "install graphviz" in first.api("graph")["problem"]
        wait_for(lambda: opened.exists() and opened.read_text())
        launch = opened.read_text().strip().partition(f":{first.port}")[2]
        assert first.token not in launch
        if os.geteuid() == 0:
            assert status_for_another_user(box, opened.read_text().strip()) == "403"
        assert first.token in first.get(launch).getheader("Location")
        assert first.get(launch).status == 403
        with serving(box, "--port", first.port, "stacks") as second:
            assert second.port > first.port


def test_source_outside_the_known_roots_stays_unread(box):
    program = box.compile("web_phases.c", f"-fdebug-prefix-map={box.dir}={box.home}")
    (box.dir / "web_phases.c").rename(box.home / "web_phases.c")
    box.record(program, flags=["--no-sources"], status=3)
    for options, readable in (([], False), (["--source-path", box.home], True)):
        with serving(box, *options) as server:
            key = server.api("top", search="^assemble$")["rows"][0]["frame"]["key"]
            source = server.api("source", function=key, assembly=1)
        assert any(line["text"] for line in source["lines"]) == readable
        assert sum(i["cum"] for i in source["instructions"]) == source["row"]["cum"]


def test_record_web_shows_a_running_program_and_keeps_its_status(box):
    command = [
        box.program,
        "record",
        "--web",
        "--wall",
        "--heap",
        "--",
        box.compile("web_phases.c"),
        "wait",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with box.start(*command, text=True, **pipes) as recorder:
        try:
            server = Client(recorder.stderr.readline().split()[-1])
            wait_for(lambda: server.api("status")["generation"] and "assemble" in server.flat())
            assert server.api("profile")["unfinished"]
            recorder.stdin.close()
            assert any("until Ctrl-C" in line for line in recorder.stderr)
            wait_for(lambda: not server.api("profile")["unfinished"])
            timeline = server.api("timeline")
            total = server.api("summary")["shown"]
            assert server.api("timeline", metric="inuse_space")["metric"] == "cpu"
            assert server.api("ranks", across="thread")["members"]
        finally:
            recorder.send_signal(signal.SIGINT)
        assert (recorder.stdout.read(), recorder.wait()) == ("done\n", 3)
    series = {s["category"]: sum(s["values"]) for s in timeline["all"]["series"]}
    assert sum(series.values()) == total and series["wait:sleep"] > 0.1e9
    markers = {(m["name"], m["kind"]) for track in timeline["tracks"] for m in track["markers"]}
    assert markers == {("assembly", "region"), ("halfway", "instant")}
    peaks = {c["name"]: c["peak"] for track in timeline["tracks"] for c in track["curves"]}
    assert peaks["residual"] == 8 and peaks["rss"] > 0


def test_searching_a_comparison(box):
    box.write("old", "main;grew 10\nmain;gone 30\n")
    box.write("new", "main;grew;inner 60\nmain;same 5\n")
    with serving(box, "--base", "old", "new") as client:
        assert client.api("flame", search="grew")["matched"] == 60
        assert client.api("flame", search="gone", inverted=1)["matched"] == 0
        rows = client.api("top", search="gone")["rows"]
    assert [row["frame"]["name"] for row in rows if row["frame"]["matched"]] == ["gone"]
