"""Jobs under real Open MPI and MPICH, and under the variables of other launchers."""

import os
import re
import socket

import pytest
from harness import assert_share, need
from traces import read_traces, total, whole_share

LAUNCHERS = {
    "openmpi": [
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "--mca",
        "oob_tcp_if_include",
        "lo",
    ],
    "mpich": ["-iface", "lo"],
}
# Both libraries would otherwise look at every network interface.
LOCAL_ONLY = {"UCX_TLS": "self,sm", "UCX_NET_DEVICES": "lo"}


@pytest.fixture(scope="module", params=LAUNCHERS)
def job(request, module_box):
    """The words that launch four ranks, and the program."""
    name = request.param
    program = module_box.compile("straggler.c", name=name, compiler=f"mpicc.{name}")
    return [need(f"mpirun.{name}"), *LAUNCHERS[name], "-n", "4"], program


def slurm(rank, size=4):
    return {"SLURM_PROCID": str(rank), "SLURM_NTASKS": str(size), "SLURM_STEP_ID": "0"}


SHELL = {**slurm(0), "SLURM_PTY_PORT": "4000", "PMIX_RANK": "0"}


def seconds_by_rank(box, *arguments):
    rows = box.table("top", "--by", "rank", *arguments)
    return {row["name"]: int(row["flat"]) / 1e9 for row in rows}


def ranks_and_worst_function(box, path):
    rows = box.json("ranks", "--no-inlines", path)["rows"]
    members = [row for row in rows if row["kind"] == "rank"]
    return members, next(row for row in rows if row["kind"] == "function")


def assert_rank_2_straggles(box, path):
    solving = seconds_by_rank(box, "--focus", "^solve$", path)
    assert solving == pytest.approx({"0": 0.2, "1": 0.2, "2": 0.6, "3": 0.2}, rel=0.15)
    members, worst = ranks_and_worst_function(box, path)
    assert (len(members), worst["name"], worst["slowest"]) == (4, "solve", "2")
    assert worst["saving"] / 1e9 == pytest.approx(0.3, rel=0.2)
    in_barrier = seconds_by_rank(box, "--focus", "MPI_Barrier", path)
    assert sum(in_barrier.values()) > 0
    for member in members:
        assert member["communication"] / 1e9 >= in_barrier.get(member["name"], 0) - 1e-6
        outside_barriers = float((box.dir / f"outside-barriers.{member['name']}").read_text())
        assert member["computing"] / 1e9 < outside_barriers + 0.1


@pytest.mark.slow
def test_one_recorder_for_each_rank(box, job):
    launch, program = job
    result = box.run(*launch, "auger", "record", "-o", "run/", "--", program, env=LOCAL_ONLY)
    assert result.stdout == "job done\n"
    assert result.stderr.count("CPU time:") == 1
    assert sorted(os.listdir(box.dir / "run")) == [f"rank-{rank}.pb.gz" for rank in range(4)]
    assert_rank_2_straggles(box, "run")


def test_one_recorder_around_the_launcher(box, job):
    launch, program = job
    assert box.record(*launch, program, env=LOCAL_ONLY).stdout == "job done\n"
    assert_rank_2_straggles(box, "profile.pb.gz")


@pytest.mark.slow
def test_a_killed_rank_costs_nobody_their_data(box, job):
    launch, program = job
    result = box.run(*launch, "auger", "record", "--", program, "1", env=LOCAL_ONLY, status=None)
    assert result.returncode != 0
    assert set(seconds_by_rank(box, "--focus", "^solve$")) == {"0", "1", "2", "3"}


@pytest.mark.parametrize(
    ("flags", "environment", "written"),
    [
        ([], slurm(3), "profile/rank-3.pb.gz"),
        ([], {"PMIX_RANK": "5"}, "profile/rank-5.pb.gz"),
        ([], {**slurm(1), "OMPI_COMM_WORLD_RANK": "7"}, "profile/rank-7.pb.gz"),
        ([], {"SLURM_PROCID": "0", "SLURM_NTASKS": "4", "ENVIRONMENT": "BATCH"}, "profile.pb.gz"),
        ([], {"FLUX_TASK_RANK": "2", "FLUX_JOB_SIZE": "4", **slurm(0)}, "profile/rank-2.pb.gz"),
        ([], {"FLUX_TASK_RANK": "0", "FLUX_JOB_SIZE": "1"}, "profile.pb.gz"),
        ([], {"PALS_RANKID": "6"}, "profile/rank-6.pb.gz"),
        ([], {"JSM_NAMESPACE_RANK": "4"}, "profile/rank-4.pb.gz"),
        ([], {**SHELL, "PMIX_NAMESPACE": "slurm.pmix.7.0"}, "profile.pb.gz"),
        ([], {**SHELL, "PMIX_NAMESPACE": "prterun-host-7@1"}, "profile/rank-0.pb.gz"),
        ([], {**slurm(3), "SLURM_ARRAY_TASK_ID": "7"}, "profile/task-7-rank-3.pb.gz"),
        (["-o", "out-7.pb.gz"], {"SLURM_ARRAY_TASK_ID": "7"}, "out-7.pb.gz"),
        (["-o", "out.pb.gz"], slurm(3), "out.3.pb.gz"),
        (["-o", "a/%r-100%%.gz"], slurm(3), "a/3-100%.gz"),
        (["-o", "%h-%p.gz"], {}, socket.gethostname() + "-PID.gz"),
    ],
)
def test_output_names(box, flags, environment, written):
    pid = box.record("sh", "-c", "echo $PPID", flags=flags, env=environment).stdout.strip()
    files = [str(path.relative_to(box.dir)) for path in box.dir.rglob("*") if path.is_file()]
    assert files == [written.replace("PID", pid)]


