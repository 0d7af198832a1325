"""What a guard checks, where that is something that two versions can be compared by."""

import json
import re
from itertools import pairwise
from typing import NamedTuple

from otel_pt2.shared.facts.aspects import AUTOCAST, INFERENCE_MODE, Aspect, Value
from otel_pt2.shared.facts.guard_text.sources import (
    Source,
    Step,
    closing,
    key_of,
    read_source,
    size_in,
)
from otel_pt2.shared.model.masking import LENGTHS
from otel_pt2.shared.model.messages import Token, shown, text_of, texts_at
from otel_pt2.shared.model.names import MASK
from otel_pt2.shared.model.redaction import Redactor

MAX_VALUE_CHARS = 80

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{0,30})?(e[+-]?\d{1,3})?")
_DTYPES = {"Float": "float32", "Double": "float64", "Half": "float16", "Long": "int64"}
_DTYPES |= {"Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8"}
_DTYPES |= {"ComplexFloat": "complex64", "ComplexDouble": "complex128"}
_GLOBAL_STATE = "___check_global_state() against "
# Any other name in a value was written by a `__repr__` of the job's.
_NAMES_IN_VALUES = {"True", "False", "None", "inf", "nan", "Ellipsis", "L", "G", "torch", "np"}
_NAMES_IN_VALUES |= {"set", "frozenset", "range", "slice", "device", "type", "index"}


class Checked(NamedTuple):
    aspect: Aspect
    source: Source = Source()
    expected: Value = ""  # a number is masked later, once it has been compared
    found: Value = ""  # a failed guard may say
    dimension: int = -1
    is_pinned: bool = False
    # These two are not masked. They tell sources and values apart, and never leave the process.
    key: str = ""  # PyTorch's name for the source
    exact: str = ""  # an id, or all of a value


def checks_of(guard: str, redactor: Redactor) -> list[Checked]:
    """For one of a finished compile's guards."""
    if guard.startswith(_GLOBAL_STATE):
        return _global_state(guard.removeprefix(_GLOBAL_STATE))
    tokens = tokens_of_guard(guard, redactor)
    # PyTorch 2.8 leaves its hint in a guard's code.
    return checks_in([token for token in tokens if not token.text.startswith("(HINT: ")])


def tokens_of_guard(guard: str, redactor: Redactor) -> list[Token]:
    tokens = redactor.tokens(guard)
    found = read_source(tokens, 0)
    if not found or not redactor.masks_values or texts_at(tokens, found[1], 1) != ["=="]:
        return tokens
    end = len(tokens) - (tokens[-1].kind == "comment")
    pairs = pairwise(tokens[found[1] : end])
    names = {token.text for before, token in pairs if token.kind == "name" and before.text != "."}
    if not (names <= _NAMES_IN_VALUES or size_in(tokens)):
        value = slice(found[1] + 1, end)
        tokens[value] = [Token("object", " ", text_of(tokens[value]), MASK)]
    return tokens


def value_in(text: str) -> Value:
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] or number[2] else int(text)
    if text in ("True", "False"):
        return text == "True"
    return text if len(text) <= MAX_VALUE_CHARS else f"{text[: MAX_VALUE_CHARS - 3]}..."


def checks_in(tokens: list[Token]) -> list[Checked]:
    is_negated = texts_at(tokens, 0, 1) == ["not"]
    tokens = tokens[is_negated:]
    return [] if size_in(tokens) else _call(tokens, is_negated) or _comparison(tokens, is_negated)


def _comparison(tokens: list[Token], is_negated: bool) -> list[Checked]:
    if not (found := read_source(tokens, 0)):
        return []
    source, at = found
    key, operator, value = key_of(tokens[:at]), text_of(tokens[at : at + 1]), tokens[at + 1 :]
    if is_negated and not operator:
        return [Checked(Aspect.LENGTH, source, 0, key=key)]
    if operator == "is" and text_of(value) == "None":
        return [Checked(Aspect.TYPE, source, "None", key=key)]
    if operator != "==" and not (operator == "is" and text_of(value) in ("True", "False")):
        return []
    exact = text_of(value)
    expected = value_in(exact if _NUMBER.fullmatch(exact) else shown(value))
    check = Checked(Aspect.VALUE, source, expected, key=key, exact=exact)
    steps = source.steps[:-1] if source.steps and source.steps[-1].kind == "index" else source.steps
    if [step.text for step in steps[-2:]] == ["dict.keys", "list"]:
        key = key.removeprefix("list(dict.keys(").rpartition("))")[0]
        return [check._replace(aspect=Aspect.KEYS, source=source.up_to(len(steps) - 2), key=key)]
    return [check]


