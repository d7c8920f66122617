"""Chapel support, on a C program that stands in for the compiler's output and its runtime."""

import pytest
from heap_support import prefixed_jemalloc, sites
from pytest import approx

MB = 1_000_000
UNIT = 0.04
BUILDS = {"c": [], "llvm": ["-DLLVM"], "no-lines": ["-g0"]}


@pytest.fixture(scope="module")
def build(module_box):
    jemalloc = prefixed_jemalloc(module_box, "chpl_je_")
    return lambda name, *flags: module_box.compile(
        "chapel_stand_in.c", jemalloc, "-lm", *flags, name=name
    )


@pytest.fixture(scope="module", params=BUILDS)
def chapel(module_box, build, request):
    module_box.record(build("solver", *BUILDS[request.param]), UNIT, flags=["--heap", "--wall"])
    module_box.has_lines = request.param != "no-lines"
    return module_box


def units(box, *filters, column="flat"):
    times = sites(box, "cpu", "--no-inlines", *filters, column=column)
    return {name: value / 1e9 / UNIT for name, value in times.items()}


def about(count):
    return approx(count, abs=0.3 * count**0.5)


def test_names_are_as_written_and_the_runtime_is_folded(chapel):
    own = units(chapel, "--tag=category=user")
    for name in ("+", "<=", "init=", "on_fn", "main", "solver (top level)"):
        assert own[name] == about(1), name
    in_tasks = units(chapel, "--focus=^chapel_wrapper$", "--hide=^\\[", column="cum")
    assert not [name for name in in_tasks if "wrap" in name or "chpl" in name or "qio" in name]
    assert units(chapel, "--tag=category=runtime")["main"] == about(1)


def test_allocations_belong_to_the_chapel_code_that_made_them(chapel):
    allocated = sites(chapel, "alloc_space", "--focus=^chapel_wrapper$")
    assert allocated == {"fill": approx(750 * MB, rel=0.12), "grow": approx(70 * MB, rel=0.001)}
    assert sites(chapel, "inuse_space")["grow"] == 40 * MB
    rows = chapel.table("top", "--metric=alloc_space")
    overloads = {int(r["line"]): int(r["flat"]) // MB for r in rows if r["name"] == "grow"}
    assert overloads == ({20: 50, 30: 20} if chapel.has_lines else {0: 70})


def test_a_task_is_a_root(chapel):
    flags = ["--format=folded", "--metric=cpu", "--focus=^chapel_wrapper$"]
    stacks = chapel.auger("export", *flags).stdout.splitlines()
    roots = {stack.rsplit(" ", 1)[0].split(";")[0] for stack in stacks}
    assert roots == {"coforall_fn", "main", "solver (top level)"}


def test_communication_is_a_category_and_polling_a_detail(chapel):
    assert units(chapel, "--tag=category=communication")["coforall_fn"] == about(2)
    assert sum(units(chapel, "--tag=category=communication").values()) == about(3)
    assert units(chapel, "--tag=detail=poll", column="cum")["comm_task_wrapper"] == about(1)


def test_a_thread_with_no_task_spins_and_then_is_idle(chapel):
    spinning = units(chapel, "--tag=category=spin", column="cum")
    assert spinning["qt_scheduler_get_thread"] == about(3)
    assert "coforall_fn" not in spinning
    idle = sites(chapel, "wall", "--tag=category=idle", column="cum")
    assert idle["qt_scheduler_get_thread"] > UNIT * 1e9
    assert "chpl_task_callMain" in sites(chapel, "wall", "--tag=category=wait:task", column="cum")
    assert sum(sites(chapel, "wall", "--tag=category=wait:lock").values()) < max(idle.values()) / 10


def test_other_programs_may_have_the_runtimes_prefixes(box):
    source = '#include "burn.h"\nSEPARATE void qio_channel_write(void) { burn_seconds(0.05); }\n'
    box.record(box.compile(box.write("qemu.c", source + "int main() { qio_channel_write(); }")))
    assert "qio_channel_write" in box.top("--tag=category=user")


# The locales get the launcher's environment, and the wrapper is pasted into a shell's command.
WRAPPING = """#!/bin/sh
# CHPL_LAUNCHER: gasnetrun_ibv
for locale in 0 1 2; do
    (cd / && STAND_IN_LOCALE=$locale %s sh -c "$CHPL_LAUNCHER_REAL_WRAPPER $OLDPWD/app_real $*") &
done
wait
exit 7
"""
FORKING = """#!/bin/sh
# CHPL_LAUNCHER: smp
test -z "$CHPL_LAUNCHER_REAL_WRAPPER" && STAND_IN_FORKS=2 ./app_real "$@"
exit 7
"""


@pytest.fixture(scope="module")
def cluster(module_box, build):
    build("app_real")
    return module_box


def launch(box, script, *flags, locales=3, status=7):
    box.write("app", script).chmod(0o755)
    return box.record("./app", "-nl", locales, 0.01, flags=flags, status=status).stderr


@pytest.mark.parametrize(
    ("script", "files"),
    [
        (WRAPPING % "", ["rank-0", "rank-1", "rank-2"]),
        (WRAPPING % "SLURM_PROCID=$locale SLURM_NTASKS=3", ["rank-0", "rank-1", "rank-2"]),
        (FORKING, ["locales"]),
    ],
    ids=["ssh", "slurm", "smp"],
)
def test_each_locale_is_a_rank(cluster, script, files):
    cluster.run("rm", "-rf", "run")
    # At a high rate, three locales' threads are a crowd for one recorder, which then warns.
    launch(cluster, script, "--locales", "-o", "run", "--rate=700")
    assert sorted(path.name for path in cluster.dir.glob("run/[!.]*")) == [
        f"{f}.pb.gz" for f in files
    ]
    own = ["run", "--no-inlines", "--tag=category=user"]
    mains = [cluster.top(*own, f"--tag=rank={rank}").get("main", 0) for rank in range(3)]
    assert mains == approx([0.01e9, 0.2e9, 0.01e9], abs=0.03e9)
    assert cluster.top(*own, "--tag=rank=1", "--metric=samples")["main"] == approx(140, rel=0.2)
    assert cluster.auger("ranks", "run").stderr == ""


def test_a_missing_locale_is_named(cluster):
    launch(cluster, WRAPPING % "", "--locales", locales="2x2")
    assert "Rank 3 of 4 is missing" in cluster.auger("ranks", "profile").stderr


def test_mistakes_with_locales_are_explained(cluster):
    script = "#!/bin/sh\n# CHPL_LAUNCHER: slurm-srun\nexit 7\n"
    assert "--locales records that" in launch(cluster, script, "-o", "launcher.pb.gz")
    assert "a plainer one" in launch(cluster, script, "--locales", "-o", "a b", status=125)
    assert "names a folder" in launch(cluster, script, "--locales", "-o", "a.pb.gz", status=125)
    assert "true_real is missing" in cluster.record("true", flags=["--locales"], status=125).stderr
