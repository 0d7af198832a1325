"""The kinds of graph break that rules know, by PyTorch's id, and PyTorch's own hints.

An id stays when a title is reworded. The wording here is only for versions and logs without ids.
"""

import re

from otel_pt2.shared.model.messages import cut
from otel_pt2.shared.model.redaction import Redactor

MAX_HINTS = 4

SKIPPED_CALL, SKIPPED_INLINE, BUILTIN, RECURRENT = "gb0007", "gb0008", "gb0059", "gb0014"
FUNCTION_CALL, DELAYED_CALL, METHOD_CALL, NON_TENSOR = "gb0147", "gb0148", "gb0156", "gb0208"
GRAPH_BREAK, DISABLED_CALL, DISABLED_INLINE = "gb0025", "gb0098", "gb0099"
DATA_OPERATOR, TOLIST, ITEM, DYNAMIC_SHAPE = "gb0033", "gb0109", "gb0124", "gb0036"
BRANCH, ASSERTION, BACKWARD, LOGGER = "gb0170", "gb0034", "gb0123", "gb0291"
CLOCK, GENERATOR, NUMPY, NUMPY_RANDOM, ONE_HOT = "gb9193", "gb7650", "gb0294", "gb0298", "gb0246"
CLASS, CLASS_CALL = "gb0075", "gb8977"

_WORDINGS = {
    GRAPH_BREAK: r"\.graph_break\(\)|skip function graph_break ",
    DISABLED_CALL: r"Skip calling .*\.disable\(\)|call torch\._dynamo\.disable\(\)",
    DISABLED_INLINE: r"Skip inlining .*\.disable\(\)",
    BRANCH: r"Data-dependent (branching|jump)|generic_jump|Dynamic control flow",
    ASSERTION: r"Data-dependent assertion",
    ITEM: r"Tensor\.item",
    TOLIST: r"Tensor\.tolist",
    DATA_OPERATOR: r"(?i:data dependent operator)",
    DYNAMIC_SHAPE: r"(?i:dynamic shape operator)(?! \(no meta)",
    ONE_HOT: r"one_hot.* data-dependent output shape",
    BACKWARD: r"Tensor\.backward",
    LOGGER: r"Logger (method )?not supported",
    SKIPPED_CALL: r"Attempted to call function marked as skipped|skip function ",
    SKIPPED_INLINE: r"Attempted to inline function marked as skipped|inline in skipfiles",
    BUILTIN: r"Failed to trace builtin operator|builtin: \w|call_function BuiltinVariable",
    DELAYED_CALL: r"Unsupported function call \(delayed\)",
    FUNCTION_CALL: r"Unsupported function call",
    METHOD_CALL: r"Unsupported method call",
    NON_TENSOR: r"torch\.\* op returned non-Tensor",
    CLASS: r"LOAD_BUILD_CLASS",
    NUMPY: r"numpy function",
}
_IN_LINK = re.compile(r"/(gb\d{4})\.html")
_HINT = re.compile(r"\n *Hint: (.*(?:\n(?! *(?:Hint:|Developer debug))[^\n]+){0,6})")
# PyTorch adds these to many kinds, and they name no cure.
_GENERAL = re.compile(
    r"report an issue|file an issue|graph break is fundamental|caused by an earlier graph break"
    r"|may result in an error when running in eager",
    re.IGNORECASE,
)


def id_of(link: str, words: str) -> str:
    """PyTorch's id for the kind, or "" if it gave none and the wording is not known."""
    if "RNN, GRU" in words:  # PyTorch reports it later, as the reason for another kind
        return RECURRENT
    if found := _IN_LINK.search(link):
        return found[1]
    return next((name for name, text in _WORDINGS.items() if re.search(text, words[:120])), "")


def hints_in(report: str, redactor: Redactor) -> tuple[str, ...]:
    hints = dict.fromkeys(hint for hint in _HINT.findall(cut(report)) if not _GENERAL.search(hint))
    shown = (" ".join(redactor.message(hint).split()) for hint in list(hints)[:MAX_HINTS])
    return tuple(filter(None, shown))
