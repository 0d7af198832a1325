"""The assembler under any stream of events, balanced or not."""

from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_pt2.shared import faults
from otel_pt2.shared.assemble.assembler import Assembler
from otel_pt2.shared.facts.kernels import Kernel, KernelTimed
from otel_pt2.shared.model import events
from otel_pt2.shared.model.spans import SpanSink
from otel_pt2.shared.settings import Settings
from otel_pt2.shared.telemetry.spans import SpanWriter

NAMES = st.sampled_from(
    [
        *("dynamo", "entire_backward_compile", "compiled_autograd", "compile_fx_aot", "gc"),
        *("compile_attempt_0", "backend_compile", "compile_file", "CUDAGraphNode.record", "mine"),
    ]
)
THREADS = st.integers(0, 2)
IDS = st.sampled_from([None, "0/0", "0/1", "!0", "!0/1/0"])
TIMES = st.integers(0, 3 * 10**9)
FAILURES = st.none() | st.builds(
    events.Failure,
    st.just("E"),
    st.text(max_size=5),
    suppressed=st.booleans(),
    interrupt=st.booleans(),
)
FIELDS = st.dictionaries(
    st.sampled_from(["is_forward", "is_runtime", "graph_op_count", "co_name", "recompile_reason"]),
    st.none() | st.booleans() | st.text(max_size=5) | st.integers(),
)
STARTS = st.builds(events.PhaseStarted, THREADS, TIMES, NAMES, IDS, st.just({}))
ENDS = st.builds(events.PhaseEnded, THREADS, TIMES, NAMES, FAILURES)
OTHERS = st.one_of(
    st.builds(events.MetricsRecorded, THREADS, FIELDS),
    st.builds(events.GraphBreakReported, THREADS, TIMES, st.text(max_size=20)),
    st.builds(events.RecompileReported, THREADS, st.lists(st.text(max_size=20), max_size=3)),
    st.builds(events.Instant, THREADS, TIMES, st.just("fx_graph_cache_hit"), FIELDS),
)
TREES = st.recursive(
    st.tuples(NAMES, FAILURES, st.just([])),
    lambda trees: st.tuples(NAMES, FAILURES, st.lists(trees, max_size=4)),
    max_leaves=20,
)


class Sink(SpanSink):
    def __init__(self):
        self.spans = []

    def write(self, span):
        self.spans.append(span)


def assemble(stream, **options):
    sink = Sink()
    faults.forget_counts()
    assembler = Assembler([SpanWriter([sink], {})], Settings(**options))
    for event in stream:
        assembler.feed(event)
    assembler.close(0)
    assert not faults.errors  # a parser that crashes is counted, and the assembler goes on
    assert assembler.is_idle
    assert assembler.in_flight == ()
    return sink.spans


def assert_trees_hold(spans):
    by_id = {span.ids.span_id: span for span in spans}
    assert len(by_id) == len(spans)
    children = defaultdict(list)
    for span in spans:
        assert span.start_ns <= span.end_ns
        assert span.attributes["pt2.phase.self_time"] >= 0
        if span.parent_ids is None:
            assert "pt2.compile.kind" in span.attributes
        elif not span.attributes.get("pt2.phase.concurrent"):
            parent = by_id[span.parent_ids.span_id]
            assert parent.start_ns <= span.start_ns <= span.end_ns <= parent.end_ns
            children[parent.ids.span_id].append(span)
        else:
            assert span.parent_ids.span_id in by_id

    def self_times(span):
        return span.attributes["pt2.phase.self_time"] + sum(
            map(self_times, children[span.ids.span_id])
        )

    for span in spans:
        if "pt2.compile.kind" in span.attributes:
            assert self_times(span) == pytest.approx((span.end_ns - span.start_ns) / 1e9)


@settings(max_examples=500)
@given(
    st.lists(
        st.tuples(st.one_of(STARTS, STARTS, ENDS, ENDS, OTHERS), st.integers(1, 2)), max_size=40
    ),
    st.sampled_from([0, 1, 50]),
    st.sampled_from([0, 500]),
)
def test_unbalanced_duplicated_and_interleaved_events_make_sound_trees(stream, repeats, shortest):
    doubled = [event for event, times in stream for _ in range(times)]
    assert_trees_hold(assemble(doubled, max_repeats=repeats, min_span_ms=shortest))


@settings(max_examples=200)
@given(
    st.lists(st.lists(TREES, max_size=3), min_size=1, max_size=3),
    st.randoms(use_true_random=False),
    st.sampled_from([0, 2, 50]),
)
def test_every_balanced_phase_is_counted_once_however_threads_interleave(forests, order, repeats):
    def walk(trees):
        for name, failure, children in trees:
            yield name, "start"
            yield from walk(children)
            yield name, failure

    pending = {thread: list(walk(forest)) for thread, forest in enumerate(forests) if forest}
    stream = []
    while pending:
        thread = order.choice(sorted(pending))
        name, mark = pending[thread].pop(0)
        time_ns = len(stream) * 1000
        stream.append(
            events.PhaseStarted(thread, time_ns, name, None, {})
            if mark == "start"
            else events.PhaseEnded(thread, time_ns, name, mark)
        )
        if not pending[thread]:
            del pending[thread]
    spans, found = assemble(stream, max_repeats=repeats), Counter()
    for span in spans:
        name = (
            span.attributes.get("pt2.phase.name")
            if "pt2.compile.kind" in span.attributes
            else span.name
        )
        found[name] += span.attributes.get("pt2.phase.folded", 1)
    del found[None]
    assert found == Counter(e.name for e in stream if isinstance(e, events.PhaseStarted))
    assert_trees_hold(spans)


def test_a_pool_threads_build_stays_under_the_phase_that_waited_and_has_its_kernel():
    kernel = Kernel("compile", "cpp_fused_add_0", "cpp", "none", 1e-8)
    spans = assemble(
        [
            events.PhaseStarted(0, 10, "dynamo", "0/0", {}),
            events.PhaseStarted(0, 20, "async_compile.wait", "0/0", {}),
            events.PhaseStarted(1, 30, "compile_file", None, {}),
            KernelTimed(1, 45, kernel),
            events.PhaseEnded(1, 50, "compile_file"),
            events.PhaseEnded(0, 60, "async_compile.wait"),
            events.PhaseEnded(0, 70, "dynamo"),
        ]
    )
    names = {span.ids: span.name for span in spans}
    assert {span.name: names.get(span.parent_ids) for span in spans} == {
        "pt2.kernel": "compile_file",
        "compile_file": "async_compile.wait",
        "async_compile.wait": "compile",
        "compile": None,
    }
