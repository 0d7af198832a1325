"""Read and check a file of thresholds."""

import math
import re
from dataclasses import dataclass, fields
from pathlib import Path

import yaml

from otel_pt2.desk.backend import FILES
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.names import COMPILE_BUCKETS
from otel_pt2.shared.model.words import printable

THRESHOLDS = FILES / "thresholds.yaml"
DURATION_BUCKETS = tuple(bound for bound in COMPILE_BUCKETS if bound >= 1)

# These go into queries and templates as they are, so each must have its form.
_URL = r"https?://[^\s{}#]+"
_DURATION = r"(\d+[smhdw])+", "a duration such as 15m"
_FORMS = {
    "grafana_url": (_URL, "an absolute URL"),
    "runbook_url": (f"({_URL})?", 'an absolute URL, or ""'),
    "team_label": (r"[a-zA-Z_][a-zA-Z0-9_]*", "a label's name, with _ for each dot"),
}


@dataclass(frozen=True)
class Thresholds:
    """thresholds.yaml says what each means."""

    grafana_url: str
    runbook_url: str
    team_label: str
    evaluation_interval: str
    window: str
    longest_gap: str
    history: str
    settle: str
    silence: str
    restart_window: str
    outage_runs: float
    slow_compile_seconds: float
    stuck_compile_seconds: float
    storm_recompiles: float
    late_cost_seconds: float
    late_recompile_seconds: float
    longest_warmup_seconds: float
    odd_ranks_reported: float
    slow_rank_factor: float
    slow_rank_seconds: float
    earlier_runs_needed: float
    collapsed_hit_rate: float
    usual_hit_rate: float
    always_cold_starts: float
    always_cold_seconds: float
    regression_factor: float
    regression_seconds: float

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            pattern, form = _FORMS.get(field.name, _DURATION)
            if field.type is str and not (type(value) is str and re.fullmatch(pattern, value)):
                raise ValueError(f"{field.name} is {value!r}, not {form}")
            if field.type is float and not (type(value) in (int, float) and 0 < value < math.inf):
                raise ValueError(f"{field.name} is {value!r}, not a number above zero")
        if self.slow_compile_seconds not in DURATION_BUCKETS:
            raise ValueError(f"slow_compile_seconds must be one of the buckets {DURATION_BUCKETS}")
        if seconds_in(self.silence) >= seconds_in(self.window):
            raise ValueError("silence must be shorter than window, or no death is ever seen")

    @classmethod
    def load(cls, path: Path = THRESHOLDS) -> "Thresholds":
        """What the file leaves out keeps its shipped value."""
        name = printable(str(path))
        try:
            shipped, given = (yaml.safe_load(each.read_bytes()) for each in (THRESHOLDS, path))
            if not isinstance(values := {} if given is None else given, dict):
                raise ValueError("expected lines of `name: value`")
            if unknown := set(values) - {field.name for field in fields(cls)}:
                raise ValueError(f"unknown: {', '.join(sorted(map(str, unknown)))}")
            return cls(**shipped | values)
        except OSError as error:
            raise BadInputError(f"cannot read {name}: {error.strerror}") from None
        except (ValueError, yaml.YAMLError) as error:
            problem = printable(" ".join(str(error).split()), limit=500)
            raise BadInputError(f"{name}: {problem}") from None


def seconds_in(duration: str) -> int:
    units = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
    return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+)(\w)", duration))
