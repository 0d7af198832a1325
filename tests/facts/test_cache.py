"""The parts of a cache key that do not come from the graph."""

from otel_pt2.shared.facts.cache_keys import ComponentParser, KeyComponents
from otel_pt2.shared.facts.parsing import Draft
from otel_pt2.shared.model.events import CacheEntryRead, Subject
from otel_pt2.shared.model.redaction import Redactor


def test_components_are_sent_again_only_when_one_changes_comes_or_goes():
    parser = ComponentParser()

    def sent(*lines):
        draft = Draft(None, Subject(), Redactor("values"))
        parser.take(CacheEntryRead(0, 0, "key", [*lines, None]), draft, [])
        return [dict(fact.values) for fact in draft.all(KeyComponents)]

    fast, slow, seeded = "[a] fast: True", "[b] fast: False", "[c] seeded: True"
    assert sent("[g] gm: one", fast) == [{"fast": "True"}]
    assert sent("[h] gm: two", fast) == []
    assert sent("[h] gm: two", slow) == [{"fast": "False"}]
    assert sent("[h] gm: two", slow, seeded) == [{"fast": "False", "seeded": "True"}]
    assert sent("[h] gm: two", seeded) == [{"seeded": "True"}]
