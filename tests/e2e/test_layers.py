"""Dependencies point one way, and each seam keeps what it hides, as docs/architecture.md says."""

import re

import pytest
from harness import ROOT

# What each folder may include, beside what those may include in turn. A subfolder that is not
# listed is part of its parent. One that is listed is closed to all that do not name it.
DIRECT_USES = {
    "base": [],
    "os": ["base"],
    "os/linux": ["os"],
    "os/windows": ["os"],
    "arch": ["base"],
    "arch/x86_64": ["arch"],
    "arch/aarch64": ["arch"],
    "protocol": ["arch"],
    "profile": ["os"],
    "unwind": ["arch", "os"],
    "formats": ["profile"],
    "query": ["profile"],
    "capture": ["protocol", "os"],
    "capture/agent": ["capture", "os/linux"],
    "capture/linux": ["capture", "os/linux"],
    "capture/perf": ["capture/linux"],
    "capture/timer": ["capture/linux"],
    "capture/windows": ["capture", "capture/agent", "os/windows"],
    "symbols": ["unwind", "profile"],
    "runtimes": ["symbols"],
    "runtimes/julia": ["runtimes"],
    "load": ["formats", "runtimes"],
    "loops": ["symbols"],
    "findings": ["query", "runtimes", "loops"],
    "report": ["findings"],
    "export": ["report", "formats"],
    "web": ["export", "load"],
    "record": ["capture", "capture/agent", "runtimes", "formats"],
    "features": ["record", "capture/agent"],
    "features/cpu": ["record", "capture/agent"],
    "features/wall": ["features/cpu"],
    "features/tasks": ["features"],
    "features/stacks": ["features/tasks", "features/wall"],
    "features/heap": ["record", "capture/agent"],
    "features/memory": ["features/heap"],
    "features/regions": ["record", "capture/agent"],
    "features/spawners": ["record", "capture/agent"],
    "julia_bridge": ["record", "runtimes/julia"],
    "doctor": ["capture", "capture/agent", "load"],
    "doctor/linux": ["doctor", "capture/perf", "capture/timer", "capture/linux", "os/linux"],
    "doctor/windows": ["doctor", "capture/windows", "os/windows"],
    "cli": ["web", "doctor", "julia_bridge", "features", "features/heap", "features/stacks"],
}
# Only their direct users see these: they are what the seams hide.
HIDDEN = {
    "os/linux",
    "os/windows",
    "capture/windows",
    "arch/x86_64",
    "arch/aarch64",
    "capture/linux",
    "capture/perf",
    "capture/timer",
    "runtimes/julia",
}
PASSES_ON = {"capture/perf": ["os/linux"]}

# The files that choose among a seam's implementations, and so include them.
CHOOSERS = {
    "arch/arch.h": ["arch/x86_64", "arch/aarch64"],
    "capture/linux/engine.c": ["capture/perf", "capture/timer"],
    "capture/target.h": ["capture/agent"],
    "capture/linux/target.c": ["capture/agent"],
    "capture/linux/attach.c": ["capture/perf"],
    "capture/linux/survey.c": ["capture/perf"],
    "symbols/pe/windows/pdb.c": ["os/windows"],
    "features/features.c": [
        "features/cpu",
        "features/wall",
        "features/tasks",
        "features/heap",
        "features/memory",
        "features/regions",
        "features/spawners",
    ],
}
# Inline functions only, so the viewing half can read a process without linking a recorder.
TARGET_HEADER = "capture/target.h"
AGENT_MAY_INCLUDE = r"protocol/|arch/arch\.h|base/memory\.h|os/clock\.h"


def folder_of(path):
    folder = path.rpartition("/")[0]
    return folder if folder in DIRECT_USES else folder.split("/")[0]


def reach(folder):
    return {folder}.union(*map(reach, DIRECT_USES[folder]))


def may_include(path, header):
    folder = folder_of(path)
    named = {folder, *DIRECT_USES[folder], *PASSES_ON.get(folder, []), *CHOOSERS.get(path, [])}
    if header == TARGET_HEADER and "symbols" in reach(folder):
        return True
    return folder_of(header) in named | (reach(folder) - HIDDEN)


def includes(text):
    return re.findall(r'#include "([^"]+)"', text)