def _call(tokens: list[Token], is_negated: bool) -> list[Checked]:
    opening = next((at for at, token in enumerate(tokens[:4]) if token.text == "("), 0)
    if not opening or (end := closing(tokens, opening)) is None:
        return []
    function, rest = text_of(tokens[:opening]), tokens[end + 1 :]
    arguments = _arguments(tokens[opening + 1 : end])
    if function.endswith("_contains"):  # these take the container last
        arguments.reverse()
    if not (found := read_source(arguments[0], 0)):
        return []
    source, key, second = found[0], key_of(arguments[0]), [*arguments, []][1]
    if function == "check_tensor" and len(arguments) >= 6:
        return _tensor(source, key, [shown(each).rpartition("=")[2] for each in arguments[1:6]])
    if function == "___check_type_id":
        return [Checked(Aspect.TYPE, source, _class_in(rest), key=key, exact=text_of(second))]
    if function == "___check_obj_id":
        name = _class_in(rest)
        if source.words[-1:] == ("__code__",):
            source, key, name = source.up_to(-1), key.removesuffix(".__code__"), "function"
        return [Checked(Aspect.IDENTITY, source, name, key=key, exact=text_of(second))]
    # A failed guard on a dictionary in order says what was found, with `!=`.
    if function in LENGTHS and text_of(rest[:1]) in ("==", "!="):
        return [Checked(Aspect.LENGTH, source, value_in(shown(rest[1:2])), key=key)]
    if function.endswith(("_contains", ".__contains__")):
        value, exact = ("no " * is_negated + text for text in (shown(second), text_of(second)))
        return [Checked(Aspect.KEYS, source, value_in(value), key=key, exact=exact)]
    if function == "hasattr" and not rest and (name := text_of(second)[1:-1]).isidentifier():
        source = source._replace(steps=(*source.steps, Step("attribute", shown(second)[1:-1])))
        state = "absent" if is_negated else "present"
        return [Checked(Aspect.PRESENCE, source, state, key=f"{key}.{name}")]
    return []


def _arguments(tokens: list[Token]) -> list[list[Token]]:
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += token.nesting
        if token.text == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def _class_in(tokens: list[Token]) -> str:
    """From `, type=<class 'package.Name'>`."""
    names = (token.text[:-2].partition("'")[2] for token in tokens if token.kind == "class")
    return next(names, "object").rpartition(".")[2]


def device_in(dispatch_keys: str) -> str:
    """The first of a tensor's dispatch keys names its device and its layout."""
    return dispatch_keys.partition("(")[2].partition(",")[0].rstrip(")").lower()


def dtype_in(name: str) -> str:
    """A failed guard has the name that C++ uses."""
    return f"torch.{_DTYPES.get(name, name.lower())}" if name.isidentifier() else name


def _tensor(source: Source, key: str, fields: list[str]) -> list[Checked]:
    kind, dispatch_keys, dtype, index, requires_grad = fields
    device = device_in(dispatch_keys) + ("" if index == "None" else f":{index}")
    return [
        Checked(Aspect.TYPE, source, kind, key=key),
        Checked(Aspect.DEVICE, source, device, key=key),
        Checked(Aspect.DTYPE, source, dtype_in(dtype), key=key),
        Checked(Aspect.REQUIRES_GRAD, source, requires_grad == "True", key=key),
        Checked(Aspect.MODE, INFERENCE_MODE, "Autograd" not in dispatch_keys, key=key),
    ]


def _global_state(text: str) -> list[Checked]:
    checks = []
    for name, value in json.JSONDecoder().raw_decode(text)[0].items():
        source, exact = Source(name.replace("_", " ")), ""
        if name == "autocast_state":
            kinds = [kind for kind, on in zip(value["dtype"], value["enabled"], strict=False) if on]
            source, value, exact = AUTOCAST, "on" if kinds else "off", str(kinds)
        checks.append(
            Checked(Aspect.MODE, source, value_in(str(value)), key=str(source), exact=exact)
        )
    return checks
