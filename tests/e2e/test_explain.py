"""`auger explain` as a command and a gate, and its rules on profiles of exactly known content."""

import json
import random
import shlex

import pytest
from made_profiles import MS, made_profile

CODES = [
    "dynamic-dispatch",
    "compilation",
    "garbage",
    "lock-contention",
    "gc-stall",
    "deadlock",
    "bottleneck-stage",
    "serial-section",
    "imbalance",
    "oversubscription",
    "communication",
    "page-faults",
    "system-calls",
    "scalar-loop",
]
FIELDS = {"code", "file", "line", "function", "value", "unit", "share", "text", "advice", "command"}
SOLVE, BUILD = "solve|/home/me/a.jl|1|3", "build|/home/me/a.jl|10|12"
BASE = "map|/opt/julia/share/julia/base/array.jl|100|101"


def sample(stack, ms, category="user", **labels):
    return stack, ms * MS, {"category": category, "pid": 7, "tid": 7, **labels}


SAMPLES = [
    sample(f"{SOLVE};{BASE}", 300, "dispatch", callee="+"),
    sample(f"{SOLVE};{BASE}", 200, "runtime", detail="alloc"),
    sample(f"{BUILD};write;[kernel]", 700, "kernel", detail="syscall"),
    sample(BUILD, 800),
]


@pytest.fixture
def mixed(box):
    box.write("profile.pb.gz", made_profile(SAMPLES))
    return box


