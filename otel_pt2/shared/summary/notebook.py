"""A summary as HTML for a notebook's cell: no script, and the notebook's own colours."""

from collections.abc import Iterator
from dataclasses import replace
from html import escape

from otel_pt2.shared.model.words import duration
from otel_pt2.shared.summary.summary import CauseRow, Summary
from otel_pt2.shared.summary.terminal import (
    UNCHECKED,
    heading_of,
    in_pytorchs_words,
    nothing_to_fix,
    render_settings,
    render_summary,
)

MOST_FINDINGS = 10


def render_cell(summary: Summary, notes: list[str]) -> str:
    text = render_summary(summary)
    headline = text.partition("\n\n")[0].replace("\n", "; ")
    parts = [_element("p", note) for note in notes] + [f"<p>{_element('b', headline)}</p>"]
    if rows := summary.to_act_on:
        items = (f"<li>{''.join(_finding(each))}</li>" for each in rows[:MOST_FINDINGS])
        parts.append(f"<ol>{''.join(items)}</ol>")
    elif summary.compiles:
        parts.append(_element("p", nothing_to_fix(summary)))
    if more := rows[MOST_FINDINGS:]:
        parts.append(f"<p>And {len(more):,} more, in <code>to_dict()</code>.</p>")
    fix = summary.settings_to_paste
    if fix.env and not fix.setup:  # as Python, since no shell of the user's starts a kernel
        fix = replace(fix, setup=("import torch",))
    parts.append(_code(render_settings(fix)))
    if summary.compiles:
        parts.append(f"<details><summary>The whole summary</summary>{_code(text)}</details>")
    # These classes keep MathJax from reading the text between two $ as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _finding(cause: CauseRow) -> Iterator[str]:
    yield f"<p>{_element('b', cause.title)} {_element('code', cause.where or cause.rule)}</p>"
    yield _code(cause.source)
    yield _element("p", cause.subject)
    saving = f" A fix may save about {duration(cause.saving)}." if cause.saving else ""
    yield _element("p", f"Fix: {cause.advice}{saving}")
    if cause.fix.edits:
        yield _element("p", heading_of(cause.fix)) + _code(cause.fix.to_paste)
    if said := in_pytorchs_words(cause):
        yield _element("p", UNCHECKED) + _code("\n".join(said))


def _element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(text)}</{tag}>" if text else ""


def _code(text: str) -> str:
    return _element("pre", text, ' style="white-space: pre-wrap"')
