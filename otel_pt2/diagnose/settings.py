"""Fixes that are settings. What a capture or a log says goes into one only as a plain name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import repeat

from otel_pt2.facts.guard_text.sources import Source, Step
from otel_pt2.model.findings import Fix, is_list
from otel_pt2.model.names import EVERY, MASK

_WORD = re.compile(r"\w+")


def variable(name: str, value: object = 1) -> Fix:
    """Prefer it to `config`: a variable reaches every thread."""
    return Fix(env={name: str(value)})


def config(name: str, value: object = True) -> Fix:
    return Fix(setup=(f"import {name.rpartition('.')[0]}", f"{name} = {value!r}"))


def dynamic(
    sources: Iterable[Source], dimensions: Iterable[int] | None = None, kind: str = "DYNAMIC"
) -> Fix:
    suffixes = repeat("") if dimensions is None else (f":{each}" for each in dimensions)
    entries = {
        e + suffix: None for e, suffix in zip(map(_entry, sources), suffixes, strict=False) if e
    }
    return variable(f"TORCH_COMPILE_{kind}_SOURCES", ",".join(entries)) if entries else Fix()


def reach_of(fix: Fix) -> str:
    if fix.setup:
        return "The setting reaches every later compile, from PyTorch 2.12 only in its own thread."
    if fix.env and all(map(is_list, fix.env)):
        return "The setting reaches every compiled function that has an input of such a name."
    return "The setting reaches every compile of the job." if fix.env else ""


def _entry(source: Source) -> str:
    """An entry for `dynamic_sources` and its kin, or "" if the source cannot be one.

    It is a name or else a regular expression. PyTorch drops its spaces and splits it at commas.
    """
    is_plain = all(step.kind in ("attribute", "key", "index") for step in source.steps)
    names = [s.word for s in source.steps if s.kind != "key" and s.word not in (EVERY, MASK)]
    if not (source.scope and is_plain and all(map(_WORD.fullmatch, [source.variable, *names]))):
        return ""
    if all(map(_WORD.fullmatch, source.words)):
        return str(source)
    return "".join([re.escape(str(source.up_to(0))), *map(_pattern, source.steps), "$"])


def _pattern(step: Step) -> str:
    if _WORD.fullmatch(step.word):
        return re.escape(step.after(""))
    if step.word == EVERY:
        return r"\['?\d+'?\]"
    if step.kind == "attribute":  # it is masked
        return r"\.\w+"
    # Python spells a key that has an apostrophe in double quotes.
    return r"\[[^]]*\]" if step.word == MASK else rf"\[{re.sub(r'[^A-Za-z0-9_]', '.', step.text)}\]"