def found(box, samples, *options):
    box.write("profile.pb.gz", made_profile(samples))
    findings = box.json("explain", *options)["findings"]
    return [(each["code"], each["line"], each["value"] // MS) for each in findings]


def test_findings_are_on_the_users_lines_costliest_first(mixed):
    answer = mixed.json("explain")
    calls, dispatch = answer["findings"]
    assert calls.keys() >= FIELDS
    assert [calls[key] for key in ("code", "function", "line", "value", "unit", "share")] == [
        *("system-calls", "build", 12, 700 * MS, "nanoseconds", 0.35)
    ]
    assert "write" in calls["text"]
    assert (dispatch["file"], dispatch["line"], dispatch["value"]) == ("/home/me/a.jl", 3, 500 * MS)
    assert dispatch["evidence"] == {"kind": "source", "metric": "cpu", "by": None}
    remedies = {each["code"]: each["remedy"] for each in answer["unchecked"]}
    assert "--heap" in remedies["leak"] and "--wall" in remedies["deadlock"]
    text = mixed.auger("explain").stdout
    assert text.startswith("1. system-calls at a.jl:12 in build: 700 ms, 35% of CPU time\n")
    assert "   See: auger list '^solve$'\n" in text and "record with --wall" in text
    assert "1 of 2 findings" in mixed.auger("explain", "--limit", "1").stdout


def test_shares_and_commands_follow_the_filters(mixed):
    (finding,) = mixed.json("explain", "--focus", "solve|it's", "profile.pb.gz")["findings"]
    assert finding["share"] == 1
    assert shlex.split(finding["command"]) == [
        *("auger", "list", "^solve$", "--focus=solve|it's", "profile.pb.gz")
    ]


def test_a_name_stays_text_in_the_report_and_its_command(box):
    name = "f(x)'$(touch made)`touch made`\x1b[2J\n"
    box.write("profile.pb.gz", made_profile([sample(f"{name}|/me/a.jl|1|2", 500, "dispatch")]))
    assert "\x1b" not in box.auger("explain").stdout
    (finding,) = box.json("explain")["findings"]
    assert "500 ms" in box.run("sh", "-c", finding["command"]).stdout.replace("0.50 s", "500 ms")
    assert not (box.dir / "made").exists()


def test_allocation_is_boxing_only_beside_enough_dispatch(box):
    allocating = sample(SOLVE, 900, "runtime", detail="alloc")
    assert found(box, [sample(SOLVE, 300, "dispatch"), allocating]) == [
        ("dynamic-dispatch", 3, 1200)
    ]
    assert found(box, [sample(SOLVE, 20, "dispatch"), allocating]) == [("garbage", 3, 900)]


def test_a_collection_is_charged_to_the_line_that_allocates(box):
    samples = [
        sample(f"{BUILD};malloc", 100, "runtime", detail="alloc"),
        sample(SOLVE, 1000),
        sample(SOLVE, 900, "gc", tid=8),
    ]
    assert found(box, samples) == [("garbage", 12, 1000)]


def test_garbage_is_on_the_line_that_allocates_and_not_on_the_one_that_frees(box):
    frees = sample("build|/home/me/a.jl|10|15;free", 400)
    assert found(box, [sample(f"{BUILD};malloc", 100), frees]) == [("garbage", 12, 500)]
    assert found(box, [frees]) == [("garbage", 15, 400)]
    assert "This code frees memory" in box.auger("explain").stdout


def test_a_default_constructors_garbage_is_its_callers(box):
    def line(constructor):
        return found(box, [sample(f"{SOLVE};{constructor};malloc", 500)])[0][1]

    assert line("Node|/home/me/a.jl|20|20") == 3
    assert line("Model|/home/me/a.jl|20|24") == 24
    formula = sample(f"{SOLVE};F|/home/me/a.jl|20|20", 500, "dispatch")
    assert found(box, [formula]) == [("dynamic-dispatch", 20, 500)]


def test_compiling_is_a_finding_only_beyond_what_any_run_has(box):
    start_up = sample(BASE, 5000, "compile")
    assert found(box, [start_up, sample(SOLVE, 700, "compile", compiling="f(::Int64)")]) == []
    assert found(box, [sample(SOLVE, 1500, "compile")]) == [("compilation", 3, 1500)]
    types = [sample(SOLVE, 30, "compile", compiling=f"f(::Val{{{n}}})") for n in range(12)]
    assert found(box, types) == [("compilation", 3, 360)]
    assert "f for at least 12 sets" in box.auger("explain").stdout
    assert found(box, [sample(SOLVE, 1500, "runtime", package="Plots")]) == [
        ("compilation", 3, 1500)
    ]
    assert "loading Plots" in box.auger("explain").stdout


def test_a_packages_costs_get_advice_that_its_caller_can_follow(box):
    def advice(callee, *cause, **labels):
        found(box, [sample(f"{SOLVE};{callee}", 500, *cause, **labels)])
        (finding,) = box.json("explain")["findings"]
        assert finding["line"] == 3
        return finding["advice"]

    standard = "parse|/opt/julia/share/julia/stdlib/v1.12/TOML/src/TOML.jl|1|2"
    installed = "read|/home/me/.julia/packages/CSV/aB3dE/src/CSV.jl|1|2"
    for package in standard, f"{installed};{BASE}":
        assert "package's own" in advice(package, "dispatch")
        assert "package's own" in advice(package, "runtime", detail="alloc")
    assert "untyped globals" in advice(BASE, "dispatch")
    assert "@views" in advice(f"{installed};{SOLVE}", "runtime", detail="alloc")


def test_entering_and_leaving_the_kernel_is_part_of_a_system_call(box):
    kernel = sample(f"{BUILD};write;[kernel]", 200, "kernel", detail="syscall")
    rest = sample(BUILD, 650)
    assert found(box, [kernel, rest, sample(f"{BUILD};memcpy", 150)]) == []
    assert found(box, [kernel, rest, sample(f"{BUILD};write", 150)]) == [("system-calls", 12, 350)]
    stray = sample(f"{BUILD};[kernel]", 10, "kernel", detail="syscall")
    assert found(box, [stray, rest]) == []


def test_a_busy_machine_makes_no_lock_contention(box):
    def codes(no_cpu_ms):
        samples = [
            sample(BUILD, 500),
            sample(f"{BUILD};pthread_mutex_lock", 500, "wait:lock", tid=8),
            sample(BUILD, no_cpu_ms, "wait:cpu"),
        ]
        box.write("profile.pb.gz", made_profile(samples, with_wall=True))
        return [finding["code"] for finding in box.json("explain")["findings"]]

    assert codes(1) == ["lock-contention"]
    assert codes(7000) == []


def test_fail_on(mixed):
    assert (
        "system-calls"
        in mixed.auger("explain", "--fail-on", "garbage,system-calls", status=1).stderr
    )
    mixed.auger("explain", "--fail-on", "dynamic-dispatch", "--limit", "1", status=1)
    mixed.auger("explain", "--fail-on", "garbage", "--fail-on", "page-faults")
    mixed.auger("explain", "--fail-on", ",".join(CODES), "--focus", "solve", status=1)
    mixed.auger("explain", "--fail-on", ",".join(CODES), "--tag", "category=user")
    for wrong in "garbage,garbge", "", "garbage,":
        said = mixed.auger("explain", "--fail-on", wrong, status=2).stderr
        assert all(code in said for code in CODES)


def test_a_gate_with_nothing_to_judge_fails(mixed):
    assert "--wall" in mixed.auger("explain", "--fail-on", "gc-stall", status=1).stderr
    assert "--wall" in mixed.auger("explain", "--fail-on", "gc-stall,garbage").stderr
    said = mixed.auger("explain", "--fail-on", "garbage", "--focus", "absent", status=1)
    assert "no sample" in said.stderr and "nothing stands out" not in said.stdout
    mixed.write("crashed.pb.gz", made_profile(SAMPLES, facts={"exit_status": "139"}))
    assert "139" in mixed.auger("explain", "--fail-on", "garbage", "crashed.pb.gz", status=1).stderr


def test_what_it_cannot_honour_is_refused(mixed):
    for options in ["--format", "csv"], ["--metric", "cpu"], ["--by", "thread"]:
        mixed.auger("explain", *options, status=2)
    assert "elsewhere" in mixed.auger("explain", "--mine=elsewhere", status=1).stderr


def test_another_tools_profile_is_not_called_sound(box):
    said = box.auger("explain", box.write("stacks.folded", "main;solve 3\n")).stdout
    assert "nothing stands out" not in said and "auger record" in said


@pytest.mark.parametrize("seed", range(8))
def test_findings_are_sorted_and_no_cost_is_told_twice(box, seed):
    chance = random.Random(seed)
    kinds = [("user", ""), ("dispatch", ""), ("gc", ""), ("runtime", "alloc"), ("compile", "")]
    kinds += [("kernel", "syscall"), ("kernel", "page-fault"), ("communication", ""), ("spin", "")]
    frames = [SOLVE, BUILD, BASE, "solve|/home/me/a.jl|1|4", "malloc", "munmap", "[spawned]"]
    samples = [
        sample(
            ";".join(chance.choices(frames, k=chance.randint(1, 4))),
            int(chance.paretovariate(0.7) * 20),
            category,
            detail=detail or "other",
            tid=chance.randint(7, 9),
        )
        for category, detail in chance.choices(kinds, k=30)
    ]
    box.write("profile.pb.gz", made_profile(samples))
    findings = json.loads(box.auger("explain", "--format", "json").stdout)["findings"]
    shares = [finding["share"] for finding in findings]
    assert shares == sorted(shares, reverse=True) and sum(shares) <= 1.00001
    assert all(finding["file"] == "/home/me/a.jl" for finding in findings)
