"""Compiles that took too long, came too often or never ended."""

from collections.abc import Iterator

from otel_pt2.shared.diagnose import settings
from otel_pt2.shared.diagnose.case import Case, costs_of, users_line
from otel_pt2.shared.diagnose.cost import PARTS, Share, shares_of
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.diagnose.rule import CostRule, Cure
from otel_pt2.shared.facts.graph import GraphShape, Loop, TracingTime
from otel_pt2.shared.facts.kernels import CPP, Kernel, WorkerPool
from otel_pt2.shared.facts.progress import Progress, Stall
from otel_pt2.shared.facts.wrapper import CompiledAt
from otel_pt2.shared.model.code import SourceLine, is_users, package_of
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.engines import ENGINES
from otel_pt2.shared.model.findings import Finding, Urgency
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.model.stages import SYMBOLIC
from otel_pt2.shared.model.words import count, duration, listed

_STOPPED = Cure(
    "If nobody meant to stop it, allow it more time or memory, or compile a smaller part."
)
_STUCK = Cure("See what the last line waits for, such as a compile worker, a lock or another rank.")


class Interrupted(CostRule):
    """The process ended in the middle of a compile, or is still in it.

    Usually someone cancelled the job, or a limit or a pre-emption did, so this is listed as
    expected. It is the first finding only if the compile was stuck: its last two `pt2.stall` spans
    have the same stack, which the finding shows. For a killed compile, the time is a lower bound.
    """

    KIND = "interrupted"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        for each in (each for each in case.compiles if each.outcome == "interrupted"):
            phases = [p.name for p in each.phases if p.interrupted and not p.concurrent]
            phases = phases or [each.phase_name] * bool(each.phase_name)
            effect = "".join(f"It was last seen in {name}. " for name in phases[-1:])
            if each.one(Progress):
                effect += "The job was killed or is still running, so the time is a lower bound."
            stalls = sorted(each.all(Stall), key=lambda stall: stall.age)
            stack = stalls[-1].stack if stalls else ""
            still = [stall.age for stall in stalls if stall.stack == stack]
            title = f"{each.label} was still compiling when the process ended"
            # A phase of the user's own may well wait on one line.
            if is_stuck := len(stalls) > 1 and stalls[-2].stack == stack and each.kind != "other":
                title = f"{each.label} was stuck on one line for {duration(still[-1] - still[0])}"
            yield self.finding(
                each,
                title,
                SourceLine(each.label, *each.function.users_place),
                _STUCK if is_stuck else _STOPPED,
                verdict="fix" if is_stuck else "expected",
                subject=listed(phases[-1:]),
                effect=effect.strip(),
                stack=stack,
                costs={each.ids: each.seconds},
                urgency=Urgency.ENDED_THE_JOB,
            )


LEAST_KERNELS = 16
LEAST_SECONDS = 10.0  # a pool takes a few seconds to start
MOST_WORKERS = 8


class OneCompileWorker(CostRule):
    """Many kernels are compiled one after another, on a machine with cores to spare.

    With `TORCHINDUCTOR_COMPILE_THREADS=1`, or `compile_threads = 1` in Inductor's settings, there
    is no pool of workers. Some libraries set that themselves. Each worker costs memory, and the
    ranks on one machine share its cores.
    """

    KIND = "one_compile_worker"

    def check(self, case: Case) -> Iterator[Finding]:
        pools = {each: pool for each in case.compiles if (pool := each.one(WorkerPool))}
        serial = [each for each, pool in pools.items() if pool.workers == 1 and pool.cores > 1]
        kernels = {
            each: [k for k in each.all(Kernel) if k.step == "compile" and k.origin != CPP]
            for each in serial
        }
        number = sum(kernel.count for found in kernels.values() for kernel in found)
        costs = {each.ids: sum(k.seconds for k in found) for each, found in kernels.items()}
        if number < LEAST_KERNELS or sum(costs.values()) < LEAST_SECONDS:
            return
        workers = min(pools[serial[0]].cores, MOST_WORKERS)
        yield self.finding(
            serial[0],
            "Kernels are compiled one at a time",
            case.compiled_at,
            Cure(
                "Give Inductor a pool of workers, and remove whatever sets compile_threads to 1. "
                "Each worker costs memory, and the ranks on one machine share its cores.",
                settings.variable("TORCHINDUCTOR_COMPILE_THREADS", workers),
            ),
            key="",
            subject=f"{number:,} kernels of {case.entry.label}",
            costs=costs,
            saving=sum(costs.values()) * (1 - 1 / workers),
        )


LEAST_COMPILES = 4


