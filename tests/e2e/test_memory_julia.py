"""Live Julia objects and their holders, on a workload that knows what it keeps."""

import os
import signal

import pytest
from faults import HOLDERS
from harness import JULIA_VERSIONS, julia_path, running, wait_for
from heap_support import assert_accounted, kept, sites
from pytest import approx

pytestmark = pytest.mark.slow

MIB = 1 << 20


class Recording:
    def __init__(self, box, version):
        self.box, self.file = box, f"memory-{version}.pb.gz"
        command = [julia_path(version), "-t2", box.copy("memory.jl")]
        # All that is kept then has 2,100 samples, and 10% is 4.6 standard errors.
        output = box.record(*command, flags=["--heap=24576", "-o", self.file]).stdout
        self.allocated = {name: int(n) for name, n in map(str.split, output.splitlines())}
        self.kept = sum(self.allocated[name] for name in HOLDERS)
        self.report = box.json("memory", self.file)

    def objects(self, metric, *arguments):
        return sites(self.box, metric, "--tag", "type=.", *arguments, self.file, column="cum")


@pytest.fixture(scope="module", params=JULIA_VERSIONS)
def run(request, module_box):
    return Recording(module_box, request.param)


@pytest.mark.parametrize("metric", ["inuse_space", "peak_space"])
def test_what_is_kept_is_told_from_garbage(run, metric):
    assert run.allocated["garbage"] > 10 * run.kept
    found = run.objects(metric)
    assert sum(found[name] for name in HOLDERS) == approx(run.kept, rel=0.1)
    assert found.get("garbage", 0) < 0.02 * run.kept


def test_objects_are_counted(run):
    assert run.objects("inuse_objects")["keep_on_thread"] == approx(48_000, rel=0.2)


def test_what_was_dropped_but_not_swept_is_no_leak(run):
    assert run.objects("peak_space")["drop_at_last"] > 3 * MIB
    assert "drop_at_last" not in run.objects("inuse_space")


@pytest.mark.parametrize("function", HOLDERS)
def test_the_holder_is_named(run, function):
    held = run.objects("inuse_space", "--tag", f"holder=^{HOLDERS[function]}")
    assert held[function] > 0.8 * run.objects("inuse_space")[function]


def test_the_report_accounts_for_the_process(run):
    process = run.report["processes"][0]
    assert_accounted(process)
    assert process["end"]["parts"]["gc_live"] == approx(run.kept, rel=0.25)
    line = kept(run.report, "line")["keep_in_dict"]
    assert line["holder"] == "Main.CACHE"
    assert line["at_end"] == approx(run.allocated["keep_in_dict"], rel=0.25)
    assert kept(run.report, "type")["Node"]["at_end"] == approx(144_000 * 256, rel=0.15)


def test_the_collector_does_what_it_would_alone(box, julia):
    script = """const ORDER = Int[]
        @noinline make() = [WeakRef(finalizer(r -> push!(ORDER, r[]), Ref(i))) for i in 1:3000]
        GC.enable(false)
        before = Base.gc_num().pause
        weak = make()
        sleep(0.5)
        GC.enable(true)
        GC.gc()
        alive = count(w -> w.value !== nothing, weak)
        print(Base.gc_num().pause - before, " ", alive, " ", ORDER)"""
    alone = box.run(julia, "-e", script).stdout
    assert alone.split()[1] == "0"
    assert box.record(julia, "-e", script, flags=["--heap=1024"]).stdout == alone


def test_a_job_that_is_killed_with_its_recorder_has_an_answer(box):
    script = """const KEPT = Any[]
        @noinline leak() = for _ in 1:50_000 push!(KEPT, zeros(100)) end
        leak()
        println("ready")
        while true; push!(KEPT, zeros(1000)); sleep(0.01); end"""
    command = ["record", "--heap=65536", "--", julia_path("1.12"), "-e", script]

    def held():
        return kept(box.json("memory"), "holder").get("Main.KEPT", {}).get("at_end", 0)

    with running(box, box.program, *command) as recorder:
        wait_for((box.dir / "profile.pb.gz").exists)
        wait_for(lambda: held() > 35 * MIB)
        os.killpg(recorder.pid, signal.SIGKILL)
    report = box.json("memory")
    assert kept(report, "line")["leak"]["holder"] == "Main.KEPT"
    assert_accounted(report["processes"][0])
