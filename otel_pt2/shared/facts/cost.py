"""Where a compile's time went, by part and by function, and how fast this machine was then."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.compiles import Compile, Fact
from otel_pt2.shared.model.events import GraphCaptured, WorkSampled
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.stages import COMPUTING, ONE_OFF, SYMBOLIC, traits_of
from otel_pt2.shared.model.stored import SECONDS, TEXTS, Codec, stored, stored_under

LEAST_SECONDS = 0.5  # a shorter compile has too few samples

# Within a stage, by the phase's name. Any other phase's part is its stage.
_PARTS = {
    "partitioning": r"min_cut",
    "passes": r"_recursive_\w+_passes|pass\.",
    "lowering": r"GraphLowering\.run",
    "code_generation": r"Scheduler\.codegen|\w*Wrapper\w*\.generate",
    "scheduling": r"Scheduler\.",
}
_PART = re.compile("|".join(f"(?P<{name}>{rule})" for name, rule in _PARTS.items()))

LEAST_SELF_TIME = 0.15  # a phase with less gets none
MAX_HOT_FRAMES = 5

_WRITTEN = re.compile(r"(\d{1,3})% (\S+)(?: \((.*):(\d{1,9})\))?", re.DOTALL)


class Cost(Fact):
    """Only a job knows it. The parts add up to the compile's time."""

    MARKER = "pt2.cost.yardstick"

    yardstick: float = stored(MARKER, 0.0, always=True)  # seconds of CPU for fixed work
    cpu_share: float = stored("pt2.cost.cpu_share", 1.0, always=True)  # of the computing stages
    size: int = stored("pt2.cost.size", 0)  # operations, with those of subgraphs, and inputs
    parts: Mapping[str, float] = stored_under("pt2.cost.part.", SECONDS)


class _Seen:
    def __init__(self) -> None:
        self.size, self.is_dynamic = 0, False
        self.samples: dict[str, Counter[str]] = defaultdict(Counter)  # of work, by a phase's family


class CostParser(Parser):
    EVENTS = (WorkSampled, GraphCaptured)

    def take(self, event: WorkSampled | GraphCaptured, draft: Draft, phases: Sequence[str]) -> None:
        notes = draft.notes.setdefault(CostParser, _Seen())
        if isinstance(event, GraphCaptured):
            notes.size += event.size
            notes.is_dynamic |= event.is_dynamic
        else:
            notes.samples[traits_of(phases[-1]).family][event.work] += event.weight

    def finish(self, draft: Draft) -> None:
        compile, notes = draft.compile, draft.notes.get(CostParser)
        if not notes or compile.cpu_time is None or compile.seconds < LEAST_SECONDS:
            return
        parts: dict[str, float] = defaultdict(float)
        for (family, stage, _), seconds in draft.spent.items():
            found, samples = _PART.match(family), notes.samples[family]
            part = found.lastgroup if found and found.lastgroup else stage
            shares = {work: weight / samples.total() for work, weight in samples.items()}
            for work, share in (shares or {"": 1}).items():
                # Inductor does its index arithmetic in SymPy for fixed sizes too.
                is_apart = work == ONE_OFF or (work == SYMBOLIC and notes.is_dynamic)
                parts[work if is_apart else part] += seconds * share
        parts["kernel_compile"] -= (header := min(compile.header_time, parts["kernel_compile"]))
        parts[ONE_OFF] += header
        wall = sum(compile.stages.get(stage, 0) for stage in COMPUTING) - probe_seconds(compile)
        share = min(compile.cpu_time / wall, 1) if wall > 0 else 1
        shown = {part: round(seconds, 3) for part, seconds in parts.items() if seconds >= 0.001}
        draft.facts.append(Cost(_yardstick(), round(share, 3), notes.size, shown))


def _yardstick() -> float:
    """Calls and small objects, as most of the compiler is. It takes about a millisecond."""
    times = []
    for _ in range(3):
        started = time.thread_time()
        for number in range(400):
            "".join(sorted({f"{number}": number, "x": (number,)}, key=len))
        times.append(time.thread_time() - started)
    return round(min(times), 7)


class CpuProbe(Fact):
    """One for each set of instructions."""

    EVENT = "pt2.cpu_probe"

    seconds: float = stored("pt2.cpu_probe.time", 0.0, always=True)
    # Of an addition to AVX-512, such as bf16 or AMX. No setting skips these small ones.
    is_of_extension: bool = stored("pt2.cpu_probe.extension", False)


def probe_seconds(compile: Compile) -> float:
    return min(sum(each.seconds for each in compile.all(CpuProbe)), compile.seconds)


def avoidable_probe_seconds(compile: Compile) -> float:
    probes = (each for each in compile.all(CpuProbe) if not each.is_of_extension)
    return min(sum(each.seconds for each in probes), compile.seconds)


class HotFrame(NamedTuple):
    percent: int
    frame: Frame  # the function's most sampled line


def _write(frames: tuple[HotFrame, ...]) -> list[str]:
    return [
        f"{p}% {name} ({file}:{line})" if file else f"{p}% {name}"
        for p, (name, file, line) in frames
    ]


def _read(value: Any) -> tuple[HotFrame, ...]:
    matches = filter(None, map(_WRITTEN.fullmatch, TEXTS.read(value)))
    return tuple(HotFrame(int(m[1]), Frame(m[2], m[3] or "", int(m[4] or 0))) for m in matches)


class HotFrames(Fact):
    MARKER = "pt2.phase.hot_frames"

    frames: tuple[HotFrame, ...] = stored(MARKER, (), Codec(_read, _write))


def hot_frames(samples: Counter[Frame], redactor: Redactor) -> HotFrames:
    lines: dict[tuple[str, str], int] = {}
    functions: Counter[tuple[str, str]] = Counter()
    for frame, count in samples.most_common():
        lines.setdefault(frame[:2], frame.line)
        functions[frame[:2]] += count
    return HotFrames(
        tuple(
            HotFrame(round(100 * count / samples.total()), redactor.frame(Frame(*key, lines[key])))
            for key, count in functions.most_common(MAX_HOT_FRAMES)
        )
    )