def test_missing_cut_off_and_damaged_ranks_are_named_and_the_rest_used(box):
    box.compile("split.c")
    for rank in (0, 1, 2, 4):
        box.record("./split", "0.1", env=slurm(rank, size=7))
    (box.dir / "profile/rank-2.pb.gz").write_bytes(b"\x1f\x8b not a profile")
    result = box.auger("top", "--by", "rank", "--format", "csv")
    assert "rank-2.pb.gz" in result.stderr
    assert "Ranks 2-3, 5-6 of 7 are missing" in result.stderr
    assert set(seconds_by_rank(box)) == {"0", "1", "4"}
    # Each rank loaded the program at another address.
    assert len(re.findall(r"^heavy,", box.auger("top", "--format", "csv").stdout, re.M)) == 1


FIRST_THREAD_ENDS = """
#include "burn.h"
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
static pthread_t first;
static pid_t recorder;
SEPARATE static void *outlive(void *unused) {
    pthread_join(first, NULL);
    kill(recorder, SIGCONT);
    burn_seconds(0.5);
    return unused;
}
int main(void) {
    recorder = getppid();
    kill(recorder, SIGSTOP); // So it cannot follow the child's first thread in time.
    if (fork() == 0) {
        pthread_t second;
        first = pthread_self();
        pthread_create(&second, NULL, outlive, NULL);
        pthread_exit(NULL);
    }
    wait(NULL);
}
"""


def test_a_rank_s_child_that_outlives_its_first_thread_is_followed(box):
    program = box.compile(box.write("outlives.c", FIRST_THREAD_ENDS))
    box.record(program, flags=["-o", "%r.gz"], env=slurm(0))
    traces = read_traces(box, path="0.gz")
    assert total(traces, "[process exits]") < 0.1e9
    assert total(traces, "outlive") > 0.25e9


@pytest.mark.parametrize("case", ["threads", "children"])
def test_a_rank_s_threads_and_children_are_followed(box, case):
    tree = box.compile("tree.c", "-ldl")
    output = box.record(tree, case, flags=["-o", "%r.gz"], env=slurm(0)).stdout
    traces = read_traces(box, path="0.gz")
    assert total(traces) / 1e9 == pytest.approx(float(output), rel=0.05)
    assert whole_share(traces) >= 0.995
    assert {trace.labels["rank"] for trace in traces} == {"0"}
    if case == "children":
        both = total(traces, "forked_work") + total(traces, "executed_work")
        assert_share(total(traces, "forked_work"), both, 0.75, 700)
    else:
        assert total(traces, "thread_work") > 0


def test_a_rank_s_rings_do_not_depend_on_the_cpus(box):
    script = "grep -c perf_event /proc/$PPID/maps"
    assert box.record("sh", "-c", f"exec {script}", env=slurm(0)).stdout == "2\n"


def test_the_ranks_warnings_are_given_once(box):
    box.compile("split.c", "-s")
    for rank in range(3):
        box.record("./split", "0.1", env=slurm(rank, size=3))
    # Shares can be equal, so this one also has time in another program.
    script = "import os; sum(range(10**6)); os.execl('./split', 'split', '0.3')"
    box.record("/usr/bin/python3", "-c", script, env=slurm(2, size=3))
    assert box.auger("top").stderr.count("in code without symbols") == 1


@pytest.mark.slow
def test_progress_threads_are_not_a_rank_s_idle_time(box, job):
    launch, program = job
    box.run(*launch, "auger", "record", "--wall", "--", program, env=LOCAL_ONLY)
    members, worst = ranks_and_worst_function(box, "profile")
    assert (len(members), worst["slowest"]) == (4, "2")
    duration = box.json("info")["duration_ns"]
    for member in members:
        assert member["computing"] + member["communication"] + member["idle"] < 1.5 * duration
