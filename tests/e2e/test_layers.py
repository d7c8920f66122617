"""Dependencies point one way, as docs/architecture.md says."""

import re

from harness import ROOT

DIRECT_USES = {
    "base": [],
    "profile": ["base"],
    "formats": ["profile"],
    "query": ["profile"],
    "unwind": ["base"],
    "symbols": ["unwind", "profile"],
    "runtimes": ["profile"],
    "capture": ["base"],
    "record": ["capture", "runtimes", "symbols", "formats"],
    "report": ["query", "symbols", "runtimes", "formats"],
    "web": ["report"],
    "doctor": ["record", "report"],
    "package": ["record"],
    "cli": ["web", "doctor", "package"],
}


def may_use(folder):
    return {folder}.union(*map(may_use, DIRECT_USES[folder]))


def test_includes_point_one_way():
    files = list((ROOT / "src").glob("*/*.[ch]"))
    assert len(files) > 100
    for path in files:
        used = set(re.findall(r'#include "(\w+)/', path.read_text()))
        assert used <= may_use(path.parent.name), path
