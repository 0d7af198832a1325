"""What is written as a span reads back the same: each kind of fact, and whole real compiles."""

import dataclasses
import itertools
import typing
from collections.abc import Mapping

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_pt2.desk.offline.load import load_runs
from otel_pt2.shared.facts.aspects import Aspect
from otel_pt2.shared.facts.guard_text.sources import Source, Step
from otel_pt2.shared.model.compiles import Compile, Function, Phase
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.telemetry.conversion import phase_span, root_span
from otel_pt2.shared.telemetry.reading import FACTS, compile_from
from tests.support import jobs

WORDS = st.text("abcXYZ_.", min_size=1, max_size=8)
PLAIN = {str: WORDS, int: st.integers(1, 100), float: st.floats(0.5, 9), bool: st.booleans()}


NAMES = st.text("abcXYZ_", min_size=1, max_size=8)
STEPS = st.one_of(
    NAMES.map(lambda name: Step("attribute", name)),
    NAMES.map(lambda name: Step("key", repr(name))),
    st.sampled_from([Step("index", "0"), Step("index", "*"), Step("call", "type")]),
)
OWN = {
    Source: st.builds(Source, NAMES, st.sampled_from("LG"), st.lists(STEPS, max_size=3).map(tuple)),
    Aspect: st.sampled_from([each for each in Aspect if each.word == each.name.lower()]),
}


def values_of(kind):
    if kind in OWN:
        return OWN[kind]
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is tuple:
        return st.lists(values_of(parts[0]), min_size=1, max_size=3).map(tuple)
    if origin is Mapping:
        return st.dictionaries(WORDS, values_of(parts[1]), min_size=1, max_size=3)
    if origin is not None:  # a union
        return st.one_of([values_of(part) for part in parts if part is not type(None)])
    if kind in PLAIN or kind is typing.Any:
        return PLAIN.get(kind, WORDS)
    hints = typing.get_type_hints(kind)
    names = getattr(kind, "_fields", None) or [f.name for f in dataclasses.fields(kind)]
    return st.builds(kind, **{name: values_of(hints[name]) for name in names})


@pytest.mark.parametrize(
    "kind", [k for k in FACTS if k.MARKER or k.EVENT], ids=lambda k: k.__name__
)
@settings(max_examples=15)
@given(data=st.data())
def test_each_kind_of_fact(kind, data):
    fact = data.draw(values_of(kind))
    root = Phase("compile f", SpanIds(1, 2), None, 1, 2, [fact], stage="dynamo")
    compile = Compile(root, Function(), kind="forward", stages={"dynamo": 1})
    assert compile_from(root_span(compile, {})).one(kind) == fact


def comparable(compile):
    """A span keeps its facts in another order."""
    return [
        dataclasses.replace(compile, root=None, phases=None),
        *(
            dataclasses.replace(phase, facts=sorted(phase.facts, key=lambda f: type(f).__name__))
            for phase in (compile.root, *compile.phases)
        ),
    ]


@pytest.mark.parametrize("name", ["graph_breaks", "recompile_limit", "failures", "cache_hit"])
def test_the_assembler_and_a_capture_give_the_same_compiles(name, scenario, cli, tmp_path):
    trace = scenario(name).trace
    assert cli("replay", trace, "--capture", tmp_path).status == 0
    (assembled,), (captured,) = (load_runs([path]).runs for path in (trace, tmp_path))
    assert list(map(comparable, captured.compiles)) == list(map(comparable, assembled.compiles))


def test_nothing_of_a_released_capture_is_lost_in_a_compile(monkeypatch):
    monkeypatch.setattr(
        "otel_pt2.desk.offline.trees.upgraded", lambda compile: compile
    )  # it adds facts
    (run,) = load_runs([jobs.ROOT / "tests/fixtures/v1/before"]).runs
    (process,) = run.processes
    identity = {"pt2.job.id": run.identity("pt2.job.id")}
    written = itertools.chain.from_iterable(
        [root_span(each, identity), *map(phase_span, each.phases)] for each in run.compiles
    )

    def plain(span):
        attributes = {k: v for k, v in span.attributes.items() if k != "pt2.redacted"}
        return span.name, attributes, sorted(span.events, key=str), list(span.links), span.error

    assert {span.ids: plain(span) for span in written} == {
        ids: plain(span) for ids, span in process.spans.items()
    }