class CompiledAgain(CostRule):
    """The same function is compiled from nothing again and again.

    Dynamo keeps its graphs with a function's code. Code that is made anew by `exec` or by tracing
    with `torch.fx`, and a `torch._dynamo.reset()` in a loop, lose them each time. Compile once,
    outside the loop.
    """

    KIND = "recompile"

    def check_job(self, job: Job) -> Iterator[Finding]:
        for first, *again in job.first_versions.values():
            if 1 + len(again) >= LEAST_COMPILES and (wrapper := first.one(CompiledAt)):
                costs = {each.ids: each.seconds for each in again}
                yield self.finding(
                    again[0],
                    f"{first.label} is compiled from nothing {1 + len(again)} times",
                    wrapper.line,
                    Cure(
                        "Make the function or module once and compile it once, outside the loop, "
                        "and call no torch._dynamo.reset() in between."
                    ),
                    subject=first.label,
                    costs=costs,
                    saving=sum(costs.values()),
                )


LEAST_OPERATIONS = 80
LEAST_COPIES = 4
LEAST_OPERATIONS_EACH = 5
MOST_VERSIONS = 6  # of the block's one function, which has a recompile limit of eight
SAVED_SHARE = 0.8  # a process's first compile also pays for imports and for probing the compiler


class RepeatedBlock(CostRule):
    """The same block is traced and compiled many times in one graph.

    A model of identical layers gives a graph with a copy of the layer for each. Compile each layer
    by itself: they share one compile. Nothing is then fused across layers, and each adds the small
    cost of a compiled call, so steps can get slower. The rule is silent with CUDA graphs, and where
    the blocks differ so much that they would reach the recompile limit.
    """

    KIND = "large_graph"

    def check(self, case: Case) -> Iterator[Finding]:
        graphs = [(p, g) for p in case.pieces if (g := p.compile.one(GraphShape))]
        if not graphs or any(piece.breaks for piece in case.pieces):  # mend those first
            return
        # A call of one block's CUDA graph would overwrite the output of the block before it.
        if case.job.uses_cuda_graphs(case.entry):
            return
        if long_loop(case):  # one large graph is one mistake, and that cure spares more
            return
        piece, graph = max(graphs, key=lambda pair: pair[1].operations)
        for block in graph.modules:
            # A graph with dynamic sizes shows fewer differences between its blocks.
            variants = max(m.variants for _, g in graphs for m in g.modules if m.name == block.name)
            least = max(
                LEAST_OPERATIONS, graph.operations / 2, LEAST_OPERATIONS_EACH * block.instances
            )
            if (
                block.operations >= least
                and block.instances >= LEAST_COPIES * variants > 0
                and variants * len(graphs) <= MOST_VERSIONS
                and block.name not in ("Sequential", "ModuleList")
            ):
                share = block.operations / graph.operations * (1 - variants / block.instances)
                costs = costs_of(p for p in case.pieces if not p.wave)
                yield self.finding(
                    piece.compile,
                    f"{block.name} is traced {block.instances} times in {piece.compile.label}",
                    case.compiled_at,
                    _each_block(block.name, case),
                    subject=f"{block.instances} of {block.name} hold {block.operations:,} of "
                    f"{graph.operations:,} operations",
                    costs=costs,
                    saving=SAVED_SHARE * share * sum(costs.values()),
                )
                return


def _each_block(kind: str, case: Case) -> Cure:
    advice = (
        f"Compile each {kind} by itself, so that they share one compile. This trades step time "
        "for compile time: nothing is fused across them, and the code around them runs eagerly. "
        "Each step can get slower, so time it before you keep this for a long job."
    )
    if case.library == "diffusers":
        advice += " In diffusers, a model's compile_repeated_blocks() does this."
    call = case.compile_call
    block = call.statement.free_name if call else ""
    if not call or not (compiled := call.in_place(block, case.job.features)):
        return Cure(advice)
    step = "\t" if "\t" in call.statement.indent else "    "
    fix = call.replaced_by(
        f"for {block} in {call.module}.modules():",
        f"{step}if type({block}).__name__ == {kind!r}:",
        f"{step * 2}{compiled}",
    )
    return Cure(advice, fix)


LEAST_IN_LOOP = 150
LEAST_REPEATS = 20


def long_loop(case: Case) -> tuple[Compile, GraphShape, Loop] | None:
    graphs = [(p.compile, g) for p in case.pieces if (g := p.compile.one(GraphShape))]
    loops = [(each, graph, loop) for each, graph in graphs for loop in graph.loops[:1]]
    for each, graph, loop in sorted(loops, key=lambda found: -found[2].operations)[:1]:
        is_large = loop.operations >= max(LEAST_IN_LOOP, graph.operations / 2)
        if is_large and loop.repeats >= LEAST_REPEATS:
            return each, graph, loop
    return None


