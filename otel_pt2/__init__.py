"""The OpenTelemetry bridge for PyTorch's compiler.

The names in `__all__` are the whole public surface. Importing this package imports neither
PyTorch nor OpenTelemetry.
"""

from __future__ import annotations

TYPE_CHECKING = False  # not from `typing`, which would slow the start of every process under `run`
if TYPE_CHECKING:
    import os
    from collections.abc import Collection, Iterable
    from typing import Any

    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from otel_pt2.job.process_summary import ProcessSummary

__all__ = ["PT2Instrumentor", "flush", "instrument", "summary", "uninstrument", "warmup_done"]
__version__ = "0.4.0"


def instrument(
    *,
    tracer_provider: TracerProvider | None = None,
    meter_provider: MeterProvider | None = None,
    logger_provider: Any = None,
    capture: str | os.PathLike[str] | None = None,
    parent: str | None = None,
    min_span_ms: float | None = None,
    max_repeats: int | None = None,
    detail_ranks: str | Iterable[int] | None = None,
    sample_hz: float | None = None,
    stall_seconds: float | None = None,
    artifacts: str | Iterable[str] | None = None,
    redact: str | None = None,
    exit_timeout: float | None = None,
    warmup_quiet_seconds: float | None = None,
    accept: str | Iterable[str] | None = None,
) -> None:
    """Report this process's compiles. Call it before or after `import torch`.

    Each setting left at None comes from its `OTEL_PT2_*` variable; a bad one raises ValueError.
    Calling it again with the same arguments does nothing; other arguments replace the old ones.
    """
    keywords = dict(locals())
    from otel_pt2.job import bridge

    bridge.instrument(keywords)


def flush(*, timeout: float = 10.0) -> bool:
    """Send what has been recorded, waiting at most `timeout` seconds.

    True if everything since the last flush was delivered, or handed to the application's providers.
    """
    from otel_pt2.job import bridge

    return bridge.flush(timeout)


def warmup_done() -> None:
    """End this process's start-up: every compile that starts later is late.

    Call it outside compiled code. Only the first call counts, and none waits or raises.
    """
    from otel_pt2.job import bridge

    bridge.warmup_done()


def summary(since: ProcessSummary | None = None) -> ProcessSummary:
    """This process's compiles and findings so far, or those after an earlier summary.

    It needs no destination. Print it, show it in a notebook, or call its `to_dict()`.
    """
    from otel_pt2.job import bridge

    return bridge.summary(since)


def uninstrument() -> None:
    """Deliver what has been recorded, within the exit timeout, and remove the hooks."""
    from otel_pt2.job import bridge

    bridge.uninstrument()


class PT2Instrumentor:
    """The entry point for `opentelemetry-instrument`. It builds no provider of its own."""

    def instrumentation_dependencies(self) -> Collection[str]:
        return ("torch",)

    def instrument(
        self,
        *,
        skip_dep_check: bool = False,
        raise_exception_on_conflict: bool = False,
        **keywords: Any,
    ) -> None:
        """Takes the keywords of `otel_pt2.instrument`, and the two that loaders pass."""
        from otel_pt2.job import bridge

        bridge.instrument(keywords, api_only=True)

    def uninstrument(self, **_: Any) -> None:
        uninstrument()
