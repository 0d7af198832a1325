"""The pieces into which an engine cuts a graph. It compiles each once for each range of sizes."""

from collections.abc import Sequence

from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model.compiles import Fact
from otel_pt2.shared.model.events import PieceCompiled
from otel_pt2.shared.model.stored import stored

MAX_PIECES = 2048  # that are named on their spans, in one compile


class GraphPiece(Fact):
    MARKER = "pt2.piece.index"
    BOUNDS_ITSELF = True

    index: int = stored(MARKER, 0, always=True)
    range: str = stored("pt2.piece.range")
    is_reused: bool = stored("pt2.piece.reused", False, always=True)


class PieceCounts(Fact):
    MARKER = "pt2.compile.pieces"

    count: int = stored(MARKER, 0, always=True)
    reused: int = stored("pt2.compile.pieces_reused", 0, always=True)


class PieceParser(Parser):
    EVENTS = (PieceCompiled,)

    def take(self, event: PieceCompiled, draft: Draft, phases: Sequence[str]) -> Fact | None:
        draft.compile.engine = event.engine  # a root that Dynamo opened did not know
        counts = draft.notes.setdefault(PieceParser, PieceCounts())
        counts.count += 1
        counts.reused += event.is_reused
        if counts.count > MAX_PIECES:
            count_dropped("event", "limit")
            return None
        return GraphPiece(event.index, event.range, event.is_reused)

    def finish(self, draft: Draft) -> None:
        if counts := draft.notes.get(PieceParser):
            draft.facts.append(counts)
