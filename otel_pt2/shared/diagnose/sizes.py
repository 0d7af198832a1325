"""The fix for sizes and numbers that vary, which several rules share.

What a capture or a log says goes into a setting only as a plain name.
"""

import re
from collections.abc import Iterable
from itertools import repeat

from otel_pt2.shared.diagnose import settings
from otel_pt2.shared.diagnose.rule import Cure
from otel_pt2.shared.diagnose.settings import variable
from otel_pt2.shared.diagnose.trouble import Trouble
from otel_pt2.shared.diagnose.waves import Culprit, Wave, changes_of
from otel_pt2.shared.facts.aspects import SHAPES, Aspect
from otel_pt2.shared.facts.changes import Change
from otel_pt2.shared.facts.guard_text.sources import Source, Step
from otel_pt2.shared.model import features
from otel_pt2.shared.model.code import is_users, package_of
from otel_pt2.shared.model.findings import Fix, joined
from otel_pt2.shared.model.names import EVERY, MASK

_PRICE = "Dynamic kernels can make each step slower than those for one size."
_ONE_IS_APART = "Sizes 0 and 1 are always compiled apart, even if they are marked dynamic."
_UNBACKED_PRICE = (
    "Its kernels can be slower, and a branch on that size then breaks the graph, which is an error "
    "under fullgraph."
)
_STATIC = Cure(
    "With dynamic=False each size is compiled by itself. If that is meant, call "
    "otel_pt2.warmup_done() after them. If not, pad them to a few, or use dynamic=True, which can "
    "make a compile and each step much slower: only a trial tells.",
    is_known=False,
)
_DROP_LAST = (
    "This looks like a short last batch. A DataLoader leaves that out with drop_last=True, which "
    "keeps the sizes fixed and skips a few samples in each epoch."
)
_SHORT_BATCH = f"{_DROP_LAST} Or declare"
_GENERATION = (
    "Generation makes the inputs of each call itself, so pad the prompts, on the left, and use a "
    "cache of a fixed size."
)
_SWITCHES = {
    ("transformers", False): "A tokenizer pads with pad_to_multiple_of, or padding='max_length'.",
    ("transformers", True): "In generate(), that is cache_implementation='static' with "
    "max_cache_len.",
}

_WORD = re.compile(r"\w+")


def cure_for_sizes(culprits: list[Culprit], case: Trouble) -> Cure:
    waves = list({wave: None for each in culprits for wave in each.waves})
    # After a graph break, each later piece has its own names for the same sizes.
    later = (p.compile for wave in waves for p in wave.pieces[1:] if p.compile.is_recompile)
    changes = [c for wave in waves for c in wave.changes]
    changes += [c for compile in later for c in changes_of(compile)]
    sizes = [change for change in changes if change.aspect in (Aspect.SIZE, Aspect.SIZE_ONE)]
    if any(wave.known.is_static for wave in waves):
        return _STATIC
    if case.job.uses_cuda_graphs(case.entry):
        return padding(culprits, case, "Each dynamic size would be another CUDA graph.")
    if any(change.is_about_size_one for change in sizes):
        return _unbacked(culprits, sizes, case)
    verdicts = [wave.is_spared_by_dynamic_sizes for wave in waves if not wave.hit_limit]
    fix = _sources(sizes, "DYNAMIC", case)
    if not fix or (verdicts and all(each is False for each in verdicts)):
        return padding(culprits, case)
    if conditions := [(c, wave) for wave in waves for c in wave.conditions]:
        gain = f"That spares only some recompiles: {condition_in_words(*conditions[0], case)}"
    elif all(wave.is_served_whole for wave in waves):
        gain = "The guards show that one compile then serves all of them."
    else:
        gain = "That spares each recompile for which no line needs the very size."
    first = _SHORT_BATCH if _has_short_batch(culprits) else "Declare"
    return Cure(f"{first} these sizes dynamic. {gain} {_PRICE}", fix)


