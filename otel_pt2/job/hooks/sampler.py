"""Looks at the compiling threads from the bridge's thread, as seldom as will explain them."""

import math

from otel_pt2.job.hooks import graphs, stacks
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.faults import never_raises
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.events import StackSampled, TracingSampled, WorkSampled

# The gap between samples grows with a compile's age, but stays within a share of all the time that
# the process has compiled for. So a phase that takes that share of a run is sure of a sample.
SHARE_OF_AGE = 0.1
SHARE_OF_ALL = 0.02
WEIGHT_PER_SECOND = 100


class Sampler:
    """Its times are by `time.monotonic()`, and `starts` are those of the open compiles."""

    def __init__(self, recorder: Recorder, hertz: float, longest_gap: float) -> None:
        self._recorder = recorder
        self._shortest_gap = self._gap = 1 / hertz if hertz else math.inf
        self._longest_gap = longest_gap
        self._frames: dict[int, Frame] = {}
        self._sampled_at = self._moved_at = self._missed_at = 0.0
        self._watched = 0.0  # seconds, over all compiles

    def due(self, starts: list[float]) -> float:
        start = max(starts, default=math.inf)
        if start > self._sampled_at:
            # In a run of compiles that each end before their first sample, it looks half as often.
            return max(start, self._missed_at + self._shortest_gap) + self._shortest_gap
        return self._sampled_at + self._gap

    @never_raises("sampler")
    def look(self, now: float, starts: list[float]) -> None:
        """Takes a sample that is only nearly due too, since that saves a wake."""
        start = max(starts, default=now)
        if self.due(starts) - now < (now - max(start, self._sampled_at)) / 2:
            self._sample(now, start)
        elif starts and start > max(self._sampled_at, self._missed_at):
            self._missed_at = now
        self._recorder.captures.end_failed()

    def _sample(self, now: float, start: float) -> None:
        recorder, before, self._sampled_at = self._recorder, self._sampled_at, now
        self._watched += now - max(start, before)
        seen = stacks.read_threads(
            recorder.busy_threads(), lambda at: (stacks.working_frame(at), stacks.work_of(at))
        )
        frames = {thread: frame for thread, (frame, _) in seen.items()}
        # Threads that stand still, as when they wait for the C++ compiler, say nothing new.
        is_still = frames == self._frames and start <= before
        if not is_still:
            self._frames, self._moved_at = frames, now
        wanted = max((now - start) * SHARE_OF_AGE, (now - self._moved_at) / 2)
        allowed = min(self._watched * SHARE_OF_ALL, self._longest_gap)
        self._gap = max(self._shortest_gap, min(wanted, allowed))
        weight = math.ceil((now - before if is_still else self._gap) * WEIGHT_PER_SECOND)
        for thread, (frame, work) in seen.items():
            recorder.note(StackSampled(thread, frame, weight))
            recorder.note(WorkSampled(thread, work, weight))
            recorder.note(TracingSampled(thread, graphs.users_line_being_traced(thread), weight))
