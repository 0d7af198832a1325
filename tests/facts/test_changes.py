"""Reading PyTorch's guard text, and comparing the guards of two versions."""

import pytest
import torch

from otel_pt2.shared.facts.aspects import Aspect
from otel_pt2.shared.facts.changes import change_in
from otel_pt2.shared.facts.guard_text.checks import checks_of
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.stored import LINE


@pytest.mark.parametrize(
    ("guard", "aspect", "name", "before"),
    [
        ("len(kwargs) == 2", Aspect.LENGTH, "kwargs", 2),
        ("len(kwargs) != 2", Aspect.LENGTH, "kwargs", 2),
        ("not L['self']._modules['head'].seen", Aspect.LENGTH, "self.head.seen", 0),
        ("self._modules['0'].rate == 1e-05", Aspect.VALUE, "self[0].rate", 1e-05),
        ("___as_tensor(L['rate']).item() == 0.5", Aspect.VALUE, "rate", 0.5),
        ("layer == 3  (HINT: it's static, so (make) it a tensor)", Aspect.VALUE, "layer", 3),
        ("G['__import_a_dot_b'].on == False", Aspect.VALUE, "a.b.on", False),
        ("text == 'x.size()[0] is None'", Aspect.VALUE, "text", "'x.size()[0] is None'"),
        ("list(dict.keys(batch))[0] == 'a'", Aspect.KEYS, "batch", "'a'"),
        ("not ___dict_contains('a', batch)", Aspect.KEYS, "batch", "no 'a'"),
        ("KeyError on batch['a']", Aspect.KEYS, "batch", ""),
        ("not hasattr(self, 'cache')", Aspect.PRESENCE, "self.cache", "absent"),
        ("tensor 'f' rank mismatch. expected 2, actual 1", Aspect.RANK, "f", "2 dimensions"),
        ("2 <= x.size()[0]", Aspect.SIZE_ONE, "x", ""),
        ("2 <= x.size()[0] <= 64", Aspect.BOUND, "x", "2 <= x.size()[0] <= 64"),
        ("(L['x'].size()[1] % 8) == 0", Aspect.BOUND, "x", "(x.size()[1] % 8) == 0"),
        ("x.size()[1] == y.size()[0]", Aspect.EQUAL_SIZES, "x", "x.size()[1] == y.size()[0]"),
        ("x.stride()[0] == x.size()[1]", Aspect.STRIDE, "x", ""),
        ("left is right", Aspect.ALIAS, "", "left is right"),
        (
            "words that PyTorch may use one day",
            Aspect.OTHER,
            "",
            "words that PyTorch may use one day",
        ),
    ],
)
def test_a_failed_guard_names_what_changed(guard, aspect, name, before):
    change = change_in(f"0/0: {guard}")
    assert (change.aspect, change.source.name, change.before) == (aspect, name, before)
    assert type(change.before) is type(before)


def test_a_hint_in_a_compiles_own_guard_is_no_part_of_its_value():
    guard = "L['self'].depth == 3    (HINT: it's static, so (make) it a tensor)"
    (check,) = checks_of(guard, Redactor("values"))
    assert (check.aspect, check.expected, check.exact) == (Aspect.VALUE, 3, "3")


def changes_at_the_recompile(bridge, function, *calls):
    compiled = torch.compile(function, backend="eager")
    for arguments in calls:
        compiled(*arguments)
    return "\n".join(bridge.received().roots()[-1]["pt2.recompile.changes"])


def test_long_strings_that_differ_only_at_their_ends_are_a_change(bridge):
    calls = [(torch.ones(size), "a" * 10_000 + end) for size, end in ((2, "b"), (3, "c"))]
    changes = changes_at_the_recompile(bridge, lambda x, text: x + len(text), *calls)
    assert "L['text']" in changes and "L['x']" in changes


def test_two_keys_that_are_masked_alike_are_not_taken_for_one(bridge):
    def total(table, first, second):
        return table[first].sum() + table[second].sum()

    tables = [{"a b": torch.ones(2), "c d": torch.ones(size)} for size in (3, 4)]
    changes = changes_at_the_recompile(bridge, total, *((each, *each) for each in tables))
    assert changes.count('"aspect"') == 1 and '"before": "3", "after": "4"' in changes


def test_a_stored_source_line_stays_one_line():
    assert LINE.read('{"line": 3, "text": "x\\nimport os"}').text == "x import os"
