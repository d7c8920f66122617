"""`--event` on the counters of QEMU's PMU, where an instruction is one cycle."""

import re

import pytest
from aarch64 import succeeded
from harness import assert_share
from web_support import serving

pytestmark = pytest.mark.timeout(900)

STEPS = 200_000_000
# Eight names for the count of instructions, which is two more than the CPU has registers for.
CROWD = ["instructions", *("r" + "8".zfill(width) for width in range(1, 8))]
RANK = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=2"


def recording(name, events, steps=STEPS, cpus="0"):
    """QEMU counts what both CPUs do, so a count is exact only while all is on one of them."""
    record = f"auger record -o {name}.pb.gz --event {events}"
    return f"taskset -c {cpus} {record} -- ./events steps {steps}"


@pytest.fixture(scope="module")
def runs(guest):
    guest.compile("events.c")
    return guest.batch(
        {
            "pair": recording("pair", "cycles,instructions,faults"),
            "crowd": recording("crowd", ",".join(f"{name}:period=3000000" for name in CROWD)),
            "rank": f"{RANK} {recording('rank', 'instructions', STEPS // 10)}",
            "lacking": "auger record --event cycles,cache-misses -- echo ran",
            "listed": "auger doctor --events",
        }
    )


def rows(guest, name, metric, *options):
    table = guest.table("top", "--no-inlines", "--metric", metric, *options, f"{name}.pb.gz")
    return {row["name"]: row for row in table}


def count(guest, name, metric):
    return guest.json("top", "--metric", metric, f"{name}.pb.gz")["total"]


@pytest.mark.parametrize("event", ["cycles", "instructions"])
def test_a_round_loop_is_split_as_it_ran(guest, runs, event):
    succeeded(runs["pair"])
    found = rows(guest, "pair", event)
    whole = count(guest, "pair", event)
    # A step is a few instructions.
    assert whole / STEPS == pytest.approx(round(whole / STEPS), abs=0.05)
    tallies = guest.info("pair.pb.gz")["tallies"]
    assert_share(int(found["three"]["flat"]), whole, 0.75, tallies[f"samples:{event}"])
    assert int(found["main"]["cum"]) > 0.98 * whole
    assert tallies["truncated"] <= 0.005 * tallies["stacks"]


def test_cpu_time_is_still_sampled_and_has_the_ratios(guest, runs):
    assert "scaled" not in succeeded(runs["pair"]).stderr
    found = rows(guest, "pair", "cpu", "--cum")
    assert float(found["three"]["flat_percent"]) > 50
    assert float(found["main"]["ipc"]) == pytest.approx(1, abs=0.03)
    assert float(found["three"]["ipc"]) == pytest.approx(1, abs=0.2)
    hottest = max(guest.table("list", "^main$", "pair.pb.gz"), key=lambda line: int(line["cum"]))
    assert "three(" in hottest["text"]
    assert float(hottest["ipc"]) == pytest.approx(1, abs=0.2)


def test_the_web_ui_has_the_terminals_ratios(guest, runs):
    succeeded(runs["pair"])
    with serving(guest, "pair.pb.gz") as client:
        top = client.api("top", **{"no-inlines": 1})
    assert [ratio["metric"] for ratio in top["ratios"]] == ["cycles", "page-faults"]
    served = {row["frame"]["name"]: row for row in top["rows"]}
    ipc = float(rows(guest, "pair", "cpu")["three"]["ipc"])
    assert served["three"]["flat_ratios"][0] == pytest.approx(ipc, rel=0.001)
    assert served["main"]["flat_ratios"][0] is None
    assert served["main"]["cum_ratios"][0] == pytest.approx(1, abs=0.03)


def test_events_that_take_turns_are_scaled_and_marked(guest, runs):
    said = " ".join(succeeded(runs["crowd"]).stderr.split())
    assert said.count("so they took turns") == 1
    true = count(guest, "pair", "instructions")
    for event in CROWD:
        share = re.search(rf" {event} was counted for (\d+)% of the time", said)
        assert 60 <= int(share[1]) <= 90
        assert count(guest, "crowd", event) == pytest.approx(true, rel=0.08)
    assert "~" in guest.auger("top", "crowd.pb.gz").stdout


def test_a_rank_counts_on_its_threads_own_ring(guest, runs):
    succeeded(runs["rank"])
    (path,) = guest.dir.glob("rank*.pb.gz")
    by_rank = guest.top("--metric", "instructions", "--by", "rank", path)
    assert by_rank == {"1": pytest.approx(count(guest, "pair", "instructions") / 10, rel=0.05)}


def test_an_event_that_the_cpu_lacks_is_refused_with_those_that_it_has(runs):
    refusal = succeeded(runs["lacking"], 125)
    assert re.search(r"'cache-misses': .* takes cycles, instructions, ", refusal.stderr)
    assert refusal.stdout == ""
    assert succeeded(runs["listed"]).stdout.startswith("cycles\ninstructions\n")
