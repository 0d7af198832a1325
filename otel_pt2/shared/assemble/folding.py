"""Which finished phases and kernels get a span. Either way, their time stays accounted for."""

from collections.abc import Callable
from dataclasses import replace

from otel_pt2.shared.assemble.publishing import Publisher
from otel_pt2.shared.assemble.state import (
    MAX_NAMES,
    OTHER_NAMES,
    OpenCompile,
    OpenKernels,
    OpenPhase,
    TimedKernel,
)
from otel_pt2.shared.facts.kernels import Kernel, KernelTimed

MAX_SLOW = 100  # spans in one compile that escape folding by being slow
SLOW_FACTOR = 10  # times the mean of its name
SLOW_NS = 50_000_000

MAX_SLOWEST = 25  # as many as PyTorch's own record names


class SpanAggregator:
    def __init__(
        self, publish: Callable[[OpenPhase], None], min_span_ms: float, max_repeats: int
    ) -> None:
        self._publish = publish
        self._min_span_ns = min_span_ms * 1e6
        self._max_repeats = max_repeats

    def place(self, phase: OpenPhase) -> None:
        """Give the phase a span, fold it with its namesakes, or leave its time to its parent."""
        parent = phase.parent
        assert parent is not None
        repeats = phase.compile.repeats
        name = phase.name if phase.name in repeats or len(repeats) < MAX_NAMES else OTHER_NAMES
        seen = repeats.get(name) or repeats.setdefault(name, [0, 0])
        if phase.total_ns < self._min_span_ns and not (phase.kept or phase.traits.major):
            if phase.concurrent == parent.concurrent:
                parent.covered_ns -= phase.total_ns - phase.covered_ns
                parent.hidden_ns += phase.total_ns - phase.covered_ns
        elif phase.kept or seen[0] < self._max_repeats or self._is_slow(phase, *seen):
            seen[0] += 1
            seen[1] += phase.total_ns
            parent.kept = True
            self.publish_folds(phase)
            self._publish(phase)
            return
        else:
            seen[0] += 1
            seen[1] += phase.total_ns
            _fold(phase, name, parent)
        for (name, _), fold in (phase.folds or {}).items():
            _fold(fold, name, parent)

    def release_failures(self, parent: OpenPhase, *, is_error: bool) -> None:
        """Place the chain of phases that an exception left, now that its fate is known."""
        chain = []
        phase = parent.failing_child
        while phase is not None:
            chain.append(phase)
            phase = phase.failing_child
        for phase in reversed(chain):
            phase.is_error = is_error
            phase.kept |= is_error
            self.place(phase)
        parent.failing_child = None

    def publish_folds(self, parent: OpenPhase) -> None:
        for fold in (parent.folds or {}).values():
            self._publish(fold)
        parent.folds = None

    @staticmethod
    def _is_slow(phase: OpenPhase, count: int, total_ns: int) -> bool:
        slow = phase.total_ns >= SLOW_NS and phase.total_ns * count >= SLOW_FACTOR * total_ns
        phase.compile.slow_count += slow
        return slow and phase.compile.slow_count <= MAX_SLOW


def _fold(phase: OpenPhase, name: str, parent: OpenPhase) -> None:
    if parent.folds is None:
        parent.folds = {}
    fold = parent.folds.get((name, phase.concurrent))
    if fold is None:
        parent.folds[name, phase.concurrent] = replace(
            phase,
            name=name,
            parent=parent,
            folded=phase.folded or 1,
            metadata={},
            folds=None,
            failure=None,
        )
        return
    fold.folded += phase.folded or 1
    fold.start_ns = min(fold.start_ns, phase.start_ns)
    fold.end_ns = max(fold.end_ns, phase.end_ns)
    fold.total_ns += phase.total_ns
    fold.covered_ns += phase.covered_ns
    for frame, count in (phase.samples or {}).items():
        fold.add_sample(frame, count)


class KernelAggregator:
    def __init__(self, out: Publisher, min_span_ms: float, max_repeats: int) -> None:
        self._out, self._min_span_ns, self._max_repeats = out, min_span_ms * 1e6, max_repeats

    def place(self, event: KernelTimed, parent: OpenPhase) -> None:
        kernel, compile, took_ns = event.kernel, parent.compile, round(event.kernel.seconds * 1e9)
        compile.measurements += kernel.measure()
        # A worker may have begun before the phase that waits for it. `seconds` has the whole.
        end_ns = max(event.time_ns, parent.start_ns)
        timed = TimedKernel(kernel, max(end_ns - took_ns, parent.start_ns), end_ns)
        group = compile.kernels.setdefault(kernel.step, OpenKernels())
        if took_ns < self._min_span_ns:
            _fold_kernel(timed, group)
        elif group.sent < self._max_repeats:
            group.sent += 1
            parent.kept = True
            self._out.publish_kernel(timed, parent)
        else:
            group.slowest.append(timed)
            if len(group.slowest) > MAX_SLOWEST:
                group.slowest.sort(key=lambda each: -each.kernel.seconds)
                _fold_kernel(group.slowest.pop(), group)

    def publish_rest(self, compile: OpenCompile) -> None:
        """Under the root, since their own phases have ended."""
        for group in compile.kernels.values():
            for timed in (*group.slowest, *group.folds.values()):
                self._out.publish_kernel(timed, compile.root)


def _fold_kernel(timed: TimedKernel, group: OpenKernels) -> None:
    kernel = timed.kernel
    empty = Kernel(kernel.step, origin=kernel.origin, cache=kernel.cache)
    fold = group.folds.setdefault(
        (kernel.origin, kernel.cache), TimedKernel(empty, timed.start_ns, timed.end_ns)
    )
    fold.start_ns, fold.end_ns = min(fold.start_ns, timed.start_ns), max(fold.end_ns, timed.end_ns)
    fold.kernel.folded += 1
    fold.kernel.seconds += kernel.seconds
