"""Profiles in the form of a recording, with exactly the stacks and labels that a test lists."""

from wire import message, strings

MS = 1_000_000


def made_profile(
    samples, metric=("cpu", "nanoseconds"), facts=None, period=MS, sources=None, with_wall=False
):
    """A sample is ("outer;inner", value, labels). A frame is `name` or `name|file|start|line`.

    A function in a .jl file is managed, and one in square brackets is not code.
    `with_wall` adds the metric wall, which alone has the samples that wait.
    """
    texts, functions, locations, fields = {}, {}, {}, []

    def text(value):
        return texts.setdefault(value, len(texts) + 1) if value else 0

    def location(frame):
        name, file, start, line = (
            [*frame.split("|"), "", 0, 0][:4] if "|" in frame else (frame, "", 0, 0)
        )
        function = functions.setdefault((name, file, int(start or 0)), len(functions) + 1)
        return locations.setdefault((function, int(line)), len(locations) + 1)

    def label(key, value):
        return message((1, text(key)), (3, value) if isinstance(value, int) else (2, text(value)))

    for stack, value, labels in samples:
        frames = [(1, location(frame)) for frame in reversed(stack.split(";"))]
        waits = with_wall and labels["category"].startswith("wait:")
        values = [(2, 0 if waits else value), *[(2, value)] * with_wall]
        fields.append((2, message(*frames, *values, *[(3, label(*p)) for p in labels.items()])))
    for (function, line), number in locations.items():
        fields.append((4, message((1, number), (4, message((1, function), (2, line))))))
    for (name, file, start), number in functions.items():
        origin = 4 if name.startswith("[") else int(file.endswith(".jl"))
        known = [(2, text(name)), (4, text(file)), (5, start), (1000, origin)]
        fields.append((5, message((1, number), *known)))
    for file, content in (sources or {}).items():
        fields.append((1011, message((1, text(file)), (2, 1), (3, content.encode()))))
    kind = message((1, text(metric[0])), (2, text(metric[1])))
    kinds = [kind, message((1, text("wall")), (2, text(metric[1])))] if with_wall else [kind]
    for key, value in {
        "engine": "perf",
        "finished": "yes",
        "exit_status": "0",
        **(facts or {}),
    }.items():
        if value is not None:
            fields.append((1003, message((1, text(key)), (2, text(value)))))
    return message(
        (1000, 1),
        *[(1, each) for each in kinds],
        (11, kind),
        (12, period),
        *fields,
        *strings(*texts),
    )
