"""`auger ranks` compares only those that share the work."""

import pytest
from made_profiles import MS, made_profile

WORK = "clone;worker|/a.c|1|2;solve|/a.c|5|6"


def thread(tid, stack, ms, category="user", pid=1):
    labels = {"pid": pid, "tid": tid, "process": f"p{pid}", "thread": f"t{tid}"}
    return stack, ms * MS, {**labels, "category": category}


OTHERS = [
    thread(1, "main|/a.c|9|10;read_input|/a.c|20|21", 900),
    thread(7, "clone;logger|/a.c|30|31", 200),
    thread(8, "clone;mark", 300, "gc"),
    thread(9, "_dl_start", 1, pid=9),
]


def judge(box, samples, *arguments, **options):
    box.write("profile.pb.gz", made_profile(samples, **options))
    report = box.json("ranks", *arguments)
    total = next(row for row in report["rows"] if row["kind"] == "total")
    peers = {row["name"]: row["compared"] // MS for row in report["rows"] if row["peer"]}
    verdict = box.auger("ranks", *arguments).stdout.splitlines()[0]
    assert verdict.startswith("Balanced") == report["balanced"]
    return peers, total["saving"] // MS, verdict


def test_helpers_and_serial_work_do_not_spoil_a_balanced_loop(box):
    loop = [
        thread(1, "main|/a.c|9|11;solve|/a.c|5|6", 500),
        thread(2, WORK, 496),
        thread(2, f"{WORK};infer", 400, "compile"),
    ]
    peers, saving, verdict = judge(box, loop + OTHERS)
    assert (peers, saving) == ({"t1": 500, "t2": 496}, 2)
    assert verdict.startswith("Balanced: thread t1")


@pytest.mark.parametrize(
    ("starved", "compared"),
    [
        (thread(3, WORK, 10), 10),
        (thread(3, "clone;worker|/a.c|1|3;other_part|/a.c|40|41", 100), 100),
        (thread(3, "clone;barrier", 980, "spin"), 0),
    ],
)
def test_a_starved_worker_is_a_peer(box, starved, compared):
    peers, saving, verdict = judge(box, [thread(2, WORK, 1000), starved, *OTHERS])
    assert (peers, saving) == ({"t2": 1000, "t3": compared}, (1000 - compared) // 2)
    assert verdict.startswith("Slowest: thread t2")
    assert judge(box, [thread(2, WORK, 1000), starved], "--focus=solve")[0].keys() == peers.keys()


def test_a_library_called_from_elsewhere_is_not_shared_work(box):
    library = ";exp|/usr/lib/exp.c|1|2"
    serial = thread(1, "main|/a.c|9|10;read_input|/a.c|20|21" + library, 900)
    loop = [thread(tid, WORK + library, 500) for tid in (2, 3)]
    assert judge(box, [serial, *loop])[:2] == ({"t2": 500, "t3": 500}, 0)


@pytest.mark.parametrize("tids", [(1, 2), (2, 3)])
def test_a_serial_call_of_what_the_tasks_call_is_not_shared_work(box, tids):
    serial = thread(1, "top-level scope|/a.jl|9|9;burn|/a.jl|1|2", 300)
    loop = [thread(tid, "body|/a.jl|5|6;burn|/a.jl|1|2", 500) for tid in tids]
    assert judge(box, [serial, *loop])[:2] == ({f"t{tid}": 500 for tid in tids}, 0)


def test_a_stray_sample_does_not_define_the_shared_work(box):
    spinner = [thread(2, "clone;barrier", 200, "spin"), thread(2, "clone;wake", 2)]
    assert judge(box, [thread(1, WORK, 200), *spinner])[:2] == ({"t1": 200, "t2": 2}, 99)


def test_a_launcher_is_no_peer_of_its_children(box):
    children = [thread(pid, WORK, 100 * pid, pid=pid) for pid in (2, 4)]
    assert judge(box, children + OTHERS)[:2] == ({"p2": 200, "p4": 400}, 100)


def test_without_peers_nothing_is_promised(box):
    peers, saving, verdict = judge(box, OTHERS, "--by=thread")
    assert (peers, saving) == ({"t1": 900}, 0)
    assert "nothing to compare" in verdict


def test_bytes_are_not_spoken_of_as_time(box):
    judge(box, [thread(2, WORK, 30), thread(3, WORK, 10)], metric=("alloc_space", "bytes"))
    text = box.auger("ranks").stdout
    assert text.startswith("Largest: thread t2 has 28.6 MiB")
    assert not [word for word in ("lowest", "comput", "sav", "idle") if word in text]


@pytest.mark.slow
def test_a_balanced_loop_of_julia_threads(box, julia):
    box.record(julia, "-t2", box.copy("even_threads.jl"))
    report = box.json("ranks")
    assert (report["by"], report["peers"], report["balanced"]) == ("thread", 2, True), report
    compared = [row["compared"] / 1e9 for row in report["rows"] if row["peer"]]
    assert compared == pytest.approx([0.4, 0.4], rel=0.2)
