"""What the heap's tests share."""

import subprocess
from pathlib import Path

from harness import need

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
JEMALLOC_API = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "valloc",
    "mallocx",
    "rallocx",
    "xallocx",
    "sallocx",
    "dallocx",
    "sdallocx",
    "nallocx",
    "mallctl",
    "mallctlnametomib",
    "mallctlbymib",
    "malloc_stats_print",
    "malloc_usable_size",
    "malloc_conf",
    "malloc_message",
]

# The answers of heap_scenarios.c: sizes; objects and bytes; and bytes at exit.
SIZES = {
    "by_malloc": 1001,
    "by_calloc": 1002,
    "by_realloc": 1003,
    "by_reallocarray": 1004,
    "by_memalign": 1005,
    "by_posix_memalign": 1006,
    "by_aligned_alloc": 1008,
    "by_valloc": 1009,
}
ALLOCATED = {name: (100, 100 * size) for name, size in SIZES.items()} | {
    "leaks": (7, 21000),
    "grows": (2, 50100),
    "fails_to_grow": (1, 777),
    "hands_over": (50, 10000),
    "before_fork": (2, 9000),
    "in_child": (1, 600),
    "in_task": (1, 900),
    "deep_down": (1, 333),
    "after_closing": (1, 444),
    "at_exit": (1, 555),
}
HELD = dict.fromkeys([*SIZES, "hands_over", "in_task"], 0) | {
    "leaks": 21000,
    "grows": 50000,
    "fails_to_grow": 777,
    "before_fork": 4000,
    "in_child": 600,
    "at_exit": 555,
}


def only(found, names):
    return {name: found.get(name, 0) for name in names}


def sites(box, metric, *arguments, column="flat"):
    totals = box.top("--metric", metric, *arguments, column=column)
    return {name: value for name, value in totals.items() if value}


def prefixed_jemalloc(box, prefix):
    """Debian's static jemalloc, with its functions renamed as a private copy has them."""
    archive = box.dir / f"lib{prefix}.a"
    renames = [f"--redefine-sym={name}={prefix}{name}" for name in JEMALLOC_API]
    source = need(LIBRARIES / "libjemalloc_pic.a")
    subprocess.run([need("objcopy"), "--strip-debug", *renames, source, archive], check=True)
    return archive


def kept(report, kind):
    """The rows of one kind in the JSON of `auger memory`, by name. Of a function, its largest."""
    return {row["name"]: row for row in reversed(report["rows"]) if row["kind"] == kind}


def assert_accounted(process):
    for moment in (process["peak"], process["end"]):
        assert sum(moment["parts"].values()) == moment["resident"]
        assert min(moment["parts"].values()) >= 0
        assert moment["parts"]["unexplained"] < 0.1 * moment["resident"], moment