def read_tree(folder):
    files = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".def")]
    return {str(path.relative_to(ROOT / folder)): path.read_text() for path in files}


def wrong_includes(files):
    pairs = [(path, header) for path, text in files.items() for header in includes(text)]
    return [pair for pair in pairs if not may_include(*pair)]


@pytest.fixture(scope="module")
def source():
    files = read_tree("src")
    assert len(files) > 300
    return files


def test_includes_point_one_way(source):
    assert wrong_includes(source) == []
    assert {folder_of(path) for path in source} == set(DIRECT_USES)


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("profile/profile.c", "query/query.h"),  # upwards
        ("symbols/dwarf/reader.c", "runtimes/runtimes.h"),  # from a subfolder
        ("web/server.c", "record/recorder.h"),  # from viewing to recording
        ("record/tracker.c", "os/linux/proc.h"),  # past the target
        ("record/session.c", "capture/perf/perf.h"),  # past the engine
        ("unwind/walk.c", "arch/x86_64/arch.h"),
        ("features/ranks.c", "runtimes/julia/names.h"),
        ("features/cpu/cpu.c", "features/wall/wall.h"),
    ],
)
def test_a_wrong_include_is_found(source, path, header):
    assert header in source
    spoilt = {**source, path: f'#include "{header}"\n{source[path]}'}
    assert wrong_includes(spoilt) == [(path, header)]


def test_the_agent_shares_only_the_protocol(source):
    shared = {header for text in read_tree("agent").values() for header in includes(text)}
    shared &= source.keys()
    assert shared
    assert [header for header in shared if not re.match(AGENT_MAY_INCLUDE, header)] == []


def without_comments(text):
    return re.sub(r'("(?:\\.|[^"\\\n])*")|//.*', lambda match: match[1] or "", text)


@pytest.mark.parametrize(
    ("knowledge", "homes"),
    [
        pytest.param(
            r"(?i)julia|\bi?jl_",
            # The list of runtimes, and the command line's help and its command for the package.
            r"src/(runtimes/julia/|julia_bridge/|runtimes/runtimes?\.[ch]|cli/)|agent/\w+/julia/"
            # The reader of its text, and the lists of formats.
            r"|src/formats/(julia_text_read|read|readers|unread_formats)\.",
            id="julia",
        ),
        pytest.param(
            r"\bR_([A-D]X|[SD]I|[BI]P|\d+|X86_64_\w+)\b|\bREG_R|Zydis|__builtin_ia32",
            r"(src|agent)/arch/(x86_64/|decoders/x86_64)",
            id="x86-64",
        ),
        pytest.param(
            r"\bR_(FP|LR|SP|PC|AARCH64_\w+)\b|\b__(aarch64|x86_64)__\b",
            r"(src|agent)/arch/",
            id="architectures",
        ),
        pytest.param(
            r'"/proc|<linux/|<sys/(syscall|epoll|signalfd|prctl|auxv|xattr|mman|wait)\.h>',
            r"src/(\w+/linux|capture/(perf|agent)|arch/\w+)/|agent/",
            id="linux",
        ),
        pytest.param(
            r"<(windows|winsock2|dbghelp)\.h>|\b(_WIN32|__MINGW\w+|__linux__)\b",
            r"src/[\w/]+/windows/",
            id="windows",
        ),
        pytest.param(
            r'"(perf|timer)"|\b(perf|timer)_engine\b',
            r"src/(capture|doctor/linux)/",
            id="engine-names",
        ),
    ],
)
def test_knowledge_stays_behind_its_seam(knowledge, homes):
    files = {
        f"{top}/{path}": text for top in ("src", "agent") for path, text in read_tree(top).items()
    }
    knowing = [path for path, text in files.items() if re.search(knowledge, without_comments(text))]
    assert knowing
    assert [path for path in knowing if not re.match(homes, path)] == []


def test_the_pipeline_has_no_clock_but_its_targets(source):
    pipeline = r"(record|features|runtimes|symbols|unwind)/"
    threads = {"record/recorder.c", "record/session.c"}
    timed = [path for path, text in source.items() if "monotonic_ns()" in text]
    assert threads <= set(timed)
    assert [path for path in timed if re.match(pipeline, path) and path not in threads] == []
