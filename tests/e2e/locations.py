"""A profile's locations, with files and lines, as Go's pprof reads them."""

import re
from collections import namedtuple

from harness import WORKLOADS

Frame = namedtuple("Frame", "name file line start_line")
FRAME = re.compile(r" *(?:\d+: 0x\w+ (?:M=\d+ )?)?(.*) (\S*):(\d+):\d+ s=(\d+)")


def read_chains(box, path="profile.pb.gz"):
    """The inline chain of each location, the innermost frame first."""
    raw = box.pprof("-raw", "-symbolize=none", path).stdout
    chains = []
    for line in raw.split("\nLocations\n")[1].split("\nMappings\n")[0].splitlines():
        if re.match(r" *\d+: 0x", line):
            chains.append([])
        if found := FRAME.match(line):
            chains[-1].append(Frame(found[1], found[2], int(found[3]), int(found[4])))
    return chains


def places(chains):
    """Each chain as a tuple of (name, line)."""
    return {tuple((frame.name, frame.line) for frame in chain) for chain in chains}


def line_of(workload, comment):
    """The number of the one line of a workload that ends with this comment."""
    lines = (WORKLOADS / workload).read_text().splitlines()
    endings = (f"# {comment}", f"// {comment}")
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(endings))
    return number