class UnrolledLoop(CostRule):
    """A Python loop is unrolled into a very large graph.

    Dynamo traces every round of a loop, so compile time grows with the number of rounds. Compile
    the loop's body and leave the loop in Python, or use one operation over the whole dimension.
    """

    KIND = "large_graph"

    def check(self, case: Case) -> Iterator[Finding]:
        if case.has_findings and any(piece.breaks for piece in case.pieces):  # mend those first
            return
        if not (found := long_loop(case)):
            return
        (each, graph, loop), costs = found, costs_of(p for p in case.pieces if not p.wave)
        body = loop.callee if loop.callee.isidentifier() and loop.callee != "forward" else ""
        yield self.finding(
            each,
            f"The loop in {loop.line.function} is unrolled {loop.repeats:,} times",
            loop.line,
            Cure(
                f"Compile {body or 'the body of the loop'} and leave the loop in Python. This "
                "trades step time for compile time: nothing is fused across rounds, and each has "
                "the cost of a compiled call. If the rounds do not depend on one another, "
                "operations on whole tensors are better still."
            ),
            subject=f"`{loop.line.text}` makes {loop.operations:,} of "
            f"{graph.operations:,} operations",
            costs=costs,
            saving=0.8 * loop.operations / max(graph.operations, 1) * sum(costs.values()),
        )


class SlowCompile(CostRule):
    """One part of the compiler took far longer than is usual for a graph of that size.

    Each part's CPU time is scaled by this machine's speed, and held against the usual for as many
    operations and inputs. The finding names the part, and what makes it slow as a rule, which need
    not be your cause. Where Inductor has settings for that part, `otel-pt2 try` measures them. They
    are not in the block to paste, and no saving is claimed. A log has no samples, and gets no such
    finding.
    """

    KIND = "slow_compile"
    VERDICT = "suggested"

    def check(self, case: Case) -> Iterator[Finding]:
        compiles: dict[SpanIds | None, Compile] = {p.compile.ids: p.compile for p in case.pieces}
        found = [
            (c, s) for c in compiles.values() for s in shares_of(c, compiles) if s.is_excessive
        ]
        if not found:
            return
        each, worst = max(found, key=lambda pair: pair[1].seconds)
        forward, part = compiles.get(each.linked("forward"), each), PARTS[worst.part]
        costs = {c.ids: sum(s.seconds for other, s in found if other is c) for c, _ in found}
        advice = part.cause
        if options := listed((f"{name}={value}" for name, value in part.options.items()), ", "):
            advice += (
                f" These settings of torch._inductor.config bear on it: {options}. None is sure to "
                "help, and each can slow the steps: otel-pt2 try measures them."
            )
        yield self.finding(
            each,
            f"{forward.label}: {part.title} took {worst.ratio:,.0f} times the usual",
            _line(forward, worst, case),
            Cure(advice),
            key=forward.label,
            subject=_subject(each, [share for other, share in found if other is each]),
            costs=costs,
            candidates=tuple(part.candidates),
        )


def _subject(compile: Compile, shares: list[Share]) -> str:
    shares = sorted(shares, key=lambda share: -share.seconds)
    spent = listed((f"{duration(s.seconds)} in {PARTS[s.part].title}" for s in shares), " and ")
    told = f"{spent}, for a graph of about {count(shares[0].size, 'operation')} and inputs."
    kernels = [each for each in compile.all(Kernel) if each.step == "compile" and not each.folded]
    if kernels and shares[0].part == "kernel_compile":
        slowest = max(kernels, key=lambda kernel: kernel.seconds)
        told += f" The slowest kernel is {slowest.name}, with {duration(slowest.seconds)}."
    return told


def _line(forward: Compile, share: Share, case: Case) -> SourceLine:
    """The one that was traced longest, or that has the largest part of the graph."""
    graph, traced = forward.one(GraphShape) or GraphShape(), forward.one(TracingTime)
    if share.part == "dynamo" and traced and traced.lines:
        return traced.lines[0].line
    large = [loop.line for loop in graph.loops if 2 * loop.operations >= graph.operations]
    large += [line for line, _ in graph.lines]
    return large[0] if large and share.part != SYMBOLIC else case.compiled_at


class EngineHelper(CostRule):
    """A serving engine compiled a function of its own for a request.

    vLLM warms up its model, but compiles some helpers only when a request first needs them, as for
    `logprobs`. That request waits. Nothing in your code causes it, so it raises no alert. To spare
    a user the wait, send such a request before the replica takes traffic.
    """

    KIND = "late_compile"
    VERDICT = "expected"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        function = case.entry.function
        engine = ENGINES.get(case.job.engine or package_of(function.file))
        late = [p for p in case.pieces if p.compile.is_late and p.compile.outcome == "ok"]
        is_the_users = is_users(function.file) or case.entry.one(CompiledAt)
        if engine and late and not case.entry.engine and not is_the_users:
            yield self.finding(
                late[0].compile,
                f"{engine.title} compiled its own {case.entry.label} when a request needed it",
                users_line(case.entry),
                Cure("To spare a user that wait, send such a request before taking traffic."),
                costs=costs_of(late),
            )
