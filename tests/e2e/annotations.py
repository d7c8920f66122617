"""A profile's markers, region totals and counters, read straight from the file."""

import gzip
import struct
from collections import namedtuple
from itertools import accumulate

Marker = namedtuple("Marker", "name kind start duration")
Total = namedtuple("Total", "count ns")
Annotations = namedtuple("Annotations", "markers totals counters warnings memory")
KINDS = ["instant", "region", "frame", "pause"]
STRING, WARNING, MARKERS, TOTAL, COUNTERS = 6, 1005, 1007, 1008, 1009


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def fields(data):
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        yield tag >> 3, value


def column(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


def read_annotations(box, path="profile.pb.gz"):
    top = list(fields(gzip.decompress((box.dir / path).read_bytes())))
    texts = [value.decode(errors="replace") for number, value in top if number == STRING]
    found = Annotations([], {}, {}, [], {})
    for number, value in top:
        entry = dict(fields(value)) if number in (WARNING, MARKERS, TOTAL, COUNTERS) else None
        if number == WARNING:
            found.warnings.append(texts[entry[1]])
        elif number == TOTAL:
            found.totals[texts[entry[1]]] = Total(entry.get(2, 0), entry.get(3, 0))
        elif number == MARKERS:
            starts = accumulate((step >> 1) ^ -(step & 1) for step in column(entry[1]))
            rows = zip(starts, *(column(entry[key]) for key in (2, 3, 4)), strict=True)
            found.markers.extend(Marker(texts[n], KINDS[k], s, d) for s, d, n, k in rows)
        elif number == COUNTERS:
            values = struct.iter_unpack("<d", entry[2])
            for name, unit, (point,) in zip(
                column(entry[3]), column(entry[4]), values, strict=True
            ):
                # Only the recorder's own curves of memory have a unit.
                curves = found.memory if unit else found.counters
                curves.setdefault(texts[name], []).append(point)
    return found


def by_region(traces, *through):
    """Sums by region label, with None for no region, over the stacks through the named frames."""
    sums = {}
    for trace in traces:
        if all(name in trace.frames for name in through):
            region = trace.labels.get("region")
            sums[region] = sums.get(region, 0) + trace.value
    return sums


def counts(found):
    return {name: total.count for name, total in found.totals.items()}
