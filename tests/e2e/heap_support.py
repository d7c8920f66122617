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
