"""The start-up trace: one span for each process's warm-up, and one over all ranks of an attempt."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile, Listener
from otel_pt2.shared.model.findings import Finding
from otel_pt2.shared.model.spans import Attributes, Link, Span, SpanIds, clean_attributes
from otel_pt2.shared.telemetry.spans import SpanWriter
from otel_pt2.shared.telemetry.warmup import Warmup, is_compilers

JOB, IMPORT, COMPILE = f"{names.STARTUP}.job", f"{names.STARTUP}.import", names.STARTUP_COMPILE
OUTSIDE = f"{names.STARTUP}.outside_compiler"
ROOT_NAME = f"{COMPILE}.name"
MAX_COMPILES = 128  # with a span of their own; the longest are kept
MAX_FINDINGS = 3
SHORTEST_GAP_NS = 10**8


class StartupTrace(Listener):
    """A process's spans all leave at the end of its warm-up, so a kill leaves none without parent.

    `attempt` is a text that its ranks share. `importing` is the time until it had the compiler.
    `claim` is true for a process's first trace only.
    """

    def __init__(
        self,
        spans: SpanWriter,
        warmup: Warmup,
        process: Attributes,
        attempt: str | None,
        importing: range,
        *,
        claim: Callable[[], bool],
        is_server: bool,
    ) -> None:
        self._spans, self._warmup, self._process = spans, warmup, process
        self._importing, self._claim, self._is_server = importing, claim, is_server
        self._is_front = False  # this process takes the server's requests
        self._top = _top_of(attempt) if attempt else None
        self._ids = spans.new_ids(self._top)
        self._is_open = False
        self._engines_span: SpanIds | None = None  # under which an engine compiled or loaded
        self._longest: list[tuple[int, float, Span]] = []  # a heap, by length and then number
        self._totals: dict[str, float] = defaultdict(int)

    def compile_started(self, compile: Compile) -> None:
        if is_compilers(compile):
            self._open(compile.root.start_ns)

    def server_ready(self) -> None:
        self._is_front = True
        self._open(self._warmup.start_ns)

    def _open(self, now_ns: int) -> None:
        if self._claim():
            self._is_open = True
            if self._top is not None:
                self._begin_job(self._top, now_ns)

    def _begin_job(self, ids: SpanIds, now_ns: int) -> None:
        """Rank 0 sends it at once, since it may not live to the end of the others' warm-up."""
        span = Span(JOB, ids, None, self._warmup.start_ns, now_ns, self._about_job())
        if not self._process.get(names.RANK) and not self._is_front:
            self._spans.write_marker(span)
        else:
            self._spans.begin_marker(span)  # never ended: it only gets the sampler's decision

    def compile_finished(self, compile: Compile) -> None:
        if not self._is_open or not is_compilers(compile) or compile.is_late:
            return
        if compile.engine and not compile.outer:
            caller = compile.root.parent or compile.linked("caller")
            self._engines_span = self._engines_span or caller
        self._totals["compiles"] += 1
        self._totals["recompiles"] += compile.kind == "forward" and compile.is_recompile
        self._totals["compile_time"] += compile.seconds
        for stage, seconds in compile.stages.items():
            self._totals[f"stage_time.{stage}"] += seconds
        length_ns, number = compile.root.end_ns - compile.root.start_ns, self._totals["compiles"]
        heapq.heappush(self._longest, (length_ns, number, self._compile_span(compile)))
        if len(self._longest) > MAX_COMPILES:
            heapq.heappop(self._longest)
            self._totals["compiles_left_out"] += 1
            count_dropped("span", "limit")

    def _compile_span(self, compile: Compile) -> Span:
        root, function = compile.root, compile.function
        found = {
            ROOT_NAME: root.name,
            "pt2.startup.compile.kind": compile.kind,
            names.COMPILE_ID: root.compile_id,
            names.COMPILE_OUTCOME: compile.outcome,
            names.COMPILE_CACHE: compile.cache,
            names.CODE_FUNCTION: function.name,
            names.CODE_FILE: function.file,
            names.CODE_LINE: function.line,
        }
        span = self._child(COMPILE, root.start_ns, root.end_ns, found)
        span.links = [Link("compile", root.ids)]
        return span

    @property
    def is_due(self) -> bool:
        return self._is_open and self._warmup.is_over

    def write(self, findings: Sequence[Finding]) -> None:
        self._is_open, start_ns = False, self._warmup.start_ns
        children = [span for *_, span in sorted(self._longest, key=lambda entry: entry[1])]
        self._longest = []
        end_ns = max(start_ns, self._warmup.end_ns or 0, *(span.end_ns for span in children))
        captions = list(map(self._caption_of, children))
        if self._importing and start_ns < self._importing.stop <= end_ns:
            import_ns = max(start_ns, self._importing.start)
            children.append(self._child(IMPORT, import_ns, self._importing.stop, {}))
        if self._is_front:
            title = f"{names.STARTUP}: the server, from its launch until it was ready"
            captions.append(self._spans.caption(title, self._ids, start_ns, end_ns))
        elif self._is_server and "compiles_left_out" not in self._totals:
            children += [
                self._child(OUTSIDE, *gap, {}) for gap in _gaps(start_ns, end_ns, children)
            ]
        worst = [finding for finding in findings if finding.verdict == "fix"][:MAX_FINDINGS]
        ended_by = "ready" if self._is_front else self._warmup.ended_by
        own: dict[str, Any] = {"ended_by": ended_by, "compiles": 0, **self._totals}
        if worst:
            own["findings"] = [finding.title for finding in worst]
            own["finding_rules"] = [finding.rule for finding in worst]
            own["finding_places"] = [finding.place.short for finding in worst]
            own["finding_fingerprints"] = [finding.fingerprint for finding in worst]
        found = clean_attributes({f"{names.STARTUP}.{name}": value for name, value in own.items()})
        span = Span(
            names.STARTUP, self._ids, self._top, start_ns, end_ns, self._about_job() | found
        )
        family = [span, *children, *captions]
        if self._engines_span and self._top:  # it stays with the other ranks
            span.links = [Link("caller", self._engines_span)]
        elif self._engines_span:
            _move_under(self._engines_span, family)
        self._spans.write_family(family)

    def _caption_of(self, span: Span) -> Span:
        rank = self._process.get(names.RANK)
        label = str(span.attributes[ROOT_NAME]).removeprefix("compile ")
        text = f"{names.STARTUP}: {label}" if rank is None else f"{names.RANK} {rank}: {label}"
        return self._spans.caption(text, span.ids, span.start_ns, span.end_ns)

    def _about_job(self) -> Attributes:
        wanted = (names.WORLD_SIZE, names.TORCH_VERSION)
        return {name: self._process[name] for name in wanted if name in self._process}

    def _child(self, name: str, start_ns: int, end_ns: int, found: dict[str, Any]) -> Span:
        attributes = clean_attributes({key: value or None for key, value in found.items()})
        return Span(name, self._spans.new_ids(self._ids), self._ids, start_ns, end_ns, attributes)


def _gaps(start_ns: int, end_ns: int, spans: Sequence[Span]) -> list[tuple[int, int]]:
    """The stretches that none of the spans covers."""
    gaps = []
    for since_ns, until_ns in sorted([*((s.start_ns, s.end_ns) for s in spans), (end_ns, end_ns)]):
        gaps += [(start_ns, since_ns)] if since_ns - start_ns >= SHORTEST_GAP_NS else []
        start_ns = max(start_ns, until_ns)
    return gaps


def _move_under(parent: SpanIds, family: list[Span]) -> None:
    for span in family:
        span.ids = parent._replace(span_id=span.ids.span_id, is_remote=False)
        above = span.parent_ids
        span.parent_ids = span.ids._replace(span_id=above.span_id) if above else parent


def _top_of(attempt: str) -> SpanIds:
    digest = hashlib.sha256(attempt.encode(errors="replace")).hexdigest()
    return SpanIds(int(digest[:32], 16), int(digest[32:48], 16))
