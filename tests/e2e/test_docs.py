"""The manual's links lead somewhere, and its examples run."""

import json
import os
import re
import signal
import subprocess
import textwrap

import pytest
from harness import ROOT, julia_path, running, wait_for
from web_support import Client, serving

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
COMMAND = re.compile(
    r"^    ((?:auger (?!.* will )|export |LD_PRELOAD=|mpirun |perf ).*?)(?: +#.*)?$", re.M
)
# What would take too long as written, differs in each run, or may be denied to an ordinary user.
STAND_INS = {
    "perf script": "cat perf-script.txt",
    "mpirun -n 64": "mpirun.mpich -iface lo -n 2",
    "--pid 4242": "--pid $TARGET",
    "--duration 30": "--duration 0.3",
    "--time 10:20": "--time 0.1:0.3",
    "jeprof.out.812.0.i0.heap jeprof.out.812.9.i9.heap": "$(ls jeprof.out.*.heap | head -2)",
}
SCRIPT = """
function solve(count)
    guard = ReentrantLock()
    holder = @async lock(() -> sleep(0.1), guard)
    yield()
    lock(() -> wait(holder), guard)
    GC.gc()
    return [zeros(1000) for _ in 1:count]
end
kept = solve(5000)
using Test
signs(numbers) = for _ in 1:200_000, number in numbers signbit(number) end
signs(Any[1, 2.0, 3f0, 0x4])
"""
SOLVER = """
#include "burn.h"
#define solve(problem) burn_seconds(0.05)
#define assemble(matrix) burn_seconds(0.1)
%s
int main(void) { double residual = 1; %s }
"""


def test_links_lead_to_files():
    for name, text in PAGES.items():
        prose = re.sub(r"`[^`\n]*`|^    .*", "", text, flags=re.MULTILINE)
        for target in re.findall(r"\]\(([^)#:]+)[)#]", prose):
            assert (ROOT / ("" if name == "README.md" else "docs") / target).exists(), name


def test_the_readme_lists_every_page():
    for name in PAGES.keys() - {"README.md"}:
        assert f"(docs/{name})" in PAGES["README.md"]


def test_the_examples_are_found():
    assert sum(len(COMMAND.findall(text)) for text in PAGES.values()) > 30


@pytest.fixture(scope="module")
def desk(module_box):
    """A folder with the files that the examples speak of."""
    box = module_box
    box.env["PATH"] += ":" + os.path.dirname(julia_path("1.12"))
    box.write("script.jl", SCRIPT)
    box.write("perf-script.txt", "app 7 1.5: 1000 cpu-clock:u:\n\t10 main+0x1 (/app)\n\n")
    box.write("Makefile", "again:\n\t@g++ -c big.cpp\n")
    box.write("big.cpp", "#include <map>\nstd::map<int, int> numbers{{1, 2}};\n")
    include, body = re.search(r"```c\n(.*?)\n(.*?)```", PAGES["regions.md"], re.S).groups()
    box.compile(box.write("solver.c", SOLVER % (include, body)))
    box.compile(box.write("app.c", SOLVER % ("", "assemble(0);")))
    prepare = """
        auger record -o run/ -- ./app && auger record -- ./app
        for name in cpu.pprof old.pb.gz new.pb.gz; do cp profile.pb.gz $name; done
        mkdir gone build && cp solver gone/app && cp solver build/app
        MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:0,prof_prefix:gone/dump \\
            LD_PRELOAD=libjemalloc.so.2 gone/app
        mv gone/dump.* jeprof.1234.0.f.heap && mkdir sysroot && mv gone/app sysroot/
    """
    box.run("bash", "-ec", textwrap.dedent(prepare))
    return box


