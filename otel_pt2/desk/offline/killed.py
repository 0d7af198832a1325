"""Rebuilds a compile whose process was killed.

It left the phases that had ended, and progress spans that name the open ones, but no root.
"""

import re
from collections import defaultdict
from itertools import zip_longest

from otel_pt2.shared.facts.progress import Progress
from otel_pt2.shared.model import stored
from otel_pt2.shared.model.compiles import Compile, Function, Phase
from otel_pt2.shared.model.spans import Span, SpanIds
from otel_pt2.shared.model.stages import OWN_ROOTS, traits_of
from otel_pt2.shared.telemetry.reading import phase_from


def made_up_root(orphans: list[Span]) -> Compile:
    phases = list(map(phase_from, orphans))
    start_ns, end_ns = phases[0].start_ns, max(phase.end_ns for phase in phases)
    function, last = Function(), Progress()
    for span, phase in zip(orphans, phases, strict=True):
        for sign in (fact for fact in phase.facts if isinstance(fact, Progress)):
            function = Function(**stored.read(Function, span.attributes))
            start_ns = max(0, min(start_ns, phase.end_ns - int(sign.age * 1e9)))
            ended = {each.name for each in phases if each.start_ns <= phase.end_ns < each.end_ns}
            since = (end_ns - phase.end_ns) / 1e9
            pairs = zip_longest(sign.open_phases, sign.phase_ages[: len(sign.open_phases)])
            still = [(name, _seconds(age) + since) for name, age in pairs if name not in ended]
            names, ages = tuple(n for n, _ in still), tuple(f"{age:.6f}" for _, age in still)
            last = Progress(sign.age, names, sign.root_name, sign.kind, ages)
    name = last.root_name or f"compile {'.'.join(function.name.split('.')[-2:]) or '(unnamed)'}"
    kind = last.kind or ("forward" if any(each.stage == "dynamo" for each in phases) else "other")
    ids = SpanIds(phases[0].ids.trace_id, -phases[0].ids.span_id)  # like no real span's
    root = Phase(name, ids, None, start_ns, end_ns, [last], compile_id=phases[0].compile_id)
    return Compile(root, function, kind=kind, outcome="interrupted")


def _seconds(age: object) -> float:
    """A phase whose age is missing or damaged counts from its last sighting."""
    return float(str(age)) if re.fullmatch(r"\d{1,9}\.\d{1,9}", str(age)) else 0


def completed(killed: Compile) -> Compile:
    """With the phases that were open, each up to the last that was heard of the compile."""
    chain = [killed.root, *_open_phases(killed)]
    known = {phase.ids for phase in killed.phases}
    covered: dict[SpanIds | None, float] = defaultdict(float)
    for phase in killed.phases:
        if phase.parent not in known:
            holders = (each for each in reversed(chain) if each.start_ns <= phase.start_ns)
            phase.parent = next(holders, killed.root).ids
            if phase.stage and not phase.concurrent:
                covered[phase.parent] += phase.total_time or phase.seconds
    for phase, inner in zip_longest(chain, chain[1:]):
        phase.self_time = max(
            phase.seconds - covered[phase.ids] - (inner.seconds if inner else 0), 0
        )
    killed.phases = sorted([*chain[1:], *killed.phases], key=lambda p: (p.start_ns, -p.end_ns))
    stages: dict[str, float] = defaultdict(float)
    for phase in killed.phases:
        if not phase.concurrent:
            stages[phase.stage or "other"] += phase.self_time
    stages["other"] += max(0.0, killed.root.seconds - sum(stages.values()))
    killed.stages = dict(stages)
    return killed


def _open_phases(killed: Compile) -> list[Phase]:
    last, above, found = killed.one(Progress) or Progress(), killed.root, []
    for name, age in zip(last.open_phases, last.phase_ages, strict=True):
        if name not in OWN_ROOTS:
            name, end_ns = str(name), above.end_ns
            start_ns = max(end_ns - int(float(age) * 1e9), above.start_ns)
            ids = above.ids._replace(span_id=above.ids.span_id - 1)
            stage = traits_of(name).stage or above.stage or "other"
            above = Phase(name, ids, above.ids, start_ns, end_ns, stage=stage, interrupted=True)
            found.append(above)
    return found
