"""Threads by Julia's ids and pools, against what Julia says of them."""

import pytest
from traces import read_traces

pytestmark = pytest.mark.slow


def test_threads_have_julias_names(box, julia):
    command = [julia, "-t2,1", "--gcthreads=2", box.copy("threads.jl")]
    output = box.record(*command, flags=["--wall"], env={"OPENBLAS_NUM_THREADS": "2"}).stdout
    traces = read_traces(box, "wall")
    names = {}
    for trace in traces:
        names.setdefault(trace.labels.get("tid"), set()).add(trace.labels.get("thread"))
    rows = [row.split() for row in output.splitlines()]
    assert len(rows) == 3
    for tid, number, pool in rows:
        assert names[tid] == {f"julia thread {number} :{pool}"}

    def names_through(*starts):
        return {trace.labels["thread"] for trace in traces if set(starts) & set(trace.frames)}

    assert names_through("jl_gc_mark_threadfun", "jl_parallel_gc_threadfun") == {"julia GC"}
    assert names_through("signal_listener") == {"julia signals"}
    assert names_through("blas_thread_server") == {"julia BLAS"}
