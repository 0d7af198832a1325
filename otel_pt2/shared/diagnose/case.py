"""One target as rules see it."""

from collections.abc import Iterable
from functools import cached_property

from otel_pt2.shared.diagnose.compile_call import CompileCall, compile_call
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.diagnose.targets import Piece, Target
from otel_pt2.shared.facts.recompile import Recompile
from otel_pt2.shared.facts.wrapper import CompiledAt
from otel_pt2.shared.model.code import SourceLine, package_of
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.findings import Finding
from otel_pt2.shared.model.spans import SpanIds

_PARALLEL_WRAPPERS = ("DistributedDataParallel", "FullyShardedDataParallel", "DataParallel")


class Case:
    def __init__(self, target: Target, job: Job) -> None:
        self.job, self.pieces, self.entry = job, target.pieces, target.entry
        self.found: list[Finding] = []  # by the rules so far

    @property
    def compiled_at(self) -> SourceLine:
        """The user's `torch.compile`, where that is known."""
        found = self.entry.one(CompiledAt)
        return found.line if found else users_line(self.entry)

    @cached_property
    def compile_call(self) -> CompileCall | None:
        """That statement, if it compiles a module and a fix can replace it."""
        found = self.entry.one(CompiledAt)
        return compile_call(found.line.file, found.statement) if found else None

    @property
    def library(self) -> str:
        """The package whose code was compiled, unless that is the user's own."""
        packages = (package_of(piece.compile.function.file) for piece in self.pieces)
        return next((name for name in packages if name not in ("", "torch")), "")

    @property
    def has_findings(self) -> bool:
        return any(finding.verdict == "fix" for finding in self.found)

    @property
    def compiles(self) -> list[Compile]:
        return [piece.compile for piece in self.pieces]

    @property
    def is_engines(self) -> bool:
        """An engine compiled it: a model, or anything that no `torch.compile` of the user's did."""
        return bool(self.entry.engine or (self.job.engine and not self.entry.one(CompiledAt)))

    @property
    def is_parallel_wrapper(self) -> bool:
        """DDP or one of its kin was compiled, with the model inside, as PyTorch recommends."""
        return self.entry.function.module in _PARALLEL_WRAPPERS


def costs_of(pieces: Iterable[Piece]) -> dict[SpanIds, float]:
    return {piece.compile.ids: piece.compile.seconds for piece in pieces}


def users_line(compile: Compile) -> SourceLine:
    """The nearest line of the user's that called it, or else the function itself."""
    if (known := compile.one(Recompile)) and known.call.line:
        return known.call
    function = compile.function
    return SourceLine("", *(function.call_site if function.call_site.line else function.place))
