"""A profile's samples as Go's pprof reads them, so that tests of `record` rest on no view."""

import re
from collections import namedtuple

Trace = namedtuple("Trace", "frames value labels")  # frames: the innermost first
SYNTHETIC_LEAVES = {"[kernel]", "[unsampled]", "[lost]"}


def read_traces(box, metric="cpu", path="profile.pb.gz"):
    unit = "-unit=ns" if metric in ("cpu", "wall", "task_wall", "gc_stall") else "-unit=minimum"
    output = box.pprof("-traces", "-symbolize=none", f"-sample_index={metric}", unit, path).stdout
    traces = []
    for block in re.split(r"^-+\+-+\n", output, flags=re.MULTILINE)[1:]:
        labels, frames, value = {}, [], 0
        for line in block.splitlines():
            if not frames and (label := re.match(r" *(\w+):  (.*)", line)):
                labels[label[1]] = label[2]
                continue
            if not frames:
                amount, line = line.split(None, 1)
                value = float(amount.removesuffix("ns"))
            frames.append(line.strip().removesuffix(" (inline)"))
        # Pprof also lists the samples that only other metrics have.
        if value:
            traces.append(Trace(frames, value, labels))
    return traces


def labelled(traces, **labels):
    return [trace for trace in traces if labels.items() <= trace.labels.items()]


def total(traces, *through):
    """The sum over the stacks that pass through all of the named frames."""
    return sum(trace.value for trace in traces if all(name in trace.frames for name in through))


def whole_share(traces):
    """The share of user-mode samples that reach a true root."""
    in_user_mode = [trace for trace in traces if trace.frames[0] not in SYNTHETIC_LEAVES]
    return 1 - total(in_user_mode, "[truncated]") / total(in_user_mode)
