"""Jobs under a real Slurm, on two nodes."""

import os

import pytest
from harness import wait_for
from heap_support import prefixed_jemalloc
from slurm import cluster_in

SECONDS_BY_RANK = {"0": 0.1, "1": 0.2, "2": 0.3, "3": 0.4}


@pytest.fixture(scope="module")
def cluster(module_box):
    module_box.compile("ranked.c")
    with cluster_in(module_box) as started:
        yield started


def start_endless_job(cluster, name):
    job = cluster.submit(f"srun auger record -o {name}/ -- ./ranked {name}", "-N2", "-n4", "-t60")
    wait_for(lambda: len(list(cluster.box.dir.glob(f"{name}.?"))) == 4)
    return job


@pytest.fixture(scope="module", autouse=True)
def overdue_job(cluster):
    """Slurm looks at the time limits twice a minute, so the other tests run meanwhile."""
    job = start_endless_job(cluster, "overdue")
    cluster.run("scontrol", "update", f"JobId={job}", "TimeLimit=1")
    cluster.run("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    return job


def solving(box, *arguments):
    by_rank = box.top("--by", "rank", "--focus", "^solve$", *arguments)
    return {rank: time / 1e9 for rank, time in by_rank.items()}


def assert_whole_job(box, folder):
    assert sorted(os.listdir(box.dir / folder)) == [f"rank-{rank}.pb.gz" for rank in range(4)]
    assert solving(box, folder) == pytest.approx(SECONDS_BY_RANK, abs=0.04)
    assert box.info(folder)["warnings"] == []


def assert_no_rank(box, file):
    assert box.top(file, column="cum")["solve"] > 0
    assert "no sample has the label 'rank'" in box.auger("top", "--by=rank", file, status=1).stderr


def test_srun(cluster):
    nodes = cluster.run("srun", "-N2", "-n4", "printenv", "SLURMD_NODENAME")
    assert set(nodes.split()) == {"one", "two"}
    cluster.run("srun", "-N2", "-n4", "auger", "record", "-o", "run/", "--", "./ranked")
    assert_whole_job(cluster.box, "run")


def test_a_batch_script_is_no_rank_and_its_steps_are(cluster):
    script = "auger record -o script.pb.gz -- ./ranked; srun auger record -o steps/ -- ./ranked"
    assert cluster.wait_for_end(cluster.submit(script, "-N2", "-n4")) == {"COMPLETED"}
    assert_no_rank(cluster.box, "script.pb.gz")
    assert_whole_job(cluster.box, "steps")


def test_an_interactive_shell_is_no_rank_and_its_steps_are(cluster):
    # Every task starts a shell, and those without the terminal end at once.
    script = """[ -t 0 ] || exit 0
        auger record -o shell.pb.gz -- ./ranked
        srun --overlap auger record -o inner/ -- ./ranked"""
    cluster.box.write("session", script)
    session = "srun -N2 -n4 --mpi=pmi2 --pty sh session"
    cluster.run("script", "-qec", session, "/dev/null")
    assert_no_rank(cluster.box, "shell.pb.gz")
    assert_whole_job(cluster.box, "inner")


def test_each_task_of_an_array_has_its_own_files(cluster):
    box = cluster.box
    script = """set -e
        auger record -- ./ranked
        auger top --format csv >top-$SLURM_ARRAY_TASK_ID.csv
        auger record -o named-%a.pb.gz -- true
        srun auger record -o array/ -- ./ranked"""
    assert cluster.wait_for_end(cluster.submit(script, "--array=1,3", "-n2")) == {"COMPLETED"}
    for task in (1, 3):
        seconds = 0.1 * (1 + task)
        own = box.top(f"profile/task-{task}.pb.gz", column="cum")["solve"]
        assert own / 1e9 == pytest.approx(seconds, abs=0.04)
        assert f",{own}," in (box.dir / f"top-{task}.csv").read_text()
        assert (box.dir / f"named-{task}.pb.gz").exists()
        files = [f"array/task-{task}-rank-{rank}.pb.gz" for rank in (0, 1)]
        assert solving(box, *files) == pytest.approx({"0": seconds, "1": seconds + 0.1}, abs=0.04)
    assert box.top(column="cum")["solve"] / 1e9 == pytest.approx(0.6, abs=0.08)


def test_chapels_locales_each_get_a_recorder(cluster):
    """The launcher and the program are stand-ins."""
    box = cluster.box
    box.compile("chapel_stand_in.c", prefixed_jemalloc(box, "chpl_je_"), "-lm", name="app_real")
    launcher = """#!/bin/sh
        # CHPL_LAUNCHER: slurm-srun
        srun -N2 -n3 sh -c 'STAND_IN_LOCALE=$SLURM_PROCID exec "$@"' - \\
            $CHPL_LAUNCHER_REAL_WRAPPER ./app_real "$@"
    """
    box.write("app", launcher).chmod(0o755)
    cluster.run("auger", "record", "--locales", "-o", "locales", "--", "./app", "-nl", 3, 0.01)
    own = ["locales", "--no-inlines", "--tag=category=user"]
    mains = [box.top(*own, f"--tag=rank={rank}").get("main", 0) / 1e9 for rank in range(3)]
    assert mains == pytest.approx([0.01, 0.2, 0.01], abs=0.03)


def test_scancel(cluster):
    job = start_endless_job(cluster, "cancelled")
    cluster.run("scancel", job)
    assert cluster.wait_for_end(job) == {"CANCELLED"}
    assert_whole_job(cluster.box, "cancelled")


def test_the_time_limit(cluster, overdue_job):
    assert cluster.wait_for_end(overdue_job) == {"TIMEOUT"}
    assert_whole_job(cluster.box, "overdue")