def interrupt(box, line, env, when):
    """Runs an example that goes on until Ctrl-C. `when` returns once it has done its work."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with box.start("bash", "-c", f"exec {line}", env=env, **pipes) as process:
        try:
            when(process.stdout)
        finally:
            process.send_signal(signal.SIGINT)
            said = process.stdout.read()
    assert process.returncode == 0, said


def has_served(output, is_recording):
    server = Client(output.readline().split()[-1])
    assert not is_recording or any("until Ctrl-C" in line for line in output)
    wait_for(lambda: server.api("status")["generation"] and server.flat())


def run_example(box, line, env):
    if re.search(r"\bweb\b", line):
        interrupt(box, line, env, lambda output: has_served(output, "record" in line))
    elif "auger stacks" in line:
        assert "wait:child" in box.run("bash", "-c", line, env=env).stdout
    elif "auger explain" in line:
        assert "To check for" in box.run("bash", "-c", line, env=env).stdout
    elif "--pid" in line and "--duration" not in line:
        (profile := box.dir / "profile.pb.gz").unlink()
        interrupt(box, line, env, lambda _: wait_for(profile.exists))
    else:
        result = box.run("bash", "-o", "pipefail", "-c", line, env=env)
        if written := re.search(r"-o (\S+)", line):
            assert (box.dir / written[1]).stat().st_size, line
        elif "auger" in line:
            report = result.stderr if "auger record" in line else result.stdout
            assert re.search(r"[1-9][\d.]*%", report), (line, result)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", sorted(name for name in PAGES.keys() - {"recipes.md"} if COMMAND.search(PAGES[name]))
)
def test_examples_run(desk, page):
    env = {"UCX_TLS": "self,sm", "UCX_NET_DEVICES": "lo"}
    desk.record("./app")
    with running(desk, "sh", "-c", "echo ready; while ./app; do sleep 0.3; done") as target:
        for line in COMMAND.findall(PAGES[page]):
            for written, stand_in in STAND_INS.items():
                line = line.replace(written, stand_in)
            if line.startswith("export "):
                env.update([line.split()[1].split("=", 1)])
            else:
                run_example(desk, line, {**env, "TARGET": str(target.pid)})


def check_shown(shown, printed):
    """Figures vary, but the findings, lines and advice that a page shows must be the real ones."""
    facts = re.findall(
        r"\b[a-z-]+ at \w+\.jl:\d+ in \w+|\w+\.jl:\d+|Try: .*|held by [\w.]+\w", shown
    )
    assert facts
    assert [fact for fact in facts if fact not in printed] == [], printed


@pytest.fixture(scope="module")
def examples(module_box):
    for path in (ROOT / "examples").rglob("*.jl"):
        module_box.copy(path)
    return {"PATH": f"{module_box.env['PATH']}:{os.path.dirname(julia_path('1.12'))}"}


@pytest.mark.slow
def test_recipes_give_the_output_that_they_show(module_box, examples):
    recipes = PAGES["recipes.md"].split("\n## ")[1:]
    assert len(recipes) == 6
    for recipe in recipes:
        commands, shown, _ = recipe.split("```\n")
        for line in COMMAND.findall(commands):
            status = 124 if " timeout " in line else 0
            # On a busy machine Julia may need longer to get stuck.
            line = line.replace("timeout 5", "timeout 10")
            printed = module_box.run("bash", "-c", line, env=examples, status=status).stdout
        check_shown(shown, printed)


@pytest.mark.slow
def test_the_readme_shows_the_findings_of_the_demo(module_box, examples):
    module_box.record("julia", "demo.jl", env=examples)
    check_shown(PAGES["README.md"].split("```\n")[1], module_box.auger("explain").stdout)


def test_the_example_request(box):
    request = re.search(r"^    (curl .*)", PAGES["web.md"], re.M)[1]
    with serving(box, box.write("stacks", "main;solve 3\nmain;other 1\n")) as server:
        request = request.replace("57599", str(server.port))
        answer = json.loads(box.run("bash", "-c", request, env={"TOKEN": server.token}).stdout)
    assert {row["frame"]["name"]: row["cum"] for row in answer["rows"]} == {"solve": 3, "main": 3}