def _has_short_batch(culprits: list[Culprit]) -> bool:
    """All that varies is the first dimension, which had one size and then one smaller."""
    sizes = [each for each in culprits if each.aspect in SHAPES]
    return bool(sizes) and all(
        each.change.dimension == 0
        and [type(value) for value in each.values] == [int, int]
        and each.values == sorted(each.values, reverse=True)
        for each in sizes
    )


def _sources(sizes: list[Change], kind: str, case: Trouble) -> Fix:
    found = {(change.source, change.dimension): None for change in sizes}
    dimensions = (dimension for _, dimension in found)
    is_offered = features.PER_DIMENSION in case.job.features
    return dynamic_sources((s for s, _ in found), dimensions if is_offered else None, kind)


def _unbacked(culprits: list[Culprit], sizes: list[Change], case: Trouble) -> Cure:
    ones = [change for change in sizes if change.is_about_size_one]
    # An unbacked size fails where code asks for its value, which is likely in a library.
    if not is_users(case.entry.function.file) or any(change.is_pinned for change in ones):
        return padding(culprits, case, _ONE_IS_APART)
    places = {(change.source, change.dimension) for change in ones}
    others = [change for change in sizes if (change.source, change.dimension) not in places]
    fix = joined([_sources(others, "DYNAMIC", case), _sources(ones, "UNBACKED", case)])
    why = f"{_DROP_LAST} {_ONE_IS_APART}" if _has_short_batch(culprits) else _ONE_IS_APART
    # The variable goes by an input's name, so it could break another function with that name.
    if fix and features.PER_DIMENSION in case.job.features and case.job.has_one_function:
        return Cure(f"{why} Make the dimension unbacked. {_UNBACKED_PRICE}", fix)
    return Cure(
        f"{why} Before each call, make that dimension of the input unbacked, with "
        f"torch._dynamo.decorators.mark_unbacked. {_UNBACKED_PRICE} Or pad the input."
    )


def padding(culprits: list[Culprit], case: Trouble, why: str = "") -> Cure:
    sizes = [each for each in culprits if each.aspect in SHAPES]
    generates = any(each.change.dimension > 0 and 1 in each.values[1:] for each in sizes)
    is_short_batch = any(each.change.dimension == 0 for each in sizes) and not generates
    sentences = (
        why,
        settings.PAD,
        _GENERATION * generates,
        _SWITCHES.get((case.library, generates), ""),
        "Prefill and decode still need a compile each." * generates,
        "A DataLoader leaves out a short last batch with drop_last." * is_short_batch,
    )
    return Cure(" ".join(filter(None, sentences)))


def condition_in_words(change: Change, wave: Wave, case: Trouble) -> str:
    name = case.name_of(change, wave).replace(" ", "_")
    text = str(change.before).replace(change.source.name, name)
    is_whole = change.source.name and text and not text.endswith("...")
    condition = text if is_whole else "a condition on its sizes is met"
    whose = f" That condition is {maker_in_words(change)}." if change.origin.line else ""
    return f"a graph holds only while {condition}.{whose}"


def maker_in_words(change: Change) -> str:
    """For a size that a line outside the user's code tested or pinned."""
    origin, package = change.origin, package_of(change.origin.file)
    if package != "torch":
        return f"in {package or 'a library'}, at {origin.place.short or origin.function}"
    if origin.function == "conv":
        return "PyTorch's own, for its choice of a convolution backend"
    return f"PyTorch's own, in {origin.function}"


def dynamic_sources(
    sources: Iterable[Source], dimensions: Iterable[int] | None = None, kind: str = "DYNAMIC"
) -> Fix:
    suffixes = repeat("") if dimensions is None else (f":{each}" for each in dimensions)
    entries = {
        e + suffix: None for e, suffix in zip(map(_entry, sources), suffixes, strict=False) if e
    }
    return variable(f"TORCH_COMPILE_{kind}_SOURCES", ",".join(entries)) if entries else Fix()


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
