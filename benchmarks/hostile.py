"""What very large inputs cost: python -m benchmarks.hostile [CASE...]

Each case is a real job, run at a tenth of its size and at the whole. It prints the bridge's CPU
time, and the longest that the bridge held the job up: in one hook on the job's thread, or by
keeping the GIL on its own. `benchmarks/README.md` has the method.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable

from benchmarks.overhead import ON_ITS_THREADS, report, started
from tests.support.receiver import HttpReceiver

MOST_PAUSE = 0.05
SIZES = {"text": 1_000_000, "broken_text": 1_000_000, "words": 10_000, "keys": 10_000}
SIZES |= {"nodes": 20_000, "parsers": 1_000_000}


def text(size: int) -> None:
    """A prompt that differs once."""
    import torch

    line = "It's a long document, and the model's job is to read all of it, line by line.\n"
    measure = torch.compile(lambda x, prompt: x + len(prompt), backend="eager")
    for end in ".!":
        measure(torch.ones(2), line * (size // len(line)) + end)


def broken_text(size: int) -> None:
    """PyTorch puts it into the message of a graph break, and then of an error."""
    import torch

    for fullgraph in (False, True):
        torch._dynamo.reset()
        stop = torch.compile(
            lambda prompt: torch._dynamo.graph_break(msg=prompt),
            backend="eager",
            fullgraph=fullgraph,
        )
        with contextlib.suppress(torch._dynamo.exc.Unsupported):
            stop("It's a line of a prompt.\n" * (size // 25))


def words(size: int) -> None:
    """A set of strings that differs once."""
    import torch

    measure = torch.compile(lambda x, known: x + len([*known]), backend="eager")
    for end in ".!":
        measure(torch.ones(2), frozenset(f"word {number}{end}" for number in range(size)))


def keys(size: int) -> None:
    """A dictionary of tensors, all of which change in size."""
    import torch

    total = torch.compile(
        lambda batch: torch.cat([*batch.values()]), backend="eager", dynamic=False
    )
    for length in (2, 3):
        total({f"key {number}": torch.ones(length) for number in range(size)})


def nodes(size: int) -> None:
    import torch

    class Chain(torch.nn.Module):
        def forward(self, x: torch.Tensor) -> torch.Tensor:
            for _ in range(size):
                x = x.neg()
            return x

    torch.compile(torch.nn.Sequential(Chain()), backend="eager")(torch.ones(2))


def parsers(size: int) -> None:
    """Each text that is worst for some parser, in every place at once, on the bridge's thread."""
    from otel_pt2.job import bridge
    from tests.support import hostile

    session = bridge._attachment.session
    for fragment in hostile.FRAGMENTS:
        session.worker.submit(lambda each=fragment: hostile.feed(each * (size // len(each))))


CASES: dict[str, Callable[[int], None]] = {name: globals()[name] for name in SIZES}


def measure(case: str, size: int) -> tuple[float, float, float]:
    """The bridge's CPU time, its longest hook, and its longest hold on the GIL."""
    with (
        HttpReceiver() as receiver,
        started("bridge", receiver.environment, "--stopwatches") as job,
    ):
        job.ask("tiny", 2)  # imports happen here
        before = job.ask("clocks")
        pauses, after = job.ask("hostile", case, size), job.ask("clocks")
        assert not receiver.telemetry.total("pt2.bridge.errors")
    return sum(after[part] - before[part] for part in ("hooks", *ON_ITS_THREADS)), *pauses


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - SIZES.keys():
        sys.exit(f"no case {unknown.pop()!r}; choose from {', '.join(SIZES)}")
    for case in sys.argv[1:] or SIZES:
        (tenth, *_), (whole, hook, hold) = (measure(case, SIZES[case] // n) for n in (10, 1))
        value = f"hook {hook * 1e3:.0f} ms, GIL {hold * 1e3:.0f} ms"
        report(f"{case}, longest pause", value, "under 50 ms", max(hook, hold) < MOST_PAUSE)
        value = f"{whole:.3f} s, {whole / tenth:.1f} times that of a tenth"
        report(f"{case}, CPU", value, "at most 12 times", whole <= 12 * tenth)
