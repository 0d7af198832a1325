"""Every parser, in the order in which they finish."""

from otel_pt2.shared.facts.cache import CacheParser, WorkerLookupParser
from otel_pt2.shared.facts.cache_keys import ComponentParser, EngineKeyParser, MismatchParser
from otel_pt2.shared.facts.cost import CostParser
from otel_pt2.shared.facts.cudagraphs import CudagraphParser
from otel_pt2.shared.facts.failure import FailureParser
from otel_pt2.shared.facts.graph import CodeParser, GraphParser, TracingParser
from otel_pt2.shared.facts.graph_break import GraphBreakParser
from otel_pt2.shared.facts.guard_count import GuardCountParser
from otel_pt2.shared.facts.kernels import PoolParser
from otel_pt2.shared.facts.load import LoadParser
from otel_pt2.shared.facts.parsing import Parser
from otel_pt2.shared.facts.pieces import PieceParser
from otel_pt2.shared.facts.recompile import RecompileParser
from otel_pt2.shared.facts.record import ConfigParser, CounterParser, RecordParser
from otel_pt2.shared.facts.savings import SavingsParser
from otel_pt2.shared.facts.setters import SetterParser
from otel_pt2.shared.facts.wrapper import WrapperParser

PARSERS: list[type[Parser]] = [
    *(ComponentParser, CacheParser, WorkerLookupParser, SavingsParser, ConfigParser, CostParser),
    *(CounterParser, CudagraphParser, FailureParser, CodeParser, TracingParser, GraphParser),
    *(GraphBreakParser, GuardCountParser, PoolParser, LoadParser, EngineKeyParser, MismatchParser),
    *(PieceParser, RecompileParser, RecordParser, SetterParser, WrapperParser),
]
