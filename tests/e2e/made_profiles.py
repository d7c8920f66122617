"""Profiles in the form of a recording, with exactly the stacks and labels that a test lists."""

from wire import message, strings, varint

MS = 1_000_000


def column(*numbers):
    return b"".join(map(varint, numbers))


def timeline(ticks):
    """A tick is a sample's position, a metric's index, a first millisecond and an amount."""
    positions = [0] + [position for position, *_ in ticks]
    rows = [
        (position - before, metric, 1, 2 * start, amount // MS, 2 * amount)
        for before, (position, metric, start, amount) in zip(positions, ticks, strict=False)
    ]
    return message(*enumerate(map(column, *rows), 1), (7, MS))


def made_profile(
    samples,
    metric=("cpu", "nanoseconds"),
    facts=None,
    period=MS,
    sources=None,
    with_wall=False,
    starts=None,
):
    """A sample is ("outer;inner", value, labels). A frame is `name` or `name|file|start|line`.

    A function in a .jl file is managed, and one in square brackets is not code.
    `with_wall` adds the metric wall, which alone has the samples that wait.
    With a list of metrics, each value is a list. `starts` has each sample's first millisecond, and
    gives the profile a timeline.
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

    metrics = metric if isinstance(metric, list) else [metric, *[("wall", metric[1])] * with_wall]
    ticks = []
    for position, (stack, value, labels) in enumerate(samples):
        frames = [(1, location(frame)) for frame in reversed(stack.split(";"))]
        values = value if isinstance(value, list) else [value]
        if with_wall:
            values = [0 if labels["category"].startswith("wait:") else value, value]
        tags = [(3, label(*pair)) for pair in labels.items()]
        fields.append((2, message(*frames, (2, column(*values)), *tags)))
        for index, (amount, (_, unit)) in enumerate(zip(values, metrics, strict=True)):
            if starts and amount and unit == "nanoseconds":
                ticks.append((position, index, starts[position], amount))
    if ticks:
        end = max(start * MS + amount for *_, start, amount in ticks)
        fields += [(1002, timeline(ticks)), (10, end)]
    for (function, line), number in locations.items():
        fields.append((4, message((1, number), (4, message((1, function), (2, line))))))
    for (name, file, start), number in functions.items():
        origin = 4 if name.startswith("[") else int(file.endswith(".jl"))
        known = [(2, text(name)), (4, text(file)), (5, start), (1000, origin)]
        fields.append((5, message((1, number), *known)))
    for file, content in (sources or {}).items():
        fields.append((1011, message((1, text(file)), (2, 1), (3, content.encode()))))
    kinds = [(1, message((1, text(name)), (2, text(unit)))) for name, unit in metrics]
    for key, value in {
        "engine": "perf",
        "finished": "yes",
        "exit_status": "0",
        **(facts or {}),
    }.items():
        if value is not None:
            fields.append((1003, message((1, text(key)), (2, text(value)))))
    if isinstance(metric, list):
        fields.append((14, text(metrics[0][0])))
    return message((1000, 1), *kinds, (11, kinds[0][1]), (12, period), *fields, *strings(*texts))
